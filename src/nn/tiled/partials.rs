//! Which worker sums which tile of the gradient, and where the tile goes in a workgroup's partial gradient.

use super::tile::Tile;
use crate::nn::Model;

/// How one layer's gradient is shared out. Each pair is for its outputs, then its inputs.
#[derive(Clone, Copy)]
pub struct Blocks {
    pub tiles: [usize; 2],
    pub workers: [usize; 2],
    /// The layer's first tile in the partial gradient.
    pub first_tile: usize,
    /// Its first column in the tiles of biases, and which of `Partials::biases` has those.
    pub first_bias: usize,
    pub biases: usize,
}

impl Blocks {
    /// The tiles of one worker.
    pub fn block(&self) -> [usize; 2] {
        [0, 1].map(|side| self.tiles[side].div_ceil(self.workers[side]))
    }
}

/// Tiles in which each column sums the biases of one tile of units.
#[derive(Clone, Copy)]
pub struct Biases {
    /// Each of the first `owners` workers has `slots` tiles.
    pub slots: usize,
    pub owners: usize,
    pub first_tile: usize,
}

pub struct Partials {
    pub layers: Vec<Blocks>,
    /// One for all layers, or one for each where they are summed apart.
    pub biases: Vec<Biases>,
    pub tiles: usize,
}

/// The grid of workers that leaves each the fewest products, and then the fewest loads.
fn best_grid([outputs, inputs]: [usize; 2], workers: usize) -> [usize; 2] {
    let grids = (1..=outputs.min(workers)).map(|down| [down, inputs.min(workers / down)]);
    let cost = |&[down, across]: &[usize; 2]| {
        let block = [outputs.div_ceil(down), inputs.div_ceil(across)];
        (block[0] * block[1], block[0] + block[1], block[0])
    };
    grids.min_by_key(cost).unwrap_or([1, 1])
}

impl Partials {
    pub fn new(tile: &Tile, widths: &[usize], workers: usize, layers_apart: bool) -> Self {
        let mut layers: Vec<Blocks> = Vec::new();
        let mut tiles = 0;
        for (n, (&inputs, &outputs)) in widths.iter().zip(&widths[1..]).enumerate() {
            let own = [outputs / tile.m, inputs / tile.n];
            let before = layers.last().filter(|_| !layers_apart);
            layers.push(Blocks {
                tiles: own,
                workers: best_grid(own, workers),
                first_tile: tiles,
                first_bias: before.map_or(0, |before| before.first_bias + before.block()[0]),
                biases: if layers_apart { n } else { 0 },
            });
            tiles += own[0] * own[1];
        }
        let mut biases = Vec::new();
        for together in layers.chunk_by(|a, b| a.biases == b.biases) {
            let slots = together.iter().map(|layer| layer.block()[0]).sum::<usize>().div_ceil(tile.n);
            let owners = together.iter().map(|layer| layer.workers[0]).max().unwrap_or(1);
            biases.push(Biases { slots, owners, first_tile: tiles });
            tiles += slots * owners;
        }
        Self { layers, biases, tiles }
    }

    /// How many tiles a worker holds if it sums all layers at once.
    pub fn tiles_of_a_worker(&self) -> usize {
        self.layers.iter().map(|layer| layer.block().iter().product::<usize>()).sum::<usize>() + self.biases[0].slots
    }

    /// For each flat weight of the layers, its place in the partial gradient; −1 for padding.
    pub fn places(&self, model: &Model, tile: &Tile) -> Vec<i32> {
        let mut places = vec![-1; model.dense_len];
        for (layer, blocks) in model.layers.iter().zip(&self.layers) {
            for (at, row, column) in layer.weights() {
                let index = blocks.first_tile + row / tile.m * blocks.tiles[1] + column / tile.n;
                places[at] = ((index * tile.m + row % tile.m) * tile.n + column % tile.n) as i32;
            }
            let biases = self.biases[blocks.biases];
            for row in 0..layer.outputs {
                let column = blocks.first_bias + row / tile.m / blocks.workers[0];
                let index = biases.first_tile + column / tile.n * biases.owners + row / tile.m % blocks.workers[0];
                places[layer.bias() + row] = ((index * tile.n + column % tile.n) * tile.m + row % tile.m) as i32;
            }
        }
        places
    }
}
