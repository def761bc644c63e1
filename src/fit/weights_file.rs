//! The bytes of `weights.f16`: each tensor in turn, as f16 or as a quantized grid's codes.

use half::f16;

use crate::nn::{Model, Section};

/// Where each of a model's tensors is in the file.
pub struct Layout<'a> {
    model: &'a Model,
    pub offsets: Vec<usize>,
    pub len: usize,
}

impl<'a> Layout<'a> {
    /// Schemas 1 and 2 pad each tensor.
    pub fn padded(model: &'a Model) -> Self {
        Self::new(model, 64)
    }

    pub fn tight(model: &'a Model) -> Self {
        Self::new(model, 1)
    }

    fn new(model: &'a Model, alignment: usize) -> Self {
        let layers = model.layers.iter().flat_map(|layer| [2 * layer.inputs * layer.outputs, 2 * layer.outputs]);
        let levels = model.levels.iter().map(|level| (level.len() * model.desc.bits as usize).div_ceil(8));
        let mut offsets = Vec::new();
        let mut len = 0_usize;
        for bytes in layers.chain(levels) {
            offsets.push(len);
            len = (len + bytes).next_multiple_of(alignment);
        }
        Self { model, offsets, len }
    }

    /// Each weight's flat index, and its place in the file in bits.
    fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        let dense_len = self.model.dense_len;
        let grid_bits = self.model.desc.bits as usize;
        self.model.sections().into_iter().zip(&self.offsets).flat_map(move |(Section { indices, .. }, &offset)| {
            let bits = move |index: usize| if index < dense_len { 16 } else { grid_bits };
            indices.into_iter().enumerate().map(move |(nth, index)| (index, 8 * offset + nth * bits(index)))
        })
    }

    pub fn encode(&self, weights: &[f32]) -> Vec<u8> {
        let mut bytes = vec![0; self.len];
        let lattice = self.model.lattice();
        for (index, bit) in self.places() {
            match lattice.filter(|_| index >= self.model.dense_len) {
                Some(lattice) => bytes[bit / 8] |= lattice.code(weights[index]) << (bit % 8),
                None => bytes[bit / 8..][..2].copy_from_slice(&f16::from_f32(weights[index]).to_le_bytes()),
            }
        }
        bytes
    }

    /// `bytes` has the layout's length.
    pub fn decode(&self, bytes: &[u8]) -> Vec<f32> {
        let mut weights = vec![0.0; self.model.len];
        let lattice = self.model.lattice();
        for (index, bit) in self.places() {
            weights[index] = match lattice.filter(|_| index >= self.model.dense_len) {
                Some(lattice) => lattice.value(bytes[bit / 8] >> (bit % 8) & u8::MAX >> (8 - lattice.bits)),
                None => f16::from_le_bytes([bytes[bit / 8], bytes[bit / 8 + 1]]).to_f32(),
            };
        }
        self.model.rounded(&weights)
    }
}
