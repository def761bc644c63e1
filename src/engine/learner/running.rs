//! Joins a learner's sampler, training loop and kernels.

use std::sync::Arc;
use std::time::Instant;

use super::snapshot::{Snapshot, SnapshotRead};
use super::teacher_watch::{LastSafe, TeacherWatch};
use crate::diagnostic::{Diagnostic, Result, Site, bail};
use crate::engine::context::Context;
use crate::engine::kernel_choice;
use crate::engine::pacing::{Costs, FIXED_UPDATES, unexplained_seconds};
use crate::engine::renderer::Renderer;
use crate::engine::request::{FrameRequest, Notice, Pace};
use crate::engine::sampler::{self, Change, FindingsRead, PictureSampler, Remark, RowSampler, Sampler};
use crate::engine::training::{Point, Stretch, TrainingLoop};
use crate::fit::{About, Capture, Fit, Form, Origin};
use crate::gpu::{Buffer, Commands, Span, Timings};
use crate::nn::{
    Checkpoint, LoopBudget, Losses, Progress, Scorer, Trainer, TrainerDesc, TrainingKernels, TrainingPlan, WeightSource,
};
use crate::passes::{LearnerSpec, Network};
use crate::plan::{Backend, FrameInputs, Kind, Learn, Loss, PassKind, Resource, Training};
use crate::samples::picture::PictureSource;
use crate::samples::rows::RowCounts;
use crate::samples::{Pool, PoolShape, Scaling};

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
    /// Whether `host_seconds` cover the updates themselves, and not only their recording.
    is_timed_on_host: bool,
    errors: Option<Arc<Buffer>>,
    findings: Option<FindingsRead>,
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
    pub form: Form,
    pub desc: TrainerDesc,
    /// Of a target that it learns. The network always has three outputs, and learns the others as zero.
    pub channels: usize,
    pub usual_steps: u32,
    pub state: TrainingLoop,
    /// The fit that `from` names.
    pub starting_fit: Option<Arc<Fit>>,
    pub(in crate::engine) sampler: Box<dyn Sampler>,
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
        let flags = renderer.store.object(Resource::Flags)?.buffer()?.clone();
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
        // The plan's is the one that knows its scene.
        let PassKind::Learn(learn) = &declared.kind else { bail!("`{}` is not a learner", declared.name) };
        let mut desc = trainer_desc(renderer, pass, network, spec)?;
        desc.training.per_slice = per_slice.unwrap_or(desc.training.per_slice);
        // The old sketch's learner goes on using this buffer until the new one is in place, and only then is it filled.
        let shape = PoolShape::new(model.desc.inputs, model.desc.outputs, &desc.training);
        let bytes = 4 * shape.len() as u64;
        let storage = context.assets.shared(("samples", &declared.name, bytes), || kernels.gpu.buffer(bytes))?;
        let pool = Pool::new(&kernels.gpu, shape, storage, network.first_scaling())?;
        let sampler: Box<dyn Sampler> = match &learn.rows {
            Some(rows) => Box::new(RowSampler::new(kernels, pool, pass, spec, rows)?),
            None => {
                let source = PictureSource::new(kernels, &desc.training, shape)?;
                Box::new(PictureSampler::new(source, pool, pass, learn.feed(), learn.domain.clone()))
            }
        };
        let mut costs = Costs::default();
        let trainer = match kernel_choice::first_choice(context, network)?.training {
            _ if kernel_choice::trains_on_host(context, network) => Trainer::on_host(&desc),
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
        let mut state = TrainingLoop::new(desc.training, spec.built_in_loss(), last_step);
        // A function's scaling may stand in for its relative loss.
        state.watches_relative |= learn.rows.is_some() && learn.choices.loss.is_some_and(Loss::is_relative);
        let format = renderer.sketch.plan.format_of(learn.feed());
        Ok(Self {
            pass,
            name: declared.name.clone(),
            learn: learn.clone(),
            form: network.form.clone(),
            channels: format.map_or(3, |format| format.channels().min(3)),
            usual_steps: spec.usual_steps,
            state,
            starting_fit: network.saved.clone(),
            sampler,
            costs,
            site: declared.site.clone(),
            origin: Origin { digest: renderer.sketch.digest.clone(), note: learn.note.clone() },
            trainer,
            scorer: Scorer::new(kernels, fit.kernel, &weights)?,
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

    pub fn learns_images(&self) -> bool {
        matches!(&self.form, Form::Function(signature) if matches!(signature.kind, Kind::Textures { .. }))
    }

    pub fn learns_a_stream(&self) -> bool {
        matches!(&self.form, Form::Function(signature) if signature.kind == Kind::Samples)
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
        let all = self.desc.training.slices as usize;
        (all - self.sampler.stale_slices(), all)
    }

    pub(in crate::engine) fn device_bytes(&self) -> u64 {
        self.sampler.pool().rows.allocated_bytes() + self.trainer.device_bytes() + self.scorer.weights().device_bytes()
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
        let change = self.check_teacher(renderer, request.inputs)?;
        let stale = self.sampler.stale_slices();
        let seconds = self.refresh_pool(commands, renderer, request, seconds, change)?;
        let slices = stale.saturating_sub(self.sampler.stale_slices());
        notices.extend(self.take_remarks());

        let batch = self.batch();
        let most = match request.pace {
            _ if self.pool_wait != PoolWait::Slices(0) || self.sampler.pool().filled() == 0 => 0,
            _ if is_counting => {
                self.costs.counted_updates(commands.gpu().info().tuning, batch, seconds).min(request.most_updates)
            }
            Pace::Fixed => asked.unwrap_or(FIXED_UPDATES),
            _ => asked.unwrap_or_else(|| self.costs.updates_within(batch, seconds)),
        };
        let is_timed_on_host = self.costs.uses_host_clock && most > 0;
        if is_timed_on_host {
            commands.flush()?;
        }
        let began = Instant::now();
        let updates = self.train(commands, renderer, request.inputs, most, notices)?;
        if is_timed_on_host {
            commands.flush()?;
        }
        let host_seconds = began.elapsed().as_secs_f64();
        if updates == 0 && slices == 0 {
            return Ok(None);
        }
        Ok(Some(FrameReport {
            stretch: self.state.stretch(updates),
            batch,
            updates,
            slices,
            host_seconds,
            is_timed_on_host: is_timed_on_host || self.plan().is_none(),
            errors: (updates > 0)
                .then(|| self.scorer.score(commands, self.sampler.pool(), SCORED_SLICES))
                .transpose()?,
            findings: (slices > 0).then(|| self.sampler.read_findings(commands)).transpose()?,
            completes_pool: slices == stale,
        }))
    }

    fn check_teacher(&mut self, renderer: &mut Renderer, inputs: &FrameInputs) -> Result<Change> {
        let starts_waiting = self.pool_wait == PoolWait::Uncounted;
        let change = self.sampler.check(renderer, inputs, starts_waiting)?;
        match change {
            Change::None => {}
            Change::Changed => self.state.progress.wake(),
            Change::Streamed => self.state.progress.keep_up(),
        }
        if starts_waiting {
            self.pool_wait = PoolWait::Slices(self.sampler.stale_slices());
        }
        Ok(change)
    }

    fn take_remarks(&mut self) -> Vec<Notice> {
        let notice = |remark| match remark {
            Remark::Warning(message) => Notice::Problem(self.site.warning(message)),
            Remark::Note(text) => Notice::Note(format!("`{}`: {text}", self.name)),
        };
        self.sampler.take_remarks().into_iter().map(notice).collect()
    }

    /// Fills some stale slices, and gives what is left of `seconds`.
    fn refresh_pool(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        request: FrameRequest,
        seconds: f64,
        change: Change,
    ) -> Result<f64> {
        let stale = self.sampler.stale_slices();
        if request.pace == Pace::Fixed && self.sampler.pool().filled() == 0 {
            sampler::refresh_all(&mut *self.sampler, commands, renderer, self.pass, request.inputs, || {})?;
        }
        let (slices, seconds_left) = match request.pace {
            Pace::Fixed => (1, seconds),
            // The other slices keep the samples of earlier frames.
            _ if change == Change::Streamed => (1, seconds),
            _ => self.costs.slices_within(commands.gpu().info().tuning, stale, seconds),
        };
        for _ in 0..slices {
            self.sampler.refresh_one(commands, renderer, request.inputs)?;
        }
        // Slices are counted off, because the pool of a teacher that keeps changing is never current.
        if let PoolWait::Slices(left) = &mut self.pool_wait {
            *left = left.saturating_sub(stale.saturating_sub(self.sampler.stale_slices()).max(1));
        }
        Ok(seconds_left)
    }

    /// Makes up to `most` updates, and gives their number.
    fn train(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        inputs: &FrameInputs,
        most: u32,
        notices: &mut Vec<Notice>,
    ) -> Result<u32> {
        if most == 0 || !self.state.has_work() {
            return Ok(0);
        }
        let was_converged = self.state.progress.converged;
        let updates =
            commands.timed(Span::Training(self.pass), |commands| self.update(commands, renderer, inputs, most))?;
        self.publish(commands, renderer)?;
        if self.state.progress.converged && !was_converged && self.damage().is_none() {
            let step = self.state.step();
            notices.push(Notice::Note(format!(
                "`{}` has converged after {step} updates, and rests until its teacher changes",
                self.name
            )));
        }
        Ok(updates)
    }

    /// The updates go in runs, between which the pool gets fresh points.
    fn update(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        inputs: &FrameInputs,
        most: u32,
    ) -> Result<u32> {
        let batch = self.batch();
        let mut updates = 0;
        loop {
            let until_renewal = self.sampler.renew(commands, renderer, inputs, self.state.step())?;
            let pool = self.sampler.pool();
            let is_counted = self.state.count_left() > 0;
            let wanted = until_renewal.min(most - updates);
            let Some(run) = self.state.next_run(batch, pool.filled(), wanted) else { return Ok(updates) };
            self.trainer.update(commands, pool, &run)?;
            updates += run.count;
            let has_ended = is_counted && self.state.count_left() == 0 || !self.state.has_work();
            if updates == most || run.count < wanted || has_ended {
                return Ok(updates);
            }
        }
    }

    /// Takes in what the work of a frame has cost. The host has waited `waited` seconds for that frame.
    pub(in crate::engine) fn note_costs(&mut self, report: &FrameReport, timings: &Timings, waited: f64) {
        let unexplained = unexplained_seconds(timings, waited);
        let slice_seconds = timings.total(|span| span == Span::Teacher(self.pass) || span == Span::Sampling(self.pass));
        if report.slices > 0 && slice_seconds > 0.0 {
            self.costs.slice_seconds = Some((slice_seconds + unexplained) / report.slices as f64);
        }
        if report.updates == 0 {
            return;
        }
        let training = Span::Training(self.pass);
        self.costs.uses_host_clock |= timings.stood_still(training);
        let seconds = match timings.of(training) {
            Some(on_device) => Some(report.host_seconds.max(on_device + unexplained)),
            None => report.is_timed_on_host.then_some(report.host_seconds),
        };
        if let Some(seconds) = seconds {
            self.costs.note_measured(report.batch, report.updates, seconds);
        }
    }

    /// Takes in the report of a frame that is done, and gives the warnings that it calls for.
    pub(in crate::engine) fn absorb(&mut self, report: FrameReport) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        let is_current = self.state.is_current(report.stretch);
        if let Some(FindingsRead::Rows(counts)) = &report.findings {
            warnings.extend(counts.read().iter().flat_map(|counts| self.watch.row_warnings(counts)));
        }
        if let Some(FindingsRead::Picture(read)) = report.findings {
            let statistics = read.take();
            let step = if is_current { report.stretch.from } else { self.state.step() };
            self.watch.note_range(&statistics, LastSafe { step, losses: self.state.losses() });
            if report.completes_pool {
                warnings.extend(self.watch.warnings(&statistics));
            }
        }
        if let Some(losses) = report.errors.and_then(|errors| self.losses_in(&errors)) {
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
        let seconds = sampler::refresh_all(&mut *self.sampler, commands, renderer, self.pass, inputs, on_slice)?;
        let read = self.sampler.read_findings(commands)?;
        commands.flush()?;
        let (rejects_all, warnings) = match read {
            FindingsRead::Picture(read) => {
                let statistics = read.take();
                (statistics.rejects_all(), self.watch.warnings(&statistics))
            }
            FindingsRead::Rows(counts) => {
                let counts = counts.read().first().copied().unwrap_or_default();
                // A stream's first frame may well be empty.
                (RowCounts::rejects_all(&counts) && !self.learns_a_stream(), self.watch.row_warnings(&counts))
            }
        };
        if rejects_all {
            return Err(self.site.error(warnings.first().map_or("the teacher gives no samples", String::as_str)));
        }
        Ok((seconds, warnings.into_iter().map(|message| self.site.warning(message)).collect()))
    }

    /// The losses on every held-out sample of the pool. Waits for the device.
    pub fn score(&self, commands: &mut Commands) -> Result<Option<Losses>> {
        let errors = self.scorer.score(commands, self.sampler.pool(), u32::MAX)?;
        commands.flush()?;
        Ok(self.losses_in(&errors))
    }

    fn losses_in(&self, errors: &Buffer) -> Option<Losses> {
        let factor = 3.0 / self.channels as f64;
        let Losses { training, held_out, held_out_relative } = Losses::read(errors)?;
        Some(Losses { training: factor * training, held_out: factor * held_out, held_out_relative })
    }

    /// The pool, which must be full. Waits for the device.
    pub fn capture(&self, commands: &mut Commands, renderer: &Renderer) -> Result<Capture> {
        let samples = self.sampler.pool().read(commands)?;
        let Learn { mut choices, domain, rows, .. } = self.learn.clone();
        if let (Form::Picture(architecture), Some(_)) = (&self.form, &self.starting_fit) {
            choices.default_to(architecture);
        }
        let size = rows.is_none().then(|| renderer.size_of(self.teacher()));
        let function = rows.map(|rows| rows.signature);
        Ok(Capture { samples, about: About { size, function, learner: choices, domain, origin: self.origin.clone() } })
    }

    /// The fit as it is shown. Waits for the device.
    pub fn fit(&self, commands: &mut Commands) -> Result<Fit> {
        Ok(self.fit_with(&self.trainer.checkpoint(commands)?.average))
    }

    fn fit_with(&self, weights: &[f32]) -> Fit {
        let training = Training { batch: self.state.last_batch, ..self.desc.training };
        Fit {
            form: self.form.clone(),
            model: self.desc.model.clone(),
            weights: self.desc.model.rounded(weights),
            domain: self.learn.domain.clone(),
            scaling: self.sampler.pool().scaling().clone(),
            notes: Fit::notes_of(&self.form, &self.origin, &training, self.state.step()),
        }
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
        self.replace_weights(commands, renderer, (&seeded, None), Progress::default(), Vec::new())
    }

    /// Fails unless it can go on from `fit`.
    pub fn check_suits(&self, fit: &Fit) -> Result<()> {
        fit.check_suits(&self.form, &self.desc.model, &self.learn.domain)
    }

    pub fn load(&mut self, commands: &mut Commands, renderer: &mut Renderer, fit: &Fit) -> Result<()> {
        self.check_suits(fit)?;
        let checkpoint = Checkpoint::from_weights(fit.weights.clone());
        let is_untrained = fit.notes.get("steps").is_some_and(|steps| steps == 0);
        let scaling = (!is_untrained).then_some(&fit.scaling);
        self.replace_weights(commands, renderer, (&checkpoint, scaling), Progress::resumed(fit.steps()), Vec::new())
    }

    pub(in crate::engine) fn resume(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        snapshot: &Snapshot,
    ) -> Result<()> {
        // A scaling that was only guessed, for a teacher that was constant, is measured again.
        let is_measured = snapshot.progress.step > 0 && snapshot.fit.scaling != self.form.first_scaling();
        let scaling = is_measured.then_some(&snapshot.fit.scaling);
        self.replace_weights(
            commands,
            renderer,
            (&snapshot.checkpoint, scaling),
            snapshot.progress,
            snapshot.history.clone(),
        )
    }

    fn replace_weights(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        (checkpoint, scaling): (&Checkpoint, Option<&Scaling>),
        progress: Progress,
        history: Vec<Point>,
    ) -> Result<()> {
        self.trainer.restore(commands, checkpoint)?;
        self.sampler.restart(commands, renderer, scaling)?;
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
