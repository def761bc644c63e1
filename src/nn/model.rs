//! A network's description, and the layout of its weights.

use half::f16;
use serde::{Deserialize, Serialize};

use super::encoding::{self, Encoding, Feature, GridDesc, Level};
use super::quantization::Lattice;
use crate::plan::{self, Activation, Architecture, Choices, Named, Training};
use crate::samples::hash;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OutputActivation {
    Linear,
    Exponential,
    Sigmoid,
}

/// Describes all of a network except its weights.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelDesc {
    /// Both counts are from 1 to `Model::MAX_CHANNELS`.
    pub inputs: usize,
    pub outputs: usize,
    /// Together they give at most 192 features, which fit in the shared memory that Vulkan guarantees.
    pub encodings: Vec<Encoding>,
    pub hidden: Vec<u32>,
    pub activation: Activation,
    /// Whether a hidden layer that follows one of the same width adds its inputs to its outputs.
    pub skip: bool,
    pub output_activation: OutputActivation,
    /// Of each weight of the grid: 4, 8 or 16.
    pub bits: u32,
}

impl ModelDesc {
    const MOST_FEATURES: usize = 192;
    /// Training keeps three floats for each in one buffer, which every device must be able to bind.
    pub const MOST_WEIGHTS: usize = 10_000_000;

    pub fn check(&self) -> Result<(), String> {
        let has_counts = [self.inputs, self.outputs].iter().all(|count| (1..=Model::MAX_CHANNELS).contains(count));
        let has_widths = self.hidden.iter().all(|width| Architecture::WIDTHS.contains(width));
        if !has_counts || !has_widths || !(1..=6).contains(&self.hidden.len()) {
            return Err("a network has 1 to 16 inputs and outputs, and 1 to 6 layers that are 16 to 128 wide".into());
        }
        Choices::check_bits(self.bits).map_err(|why| format!("`bits` {why}"))?;
        if self.encodings.len() > Self::MOST_FEATURES || !self.encodings.iter().all(|one| one.is_sound(self.inputs)) {
            return Err("an encoding names an input that the network lacks, or has a setting out of range".into());
        }
        let model = Model::new(self.clone());
        let features = model.features.len();
        if !(1..=Self::MOST_FEATURES).contains(&features) {
            return Err(format!("the encodings give {features} features, and the limit is {}", Self::MOST_FEATURES));
        }
        if model.levels.len() > 16 || model.parameters() > Self::MOST_WEIGHTS {
            return Err(format!("a network has at most 16 grid levels and {} weights", Self::MOST_WEIGHTS));
        }
        Ok(())
    }
}

/// A picture's inputs are x, y, the parameter and the learner's own; its outputs are red, green and blue.
impl From<&Architecture> for ModelDesc {
    fn from(architecture: &Architecture) -> Self {
        let mut encodings = vec![Encoding::Identity(0..3), Encoding::One];
        for encoding in &architecture.encoding {
            match *encoding {
                plan::Encoding::Classic => encodings.push(Encoding::Classic { first: 0 }),
                plan::Encoding::Frequency { octaves } => {
                    encodings.push(Encoding::Frequency { inputs: 0..2, octaves });
                    // Training sees few values of the parameter, so higher octaves of it would alias.
                    encodings.push(Encoding::Frequency { inputs: 2..3, octaves: 2 });
                }
                plan::Encoding::Grid(plan::Grid { levels, coarsest, finest, table, depth }) => {
                    let depth = (depth > 0).then_some(depth);
                    let inputs = if depth.is_some() { 0..3 } else { 0..2 };
                    let grid = GridDesc { inputs, levels, coarsest, finest, height: None, depth, table, features: 2 };
                    encodings.push(Encoding::Grid(grid));
                }
            }
        }
        let inputs = 3 + architecture.inputs;
        for input in 3..inputs {
            encodings.push(Encoding::Identity(input..input + 1));
            encodings.push(Encoding::Frequency { inputs: input..input + 1, octaves: 1 });
        }
        Self {
            inputs,
            outputs: 3,
            encodings,
            hidden: architecture.hidden.clone(),
            activation: architecture.activation,
            skip: false,
            output_activation: OutputActivation::Linear,
            bits: 16,
        }
    }
}

/// One fully connected layer. In the flat weights its matrix is row-major, `[output][input]`, with both sides
/// padded with zeros to a multiple of four, and the padded biases follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layer {
    pub inputs: usize,
    pub outputs: usize,
    /// Where its matrix starts in the flat weights.
    pub matrix: usize,
    /// Whether its inputs are added to its activated outputs.
    pub skips: bool,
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

    /// The flat index of a weight. The column after the last input has the biases.
    #[inline(always)]
    pub fn index(&self, row: usize, column: usize) -> usize {
        if column < self.inputs { self.matrix + row * self.stride() + column } else { self.bias() + row }
    }

    /// Each weight of the matrix, without the padding: its flat index, its output and its input.
    pub fn weights(&self) -> impl Iterator<Item = (usize, usize, usize)> + use<> {
        let layer = *self;
        let row =
            move |row| (0..layer.inputs).map(move |column| (layer.matrix + row * layer.stride() + column, row, column));
        (0..layer.outputs).flat_map(row)
    }
}

/// One tensor as files store it: without padding.
pub struct Section {
    pub name: String,
    pub shape: Vec<usize>,
    /// Where each of its values is in the flat weights.
    pub indices: Vec<usize>,
}

/// A description with every size and offset worked out. All back ends share this one layout of the weights, the flat
/// one: the layers, then the grid levels.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub desc: ModelDesc,
    pub features: Vec<Feature>,
    pub layers: Vec<Layer>,
    pub levels: Vec<Level>,
    /// Floats in the layers, and in all. Both are multiples of four.
    pub dense_len: usize,
    pub len: usize,
}

impl Model {
    /// The most inputs, and the most outputs.
    pub const MAX_CHANNELS: usize = 16;

    pub fn new(desc: ModelDesc) -> Self {
        let (features, levels) = encoding::lay_out(&desc.encodings);
        let mut layers = Vec::new();
        let mut inputs = features.len();
        let mut dense_len = 0;
        for (n, outputs) in desc.hidden.iter().map(|&width| width as usize).chain([desc.outputs]).enumerate() {
            let skips = desc.skip && inputs == outputs && (1..desc.hidden.len()).contains(&n);
            let layer = Layer { inputs, outputs, matrix: dense_len, skips };
            inputs = outputs;
            dense_len = layer.bias() + layer.rows();
            layers.push(layer);
        }
        let len = dense_len + levels.last().map_or(0, Level::end);
        Self { desc, features, layers, levels, dense_len, len }
    }

    /// `architecture` must have passed its check.
    pub fn of_picture(architecture: &Architecture) -> Self {
        Self::new(architecture.into())
    }

    pub fn has_grid(&self) -> bool {
        !self.levels.is_empty()
    }

    /// The values that the grid's weights may take, unless they are floats.
    pub fn lattice(&self) -> Option<Lattice> {
        Lattice::of(self.desc.bits).filter(|_| self.has_grid())
    }

    /// Weights as they are shown and saved: rounded to f16, or to the lattice.
    pub fn rounded(&self, weights: &[f32]) -> Vec<f32> {
        let mut rounded = published(weights);
        if let Some(lattice) = self.lattice() {
            rounded.iter_mut().zip(weights).skip(self.dense_len).for_each(|(to, &from)| *to = lattice.round(from));
        }
        rounded
    }

    pub fn shape(&self) -> Vec<usize> {
        std::iter::once(self.features.len()).chain(self.layers.iter().map(|layer| layer.outputs)).collect()
    }

    /// The number of weights, without padding.
    pub fn parameters(&self) -> usize {
        let dense = self.layers.iter().map(|layer| (layer.inputs + 1) * layer.outputs);
        dense.chain(self.levels.iter().map(Level::len)).sum()
    }

    /// As in "16-32-32-3 relu + 6 grid levels".
    pub fn describe(&self) -> String {
        let shape: Vec<String> = self.shape().iter().map(usize::to_string).collect();
        let grid = if self.has_grid() { format!(" + {} grid levels", self.levels.len()) } else { String::new() };
        let bits = self.lattice().map(|lattice| format!(" of {} bits", lattice.bits)).unwrap_or_default();
        format!("{} {}{grid}{bits}", shape.join("-"), self.desc.activation.name())
    }

    pub fn sections(&self) -> Vec<Section> {
        let mut sections = Vec::new();
        for (n, layer) in self.layers.iter().enumerate() {
            let shape = vec![layer.outputs, layer.inputs];
            let indices = layer.weights().map(|(index, ..)| index).collect();
            sections.push(Section { name: format!("layers.{n}.weight"), shape, indices });
            let indices = (layer.bias()..).take(layer.outputs).collect();
            sections.push(Section { name: format!("layers.{n}.bias"), shape: vec![layer.outputs], indices });
        }
        for (n, level) in self.levels.iter().enumerate() {
            let shape = vec![level.entries as usize, level.features];
            let indices = (self.dense_len + level.offset..).take(level.len()).collect();
            sections.push(Section { name: format!("grid.{n}"), shape, indices });
        }
        sections
    }

    pub fn seeded_weights(&self, training: &Training) -> Vec<f32> {
        let mut weights = vec![0.0; self.len];
        let key = hash(training.seed);
        let uniform = |index: usize| (hash(key.wrapping_add(index as u32)) >> 8) as f32 / (1 << 23) as f32 - 1.0;
        for (n, layer) in self.layers.iter().enumerate() {
            let glorot = (6.0 / (layer.inputs + layer.outputs) as f32).sqrt();
            let bound = match self.desc.activation {
                // A small last layer keeps the first, fast steps from killing units.
                _ if n + 1 == self.layers.len() && !training.is_classic() => 0.1 * glorot,
                Activation::Sine if self.desc.skip && n == 0 => 6.5 / (layer.inputs as f32).sqrt(),
                Activation::Sine if self.desc.skip => 1.2 / (layer.inputs as f32).sqrt(),
                Activation::Sine if n == 0 => 4.0 * glorot,
                Activation::Sine => (6.0 / layer.inputs as f32).sqrt(),
                _ => glorot,
            };
            layer.weights().for_each(|(index, ..)| weights[index] = bound * uniform(index));
            // With no constant feature, only the biases can give the sines their phases.
            if self.desc.skip && self.desc.activation == Activation::Sine && n + 1 < self.layers.len() {
                (layer.bias()..).take(layer.outputs).for_each(|index| weights[index] = 3.0 * uniform(index));
            }
        }
        for level in &self.levels {
            let indices = (self.dense_len + level.offset..).take(level.len());
            indices.for_each(|index| weights[index] = 1e-4 * uniform(index));
        }
        weights
    }
}

/// Rounds each weight to f16.
pub fn published(weights: &[f32]) -> Vec<f32> {
    weights.iter().map(|&weight| f16::from_f32(weight).to_f32()).collect()
}
