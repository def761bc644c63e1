//! The pictures of a teacher and of its fit, for a sketch that shows neither in a scene of its own.

use super::harness::{Subject, call_of};
use crate::fit::function::{gathered, scattered};
use crate::kernel::shader;
use crate::plan::{Harness, Inputs, Kind, Pass, Range, Signature, Size};

/// What a fit's view calls it.
const FIT: &str = "pupil_viewed";

pub fn of_teacher(subject: &Subject, network: usize) -> Harness {
    let template = subject.template().flag("WRITES_ROWS", false);
    let code = if subject.is_mesh { template.fill(&subject.code) } else { subject.code.clone() };
    view(subject, &code, false, network)
}

/// The pass that draws the fit at the pass `network` into `target`.
pub fn of_fit(subject: &Subject, name: String, network: usize, target: usize) -> Pass {
    let mut inputs = Inputs { fits: [(FIT.into(), network)].into(), ..Inputs::default() };
    let mut code = call_of(FIT, &subject.signature);
    if subject.signature.kind == Kind::Samples {
        inputs.bind = subject.inputs.bind.clone();
        code += &subject.code;
    }
    let harness = view(subject, &code, true, network);
    super::harness_pass(name, &subject.site, Some(target), inputs, harness)
}

/// The columns and rows in which a set of images is shown.
pub fn tiles(count: usize) -> Size {
    let columns = (count as f64).sqrt().ceil() as u32;
    [columns, (count as u32).div_ceil(columns)]
}

fn view(subject: &Subject, code: &str, is_fit: bool, network: usize) -> Harness {
    let signature = &subject.signature;
    let [columns, rows] = tiles(signature.results().len());
    let template = subject
        .template()
        .flag("DRAWS", true)
        .flag("IS_FIT", is_fit)
        .flag("IS_MESH", subject.is_mesh && !is_fit)
        .flag("IS_TARGET", subject.shows_targets)
        .with("FIRST_RESULT", signature.results()[0].len())
        .with("TILES", format!("ivec2({columns}, {rows})"))
        .with("PICK", pick(signature))
        .with("DIRECTIONS", directions(signature));
    let own = match signature.kind {
        Kind::Distance => shader!("views/distance.glsl"),
        Kind::Textures { .. } => shader!("views/textures.glsl"),
        Kind::Samples if !subject.code.is_empty() => shader!("views/samples.glsl"),
        Kind::Function | Kind::Samples => shader!("views/function.glsl"),
    };
    let start = template.fill(&[shader!("teachers/common.glsl"), shader!("views/common.glsl")].concat());
    // A view that is not given the clock is not drawn again when that moves.
    let unread: &[&str] = match signature.kind {
        Kind::Distance => &["pupil_request", "pupil_parameter"],
        Kind::Textures { .. } => &["pupil_request", "pupil_orbit", "pupil_time", "pupil_parameter"],
        Kind::Function | Kind::Samples => &["pupil_request", "pupil_orbit", "pupil_time"],
    };
    Harness { code: [&start, code, &template.fill(own)].concat(), writes_rows: false, unread, callee: None, network }
}

/// Statements that return the image of the `tile`.
fn pick(signature: &Signature) -> String {
    let colour = |result: std::ops::Range<usize>| match result.len() {
        4 => gathered("y", result),
        2 => format!("vec4({}, 0.0, 1.0)", gathered("y", result)),
        _ => format!("vec4(vec3({}), 1.0)", gathered("y", result)),
    };
    let results = signature.results().into_iter().enumerate();
    results.map(|(tile, result)| format!("if (tile == {tile}) return {};\n", colour(result))).collect()
}

/// Statements that set the directions among `x`. A first argument spans the picture, and the parameter tilts others.
fn directions(signature: &Signature) -> String {
    let mut code = String::new();
    for argument in signature.arguments().iter().filter(|argument| argument.range.is_unit()) {
        let angles = match argument.range {
            _ if argument.first > 0 => "0.0, 0.6 + 0.5 * pupil_parameter",
            Range::Hemisphere => "3.14159265 * place.x, 0.78539816 * (place.y + 1.0)",
            _ => "3.14159265 * place.x, 1.57079633 * place.y",
        };
        code += &format!(
            "{{ vec2 angles = vec2({angles});\n\
             vec3 unit = vec3(sin(angles.x) * cos(angles.y), sin(angles.y), -cos(angles.x) * cos(angles.y));\n{}}}\n",
            scattered("unit", "x", argument.inputs())
        );
    }
    code
}
