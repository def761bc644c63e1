//! The live session: it loads off-thread, swaps on success, keeps the clock, takes commands and sends events.
//! `Session` only routes. Each of its parts owns its own state, and none knows the session.

mod clock;
pub mod command;
mod controls;
pub mod curve;
mod device;
mod event;
mod fits;
mod history;
mod inbox;
mod inspect;
mod keys;
mod layout;
mod lens;
mod loader;
mod pacer;
mod peripherals;
mod player;
mod pointer;
mod queue;
mod recording;
mod reloader;
mod rescue;
mod saving;
mod scene;
mod session;
mod status;
#[cfg(test)]
mod tests;
pub mod unsaved;
mod viewport;
mod watch;

pub use clock::ClockChange;
pub use controls::Controller;
pub use event::{Event, Events, LearnerStatus, Reply, Status, problem_json};
pub use inbox::{Inbox, Input};
pub use keys::Key;
pub use lens::{Lens, LensChange};
pub use peripherals::PeripheralChoices;
pub use pointer::Pointer;
pub use saving::Ending;
pub use scene::{Content, Scene, Screen};
pub use session::{Session, Settings};
