//! Source → SPIR-V or a CUDA module, and what that says about itself.

mod access;
mod assembler;
mod call_graph;
mod compiler;
mod complexity;
mod coverage;
pub mod cuda;
mod dialect;
mod early_depth;
mod foreign;
mod glsl;
mod index;
mod loop_guard;
mod loops;
mod messages;
mod module;
mod needs;
mod operands;
mod outline;
mod printf;
mod reflect;
mod renamed;
mod short_loops;
mod slang;
mod stage;
#[cfg(test)]
mod tests;
mod validate;
pub mod watch;
mod worker;

pub use compiler::Compiler;
pub use coverage::add_shadow;
pub use dialect::{
    Channel, DialectShader, Directives, Texture, TranslateOptions, Translation, Varyings, adapt_webgl_vertex,
    zero_variables,
};
pub use early_depth::keep_depth_test_early;
pub use foreign::{compile_hlsl, compile_wgsl};
pub use glsl::{ADDED, Glsl, compiler_name};
pub use loop_guard::{Flag, guard_loops};
pub use loops::LoopLine;
pub use module::Module;
pub use outline::{Definition, Edit, Outline};
pub use printf::{has_printf, lower_printf, silence_fragments};
pub use slang::compile_slang;
pub use stage::Stage;
pub use worker::{WORKER_ARGUMENT, serve};
