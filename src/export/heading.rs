//! The comment at the top of exported code, which says how to use it.
//!
//! Code is often pasted into a JavaScript template string or a script element, so it has no backticks.

use super::code::{Language, Slot};
use super::destination::texture_mark;
use super::shipment::Shipment;
use super::storage::flip_macro;
use crate::fit::{Fit, Form};
use crate::plan::{Kind, Range, Wrap};

pub fn heading(shipment: &Shipment) -> String {
    let fit = shipment.fit;
    let mut lines = vec![
        format!("{}: a network learned with Pupil, {}.", shipment.program.name, fit.model.describe()),
        format!("    {}", shipment.declaration()),
    ];
    lines.extend(arguments(shipment));
    lines.extend(note(fit).lines().map(|line| format!("Note: \"{}\"", escaped(line))));
    if shipment.program.has_halves && shipment.language == Language::Wgsl {
        lines.push("The shader must start with \"enable f16;\", and its device needs the feature shader-f16.".into());
    }
    lines.extend(texture(shipment));
    lines.iter().map(|line| format!("// {line}").trim_end().to_owned() + "\n").collect()
}

pub fn note(fit: &Fit) -> &str {
    fit.notes.get("fixedState").and_then(serde_json::Value::as_str).unwrap_or_default()
}

/// Percent-encodes whatever could end or continue a comment, or a string or an element around it. WebGL also refuses
/// characters outside ASCII.
fn escaped(line: &str) -> String {
    let mut safe = String::new();
    for byte in line.bytes() {
        let pair = [safe.bytes().last().unwrap_or(b' '), byte];
        let is_plain = (b' '..=b'~').contains(&byte) && !b"\\`".contains(&byte);
        if is_plain && ![b"*/", b"/*", b"??", b"${", b"</", b"<!"].contains(&&pair) {
            safe.push(byte.into());
        } else {
            safe += percent_encoding::percent_encode_byte(byte);
        }
    }
    safe
}

/// What each argument means.
fn arguments(shipment: &Shipment) -> Vec<String> {
    let fit = shipment.fit;
    let Some(function) = shipment.program.function(&shipment.program.name) else { return Vec::new() };
    let name = |position: usize| &function.parameters[position].2;
    let Form::Function(signature) = &fit.form else {
        let mut lines =
            vec![format!("{} runs from (-1, -1) at the top left to (1, 1), and {} from -1 to 1.", name(0), name(1))];
        lines
            .extend(fit.domain.time.map(|[start, end]| format!("That stands for the time from {start} s to {end} s.")));
        let inputs = fit.domain.inputs.iter().enumerate();
        lines.extend(inputs.map(|(n, input)| format!("{} runs from {} to {}.", name(2 + n), input.min, input.max)));
        return lines;
    };
    let mut lines = Vec::new();
    for argument in signature.arguments() {
        let meaning = match (signature.kind, argument.range) {
            (Kind::Textures { wrap, .. }, _) if argument.first == 0 => {
                let beyond = match wrap {
                    Wrap::Repeat => "repeats",
                    Wrap::Mirror => "is mirrored",
                    Wrap::Clamp | Wrap::Border => "is clamped",
                };
                format!("runs from (0, 0) at the images' top left to (1, 1), and {beyond}")
            }
            (Kind::Distance, range) => format!("was learned in {range}; outside that the distance is safe to march"),
            (_, range @ Range::Box { .. }) => format!("is clamped to {range}"),
            (_, Range::Direction) => "is a direction".into(),
            (_, Range::Hemisphere) => "is a direction with y up".into(),
            (_, Range::Measured) => "is as in the teacher's samples".into(),
        };
        lines.push(format!("{} {meaning}.", name(argument.position)));
    }
    lines
}

fn texture(shipment: &Shipment) -> Vec<String> {
    let Some((png, [width, height])) = shipment.png.as_ref().zip(shipment.texture_size) else { return Vec::new() };
    let program = &shipment.program;
    let texture = program.texture();
    let sampler = program.sampler();
    let binding = match shipment.language {
        Language::Glsl => format!("Bind it to {texture}, with a linear filter."),
        Language::Hlsl => format!("Bind it to {texture}, and a sampler with a linear filter to {sampler}."),
        Language::Wgsl => {
            let Slot { set, binding } = shipment.printer(shipment.options.binding).wgsl_slot();
            format!("In group {set}, bind it at {binding}, and a sampler with a linear filter at {}.", binding + 1)
        }
    };
    let rows = match shipment.language {
        Language::Wgsl => "The file's top row must be row 0.".into(),
        _ => format!("Where the file's top row is not row 0, as in Unity, define {} before this.", flip_macro(program)),
    };
    vec![
        String::new(),
        format!("It reads {texture}.png, which is {width}x{height} and whose {}.", texture_mark(png)),
        "Import that as plain data in RGBA of 8 bits: not as sRGB, with no compression, resizing or mipmaps,".into(),
        "and with alpha neither premultiplied nor taken for transparency.".into(),
        binding,
        rows,
    ]
}
