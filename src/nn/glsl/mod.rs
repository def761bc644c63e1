//! GLSL that every back end and export shares. Every global name starts with `NET_`, which `named` replaces, so that
//! one shader can hold several networks beside the user's code. The features and activations are valid GLSL ES 3.00.

pub(super) mod plain;

use super::reference::LEAK;
use super::{Feature, Level, Model, OutputActivation};
use crate::kernel::{Template, shader};
use crate::plan::Activation;

pub(super) const F16: &str = "#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require\n";
pub(super) const LOOP_ATTRIBUTES: &str = "#extension GL_EXT_control_flow_attributes : require\n";

/// The user's own GLSL for training, already checked. Its losses take three outputs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Custom {
    /// With macros and includes expanded.
    pub code: String,
    pub loss: bool,
    pub loss_gradient: bool,
    pub optimize: bool,
}

pub fn named(code: &str, prefix: &str) -> String {
    let words = code.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.map(|word| word.strip_prefix("NET_").map_or_else(|| word.into(), |rest| format!("{prefix}_{rest}"))).collect()
}

/// A float literal.
pub fn float(value: f64) -> String {
    format!("{:?}", value as f32)
}

/// The sizes that every kernel's text may name.
pub(super) fn sizes(model: &Model) -> Template {
    Template::default()
        .with("INPUTS", model.desc.inputs)
        .with("OUTPUTS", model.desc.outputs)
        .with("OUTPUT_QUADS", model.desc.outputs.div_ceil(4))
        .with("FEATURE_QUADS", model.layers[0].stride() / 4)
        .with("QUADS", model.len / 4)
        .with("DENSE_QUADS", model.dense_len / 4)
        .flag("HAS_GRID", model.has_grid())
        .flag("IS_QUANTIZED", model.lattice().is_some())
        .with("LATTICE_STEP", float(model.lattice().map_or(1.0, |lattice| lattice.step.into())))
}

/// How many of a grid's weights are read at once: 1, 2 or 4.
fn grid_unit(model: &Model) -> usize {
    [4, 2].into_iter().find(|unit| model.levels.iter().all(|level| level.features % unit == 0)).unwrap_or(1)
}

fn grid_type(model: &Model) -> &'static str {
    ["float", "vec2", "vec4"][grid_unit(model).ilog2() as usize]
}

/// Defines `NET_entry` on a buffer in which the flat weights start at byte `flat_at`.
pub(super) fn grid_buffer(model: &Model, binding: u32, flat_at: usize) -> String {
    if !model.has_grid() {
        return String::new();
    }
    let unit = grid_type(model);
    let first = (flat_at / 4 + model.dense_len) / grid_unit(model);
    format!(
        "layout(binding = {binding}, std430) readonly buffer NET_Grid {{ {unit} NET_grid[]; }};\n\
         {unit} NET_entry(uint at) {{ return NET_grid[{first}u + at]; }}\n"
    )
}

/// The functions of `grid.glsl`, which need `NET_entry`.
pub fn grid_functions(model: &Model) -> String {
    let template = Template::default().with("GRID_TYPE", grid_type(model));
    if model.has_grid() { template.fill(shader!("nn/grid.glsl")) } else { String::new() }
}

/// The first two arguments of the functions in `grid.glsl`, from the inputs `x`.
pub(super) fn level_arguments(level: &Level) -> String {
    let Level { first_input: first, cells, height, depth, .. } = level;
    let third = if level.depth == 0 { "0.0".into() } else { format!("x[{}]", first + 2) };
    let table = if level.hashed { level.entries } else { 0 };
    format!("vec3(x[{first}], x[{}], {third}), uvec4({cells}u, {height}u, {depth}u, {table}u)", first + 1)
}

/// Statements that compute the features from the inputs `x`, and an expression for each four of them.
pub fn features(model: &Model) -> (String, Vec<String>) {
    let unit = grid_unit(model);
    let mut statements = String::new();
    for (n, level) in model.levels.iter().enumerate() {
        let stride = level.features / unit;
        for part in 0..stride {
            let arguments = format!("{}, {}u, {stride}u", level_arguments(level), level.offset / unit + part);
            statements += &format!("    {} level{n}_{part} = NET_level({arguments});\n", grid_type(model));
        }
    }
    let feature = |feature: &Feature| match feature {
        Feature::One => "1.0".into(),
        Feature::Input(input) => format!("x[{input}]"),
        Feature::Wave { cosine, terms } => {
            let term = |&(input, multiple): &(usize, i32)| {
                format!("{} * x[{input}]", float(std::f64::consts::PI * f64::from(multiple)))
            };
            let angle = terms.iter().map(term).collect::<Vec<_>>().join(" + ");
            format!("{}({angle})", if *cosine { "cos" } else { "sin" })
        }
        Feature::Chord(chord) => {
            let terms = chord.terms().map(|(from, to, sign)| format!("x[{from}] + {} * x[{to}]", float(sign.into())));
            format!("length(vec3({})) - 1.0", terms.join(", "))
        }
        Feature::Grid { level, component } => {
            let swizzle = if unit == 1 { "" } else { [".x", ".y", ".z", ".w"][component % unit] };
            format!("level{level}_{}{swizzle}", component / unit)
        }
    };
    let quad = |four: &[Feature]| {
        let parts: Vec<String> = (0..4).map(|at| four.get(at).map_or("0.0".into(), feature)).collect();
        format!("vec4({})", parts.join(", "))
    };
    (statements, model.features.chunks(4).map(quad).collect())
}

/// Defines `NET_activate` for the type `of`.
pub fn activation(model: &Model, of: &str) -> String {
    let value = match model.desc.activation {
        Activation::Relu => format!("max(z, {of}(0.0))"),
        Activation::LeakyRelu => format!("max(z, {of}({}) * z)", float(LEAK)),
        Activation::Silu => format!("z / ({of}(1.0) + exp(min(-z, {of}(80.0))))"),
        Activation::Sine => "sin(z)".into(),
    };
    format!("{of} NET_activate({of} z) {{ return {value}; }}\n")
}

/// Defines `float NET_output(float)`.
fn output_activation(model: &Model) -> String {
    let output = match model.desc.output_activation {
        OutputActivation::Linear => "z",
        OutputActivation::Exponential => "exp(z)",
        OutputActivation::Sigmoid => "1.0 / (1.0 + exp(min(-z, 80.0)))",
    };
    format!("float NET_output(float z) {{ return {output}; }}\n")
}

/// Defines `NET_derivative`, the activation's, for the type `of`.
fn derivative(model: &Model, of: &str) -> String {
    let value = match leak(model) {
        Some(leak) => format!("max(1.0 - step(z, {of}(0.0)), {leak})"),
        None if model.desc.activation == Activation::Sine => "cos(z)".into(),
        None => format!("mix(NET_activate(z), {of}(1.0), 1.0 / (1.0 + exp(min(-z, 80.0))))"),
    };
    format!("{of} NET_derivative({of} z) {{ return {value}; }}\n")
}

/// A rectifier's gradient below zero, or `None` for other activations. A rectifier's value determines its derivative.
pub(super) fn leak(model: &Model) -> Option<String> {
    match model.desc.activation {
        Activation::Relu => Some(float(0.0)),
        Activation::LeakyRelu => Some(float(LEAK)),
        Activation::Silu | Activation::Sine => None,
    }
}

/// Defines `NET_activate` and `NET_derivative` for `float` and `vec4`, `float NET_output(float)`, and
/// `NET_encode`, which pads the features with zeros to `quads` times four. A grid needs `NET_entry`.
pub(super) fn helpers(model: &Model, quads: usize) -> String {
    let mut code = grid_functions(model);
    for of in ["float", "vec4"] {
        code += &activation(model, of);
        code += &derivative(model, of);
    }
    code += &output_activation(model);
    let (statements, mut values) = features(model);
    values.resize(quads, "vec4(0.0)".into());
    code += &format!("void NET_encode(float x[{}], out vec4 features[{quads}]) {{\n{statements}", model.desc.inputs);
    for (at, quad) in values.iter().enumerate() {
        code += &format!("    features[{at}] = {quad};\n");
    }
    code + "}\n"
}
