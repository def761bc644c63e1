//! Whether a fit's weights can be run in f16.

use half::f16;

use super::{Model, published, reference};
use crate::samples::signed_noise;

const PROBES: u32 = 256;
/// The largest RMS error: half a step of 8-bit colour, or that fraction of an output above 1. Single points may be
/// off by more, since rounding an input moves a sharp edge a little.
const LARGEST_ERROR: f32 = 1.0 / 512.0;

/// Emulates f16 at points spread over the inputs. Sums are rounded after every `terms` products.
pub fn survives_f16(model: &Model, weights: &[f32], terms: usize) -> bool {
    let squared_error = |probe: u32| {
        let input = |n: usize| signed_noise(probe << 4 | n as u32);
        let inputs: Vec<f32> = (0..model.desc.inputs).map(input).collect();
        let exact = reference::infer(model, weights, &inputs);
        let pairs = infer_in_f16(model, weights, &inputs, terms).into_iter().zip(exact);
        pairs.map(|(rounded, exact)| ((rounded - exact) / exact.abs().max(1.0)).powi(2)).sum::<f32>()
    };
    let mean = (0..PROBES).map(squared_error).sum::<f32>() / (PROBES as f32 * model.desc.outputs as f32);
    mean.sqrt() <= LARGEST_ERROR
}

fn infer_in_f16(model: &Model, weights: &[f32], inputs: &[f32], terms: usize) -> Vec<f32> {
    let round = |value: f32| f16::from_f32(value).to_f32();
    let mut values: Vec<f32> = reference::encode(model, weights, inputs).iter().map(|&value| value as f32).collect();
    for (n, layer) in model.layers.iter().enumerate() {
        let below = published(&values);
        let unit = |row: usize| {
            let own = &weights[layer.matrix + row * layer.stride()..][..layer.inputs];
            let parts = own.chunks(terms).zip(below.chunks(terms));
            let sums = parts.map(|(own, below)| own.iter().zip(below).map(|(a, b)| a * b).sum::<f32>());
            let z = f64::from(sums.fold(weights[layer.bias() + row], |z, sum| round(z + sum)));
            if n + 1 == model.layers.len() {
                return reference::activate_output(model.desc.output_activation, z).0 as f32;
            }
            reference::activate(model.desc.activation, z).0 as f32 + if layer.skips { below[row] } else { 0.0 }
        };
        values = (0..layer.outputs).map(unit).collect();
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::reference::tests::case;
    use crate::plan::{Architecture, Loss};

    #[test]
    fn hidden_values_that_overflow_or_cancel_rule_f16_out() {
        let (model, training) = case(&Architecture::classic(), Loss::L2);
        let seeded = published(&model.seeded_weights(&training));
        assert!(survives_f16(&model, &seeded, 1));
        // ReLU passes a factor on, so this is the same function through values of a million.
        let mut large = seeded.clone();
        for (layer, factor) in model.layers.iter().zip([1e3, 1e3, 1e-6]) {
            layer.weights().for_each(|(at, ..)| large[at] *= factor);
        }
        assert!(!survives_f16(&model, &large, 16));
        // Here the output is the difference of two units that are both near 1,000.
        let mut cancelling = seeded;
        let last = model.layers[2];
        cancelling[model.layers[1].bias()..][..2].fill(1000.0);
        cancelling[last.matrix..][..2].copy_from_slice(&[1.0, -1.0]);
        assert!(!survives_f16(&model, &cancelling, 16));
    }
}
