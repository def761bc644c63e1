//! The prefix that dialect translation puts on a user's name which the compiler would refuse.

pub const RENAMED: &str = "pupil_user_";

/// Strips the prefix, so that messages and the SPIR-V show the user's own name.
pub fn as_written(name: &str) -> &str {
    name.strip_prefix(RENAMED).unwrap_or(name)
}
