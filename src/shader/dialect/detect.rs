//! Tells a shader's dialect from its preprocessed code.

use super::directives::Directives;
use super::globals::{self, Global};
use super::tokens::Tokens;
use crate::plan::Dialect;

const SHADERTOY_ENTRIES: [&str; 3] = ["mainImage", "mainCubemap", "mainSound"];

pub struct Detection {
    pub dialect: Dialect,
    /// The loose uniform that alone decided it, in a shader that otherwise looks like Vulkan's.
    pub deciding_uniform: Option<String>,
}

pub fn has_entry(tokens: &Tokens) -> bool {
    tokens.defines_function("main") || SHADERTOY_ENTRIES.iter().any(|name| tokens.defines_function(name))
}

/// `tokens` have no precision qualifiers.
pub fn detect(tokens: &Tokens, version: Option<u32>, states_precision: bool, directives: &Directives) -> Detection {
    let is_shadertoy = SHADERTOY_ENTRIES.iter().any(|name| tokens.defines_function(name));
    let only_in_opengl =
        directives.is_any || ["gl_FragColor", "gl_FragData", "varying"].iter().any(|word| tokens.has(word));
    let only_in_vulkan = tokens.has("push_constant")
        || tokens.find("set").any(|at| ["(", ","].contains(&tokens.before(at)) && tokens.at(at + 1) == "=");
    let looks_old = version.map_or(states_precision, |version| version < 450)
        || tokens.find("texture2D").any(|at| tokens.at(at + 1) == "(");
    let loose = globals::find(tokens).into_iter().find(Global::is_loose_uniform);
    let loose = loose.and_then(|global| global.names(tokens).next().map(String::from));
    let (dialect, deciding_uniform) = if directives.is_strict || is_shadertoy && !tokens.defines_function("main") {
        (Dialect::Shadertoy, None)
    } else if only_in_opengl || looks_old && !only_in_vulkan {
        (Dialect::WebGl, None)
    } else if loose.is_some() {
        (Dialect::WebGl, loose.filter(|_| !is_shadertoy))
    } else {
        (Dialect::Vulkan, None)
    };
    Detection { dialect, deciding_uniform }
}
