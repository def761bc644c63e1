//! Training with no session: a fixed number of updates, on a sketch or on a capture.

mod capture;
mod driver;
mod sketch;

pub use capture::CaptureJob;
pub use driver::{Job, Length, Phase, train};
pub use sketch::SketchJob;
