//! A loaded sketch on a device: its frames, its learners, and reading their results. Every command runs on this.

mod autotuning;
mod context;
pub mod coverage;
mod flags;
mod frames;
pub mod inspection;
pub mod jobs;
mod kernel_choice;
mod learner;
pub mod measure;
mod nan_scan;
mod pacing;
mod printouts;
pub mod probe;
pub mod readback;
mod renderer;
mod request;
mod sampler;
mod scratch;
pub mod snapshots;
pub mod soundtrack;
mod stoppage;
#[cfg(test)]
mod tests;
mod training;
pub mod trial;
mod watch;

pub use context::Context;
pub use frames::Engine;
pub use learner::{Learner, Snapshot};
pub use request::{FRAME_INTERVAL, FrameRequest, Notice, Pace};
pub use training::Point;
