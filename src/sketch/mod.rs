//! Loads a folder: the script and its shaders, checked against each other. Nothing here needs a device.

mod depth;
mod dialect;
mod frame;
mod loaded;
mod loader;
mod lone;
mod memory;
mod request;
pub mod risk;
mod teacher_change;
mod teachers;
#[cfg(test)]
mod tests;
mod validate;
mod watch;

pub use frame::FrameBuilder;
pub use loaded::Sketch;
pub use loader::Loader;
pub use memory::check_memory;
pub use request::{Overrides, Request, SCRIPT_NAME};
pub use teacher_change::teacher_fingerprint;
pub use validate::validate;
pub use watch::{Watch, WatchPoint};
