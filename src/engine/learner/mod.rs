//! One learner of a running sketch.

mod pacing;
mod samples;
mod training;
mod weights;

use super::renderer::Renderer;
use super::sampler::Sampler;
use super::{Context, autotuning};
use crate::diagnostic::{Result, Site, bail};
use crate::fit::Origin;
use crate::nn::{
    LoopCount, Losses, Progress, Scorer, Trainer, TrainerDesc, TrainingKernels, TrainingPlan, WeightSource,
};
use crate::plan::{Backend, Learn, PassKind, Resource, Training};
use crate::samples::picture::{PictureSource, Rejections, pool_shape};
use crate::samples::{Comparer, Pool};
use crate::sketch::{Hooks, Loaded};
use pacing::Costs;

pub use training::{Pace, Statistics, share_of_frame};
pub use weights::{Snapshot, SnapshotRead};

/// The share of refused pixels above which the user is told.
const MANY_REJECTED: f64 = 0.05;

/// The losses after `step` updates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub step: u64,
    pub losses: Losses,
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
    pub desc: TrainerDesc,
    pub progress: Progress,
    pub history: Vec<Point>,
    pub rejections: Rejections,
    pub(super) sampler: Sampler,
    pub(super) comparer: Comparer,
    site: Site,
    origin: Origin,
    trainer: Trainer,
    scorer: Scorer,
    count: Option<Count>,
    /// Changes when the weights are replaced, which makes statistics on their way worthless.
    epoch: u64,
    costs: Costs,
    /// That of the last update.
    last_batch: u32,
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
        let (declared, kernels) = (&renderer.sketch.plan.passes[pass], &context.kernels);
        let (PassKind::Learn(learn), Loaded::Learn(teaching)) = (&declared.kind, &renderer.sketch.passes[pass]) else {
            bail!("`{}` is not a learner", declared.name)
        };
        let per_slice = per_slice.unwrap_or(teaching.training.per_slice);
        let (model, training) = (&teaching.model, &Training { per_slice, ..teaching.training });
        // The old sketch's learner goes on using this buffer until the new one is in place, and only then is it filled.
        let storage =
            |bytes: u64| context.assets.shared(("samples", &declared.name, bytes), || kernels.gpu.buffer(bytes));
        let pool = Pool::new(pool_shape(training, learn.domain.inputs.len()), storage)?;
        let source = PictureSource::new(kernels, training, pool)?;
        let hooks = teaching.hooks.as_ref();
        let count_in = |hooks: &Hooks| {
            let flags = renderer.store.get(Resource::LoopFlags)?.object.buffer()?.clone();
            Ok(LoopCount { lines: hooks.lines.clone(), budget: hooks.loop_budget, flags, word: pass as u32 })
        };
        let loop_count = hooks.filter(|hooks| !hooks.lines.is_empty()).map(count_in).transpose()?;
        let custom = hooks.map(|hooks| hooks.custom.clone());
        let desc = TrainerDesc { model: model.clone(), training: *training, custom, loop_count };

        let mut costs = Costs::default();
        let trainer = match autotuning::first_choice(context, &renderer.sketch, pass)?.training {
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
        let mut learner = Self {
            pass,
            name: declared.name.clone(),
            learn: learn.clone(),
            desc,
            progress: Progress::default(),
            history: Vec::new(),
            rejections: Rejections::default(),
            sampler: Sampler::new(source, pass, Resource::Target(learn.teacher), learn.domain.clone()),
            comparer: Comparer::new(kernels, training.holdout)?,
            site: declared.site.clone(),
            origin: teaching.origin.clone(),
            trainer,
            scorer: Scorer::new(kernels, fit.painter.kernel, &weights)?,
            count: None,
            epoch: 0,
            costs,
            last_batch: training.batch,
            diverged: false,
        };
        learner.set_count(None);
        Ok(learner)
    }

    pub fn backend(&self) -> Backend {
        self.trainer.backend()
    }

    /// `None` on the CPU.
    pub fn plan(&self) -> Option<TrainingPlan> {
        self.trainer.plan()
    }

    /// That of the next update. An explicit count keeps the recipe's, whatever autotuning chose.
    pub fn batch(&self) -> u32 {
        self.plan().filter(|_| self.count.is_none()).map_or(self.desc.training.batch, |plan| plan.batch)
    }

    /// Goes on with the same fit, on kernels that take `seconds` for an update.
    pub(super) fn adopt(&mut self, kernels: TrainingKernels, scorer: Scorer, seconds: f64) {
        self.trainer.adopt(kernels);
        self.scorer = scorer;
        self.costs.note_tuned(self.plan().map_or(0, |plan| plan.batch), seconds);
    }

    /// A first guess at the time of a slice, from a frame that rendered the teacher.
    pub(super) fn expect_slices_to_take(&mut self, seconds: f64) {
        self.costs.slice_seconds = Some(seconds);
    }

    pub fn slices(&self) -> (usize, usize) {
        let all = self.sampler.source.slices.len();
        (all - self.sampler.stale_slices(), all)
    }

    pub(super) fn device_bytes(&self) -> u64 {
        self.sampler.source.device_bytes() + self.trainer.device_bytes() + self.scorer.weights().device_bytes()
    }
}
