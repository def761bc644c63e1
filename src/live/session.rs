//! Routes inputs and commands to the session's parts, and decides in which order those act.

use std::time::{Duration, Instant};

use serde_json::json;

use super::command::{self, Command, Learning};
use super::controls::{Controller, Controls};
use super::device::Device;
use super::event::{Event, Events, Reply};
use super::history::FitHistory;
use super::inbox::{Inbox, Input};
use super::loader::{Built, LoaderMessage};
use super::pacer::{Demand, Next, POLL, Pacer};
use super::peripherals::{PeripheralChoices, Peripherals};
use super::player::Player;
use super::queue::{Awaited, CommandQueue, Line};
use super::recording::Recorder;
use super::reloader::Reloader;
use super::rescue::Rescue;
use super::saving::{Ending, SaveLog, fit_to_save};
use super::watch::Watcher;
use super::{fits, inspect, status};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::engine::{Context, Engine, Pace, inspection};
use crate::plan::{Params, Size};
use crate::sketch::Request;

/// How long a frame may hold up a new sketch, or the end.
const FRAME_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Settings {
    pub request: Request,
    pub size: Size,
    /// From `--set`.
    pub params: Params,
    /// From `--midi`.
    pub midi: Option<String>,
    pub peripherals: PeripheralChoices,
    /// Whether a program sends the commands, so that each waits for those before it. A person wants an answer at once.
    pub is_scripted: bool,
}

/// What a command gives at once.
enum Outcome {
    Done(Reply),
    Awaits(Awaited),
}

pub struct Session {
    inbox: Inbox,
    events: Events,
    queue: CommandQueue,
    reloader: Reloader,
    player: Player,
    pacer: Pacer,
    history: FitHistory,
    saves: SaveLog,
    recorder: Recorder,
    peripherals: Peripherals,
    watcher: Watcher,
    device: Device,
    /// Why frames have stopped, until the user does something.
    halted: Option<Diagnostic>,
    /// It is set once the session is to end.
    ending: Option<Ending>,
}

impl Session {
    pub fn new(context: Context, settings: Settings, inbox: Inbox, events: Events) -> Result<Self> {
        let Settings { request, size, params, midi, peripherals, is_scripted } = settings;
        let history = FitHistory::new(Rescue::start(&request, &events)?);
        let on_midi = inbox.forwarder(|event| Input::Controller(Controller::Midi(event)));
        let controls = Controls::new(request.clone(), params, midi, on_midi, events.clone());
        let mut reloader = Reloader::new(request.clone(), inbox.forwarder(Input::Loader), events.clone());
        reloader.start(&context)?;
        Ok(Self {
            queue: CommandQueue::new(is_scripted),
            reloader,
            player: Player::new(size, controls),
            pacer: Pacer::default(),
            history,
            saves: SaveLog::new(request, is_scripted),
            recorder: Recorder::new(events.clone()),
            peripherals: Peripherals::new(peripherals, events.clone()),
            watcher: Watcher::default(),
            device: Device::new(context),
            halted: None,
            ending: None,
            inbox,
            events,
        })
    }

    /// Runs until told to end.
    pub fn run(mut self) -> Ending {
        self.request_load();
        self.send_status();
        // How long the next input is waited for. `None` is for as long as it takes.
        let mut sleep = None;
        loop {
            while let Some(input) = self.inbox.next(sleep) {
                sleep = Some(Duration::ZERO);
                let routed = self.route(input);
                self.survive(routed);
            }
            self.serve_lines();
            if self.queue.is_over() && self.reloader.is_past_first_load() {
                self.end(None);
            }
            if let Some(ending) = self.ending.take() {
                self.recorder.wind_up(&mut self.player);
                return ending;
            }
            let ticked = self.tick();
            sleep = ticked.clone().unwrap_or(Some(Duration::ZERO));
            self.survive(ticked.map(drop));
            let can_run = self.can_run();
            let followed = self.peripherals.follow_clock(&mut self.player, can_run);
            self.survive(followed);
            self.pass_on_notices();
            if self.answer_finished_waits() {
                sleep = Some(Duration::ZERO);
            }
            if self.pacer.is_status_due(sleep) {
                self.send_status();
            }
            if sleep.is_none() {
                self.device.free_spares();
            }
        }
    }

    fn route(&mut self, input: Input) -> Result<()> {
        self.pacer.request_present();
        match input {
            Input::Line(text) => self.queue.push(text),
            Input::EndOfLines => self.queue.close(),
            Input::Command(command) => self.execute_unanswered(command)?,
            Input::Quit => self.end(None),
            Input::Abort(receipt) => {
                self.abort();
                drop(receipt);
            }
            Input::Saved => self.request_load(),
            Input::Loader(LoaderMessage::Built(built)) => self.commit(*built)?,
            Input::Loader(LoaderMessage::Event(event)) | Input::Tell(event) => self.events.send(event),
            Input::Attach(screen) => {
                self.pacer.request_frame();
                self.player.viewport.attach(screen, self.device.context())?;
            }
            Input::Resized(size, scale) => {
                if self.player.viewport.resize(size, scale) {
                    self.wake();
                }
            }
            Input::Visible(is_visible) => {
                self.player.viewport.is_visible = is_visible;
                self.pacer.request_frame();
            }
            Input::Refresh(interval) => self.pacer.display_interval = Some(interval),
            Input::Redraw => {}
            Input::Pointer(pointer) => {
                self.pacer.request_frame();
                if let Some(place) = self.player.point(pointer) {
                    let probed = inspect::probe_click(&mut self.player, place)?;
                    probed.into_iter().for_each(|reply| self.events.send(Event::Probed(reply)));
                }
            }
            Input::Key(key) => {
                let reads_keys = self.player.has_live_image("keyboard");
                if reads_keys {
                    self.pacer.request_frame();
                }
                if let Some(shortcut) = self.player.keyboard.press(key, reads_keys) {
                    self.execute_unanswered(shortcut)?;
                }
            }
            Input::Controller(controller) => {
                if self.player.obey(controller) {
                    self.history.expect_a_knob_to_move();
                    self.wake();
                }
            }
        }
        Ok(())
    }

    /// The user has done something, so frames go on even after a failure.
    fn wake(&mut self) {
        self.halted = None;
        self.pacer.request_frame();
        self.pacer.request_present();
    }

    // Frames

    fn can_run(&self) -> bool {
        self.player.engine.is_some() && self.halted.is_none()
    }

    /// Does what is due. Gives how long the session may then sleep; `None` is until the next input.
    fn tick(&mut self) -> Result<Option<Duration>> {
        let Some(tuning) = self.device.context().map(Context::tuning) else {
            self.try_to_recover()?;
            return Ok(Some(self.device.time_to_next_try()));
        };
        let load_age = self.reloader.age();
        if let Some(engine) = &mut self.player.engine {
            if self.pacer.must_interrupt_for_load(tuning, load_age, engine.age_of_oldest_frame(), FRAME_TIMEOUT) {
                engine.drain_within(Duration::ZERO)?;
            }
            engine.retire_finished(POLL)?;
            if engine.is_full() {
                return Ok(Some(Duration::ZERO));
            }
        }
        self.present()?;
        let is_training = self.player.is_training();
        if let Some(engine) = self.player.engine.as_mut().filter(|_| self.halted.is_none()) {
            self.history.checkpoint_if_due(engine, !is_training)?;
        }
        let Player { engine, clock, viewport, .. } = &self.player;
        let is_followed = viewport.is_visible || self.recorder.is_recording() || self.peripherals.is_playing_sound();
        let is_playing = !clock.paused && (is_followed || is_training);
        let demand = Demand {
            can_run: self.can_run(),
            is_continuous: is_playing || is_training,
            is_hurried: clock.steps > 0 || self.player.count_left() > 0,
            has_frames_in_flight: engine.as_ref().is_some_and(|engine| engine.frames_in_flight() > 0),
            can_present: viewport.can_present(),
            fixed_step: clock.fixed_step,
            load_age,
        };
        match self.pacer.decide(tuning, &demand) {
            Next::Frame { seconds } => {
                self.frame(is_playing, seconds, tuning.frames_in_flight - 1)?;
                Ok(Some(Duration::ZERO))
            }
            Next::Sleep(sleep) => {
                if !is_playing {
                    self.player.clock.stall();
                    self.recorder.write_pending(&mut self.player, 0)?;
                }
                if sleep.is_none() && demand.can_run {
                    self.player.engine.iter_mut().try_for_each(inspection::scan_for_nan)?;
                }
                Ok(sleep)
            }
        }
    }

    /// Learners may fill `seconds`, and a recording may leave `unwritten` frames on the device.
    fn frame(&mut self, is_playing: bool, seconds: f64, unwritten: usize) -> Result<()> {
        let pace = match (self.player.is_learning(), self.queue.awaits(Awaited::Count)) {
            (false, _) => Pace::Rest,
            (true, true) => Pace::Counts,
            (true, false) => Pace::Live,
        };
        let advance = (is_playing || self.player.clock.steps > 0) && self.player.clock.tick();
        if self.player.frame(advance, pace, seconds)? {
            self.pacer.request_present();
        }
        if advance {
            self.recorder.add_frame(&mut self.player, unwritten)?;
        }
        Ok(())
    }

    fn present(&mut self) -> Result<()> {
        // After a failure it is not tried again until there is something new to show.
        if self.player.viewport.can_present() && self.pacer.take_present_request() {
            let banner = self.error().map(ToString::to_string);
            let is_last = !self.player.is_training();
            if !self.player.viewport.present(self.player.engine.as_ref(), banner, is_last)? {
                self.pacer.request_present();
            }
        }
        Ok(())
    }

    /// Waits for the frames of a sketch that is on its way out. One that takes very long is given up.
    fn drain_soon(&mut self) -> Result<()> {
        let Some(engine) = &mut self.player.engine else { return Ok(()) };
        self.pacer.request_frame();
        engine.drain_within(FRAME_TIMEOUT)?;
        self.recorder.write_pending(&mut self.player, 0)
    }

    fn pass_on_notices(&mut self) {
        for notice in self.player.engine.iter_mut().flat_map(Engine::take_notices) {
            self.events.send(notice.into());
        }
    }

    fn error(&self) -> Option<&Diagnostic> {
        let stoppage = self.player.engine.as_ref().and_then(|engine| engine.stoppage.failure());
        self.halted.as_ref().or(self.device.outage()).or(self.reloader.error.as_ref()).or(stoppage)
    }

    fn status_sources(&self) -> status::Sources<'_> {
        let Self { device, reloader, player, history, recorder, .. } = self;
        status::Sources { device, reloader, player, history, recorder, error: self.error() }
    }

    fn send_status(&self) {
        self.events.send(Event::Status(Box::new(self.status_sources().status())));
    }

    // Loads

    fn request_load(&mut self) {
        self.reloader.request(&self.player);
        self.device.retry_now();
    }

    /// A load is build, trial frame, commit. Failure at any point drops the new sketch and touches nothing else.
    fn commit(&mut self, built: Built) -> Result<()> {
        // A later save is on its way, and the last save wins.
        if !self.reloader.is_latest(&built) {
            return Ok(());
        }
        let Built { ticket, mut engine, record } = built;
        let earlier_values = self.player.controls.values();
        self.player.with_controls(|controls, _| controls.refresh());
        if engine.is_ok() {
            let settled = self.drain_soon().and_then(|()| self.history.checkpoint_now(self.player.engine.as_mut()));
            engine = settled.and(engine);
        }
        // That was not the new sketch's doing, so its load stays unanswered and is asked for again.
        if engine.as_ref().is_err_and(Diagnostic::is_device_lost) {
            return engine.map(drop);
        }
        let mut should_cancel = || self.inbox.has_input_that_ends_a_load(self.queue.is_scripted);
        let tried = engine.and_then(|engine| {
            self.reloader.try_out(engine, &self.player, self.history.checkpoint(), &mut should_cancel)
        });
        match tried {
            Ok(mut engine) => {
                for learner in &mut engine.learners {
                    learner.starting_fit.iter().for_each(|fit| self.history.note_on_disk(fit));
                    // The values file has changed the teacher, under a fit that may have been kept as converged.
                    if self.player.controls.values() != earlier_values {
                        learner.state.progress.wake();
                    }
                }
                self.end_count("a reload ended it");
                self.end_steps("a reload ended it");
                self.history.retire_running();
                self.reloader.swap_in(&ticket, record, engine, &mut self.player);
                self.halted = None;
                self.pacer.start_afresh();
                self.pass_on_notices();
                self.peripherals.open_what_is_needed(&self.player);
                self.watcher.follow(&mut self.player, &self.events)?;
                self.present()?;
                self.events.send(Event::Loaded { generation: self.reloader.generation, seconds: ticket.seconds() });
                self.answer_load_waits(None);
                Ok(())
            }
            Err(error) => {
                self.reloader.refuse(&ticket, record, error.clone(), &self.player);
                self.answer_load_waits(Some(&error));
                // The old sketch is not to blame for the loss, so it does not count against that.
                if self.device.has_just_been_lost() { self.replace_device(true) } else { Ok(()) }
            }
        }
    }

    // Failures

    /// A lost device is replaced. After any other failure, frames stop until the user does something.
    fn survive(&mut self, mut outcome: Result<()>) {
        while self.device.has_just_been_lost() {
            let cause = outcome.err().map_or("the device was lost".into(), |error| error.message);
            outcome = self.recover(&cause);
        }
        if let Err(error) = outcome {
            self.end_waits(&error.message);
            // A running engine has reported a kernel's failure, and repeats it for each frame that it refuses.
            if !error.is_kernel_failure() || self.player.engine.is_none() {
                self.events.problem(error.clone());
            }
            self.halted = Some(error);
        }
    }

    fn recover(&mut self, cause: &str) -> Result<()> {
        let verdict = self.device.count_loss();
        if self.reloader.is_busy() && verdict.may_reload {
            self.reloader.repeat_after_restart();
        }
        self.replace_device(verdict.may_resume)?;
        if !verdict.may_resume {
            self.history.retire_running();
            bail!("{cause}; the sketch is stopped until its next save, and `undo` has the fit");
        }
        Ok(())
    }

    /// Lets go of all that is on the lost device, and tries for a new one. With `resumes`, the sketch goes on there.
    fn replace_device(&mut self, resumes: bool) -> Result<()> {
        if resumes {
            self.suspend_count();
        }
        self.end_count("the device was lost");
        self.recorder.drop_pending();
        self.history.drop_pending();
        self.player.viewport.release_device();
        let sketch = self.player.release_engine();
        self.reloader.stop();
        self.inbox.discard_loads();
        self.device.release(sketch.filter(|_| resumes));
        self.try_to_recover()?;
        if let Some(outage) = self.device.outage().cloned() {
            self.end_waits(&outage.message);
            self.events.problem(outage.into_warning());
        }
        Ok(())
    }

    /// Builds everything again from what the host holds, if a try is due and the device opens.
    fn try_to_recover(&mut self) -> Result<()> {
        let Some((context, sketch)) = self.device.try_to_reopen() else { return Ok(()) };
        self.wake();
        self.reloader.restart(&context, &self.player)?;
        self.player.viewport.reattach(&context)?;
        // If this fails, `undo` has the checkpoint.
        if let Some(sketch) = sketch {
            let mut should_cancel = || self.inbox.has_input_that_ends_a_load(self.queue.is_scripted);
            self.reloader.resume(&context, sketch, &mut self.player, self.history.checkpoint(), &mut should_cancel)?;
            self.watcher.follow(&mut self.player, &self.events)?;
        }
        let fit = self.player.main_learner().map(|learner| format!(", with the fit of step {}", learner.state.step()));
        let news =
            format!("the device was lost and has been rebuilt{}; feedback starts again", fit.unwrap_or_default());
        self.events.problem(Diagnostic::warning(news));
        for (line, awaited) in self.queue.take_waiting(|awaited| matches!(awaited, Awaited::Device(_))) {
            if let Awaited::Device(count) = awaited {
                let outcome = self.learn(Learning::Count(count));
                self.answer(line, outcome);
            }
        }
        Ok(())
    }

    /// Has a pending `learn N` go on from the checkpoint once there is a new device, and end at the same step.
    fn suspend_count(&mut self) {
        let Some(learner) = self.player.main_learner() else { return };
        let last_step = learner.state.step() + learner.state.count_left();
        let kept = self.history.checkpoint().iter().find(|snapshot| snapshot.name == learner.name);
        let kept = kept.map(|snapshot| &snapshot.fit).or(learner.starting_fit.as_ref());
        let left = last_step.saturating_sub(kept.map_or(0, |fit| fit.steps()));
        for (line, _) in self.queue.take_waiting(|awaited| awaited == Awaited::Count) {
            self.queue.wait(line, Awaited::Device(u32::try_from(left).unwrap_or(u32::MAX)));
        }
    }

    // Commands

    fn serve_lines(&mut self) {
        while self.ending.is_none() {
            if self.queue.should_end_count() {
                self.end_count("a later command ended it");
            }
            if self.queue.should_end_steps(self.player.clock.steps) {
                self.end_steps("a later command ended it");
            }
            let Some(line) = self.queue.next(self.reloader.is_past_first_load()) else { return };
            let mut outcome = self.execute_line(&line, line.arrived);
            // The checkpoint can be saved without the device.
            if line.is_save() && self.device.has_just_been_lost() {
                self.survive(Ok(()));
                outcome = self.execute_line(&line, Instant::now());
            }
            self.pass_on_notices();
            self.answer(line, outcome);
            self.survive(Ok(()));
        }
    }

    fn execute_line(&mut self, line: &Line, arrived: Instant) -> Result<Outcome> {
        if line.is_save() && line.command.is_err() {
            self.saves.note_failure();
        }
        self.execute(line.command.clone().map_err(Diagnostic::error)?, arrived)
    }

    /// For a key or a controller, whose commands get no reply.
    fn execute_unanswered(&mut self, command: Command) -> Result<()> {
        let is_quit = command == Command::Quit;
        match self.execute(command, Instant::now()) {
            Err(error) if error.is_device_lost() => return Err(error),
            Err(error) => self.events.problem(error.into_warning()),
            Ok(_) if is_quit => self.ending.iter_mut().for_each(|ending| ending.was_told = false),
            Ok(_) => {}
        }
        Ok(())
    }

    fn execute(&mut self, command: Command, arrived: Instant) -> Result<Outcome> {
        self.wake();
        if self.player.engine.is_none() && command.needs_a_sketch() {
            self.device.outage().cloned().map_or(Ok(()), Err)?;
        }
        let player = &mut self.player;
        let reply = match command {
            Command::Reset { all } => {
                self.end_count("`reset` ended it");
                fits::reset(&mut self.player, &mut self.history, all)?
            }
            Command::Undo => {
                self.history.check_undo(player.engine.as_mut())?;
                self.end_count("`undo` ended it");
                fits::undo(&mut self.player, &mut self.history)?
            }
            Command::Load(path) => {
                let (path, fit) = fits::open(player, self.reloader.folder(), &path)?;
                self.end_count("`load` ended it");
                self.history.note_on_disk(&fit);
                fits::load(&mut self.player, &mut self.history, &path, &fit)?
            }
            Command::Save(destination) => {
                self.saves.save(player, &mut self.history, destination.as_deref(), arrived)?
            }
            Command::Export(path, options) => {
                let fit = fit_to_save(player, &self.history)?;
                fits::export(&fit, &options, &path, self.device.context(), &self.events)?
            }
            Command::Learn(learning) => return self.learn(learning),
            Command::Measure(parameter) => fits::measure(player, parameter)?,
            Command::Swap(wanted) => player.swap(wanted)?,
            Command::View(name) => {
                let reply = player.choose_view(name)?;
                self.watcher.stop(player);
                reply
            }
            Command::Watch { file, line, expression } => {
                self.watcher.start(player, &self.reloader.folder(), &file, line, expression)?
            }
            Command::ReportWatch => self.watcher.report(player),
            Command::StopWatching => self.watcher.stop(player),
            Command::Inspect(change) => player.change_lens(change)?,
            Command::Clear(target) => inspect::clear(player, target.as_deref())?,
            Command::Parameter(value) => player.pin_parameter(value),
            Command::Set(name, value) => {
                self.history.expect_a_change();
                player.controls.set(player.engine.as_ref(), name, &value)?
            }
            Command::Unset(name) => {
                self.history.expect_a_change();
                player.with_controls(|controls, engine| controls.unset(engine, name))?
            }
            Command::Keep => player.keep()?,
            Command::Midi(request) => player.controls.midi(player.engine.as_ref(), request)?,
            Command::Clock(change) => {
                if change.stops_steps() {
                    self.end_steps("a later command ended it");
                }
                self.player.clock.change(change)
            }
            Command::Step(count) => {
                player.running()?;
                player.clock.step(count);
                return Ok(Outcome::Awaits(Awaited::Steps));
            }
            Command::Record(path, target) => self.recorder.start(player, &path, target)?,
            Command::StopRecording => self.recorder.stop(player)?,
            Command::Fullscreen(wanted) => player.viewport.set_fullscreen(wanted)?,
            Command::Probe(pixel, target) => inspect::probe(player, pixel, target.as_deref())?,
            Command::Snap(path, target) => inspect::snap(player, &path, target.as_deref())?,
            Command::Coverage => inspect::coverage(player)?,
            Command::Reload => {
                self.request_load();
                return Ok(Outcome::Awaits(Awaited::Load(None)));
            }
            Command::Status => self.status_sources().reply(),
            Command::Help(name) => Reply::text(command::help(name.as_deref()).map_err(Diagnostic::error)?),
            Command::Quit => {
                self.end(Some(arrived));
                self.ending.as_mut().map(Ending::reply).unwrap_or_default()
            }
        };
        Ok(Outcome::Done(reply))
    }

    fn learn(&mut self, learning: Learning) -> Result<Outcome> {
        let is_on = self.player.is_learning() && self.player.main_learner().is_some();
        self.end_count("a later command ended it");
        let count = match learning {
            Learning::Count(count) => Some(count),
            Learning::On => None,
            Learning::Toggle if !is_on => None,
            Learning::Off | Learning::Toggle => {
                self.player.set_learning(false);
                return Ok(Outcome::Done(Reply::text("learning is off")));
            }
        };
        if self.player.running()?.learners.is_empty() {
            self.player.set_learning(true);
            self.reloader.add_a_learner();
            self.request_load();
            return Ok(Outcome::Awaits(Awaited::Load(count)));
        }
        let reply = fits::learn(&mut self.player, &mut self.history, count)?;
        Ok(if count.is_some() { Outcome::Awaits(Awaited::Count) } else { Outcome::Done(reply) })
    }

    // Replies that wait for work

    fn answer(&mut self, line: Line, outcome: Result<Outcome>) {
        match outcome {
            Ok(Outcome::Awaits(awaited)) => self.queue.wait(line, awaited),
            Ok(Outcome::Done(reply)) => self.events.send(Event::Reply { line: line.text, outcome: Ok(reply) }),
            Err(error) => self.events.send(Event::Reply { line: line.text, outcome: Err(error) }),
        }
    }

    /// Gives whether there were any.
    fn answer_finished_waits(&mut self) -> bool {
        let has_counted = self.queue.awaits(Awaited::Count) && self.player.count_left() == 0;
        let has_stepped = self.queue.awaits(Awaited::Steps) && self.player.clock.steps == 0;
        if !has_counted && !has_stepped {
            return false;
        }
        let mut settled = self.player.drain().and_then(|()| self.recorder.write_pending(&mut self.player, 0));
        if has_counted {
            // The next command may start training again before a tick has seen the fit at rest.
            settled = settled.and_then(|()| self.history.checkpoint_now(self.player.engine.as_mut()));
        }
        self.survive(settled);
        self.pass_on_notices();
        if has_counted {
            self.end_count("done");
        }
        if has_stepped {
            self.end_steps("done");
        }
        true
    }

    /// Answers a pending `learn N`, done or not.
    fn end_count(&mut self, how: &str) {
        for (line, _) in self.queue.take_waiting(|awaited| awaited == Awaited::Count) {
            let is_diverged = self.player.main_learner().is_some_and(|learner| learner.state.is_diverged());
            let completed = self.player.count_left() == 0 && !is_diverged;
            let how = if is_diverged { "the fit has diverged" } else { how };
            self.player.set_learning(false);
            self.pacer.request_frame();
            let step = self.player.main_learner().map_or(0, |learner| learner.state.step());
            let reply = Reply::text(format!("{how}: learning is off at step {step}"));
            self.answer(line, Ok(Outcome::Done(reply.with(json!({ "step": step, "completed": completed })))));
        }
    }

    /// Answers a pending `step N`, done or not.
    fn end_steps(&mut self, how: &str) {
        let completed = std::mem::take(&mut self.player.clock.steps) == 0;
        for (line, _) in self.queue.take_waiting(|awaited| awaited == Awaited::Steps) {
            let mut reply = self.player.clock.reply().with(json!({ "completed": completed }));
            if !completed {
                reply.text = format!("{how}: {}", reply.text);
            }
            self.answer(line, Ok(Outcome::Done(reply)));
        }
    }

    fn answer_load_waits(&mut self, failure: Option<&Diagnostic>) {
        for (line, awaited) in self.queue.take_waiting(|awaited| matches!(awaited, Awaited::Load(_))) {
            let outcome = match (failure, awaited) {
                (Some(error), _) => Err(Diagnostic::error(format!("the load failed: {}", error.message))),
                (None, Awaited::Load(Some(count))) => self.learn(Learning::Count(count)),
                (None, _) => {
                    Ok(Outcome::Done(Reply::default().with(json!({ "generation": self.reloader.generation }))))
                }
            };
            self.answer(line, outcome);
        }
    }

    /// Answers every command that still waits.
    fn end_waits(&mut self, why: &str) {
        self.end_count(why);
        self.player.clock.steps = 0;
        for (line, _) in self.queue.take_waiting(|_| true) {
            self.answer(line, Err(Diagnostic::error(why)));
        }
    }

    // The end

    /// Ends in order. `quit` is when that command arrived, if it is the cause.
    fn end(&mut self, quit: Option<Instant>) {
        if self.ending.is_none() {
            self.wind_down();
            self.ending = Some(self.saves.conclude(&mut self.history, self.reloader.generation > 0, quit));
        }
    }

    /// Ends with the fits left for the next session.
    fn abort(&mut self) {
        self.wind_down();
        self.history.rescue.close();
        self.ending.get_or_insert_default();
    }

    fn wind_down(&mut self) {
        self.end_waits("the session ended");
        // If this fails, the last checkpoint stands.
        let _ = self.drain_soon().and_then(|()| self.history.checkpoint_now(self.player.engine.as_mut()));
    }
}
