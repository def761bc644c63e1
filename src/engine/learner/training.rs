//! How much a learner trains in a frame, and what it makes of the frame's statistics.

use std::sync::Arc;
use std::time::Instant;

use super::{Count, Learner, MANY_REJECTED, Point};
use crate::diagnostic::Result;
use crate::engine::renderer::Renderer;
use crate::engine::{Notice, Order};
use crate::gpu::{Buffer, Commands};
use crate::train::{Losses, Rejections};

pub const TRAINING_SPAN: &str = "training";
/// Updates in a frame where time must not decide: in an export, and before the first measurement.
const FIXED_UPDATES: u32 = 8;
/// Training takes as long as the rest of the frame, within these bounds in seconds.
const BUDGET: (f64, f64) = (0.008, 0.05);
const SCORED_SAMPLES: u32 = 4096;
const HISTORY_POINTS: usize = 1024;

/// How much the learners train in a frame. An explicit count goes on at any pace but `Rest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Rest,
    /// Nothing but explicit counts.
    Counts,
    /// As much as fits the frame's time, unless the script says.
    Live,
    /// The same each time, on a full pool.
    Fixed,
}

/// What a frame will tell once it is done.
pub struct Statistics {
    epoch: u64,
    step: u64,
    updates: u32,
    host_seconds: f64,
    losses: Option<Arc<Buffer>>,
    rejections: Option<Arc<Buffer>>,
}

impl Learner {
    /// The updates that the script's `steps` still allows.
    fn steps_left(&self) -> Option<u64> {
        self.learn.steps.map(|steps| u64::from(steps).saturating_sub(self.progress.step))
    }

    /// Whether it would train no more of its own accord.
    pub fn is_finished(&self) -> bool {
        self.progress.converged || self.diverged || self.steps_left() == Some(0)
    }

    /// Asks for exactly `count` more updates, or ends such a request.
    pub fn set_count(&mut self, count: Option<u64>) {
        self.count = count.filter(|&left| left > 0).map(|left| Count { left, owed: None });
        self.progress.plan(count.or(self.steps_left()).filter(|&left| left > 0));
    }

    /// Takes up a fit that has converged or has run the script's `steps`.
    pub fn go_on(&mut self) {
        if self.steps_left() == Some(0) {
            self.learn.steps = None;
        }
        self.progress.resume();
        self.set_count(None);
    }

    pub fn count_left(&self) -> u64 {
        self.count.as_ref().map_or(0, |count| count.left)
    }

    fn updates_within(&self, seconds: f64) -> u32 {
        self.speed.map_or(FIXED_UPDATES, |(last, each)| ((seconds / each) as u32).clamp(1, (4 * last).min(2000)))
    }

    /// Samples and trains for one frame. `other_seconds` is what the rest of the last frame took.
    pub fn work(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        order: Order,
        other_seconds: f64,
        notices: &mut Vec<Notice>,
    ) -> Result<Option<Statistics>> {
        if order.pace == Pace::Rest || order.pace == Pace::Counts && self.count.is_none() {
            return Ok(None);
        }
        let asked = renderer.iterations(self.pass, order.moment)?;
        if self.count.is_none() && (asked == Some(0) || self.diverged || self.steps_left() == Some(0)) {
            return Ok(None);
        }
        let thorough = self.count.as_ref().is_some_and(|count| count.owed.is_none());
        if self.sampler.survey(renderer, order.moment, thorough)? {
            self.progress.wake();
        }
        if self.sampler.became_restless() {
            let message = "the teacher changes in every frame, and a fit cannot follow feedback or unmapped time; \
                to learn an animation, give `learn` a span such as `time: [0, 4]`";
            notices.push(Notice::Problem(self.site.warning(message)));
        }
        let stale = self.sampler.stale_slices();
        if order.pace == Pace::Fixed && self.sampler.pool.filled() == 0 {
            self.sampler.refresh_all(commands, renderer, order.moment, || {})?;
        }
        self.sampler.refresh_one(commands, renderer, order.moment)?;
        let finished_filling = stale > 0 && self.sampler.stale_slices() == 0;
        let updates = match (self.updates_within(BUDGET.1), &mut self.count) {
            (most, Some(count)) => {
                let owed = count.owed.get_or_insert(stale);
                *owed = owed.saturating_sub(1);
                if *owed > 0 { 0 } else { count.left.min(most.into()) as u32 }
            }
            _ if self.progress.converged => 0,
            _ => {
                let own = if order.pace == Pace::Fixed {
                    FIXED_UPDATES
                } else {
                    self.updates_within(other_seconds.clamp(BUDGET.0, BUDGET.1))
                };
                u64::from(asked.unwrap_or(own)).min(self.steps_left().unwrap_or(u64::MAX)) as u32
            }
        };
        if updates == 0 && !finished_filling {
            return Ok(None);
        }
        let (began, was_converged) = (Instant::now(), self.progress.converged);
        self.train(commands, renderer, updates)?;
        if self.progress.converged && !was_converged {
            let note = format!(
                "`{}` has converged after {} updates, and rests until its teacher changes",
                self.name, self.progress.step
            );
            notices.push(Notice::Note(note));
        }
        Ok(Some(Statistics {
            epoch: self.epoch,
            step: self.progress.step,
            updates,
            host_seconds: began.elapsed().as_secs_f64(),
            losses: (updates > 0)
                .then(|| self.scorer.score(commands, &self.published, &self.sampler.pool, SCORED_SAMPLES))
                .transpose()?,
            rejections: finished_filling.then(|| self.sampler.pool.read_rejections(commands)).transpose()?,
        }))
    }

    fn span(&self) -> String {
        format!("{TRAINING_SPAN} {}", self.name)
    }

    fn train(&mut self, commands: &mut Commands, renderer: &mut Renderer, updates: u32) -> Result<()> {
        if updates == 0 {
            return Ok(());
        }
        let batch: Vec<_> =
            (0..updates).map(|_| self.progress.advance(&self.training, self.sampler.pool.filled())).collect();
        commands.timed(&self.span(), |commands| self.trainer.update(commands, &self.sampler.pool, &batch))?;
        self.count = self
            .count
            .take()
            .map(|count| Count { left: count.left - u64::from(updates), ..count })
            .filter(|count| count.left > 0);
        self.publish(commands, renderer)
    }

    pub fn absorb(&mut self, statistics: Statistics, timings: &[(String, f64)], notices: &mut Vec<Notice>) {
        if let Some(counts) = &statistics.rejections {
            let (before, now) = (self.rejections.describe(), Rejections::read(counts, self.training.per_slice));
            self.rejections = now;
            if now.not_finite + now.not_opaque > MANY_REJECTED && now.describe() != before {
                notices.push(Notice::Problem(self.site.warning(now.describe())));
            }
        }
        let Some(sums) = statistics.losses else { return };
        let on_device = timings.iter().find(|(name, _)| *name == self.span()).map(|(_, seconds)| *seconds);
        self.speed = on_device
            .map(|seconds| (statistics.updates, seconds.max(statistics.host_seconds) / f64::from(statistics.updates)));
        let Some(losses) = Losses::read(&sums).filter(|_| statistics.epoch == self.epoch) else { return };
        if !losses.training.is_finite() {
            if !std::mem::replace(&mut self.diverged, true) {
                let message = format!(
                    "the fit diverged by step {}: its loss is not finite; lower `rate`, then `reset` or `undo`",
                    statistics.step
                );
                notices.push(Notice::Problem(self.site.warning(message)));
            }
            return;
        }
        if self.sampler.stale_slices() == 0 {
            self.progress.observe(&self.training, losses.held_out as f32);
        }
        if self.history.len() == HISTORY_POINTS {
            self.history = self.history.iter().copied().step_by(2).collect();
        }
        self.history.push(Point { step: statistics.step, losses });
    }
}
