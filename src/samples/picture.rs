//! Samples of a picture. The inputs are x, y, the parameter and up to four more, and the outputs are a colour.
//! A slice is the pixels of one rendering, so only x and y vary within it.

use std::sync::Arc;

use super::statistics::{SliceCounts, TeacherStatistics};
use super::{HELD_OUT_PER_SLICE, Pool, PoolShape, hash, row_glsl};
use crate::diagnostic::Result;
use crate::gpu::{Binding, Buffer, Commands, Descriptor, Image, Pipeline};
use crate::kernel::{KernelContext, Template, shader};
use crate::plan::{Coordinates, Sampling, Training};

/// How many pixels compete, by their contrast, to become one sample.
const CANDIDATES: u32 = 16;
const COUNTS_BYTES: u64 = size_of::<SliceCounts>() as u64;

/// The held-out share of 2³², for `shaders/samples/pixels.glsl`.
pub fn threshold(holdout: f32) -> u32 {
    (f64::from(holdout) * 2_f64.powi(32)).ceil() as u32
}

/// The push constants of `shaders/samples/picture.comp`.
#[repr(C)]
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
struct Fill {
    key: u32,
    slice: u32,
    per_slice: u32,
    held_out: u32,
    candidates: u32,
    threshold: u32,
    in_order: u32,
    coordinates: Coordinates,
}

pub struct PictureSource {
    /// For each slice, the values of the inputs after x and y.
    pub slices: Vec<Coordinates>,
    counts: Arc<Buffer>,
    kernel: Arc<Pipeline>,
    training: Training,
}

impl PictureSource {
    pub fn new(context: &KernelContext, training: &Training, shape: PoolShape) -> Result<Self> {
        let PoolShape { inputs, outputs, slices, .. } = shape;
        let main = Template::default().with("INPUTS", inputs).fill(shader!("samples/picture.comp"));
        let source = [&row_glsl(inputs, outputs), shader!("samples/pixels.glsl"), &main].concat();
        let descriptors = [Descriptor::Sampled, Descriptor::Storage, Descriptor::Storage];
        Ok(Self {
            slices: slice_coordinates(training, inputs - 3),
            counts: context.gpu.buffer(COUNTS_BYTES * u64::from(slices))?,
            kernel: context.pipeline("picture.comp", &source, &descriptors, size_of::<Fill>())?,
            training: *training,
        })
    }

    fn dispatch(&self, commands: &mut Commands, pool: &Pool, teacher: &Arc<Image>, fill: Fill) -> Result<()> {
        let [rows, counts] = [&pool.rows, &self.counts].map(Binding::Buffer);
        let bindings = commands.bind(&self.kernel, &[Binding::Image(teacher, Sampling::EXACT), rows, counts])?;
        let groups = (fill.per_slice + fill.held_out).div_ceil(64).max(1);
        commands.dispatch(&bindings, bytemuck::bytes_of(&fill), [groups, 1, 1]);
        Ok(())
    }

    /// Runs the kernel on no samples. Drivers compile a kernel on its first run, which must not be timed as sampling.
    pub fn warm_up(&self, commands: &mut Commands, pool: &Pool, teacher: &Arc<Image>) -> Result<()> {
        self.dispatch(commands, pool, teacher, Fill::default())
    }

    pub fn fill(&self, commands: &mut Commands, pool: &mut Pool, slice: usize, teacher: &Arc<Image>) -> Result<()> {
        let start = COUNTS_BYTES * slice as u64;
        commands.fill_buffer(&self.counts, start..start + COUNTS_BYTES, 0);
        let per_slice = pool.shape.per_slice;
        let pixels = teacher.size[0] * teacher.size[1];
        let fill = Fill {
            key: hash(self.training.seed).wrapping_add(slice as u32),
            slice: slice as u32,
            per_slice,
            held_out: HELD_OUT_PER_SLICE,
            candidates: if self.training.is_classic() { 1 } else { CANDIDATES },
            threshold: threshold(self.training.holdout),
            in_order: if self.training.holdout == 0.0 { per_slice / pixels * pixels } else { 0 },
            coordinates: self.slices[slice],
        };
        self.dispatch(commands, pool, teacher, fill)?;
        pool.note_filled(slice);
        Ok(())
    }

    pub fn read_statistics(&self, commands: &mut Commands, pool: &Pool) -> Result<StatisticsRead> {
        let counts = commands.read_buffer(&self.counts, 0..self.counts.bytes)?;
        Ok(StatisticsRead { counts, filled: pool.filled() as usize, per_slice: pool.shape.per_slice })
    }
}

/// The statistics of a pool, on their way to the host.
pub struct StatisticsRead {
    counts: Arc<Buffer>,
    filled: usize,
    per_slice: u32,
}

impl StatisticsRead {
    /// The commands that read them must be done.
    pub fn take(self) -> TeacherStatistics {
        TeacherStatistics::from_counts(&self.counts.read()[..self.filled], self.per_slice)
    }
}

/// The slices in the order in which they are filled.
pub fn slice_coordinates(training: &Training, inputs: usize) -> Vec<Coordinates> {
    let count = training.slices as usize;
    let even = |n: usize| if count == 1 { 0.0 } else { (2.0 * n as f64 / (count - 1) as f64 - 1.0) as f32 };
    let mut order: Vec<usize> = (0..count).collect();
    if !training.is_classic() {
        // Each next slice is the farthest from those before it, so that a partly filled pool spans the range.
        order.swap(0, count / 2);
        let mut nearest = vec![usize::MAX; count];
        for placed in 1..count {
            let latest = order[placed - 1];
            for (n, distance) in nearest.iter_mut().enumerate() {
                *distance = (*distance).min(n.abs_diff(latest));
            }
            let farthest = (placed..count).max_by_key(|&at| nearest[order[at]]).unwrap_or(placed);
            order.swap(placed, farthest);
        }
    }
    // `with_inputs` overshoots a little, so clamping puts samples at the ends of each range, where sliders often rest.
    order.into_iter().map(|n| with_inputs(even(n), n, inputs).map(|value| value.clamp(-1.0, 1.0))).collect()
}

/// Points that lie between the slices, where training has never been.
pub fn unseen_coordinates(training: &Training, inputs: usize) -> Vec<Coordinates> {
    let gaps = training.slices.max(2) - 1;
    let between = |share: f32| 2.0 * ((share * gaps as f32).floor() + 0.5) / gaps as f32 - 1.0;
    let parameters = if training.slices == 1 { [-0.6, 0.2, 0.7] } else { [0.2, 0.55, 0.85].map(between) };
    let points = parameters.into_iter().zip(training.slices as usize..);
    points.map(|(parameter, n)| with_inputs(parameter, n, inputs).map(|value| value.clamp(-1.0, 1.0))).collect()
}

/// The inputs follow an additive recurrence, which spreads any number of points evenly.
fn with_inputs(parameter: f32, n: usize, inputs: usize) -> Coordinates {
    let ratio = (0..32).fold(2.0_f64, |ratio, _| (1.0 + ratio).powf(1.0 / (inputs + 1) as f64));
    std::array::from_fn(|axis| match axis {
        0 => parameter,
        _ if axis <= inputs => (1.1 * (2.0 * (0.5 + n as f64 / ratio.powi(axis as i32)).fract() - 1.0)) as f32,
        _ => 0.0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Architecture, Choices, Recipe};

    #[test]
    fn slices_are_even_and_the_unseen_points_miss_them() {
        for (recipe, count) in [(Recipe::Classic, 13), (Recipe::Standard, 25)] {
            let training = Choices::of(recipe).training(&Architecture::classic());
            let mut parameters: Vec<f32> = slice_coordinates(&training, 0).iter().map(|slice| slice[0]).collect();
            assert_eq!(parameters[0], if recipe == Recipe::Classic { -1.0 } else { 0.0 });
            parameters.sort_by(f32::total_cmp);
            let gap = 2.0 / (count - 1) as f32;
            assert_eq!(parameters.len(), count);
            assert!(parameters.iter().zip(0..).all(|(t, n)| (t + 1.0 - n as f32 * gap).abs() < 1e-6));
            for unseen in unseen_coordinates(&training, 0) {
                assert!(parameters.iter().all(|t| (t - unseen[0]).abs() > 0.49 * gap));
            }
        }
    }
}
