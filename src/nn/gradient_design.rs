//! What a back end supplies to training: its gradient kernel, and how that is launched.

use super::packing::Packing;

/// How a gradient kernel covers a batch.
pub(super) enum Launch {
    /// A workgroup takes one tile of samples, so a large batch takes several dispatches.
    TileEach,
    /// Each workgroup loops over its share of the tiles.
    Strided,
    /// One workgroup takes every tile, makes the step itself, and goes on to the next update.
    Resident,
    /// A workgroup takes one tile, and spills its activations and deltas to device memory.
    /// A second kernel, built from `source`, multiplies them `rows` samples at a time.
    Spilled { source: String, rows: u32, bytes_per_sample: u64 },
}

/// A kernel's part of training. The schedule, the loss, the grid's gradient and the step are the same for all.
pub(super) struct GradientDesign {
    pub extensions: String,
    pub main: String,
    /// Samples in a tile.
    pub rows: u32,
    pub launch: Launch,
    /// Floats in a sample's row of deltas for the grid.
    pub feature_stride: usize,
    pub packing: Packing,
    /// For each flat weight of the layers, its place in a partial gradient; −1 for padding.
    pub gradient_places: Vec<i32>,
    pub partial_len: usize,
    /// Partials in f16 are added to atomically, so the step must clear them.
    pub partials_in_f16: bool,
}
