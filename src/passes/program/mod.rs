//! What all passes with a user's shaders share: compiling, binding by name, packing and recording.

mod bindings;
mod compiled;
mod host;
pub mod launch;
mod linking;
pub mod loops;
pub mod packing;
mod printing;
mod resolved;
pub mod stages;

pub use compiled::Program;
pub use host::{UNBOUND, with_host};
pub use linking::{finish, link};
pub use resolved::Resolved;
