//! Adds up a fit's errors a slice at a time, so that a large image takes no more memory than a small one.

use crate::diagnostic::Result;
use crate::plan::Signature;
use crate::samples::rows::is_usable;

/// An error is relative to the teacher's value, or to this share of that result's mean size if that is more.
const RELATIVE_FLOOR: f64 = 0.1;

#[derive(Default)]
pub struct Tally {
    pub points: usize,
    values: usize,
    /// Sums of the errors.
    pub squared: f64,
    pub absolute: f64,
    pub relative: f64,
    /// The largest error, and its point.
    pub worst: Option<(f64, Vec<f32>)>,
    /// The values that are negative for both the teacher and the fit, and for either.
    both_inside: usize,
    either_inside: usize,
}

impl Tally {
    /// Compares the usable rows of a teacher with what `evaluate` gives at their points.
    pub fn add_rows(
        &mut self,
        signature: &Signature,
        values: &[f32],
        evaluate: impl FnOnce(&[f32]) -> Result<Vec<f32>>,
    ) -> Result<()> {
        let [inputs, outputs] = [signature.inputs(), signature.outputs()];
        let rows = || values.chunks(inputs + outputs + 1).filter(|row| is_usable(row));
        let points: Vec<f32> = rows().flat_map(|row| &row[..inputs]).copied().collect();
        let wanted: Vec<f32> = rows().flat_map(|row| &row[inputs..][..outputs]).copied().collect();
        self.add(signature, &points, &wanted, &evaluate(&points)?);
        Ok(())
    }

    /// `wanted` and `found` have the outputs for each of `points`.
    fn add(&mut self, signature: &Signature, points: &[f32], wanted: &[f32], found: &[f32]) {
        let [inputs, outputs] = [signature.inputs(), signature.outputs()];
        let mut floors = vec![0.0; outputs];
        for result in signature.results() {
            let sizes =
                || wanted.chunks(outputs).flat_map(|row| &row[result.clone()]).map(|&value| f64::from(value.abs()));
            floors[result.clone()].fill((RELATIVE_FLOOR * sizes().sum::<f64>() / sizes().count() as f64).max(1e-30));
        }
        for (at, (&wanted, &found)) in wanted.iter().zip(found).enumerate() {
            let error = (f64::from(found) - f64::from(wanted)).abs();
            self.squared += error * error;
            self.absolute += error;
            self.relative += error / floors[at % outputs].max(wanted.abs().into());
            self.both_inside += usize::from(wanted < 0.0 && found < 0.0);
            self.either_inside += usize::from(wanted < 0.0 || found < 0.0);
            if self.worst.as_ref().is_none_or(|(worst, _)| error > *worst) {
                self.worst = Some((error, points[at / outputs * inputs..][..inputs].into()));
            }
        }
        self.points += points.len() / inputs;
        self.values += wanted.len();
    }

    /// Of one of the sums.
    pub fn mean(&self, sum: f64) -> f64 {
        sum / self.values as f64
    }

    /// `None` where nothing is inside.
    pub fn iou(&self) -> Option<f64> {
        (self.either_inside > 0).then(|| self.both_inside as f64 / self.either_inside as f64)
    }
}
