//! The back end that runs on every Vulkan 1.3 device: no float atomics, no f16 arithmetic, and the same result each time.

use std::sync::Arc;

use super::kernel::Kernel;
use super::{Course, Pool, Trainer, Workshop, defines, grid_fixed_point, groups};
use crate::diagnostic::Result;
use crate::gpu::{Binding, Buffer, Commands, Descriptor, Layout, Pipeline};
use crate::network::{Checkpoint, HELD_OUT_PER_SLICE, Update, glsl};
use crate::plan::Backend;

const UPDATE: &str = include_str!("../../shaders/learn/update.glsl");
/// Samples in a workgroup of `gradients.comp`.
const TILE: u32 = 64;
/// The most memory for the tiles' separate sums. A larger batch adds to them in several dispatches.
const SUMS_BYTES: usize = 16 << 20;

pub struct Portable {
    gradients: Kernel,
    optimize: Kernel,
    publish: Arc<Pipeline>,
    weights: Arc<Buffer>,
    history: Arc<Buffer>,
    sums: Arc<Buffer>,
    grid_sums: Arc<Buffer>,
    batch: u32,
    /// Workgroups in one dispatch.
    tiles: u32,
}

impl Portable {
    pub fn new(workshop: &Workshop, Course { network, training, custom, loop_count }: Course) -> Result<Self> {
        use Descriptor::Storage;
        let tiles = training.batch.div_ceil(TILE).min((SUMS_BYTES / (4 * network.dense_len)).clamp(1, 512) as u32);
        let (grid_clamp, grid_scale) = grid_fixed_point(network, training);
        let sizes = defines(&[
            ("QUADS", format!("{}u", network.len / 4)),
            ("DENSE_QUADS", format!("{}u", network.dense_len / 4)),
            ("BATCH", format!("{}u", training.batch)),
            ("PER_SLICE", format!("{}u", training.per_slice)),
            ("SLICE_STRIDE", format!("{}u", training.per_slice + HELD_OUT_PER_SLICE)),
            ("SEVERAL_DISPATCHES", (tiles * TILE < training.batch).to_string()),
            ("SOFTWARE", u8::from(workshop.gpu.info().software).to_string()),
            ("HAS_GRID", u8::from(!network.levels.is_empty()).to_string()),
            ("GRID_CLAMP", glsl::float(grid_clamp)),
            ("GRID_SCALE", glsl::float(grid_scale)),
        ]);
        let (own, push_bytes) = (custom.map_or("", |custom| &custom.code), size_of::<Update>() + 8);
        let (weights, [layers, grid]) = workshop.weight_bindings(network);
        let (helpers, loss) = (glsl::helpers(network), glsl::loss_slope(training.loss, custom));
        let (kernel, differentiation) =
            (include_str!("../../shaders/learn/gradients.comp"), glsl::differentiation(network));
        let gradients = [own, &sizes, UPDATE, &weights, &helpers, &loss, kernel, &differentiation];
        let optimize =
            [own, &sizes, UPDATE, glsl::optimizer(custom), include_str!("../../shaders/learn/optimize.comp")];
        let (gpu, seeded) = (&workshop.gpu, Checkpoint::seeded(network, training));
        let kernel = |name: &str, parts: &[&str], descriptors: &[Descriptor]| {
            let layout = Layout { descriptors: descriptors.into(), push_bytes: push_bytes as u32 };
            Kernel::new(workshop, (name, Backend::Portable), parts, layout, loop_count)
        };
        Ok(Self {
            gradients: kernel("gradients.comp", &gradients, &[layers, grid, Storage, Storage, Storage, Storage])?,
            optimize: kernel("optimize.comp", &optimize, &[Storage; 4])?,
            publish: workshop.kernel(
                "publish.comp",
                &[include_str!("../../shaders/learn/publish.comp")],
                &[Storage; 2],
                8,
            )?,
            weights: gpu.buffer_with(bytemuck::cast_slice(&seeded.weights))?,
            history: gpu.buffer_with(bytemuck::cast_slice(&history(&seeded)))?,
            sums: gpu.buffer(4 * u64::from(tiles) * network.dense_len as u64)?,
            grid_sums: gpu.buffer(4 * (network.len - network.dense_len).max(4) as u64)?,
            batch: training.batch,
            tiles,
        })
    }

    fn quads(&self) -> u32 {
        (self.weights.bytes / 16) as u32
    }
}

fn history(checkpoint: &Checkpoint) -> Vec<f32> {
    [&checkpoint.moments[0][..], &checkpoint.moments[1], &checkpoint.average].concat()
}

impl Trainer for Portable {
    fn backend(&self) -> Backend {
        Backend::Portable
    }

    fn update(&mut self, commands: &mut Commands, pool: &Pool, updates: &[Update]) -> Result<()> {
        let buffers = [&self.weights, &self.weights, &pool.samples, &pool.slice_table, &self.sums, &self.grid_sums];
        let gradients = self.gradients.bind(commands, &buffers)?;
        let optimize = self.optimize.bind(commands, &[&self.weights, &self.history, &self.sums, &self.grid_sums])?;
        for update in updates {
            let push = |first_entry: u32| {
                [bytemuck::bytes_of(update), bytemuck::bytes_of(&[first_entry, self.tiles])].concat()
            };
            for first in (0..self.batch).step_by((self.tiles * TILE) as usize) {
                commands.dispatch(
                    &gradients,
                    &push(first),
                    [(self.batch - first).div_ceil(TILE).min(self.tiles), 1, 1],
                );
            }
            commands.dispatch(&optimize, &push(0), groups(self.quads()));
        }
        Ok(())
    }

    fn publish(&self, commands: &mut Commands, published: &Arc<Buffer>) -> Result<()> {
        let bindings = commands.bind(&self.publish, &[&self.history, published].map(Binding::Buffer))?;
        commands.dispatch(&bindings, bytemuck::bytes_of(&[2 * self.quads(), self.quads()]), groups(self.quads()));
        Ok(())
    }

    fn restore(&mut self, commands: &mut Commands, checkpoint: &Checkpoint) -> Result<()> {
        commands.write_buffer(&self.weights, 0, bytemuck::cast_slice(&checkpoint.weights))?;
        commands.write_buffer(&self.history, 0, bytemuck::cast_slice(&history(checkpoint)))
    }

    fn checkpoint(&self, commands: &mut Commands) -> Result<Checkpoint> {
        let weights = commands.read_buffer(&self.weights, 0..self.weights.bytes)?;
        let history = commands.read_buffer(&self.history, 0..self.history.bytes)?;
        commands.flush()?;
        let (weights, history): (Vec<f32>, Vec<f32>) = (weights.read(), history.read());
        let [first, second, average] = [0, 1, 2].map(|part| history[part * weights.len()..][..weights.len()].to_vec());
        Ok(Checkpoint { weights, moments: [first, second], average })
    }

    fn device_bytes(&self) -> u64 {
        [&self.weights, &self.history, &self.sums, &self.grid_sums].iter().map(|buffer| buffer.allocated_bytes()).sum()
    }
}
