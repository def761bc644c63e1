//! Takes a tile of samples through the network, a block of a few vectors at a time.

use pulp::Simd;

use super::maths::{activate, if_positive, loss_slope, wave};
use super::products::{self, Row};
use super::vectors::Kernel;
use crate::network::{Feature, Network, Point, Sample};
use crate::plan::Loss;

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
    points: [Column; 7],
    /// The colours wanted, or those that `Infer` found.
    pub colours: [Column; 3],
    shares: Column,
    /// Block after block, a row for each unit from the features to the colour.
    values: Vec<Column>,
    /// As `values`: each unit's slope on the way forward, and its delta on the way back.
    deltas: Vec<Column>,
    /// The entries that the grid features were read from, with their shares.
    corners: Vec<(u32, f32)>,
}

impl Tile {
    pub fn new(network: &Network) -> Self {
        let units = network.layers.iter().map(|layer| layer.stride()).sum::<usize>() + 4;
        let zero = Column([0.0; TILE]);
        let (values, deltas, corners) = (vec![zero; units], vec![zero; units], Vec::new());
        Self { len: 0, points: [zero; 7], colours: [zero; 3], shares: zero, values, deltas, corners }
    }

    /// Takes up to `TILE` samples.
    pub fn load<'a>(&mut self, samples: impl Iterator<Item = (Point, &'a Sample)>) {
        let mut len = 0;
        for (at, (point, sample)) in (0..TILE).zip(samples) {
            (0..7).for_each(|axis| self.points[axis].0[at] = point.0[axis]);
            (0..3).for_each(|channel| self.colours[channel].0[at] = sample.rgb[channel]);
            (self.shares.0[at], len) = (sample.weight, at + 1);
        }
        self.len = len;
        self.shares.0[self.len..].fill(0.0);
    }

    /// Gives the number of blocks, each of which `forward` must be called for in order.
    #[inline(always)]
    fn begin<S: Simd, const V: usize>(&mut self) -> usize {
        self.corners.clear();
        self.len.div_ceil(V * S::F32_LANES)
    }

    #[inline(always)]
    fn encode<S: Simd, const V: usize>(&mut self, simd: S, network: &Network, weights: &[f32], block: usize) {
        let (units, lanes) = (self.values.len(), V * S::F32_LANES);
        let (values, points) = (&mut rows_mut::<S, V>(&mut self.values)[block * units..], rows::<S, V>(&self.points));
        for (at, feature) in network.features.iter().enumerate() {
            match feature {
                Feature::One => values[at] = [simd.splat_f32s(1.0); V],
                Feature::Axis(axis) => values[at] = points[axis * TILE / lanes + block],
                Feature::Wave { cosine, terms } => {
                    let mut angles = [simd.splat_f32s(0.0); V];
                    for &(axis, multiple) in terms {
                        products::add_scaled(simd, &mut angles, multiple as f32, &points[axis * TILE / lanes + block]);
                    }
                    for (value, angle) in values[at].iter_mut().zip(angles) {
                        *value = wave(simd, angle, *cosine);
                    }
                }
                Feature::Grid { level, component: 0 } => {
                    let pair: &mut [f32] = bytemuck::cast_slice_mut(values[at..at + 2].as_flattened_mut());
                    let (level, entries) = (&network.levels[*level], weights[network.dense_len..].as_chunks::<2>().0);
                    for (lane, sample) in (block * lanes..self.len).take(lanes).enumerate() {
                        let [x, y, t, ..] = &self.points;
                        let point = Point::new([x.0[sample], y.0[sample]], [t.0[sample], 0.0, 0.0, 0.0, 0.0]);
                        let mut sum = [0.0; 2];
                        for (entry, share) in level.corners(&point) {
                            sum = [sum[0] + share * entries[entry][0], sum[1] + share * entries[entry][1]];
                            self.corners.push((entry as u32, share));
                        }
                        (pair[lane], pair[lanes + lane]) = (sum[0], sum[1]);
                    }
                }
                Feature::Grid { .. } => {}
            }
        }
    }

    /// Gives the block's colours.
    #[inline(always)]
    fn forward<S: Simd, const V: usize>(
        &mut self,
        simd: S,
        network: &Network,
        weights: &[f32],
        block: usize,
    ) -> [Row<S, V>; 3] {
        self.encode::<S, V>(simd, network, weights, block);
        let mut at = block * self.values.len();
        let (values, slopes) = (rows_mut::<S, V>(&mut self.values), rows_mut::<S, V>(&mut self.deltas));
        if !network.levels.is_empty() {
            slopes[at..][..network.features.len()].fill([simd.splat_f32s(1.0); V]);
        }
        for (n, layer) in network.layers.iter().enumerate() {
            let (inputs, outputs) = values[at..].split_at_mut(layer.stride());
            products::forward(simd, layer, weights, inputs, outputs);
            at += layer.stride();
            if n + 1 < network.layers.len() {
                let outputs = outputs[..layer.outputs].as_flattened_mut();
                for (value, slope) in outputs.iter_mut().zip(slopes[at..].as_flattened_mut()) {
                    (*value, *slope) = activate(simd, network.architecture.activation, *value);
                }
            }
        }
        [values[at], values[at + 1], values[at + 2]]
    }
}

/// Replaces the tile's colours with the network's.
pub struct Infer<'a> {
    pub network: &'a Network,
    pub weights: &'a [f32],
    pub tile: &'a mut Tile,
}

impl Kernel for Infer<'_> {
    #[inline(always)]
    fn run<S: Simd, const V: usize>(self, simd: S) {
        for block in 0..self.tile.begin::<S, V>() {
            let colours = self.tile.forward::<S, V>(simd, self.network, self.weights, block);
            for (channel, colour) in colours.into_iter().enumerate() {
                rows_mut::<S, V>(&mut self.tile.colours[channel..])[block] = colour;
            }
        }
    }
}

/// The gradient of the summed loss over part of a batch.
pub struct Sums {
    pub layers: Vec<f32>,
    /// What to add to each grid entry. A list, since a batch touches few of them.
    pub entries: Vec<(u32, [f32; 2])>,
}

/// Adds the tile's gradient to `sums`.
pub struct Differentiate<'a> {
    pub network: &'a Network,
    pub weights: &'a [f32],
    pub loss: Loss,
    pub tile: &'a mut Tile,
    pub sums: &'a mut Sums,
}

impl Differentiate<'_> {
    #[inline(always)]
    fn backward<S: Simd, const V: usize>(&mut self, simd: S, block: usize, colours: [Row<S, V>; 3]) {
        let (network, tile) = (self.network, &mut *self.tile);
        let mut at = (block + 1) * tile.values.len() - 4;
        let (deltas, shares) = (rows_mut::<S, V>(&mut tile.deltas), rows::<S, V>(std::slice::from_ref(&tile.shares)));
        for (channel, predicted) in colours.into_iter().enumerate() {
            let wanted = &rows::<S, V>(&tile.colours[channel..])[block];
            for (v, &share) in shares[block].iter().enumerate() {
                let slope = simd.mul_f32s(share, loss_slope(simd, self.loss, predicted[v], wanted[v]));
                deltas[at + channel][v] = if_positive(simd, share, slope, simd.splat_f32s(0.0));
            }
        }
        // Only a grid needs the features' deltas.
        for layer in network.layers[usize::from(network.levels.is_empty())..].iter().rev() {
            at -= layer.stride();
            let (earlier, later) = deltas[at..].split_at_mut(layer.stride());
            products::backward(simd, layer, self.weights, later, earlier);
        }
    }

    /// Shares the grid features' deltas among their corners, in the order in which `encode` listed those.
    fn scatter(&mut self, lanes: usize) {
        let (tile, mut corners) = (&*self.tile, &self.tile.corners[..]);
        let blocks = bytemuck::cast_slice::<_, f32>(&tile.deltas).chunks(tile.deltas.len() * lanes);
        for (first, deltas) in (0..tile.len).step_by(lanes).zip(blocks) {
            for (at, feature) in self.network.features.iter().enumerate() {
                let Feature::Grid { level, component: 0 } = feature else { continue };
                for lane in 0..lanes.min(tile.len - first) {
                    let (x, y, own) = (deltas[at * lanes + lane], deltas[(at + 1) * lanes + lane], corners);
                    let count = self.network.levels[*level].corner_count();
                    self.sums
                        .entries
                        .extend(own[..count].iter().map(|&(entry, share)| (entry, [share * x, share * y])));
                    corners = &own[count..];
                }
            }
        }
    }
}

impl Kernel for Differentiate<'_> {
    #[inline(always)]
    fn run<S: Simd, const V: usize>(mut self, simd: S) {
        let (blocks, units, mut at) = (self.tile.begin::<S, V>(), self.tile.values.len(), 0);
        for block in 0..blocks {
            let colours = self.tile.forward::<S, V>(simd, self.network, self.weights, block);
            self.backward::<S, V>(simd, block, colours);
        }
        let (values, deltas) = (rows::<S, V>(&self.tile.values), &rows::<S, V>(&self.tile.deltas)[..blocks * units]);
        for layer in &self.network.layers {
            let (inputs, deltas) = (&values[at..], &deltas[at + layer.stride()..]);
            products::add_gradient(simd, layer, inputs, deltas, units, &mut self.sums.layers);
            at += layer.stride();
        }
        if !self.network.levels.is_empty() {
            self.scatter(V * S::F32_LANES);
        }
    }
}
