//! Loads a sketch, and puts it on a device, for the subcommands that have no session.

use std::sync::Arc;
use std::time::Duration;

use super::options::SketchOptions;
use crate::console::lines::Printer;
use crate::control::KeptValues;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::probe::Probe;
use crate::engine::{Context, Engine, FRAME_INTERVAL, FrameRequest, trial};
use crate::footage::webcam;
use crate::host_memory;
use crate::live::Event;
use crate::nn::ShaderTarget;
use crate::plan::FrameInputs;
use crate::shader::Compiler;
use crate::sketch::{Loader, Request, Sketch, risk};
use crate::sound::microphone;

/// What a check with no device holds a sketch to: what some device could allow, within what this process can have.
pub fn any_device() -> ShaderTarget {
    let mut target = ShaderTarget::GENEROUS;
    target.limits.memory_bytes = target.limits.memory_bytes.min(host_memory::address_space_left().unwrap_or(u64::MAX));
    target
}

/// The sketch, and the inputs of its first frame with the kept values and `--set` applied.
pub fn load(
    options: &SketchOptions,
    request: &Request,
    compiler: Arc<Compiler>,
    target: ShaderTarget,
) -> Result<(Arc<Sketch>, FrameInputs)> {
    let mut sketch = Loader::new(compiler).load(request, target).0?;
    let kept = KeptValues::read(request)?;
    sketch.warnings.extend(kept.mismatch_warnings(&sketch, &KeptValues::path(request)));
    for (name, value) in &options.set {
        sketch.plan.accept(name, value).map_err(|why| Diagnostic::error(format!("--set: {why}")))?;
    }
    let inputs = FrameInputs {
        dt: FRAME_INTERVAL,
        parameter: shown_parameter(&sketch, None),
        params: sketch.plan.param_values(&kept.with_overrides(&options.params())),
        orbit: kept.orbit,
        ..FrameInputs::default()
    };
    Ok((Arc::new(sketch), inputs))
}

/// Where a sketch's risky passes first meet the driver.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RiskyPasses {
    InAProbe,
    /// For the probe process itself.
    Here,
}

/// The sketch on a device, not yet started.
pub fn open(options: &SketchOptions, request: &Request, risky: RiskyPasses) -> Result<(Engine, FrameInputs)> {
    let context = Context::new(options.kernel_context()?);
    let (sketch, inputs) = load(options, request, context.kernels.compiler.clone(), context.shader_target())?;
    if risky == RiskyPasses::InAProbe {
        let probe = Probe {
            gpu: context.gpu(),
            request,
            sketch: &sketch,
            params: &inputs.params,
            window: options.size,
            passes: risk::on_any_driver(&sketch).iter().map(|risk| risk.pass).collect(),
            // There is no session to hold up, so the driver may take its time.
            deadline: Duration::MAX,
        };
        probe.run(drop)?;
    }
    Ok((Engine::new(&context, sketch, options.size)?, inputs))
}

/// The sketch on a device, with the feedback and `once` passes of its first frame run.
pub fn start(options: &SketchOptions, request: &Request, printer: Printer) -> Result<(Engine, FrameInputs)> {
    let (mut engine, inputs) = open(options, request, RiskyPasses::InAProbe)?;
    trial::start(&mut engine, FrameRequest::still(&inputs, &[]))?;
    print_notices(&mut engine, printer);
    for warning in closed_inputs(engine.sketch(), "outside a live session") {
        printer.print(&Event::Problem(warning));
    }
    Ok((engine, inputs))
}

/// A warning for each input that only a live session opens.
pub fn closed_inputs(sketch: &Sketch, place: &str) -> impl Iterator<Item = Diagnostic> {
    let inputs = [(microphone::NAME, "silent", "audio"), (webcam::NAME, "black", "video")];
    inputs.into_iter().filter_map(move |(name, state, instead)| {
        let image = sketch.plan.images.iter().find(|image| image.name == name)?;
        Some(image.site.warning(format!("`{name}` is {state} {place}; use `{instead}` with a file")))
    })
}

/// Fills a learner's pool, and gives the seconds spent picking samples.
pub fn fill_pool(engine: &mut Engine, index: usize, inputs: &FrameInputs, printer: Printer) -> Result<f64> {
    let bar = super::progress::bar("sampling", engine.learners[index].desc.training.slices.into());
    let (seconds, warnings) = engine.with_learner(index, |learner, commands, renderer| {
        learner.fill_pool(commands, renderer, inputs, || bar.inc(1))
    })?;
    drop(bar);
    warnings.into_iter().for_each(|warning| printer.print(&Event::Problem(warning)));
    Ok(seconds)
}

/// The parameter where none is given: it follows `time` where a network maps that, or else is the learner's own.
pub fn shown_parameter(sketch: &Sketch, time: Option<f64>) -> f64 {
    let mapped = sketch.networks().find_map(|(_, network)| network.domain.parameter_at(time?));
    let main = sketch.plan.learners().find(|(pass, _)| Some(*pass) == sketch.main_learner());
    mapped.or(main.map(|(_, learn)| learn.parameter)).unwrap_or(0.0)
}

pub fn print_notices(engine: &mut Engine, printer: Printer) {
    engine.take_notices().into_iter().for_each(|notice| printer.print(&Event::from(notice)));
}
