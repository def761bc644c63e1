//! The microphone is open only while the running sketch asks for it, and the user is told.

use super::{Event, Input, Session};
use crate::diagnostic::Diagnostic;
use crate::sound::microphone::{self, Listener};

impl Session {
    /// Whether the running sketch has the live texture `name`.
    pub(super) fn has_signal(&self, name: &str) -> bool {
        let mut images = self.engine.iter().flat_map(|engine| &engine.sketch().plan.images);
        images.any(|image| image.signal.is_some() && image.name == name)
    }

    pub(super) fn listen_if_needed(&mut self) {
        if !self.has_signal(microphone::NAME) {
            self.microphone = None;
        } else if self.microphone.is_none() {
            let session = self.inbox.sender();
            self.microphone = Some(Listener::start(move |outcome| {
                let event = match outcome {
                    Ok(()) => Event::Note("the sketch is listening to the microphone".into()),
                    Err(why) => Event::Problem(Diagnostic::warning(format!("`microphone()` is silent: {why}"))),
                };
                let _ = session.send(Input::Tell(event));
            }));
        }
    }
}
