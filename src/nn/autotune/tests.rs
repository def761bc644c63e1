use std::time::Duration;

use super::*;
use crate::gpu::{Cache, Matrices, Vectors};
use crate::nn::reference::tests::case;
use crate::nn::tests::context_with;
use crate::plan::{Architecture, Loss};

/// A device with the stand-in for `coopvec` and no `coopmat`, then changed by `change`.
fn context(cache: &tempfile::TempDir, change: impl FnOnce(&mut DeviceInfo)) -> Option<KernelContext> {
    context_with(|device| {
        device.cache = Cache::at(cache.path());
        device.vectors = Some(Vectors::STAND_IN);
        device.matrices = None;
        change(device);
    })
}

fn request(batches: &[u32]) -> Request {
    let (model, training) = case(&Architecture { hidden: vec![16], ..Architecture::classic() }, Loss::L2);
    Request { model, training, batches: batches.into(), allows_resident: true }
}

#[test]
fn the_choice_is_what_passed_and_learns_soonest() {
    let cache = tempfile::tempdir().unwrap();
    let Some(context) = context(&cache, |_| {}) else { return };
    let timings = |kernel, updates: [f64; 2], megapixel| {
        let update = |(batch, seconds)| (TrainingPlan { kernel, batch, partials: 1 }, seconds);
        let updates = [256, 4096].into_iter().zip(updates).map(update).collect();
        Ok(Timings { error: 0.0, updates, megapixels: vec![(kernel, megapixel)] })
    };
    let choice = |batches: &[u32], vectors| {
        let portable = (Backend::Portable, timings(Kernel::PerSample, [1.0, 16.0], 1.0));
        let tuned = request(batches).choose(context.gpu.info(), &Results(vec![portable, (Backend::Coopvec, vectors)]));
        tuned.training.map(|(plan, _)| (plan.kernel, plan.batch, tuned.inference)).unwrap()
    };
    let plain = Kernel::PerSample;
    let vectors = Kernel::Vectors;
    assert_eq!(choice(&[256, 4096], timings(vectors, [0.5, 0.6], 2.0)), (vectors, 4096, plain));
    assert_eq!(choice(&[256], timings(vectors, [0.5, 0.6], 0.5)), (vectors, 256, vectors));
    assert_eq!(choice(&[256, 4096], timings(vectors, [0.95, 15.0], 0.95)), (plain, 256, plain));
    assert_eq!(choice(&[256, 4096], Err("wrong".into())), (plain, 256, plain));
}

#[test]
fn a_choice_outlasts_the_program_for_its_own_network_and_batch() {
    let cache = tempfile::tempdir().unwrap();
    let Some(context) = context(&cache, |device| device.vectors = None) else { return };
    let autotuner = Autotuner::new(context.clone());
    let built = autotuner.start(request(&[64]), |_, tuned| Ok(tuned)).recv_timeout(Duration::MAX);
    let (tuned, warnings) = built.unwrap().unwrap();
    assert!(warnings.is_empty() && tuned.training.is_some_and(|(plan, seconds)| plan.batch == 64 && seconds > 0.0));
    let later = Autotuner::new(context);
    assert_eq!(later.cached(&request(&[64])), Some(tuned));
    let other = Request { model: Model::of_picture(&Architecture::classic()), ..request(&[64]) };
    assert_eq!([request(&[128]), other].map(|request| later.cached(&request)), [None; 2]);
}

#[test]
fn a_search_that_is_stopped_leaves_nothing() {
    let cache = tempfile::tempdir().unwrap();
    let Some(context) = context(&cache, |_| {}) else { return };
    let polls = std::sync::atomic::AtomicUsize::new(0);
    let stopped = || polls.fetch_add(1, std::sync::atomic::Ordering::Relaxed) > 1;
    assert!(request(&[64]).tune(&context, &stopped).unwrap().is_none());
    assert_eq!(std::fs::read_dir(cache.path()).unwrap().count(), 0);
}

#[test]
fn back_ends_that_compute_wrongly_or_have_crashed_are_dropped_with_a_warning() {
    let cache = tempfile::tempdir().unwrap();
    // When the subgroup size is reported too small, `coopmat` leaves half of its rows out.
    let real = crate::gpu::for_tests(false).and_then(|gpu| gpu.info().matrices);
    let misreported = real.map(|real| Matrices { subgroup: real.subgroup / 2, ..real });
    let Some(context) = context(&cache, |device| device.matrices = misreported) else { return };
    context.gpu.info().cache.write(&crash_file(Backend::Coopvec), &[MAX_CRASHES]);
    let (tuned, warnings) = request(&[64]).tune(&context, &|| false).unwrap().unwrap();

    let said =
        |parts: [&str; 2]| warnings.iter().any(|warning| parts.iter().all(|part| warning.message.contains(part)));
    assert!(said(["`coopvec`", "crashed"]), "{warnings:?}");
    assert_eq!(said(["`coopmat`", "self-test"]), real.is_some(), "{warnings:?}");
    assert_eq!([tuned.training.unwrap().0.kernel, tuned.inference].map(Kernel::backend), [Backend::Portable; 2]);
    assert_eq!(request(&[64]).cached(context.gpu.info()), None);
}
