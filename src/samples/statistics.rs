//! What filling a pool finds out about the teacher: the pixels that it had to reject, and how large the values are.

use super::Samples;
use crate::plan::Loss;

/// Pixels are counted above each of these magnitudes, as in `shaders/samples/picture.comp`.
const LEVELS: [f32; 3] = [4.0, 64.0, 1024.0];
/// All but this share of the pixels are typical.
const OUTLIER_SHARE: f64 = 0.1;
/// A value this many times the typical one counts as much, in the squared error, as thousands of others.
const OUTLIER_RATIO: f32 = 64.0;
const LARGEST_F16: f32 = 65_504.0;
/// The share of rejected pixels above which the user is told.
const MANY_REJECTED: f64 = 0.05;

/// `Counts` in `shaders/samples/picture.comp`. The counts are of the first pixel that was tried for each row.
#[repr(C)]
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
pub(super) struct SliceCounts {
    not_finite: u32,
    not_opaque: u32,
    above: [u32; LEVELS.len()],
    /// The largest magnitude among the training rows, or 0 if that is below the first level.
    peak: f32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TeacherStatistics {
    /// These two are shares of the pixels that were tried.
    not_finite: f64,
    not_opaque: f64,
    pub peak: f32,
    /// The lowest level that the typical pixels stay under, or else the peak.
    typical: f32,
}

impl TeacherStatistics {
    pub(super) fn from_counts(slices: &[SliceCounts], per_slice: u32) -> Self {
        let rows = slices.len() as f64 * f64::from(per_slice);
        let share = |count: &dyn Fn(&SliceCounts) -> u32| slices.iter().map(count).map(f64::from).sum::<f64>() / rows;
        let peak = slices.iter().map(|slice| slice.peak).fold(0.0, f32::max);
        let typical = (0..LEVELS.len()).find(|&level| share(&|slice| slice.above[level]) <= OUTLIER_SHARE);
        Self {
            not_finite: share(&|slice| slice.not_finite),
            not_opaque: share(&|slice| slice.not_opaque),
            peak,
            typical: typical.map_or(peak, |level| LEVELS[level]),
        }
    }

    /// For samples on the host, whose rejected pixels are no longer known.
    pub fn of_samples(samples: &Samples) -> Self {
        let count_slice = |slice: u32| {
            let mut counts = SliceCounts::default();
            for entry in 0..samples.shape.per_slice {
                let magnitude = samples.row(slice, entry).outputs.iter().map(|value| value.abs()).fold(0.0, f32::max);
                counts.peak = counts.peak.max(magnitude);
                for (above, level) in counts.above.iter_mut().zip(LEVELS) {
                    *above += u32::from(magnitude > level);
                }
            }
            counts
        };
        let slices: Vec<SliceCounts> = (0..samples.shape.slices).map(count_slice).collect();
        Self::from_counts(&slices, samples.shape.per_slice)
    }

    /// An `rgba16f` teacher may be clamped to the largest value, so reaching that counts.
    pub fn exceeds_f16(&self) -> bool {
        self.peak >= LARGEST_F16
    }

    pub fn rejects_all(&self) -> bool {
        self.not_finite + self.not_opaque > 0.9999
    }

    /// `None` where few pixels were rejected.
    pub fn rejection_warning(&self) -> Option<String> {
        let reasons = [
            (self.not_opaque, "have an alpha other than 1 (write 1, or draw with `opaque: true`)"),
            (
                self.not_finite,
                "are NaN or infinite (look for a division by zero, or `sqrt` and `pow` of a negative number)",
            ),
        ];
        let found = reasons.iter().filter(|(share, _)| *share >= 0.005);
        let found: Vec<String> = found.map(|(share, why)| format!("{:.0}% {why}", 100.0 * share)).collect();
        let are_many = self.not_finite + self.not_opaque > MANY_REJECTED;
        are_many.then(|| format!("the teacher's pixels are rejected as samples: {}", found.join("; ")))
    }

    /// `None` where the values suit a fit. `loss` is `None` for the user's own.
    pub fn range_warning(&self, loss: Option<Loss>) -> Option<String> {
        let Self { peak, typical, .. } = *self;
        let mut problems = Vec::new();
        if loss == Some(Loss::L2) && peak > OUTLIER_RATIO * typical {
            problems.push(format!(
                "most of it is under {typical}, so a few pixels take over the `l2` loss and ruin the fit; \
                use `loss: \"relative_l2\"`, or clamp the teacher"
            ));
        }
        if self.exceeds_f16() {
            let why =
                "a fit is kept in 16-bit floats, which end at 65,504; scale the teacher down, or learn its logarithm";
            problems.push(why.into());
        }
        (!problems.is_empty()).then(|| format!("the teacher reaches {peak:.1e}, but {}", problems.join(". Also, ")))
    }
}
