//! The function by which a fit is called, in its teacher's units: in GLSL, and the same on the host.

use super::{Fit, Form};
use crate::diagnostic::Result;
use crate::kernel::{Template, shader};
use crate::nn::glsl::float;
use crate::plan::{Argument, Domain, Kind, Range, Signature, Wrap, vector_type};

/// How far an argument may stray, as a share of its range, before the user is told.
const TOLERANCE: f32 = 0.02;

/// Defines `vec3 name(vec2 xy, float parameter, …)` on `NET_infer`, with each further input in its own units.
pub fn of_picture(name: &str, domain: &Domain) -> String {
    let mut arguments = String::from("vec2 xy, float parameter");
    let mut inputs = String::from("xy.x, xy.y, parameter");
    for (n, input) in domain.inputs.iter().enumerate() {
        arguments += &format!(", float input{n}");
        inputs += &format!(", (input{n} - ({})) * {} - 1.0", float(input.min), float(2.0 / (input.max - input.min)));
    }
    format!(
        "vec3 {name}({arguments}) {{\n\
         \x20   float y[3];\n\
         \x20   NET_infer(float[{}]({inputs}), y);\n\
         \x20   return vec3(y[0], y[1], y[2]);\n}}\n",
        3 + domain.inputs.len()
    )
}

/// A `float` or a vector.
pub fn literal(components: &[f32]) -> String {
    let components: Vec<String> = components.iter().map(|&component| float(component.into())).collect();
    format!("{}({})", vector_type(components.len()), components.join(", "))
}

/// An expression for `value` brought into the argument's domain.
fn confined(kind: Kind, argument: &Argument, value: &str) -> String {
    match (kind, argument.range) {
        (Kind::Textures { wrap: Wrap::Repeat, .. }, _) if argument.first == 0 => format!("fract({value})"),
        (Kind::Textures { wrap: Wrap::Mirror, .. }, _) if argument.first == 0 => {
            format!("1.0 - abs(1.0 - 2.0 * fract(0.5 * {value}))")
        }
        (_, Range::Box { low, high }) => format!("clamp({value}, {}, {})", literal(low), literal(high)),
        (_, Range::Direction | Range::Hemisphere) => {
            format!("{value} * inversesqrt(max(dot({value}, {value}), 1e-30))")
        }
        (_, Range::Measured) => value.into(),
    }
}

/// The same on the host.
fn confine(kind: Kind, argument: &Argument, values: &mut [f32]) {
    let length = values.iter().map(|value| value * value).sum::<f32>().max(1e-30).sqrt();
    for (at, value) in values.iter_mut().enumerate() {
        *value = match (kind, argument.range) {
            (Kind::Textures { wrap: Wrap::Repeat, .. }, _) if argument.first == 0 => value.rem_euclid(1.0),
            (Kind::Textures { wrap: Wrap::Mirror, .. }, _) if argument.first == 0 => {
                1.0 - (1.0 - value.rem_euclid(2.0)).abs()
            }
            (_, Range::Box { low, high }) => value.clamp(low[at], high[at]),
            (_, Range::Direction | Range::Hemisphere) => *value / length,
            (_, Range::Measured) => *value,
        };
    }
}

/// A condition that holds where `value` is outside the argument's domain.
fn is_outside(argument: &Argument, value: &str) -> Option<String> {
    let is_not_unit = format!("abs(dot({value}, {value}) - 1.0) > {}", float((5.0 * TOLERANCE).into()));
    match argument.range {
        Range::Box { low, high } => {
            let widened = |end: &[f32], other: &[f32]| {
                literal(&end.iter().zip(other).map(|(end, other)| end + TOLERANCE * (end - other)).collect::<Vec<_>>())
            };
            Some(format!("{value} != clamp({value}, {}, {})", widened(low, high), widened(high, low)))
        }
        Range::Direction => Some(is_not_unit),
        Range::Hemisphere => Some(format!("{is_not_unit} || {value}.y < -{}", float(TOLERANCE.into()))),
        Range::Measured => None,
    }
}

/// The elements `range` of `array`, as a `float` or a vector.
pub fn gathered(array: &str, range: std::ops::Range<usize>) -> String {
    let elements: Vec<String> = range.clone().map(|at| format!("{array}[{at}]")).collect();
    format!("{}({})", vector_type(range.len()), elements.join(", "))
}

/// Statements that put `value`, a `float` or a vector, into the elements `range` of `array`.
pub fn scattered(value: &str, array: &str, range: std::ops::Range<usize>) -> String {
    range.zip(["x", "y", "z", "w"]).fold(String::new(), |mut code, (at, component)| {
        code += &format!("    {array}[{at}] = {value}.{component};\n");
        code
    })
}

/// Defines the teacher's own function as `name`, on `NET_infer`, `NET_input_axes` and `NET_output_axes`.
/// `on_outside` gives a statement for a call whose parameter at that position is outside the domain.
pub fn of_signature(name: &str, signature: &Signature, on_outside: Option<&dyn Fn(usize) -> String>) -> String {
    let mut body = format!("    float NET_x[{}], NET_y[{}];\n", signature.inputs(), signature.outputs());
    let is_checked = matches!(signature.kind, Kind::Function | Kind::Samples);
    for argument in signature.arguments() {
        let value = format!("NET_p{}", argument.position);
        if let Some((condition, report)) = is_outside(&argument, &value).zip(on_outside).filter(|_| is_checked) {
            body += &format!("    if ({condition}) {}\n", report(argument.position));
        }
        // As a vec4, an argument of any size has its components taken in the same way.
        let padding = ", 0.0".repeat(4 - argument.components);
        let inside = format!("NET_inside{}", argument.position);
        body += &format!("    vec4 {inside} = vec4({}{padding});\n", confined(signature.kind, &argument, &value));
        body += &scattered(&inside, "NET_x", argument.inputs());
    }
    body += "    NET_evaluate(NET_x, NET_y);\n";
    let mut results = signature.results().into_iter().map(|range| gathered("NET_y", range));
    let returned = if signature.returns > 0 { results.next() } else { None };
    let outs = signature.parameters.iter().enumerate().filter(|(_, parameter)| parameter.is_output);
    for ((position, _), result) in outs.zip(results) {
        body += &format!("    NET_p{position} = {result};\n");
    }
    if signature.kind == Kind::Distance {
        // The surface is in the box, so it is at least this far.
        body += "    float NET_beyond = distance(NET_p0, NET_inside0.xyz);\n\
                 \x20   if (NET_beyond > 0.0) return length(vec2(NET_beyond, max(NET_y[0], 0.0)));\n";
    }
    body.extend(returned.map(|result| format!("    return {result};\n")));
    let parameters = signature.parameters.iter().enumerate();
    let parameters: Vec<String> = parameters.map(|(at, one)| format!("{} NET_p{at}", one.qualified_type())).collect();
    let main = Template::default()
        .with("INPUTS", signature.inputs())
        .with("OUTPUTS", signature.outputs())
        .with("DECLARATION", format!("{} {name}({})", vector_type(signature.returns), parameters.join(", ")))
        .with("BODY", body.trim())
        .fill(shader!("nn/infer/function.glsl"));
    let gradient = Template::default().with("NAME", name).with("GRADIENT", format!("{name}_gradient"));
    let gradient = (signature.kind == Kind::Distance).then(|| gradient.fill(shader!("nn/infer/gradient.glsl")));
    [Template::default().fill(shader!("samples/scaling.glsl")), main, gradient.unwrap_or_default()].concat()
}

impl Fit {
    /// The fit's values at `points`, which are in the teacher's units. `infer` runs the bare network.
    pub fn evaluate(&self, points: &[f32], infer: impl FnOnce(&[f32]) -> Result<Vec<f32>>) -> Result<Vec<f32>> {
        let count = self.model.desc.inputs;
        let mut inside = points.to_vec();
        let Form::Function(signature) = &self.form else {
            for point in inside.chunks_mut(count) {
                point[3..]
                    .iter_mut()
                    .zip(&self.domain.inputs)
                    .for_each(|(value, input)| *value = input.coordinate((*value).into()));
            }
            return infer(&inside);
        };
        let arguments = signature.arguments();
        for point in inside.chunks_mut(count) {
            arguments.iter().for_each(|argument| confine(signature.kind, argument, &mut point[argument.inputs()]));
        }
        let scaled = inside.iter().enumerate().map(|(at, &value)| self.scaling.input(at % count).encode(value));
        let mut outputs = infer(&scaled.collect::<Vec<_>>())?;
        for (at, value) in outputs.iter_mut().enumerate() {
            *value = self.scaling.output(at % self.model.desc.outputs).decode(*value);
        }
        if signature.kind == Kind::Distance {
            for (value, (point, inside)) in outputs.iter_mut().zip(points.chunks(3).zip(inside.chunks(3))) {
                let beyond = glam::Vec3::from_slice(point).distance(glam::Vec3::from_slice(inside));
                *value = if beyond > 0.0 { beyond.hypot(value.max(0.0)) } else { *value };
            }
        }
        Ok(outputs)
    }
}
