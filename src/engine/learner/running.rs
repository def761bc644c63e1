//! Joins a learner's sampler, training loop and kernels.

use std::sync::Arc;
use std::time::Instant;

use super::snapshot::{Snapshot, SnapshotRead};
use super::teacher_watch::{LastSafe, TeacherWatch};
use crate::diagnostic::{Diagnostic, Result, Site, bail};
use crate::engine::context::Context;
use crate::engine::kernel_choice;
use crate::engine::pacing::{Costs, FIXED_UPDATES};
use crate::engine::renderer::Renderer;
use crate::engine::request::{FrameRequest, Notice, Pace};
use crate::engine::sampler::Sampler;
use crate::engine::training::{Point, Stretch, TrainingLoop};
use crate::fit::{Capture, Fit, Origin};
use crate::gpu::{Buffer, Commands, Span, Timings};
use crate::nn::{
    Checkpoint, LoopBudget, Losses, Progress, Scorer, Trainer, TrainerDesc, TrainingKernels, TrainingPlan, WeightSource,
};
use crate::passes::{LearnerSpec, Network};
use crate::plan::{Backend, FrameInputs, Learn, Resource, Training};
use crate::samples::picture::{PictureSource, StatisticsRead, pool_shape};
use crate::samples::{Comparer, Pool};

/// How many slices' worth of held-out samples are scored in each frame.
const SCORED_SLICES: u32 = 4;

/// What autotuning has built for a learner.
pub struct TunedKernels {
    pub training: TrainingKernels,
    pub scorer: Scorer,
    pub update_seconds: f64,
}

/// What a frame will tell a learner once it is done.
pub struct FrameReport {
    stretch: Stretch,
    batch: u32,
    updates: u32,
    slices: usize,
    host_seconds: f64,
    errors: Option<Arc<Buffer>>,
    statistics: Option<StatisticsRead>,
    /// Whether the frame filled the last stale slice.
    completes_pool: bool,
}

/// The slices to refresh before the next update.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PoolWait {
    /// All that the next frame finds stale.
    Uncounted,
    Slices(usize),
}

pub struct Learner {
    pub pass: usize,
    pub name: String,
    pub learn: Learn,
    pub desc: TrainerDesc,
    pub state: TrainingLoop,
    /// The fit that `from` names.
    pub starting_fit: Option<Arc<Fit>>,
    pub(in crate::engine) sampler: Sampler,
    pub(in crate::engine) comparer: Comparer,
    pub(in crate::engine) costs: Costs,
    site: Site,
    origin: Origin,
    trainer: Trainer,
    scorer: Scorer,
    pool_wait: PoolWait,
    watch: TeacherWatch,
}

fn trainer_desc(renderer: &Renderer, pass: usize, network: &Network, spec: &LearnerSpec) -> Result<TrainerDesc> {
    let mut desc = TrainerDesc::plain(&network.model, &spec.training);
    let Some(hooks) = &spec.hooks else { return Ok(desc) };
    desc.custom = Some(hooks.custom.clone());
    if !hooks.counted_loops.is_empty() {
        let flags = renderer.store.object(Resource::LoopFlags)?.buffer()?.clone();
        desc.loop_budget = Some(LoopBudget {
            lines: hooks.counted_loops.clone(),
            budget: hooks.loop_budget,
            flags,
            word: pass as u32,
        });
    }
    Ok(desc)
}

impl Learner {
    /// It has the seeded weights until its first `reset`. `per_slice` takes the place of the recipe's number of samples.
    pub(in crate::engine) fn new(
        context: &Context,
        renderer: &Renderer,
        pass: usize,
        per_slice: Option<u32>,
    ) -> Result<Self> {
        let kernels = &context.kernels;
        let declared = &renderer.sketch.plan.passes[pass];
        let Some(network @ Network { learner: Some(spec), model, .. }) = renderer.sketch.passes[pass].network() else {
            bail!("`{}` is not a learner", declared.name)
        };
        let learn = &spec.learn;
        let mut desc = trainer_desc(renderer, pass, network, spec)?;
        desc.training.per_slice = per_slice.unwrap_or(desc.training.per_slice);
        // The old sketch's learner goes on using this buffer until the new one is in place, and only then is it filled.
        let storage =
            |bytes: u64| context.assets.shared(("samples", &declared.name, bytes), || kernels.gpu.buffer(bytes));
        let pool = Pool::new(pool_shape(&desc.training, learn.domain.inputs.len()), storage)?;
        let source = PictureSource::new(kernels, &desc.training, pool)?;

        let mut costs = Costs::default();
        let trainer = match kernel_choice::first_choice(context, network)?.training {
            _ if learn.backend == Backend::Cpu => Trainer::on_host(&desc),
            Some((plan, seconds)) => {
                costs.note_tuned(plan.batch, seconds);
                Trainer::on_device(kernels, &desc, plan)?
            }
            None => Trainer::on_device(kernels, &desc, TrainingPlan::guess(kernels.gpu.info(), learn.backend, &desc)?)?,
        };
        let fit = renderer.fit(pass)?;
        // Scoring takes the weights anew each time.
        let weights = WeightSource { model, flat: &fit.flat, weights: &vec![0.0; model.len] };
        let first_step = network.saved.as_ref().map_or(0, |fit| fit.steps());
        let last_step = learn.steps.map(|steps| first_step + u64::from(steps));
        Ok(Self {
            pass,
            name: declared.name.clone(),
            learn: learn.clone(),
            state: TrainingLoop::new(desc.training, spec.built_in_loss(), last_step),
            starting_fit: network.saved.clone(),
            sampler: Sampler::new(source, pass, Resource::Target(learn.teacher), learn.domain.clone()),
            comparer: Comparer::new(kernels, desc.training.holdout)?,
            costs,
            site: declared.site.clone(),
            origin: Origin { digest: renderer.sketch.digest.clone(), note: learn.note.clone() },
            trainer,
            scorer: Scorer::new(kernels, fit.painter.kernel, &weights)?,
            pool_wait: PoolWait::Slices(0),
            watch: TeacherWatch::new(spec.built_in_loss()),
            desc,
        })
    }

    pub fn teacher(&self) -> Resource {
        Resource::Target(self.learn.teacher)
    }

    pub fn output(&self) -> Resource {
        Resource::Target(self.learn.output)
    }

    pub fn backend(&self) -> Backend {
        self.trainer.backend()
    }

    /// `None` on the CPU.
    pub fn plan(&self) -> Option<TrainingPlan> {
        self.trainer.plan()
    }

    /// The batch of the next update. An explicit count keeps the recipe's, whatever autotuning chose.
    pub fn batch(&self) -> u32 {
        self.plan().filter(|_| self.state.count_left() == 0).map_or(self.desc.training.batch, |plan| plan.batch)
    }

    /// How many slices are up to date, and how many there are.
    pub fn slices(&self) -> (usize, usize) {
        let all = self.sampler.source.slices.len();
        (all - self.sampler.stale_slices(), all)
    }

    pub(in crate::engine) fn device_bytes(&self) -> u64 {
        self.sampler.source.device_bytes() + self.trainer.device_bytes() + self.scorer.weights().device_bytes()
    }

    /// Goes on with the same fit on other kernels.
    pub(in crate::engine) fn adopt(&mut self, kernels: TunedKernels) {
        self.trainer.adopt(kernels.training);
        self.costs.note_tuned(self.plan().map_or(0, |plan| plan.batch), kernels.update_seconds);
        self.scorer = kernels.scorer;
    }

    /// Asks for exactly `count` more updates. They wait for a current pool, so that the result does not depend on timing.
    pub fn start_count(&mut self, count: u64) {
        self.state.set_count(Some(count).filter(|_| !self.state.is_diverged()));
        self.pool_wait = PoolWait::Uncounted;
    }

    /// Why the fit is not worth saving, if it is not.
    pub fn damage(&self) -> Option<&'static str> {
        if self.state.is_diverged() {
            return Some("the fit has diverged: its loss is not finite");
        }
        self.watch.is_fit_ruined().then_some("the fit was ruined by a teacher that went out of range")
    }

    /// Samples and trains for one frame, within about `seconds`.
    pub(in crate::engine) fn work(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        request: FrameRequest,
        seconds: f64,
        notices: &mut Vec<Notice>,
    ) -> Result<Option<FrameReport>> {
        let is_counting = self.state.count_left() > 0;
        if request.pace == Pace::Rest || request.pace == Pace::Counts && !is_counting {
            return Ok(None);
        }
        let asked = renderer.builder.iterations(&renderer.sketch, self.pass, request.inputs)?;
        if self.state.has_stopped() || asked == Some(0) && !is_counting {
            return Ok(None);
        }
        self.check_teacher(renderer, request.inputs, notices)?;
        let stale = self.sampler.stale_slices();
        let seconds = self.refresh_pool(commands, renderer, request, seconds)?;
        let slices = stale - self.sampler.stale_slices();

        let batch = self.batch();
        let most = match request.pace {
            _ if self.pool_wait != PoolWait::Slices(0) => 0,
            _ if is_counting => {
                self.costs.counted_updates(commands.gpu().info().tuning, batch, seconds).min(request.most_updates)
            }
            Pace::Fixed => asked.unwrap_or(FIXED_UPDATES),
            _ => asked.unwrap_or_else(|| self.costs.updates_within(batch, seconds)),
        };
        let began = Instant::now();
        let updates = self.train(commands, renderer, batch, most, notices)?;
        let host_seconds = began.elapsed().as_secs_f64();
        if updates == 0 && slices == 0 {
            return Ok(None);
        }
        let source = &self.sampler.source;
        Ok(Some(FrameReport {
            stretch: self.state.stretch(updates),
            batch,
            updates,
            slices,
            host_seconds,
            errors: (updates > 0).then(|| self.scorer.score(commands, &source.pool, SCORED_SLICES)).transpose()?,
            statistics: (slices > 0).then(|| source.read_statistics(commands)).transpose()?,
            completes_pool: slices == stale,
        }))
    }

    fn check_teacher(
        &mut self,
        renderer: &mut Renderer,
        inputs: &FrameInputs,
        notices: &mut Vec<Notice>,
    ) -> Result<()> {
        let starts_waiting = self.pool_wait == PoolWait::Uncounted;
        if self.sampler.check(renderer, inputs, starts_waiting)? {
            self.state.progress.wake();
        }
        if starts_waiting {
            self.pool_wait = PoolWait::Slices(self.sampler.stale_slices());
        }
        if self.sampler.became_unstable() {
            let message = "the teacher changes in every frame, and a fit cannot follow feedback or unmapped time; \
                to learn an animation, give `learn` a span such as `time: [0, 4]`";
            notices.push(Notice::Problem(self.site.warning(message)));
        }
        Ok(())
    }

    /// Fills some stale slices, and gives what is left of `seconds`.
    fn refresh_pool(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        request: FrameRequest,
        seconds: f64,
    ) -> Result<f64> {
        let stale = self.sampler.stale_slices();
        if request.pace == Pace::Fixed && self.sampler.source.pool.filled() == 0 {
            self.sampler.refresh_all(commands, renderer, request.inputs, || {})?;
        }
        let (slices, seconds_left) = match request.pace {
            Pace::Fixed => (1, seconds),
            _ => self.costs.slices_within(commands.gpu().info().tuning, stale, seconds),
        };
        for _ in 0..slices {
            self.sampler.refresh_one(commands, renderer, request.inputs)?;
        }
        // Slices are counted off, because the pool of a teacher that keeps changing is never current.
        if let PoolWait::Slices(left) = &mut self.pool_wait {
            *left = left.saturating_sub((stale - self.sampler.stale_slices()).max(1));
        }
        Ok(seconds_left)
    }

    /// Makes up to `most` updates, and gives their number.
    fn train(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        batch: u32,
        most: u32,
        notices: &mut Vec<Notice>,
    ) -> Result<u32> {
        let pool = &self.sampler.source.pool;
        let was_converged = self.state.progress.converged;
        let Some(run) = self.state.next_run(batch, pool.filled(), most) else { return Ok(0) };
        commands.timed(Span::Training(self.pass), |commands| self.trainer.update(commands, pool, &run))?;
        self.publish(commands, renderer)?;
        if self.state.progress.converged && !was_converged && self.damage().is_none() {
            let step = self.state.step();
            notices.push(Notice::Note(format!(
                "`{}` has converged after {step} updates, and rests until its teacher changes",
                self.name
            )));
        }
        Ok(run.count)
    }

    /// Takes in the report of a frame that is done, and gives the warnings that it calls for.
    pub(in crate::engine) fn absorb(&mut self, report: FrameReport, timings: &Timings) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        let is_current = self.state.is_current(report.stretch);
        if let Some(statistics) = report.statistics.map(StatisticsRead::take) {
            let step = if is_current { report.stretch.from } else { self.state.step() };
            self.watch.note_range(&statistics, LastSafe { step, losses: self.state.losses() });
            if report.completes_pool {
                warnings.extend(self.watch.warnings(&statistics));
            }
        }
        let slice_seconds = timings.total(|span| span == Span::Teacher(self.pass) || span == Span::Sampling(self.pass));
        if report.slices > 0 && slice_seconds > 0.0 {
            self.costs.slice_seconds = Some(slice_seconds / report.slices as f64);
        }
        if let Some(seconds) = timings.of(Span::Training(self.pass)).filter(|_| report.updates > 0) {
            self.costs.note_measured(report.batch, report.updates, seconds.max(report.host_seconds));
        }
        if let Some(losses) = report.errors.and_then(|errors| Losses::read(&errors)) {
            warnings.extend(self.state.observe(report.stretch, losses, self.sampler.stale_slices() == 0));
            if is_current && !self.state.is_diverged() {
                warnings.extend(self.watch.judge(losses));
            }
        }
        warnings.into_iter().map(|message| self.site.warning(message)).collect()
    }

    /// Fills the whole pool, and fails if it holds nothing usable. Gives the seconds spent picking samples, and warnings.
    pub fn fill_pool(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        inputs: &FrameInputs,
        on_slice: impl FnMut(),
    ) -> Result<(f64, Vec<Diagnostic>)> {
        self.sampler.check(renderer, inputs, true)?;
        let seconds = self.sampler.refresh_all(commands, renderer, inputs, on_slice)?;
        let read = self.sampler.source.read_statistics(commands)?;
        commands.flush()?;
        let statistics = read.take();
        if statistics.rejects_all() {
            return Err(self.site.error(statistics.rejection_warning().unwrap_or_default()));
        }
        let warnings = self.watch.warnings(&statistics).into_iter();
        Ok((seconds, warnings.map(|message| self.site.warning(message)).collect()))
    }

    /// The losses on every held-out sample of the pool. Waits for the device.
    pub fn score(&self, commands: &mut Commands) -> Result<Option<Losses>> {
        let errors = self.scorer.score(commands, &self.sampler.source.pool, u32::MAX)?;
        commands.flush()?;
        Ok(Losses::read(&errors))
    }

    /// The pool, which must be full. Waits for the device.
    pub fn capture(&self, commands: &mut Commands, renderer: &Renderer) -> Result<Capture> {
        let samples = self.sampler.source.pool.read(commands)?;
        let Learn { choices, domain, .. } = self.learn.clone();
        Ok(Capture::new(samples, renderer.size_of(self.teacher()), choices, domain, self.origin.clone()))
    }

    /// The fit as it is shown. Waits for the device.
    pub fn fit(&self, commands: &mut Commands) -> Result<Fit> {
        Ok(self.fit_with(&self.trainer.checkpoint(commands)?.average))
    }

    fn fit_with(&self, weights: &[f32]) -> Fit {
        let training = Training { batch: self.state.last_batch, ..self.desc.training };
        Fit::trained(
            self.learn.architecture(),
            weights,
            self.learn.domain.clone(),
            &self.origin,
            &training,
            self.state.step(),
        )
    }

    pub(in crate::engine) fn read_snapshot(&self, commands: &mut Commands) -> Result<SnapshotRead> {
        Ok(SnapshotRead {
            name: self.name.clone(),
            fit: self.fit_with(&[]),
            checkpoint: self.trainer.read_checkpoint(commands)?,
            progress: self.state.progress,
            history: self.state.history.clone(),
        })
    }

    /// Every frame before the read must have been absorbed. A damaged fit gives `None`.
    pub(in crate::engine) fn take_snapshot(&self, read: SnapshotRead) -> Option<Snapshot> {
        let step = read.progress.step;
        let snapshot = read.take(self.watch.last_safe_step().filter(|&last_safe| last_safe < step));
        let is_ruined = snapshot.at_risk_after.is_some() && self.watch.is_fit_ruined();
        let is_finite = snapshot.fit.weights.iter().all(|weight| weight.is_finite());
        (is_finite && !is_ruined && self.state.was_sound_at(step)).then_some(snapshot)
    }

    /// Goes back to the fit that `from` names, or else to the seeded weights. The samples stay.
    pub fn reset(&mut self, commands: &mut Commands, renderer: &mut Renderer) -> Result<()> {
        if let Some(fit) = self.starting_fit.clone() {
            return self.load(commands, renderer, &fit);
        }
        let seeded = Checkpoint::seeded(&self.desc.model, &self.desc.training);
        self.replace_weights(commands, renderer, &seeded, Progress::default(), Vec::new())
    }

    pub fn load(&mut self, commands: &mut Commands, renderer: &mut Renderer, fit: &Fit) -> Result<()> {
        fit.check_suits(&self.learn.architecture(), &self.learn.domain)?;
        let checkpoint = Checkpoint::from_weights(fit.weights.clone());
        self.replace_weights(commands, renderer, &checkpoint, Progress::resumed(fit.steps()), Vec::new())
    }

    pub(in crate::engine) fn resume(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        snapshot: &Snapshot,
    ) -> Result<()> {
        self.replace_weights(commands, renderer, &snapshot.checkpoint, snapshot.progress, snapshot.history.clone())
    }

    fn replace_weights(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        checkpoint: &Checkpoint,
        progress: Progress,
        history: Vec<Point>,
    ) -> Result<()> {
        self.trainer.restore(commands, checkpoint)?;
        // A trained fit would forget the slices that are still empty, and any fit would be ruined by those that ruined the last.
        let needs_current_pool = progress.step > 0 || self.state.is_diverged() || self.watch.is_out_of_range();
        self.pool_wait = if needs_current_pool { PoolWait::Uncounted } else { PoolWait::Slices(0) };
        self.state.restart(progress, history);
        self.watch.restart(LastSafe { step: progress.step, losses: self.state.losses() });
        self.publish(commands, renderer)
    }

    fn publish(&mut self, commands: &mut Commands, renderer: &mut Renderer) -> Result<()> {
        self.trainer.publish(commands, &renderer.fit(self.pass)?.flat)?;
        renderer.weights_changed(commands, self.pass)
    }
}
