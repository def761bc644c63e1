//! Holds a back end to the CPU twin, on the device that it is about to run on.

use super::{Course, Evaluator, Pool, Trainer, Workshop};
use crate::diagnostic::{Result, bail};
use crate::gpu::ImageFormat;
use crate::network::{Checkpoint, Network, Point, Progress, Sample, Samples, hash, published, slice_coordinates, twin};
use crate::plan::{Activation, Architecture, Backend, Choices, Encoding, Format, Grid, Recipe, Training};

/// Relative errors that pass. Rounding to f16 gives about 0.001, and more where it tips a ReLU over; a wrong row,
/// layout or scale gives ten times the limit.
const LARGEST_GRADIENT_ERROR: f64 = 0.04;
const LARGEST_PICTURE_ERROR: f64 = 0.01;

/// A network, and made-up samples and weights for it.
pub struct Exercise {
    pub network: Network,
    pub training: Training,
    pub samples: Samples,
    pub weights: Vec<f32>,
}

/// From −1 to 1.
fn noise(index: usize) -> f32 {
    hash(index as u32) as i32 as f32 / i32::MAX as f32
}

/// The length of the difference, as a share of the length of `wanted`. Not a number if any value is not.
fn relative_error(pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
    let add =
        |(off, all): (f64, f64), (found, wanted): (f64, f64)| (off + (found - wanted).powi(2), all + wanted.powi(2));
    let (off, all) = pairs.fold((0.0, 0.0), add);
    (off / all).sqrt()
}

impl Exercise {
    pub fn new(architecture: Architecture, batch: u32) -> Self {
        let training = Choices::of(Recipe::Standard).training(&architecture);
        let training = Training { batch, slices: 3, per_slice: 256, ..training };
        let slices = slice_coordinates(&training, architecture.inputs);
        let mut samples = Samples { slices, per_slice: training.per_slice, samples: Vec::new() };
        // Colours that depend on the place, so that the samples' gradients do not cancel.
        let sample = |n: usize| {
            let [x, y, weight] = [0, 1, 2].map(|part| noise(3 * n + part));
            Sample { xy: [x, y], rgb: [1.0 + x, x * y - 1.0, 2.0 * y], weight: 1.0 + 0.5 * weight }
        };
        samples.samples = (0..samples.slices.len() * samples.stride()).map(sample).collect();
        let network = Network::new(architecture);
        let mut weights = vec![0.0; network.len];
        for index in network.sections().into_iter().flat_map(|section| section.indices) {
            weights[index] = 0.3 * noise(!index);
        }
        Self { network, training, samples, weights: published(&weights) }
    }

    /// The classic network; and one with ragged widths and batch, a smooth activation, and a grid if that is allowed.
    pub fn both(backend: Backend) -> [Self; 2] {
        let grid = Encoding::Grid(Grid { levels: 2, coarsest: 2, finest: 9, table: 64, depth: 1 });
        let encoding =
            [Encoding::Frequency { octaves: 2 }].into_iter().chain((backend != Backend::Coopvec).then_some(grid));
        let ragged = Architecture {
            encoding: encoding.collect(),
            hidden: vec![40, 19],
            activation: Activation::Silu,
            inputs: 1,
        };
        [Self::new(Architecture::classic(), 256), Self::new(ragged, 100)]
    }

    pub fn trainer(&self, workshop: &Workshop, backend: Backend) -> Result<Box<dyn Trainer>> {
        workshop.trainer(backend, Course::plain(&self.network, &self.training))
    }

    /// Gives the largest relative error, or says what is wrong.
    pub fn check(&self, workshop: &Workshop, backend: Backend) -> Result<f64> {
        let judge = |what: &str, error: f64, limit: f64| match error <= limit {
            true => Ok(error),
            false if error.is_finite() => {
                bail!("{what} is off by {:.0}% in {}", 100.0 * error, self.network.describe())
            }
            false => bail!("{what} is not finite in {}", self.network.describe()),
        };
        let mut largest = judge("the picture", self.picture_error(workshop, backend)?, LARGEST_PICTURE_ERROR)?;
        for (name, error) in self.gradient_errors(workshop, backend)? {
            largest = largest.max(judge(&format!("the gradient of {name}"), error, LARGEST_GRADIENT_ERROR)?);
        }
        Ok(largest)
    }

    /// For each tensor. The second of two updates is compared, so that what the first leaves behind counts too.
    fn gradient_errors(&self, workshop: &Workshop, backend: Backend) -> Result<Vec<(String, f64)>> {
        let Self { network, training, samples, .. } = self;
        let mut progress = Progress::default();
        let [mut first, mut second] = [(); 2].map(|()| progress.advance(training, training.slices));
        // A large step, and then a first moment that is nothing but the gradient.
        (first.rate, second.betas[0]) = (0.05, 0.0);
        let (mut trainer, pool) = (self.trainer(workshop, backend)?, Pool::holding(workshop, training, samples)?);
        let mut commands = workshop.gpu.commands()?;
        let mut after = |updates: &[_]| {
            trainer.restore(&mut commands, &Checkpoint::from_weights(self.weights.clone()))?;
            trainer.update(&mut commands, &pool, updates)?;
            trainer.checkpoint(&mut commands)
        };
        let (between, end) = (after(&[first])?, after(&[first, second])?);
        let batch: Vec<_> = (0..training.batch).map(|index| samples.pick(&second, index)).collect();
        let wanted = twin::gradient(network, &between.weights, training.loss, &batch).1;
        // A grid entry that the second batch missed keeps the first one's moment.
        let compared = |&&index: &&usize| index < network.dense_len || wanted[index] != 0.0;
        let pair = |&index: &usize| (f64::from(end.moments[0][index]), wanted[index]);
        let sections = network.sections().into_iter();
        Ok(sections
            .map(|section| (section.name, relative_error(section.indices.iter().filter(compared).map(pair))))
            .collect())
    }

    fn picture_error(&self, workshop: &Workshop, backend: Backend) -> Result<f64> {
        // Wider than any back end's tile.
        let (size, coordinates) = ([150, 2], [0.4, -0.7, 0.0, 0.0, 0.0]);
        let evaluator = Evaluator::new(workshop, backend, &self.network, &self.weights, Format::Rgba32f)?;
        let picture = workshop.gpu.image(size, ImageFormat::Color(Format::Rgba32f), false, None)?;
        let mut commands = workshop.gpu.commands()?;
        evaluator.draw(&mut commands, &picture, size, coordinates)?;
        let copy = commands.read_image(&picture, [0, 0], size)?;
        let pixels: Vec<[f32; 4]> = commands.finish().map(|_| copy.read())?;
        Ok(relative_error(pixels.into_iter().zip(0..).flat_map(|(found, n)| {
            let point = Point::of_pixel([n % size[0], n / size[0]], size, coordinates);
            found.map(f64::from).into_iter().zip(twin::infer(&self.network, &self.weights, &point).map(f64::from))
        })))
    }
}
