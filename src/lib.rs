//! Pupil is a live-coding environment for shaders, in which a small neural network learns the picture.
//!
//! The product is the `pupil` program, and this library offers only its entry point.
//! `docs/architecture.md` describes the modules.

mod cancel;
mod child;
mod cli;
mod console;
mod control;
mod cuda;
mod diagnostic;
mod engine;
mod export;
mod files;
mod fit;
mod footage;
mod gpu;
mod graph;
mod host_memory;
mod kernel;
mod live;
mod nn;
mod passes;
mod plan;
#[cfg(test)]
mod properties;
mod resources;
mod samples;
mod script;
mod shader;
mod sketch;
mod sound;
mod threads;
mod watch;
mod window;

/// Runs the `pupil` program with this process's arguments.
///
/// Call it on the main thread, first thing in `main`: the program starts itself again as its shader compiler.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
