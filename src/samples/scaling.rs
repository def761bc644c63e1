//! How a teacher's numbers become the network's, which are of the order of 1.

use serde::{Deserialize, Serialize};

use crate::plan::{Kind, Loss, Range, Signature};

/// Measured inputs get this much room to move.
const MARGIN: f32 = 1.1;
/// A relative error is absolute below this share of the typical value.
const KNEE_SHARE: f32 = 0.1;

/// The teacher's value for the network's `n` is `v = offset + scale * n`, or with a knee, `knee * sinh(v)`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub offset: f32,
    pub scale: f32,
    #[serde(default)]
    pub knee: f32,
}

impl Axis {
    const IDENTITY: Self = Self { offset: 0.0, scale: 1.0, knee: 0.0 };

    fn spanning(low: f32, high: f32) -> Self {
        Self { offset: low.midpoint(high), scale: high / 2.0 - low / 2.0, knee: 0.0 }
    }

    /// These two are as in `shaders/samples/scaling.glsl`.
    pub fn encode(self, value: f32) -> f32 {
        let bent = if self.knee > 0.0 { (value / self.knee).asinh() } else { value };
        (bent - self.offset) / self.scale
    }

    pub fn decode(self, scaled: f32) -> f32 {
        let bent = self.offset + self.scale * scaled;
        if self.knee > 0.0 { self.knee * bent.clamp(-60.0, 60.0).sinh() } else { bent }
    }
}

/// The default, with no axes, changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    pub inputs: Vec<Axis>,
    pub outputs: Vec<Axis>,
}

impl Scaling {
    pub fn input(&self, index: usize) -> Axis {
        self.inputs.get(index).copied().unwrap_or(Axis::IDENTITY)
    }

    pub fn output(&self, index: usize) -> Axis {
        self.outputs.get(index).copied().unwrap_or(Axis::IDENTITY)
    }

    /// A `vec4` for each input that a network may have, and then for each output.
    pub fn bytes(&self) -> Vec<u8> {
        let inputs = (0..Signature::MOST_NUMBERS).map(|index| self.input(index));
        let axes = inputs.chain((0..Signature::MOST_NUMBERS).map(|index| self.output(index)));
        axes.flat_map(|axis| [axis.offset, axis.scale, axis.knee, 0.0]).flat_map(f32::to_ne_bytes).collect()
    }

    /// All that is known before the teacher has run.
    pub fn declared(signature: &Signature) -> Self {
        let mut inputs = Vec::new();
        for argument in signature.arguments() {
            inputs.extend((0..argument.components).map(|component| match argument.range {
                Range::Box { low, high } => Axis::spanning(low[component], high[component]),
                _ => Axis::IDENTITY,
            }));
        }
        let scaling = Self { inputs, outputs: vec![Axis::IDENTITY; signature.outputs()] };
        if signature.kind == Kind::Distance { scaling.of_distances() } else { scaling }
    }

    /// Measures the one output in half of the domain's longest side.
    pub fn of_distances(self) -> Self {
        let scale = self.inputs.iter().map(|axis| axis.scale).fold(0.0, f32::max);
        Self { outputs: vec![Axis { scale, ..Axis::IDENTITY }], ..self }
    }

    /// From usable `rows` in the teacher's units. `loss` is `None` for the user's own, which gets its outputs unscaled.
    /// Gives `None` where the rows tell nothing: there are none, or all have the same outputs.
    pub fn measured(signature: &Signature, loss: Option<Loss>, rows: &[&[f32]]) -> Option<Self> {
        let mut scaling = Self::declared(signature);
        let inputs = signature.inputs();
        let column = |index: usize| rows.iter().map(move |row| row[index]);
        let varies = |index: usize| column(index).any(|value| value != rows[0][index]);
        if !(inputs..inputs + signature.outputs()).any(varies) {
            return None;
        }
        for argument in signature.arguments().iter().filter(|argument| *argument.range == Range::Measured) {
            for index in argument.inputs() {
                let axis =
                    Axis::spanning(column(index).fold(f32::MAX, f32::min), column(index).fold(f32::MIN, f32::max));
                let scale = if axis.scale.is_normal() { MARGIN * axis.scale } else { axis.offset.abs().max(1.0) };
                scaling.inputs[index] = Axis { scale, ..axis };
            }
        }
        let Some(loss) = loss.filter(|_| signature.kind != Kind::Distance) else { return Some(scaling) };
        // The channels of a texture set count alike. Elsewhere each result may have units of its own.
        let groups = match signature.kind {
            Kind::Textures { .. } => std::iter::once(0..signature.outputs()).collect(),
            _ => signature.results(),
        };
        for group in groups {
            let columns: Vec<Vec<f32>> = group.clone().map(|output| column(inputs + output).collect()).collect();
            scaling.outputs.splice(group, output_axes(&columns, loss));
        }
        Some(scaling)
    }

    /// Whether training on `loss` means what it says with these axes. `None` is the user's own.
    pub fn suits(&self, loss: Option<Loss>) -> bool {
        self.outputs.iter().all(|&axis| match loss {
            None => axis == Axis::IDENTITY,
            Some(Loss::RelativeL2) => axis.knee > 0.0,
            Some(Loss::UnbiasedRelativeL2) => axis.knee == 0.0 && axis.offset == 0.0,
            Some(Loss::L1 | Loss::L2) => axis.knee == 0.0,
        })
    }

    pub fn check(&self, signature: &Signature) -> Result<(), String> {
        let is_sound = |axis: &Axis| axis.offset.is_finite() && axis.scale.is_normal() && axis.knee.is_finite();
        let has_counts = self.inputs.len() == signature.inputs() && self.outputs.len() == signature.outputs();
        if has_counts && self.inputs.iter().chain(&self.outputs).all(is_sound) {
            return Ok(());
        }
        Err("`scaling` must have a finite offset and a scale other than 0 for each input and output".into())
    }
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The first of these that can be divided by.
fn usable(scales: [f64; 2]) -> f32 {
    scales.into_iter().map(|scale| scale as f32).find(|scale| scale.is_normal()).unwrap_or(1.0)
}

/// The axes of outputs that share one scale.
fn output_axes(columns: &[Vec<f32>], loss: Loss) -> Vec<Axis> {
    let mut magnitudes: Vec<f32> = columns.iter().flatten().map(|value| value.abs()).collect();
    let mean_magnitude = mean(magnitudes.iter().copied().map(f64::from));
    if loss == Loss::UnbiasedRelativeL2 {
        return vec![Axis { scale: usable([mean_magnitude, 1.0]), ..Axis::IDENTITY }; columns.len()];
    }
    let middle = magnitudes.len() / 2;
    let median = *magnitudes.select_nth_unstable_by(middle, f32::total_cmp).1;
    // An error in asinh(value / knee) is a relative error in the value.
    let knee = if loss == Loss::RelativeL2 { KNEE_SHARE * usable([median.into(), mean_magnitude]) } else { 0.0 };
    let bend = |&value: &f32| f64::from(Axis { knee, ..Axis::IDENTITY }.encode(value));
    let means: Vec<f64> = columns.iter().map(|column| mean(column.iter().map(bend))).collect();
    let deviations =
        || columns.iter().zip(&means).flat_map(|(column, &mean)| column.iter().map(move |x| bend(x) - mean));
    let spread = mean(deviations().map(|deviation| deviation * deviation)).sqrt();
    // A sharp peak would otherwise lie far beyond what the first weights can reach.
    let peak = deviations().map(f64::abs).fold(0.0, f64::max);
    let scale = usable([(2.0 * spread).max(peak / 8.0), means[0].abs()]);
    means.into_iter().map(|mean| Axis { offset: mean as f32, scale, knee }).collect()
}
