//! Holds every instruction set of this processor to the twin.

use super::*;
use crate::network::twin::tests::{case, combinations, lively_weights, random_samples};
use crate::network::{Progress, twin};
use crate::plan::{Architecture, Choices, Loss, Recipe};

fn assert_close(what: &str, found: &[f32], wanted: &[f32]) {
    let allowed = 1e-4 * wanted.iter().fold(0_f32, |most, value| most.max(value.abs()));
    let worst = found.iter().zip(wanted).map(|(found, wanted)| (found - wanted).abs()).max_by(f32::total_cmp);
    assert!(found.len() == wanted.len() && worst.unwrap() < allowed, "{what}: off by {worst:?}, of {allowed} allowed");
}

/// The second update meets a history, memory that the first has used, and grid entries that it does not touch.
fn check_two_updates(network: &Network, training: &Training) {
    let (samples, mut progress) = (random_samples(network, training), Progress::default());
    let updates = [0; 2].map(|_| progress.advance(training, training.slices));
    let mut start = Checkpoint::from_weights(lively_weights(network, training));
    // With no history, a step is the sign of the gradient, which rounding can flip.
    start.moments[1].fill(1e-3);
    let mut wanted = start.clone();
    for update in &updates {
        let batch: Vec<_> = (0..training.batch).map(|index| samples.pick(update, index)).collect();
        let gradient = twin::gradient(network, &wanted.weights, training.loss, &batch).1;
        twin::optimize(network, &mut wanted, &gradient, update);
    }
    for vectors in Vectors::available() {
        let mut trainer = Trainer { vectors, state: start.clone(), ..Trainer::new(network.clone(), *training) };
        trainer.run(&samples, &updates);
        let (found, what) = (&trainer.state, format!("{} {:?} {:?}", vectors.name(), network.architecture, training));
        for section in network.sections() {
            let part = |state: &Checkpoint| section.indices.iter().map(|&at| state.moments[0][at]).collect::<Vec<_>>();
            assert_close(&format!("{} of {what}", section.name), &part(found), &part(&wanted));
        }
        assert_close(&format!("second moments of {what}"), &found.moments[1], &wanted.moments[1]);
        assert_close(&format!("weights of {what}"), &found.weights, &wanted.weights);
        assert_close(&format!("average of {what}"), &found.average, &wanted.average);
    }
}

#[test]
fn every_combination_trains_as_the_twin_does() {
    for (network, training) in combinations() {
        check_two_updates(&network, &Training { batch: 75, ..training });
    }
}

#[test]
fn every_combination_infers_as_the_twin_does() {
    let point =
        |index: usize| Point::of_pixel([index as u32 % 19, index as u32 / 19], [19, 15], [0.3, -0.5, 0.2, 0.9, -1.0]);
    for (network, training) in combinations().iter().step_by(3) {
        let weights = lively_weights(network, training);
        let pixel = |index| twin::infer(network, &weights, &point(index)).into_iter().chain([1.0]);
        let wanted: Vec<f32> = (0..19 * 15).flat_map(pixel).collect();
        for vectors in Vectors::available() {
            assert_close(vectors.name(), infer(vectors, network, &weights, 19 * 15, point).as_flattened(), &wanted);
        }
    }
}

#[test]
fn batches_of_one_sample_and_of_several_threads_match_the_twin() {
    let (network, training) = case(Choices::of(Recipe::Fine).architecture(0), Loss::L2);
    assert!(Trainer::new(network.clone(), Training { batch: 2100, ..training }).parts.len() > 1);
    for batch in [1, 2100] {
        check_two_updates(&network, &Training { batch, ..training });
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let (network, training) = case(Architecture::classic(), Loss::L2);
    let (training, samples) = (Training { batch: 3500, ..training }, random_samples(&network, &training));
    let train = |threads: usize| {
        let (mut trainer, mut progress) = (Trainer::new(network.clone(), training), Progress::default());
        let updates = [0; 3].map(|_| progress.advance(&training, training.slices));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| trainer.run(&samples, &updates));
        trainer.state
    };
    assert_eq!(train(1), train(3));
}

#[test]
fn a_gradient_that_is_not_finite_moves_nothing() {
    let (network, training) = case(Architecture::classic(), Loss::L2);
    let mut samples = random_samples(&network, &training);
    samples.samples.iter_mut().for_each(|sample| sample.rgb = [f32::NAN, f32::INFINITY, f32::NAN]);
    for vectors in Vectors::available() {
        let mut trainer = Trainer { vectors, ..Trainer::new(network.clone(), training) };
        trainer.update(&samples, &Progress::default().advance(&training, training.slices));
        assert_eq!(trainer.state, Checkpoint::seeded(&network, &training));
    }
}
