//! The code of a network's layers, in each of the forms that their weights can take.

use super::code::{Block, Expr, Function, Program, Statement, Type, call};
use super::quantized::Coding;
use super::storage::{self, Contents};
use crate::nn::reference::LEAK;
use crate::nn::{Layer, Model, OutputActivation};
use crate::plan::Activation;

const VEC4: Type = Type::Float(4);

pub enum Weights<'a> {
    /// Constants, which a driver folds into its instructions.
    Literals { flat: &'a [f32], in_halves: bool },
    /// The weights of each layer are whole multiples of one over its divisor, which takes the fewest characters.
    Wholes { flat: &'a [f32], divisors: &'a [f32] },
    /// In the texture's list from `first` on, two to a texel, in the flat layout. Loops read them.
    Stored { first: u32, codings: Vec<Coding> },
}

impl Weights<'_> {
    pub fn store(model: &Model, flat: &[f32], contents: &mut Contents) -> Self {
        let first = contents.list.len() as u32;
        let mut codings = Vec::new();
        for layer in &model.layers {
            let own = &flat[layer.matrix..layer.bias() + layer.rows()];
            let coding = Coding::spanning(own.iter().copied(), 16);
            contents.add_to_list(own.chunks(2).map(|pair| coding.texel(pair)));
            codings.push(coding);
        }
        Self::Stored { first, codings }
    }

    /// Adds the layers to `body`, and their helpers to `program`. Gives each output of the network.
    pub fn write(&self, program: &mut Program, body: &mut Block, model: &Model, features: &[Expr]) -> Vec<Expr> {
        let sums = match self {
            Self::Literals { flat, in_halves } => {
                program.has_halves = *in_halves;
                let vector = if *in_halves { Type::Half } else { Type::Float };
                written_out(body, model, features, vector, |body, quad| quad.sum_of_literals(body, flat))
            }
            Self::Wholes { flat, divisors } => written_out(body, model, features, Type::Float, |_, quad| {
                quad.sum_of_wholes(flat, divisors[quad.layer_index])
            }),
            Self::Stored { first, codings } => looped(program, body, model, features, *first, codings),
        };
        let output = |z: Expr| match model.desc.output_activation {
            OutputActivation::Linear => z,
            OutputActivation::Exponential => call("exp", [z]),
            OutputActivation::Sigmoid => Expr::Float(1.0) / one_over_sigmoid(z, Type::Float(1)),
        };
        sums.into_iter().map(output).collect()
    }
}

/// Up to four units of a layer.
struct Quad<'a> {
    name: String,
    ty: Type,
    layer_index: usize,
    layer: &'a Layer,
    rows: std::ops::Range<usize>,
    /// The layer's inputs, four to a vector.
    below: &'a [Expr],
}

impl Quad<'_> {
    /// The weights from one input. The one after the last gives the biases.
    fn column<'a>(&'a self, flat: &'a [f32], input: usize) -> impl Iterator<Item = f32> + 'a {
        self.rows.clone().map(move |row| flat[self.layer.index(row, input)])
    }

    fn inputs_of(&self, vector: usize) -> std::ops::Range<usize> {
        4 * vector..self.layer.inputs.min(4 * vector + 4)
    }

    /// One chain of multiply-adds, since a product of matrices and then a sum would cost a quarter more.
    fn sum_of_literals(&self, body: &mut Block, flat: &[f32]) -> Expr {
        let column = |input: usize| {
            let literals: Vec<Expr> = self.column(flat, input).map(|weight| shortest_half(weight).into()).collect();
            if literals.len() == 1 { self.ty.of(&literals[0]) } else { Expr::Construct(self.ty, literals) }
        };
        let sum = body.variable(&self.name, self.ty, column(self.layer.inputs));
        for (n, vector) in self.below.iter().enumerate() {
            let terms = self.inputs_of(n).map(|input| column(input) * vector.component(input % 4));
            body.assign(&sum, terms.fold(sum.clone(), |chain, term| chain + term));
        }
        sum
    }

    fn sum_of_wholes(&self, flat: &[f32], divisor: f32) -> Expr {
        let column =
            |input: usize| self.column(flat, input).map(|weight| (weight * divisor).round() as i32).collect::<Vec<_>>();
        let mut sum = Expr::Construct(self.ty, column(self.layer.inputs).into_iter().map(Expr::Whole).collect());
        for (n, vector) in self.below.iter().enumerate() {
            let columns: Vec<Vec<i32>> = self.inputs_of(n).map(column).collect();
            if columns.iter().flatten().any(|&weight| weight != 0) {
                sum = sum + Expr::Product(columns, vector.clone().into());
            }
        }
        sum / divisor
    }
}

/// Five digits tell any f16 from its neighbours, and are within a twentieth of a step of it.
fn shortest_half(weight: f32) -> f32 {
    format!("{weight:.4e}").parse().unwrap_or(weight)
}

/// `sum_of` gives a quad before its activation: as an expression, or as a variable that may be changed.
fn written_out(
    body: &mut Block,
    model: &Model,
    features: &[Expr],
    vector: fn(usize) -> Type,
    sum_of: impl Fn(&mut Block, &Quad) -> Expr,
) -> Vec<Expr> {
    let is_float = vector(1) == Type::Float(1);
    let converted = |ty: Type, value: Expr| if is_float { value } else { ty.of(value) };
    let mut below: Vec<Expr> = Vec::new();
    for (n, four) in features.chunks(4).enumerate() {
        let ty = vector(four.len());
        below.push(body.define(&format!("layer0_{n}"), ty, converted(ty, Expr::gather(four))));
    }
    for (layer_index, layer) in model.layers.iter().enumerate() {
        let is_hidden = layer_index + 1 < model.layers.len();
        let mut above = Vec::new();
        for n in 0..layer.rows() / 4 {
            let rows = 4 * n..layer.outputs.min(4 * n + 4);
            let name = format!("layer{}_{n}", layer_index + 1);
            let quad = Quad { name, ty: vector(rows.len()), layer_index, layer, rows, below: &below };
            let mut sum = sum_of(body, &quad);
            let is_used_twice = is_hidden && matches!(model.desc.activation, Activation::LeakyRelu | Activation::Silu);
            if is_used_twice && !matches!(sum, Expr::Variable(..)) {
                sum = body.variable(&quad.name, quad.ty, sum);
            }
            let mut value = if is_hidden { activated(model.desc.activation, &sum, quad.ty) } else { sum.clone() };
            if layer.skips {
                value = value + &below[n];
            }
            if !matches!(sum, Expr::Variable(..)) {
                sum = body.define(&quad.name, quad.ty, value);
            } else if is_hidden {
                body.assign(&sum, value);
            }
            above.push(sum);
        }
        below = above;
    }
    (0..model.desc.outputs).map(|n| converted(Type::Float(1), below[n / 4].component(n % 4))).collect()
}

fn activated(activation: Activation, z: &Expr, ty: Type) -> Expr {
    match activation {
        Activation::Relu => call("max", [z.clone(), ty.of(0.0)]),
        Activation::LeakyRelu => call("max", [z.clone(), z * scalar(ty).of(LEAK as f32)]),
        Activation::Silu => z / one_over_sigmoid(z.clone(), ty),
        Activation::Sine => call("sin", [z.clone()]),
    }
}

fn scalar(ty: Type) -> Type {
    if let Type::Half(_) = ty { Type::Half(1) } else { Type::Float(1) }
}

fn one_over_sigmoid(z: Expr, ty: Type) -> Expr {
    // The exponential must stay finite.
    let largest: f32 = if let Type::Half(_) = ty { 11.0 } else { 80.0 };
    scalar(ty).of(1.0) + call("exp", [call("min", [Expr::Negate(z.into()), ty.of(largest)])])
}

/// `weights(quad)`: the two texels that hold four weights, joined for `Coding::decode_joined`.
fn stored_quad(program: &Program, first: u32) -> Function {
    let mut function = Function::new(program.global("weights"), Some(VEC4));
    let quad = function.parameter("quad", Type::Uint(1));
    let [one, other] = [0, 1]
        .map(|n| function.body.define(&format!("texel{n}"), VEC4, storage::entry(program, &quad * 2 + (first + n))));
    let bytes = |letters: &str| Expr::Construct(VEC4, vec![one.swizzle(letters), other.swizzle(letters)]);
    function.returning(bytes("xy") * 256.0 + bytes("zw"))
}

fn looped(
    program: &mut Program,
    body: &mut Block,
    model: &Model,
    features: &[Expr],
    first: u32,
    codings: &[Coding],
) -> Vec<Expr> {
    program.functions.push(stored_quad(program, first));
    let unit = |layer: usize, quad: Expr| Expr::Index(format!("layer{layer}"), quad.into());
    let mut features = features.to_vec();
    features.resize(model.layers[0].stride(), 0.0.into());
    // It is 0, but no compiler can know that. An old lavapipe would unroll the loops, and take hours over it.
    let zero = Type::Uint(1).of(storage::entry(program, first.into()).component(0) * 0.5);
    let zero = body.define("zero", Type::Uint(1), zero);
    body.push(Statement::Array("layer0".into(), features.len() / 4));
    for (n, four) in (0..).zip(features.chunks(4)) {
        body.assign(&unit(0, Expr::Uint(n)), Expr::gather(four));
    }
    for (n, (layer, coding)) in model.layers.iter().zip(codings).enumerate() {
        let [matrix, bias, stride, rows] =
            [layer.matrix, layer.bias(), layer.stride(), layer.rows()].map(|at| at as u32 / 4);
        let weights = |quad: Expr| coding.decode_joined(call(&program.global("weights"), [quad]));
        body.push(Statement::Array(format!("layer{}", n + 1), rows as usize));
        body.repeat("row", &zero + rows, true, |body, row| {
            let sum = body.variable("sum", VEC4, weights(row + bias));
            body.repeat("column", &zero + stride, true, |body, column| {
                let below = body.define("below", VEC4, unit(n, column.clone()));
                let at = body.define("at", Type::Uint(1), row * (4 * stride) + column + matrix);
                let products = (0..4).map(|k| call("dot", [weights(&at + k * stride), below.clone()]));
                body.assign(&sum, &sum + Expr::Construct(VEC4, products.collect()));
            });
            let mut value = if n + 1 < model.layers.len() { activated(model.desc.activation, &sum, VEC4) } else { sum };
            if layer.skips {
                value = value + unit(n, row.clone());
            }
            body.assign(&unit(n + 1, row.clone()), value);
        });
    }
    (0..model.desc.outputs).map(|n| unit(model.layers.len(), (n as u32 / 4).into()).component(n % 4)).collect()
}
