//! The colours of vertices, which the specification lacks and which each program adds in its own way.

use memchr::memmem;

/// In place of a channel that the file leaves out.
pub const UNSTATED: f32 = f32::NAN;
/// Colours with fractions are taken to count up to 255 only past this, since they may be bright instead.
const BRIGHTEST: f32 = 32.0;
const POLYPAINT: &str = "\n#MRGB ";

/// From those on the `v` lines of `text`: none, or one in 0…1 for each of `count` vertices.
pub fn complete(stated: Vec<[f32; 4]>, count: usize, text: &str) -> Vec<[f32; 4]> {
    let mut colors = if stated.is_empty() { polypaint(text) } else { stated };
    if colors.is_empty() {
        return colors;
    }
    colors.resize(count, [UNSTATED; 4]);
    let full = full_level(colors.as_flattened());
    for channel in colors.as_flattened_mut() {
        *channel = if channel.is_nan() { 1.0 } else { *channel / full };
    }
    colors
}

/// Some scanners count colours up to 255.
fn full_level(channels: &[f32]) -> f32 {
    let stated = || channels.iter().copied().filter(|channel| !channel.is_nan());
    let most = stated().fold(0.0, f32::max);
    let are_bytes = most > BRIGHTEST || most > 1.0 && stated().all(|channel| channel.fract() == 0.0);
    if are_bytes && most <= 255.0 { 255.0 } else { 1.0 }
}

/// ZBrush writes comments that hold a mask, red, green and blue for each vertex, in hexadecimal.
fn polypaint(text: &str) -> Vec<[f32; 4]> {
    let lines =
        memmem::find_iter(text.as_bytes(), POLYPAINT).filter_map(|at| text[at + POLYPAINT.len()..].lines().next());
    let color = |digits: &[u8; 8]| {
        let packed = str::from_utf8(digits).ok().and_then(|digits| u32::from_str_radix(digits, 16).ok());
        let [_, red, green, blue] = packed.unwrap_or(u32::MAX).to_be_bytes().map(|level| f32::from(level) / 255.0);
        [red, green, blue, UNSTATED]
    };
    lines.flat_map(|line| line.trim_ascii().as_bytes().as_chunks().0).map(color).collect()
}
