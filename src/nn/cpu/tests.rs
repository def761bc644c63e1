//! Checks every instruction set of this processor against the reference.

use super::*;
use crate::nn::reference::tests::{case, combinations, general_shapes, random_samples, test_weights};
use crate::nn::{Progress, reference};
use crate::plan::{Architecture, Choices, Loss, Recipe};

fn assert_close(what: &str, found: &[f32], wanted: &[f32]) {
    let allowed = 1e-4 * wanted.iter().fold(0_f32, |most, value| most.max(value.abs()));
    let worst = found.iter().zip(wanted).map(|(found, wanted)| (found - wanted).abs()).max_by(f32::total_cmp);
    assert!(found.len() == wanted.len() && worst.unwrap() < allowed, "{what}: off by {worst:?}, of {allowed} allowed");
}

/// A second update also covers non-zero moments, reused working memory, and grid entries that it does not touch.
fn check_two_updates(model: &Model, training: &Training) {
    let samples = random_samples(model, training);
    let mut progress = Progress::default();
    let run = progress.advance(training, training.slices, 2);
    let mut start = Checkpoint::from_weights(test_weights(model, training));
    // With no history, a step is the sign of the gradient, which rounding can flip.
    start.moments[1].fill(1e-3);
    let mut wanted = start.clone();
    for update in &[run.update(0), run.update(1)] {
        let batch: Vec<_> = (0..training.batch).map(|index| samples.pick(&update.draw, index)).collect();
        let gradient = reference::gradient(model, &wanted.weights, training.loss, &batch).1;
        reference::optimize(model, &mut wanted, &gradient, update);
    }
    for vectors in InstructionSet::available() {
        let mut trainer = Trainer { vectors, state: start.clone(), ..Trainer::new(model.clone(), *training) };
        trainer.run(&samples, &run);
        let found = &trainer.state;
        let what = format!("{} {:?} {:?}", vectors.name(), model.desc, training);
        for section in model.sections() {
            let part = |state: &Checkpoint| section.indices.iter().map(|&at| state.moments[0][at]).collect::<Vec<_>>();
            assert_close(&format!("{} of {what}", section.name), &part(found), &part(&wanted));
        }
        assert_close(&format!("second moments of {what}"), &found.moments[1], &wanted.moments[1]);
        assert_close(&format!("weights of {what}"), &found.weights, &wanted.weights);
        assert_close(&format!("average of {what}"), &found.average, &wanted.average);
    }
}

#[test]
fn every_combination_trains_as_the_reference_does() {
    for (model, training) in combinations().into_iter().chain(general_shapes()) {
        check_two_updates(&model, &Training { batch: 75, ..training });
    }
}

#[test]
fn every_combination_infers_as_the_reference_does() {
    let input = |point: usize, n: usize| ((point * 16 + n) as f32 * 0.618).fract() * 2.0 - 1.0;
    for (model, training) in combinations().into_iter().step_by(3).chain(general_shapes()) {
        let weights = test_weights(&model, &training);
        let outputs = |point| reference::infer(&model, &weights, &std::array::from_fn::<_, 16, _>(|n| input(point, n)));
        let wanted: Vec<f32> = (0..285).flat_map(outputs).collect();
        for vectors in InstructionSet::available() {
            let mut found = vec![0.0; wanted.len()];
            infer(vectors, &model, &weights, &mut found, model.desc.outputs, input);
            assert_close(vectors.name(), &found, &wanted);
        }
    }
}

#[test]
fn batches_of_one_sample_and_of_several_threads_match_the_reference() {
    let (model, training) = case(&Choices::of(Recipe::Fine).architecture(0), Loss::L2);
    assert!(Trainer::new(model.clone(), Training { batch: 2100, ..training }).parts.len() > 1);
    for batch in [1, 2100] {
        check_two_updates(&model, &Training { batch, ..training });
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let (model, training) = case(&Architecture::classic(), Loss::L2);
    let samples = random_samples(&model, &training);
    let training = Training { batch: 3500, ..training };
    let train = |threads: usize| {
        let mut trainer = Trainer::new(model.clone(), training);
        let mut progress = Progress::default();
        let run = progress.advance(&training, training.slices, 3);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| trainer.run(&samples, &run));
        trainer.state
    };
    assert_eq!(train(1), train(3));
}

#[test]
fn a_gradient_that_is_not_finite_moves_nothing() {
    let (model, training) = case(&Architecture::classic(), Loss::L2);
    let mut samples = random_samples(&model, &training);
    samples.values.chunks_mut(7).for_each(|row| row[3..6].copy_from_slice(&[f32::NAN, f32::INFINITY, f32::NAN]));
    for vectors in InstructionSet::available() {
        let mut trainer = Trainer { vectors, ..Trainer::new(model.clone(), training) };
        trainer.run(&samples, &Progress::default().advance(&training, training.slices, 1));
        assert_eq!(trainer.state, Checkpoint::seeded(&model, &training));
    }
}
