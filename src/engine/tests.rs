//! An engine with no session around it.

use std::sync::Arc;
use std::time::Duration;

use super::snapshots::SnapshotsRead;
use super::*;
use crate::gpu::{self, DeviceInfo, Span};
use crate::kernel::KernelContext;
use crate::nn::ShaderTarget;
use crate::plan::{FrameInputs, Resource};
use crate::shader::Compiler;
use crate::sketch::{Loader, Request};

/// A simulation, and a learner whose teacher's pass has the name under which the console lists its training.
const SCRIPT: &str = r#"let total = target("total", #{ size: [8, 36], format: "rgba32f" });
draw(total, #{ fragment: "count.frag", bind: #{ before: total.previous } });
let source = target("source", #{ size: [8, 75] });
draw(source, #{ fragment: "ramp.frag", name: "training learned" });
learn(source, #{ hidden: [16], slices: 2, backend: "portable" });"#;
const COUNT: &str = "uniform sampler2D before; in vec2 uv; out vec4 c; void main() { c = texture(before, uv) + 1.0; }";
const RAMP: &str = "in vec2 uv; out vec4 c; void main() { c = vec4(uv, 0, 1); }";

fn started(frames_in_flight: usize) -> Option<Engine> {
    started_on(|device| device.tuning.frames_in_flight = frames_in_flight)
}

fn started_on(change: impl FnOnce(&mut DeviceInfo)) -> Option<Engine> {
    let gpu = gpu::for_tests_with(change)?;
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("sketch.rhai", SCRIPT), ("count.frag", COUNT), ("ramp.frag", RAMP)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let context = Context::new(KernelContext { gpu, compiler: Compiler::start() });
    let request = Request { path: folder.path().into(), ..Request::default() };
    let sketch = Loader::new(context.kernels.compiler.clone()).load(&request, ShaderTarget::of(context.gpu().info())).0;
    let mut engine = Engine::new(&context, Arc::new(sketch.unwrap()), [8, 8]).unwrap();
    trial::start(&mut engine, FrameRequest::still(&FrameInputs::default(), &[Resource::Target(1)])).unwrap();
    Some(engine)
}

#[test]
fn two_frames_in_flight_give_what_one_gives() {
    let inputs = FrameInputs::default();
    let request = FrameRequest { advance: true, pace: Pace::Fixed, ..FrameRequest::still(&inputs, &[]) };
    let mut results = Vec::new();
    for frames_in_flight in [1, 2] {
        let Some(mut engine) = started(frames_in_flight) else { return };
        let mut most_in_flight = 0;
        for _ in 0..6 {
            engine.submit(request).unwrap();
            most_in_flight = most_in_flight.max(engine.frames_in_flight());
            if engine.is_full() {
                engine.retire_oldest().unwrap();
            }
        }
        assert_eq!(most_in_flight, frames_in_flight);
        let snapshots = SnapshotsRead::start(&engine).unwrap().unwrap().take(&mut engine).unwrap();
        let total = readback::read(&mut engine, Resource::Target(0), &inputs, Some([3, 3])).unwrap();
        assert_eq!((total.rgba().next(), snapshots[0].fit.steps()), (Some([7.0; 4]), 48));
        results.push((snapshots[0].fit.weights.clone(), engine.learners[0].state.history.clone()));
    }
    assert_eq!(results[0], results[1]);
}

#[test]
fn a_pass_is_timed_as_a_pass_whatever_its_name() {
    let Some(engine) = started(1) else { return };
    let spans: Vec<Span> = engine.timings.0.iter().map(|(span, _)| *span).collect();
    assert_eq!(spans, [Span::Pass(0), Span::Pass(1)]);
}

#[test]
fn submissions_that_are_cut_as_short_as_can_be_give_the_same_pictures_and_fit() {
    let inputs = FrameInputs::default();
    let request = FrameRequest { advance: true, pace: Pace::Fixed, ..FrameRequest::still(&inputs, &[]) };
    let mut results = Vec::new();
    for time in [None, Some(Duration::from_nanos(1))] {
        let Some(mut engine) = started_on(|device| device.tuning.submission_time = time) else { return };
        let mut pictures = Vec::new();
        for _ in 0..3 {
            engine.run(request).unwrap();
            for target in [Resource::Target(0), Resource::Target(1), engine.learners[0].output()] {
                pictures.push(Vec::from_iter(readback::read(&mut engine, target, &inputs, None).unwrap().rgba()));
            }
        }
        results.push(pictures);
    }
    assert_eq!(results[0], results[1]);
}

#[test]
fn where_the_devices_clock_stands_still_the_host_times_the_updates() {
    let inputs = FrameInputs::default();
    let request = FrameRequest { advance: true, pace: Pace::Fixed, ..FrameRequest::still(&inputs, &[]) };
    for is_stopped in [false, true] {
        let change = if is_stopped { DeviceInfo::stop_clock } else { |_: &mut DeviceInfo| {} };
        let Some(mut engine) = started_on(change) else { return };
        let updates_within = |engine: &Engine, seconds| {
            let learner = &engine.learners[0];
            learner.costs.updates_within(learner.state.last_batch, seconds)
        };
        engine.run(request).unwrap();
        assert_eq!(engine.learners[0].costs.uses_host_clock, is_stopped);
        assert_eq!(updates_within(&engine, 1e6) == pacing::FIXED_UPDATES, is_stopped);
        engine.run(request).unwrap();
        assert_eq!([0.0, 1e6].map(|seconds| updates_within(&engine, seconds)), [1, 4 * pacing::FIXED_UPDATES]);
    }
}
