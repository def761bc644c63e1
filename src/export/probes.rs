//! Points spread over a fit's domain, at which an export is compared with it.

use super::function::input_axes;
use crate::diagnostic::Result;
use crate::fit::Fit;
use crate::nn::cpu;
use crate::plan::{Kind, Range};
use crate::samples::{hash, signed_noise};

/// A distance field is also probed around its box, as far as this many half sides.
const AROUND: f32 = 1.05;

pub struct Probes<'a> {
    fit: &'a Fit,
    /// In the teacher's units, and the fit's values there.
    pub points: Vec<f32>,
    pub values: Vec<f32>,
    /// For each output, the lowest and the highest value of its whole result.
    pub ranges: Vec<[f32; 2]>,
}

/// The largest difference from the fit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Difference {
    /// In the teacher's units.
    pub largest: f32,
    /// As a share of its result's range.
    pub share: f32,
}

impl<'a> Probes<'a> {
    pub const COUNT: usize = 16_384;

    /// Each `seed` gives other points.
    pub fn new(fit: &'a Fit, seed: u32) -> Result<Self> {
        let signature = fit.signature();
        let axes = input_axes(fit);
        let reach = if signature.kind == Kind::Distance { AROUND } else { 1.0 };
        let mut noise = (0..).map(|n: u32| signed_noise(hash(seed).wrapping_add(n)));
        let mut points = Vec::new();
        for argument in signature.arguments().iter().cycle().take(Self::COUNT * signature.arguments().len()) {
            let first = points.len();
            let axes = axes[argument.inputs()].iter();
            points.extend(axes.zip(&mut noise).map(|(axis, noise)| axis.decode(reach * noise)));
            if *argument.range == Range::Hemisphere {
                points[first + 1] = points[first + 1].abs();
            }
        }
        let mut probes = Self { fit, points, values: Vec::new(), ranges: Vec::new() };
        probes.values = probes.values_with(&fit.weights)?;
        for result in signature.results() {
            let values = probes.values.chunks(signature.outputs()).flat_map(|row| &row[result.clone()]);
            let range = values.fold([f32::MAX, f32::MIN], |[low, high], &value| [low.min(value), high.max(value)]);
            probes.ranges.extend(result.map(|_| range));
        }
        Ok(probes)
    }

    /// What the fit would give with other weights.
    pub fn values_with(&self, weights: &[f32]) -> Result<Vec<f32>> {
        self.fit.evaluate(&self.points, |scaled| Ok(cpu::evaluate(&self.fit.model, weights, scaled)))
    }

    /// The network's own inputs at the points.
    pub fn network_inputs(&self) -> Result<Vec<f32>> {
        let mut inputs = Vec::new();
        self.fit.evaluate(&self.points, |scaled| {
            inputs.extend(scaled);
            Ok(Vec::new())
        })?;
        Ok(inputs)
    }

    pub fn difference(&self, found: &[f32]) -> Difference {
        self.difference_on(found, |_, value| value)
    }

    /// The same share on the scale that the network was trained on, where a relative loss makes dark values count.
    pub fn share_as_trained(&self, found: &[f32]) -> f32 {
        let axis = |output: usize| self.fit.scaling.output(output);
        if (0..self.ranges.len()).all(|output| axis(output).knee <= 0.0) {
            return 0.0;
        }
        self.difference_on(found, |output, value| axis(output).encode(value)).share
    }

    fn difference_on(&self, found: &[f32], scale: impl Fn(usize, f32) -> f32) -> Difference {
        let span = |(output, range): (usize, &[f32; 2])| {
            let [low, high] = range.map(|end| scale(output, end));
            // A constant result has no range, so its size serves.
            (high - low).abs().max(1e-3 * high.abs()).max(1e-30)
        };
        let spans: Vec<f32> = self.ranges.iter().enumerate().map(span).collect();
        let mut worst = Difference::default();
        for (at, (&found, &wanted)) in found.iter().zip(&self.values).enumerate() {
            let output = at % spans.len();
            let error = (scale(output, found) - scale(output, wanted)).abs();
            let error = if error.is_nan() { f32::INFINITY } else { error };
            if error / spans[output] > worst.share {
                worst = Difference { largest: error, share: error / spans[output] };
            }
        }
        worst
    }
}
