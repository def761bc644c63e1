//! Misuse that would be undefined behaviour in Vulkan. The validation layers would abort on any that got through.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use super::*;
use crate::kernel::KernelContext;
use crate::plan::Format;
use crate::shader::Compiler;

const RGBA8: ImageFormat = ImageFormat::Color(Format::Rgba8);

fn writer(gpu: &Gpu) -> Arc<Pipeline> {
    let kernels = KernelContext { gpu: gpu.clone(), compiler: Compiler::start() };
    let source = "layout(local_size_x = 1) in; layout(binding = 0) buffer B { uint b; }; void main() { b = 7u; }";
    kernels.pipeline("writer.comp", source, &[Descriptor::Storage], 0).unwrap()
}

#[track_caller]
fn panics<T>(part: &str, misuse: impl FnOnce() -> T) {
    let panic = catch_unwind(AssertUnwindSafe(misuse)).err().expect("the misuse was let through");
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    assert!(message.unwrap().contains(part), "{message:?}");
}

#[test]
fn bindings_end_with_their_submission() {
    let Some(gpu) = for_tests(false) else { return };
    let pipeline = writer(&gpu);
    let buffer = gpu.buffer(4).unwrap();
    let mut commands = gpu.commands().unwrap();
    let bindings = commands.bind(&pipeline, &[Binding::Buffer(&buffer)]).unwrap();
    commands.dispatch(&bindings, &[], [1; 3]);
    commands.flush().unwrap();
    panics("the commands that made them", || commands.dispatch(&bindings, &[], [1; 3]));
    let alike = commands.bind_alike(&pipeline, &bindings).unwrap();
    panics("the commands that made them", || commands.dispatch(&alike, &[], [1; 3]));
}

#[test]
fn a_readback_can_be_read_only_after_the_wait() {
    let Some(gpu) = for_tests(false) else { return };
    let buffer = gpu.buffer_with(&[1, 2, 3, 4]).unwrap();
    let mut commands = gpu.commands().unwrap();
    let copy = commands.read_buffer(&buffer, 0..4).unwrap();
    let submission = commands.submit().unwrap();
    panics("idle readback", || copy.read::<u8>());
    submission.wait().unwrap();
    assert_eq!(copy.read::<u8>(), [1, 2, 3, 4]);
    panics("idle readback", || buffer.read::<u8>());
}

#[test]
fn resources_of_the_wrong_kind_size_or_device_are_refused() {
    let (Some(gpu), Some(other)) = (for_tests(false), for_tests(false)) else { return };
    let image = gpu.image([2, 2], RGBA8, false, None).unwrap();
    let buffer = gpu.buffer(8).unwrap();
    let mut commands = gpu.commands().unwrap();
    let as_buffer = commands.bind(&writer(&gpu), &[Binding::Image(&image, crate::plan::Sampling::EXACT)]);
    assert!(as_buffer.err().unwrap().message.contains("Storage"));
    panics("its own device", || commands.copy_buffer(&other.buffer(8).unwrap(), &buffer));
    panics("two buffers", || commands.copy_buffer(&buffer, &buffer));
    panics("start in its buffer", || commands.fill_buffer(&buffer, 8..12, 0));
    panics("fill their image", || gpu.image([2, 2], RGBA8, false, Some(&[0; 15])));
    panics("lie in its image", || commands.write_image(&image, [4, 1], &[0; 16]));
    panics("lie in its image", || commands.read_image(&image, [u32::MAX, 0], [2, 1]));
    commands.finish().unwrap();
}

#[test]
fn a_flush_inside_a_timed_span_leaves_the_next_commands_untimed() {
    let Some(gpu) = for_tests(false) else { return };
    let mut commands = gpu.commands().unwrap();
    commands.timed(Span::Benchmark, |commands| drop(commands.flush().unwrap()));
    assert_eq!(commands.finish().unwrap().timings(), Timings::default());
}

#[test]
fn a_lost_device_opens_again_only_once_all_of_it_is_released() {
    let Some(gpu) = for_tests(false) else { return };
    let buffer = gpu.buffer(4).unwrap();
    gpu.lose();
    assert!(gpu.commands().unwrap().submit().err().unwrap().is_device_lost());
    let lost = LostDevice::of(&gpu);
    let old_instance = Arc::downgrade(gpu.instance());
    drop(gpu);
    assert!(lost.reopen().err().unwrap().message.contains("still in use"));
    drop(buffer);
    lost.reopen().unwrap().commands().unwrap().finish().unwrap();
    assert_eq!(old_instance.strong_count(), 0);
}

#[test]
fn commands_go_on_after_a_turn_that_the_other_api_never_ends() {
    let Some(gpu) = for_tests(false) else { return };
    let turns = gpu.turns().unwrap();
    let pipeline = writer(&gpu);
    let buffer = gpu.buffer(4).unwrap();
    let mut commands = gpu.commands().unwrap();
    let bindings = commands.bind(&pipeline, &[Binding::Buffer(&buffer)]).unwrap();
    let mut copies = Vec::new();
    for expected in 1..=3 {
        commands.fill_buffer(&buffer, 0..4, 0);
        let outcome = hand_over(&mut commands, &turns, &[], |turn| Err(Diagnostic::error(turn.to_string())));
        assert_eq!(outcome.unwrap_err().message, expected.to_string());
        commands.dispatch(&bindings, &[], [1; 3]);
        copies.push(commands.read_buffer(&buffer, 0..4).unwrap());
    }
    commands.finish().unwrap();
    assert!(copies.iter().all(|copy| copy.read::<u32>() == [7]));
}

#[test]
fn launches_that_were_slow_go_into_submissions_of_their_own() {
    for (time, cuts) in [(Duration::from_nanos(1), 2), (Duration::from_secs(1000), 0)] {
        let Some(gpu) = for_tests_with(|device| device.tuning.submission_time = Some(time)) else { return };
        let pipeline = writer(&gpu);
        let buffer = gpu.buffer(4).unwrap();
        for expected in [0, cuts] {
            let mut commands = gpu.commands().unwrap();
            let bindings = commands.bind(&pipeline, &[Binding::Buffer(&buffer)]).unwrap();
            for _ in 0..3 {
                commands.fill_buffer(&buffer, 0..4, 0);
                commands.dispatch(&bindings, &[], [1; 3]);
            }
            assert_eq!(commands.earlier.len(), expected);
            let copy = commands.read_buffer(&buffer, 0..4).unwrap();
            commands.finish().unwrap();
            assert_eq!(copy.read::<u32>(), [7]);
        }
        assert_eq!(gpu.commands().unwrap().bands(&pipeline, 1, 3).count(), cuts + 1);
    }
}
