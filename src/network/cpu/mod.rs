//! Training and inference with no device, in SIMD. The results do not depend on the number of threads.

mod adam;
mod maths;
mod products;
#[cfg(test)]
mod tests;
mod tile;
mod vectors;

use std::ops::Range;

use rayon::prelude::*;

use super::{Checkpoint, Network, Point, Sample, Samples, Update};
use crate::plan::{Coordinates, Size, Training};
use tile::{Differentiate, Infer, Sums, TILE, Tile};
pub use vectors::Vectors;

/// The least work that is worth waking a thread for, in weights of the layers times samples.
const PART_WORK: usize = 1_500_000;
const MOST_PARTS: usize = 32;

/// The entries of the batch that one thread takes.
struct Part {
    entries: Range<usize>,
    tile: Tile,
    sums: Sums,
}

pub struct Trainer {
    network: Network,
    training: Training,
    vectors: Vectors,
    parts: Vec<Part>,
    /// Zero between updates.
    gradient: Vec<f32>,
    pub state: Checkpoint,
}

impl Trainer {
    pub fn new(network: Network, training: Training) -> Self {
        let batch = training.batch as usize;
        let work = network.dense_len + 200 * network.levels.len();
        // Equal parts, in a power of two, divide evenly among the usual numbers of threads.
        let count = 1 << (batch * work / PART_WORK).clamp(1, MOST_PARTS).ilog2();
        let each = batch.div_ceil(count).next_multiple_of(TILE);
        let part = |first: usize| Part {
            entries: first..batch.min(first + each),
            tile: Tile::new(&network),
            sums: Sums { layers: vec![0.0; network.dense_len], entries: Vec::new() },
        };
        Self {
            parts: (0..batch).step_by(each).map(part).collect(),
            gradient: vec![0.0; network.len],
            state: Checkpoint::seeded(&network, &training),
            vectors: Vectors::chosen(),
            network,
            training,
        }
    }

    pub fn run(&mut self, samples: &Samples, updates: &[Update]) {
        let alone = self.parts.len() == 1;
        let mut all = || updates.iter().for_each(|update| self.update(samples, update));
        // From inside the pool, its threads stay awake between updates.
        if alone { all() } else { rayon::scope(|_| all()) }
    }

    pub fn update(&mut self, samples: &Samples, update: &Update) {
        let (network, weights, loss, vectors) = (&self.network, &self.state.weights, self.training.loss, self.vectors);
        let differentiate = |Part { entries, tile, sums }: &mut Part| {
            for first in entries.clone().step_by(TILE) {
                tile.load((first..entries.end).map(|index| samples.pick(update, index as u32)));
                vectors.run(Differentiate { network, weights, loss, tile, sums });
            }
        };
        match &mut self.parts[..] {
            [only] => differentiate(only),
            parts => parts.par_iter_mut().for_each(differentiate),
        }
        let (layers, grid) = self.gradient.split_at_mut(network.dense_len);
        for Part { sums, .. } in &mut self.parts {
            layers.iter_mut().zip(&sums.layers).for_each(|(total, sum)| *total += sum);
            sums.layers.fill(0.0);
            for (entry, [x, y]) in sums.entries.drain(..) {
                let total = &mut grid.as_chunks_mut::<2>().0[entry as usize];
                *total = [total[0] + x, total[1] + y];
            }
        }
        let (scale, dense_len) = (1.0 / (3.0 * self.training.batch as f32), network.dense_len);
        vectors.run(adam::Step { state: &mut self.state, gradient: &mut self.gradient, scale, dense_len, update });
    }
}

/// The opaque colours at `count` points.
fn infer(
    vectors: Vectors,
    network: &Network,
    weights: &[f32],
    count: usize,
    point: impl Fn(usize) -> Point + Sync,
) -> Vec<[f32; 4]> {
    let (mut colours, blank) = (vec![[0.0; 4]; count], Sample::default());
    let fill = |tile: &mut Tile, (n, colours): (usize, &mut [[f32; 4]])| {
        tile.load((n * TILE..count).map(|index| (point(index), &blank)));
        vectors.run(Infer { network, weights, tile });
        let [r, g, b] = &tile.colours;
        colours.iter_mut().zip(0..TILE).for_each(|(colour, at)| *colour = [r.0[at], g.0[at], b.0[at], 1.0]);
    };
    colours.par_chunks_mut(TILE).enumerate().with_min_len(8).for_each_init(|| Tile::new(network), fill);
    colours
}

/// RGBA pixels, top row first.
pub fn image(network: &Network, weights: &[f32], size: Size, coordinates: Coordinates) -> Vec<[f32; 4]> {
    let point = |index: usize| Point::of_pixel([index as u32 % size[0], index as u32 / size[0]], size, coordinates);
    infer(Vectors::chosen(), network, weights, size[0] as usize * size[1] as usize, point)
}

/// The mean squared error on some training samples and on the held-out ones. `None` if no sample is usable.
pub fn losses(network: &Network, weights: &[f32], samples: &Samples) -> Option<[f64; 2]> {
    let mean = |part: Range<usize>| {
        let usable: Vec<_> = samples.of_each_slice(part).filter(|(_, sample)| sample.weight > 0.0).collect();
        let colours = infer(Vectors::chosen(), network, weights, usable.len(), |index| usable[index].0);
        let (mut sum, mut total) = (0.0, 0.0);
        for ((_, sample), colour) in usable.iter().zip(colours) {
            // Squaring the weight undoes all of the bias in sampling.
            let (errors, weight) = (colour.into_iter().zip(sample.rgb), f64::from(sample.weight).powi(2));
            sum += weight * errors.map(|(predicted, wanted)| f64::from(predicted - wanted).powi(2)).sum::<f64>();
            total += 3.0 * weight;
        }
        (total > 0.0).then(|| sum / total)
    };
    let split = samples.per_slice as usize;
    mean(0..split.min(samples.stride() - split))
        .map(|training| [training, mean(split..samples.stride()).unwrap_or(training)])
}
