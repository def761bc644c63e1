//! A fit as a program: its teacher's signature around the features and the layers.

use super::atlas::Atlas;
use super::code::{Block, Expr, Function, Passing, Program, Statement, Type, call};
use super::filtering;
use super::grid::Grid;
use super::layers::Weights;
use super::quantized::Part;
use super::rounding::Rounded;
use super::storage::{Contents, Medium};
use crate::diagnostic::Result;
use crate::fit::{Fit, Form};
use crate::nn::Feature;
use crate::plan::{Argument, Kind, Range, Signature, Wrap};
use crate::samples::Axis;

const FLOAT: Type = Type::Float(1);
const VEC3: Type = Type::Float(3);

/// What to write, all decided.
pub struct Recipe<'a> {
    pub fit: &'a Fit,
    pub name: &'a str,
    pub medium: Medium,
    /// Whether the layers go into the texture too.
    pub stores_layers: bool,
    pub in_halves: bool,
    /// For compact code.
    pub rounded: Option<&'a Rounded>,
}

impl Recipe<'_> {
    pub fn build(&self, parts: Vec<Part>) -> Result<(Program, Option<Atlas>)> {
        let Fit { model, weights, .. } = self.fit;
        let signature = self.fit.signature();
        let mut program = Program { name: self.name.into(), ..Program::default() };
        let mut contents = Contents::default();

        let widest = parts.iter().map(|part| (part.entry_bits(), part.coding.bits)).max();
        let filter_error = self.rounded.map_or(filtering::USUAL_SHARE, |rounded| rounded.filter_error);
        let is_filtered = match self.medium {
            Medium::Texture => filtering::choose(self.fit, &parts, filter_error)?,
            Medium::Branches | Medium::Array => vec![false; parts.len()],
        };
        let grid = Grid::new(model, weights, parts, &is_filtered, &mut contents);
        let layers = match self.rounded {
            _ if self.stores_layers => Weights::store(model, weights, &mut contents),
            Some(rounded) => Weights::Wholes { flat: &rounded.weights, divisors: &rounded.divisors },
            None => Weights::Literals { flat: weights, in_halves: self.in_halves },
        };
        let mut atlas = None;
        if self.medium == Medium::Texture {
            atlas = contents.into_texture(&mut program);
        } else if let Some((entry_bits, bits)) = widest {
            contents.into_table(&mut program, self.medium, entry_bits, bits.min(8));
        }
        grid.define_helpers(&mut program);

        let mut function = declare(self.name, &signature);
        let mut body = Block::default();
        let (inside, inputs) = self.inputs(&mut body, &function, &signature);
        let from_grid = grid.read(&program, &mut body, &inputs, self.medium, atlas.as_ref());
        let features = features(&model.features, &inputs, from_grid);
        let outputs = layers.write(&mut program, &mut body, model, &features);
        self.results(&mut body, &function, &signature, &outputs, &inside);
        function.body = body;
        program.functions.push(function);
        if signature.kind == Kind::Distance && self.rounded.is_none() {
            program.functions.push(gradient(&program, 0.001 * self.fit.scaling.output(0).scale));
        }
        Ok((program, atlas))
    }

    /// In compact code, a constant only has the digits that matter beside `unit`.
    fn constant(&self, value: f32, unit: f32) -> f32 {
        let Some(rounded) = self.rounded else { return value };
        let mut spellings = (0..9).filter_map(|digits| format!("{value:.digits$e}").parse::<f32>().ok());
        let allowed = rounded.constant_error * unit.abs();
        if value.abs() <= allowed {
            0.0
        } else {
            spellings.find(|short| (short - value).abs() <= allowed).unwrap_or(value)
        }
    }

    /// Gives each argument within its domain, and the network's inputs.
    fn inputs(&self, body: &mut Block, function: &Function, signature: &Signature) -> (Vec<Expr>, Vec<Expr>) {
        let axes = input_axes(self.fit);
        let mut insides = Vec::new();
        let mut inputs = Vec::new();
        for (n, argument) in signature.arguments().iter().enumerate() {
            let axes = &axes[argument.inputs()];
            let (passing, ty, name) = function.parameters[argument.position].clone();
            let given = match passing {
                Passing::In => Expr::Variable(name, ty),
                _ => body.define(&format!("given{n}"), ty, Expr::Out(name)),
            };
            let mut inside = self.confined(signature.kind, argument, axes, given);
            if signature.kind == Kind::Distance {
                inside = body.define("inside", ty, inside);
            }
            let offsets: Vec<f32> = axes.iter().map(|axis| -self.constant(axis.offset, axis.scale)).collect();
            let scales: Vec<f32> = axes.iter().map(|axis| self.constant(1.0 / axis.scale, 1.0 / axis.scale)).collect();
            // The offset goes first, so that a narrow range far from zero keeps its digits.
            let scaled = inside.clone().scaled(&[1.0], &offsets).scaled(&scales, &[0.0]);
            let scaled = body.define(&format!("input{n}"), ty, scaled);
            inputs.extend((0..argument.components).map(|component| scaled.component(component)));
            insides.push(inside);
        }
        (insides, inputs)
    }

    fn confined(&self, kind: Kind, argument: &Argument, axes: &[Axis], value: Expr) -> Expr {
        let one = || Expr::Float(1.0);
        match (kind, argument.range) {
            (Kind::Textures { wrap: Wrap::Repeat, .. }, _) if argument.first == 0 => call("fract", [value]),
            (Kind::Textures { wrap: Wrap::Mirror, .. }, _) if argument.first == 0 => {
                one() - call("abs", [one() - call("fract", [value * 0.5]) * 2.0])
            }
            (_, Range::Box { low, high }) => {
                let [low, high] = [low, high].map(|end| {
                    Expr::floats(
                        &end.iter().zip(axes).map(|(&end, axis)| self.constant(end, axis.scale)).collect::<Vec<_>>(),
                    )
                });
                call("clamp", [value, low, high])
            }
            (_, Range::Direction | Range::Hemisphere) => {
                let squared = call("dot", [value.clone(), value.clone()]);
                value * call("inversesqrt", [call("max", [squared, 1e-30.into()])])
            }
            (_, Range::Measured) => value,
        }
    }

    /// The outputs in this range, in the teacher's units.
    fn result(&self, outputs: &[Expr], range: std::ops::Range<usize>) -> Expr {
        let axes: Vec<Axis> = range.clone().map(|output| self.fit.scaling.output(output)).collect();
        let has_knee = axes[0].knee > 0.0;
        if axes.iter().any(|axis| (axis.knee > 0.0) != has_knee) {
            return Expr::gather(&range.map(|n| self.result(outputs, n..n + 1)).collect::<Vec<_>>());
        }
        let each = |value: &dyn Fn(&Axis) -> f32| axes.iter().map(value).collect::<Vec<_>>();
        let scales = each(&|axis| self.constant(axis.scale, axis.scale));
        let offsets = each(&|axis| self.constant(axis.offset, axis.scale));
        let bent = Expr::gather(&outputs[range]).scaled(&scales, &offsets);
        if !has_knee {
            return bent;
        }
        let ty = Type::Float(axes.len());
        let value = call("sinh", [call("clamp", [bent, ty.of(-60.0), ty.of(60.0)])]);
        value.scaled(&each(&|axis| self.constant(axis.knee, axis.knee)), &[0.0])
    }

    fn results(&self, body: &mut Block, function: &Function, signature: &Signature, outputs: &[Expr], inside: &[Expr]) {
        let mut results = signature.results().into_iter().map(|range| self.result(outputs, range));
        let mut returned = function.returns.and_then(|_| results.next());
        let outs = function.parameters.iter().filter(|(passing, ..)| *passing != Passing::In);
        for ((.., name), result) in outs.zip(results) {
            body.assign(&Expr::Out(name.clone()), result);
        }
        if let Some(within) = returned.take_if(|_| signature.kind == Kind::Distance) {
            let within = body.define("within", FLOAT, within);
            let point = Expr::Variable(function.parameters[0].2.clone(), VEC3);
            let beyond = body.define("beyond", FLOAT, call("length", [point - &inside[0]]));
            // The surface is in the box, so it is at least this far.
            let sides = Expr::gather(&[beyond.clone(), call("max", [within.clone(), 0.0.into()])]);
            returned = Some(beyond.with(">", 0.0).select(call("length", [sides]), within));
        }
        body.0.extend(returned.map(Statement::Return));
    }
}

/// How each number of the arguments becomes an input of the network.
pub fn input_axes(fit: &Fit) -> Vec<Axis> {
    let mut axes: Vec<Axis> = (0..fit.model.desc.inputs).map(|input| fit.scaling.input(input)).collect();
    if let Form::Picture(_) = fit.form {
        for (axis, input) in axes[3..].iter_mut().zip(&fit.domain.inputs) {
            axis.offset = input.min.midpoint(input.max) as f32;
            axis.scale = ((input.max - input.min) / 2.0) as f32;
        }
    }
    axes
}

/// The parameters' names get a prefix, since a name from GLSL may be a keyword elsewhere, or one of the body's.
fn declare(name: &str, signature: &Signature) -> Function {
    let returns = (signature.returns > 0).then_some(Type::Float(signature.returns));
    let mut function = Function::new(name.into(), returns);
    for (position, parameter) in signature.parameters.iter().enumerate() {
        let (passing, prefix) = match (&parameter.range, parameter.is_output) {
            (_, false) => (Passing::In, "arg"),
            (None, true) => (Passing::Out, "out"),
            (Some(_), true) => (Passing::InOut, "inout"),
        };
        let words = parameter.name.split('_').filter(|word| !word.is_empty());
        let mut own = std::iter::once(prefix).chain(words).collect::<Vec<_>>().join("_");
        own.truncate(64);
        let is_taken = |own: &str| own == prefix || function.parameters.iter().any(|(.., other)| other == own);
        // A program called `out` has an `out_texture` of its own.
        if is_taken(&own) || own.ends_with('_') || own.starts_with(&format!("{name}_")) {
            own = format!("{prefix}{position}");
        }
        function.parameters.push((passing, Type::Float(parameter.components), own));
    }
    function
}

fn features(features: &[Feature], inputs: &[Expr], from_grid: Vec<Expr>) -> Vec<Expr> {
    let mut from_grid = from_grid.into_iter();
    let feature = |feature: &Feature| match feature {
        Feature::One => Some(1.0.into()),
        Feature::Input(input) => Some(inputs[*input].clone()),
        Feature::Wave { cosine, terms } => {
            let term = |&(input, multiple): &(usize, i32)| &inputs[input] * (std::f32::consts::PI * multiple as f32);
            let angle = terms.iter().map(term).reduce(|sum, term| sum + term)?;
            Some(call(if *cosine { "cos" } else { "sin" }, [angle]))
        }
        Feature::Chord(chord) => {
            let from = Expr::gather(&inputs[chord.from..][..3]);
            let to = Expr::gather(&inputs[chord.to..][..3]);
            let signs = chord.terms().map(|(.., sign)| -sign);
            Some(call("length", [from - to.scaled(&signs, &[0.0])]) - 1.0)
        }
        Feature::Grid { .. } => from_grid.next(),
    };
    features.iter().filter_map(feature).collect()
}

/// By differences over a small tetrahedron, in a loop so that the network is compiled once.
fn gradient(program: &Program, reach: f32) -> Function {
    let mut function = Function::new(program.global("gradient"), Some(VEC3));
    // A plain name might hide the function that this one calls.
    let point = function.parameter(&program.global("point"), VEC3);
    let sum = function.body.variable(&program.global("sum"), VEC3, VEC3.of(0.0));
    function.body.repeat(&program.global("n"), 4.into(), true, |body, n| {
        let bits = Expr::Construct(Type::Uint(3), vec![(n + 3) >> 1, n >> 1, n.clone()]) & Type::Uint(3).of(1);
        let corner = body.define(&program.global("corner"), VEC3, VEC3.of(bits) * 2.0 - 1.0);
        body.assign(&sum, &sum + &corner * call(&program.name, [point + &corner * reach]));
    });
    function.returning(sum / (4.0 * reach))
}
