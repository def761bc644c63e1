//! Takes a tile of samples through the network, a block of a few vectors at a time.

use pulp::Simd;

use super::instruction_set::SimdKernel;
use super::maths::{activate, activate_output, if_positive, loss_gradient, wave};
use super::products::{self, Row};
use crate::nn::{Feature, Model};
use crate::plan::Loss;
use crate::samples;

/// Samples in a tile: enough to pay for adding up the lanes of each weight's gradient.
pub const TILE: usize = 256;

/// A value for each sample of a tile, aligned for any vector.
#[repr(C, align(64))]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Column(pub [f32; TILE]);

#[inline(always)]
fn rows<S: Simd, const V: usize>(columns: &[Column]) -> &[Row<S, V>] {
    bytemuck::cast_slice::<_, S::f32s>(columns).as_chunks().0
}

#[inline(always)]
fn rows_mut<S: Simd, const V: usize>(columns: &mut [Column]) -> &mut [Row<S, V>] {
    bytemuck::cast_slice_mut::<_, S::f32s>(columns).as_chunks_mut().0
}

/// One thread's working memory.
pub struct Tile {
    len: usize,
    inputs: Vec<Column>,
    /// The outputs wanted, or those that `Infer` found.
    pub outputs: Vec<Column>,
    sample_weights: Column,
    /// Block after block, a row for each unit from the features to the outputs.
    values: Vec<Column>,
    /// Laid out like `values`: each unit's derivative on the way forward, and its delta on the way back.
    deltas: Vec<Column>,
    /// What skip connections pass back. Empty where there are none.
    skipped: Vec<Column>,
    /// The entries that the grid features were read from, with their interpolation weights.
    corners: Vec<(u32, f32)>,
}

impl Tile {
    pub fn new(model: &Model) -> Self {
        let columns = |count: usize| vec![Column([0.0; TILE]); count];
        let strides = model.layers.iter().map(|layer| layer.stride());
        let units = strides.clone().sum::<usize>() + model.desc.outputs.next_multiple_of(4);
        Self {
            len: 0,
            inputs: columns(model.desc.inputs),
            outputs: columns(model.desc.outputs),
            sample_weights: Column([0.0; TILE]),
            values: columns(units),
            deltas: columns(units),
            skipped: columns(strides.max().filter(|_| model.desc.skip).unwrap_or(0)),
            corners: Vec::new(),
        }
    }

    /// Takes up to `TILE` samples.
    pub fn load<'a>(&mut self, rows: impl Iterator<Item = samples::Row<'a>>) {
        // The rows lie all over the pool. Short loops of independent loads let their cache misses overlap.
        let mut picked = [samples::Row { inputs: &[], outputs: &[], weight: 0.0 }; TILE];
        self.len = 0;
        for (place, row) in picked.iter_mut().zip(rows) {
            *place = row;
            self.len += 1;
        }
        let picked = &picked[..self.len];
        for (n, column) in self.inputs.iter_mut().enumerate() {
            column.0.iter_mut().zip(picked).for_each(|(value, row)| *value = row.inputs[n]);
        }
        for (n, column) in self.outputs.iter_mut().enumerate() {
            column.0.iter_mut().zip(picked).for_each(|(value, row)| *value = row.outputs[n]);
        }
        self.sample_weights.0.iter_mut().zip(picked).for_each(|(weight, row)| *weight = row.weight);
        self.sample_weights.0[self.len..].fill(0.0);
    }

    /// Takes `len` points for inference. `input` is given the index of a point and the index of an input.
    pub fn load_points(&mut self, len: usize, input: impl Fn(usize, usize) -> f32) {
        self.len = len;
        for (n, column) in self.inputs.iter_mut().enumerate() {
            column.0[..len].iter_mut().enumerate().for_each(|(at, value)| *value = input(at, n));
        }
    }

    /// Starts a pass, and gives the number of blocks. `forward` must then be called for each block in order.
    #[inline(always)]
    fn begin<S: Simd, const V: usize>(&mut self) -> usize {
        self.corners.clear();
        self.len.div_ceil(V * S::F32_LANES)
    }

    #[inline(always)]
    fn encode<S: Simd, const V: usize>(&mut self, simd: S, model: &Model, weights: &[f32], block: usize) {
        let units = self.values.len();
        let lanes = V * S::F32_LANES;
        let values = &mut rows_mut::<S, V>(&mut self.values)[block * units..];
        let points = rows::<S, V>(&self.inputs);
        for (at, feature) in model.features.iter().enumerate() {
            match feature {
                Feature::One => values[at] = [simd.splat_f32s(1.0); V],
                Feature::Input(input) => values[at] = points[input * TILE / lanes + block],
                Feature::Wave { cosine, terms } => {
                    let mut angles = [simd.splat_f32s(0.0); V];
                    for &(input, multiple) in terms {
                        products::add_scaled(simd, &mut angles, multiple as f32, &points[input * TILE / lanes + block]);
                    }
                    for (value, angle) in values[at].iter_mut().zip(angles) {
                        *value = wave(simd, angle, *cosine);
                    }
                }
                Feature::Chord(chord) => {
                    let mut squares = [simd.splat_f32s(0.0); V];
                    for (from, to, sign) in chord.terms() {
                        let mut sides = points[from * TILE / lanes + block];
                        products::add_scaled(simd, &mut sides, sign, &points[to * TILE / lanes + block]);
                        for (square, side) in squares.iter_mut().zip(sides) {
                            *square = simd.mul_add_e_f32s(side, side, *square);
                        }
                    }
                    for (value, square) in values[at].iter_mut().zip(squares) {
                        *value = simd.sub_f32s(simd.sqrt_f32s(square), simd.splat_f32s(1.0));
                    }
                }
                Feature::Grid { level, component: 0 } => {
                    let level = &model.levels[*level];
                    let grid = &weights[model.dense_len..];
                    let sums: &mut [f32] = bytemuck::cast_slice_mut(values[at..at + level.features].as_flattened_mut());
                    for (lane, sample) in (block * lanes..self.len).take(lanes).enumerate() {
                        let first = self.corners.len();
                        // `extend` would not be inlined, and so would lose the vector instructions.
                        for (entry, share) in level.corners(|input| self.inputs[input].0[sample]) {
                            self.corners.push((entry as u32, share));
                        }
                        for component in 0..level.features {
                            let term = |&(entry, share): &(u32, f32)| share * grid[entry as usize + component];
                            sums[component * lanes + lane] = self.corners[first..].iter().map(term).sum();
                        }
                    }
                }
                Feature::Grid { .. } => {}
            }
        }
    }

    /// Gives the row at which the block's outputs start.
    #[inline(always)]
    fn forward<S: Simd, const V: usize>(&mut self, simd: S, model: &Model, weights: &[f32], block: usize) -> usize {
        self.encode::<S, V>(simd, model, weights, block);
        let mut at = block * self.values.len();
        let values = rows_mut::<S, V>(&mut self.values);
        let derivatives = rows_mut::<S, V>(&mut self.deltas);
        if model.has_grid() {
            derivatives[at..][..model.features.len()].fill([simd.splat_f32s(1.0); V]);
        }
        for (n, layer) in model.layers.iter().enumerate() {
            let (inputs, outputs) = values[at..].split_at_mut(layer.stride());
            products::forward(simd, layer, weights, inputs, outputs);
            at += layer.stride();
            let outputs = outputs[..layer.outputs].as_flattened_mut();
            let units = outputs.iter_mut().zip(derivatives[at..].as_flattened_mut());
            if n + 1 == model.layers.len() {
                for (value, derivative) in units {
                    (*value, *derivative) = activate_output(simd, model.desc.output_activation, *value);
                }
                break;
            }
            for (value, derivative) in units {
                (*value, *derivative) = activate(simd, model.desc.activation, *value);
            }
            if layer.skips {
                for (value, &input) in outputs.iter_mut().zip(inputs.as_flattened()) {
                    *value = simd.add_f32s(*value, input);
                }
            }
        }
        at
    }
}

/// Replaces the tile's outputs with the network's.
pub struct Infer<'a> {
    pub model: &'a Model,
    pub weights: &'a [f32],
    pub tile: &'a mut Tile,
}

impl SimdKernel for Infer<'_> {
    #[inline(always)]
    fn run<S: Simd, const V: usize>(self, simd: S) {
        let blocks = self.tile.begin::<S, V>();
        for block in 0..blocks {
            let at = self.tile.forward::<S, V>(simd, self.model, self.weights, block);
            for (n, &output) in rows::<S, V>(&self.tile.values)[at..][..self.model.desc.outputs].iter().enumerate() {
                rows_mut::<S, V>(&mut self.tile.outputs[n..])[block] = output;
            }
        }
    }
}

/// The gradient of the summed loss over part of a batch.
pub struct Sums {
    pub layers: Vec<f32>,
    /// Pairs of the grid's weights, by index, and what to add to them. It is sparse because a batch touches few.
    pub grid: Vec<(u32, [f32; 2])>,
}

/// Adds the tile's gradient to `sums`.
pub struct Differentiate<'a> {
    pub model: &'a Model,
    pub weights: &'a [f32],
    pub loss: Loss,
    pub tile: &'a mut Tile,
    pub sums: &'a mut Sums,
}

impl Differentiate<'_> {
    #[inline(always)]
    fn backward<S: Simd, const V: usize>(&mut self, simd: S, block: usize, mut at: usize) {
        let model = self.model;
        let tile = &mut *self.tile;
        let deltas = rows_mut::<S, V>(&mut tile.deltas);
        let sample_weights = rows::<S, V>(std::slice::from_ref(&tile.sample_weights));
        for (n, predicted) in rows::<S, V>(&tile.values)[at..][..model.desc.outputs].iter().enumerate() {
            let wanted = &rows::<S, V>(&tile.outputs[n..])[block];
            for (v, &sample_weight) in sample_weights[block].iter().enumerate() {
                let gradient = simd.mul_f32s(sample_weight, loss_gradient(simd, self.loss, predicted[v], wanted[v]));
                let delta = simd.mul_f32s(gradient, deltas[at + n][v]);
                deltas[at + n][v] = if_positive(simd, sample_weight, delta, simd.splat_f32s(0.0));
            }
        }
        // Only a grid needs the features' deltas.
        let first_layer = if model.has_grid() { 0 } else { 1 };
        for layer in model.layers[first_layer..].iter().rev() {
            at -= layer.stride();
            let (earlier, later) = deltas[at..].split_at_mut(layer.stride());
            products::backward(simd, layer, self.weights, later, earlier, rows_mut::<S, V>(&mut tile.skipped));
        }
    }

    /// Shares the grid features' deltas among their corners, in the order in which `encode` listed those.
    fn scatter(&mut self, lanes: usize) {
        let tile = &*self.tile;
        let mut corners = &self.tile.corners[..];
        let blocks = bytemuck::cast_slice::<_, f32>(&tile.deltas).chunks(tile.deltas.len() * lanes);
        for (first, deltas) in (0..tile.len).step_by(lanes).zip(blocks) {
            for level in &self.model.levels {
                for lane in 0..lanes.min(tile.len - first) {
                    let (own, rest) = corners.split_at(level.corner_count());
                    corners = rest;
                    let delta = |component: usize| {
                        let is_own = component < level.features;
                        if is_own { deltas[(level.first_feature + component) * lanes + lane] } else { 0.0 }
                    };
                    for component in (0..level.features).step_by(2) {
                        let [x, y] = [delta(component), delta(component + 1)];
                        let amounts =
                            own.iter().map(|&(entry, share)| (entry + component as u32, [share * x, share * y]));
                        self.sums.grid.extend(amounts);
                    }
                }
            }
        }
    }
}

impl SimdKernel for Differentiate<'_> {
    #[inline(always)]
    fn run<S: Simd, const V: usize>(mut self, simd: S) {
        let blocks = self.tile.begin::<S, V>();
        let units = self.tile.values.len();
        for block in 0..blocks {
            let outputs_at = self.tile.forward::<S, V>(simd, self.model, self.weights, block);
            self.backward::<S, V>(simd, block, outputs_at);
        }
        let values = rows::<S, V>(&self.tile.values);
        let deltas = &rows::<S, V>(&self.tile.deltas)[..blocks * units];
        let mut at = 0;
        for layer in &self.model.layers {
            let inputs = &values[at..];
            let deltas = &deltas[at + layer.stride()..];
            products::add_gradient(simd, layer, inputs, deltas, units, &mut self.sums.layers);
            at += layer.stride();
        }
        if self.model.has_grid() {
            self.scatter(V * S::F32_LANES);
        }
    }
}
