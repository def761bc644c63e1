//! What a network learns from: rows of inputs, outputs and a weight. Each kind of teacher has a source that fills them.

mod compare;
pub mod picture;
mod pool;
pub mod rows;
mod scaling;
mod statistics;

use crate::kernel::{Template, shader};

pub use compare::{Comparer, Comparison};
pub use pool::Pool;
pub use scaling::{Axis, Scaling};
pub use statistics::TeacherStatistics;

pub const HELD_OUT_PER_SLICE: u32 = 1024;

/// The shape of a pool. It is filled and refreshed a slice at a time, and each slice has `per_slice` training rows,
/// then `HELD_OUT_PER_SLICE` held-out ones. A row is f32 values: the inputs, each in −1…1, the outputs and the weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolShape {
    pub inputs: usize,
    pub outputs: usize,
    pub slices: u32,
    pub per_slice: u32,
}

impl PoolShape {
    pub fn new(inputs: usize, outputs: usize, training: &crate::plan::Training) -> Self {
        Self { inputs, outputs, slices: training.slices, per_slice: training.per_slice }
    }

    pub fn row_len(&self) -> usize {
        self.inputs + self.outputs + 1
    }

    pub fn slice_rows(&self) -> u32 {
        self.per_slice + HELD_OUT_PER_SLICE
    }

    pub fn slice_len(&self) -> usize {
        self.slice_rows() as usize * self.row_len()
    }

    pub fn len(&self) -> usize {
        self.slices as usize * self.slice_len()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row<'a> {
    pub inputs: &'a [f32],
    pub outputs: &'a [f32],
    /// Multiplies the row's loss. It is 0 where the source found nothing usable.
    pub weight: f32,
}

/// Which rows a batch takes: sample `i` comes from slice `(first_slice + i * slice_step) % slices`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Draw {
    pub key: u32,
    pub first_slice: u32,
    pub slice_step: u32,
    pub slices: u32,
}

/// A pool on the host.
#[derive(Clone, Debug, PartialEq)]
pub struct Samples {
    pub shape: PoolShape,
    pub values: Vec<f32>,
    pub scaling: Scaling,
}

impl Samples {
    /// `fill` is given each row's number and values.
    pub fn from_fn(shape: PoolShape, mut fill: impl FnMut(usize, &mut [f32])) -> Self {
        let mut values = vec![0.0; shape.len()];
        values.chunks_mut(shape.row_len()).enumerate().for_each(|(n, row)| fill(n, row));
        Self { shape, values, scaling: Scaling::default() }
    }

    /// Entries from `per_slice` on are held out.
    #[inline]
    pub fn row(&self, slice: u32, entry: u32) -> Row<'_> {
        let len = self.shape.row_len();
        let values = &self.values[(slice * self.shape.slice_rows() + entry) as usize * len..][..len];
        let (inputs, rest) = values.split_at(self.shape.inputs);
        Row { inputs, outputs: &rest[..self.shape.outputs], weight: values[len - 1] }
    }

    /// Sample `index` of a batch, as `shaders/nn/train/batch.glsl` picks it.
    #[inline]
    pub fn pick(&self, draw: &Draw, index: u32) -> Row<'_> {
        let slice = (draw.first_slice + index * draw.slice_step) % draw.slices;
        self.row(slice, below(hash(draw.key.wrapping_add(index)), self.shape.per_slice))
    }

    /// The rows on which losses are measured, as in `shaders/nn/infer/losses.glsl`.
    pub fn scored_rows(&self, held_out: bool) -> impl Iterator<Item = Row<'_>> {
        let PoolShape { slices, per_slice, .. } = self.shape;
        (0..slices * HELD_OUT_PER_SLICE).map(move |index| {
            let nth = index / slices;
            let entry = if held_out { per_slice + nth } else { below(hash(nth), per_slice) };
            self.row(index % slices, entry)
        })
    }
}

/// The PCG hash.
#[inline(always)]
pub fn hash(value: u32) -> u32 {
    let state = value.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
    let word = ((state >> ((state >> 28) + 4)) ^ state).wrapping_mul(277_803_737);
    (word >> 22) ^ word
}

/// A pseudo-random value from −1 to 1.
pub fn signed_noise(seed: u32) -> f32 {
    hash(seed) as i32 as f32 / i32::MAX as f32
}

/// Maps a hash onto `0..count` with no division.
pub fn below(hash: u32, count: u32) -> u32 {
    ((u64::from(hash) * u64::from(count)) >> 32) as u32
}

/// GLSL that declares `NET_Row`, and the hash.
pub fn row_glsl(inputs: usize, outputs: usize) -> String {
    let template = Template::default().with("INPUTS", inputs).with("OUTPUTS", outputs);
    template.fill(&[shader!("samples/common.glsl"), shader!("samples/rows.glsl")].concat())
}
