//! A new sketch's first frame, which tells whether it may take the place of the old one.

use std::time::{Duration, Instant};

use super::frames::Engine;
use super::nan_scan::NanScan;
use super::printouts::prints;
use super::request::{FrameRequest, Notice};
use crate::diagnostic::{Result, bail};
use crate::gpu::{Binding, Commands, Descriptor, Layout, faults};
use crate::graph::Mode;
use crate::passes::Hooks;
use crate::plan::{FrameInputs, Resource};
use crate::resources::allocate;
use crate::sketch::validate;

/// It is asked again and again, while a trial is slow, whether to give the trial up.
type ShouldCancel<'a> = &'a mut dyn FnMut() -> bool;

/// A trial that is done by then is never given up.
const GRACE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(50);

/// Runs the first frame to its end.
pub fn start(engine: &mut Engine, request: FrameRequest) -> Result<()> {
    first_frame(engine, None, request, &mut || false)
}

/// The same for a session, from copies of what `earlier` holds, which is left as it was.
/// From then on a callback that fails or a loop that runs out of budget is reported once, and the sketch goes on.
pub fn start_live(
    engine: &mut Engine,
    earlier: Option<&Engine>,
    request: FrameRequest,
    should_cancel: ShouldCancel,
) -> Result<()> {
    if faults::take("device-lost-in-trial") {
        engine.context.gpu().lose();
    }
    first_frame(engine, earlier, request, should_cancel)?;
    estimate_slices(engine);
    try_idle_passes(engine, earlier, request.inputs, should_cancel)?;
    engine.renderer.builder.tolerate_errors();
    engine.loop_flags.tolerate_errors();
    engine.stoppage.report_failures();
    engine.renderer.nan_scan.iter_mut().for_each(NanScan::resume);
    Ok(())
}

fn new_passes(engine: &Engine, earlier: Option<&Engine>) -> Vec<usize> {
    engine.sketch().new_passes(earlier.map(|earlier| &**earlier.sketch())).collect()
}

fn first_frame(
    engine: &mut Engine,
    earlier: Option<&Engine>,
    request: FrameRequest,
    should_cancel: ShouldCancel,
) -> Result<()> {
    let sketch = engine.sketch().clone();
    let warnings = validate(&sketch, request.inputs, engine.window())?;
    engine.notices.extend(sketch.warnings.iter().cloned().chain(warnings).map(Notice::Problem));
    let mut new = new_passes(engine, earlier).into_iter();
    if let Some(pass) = new.find(|&pass| sketch.flow.passes[pass].is_draw() && prints(&sketch, pass)) {
        let name = &sketch.plan.passes[pass].name;
        engine.notices.push(Notice::Note(format!("`{name}` prints for the pixel that is clicked or given to `probe`")));
    }
    let mut commands = engine.context.gpu().commands()?;
    let renderer = &mut engine.renderer;
    for learner in &mut engine.learners {
        // A learner that has been given another fit already keeps that.
        if learner.starting_fit.is_some() && learner.state.step() == 0 {
            learner.reset(&mut commands, renderer)?;
        }
    }
    allocate::scenes(&mut renderer.store, &mut commands, &sketch.plan, &sketch.flow)?;
    if let Some(earlier) = earlier {
        renderer.store.inherit(&mut commands, &earlier.renderer.store)?;
    }
    renderer.render(&mut commands, request.inputs, Mode::Hold, request.wanted, request.preview)?;
    for pass in new_passes(engine, earlier) {
        try_hooks(engine, &mut commands, pass)?;
    }
    finish(engine, commands, should_cancel)
}

/// Nothing trains in a trial, so a learner's own code is called by itself.
fn try_hooks(engine: &Engine, commands: &mut Commands, pass: usize) -> Result<()> {
    let loaded = &engine.sketch().passes[pass];
    let hooks = loaded.network().and_then(|network| network.learner.as_ref()?.hooks.as_ref());
    let may_hang = loaded.code().is_some_and(|code| code.is_risky || !code.loops.is_empty());
    let Some(hooks) = hooks.filter(|_| may_hang) else { return Ok(()) };
    let gpu = engine.context.gpu();
    let sums = gpu.buffer(Hooks::TRIAL_BYTES)?;
    let flags = engine.loop_flags.buffer.as_ref().unwrap_or(&sums);
    let layout = Layout { descriptors: vec![Descriptor::Storage; 2], push_bytes: 0 };
    let pipeline = gpu.compute_pipeline(&hooks.trial_kernel, &layout)?;
    let bindings = commands.bind(&pipeline, &[&sums, flags].map(Binding::Buffer))?;
    commands.dispatch(&bindings, &[], [1; 3]);
    Ok(())
}

/// Runs, on copies, the new kernels and passes with loops that the first frame had no need of, so that a fault or an
/// endless loop fails the load even in a simulation that is paused or a picture that is not in view.
fn try_idle_passes(
    engine: &mut Engine,
    earlier: Option<&Engine>,
    inputs: &FrameInputs,
    should_cancel: ShouldCancel,
) -> Result<()> {
    let sketch = engine.sketch().clone();
    let is_idle = |&pass: &usize| {
        let may_fail = sketch.is_guarded(pass) || sketch.flow.passes[pass].is_cuda;
        may_fail && sketch.passes[pass].network().is_none() && engine.renderer.runs[pass] == 0
    };
    let idle = new_passes(engine, earlier).into_iter().filter(is_idle);
    let wanted: Vec<Resource> = idle.flat_map(|pass| sketch.flow.passes[pass].writes.clone()).collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let mut commands = engine.context.gpu().commands()?;
    let renderer = &mut engine.renderer;
    let store = renderer.store.clone();
    let extents = renderer.extents.clone();
    for resource in store.resources() {
        if !matches!(resource, Resource::Scene(_) | Resource::Weights(_) | Resource::Scaling(_) | Resource::Flags) {
            renderer.store.detach(&mut commands, resource)?;
        }
    }
    renderer.render(&mut commands, inputs, Mode::Advance, &wanted, None)?;
    renderer.store = store;
    renderer.extents = extents;
    finish(engine, commands, should_cancel)
}

fn finish(engine: &mut Engine, mut commands: Commands, should_cancel: ShouldCancel) -> Result<()> {
    let readings = engine.collect(&mut commands)?;
    let submission = commands.submit()?;
    let began = Instant::now();
    let mut is_cancelled = false;
    while !submission.wait_for(POLL)? {
        is_cancelled = is_cancelled || began.elapsed() > GRACE && should_cancel();
        if is_cancelled && engine.context.tuning().can_interrupt {
            engine.loop_flags.raise();
        }
    }
    if is_cancelled {
        bail!("the first frame was still running after {:.1} s, and was given up", began.elapsed().as_secs_f64());
    }
    engine.timings = submission.timings();
    engine.check(readings, &submission.timings())
}

/// Where the first frame rendered a teacher, no slice of it takes much longer than that frame did.
fn estimate_slices(engine: &mut Engine) {
    let seconds = engine.timings.total(|_| true);
    for index in 0..engine.learners.len() {
        if seconds > 0.0 && engine.teacher_renders(&engine.learners[index]) > 0 {
            engine.learners[index].costs.slice_seconds = Some(seconds);
        }
    }
}
