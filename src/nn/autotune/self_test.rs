//! Holds a kernel to the reference, with the user's own network, on the device that it is about to run on.

use std::sync::Arc;

use crate::diagnostic::{Result, bail};
use crate::gpu::{Buffer, Gpu, ImageFormat};
use crate::nn::trainer::State;
use crate::nn::{
    Checkpoint, Model, Painter, Progress, TrainerDesc, TrainingKernels, WeightSource, published, reference,
};
use crate::plan::{Format, Recipe, Training};
use crate::samples::{Pool, PoolShape, Samples, hash};

/// Relative errors that pass. Rounding to f16 gives about 0.001, and some hundredths where it tips ReLUs over in a
/// deep network. A wrong row, layout or scale gives a half or more.
const LARGEST_GRADIENT_ERROR: f64 = 0.2;
const LARGEST_PICTURE_ERROR: f64 = 0.05;
/// More than most tiles, and a multiple of none.
pub const BATCH: u32 = 150;

/// Made-up samples and weights for a network. Kernels are timed on them too.
pub struct SelfTest {
    pub desc: TrainerDesc,
    pub pool: Pool,
    pub state: State,
    samples: Samples,
    weights: Vec<f32>,
    flat: Arc<Buffer>,
}

/// From −1 to 1.
fn noise(index: usize) -> f32 {
    hash(index as u32) as i32 as f32 / i32::MAX as f32
}

/// The length of the difference, as a share of the length of `wanted`. Not a number if any value is not.
fn relative_error(pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
    let add =
        |(off, all): (f64, f64), (found, wanted): (f64, f64)| (off + (found - wanted).powi(2), all + wanted.powi(2));
    let (off, all) = pairs.fold((0.0, f64::MIN_POSITIVE), add);
    (off / all).sqrt()
}

impl SelfTest {
    pub fn new(gpu: &Gpu, model: &Model, training: &Training) -> Result<Self> {
        let (inputs, outputs) = (model.desc.inputs, model.desc.outputs);
        let shape = PoolShape { inputs, outputs, slices: 8, per_slice: 16_384 };
        let samples = Samples::from_fn(shape, |n, row| {
            row.iter_mut().zip(n * shape.row_len()..).for_each(|(value, at)| *value = noise(at));
            // Outputs that follow the inputs keep the samples' gradients from cancelling.
            (0..outputs).for_each(|output| row[inputs + output] = 2.0 + row[output % inputs]);
            row[inputs + outputs] = 1.0 + 0.5 * row[inputs + outputs];
        });
        let mut weights = model.seeded_weights(&Training { recipe: Recipe::Classic, ..*training });
        for section in model.sections().iter().filter(|section| !section.name.ends_with("weight")) {
            section.indices.iter().for_each(|&index| weights[index] = 0.3 * noise(!index));
        }
        let weights = published(&weights);
        Ok(Self {
            desc: TrainerDesc::plain(model, training),
            pool: Pool::holding(gpu, &samples)?,
            state: State::new(gpu, &Checkpoint::from_weights(weights.clone()))?,
            flat: gpu.buffer_with(bytemuck::cast_slice(&weights))?,
            samples,
            weights,
        })
    }

    pub fn weight_source(&self) -> WeightSource<'_> {
        WeightSource { model: &self.desc.model, flat: &self.flat, weights: &self.weights }
    }

    fn judge(&self, what: &str, error: f64, limit: f64) -> Result<f64> {
        let network = self.desc.model.describe();
        match error <= limit {
            true => Ok(error),
            false if error.is_finite() => bail!("{what} is off by {:.0}% in {network}", 100.0 * error),
            false => bail!("{what} is not finite in {network}"),
        }
    }

    /// Gives the largest relative error of any tensor's gradient, or says what is wrong.
    /// The second of two updates is compared, so that what the first leaves behind counts too.
    pub fn check_training(&self, gpu: &Gpu, kernels: &TrainingKernels) -> Result<f64> {
        let model = &self.desc.model;
        let widest = model.shape().into_iter().max().unwrap_or(1);
        let training =
            Training { recipe: Recipe::Classic, batch: BATCH, rate: 0.5 / widest as f32, ..self.desc.training };
        // With no memory, the first moment is nothing but the gradient.
        let run = |count| Progress::default().advance(&training, 1, count).with_betas([0.0, 0.9]);
        let mut commands = gpu.commands()?;
        let mut after = |count| {
            kernels.restart(&mut commands);
            self.state.write(&mut commands, &Checkpoint::from_weights(self.weights.clone()))?;
            kernels.record(&mut commands, &self.state, &self.pool, &run(count))?;
            self.state.read(&mut commands)
        };
        let (between, end) = (after(1)?, after(2)?);
        commands.finish()?;
        let (between, end) = (between.take(), end.take());

        let draw = run(2).update(1).draw;
        let batch: Vec<_> = (0..BATCH).map(|index| self.samples.pick(&draw, index)).collect();
        let wanted = reference::gradient(model, &between.weights, training.loss, &batch).1;
        // A grid entry that the second batch missed keeps the first one's moment.
        let compared = |&&index: &&usize| index < model.dense_len || wanted[index] != 0.0;
        let pair = |&index: &usize| (f64::from(end.moments[0][index]), wanted[index].clamp(-10.0, 10.0));
        model.sections().iter().try_fold(0.0, |largest: f64, section| {
            let error = relative_error(section.indices.iter().filter(compared).map(pair));
            Ok(largest.max(self.judge(&format!("the gradient of {}", section.name), error, LARGEST_GRADIENT_ERROR)?))
        })
    }

    /// The same for a painter of `Format::Rgba16f`, made from `weight_source`.
    pub fn check_picture(&self, gpu: &Gpu, painter: &Painter) -> Result<f64> {
        let size = [BATCH, 2];
        let others: Vec<f32> = (2..self.desc.model.desc.inputs).map(noise).collect();
        let picture = gpu.image(size, ImageFormat::Color(Format::Rgba16f), false, None)?;
        let mut commands = gpu.commands()?;
        painter.draw(&mut commands, &picture, size, &others)?;
        let copy = commands.read_image(&picture, [0, 0], size)?;
        let pixels: Vec<[half::f16; 4]> = commands.finish().map(|_| copy.read())?;
        let pairs = pixels.into_iter().zip(0..).flat_map(|(found, n)| {
            let centre = [n % size[0], n / size[0]].into_iter().zip(size);
            let centre = centre.map(|(at, side)| (2 * at + 1) as f32 / side as f32 - 1.0);
            let inputs: Vec<f32> = centre.chain(others.iter().copied()).collect();
            let wanted = reference::infer(&self.desc.model, &self.weights, &inputs);
            found.map(f64::from).into_iter().zip(wanted.into_iter().map(f64::from))
        });
        self.judge("the picture", relative_error(pairs), LARGEST_PICTURE_ERROR)
    }
}
