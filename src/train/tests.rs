//! Holds every back end to the CPU twin. `coopvec` runs through its stand-in where the device lacks it.

use super::*;
use crate::gpu::{self, ImageFormat, Vectors};
use crate::network::twin::tests::{case, combinations, lively_weights, random_samples};
use crate::network::{Point, Progress, Samples, published, twin};
use crate::plan::limits::DeviceLimits;
use crate::plan::{Activation, Architecture, Choices, Format, Loss, Recipe};

const IN_HALVES: [Backend; 2] = [Backend::Coopmat, Backend::Coopvec];

fn workshop(minimum_limits: bool) -> Option<Workshop> {
    let gpu = gpu::for_tests_with(|device| {
        device.vectors.get_or_insert(Vectors::STAND_IN);
        if minimum_limits {
            device.limits = DeviceLimits::GUARANTEED;
        }
    });
    gpu.map(|gpu| Workshop { gpu, compiler: Compiler::start() })
}

/// Those of `backends` that can run `network` here. In CI, only the older driver may lack `coopmat`.
fn able(workshop: &Workshop, backends: &[Backend], network: &Network) -> Vec<Backend> {
    let device = workshop.gpu.info();
    if backends.contains(&Backend::Coopmat) && device.matrices.is_none() {
        let excused =
            std::env::var_os("CI").is_none() || std::env::var("PUPIL_TEST_DRIVER").is_ok_and(|is| is == "old");
        assert!(excused, "CI must have cooperative matrices");
        let _ = std::io::Write::write_all(&mut std::io::stderr(), b"\nSKIPPED for coopmat, which this driver lacks\n");
    }
    backends.iter().copied().filter(|&backend| cooperative::obstacle(device, backend, network).is_none()).collect()
}

/// The error allowed, as a share of the largest value.
fn tolerance(backend: Backend) -> f32 {
    if IN_HALVES.contains(&backend) { 1e-2 } else { 1e-3 }
}

fn largest(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |most, value| most.max(value.abs()))
}

fn assert_close(what: &str, found: &[f32], wanted: &[f32], share: f32) {
    let allowed = share * largest(wanted);
    assert!(allowed > 0.0 && found.len() == wanted.len(), "{what}: nothing to compare");
    for (at, (found, wanted)) in found.iter().zip(wanted).enumerate() {
        assert!((found - wanted).abs() <= allowed, "{what}[{at}]: {found}, and the twin has {wanted}");
    }
}

/// Leaves out the samples that lie so near a kink of ReLU or L1 that rounding to f16 decides their gradient.
fn avoid_kinks(network: &Network, training: &Training, weights: &[f32], update: &Update, samples: &mut Samples) {
    let (last, hidden) = network.layers.split_last().unwrap();
    let kinked = matches!(network.architecture.activation, Activation::Relu | Activation::LeakyRelu);
    let mut near = Vec::new();
    for layer in hidden.iter().filter(|_| kinked).chain((training.loss == Loss::L1).then_some(last)) {
        let biases = layer.bias()..layer.bias() + layer.outputs;
        let nudged = [-3e-3, 3e-3].map(|nudge| {
            let mut nudged = weights.to_vec();
            nudged[biases.clone()].iter_mut().for_each(|bias| *bias += nudge);
            nudged
        });
        for picked in (0..training.batch).map(|index| samples.pick(update, index)) {
            let [below, above] = [0, 1].map(|side| twin::gradient(network, &nudged[side], training.loss, &[picked]).1);
            let jumps = |at: usize| below[at].abs().max(above[at].abs()) > 50.0 * below[at].abs().min(above[at].abs());
            let turns = |at: usize| layer == last && below[at] * above[at] < 0.0;
            near.extend(biases.clone().any(|at| jumps(at) || turns(at)).then_some(picked.1.xy));
        }
    }
    assert!(2 * near.len() < training.batch as usize, "most samples must stay");
    samples.samples.iter_mut().filter(|sample| near.contains(&sample.xy)).for_each(|sample| sample.weight = 0.0);
}

/// After one update from an empty history, Adam's first moment is the gradient times a known factor.
fn check_first_update(workshop: &Workshop, backends: &[Backend], network: &Network, training: &Training) {
    let (mut samples, mut commands) = (random_samples(network, training), workshop.gpu.commands().unwrap());
    let start = Checkpoint::from_weights(published(&lively_weights(network, training)));
    let (backends, update) =
        (able(workshop, backends, network), Progress::default().advance(training, training.slices));
    if backends.iter().any(|backend| IN_HALVES.contains(backend)) {
        avoid_kinks(network, training, &start.weights, &update, &mut samples);
    }
    let batch: Vec<_> = (0..training.batch).map(|index| samples.pick(&update, index)).collect();
    let (gradient, mut wanted) = (twin::gradient(network, &start.weights, training.loss, &batch).1, start.clone());
    twin::optimize(network, &mut wanted, &gradient, &update);
    let (gradient, pool): (Vec<f32>, _) = (
        gradient.into_iter().map(|slope| slope as f32).collect(),
        Pool::holding(workshop, training, &samples).unwrap(),
    );

    for backend in backends {
        let mut trainer = workshop.trainer(backend, Course::plain(network, training)).unwrap();
        trainer.restore(&mut commands, &start).unwrap();
        trainer.update(&mut commands, &pool, &[update]).unwrap();
        let (found, share) = (trainer.checkpoint(&mut commands).unwrap(), 2.0 * tolerance(backend));
        for section in network.sections() {
            let what = format!("{backend:?} {:?} {:?} {}", network.architecture, training.loss, section.name);
            let part = |values: &[f32]| section.indices.iter().map(|&index| values[index]).collect::<Vec<_>>();
            assert_close(&format!("gradient of {what}"), &part(&found.moments[0]), &part(&wanted.moments[0]), share);
            // A first step is the rate times the gradient's sign, which rounding can flip only where that is tiny.
            let tiny = if IN_HALVES.contains(&backend) { share * largest(&part(&gradient)) } else { 0.0 }.max(1e-4);
            for &index in section.indices.iter().filter(|&&index| gradient[index].abs() > tiny) {
                let near = |found: &[f32], wanted: &[f32]| (found[index] - wanted[index]).abs() < 0.01 * update.rate;
                assert!(near(&found.weights, &wanted.weights), "step of {what}[{index}]");
                assert!(near(&found.average, &wanted.average), "average of {what}[{index}]");
            }
        }
    }
}

fn check_image(workshop: &Workshop, backends: &[Backend], network: &Network, training: &Training) {
    let (weights, size, coordinates) = (lively_weights(network, training), [19, 11], [0.3, -0.5, 0.25, 0.9, -1.0]);
    let pixel = |index: u32| {
        let [r, g, b] =
            twin::infer(network, &weights, &Point::of_pixel([index % size[0], index / size[0]], size, coordinates));
        [r, g, b, 1.0]
    };
    let wanted: Vec<f32> = (0..size[0] * size[1]).flat_map(pixel).collect();
    for backend in able(workshop, backends, network) {
        let picture = workshop.gpu.image(size, ImageFormat::Color(Format::Rgba32f), false, None).unwrap();
        let evaluator = Evaluator::new(workshop, backend, network, &weights, Format::Rgba32f).unwrap();
        let mut commands = workshop.gpu.commands().unwrap();
        evaluator.draw(&mut commands, &picture, size, coordinates).unwrap();
        let copy = commands.read_image(&picture, [0, 0], size).unwrap();
        commands.finish().unwrap();
        assert_close(&format!("image of {backend:?}"), &copy.read(), &wanted, tolerance(backend));
    }
}

/// Lavapipe 22 takes many minutes over the largest network or all the combinations, so it gets a sample of them.
fn compiles_slowly(workshop: &Workshop) -> bool {
    workshop.gpu.info().driver.contains("Mesa 22.")
}

#[test]
fn the_classic_recipe_matches_the_twin() {
    for workshop in [false, true].into_iter().filter_map(workshop) {
        let (network, training) =
            (Network::new(Architecture::classic()), Choices::of(Recipe::Classic).training(&Architecture::classic()));
        check_first_update(&workshop, &[Backend::Portable], &network, &Training { per_slice: 500, ..training });
        check_image(&workshop, &[Backend::Portable], &network, &training);
    }
}

/// Software drivers get kernels of another shape, so these would otherwise never run here.
#[test]
fn the_kernels_for_gpus_match_the_twin() {
    let gpu = gpu::for_tests_with(|device| (device.software, device.limits) = (false, DeviceLimits::GUARANTEED));
    let Some(workshop) = gpu.map(|gpu| Workshop { gpu, compiler: Compiler::start() }) else { return };
    for (network, training) in [case(Architecture::classic(), Loss::L2), combinations().swap_remove(54)] {
        check_first_update(&workshop, &[Backend::Portable], &network, &training);
        check_image(&workshop, &[Backend::Portable], &network, &training);
    }
}

#[test]
fn every_combination_matches_the_twin() {
    let Some(workshop) = workshop(true) else { return };
    let every = if compiles_slowly(&workshop) { 13 } else { 1 };
    for (n, (network, training)) in combinations().iter().enumerate().step_by(every) {
        check_first_update(&workshop, &[Backend::Portable, Backend::Cpu], network, training);
        if n % 3 == 0 {
            check_image(&workshop, &[Backend::Portable], network, training);
        }
    }
}

/// With the networks of `check` and the largest one, these cover each activation and loss.
#[test]
fn some_combinations_match_the_twin_in_f16() {
    let Some(workshop) = workshop(true) else { return };
    for (network, training) in [4, 23, 26].map(|n| combinations().swap_remove(n)) {
        check_first_update(&workshop, &IN_HALVES, &network, &training);
    }
}

#[test]
#[ignore = "a software driver compiles these for minutes; run it after a change to the f16 kernels"]
fn every_combination_matches_the_twin_in_f16() {
    let Some(workshop) = workshop(true) else { return };
    let widest = Architecture { hidden: vec![128, 128], activation: Activation::Silu, ..Architecture::classic() };
    for (network, training) in combinations().into_iter().chain([case(widest, Loss::L2)]) {
        check_first_update(&workshop, &IN_HALVES, &network, &training);
        check_image(&workshop, &IN_HALVES, &network, &training);
    }
}

fn check_the_largest_network(backend: Backend) {
    let Some(workshop) = workshop(true) else { return };
    let largest = Architecture {
        hidden: if compiles_slowly(&workshop) { vec![36] } else { vec![128; 6] },
        activation: Activation::Silu,
        ..Choices::of(Recipe::Fine).architecture(4)
    };
    let (network, training) = case(largest, Loss::L2);
    check_first_update(&workshop, &[backend], &network, &training);
    check_image(&workshop, &[backend], &network, &training);
}

#[test]
fn the_largest_network_matches_the_twin_on_portable() {
    check_the_largest_network(Backend::Portable);
}

/// Its tile is too wide for shared memory.
#[test]
fn the_largest_network_matches_the_twin_on_coopmat() {
    check_the_largest_network(Backend::Coopmat);
}

#[test]
fn a_batch_of_several_dispatches_matches_the_twin() {
    let Some(workshop) = workshop(true) else { return };
    let small = Architecture { hidden: vec![16], activation: Activation::Silu, ..Architecture::classic() };
    let (network, training) = case(small, Loss::L2);
    let all = [Backend::Portable, Backend::Coopmat, Backend::Coopvec];
    check_first_update(&workshop, &all, &network, &Training { batch: 40_000, ..training });
}

#[test]
fn published_weights_are_rounded_as_f16_is() {
    let Some(workshop) = workshop(true) else { return };
    let (network, training) = case(Architecture::classic(), Loss::L2);
    let weights: Vec<f32> = lively_weights(&network, &training)
        .iter()
        .zip(0..)
        .map(|(weight, n)| weight * 4_f32.powi(n % 20 - 13))
        .collect();
    let mut trainer = workshop.trainer(Backend::Portable, Course::plain(&network, &training)).unwrap();
    let (buffer, mut commands) =
        (workshop.gpu.buffer(4 * network.len as u64).unwrap(), workshop.gpu.commands().unwrap());
    trainer.restore(&mut commands, &Checkpoint::from_weights(weights.clone())).unwrap();
    trainer.publish(&mut commands, &buffer).unwrap();
    let copy = commands.read_buffer(&buffer, 0..buffer.bytes).unwrap();
    commands.finish().unwrap();
    assert_eq!(copy.read::<f32>(), published(&weights));
}
