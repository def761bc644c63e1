//! A network's layout, the GLSL generated from it, and its twin and trainer on the CPU.

pub mod cpu;
mod features;
pub mod glsl;
mod samples;
mod schedule;
pub mod twin;

use half::f16;

use crate::plan::limits::DeviceLimits;
use crate::plan::{Activation, Architecture, Training};

pub use features::{Feature, Level, Point};
pub use samples::{HELD_OUT_PER_SLICE, Sample, Samples, slice_coordinates, unseen_coordinates};
pub use schedule::{Checkpoint, Progress, Update};

/// One fully connected layer. In the flat weights its matrix is row-major, `[output][input]`, with both sides
/// padded with zeros to a multiple of four, and the padded biases follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layer {
    pub inputs: usize,
    pub outputs: usize,
    pub matrix: usize,
}

impl Layer {
    pub fn stride(&self) -> usize {
        self.inputs.next_multiple_of(4)
    }

    pub fn rows(&self) -> usize {
        self.outputs.next_multiple_of(4)
    }

    pub fn bias(&self) -> usize {
        self.matrix + self.rows() * self.stride()
    }
}

/// One tensor as files store it: without padding.
pub struct Section {
    pub name: String,
    pub shape: Vec<usize>,
    /// Where each of its values is in the flat weights.
    pub indices: Vec<usize>,
}

/// An architecture with every size and offset worked out. All back ends share this one layout of the weights:
/// the layers, then the grid levels.
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    pub architecture: Architecture,
    pub features: Vec<Feature>,
    pub layers: Vec<Layer>,
    pub levels: Vec<Level>,
    /// Floats in the layers, and in all. Both are multiples of four.
    pub dense_len: usize,
    pub len: usize,
}

impl Network {
    /// `architecture` must have passed its check.
    pub fn new(architecture: Architecture) -> Self {
        let (features, levels) = features::lay_out(&architecture);
        let (mut layers, mut inputs, mut dense_len) = (Vec::new(), features.len(), 0);
        for outputs in architecture.hidden.iter().map(|&width| width as usize).chain([3]) {
            let layer = Layer { inputs, outputs, matrix: dense_len };
            (inputs, dense_len) = (outputs, layer.bias() + layer.rows());
            layers.push(layer);
        }
        let entries: usize = levels.iter().map(|level| level.entries as usize).sum();
        Self { architecture, features, layers, levels, dense_len, len: (dense_len + 2 * entries).next_multiple_of(4) }
    }

    pub fn shape(&self) -> Vec<usize> {
        std::iter::once(self.features.len()).chain(self.layers.iter().map(|layer| layer.outputs)).collect()
    }

    /// The number of weights, without padding.
    pub fn parameters(&self) -> usize {
        let dense = self.layers.iter().map(|layer| (layer.inputs + 1) * layer.outputs);
        dense.chain(self.levels.iter().map(|level| 2 * level.entries as usize)).sum()
    }

    pub fn fits_uniform(&self, limits: &DeviceLimits) -> bool {
        4 * self.dense_len <= limits.uniform_bytes as usize
    }

    /// As in "16-32-32-3 relu + 6 grid levels".
    pub fn describe(&self) -> String {
        let shape: Vec<String> = self.shape().iter().map(usize::to_string).collect();
        let grid = if self.levels.is_empty() { String::new() } else { format!(" + {} grid levels", self.levels.len()) };
        format!("{} {}{grid}", shape.join("-"), crate::plan::Named::name(self.architecture.activation))
    }

    pub fn sections(&self) -> Vec<Section> {
        let mut sections = Vec::new();
        for (n, layer) in self.layers.iter().enumerate() {
            let row = |row: usize| (0..layer.inputs).map(move |column| layer.matrix + row * layer.stride() + column);
            let (shape, indices) = (vec![layer.outputs, layer.inputs], (0..layer.outputs).flat_map(row).collect());
            sections.push(Section { name: format!("layers.{n}.weight"), shape, indices });
            let indices = (layer.bias()..).take(layer.outputs).collect();
            sections.push(Section { name: format!("layers.{n}.bias"), shape: vec![layer.outputs], indices });
        }
        for (n, level) in self.levels.iter().enumerate() {
            let entries = level.entries as usize;
            let indices = (self.dense_len + 2 * level.first as usize..).take(2 * entries).collect();
            sections.push(Section { name: format!("grid.{n}"), shape: vec![entries, 2], indices });
        }
        sections
    }

    pub fn seeded_weights(&self, training: &Training) -> Vec<f32> {
        let mut weights = vec![0.0; self.len];
        let key = hash(training.seed);
        let uniform = |index: usize| (hash(key.wrapping_add(index as u32)) >> 8) as f32 / (1 << 23) as f32 - 1.0;
        for (n, layer) in self.layers.iter().enumerate() {
            let glorot = (6.0 / (layer.inputs + layer.outputs) as f32).sqrt();
            let bound = match self.architecture.activation {
                // A small last layer keeps the first, fast steps from killing units.
                _ if n + 1 == self.layers.len() && !training.is_classic() => 0.1 * glorot,
                Activation::Sine if n == 0 => 4.0 * glorot,
                Activation::Sine => (6.0 / layer.inputs as f32).sqrt(),
                _ => glorot,
            };
            for (row, column) in (0..layer.outputs).flat_map(|row| (0..layer.inputs).map(move |column| (row, column))) {
                let index = layer.matrix + row * layer.stride() + column;
                weights[index] = bound * uniform(index);
            }
        }
        let entries: usize = self.levels.iter().map(|level| level.entries as usize).sum();
        (self.dense_len..).take(2 * entries).for_each(|index| weights[index] = 1e-4 * uniform(index));
        weights
    }
}

/// Weights as they are shown and saved: rounded to f16.
pub fn published(weights: &[f32]) -> Vec<f32> {
    weights.iter().map(|&weight| f16::from_f32(weight).to_f32()).collect()
}

/// The PCG hash. `shaders/learn/samples.glsl` has its twin.
pub fn hash(value: u32) -> u32 {
    let state = value.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
    let word = ((state >> ((state >> 28) + 4)) ^ state).wrapping_mul(277_803_737);
    (word >> 22) ^ word
}
