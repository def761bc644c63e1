//! A frame as plain data: nodes with reads and writes, the fingerprints of what they give, and which of them must run.
//! Nothing here needs a device.
//!
//! What a node gives is a function of its signature and of what it reads. So the fingerprint of every resource is known
//! before anything runs, and can be compared with what the device already holds.

mod flow;
mod frame_plan;
mod node;
mod schedule;
mod state;
#[cfg(test)]
mod tests;

pub use flow::Flow;
pub use frame_plan::{FramePlan, Mode};
pub use node::{LoadOp, Node, Packed, PassArguments, Usage, Work};
pub use schedule::Schedule;
pub use state::{ResourceState, States, UNWRITTEN};
