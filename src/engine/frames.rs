//! Records frames, submits them, and takes in their results.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::autotuning::Autotuning;
use super::context::Context;
use super::flags::Flags;
use super::learner::{FrameReport, Learner};
use super::nan_scan::{NanScan, Round};
use super::pacing::{self, ViewDivisor};
use super::printouts::Printout;
use super::renderer::{Renderer, build_pass};
use super::request::{FrameRequest, Notice, Pace};
use super::soundtrack::Soundtrack;
use super::stoppage::Stoppage;
use crate::diagnostic::{Result, bail};
use crate::gpu::{Buffer, Commands, Image, Span, Submission, Timings};
use crate::graph::Mode;
use crate::passes::Variant;
use crate::plan::{Resource, Size};
use crate::resources::DeviceFit;
use crate::sketch::{Sketch, check_memory};
use crate::threads;

/// How long a frame waits for autotuning that an explicit count waits for.
const TUNING_POLL: Duration = Duration::from_millis(2);
/// How often the loop flags are raised again while a frame is being interrupted.
const INTERRUPT_POLL: Duration = Duration::from_millis(50);

/// What some commands have to tell, on its way to the host.
pub(super) struct Readings {
    loop_flags: Option<Arc<Buffer>>,
    printouts: Vec<Printout>,
    scans: Option<Round>,
}

/// A frame that the device is working on.
struct Frame {
    submission: Submission,
    /// Each with the index of its learner.
    reports: Vec<(usize, FrameReport)>,
    readings: Readings,
    /// `None` where the fits' views were asked for whole.
    view_divisor: Option<ViewDivisor>,
    began: Instant,
}

pub struct Engine {
    pub(super) context: Context,
    pub(super) renderer: Renderer,
    pub learners: Vec<Learner>,
    autotuning: Autotuning,
    pub(super) loop_flags: Flags,
    pub stoppage: Stoppage,
    pub(super) soundtrack: Soundtrack,
    view_divisor: ViewDivisor,
    /// Oldest first.
    in_flight: VecDeque<Frame>,
    /// How many frames have left `in_flight`.
    retired: u64,
    /// Those of the last frame that was retired.
    pub timings: Timings,
    /// From the start of a frame's recording until it is retired, smoothed over the last few.
    pub frame_seconds: f64,
    pub(super) notices: Vec<Notice>,
}

impl Engine {
    /// Builds everything on the device, but submits nothing, so any thread may do it.
    pub fn new(context: &Context, sketch: Arc<Sketch>, window: Size) -> Result<Self> {
        check_memory(&sketch, window)?;
        let build_passes =
            || (0..sketch.passes.len()).map(|index| build_pass(context, &sketch, index, Variant::Plain)).collect();
        let build_networks = || {
            let renderer = Renderer::new(context, sketch.clone(), window)?;
            let mut learners = Vec::new();
            for (pass, _) in sketch.plan.learners() {
                let learner = Learner::new(context, &renderer, pass, None);
                learners.push(learner.map_err(|error| error.or_at(&sketch.plan.passes[pass].site))?);
            }
            Ok((renderer, learners))
        };
        // Most of a save's time is the driver's on the changed shader, and all else fits beside that.
        let (recorders, (mut renderer, learners)) = threads::both("shaders", build_passes, build_networks)?;
        renderer.recorders = recorders;
        Ok(Self {
            context: context.clone(),
            loop_flags: Flags::of(&renderer.store),
            renderer,
            learners,
            autotuning: Autotuning::default(),
            stoppage: Stoppage::default(),
            soundtrack: Soundtrack::new(&sketch.plan),
            view_divisor: ViewDivisor::WHOLE,
            in_flight: VecDeque::new(),
            retired: 0,
            timings: Timings::default(),
            frame_seconds: 0.0,
            notices: Vec::new(),
        })
    }

    pub fn sketch(&self) -> &Arc<Sketch> {
        &self.renderer.sketch
    }

    /// Records a frame and submits it, without waiting. Gives false if there was nothing to do.
    pub fn submit(&mut self, request: FrameRequest) -> Result<bool> {
        self.stoppage.check(&request.inputs.params)?;
        self.context.cuda.release_unused();
        let began = Instant::now();
        let mut commands = self.context.gpu().commands()?;
        let mut reports = Vec::new();
        // A picture that will stay is worth the wait.
        let is_passing = request.advance
            || request.pace != Pace::Rest && self.learners.iter().any(|learner| learner.state.has_work());
        let view_divisor =
            (is_passing && request.preview.is_some() && self.fit_views().next().is_some()).then_some(self.view_divisor);
        let preview = request.preview.map(|size| view_divisor.unwrap_or(ViewDivisor::WHOLE).apply(size));
        let recorded = self.record(&mut commands, FrameRequest { preview, ..request }, &mut reports);
        if let Some(failure) = recorded.as_ref().err().filter(|error| error.is_kernel_failure()) {
            self.notices.extend(self.stoppage.begin(failure, &request.inputs.params));
        }
        if commands.is_empty() {
            return recorded.map(|()| false);
        }
        // What was recorded before a failure still runs, since the fingerprints on the host already count on it.
        let readings = self.collect(&mut commands)?;
        self.in_flight.push_back(Frame { submission: commands.submit()?, reports, readings, view_divisor, began });
        recorded.map(|()| true)
    }

    fn record(
        &mut self,
        commands: &mut Commands,
        request: FrameRequest,
        reports: &mut Vec<(usize, FrameReport)>,
    ) -> Result<()> {
        self.renderer.printouts.is_playing = self.context.is_live && request.advance && !request.inputs.is_paused;
        if request.advance {
            self.renderer.store.start_frame(commands)?;
        }
        // A count waits for autotuning, so that all of it runs on one set of kernels and gives the same each time.
        let waits = |autotuning: &Autotuning, learner: &Learner| {
            learner.state.count_left() > 0 && autotuning.is_pending(learner.pass)
        };
        let is_awaited = self.learners.iter().any(|learner| waits(&self.autotuning, learner));
        let timeout = if is_awaited { TUNING_POLL } else { Duration::ZERO };
        self.notices.extend(self.autotuning.adopt(commands, &mut self.renderer, &mut self.learners, timeout)?);

        let at_work = self.learners.iter().filter(|learner| learner.state.has_work()).count();
        let are_pictures = self.learners.iter().all(|learner| learner.learn.rows.is_none());
        let seconds =
            pacing::seconds_per_learner(self.context.tuning(), request.interval, &self.timings, at_work, are_pictures);
        for (index, learner) in self.learners.iter_mut().enumerate() {
            if !waits(&self.autotuning, learner) {
                let report = learner.work(commands, &mut self.renderer, request, seconds, &mut self.notices)?;
                reports.extend(report.map(|report| (index, report)));
            }
        }
        let mode = if request.advance { Mode::Advance } else { Mode::Hold };
        self.renderer.render(commands, request.inputs, mode, request.wanted, request.preview)
    }

    /// The passes that draw a fit's own view.
    fn fit_views(&self) -> impl Iterator<Item = usize> {
        let passes = self.sketch().plan.passes.iter().enumerate();
        passes.filter(|(_, pass)| pass.inputs.harness.is_some() && !pass.inputs.fits.is_empty()).map(|(index, _)| index)
    }

    /// A frame, to its end.
    pub fn run(&mut self, request: FrameRequest) -> Result<()> {
        self.submit(request)?;
        self.drain()
    }

    pub fn frames_in_flight(&self) -> usize {
        self.in_flight.len()
    }

    /// Whether a frame must be retired before the next is submitted.
    pub fn is_full(&self) -> bool {
        self.in_flight.len() >= self.context.tuning().frames_in_flight
    }

    pub fn age_of_oldest_frame(&self) -> Option<Duration> {
        self.in_flight.front().map(|oldest| oldest.began.elapsed())
    }

    /// How many frames have been submitted so far.
    pub(super) fn submitted(&self) -> u64 {
        self.retired + self.in_flight.len() as u64
    }

    /// Retires the frames that are done. While there is no room for another, it waits up to `timeout` for one.
    pub fn retire_finished(&mut self, timeout: Duration) -> Result<()> {
        while let Some(oldest) = self.in_flight.front()
            && oldest.submission.wait_for(if self.is_full() { timeout } else { Duration::ZERO })?
        {
            self.retire_oldest()?;
        }
        Ok(())
    }

    /// Waits until `count` frames have been retired in all.
    pub(super) fn retire_until(&mut self, count: u64) -> Result<()> {
        while self.retired < count && !self.in_flight.is_empty() {
            self.retire_oldest()?;
        }
        Ok(())
    }

    /// Waits for the frames in flight.
    pub fn drain(&mut self) -> Result<()> {
        self.retire_until(u64::MAX)
    }

    /// The same, but a frame that is still running after `timeout` is interrupted, where the device allows that.
    pub fn drain_within(&mut self, timeout: Duration) -> Result<()> {
        while let Some(oldest) = self.in_flight.front() {
            if self.context.tuning().can_interrupt && !oldest.submission.wait_for(timeout)? {
                return self.interrupt();
            }
            self.retire_oldest()?;
        }
        Ok(())
    }

    /// Ends all frames in flight, and forgets what they wrote.
    fn interrupt(&mut self) -> Result<()> {
        while let Some(frame) = self.in_flight.pop_front() {
            self.retired += 1;
            while !frame.submission.wait_for(INTERRUPT_POLL)? {
                self.loop_flags.raise();
            }
        }
        self.renderer.invalidate_interrupted();
        self.renderer.nan_scan.iter_mut().for_each(NanScan::resume);
        self.learners.iter_mut().for_each(|learner| learner.sampler.invalidate());
        // No loop is to blame, so the flags are lowered unread.
        let mut commands = self.context.gpu().commands()?;
        self.loop_flags.collect(&mut commands)?;
        commands.finish().map(drop)
    }

    pub(super) fn retire_oldest(&mut self) -> Result<()> {
        let Some(frame) = self.in_flight.pop_front() else { return Ok(()) };
        self.retired += 1;
        frame.submission.wait()?;
        self.timings = frame.submission.timings();
        let view_seconds: f64 = self.fit_views().filter_map(|pass| self.timings.of(Span::Pass(pass))).sum();
        if let Some(divisor) = frame.view_divisor.filter(|_| view_seconds > 0.0) {
            self.view_divisor = divisor.after(view_seconds);
        }
        let weight = if self.retired == 1 { 1.0 } else { 0.25 };
        self.frame_seconds += weight * (frame.began.elapsed().as_secs_f64() - self.frame_seconds);
        for (index, report) in frame.reports {
            self.learners[index].note_costs(&report, &self.timings, frame.submission.waited().as_secs_f64());
            let warnings = self.learners[index].absorb(report);
            self.notices.extend(warnings.into_iter().map(Notice::Problem));
        }
        self.check(frame.readings, &self.timings.clone())
    }

    /// Call this at the end of any commands in which passes have run.
    pub(super) fn collect(&mut self, commands: &mut Commands) -> Result<Readings> {
        let Renderer { printouts, nan_scan, .. } = &mut self.renderer;
        Ok(Readings {
            loop_flags: self.loop_flags.collect(commands)?,
            printouts: std::mem::take(&mut printouts.recorded),
            scans: nan_scan.as_mut().map_or(Ok(None), |scan| scan.collect(commands))?,
        })
    }

    /// Takes in what `collect` gave, once its commands are done.
    pub(super) fn check(&mut self, readings: Readings, timings: &Timings) -> Result<()> {
        let Renderer { sketch, store, printouts, nan_scan, .. } = &mut self.renderer;
        self.notices.extend(readings.printouts.into_iter().filter_map(|printout| printouts.read(sketch, printout)));
        let found =
            nan_scan.as_mut().zip(readings.scans).and_then(|(scan, round)| scan.check(sketch, store, round, timings));
        self.notices.extend(found.map(Notice::Problem));
        self.loop_flags.check(sketch, readings.loop_flags, &mut self.notices)
    }

    /// Records with `work`, and waits for the device. As in `submit`, a failure does not drop what was recorded.
    pub(super) fn with_commands<T>(&mut self, work: impl FnOnce(&mut Self, &mut Commands) -> Result<T>) -> Result<T> {
        let mut commands = self.context.gpu().commands()?;
        let result = work(self, &mut commands);
        let readings = self.collect(&mut commands)?;
        let timings = commands.finish()?.timings();
        self.check(readings, &timings)?;
        result
    }

    /// Does something to the learner with this index, and waits for the device.
    pub fn with_learner<T>(
        &mut self,
        index: usize,
        work: impl FnOnce(&mut Learner, &mut Commands, &mut Renderer) -> Result<T>,
    ) -> Result<T> {
        self.with_commands(|engine, commands| work(&mut engine.learners[index], commands, &mut engine.renderer))
    }

    /// The index in `learners` of the one whose pass is `pass`.
    pub fn learner_at(&self, pass: Option<usize>) -> Result<usize> {
        match self.learners.iter().position(|learner| Some(learner.pass) == pass) {
            Some(index) => Ok(index),
            None => bail!("the sketch has no learner; declare one with `learn(target)`"),
        }
    }

    /// The most updates that any learner has left of an explicit count.
    pub fn count_left(&self) -> u64 {
        self.learners.iter().map(|learner| learner.state.count_left()).max().unwrap_or(0)
    }

    /// Has `auto` choose kernels in the background, where it has not yet. Later frames take them up.
    pub fn start_autotuning(&mut self) {
        self.autotuning = Autotuning::start(&self.context, &self.renderer, &self.learners);
    }

    pub fn is_autotuning(&self) -> bool {
        !self.autotuning.is_over()
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        let mut notices: Vec<Notice> = self.sketch().take_printed().into_iter().map(Notice::Note).collect();
        notices.extend(self.context.cuda.take_printed().into_iter().map(Notice::Note));
        notices.append(&mut self.notices);
        notices.extend(self.renderer.builder.take_errors().into_iter().map(Notice::Problem));
        notices
    }

    pub fn window(&self) -> Size {
        self.renderer.builder.sizes.window
    }

    pub fn resize(&mut self, window: Size) -> Result<()> {
        self.renderer.resize(&self.context, window)
    }

    pub fn clear(&mut self, only: Option<Resource>) -> Result<()> {
        self.renderer.clear(&self.context, only)
    }

    pub fn size_of(&self, resource: Resource) -> Size {
        self.renderer.size_of(resource)
    }

    /// An image as the last frame left it, and the part of it that is filled.
    pub fn image(&self, resource: Resource) -> Result<(Arc<Image>, Size)> {
        let image = self.renderer.store.object(resource)?.image()?;
        let extent = self.renderer.extents.get(&resource).unwrap_or(&image.size);
        Ok((image.clone(), [0, 1].map(|axis| extent[axis].min(image.size[axis]))))
    }

    /// How often the last pass of a learner's teacher has run.
    pub fn teacher_renders(&self, learner: &Learner) -> u64 {
        self.sketch().flow.last_writer(learner.learn.feed(), learner.pass).map_or(0, |pass| self.renderer.runs[pass])
    }

    pub fn uploads(&self) -> u64 {
        self.renderer.uploads
    }

    /// All device memory that a learner holds, its samples and output included.
    pub fn learner_bytes(&self, learner: &Learner) -> u64 {
        let weights = self.renderer.fit(learner.pass).map_or(0, DeviceFit::device_bytes);
        let output = self.image(learner.output()).map_or(0, |(image, _)| image.allocated_bytes());
        learner.device_bytes() + weights + output
    }
}
