//! A fit in training: its state, and the back end that moves it.

use std::sync::Arc;

use super::host::HostTrainer;
use super::{Checkpoint, Kernel, Model, Run, TrainingKernels, TrainingPlan, glsl, published};
use crate::diagnostic::Result;
use crate::gpu::{Binding, Buffer, Commands, Descriptor, Gpu, Pipeline};
use crate::kernel::{KernelContext, shader};
use crate::plan::{Backend, Training};
use crate::samples::Pool;
use crate::shader::LoopLine;

/// How the loops of the user's `custom` code are counted.
#[derive(Clone)]
pub struct LoopCount {
    /// In the order of their numbers.
    pub lines: Vec<LoopLine>,
    pub budget: u32,
    pub flags: Arc<Buffer>,
    pub word: u32,
}

/// What a trainer is built for.
#[derive(Clone)]
pub struct TrainerDesc {
    pub model: Model,
    pub training: Training,
    pub custom: Option<glsl::Custom>,
    pub loop_count: Option<LoopCount>,
}

impl TrainerDesc {
    /// With none of the user's own code.
    pub fn plain(model: &Model, training: &Training) -> Self {
        Self { model: model.clone(), training: *training, custom: None, loop_count: None }
    }

    /// A thread of a resident kernel would spend one budget of loop iterations on thousands of updates.
    pub(super) fn allows(&self, kernel: Kernel) -> bool {
        self.loop_count.is_none() || !kernel.is_resident()
    }
}

/// A checkpoint on the device, in the flat layout. It is the same for every kernel.
pub(super) struct State {
    pub weights: Arc<Buffer>,
    /// Both moments, then the average.
    pub history: Arc<Buffer>,
}

fn history(Checkpoint { moments: [first, second], average, .. }: &Checkpoint) -> Vec<u8> {
    [first, second, average].map(|part| bytemuck::cast_slice::<f32, u8>(part)).concat()
}

impl State {
    pub fn new(gpu: &Gpu, checkpoint: &Checkpoint) -> Result<Self> {
        let weights = gpu.buffer_with(bytemuck::cast_slice(&checkpoint.weights))?;
        Ok(Self { weights, history: gpu.buffer_with(&history(checkpoint))? })
    }

    pub fn write(&self, commands: &mut Commands, checkpoint: &Checkpoint) -> Result<()> {
        commands.write_buffer(&self.weights, 0, bytemuck::cast_slice(&checkpoint.weights))?;
        commands.write_buffer(&self.history, 0, &history(checkpoint))
    }

    pub fn read(&self, commands: &mut Commands) -> Result<CheckpointRead> {
        let weights = commands.read_buffer(&self.weights, 0..self.weights.bytes)?;
        let history = commands.read_buffer(&self.history, 0..self.history.bytes)?;
        Ok(CheckpointRead::Coming { weights, history })
    }
}

/// A checkpoint on its way to the host.
pub enum CheckpointRead {
    Here(Checkpoint),
    Coming { weights: Arc<Buffer>, history: Arc<Buffer> },
}

impl CheckpointRead {
    /// Once the commands that read it are done.
    pub fn take(self) -> Checkpoint {
        let (weights, history): (Vec<f32>, Vec<f32>) = match self {
            Self::Here(checkpoint) => return checkpoint,
            Self::Coming { weights, history } => (weights.read(), history.read()),
        };
        let [first, second, average] = [0, 1, 2].map(|part| history[part * weights.len()..][..weights.len()].to_vec());
        Checkpoint { weights, moments: [first, second], average }
    }
}

enum Place {
    Host(HostTrainer),
    Device { state: State, kernels: TrainingKernels, publish: Arc<Pipeline> },
}

/// It starts with the seeded weights.
pub struct Trainer(Place);

impl Trainer {
    pub fn on_host(desc: &TrainerDesc) -> Self {
        Self(Place::Host(HostTrainer::new(desc)))
    }

    pub fn on_device(context: &KernelContext, desc: &TrainerDesc, plan: TrainingPlan) -> Result<Self> {
        Ok(Self(Place::Device {
            state: State::new(&context.gpu, &Checkpoint::seeded(&desc.model, &desc.training))?,
            kernels: TrainingKernels::new(context, desc, plan)?,
            publish: context.pipeline("publish.comp", shader!("nn/publish.comp"), &[Descriptor::Storage; 2], 8)?,
        }))
    }

    /// `None` on the host.
    pub fn plan(&self) -> Option<TrainingPlan> {
        match &self.0 {
            Place::Host(_) => None,
            Place::Device { kernels, .. } => Some(kernels.plan),
        }
    }

    pub fn backend(&self) -> Backend {
        self.plan().map_or(Backend::Cpu, |plan| plan.kernel.backend())
    }

    /// Goes on with the same fit on other kernels.
    pub fn adopt(&mut self, new: TrainingKernels) {
        if let Place::Device { kernels, .. } = &mut self.0 {
            *kernels = new;
        }
    }

    pub fn update(&mut self, commands: &mut Commands, pool: &Pool, run: &Run) -> Result<()> {
        match &mut self.0 {
            Place::Host(host) => host.update(commands, pool, run),
            Place::Device { state, kernels, .. } => kernels.record(commands, state, pool, run),
        }
    }

    /// Writes the averaged weights, rounded to f16, in the flat layout.
    pub fn publish(&self, commands: &mut Commands, to: &Arc<Buffer>) -> Result<()> {
        match &self.0 {
            Place::Host(host) => {
                commands.write_buffer(to, 0, bytemuck::cast_slice(&published(&host.cpu.state.average)))
            }
            Place::Device { state, publish, .. } => {
                let quads = (state.weights.bytes / 16) as u32;
                let bindings = commands.bind(publish, &[&state.history, to].map(Binding::Buffer))?;
                commands.dispatch(&bindings, bytemuck::bytes_of(&[2 * quads, quads]), [quads.div_ceil(64), 1, 1]);
                Ok(())
            }
        }
    }

    pub fn restore(&mut self, commands: &mut Commands, checkpoint: &Checkpoint) -> Result<()> {
        match &mut self.0 {
            Place::Host(host) => host.cpu.state = checkpoint.clone(),
            Place::Device { state, kernels, .. } => {
                kernels.restart(commands);
                state.write(commands, checkpoint)?;
            }
        }
        Ok(())
    }

    pub fn read_checkpoint(&self, commands: &mut Commands) -> Result<CheckpointRead> {
        match &self.0 {
            Place::Host(host) => Ok(CheckpointRead::Here(host.cpu.state.clone())),
            Place::Device { state, .. } => state.read(commands),
        }
    }

    /// Waits for the device.
    pub fn checkpoint(&self, commands: &mut Commands) -> Result<Checkpoint> {
        let read = self.read_checkpoint(commands)?;
        commands.flush().map(|_| read.take())
    }

    pub fn device_bytes(&self) -> u64 {
        let Place::Device { state, kernels, .. } = &self.0 else { return 0 };
        state.weights.allocated_bytes() + state.history.allocated_bytes() + kernels.device_bytes()
    }
}
