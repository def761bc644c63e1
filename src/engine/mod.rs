//! One frame of a loaded sketch: passes, teacher sampling and learners. Shared by `run`, `render` and `learn`.

mod audition;
mod autotuning;
mod coverage;
mod fit_pass;
mod learner;
mod measure;
mod offline;
mod renderer;
mod results;
mod runaway;
mod sampler;
mod schedule;
mod snapshots;
mod trial;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::diagnostic::{Diagnostic, Result, bail};
use crate::gpu::{Buffer, Commands, Gpu, Submission};
use crate::kernel::KernelContext;
use crate::nn::autotune::Autotuner;
use crate::plan::{Moment, Resource, Size};
use crate::render::{Assets, DeviceFit};
use crate::script::STACK_BYTES;
use crate::sketch::Sketch;

pub use audition::{AUDITION_ARGUMENT, Audition, DEVICE_LOST_STATUS, UNFINISHED_STATUS};
pub use learner::{Learner, Pace, Point, Snapshot};
pub use offline::Offline;
pub use snapshots::SnapshotsRead;

use autotuning::Autotuning;
use learner::Statistics;
use renderer::Renderer;
use schedule::Mode;

/// Seconds between frames, where no display says.
pub const FRAME_INTERVAL: f64 = 1.0 / 60.0;
/// How long a frame waits for autotuning that an explicit count waits for.
const TUNING_POLL: Duration = Duration::from_millis(2);

/// What outlives a load.
#[derive(Clone)]
pub struct Context {
    pub kernels: KernelContext,
    assets: Arc<Assets>,
    autotuner: Arc<Autotuner>,
    /// Whether it serves a live session, where a learner may take another batch.
    is_live: bool,
}

impl Context {
    pub fn new(kernels: KernelContext) -> Self {
        Self { autotuner: Arc::new(Autotuner::new(kernels.clone())), kernels, assets: Arc::default(), is_live: false }
    }

    pub fn live(kernels: KernelContext) -> Self {
        Self { is_live: true, ..Self::new(kernels) }
    }

    /// The same on a new device, after this one is lost.
    pub fn reopen(&self) -> Result<Self> {
        let kernels = KernelContext { gpu: self.gpu().reopen()?, compiler: self.kernels.compiler.clone() };
        Ok(Self { is_live: self.is_live, ..Self::new(kernels) })
    }

    pub fn gpu(&self) -> &Gpu {
        &self.kernels.gpu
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
    /// The seconds until the next frame, which learners may fill.
    pub interval: f64,
    /// The most updates of an explicit count in this frame.
    pub most_updates: u32,
}

impl<'a> Order<'a> {
    /// The current frame again, with no training.
    pub fn still(moment: &'a Moment, wanted: &'a [Resource]) -> Self {
        Self {
            moment,
            advance: false,
            wanted,
            preview: None,
            pace: Pace::Rest,
            interval: FRAME_INTERVAL,
            most_updates: u32::MAX,
        }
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
    autotuning: Autotuning,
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
        let build_networks = || -> Result<(Renderer, Vec<Learner>)> {
            let renderer = Renderer::new(context, sketch.clone(), window)?;
            let learner = |(pass, _)| {
                Learner::new(context, &renderer, pass).map_err(|error| error.or_at(&sketch.plan.passes[pass].site))
            };
            let learners = sketch.plan.learners().map(learner).collect::<Result<_>>()?;
            Ok((renderer, learners))
        };
        // Most of a save's time is the driver's on the changed shader, and all else fits beside that.
        let (shaders, networks) = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().name("shaders".into()).stack_size(STACK_BYTES);
            let building = thread.spawn_scoped(scope, || renderer::build_shaders(context, &sketch));
            let networks = build_networks();
            let shaders = match building {
                Ok(building) => {
                    building.join().unwrap_or_else(|_| bail!("a bug in Pupil: a panic while building shaders"))
                }
                Err(_) => renderer::build_shaders(context, &sketch),
            };
            (shaders, networks)
        });
        let shaders = shaders?;
        let (mut renderer, learners) = networks?;
        renderer.shaders = shaders;
        Ok(Self {
            context: context.clone(),
            renderer,
            learners,
            autotuning: Autotuning::default(),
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
        // A count waits for the choice, so that all of it runs on one set of kernels and gives the same each time.
        let waits = |autotuning: &Autotuning, learner: &Learner| {
            learner.count_left() > 0 && autotuning.is_pending(learner.pass)
        };
        let is_awaited = self.learners.iter().any(|learner| waits(&self.autotuning, learner));
        let patience = if is_awaited { TUNING_POLL } else { Duration::ZERO };
        self.notices.extend(self.autotuning.adopt(commands, &mut self.renderer, &mut self.learners, patience)?);
        let seconds =
            learner::share_of_frame(self.context.gpu().info().tuning, &self.learners, order.interval, &self.timings);
        for (index, learner) in self.learners.iter_mut().enumerate() {
            if !waits(&self.autotuning, learner) {
                let worked = learner.work(commands, &mut self.renderer, order, seconds, &mut self.notices)?;
                statistics.extend(worked.map(|worked| (index, worked)));
            }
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

    /// Frames, until no learner has updates left of its count. The next is recorded while the device works.
    pub fn run_counts(&mut self, order: Order, mut report: impl FnMut(&Self)) -> Result<()> {
        let mut in_flight = VecDeque::new();
        while self.learners.iter().any(|learner| learner.count_left() > 0) {
            in_flight.extend(self.frame(order)?);
            let is_full = in_flight.len() >= self.context.gpu().info().tuning.frames_in_flight;
            if let Some(oldest) = is_full.then(|| in_flight.pop_front()).flatten() {
                self.retire(oldest)?;
            }
            report(self);
        }
        in_flight.into_iter().try_for_each(|frame| self.retire(frame))
    }

    /// Has `auto` choose kernels in the background, where it has not yet. Later frames take them up.
    pub fn start_autotuning(&mut self) {
        self.autotuning = Autotuning::start(&self.context, &self.renderer, &self.learners);
    }

    pub fn is_autotuning(&self) -> bool {
        !self.autotuning.is_over()
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        let mishaps = self.renderer.mishaps.iter_mut().flat_map(std::mem::take).map(Notice::Problem);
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
            + self.renderer.fit(learner.pass).map_or(0, DeviceFit::device_bytes)
            + self.image(Resource::Target(learner.learn.output)).map_or(0, |(image, _)| image.allocated_bytes())
    }
}
