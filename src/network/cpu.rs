//! Training and inference with no device.

use rayon::prelude::*;

use super::{Checkpoint, Network, Point, Samples, Update, twin};
use crate::plan::{Coordinates, Size, Training};

pub struct Trainer {
    network: Network,
    training: Training,
    pub state: Checkpoint,
}

impl Trainer {
    pub fn new(network: Network, training: Training) -> Self {
        Self { state: Checkpoint::seeded(&network, &training), network, training }
    }

    pub fn update(&mut self, samples: &Samples, update: &Update) {
        let batch: Vec<_> = (0..self.training.batch).map(|index| samples.pick(update, index)).collect();
        let (_, gradient) = twin::gradient(&self.network, &self.state.weights, self.training.loss, &batch);
        twin::optimize(&self.network, &mut self.state, &gradient, update);
    }
}

/// RGBA pixels, top row first.
pub fn image(network: &Network, weights: &[f32], size: Size, coordinates: Coordinates) -> Vec<[f32; 4]> {
    let pixel = |index: u32| {
        let point = Point::of_pixel([index % size[0], index / size[0]], size, coordinates);
        let [r, g, b] = twin::infer(network, weights, &point);
        [r, g, b, 1.0]
    };
    (0..size[0] * size[1]).into_par_iter().map(pixel).collect()
}

/// The mean squared error on some training samples and on the held-out ones. `None` if no sample is usable.
pub fn losses(network: &Network, weights: &[f32], samples: &Samples) -> Option<[f64; 2]> {
    let mean = |part: std::ops::Range<usize>| {
        let (mut sum, mut total) = (0.0, 0.0);
        for (point, sample) in samples.of_each_slice(part).filter(|(_, sample)| sample.weight > 0.0) {
            // Squaring the weight undoes all of the bias in sampling.
            let (errors, weight) =
                (twin::infer(network, weights, &point).into_iter().zip(sample.rgb), f64::from(sample.weight).powi(2));
            sum += weight * errors.map(|(predicted, wanted)| f64::from(predicted - wanted).powi(2)).sum::<f64>();
            total += 3.0 * weight;
        }
        (total > 0.0).then(|| sum / total)
    };
    let split = samples.per_slice as usize;
    mean(0..split.min(samples.stride() - split))
        .map(|training| [training, mean(split..samples.stride()).unwrap_or(training)])
}
