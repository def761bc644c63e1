//! Training on matrix hardware: the back end's gradient kernel, then a step on the f32 master weights.

use std::sync::Arc;

use super::{Design, HALVES, Halves, Job};
use crate::diagnostic::Result;
use crate::gpu::{Binding, Buffer, Commands, Descriptor, Layout, Pipeline};
use crate::network::{Checkpoint, HELD_OUT_PER_SLICE, Update, glsl};
use crate::plan::{Backend, Named};
use crate::train::kernel::Kernel;
use crate::train::{Course, Pool, Trainer, Workshop, defines, grid_fixed_point, groups};

const UPDATE: &str = include_str!("../../../shaders/learn/update.glsl");
const PUSH_BYTES: usize = size_of::<Update>() + 8;
/// The most memory for the tiles' sums and spills.
const TILES_BYTES: u64 = 16 << 20;
/// `coopvec` sums in f16. Its sums are gradients of the mean loss of their samples, times this.
const LOSS_SCALE: f64 = 128.0;
/// `coopmat` sums in f32, and only has to lift each sample's deltas clear of f16's underflow.
const DELTA_SCALE: f64 = 16.0;

/// The sources of a trainer's two kernels.
pub(super) struct Sources {
    pub gradients: String,
    pub step: String,
    /// Workgroups in one dispatch, and the bytes of each one's sums.
    tiles: u32,
    sums_bytes: u64,
}

impl Sources {
    pub fn new(backend: Backend, design: &Design, Course { network, training, custom, .. }: Course) -> Self {
        let in_halves = backend == Backend::Coopvec;
        let sums_bytes = design.placement.len as u64 * if in_halves { 2 } else { 4 };
        let room = (TILES_BYTES / (sums_bytes + design.spill_bytes)).clamp(1, 512) as u32;
        let tiles = training.batch.div_ceil(design.tile).min(room);
        let scale = if in_halves { LOSS_SCALE / f64::from(3 * training.batch.div_ceil(tiles)) } else { DELTA_SCALE };
        let (grid_clamp, grid_scale) = grid_fixed_point(network, training);
        let counts = [
            ("BATCH", training.batch),
            ("PER_SLICE", training.per_slice),
            ("SLICE_STRIDE", training.per_slice + HELD_OUT_PER_SLICE),
        ];
        let scales = [("DELTA_SCALE", scale), ("GRID_CLAMP", grid_clamp), ("GRID_SCALE", grid_scale)];
        let shared = defines(&counts.map(|(name, count)| (name, format!("{count}u"))))
            + defines(&scales.map(|(name, scale)| (name, glsl::float(scale)))).as_str()
            + UPDATE;
        let step_only = defines(&[
            ("QUADS", format!("{}u", network.len / 4)),
            ("DENSE_QUADS", format!("{}u", network.dense_len / 4)),
            ("HALVES", format!("{}u", design.placement.len)),
            ("SUM_TYPE", if in_halves { "float16_t" } else { "float" }.into()),
            ("SUMS_ACCUMULATE", u8::from(in_halves).to_string()),
        ]);
        // The user's code comes first, where none of the macros can touch it.
        let (own, loss) = (custom.map_or("", |custom| &custom.code), glsl::loss_slope(training.loss, custom));
        let (batch, step) = (
            include_str!("../../../shaders/cooperative/batch.glsl"),
            include_str!("../../../shaders/cooperative/step.comp"),
        );
        Self {
            gradients: [own, &loss, &shared, &design.source(network, Job::Training, batch)].join("\n"),
            step: [own, &shared, glsl::optimizer(custom), HALVES, &step_only, step].join("\n"),
            tiles,
            sums_bytes,
        }
    }
}

pub struct Cooperative {
    backend: Backend,
    gradients: Kernel,
    step: Kernel,
    publish: Arc<Pipeline>,
    halves: Halves,
    weights: Arc<Buffer>,
    /// Both moments, then the average.
    history: Arc<Buffer>,
    sums: Arc<Buffer>,
    grid_sums: Arc<Buffer>,
    spills: Arc<Buffer>,
    batch: u32,
    tile: u32,
    tiles: u32,
}

impl Cooperative {
    pub fn new(workshop: &Workshop, backend: Backend, course: Course) -> Result<Self> {
        let (gpu, network) = (&workshop.gpu, course.network);
        let design = Design::new(workshop, backend, network, Job::Training)?;
        let Sources { gradients, step, tiles, sums_bytes } = Sources::new(backend, &design, course);
        let kernel = |label: (&str, Backend), source: &str, buffers: usize| {
            let layout = Layout { descriptors: vec![Descriptor::Storage; buffers], push_bytes: PUSH_BYTES as u32 };
            Kernel::new(workshop, label, &[source], layout, course.loop_count)
        };
        let (publish, seeded) =
            (include_str!("../../../shaders/learn/publish.comp"), Checkpoint::seeded(network, course.training));
        Ok(Self {
            backend,
            gradients: kernel((&format!("{}.comp", backend.name()), backend), &gradients, 8)?,
            step: kernel(("step.comp", Backend::Portable), &step, 6)?,
            publish: workshop.kernel("publish.comp", &[publish], &[Descriptor::Storage; 2], 8)?,
            halves: Halves::new(workshop, &design.placement)?,
            weights: gpu.buffer_with(bytemuck::cast_slice(&seeded.weights))?,
            history: gpu.buffer_with(&history(&seeded))?,
            sums: gpu.buffer(u64::from(tiles) * sums_bytes)?,
            grid_sums: gpu.buffer((4 * (network.len - network.dense_len) as u64).max(16))?,
            spills: gpu.buffer((u64::from(tiles) * design.spill_bytes).max(16))?,
            batch: course.training.batch,
            tile: design.tile,
            tiles,
        })
    }
}

fn history(Checkpoint { moments: [first, second], average, .. }: &Checkpoint) -> Vec<u8> {
    [first, second, average].map(|part| bytemuck::cast_slice::<f32, u8>(part)).concat()
}

impl Trainer for Cooperative {
    fn backend(&self) -> Backend {
        self.backend
    }

    fn update(&mut self, commands: &mut Commands, pool: &Pool, updates: &[Update]) -> Result<()> {
        let Self { weights, history, halves, sums, grid_sums, spills, .. } = &*self;
        // The weights may be new. From here on, each step keeps the halves up to date.
        halves.fill(commands, weights)?;
        let buffers = [weights, weights, &halves.values, &pool.samples, &pool.slice_table, sums, grid_sums, spills];
        let gradients = self.gradients.bind(commands, &buffers)?;
        let buffers = [weights, history, &halves.places, &halves.values, sums, grid_sums];
        let step = self.step.bind(commands, &buffers)?;
        let (all, quads) = (self.batch.div_ceil(self.tile), (weights.bytes / 16) as u32);
        for update in updates.iter().map(bytemuck::bytes_of) {
            let push = |first_tile: u32| [update, bytemuck::bytes_of(&[first_tile * self.tile, self.tiles])].concat();
            for first in (0..all).step_by(self.tiles as usize) {
                commands.dispatch(&gradients, &push(first), [self.tiles.min(all - first), 1, 1]);
            }
            commands.dispatch(&step, &push(0), groups(quads));
        }
        Ok(())
    }

    fn publish(&self, commands: &mut Commands, published: &Arc<Buffer>) -> Result<()> {
        let quads = (self.weights.bytes / 16) as u32;
        let bindings = commands.bind(&self.publish, &[&self.history, published].map(Binding::Buffer))?;
        commands.dispatch(&bindings, bytemuck::bytes_of(&[2 * quads, quads]), groups(quads));
        Ok(())
    }

    fn restore(&mut self, commands: &mut Commands, checkpoint: &Checkpoint) -> Result<()> {
        commands.write_buffer(&self.history, 0, &history(checkpoint))?;
        commands.write_buffer(&self.weights, 0, bytemuck::cast_slice(&checkpoint.weights))
    }

    fn checkpoint(&self, commands: &mut Commands) -> Result<Checkpoint> {
        let bytes = self.weights.bytes;
        let mut part = |buffer, n: u64| commands.read_buffer(buffer, n * bytes..(n + 1) * bytes);
        let copies =
            [part(&self.weights, 0)?, part(&self.history, 0)?, part(&self.history, 1)?, part(&self.history, 2)?];
        commands.flush()?;
        let [weights, first, second, average] = copies.map(|copy| copy.read());
        Ok(Checkpoint { weights, moments: [first, second], average })
    }

    fn device_bytes(&self) -> u64 {
        let Self { weights, history, halves, sums, grid_sums, spills, .. } = self;
        let buffers = [weights, history, &halves.places, &halves.values, sums, grid_sums, spills];
        buffers.iter().map(|buffer| buffer.allocated_bytes()).sum()
    }
}
