//! Shader code as a tree, and its spelling in each language. Nothing here knows a network.

mod minify;
mod names;
mod print;
mod tree;

pub use minify::{minify, rename};
pub use names::check_name;
pub use print::Printer;
pub use tree::{Block, Expr, Function, Passing, Program, Statement, Type, call};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Glsl,
    Hlsl,
    Wgsl,
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::Glsl => "GLSL",
            Self::Hlsl => "HLSL",
            Self::Wgsl => "WGSL",
        }
    }
}

/// Where a program's texture is bound. A separate sampler takes the next number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub set: u32,
    pub binding: u32,
}
