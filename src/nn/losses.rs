//! The errors that are shown to the user, whatever loss a network is trained on.

use crate::gpu::Buffer;
use crate::samples::{Row, Scaling};

/// Mean squared errors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Losses {
    pub training: f64,
    pub held_out: f64,
    /// The same with each error relative to the teacher's value, so that no single row dominates.
    pub held_out_relative: f64,
}

/// The error of one row, as in `shaders/nn/infer/losses.glsl`. It is kept in two parts, because the square of an error
/// against a very bright teacher would overflow an f32.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub(super) struct RowError {
    /// The mean square of the errors, each divided by `scale`.
    relative: f32,
    scale: f32,
    weight: f32,
}

impl RowError {
    pub fn new(row: &Row, predicted: &[f32], scaling: &Scaling) -> Self {
        let wanted = || row.outputs.iter().enumerate().map(|(n, &wanted)| scaling.output(n).decode(wanted));
        let found = predicted.iter().enumerate().map(|(n, &found)| scaling.output(n).decode(found));
        let scale = wanted().map(f32::abs).fold(0.0, f32::max) + scaling.output(0).decode(0.1).abs().max(1e-20);
        let squares = found.zip(wanted()).map(|(found, wanted)| ((found - wanted) / scale).powi(2));
        Self { relative: squares.sum::<f32>() / predicted.len() as f32, scale, weight: row.weight }
    }
}

/// The weighted means of the squared and of the relative errors. `None` if no row was usable.
fn means(rows: &[RowError]) -> Option<(f64, f64)> {
    let mut squared = 0.0;
    let mut relative = 0.0;
    let mut weights = 0.0;
    for row in rows.iter().filter(|row| row.weight > 0.0) {
        // Squaring the weight undoes all of the bias in sampling, so that the two losses can be compared.
        let weight = f64::from(row.weight).powi(2);
        squared += weight * f64::from(row.relative) * f64::from(row.scale).powi(2);
        relative += weight * f64::from(row.relative);
        weights += weight;
    }
    (weights > 0.0).then(|| (squared / weights, relative / weights))
}

impl Losses {
    /// `None` if no training row was usable.
    pub(super) fn mean(training: &[RowError], held_out: &[RowError]) -> Option<Self> {
        let training = means(training)?;
        // A tiny teacher may have no held-out sample.
        let (held_out, held_out_relative) = means(held_out).unwrap_or(training);
        Some(Self { training: training.0, held_out, held_out_relative })
    }

    /// Reads what `Scorer::score` gave.
    pub fn read(errors: &Buffer) -> Option<Self> {
        let rows: Vec<RowError> = errors.read();
        let (training, held_out) = rows.split_at(rows.len() / 2);
        Self::mean(training, held_out)
    }
}
