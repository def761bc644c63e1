//! Checks every kernel against the reference. `coopvec` runs through its stand-in where the device lacks it.

use super::reference::tests::{case, combinations, general_shapes, random_samples, test_weights, unbiased};
use super::*;
use crate::gpu::{self, DeviceInfo, ImageFormat, Vectors};
use crate::kernel::KernelContext;
use crate::plan::limits::DeviceLimits;
use crate::plan::{Activation, Architecture, Backend, Choices, Format, Loss, Optimizer, Recipe, Training};
use crate::samples::{Draw, Pool, Samples};
use crate::shader::Compiler;

const IN_F16: [Backend; 2] = [Backend::Coopmat, Backend::Coopvec];
const ON_DEVICE: [Backend; 3] = [Backend::Portable, Backend::Coopmat, Backend::Coopvec];

pub(super) fn context_with(change: impl FnOnce(&mut DeviceInfo)) -> Option<KernelContext> {
    let gpu = gpu::for_tests_with(|device| {
        device.vectors.get_or_insert(Vectors::STAND_IN);
        change(device);
    });
    gpu.map(|gpu| KernelContext { gpu, compiler: Compiler::start() })
}

fn with_minimum_limits() -> Option<KernelContext> {
    context_with(|device| device.limits = DeviceLimits::GUARANTEED)
}

/// A context with the kernels that a GPU gets, whatever the driver.
fn as_a_gpu(change: impl FnOnce(&mut DeviceInfo)) -> Option<KernelContext> {
    context_with(|device| {
        device.tuning = device.tuning.with_gpu_kernels();
        change(device);
    })
}

/// Those of `backends` that the device has. In CI, only the older driver may lack `coopmat`.
fn available_backends(context: &KernelContext, backends: &[Backend]) -> Vec<Backend> {
    let offered = offered(context.gpu.info());
    if backends.contains(&Backend::Coopmat) && !offered.contains(&Backend::Coopmat) {
        let excused =
            std::env::var_os("CI").is_none() || std::env::var("PUPIL_TEST_DRIVER").is_ok_and(|is| is == "old");
        assert!(excused, "CI must have cooperative matrices");
        let _ = std::io::Write::write_all(&mut std::io::stderr(), b"\nSKIPPED for coopmat, which this driver lacks\n");
    }
    backends.iter().copied().filter(|backend| offered.contains(backend)).collect()
}

/// Lavapipe 22 takes many minutes over the largest network or all the combinations, so it gets a sample of them.
fn compiles_slowly(context: &KernelContext) -> bool {
    context.gpu.info().driver.contains("Mesa 22.")
}

/// The error allowed, as a share of the largest value.
fn tolerance(backend: Backend) -> f32 {
    if IN_F16.contains(&backend) { 1e-2 } else { 1e-3 }
}

fn largest(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |most, value| most.max(value.abs()))
}

fn assert_close(what: &str, found: &[f32], wanted: &[f32], share: f32) {
    let allowed = share * largest(wanted);
    assert!(allowed > 0.0 && found.len() == wanted.len(), "{what}: nothing to compare");
    for (at, (found, wanted)) in found.iter().zip(wanted).enumerate() {
        assert!((found - wanted).abs() <= allowed, "{what}[{at}]: {found}, and the reference has {wanted}");
    }
}

/// Leaves out the samples that lie so near a kink of ReLU or L1 that rounding to f16 decides their gradient.
fn avoid_kinks(model: &Model, training: &Training, weights: &[f32], draw: &Draw, samples: &mut Samples) {
    let (last, hidden) = model.layers.split_last().unwrap();
    let kinked = matches!(model.desc.activation, Activation::Relu | Activation::LeakyRelu);
    let mut near = Vec::new();
    for layer in hidden.iter().filter(|_| kinked).chain((training.loss == Loss::L1).then_some(last)) {
        let biases = layer.bias()..layer.bias() + layer.outputs;
        let nudged = [-3e-3, 3e-3].map(|nudge| {
            let mut nudged = weights.to_vec();
            nudged[biases.clone()].iter_mut().for_each(|bias| *bias += nudge);
            nudged
        });
        for row in (0..training.batch).map(|index| samples.pick(draw, index)) {
            let [below, above] =
                nudged.each_ref().map(|side| reference::gradient(model, side, training.loss, &[row]).1);
            let jumps = |at: usize| below[at].abs().max(above[at].abs()) > 50.0 * below[at].abs().min(above[at].abs());
            let turns = |at: usize| layer == last && below[at] * above[at] < 0.0;
            if biases.clone().any(|at| jumps(at) || turns(at)) {
                near.push(row.inputs[0]);
            }
        }
    }
    assert!(2 * near.len() < training.batch as usize, "most samples must stay");
    let row_len = samples.shape.row_len();
    samples.values.chunks_mut(row_len).filter(|row| near.contains(&row[0])).for_each(|row| row[row_len - 1] = 0.0);
}

/// The best guess of each of `backends`.
fn guesses(context: &KernelContext, backends: &[Backend], model: &Model, training: &Training) -> Vec<TrainingPlan> {
    let guess =
        |backend| TrainingPlan::guess(context.gpu.info(), backend, &TrainerDesc::plain(model, training)).unwrap();
    available_backends(context, backends).into_iter().map(guess).collect()
}

/// Every kernel of `backends` that autotuning would try at any batch. Three partials make each workgroup loop.
fn candidates(context: &KernelContext, backends: &[Backend], model: &Model, training: &Training) -> Vec<TrainingPlan> {
    let mut plans = Vec::new();
    for backend in available_backends(context, backends) {
        let offers = [256, 4096, 1 << 18].map(|batch| Kernel::for_training(context.gpu.info(), backend, model, batch));
        for kernel in offers.into_iter().flat_map(Result::unwrap) {
            let plan = TrainingPlan { kernel, batch: training.batch, partials: 3 };
            if !plans.contains(&plan) {
                plans.push(plan);
            }
        }
    }
    plans
}

fn trained(
    context: &KernelContext,
    desc: &TrainerDesc,
    plan: TrainingPlan,
    start: &Checkpoint,
    samples: &Samples,
    runs: &[Run],
) -> Checkpoint {
    let pool = Pool::from_samples(&context.gpu, samples).unwrap();
    let mut trainer = Trainer::on_device(context, desc, plan).unwrap();
    let mut commands = context.gpu.commands().unwrap();
    trainer.restore(&mut commands, start).unwrap();
    runs.iter().for_each(|run| trainer.update(&mut commands, &pool, run).unwrap());
    trainer.checkpoint(&mut commands).unwrap()
}

/// After one update from an empty history, Adam's first moment is the gradient times a known factor.
fn check_first_update(context: &KernelContext, plans: &[TrainingPlan], model: &Model, training: &Training) {
    let mut samples = random_samples(model, training);
    let start = Checkpoint::from_weights(published(&test_weights(model, training)));
    let run = Progress::default().advance(training, training.slices, 1);
    let update = run.update(0);
    if plans.iter().any(|plan| IN_F16.contains(&plan.kernel.backend())) {
        avoid_kinks(model, training, &start.weights, &update.draw, &mut samples);
    }
    let batch: Vec<_> = (0..training.batch).map(|index| samples.pick(&update.draw, index)).collect();
    let gradient = reference::gradient(model, &start.weights, training.loss, &batch).1;
    let mut wanted = start.clone();
    reference::optimize(model, &mut wanted, &gradient, &update);
    let gradient: Vec<f32> = gradient.into_iter().map(|value| value as f32).collect();

    for &plan in plans {
        let found = trained(context, &TrainerDesc::plain(model, training), plan, &start, &samples, &[run]);
        let backend = plan.kernel.backend();
        let share = 2.0 * tolerance(backend);
        for section in model.sections() {
            let what = format!("{} {:?} {:?} {}", plan.kernel, model.desc, training.loss, section.name);
            let part = |values: &[f32]| section.indices.iter().map(|&index| values[index]).collect::<Vec<_>>();
            assert_close(&format!("gradient of {what}"), &part(&found.moments[0]), &part(&wanted.moments[0]), share);
            // A first step is the rate times the gradient's sign, which rounding can flip only where that is tiny.
            let tiny = if IN_F16.contains(&backend) { share * largest(&part(&gradient)) } else { 0.0 }.max(1e-4);
            for &index in section.indices.iter().filter(|&&index| gradient[index].abs() > tiny) {
                let near = |found: &[f32], wanted: &[f32]| (found[index] - wanted[index]).abs() < 0.01 * update.rate;
                assert!(near(&found.weights, &wanted.weights), "step of {what}[{index}]");
                assert!(near(&found.average, &wanted.average), "average of {what}[{index}]");
            }
        }
    }
}

/// Checks the picture and the losses of the first `most` kernels of each of `backends`.
fn check_inference(context: &KernelContext, backends: &[Backend], most: usize, model: &Model, training: &Training) {
    let gpu = &context.gpu;
    let size = [139, 11];
    let weights = published(&test_weights(model, training));
    let others: Vec<f32> = (2..model.desc.inputs).map(|n| (n as f32 * 0.618).fract() * 2.0 - 1.0).collect();
    let pixel = |index: u32| {
        let at = [index % size[0], index / size[0]];
        let centre = [0, 1].map(|axis| (2 * at[axis] + 1) as f32 / size[axis] as f32 - 1.0);
        let outputs = reference::infer(model, &weights, &[&centre[..], &others].concat());
        [0, 1, 2, 3].map(|n| outputs.get(n).copied().unwrap_or(f32::from(n == 3)))
    };
    let wanted: Vec<f32> = (0..size[0] * size[1]).flat_map(pixel).collect();
    let samples = random_samples(model, training);
    let pool = Pool::from_samples(gpu, &samples).unwrap();
    let losses = cpu::losses(model, &weights, &samples).unwrap();
    let flat = gpu.buffer_with(bytemuck::cast_slice(&weights)).unwrap();
    let source = WeightSource { model, flat: &flat, weights: &weights };
    let kernels = |backend| Kernel::for_inference(gpu.info(), backend, model).unwrap().into_iter().take(most);
    for kernel in available_backends(context, backends).into_iter().flat_map(kernels) {
        let picture = gpu.image(size, ImageFormat::Color(Format::Rgba32f), false, None).unwrap();
        let mut commands = gpu.commands().unwrap();
        Painter::new(context, kernel, &source, Format::Rgba32f)
            .unwrap()
            .draw(&mut commands, &picture, size, &others)
            .unwrap();
        let copy = commands.read_image(&picture, [0, 0], size).unwrap();
        // A scorer packs its weights on the device, so these zeros must not show.
        let scorer = Scorer::new(context, kernel, &WeightSource { weights: &vec![0.0; model.len], ..source }).unwrap();
        let errors = scorer.score(&mut commands, &pool, u32::MAX).unwrap();
        commands.finish().unwrap();
        let what = format!("{kernel} {:?}", model.desc);
        let share = tolerance(kernel.backend());
        assert_close(&format!("picture of {what}"), &copy.read(), &wanted, share);
        let [found, wanted] =
            [Losses::read(&errors).unwrap(), losses].map(|it| [it.training as f32, it.held_out as f32]);
        assert_close(&format!("losses of {what}"), &found, &wanted, 0.3 * share);
    }
}

fn check_best_guesses(context: &KernelContext, backends: &[Backend], (model, training): &(Model, Training)) {
    check_first_update(context, &guesses(context, backends, model, training), model, training);
    check_inference(context, backends, 1, model, training);
}

fn check_candidates(context: &KernelContext, backends: &[Backend], (model, training): &(Model, Training)) {
    check_first_update(context, &candidates(context, backends, model, training), model, training);
    check_inference(context, backends, usize::MAX, model, training);
}

#[test]
fn the_classic_recipe_matches_the_reference() {
    let training = Training { per_slice: 500, ..Choices::of(Recipe::Classic).training(&Architecture::classic()) };
    for context in [context_with(|_| {}), with_minimum_limits()].into_iter().flatten() {
        check_best_guesses(&context, &[Backend::Portable], &(Model::of_picture(&Architecture::classic()), training));
    }
}

/// Each network gets only one of the losses, since a kernel's loss is independent of its layers.
#[test]
fn every_encoding_with_every_activation_matches_the_reference() {
    let Some(context) = with_minimum_limits() else { return };
    let every = if compiles_slowly(&context) { 7 } else { 1 };
    for (n, with_each_loss) in combinations().chunks(3).enumerate().step_by(every) {
        let (model, training) = &with_each_loss[n % 3];
        check_first_update(&context, &guesses(&context, &[Backend::Portable], model, training), model, training);
        check_inference(&context, &[Backend::Portable], usize::from(n % 3 == 0), model, training);
    }
}

#[test]
fn every_general_shape_matches_the_reference() {
    let Some(context) = with_minimum_limits() else { return };
    let every = if compiles_slowly(&context) { 4 } else { 1 };
    general_shapes().iter().step_by(every).for_each(|shape| check_best_guesses(&context, &ON_DEVICE, shape));
}

#[test]
fn the_unbiased_relative_loss_matches_the_reference() {
    let Some(context) = with_minimum_limits() else { return };
    let (model, training) = unbiased();
    check_first_update(&context, &guesses(&context, &[Backend::Portable], &model, &training), &model, &training);
}

#[test]
fn every_kernel_that_a_gpu_would_try_matches_the_reference() {
    let Some(context) = as_a_gpu(|_| {}) else { return };
    check_candidates(&context, &[Backend::Portable, Backend::Coopmat], &case(&Architecture::classic(), Loss::L2));
}

#[test]
fn a_gpu_with_the_least_limits_and_no_conversions_has_kernels_for_the_general_shapes() {
    let plainest = |device: &mut DeviceInfo| {
        device.limits = DeviceLimits::GUARANTEED;
        device.matrices.iter_mut().for_each(|matrices| matrices.converts = false);
    };
    let Some(context) = as_a_gpu(plainest) else { return };
    let every = if compiles_slowly(&context) { 4 } else { 1 };
    for shape in general_shapes().iter().step_by(every) {
        check_best_guesses(&context, &[Backend::Portable, Backend::Coopmat], shape);
    }
}

#[test]
#[ignore = "a software driver compiles these for many minutes; run it on a GPU after a change to the kernels"]
fn every_kernel_matches_the_reference_on_networks_of_every_kind() {
    let Some(context) = as_a_gpu(|_| {}) else { return };
    let wide = |hidden: Vec<u32>| {
        case(&Architecture { hidden, activation: Activation::Silu, ..Architecture::classic() }, Loss::L2)
    };
    let all: Vec<_> = combinations()
        .into_iter()
        .step_by(7)
        .chain(general_shapes())
        .chain([wide(vec![64; 4]), wide(vec![128; 4])])
        .collect();
    crate::kernel::in_parallel(&all, rayon::current_num_threads(), |case| {
        check_candidates(&KernelContext { compiler: Compiler::start(), ..context.clone() }, &ON_DEVICE, case);
    });
}

fn check_the_largest_network(backend: Backend) {
    let Some(context) = with_minimum_limits() else { return };
    // Further layers take a software driver minutes, and only repeat the same code.
    let depth = if context.gpu.info().tuning.unrolls { 6 } else { 2 };
    let largest = Architecture {
        hidden: if compiles_slowly(&context) { vec![36] } else { vec![128; depth] },
        activation: Activation::Silu,
        ..Choices::of(Recipe::Fine).architecture(4)
    };
    check_best_guesses(&context, &[backend], &case(&largest, Loss::L2));
}

#[test]
fn the_largest_network_matches_the_reference_on_portable() {
    check_the_largest_network(Backend::Portable);
}

#[test]
fn the_largest_network_matches_the_reference_on_coopmat() {
    check_the_largest_network(Backend::Coopmat);
}

/// The first of the grid's levels has nine entries, whose sums pass 2³² in fixed point.
#[test]
fn a_batch_of_several_passes_loses_no_precision() {
    let grid = GridDesc {
        inputs: 0..2,
        levels: 2,
        coarsest: 2,
        finest: 300,
        height: None,
        depth: None,
        table: 1 << 14,
        features: 2,
    };
    let encodings = vec![Encoding::Grid(grid), Encoding::One];
    let desc =
        ModelDesc { encodings, hidden: vec![16], activation: Activation::Silu, ..(&Architecture::classic()).into() };
    let (model, training) = case(desc, Loss::L2);
    let training = Training { batch: 70_000, ..training };
    for (context, backends) in [(context_with(|_| {}), &ON_DEVICE[..]), (as_a_gpu(|_| {}), &ON_DEVICE[..1])] {
        let Some(context) = context else { return };
        check_first_update(&context, &guesses(&context, backends, &model, &training), &model, &training);
    }
}

/// Covers the warm-up, the wind-down and `classic`'s cycle through the slices, in runs of several lengths.
#[test]
fn the_device_follows_the_schedule() {
    let Some(context) = as_a_gpu(|_| {}) else { return };
    let small = Architecture { hidden: vec![16], activation: Activation::Silu, ..Architecture::classic() };
    for recipe in [Recipe::Standard, Recipe::Classic] {
        let (model, training) = case(&small, Loss::L2);
        let training = Training { recipe, rate: 0.01, ..training };
        let samples = random_samples(&model, &training);
        let mut progress = Progress::default();
        progress.plan(Some(30));
        let runs = [1, 17, 12].map(|count| progress.advance(&training, training.slices, count));
        let mut start = Checkpoint::from_weights(test_weights(&model, &training));
        // With no history, a step is the sign of the gradient, which rounding can flip.
        start.moments[1].fill(1e-3);
        let mut wanted = cpu::Trainer::new(model.clone(), training);
        wanted.state = start.clone();
        runs.iter().for_each(|run| wanted.run(&samples, run));
        let mut plans = candidates(&context, &[Backend::Portable, Backend::Coopmat], &model, &training);
        plans.dedup_by_key(|plan| (plan.kernel.backend(), plan.kernel.is_resident()));
        assert_eq!(plans.iter().any(|plan| plan.kernel.is_resident()), context.gpu.info().matrices.is_some());
        let moved = |to: &[f32]| to.iter().zip(&start.weights).map(|(to, from)| to - from).collect::<Vec<_>>();
        for plan in plans {
            let found = trained(&context, &TrainerDesc::plain(&model, &training), plan, &start, &samples, &runs);
            let what = format!("{recipe:?} on {}", plan.kernel);
            let share = 2.0 * tolerance(plan.kernel.backend());
            assert_close(&format!("weights of {what}"), &moved(&found.weights), &moved(&wanted.state.weights), share);
            assert_close(&format!("average of {what}"), &moved(&found.average), &moved(&wanted.state.average), share);
        }
    }
}

/// Runs 40 updates, with a wind-down, on the CPU and on the device's back ends, and compares all that they leave.
fn check_against_the_cpu(model: &Model, training: &Training, start: &Checkpoint) {
    let Some(context) = as_a_gpu(|device| device.limits = DeviceLimits::GUARANTEED) else { return };
    let samples = random_samples(model, training);
    let mut progress = Progress::default();
    progress.plan(Some(40));
    let runs = [1, 22, 17].map(|count| progress.advance(training, training.slices, count));
    let mut wanted = cpu::Trainer::new(model.clone(), *training);
    wanted.state = start.clone();
    runs.iter().for_each(|run| wanted.run(&samples, run));
    let moved = |to: &[f32]| to.iter().zip(&start.weights).map(|(to, from)| to - from).collect::<Vec<_>>();
    for plan in guesses(&context, &[Backend::Portable, Backend::Coopmat], model, training) {
        let found = trained(&context, &TrainerDesc::plain(model, training), plan, start, &samples, &runs);
        let share = 5.0 * tolerance(plan.kernel.backend());
        assert_close(
            &format!("average on {}", plan.kernel),
            &moved(&found.average),
            &moved(&wanted.state.average),
            share,
        );
        let layers = ..model.dense_len;
        assert_close("layers", &moved(&found.weights)[layers], &moved(&wanted.state.weights)[layers], share);
        if let Some(lattice) = model.lattice() {
            assert!(found.weights[model.dense_len..].iter().all(|&entry| entry == lattice.round(entry)));
        }
    }
}

#[test]
fn soap_on_the_device_follows_the_cpu() {
    let desc = ModelDesc { hidden: vec![17, 33], activation: Activation::Silu, ..general_shapes()[0].0.desc.clone() };
    let (model, training) = case(ModelDesc { outputs: 3, ..desc }, Loss::L2);
    let training = Training { optimizer: Optimizer::Soap, rate: 0.003, ..training };
    let mut start = Checkpoint::seeded(&model, &training);
    start.weights = test_weights(&model, &training);
    start.average = start.weights.clone();
    start.moments[1].fill(1e-4);
    // With eigenvalues that are all distinct, rounding cannot choose between bases.
    for side in soap::sides(&model).into_iter().flat_map(|(_, left, right)| [left, right]) {
        (0..side.size)
            .for_each(|n| start.preconditioner[side.at + n * (side.size + 1)] = 0.1 * 0.85_f32.powi(n as i32));
    }
    check_against_the_cpu(&model, &training, &start);
}

#[test]
fn a_quantized_grid_on_the_device_follows_the_cpu() {
    let (model, training) = case(ModelDesc { bits: 4, ..general_shapes()[4].0.desc.clone() }, Loss::L2);
    let training = Training { rate: 0.01, ..training };
    let mut start = Checkpoint::from_weights(test_weights(&model, &training));
    start.moments[1].fill(1e-3);
    check_against_the_cpu(&model, &training, &start);
}

#[test]
fn soap_keeps_its_bases_orthonormal_and_beats_adam() {
    let (model, training) =
        case(ModelDesc { activation: Activation::Silu, ..general_shapes()[0].0.desc.clone() }, Loss::L2);
    let shape = crate::samples::PoolShape::new(3, 1, &training);
    let samples = Samples::from_fn(shape, |n, row| {
        let [x, y] = [0, 1].map(|axis| crate::samples::signed_noise(2 * n as u32 + axis));
        // The third input is constant, which leaves a mean without full rank.
        row.copy_from_slice(&[x, y, 0.0, (3.0 * x * y).sin(), 1.0]);
    });
    let train = |optimizer| {
        let training = Training { optimizer, rate: 0.02, ..training };
        let mut trainer = cpu::Trainer::new(model.clone(), training);
        let mut progress = Progress::default();
        progress.plan(Some(600));
        trainer.run(&samples, &progress.advance(&training, training.slices, 600));
        (cpu::losses(&model, &trainer.state.average, &samples).unwrap().held_out, trainer.state.preconditioner)
    };
    let (adam, _) = train(Optimizer::Adam);
    let (soap, state) = train(Optimizer::Soap);
    assert!(soap < adam / 3.0, "{soap} against {adam}");
    for side in soap::sides(&model).into_iter().flat_map(|(_, left, right)| [left, right]) {
        let basis =
            |row: usize, column: usize| state[side.basis_at() + row * side.size + column] + f32::from(row == column);
        for (one, other) in (0..side.size).flat_map(|one| (0..side.size).map(move |other| (one, other))) {
            let product: f32 = (0..side.size).map(|row| basis(row, one) * basis(row, other)).sum();
            assert!((product - f32::from(one == other)).abs() < 1e-4, "{product} at ({one}, {other})");
        }
    }
}

/// Outputs of 20,000 overflow f16 deltas at the first scale, which must fall until the fit moves as in f32.
#[test]
fn f16_kernels_lower_their_scale_for_bright_outputs() {
    let Some(context) = as_a_gpu(|_| {}) else { return };
    let (model, training) = case(&Architecture { hidden: vec![16], ..Architecture::classic() }, Loss::L2);
    let mut samples = random_samples(&model, &training);
    samples.values.chunks_mut(7).for_each(|row| row[3..6].fill(20_000.0));
    let start = Checkpoint::seeded(&model, &training);
    let run = Progress::default().advance(&training, training.slices, 30);
    let mut plans = candidates(&context, &IN_F16, &model, &training);
    plans.dedup_by_key(|plan| (plan.kernel.backend(), plan.kernel.is_resident()));
    for plan in plans {
        let found = trained(&context, &TrainerDesc::plain(&model, &training), plan, &start, &samples, &[run]);
        // The gradient of an output's bias is far beyond the clip, at −10.
        assert_close(&plan.kernel.to_string(), &found.moments[0][model.layers[1].bias()..][..3], &[-10.0; 3], 0.02);
    }
}

#[test]
fn published_weights_are_rounded_as_f16_is() {
    let Some(context) = with_minimum_limits() else { return };
    let (model, training) = case(&Architecture::classic(), Loss::L2);
    let scaled =
        test_weights(&model, &training).into_iter().zip(0..).map(|(weight, n)| weight * 4_f32.powi(n % 20 - 13));
    let weights: Vec<f32> = scaled.collect();
    let plan = guesses(&context, &[Backend::Portable], &model, &training)[0];
    let mut trainer = Trainer::on_device(&context, &TrainerDesc::plain(&model, &training), plan).unwrap();
    let buffer = context.gpu.buffer(4 * model.len as u64).unwrap();
    let mut commands = context.gpu.commands().unwrap();
    trainer.restore(&mut commands, &Checkpoint::from_weights(weights.clone())).unwrap();
    trainer.publish(&mut commands, &buffer).unwrap();
    let copy = commands.read_buffer(&buffer, 0..buffer.bytes).unwrap();
    commands.finish().unwrap();
    assert_eq!(copy.read::<f32>(), published(&weights));
}
