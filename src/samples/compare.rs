//! The error of a whole picture.

use std::sync::Arc;

use super::picture::threshold;
use crate::diagnostic::{Result, bail};
use crate::gpu::{Binding, Commands, Descriptor, Image, Pipeline};
use crate::kernel::{KernelContext, shader};
use crate::plan::Sampling;

/// The errors of a learned picture, over the pixels that could be samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Comparison {
    pub mse: f64,
    pub held_out_mse: f64,
    pub max_error: f64,
    pub max_error_at: [u32; 2],
}

/// The errors of up to 1,024 pixels of one row: `Run` in `compare.comp`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Run {
    /// The sum of the squared errors, and the number of pixels. `held_out` has the same form.
    all: [f32; 2],
    held_out: [f32; 2],
    worst: f32,
    worst_x: f32,
}

pub struct Comparer {
    kernel: Arc<Pipeline>,
    threshold: u32,
    /// Of the teacher's, how many are learned.
    channels: usize,
}

impl Comparer {
    pub fn new(context: &KernelContext, holdout: f32, channels: usize) -> Result<Self> {
        let descriptors = [Descriptor::Sampled, Descriptor::Sampled, Descriptor::Storage];
        let source = [shader!("samples/common.glsl"), shader!("samples/pixels.glsl"), shader!("samples/compare.comp")];
        let kernel = context.pipeline("compare.comp", &source.concat(), &descriptors, 4)?;
        Ok(Self { kernel, threshold: threshold(holdout), channels: channels.min(3) })
    }

    /// The images must have the same size. Waits for the device.
    pub fn compare(&self, commands: &mut Commands, teacher: &Arc<Image>, learned: &Arc<Image>) -> Result<Comparison> {
        let height = teacher.size[1];
        let across = teacher.size[0].div_ceil(1024);
        let runs = commands.gpu().buffer(u64::from(height * across) * size_of::<Run>() as u64)?;
        let [teacher, learned] = [teacher, learned].map(|image| Binding::Image(image, Sampling::EXACT));
        let bindings = commands.bind(&self.kernel, &[teacher, learned, Binding::Buffer(&runs)])?;
        commands.dispatch(&bindings, bytemuck::bytes_of(&self.threshold), [height.div_ceil(64), across, 1]);
        let runs = commands.read_buffer(&runs, 0..runs.bytes)?;
        commands.flush()?;
        let runs: Vec<Run> = runs.read();
        let mean = |part: fn(&Run) -> [f32; 2]| {
            let [sum, count] = [0, 1].map(|at| runs.iter().map(|run| f64::from(part(run)[at])).sum::<f64>());
            (count > 0.0).then_some(sum / count * 3.0 / self.channels as f64)
        };
        let worst = runs.iter().zip(0..).max_by(|a, b| a.0.worst.total_cmp(&b.0.worst));
        let (Some(mse), Some((worst, index))) = (mean(|run| run.all), worst) else {
            bail!("no pixel of the teacher is finite with an alpha of 1, so there is nothing to measure")
        };
        let held_out_mse = mean(|run| run.held_out).unwrap_or(mse);
        Ok(Comparison {
            mse,
            held_out_mse,
            max_error: worst.worst.into(),
            max_error_at: [worst.worst_x as u32, index % height],
        })
    }
}
