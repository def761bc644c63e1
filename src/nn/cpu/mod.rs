//! Training and inference with no device, in SIMD. The results do not depend on the number of threads.

mod adam;
mod instruction_set;
mod maths;
mod products;
mod quantized;
mod soap;
#[cfg(test)]
mod tests;
mod tile;

use std::ops::Range;

use rayon::prelude::*;

use super::losses::RowError;
use super::{Checkpoint, Losses, Model, Run, Update};
use crate::plan::{Optimizer, Size, Training};
use crate::samples::{Row, Samples};
pub use instruction_set::InstructionSet;
use tile::{Differentiate, Infer, Sums, TILE, Tile};

/// The least work that is worth waking a thread for, in weights of the layers times samples.
const PART_WORK: usize = 1_500_000;
const MAX_PARTS: usize = 32;

/// The entries of the batch that one thread takes.
struct Part {
    entries: Range<usize>,
    tile: Tile,
    sums: Sums,
}

pub struct Trainer {
    model: Model,
    training: Training,
    vectors: InstructionSet,
    parts: Vec<Part>,
    /// Zero between updates.
    gradient: Vec<f32>,
    pub state: Checkpoint,
}

impl Trainer {
    pub fn new(model: Model, training: Training) -> Self {
        let batch = training.batch as usize;
        let work = model.dense_len + 200 * model.levels.len();
        // Equal parts, in a power of two, divide evenly among the usual numbers of threads.
        let count = 1 << (batch * work / PART_WORK).clamp(1, MAX_PARTS).ilog2();
        let each = batch.div_ceil(count).next_multiple_of(TILE);
        let part = |first: usize| Part {
            entries: first..batch.min(first + each),
            tile: Tile::new(&model),
            sums: Sums { layers: vec![0.0; model.dense_len], grid: Vec::new() },
        };
        Self {
            parts: (0..batch).step_by(each).map(part).collect(),
            gradient: vec![0.0; model.len],
            state: Checkpoint::seeded(&model, &training),
            vectors: InstructionSet::chosen(),
            model,
            training,
        }
    }

    /// The averaged weights, as they would be saved.
    pub fn rounded_weights(&self) -> Vec<f32> {
        self.model.rounded(&self.state.average)
    }

    /// Makes the updates of `run`, with the batch size that the trainer was made for.
    pub fn run(&mut self, samples: &Samples, run: &Run) {
        let is_single_threaded = self.parts.len() == 1;
        let mut all = || (0..run.count).for_each(|index| self.update(samples, &run.update(index)));
        // Running the loop inside the thread pool keeps its threads awake between updates.
        if is_single_threaded { all() } else { rayon::scope(|_| all()) }
    }

    fn update(&mut self, samples: &Samples, update: &Update) {
        let model = &self.model;
        let weights = &self.state.weights;
        let loss = self.training.loss;
        let vectors = self.vectors;
        let differentiate = |Part { entries, tile, sums }: &mut Part| {
            for first in entries.clone().step_by(TILE) {
                tile.load((first..entries.end).map(|index| samples.pick(&update.draw, index as u32)));
                vectors.run(Differentiate { model, weights, loss, tile, sums });
            }
        };
        match &mut self.parts[..] {
            [only] => differentiate(only),
            parts => parts.par_iter_mut().for_each(differentiate),
        }
        let (layers, grid) = self.gradient.split_at_mut(model.dense_len);
        for Part { sums, .. } in &mut self.parts {
            layers.iter_mut().zip(&sums.layers).for_each(|(total, sum)| *total += sum);
            sums.layers.fill(0.0);
            for (at, [first, second]) in sums.grid.drain(..) {
                grid[at as usize] += first;
                if let Some(next) = grid.get_mut(at as usize + 1) {
                    *next += second;
                }
            }
        }
        let scale = 1.0 / (model.desc.outputs as f32 * self.training.batch as f32);
        let dense_len = model.dense_len;
        let Self { state, gradient, .. } = self;
        let mut layers = 0..dense_len;
        let mut grid = dense_len..model.len;
        if self.training.optimizer == Optimizer::Soap {
            vectors.run(soap::Step { model, state, gradient, scale, update });
            layers = 0..0;
        }
        if let Some(lattice) = model.lattice() {
            vectors.run(quantized::Step { lattice, state, gradient, scale, dense_len, update });
            grid = 0..0;
        }
        vectors.run(adam::Step { state, gradient, scale, layers, grid, update });
    }
}

/// `results` has `stride` values for each point, and the point's outputs go into the first of them.
/// `input` is given the index of a point and the index of an input.
fn infer(
    vectors: InstructionSet,
    model: &Model,
    weights: &[f32],
    results: &mut [f32],
    stride: usize,
    input: impl Fn(usize, usize) -> f32 + Sync,
) {
    let fill = |tile: &mut Tile, (first, results): (usize, &mut [f32])| {
        tile.load_points(results.len() / stride, |at, n| input(first * TILE + at, n));
        vectors.run(Infer { model, weights, tile });
        for (at, point) in results.chunks_mut(stride).enumerate() {
            point.iter_mut().zip(&tile.outputs).for_each(|(value, column)| *value = column.0[at]);
        }
    };
    results.par_chunks_mut(TILE * stride).enumerate().with_min_len(8).for_each_init(|| Tile::new(model), fill);
}

/// The outputs for each point of `inputs`, one after another.
pub fn evaluate(model: &Model, weights: &[f32], inputs: &[f32]) -> Vec<f32> {
    let count = model.desc.inputs;
    let mut outputs = vec![0.0; inputs.len() / count * model.desc.outputs];
    infer(InstructionSet::chosen(), model, weights, &mut outputs, model.desc.outputs, |at, n| inputs[at * count + n]);
    outputs
}

/// RGBA pixels, top row first, as `Painter` draws them.
pub fn image(model: &Model, weights: &[f32], size: Size, others: &[f32]) -> Vec<[f32; 4]> {
    let [width, height] = size;
    let centre = |at: u32, side: u32| (2 * at + 1) as f32 / side as f32 - 1.0;
    let input = |pixel: usize, n: usize| match n {
        0 => centre(pixel as u32 % width, width),
        1 => centre(pixel as u32 / width, height),
        _ => others[n - 2],
    };
    let mut pixels = vec![[0.0, 0.0, 0.0, 1.0]; width as usize * height as usize];
    infer(InstructionSet::chosen(), model, weights, pixels.as_flattened_mut(), 4, input);
    pixels
}

/// The losses that `Scorer` would find on the whole pool, or `None` if no sample is usable.
pub fn losses(model: &Model, weights: &[f32], samples: &Samples) -> Option<Losses> {
    let outputs = model.desc.outputs;
    let errors = |held_out: bool| {
        let rows: Vec<Row> = samples.scored_rows(held_out).filter(|row| row.weight > 0.0).collect();
        let mut predicted = vec![0.0; rows.len() * outputs];
        infer(InstructionSet::chosen(), model, weights, &mut predicted, outputs, |at, n| rows[at].inputs[n]);
        let error = |(row, predicted): (&Row, &[f32])| RowError::new(row, predicted, &samples.scaling);
        rows.iter().zip(predicted.chunks(outputs)).map(error).collect::<Vec<_>>()
    };
    Losses::mean(&errors(false), &errors(true))
}
