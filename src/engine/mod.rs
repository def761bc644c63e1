//! One frame of a loaded sketch: passes, teacher sampling and learners. Shared by `run`, `render` and `learn`.

mod audition;
mod coverage;
mod learner;
mod measure;
mod renderer;
mod results;
mod runaway;
mod sampler;
mod schedule;
mod snapshots;
mod trial;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::diagnostic::{Diagnostic, Result, bail};
use crate::gpu::{Buffer, Commands, Gpu, Submission};
use crate::plan::{Moment, Resource, Size};
use crate::render::Assets;
use crate::sketch::Sketch;
use crate::train::Workshop;

pub use audition::{AUDITION_ARGUMENT, Audition, DEVICE_LOST_STATUS, UNFINISHED_STATUS};
pub use learner::{Learner, Pace, Point, Snapshot};

use learner::Statistics;
use renderer::Renderer;
use schedule::Mode;

/// What outlives a load.
#[derive(Clone)]
pub struct Context {
    pub workshop: Workshop,
    assets: Arc<Assets>,
}

impl Context {
    pub fn new(workshop: Workshop) -> Self {
        Self { workshop, assets: Arc::default() }
    }

    /// The same on a new device, after this one is lost.
    pub fn reopen(&self) -> Result<Self> {
        Ok(Self::new(Workshop { gpu: self.gpu().reopen()?, compiler: self.workshop.compiler.clone() }))
    }

    pub fn gpu(&self) -> &Gpu {
        &self.workshop.gpu
    }
}

/// Something for the user that came up in a frame.
#[derive(Clone, Debug)]
pub enum Notice {
    Problem(Diagnostic),
    Note(String),
}

/// What one frame is to do.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub moment: &'a Moment,
    /// Whether the clock has moved on since the last frame.
    pub advance: bool,
    pub wanted: &'a [Resource],
    /// The size at which networks' pictures are shown, if they are only shown.
    pub preview: Option<Size>,
    pub pace: Pace,
}

impl<'a> Order<'a> {
    /// The current frame again, with no training.
    pub fn still(moment: &'a Moment, wanted: &'a [Resource]) -> Self {
        Self { moment, advance: false, wanted, preview: None, pace: Pace::Rest }
    }
}

/// A frame that the device is working on.
pub struct Frame {
    submission: Submission,
    statistics: Vec<(usize, Statistics)>,
    flags: Option<Arc<Buffer>>,
    pub began: Instant,
}

impl Frame {
    pub fn is_done_within(&self, patience: Duration) -> Result<bool> {
        self.submission.is_done_within(patience)
    }
}

pub struct Engine {
    context: Context,
    renderer: Renderer,
    pub learners: Vec<Learner>,
    /// Seconds on the device for each pass of the last frame.
    pub timings: Vec<(String, f64)>,
    notices: Vec<Notice>,
    /// The passes that have been reported for a loop that ran out of budget.
    runaways: BTreeSet<usize>,
}

impl Engine {
    /// Builds everything on the device, but submits nothing, so any thread may do it.
    pub fn new(context: &Context, sketch: Arc<Sketch>, window: Size) -> Result<Self> {
        sketch.check_memory(window)?;
        let renderer = Renderer::new(context, sketch.clone(), window)?;
        let learner = |(pass, _)| {
            Learner::new(context, &renderer, pass).map_err(|error| error.or_at(&sketch.plan.passes[pass].site))
        };
        let learners = sketch.plan.learners().map(learner).collect::<Result<_>>()?;
        Ok(Self {
            context: context.clone(),
            renderer,
            learners,
            timings: Vec::new(),
            notices: Vec::new(),
            runaways: BTreeSet::new(),
        })
    }

    pub fn sketch(&self) -> &Arc<Sketch> {
        &self.renderer.sketch
    }

    /// Gives `None` if there was nothing to do.
    pub fn frame(&mut self, order: Order) -> Result<Option<Frame>> {
        let (began, mut commands) = (Instant::now(), self.context.gpu().commands()?);
        let recorded = self.record(&mut commands, order);
        if commands.is_empty() {
            return recorded.map(|_| None);
        }
        // What was recorded before a failure still runs, since the fingerprints on the host already count on it.
        let (flags, submission) = (self.collect_flags(&mut commands)?, commands.submit()?);
        Ok(Some(Frame { submission, statistics: recorded?, flags, began }))
    }

    fn record(&mut self, commands: &mut Commands, order: Order) -> Result<Vec<(usize, Statistics)>> {
        let mut statistics = Vec::new();
        if order.advance {
            self.renderer.remember(commands)?;
        }
        let others: f64 = self
            .timings
            .iter()
            .filter(|(name, _)| !name.starts_with(learner::TRAINING_SPAN))
            .map(|(_, seconds)| seconds)
            .sum();
        for (index, learner) in self.learners.iter_mut().enumerate() {
            let worked = learner.work(commands, &mut self.renderer, order, others, &mut self.notices)?;
            statistics.extend(worked.map(|worked| (index, worked)));
        }
        let mode = if order.advance { Mode::Advance } else { Mode::Hold };
        self.renderer.render(commands, order.moment, mode, order.wanted, order.preview).map(|()| statistics)
    }

    /// Waits for the frame, and takes in its statistics.
    pub fn retire(&mut self, frame: Frame) -> Result<()> {
        frame.submission.wait()?;
        self.timings = frame.submission.timings();
        for (index, statistics) in frame.statistics {
            self.learners[index].absorb(statistics, &self.timings, &mut self.notices);
        }
        self.judge_flags(frame.flags)
    }

    /// A frame, to its end.
    pub fn run(&mut self, order: Order) -> Result<()> {
        self.frame(order)?.map_or(Ok(()), |frame| self.retire(frame))
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        let mishaps = self.renderer.mishaps.iter_mut().flat_map(std::mem::take).map(Notice::Problem);
        self.notices.extend(self.context.workshop.take_warnings().into_iter().map(Notice::Problem));
        let printed = self.renderer.sketch.take_printed().into_iter().map(Notice::Note);
        printed.chain(std::mem::take(&mut self.notices)).chain(mishaps).collect()
    }

    pub fn window(&self) -> Size {
        self.renderer.sizes.window
    }

    /// Targets that follow the window start again from zero. On failure nothing changes.
    pub fn resize(&mut self, window: Size) -> Result<()> {
        let mut store = self.renderer.store.clone();
        store.fit_targets(self.context.gpu(), &self.renderer.sketch, window)?;
        (self.renderer.store, self.renderer.sizes.window) = (store, window);
        Ok(())
    }

    pub fn clear(&mut self) -> Result<()> {
        self.renderer.clear(&self.context)
    }

    /// Records with `work`, and waits for the device. As in `frame`, a failure does not drop what was recorded.
    fn with_commands<T>(&mut self, work: impl FnOnce(&mut Self, &mut Commands) -> Result<T>) -> Result<T> {
        let mut commands = self.context.gpu().commands()?;
        let result = work(self, &mut commands);
        let flags = self.collect_flags(&mut commands)?;
        commands.finish()?;
        self.judge_flags(flags).and(result)
    }

    /// Does something to the learner with index `learner`, and waits for the device.
    pub fn with_learner<T>(
        &mut self,
        learner: usize,
        work: impl FnOnce(&mut Learner, &mut Commands, &mut Renderer) -> Result<T>,
    ) -> Result<T> {
        self.with_commands(|engine, commands| work(&mut engine.learners[learner], commands, &mut engine.renderer))
    }

    /// The index in `learners` of the one whose pass is `pass`.
    pub fn learner_at(&self, pass: Option<usize>) -> Result<usize> {
        match self.learners.iter().position(|learner| Some(learner.pass) == pass) {
            Some(index) => Ok(index),
            None => bail!("the sketch has no learner; declare one with `learn(target)`"),
        }
    }

    /// How often the last pass of a learner's teacher has run.
    pub fn teacher_renders(&self, learner: &Learner) -> u64 {
        let writer = self.sketch().flow.last_writer(Resource::Target(learner.learn.teacher), learner.pass);
        writer.map_or(0, |pass| self.renderer.runs[pass])
    }

    pub fn uploads(&self) -> u64 {
        self.renderer.uploads
    }

    /// All device memory that a learner holds, its samples and output included.
    pub fn learner_bytes(&self, learner: &Learner) -> u64 {
        learner.device_bytes()
            + self.image(Resource::Target(learner.learn.output)).map_or(0, |(image, _)| image.allocated_bytes())
    }
}
