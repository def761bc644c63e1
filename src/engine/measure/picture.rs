//! Measures the fit of a target, over whole pictures.

use std::sync::Arc;

use super::fit_pass::FitPass;
use super::{best_seconds, psnr, verdict};
use crate::diagnostic::Result;
use crate::engine::frames::Engine;
use crate::engine::learner::Learner;
use crate::engine::renderer::Renderer;
use crate::gpu::{Commands, Image, ImageFormat, Span};
use crate::kernel::KernelContext;
use crate::nn::{Arithmetic, Function};
use crate::passes::fits;
use crate::plan::{Coordinates, FrameInputs};
use crate::resources::DeviceFit;
use crate::samples::picture::unseen_coordinates;
use crate::samples::{Comparer, Comparison};
use crate::shader::Stage;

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
    /// The fields that replies and events carry.
    pub fn fields(&self) -> serde_json::Value {
        serde_json::json!({
            "parameter": self.parameter,
            "mse": self.picture.mse,
            "psnr": psnr(self.picture.mse),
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
            psnr(self.picture.mse)
        )?;
        writeln!(
            out,
            "largest error {max_error:.3} at pixel ({x}, {y}); MSE at unseen parameters {:.2e}",
            self.unseen_mse
        )?;
        let [teacher, fit, picture] =
            [self.teacher_seconds, self.call.seconds, self.network_seconds].map(|time| 1e3 * time);
        let stage = self.call.stage_name();
        let arithmetic = self.call.arithmetic.name();
        writeln!(out, "teacher {teacher:.3} ms, fit {fit:.3} ms: {}", verdict(teacher, fit))?;
        write!(
            out,
            "that is through `fits` in a {stage} shader, in {arithmetic}; its own picture takes {picture:.3} ms"
        )
    }
}

/// Measures the learner with this index, at the parameter and params of `inputs`.
pub fn measure(engine: &mut Engine, index: usize, inputs: &FrameInputs) -> Result<Measurement> {
    let size = engine.size_of(engine.learners[index].teacher());
    let picture = engine.context.gpu().image(size, ImageFormat::Color(DeviceFit::FORMAT), false, None)?;
    engine.with_commands(|engine, commands| {
        let learner = &engine.learners[index];
        let comparer = Comparer::new(&engine.context.kernels, learner.desc.training.holdout, learner.channels)?;
        Meter { kernels: &engine.context.kernels, renderer: &mut engine.renderer, learner, comparer, picture }
            .run(commands, inputs)
    })
}

struct Meter<'a> {
    kernels: &'a KernelContext,
    renderer: &'a mut Renderer,
    learner: &'a Learner,
    comparer: Comparer,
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
        let teacher_seconds = best_seconds(commands, Span::Benchmark, |commands| {
            self.renderer.time_teacher(commands, &plan, learner.teacher())
        })?;
        let draw = |commands: &mut Commands| self.draw(commands, coordinates);
        let network_seconds =
            best_seconds(commands, Span::Benchmark, |commands| commands.timed(Span::Benchmark, draw))?;
        Ok(Measurement { parameter: inputs.parameter, picture, unseen_mse, teacher_seconds, network_seconds, call })
    }

    fn draw(&self, commands: &mut Commands, coordinates: Coordinates) -> Result<()> {
        self.renderer.fit(self.learner.pass)?.painter()?.draw(commands, &self.picture, self.picture.size, &coordinates)
    }

    /// Also gives the teacher's image.
    fn compare(
        &mut self,
        commands: &mut Commands,
        inputs: &FrameInputs,
        coordinates: Coordinates,
    ) -> Result<(Comparison, Arc<Image>)> {
        let plan = self.renderer.plan_teacher(self.learner.pass, inputs)?;
        let teacher = self.renderer.replay(commands, &plan, self.learner.teacher())?.image()?.clone();
        self.draw(commands, coordinates)?;
        Ok((self.comparer.compare(commands, &teacher, &self.picture)?, teacher))
    }

    /// The stage is that of the teacher's last pass. Ray tracing counts as compute.
    fn call(&self, commands: &mut Commands, coordinates: Coordinates, teacher: &Arc<Image>) -> Result<Call> {
        let learner = self.learner;
        let sketch = &self.renderer.sketch;
        let writer = sketch.flow.last_writer(learner.teacher(), learner.pass);
        let is_drawn = writer.is_some_and(|pass| sketch.flow.passes[pass].is_draw());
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
        let mse = self.comparer.compare(commands, teacher, picture)?.mse;
        let call = |commands: &mut Commands| pass.record(commands, arguments).map(drop);
        let seconds = best_seconds(commands, Span::Benchmark, |commands| commands.timed(Span::Benchmark, call))?;
        Ok(Call { stage, arithmetic: function.arithmetic, seconds, mse })
    }
}
