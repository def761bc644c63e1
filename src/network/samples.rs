//! The pool of teacher samples, and where its slices lie.

use super::{Point, Update, hash};
use crate::plan::{Coordinates, Training};

pub const HELD_OUT_PER_SLICE: u32 = 1024;

/// The same bytes on the host, on the device and in a capture.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Sample {
    pub xy: [f32; 2],
    pub rgb: [f32; 3],
    /// Multiplies its loss. 0 where no usable pixel was found.
    pub weight: f32,
}

/// For each slice, `per_slice` training samples and then `HELD_OUT_PER_SLICE` held-out ones.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Samples {
    pub slices: Vec<Coordinates>,
    pub per_slice: u32,
    pub samples: Vec<Sample>,
}

impl Samples {
    pub fn stride(&self) -> usize {
        (self.per_slice + HELD_OUT_PER_SLICE) as usize
    }

    /// Entry `index` of an update's batch. `shaders/learn/samples.glsl` has its twin.
    #[inline]
    pub fn pick(&self, update: &Update, index: u32) -> (Point, &Sample) {
        let slice = (update.first_slice + index * update.slice_step) % update.slices;
        let entry = hash(update.key.wrapping_add(index)) % self.per_slice;
        let sample = &self.samples[slice as usize * self.stride() + entry as usize];
        (Point::new(sample.xy, self.slices[slice as usize]), sample)
    }

    pub fn of_each_slice(&self, part: std::ops::Range<usize>) -> impl Iterator<Item = (Point, &Sample)> {
        self.samples.chunks(self.stride()).zip(&self.slices).flat_map(move |(slice, &coordinates)| {
            slice[part.clone()].iter().map(move |sample| (Point::new(sample.xy, coordinates), sample))
        })
    }
}

/// The slices in the order in which they are filled.
pub fn slice_coordinates(training: &Training, inputs: usize) -> Vec<Coordinates> {
    let count = training.slices as usize;
    let even = |n: usize| if count == 1 { 0.0 } else { (2.0 * n as f64 / (count - 1) as f64 - 1.0) as f32 };
    let mut order: Vec<usize> = (0..count).collect();
    if !training.is_classic() {
        // Farthest first, so that a pool that is still filling already spans the range.
        order.swap(0, count / 2);
        let mut nearest = vec![usize::MAX; count];
        for placed in 1..count {
            (0..count).for_each(|n| nearest[n] = nearest[n].min(n.abs_diff(order[placed - 1])));
            let farthest = (placed..count).max_by_key(|&at| nearest[order[at]]).unwrap_or(placed);
            order.swap(placed, farthest);
        }
    }
    // Stretched a little, so that the ends of each range, where sliders are often left, get samples.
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
