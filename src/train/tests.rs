//! Holds every back end to the CPU twin.

use super::*;
use crate::gpu::{self, ImageFormat};
use crate::network::twin::tests::{case, combinations, lively_weights, random_samples};
use crate::network::{Point, Progress, published, twin};
use crate::plan::{Activation, Architecture, Choices, Format, Loss, Recipe};

fn workshop(minimum_limits: bool) -> Option<Workshop> {
    gpu::for_tests(minimum_limits).map(|gpu| Workshop { gpu, compiler: Compiler::start() })
}

fn assert_close(what: &str, found: &[f32], wanted: &[f32], share: f32) {
    let allowed = share * wanted.iter().fold(0_f32, |most, value| most.max(value.abs()));
    assert!(allowed > 0.0 && found.len() == wanted.len(), "{what}: nothing to compare");
    for (at, (found, wanted)) in found.iter().zip(wanted).enumerate() {
        assert!((found - wanted).abs() <= allowed, "{what}[{at}]: {found}, and the twin has {wanted}");
    }
}

/// After one update from an empty history, Adam's first moment is the gradient times a known factor.
fn check_first_update(workshop: &Workshop, backend: Backend, network: &Network, training: &Training) {
    let (samples, mut commands) = (random_samples(network, training), workshop.gpu.commands().unwrap());
    let (mut wanted, update) = (
        Checkpoint::from_weights(lively_weights(network, training)),
        Progress::default().advance(training, training.slices),
    );
    let mut trainer = workshop.trainer(backend, Course { network, training, custom: None }).unwrap();
    trainer.restore(&mut commands, &wanted).unwrap();
    trainer.update(&mut commands, &Pool::holding(workshop, training, &samples).unwrap(), &[update]).unwrap();
    let found = trainer.checkpoint(&mut commands).unwrap();

    let batch: Vec<_> = (0..training.batch).map(|index| samples.pick(&update, index)).collect();
    let gradient = twin::gradient(network, &wanted.weights, training.loss, &batch).1;
    twin::optimize(network, &mut wanted, &gradient, &update);
    for section in network.sections() {
        let what = format!("{backend:?} {:?} {:?} {}", network.architecture, training.loss, section.name);
        let part = |values: &[f32]| section.indices.iter().map(|&index| values[index]).collect::<Vec<_>>();
        assert_close(&format!("gradient of {what}"), &part(&found.moments[0]), &part(&wanted.moments[0]), 2e-3);
        // A first step is the rate times the gradient's sign, which rounding can flip only where that is tiny.
        for &index in section.indices.iter().filter(|&&index| gradient[index].abs() > 1e-4) {
            assert!(
                (found.weights[index] - wanted.weights[index]).abs() < 0.01 * update.rate,
                "step of {what}[{index}]"
            );
            assert!(
                (found.average[index] - wanted.average[index]).abs() < 0.01 * update.rate,
                "average of {what}[{index}]"
            );
        }
    }
}

fn check_image(workshop: &Workshop, backend: Backend, network: &Network, training: &Training) {
    let (weights, size, coordinates) = (lively_weights(network, training), [19, 11], [0.3, -0.5, 0.25, 0.9, -1.0]);
    let (picture, mut commands) = (
        workshop.gpu.image(size, ImageFormat::Color(Format::Rgba32f), false, None).unwrap(),
        workshop.gpu.commands().unwrap(),
    );
    Evaluator::new(workshop, backend, network, &weights, Format::Rgba32f)
        .unwrap()
        .draw(&mut commands, &picture, size, coordinates)
        .unwrap();
    let copy = commands.read_image(&picture, [0, 0], size).unwrap();
    commands.finish().unwrap();
    let pixel = |index: u32| {
        let [r, g, b] =
            twin::infer(network, &weights, &Point::of_pixel([index % size[0], index / size[0]], size, coordinates));
        [r, g, b, 1.0]
    };
    assert_close("image", &copy.read(), &(0..size[0] * size[1]).flat_map(pixel).collect::<Vec<_>>(), 1e-3);
}

#[test]
fn the_classic_recipe_matches_the_twin() {
    for workshop in [false, true].into_iter().filter_map(workshop) {
        let (network, training) =
            (Network::new(Architecture::classic()), Choices::of(Recipe::Classic).training(&Architecture::classic()));
        check_first_update(&workshop, Backend::Portable, &network, &Training { per_slice: 500, ..training });
        check_image(&workshop, Backend::Portable, &network, &training);
    }
}

#[test]
fn every_combination_matches_the_twin() {
    let Some(workshop) = workshop(true) else { return };
    for (n, (network, training)) in combinations().iter().enumerate() {
        check_first_update(&workshop, Backend::Portable, network, training);
        check_first_update(&workshop, Backend::Cpu, network, training);
        if n % 3 == 0 {
            check_image(&workshop, Backend::Portable, network, training);
        }
    }
}

#[test]
fn the_largest_network_and_a_batch_of_several_dispatches_match_the_twin() {
    let Some(workshop) = workshop(true) else { return };
    let largest = Architecture {
        hidden: vec![128; 6],
        activation: Activation::Silu,
        ..Choices::of(Recipe::Fine).architecture(4)
    };
    let (network, training) = case(largest, Loss::L2);
    check_first_update(&workshop, Backend::Portable, &network, &training);
    check_image(&workshop, Backend::Portable, &network, &training);
    let (network, training) = case(Architecture::classic(), Loss::L2);
    check_first_update(&workshop, Backend::Portable, &network, &Training { batch: 40_000, ..training });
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
    let mut trainer =
        workshop.trainer(Backend::Portable, Course { network: &network, training: &training, custom: None }).unwrap();
    let (buffer, mut commands) =
        (workshop.gpu.buffer(4 * network.len as u64).unwrap(), workshop.gpu.commands().unwrap());
    trainer.restore(&mut commands, &Checkpoint::from_weights(weights.clone())).unwrap();
    trainer.publish(&mut commands, &buffer).unwrap();
    let copy = commands.read_buffer(&buffer, 0..buffer.bytes).unwrap();
    commands.finish().unwrap();
    assert_eq!(copy.read::<f32>(), published(&weights));
}
