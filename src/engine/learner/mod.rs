//! One learner of a running sketch: its pool, its weights on the device, and its share of each frame.

mod running;
mod snapshot;
mod teacher_watch;

pub use running::{FrameReport, Learner, TunedKernels};
pub use snapshot::{Snapshot, SnapshotRead};
