//! Inference on the device, on any back end: a network's picture, its values at points, and its losses on a pool.

use std::sync::Arc;

use super::losses::RowError;
use super::tiled::{self, Geometry};
use super::{Arithmetic, Function, Kernel, Model, ModelDesc, PackedWeights, ShaderTarget, glsl};
use crate::diagnostic::Result;
use crate::gpu::{Binding, Buffer, Commands, Descriptor, Image, Layout, Pipeline};
use crate::kernel::{KernelContext, expand_loops, shader};
use crate::plan::{Format, Named, Sampling, Size};
use crate::samples::{HELD_OUT_PER_SLICE, Pool, row_glsl};

/// For a larger network, taking four points at once compiles too slowly.
const MAX_WEIGHTS_FOR_FOUR_POINTS: usize = 8192;

/// Where the points come from and the outputs go. Its text defines `NET_read`, `NET_write` and `NET_job.extent`.
struct Io<'a> {
    name: &'static str,
    text: String,
    descriptors: &'a [Descriptor],
    push_bytes: usize,
    /// Whether there are so many points that a longer compile pays.
    is_large: bool,
}

/// A kernel that runs a network on a rectangle of points.
struct Inference {
    pipeline: Arc<Pipeline>,
    weights: PackedWeights,
    /// The points of one workgroup.
    footprint: Size,
}

impl Inference {
    fn new(context: &KernelContext, kernel: Kernel, source: &WeightSource, io: &Io) -> Result<Self> {
        let device = context.gpu.info();
        let model = source.model;
        let io_text = glsl::sizes(model).fill(&io.text);
        let (text, descriptors, weights, footprint);
        if let Kernel::Tiled(tiling) = kernel {
            let geometry = Geometry::new(device, model, tiling).ok_or_else(|| kernel.unsupported_error())?;
            let (extensions, main) = tiled::inference_source(&geometry, device.tuning.unrolls);
            text = [extensions, io_text, expand_loops(&main, device.tuning.unrolls)].concat();
            descriptors = [Descriptor::Storage; 2];
            weights = PackedWeights::new(context, Some(&geometry.packing()), source.flat, source.weights)?;
            footprint = [geometry.rows as u32, tiled::LINES];
        } else {
            let arithmetic = match kernel {
                Kernel::Vectors => Arithmetic::Vectors(device.vectors.ok_or_else(|| kernel.unsupported_error())?),
                _ => Arithmetic::F32,
            };
            let function = Function::new(model, ShaderTarget::of(device), arithmetic);
            // Reading a weight is slow on a software driver, so there four points share each read.
            let can_group_points =
                io.is_large && kernel == Kernel::PerSample && model.dense_len <= MAX_WEIGHTS_FOR_FOUR_POINTS;
            let points = if can_group_points && !device.tuning.gpu_kernels { 4 } else { 1 };
            footprint = if device.tuning.gpu_kernels { [16, 8] } else { [8, 8] };
            let main = glsl::sizes(model)
                .with("POINTS", points)
                .with("GROUP_WIDTH", footprint[0])
                .with("GROUP_HEIGHT", footprint[1] / points)
                .fill(shader!("nn/infer/per_sample.comp"));
            text = [function.source_for_points(0, points as usize), io_text, main].concat();
            descriptors = function.descriptors();
            weights = function.weights(context, source.flat, source.weights)?;
        }
        let layout = Layout { descriptors: [&descriptors, io.descriptors].concat(), push_bytes: io.push_bytes as u32 };
        let pipeline = kernel.pipeline(&context.gpu, &context.compile(io.name, &text)?, &layout)?;
        Ok(Self { pipeline, weights, footprint })
    }

    fn run(&self, commands: &mut Commands, resources: &[Binding], push: &[u8], extent: Size) -> Result<()> {
        let weights = [Binding::Buffer(&self.weights.buffer); 2];
        let bindings = commands.bind(&self.pipeline, &[&weights, resources].concat())?;
        let [across, down] = [0, 1].map(|axis| extent[axis].div_ceil(self.footprint[axis]));
        commands.dispatch(&bindings, push, [across, down, 1]);
        Ok(())
    }
}

/// The flat weights that inference follows: their buffer, and what it holds at first.
#[derive(Clone, Copy)]
pub struct WeightSource<'a> {
    pub model: &'a Model,
    pub flat: &'a Arc<Buffer>,
    pub weights: &'a [f32],
}

/// The push constants of `shaders/nn/infer/picture.glsl`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct View {
    extent: Size,
    size: Size,
    top: u32,
    others: [f32; Model::MAX_CHANNELS - 2],
}

/// Draws the plane of a network's first two inputs.
pub struct Painter {
    pub(super) kernel: Kernel,
    inference: Inference,
}

impl Painter {
    /// The painter can draw only into pictures of `format`.
    pub fn new(context: &KernelContext, kernel: Kernel, source: &WeightSource, format: Format) -> Result<Self> {
        let io = Io {
            name: "picture.comp",
            text: shader!("nn/infer/picture.glsl").replace("FORMAT", format.name()),
            descriptors: &[Descriptor::Image],
            push_bytes: size_of::<View>(),
            is_large: true,
        };
        Ok(Self { kernel, inference: Inference::new(context, kernel, source, &io)? })
    }

    pub fn weights(&self) -> &PackedWeights {
        &self.inference.weights
    }

    /// Fills the top left `extent` of `picture`. `others` are the inputs after the first two.
    pub fn draw(&self, commands: &mut Commands, picture: &Arc<Image>, extent: Size, others: &[f32]) -> Result<()> {
        let others = std::array::from_fn(|n| others.get(n).copied().unwrap_or(0.0));
        let [group_width, group_height] = self.inference.footprint;
        let groups = [extent[0].div_ceil(group_width), extent[1].div_ceil(group_height)];
        for band in commands.bands(&self.inference.pipeline, groups[0], groups[1]) {
            let view = View { extent, size: picture.size, top: band.start * group_height, others };
            let part = [extent[0], band.len() as u32 * group_height];
            let resources = [Binding::Image(picture, Sampling::EXACT)];
            self.inference.run(commands, &resources, bytemuck::bytes_of(&view), part)?;
        }
        commands.update_mipmaps(picture);
        Ok(())
    }
}

/// Runs a network on points from the host.
pub struct Evaluator {
    inference: Inference,
    inputs: usize,
    outputs: usize,
    points_per_submission: usize,
}

impl Evaluator {
    /// The points are laid out as a rectangle with this width.
    const WIDTH: usize = 256;
    /// A submission has at most this many points, and so many multiply-adds that a weak GPU is done before its watchdog.
    const MOST_POINTS: usize = 1 << 18;
    const MOST_PRODUCTS: u64 = 1 << 33;

    pub fn new(context: &KernelContext, kernel: Kernel, source: &WeightSource) -> Result<Self> {
        let text = shader!("nn/infer/points.glsl").into();
        let io =
            Io { name: "points.comp", text, descriptors: &[Descriptor::Storage; 2], push_bytes: 12, is_large: false };
        let ModelDesc { inputs, outputs, .. } = source.model.desc;
        let points_per_submission =
            Self::MOST_POINTS.min((Self::MOST_PRODUCTS / source.model.dense_len as u64) as usize);
        Ok(Self { inference: Inference::new(context, kernel, source, &io)?, inputs, outputs, points_per_submission })
    }

    /// The outputs for each point of `inputs`, one after another. Waits for the device.
    pub fn run(&self, commands: &mut Commands, inputs: &[f32]) -> Result<Vec<f32>> {
        let mut outputs = Vec::new();
        for part in inputs.chunks(self.points_per_submission * self.inputs) {
            let count = part.len() / self.inputs;
            let points = commands.gpu().buffer_with(bytemuck::cast_slice(part))?;
            let results = commands.gpu().readback_buffer(4 * (count * self.outputs) as u64)?;
            let push = [Self::WIDTH, count.div_ceil(Self::WIDTH), count].map(|number| number as u32);
            let buffers = [&points, &results].map(Binding::Buffer);
            self.inference.run(commands, &buffers, bytemuck::bytes_of(&push), [push[0], push[1]])?;
            commands.flush()?;
            outputs.extend(results.read::<f32>());
        }
        Ok(outputs)
    }
}

/// Measures a network's losses on a pool.
pub struct Scorer(Inference);

impl Scorer {
    /// The rows to score are laid out as a rectangle of points, with this width.
    const WIDTH: u32 = 256;

    pub fn new(context: &KernelContext, kernel: Kernel, source: &WeightSource) -> Result<Self> {
        let rows = row_glsl(source.model.desc.inputs, source.model.desc.outputs);
        let io = Io {
            name: "losses.comp",
            text: [&rows, shader!("samples/scaling.glsl"), shader!("nn/infer/losses.glsl")].concat(),
            descriptors: &[Descriptor::Storage; 3],
            push_bytes: 24,
            is_large: false,
        };
        Inference::new(context, kernel, source, &io).map(Self)
    }

    pub fn weights(&self) -> &PackedWeights {
        &self.0.weights
    }

    /// Scores as many held-out rows as `slices` slices have, or all if there are fewer, and as many training rows.
    /// They are spread over the whole pool, which has at least one slice. The weights are the flat buffer's present ones.
    pub fn score(&self, commands: &mut Commands, pool: &Pool, slices: u32) -> Result<Arc<Buffer>> {
        self.weights().refresh(commands)?;
        let count = slices.min(pool.filled()) * HELD_OUT_PER_SLICE;
        let extent = [Self::WIDTH, 2 * count / Self::WIDTH];
        let errors = commands.gpu().readback_buffer(2 * u64::from(count) * size_of::<RowError>() as u64)?;
        let push = [extent[0], extent[1], count, pool.filled(), pool.shape.per_slice, HELD_OUT_PER_SLICE];
        self.0.run(
            commands,
            &[&pool.rows, &errors, pool.scaling_buffer()].map(Binding::Buffer),
            bytemuck::bytes_of(&push),
            extent,
        )?;
        Ok(errors)
    }
}
