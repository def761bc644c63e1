//! The one training loop: which updates come next, and what the losses say. It needs no device, and every command
//! that trains goes through it.

use crate::nn::{Losses, Progress, Run};
use crate::plan::{Loss, Training};

const HISTORY_POINTS: usize = 1024;
/// The `l2` gradient of a larger error overflows Adam's second moment, after which the weights never move again.
const LARGEST_L2_LOSS: f64 = 1e30;

/// The losses after `step` updates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub step: u64,
    pub losses: Losses,
}

/// The updates that some losses were measured after.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    /// As in `TrainingLoop`.
    restarts: u64,
    /// The step before the first of them, and after the last.
    pub from: u64,
    to: u64,
}

pub struct TrainingLoop {
    training: Training,
    /// `None` for the user's own.
    loss: Option<Loss>,
    /// Whether a plateau is one of the relative error.
    pub watches_relative: bool,
    pub progress: Progress,
    pub history: Vec<Point>,
    /// The updates left of an explicit count.
    count: u64,
    /// The step at which the script's `steps` end.
    last_step: Option<u64>,
    /// How often the weights were replaced. That makes the losses of updates in flight worthless.
    restarts: u64,
    /// Once the fit has diverged, the last step at which it had not.
    diverged_after: Option<u64>,
    /// The batch of the last update.
    pub last_batch: u32,
}

impl TrainingLoop {
    pub fn new(training: Training, loss: Option<Loss>, last_step: Option<u64>) -> Self {
        let mut new = Self {
            training,
            loss,
            watches_relative: loss.is_some_and(Loss::is_relative),
            progress: Progress::default(),
            history: Vec::new(),
            count: 0,
            last_step,
            restarts: 0,
            diverged_after: None,
            last_batch: training.batch,
        };
        new.set_count(None);
        new
    }

    pub fn step(&self) -> u64 {
        self.progress.step
    }

    /// It changes whenever the weights do.
    pub fn version(&self) -> (u64, u64) {
        (self.restarts, self.step())
    }

    pub fn count_left(&self) -> u64 {
        self.count
    }

    pub fn is_diverged(&self) -> bool {
        self.diverged_after.is_some()
    }

    /// Whether the fit had not yet diverged at `step`, as far as the losses have come in.
    pub fn was_sound_at(&self, step: u64) -> bool {
        self.diverged_after.is_none_or(|last| step <= last)
    }

    /// The latest losses. A fit that has diverged has none.
    pub fn losses(&self) -> Option<Losses> {
        self.history.last().filter(|_| !self.is_diverged()).map(|point| point.losses)
    }

    fn steps_left(&self) -> Option<u64> {
        self.last_step.map(|last| last.saturating_sub(self.step()))
    }

    /// Whether it trains no more without a command, even if the teacher changes.
    pub fn has_stopped(&self) -> bool {
        self.count == 0 && (self.is_diverged() || self.steps_left() == Some(0))
    }

    /// Whether it has updates to make now.
    pub fn has_work(&self) -> bool {
        self.count > 0 || !self.has_stopped() && !self.progress.converged
    }

    /// Asks for exactly `count` more updates, or ends such a request.
    pub fn set_count(&mut self, count: Option<u64>) {
        self.count = count.unwrap_or(0);
        self.progress.plan(count.or(self.steps_left()).filter(|&left| left > 0));
    }

    /// Has a count that is under way end after `left` more updates.
    pub fn change_count(&mut self, left: u64) {
        self.count = left;
        self.progress.replan(left);
    }

    /// Takes up a fit that has converged, or has run the script's `steps`.
    pub fn go_on(&mut self) {
        if self.steps_left() == Some(0) {
            self.last_step = None;
        }
        self.progress.resume();
        self.set_count(None);
    }

    /// Call this when the weights are replaced.
    pub fn restart(&mut self, progress: Progress, history: Vec<Point>) {
        self.progress = progress;
        self.history = history;
        self.restarts += 1;
        self.diverged_after = None;
        self.set_count(None);
    }

    /// Up to `most` updates, drawn from the first `slices` slices. `None` where there are none to make.
    pub fn next_run(&mut self, batch: u32, slices: u32, most: u32) -> Option<Run> {
        let left = if self.count > 0 { self.count } else { self.steps_left().unwrap_or(u64::MAX) };
        if most == 0 || !self.has_work() {
            return None;
        }
        let run = self.progress.advance(&Training { batch, ..self.training }, slices, left.min(most.into()) as u32);
        self.count = self.count.saturating_sub(run.count.into());
        self.last_batch = batch;
        Some(run)
    }

    /// The last `updates` updates.
    pub fn stretch(&self, updates: u32) -> Stretch {
        Stretch { restarts: self.restarts, from: self.step() - u64::from(updates), to: self.step() }
    }

    pub fn is_current(&self, stretch: Stretch) -> bool {
        stretch.restarts == self.restarts
    }

    /// Takes in the losses after `stretch`. A plateau counts only where `is_pool_current`.
    /// Gives a message if they show that the fit has just diverged.
    pub fn observe(&mut self, stretch: Stretch, losses: Losses, is_pool_current: bool) -> Option<String> {
        if !self.is_current(stretch) || self.is_diverged() {
            return None;
        }
        // The losses are always squared errors, which say nothing against a fit that is trained on another loss.
        let overflows = self.loss == Some(Loss::L2) && losses.training > LARGEST_L2_LOSS;
        if overflows || !losses.training.is_finite() {
            self.diverged_after = Some(stretch.from);
            self.count = 0;
            let cure = if losses.training.is_finite() {
                "scale the teacher down, or use `loss: \"relative_l2\"`"
            } else {
                "lower `rate`"
            };
            return Some(format!(
                "the fit diverged by step {}: its loss is not finite; {cure}. In the console, `undo` has it as it was before",
                stretch.to
            ));
        }
        if is_pool_current {
            // One bright pixel, which the relative loss leaves unlearned, would hide all progress in the squared error.
            let watched = if self.watches_relative { losses.held_out_relative } else { losses.held_out };
            self.progress.observe(&self.training, watched as f32);
        }
        if self.history.len() == HISTORY_POINTS {
            self.history = self.history.iter().copied().step_by(2).collect();
        }
        self.history.push(Point { step: stretch.to, losses });
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Architecture, Choices, Recipe};

    fn training_loop(loss: Loss, last_step: Option<u64>) -> TrainingLoop {
        TrainingLoop::new(Choices::of(Recipe::Standard).training(&Architecture::classic()), Some(loss), last_step)
    }

    fn counts(state: &mut TrainingLoop, most: u32) -> Vec<u32> {
        std::iter::from_fn(|| state.next_run(256, 1, most)).map(|run| run.count).collect()
    }

    fn observe(state: &mut TrainingLoop, loss: f64) -> Option<String> {
        state.next_run(256, 1, 10);
        state.observe(state.stretch(10), Losses { training: loss, held_out: loss, held_out_relative: 0.1 }, true)
    }

    #[test]
    fn the_scripts_steps_end_the_loop_and_a_count_goes_past_them() {
        let mut state = training_loop(Loss::L2, Some(25));
        assert_eq!(counts(&mut state, 10), [10, 10, 5]);
        state.set_count(Some(12));
        assert_eq!(counts(&mut state, 10), [10, 2]);
        state.go_on();
        assert!(state.has_work() && state.step() == 37);
    }

    #[test]
    fn a_huge_error_is_divergence_only_under_the_loss_that_squares_it() {
        assert_eq!(observe(&mut training_loop(Loss::RelativeL2, None), 1e36), None);
        assert!(observe(&mut training_loop(Loss::RelativeL2, None), f64::NAN).unwrap().contains("`rate`"));
        let mut state = training_loop(Loss::L2, None);
        observe(&mut state, 0.1);
        assert!(observe(&mut state, 1e36).unwrap().contains("teacher"));
        assert!(state.has_stopped() && state.losses().is_none());
        assert_eq!([10, 11].map(|step| state.was_sound_at(step)), [true, false]);
    }

    #[test]
    fn losses_from_before_a_restart_are_dropped() {
        let mut state = training_loop(Loss::L2, None);
        state.next_run(256, 1, 10);
        let stretch = state.stretch(10);
        state.restart(Progress::default(), Vec::new());
        let losses = Losses { training: f64::NAN, held_out: f64::NAN, held_out_relative: f64::NAN };
        assert!(state.observe(stretch, losses, true).is_none() && !state.is_diverged());
    }
}
