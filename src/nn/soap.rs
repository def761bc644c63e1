//! SOAP: Adam in the eigenbases of each layer's G Gᵀ and Gᵀ G, where G is its gradient with the biases as one more
//! column. See Vyas and others, "SOAP: Improving and Stabilizing Shampoo using Adam".
//!
//! This is the layout and the schedule that the CPU and the device share. The first moments stay in the layer's own
//! basis, and the second are in the eigenbases.

use super::{Layer, Model};

/// The decay of the running means of G Gᵀ and Gᵀ G.
pub const DECAY: f32 = 0.99;
/// The weakest directions have tiny gradients, and gain the most.
pub const EPSILON: f32 = 1e-12;
/// Added to the eigenvalues, as a share of their sum, so that a dead unit does not cost a basis its rank.
pub const SHIFT: f32 = 1e-6;
/// A kernel has a thread for each column.
pub const MOST_COLUMNS: usize = 128;
const REFRESH_INTERVAL: u64 = 16;

/// Whether the bases take a step of orthogonal iteration after the update with this count, from 1.
pub fn refreshes_after(count: u64) -> bool {
    count < REFRESH_INTERVAL || count.is_multiple_of(REFRESH_INTERVAL)
}

/// The most rows or columns in a layer.
pub fn widest(model: &Model) -> usize {
    model.layers.iter().map(|layer| layer.outputs.max(layer.inputs + 1)).max().unwrap_or(1)
}

/// A square mean, followed by its basis in columns. The identity is subtracted from that, so zeros are a fresh state.
#[derive(Clone, Copy)]
pub struct Side {
    pub at: usize,
    pub size: usize,
}

impl Side {
    pub fn basis_at(self) -> usize {
        self.at + self.size * self.size
    }

    pub fn end(self) -> usize {
        self.at + 2 * self.size * self.size
    }
}

/// Each layer with the sides of its rows and of its columns. They follow two copies of the layers, as working room.
pub fn sides(model: &Model) -> Vec<(Layer, Side, Side)> {
    let mut sides = Vec::new();
    let mut at = 2 * model.dense_len;
    for &layer in &model.layers {
        let left = Side { at, size: layer.outputs };
        let right = Side { at: left.end(), size: layer.inputs + 1 };
        sides.push((layer, left, right));
        at = right.end();
    }
    sides
}

/// The floats of `Checkpoint::preconditioner`.
pub fn state_len(model: &Model) -> usize {
    sides(model).last().map_or(0, |(_, _, right)| right.end().next_multiple_of(4))
}
