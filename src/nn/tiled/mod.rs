//! Kernels that take a workgroup's samples through the layers as products of small tiles. The same source serves
//! cooperative matrices and plain f32; `shaders/nn/tiled/workgroup.glsl` describes it.

mod choices;
mod geometry;
mod partials;
mod source;
mod tile;
mod weights;

use serde::{Deserialize, Serialize};

pub use choices::{inference_tilings, training_tilings};
pub use geometry::Geometry;
pub use source::{LINES, gradient_design, inference_source};

/// The shape of a kernel. Which is fastest depends on the network, the batch and the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tiling {
    /// Whether a worker is a subgroup with cooperative matrices, or one thread with 4×4 tiles of f32.
    pub cooperative: bool,
    /// How many workers share the samples, and how many share each layer's units.
    pub row_workers: usize,
    pub column_workers: usize,
    /// Tiles of samples for each worker.
    pub row_tiles: usize,
    /// `None` for inference.
    pub gradients: Option<Gradients>,
    /// Whether one workgroup makes many whole updates in one dispatch.
    pub resident: bool,
}

/// Where the gradients of the weights are summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Gradients {
    /// Each worker has all of them in registers, for its own samples. No worker waits for another.
    Private,
    /// Each worker has a share of them in registers, for all the workgroup's samples.
    Shared,
    /// In a second kernel, from activations and deltas that the first spills to device memory.
    Spilled,
}

impl Tiling {
    fn workers(&self) -> usize {
        self.row_workers * self.column_workers
    }

    /// Whether it has about 128 threads at most.
    pub fn is_small(&self) -> bool {
        self.workers() <= if self.cooperative { 4 } else { 128 }
    }
}

impl std::fmt::Display for Tiling {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}×{} workers, {} deep", self.row_workers, self.column_workers, self.row_tiles)?;
        if let Some(gradients) = self.gradients {
            write!(out, ", {}", format!("{gradients:?}").to_lowercase())?;
        }
        write!(out, "{}", if self.resident { ", resident" } else { "" })
    }
}
