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
fn block(layer: &Layer, o: &str, i: &str) -> String {
    let stride = layer.stride() / 4;
    let row = |row: usize| format!("NET_dense({} + {o} * {} + {i})", layer.matrix / 4 + row * stride, 4 * stride);
    format!("mat4({})", [0, 1, 2, 3].map(row).join(", "))
}

/// Statements that fill `a0` with the features.
fn encode(network: &Network) -> String {
    let (code, quads) = features(network);
    let stores: String = quads.iter().enumerate().map(|(at, quad)| format!("    a0[{at}] = {quad};\n")).collect();
    code + stores.as_str()
}

/// Statements that fill `a0` (the features) to `aN` (the colour), and `sN` where the backward pass needs it.
fn forward(network: &Network) -> String {
    let mut code = format!("    vec4 a0[{}];\n{}", network.layers[0].stride() / 4, encode(network));
    for (layer, n) in network.layers.iter().zip(1..) {
        let (outputs, inputs, last) = (layer.rows() / 4, layer.stride() / 4, n == network.layers.len());
        let (bias, block) = (layer.bias() / 4, block(layer, "o", "i"));
        code += &format!(
            "    vec4 a{n}[{outputs}];\n    for (int o = 0; o < {outputs}; o++) {{\n\
             \x20       vec4 z = NET_dense({bias} + o);\n\
             \x20       for (int i = 0; i < {inputs}; i++) z += a{}[i] * {block};\n\
             \x20       NET_STORE(a{n}, {outputs}, o, z)\n    }}\n",
            n - 1
        );
        if !last {
            let (declare, keep) = match slope_from_sum(network.architecture.activation) {
                Some(slope) => (format!("    vec4 s{n}[{outputs}];\n"), format!(" s{n}[o] = {slope};")),
                None => Default::default(),
            };
            code += &format!(
                "{declare}    for (int o = 0; o < {outputs}; o++) {{ vec4 z = a{n}[o]; a{n}[o] = NET_activate(z);{keep} }}\n"
            );
        }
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

/// Statements that take the features in `a0` to the colour in `aN[0]`, for each of `points`, which ends its names.
///
/// Layers go in pairs: four units of the first are computed, added into the second, and forgotten. So half of the
/// layers take no registers, and the outer loops index no array, which would make a compiler unroll them.
fn paired_layers(network: &Network, points: &[&str]) -> String {
    let each = |statement: &str| points.iter().map(|point| statement.replace('@', point)).collect::<Vec<_>>().join(" ");
    let mut code = String::new();
    for (pair, below) in network.layers.chunks(2).zip((0..).step_by(2)) {
        let (first, second, n) = (&pair[0], &pair[pair.len() - 1], below + pair.len());
        let (inputs, middle, outputs) = (first.stride() / 4, second.stride() / 4, second.rows() / 4);
        let over_outputs = format!("for (int o = 0; o < {outputs}; o++)");
        code += &format!(
            "    {}\n    {over_outputs} {{ {} }}\n    for (int h = 0; h < {middle}; h++) {{\n",
            each(&format!("vec4 a{n}@[{outputs}];")),
            each(&format!("a{n}@[o] = NET_dense({} + o);", second.bias() / 4)),
        );
        code += &match pair {
            [_] => format!("        {}\n", each(&format!("vec4 z@ = a{below}@[h];"))),
            _ => format!(
                "        {}\n        for (int i = 0; i < {inputs}; i++) {{ mat4 w = {}; {} }}\n        {}\n",
                each(&format!("vec4 z@ = NET_dense({} + h);", first.bias() / 4)),
                block(first, "h", "i"),
                each(&format!("z@ += a{below}@[i] * w;")),
                each("z@ = NET_activate(z@);"),
            ),
        };
        let (block, add) = (block(second, "o", "h"), each(&format!("a{n}@[o] += z@ * w;")));
        code += &format!("        {over_outputs} {{ mat4 w = {block}; {add} }}\n    }}\n");
        if n < network.layers.len() {
            code += &format!("    {over_outputs} {{ {} }}\n", each(&format!("a{n}@[o] = NET_activate(a{n}@[o]);")));
        }
    }
    code
}

/// Defines `vec3 NET_infer(vec3 point, vec4 inputs)`.
pub fn inference(network: &Network) -> String {
    let (helpers, quads, last) = (helpers(network), network.layers[0].stride() / 4, network.layers.len());
    let (encode, layers) = (encode(network), paired_layers(network, &[""]));
    format!(
        "{helpers}vec3 NET_infer(vec3 point, vec4 inputs) {{\n    vec4 a0[{quads}];\n{encode}{layers}    return a{last}[0].rgb;\n}}\n"
    )
}

/// For a larger network, `column_inference` takes too long to compile.
pub const MOST_COLUMN_WEIGHTS: usize = 8192;

/// Inference for `image.comp` on a software driver, where reading a weight costs several times as much as using it.
/// Defines `COLUMN`, and `mat4x3 NET_infer_column(mat4x3 points, vec4 inputs)`, which reads each once for four points.
pub fn column_inference(network: &Network) -> String {
    let (points, quads, last) = (["_0", "_1", "_2", "_3"], network.layers[0].stride() / 4, network.layers.len());
    let mut code = format!(
        "#define COLUMN 4\n{}void NET_encode(vec3 point, vec4 inputs, out vec4 a0[{quads}]) {{\n{}}}\n\
         mat4x3 NET_infer_column(mat4x3 points, vec4 inputs) {{\n",
        helpers(network),
        encode(network)
    );
    for (n, point) in points.iter().enumerate() {
        code += &format!("    vec4 a0{point}[{quads}];\n    NET_encode(points[{n}], inputs, a0{point});\n");
    }
    let colours = points.map(|point| format!("a{last}{point}[0].rgb")).join(", ");
    format!("{code}{}    return mat4x3({colours});\n}}\n", paired_layers(network, &points))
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
/// and for each grid level it calls `NET_scatter(point, level…, delta)`. The caller may define `NET_STORE`.
pub fn differentiation(network: &Network) -> String {
    let last = network.layers.len();
    let mut code = forward(network);
    code += &format!(
        "    vec4 d{last}[1];\n    d{last}[0] = weight > 0.0 ? vec4(weight * NET_loss_slope(a{last}[0].rgb, wanted), 0.0) : vec4(0.0);\n"
    );
    for (below, layer) in network.layers.iter().enumerate().rev() {
        let (n, outputs, inputs, block) = (below + 1, layer.rows() / 4, layer.stride() / 4, block(layer, "o", "i"));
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
             \x20       NET_STORE(d{below}, {inputs}, i, sum)\n    }}\n\
             \x20   for (int i = 0; i < {inputs}; i++) d{below}[i] *= {slope};\n"
        );
    }
    for (at, feature) in network.features.iter().enumerate() {
        if let Feature::Grid { level, component: 0 } = feature {
            let [x, y] = [at, at + 1].map(|at| format!("d0[{}][{}]", at / 4, at % 4));
            code += &format!("    NET_scatter(point, {}, vec2({x}, {y}));\n", level_arguments(&network.levels[*level]));
        }
    }
    let store = "#ifndef NET_STORE\n#define NET_STORE(array, length, index, value) array[index] = value;\n#endif\n";
    format!("{store}void NET_differentiate(vec3 point, vec4 inputs, vec3 wanted, float weight) {{\n{code}}}\n")
}
