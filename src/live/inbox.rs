//! What comes to the session from other threads.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use super::command::{self, Command};
use super::controls::Controller;
use super::event::{Callback, Event};
use super::keys::Key;
use super::loader::LoaderMessage;
use super::pointer::Pointer;
use super::scene::Screen;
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
    /// From another thread, for the user.
    Tell(Event),
    Loader(LoaderMessage),
}

pub struct Inbox {
    sender: Sender<Input>,
    receiver: Receiver<Input>,
    /// Inputs that have been looked at and not yet taken.
    peeked: VecDeque<Input>,
}

impl Inbox {
    pub fn new() -> Self {
        let (sender, receiver) = channel();
        Self { sender, receiver, peeked: VecDeque::new() }
    }

    pub fn sender(&self) -> Sender<Input> {
        self.sender.clone()
    }

    /// A function that sends what it is given, as the input that `wrap` makes of it.
    pub(super) fn forwarder<T: 'static>(&self, wrap: fn(T) -> Input) -> Callback<T> {
        let sender = self.sender();
        // This fails only once the session has ended.
        Arc::new(move |message| drop(sender.send(wrap(message))))
    }

    /// Drops the engines that a stopped loader has left here, since they hold their device.
    pub(super) fn discard_loads(&mut self) {
        self.peeked.extend(self.receiver.try_iter());
        self.peeked.retain(|input| !matches!(input, Input::Loader(_)));
    }

    /// With no `timeout`, it waits for as long as it takes.
    pub(super) fn next(&mut self, timeout: Option<Duration>) -> Option<Input> {
        self.peeked.pop_front().or_else(|| match timeout {
            Some(timeout) => self.receiver.recv_timeout(timeout).ok(),
            None => self.receiver.recv().ok(),
        })
    }

    /// Whether something has come that makes the load under way pointless. A program's lines wait their turn.
    pub(super) fn has_input_that_ends_a_load(&mut self, lines_wait: bool) -> bool {
        self.peeked.extend(self.receiver.try_iter());
        let ends = |command: &Command| matches!(command, Command::Quit | Command::Reload);
        self.peeked.iter().any(|input| match input {
            Input::Saved | Input::Quit | Input::Abort(_) => true,
            Input::Command(command) => ends(command),
            Input::Line(line) => !lines_wait && command::parse(line).as_ref().is_ok_and(ends),
            _ => false,
        })
    }
}
