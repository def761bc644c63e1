//! The function by which a shader calls the fit of a picture.

use crate::nn::glsl::float;
use crate::plan::Domain;

/// Defines `vec3 name(vec2 xy, float parameter, …)` on `NET_infer`, with each further input in its own units.
pub fn source(name: &str, domain: &Domain) -> String {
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
