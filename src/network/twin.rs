//! The network in plain f64: slow and obvious, the reference that every back end is held to.

use std::f64::consts::PI;

use super::{Feature, Network, Point, Sample};
use crate::plan::{Activation, Loss};

pub const LEAK: f64 = 0.01;
/// Keeps the relative loss finite in black areas.
pub const RELATIVE_FLOOR: f64 = 0.01;

/// The activation's value and slope.
fn activate(activation: Activation, z: f64) -> (f64, f64) {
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

/// One channel's loss and its slope.
fn channel_loss(loss: Loss, predicted: f64, wanted: f64) -> (f64, f64) {
    let error = predicted - wanted;
    let scale = if loss == Loss::RelativeL2 { 1.0 / (wanted * wanted + RELATIVE_FLOOR) } else { 1.0 };
    match loss {
        Loss::L1 => (error.abs(), f64::from(error > 0.0) - f64::from(error < 0.0)),
        Loss::L2 | Loss::RelativeL2 => (scale * error * error, scale * 2.0 * error),
    }
}

fn encode<W: Copy + Into<f64>>(network: &Network, weights: &[W], point: &Point) -> Vec<f64> {
    let feature = |feature: &Feature| match feature {
        Feature::One => 1.0,
        Feature::Axis(axis) => point.0[*axis].into(),
        Feature::Wave { cosine, terms } => {
            let angle =
                PI * terms.iter().map(|&(axis, multiple)| f64::from(point.0[axis]) * f64::from(multiple)).sum::<f64>();
            if *cosine { angle.cos() } else { angle.sin() }
        }
        Feature::Grid { level, component } => {
            let corners = network.levels[*level].corners(point);
            corners
                .map(|(entry, share)| f64::from(share) * weights[network.dense_len + 2 * entry + component].into())
                .sum()
        }
    };
    network.features.iter().map(feature).collect()
}

/// The value and slope of every unit, from the features to the colour.
fn forward<W: Copy + Into<f64>>(network: &Network, weights: &[W], point: &Point) -> Vec<Vec<(f64, f64)>> {
    let mut units = vec![encode(network, weights, point).into_iter().map(|value| (value, 1.0)).collect::<Vec<_>>()];
    for (n, layer) in network.layers.iter().enumerate() {
        let unit = |row: usize| {
            let products = weights[layer.matrix + row * layer.stride()..].iter().zip(&units[n]);
            let z = products
                .fold(weights[layer.bias() + row].into(), |sum, (&weight, input)| sum + weight.into() * input.0);
            if n + 1 == network.layers.len() { (z, 1.0) } else { activate(network.architecture.activation, z) }
        };
        units.push((0..layer.outputs).map(unit).collect());
    }
    units
}

pub fn infer(network: &Network, weights: &[f32], point: &Point) -> [f32; 3] {
    let colour = &forward(network, weights, point)[network.layers.len()];
    [0, 1, 2].map(|channel| colour[channel].0 as f32)
}

/// The mean loss over the batch and the channels, and its gradient.
pub fn gradient<W: Copy + Into<f64>>(
    network: &Network,
    weights: &[W],
    loss: Loss,
    batch: &[(Point, &Sample)],
) -> (f64, Vec<f64>) {
    let (mut total, mut gradient) = (0.0, vec![0.0; network.len]);
    for (point, sample) in batch {
        let units = forward(network, weights, point);
        let share = f64::from(sample.weight) / (3.0 * batch.len() as f64);
        let mut deltas = Vec::new();
        for (predicted, wanted) in units[network.layers.len()].iter().zip(sample.rgb) {
            let (value, slope) = channel_loss(loss, predicted.0, wanted.into());
            total += share * value;
            deltas.push(share * slope);
        }
        for (layer, inputs) in network.layers.iter().zip(&units).rev() {
            let mut earlier = vec![0.0; layer.inputs];
            for (row, delta) in deltas.iter().enumerate() {
                gradient[layer.bias() + row] += delta;
                for (column, (value, slope)) in inputs.iter().enumerate() {
                    let at = layer.matrix + row * layer.stride() + column;
                    gradient[at] += delta * value;
                    earlier[column] += delta * weights[at].into() * slope;
                }
            }
            deltas = earlier;
        }
        for (feature, delta) in network.features.iter().zip(deltas) {
            if let Feature::Grid { level, component } = feature {
                for (entry, share) in network.levels[*level].corners(point) {
                    gradient[network.dense_len + 2 * entry + component] += delta * f64::from(share);
                }
            }
        }
    }
    (total, gradient)
}

/// One step of Adam. A grid entry that no sample touched keeps its weight and history.
#[cfg(test)]
pub fn optimize(network: &Network, state: &mut super::Checkpoint, gradient: &[f64], update: &super::Update) {
    for (index, &gradient) in gradient.iter().enumerate() {
        let gradient = if (gradient as f32).is_finite() { gradient.clamp(-10.0, 10.0) as f32 } else { 0.0 };
        if index < network.dense_len || gradient != 0.0 {
            let [first, second] = [(0, gradient), (1, gradient * gradient)].map(|(n, sample)| {
                let moment = &mut state.moments[n][index];
                *moment = update.betas[n] * *moment + (1.0 - update.betas[n]) * sample;
                *moment * update.corrections[n]
            });
            state.weights[index] -= update.rate * first / (second.sqrt() + 1e-8);
        }
        state.average[index] += update.averaging * (state.weights[index] - state.average[index]);
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::network::{Samples, hash, slice_coordinates};
    use crate::plan::{Architecture, Choices, Encoding, Grid, Named, Recipe, Training};

    const FLAT: Grid = Grid { levels: 3, coarsest: 2, finest: 9, table: 50, depth: 0 };
    const DEEP: Grid = Grid { levels: 2, coarsest: 2, finest: 7, table: 64, depth: 2 };

    pub fn encodings() -> Vec<Vec<Encoding>> {
        let (classic, frequency) = (Encoding::Classic, Encoding::Frequency { octaves: 3 });
        let (flat, deep) = (Encoding::Grid(FLAT), Encoding::Grid(DEEP));
        vec![vec![classic], vec![frequency], vec![flat], vec![classic, deep], vec![frequency, flat, classic, deep]]
    }

    /// Every encoding with every activation and loss, while shapes and inputs take turns.
    pub fn combinations() -> Vec<(Network, Training)> {
        let shapes: [&[u32]; 7] = [&[16], &[32, 32], &[17, 22], &[40], &[16, 16, 16], &[20, 36], &[16, 18]];
        let mut all = Vec::new();
        for encoding in encodings() {
            for &(_, activation) in Activation::ALL {
                for &(_, loss) in Loss::ALL {
                    let (hidden, inputs) = (shapes[all.len() % 7].to_vec(), all.len() % 5);
                    all.push(case(Architecture { encoding: encoding.clone(), hidden, activation, inputs }, loss));
                }
            }
        }
        all
    }

    pub fn case(architecture: Architecture, loss: Loss) -> (Network, Training) {
        architecture.check().unwrap();
        let training = Choices::of(Recipe::Standard).training(&architecture);
        (Network::new(architecture), Training { loss, batch: 150, slices: 5, per_slice: 300, ..training })
    }

    fn noise(index: usize) -> f32 {
        hash(index as u32) as f32 / u32::MAX as f32 * 2.0 - 1.0
    }

    /// Seeded weights with biases and grid entries of a size that makes mistakes in them show.
    pub fn lively_weights(network: &Network, training: &Training) -> Vec<f32> {
        let mut weights = network.seeded_weights(&Training { recipe: Recipe::Classic, ..*training });
        for section in network.sections().iter().filter(|section| !section.name.ends_with("weight")) {
            section.indices.iter().for_each(|&index| weights[index] = 0.3 * noise(index));
        }
        weights
    }

    pub fn random_samples(network: &Network, training: &Training) -> Samples {
        let slices = slice_coordinates(training, network.architecture.inputs);
        let mut pool = Samples { slices, per_slice: training.per_slice, samples: Vec::new() };
        let sample = |n: usize| {
            let [x, y, r, g, b, weight] = std::array::from_fn(|part| noise(6 * n + part));
            Sample { xy: [x, y], rgb: [r, g + 1.0, b * 2.0], weight: (weight + 0.8).max(0.0) }
        };
        pool.samples = (0..pool.slices.len() * pool.stride()).map(sample).collect();
        pool
    }

    #[test]
    fn gradients_match_finite_differences() {
        for (network, training) in combinations() {
            let pool = random_samples(&network, &training);
            let update = crate::network::Progress::default().advance(&training, training.slices);
            let batch: Vec<_> = (0..6).map(|index| pool.pick(&update, index)).collect();
            let mut weights: Vec<f64> = lively_weights(&network, &training).into_iter().map(f64::from).collect();
            let exact = gradient(&network, &weights, training.loss, &batch).1;
            for section in network.sections() {
                assert!(section.indices.iter().any(|&index| exact[index] != 0.0), "{} has no gradient", section.name);
                for &index in section.indices.iter().step_by(section.indices.len() / 24 + 1) {
                    let mut loss_at = |shift: f64| {
                        weights[index] += shift;
                        let loss = gradient(&network, &weights, training.loss, &batch).0;
                        weights[index] -= shift;
                        loss
                    };
                    let estimate = (loss_at(1e-7) - loss_at(-1e-7)) / 2e-7;
                    let (name, wanted) = (&section.name, exact[index]);
                    assert!(
                        (estimate - wanted).abs() < 1e-5 * (1.0 + wanted.abs()),
                        "{network:?} {name}: {estimate} {wanted}"
                    );
                }
            }
        }
    }

    #[test]
    fn the_classic_network_has_its_published_form() {
        let network = Network::new(Architecture::classic());
        assert_eq!((network.shape(), network.parameters()), (vec![16, 32, 32, 3], 1699));
        let (x, y, t) = (0.25, -0.625, 0.125);
        let (u, v, w) = (PI * x, PI * y, PI * t);
        let waves = [u.sin(), u.cos(), v.sin(), v.cos(), w.sin(), w.cos(), (u + v).sin(), (u - v).cos()];
        let doubled = [(2.0 * u).sin(), (2.0 * v).sin(), (2.0 * u).cos(), (2.0 * v).cos()];
        let features = encode::<f32>(&network, &[], &Point([x as f32, y as f32, t as f32, 0.0, 0.0, 0.0, 0.0]));
        for (found, wanted) in features.iter().zip([&[x, y, t, 1.0], &waves[..], &doubled].concat()) {
            assert!((found - wanted).abs() < 1e-12);
        }
    }
}
