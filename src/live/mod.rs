//! The live session: it loads off-thread, swaps on success, keeps the clock, takes commands and sends events.

mod actions;
mod clock;
pub mod command;
mod event;
mod fits;
mod frames;
pub mod guard;
mod inbox;
mod keeping;
mod keys;
mod listening;
mod loader;
mod loading;
mod params;
mod pointer;
mod recording;
mod requests;
mod rescue;
mod scene;
#[cfg(test)]
mod tests;

use std::time::Duration;

use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::engine::{Context, Engine};
use crate::plan::{Params, Size};
use crate::sketch::Request;
use crate::sound::microphone::Listener;

pub use event::{Event, LearnerStatus, Reply, Status, problem_json};
pub use inbox::{Inbox, Input};
pub use keys::Key;
pub use params::Controller;
pub use pointer::Pointer;
pub use scene::{Content, Scene, Screen, View};

use clock::Clock;
use loader::Loads;

pub struct Settings {
    pub request: Request,
    pub size: Size,
    /// From `--set`.
    pub params: Params,
    /// From `--midi`.
    pub midi: Option<String>,
    /// Whether a command waits for those before it, as a program needs. A person wants an answer at once.
    pub in_order: bool,
}

pub struct Session {
    context: Context,
    settings: Settings,
    emit: Box<dyn Fn(Event) + Send>,
    loads: Loads,
    kept: keeping::Kept,
    engine: Option<Engine>,
    generation: u64,
    /// Why the last load failed, until one succeeds.
    error: Option<Diagnostic>,
    /// Why frames have stopped, until the user does something.
    halted: Option<Diagnostic>,
    pacing: frames::Pacing,
    clock: Clock,
    learning: bool,
    view: View,
    /// From `parameter P`.
    pinned: Option<f64>,
    /// The clock's time when learning went off.
    sweep_start: f64,
    pointer: pointer::State,
    keyboard: keys::Keyboard,
    controls: params::Controls,
    recording: Option<recording::Recording>,
    microphone: Option<Listener>,
    display: scene::Display,
    requests: requests::Requests,
    inbox: Inbox,
    quitting: bool,
}

impl Session {
    pub fn new(context: Context, settings: Settings, inbox: Inbox, emit: Box<dyn Fn(Event) + Send>) -> Result<Self> {
        Ok(Self {
            loads: Loads::start(context.clone(), inbox.sender(), None)?,
            kept: keeping::Kept::new(rescue::Rescue::start(&settings.request, &emit)?),
            context,
            settings,
            emit,
            engine: None,
            generation: 0,
            error: None,
            halted: None,
            pacing: frames::Pacing::default(),
            clock: Clock::default(),
            learning: true,
            view: View::Shown,
            pinned: None,
            sweep_start: 0.0,
            pointer: pointer::State::default(),
            keyboard: keys::Keyboard::default(),
            controls: params::Controls::default(),
            recording: None,
            microphone: None,
            display: scene::Display { screen: None, scale: 1.0, visible: true },
            requests: requests::Requests::default(),
            inbox,
            quitting: false,
        })
    }

    /// Runs until told to quit.
    pub fn run(mut self) {
        self.request_load();
        self.send_status(true);
        let mut patience = None;
        loop {
            while let Some(input) = self.inbox.next(patience.replace(Duration::ZERO)) {
                let taken = self.take(input);
                self.survive(taken);
            }
            self.serve_lines();
            if self.quitting || self.requests.are_over() && self.has_tried_a_load() {
                self.end_waits("the session ended");
                let _ = self.drain_soon();
                self.wind_up_recording();
                self.kept.rescue.hold(Vec::new());
                return;
            }
            let ticked = self.tick();
            patience = ticked.clone().unwrap_or(Some(Duration::ZERO));
            self.survive(ticked.map(drop));
            self.pass_on_notices();
            if self.settle_waits() {
                patience = Some(Duration::ZERO);
            }
            self.send_status(patience.is_none());
            if patience.is_none() {
                self.context.gpu().rest();
            }
        }
    }

    fn take(&mut self, input: Input) -> Result<()> {
        match input {
            Input::Line(line) => self.requests.lines.push_back(line),
            Input::Command(command) => {
                if let Err(error) = self.execute(command) {
                    (self.emit)(Event::Problem(Diagnostic { kind: Kind::Warning, ..error }));
                }
            }
            Input::EndOfLines => self.requests.lines_ended = true,
            Input::Quit => self.quitting = true,
            Input::Abort(receipt) => {
                // If this fails, the last checkpoint stands.
                let _ = self.drain_soon().and_then(|()| self.take_checkpoint());
                self.kept.rescue.close();
                drop(receipt);
                self.quitting = true;
            }
            Input::Saved => self.request_load(),
            Input::Built(built) => self.commit(*built)?,
            Input::Attach(mut screen) => {
                screen.attach(&self.context.kernels)?;
                (self.display.screen, self.pacing.needs_frame) = (Some(screen), true);
            }
            Input::Resized(size, scale) => {
                // Minimising gives a size of zero, which must not wipe the targets.
                self.display.visible = !size.contains(&0);
                if self.display.visible {
                    (self.settings.size, self.display.scale, self.pacing.needs_frame, self.halted) =
                        (size, scale, true, None);
                }
            }
            Input::Visible(visible) => (self.display.visible, self.pacing.needs_frame) = (visible, true),
            Input::Refresh(interval) => self.pacing.display_interval = Some(interval),
            Input::Redraw => {}
            Input::Tell(event) => (self.emit)(event),
            Input::Pointer(pointer) => self.point(pointer)?,
            Input::Key(key) => self.press(key)?,
            Input::Controller(controller) => self.obey(controller),
        }
        self.pacing.needs_present = true;
        Ok(())
    }

    /// A lost device is rebuilt. After any other failure, frames stop until the user does something.
    fn survive(&mut self, outcome: Result<()>) {
        match outcome {
            Err(error) if error.kind == Kind::DeviceLost => {
                let recovered = self.recover(&error);
                self.survive(recovered.map_err(|error| Diagnostic { kind: Kind::Error, ..error }));
            }
            Err(error) => {
                self.end_waits(&error.message);
                (self.emit)(Event::Problem(error.clone()));
                self.halted = Some(error);
            }
            Ok(()) => {}
        }
    }

    fn pass_on_notices(&mut self) {
        self.engine.iter_mut().flat_map(Engine::take_notices).for_each(|notice| (self.emit)(notice.into()));
    }

    fn engine(&mut self) -> Result<&mut Engine> {
        self.engine.as_mut().ok_or_else(|| Diagnostic::error("no sketch is running yet; mend the error and save"))
    }
}
