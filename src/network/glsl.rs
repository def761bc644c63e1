//! GLSL generated from a network's description. Every name starts with `NET_`, which `named` replaces, so that
//! one shader can hold several networks. The code is valid in GLSL ES 3.00 as well.
//!
//! The caller defines `vec4 NET_dense(int)`, four floats of the layers, and `vec2 NET_entry(uint)`, a grid entry.

use super::twin::{LEAK, RELATIVE_FLOOR};
use super::{Feature, Layer, Level, Network};
use crate::plan::{Activation, Domain, Loss};

const GRID: &str = include_str!("../../shaders/learn/grid.glsl");
const AXES: [&str; 7] = ["point.x", "point.y", "point.z", "inputs.x", "inputs.y", "inputs.z", "inputs.w"];

/// The user's own GLSL for training, already checked.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Custom {
    /// With macros and includes expanded.
    pub code: String,
    pub loss: bool,
    pub loss_gradient: bool,
    pub optimize: bool,
}

pub fn named(code: &str, prefix: &str) -> String {
    code.replace("NET_", &format!("{prefix}_"))
}

/// A float literal.
pub fn float(value: f64) -> String {
    format!("{:?}", value as f32)
}

/// Declares the buffers that hold the weights, and the two functions that read them.
/// Drivers read a uniform buffer faster, so the layers are in one where they fit.
pub fn weight_buffers(network: &Network, uniform: bool, binding: u32) -> String {
    let (storage, quads) = (if uniform { "std140) uniform" } else { "std430) readonly buffer" }, network.dense_len / 4);
    let mut code = format!(
        "layout(binding = {binding}, {storage} NET_Layers {{ vec4 NET_layers[{quads}]; }};\n\
         #define NET_dense(at) NET_layers[at]\n"
    );
    if !network.levels.is_empty() {
        let (binding, first) = (binding + 1, network.dense_len / 2);
        code += &format!(
            "layout(binding = {binding}, std430) readonly buffer NET_Grid {{ vec2 NET_grid[]; }};\n\
             #define NET_entry(at) NET_grid[{first}u + (at)]\n"
        );
    }
    code
}

/// The arguments that describe a level to the functions in `grid.glsl`.
fn level_arguments(level: &Level) -> String {
    format!("uvec4({}u, {}u, {}u, {}u), {}", level.cells, level.depth, level.entries, level.first, level.hashed)
}

/// The functions that every use of the network needs.
pub fn helpers(network: &Network) -> String {
    let activation = match network.architecture.activation {
        Activation::Relu => "max(z, 0.0)".into(),
        Activation::LeakyRelu => format!("max(z, {} * z)", float(LEAK)),
        Activation::Silu => "z / (1.0 + exp(min(-z, 80.0)))".into(),
        Activation::Sine => "sin(z)".into(),
    };
    let grid = if network.levels.is_empty() { "" } else { GRID };
    format!("{grid}vec4 NET_activate(vec4 z) {{ return {activation}; }}\n")
}

/// Statements that compute the features from `point` and `inputs`, and an expression for each four of them.
pub fn features(network: &Network) -> (String, Vec<String>) {
    let level = |(n, level)| format!("    vec2 level{n} = NET_level(point, {});\n", level_arguments(level));
    let feature = |feature: &Feature| match feature {
        Feature::One => "1.0".into(),
        Feature::Axis(axis) => AXES[*axis].into(),
        Feature::Wave { cosine, terms } => {
            let term = |&(axis, multiple): &(usize, i32)| {
                format!("{} * {}", float(std::f64::consts::PI * f64::from(multiple)), AXES[axis])
            };
            format!(
                "{}({})",
                if *cosine { "cos" } else { "sin" },
                terms.iter().map(term).collect::<Vec<_>>().join(" + ")
            )
        }
        Feature::Grid { level, component } => format!("level{level}.{}", ["x", "y"][*component]),
    };
    let quad = |four: &[Feature]| {
        let parts: Vec<String> = (0..4).map(|at| four.get(at).map_or("0.0".into(), feature)).collect();
        format!("vec4({})", parts.join(", "))
    };
    (network.levels.iter().enumerate().map(level).collect(), network.features.chunks(4).map(quad).collect())
}

/// The 4×4 block of `layer` at output quad `o` and input quad `i`; each column holds one output's weights.
fn block(layer: &Layer) -> String {
    let stride = layer.stride() / 4;
    let row = |row: usize| format!("NET_dense({} + o * {} + i)", layer.matrix / 4 + row * stride, 4 * stride);
    format!("mat4({})", [0, 1, 2, 3].map(row).join(", "))
}

/// Statements that fill `a0` (the features) to `aN` (the colour). With `slopes`, also `sN` where `backward` needs it.
fn forward(network: &Network, slopes: bool) -> String {
    let (mut code, quads) = features(network);
    code += &format!("    vec4 a0[{}];\n", quads.len());
    quads.iter().enumerate().for_each(|(at, quad)| code += &format!("    a0[{at}] = {quad};\n"));
    for (layer, n) in network.layers.iter().zip(1..) {
        let (outputs, inputs, last) = (layer.rows() / 4, layer.stride() / 4, n == network.layers.len());
        let (declare, keep) = match slope_from_sum(network.architecture.activation).filter(|_| slopes && !last) {
            Some(slope) => (format!(", s{n}[{outputs}]"), format!(" s{n}[o] = {slope};")),
            None => Default::default(),
        };
        let (bias, block, value) = (layer.bias() / 4, block(layer), if last { "z" } else { "NET_activate(z)" });
        code += &format!(
            "    vec4 a{n}[{outputs}]{declare};\n    for (int o = 0; o < {outputs}; o++) {{\n\
             \x20       vec4 z = NET_dense({bias} + o);\n\
             \x20       for (int i = 0; i < {inputs}; i++) z += a{}[i] * {block};\n\
             \x20       a{n}[o] = {value};{keep}\n    }}\n",
            n - 1
        );
    }
    code
}

/// For activations whose slope cannot be told from their value.
fn slope_from_sum(activation: Activation) -> Option<&'static str> {
    match activation {
        Activation::Relu | Activation::LeakyRelu => None,
        Activation::Silu => Some("NET_activate(z) + (1.0 - NET_activate(z)) / (1.0 + exp(min(-z, 80.0)))"),
        Activation::Sine => Some("cos(z)"),
    }
}

/// Defines `vec3 NET_infer(vec3 point, vec4 inputs)`.
pub fn inference(network: &Network) -> String {
    let (helpers, forward, last) = (helpers(network), forward(network, false), network.layers.len());
    format!("{helpers}vec3 NET_infer(vec3 point, vec4 inputs) {{\n{forward}    return a{last}[0].rgb;\n}}\n")
}

/// Defines `vec3 name(vec2 xy, float parameter, …)`, with each further input in its own units.
pub fn public_function(name: &str, domain: &Domain) -> String {
    let arguments: String = (0..domain.inputs.len()).map(|n| format!(", float input{n}")).collect();
    let scaled = |n: usize| match domain.inputs.get(n) {
        Some(input) => format!("(input{n} - ({})) * {} - 1.0", float(input.min), float(2.0 / (input.max - input.min))),
        None => "0.0".into(),
    };
    let inputs = [0, 1, 2, 3].map(scaled).join(", ");
    format!(
        "vec3 {name}(vec2 xy, float parameter{arguments}) {{\n    return NET_infer(vec3(xy, parameter), vec4({inputs}));\n}}\n"
    )
}

/// Defines `vec3 NET_loss_slope(vec3 predicted, vec3 wanted)`: the slope of the sum of the channels' losses.
pub fn loss_slope(loss: Loss, custom: Option<&Custom>) -> String {
    let slope = match loss {
        _ if custom.is_some_and(|custom| custom.loss_gradient) => "loss_gradient(predicted, wanted)".into(),
        _ if custom.is_some_and(|custom| custom.loss) => {
            return include_str!("../../shaders/learn/custom_loss.glsl").into();
        }
        Loss::L2 => "2.0 * (predicted - wanted)".into(),
        Loss::L1 => "sign(predicted - wanted)".into(),
        Loss::RelativeL2 => format!("2.0 * (predicted - wanted) / (wanted * wanted + {})", float(RELATIVE_FLOOR)),
    };
    format!("vec3 NET_loss_slope(vec3 predicted, vec3 wanted) {{ return {slope}; }}\n")
}

/// Defines `vec4 NET_optimize(vec4 weight, vec4 gradient, inout vec4 first, inout vec4 second)`.
pub fn optimizer(custom: Option<&Custom>) -> &'static str {
    match custom {
        Some(Custom { optimize: true, .. }) => include_str!("../../shaders/learn/custom_step.glsl"),
        _ => include_str!("../../shaders/learn/adam.glsl"),
    }
}

/// Defines `void NET_differentiate(vec3 point, vec4 inputs, vec3 wanted, float weight)`, the forward and backward
/// pass of one sample. For each layer it expands `NET_GATHER(inputs, deltas, input quads, output quads, matrix, bias)`,
/// and for each grid level it calls `NET_scatter(point, level…, delta)`.
pub fn differentiation(network: &Network) -> String {
    let last = network.layers.len();
    let mut code = forward(network, true);
    code += &format!(
        "    vec4 d{last}[1];\n    d{last}[0] = weight > 0.0 ? vec4(weight * NET_loss_slope(a{last}[0].rgb, wanted), 0.0) : vec4(0.0);\n"
    );
    for (below, layer) in network.layers.iter().enumerate().rev() {
        let (n, outputs, inputs, block) = (below + 1, layer.rows() / 4, layer.stride() / 4, block(layer));
        code += &format!(
            "    NET_GATHER(a{below}, d{n}, {inputs}, {outputs}, {}, {})\n",
            layer.matrix / 4,
            layer.bias() / 4
        );
        let slope = match network.architecture.activation {
            _ if below == 0 && network.levels.is_empty() => break,
            _ if below == 0 => "1.0".into(),
            Activation::Relu => format!("vec4(greaterThan(a{below}[i], vec4(0.0)))"),
            Activation::LeakyRelu => {
                format!("mix(vec4({}), vec4(1.0), greaterThan(a{below}[i], vec4(0.0)))", float(LEAK))
            }
            Activation::Silu | Activation::Sine => format!("s{below}[i]"),
        };
        code += &format!(
            "    vec4 d{below}[{inputs}];\n    for (int i = 0; i < {inputs}; i++) {{\n        vec4 sum = vec4(0.0);\n\
             \x20       for (int o = 0; o < {outputs}; o++) sum += {block} * d{n}[o];\n\
             \x20       d{below}[i] = sum * {slope};\n    }}\n"
        );
    }
    for (at, feature) in network.features.iter().enumerate() {
        if let Feature::Grid { level, component: 0 } = feature {
            let [x, y] = [at, at + 1].map(|at| format!("d0[{}][{}]", at / 4, at % 4));
            code += &format!("    NET_scatter(point, {}, vec2({x}, {y}));\n", level_arguments(&network.levels[*level]));
        }
    }
    format!("void NET_differentiate(vec3 point, vec4 inputs, vec3 wanted, float weight) {{\n{code}}}\n")
}
