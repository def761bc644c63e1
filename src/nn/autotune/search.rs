//! Builds and checks the kernels of each back end, and times them against each other.

use std::time::Instant;

use super::Request;
use super::self_test::{self, SelfTest};
use crate::diagnostic::Result;
use crate::gpu::{Commands, ImageFormat, Span};
use crate::kernel::{KernelContext, in_parallel};
use crate::nn::{Kernel, Painter, Progress, TrainingKernels, TrainingPlan};
use crate::plan::{Backend, Format, Training};

/// All kernels take turns, and the best of each one's rounds counts, since other work shares the device.
const ROUNDS: usize = 5;
/// After this many rounds, kernels slower than `PRUNING_RATIO` times the fastest are dropped.
/// One round is not enough, because the device's clock speed may still be low.
const ROUNDS_BEFORE_PRUNING: usize = 2;
const PRUNING_RATIO: f64 = 2.5;
/// Updates are timed for about this many multiply-adds, which keeps a slow device's submissions short.
const TIMED_WORK: f64 = 2e10;

/// The measurements of a back end whose kernels all passed. Times are in seconds.
#[derive(Clone, Debug, Default)]
pub struct Timings {
    /// The largest relative error in the self-test.
    pub error: f64,
    pub updates: Vec<(TrainingPlan, f64)>,
    pub megapixels: Vec<(Kernel, f64)>,
}

/// The kernels of a back end, which have passed, and their best times so far.
pub struct Candidates {
    trainers: Vec<TrainingKernels>,
    /// In the order of `timings.megapixels`.
    painters: Vec<Painter>,
    pub timings: Timings,
}

pub struct Search<'a> {
    pub context: &'a KernelContext,
    pub request: &'a Request,
    pub test: &'a SelfTest,
    /// Whether the search has been cancelled, in which case its results are incomplete.
    pub stopped: &'a (dyn Fn() -> bool + Sync),
}

impl Search<'_> {
    /// Builds the kernels in parallel, on up to half of the processor's cores.
    fn build_all<T: Send>(&self, kernels: &[Kernel], build: impl Fn(Kernel) -> Result<T> + Sync) -> Result<Vec<T>> {
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get() / 2);
        let built = in_parallel(kernels, threads, |&kernel| (!(self.stopped)()).then(|| build(kernel)));
        built.into_iter().flatten().collect()
    }

    /// Fails if any kernel of `backend` fails the self-test.
    pub fn candidates(&self, backend: Backend, batches: &[u32]) -> Result<Candidates> {
        let gpu = &self.context.gpu;
        let mut suited = Vec::new();
        for &batch in batches {
            let kernels = self.request.training_kernels(gpu.info(), backend, batch)?;
            suited.extend(kernels.into_iter().map(|kernel| (kernel, batch)));
        }
        let mut distinct: Vec<Kernel> = Vec::new();
        for (kernel, _) in &suited {
            if !distinct.contains(kernel) {
                distinct.push(*kernel);
            }
        }
        let batches_of = |kernel: Kernel| suited.iter().filter(move |pair| pair.0 == kernel).map(|pair| pair.1);
        let mut trainers = self.build_all(&distinct, |kernel| {
            let batch = batches_of(kernel).fold(self_test::BATCH, u32::max);
            let partials = TrainingPlan::partial_counts(kernel).iter().copied().max().unwrap_or(1);
            TrainingKernels::new(self.context, &self.test.desc, TrainingPlan { kernel, batch, partials })
        })?;
        let source = self.test.weight_source();
        let kernels = Kernel::for_inference(gpu.info(), backend, &self.request.model)?;
        let painters =
            self.build_all(&kernels, |kernel| Painter::new(self.context, kernel, &source, Format::Rgba16f))?;

        let mut timings = Timings::default();
        for trainer in trainers.iter_mut().take_while(|_| !(self.stopped)()) {
            timings.error = timings.error.max(self.test.check_training(gpu, trainer)?);
            let kernel = trainer.plan.kernel;
            for batch in batches_of(kernel) {
                for &most in TrainingPlan::partial_counts(kernel) {
                    trainer.plan.partials = most;
                    let untimed = (TrainingPlan { kernel, batch, partials: trainer.partials_for(batch) }, f64::MAX);
                    if !timings.updates.contains(&untimed) {
                        timings.updates.push(untimed);
                    }
                }
            }
        }
        for painter in painters.iter().take_while(|_| !(self.stopped)()) {
            timings.error = timings.error.max(self.test.check_picture(gpu, painter)?);
            timings.megapixels.push((painter.kernel, f64::MAX));
        }
        Ok(Candidates { trainers, painters, timings })
    }

    pub fn time(&self, all: &mut [&mut Candidates]) -> Result<()> {
        let gpu = &self.context.gpu;
        let size = gpu.info().tuning.timed_picture;
        let picture = gpu.image(size, ImageFormat::Color(Format::Rgba16f), false, None)?;
        let megapixels = f64::from(size[0] * size[1]) / 1e6;
        for round in 0..ROUNDS {
            let updates: Vec<_> = all.iter().flat_map(|one| one.timings.updates.clone()).collect();
            let pictures: Vec<_> = all.iter().flat_map(|one| one.timings.megapixels.clone()).collect();
            let should_time =
                |is_far_behind: bool| !(self.stopped)() && (round < ROUNDS_BEFORE_PRUNING || !is_far_behind);
            for Candidates { trainers, painters, timings } in all.iter_mut().map(|one| &mut **one) {
                for (plan, best) in &mut timings.updates {
                    let is_far_behind =
                        updates.iter().any(|(rival, time)| rival.batch == plan.batch && *best > PRUNING_RATIO * time);
                    let trainer = trainers.iter_mut().find(|trainer| trainer.plan.kernel == plan.kernel);
                    if let Some(trainer) = trainer.filter(|_| should_time(is_far_behind)) {
                        trainer.plan.partials = plan.partials;
                        *best = best.min(self.time_update(trainer, plan.batch)?);
                    }
                }
                for (painter, (_, best)) in painters.iter().zip(&mut timings.megapixels) {
                    if should_time(pictures.iter().any(|(_, time)| *best > PRUNING_RATIO * time)) {
                        let seconds = self.seconds(|commands| painter.draw(commands, &picture, size, &[]))?;
                        *best = best.min(seconds / megapixels);
                    }
                }
            }
        }
        Ok(())
    }

    fn time_update(&self, kernels: &TrainingKernels, batch: u32) -> Result<f64> {
        let SelfTest { desc, pool, state, .. } = self.test;
        let work = TIMED_WORK / f64::from(self.context.gpu.info().tuning.timed_work_divisor);
        let count = (work / (3.0 * f64::from(batch) * desc.model.dense_len as f64)).clamp(1.0, 64.0) as u32;
        // The weights barely move, so that every kernel is timed on the same ones.
        let training = Training { batch, rate: 1e-9, ..desc.training };
        let run = Progress::default().advance(&training, pool.shape.slices, count);
        Ok(self.seconds(|commands| kernels.record(commands, state, pool, &run))? / f64::from(count))
    }

    /// Times `work` by the device's clock where it has one, which excludes the wait behind a session's frames.
    fn seconds(&self, work: impl FnOnce(&mut Commands) -> Result<()>) -> Result<f64> {
        let mut commands = self.context.gpu.commands()?;
        commands.timed(Span::Benchmark, work)?;
        let began = Instant::now();
        let on_device = commands.finish()?.timings().of(Span::Benchmark);
        Ok(on_device.unwrap_or_else(|| began.elapsed().as_secs_f64()))
    }
}
