//! One learner of a running sketch.

mod samples;
mod training;
mod weights;

use std::sync::Arc;

use super::Context;
use super::renderer::Renderer;
use super::sampler::Sampler;
use crate::diagnostic::{Result, Site, bail};
use crate::fit::Origin;
use crate::gpu::Buffer;
use crate::network::{Network, Progress, slice_coordinates};
use crate::plan::{Backend, Learn, PassKind, Resource, Training};
use crate::sketch::{Hooks, Loaded};
use crate::train::{Comparer, Course, LoopCount, Losses, Pool, Rejections, Scorer, Trainer};

pub use training::{Pace, Statistics, TRAINING_SPAN};
pub use weights::Snapshot;

pub(super) const SAMPLING_SPAN: &str = "sampling";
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
}
