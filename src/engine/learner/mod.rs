//! One learner of a running sketch: how much it trains in a frame, and what it knows of its fit.

use std::sync::Arc;
use std::time::Instant;

use super::renderer::Renderer;
use super::sampler::Sampler;
use super::{Context, Notice, Order};
use crate::diagnostic::{Diagnostic, Result, Site, bail};
use crate::fit::{Capture, Fit, Origin};
use crate::gpu::{Buffer, Commands};
use crate::network::{Checkpoint, Network, Progress, slice_coordinates};
use crate::plan::{Backend, Learn, Moment, PassKind, Resource, Training, fingerprint};
use crate::sketch::{Hooks, Loaded};
use crate::train::{Comparer, Course, LoopCount, Losses, Pool, Rejections, Scorer, Trainer};

pub(super) const TRAINING_SPAN: &str = "training";
pub(super) const SAMPLING_SPAN: &str = "sampling";
/// Updates in a frame where time must not decide: in an export, and before the first measurement.
const FIXED_UPDATES: u32 = 8;
/// Training takes as long as the rest of the frame, within these bounds in seconds.
const BUDGET: (f64, f64) = (0.008, 0.05);
const SCORED_SAMPLES: u32 = 4096;
/// The share of refused pixels above which the user is told.
const MANY_REJECTED: f64 = 0.05;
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

/// The losses after `step` updates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub step: u64,
    pub losses: Losses,
}

/// What a frame will tell once it is done.
pub(super) struct Statistics {
    epoch: u64,
    step: u64,
    updates: u32,
    host_seconds: f64,
    losses: Option<Arc<Buffer>>,
    rejections: Option<Arc<Buffer>>,
}

/// A learner's state on the host.
#[derive(Clone)]
pub struct Snapshot {
    pub name: String,
    pub fit: Arc<Fit>,
    checkpoint: Checkpoint,
    progress: Progress,
    history: Vec<Point>,
}

/// An explicit number of updates.
struct Count {
    left: u64,
    /// The slices to refresh before the first of them, so that the result does not depend on timing.
    owed: Option<usize>,
}

pub struct Learner {
    pub pass: usize,
    pub name: String,
    pub learn: Learn,
    pub network: Network,
    pub training: Training,
    pub progress: Progress,
    pub history: Vec<Point>,
    pub rejections: Rejections,
    pub(super) sampler: Sampler,
    pub(super) comparer: Comparer,
    site: Site,
    origin: Origin,
    trainer: Box<dyn Trainer>,
    scorer: Scorer,
    published: Arc<Buffer>,
    count: Option<Count>,
    /// Changes when the weights are replaced, which makes statistics on their way worthless.
    epoch: u64,
    /// The updates of the last measured frame, and the seconds that each took.
    speed: Option<(u32, f64)>,
    diverged: bool,
}

impl Learner {
    pub(super) fn new(context: &Context, renderer: &Renderer, pass: usize) -> Result<Self> {
        Self::with_pool(context, renderer, pass, None)
    }

    /// `per_slice` takes the place of the recipe's number of samples.
    pub(super) fn with_pool(
        context: &Context,
        renderer: &Renderer,
        pass: usize,
        per_slice: Option<u32>,
    ) -> Result<Self> {
        let (declared, workshop) = (&renderer.sketch.plan.passes[pass], &context.workshop);
        let (PassKind::Learn(learn), Loaded::Learn(teaching)) = (&declared.kind, &renderer.sketch.passes[pass]) else {
            bail!("`{}` is not a learner", declared.name)
        };
        let per_slice = per_slice.unwrap_or(teaching.training.per_slice);
        let (network, training) = (&teaching.network, &Training { per_slice, ..teaching.training });
        // The old sketch's learner goes on using this buffer until the new one is in place, and only then is it filled.
        let storage =
            |bytes: u64| context.assets.shared(("samples", &declared.name, bytes), || workshop.gpu.buffer(bytes));
        let pool = Pool::new(workshop, training, slice_coordinates(training, network.architecture.inputs), storage)?;
        let hooks = teaching.hooks.as_ref();
        let count_in = |hooks: &Hooks| {
            let flags = renderer.store.get(Resource::LoopFlags)?.object.buffer()?.clone();
            Ok(LoopCount { lines: hooks.lines.clone(), budget: hooks.loop_budget, flags, word: pass as u32 })
        };
        let loop_count = hooks.filter(|hooks| !hooks.lines.is_empty()).map(count_in).transpose()?;
        let course = Course { network, training, custom: hooks.map(|it| &it.custom), loop_count: loop_count.as_ref() };
        let mut learner = Self {
            pass,
            name: declared.name.clone(),
            learn: learn.clone(),
            network: network.clone(),
            training: *training,
            progress: Progress::default(),
            history: Vec::new(),
            rejections: Rejections::default(),
            sampler: Sampler::new(pool, pass, Resource::Target(learn.teacher), learn.domain.clone()),
            comparer: Comparer::new(workshop)?,
            site: declared.site.clone(),
            origin: teaching.origin.clone(),
            trainer: workshop.trainer(learn.backend, course)?,
            scorer: Scorer::new(workshop, network)?,
            published: renderer.store.get(Resource::Weights(pass))?.object.buffer()?.clone(),
            count: None,
            epoch: 0,
            speed: None,
            diverged: false,
        };
        learner.set_count(None);
        Ok(learner)
    }

    pub fn backend(&self) -> Backend {
        self.trainer.backend()
    }

    pub fn slices(&self) -> (usize, usize) {
        (self.sampler.pool.slices.len() - self.sampler.stale_slices(), self.sampler.pool.slices.len())
    }

    pub(super) fn device_bytes(&self) -> u64 {
        self.sampler.pool.device_bytes() + self.trainer.device_bytes() + self.published.allocated_bytes()
    }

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
    pub(super) fn work(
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

    fn publish(&mut self, commands: &mut Commands, renderer: &mut Renderer) -> Result<()> {
        let held = renderer.store.get_mut(Resource::Weights(self.pass))?;
        held.content = fingerprint((held.content, Instant::now()));
        self.trainer.publish(commands, &self.published)
    }

    pub(super) fn absorb(&mut self, statistics: Statistics, timings: &[(String, f64)], notices: &mut Vec<Notice>) {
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
                    "the fit diverged by step {}: its loss is not finite; lower `rate`, or `reset`",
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

    fn restore(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        checkpoint: &Checkpoint,
        progress: Progress,
    ) -> Result<()> {
        self.trainer.restore(commands, checkpoint)?;
        (self.progress, self.epoch, self.diverged) = (progress, self.epoch + 1, false);
        self.history.clear();
        self.set_count(None);
        self.publish(commands, renderer)
    }

    /// Back to the seeded weights, with no history. The samples stay.
    pub fn reset(&mut self, commands: &mut Commands, renderer: &mut Renderer) -> Result<()> {
        self.restore(commands, renderer, &Checkpoint::seeded(&self.network, &self.training), Progress::default())
    }

    /// Waits for the device.
    pub(super) fn snapshot(&self, commands: &mut Commands) -> Result<Snapshot> {
        let (name, progress, history) = (self.name.clone(), self.progress, self.history.clone());
        Ok(Snapshot {
            name,
            fit: self.fit(commands)?.into(),
            checkpoint: self.trainer.checkpoint(commands)?,
            progress,
            history,
        })
    }

    pub(super) fn resume(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        snapshot: &Snapshot,
    ) -> Result<()> {
        self.restore(commands, renderer, &snapshot.checkpoint, snapshot.progress)?;
        self.history.clone_from(&snapshot.history);
        Ok(())
    }

    pub fn load(&mut self, commands: &mut Commands, renderer: &mut Renderer, fit: &Fit) -> Result<()> {
        if fit.network != self.network {
            let [theirs, ours] = [&fit.network, &self.network].map(Network::describe);
            bail!("the fit's network ({theirs}) is not the learner's ({ours}); match them in `learn`, or use `frozen`");
        }
        self.restore(commands, renderer, &Checkpoint::from_weights(fit.weights.clone()), Progress::resumed(fit.steps()))
    }

    /// The fit as it is shown. Waits for the device.
    pub fn fit(&self, commands: &mut Commands) -> Result<Fit> {
        let copy = commands.read_buffer(&self.published, 0..self.published.bytes)?;
        let weights: Vec<f32> = commands.flush().map(|_| copy.read())?;
        Ok(Fit::trained(
            self.network.clone(),
            &weights,
            self.learn.domain.clone(),
            &self.origin,
            &self.training,
            self.progress.step,
        ))
    }

    /// Fills the whole pool, and fails if it holds nothing usable. Gives the seconds spent picking samples.
    pub fn gather(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        moment: &Moment,
        report: impl FnMut(),
    ) -> Result<(f64, Option<Diagnostic>)> {
        self.sampler.survey(renderer, moment, true)?;
        let seconds = self.sampler.refresh_all(commands, renderer, moment, report)?;
        let counts = self.sampler.pool.read_rejections(commands)?;
        self.rejections = commands.flush().map(|_| Rejections::read(&counts, self.training.per_slice))?;
        let rejected = self.rejections.not_finite + self.rejections.not_opaque;
        if rejected > 0.9999 {
            return Err(self.site.error(self.rejections.describe()));
        }
        Ok((seconds, (rejected > MANY_REJECTED).then(|| self.site.warning(self.rejections.describe()))))
    }

    /// The losses on every held-out sample of the pool. Waits for the device.
    pub fn score(&self, commands: &mut Commands) -> Result<Option<Losses>> {
        let sums = self.scorer.score(commands, &self.published, &self.sampler.pool, u32::MAX)?;
        commands.flush().map(|_| Losses::read(&sums))
    }

    /// The pool, once it is full. Waits for the device.
    pub fn capture(&self, commands: &mut Commands, renderer: &Renderer) -> Result<Capture> {
        let size = renderer.sizes.of_target(&renderer.sketch.plan, self.learn.teacher);
        Ok(Capture::new(
            self.sampler.pool.read(commands)?,
            size,
            self.learn.choices.clone(),
            self.learn.domain.clone(),
            self.origin.clone(),
        ))
    }
}
