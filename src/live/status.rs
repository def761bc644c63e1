//! The state of the session, for the console's panels and for `status`.

use std::collections::BTreeSet;

use serde_json::{Map, json};

use super::device::Device;
use super::event::{LearnerStatus, Reply, Status};
use super::history::FitHistory;
use super::player::Player;
use super::recording::Recorder;
use super::reloader::Reloader;
use crate::control::KeptValues;
use crate::diagnostic::{Diagnostic, shown};
use crate::engine::{Engine, Learner};
use crate::gpu::Span;
use crate::plan::{Named, Pass};
use crate::sketch::Sketch;

/// The parts that it is gathered from.
pub struct Sources<'a> {
    pub device: &'a Device,
    pub reloader: &'a Reloader,
    pub player: &'a Player,
    pub history: &'a FitHistory,
    pub recorder: &'a Recorder,
    pub error: Option<&'a Diagnostic>,
}

impl Sources<'_> {
    pub fn status(&self) -> Status {
        let Player { engine, clock, viewport, .. } = self.player;
        let status = Status {
            sketch: shown(&self.reloader.folder()),
            device: self.device.name.clone(),
            generation: self.reloader.generation,
            loading: self.reloader.is_busy(),
            error: self.error.cloned(),
            frame: clock.frame,
            time: clock.time,
            paused: clock.paused,
            speed: clock.speed,
            span: clock.span,
            recorded: self.recorder.frames(),
            pinned: self.player.pinned_parameter.is_some(),
            ..Status::default()
        };
        let Some(engine) = engine else { return status };
        let inputs = self.player.inputs_for(engine);
        let plan = &engine.sketch().plan;
        Status {
            frame_seconds: engine.frame_seconds,
            timings: named_timings(engine),
            view: viewport.view_name(engine),
            parameter: inputs.parameter,
            params: plan
                .params
                .iter()
                .map(|param| (param.clone(), inputs.params.get(&param.name).unwrap_or(&param.default).clone()))
                .collect(),
            targets: plan.named().map(|(name, _)| name.into()).collect(),
            shaders: BTreeSet::from_iter(
                plan.passes.iter().flat_map(Pass::shaders).filter_map(|path| path.file_name()?.to_str()),
            )
            .into_iter()
            .map(Into::into)
            .collect(),
            learner: self.player.main_learner().map(|learner| self.learner_status(engine, learner)),
            ..status
        }
    }

    fn learner_status(&self, engine: &Engine, learner: &Learner) -> LearnerStatus {
        LearnerStatus {
            name: learner.name.clone(),
            network: learner.desc.model.describe(),
            recipe: learner.desc.training.recipe.name(),
            backend: learner.backend().name(),
            batch: learner.batch(),
            autotuning: engine.is_autotuning(),
            learning: self.player.is_learning() && learner.state.has_work(),
            converged: learner.state.progress.converged,
            diverged: learner.state.is_diverged(),
            step: learner.state.step(),
            slices: learner.slices(),
            losses: learner.state.losses(),
            history: learner.state.history.clone(),
            teacher_renders: engine.teacher_renders(learner),
            bytes: engine.learner_bytes(learner),
        }
    }

    pub fn reply(&self) -> Reply {
        let status = self.status();
        let learner = status.learner.as_ref();
        let losses = learner.and_then(|learner| learner.losses);
        let clock = self.player.clock.reply().text;
        let mut text = format!("generation {}, {clock}, parameter {:.3}", status.generation, status.parameter);
        if let Some(learner) = learner {
            let LearnerStatus { name, step, recipe, backend, batch, .. } = learner;
            let state = learner.state();
            let tuning = if learner.autotuning { " (autotuning)" } else { "" };
            let mebibytes = learner.bytes as f64 / f64::from(1 << 20);
            text += &format!(
                "\n`{name}`: {state}, step {step}, {recipe} on {backend}{tuning}, batch {batch}, {mebibytes:.1} MiB"
            );
        }
        if let Some(losses) = losses {
            text += &format!("\nloss {:.2e}, held-out {:.2e}", losses.training, losses.held_out);
        }
        let params = status.params.iter().map(|(param, value)| (param.name.clone(), KeptValues::json_of(value)));
        let gpu = self.device.context().map(|context| context.gpu());
        let (device_objects, device_bytes) = gpu.map(|gpu| gpu.usage()).unwrap_or_default();
        Reply::text(text).with(json!({
            "generation": status.generation,
            "frame": status.frame,
            "time": status.time,
            "paused": status.paused,
            "speed": status.speed,
            "loop": status.span,
            "recording": self.recorder.path().map(|path| path.to_string_lossy()),
            "params": Map::from_iter(params),
            "parameter": status.parameter,
            "swap": self.player.is_swapped,
            "view": status.view,
            "inspect": self.player.viewport.lens.fields(),
            "timings": Map::from_iter(status.timings.iter().map(|(name, seconds)| (name.clone(), json!(1e3 * seconds)))),
            "size": self.player.viewport.size,
            "error": status.error.as_ref().map(ToString::to_string),
            "step": learner.map_or(0, |learner| learner.step),
            "loss": losses.map(|losses| losses.training),
            "holdout_loss": losses.map(|losses| losses.held_out),
            "learning": learner.is_some_and(|learner| learner.learning),
            "converged": learner.is_some_and(|learner| learner.converged),
            "diverged": learner.is_some_and(|learner| learner.diverged),
            "network": learner.map(|learner| &learner.network),
            "backend": learner.map(|learner| learner.backend),
            "batch": learner.map(|learner| learner.batch),
            "autotuning": learner.is_some_and(|learner| learner.autotuning),
            "teacher_renders": learner.map_or(0, |learner| learner.teacher_renders),
            "learner_bytes": learner.map_or(0, |learner| learner.bytes),
            "checkpoints": self.history.checkpoints,
            "device_objects": device_objects,
            "device_bytes": device_bytes,
            "device_allocations": gpu.map_or(0, |gpu| gpu.allocations()),
            "uploads": self.player.engine.as_ref().map_or(0, Engine::uploads),
        }))
    }
}

/// Passes with one name are told apart by their outputs, or failing that by their order.
fn distinct_name(sketch: &Sketch, pass: usize) -> String {
    let name = &sketch.plan.passes[pass].name;
    let namesakes: Vec<usize> =
        (0..sketch.passes.len()).filter(|&other| sketch.plan.passes[other].name == *name).collect();
    let output = |pass: usize| sketch.flow.passes[pass].writes.first().copied();
    let has_own_output = namesakes.iter().all(|&other| other == pass || output(other) != output(pass));
    match output(pass).filter(|_| has_own_output) {
        _ if namesakes.len() == 1 => name.clone(),
        Some(output) => format!("{name} → {}", sketch.plan.name_of(output)),
        None => format!("{name} #{}", namesakes.iter().take_while(|&&other| other <= pass).count()),
    }
}

/// A frame may fill many slices, whose times are added up.
fn named_timings(engine: &Engine) -> Vec<(String, f64)> {
    let passes = &engine.sketch().plan.passes;
    let mut spans: Vec<(Span, f64)> = Vec::new();
    // A scan comes only now and then, and would make the list jump.
    for &(span, seconds) in engine.timings.0.iter().filter(|(span, _)| *span != Span::Scan) {
        match spans.iter_mut().find(|(known, _)| *known == span) {
            Some((_, total)) => *total += seconds,
            None => spans.push((span, seconds)),
        }
    }
    let name = |span: Span| match span {
        Span::Pass(pass) => distinct_name(engine.sketch(), pass),
        Span::Teacher(_) => "teacher for samples".into(),
        Span::Sampling(_) => "sampling".into(),
        Span::Training(pass) => format!("training {}", passes[pass].name),
        Span::Scan => "looking for NaN".into(),
        Span::Benchmark => "measuring".into(),
    };
    spans.into_iter().map(|(span, seconds)| (name(span), seconds)).collect()
}
