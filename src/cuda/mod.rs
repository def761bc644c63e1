//! Runs CUDA kernels on Vulkan's memory, in a child process.
//!
//! A fault spoils CUDA for its whole process, and only the end of that process stops a kernel. So the session sends the
//! child handles of memory and of two semaphores, waits for each launch, and replaces the child after a failure.

mod channel;
mod connection;
mod driver;
mod process;
mod protocol;
mod runtime;
mod worker;

pub use process::Kernel;
pub use protocol::Attributes;
pub use runtime::Runtime;
pub use worker::{WORKER_ARGUMENT, serve};
