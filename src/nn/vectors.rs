//! The layers on `VK_NV_cooperative_vector`: a sample for each thread, with the matrices in a layout of the driver's.

use super::gradient_design::{GradientDesign, Launch};
use super::packing::{Packing, Place};
use super::{Layer, Model, glsl};
use crate::diagnostic::{Result, bail};
use crate::gpu::{Gpu, MatrixLayout, Vectors};
use crate::kernel::{Template, expand_loops, shader};

const TILE: u32 = 64;
/// The bits of the smallest normal f16. There are more finite values from there on than any matrix has weights.
const FIRST_TAG: u16 = 0x0400;

pub struct VectorLayers<'a> {
    model: &'a Model,
    vectors: Vectors,
    layout: MatrixLayout,
    /// The byte at which each layer's biases start, followed by the total size. A layer's matrix follows its biases.
    starts: Vec<usize>,
}

/// The bytes reserved for a layer's biases and for its matrix. They are generous, because the code is generated before
/// the driver has said how it pads a matrix.
fn reserved_bytes(layer: &Layer, layout: MatrixLayout) -> [usize; 2] {
    let [rows, columns] = [layer.rows(), layer.stride()].map(|side| side.next_multiple_of(64));
    // NVIDIA's layout for training takes nearly twice the matrix's size.
    let copies = if layout == MatrixLayout::Training { 2 } else { 1 };
    [2 * rows, 2 * copies * rows * columns + 128]
}

impl<'a> VectorLayers<'a> {
    pub fn new(model: &'a Model, vectors: Vectors, layout: MatrixLayout) -> Self {
        let mut starts = vec![0];
        for (n, layer) in model.layers.iter().enumerate() {
            starts.push(starts[n] + reserved_bytes(layer, layout).iter().sum::<usize>());
        }
        Self { model, vectors, layout, starts }
    }

    pub fn bytes(&self) -> usize {
        self.starts[self.model.layers.len()]
    }

    /// The bytes at which the matrix and the biases of layer `n` start.
    fn offsets(&self, n: usize) -> [usize; 2] {
        [self.starts[n] + reserved_bytes(&self.model.layers[n], self.layout)[0], self.starts[n]]
    }

    pub fn packing(&self, gpu: &Gpu) -> Result<Packing> {
        if self.vectors.stand_in {
            return self.packing_by(|size, matrix| Ok(stand_in_layout(size, matrix)));
        }
        self.packing_by(|size, matrix| gpu.convert_matrix(self.layout, size, matrix))
    }

    /// The driver's layout is opaque, so `convert` is given a row-major matrix of distinct values, to see where
    /// each one goes.
    pub(super) fn packing_by(&self, convert: impl Fn([usize; 2], &[u16]) -> Result<Vec<u16>>) -> Result<Packing> {
        let mut packing = Packing::new(self.model, self.bytes());
        for (n, layer) in self.model.layers.iter().enumerate() {
            let tags: Vec<u16> = (FIRST_TAG..).take(layer.rows() * layer.stride()).collect();
            let converted = convert([layer.rows(), layer.stride()], &tags)?;
            let mut found = vec![Vec::new(); tags.len()];
            for (at, value) in converted.iter().enumerate() {
                if let Some(places) = value.checked_sub(FIRST_TAG).and_then(|index| found.get_mut(usize::from(index))) {
                    places.push(at);
                }
            }
            if found.iter().any(|places| places.len() != 1)
                || 2 * converted.len() > reserved_bytes(layer, self.layout)[1]
            {
                bail!(
                    "cooperative vectors cannot be used: the driver's matrix layout does not hold each weight exactly \
                     once in the room kept for it; choose `backend: \"portable\"`"
                );
            }
            let [matrix, bias] = self.offsets(n).map(|bytes| bytes / 2);
            for (at, ..) in layer.weights() {
                packing.places[at][0] = Place::f16(matrix + found[at - layer.matrix][0]);
            }
            for row in 0..layer.outputs {
                packing.places[layer.bias() + row][0] = Place::f16(bias + row);
            }
        }
        Ok(packing)
    }

    pub fn extensions(&self) -> String {
        let own = match (self.vectors.stand_in, self.layout) {
            (false, _) => "#extension GL_NV_cooperative_vector : require\n",
            (true, MatrixLayout::Training) => "#extension GL_KHR_shader_subgroup_arithmetic : require\n",
            (true, MatrixLayout::Inference) => "",
        };
        [glsl::F16, glsl::LOOP_ATTRIBUTES, own].concat()
    }

    fn declarations(&self, binding: u32, trains: bool) -> String {
        let layout = match self.layout {
            MatrixLayout::Inference => "gl_CooperativeVectorMatrixLayoutInferencingOptimalNV",
            MatrixLayout::Training => "gl_CooperativeVectorMatrixLayoutTrainingOptimalNV",
        };
        let operations = if self.vectors.stand_in {
            shader!("nn/vectors/stand_in.glsl")
        } else {
            shader!("nn/vectors/built_ins.glsl")
        };
        let operations = Template::default().with("MATRIX_LAYOUT", layout).flag("TRAINS", trains).fill(operations);
        format!("layout(binding = {binding}) readonly buffer NET_Layers {{ float16_t NET_packed[]; }};\n{operations}")
    }

    /// Statements from the inputs `x` to the last layer's sums. For training, `sN` has the activations' derivatives.
    fn forward(&self, trains: bool) -> String {
        let features = self.model.layers[0].stride();
        let mut code = format!(
            "vec4 features[{0}];\nNET_encode(x, features);\nNET_VECTOR({features}) a0;\n\
             EACH(i, {features}) a0[i] = float16_t(features[i / 4][i % 4]);\n",
            features / 4
        );
        for (below, layer) in self.model.layers.iter().enumerate() {
            let n = below + 1;
            let rows = layer.rows();
            let columns = layer.stride();
            let [matrix, bias] = self.offsets(below);
            code += &format!("NET_VECTOR({rows}) a{n}, s{n};\n");
            code += &format!("NET_LAYER(a{n}, {rows}, a{below}, {columns}, {matrix}u, {bias}u)\n");
            if n == self.model.layers.len() {
                break;
            }
            let each = format!("NET_EACH_COMPONENT for (int i = 0; i < {rows}; i++)");
            let [derive, activate] = match glsl::leak(self.model) {
                Some(leak) => [
                    format!("NET_RECTIFIER_DERIVATIVE(s{n}, a{n}, {rows}, {leak})\n"),
                    format!("NET_RECTIFY(a{n}, {rows}, {leak})\n"),
                ],
                None => [
                    format!("{each} s{n}[i] = float16_t(NET_derivative(float(a{n}[i])));\n"),
                    format!("{each} a{n}[i] = float16_t(NET_activate(float(a{n}[i])));\n"),
                ],
            };
            if trains {
                code += &derive;
            }
            code += &activate;
            if layer.skips {
                code += &format!("NET_ADD(a{n}, a{below}, {rows})\n");
            }
        }
        code
    }

    /// Statements from the last layer's deltas on. `gN` is `dN` before the activation's derivative.
    fn backward(&self) -> String {
        let mut code = String::new();
        for (below, layer) in self.model.layers.iter().enumerate().rev() {
            let n = below + 1;
            let rows = layer.rows();
            let columns = layer.stride();
            let [matrix, bias] = self.offsets(below);
            code += &format!("NET_ACCUMULATE(d{n}, a{below}, (own + {matrix}u), (own + {bias}u))\n");
            if below == 0 && !self.model.has_grid() {
                break;
            }
            code += &format!("NET_VECTOR({columns}) g{below};\n");
            code += &format!("NET_TRANSPOSED(g{below}, {columns}, d{n}, {rows}, {matrix}u)\n");
            if layer.skips {
                code += &format!("NET_ADD(g{below}, g{n}, {columns})\n");
            }
            code += &format!("NET_VECTOR({columns}) d{below} = g{below};\n");
            if below > 0 {
                code += &format!("NET_MULTIPLY(d{below}, s{below}, {columns})\n");
            }
        }
        code
    }

    /// Defines `NET_infer`.
    pub fn function(&self, binding: u32) -> String {
        let model = self.model;
        let inputs = model.desc.inputs;
        let outputs = model.desc.outputs;
        let last = model.layers.len();
        let function = format!(
            "void NET_infer(float x[{inputs}], out float y[{outputs}]) {{\n{}\
             EACH(n, {outputs}) y[n] = NET_output(float(a{last}[n]));\n}}\n",
            self.forward(false)
        );
        let helpers = glsl::helpers(model, model.layers[0].stride() / 4);
        [self.declarations(binding, false), helpers, expand_loops(&function, true)].concat()
    }

    pub(super) fn gradient_design(&self, packing: Packing) -> GradientDesign {
        let last = self.model.layers.len();
        let main = Template::default()
            .with("TILE", TILE)
            .with("PARTIAL_BYTES", self.bytes())
            .with("LAST_ROWS", self.model.layers[last - 1].rows())
            .with("LAST_SUMS", format!("a{last}"))
            .with("LAST_DELTAS", format!("d{last}"))
            .with("FORWARD", self.forward(true))
            .with("BACKWARD", self.backward())
            .fill(shader!("nn/vectors/train.comp"));
        GradientDesign {
            extensions: self.extensions(),
            main: self.declarations(2, true) + glsl::sizes(self.model).fill(&main).as_str(),
            rows: TILE,
            launch: Launch::TileEach,
            feature_stride: self.model.layers[0].stride(),
            gradient_places: packing.places.iter().map(|places| places[0].f16_index()).collect(),
            partial_len: self.bytes() / 2,
            partials_in_f16: true,
            packing,
        }
    }
}

/// The layout of `shaders/nn/vectors/stand_in.glsl`: a gap, then shuffled blocks of 8 rows by 16 columns.
pub(super) fn stand_in_layout([rows, columns]: [usize; 2], matrix: &[u16]) -> Vec<u16> {
    let across = columns.div_ceil(16);
    let mut converted = vec![0; 32 + 128 * rows.div_ceil(8) * across];
    for (at, &value) in matrix.iter().enumerate() {
        let row = at / columns;
        let column = at % columns;
        converted[32 + 128 * (row / 8 * across + column / 16) + (row % 8 * 16 + column % 16) * 37 % 128] = value;
    }
    converted
}
