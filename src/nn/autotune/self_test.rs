//! Checks a kernel against the reference, with the user's own network, on the device that it is about to run on.

use std::sync::Arc;

use crate::diagnostic::{Result, bail};
use crate::gpu::{Buffer, Gpu, ImageFormat};
use crate::nn::device_state::DeviceState;
use crate::nn::{
    Checkpoint, Model, Painter, Progress, TrainerDesc, TrainingKernels, WeightSource, published, reference,
};
use crate::plan::{Format, Recipe, Training};
use crate::samples::{Pool, PoolShape, Samples, signed_noise};

/// Relative errors that pass. Rounding to f16 gives about 0.001, and some hundredths where it flips ReLUs in a
/// deep network. A wrong row, layout or scale gives a half or more.
const LARGEST_GRADIENT_ERROR: f64 = 0.2;
const LARGEST_PICTURE_ERROR: f64 = 0.05;
/// The batch is larger than most tiles, and a multiple of none.
pub const BATCH: u32 = 150;

/// Synthetic samples and weights for a network. Kernels are timed on them too.
pub struct SelfTest {
    pub desc: TrainerDesc,
    pub pool: Pool,
    pub state: DeviceState,
    samples: Samples,
    weights: Vec<f32>,
    flat: Arc<Buffer>,
}

fn noise(index: usize) -> f32 {
    signed_noise(index as u32)
}

/// The norm of the differences, as a fraction of the norm of the wanted values. It is NaN if any value is.
fn relative_error(pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
    let mut squared_error = 0.0;
    let mut squared_norm = f64::MIN_POSITIVE;
    for (found, wanted) in pairs {
        squared_error += (found - wanted).powi(2);
        squared_norm += wanted.powi(2);
    }
    (squared_error / squared_norm).sqrt()
}

impl SelfTest {
    pub fn new(gpu: &Gpu, model: &Model, training: &Training) -> Result<Self> {
        let inputs = model.desc.inputs;
        let outputs = model.desc.outputs;
        let shape = PoolShape { inputs, outputs, slices: 8, per_slice: 16_384 };
        let samples = Samples::from_fn(shape, |n, row| {
            row.iter_mut().zip(n * shape.row_len()..).for_each(|(value, at)| *value = noise(at));
            // Outputs that follow the inputs keep the samples' gradients from cancelling.
            for output in 0..outputs {
                row[inputs + output] = 2.0 + row[output % inputs];
            }
            row[inputs + outputs] = 1.0 + 0.5 * row[inputs + outputs];
        });
        let mut weights = model.seeded_weights(&Training { recipe: Recipe::Classic, ..*training });
        for section in model.sections().iter().filter(|section| !section.name.ends_with("weight")) {
            section.indices.iter().for_each(|&index| weights[index] = 0.3 * noise(!index));
        }
        let weights = published(&weights);
        Ok(Self {
            desc: TrainerDesc::plain(model, training),
            pool: Pool::from_samples(gpu, &samples)?,
            state: DeviceState::new(gpu, &Checkpoint::from_weights(weights.clone()))?,
            flat: gpu.buffer_with(bytemuck::cast_slice(&weights))?,
            samples,
            weights,
        })
    }

    pub fn weight_source(&self) -> WeightSource<'_> {
        WeightSource { model: &self.desc.model, flat: &self.flat, weights: &self.weights }
    }

    fn check_error(&self, what: &str, error: f64, limit: f64) -> Result<f64> {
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
        // With β₁ at zero, the first moment equals the gradient.
        let run = |count| Progress::default().advance(&training, 1, count).with_betas([0.0, 0.9]);
        let mut commands = gpu.commands()?;
        let mut read_after = |count| {
            kernels.restart(&mut commands);
            self.state.write(&mut commands, &Checkpoint::from_weights(self.weights.clone()))?;
            kernels.record(&mut commands, &self.state, &self.pool, &run(count))?;
            self.state.read(&mut commands)
        };
        let after_one = read_after(1)?;
        let after_two = read_after(2)?;
        commands.finish()?;
        let after_one = after_one.take();
        let after_two = after_two.take();

        let draw = run(2).update(1).draw;
        let batch: Vec<_> = (0..BATCH).map(|index| self.samples.pick(&draw, index)).collect();
        let wanted = reference::gradient(model, &after_one.weights, training.loss, &batch).1;
        // A grid entry that the second batch missed keeps the first one's moment.
        let compared = |&&index: &&usize| index < model.dense_len || wanted[index] != 0.0;
        let pair = |&index: &usize| (f64::from(after_two.moments[0][index]), wanted[index].clamp(-10.0, 10.0));
        let mut largest = 0.0_f64;
        for section in model.sections() {
            let error = relative_error(section.indices.iter().filter(compared).map(pair));
            let what = format!("the gradient of {}", section.name);
            largest = largest.max(self.check_error(&what, error, LARGEST_GRADIENT_ERROR)?);
        }
        Ok(largest)
    }

    /// Gives the relative error of the picture. `painter` must be for `Format::Rgba16f`, and made from `weight_source`.
    pub fn check_picture(&self, gpu: &Gpu, painter: &Painter) -> Result<f64> {
        let size = [BATCH, 2];
        let others: Vec<f32> = (2..self.desc.model.desc.inputs).map(noise).collect();
        let picture = gpu.image(size, ImageFormat::Color(Format::Rgba16f), false, None)?;
        let mut commands = gpu.commands()?;
        painter.draw(&mut commands, &picture, size, &others)?;
        let copy = commands.read_image(&picture, [0, 0], size)?;
        commands.finish()?;
        let pixels: Vec<[half::f16; 4]> = copy.read();
        let pairs = pixels.into_iter().zip(0..).flat_map(|(found, n)| {
            let centre = [n % size[0], n / size[0]].into_iter().zip(size);
            let centre = centre.map(|(at, side)| (2 * at + 1) as f32 / side as f32 - 1.0);
            let inputs: Vec<f32> = centre.chain(others.iter().copied()).collect();
            let wanted = reference::infer(&self.desc.model, &self.weights, &inputs);
            found.map(f64::from).into_iter().zip(wanted.into_iter().map(f64::from))
        });
        self.check_error("the picture", relative_error(pairs), LARGEST_PICTURE_ERROR)
    }
}
