//! How good a fit is, over whole pictures.

use std::sync::Arc;
use std::time::Instant;

use super::Engine;
use crate::diagnostic::{Result, bail};
use crate::gpu::{Commands, Image, ImageFormat};
use crate::network::unseen_coordinates;
use crate::plan::{Coordinates, Format, Moment, Resource};
use crate::train::Comparison;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    pub parameter: f64,
    pub picture: Comparison,
    /// At values of the parameter and inputs that training never saw.
    pub unseen_mse: f64,
    pub teacher_seconds: f64,
    pub network_seconds: f64,
}

impl Measurement {
    /// For a peak of 1.
    pub fn psnr(&self) -> f64 {
        -10.0 * self.picture.mse.max(1e-20).log10()
    }

    /// The fields that replies and events carry.
    pub fn fields(&self) -> serde_json::Value {
        serde_json::json!({
            "parameter": self.parameter,
            "mse": self.picture.mse,
            "psnr": self.psnr(),
            "max_error": self.picture.max_error,
            "max_error_at": self.picture.max_error_at,
            "holdout_mse": self.picture.held_out_mse,
            "unseen_mse": self.unseen_mse,
            "teacher_ms": 1e3 * self.teacher_seconds,
            "network_ms": 1e3 * self.network_seconds,
        })
    }
}

impl std::fmt::Display for Measurement {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Comparison { mse, held_out_mse, max_error, max_error_at: [x, y] } = self.picture;
        let (teacher, network) = (1e3 * self.teacher_seconds, 1e3 * self.network_seconds);
        writeln!(
            out,
            "at parameter {:.3}: MSE {mse:.2e}, PSNR {:.1} dB, held-out MSE {held_out_mse:.2e}",
            self.parameter,
            self.psnr()
        )?;
        writeln!(
            out,
            "largest error {max_error:.3} at pixel ({x}, {y}); MSE at unseen parameters {:.2e}",
            self.unseen_mse
        )?;
        let (ratio, verdict) =
            if network < teacher { (teacher / network, "faster") } else { (network / teacher, "slower") };
        write!(out, "teacher {teacher:.2} ms, network {network:.2} ms: the network is {ratio:.1}× {verdict}")
    }
}

/// Runs `record` by itself, and gives its seconds on the device; on the wall clock where the device has no timestamps.
fn timed<T>(commands: &mut Commands, record: impl FnOnce(&mut Commands) -> Result<T>) -> Result<(T, f64)> {
    commands.flush()?;
    let (result, began) = (commands.timed("measured", record)?, Instant::now());
    let timings = commands.flush()?.timings();
    Ok((result, timings.first().map_or(began.elapsed().as_secs_f64(), |(_, seconds)| *seconds)))
}

impl Engine {
    /// Measures the learner with index `learner` at `moment`'s parameter and inputs.
    pub fn measure(&mut self, learner: usize, moment: &Moment) -> Result<Measurement> {
        let (training, learn) = (self.learners[learner].training, self.learners[learner].learn.clone());
        let size = self.size_of(Resource::Target(learn.teacher));
        let picture = self.context.gpu().image(size, ImageFormat::Color(Format::Rgba16f), false, None)?;
        self.with_commands(|engine, commands| {
            // These go first, so that no driver is still compiling when the times are taken.
            let (unseen, mut unseen_mse) = (unseen_coordinates(&training, learn.domain.inputs.len()), 0.0);
            for &coordinates in &unseen {
                let moment = learn.domain.moment_at(coordinates, moment);
                unseen_mse +=
                    engine.compare(commands, learner, &moment, coordinates, &picture)?.0.mse / unseen.len() as f64;
            }
            let (picture, [teacher_seconds, network_seconds]) =
                engine.compare(commands, learner, moment, learn.domain.coordinates(moment), &picture)?;
            Ok(Measurement { parameter: moment.parameter, picture, unseen_mse, teacher_seconds, network_seconds })
        })
    }

    fn compare(
        &mut self,
        commands: &mut Commands,
        learner: usize,
        moment: &Moment,
        at: Coordinates,
        picture: &Arc<Image>,
    ) -> Result<(Comparison, [f64; 2])> {
        let (learner, renderer) = (&self.learners[learner], &mut self.renderer);
        let (outlook, teacher) =
            (renderer.teacher_outlook(learner.pass, moment)?, Resource::Target(learner.learn.teacher));
        let (teacher, teacher_seconds) =
            timed(commands, |commands| renderer.replay(commands, &outlook, teacher, true))?;
        let Some(evaluator) = renderer.evaluator(learner.pass) else { bail!("`{}` has no network", learner.name) };
        let ((), network_seconds) = timed(commands, |commands| evaluator.draw(commands, picture, picture.size, at))?;
        Ok((learner.comparer.compare(commands, &teacher, picture)?, [teacher_seconds, network_seconds]))
    }
}
