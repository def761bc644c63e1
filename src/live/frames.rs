//! Paces frames, and gathers the state that they depend on.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::{Event, LearnerStatus, Session, Status};
use crate::diagnostic::{Result, shown};
use crate::engine::{Engine, FRAME_INTERVAL, Frame, Learner, Order, Pace};
use crate::plan::{Moment, Named};
use crate::sketch::Loaded;

const STATUS_INTERVAL: Duration = Duration::from_millis(80);
/// How long a command may go unnoticed while the device works.
const POLL: Duration = Duration::from_millis(2);
/// How long a frame may hold up a new sketch, or the end.
const PATIENCE: Duration = Duration::from_secs(2);
/// A load that has begun this recently is worth waiting for.
const YOUNG_LOAD: Duration = Duration::from_millis(100);
/// The share of a frame that learners get meanwhile, so that the new sketch finds the device free.
const SHARE_BESIDE_A_LOAD: f64 = 0.15;
/// A new fit changes fastest at first, so the frames after a load are this many halvings shorter, and then grow.
const SHORT_FRAMES: u32 = 2;
/// Radians a second.
const SWEEP_SPEED: f64 = 0.7;

#[derive(Default)]
pub struct Pacing {
    pub in_flight: VecDeque<Frame>,
    /// Whether something has changed since the last frame, and since the window was last drawn.
    pub needs_frame: bool,
    pub needs_present: bool,
    /// Whether frames wait for the load under way, since they are too slow to share the device with it.
    gives_way: bool,
    /// Between the display's refreshes, where that is known.
    pub display_interval: Option<Duration>,
    /// When the last frame was due.
    last_frame: Option<Instant>,
    short_frames: u32,
    last_status: Option<Instant>,
    frame_seconds: f64,
}

impl Pacing {
    /// For a new sketch, whose next frame need not wait its turn.
    pub fn start_afresh(&mut self) {
        self.needs_frame = true;
        self.needs_present = true;
        self.last_frame = None;
        self.short_frames = SHORT_FRAMES + 1;
    }

    /// From the last frame to the next.
    fn interval(&self) -> Duration {
        self.display_interval.unwrap_or(Duration::from_secs_f64(FRAME_INTERVAL)) / (1 << self.short_frames)
    }
}

impl Session {
    /// Does what is due. Gives how long the session may then sleep; `None` is until the next input.
    pub(super) fn tick(&mut self) -> Result<Option<Duration>> {
        let most_in_flight = self.context.gpu().info().tuning.frames_in_flight;
        self.give_way_to_a_load()?;
        while let Some(oldest) = self.pacing.in_flight.front() {
            if !oldest.is_done_within(if self.pacing.in_flight.len() >= most_in_flight {
                POLL
            } else {
                Duration::ZERO
            })? {
                break;
            }
            self.retire_oldest()?;
        }
        if self.pacing.in_flight.len() >= most_in_flight {
            return Ok(Some(Duration::ZERO));
        }
        self.present()?;
        if self.halted.is_none() {
            self.checkpoint(!self.is_training())?;
        }
        let hurried = self.clock.steps > 0
            || self.engine.iter().flat_map(|engine| &engine.learners).any(|learner| learner.count_left() > 0);
        let playing = !self.clock.paused && (self.display.visible || self.is_training() || self.recording.is_some());
        // On a software driver a frame would take the cores from the compiler.
        let yielding = most_in_flight == 1 && (self.pacing.gives_way || self.has_young_load());
        let wants_frame = self.engine.is_some()
            && self.halted.is_none()
            && (hurried || playing || self.pacing.needs_frame || self.is_training());
        let interval = self.interval();
        let last_frame = self.pacing.last_frame.filter(|_| !hurried);
        let due_in = last_frame.map_or(Duration::ZERO, |last| interval.saturating_sub(last.elapsed()));
        if wants_frame && due_in.is_zero() && !yielding {
            // Counting from when it was due keeps the display's rate, however late the thread wakes.
            let due = last_frame.map(|last| last + interval).filter(|due| due.elapsed() < interval / 2);
            self.pacing.last_frame = Some(due.unwrap_or_else(Instant::now));
            self.pacing.short_frames = self.pacing.short_frames.saturating_sub(1);
            self.frame(playing)?;
            return Ok(Some(Duration::ZERO));
        }
        if !playing {
            self.clock.stall();
        }
        let unshown = self.pacing.needs_present && self.display.screen.is_some() && self.display.visible;
        Ok(match (wants_frame, !self.pacing.in_flight.is_empty() || yielding, unshown) {
            (true, true, _) if !yielding => Some(POLL.min(due_in)),
            (_, true, _) => Some(POLL),
            (true, ..) => Some(due_in),
            (.., true) => Some(self.pacing.interval()),
            _ => None,
        })
    }

    /// Lavapipe 26 makes no image while a frame runs, so a very slow frame would hold up the load that mends it.
    fn give_way_to_a_load(&mut self) -> Result<()> {
        let Some(age) = self.loads.age().filter(|_| self.context.gpu().info().software) else {
            self.pacing.gives_way = false;
            return Ok(());
        };
        if self.pacing.in_flight.front().is_some_and(|oldest| oldest.began.elapsed().min(age) > PATIENCE) {
            self.pacing.gives_way = true;
            self.drain_within(Duration::ZERO)?;
        }
        Ok(())
    }

    fn interval(&self) -> Duration {
        self.clock.fixed_step.map_or(self.pacing.interval(), Duration::from_secs_f64)
    }

    fn has_young_load(&self) -> bool {
        self.loads.age().is_some_and(|age| age < YOUNG_LOAD)
    }

    fn is_training(&self) -> bool {
        let mut learners = self.engine.iter().flat_map(|engine| &engine.learners);
        self.learning && learners.any(|learner| !learner.is_finished() || learner.count_left() > 0)
    }

    fn frame(&mut self, playing: bool) -> Result<()> {
        let advance = (playing || self.clock.steps > 0) && self.clock.tick();
        self.pacing.needs_frame = false;
        self.pointer.latch(advance);
        self.keyboard.latch(&mut self.pointer.keys, advance);
        self.fit_window()?;
        let Some(engine) = &self.engine else { return Ok(()) };
        let (moment, (wanted, preview)) = (self.moment_for(engine), self.wanted_of(engine));
        let pace = match self.learning {
            true if self.is_counting() => Pace::Counts,
            true => Pace::Live,
            false => Pace::Rest,
        };
        let interval = self.interval().as_secs_f64() * if self.has_young_load() { SHARE_BESIDE_A_LOAD } else { 1.0 };
        let frame =
            self.engine()?.frame(Order { advance, preview, pace, interval, ..Order::still(&moment, &wanted) })?;
        self.pacing.needs_present |= frame.is_some();
        self.pacing.in_flight.extend(frame);
        if advance { self.record_frame(&moment) } else { Ok(()) }
    }

    /// Resizes the targets that follow the window, once for any number of resize events. A recording holds them.
    pub(super) fn fit_window(&mut self) -> Result<()> {
        let size = self.settings.size;
        self.engine
            .as_mut()
            .filter(|engine| engine.window() != size && self.recording.is_none())
            .map_or(Ok(()), |engine| engine.resize(size))
    }

    fn retire_oldest(&mut self) -> Result<()> {
        let (Some(frame), Some(engine)) = (self.pacing.in_flight.pop_front(), &mut self.engine) else { return Ok(()) };
        let began = frame.began;
        engine.retire(frame)?;
        self.pacing.frame_seconds += 0.25 * (began.elapsed().as_secs_f64() - self.pacing.frame_seconds);
        Ok(())
    }

    /// Waits for the frames in flight.
    pub(super) fn drain(&mut self) -> Result<()> {
        (0..self.pacing.in_flight.len()).try_for_each(|_| self.retire_oldest())
    }

    /// The same, for a sketch that is on its way out: a frame that takes very long is given up.
    pub(super) fn drain_soon(&mut self) -> Result<()> {
        self.drain_within(PATIENCE)
    }

    fn drain_within(&mut self, patience: Duration) -> Result<()> {
        let Some(engine) = &mut self.engine else { return Ok(()) };
        self.pacing.needs_frame |= !self.pacing.in_flight.is_empty();
        self.pacing.in_flight.drain(..).try_for_each(|frame| engine.retire_within(frame, patience))
    }

    pub(super) fn present(&mut self) -> Result<()> {
        if self.pacing.needs_present && self.display.visible && self.display.screen.is_some() {
            // A failure is not tried again until there is something new to show.
            self.pacing.needs_present = false;
            let scene = self.scene()?;
            self.pacing.needs_present =
                !self.display.screen.as_mut().map_or(Ok(true), |screen| screen.present(&scene))?;
        }
        Ok(())
    }

    pub(super) fn moment_for(&self, engine: &Engine) -> Moment {
        Moment {
            time: self.clock.time,
            dt: self.clock.dt,
            frame: self.clock.frame,
            parameter: self.pinned.unwrap_or_else(|| self.automatic_parameter(engine)),
            mouse: self.pointer.mouse(),
            drag: self.pointer.drag,
            keys: self.pointer.keys.clone(),
            orbit: self.pointer.orbit,
            params: engine.sketch().params(&self.values()),
        }
    }

    /// Steady while a learner trains. Otherwise it plays a mapped span of time, or sweeps between the slices.
    fn automatic_parameter(&self, engine: &Engine) -> f64 {
        let sweep = |from: f64| (from.asin() + SWEEP_SPEED * (self.clock.time - self.sweep_start)).sin();
        let frozen = || engine.sketch().passes.iter().find_map(Loaded::network).map(|(_, domain)| domain);
        match self.learner_in(engine).map(|learner| &learner.learn) {
            Some(learn) if self.learning => learn.parameter,
            Some(learn) => learn.domain.parameter_at(self.clock.time).unwrap_or_else(|| sweep(learn.parameter)),
            None => frozen().map_or(0.0, |domain| domain.parameter_at(self.clock.time).unwrap_or_else(|| sweep(0.0))),
        }
    }

    pub(super) fn main_learner(&self) -> Option<&Learner> {
        self.learner_in(self.engine.as_ref()?)
    }

    pub(super) fn status(&self) -> Status {
        let mut status = Status {
            sketch: shown(&self.settings.request.folder()),
            device: self.context.gpu().info().name.clone(),
            generation: self.generation,
            loading: self.loads.is_busy(),
            error: self.halted.clone().or(self.error.clone()),
            frame: self.clock.frame,
            time: self.clock.time,
            paused: self.clock.paused,
            speed: self.clock.speed,
            span: self.clock.span,
            recorded: self.recording.as_ref().map(|recording| recording.frames),
            frame_seconds: self.pacing.frame_seconds,
            pinned: self.pinned.is_some(),
            ..Status::default()
        };
        let Some(engine) = &self.engine else { return status };
        let (moment, plan) = (self.moment_for(engine), &engine.sketch().plan);
        (status.parameter, status.view, status.timings) =
            (moment.parameter, self.view_name(engine), engine.timings.clone());
        status.params = plan.params.iter().map(|param| (param.clone(), moment.params[&param.name].clone())).collect();
        status.targets = plan.named().map(|(name, _)| name.into()).collect();
        status.learner = self.learner_in(engine).map(|learner| LearnerStatus {
            name: learner.name.clone(),
            network: learner.desc.model.describe(),
            recipe: learner.desc.training.recipe.name(),
            backend: learner.backend().name(),
            batch: learner.batch(),
            autotuning: engine.is_autotuning(),
            learning: self.learning && (learner.count_left() > 0 || !learner.is_finished()),
            converged: learner.progress.converged,
            step: learner.progress.step,
            slices: learner.slices(),
            history: learner.history.clone(),
            teacher_renders: engine.teacher_renders(learner),
            bytes: engine.learner_bytes(learner),
        });
        status
    }

    /// Sends the state now, or only if the last was sent a while ago.
    pub(super) fn send_status(&mut self, now: bool) {
        if now || self.pacing.last_status.is_none_or(|last| last.elapsed() > STATUS_INTERVAL) {
            self.pacing.last_status = Some(Instant::now());
            (self.emit)(Event::Status(Box::new(self.status())));
        }
    }
}
