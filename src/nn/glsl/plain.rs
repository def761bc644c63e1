//! Inference in plain arithmetic, which any stage of any device can run.

use crate::kernel::expand_loops;
use crate::nn::packing::{Packing, Place};
use crate::nn::{Layer, Model, glsl};

/// How the code is shaped.
#[derive(Clone, Copy)]
pub struct Plain {
    pub in_f16: bool,
    /// Whether the layers are read from a uniform buffer.
    pub uniform: bool,
    /// Which loops are unrolled.
    pub unrolls_inner: bool,
    pub unrolls_outer: bool,
    /// How many points one call takes. Each weight is read once for all of them.
    pub points: usize,
}

/// Where each layer starts among the f16 weights, in chunks of 16 bytes, followed by where the last one ends.
/// A 4×4 block takes two chunks, with the four outputs' weights for each input together. A quad of biases takes one.
fn f16_starts(model: &Model) -> Vec<usize> {
    let mut starts = vec![0];
    for (n, layer) in model.layers.iter().enumerate() {
        starts.push(starts[n] + layer.rows() / 4 * (layer.stride() / 2 + 1));
    }
    starts
}

pub fn f16_packing(model: &Model) -> Packing {
    let starts = f16_starts(model);
    let mut packing = Packing::new(model, 16 * starts[model.layers.len()]);
    for (layer, start) in model.layers.iter().zip(starts) {
        let row_at = |row: usize| 8 * (start + row / 4 * (layer.stride() / 2 + 1)) + row % 4;
        for (at, row, column) in layer.weights() {
            packing.places[at][0] = Place::f16(row_at(row) + 8 + 4 * column);
        }
        for row in 0..layer.outputs {
            packing.places[layer.bias() + row][0] = Place::f16(row_at(row));
        }
    }
    packing
}

/// Declares the flat weights of the layers, which start at byte `flat_at`, and defines `NET_dense` on them.
pub fn flat_buffer(model: &Model, uniform: bool, binding: u32, flat_at: usize) -> String {
    let first = flat_at / 16;
    let buffer = layers_buffer("vec4", first + model.dense_len / 4, uniform, binding);
    format!("{buffer}#define NET_dense(at) NET_layers[{first} + (at)]\n")
}

fn layers_buffer(of: &str, len: usize, uniform: bool, binding: u32) -> String {
    let storage = if uniform { "std140) uniform" } else { "std430) readonly buffer" };
    format!("layout(binding = {binding}, {storage} NET_Layers {{ {of} NET_layers[{len}]; }};\n")
}

/// The 4×4 block of the flat weights at output quad `o` and input quad `i`. Each column has one output's weights.
pub fn flat_block(layer: &Layer, o: &str, i: &str) -> String {
    let stride = layer.stride() / 4;
    let row = |row: usize| format!("NET_dense({} + {o} * {} + {i})", layer.matrix / 4 + row * stride, 4 * stride);
    format!("mat4({})", [0, 1, 2, 3].map(row).join(", "))
}

impl Plain {
    /// Declares the layers' buffer, and defines `NET_infer`, with arrays of inputs and of outputs for each point.
    pub fn source(&self, model: &Model, binding: u32, flat_at: usize) -> String {
        let (quad, block) = self.types();
        let mut code = String::from("#extension GL_EXT_control_flow_attributes : enable\n");
        code += &glsl::helpers(model, model.layers[0].stride() / 4);
        if self.in_f16 {
            code += &layers_buffer("uvec4", f16_starts(model)[model.layers.len()], self.uniform, binding);
            code += &glsl::activation(model, quad);
            code += "f16vec4 NET_quad(uvec2 bits) { return f16vec4(unpackFloat2x16(bits.x), unpackFloat2x16(bits.y)); }\n\
                     f16mat4 NET_block(int at) {\n\
                     \x20   uvec4 low = NET_layers[at], high = NET_layers[at + 1];\n\
                     \x20   return f16mat4(NET_quad(low.xy), NET_quad(low.zw), NET_quad(high.xy), NET_quad(high.zw));\n}\n";
        } else {
            code += &flat_buffer(model, self.uniform, binding, flat_at);
        }
        // One chain of multiply-adds for each sum. A product and then an addition would cost a quarter more.
        code += &format!(
            "{quad} NET_add({quad} z, {block} w, {quad} a) {{ return z + w[0] * a.x + w[1] * a.y + w[2] * a.z + w[3] * a.w; }}\n"
        );
        let inputs = model.desc.inputs;
        let outputs = model.desc.outputs;
        let quads = model.layers[0].stride() / 4;
        let last = model.layers.len();
        let arguments = self.each(&format!("float x@[{inputs}], out float y@[{outputs}],"));
        code += &format!("void NET_infer({}) {{\n", arguments.trim_end_matches([',', '\n']));
        code += &self.each(&format!("vec4 features@[{quads}]; NET_encode(x@, features@); {quad} a0@[{quads}];"));
        code += &self.each(&format!("EACH(i, {quads}) a0@[i] = {quad}(features@[i]);"));
        // A skip connection needs every layer's outputs kept.
        let together = if model.layers.iter().any(|layer| layer.skips) { 1 } else { 2 };
        for below in (0..last).step_by(together) {
            code += &self.layers(model, below, together.min(last - below));
        }
        code += &self.each(&format!("EACH(n, {outputs}) y@[n] = NET_output(float(a{last}@[n / 4][n % 4]));"));
        expand_loops(&code, self.unrolls_inner) + "}\n"
    }

    fn types(&self) -> (&'static str, &'static str) {
        if self.in_f16 { ("f16vec4", "f16mat4") } else { ("vec4", "mat4") }
    }

    /// Repeats `text` for each point, with `@` replaced by that point's suffix.
    fn each(&self, text: &str) -> String {
        (0..self.points).map(|point| text.replace('@', &format!("_{point}")) + "\n").collect()
    }

    /// Expressions for the biases of layer `n` at output quad `o`, and for its block at input quad `i`.
    fn weights(&self, model: &Model, n: usize, o: &str, i: &str) -> (String, String) {
        let layer = &model.layers[n];
        if !self.in_f16 {
            return (
                format!("NET_dense({} + {o})", layer.bias() / 4),
                format!("transpose({})", flat_block(layer, o, i)),
            );
        }
        let row = format!("{} + {o} * {}", f16_starts(model)[n], layer.stride() / 2 + 1);
        (format!("NET_quad(NET_layers[{row}].xy)"), format!("NET_block({row} + 1 + 2 * {i})"))
    }

    /// Statements for one or two layers from `below` on.
    ///
    /// Two layers are fused: four units of the first are computed, added into the second, and discarded. So half of
    /// the layers take no registers. The outer loop also indexes no array, since that would make a compiler unroll it.
    fn layers(&self, model: &Model, below: usize, count: usize) -> String {
        let (quad, block) = self.types();
        let n = below + count;
        let first = &model.layers[below];
        let second = &model.layers[n - 1];
        let inputs = first.stride() / 4;
        let middle = second.stride() / 4;
        let outputs = second.rows() / 4;
        let (biases, weights) = self.weights(model, n - 1, "o", "h");
        let mut code = self.each(&format!("{quad} a{n}@[{outputs}]; EACH(o, {outputs}) a{n}@[o] = {biases};"));
        // A software driver takes half a minute over a few unrolled layers, so there a lone one keeps its loop too.
        let selects = count == 1 && outputs > 1 && !self.unrolls_inner;
        if selects {
            code += &format!("[[dont_unroll]] for (int h = 0; h < {middle}; h++) {{\n");
        } else if self.unrolls_outer || count == 1 {
            code += &format!("EACH(h, {middle}) {{\n");
        } else {
            code += &format!("for (int h = 0; h < {middle}; h++) {{\n");
        }
        // Its inner loops are written out, since an old lavapipe ends a ray march after 65,535 turns of all loops.
        let inner = |text: String| if selects { expand_loops(&text, true) } else { text };
        if selects {
            code += &self.each(&format!("{quad} z@ = a{below}@[0];"));
            code += &inner(self.each(&format!("EACH(i, {middle}) z@ = mix(z@, a{below}@[i], bvec4(i == h));")));
        } else if count == 1 {
            code += &self.each(&format!("{quad} z@ = a{below}@[h];"));
        } else {
            let (biases, weights) = self.weights(model, below, "h", "i");
            let add = self.each(&format!("z@ = NET_add(z@, w, a{below}@[i]);"));
            code += &self.each(&format!("{quad} z@ = {biases};"));
            code += &format!("EACH(i, {inputs}) {{ {block} w = {weights}; {add} }}\n");
            code += &self.each("z@ = NET_activate(z@);");
        }
        let add = self.each(&format!("a{n}@[o] = NET_add(a{n}@[o], w, z@);"));
        code += &inner(format!("EACH(o, {outputs}) {{ {block} w = {weights}; {add} }}\n}}\n"));
        if n < model.layers.len() {
            let skipped = if second.skips { format!(" + a{below}@[o]") } else { String::new() };
            code += &self.each(&format!("EACH(o, {outputs}) a{n}@[o] = NET_activate(a{n}@[o]){skipped};"));
        }
        code
    }
}
