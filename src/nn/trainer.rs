//! A fit in training: its state, and the back end that moves it.

use std::sync::Arc;

use super::device_state::{CheckpointRead, DeviceState};
use super::host::HostTrainer;
use super::{Checkpoint, Model, Run, TrainerDesc, TrainingKernels, TrainingPlan};
use crate::diagnostic::Result;
use crate::gpu::{Binding, Buffer, Commands, Descriptor, Pipeline};
use crate::kernel::{KernelContext, shader};
use crate::plan::Backend;
use crate::samples::Pool;

/// The push constants of `shaders/nn/publish.comp`, in quads of weights.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Rounding {
    first: u32,
    quads: u32,
    first_quantized: u32,
    lattice_step: f32,
}

impl Rounding {
    fn of(model: &Model) -> Self {
        let quads = model.len as u32 / 4;
        let quantized = model.lattice().map(|lattice| (model.dense_len as u32 / 4, lattice.step));
        let (first_quantized, lattice_step) = quantized.unwrap_or((quads, 1.0));
        Self { first: 2 * quads, quads, first_quantized, lattice_step }
    }
}

enum Location {
    Host(HostTrainer),
    Device { state: DeviceState, kernels: TrainingKernels, publish: Arc<Pipeline>, rounding: Rounding },
}

/// A new trainer starts with the seeded weights.
pub struct Trainer(Location);

impl Trainer {
    pub fn on_host(desc: &TrainerDesc) -> Self {
        Self(Location::Host(HostTrainer::new(desc)))
    }

    pub fn on_device(context: &KernelContext, desc: &TrainerDesc, plan: TrainingPlan) -> Result<Self> {
        Ok(Self(Location::Device {
            state: DeviceState::new(&context.gpu, &Checkpoint::seeded(&desc.model, &desc.training))?,
            kernels: TrainingKernels::new(context, desc, plan)?,
            publish: context.pipeline("publish.comp", shader!("nn/publish.comp"), &[Descriptor::Storage; 2], 16)?,
            rounding: Rounding::of(&desc.model),
        }))
    }

    /// `None` on the host.
    pub fn plan(&self) -> Option<TrainingPlan> {
        match &self.0 {
            Location::Host(_) => None,
            Location::Device { kernels, .. } => Some(kernels.plan),
        }
    }

    pub fn backend(&self) -> Backend {
        self.plan().map_or(Backend::Cpu, |plan| plan.kernel.backend())
    }

    /// Continues the same fit on other kernels.
    pub fn adopt(&mut self, new: TrainingKernels) {
        if let Location::Device { kernels, .. } = &mut self.0 {
            *kernels = new;
        }
    }

    pub fn update(&mut self, commands: &mut Commands, pool: &Pool, run: &Run) -> Result<()> {
        match &mut self.0 {
            Location::Host(host) => host.update(commands, pool, run),
            Location::Device { state, kernels, .. } => kernels.record(commands, state, pool, run),
        }
    }

    /// Writes the averaged weights, rounded, in the flat layout.
    pub fn publish(&self, commands: &mut Commands, to: &Arc<Buffer>) -> Result<()> {
        match &self.0 {
            Location::Host(host) => commands.write_buffer(to, 0, bytemuck::cast_slice(&host.cpu.rounded_weights())),
            Location::Device { state, publish, rounding, .. } => {
                let bindings = commands.bind(publish, &[&state.history, to].map(Binding::Buffer))?;
                commands.dispatch(&bindings, bytemuck::bytes_of(rounding), [rounding.quads.div_ceil(64), 1, 1]);
                Ok(())
            }
        }
    }

    pub fn restore(&mut self, commands: &mut Commands, checkpoint: &Checkpoint) -> Result<()> {
        match &mut self.0 {
            Location::Host(host) => host.cpu.state = checkpoint.clone(),
            Location::Device { state, kernels, .. } => {
                kernels.restart(commands);
                state.write(commands, checkpoint)?;
            }
        }
        Ok(())
    }

    pub fn read_checkpoint(&self, commands: &mut Commands) -> Result<CheckpointRead> {
        match &self.0 {
            Location::Host(host) => Ok(CheckpointRead::Ready(host.cpu.state.clone())),
            Location::Device { state, .. } => state.read(commands),
        }
    }

    /// Waits for the device.
    pub fn checkpoint(&self, commands: &mut Commands) -> Result<Checkpoint> {
        let read = self.read_checkpoint(commands)?;
        commands.flush()?;
        Ok(read.take())
    }

    pub fn device_bytes(&self) -> u64 {
        let Location::Device { state, kernels, .. } = &self.0 else { return 0 };
        state.weights.allocated_bytes() + state.history.allocated_bytes() + kernels.device_bytes()
    }
}
