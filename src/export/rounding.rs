//! Finds the coarsest weights that stay within an error, for code with the fewest digits.

use super::probes::Probes;
use super::quantized::Part;
use crate::diagnostic::Result;
use crate::fit::Fit;
use crate::nn::{Layer, Model, reference};

/// The share of the error that the weights may use at the probes. The rest is for constants and for other points.
const WEIGHTS_SHARE: f32 = 0.75;
/// How many probes show the way that a layer's inputs move together.
const CORRELATION_PROBES: usize = 2048;

pub struct Rounded {
    /// In the flat layout. Those of a layer are whole multiples of one over its divisor.
    pub weights: Vec<f32>,
    pub divisors: Vec<f32>,
    pub grid_bits: u32,
    /// How far a constant of the scaling may be off, as a share of its axis.
    pub constant_error: f32,
    /// The share of the outputs' range that is left for a texture unit's rounding.
    pub filter_error: f32,
}

/// The divisors that take three characters at most, such as `70.` and `3e2`.
fn ladder() -> Vec<f32> {
    let small =
        [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 21, 25, 30, 35, 40, 47, 55, 65, 75, 87].map(|divisor| divisor as f32);
    let large = [1e2, 1e3, 1e4].into_iter().flat_map(|power| (1..10).map(move |digit| digit as f32 * power));
    small.into_iter().chain(large).collect()
}

/// `error` is the largest difference allowed, as a share of each result's range. With `keeps_layers`, only the grid is
/// rounded.
pub fn round(fit: &Fit, error: f32, keeps_layers: bool) -> Result<Rounded> {
    let model = &fit.model;
    let probes = Probes::new(fit, 1)?;
    let is_within = |weights: &[f32], share: f32| {
        let found = probes.values_with(weights)?;
        Ok(probes.difference(&found).share.max(probes.share_as_trained(&found)) <= share * WEIGHTS_SHARE * error)
    };
    let mut rounded = Rounded {
        weights: fit.weights.clone(),
        divisors: Vec::new(),
        grid_bits: model.desc.bits,
        constant_error: error / 50.0,
        filter_error: error / 2.0,
    };
    for bits in [8, 4].into_iter().filter(|&bits| model.has_grid() && bits < model.desc.bits) {
        let mut weights = fit.weights.clone();
        Part::all(model, &fit.weights, bits).iter().for_each(|part| part.round(model, &mut weights));
        if is_within(&weights, 0.75)? {
            rounded.weights = weights;
            rounded.grid_bits = bits;
        }
    }
    if !keeps_layers {
        let search = Search::new(model, &rounded.weights, &probes.network_inputs()?);
        let rungs = search.lowest_rungs(is_within)?;
        rounded.divisors = rungs.iter().map(|&rung| search.ladder[rung]).collect();
        rounded.weights = search.weights_at(rungs.into_iter().enumerate());
    }
    Ok(rounded)
}

struct Search<'a> {
    model: &'a Model,
    weights: &'a [f32],
    ladder: Vec<f32>,
    /// For each layer, from `corrections`.
    corrections: Vec<Vec<Vec<f64>>>,
}

impl<'a> Search<'a> {
    fn new(model: &'a Model, weights: &'a [f32], inputs: &[f32]) -> Self {
        let points = inputs.chunks(model.desc.inputs).take(CORRELATION_PROBES);
        let units: Vec<_> = points.map(|point| reference::forward(model, weights, point)).collect();
        let of_layer = |n: usize| {
            let with_bias = |units: &Vec<Vec<(f64, f64)>>| units[n].iter().map(|unit| unit.0).chain([1.0]).collect();
            corrections(&units.iter().map(with_bias).collect::<Vec<_>>())
        };
        Self { model, weights, ladder: ladder(), corrections: (0..model.layers.len()).map(of_layer).collect() }
    }

    /// The weights, with each of these layers rounded at its rung of the ladder.
    fn weights_at(&self, rungs: impl IntoIterator<Item = (usize, usize)>) -> Vec<f32> {
        let mut weights = self.weights.to_vec();
        for (n, rung) in rungs {
            round_layer(&self.model.layers[n], &self.corrections[n], self.ladder[rung].into(), &mut weights);
        }
        weights
    }

    /// `is_within` takes weights, and the share of the error that they may use.
    fn lowest_rungs(&self, is_within: impl Fn(&[f32], f32) -> Result<bool>) -> Result<Vec<usize>> {
        let top = self.ladder.len() - 1;
        let layers = &self.model.layers;
        let mut rungs = Vec::new();
        for (n, layer) in layers.iter().enumerate() {
            // Errors add as squares, and a digit saved in a large layer is worth more.
            let share = ((layer.inputs * layer.outputs) as f32 / self.model.dense_len as f32).sqrt();
            let mut range = 0..top;
            while !range.is_empty() {
                let middle = range.start.midpoint(range.end);
                let passes = is_within(&self.weights_at([(n, middle)]), share)?;
                range = if passes { range.start..middle } else { middle + 1..range.end };
            }
            rungs.push(range.start);
        }
        let passes = |rungs: &[usize]| is_within(&self.weights_at(rungs.iter().copied().enumerate()), 1.0);
        while rungs.iter().any(|&rung| rung < top) && !passes(&rungs)? {
            rungs.iter_mut().for_each(|rung| *rung = top.min(*rung + 1));
        }
        let mut has_gained = true;
        while std::mem::take(&mut has_gained) {
            for n in 0..layers.len() {
                let mut lower = rungs.clone();
                lower[n] = lower[n].saturating_sub(1);
                if lower != rungs && passes(&lower)? {
                    rungs = lower;
                    has_gained = true;
                }
            }
        }
        Ok(rungs)
    }
}

/// Rounds one input's weights at a time, and lets those that follow make up for the error.
fn round_layer(layer: &Layer, corrections: &[Vec<f64>], divisor: f64, weights: &mut [f32]) {
    for row in 0..layer.outputs {
        let mut own: Vec<f64> = (0..=layer.inputs).map(|column| weights[layer.index(row, column)].into()).collect();
        for (column, shares) in corrections.iter().enumerate() {
            // Nine digits fit the integers of every language.
            let rounded = (own[column] * divisor).round().clamp(-1e9, 1e9) / divisor;
            let error = own[column] - rounded;
            own[column + 1..].iter_mut().zip(shares).for_each(|(later, share)| *later += error * share);
            weights[layer.index(row, column)] = rounded as f32;
        }
    }
}

/// For each input, how much of an error in its weight each later weight should take back, by least squares over
/// `samples` of the inputs. This is the update of Frantar and others' GPTQ.
fn corrections(samples: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let count = samples[0].len();
    let mut moments = vec![vec![0.0; count]; count];
    for sample in samples {
        for (row, one) in moments.iter_mut().zip(sample) {
            row.iter_mut().zip(sample).for_each(|(sum, other)| *sum += one * other);
        }
    }
    // Inputs that always agree, or are always zero, would leave the answer open.
    let damping = 1e-3 * (0..count).map(|n| moments[n][n]).sum::<f64>() / count as f64;
    (0..count).for_each(|n| moments[n][n] += damping);
    // Sweeping a pivot leaves, in the rows of those not yet swept, their regression on all that are.
    let mut corrections = vec![Vec::new(); count];
    for pivot in (0..count).rev() {
        corrections[pivot] = moments[pivot][pivot + 1..].to_vec();
        let own = moments[pivot].clone();
        for row in &mut moments[..pivot] {
            let factor = row[pivot] / own[pivot];
            row.iter_mut().zip(&own).for_each(|(value, own)| *value -= factor * own);
            row[pivot] = factor;
        }
    }
    corrections
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::signed_noise;

    #[test]
    fn an_input_that_is_made_of_later_ones_passes_its_error_to_them() {
        let sample = |n: u32| {
            let [a, b] = [2 * n, 2 * n + 1].map(|seed| f64::from(signed_noise(seed)));
            vec![2.0 * (a + b) - b + 0.5, a + b, b, 1.0]
        };
        let found = corrections(&(0..4000).map(sample).collect::<Vec<_>>());
        for (found, wanted) in found.concat().into_iter().zip([2.0, -1.0, 0.5, 1.0, 0.0, 0.0]) {
            assert!((found - wanted).abs() < 0.04, "{found} is not {wanted}");
        }
    }
}
