//! How good a fit is, over whole pictures, and whether it is faster than its teacher.

use std::sync::Arc;
use std::time::Instant;

use super::fit_pass::FitPass;
use super::frames::Engine;
use super::learner::Learner;
use super::renderer::Renderer;
use crate::diagnostic::Result;
use crate::gpu::{Commands, Image, ImageFormat, Span};
use crate::kernel::KernelContext;
use crate::nn::{Arithmetic, Function};
use crate::passes::fits;
use crate::plan::{Coordinates, FrameInputs};
use crate::resources::DeviceFit;
use crate::samples::Comparison;
use crate::samples::picture::unseen_coordinates;
use crate::shader::Stage;

/// A GPU's first runs meet a low clock and cold caches, so the best of several counts, within this many seconds.
const MOST_RUNS: usize = 7;
const TIMING_SECONDS: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    pub parameter: f64,
    pub picture: Comparison,
    /// The error at values of the parameter and inputs that training never saw.
    pub unseen_mse: f64,
    pub teacher_seconds: f64,
    /// The time of the learner's own picture.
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
        let stage = self.call.stage_name();
        let arithmetic = self.call.arithmetic.name();
        writeln!(out, "teacher {teacher:.3} ms, fit {fit:.3} ms: the fit is {ratio:.1}× {verdict}")?;
        write!(
            out,
            "that is through `fits` in a {stage} shader, in {arithmetic}; its own picture takes {picture:.3} ms"
        )
    }
}

/// Runs `record` by itself, and gives the best time of its `Span::Benchmark`. With no timestamps, the wall clock serves.
fn best_seconds(commands: &mut Commands, mut record: impl FnMut(&mut Commands) -> Result<()>) -> Result<f64> {
    commands.flush()?;
    let mut times: Vec<f64> = Vec::new();
    while times.len() < MOST_RUNS && times.iter().sum::<f64>() < TIMING_SECONDS {
        record(commands)?;
        let began = Instant::now();
        let on_device = commands.flush()?.timings().of(Span::Benchmark);
        times.push(on_device.unwrap_or_else(|| began.elapsed().as_secs_f64()));
    }
    Ok(times.into_iter().fold(f64::MAX, f64::min))
}

/// Measures the learner with this index, at the parameter and params of `inputs`.
pub fn measure(engine: &mut Engine, index: usize, inputs: &FrameInputs) -> Result<Measurement> {
    let size = engine.size_of(engine.learners[index].teacher());
    let picture = engine.context.gpu().image(size, ImageFormat::Color(DeviceFit::FORMAT), false, None)?;
    engine.with_commands(|engine, commands| {
        let learner = &engine.learners[index];
        Meter { kernels: &engine.context.kernels, renderer: &mut engine.renderer, learner, picture }
            .run(commands, inputs)
    })
}

struct Meter<'a> {
    kernels: &'a KernelContext,
    renderer: &'a mut Renderer,
    learner: &'a Learner,
    /// The fit is drawn here.
    picture: Arc<Image>,
}

impl Meter<'_> {
    fn run(&mut self, commands: &mut Commands, inputs: &FrameInputs) -> Result<Measurement> {
        let learner = self.learner;
        let domain = &learner.learn.domain;
        // These go first, so that no driver is still compiling when the times are taken.
        let unseen = unseen_coordinates(&learner.desc.training, domain.inputs.len());
        let mut unseen_mse = 0.0;
        for &coordinates in &unseen {
            let (comparison, _) = self.compare(commands, &domain.inputs_at(coordinates, inputs), coordinates)?;
            unseen_mse += comparison.mse / unseen.len() as f64;
        }
        let coordinates = domain.coordinates(inputs);
        let (picture, teacher) = self.compare(commands, inputs, coordinates)?;
        let call = self.call(commands, coordinates, &teacher)?;
        let plan = self.renderer.plan_teacher(learner.pass, inputs)?;
        let teacher_seconds =
            best_seconds(commands, |commands| self.renderer.time_teacher(commands, &plan, learner.teacher()))?;
        let draw = |commands: &mut Commands| self.draw(commands, coordinates);
        let network_seconds = best_seconds(commands, |commands| commands.timed(Span::Benchmark, draw))?;
        Ok(Measurement { parameter: inputs.parameter, picture, unseen_mse, teacher_seconds, network_seconds, call })
    }

    fn draw(&self, commands: &mut Commands, coordinates: Coordinates) -> Result<()> {
        self.renderer.fit(self.learner.pass)?.painter.draw(commands, &self.picture, self.picture.size, &coordinates)
    }

    /// Also gives the teacher's image.
    fn compare(
        &mut self,
        commands: &mut Commands,
        inputs: &FrameInputs,
        coordinates: Coordinates,
    ) -> Result<(Comparison, Arc<Image>)> {
        let plan = self.renderer.plan_teacher(self.learner.pass, inputs)?;
        let teacher = self.renderer.replay(commands, &plan, self.learner.teacher())?;
        self.draw(commands, coordinates)?;
        Ok((self.learner.comparer.compare(commands, &teacher, &self.picture)?, teacher))
    }

    /// The stage is that of the teacher's last pass. Ray tracing counts as compute.
    fn call(&self, commands: &mut Commands, coordinates: Coordinates, teacher: &Arc<Image>) -> Result<Call> {
        let learner = self.learner;
        let sketch = &self.renderer.sketch;
        let writer = sketch.flow.last_writer(learner.teacher(), learner.pass);
        let is_drawn = writer.is_some_and(|pass| sketch.flow.passes[pass].attachment().is_some());
        let stage = if is_drawn { Stage::Fragment } else { Stage::Compute };
        // The arithmetic is chosen as if the fit were saved now and called frozen, since that is how it ships.
        let model = &learner.desc.model;
        let arithmetic =
            fits::arithmetic_for(&sketch.target, learner.learn.backend, model, &learner.fit(commands)?.weights);
        let function = Function::new(model, sketch.target, arithmetic).for_stage(stage);
        let flat = &self.renderer.fit(learner.pass)?.flat;
        let pass = FitPass::new(self.kernels, function, &learner.learn.domain, flat, teacher, stage)?;
        pass.refresh(commands)?;
        let arguments = learner.learn.domain.arguments(coordinates);
        let picture = pass.record(commands, arguments)?;
        let mse = learner.comparer.compare(commands, teacher, picture)?.mse;
        let call = |commands: &mut Commands| pass.record(commands, arguments).map(drop);
        let seconds = best_seconds(commands, |commands| commands.timed(Span::Benchmark, call))?;
        Ok(Call { stage, arithmetic: function.arithmetic, seconds, mse })
    }
}
