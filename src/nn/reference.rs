//! The network in plain f64: slow and obvious, the reference that every back end is checked against.

use std::f64::consts::PI;

use super::{Feature, Model, OutputActivation};
use crate::plan::{Activation, Loss};
use crate::samples::Row;

pub const LEAK: f64 = 0.01;
/// Keeps the relative loss finite in black areas.
pub const RELATIVE_FLOOR: f64 = 0.01;
/// Added to Adam's denominator. The gradient of a grid's entry shrinks as the batch grows, since few samples touch it.
pub const LAYER_EPSILON: f32 = 1e-8;
pub const GRID_EPSILON: f32 = 1e-15;

/// The activation's value and derivative.
pub(super) fn activate(activation: Activation, z: f64) -> (f64, f64) {
    match activation {
        Activation::Relu => (z.max(0.0), f64::from(z > 0.0)),
        Activation::LeakyRelu => (z.max(LEAK * z), if z > 0.0 { 1.0 } else { LEAK }),
        Activation::Silu => {
            let gate = 1.0 / (1.0 + (-z).exp());
            (z * gate, gate * (1.0 + z * (1.0 - gate)))
        }
        Activation::Sine => z.sin_cos(),
    }
}

/// One output's loss and its gradient.
fn output_loss(loss: Loss, predicted: f64, wanted: f64) -> (f64, f64) {
    let error = predicted - wanted;
    let scale = if loss == Loss::RelativeL2 { 1.0 / (wanted * wanted + RELATIVE_FLOOR) } else { 1.0 };
    match loss {
        Loss::L1 => (error.abs(), f64::from(error > 0.0) - f64::from(error < 0.0)),
        Loss::L2 | Loss::RelativeL2 => (scale * error * error, scale * 2.0 * error),
        // The gradient is relative to the prediction, so noise in `wanted` averages out. The loss is its integral.
        Loss::UnbiasedRelativeL2 => {
            let square = predicted * predicted + RELATIVE_FLOOR;
            let floor = RELATIVE_FLOOR.sqrt();
            (square.ln() - 2.0 * wanted / floor * (predicted / floor).atan(), 2.0 * error / square)
        }
    }
}

/// An output's value and derivative.
pub(super) fn activate_output(activation: OutputActivation, z: f64) -> (f64, f64) {
    match activation {
        OutputActivation::Linear => (z, 1.0),
        OutputActivation::Exponential => (z.exp(), z.exp()),
        OutputActivation::Sigmoid => {
            let y = 1.0 / (1.0 + (-z).exp());
            (y, y * (1.0 - y))
        }
    }
}

pub(super) fn encode<W: Copy + Into<f64>>(model: &Model, weights: &[W], inputs: &[f32]) -> Vec<f64> {
    let feature = |feature: &Feature| match feature {
        Feature::One => 1.0,
        Feature::Input(input) => inputs[*input].into(),
        Feature::Wave { cosine, terms } => {
            let terms = terms.iter().map(|&(input, multiple)| f64::from(inputs[input]) * f64::from(multiple));
            let angle = PI * terms.sum::<f64>();
            if *cosine { angle.cos() } else { angle.sin() }
        }
        Feature::Chord(chord) => {
            let squares = chord.terms().map(|(from, to, sign)| f64::from(inputs[from] + sign * inputs[to]).powi(2));
            squares.iter().sum::<f64>().sqrt() - 1.0
        }
        Feature::Grid { level, component } => {
            let corners = model.levels[*level].corners(|input| inputs[input]);
            corners.map(|(at, share)| f64::from(share) * weights[model.dense_len + at + component].into()).sum()
        }
    };
    model.features.iter().map(feature).collect()
}

/// For every unit from the features to the outputs: its value, and the derivative of its activation.
pub fn forward<W: Copy + Into<f64>>(model: &Model, weights: &[W], inputs: &[f32]) -> Vec<Vec<(f64, f64)>> {
    let mut units = vec![encode(model, weights, inputs).into_iter().map(|value| (value, 1.0)).collect::<Vec<_>>()];
    for (n, layer) in model.layers.iter().enumerate() {
        let unit = |row: usize| {
            let products = weights[layer.matrix + row * layer.stride()..].iter().zip(&units[n]);
            let z = products
                .fold(weights[layer.bias() + row].into(), |sum, (&weight, input)| sum + weight.into() * input.0);
            if n + 1 == model.layers.len() {
                return activate_output(model.desc.output_activation, z);
            }
            let (value, derivative) = activate(model.desc.activation, z);
            (if layer.skips { value + units[n][row].0 } else { value }, derivative)
        };
        units.push((0..layer.outputs).map(unit).collect());
    }
    units
}

pub fn infer(model: &Model, weights: &[f32], inputs: &[f32]) -> Vec<f32> {
    forward(model, weights, inputs)[model.layers.len()].iter().map(|&(value, _)| value as f32).collect()
}

/// The mean loss over the batch and the outputs, and its gradient.
pub fn gradient<W: Copy + Into<f64>>(model: &Model, weights: &[W], loss: Loss, batch: &[Row]) -> (f64, Vec<f64>) {
    let mut total = 0.0;
    let mut gradient = vec![0.0; model.len];
    for sample in batch {
        let units = forward(model, weights, sample.inputs);
        let share = f64::from(sample.weight) / (model.desc.outputs * batch.len()) as f64;
        // The loss's gradient with respect to the outputs of the current layer.
        let mut above = Vec::new();
        for (predicted, &wanted) in units[model.layers.len()].iter().zip(sample.outputs) {
            let (value, gradient) = output_loss(loss, predicted.0, wanted.into());
            total += share * value;
            above.push(share * gradient);
        }
        for (n, layer) in model.layers.iter().enumerate().rev() {
            let deltas: Vec<f64> = above.iter().zip(&units[n + 1]).map(|(above, unit)| above * unit.1).collect();
            let mut below = if layer.skips { above } else { vec![0.0; layer.inputs] };
            for (at, row, column) in layer.weights() {
                gradient[at] += deltas[row] * units[n][column].0;
                below[column] += deltas[row] * weights[at].into();
            }
            gradient[layer.bias()..].iter_mut().zip(deltas).for_each(|(sum, delta)| *sum += delta);
            above = below;
        }
        for level in &model.levels {
            for (at, share) in level.corners(|input| sample.inputs[input]) {
                for component in 0..level.features {
                    gradient[model.dense_len + at + component] +=
                        above[level.first_feature + component] * f64::from(share);
                }
            }
        }
    }
    (total, gradient)
}

/// One step of Adam. A grid entry that no sample touched keeps its weight and history.
#[cfg(test)]
pub fn optimize(model: &Model, state: &mut super::Checkpoint, gradient: &[f64], update: &super::Update) {
    for (index, &gradient) in gradient.iter().enumerate() {
        let gradient = if (gradient as f32).is_finite() { gradient.clamp(-10.0, 10.0) as f32 } else { 0.0 };
        if index < model.dense_len || gradient != 0.0 {
            let [first, second] = [(0, gradient), (1, gradient * gradient)].map(|(n, sample)| {
                let moment = &mut state.moments[n][index];
                *moment = update.betas[n] * *moment + (1.0 - update.betas[n]) * sample;
                *moment * update.corrections[n]
            });
            let epsilon = if index < model.dense_len { LAYER_EPSILON } else { GRID_EPSILON };
            let rate = if index < model.dense_len { update.rate } else { update.grid_rate };
            state.weights[index] -= rate * first / (second.sqrt() + epsilon);
        }
        state.average[index] += update.averaging * (state.weights[index] - state.average[index]);
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::nn::{Chord, Encoding, GridDesc, ModelDesc, Progress};
    use crate::plan::{self, Architecture, Choices, Grid, Named, Recipe, Training};
    use crate::samples::{PoolShape, Samples, hash};

    const FLAT: Grid = Grid { levels: 3, coarsest: 2, finest: 9, table: 50, depth: 0 };
    const DEEP: Grid = Grid { levels: 2, coarsest: 2, finest: 7, table: 64, depth: 2 };

    fn encodings() -> Vec<Vec<plan::Encoding>> {
        let classic = plan::Encoding::Classic;
        let frequency = plan::Encoding::Frequency { octaves: 3 };
        let flat = plan::Encoding::Grid(FLAT);
        let deep = plan::Encoding::Grid(DEEP);
        vec![vec![classic], vec![frequency], vec![flat], vec![classic, deep], vec![frequency, flat, classic, deep]]
    }

    /// For pictures: every encoding with every activation and loss, cycling through the shapes and input counts.
    pub fn architectures() -> Vec<(Architecture, Loss)> {
        let shapes: [&[u32]; 7] = [&[16], &[32, 32], &[17, 22], &[40], &[16, 16, 16], &[20, 36], &[16, 18]];
        let mut all = Vec::new();
        for encoding in encodings() {
            for &(_, activation) in Activation::ALL {
                for loss in [Loss::L2, Loss::L1, Loss::RelativeL2] {
                    let hidden = shapes[all.len() % 7].to_vec();
                    let inputs = all.len() % 5;
                    all.push((Architecture { encoding: encoding.clone(), hidden, activation, inputs }, loss));
                }
            }
        }
        all
    }

    pub fn combinations() -> Vec<(Model, Training)> {
        architectures().iter().map(|(architecture, loss)| case(architecture, *loss)).collect()
    }

    /// Models that no picture has: 1 to 16 inputs and outputs, grids of each size of entry over any inputs, skip
    /// connections and output activations.
    pub fn general_shapes() -> Vec<(Model, Training)> {
        use OutputActivation::{Exponential, Linear, Sigmoid};
        let grid = |inputs, features| {
            let height = (features % 2 == 0).then_some(3);
            Encoding::Grid(GridDesc {
                inputs,
                levels: 2,
                coarsest: 2,
                finest: 7,
                height,
                depth: None,
                table: 50,
                features,
            })
        };
        let waves = |inputs| Encoding::Frequency { inputs, octaves: 2 };
        let model =
            |[inputs, outputs]: [usize; 2], encodings, hidden: &[u32], activation, skip, output_activation| ModelDesc {
                inputs,
                outputs,
                encodings,
                hidden: hidden.into(),
                activation,
                skip,
                output_activation,
                bits: 16,
            };
        let odd_grids = vec![grid(0..2, 1), grid(1..4, 3), grid(2..4, 5), grid(0..2, 7), Encoding::One];
        let chord = |mirrored| Encoding::Chord(Chord { from: 0, to: 5, mirrored });
        let wide =
            vec![Encoding::Identity(0..16), chord(false), chord(true), waves(9..12), grid(13..16, 8), grid(4..6, 4)];
        let shapes = [
            (model([3, 1], vec![Encoding::Identity(0..3)], &[16; 3], Activation::Sine, true, Linear), Loss::L1),
            (model([16, 16], wide, &[24, 24], Activation::Silu, true, Sigmoid), Loss::L2),
            (model([4, 9], odd_grids, &[19, 19, 32], Activation::Relu, true, Linear), Loss::L2),
            (model([1, 5], vec![waves(0..1)], &[32], Activation::LeakyRelu, false, Exponential), Loss::RelativeL2),
            (model([5, 2], vec![grid(2..5, 6), waves(0..2)], &[16], Activation::Silu, false, Exponential), Loss::L2),
        ];
        shapes.into_iter().map(|(desc, loss)| case(desc, loss)).collect()
    }

    /// It is too steep near zero for f16 to meet the tolerances of the other shapes.
    pub fn unbiased() -> (Model, Training) {
        case(general_shapes().swap_remove(0).0.desc, Loss::UnbiasedRelativeL2)
    }

    pub fn case(desc: impl Into<ModelDesc>, loss: Loss) -> (Model, Training) {
        let training = Choices::of(Recipe::Standard).training(&Architecture::classic());
        (Model::new(desc.into()), Training { loss, batch: 150, slices: 5, per_slice: 300, ..training })
    }

    fn noise(index: usize) -> f32 {
        hash(index as u32) as f32 / u32::MAX as f32 * 2.0 - 1.0
    }

    /// Seeded weights, with biases and grid entries large enough for a mistake in them to show.
    pub fn test_weights(model: &Model, training: &Training) -> Vec<f32> {
        let mut weights = model.seeded_weights(&Training { recipe: Recipe::Classic, ..*training });
        for section in model.sections().iter().filter(|section| !section.name.ends_with("weight")) {
            section.indices.iter().for_each(|&index| weights[index] = 0.3 * noise(index));
        }
        weights
    }

    pub fn random_samples(model: &Model, training: &Training) -> Samples {
        let ModelDesc { inputs, outputs, .. } = model.desc;
        let shape = PoolShape { inputs, outputs, slices: training.slices, per_slice: training.per_slice };
        Samples::from_fn(shape, |n, row| {
            row.iter_mut().zip(n * shape.row_len()..).for_each(|(value, at)| *value = noise(at));
            row[inputs..].iter_mut().zip(0..outputs).for_each(|(value, n)| *value += (n % 3) as f32 * 0.7);
            row[inputs + outputs] = (row[inputs + outputs] + 0.8).max(0.0);
        })
    }

    #[test]
    fn gradients_match_finite_differences() {
        for (model, training) in combinations().into_iter().chain(general_shapes()).chain([unbiased()]) {
            let pool = random_samples(&model, &training);
            let update = Progress::default().advance(&training, training.slices, 1).update(0);
            let batch: Vec<_> = (0..6).map(|index| pool.pick(&update.draw, index)).collect();
            let mut weights: Vec<f64> = test_weights(&model, &training).into_iter().map(f64::from).collect();
            let exact = gradient(&model, &weights, training.loss, &batch).1;
            for section in model.sections() {
                assert!(section.indices.iter().any(|&index| exact[index] != 0.0), "{} has no gradient", section.name);
                for &index in section.indices.iter().step_by(section.indices.len() / 24 + 1) {
                    let mut loss_at = |shift: f64| {
                        weights[index] += shift;
                        let loss = gradient(&model, &weights, training.loss, &batch).0;
                        weights[index] -= shift;
                        loss
                    };
                    let estimate = (loss_at(1e-7) - loss_at(-1e-7)) / 2e-7;
                    let name = &section.name;
                    let wanted = exact[index];
                    assert!(
                        (estimate - wanted).abs() < 1e-5 * (1.0 + wanted.abs()),
                        "{model:?} {name}: {estimate} {wanted}"
                    );
                }
            }
        }
    }

    #[test]
    fn a_skip_connection_adds_the_layers_inputs() {
        let (model, training) = general_shapes().swap_remove(0);
        let mut weights = test_weights(&model, &training);
        // With both middle layers at zero, sin 0 adds nothing, and the first layer's values reach the last unchanged.
        weights[model.layers[1].matrix..model.layers[3].matrix].fill(0.0);
        let short = Model::new(ModelDesc { hidden: vec![16], ..model.desc.clone() });
        let kept = [&weights[..model.layers[1].matrix], &weights[model.layers[3].matrix..]].concat();
        assert_eq!(infer(&model, &weights, &[0.1, -0.4, 0.7]), infer(&short, &kept, &[0.1, -0.4, 0.7]));
    }

    #[test]
    fn the_classic_network_has_its_published_form() {
        let model = Model::of_picture(&Architecture::classic());
        assert_eq!((model.shape(), model.parameters()), (vec![16, 32, 32, 3], 1699));
        let x = 0.25;
        let y = -0.625;
        let t = 0.125;
        let u = PI * x;
        let v = PI * y;
        let w = PI * t;
        let waves = [u.sin(), u.cos(), v.sin(), v.cos(), w.sin(), w.cos(), (u + v).sin(), (u - v).cos()];
        let doubled = [(2.0 * u).sin(), (2.0 * v).sin(), (2.0 * u).cos(), (2.0 * v).cos()];
        let features = encode::<f32>(&model, &[], &[x as f32, y as f32, t as f32]);
        for (found, wanted) in features.iter().zip([&[x, y, t, 1.0], &waves[..], &doubled].concat()) {
            assert!((found - wanted).abs() < 1e-12);
        }
    }
}
