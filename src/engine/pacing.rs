//! How much sampling and training fits a frame.

use crate::gpu::{Span, Timings, Tuning};
use crate::plan::Size;

/// Updates in a frame where time must not decide: in an export, and before the first measurement.
pub const FIXED_UPDATES: u32 = 8;
/// Training may take as long as the rest of the frame, within these bounds in seconds.
const LEAST_SECONDS: f64 = 0.008;
const MOST_SECONDS: f64 = 0.05;
/// A scene or a ray march that calls a fit can take a software driver far longer, and must not starve its learner.
const MOST_SECONDS_FOR_CALLED_FITS: f64 = 0.25;
/// A fit's own view is drawn with fewer pixels while it takes longer than this.
const VIEW_SECONDS: f64 = 0.12;
const COARSEST_VIEW: u32 = 8;
/// The share of the display's interval that is planned for. The rest is for scoring, the window and other programs.
const FILL: f64 = 0.9;
/// The share of a learner's time that goes to stale slices, and the most of those in a frame.
const SAMPLING_SHARE: f64 = 0.6;
const MOST_SLICES: usize = 64;
const MOST_UPDATES: u32 = 20_000;
/// Scoring, the window and other programs can hold up a frame for this long without a timestamp to show for it.
const MOST_UNTIMED_SECONDS: f64 = 0.1;

/// The seconds of a long wait for a frame that its timestamps do not account for. Learners take them as their own.
pub fn unexplained_seconds(timings: &Timings, waited: f64) -> f64 {
    let untimed = waited - timings.total(|_| true);
    if untimed > MOST_UNTIMED_SECONDS { untimed } else { 0.0 }
}

/// The seconds that each of `at_work` learners may take of the next frame, given the timings of the last.
/// `are_pictures` is whether all of them learn targets.
pub fn seconds_per_learner(
    tuning: Tuning,
    interval: f64,
    last_frame: &Timings,
    at_work: usize,
    are_pictures: bool,
) -> f64 {
    let passes = last_frame.total(|span| match span {
        Span::Pass(_) => true,
        // Where frames are filled, slices come out of the learners' own time.
        Span::Teacher(_) | Span::Sampling(_) => !tuning.fills_frames,
        Span::Training(_) | Span::Scan | Span::Benchmark => false,
    });
    let sharers = if tuning.fills_frames { at_work.max(1) } else { 1 };
    let least = if are_pictures { 0.0 } else { passes.min(MOST_SECONDS_FOR_CALLED_FITS) / at_work.max(1) as f64 };
    (budget(tuning, interval, passes) / sharers as f64).max(least)
}

/// The seconds that the learners may take of a frame whose passes take `passes`, with `interval` between frames.
fn budget(tuning: Tuning, interval: f64, passes: f64) -> f64 {
    if !tuning.fills_frames {
        return passes.clamp(LEAST_SECONDS, MOST_SECONDS);
    }
    // Passes that take over half of the interval cost the display's rate, and not the learners' half of the device.
    (FILL * interval - passes).max(passes.min(MOST_SECONDS))
}

/// By how much the sides of the fits' own views are divided, so that a slow one does not hold up the session.
#[derive(Clone, Copy)]
pub struct ViewDivisor(u32);

impl ViewDivisor {
    pub const WHOLE: Self = Self(1);

    pub fn apply(self, size: Size) -> Size {
        size.map(|side| side.div_ceil(self.0))
    }

    /// The divisor after views that took `seconds` with this one. It falls only with room to spare, so it does not flicker.
    pub fn after(self, seconds: f64) -> Self {
        let within = |allowed: f64| (f64::from(self.0) * (seconds / allowed).sqrt()).ceil() as u32;
        let divisor =
            if seconds > VIEW_SECONDS { within(VIEW_SECONDS) } else { within(0.6 * VIEW_SECONDS).min(self.0) };
        Self(divisor.clamp(1, COARSEST_VIEW))
    }
}

#[derive(Clone, Copy)]
struct UpdateCost {
    batch: u32,
    seconds: f64,
}

/// What a learner's work has been seen to cost.
#[derive(Default)]
pub struct Costs {
    /// What autotuning found.
    tuned: Option<UpdateCost>,
    /// What the last frame took, and how many updates it had.
    measured: Option<(UpdateCost, u32)>,
    /// The time to render the teacher for a slice and to pick its samples.
    pub slice_seconds: Option<f64>,
    /// Whether the device's clock has failed to time updates, so that the host waits for them and times them itself.
    pub uses_host_clock: bool,
}

impl Costs {
    pub fn note_tuned(&mut self, batch: u32, seconds: f64) {
        self.tuned = Some(UpdateCost { batch, seconds });
        self.measured = None;
    }

    pub fn note_measured(&mut self, batch: u32, updates: u32, seconds: f64) {
        self.measured = Some((UpdateCost { batch, seconds: seconds / f64::from(updates) }, updates));
    }

    pub fn updates_within(&self, batch: u32, seconds: f64) -> u32 {
        let tuned = self.tuned.filter(|cost| cost.batch >= batch).map(|cost| (seconds / cost.seconds) as u32);
        let updates = match self.measured.filter(|(cost, _)| cost.batch == batch) {
            // A short frame says little of a long one, so beyond what autotuning found, the count grows by steps.
            Some((cost, last)) => ((seconds / cost.seconds) as u32).min(tuned.unwrap_or(0).max(4 * last)),
            None => tuned.unwrap_or(FIXED_UPDATES),
        };
        updates.clamp(1, MOST_UPDATES)
    }

    /// The same for an explicit count. A software driver's frames cost so much that they had better be long.
    pub fn counted_updates(&self, tuning: Tuning, batch: u32, seconds: f64) -> u32 {
        self.updates_within(batch, if tuning.fills_frames { seconds } else { MOST_SECONDS })
    }

    /// How many of the `stale` slices to fill, and the seconds that are then left for training.
    pub fn slices_within(&self, tuning: Tuning, stale: usize, seconds: f64) -> (usize, f64) {
        let is_paced = tuning.fills_frames && !self.uses_host_clock;
        let Some(each) = self.slice_seconds.filter(|_| is_paced) else { return (stale.min(1), seconds) };
        let slices = ((SAMPLING_SHARE * seconds / each) as usize).clamp(1, MOST_SLICES).min(stale);
        (slices, (seconds - slices as f64 * each).max((1.0 - SAMPLING_SHARE) * seconds))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_fills_the_displays_interval_with_slices_and_then_updates() {
        let seconds = budget(Tuning::GPU, 0.01, 0.001);
        assert!((seconds - 0.008).abs() < 1e-9 && budget(Tuning::GPU, 0.01, 0.03) == 0.03);
        let mut costs = Costs { slice_seconds: Some(0.001), ..Costs::default() };
        costs.note_tuned(4096, 1e-5);
        let (slices, left) = costs.slices_within(Tuning::GPU, 25, seconds);
        assert_eq!((slices, costs.updates_within(4096, left + 1e-9)), (4, 400));
        assert_eq!(costs.slices_within(Tuning::GPU, 0, seconds), (0, seconds));
        assert_eq!(costs.slices_within(Tuning::SOFTWARE, 25, seconds), (1, seconds));
    }

    #[test]
    fn the_learners_share_what_the_passes_leave() {
        let last_frame = Timings(vec![(Span::Pass(0), 0.001), (Span::Teacher(1), 0.002), (Span::Training(1), 0.005)]);
        assert!((seconds_per_learner(Tuning::GPU, 0.01, &last_frame, 2, true) - 0.004).abs() < 1e-9);
    }

    #[test]
    fn timestamps_that_are_far_too_short_do_not_let_frames_grow() {
        let timings = Timings(vec![(Span::Training(0), 1e-7)]);
        let update_seconds = 1e-3;
        let mut costs = Costs::default();
        let mut longest: f64 = 0.0;
        for _ in 0..50 {
            let updates = costs.updates_within(256, 0.015);
            let waited = f64::from(updates) * update_seconds;
            costs.note_measured(256, updates, 1e-7 + unexplained_seconds(&timings, waited));
            longest = longest.max(waited);
        }
        assert!(longest <= 4.0 * MOST_UNTIMED_SECONDS, "{longest}");
        assert_eq!(unexplained_seconds(&Timings(vec![(Span::Pass(0), 2.0)]), 2.05), 0.0);
    }

    #[test]
    fn a_slow_view_gets_coarser_and_comes_back() {
        let coarse = ViewDivisor::WHOLE.after(1.0);
        assert_eq!(coarse.apply([640, 360]), [214, 120]);
        assert_eq!([1.0 / 9.0, 0.05, 0.001].map(|seconds| coarse.after(seconds).0), [3, 3, 1]);
    }

    #[test]
    fn a_measurement_counts_only_for_its_own_batch() {
        let mut costs = Costs::default();
        costs.note_measured(256, 100, 1e-4);
        assert_eq!([256, 4096].map(|batch| costs.updates_within(batch, 0.1)), [400, FIXED_UPDATES]);
    }
}
