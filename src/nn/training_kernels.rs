//! The pipelines of an update and their working memory, for any device back end.
//!
//! An update is gradients, then where needed the products of spilled activations and the grid's scatter, then the step.
//! Under SOAP, two or three more kernels finish the step.
//! A batch larger than the working memory goes through all but the step in several passes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::device_state::DeviceState;
use super::gradient_design::{GradientDesign, Launch};
use super::packer::Packer;
use super::tiled::{self, Geometry};
use super::training_source::{SCATTER_THREADS, ThreadLayout, TrainingSource};
use super::vectors::VectorLayers;
use super::{Kernel, Model, Run, TrainerDesc, per_sample, soap};
use crate::diagnostic::Result;
use crate::gpu::{
    Barrier, Binding, Bindings, Buffer, Commands, Descriptor, DeviceInfo, Gpu, Layout, MatrixLayout, Pipeline,
};
use crate::kernel::{KernelContext, in_parallel};
use crate::plan::Backend;
use crate::samples::Pool;
use crate::shader::{ADDED, Flag, Glsl, LoopLine, Stage, guard_loops};

/// The most memory for partial gradients, and for spilled activations.
const PARTIAL_BYTES: u64 = 16 << 20;
const SPILL_BYTES: u64 = 256 << 20;
/// Work for one dispatch of a resident kernel, in samples. It keeps far from a driver's time limit.
const RESIDENT_SAMPLES: u32 = 1 << 20;

/// All that autotuning chooses for training.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TrainingPlan {
    pub kernel: Kernel,
    /// The batch that it is built for. It can take a smaller one too.
    pub batch: u32,
    /// The most partial gradients, each of which one workgroup sums.
    pub partials: u32,
}

impl TrainingPlan {
    /// The best guess for a back end, with no timing. `auto` guesses `portable`, which needs no self-test.
    pub fn guess(device: &DeviceInfo, backend: Backend, desc: &TrainerDesc) -> Result<Self> {
        let batch = desc.training.batch;
        let mut kernels = Kernel::for_training(device, backend, &desc.model, batch)?;
        kernels.retain(|&kernel| desc.allows(kernel));
        let kernel = kernels.first().copied().unwrap_or(Kernel::PerSample);
        Ok(Self { kernel, batch, partials: Self::partial_counts(kernel)[0] })
    }

    /// The counts worth timing, best guess first.
    pub(super) fn partial_counts(kernel: Kernel) -> &'static [u32] {
        match kernel {
            Kernel::PerSample | Kernel::Vectors => &[512],
            Kernel::Tiled(tiling) if tiling.resident => &[1],
            Kernel::Tiled(tiling) if tiling.gradients == Some(tiled::Gradients::Spilled) => &[32, 64, 48, 24],
            // A multiprocessor holds two small workgroups.
            Kernel::Tiled(tiling) if tiling.is_small() => &[256, 128, 64, 32, 512],
            Kernel::Tiled(_) => &[128, 256, 64, 32],
        }
    }
}

/// The push constants of `shaders/nn/train/schedule.glsl`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Push {
    run: Run,
    index: u32,
    first: u32,
    end: u32,
    per_slice: u32,
    slice_stride: u32,
    partials: u32,
}

/// A value for each kernel of an update. It is `None` where the update lacks that kernel.
struct Stages<T> {
    gradients: T,
    products: Option<T>,
    scatter: Option<T>,
    step: Option<T>,
    /// SOAP's three, or none.
    soap: Vec<T>,
}

pub struct TrainingKernels {
    pub(super) plan: TrainingPlan,
    pipelines: Stages<Arc<Pipeline>>,
    packer: Packer,
    packed: Arc<Buffer>,
    partials: Arc<Buffer>,
    spills: Arc<Buffer>,
    feature_deltas: Arc<Buffer>,
    grid_sums: Arc<Buffer>,
    control: Arc<Buffer>,
    loop_flags: Option<Arc<Buffer>>,
    /// Samples in a tile of the first kernel, and in one of the kernel that writes the partials.
    rows: u32,
    summed_rows: u32,
    /// The most samples in a pass, and the most partials that there is room for.
    pass: u32,
    partial_room: u32,
    layers: u32,
    /// The most rows or columns in a layer.
    widest: u32,
    step_groups: u32,
    threads: ThreadLayout,
}

fn design(gpu: &Gpu, model: &Model, kernel: Kernel) -> Result<GradientDesign> {
    let device = gpu.info();
    Ok(match kernel {
        Kernel::PerSample => per_sample::gradient_design(model, fits_uniform(device, model)),
        Kernel::Vectors => {
            let layers = VectorLayers::new(
                model,
                device.vectors.ok_or_else(|| kernel.unsupported_error())?,
                MatrixLayout::Training,
            );
            layers.gradient_design(layers.packing(gpu)?)
        }
        Kernel::Tiled(tiling) => {
            let geometry = Geometry::new(device, model, tiling).ok_or_else(|| kernel.unsupported_error())?;
            tiled::gradient_design(&geometry, device.tuning.unrolls)
        }
    })
}

/// Only the device's limit applies here. `Function` also obeys `Tuning::uniform_weight_bytes`.
fn fits_uniform(device: &DeviceInfo, model: &Model) -> bool {
    4 * model.dense_len <= device.limits.uniform_bytes as usize
}

/// Loops in the user's own code get a budget, as in any shader.
fn compile(
    context: &KernelContext,
    desc: &TrainerDesc,
    name: &str,
    source: &str,
    flag_binding: u32,
) -> Result<Vec<u32>> {
    let Some(count) = &desc.loop_budget else { return context.compile(name, source) };
    let mut glsl = Glsl::built_in(name, format!("#line 1 \"{ADDED}\"\n{source}"), Stage::Compute);
    glsl.keeps_lines = true;
    let mut module = glsl.compile(&context.compiler)?.0;
    let number = |_, line: &LoopLine| count.lines.iter().position(|known| known == line).unwrap_or(0);
    guard_loops(&mut module, count.budget, Flag { binding: flag_binding, word: count.word }, number);
    Ok(module.words())
}

/// All the pipelines have one layout, whose bindings are in the order of `TrainingKernels::bind`.
fn pipelines(
    context: &KernelContext,
    desc: &TrainerDesc,
    kernel: Kernel,
    source: &TrainingSource,
) -> Result<Stages<Arc<Pipeline>>> {
    const BUFFERS: usize = 11;
    let mut descriptors = vec![Descriptor::Storage; BUFFERS + usize::from(desc.loop_budget.is_some())];
    if kernel == Kernel::PerSample && fits_uniform(context.gpu.info(), &desc.model) {
        descriptors[0] = Descriptor::Uniform;
    }
    let layout = Layout { descriptors, push_bytes: size_of::<Push>() as u32 };
    let sources = [
        ("gradients.comp", kernel, Some(source.gradients())),
        ("products.comp", kernel, source.products()),
        ("scatter.comp", Kernel::PerSample, source.scatter()),
        ("step.comp", Kernel::PerSample, source.step()),
        ("soap.comp", Kernel::PerSample, source.soap(0)),
        ("soap.comp", Kernel::PerSample, source.soap(1)),
        ("soap.comp", Kernel::PerSample, source.soap(2)),
    ];
    let built = in_parallel(&sources, sources.len(), |(name, kind, source)| {
        let words = source.as_ref().map(|source| compile(context, desc, name, source, BUFFERS as u32)).transpose()?;
        words.map(|words| kind.pipeline(&context.gpu, &words, &layout)).transpose()
    });
    let mut built = built.into_iter().collect::<Result<Vec<_>>>()?.into_iter();
    let gradients = built.next().flatten().ok_or_else(|| kernel.unsupported_error())?;
    let products = built.next().flatten();
    let scatter = built.next().flatten();
    let step = built.next().flatten();
    Ok(Stages { gradients, products, scatter, step, soap: built.flatten().collect() })
}

impl TrainingKernels {
    pub fn new(context: &KernelContext, desc: &TrainerDesc, plan: TrainingPlan) -> Result<Self> {
        let gpu = &context.gpu;
        let model = &desc.model;
        let design = design(gpu, model, plan.kernel)?;
        let partial_bytes = design.partial_len as u64 * if design.partials_in_f16 { 2 } else { 4 };
        let (summed_rows, spill_bytes) = match design.launch {
            Launch::Spilled { rows, bytes_per_sample, .. } => (rows, bytes_per_sample),
            _ => (design.rows, 0),
        };
        let affordable = (PARTIAL_BYTES / partial_bytes).max(1) as u32;
        let partial_room = plan.partials.min(plan.batch.div_ceil(summed_rows)).min(affordable);
        let batch = plan.batch.next_multiple_of(design.rows);
        let pass = match design.launch {
            Launch::TileEach => partial_room * design.rows,
            Launch::Spilled { .. } => batch.min(1 << (SPILL_BYTES / spill_bytes).ilog2()),
            Launch::Strided if model.has_grid() => batch,
            Launch::Strided | Launch::Resident => u32::MAX,
        };
        let source = TrainingSource::new(gpu.info(), desc, &design, plan.batch > pass);
        let threads = source.threads;
        let feature_bytes = if model.has_grid() { 4 * design.feature_stride as u64 } else { 0 };
        let grid_len = (model.len - model.dense_len) as u32;
        let buffer = |bytes: u64| gpu.buffer(bytes.max(16));
        Ok(Self {
            plan,
            pipelines: pipelines(context, desc, plan.kernel, &source)?,
            packer: Packer::new(context, &design.packing, &design.gradient_places)?,
            packed: buffer(design.packing.bytes as u64)?,
            partials: buffer(u64::from(partial_room) * partial_bytes)?,
            spills: buffer(u64::from(pass) * spill_bytes)?,
            feature_deltas: buffer(u64::from(pass) * feature_bytes)?,
            grid_sums: buffer(8 * u64::from(grid_len))?,
            control: buffer(32)?,
            loop_flags: desc.loop_budget.as_ref().map(|count| count.flags.clone()),
            rows: design.rows,
            summed_rows,
            pass,
            partial_room,
            layers: model.layers.len() as u32,
            widest: soap::widest(model) as u32,
            step_groups: (model.dense_len as u32).div_ceil(threads.columns)
                + (grid_len / 4).div_ceil(threads.columns * threads.parts),
            threads,
        })
    }

    /// How many partial gradients an update of `batch` has.
    pub(super) fn partials_for(&self, batch: u32) -> u32 {
        batch.min(self.pass).div_ceil(self.summed_rows).min(self.partial_room).min(self.plan.partials)
    }

    fn bind(&self, commands: &mut Commands, state: &DeviceState, pool: &Pool) -> Result<Stages<Bindings>> {
        let buffers = [
            &state.weights,
            &state.weights,
            &self.packed,
            &pool.rows,
            &self.partials,
            &self.spills,
            &self.feature_deltas,
            &self.grid_sums,
            &self.packer.places,
            &self.control,
            &state.history,
        ];
        let all: Vec<Binding> = buffers.into_iter().chain(&self.loop_flags).map(Binding::Buffer).collect();
        let Stages { gradients, products, scatter, step, soap } = &self.pipelines;
        let gradients = commands.bind(gradients, &all)?;
        let soap = soap.iter().map(|kernel| commands.bind_alike(kernel, &gradients)).collect::<Result<_>>()?;
        let mut bind =
            |other: &Option<_>| other.as_ref().map(|other| commands.bind_alike(other, &gradients)).transpose();
        Ok(Stages { products: bind(products)?, scatter: bind(scatter)?, step: bind(step)?, soap, gradients })
    }

    /// Resets the f16 loss scale. Call this when the weights have been replaced.
    pub(super) fn restart(&self, commands: &mut Commands) {
        commands.fill_buffer(&self.control, 0..self.control.bytes, 0);
    }

    pub(super) fn record(&self, commands: &mut Commands, state: &DeviceState, pool: &Pool, run: &Run) -> Result<()> {
        // The weights may be new. From here on, each step keeps the packed ones up to date.
        self.packer.pack(commands, &state.weights, &self.packed)?;
        let stages = self.bind(commands, state, pool)?;
        let push = Push {
            run: *run,
            index: 0,
            first: 0,
            end: run.batch,
            per_slice: pool.shape.per_slice,
            slice_stride: pool.shape.slice_rows(),
            partials: self.partials_for(run.batch),
        };
        let Some(step) = &stages.step else {
            let most = (RESIDENT_SAMPLES / run.batch.max(self.rows)).max(1);
            for index in (0..run.count).step_by(most as usize) {
                let mut part = Push { index, ..push };
                part.run.count = run.count.min(index + most);
                if index > 0 {
                    self.packer.pack(commands, &state.weights, &self.packed)?;
                }
                let samples = u64::from(part.run.count - index) * u64::from(run.batch);
                commands.dispatch_one_group(&stages.gradients, bytemuck::bytes_of(&part), samples);
            }
            return Ok(());
        };
        for index in 0..run.count {
            for first in (0..run.batch).step_by(self.pass as usize) {
                let end = run.batch.min(first.saturating_add(self.pass));
                self.record_pass(commands, &stages, Push { index, first, end, ..push });
            }
            // The per-sample kernel may read the weights as uniforms.
            let needs_full_barrier = index + 1 == run.count || self.plan.kernel == Kernel::PerSample;
            let barrier = if needs_full_barrier { Barrier::All } else { Barrier::Storage };
            let soap_groups = [self.widest, self.widest, 2].map(|across| [across, self.layers, 1]);
            let soap_count = if soap::refreshes_after(run.count_at(index)) { 3 } else { 2 };
            let soap = stages.soap.iter().zip(soap_groups).take(soap_count);
            let mut kernels = std::iter::once((step, [self.step_groups, 1, 1])).chain(soap).peekable();
            while let Some((kernel, groups)) = kernels.next() {
                let barrier = if kernels.peek().is_some() { Barrier::Storage } else { barrier };
                commands.dispatch_then(kernel, bytemuck::bytes_of(&Push { index, ..push }), groups, barrier);
            }
        }
        Ok(())
    }

    fn record_pass(&self, commands: &mut Commands, stages: &Stages<Bindings>, push: Push) {
        let samples = push.end - push.first;
        let tiles = samples.div_ceil(self.rows);
        let bytes = bytemuck::bytes_of(&push);
        let groups = if stages.products.is_some() { tiles } else { tiles.min(push.partials) };
        commands.dispatch_then(&stages.gradients, bytes, [groups, 1, 1], Barrier::Storage);
        if let Some(products) = &stages.products {
            commands.dispatch_then(products, bytes, [push.partials, self.layers, 1], Barrier::Storage);
        }
        if let Some(scatter) = &stages.scatter {
            let groups = (samples * self.threads.split.pow(2)).div_ceil(SCATTER_THREADS);
            commands.dispatch_then(scatter, bytes, [groups, 1, 1], Barrier::Storage);
        }
    }

    pub(super) fn device_bytes(&self) -> u64 {
        let Self { packer, packed, partials, spills, feature_deltas, grid_sums, control, .. } = self;
        let buffers = [&packer.places, packed, partials, spills, feature_deltas, grid_sums, control];
        buffers.iter().map(|buffer| buffer.allocated_bytes()).sum()
    }
}
