//! Points spread over a fit's domain, at which an export is compared with it.

use super::function::input_axes;
use crate::diagnostic::Result;
use crate::fit::Fit;
use crate::nn::cpu;
use crate::plan::{Kind, Range};
use crate::samples::{hash, signed_noise};

/// A distance field is also probed around its box, as far as this many half sides.
const AROUND: f32 = 1.05;
/// A component that hardly varies is held to this share of its whole result's range.
const LEAST_OF_RESULT: f32 = 0.1;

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
            let range = range_of(values);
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
        let spans: Vec<f32> = self.ranges.iter().copied().map(span).collect();
        self.difference_on(found, &spans, |_, value| value)
    }

    /// The share of each component's own range, on the scale that the network was trained on. That also protects a small
    /// component of a vector, and the dark values that a relative loss makes count.
    pub fn share_as_trained(&self, found: &[f32]) -> f32 {
        let scale = |output: usize, value: f32| self.fit.scaling.output(output).encode(value);
        let own_span = |(output, whole): (usize, &[f32; 2])| {
            let own = range_of(self.values.iter().skip(output).step_by(self.ranges.len()));
            let [own, whole] = [own, *whole].map(|range| span(range.map(|end| scale(output, end))));
            own.max(LEAST_OF_RESULT * whole)
        };
        self.difference_on(found, &self.ranges.iter().enumerate().map(own_span).collect::<Vec<_>>(), scale).share
    }

    fn difference_on(&self, found: &[f32], spans: &[f32], scale: impl Fn(usize, f32) -> f32) -> Difference {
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

fn range_of<'v>(values: impl Iterator<Item = &'v f32>) -> [f32; 2] {
    values.fold([f32::MAX, f32::MIN], |[low, high], &value| [low.min(value), high.max(value)])
}

/// A constant has no range, so its size serves.
fn span([low, high]: [f32; 2]) -> f32 {
    (high - low).abs().max(1e-3 * high.abs()).max(1e-30)
}
