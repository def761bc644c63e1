//! Inference on the device: a network's picture, and its losses on the pool.

use std::sync::Arc;

use super::cooperative::Painter;
use super::{Pool, Workshop, defines};
use crate::diagnostic::Result;
use crate::gpu::{Binding, Buffer, Commands, Descriptor, Image, Pipeline};
use crate::network::{HELD_OUT_PER_SLICE, Network, glsl};
use crate::plan::{Backend, Coordinates, Format, Named, Sampling, Size};

enum Kernel {
    Portable(Arc<Pipeline>),
    Cooperative(Painter),
}

impl Kernel {
    fn new(workshop: &Workshop, backend: Backend, network: &Network, format: Format) -> Result<Self> {
        match backend {
            Backend::Auto => {
                workshop.or_portable(workshop.best_painter(network), |best| Self::new(workshop, best, network, format))
            }
            Backend::Coopmat | Backend::Coopvec => {
                Painter::new(workshop, backend, network, format).map(Self::Cooperative)
            }
            Backend::Portable | Backend::Cpu => {
                let (buffers, [layers, grid]) = workshop.weight_bindings(network);
                let format = defines(&[("OUTPUT_FORMAT", format.name().into())]);
                let columns = workshop.gpu.info().software && network.dense_len <= glsl::MOST_COLUMN_WEIGHTS;
                let inference = if columns { glsl::column_inference(network) } else { glsl::inference(network) };
                let parts = [&format, &buffers, &inference, include_str!("../../shaders/learn/image.comp")];
                workshop.kernel("image.comp", &parts, &[layers, grid, Descriptor::Image], 28).map(Self::Portable)
            }
        }
    }
}

pub struct Evaluator {
    kernel: Kernel,
    /// In the network's flat layout.
    pub weights: Arc<Buffer>,
}

impl Evaluator {
    /// For pictures of `format`.
    pub fn new(
        workshop: &Workshop,
        backend: Backend,
        network: &Network,
        weights: &[f32],
        format: Format,
    ) -> Result<Self> {
        let kernel = Kernel::new(workshop, backend, network, format)?;
        Ok(Self { kernel, weights: workshop.gpu.buffer_with(bytemuck::cast_slice(weights))? })
    }

    /// Fills the top left `extent` of `picture`.
    pub fn draw(
        &self,
        commands: &mut Commands,
        picture: &Arc<Image>,
        extent: Size,
        [parameter, inputs @ ..]: Coordinates,
    ) -> Result<()> {
        let push = [bytemuck::bytes_of(&inputs), bytemuck::bytes_of(&extent), bytemuck::bytes_of(&parameter)].concat();
        match &self.kernel {
            Kernel::Cooperative(painter) => painter.draw(commands, &self.weights, picture, extent, &push)?,
            Kernel::Portable(pipeline) => {
                let weights = Binding::Buffer(&self.weights);
                let bindings =
                    commands.bind(pipeline, &[weights, weights, Binding::Image(picture, Sampling::EXACT)])?;
                commands.dispatch(&bindings, &push, [extent[0].div_ceil(8), extent[1].div_ceil(8), 1]);
            }
        }
        commands.update_mipmaps(picture);
        Ok(())
    }
}

/// Mean squared errors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Losses {
    pub training: f64,
    pub held_out: f64,
}

impl Losses {
    /// Reads what `Scorer::score` gave. `None` if no training sample was usable.
    pub fn read(sums: &Buffer) -> Option<Self> {
        let sums: Vec<[[f32; 4]; 2]> = sums.read();
        let mean = |side: usize| {
            let total = |part: usize| sums.iter().map(|pair| f64::from(pair[side][part])).sum::<f64>();
            (total(1) > 0.0).then(|| total(0) / total(1))
        };
        // A tiny teacher may have no held-out pixel.
        mean(0).map(|training| Self { training, held_out: mean(1).unwrap_or(training) })
    }
}

pub struct Scorer(Arc<Pipeline>);

impl Scorer {
    pub fn new(workshop: &Workshop, network: &Network) -> Result<Self> {
        use Descriptor::Storage;
        let (buffers, [layers, grid]) = workshop.weight_bindings(network);
        let (reduce, kernel) =
            (include_str!("../../shaders/learn/reduce.glsl"), include_str!("../../shaders/learn/losses.comp"));
        let parts = [&buffers, &glsl::inference(network), reduce, kernel];
        workshop.kernel("losses.comp", &parts, &[layers, grid, Storage, Storage, Storage], 16).map(Self)
    }

    /// Scores up to `most` held-out samples and as many training samples. The pool has at least one slice.
    pub fn score(&self, commands: &mut Commands, weights: &Arc<Buffer>, pool: &Pool, most: u32) -> Result<Arc<Buffer>> {
        let count = most.min(pool.filled() * HELD_OUT_PER_SLICE);
        let groups = 2 * count.div_ceil(64);
        let sums = commands.gpu().buffer(16 * u64::from(groups))?;
        let bindings = commands
            .bind(&self.0, &[weights, weights, &pool.samples, &pool.slice_table, &sums].map(Binding::Buffer))?;
        commands.dispatch(
            &bindings,
            bytemuck::bytes_of(&[pool.filled(), pool.per_slice(), HELD_OUT_PER_SLICE, count]),
            [groups, 1, 1],
        );
        commands.read_buffer(&sums, 0..sums.bytes)
    }
}
