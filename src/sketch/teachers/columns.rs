//! The teacher of `samples`: targets and buffers with an element for each sample.

use super::exactly;
use super::harness::Subject;
use crate::diagnostic::{Result, Site};
use crate::fit::function::scattered;
use crate::plan::interface::Scalar;
use crate::plan::{Column, Extent, Kind, Parameter, Plan, Range, Resource, Rows, Signature, identifier_for};

/// The GLSL for one column.
struct Reader {
    /// The name that binds it.
    name: String,
    /// Declares it, and defines `vec4 pupil_readN(uint element)`.
    code: String,
    count: String,
}

fn reader(plan: &Plan, at: usize, column: &Column) -> Reader {
    let name = format!("pupil_column{at}");
    if let Resource::Buffer(id) = column.resource {
        let element = plan.buffers[id].element;
        let stride = element.stride / 4;
        let component = |n: usize| {
            if n < column.components { format!("{name}_values[element * {stride}u + {n}u]") } else { "0".into() }
        };
        let code = format!(
            "readonly buffer {name} {{ {} {name}_values[]; }};\nvec4 pupil_read{at}(uint element) {{ return vec4({}); }}\n",
            element.scalar.glsl().0,
            [0, 1, 2, 3].map(component).join(", ")
        );
        return Reader { code, count: format!("uint({name}_values.length()) / {stride}u"), name };
    }
    let scalar = plan.format_of(column.resource).map_or(Scalar::F32, |format| format.shader_scalar());
    let code = format!(
        "uniform {}sampler2D {name};\nvec4 pupil_read{at}(uint element) {{\n\
         uint width = uint(textureSize({name}, 0).x);\n\
         return vec4(texelFetch({name}, ivec2(element % width, element / width), 0));\n}}\n",
        scalar.glsl().1
    );
    Reader { code, count: format!("uint(textureSize({name}, 0).x * textureSize({name}, 0).y)"), name }
}

pub fn subject(
    plan: &Plan,
    [inputs, outputs]: [&[Column]; 2],
    mask: Option<Column>,
    rows: &Rows,
    site: &Site,
) -> Result<Subject> {
    let name_of = |column: &Column| identifier_for(&plan.name_of(column.resource));
    let mut parameters = Vec::new();
    for column in inputs {
        let name = name_of(column);
        let range = rows.range_of(&name, column.components, site).map_err(|mut error| {
            error.message += if column.components == 4 { "; `.rgb` gives three channels of a target" } else { "" };
            error
        });
        parameters.push(Parameter::input(&name, column.components, range?.unwrap_or(Range::Measured)));
    }
    parameters.extend(outputs.iter().map(|column| Parameter::output(&name_of(column), column.components)));
    let mut subject =
        Subject::new(Signature { kind: Kind::Samples, name: "samples".into(), returns: 0, parameters }, site);

    let columns: Vec<Column> = inputs.iter().chain(outputs).copied().chain(mask).collect();
    let mut count = String::from("0xffffffffu");
    for (at, column) in columns.iter().enumerate() {
        let reader = reader(plan, at, column);
        subject.code += &reader.code;
        count = format!("min({count}, {})", reader.count);
        subject.inputs.bind.insert(reader.name, exactly(column.resource));
    }
    let places = subject.signature.arguments().into_iter().map(|argument| ("x", argument.inputs()));
    let places = places.chain(subject.signature.results().into_iter().map(|result| ("y", result)));
    let mut body = String::new();
    for (at, (array, range)) in places.enumerate() {
        body += &format!(
            "    vec4 value{at} = pupil_read{at}(element);\n{}",
            scattered(&format!("value{at}"), array, range)
        );
    }
    let is_used = mask.map_or("true".into(), |_| format!("pupil_read{}(element).x > 0.0", columns.len() - 1));
    subject.code += &format!(
        "uint pupil_count() {{ return {count}; }}\n\
         bool pupil_is_used(uint element) {{ return {is_used}; }}\n\
         void pupil_element(uint element, out float x[{}], out float y[{}]) {{\n{body}}}\n",
        subject.signature.inputs(),
        subject.signature.outputs()
    );
    let extent = |column: &Column| match column.resource {
        Resource::Target(id) | Resource::Previous(id) | Resource::Depth(id) => Some(plan.targets[id].extent),
        Resource::Image(id) => Some(Extent::Fixed(plan.images[id].picture.size)),
        _ => None,
    };
    if let Some(extent) = columns.iter().find_map(extent) {
        subject.extent = extent;
        subject.shows_targets = true;
    }
    subject.srgb = outputs.first().is_some_and(|first| plan.is_srgb(first.resource));
    Ok(subject)
}
