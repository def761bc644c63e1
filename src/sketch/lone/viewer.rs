//! What glslViewer reads from a shader's text: the passes that it tests for, and the comments after its samplers.

use std::collections::BTreeSet;

use crate::plan::limits;

/// glslViewer draws a shader once more for each such macro that it tests, into the texture with the same number.
const BUFFER_KINDS: [(&str, &str); 2] = [("BUFFER_", "u_buffer"), ("DOUBLE_BUFFER_", "u_doubleBuffer")];

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The macros that the shader tests.
fn tested(text: &str) -> impl Iterator<Item = &str> {
    let tests = text.lines().filter(|line| line.trim_start().starts_with('#') && line.contains("if"));
    tests.flat_map(|line| words(line.split("//").next().unwrap_or_default()))
}

/// The macro and texture of each buffer, in the order in which they are drawn.
pub fn buffers(text: &str) -> Vec<(String, String)> {
    let mut found = BTreeSet::new();
    for word in tested(text) {
        for (kind, (prefix, _)) in BUFFER_KINDS.iter().enumerate() {
            found.extend(word.strip_prefix(prefix).and_then(|number| Some((kind, number.parse::<u8>().ok()?))));
        }
    }
    let named = found.into_iter().map(|(kind, number)| (BUFFER_KINDS[kind], number));
    let named = named.map(|((define, texture), number)| (format!("{define}{number}"), format!("{texture}{number}")));
    named.filter(|(_, texture)| words(text).any(|word| word == texture)).collect()
}

/// Whether the picture goes to `u_scene`, and what is shown is drawn from that.
pub fn has_postprocessing(text: &str) -> bool {
    let defines_it = text.lines().any(|line| line.split_whitespace().take(2).eq(["#define", "POSTPROCESSING"]));
    !defines_it && tested(text).any(|word| word == "POSTPROCESSING") && words(text).any(|word| word == "u_scene")
}

/// The name and the comment in `uniform sampler2D u_tex0; // picture.png`.
pub fn sampler_line(line: &str) -> Option<(&str, &str)> {
    let (code, comment) = line.split_once("//").unwrap_or((line, ""));
    match words(code).collect::<Vec<_>>()[..] {
        ["uniform", .., "sampler1D" | "sampler2D" | "sampler3D" | "samplerCube", name] => Some((name, comment.trim())),
        _ => None,
    }
}

/// A target's option, from a comment such as `512x512` or `0.25`.
pub fn size_option(comment: &str) -> Option<String> {
    match comment.split_once('x') {
        Some((width, height)) => {
            let size = [width.parse().ok()?, height.parse().ok()?];
            (!size.contains(&0) && limits::check_image(size).is_ok()).then(|| format!("size: {size:?}"))
        }
        None => {
            comment.parse().ok().filter(|scale| (0.001..=16.0).contains(scale)).map(|by: f64| format!("scale: {by:?}"))
        }
    }
}
