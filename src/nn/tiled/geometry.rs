//! A tiling worked out for one network and device: sizes, and the plan of shared memory in chunks of 16 bytes.

use super::partials::Partials;
use super::tile::Tile;
use super::weights::{WeightOptions, Weights};
use super::{Gradients, Tiling};
use crate::gpu::DeviceInfo;
use crate::nn::packing::Packing;
use crate::nn::{Model, glsl};

/// Where things start in shared memory. The values of a layer come first.
#[derive(Clone, Copy, Default)]
pub struct SharedMemory {
    pub deltas_at: usize,
    pub weights_at: usize,
    pub identity_at: usize,
    pub chunks: usize,
}

/// The workgroup of the second kernel, where gradients are spilled.
#[derive(Clone, Copy)]
pub struct Products {
    pub workers: usize,
    pub rows: usize,
    pub shared: SharedMemory,
}

pub struct Geometry<'a> {
    pub(super) model: &'a Model,
    pub(super) tiling: Tiling,
    pub(super) tile: Tile,
    /// The padded width of each layer, from the features to the outputs.
    pub(super) widths: Vec<usize>,
    /// Samples in a workgroup.
    pub rows: usize,
    /// Whether no two workers share a sample.
    pub(super) own_rows: bool,
    /// Whether a layer's results go to the next layer in registers. This needs `own_rows`.
    pub(super) converts: bool,
    /// Chunks in a sample's row.
    pub(super) stride: usize,
    pub(super) shared: SharedMemory,
    pub(super) weights: Weights,
    pub(super) partials: Partials,
    /// How many partial gradients are added up in shared memory side by side; 0 where none is.
    pub(super) regions: usize,
    pub(super) products: Option<Products>,
}

impl<'a> Geometry<'a> {
    /// `None` where the device or the network rules the tiling out.
    pub fn new(device: &DeviceInfo, model: &'a Model, tiling: Tiling) -> Option<Self> {
        let tile = Tile::of(device, tiling.cooperative)?;
        let widths: Vec<usize> = model.shape().into_iter().map(|width| width.next_multiple_of(tile.side())).collect();
        let outputs = widths[widths.len() - 1];
        let max_threads = device.limits.block_threads.min(device.limits.block[0]) as usize;
        // One chunk of shared memory is reserved for a flag.
        let max_chunks = device.limits.shared_bytes as usize / 16 - 1;

        let rows = tiling.row_workers * tiling.row_tiles * tile.m;
        let threads = tiling.workers() * tile.lanes;
        let trains = tiling.gradients.is_some();
        let spills = tiling.gradients == Some(Gradients::Spilled);
        let private = tiling.gradients == Some(Gradients::Private);
        let own_rows = tile.cooperative && tiling.column_workers == 1 && !spills;
        let can_convert = device.matrices.is_some_and(|matrices| matrices.converts) && tile.n == tile.k;
        let converts = own_rows && can_convert;
        let summed_rows = if private { tiling.row_tiles * tile.m } else { rows };
        let is_possible = rows <= threads
            && threads <= max_threads
            && (!private || own_rows)
            && (!trains || spills || summed_rows.is_multiple_of(tile.k))
            && (!tiling.resident || tile.cooperative && trains && !spills && !model.has_grid());
        if !is_possible {
            return None;
        }

        let widest = if converts && !trains { widths[0] } else { widths.iter().copied().max()? };
        // An odd stride spreads the rows over the banks.
        let stride = (widest / tile.chunk).max(outputs / 4) | 1;
        let products = if spills { Some(Products::fit(&tile, stride, max_threads, max_chunks)?) } else { None };
        let summing_workers = products.map_or(if private { 1 } else { tiling.workers() }, |products| products.workers);
        let partials = Partials::new(&tile, &widths, summing_workers, spills);

        let deltas_at = if trains && !spills { rows * stride } else { 0 };
        let rows_end = deltas_at + rows * stride;
        let partial_chunks = partials.tiles * tile.sum_chunks();
        let regions = match (private, tiling.resident) {
            (true, _) => (rows_end / partial_chunks).clamp(1, tiling.workers()),
            (false, resident) => resident.into(),
        };
        // The gradients are gathered where the rows were.
        let identity_at = rows_end.max(regions * partial_chunks);
        let weights_at = identity_at + if trains { tile.identity_chunks() } else { 0 };
        let staged = Weights::new(model, &tile, &widths, WeightOptions { trains, staged: true });
        let stages = weights_at + staged.chunks <= max_chunks && !spills;
        let weights =
            if stages { staged } else { Weights::new(model, &tile, &widths, WeightOptions { trains, staged: false }) };
        let chunks = weights_at + if stages { weights.chunks } else { 0 };
        let shared = SharedMemory { deltas_at, weights_at: if stages { weights_at } else { 0 }, identity_at, chunks };
        (chunks <= max_chunks && (stages || !tiling.resident)).then_some(Self {
            model,
            tiling,
            tile,
            widths,
            rows,
            own_rows,
            converts,
            stride,
            shared,
            weights,
            partials,
            regions,
            products,
        })
    }

    pub fn packing(&self) -> Packing {
        self.weights.packing(self.model, &self.tile)
    }

    pub(super) fn threads(&self) -> usize {
        self.tiling.workers() * self.tile.lanes
    }

    /// A worker's tiles across `width` units.
    pub(super) fn own_tiles(&self, width: usize) -> usize {
        (width / self.tile.n).div_ceil(self.tiling.column_workers)
    }

    /// Whether the activation's derivatives in hidden layer `n` are kept, since its values do not tell them.
    pub(super) fn keeps_derivatives(&self, n: usize) -> bool {
        self.tiling.gradients.is_some() && (glsl::leak(self.model).is_none() || self.model.layers[n].skips)
    }

    /// About how many registers of 32 bits a thread needs for its tiles.
    pub(super) fn registers(&self) -> usize {
        let sum = self.tile.m * self.tile.n / self.tile.lanes;
        let kept = sum * 4 / self.tile.chunk;
        let own = |n: usize| self.tiling.row_tiles * self.own_tiles(self.widths[n + 1]);
        let hidden = 0..self.model.layers.len() - 1;
        let working = hidden.clone().map(own).max().unwrap_or(0) * sum;
        let Some(gradients) = self.tiling.gradients else { return working };
        let keeps = hidden.map(|n| own(n) * (1 + usize::from(self.keeps_derivatives(n)))).sum::<usize>() * kept;
        let summed = if gradients == Gradients::Spilled { 0 } else { self.partials.tiles_of_a_worker() * sum };
        // A resident kernel also holds each weight, its moments, its average and its places.
        let optimizer = if self.tiling.resident { 6 * self.model.dense_len.div_ceil(self.threads()) } else { 0 };
        working + keeps + summed + optimizer
    }
}

impl Products {
    fn fit(tile: &Tile, stride: usize, max_threads: usize, max_chunks: usize) -> Option<Self> {
        let workers = (max_threads.min(256) / tile.lanes).min(if tile.cooperative { 16 } else { 256 });
        let plan = |rows: usize| {
            let identity_at = 2 * rows * stride;
            let chunks = identity_at + tile.identity_chunks();
            Self {
                workers,
                rows,
                shared: SharedMemory { deltas_at: rows * stride, weights_at: 0, identity_at, chunks },
            }
        };
        let choices = [64, 32, 16, 8, 4].into_iter().filter(|&rows| rows >= tile.k);
        choices.map(plan).find(|products| products.shared.chunks <= max_chunks)
    }
}
