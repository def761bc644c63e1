//! The microphone is open only while the running sketch asks for it, and the user is told.

use super::event::Events;
use super::player::Player;
use crate::diagnostic::Diagnostic;
use crate::sound::microphone::{self, Listener};

#[derive(Default)]
pub struct Microphone(Option<Listener>);

impl Microphone {
    /// Call this after each load. It also closes a microphone that is no longer needed.
    pub fn open_if_needed(&mut self, player: &Player, events: &Events) {
        if !player.has_signal(microphone::NAME) {
            self.0 = None;
        } else if self.0.is_none() {
            let events = events.clone();
            self.0 = Some(Listener::start(move |outcome| match outcome {
                Ok(()) => events.note("the sketch is listening to the microphone"),
                Err(why) => events.problem(Diagnostic::warning(format!("`microphone()` is silent: {why}"))),
            }));
        }
    }
}
