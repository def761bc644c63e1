//! The live session: it loads off-thread, swaps on success, keeps the clock, takes commands and sends events.

mod actions;
mod clock;
pub mod command;
mod event;
mod fits;
mod frames;
pub mod guard;
mod keeping;
mod keys;
mod listening;
mod loading;
mod params;
mod pointer;
mod recording;
mod requests;
mod scene;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::engine::{Context, Engine, Frame};
use crate::plan::{Params, Size};
use crate::sketch::Request;
use crate::sound::microphone::Listener;

pub use event::{Event, LearnerStatus, Reply, Status, problem_json};
pub use keys::Key;
pub use params::Controller;
pub use pointer::Pointer;
pub use scene::{Content, Scene, Screen, View};

use clock::Clock;
use command::Command;
use loading::{Built, Loads};
use requests::Waiting;

/// What front ends send to the session.
pub enum Input {
    /// A typed command, which gets a reply.
    Line(String),
    /// A command from a key or a controller, which gets none.
    Command(Command),
    /// No more lines will come; end when those that came are done.
    EndOfLines,
    Quit,
    /// A file that the sketch read or missed has been saved.
    Saved,
    Attach(Box<dyn Screen>),
    /// The window's size in pixels, and the display's scale.
    Resized(Size, f64),
    Visible(bool),
    Redraw,
    Pointer(Pointer),
    Key(Key),
    Controller(Controller),
    /// From a device's thread, for the user.
    Tell(Event),
    Built(Box<Built>),
}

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
    inputs: Sender<Input>,
    loads: Loads,
    kept: keeping::Kept,
    engine: Option<Engine>,
    in_flight: VecDeque<Frame>,
    generation: u64,
    /// Why the last load failed, until one succeeds.
    error: Option<Diagnostic>,
    /// Why frames have stopped, until the user does something.
    halted: Option<Diagnostic>,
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
    screen: Option<Box<dyn Screen>>,
    display_scale: f64,
    visible: bool,
    /// Whether something has changed since the last frame, and since the window was last drawn.
    needs_frame: bool,
    needs_present: bool,
    last_frame: Instant,
    last_status: Option<Instant>,
    frame_seconds: f64,
    lines: VecDeque<String>,
    waiting: Vec<Waiting>,
    lines_ended: bool,
    quitting: bool,
}

impl Session {
    /// `inputs` is the sending end of the channel that `run` will be given.
    pub fn new(
        context: Context,
        settings: Settings,
        inputs: Sender<Input>,
        emit: Box<dyn Fn(Event) + Send>,
    ) -> Result<Self> {
        Ok(Self {
            loads: Loads::start(context.clone(), inputs.clone(), None)?,
            kept: keeping::Kept::default(),
            inputs,
            microphone: None,
            context,
            settings,
            emit,
            engine: None,
            in_flight: VecDeque::new(),
            generation: 0,
            error: None,
            halted: None,
            clock: Clock::default(),
            learning: true,
            view: View::Shown,
            pinned: None,
            sweep_start: 0.0,
            pointer: pointer::State::default(),
            keyboard: keys::Keyboard::default(),
            controls: params::Controls::default(),
            recording: None,
            screen: None,
            display_scale: 1.0,
            visible: true,
            needs_frame: false,
            needs_present: false,
            last_frame: Instant::now(),
            last_status: None,
            frame_seconds: 0.0,
            lines: VecDeque::new(),
            waiting: Vec::new(),
            lines_ended: false,
            quitting: false,
        })
    }

    /// Runs until told to quit.
    pub fn run(mut self, inputs: &Receiver<Input>) {
        self.request_load();
        self.send_status(true);
        let mut patience = None;
        loop {
            let first = patience.map_or_else(
                || inputs.recv().map_err(|_| RecvTimeoutError::Disconnected),
                |patience| inputs.recv_timeout(patience),
            );
            for input in first.ok().into_iter().chain(inputs.try_iter()) {
                let taken = self.take(input);
                self.survive(taken);
            }
            self.serve_lines();
            if self.quitting
                || self.lines_ended && self.lines.is_empty() && self.waiting.is_empty() && self.has_tried_a_load()
            {
                self.end_waits("the session ended");
                self.wind_up_recording();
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
        }
    }

    fn take(&mut self, input: Input) -> Result<()> {
        match input {
            Input::Line(line) => self.lines.push_back(line),
            Input::Command(command) => {
                if let Err(error) = self.execute(command) {
                    (self.emit)(Event::Problem(Diagnostic { kind: Kind::Warning, ..error }));
                }
            }
            Input::EndOfLines => self.lines_ended = true,
            Input::Quit => self.quitting = true,
            Input::Saved => self.request_load(),
            Input::Built(built) => self.commit(*built)?,
            Input::Attach(mut screen) => {
                screen.attach(&self.context.workshop)?;
                (self.screen, self.needs_frame) = (Some(screen), true);
            }
            Input::Resized(size, scale) => {
                // Minimising gives a size of zero, which must not wipe the targets.
                self.visible = !size.contains(&0);
                if self.visible {
                    (self.settings.size, self.display_scale, self.needs_frame, self.halted) = (size, scale, true, None);
                }
            }
            Input::Visible(visible) => (self.visible, self.needs_frame) = (visible, true),
            Input::Redraw => {}
            Input::Tell(event) => (self.emit)(event),
            Input::Pointer(pointer) => self.point(pointer)?,
            Input::Key(key) => self.press(key)?,
            Input::Controller(controller) => self.obey(controller),
        }
        self.needs_present = true;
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
