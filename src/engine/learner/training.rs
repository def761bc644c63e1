//! How much a learner trains in a frame, and what it makes of the frame's statistics.

use std::sync::Arc;
use std::time::Instant;

use super::pacing::{self, FIXED_UPDATES};
use super::{Count, Learner, MANY_REJECTED, Point};
use crate::diagnostic::Result;
use crate::engine::renderer::Renderer;
use crate::engine::sampler::SLICE_SPANS;
use crate::engine::{Notice, Order};
use crate::gpu::{Buffer, Commands, Tuning};
use crate::nn::Losses;
use crate::plan::Training;
use crate::samples::picture::Rejections;

const TRAINING_SPAN: &str = "training";
/// How many slices' worth of held-out samples are scored in each frame.
const SCORED_SLICES: u32 = 4;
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
    batch: u32,
    updates: u32,
    slices: usize,
    host_seconds: f64,
    losses: Option<Arc<Buffer>>,
    rejections: Option<Arc<Buffer>>,
}

/// The seconds that each learner at work may take of the next frame, given the `timings` of the last.
pub fn share_of_frame(tuning: Tuning, learners: &[Learner], interval: f64, timings: &[(String, f64)]) -> f64 {
    // Where frames are filled, slices come out of the learners' own time.
    let is_theirs = |name: &str| name.starts_with(TRAINING_SPAN) || tuning.fills_frames && SLICE_SPANS.contains(&name);
    let passes = timings.iter().filter(|(name, _)| !is_theirs(name)).map(|(_, seconds)| seconds).sum();
    let at_work = learners.iter().filter(|learner| tuning.fills_frames && !learner.is_finished()).count();
    pacing::budget(tuning, interval, passes) / at_work.max(1) as f64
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

    /// Samples and trains for one frame. It has `seconds` for that.
    pub fn work(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        order: Order,
        seconds: f64,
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
        if order.pace == Pace::Fixed && self.sampler.source.pool.filled() == 0 {
            self.sampler.refresh_all(commands, renderer, order.moment, || {})?;
        }
        let tuning = commands.gpu().info().tuning;
        let (slices, seconds) = match order.pace {
            Pace::Fixed => (1, seconds),
            _ => self.costs.slices_within(tuning, stale, seconds),
        };
        for _ in 0..slices {
            self.sampler.refresh_one(commands, renderer, order.moment)?;
        }
        let finished_filling = stale > 0 && self.sampler.stale_slices() == 0;
        let batch = self.batch();
        let updates = match &mut self.count {
            Some(count) => {
                let owed = count.owed.get_or_insert(stale);
                *owed = owed.saturating_sub(slices.max(1));
                let most = self.costs.counted_updates(tuning, batch, seconds).min(order.most_updates);
                if *owed > 0 { 0 } else { count.left.min(most.into()) as u32 }
            }
            None if self.progress.converged => 0,
            None => {
                let own =
                    if order.pace == Pace::Fixed { FIXED_UPDATES } else { self.costs.updates_within(batch, seconds) };
                u64::from(asked.unwrap_or(own)).min(self.steps_left().unwrap_or(u64::MAX)) as u32
            }
        };
        if updates == 0 && stale == 0 {
            return Ok(None);
        }
        let (began, was_converged) = (Instant::now(), self.progress.converged);
        let updates = self.train(commands, renderer, batch, updates)?;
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
            batch,
            updates,
            slices: stale - self.sampler.stale_slices(),
            host_seconds: began.elapsed().as_secs_f64(),
            losses: (updates > 0)
                .then(|| self.scorer.score(commands, &self.sampler.source.pool, SCORED_SLICES))
                .transpose()?,
            rejections: finished_filling.then(|| self.sampler.source.read_rejections(commands)).transpose()?,
        }))
    }

    fn span(&self) -> String {
        format!("{TRAINING_SPAN} {}", self.name)
    }

    /// Makes up to `most` updates, and gives their number.
    fn train(&mut self, commands: &mut Commands, renderer: &mut Renderer, batch: u32, most: u32) -> Result<u32> {
        if most == 0 {
            return Ok(0);
        }
        let pool = &self.sampler.source.pool;
        let run = self.progress.advance(&Training { batch, ..self.desc.training }, pool.filled(), most);
        commands.timed(&self.span(), |commands| self.trainer.update(commands, pool, &run))?;
        self.last_batch = batch;
        self.count = self
            .count
            .take()
            .map(|count| Count { left: count.left - u64::from(run.count), ..count })
            .filter(|count| count.left > 0);
        self.publish(commands, renderer).map(|()| run.count)
    }

    pub fn absorb(&mut self, statistics: Statistics, timings: &[(String, f64)], notices: &mut Vec<Notice>) {
        if let Some(counts) = &statistics.rejections {
            let (before, now) = (self.rejections.describe(), Rejections::read(counts, self.desc.training.per_slice));
            self.rejections = now;
            if now.not_finite + now.not_opaque > MANY_REJECTED && now.describe() != before {
                notices.push(Notice::Problem(self.site.warning(now.describe())));
            }
        }
        let sampling: f64 =
            timings.iter().filter(|(name, _)| SLICE_SPANS.contains(&&**name)).map(|(_, time)| time).sum();
        if statistics.slices > 0 && sampling > 0.0 {
            self.costs.slice_seconds = Some(sampling / statistics.slices as f64);
        }
        let Some(sums) = statistics.losses else { return };
        if let Some((_, seconds)) = timings.iter().find(|(name, _)| *name == self.span()) {
            self.costs.note_measured(statistics.batch, statistics.updates, seconds.max(statistics.host_seconds));
        }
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
            self.progress.observe(&self.desc.training, losses.held_out as f32);
        }
        if self.history.len() == HISTORY_POINTS {
            self.history = self.history.iter().copied().step_by(2).collect();
        }
        self.history.push(Point { step: statistics.step, losses });
    }
}
