//! How good a fit is, and whether it is faster than its teacher.

mod fit_pass;
mod function;
mod lookup;
mod lookup_table;
mod picture;
mod tally;

use std::time::Instant;

use super::frames::Engine;
use crate::diagnostic::Result;
use crate::gpu::{Commands, Span};
use crate::plan::FrameInputs;
pub use lookup::add_lookup;

/// A GPU's first runs meet a low clock and cold caches, so the best of several counts, within this many seconds.
const MOST_RUNS: usize = 7;
const TIMING_SECONDS: f64 = 0.05;

/// For people, and as the fields that replies and events carry.
pub struct Report {
    pub text: String,
    pub fields: serde_json::Value,
}

/// Measures the learner with this index, at the parameter and params of `inputs`.
pub fn measure(engine: &mut Engine, index: usize, inputs: &FrameInputs) -> Result<Report> {
    if engine.learners[index].learn.rows.is_some() {
        return function::measure(engine, index, inputs);
    }
    let measured = picture::measure(engine, index, inputs)?;
    Ok(Report { text: measured.to_string(), fields: measured.fields() })
}

/// Runs `record` by itself, and gives the best time of its `span`. With no timestamps, the wall clock serves.
fn best_seconds(
    commands: &mut Commands,
    span: Span,
    mut record: impl FnMut(&mut Commands) -> Result<()>,
) -> Result<f64> {
    commands.flush()?;
    let mut times: Vec<f64> = Vec::new();
    while times.len() < MOST_RUNS && times.iter().sum::<f64>() < TIMING_SECONDS {
        record(commands)?;
        let began = Instant::now();
        let on_device = commands.flush()?.timings().of(span);
        times.push(on_device.unwrap_or_else(|| began.elapsed().as_secs_f64()));
    }
    Ok(times.into_iter().fold(f64::MAX, f64::min))
}

/// As in "the fit is 3.1× faster".
fn verdict(teacher_seconds: f64, fit_seconds: f64) -> String {
    let ratio = teacher_seconds / fit_seconds;
    if ratio > 1.0 {
        format!("the fit is {ratio:.1}× faster")
    } else {
        format!("the fit is {:.1}× slower", 1.0 / ratio)
    }
}

/// For a peak of 1.
fn psnr(mse: f64) -> f64 {
    -10.0 * mse.max(1e-20).log10()
}
