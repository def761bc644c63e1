//! Gradients in f32 with a sample for each thread, which is the shape that a software driver runs best.

use super::glsl::plain::{flat_block, flat_buffer};
use super::gradient_design::{GradientDesign, Launch};
use super::packing::Packing;
use super::{Model, glsl};
use crate::kernel::{Template, shader};

const TILE: u32 = 64;

/// With `uniform`, the layers are read from a uniform buffer.
pub(super) fn gradient_design(model: &Model, uniform: bool) -> GradientDesign {
    let template = Template::default().with("TILE", TILE).with("PASSES", forward(model) + backward(model).as_str());
    let main = glsl::sizes(model).fill(&template.fill(shader!("nn/train/per_sample.comp")));
    let mut gradient_places = vec![-1; model.dense_len];
    for layer in &model.layers {
        let indices = layer.weights().map(|(at, ..)| at).chain((layer.bias()..).take(layer.outputs));
        indices.for_each(|at| gradient_places[at] = at as i32);
    }
    GradientDesign {
        extensions: String::new(),
        main: flat_buffer(model, uniform, 0, 0) + main.as_str(),
        rows: TILE,
        launch: Launch::TileEach,
        feature_stride: model.layers[0].stride(),
        packing: Packing::new(model, 0),
        gradient_places,
        partial_len: model.dense_len,
        partials_in_f16: false,
    }
}

/// Whether the derivatives of layer `n`, counted from 1, must be kept, because its values do not give them.
fn keeps_derivatives(model: &Model, n: usize) -> bool {
    glsl::leak(model).is_none() || model.layers[n - 1].skips
}

/// Statements from the features in `a0` to the last layer's sums in `aN`.
fn forward(model: &Model) -> String {
    let mut code = String::new();
    for (below, layer) in model.layers.iter().enumerate() {
        let n = below + 1;
        let outputs = layer.rows() / 4;
        let inputs = layer.stride() / 4;
        let bias = layer.bias() / 4;
        let block = flat_block(layer, "o", "i");
        let each_output = format!("for (int o = 0; o < {outputs}; o++)");
        code += &format!(
            "vec4 a{n}[{outputs}];\n{each_output} {{\n\
             vec4 z = NET_dense({bias} + o);\n\
             for (int i = 0; i < {inputs}; i++) z += a{below}[i] * {block};\n\
             STORE(a{n}, {outputs}, o, z)\n}}\n"
        );
        if n == model.layers.len() {
            break;
        }
        if keeps_derivatives(model, n) {
            code += &format!("vec4 s{n}[{outputs}];\n{each_output} s{n}[o] = NET_derivative(a{n}[o]);\n");
        }
        let skipped = if layer.skips { format!(" + a{below}[o]") } else { String::new() };
        code += &format!("{each_output} a{n}[o] = NET_activate(a{n}[o]){skipped};\n");
    }
    code
}

/// Statements from the loss to the deltas of the features in `d0`. `gN` is `dN` before the activation's derivative.
fn backward(model: &Model) -> String {
    let last = model.layers.len();
    let mut code = format!("vec4 d{last}[OUTPUT_QUADS] = a{last};\nNET_output_deltas(row, 1.0, d{last});\n");
    for (below, layer) in model.layers.iter().enumerate().rev() {
        let n = below + 1;
        let outputs = layer.rows() / 4;
        let inputs = layer.stride() / 4;
        code += &format!("GATHER(a{below}, d{n}, {inputs}, {outputs}, {}, {})\n", layer.matrix / 4, layer.bias() / 4);
        let derivative = match below {
            0 if !model.has_grid() => break,
            0 => "1.0".into(),
            _ if keeps_derivatives(model, below) => format!("s{below}[i]"),
            _ => format!("NET_derivative(a{below}[i])"),
        };
        let block = flat_block(layer, "o", "i");
        let each_input = format!("for (int i = 0; i < {inputs}; i++)");
        code += &format!(
            "vec4 g{below}[{inputs}], d{below}[{inputs}];\n{each_input} {{\nvec4 sum = vec4(0.0);\n\
             for (int o = 0; o < {outputs}; o++) sum += {block} * d{n}[o];\n\
             STORE(g{below}, {inputs}, i, sum)\n}}\n"
        );
        if layer.skips {
            code += &format!("{each_input} g{below}[i] += g{n}[i];\n");
        }
        code += &format!("{each_input} d{below}[i] = g{below}[i] * {derivative};\n");
    }
    code
}
