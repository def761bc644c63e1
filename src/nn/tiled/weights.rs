//! How the tiled kernels want the weights laid out. Memory is counted in chunks of 16 bytes.

use super::tile::Tile;
use crate::nn::Model;
use crate::nn::packing::{Packing, Place};

/// The right-hand side of a product, whose rows are summed over (`k`) and whose columns are the results (`n`).
#[derive(Clone, Copy)]
pub struct Matrix {
    pub at: usize,
    /// The distance from one tile to the next, along `k` and along `n`.
    pub k_step: usize,
    pub n_step: usize,
    /// The distance from one line of a tile to the next.
    pub stride: usize,
    pub by_columns: bool,
}

impl Matrix {
    /// Lays out a matrix of `[k, n]` that only the forward pass or only the backward pass reads.
    fn one_way(tile: &Tile, at: usize, [k, n]: [usize; 2]) -> Self {
        if !tile.cooperative {
            // Neighbouring threads read neighbouring chunks.
            return Self { at, k_step: n, n_step: 1, stride: n / 4, by_columns: false };
        }
        // Tiles load quickly from device memory only where each is contiguous, with `k` running fastest.
        let whole = tile.k * tile.n / tile.chunk;
        Self { at, k_step: whole, n_step: whole * k / tile.k, stride: tile.k / tile.chunk, by_columns: true }
    }

    fn place(&self, tile: &Tile, k: usize, n: usize) -> Place {
        let (line, within) = if self.by_columns { (n % tile.n, k % tile.k) } else { (k % tile.k, n % tile.n) };
        let chunk = self.at + k / tile.k * self.k_step + n / tile.n * self.n_step + line * self.stride;
        let index = chunk * tile.chunk + within;
        if tile.cooperative { Place::f16(index) } else { Place::f32(index) }
    }
}

pub struct LayerWeights {
    /// The biases are f32.
    pub bias_at: usize,
    pub forward: Matrix,
    /// The same as `forward` where nothing passes back through the layer.
    pub backward: Matrix,
    has_two_copies: bool,
}

pub struct Weights {
    pub layers: Vec<LayerWeights>,
    pub chunks: usize,
    /// Whether a workgroup copies them to shared memory.
    pub staged: bool,
}

#[derive(Clone, Copy)]
pub struct WeightOptions {
    /// Whether the kernel has a backward pass.
    pub trains: bool,
    /// Whether a workgroup copies the weights to shared memory.
    pub staged: bool,
}

impl Weights {
    /// `widths` are padded, and run from the features to the outputs.
    pub fn new(model: &Model, tile: &Tile, widths: &[usize], options: WeightOptions) -> Self {
        let WeightOptions { trains, staged } = options;
        let mut layers = Vec::new();
        let mut chunks = 0;
        for (n, (&inputs, &outputs)) in widths.iter().zip(&widths[1..]).enumerate() {
            let bias_at = chunks;
            let at = bias_at + outputs / 4;
            if staged && tile.cooperative {
                // Tiles load from shared memory in either order. An odd stride spreads the lines over its banks.
                let stride = (inputs / tile.chunk) | 1;
                let forward =
                    Matrix { at, k_step: tile.k / tile.chunk, n_step: tile.n * stride, stride, by_columns: true };
                let backward =
                    Matrix { k_step: tile.k * stride, n_step: tile.n / tile.chunk, by_columns: false, ..forward };
                layers.push(LayerWeights { bias_at, forward, backward, has_two_copies: false });
                chunks = at + outputs * stride;
                continue;
            }
            let size = inputs * outputs / tile.chunk;
            let has_two_copies = trains && (n > 0 || model.has_grid());
            let forward = Matrix::one_way(tile, at, [inputs, outputs]);
            let backward = if has_two_copies { Matrix::one_way(tile, at + size, [outputs, inputs]) } else { forward };
            layers.push(LayerWeights { bias_at, forward, backward, has_two_copies });
            chunks = backward.at + size;
        }
        Self { layers, chunks, staged }
    }

    pub fn packing(&self, model: &Model, tile: &Tile) -> Packing {
        let mut packing = Packing::new(model, 16 * self.chunks);
        for (layer, own) in model.layers.iter().zip(&self.layers) {
            for (at, output, input) in layer.weights() {
                packing.places[at][0] = own.forward.place(tile, input, output);
                if own.has_two_copies {
                    packing.places[at][1] = own.backward.place(tile, output, input);
                }
            }
            for output in 0..layer.outputs {
                packing.places[layer.bias() + output][0] = Place::f32(4 * own.bias_at + output);
            }
        }
        packing
    }
}
