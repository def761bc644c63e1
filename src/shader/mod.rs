//! Source → SPIR-V, and what the SPIR-V says about itself.

mod access;
mod compiler;
mod coverage;
mod dialect;
mod early_depth;
mod glsl;
mod index;
mod loop_guard;
mod loops;
mod messages;
mod module;
mod reflect;
mod short_loops;
mod slang;
#[cfg(test)]
mod tests;
mod validate;
mod weight;
mod worker;

pub use compiler::Compiler;
pub use dialect::{Foreign, Setting, Texture, Translation};
pub use glsl::{ADDED, Glsl, Stage, compiler_name};
pub use loop_guard::Flag;
pub use loops::LoopLine;
pub use module::Module;
pub use slang::compile_slang;
pub use worker::{WORKER_ARGUMENT, serve};
