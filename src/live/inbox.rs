//! What comes to the session from other threads.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use super::command::{self, Command};
use super::loader::Built;
use super::{Controller, Event, Key, Pointer, Screen};
use crate::plan::Size;

/// What front ends send to the session.
pub enum Input {
    /// A typed command, which gets a reply.
    Line(String),
    /// A command from a key or a controller, which gets none.
    Command(Command),
    /// No more lines will come; end when those that came are done.
    EndOfLines,
    Quit,
    /// The session ends, and leaves its fits for the next one. It drops the sender once they are on the disk.
    Abort(Sender<()>),
    /// A file that the sketch read or missed has been saved.
    Saved,
    Attach(Box<dyn Screen>),
    /// The window's size in pixels, and the display's scale.
    Resized(Size, f64),
    /// The time between the refreshes of the display that the window is on.
    Refresh(Duration),
    Visible(bool),
    Redraw,
    Pointer(Pointer),
    Key(Key),
    Controller(Controller),
    /// From a device's thread, for the user.
    Tell(Event),
    Built(Box<Built>),
}

pub struct Inbox {
    sender: Sender<Input>,
    receiver: Receiver<Input>,
    /// Inputs that have been looked at and not yet taken.
    early: VecDeque<Input>,
}

impl Inbox {
    pub fn new() -> Self {
        let (sender, receiver) = channel();
        Self { sender, receiver, early: VecDeque::new() }
    }

    pub fn sender(&self) -> Sender<Input> {
        self.sender.clone()
    }

    /// With no `patience`, it waits for as long as it takes.
    pub(super) fn next(&mut self, patience: Option<Duration>) -> Option<Input> {
        self.early.pop_front().or_else(|| match patience {
            Some(patience) => self.receiver.recv_timeout(patience).ok(),
            None => self.receiver.recv().ok(),
        })
    }

    /// Whether something has come that makes the load under way pointless. A program's lines wait their turn.
    pub(super) fn ends_a_load(&mut self, lines_wait: bool) -> bool {
        self.early.extend(self.receiver.try_iter());
        let ends = |command: &Command| matches!(command, Command::Quit | Command::Reload);
        self.early.iter().any(|input| match input {
            Input::Saved | Input::Quit | Input::Abort(_) => true,
            Input::Command(command) => ends(command),
            Input::Line(line) => !lines_wait && command::parse(line).as_ref().is_ok_and(ends),
            _ => false,
        })
    }
}
