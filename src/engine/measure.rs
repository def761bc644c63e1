//! How good a fit is, over whole pictures, and whether it is faster than its teacher.

use std::sync::Arc;
use std::time::Instant;

use super::Engine;
use super::fit_pass::FitPass;
use crate::diagnostic::Result;
use crate::gpu::{Commands, Image, ImageFormat};
use crate::nn::{Arithmetic, Function, ShaderTarget};
use crate::plan::{Coordinates, Moment, PassKind, Resource};
use crate::render::DeviceFit;
use crate::samples::Comparison;
use crate::samples::picture::unseen_coordinates;
use crate::shader::Stage;
use crate::sketch::fits;

/// A GPU's first runs meet a low clock and cold caches, so the best of several counts, within this many seconds.
const MOST_RUNS: usize = 7;
const TIMING_SECONDS: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    pub parameter: f64,
    pub picture: Comparison,
    /// At values of the parameter and inputs that training never saw.
    pub unseen_mse: f64,
    pub teacher_seconds: f64,
    /// For the learner's own picture.
    pub network_seconds: f64,
    pub call: Call,
}

/// The fit as a shader in the teacher's place would call it, through `fits`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    pub stage: Stage,
    pub arithmetic: Arithmetic,
    pub seconds: f64,
    pub mse: f64,
}

impl Call {
    fn stage_name(&self) -> &'static str {
        if self.stage == Stage::Fragment { "fragment" } else { "compute" }
    }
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
            "fit_ms": 1e3 * self.call.seconds,
            "fit_mse": self.call.mse,
            "fit_stage": self.call.stage_name(),
            "fit_arithmetic": self.call.arithmetic.name(),
        })
    }
}

impl std::fmt::Display for Measurement {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Comparison { mse, held_out_mse, max_error, max_error_at: [x, y] } = self.picture;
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
        let [teacher, fit, picture] =
            [self.teacher_seconds, self.call.seconds, self.network_seconds].map(|time| 1e3 * time);
        let (ratio, verdict) = if fit < teacher { (teacher / fit, "faster") } else { (fit / teacher, "slower") };
        let (stage, arithmetic) = (self.call.stage_name(), self.call.arithmetic.name());
        writeln!(out, "teacher {teacher:.3} ms, fit {fit:.3} ms: the fit is {ratio:.1}× {verdict}")?;
        write!(
            out,
            "that is through `fits` in a {stage} shader, in {arithmetic}; its own picture takes {picture:.3} ms"
        )
    }
}

/// Runs `record` by itself, and gives the best seconds of its timed span; on the wall clock with no timestamps.
fn best_seconds(commands: &mut Commands, mut record: impl FnMut(&mut Commands) -> Result<()>) -> Result<f64> {
    commands.flush()?;
    let mut times: Vec<f64> = Vec::new();
    while times.len() < MOST_RUNS && times.iter().sum::<f64>() < TIMING_SECONDS {
        record(commands)?;
        let began = Instant::now();
        let timings = commands.flush()?.timings();
        times.push(timings.first().map_or(began.elapsed().as_secs_f64(), |(_, seconds)| *seconds));
    }
    Ok(times.into_iter().fold(f64::MAX, f64::min))
}

impl Engine {
    /// Measures the learner with index `learner` at `moment`'s parameter and inputs.
    pub fn measure(&mut self, learner: usize, moment: &Moment) -> Result<Measurement> {
        let (training, learn) = (self.learners[learner].desc.training, self.learners[learner].learn.clone());
        let teacher = Resource::Target(learn.teacher);
        let picture =
            self.context.gpu().image(self.size_of(teacher), ImageFormat::Color(DeviceFit::FORMAT), false, None)?;
        self.with_commands(|engine, commands| {
            // These go first, so that no driver is still compiling when the times are taken.
            let unseen = unseen_coordinates(&training, learn.domain.inputs.len());
            let mut unseen_mse = 0.0;
            for &coordinates in &unseen {
                let moment = learn.domain.moment_at(coordinates, moment);
                unseen_mse +=
                    engine.compare(commands, learner, &moment, coordinates, &picture)?.0.mse / unseen.len() as f64;
            }
            let at = learn.domain.coordinates(moment);
            let (comparison, wanted) = engine.compare(commands, learner, moment, at, &picture)?;
            let call = engine.call(commands, learner, at, &wanted)?;
            let (pass, renderer) = (engine.learners[learner].pass, &mut engine.renderer);
            let outlook = renderer.teacher_outlook(pass, moment)?;
            let teacher_seconds =
                best_seconds(commands, |commands| renderer.replay(commands, &outlook, teacher, true).map(drop))?;
            let painter = &renderer.fit(pass)?.painter;
            let draw = |commands: &mut Commands| painter.draw(commands, &picture, picture.size, &at);
            let network_seconds = best_seconds(commands, |commands| commands.timed("picture", draw))?;
            let parameter = moment.parameter;
            Ok(Measurement { parameter, picture: comparison, unseen_mse, teacher_seconds, network_seconds, call })
        })
    }

    /// Draws the fit in `picture`. Also gives the teacher's image.
    fn compare(
        &mut self,
        commands: &mut Commands,
        learner: usize,
        moment: &Moment,
        at: Coordinates,
        picture: &Arc<Image>,
    ) -> Result<(Comparison, Arc<Image>)> {
        let (learner, renderer) = (&self.learners[learner], &mut self.renderer);
        let outlook = renderer.teacher_outlook(learner.pass, moment)?;
        let teacher = renderer.replay(commands, &outlook, Resource::Target(learner.learn.teacher), false)?;
        renderer.fit(learner.pass)?.painter.draw(commands, picture, picture.size, &at)?;
        Ok((learner.comparer.compare(commands, &teacher, picture)?, teacher))
    }

    /// The stage is that of the teacher's last pass. A ray's counts as compute.
    fn call(&self, commands: &mut Commands, learner: usize, at: Coordinates, teacher: &Arc<Image>) -> Result<Call> {
        let (learner, sketch) = (&self.learners[learner], self.sketch());
        let writer = sketch.flow.last_writer(Resource::Target(learner.learn.teacher), learner.pass);
        let is_drawn = writer.is_some_and(|pass| matches!(sketch.plan.passes[pass].kind, PassKind::Draw(_)));
        let stage = if is_drawn { Stage::Fragment } else { Stage::Compute };
        // As if it were saved now and called frozen, since that is how it ships.
        let (model, target) = (&learner.desc.model, ShaderTarget::of(self.context.gpu().info()));
        let arithmetic = fits::arithmetic_for(&target, learner.learn.backend, model, &learner.fit(commands)?.weights);
        let function = Function::new(model, target, arithmetic).for_stage(stage);
        let (domain, flat) = (&learner.learn.domain, &self.renderer.fit(learner.pass)?.flat);
        let pass = FitPass::new(&self.context.kernels, function, domain, flat, (teacher, stage))?;
        pass.refresh(commands)?;
        let picture = pass.record(commands, domain.arguments(at))?;
        let mse = learner.comparer.compare(commands, teacher, picture)?.mse;
        let call = |commands: &mut Commands| pass.record(commands, domain.arguments(at)).map(drop);
        let seconds = best_seconds(commands, |commands| commands.timed("fit", call))?;
        Ok(Call { stage, arithmetic: function.arithmetic, seconds, mse })
    }
}
