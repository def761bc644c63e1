//! Trains on samples that are on the host already, with or without a device.

use std::time::{Duration, Instant};

use super::driver::Job;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::training::TrainingLoop;
use crate::gpu::Gpu;
use crate::kernel::KernelContext;
use crate::nn::autotune::{Autotuner, Request};
use crate::nn::{Checkpoint, Losses, Progress, Trainer, TrainerDesc, TrainingPlan, cpu};
use crate::plan::Backend;
use crate::samples::{Pool, Samples, TeacherStatistics};

/// The most updates in a round, so that a signal is answered soon and no submission is long.
const MOST_UPDATES: u32 = 500;

enum Place {
    Host(Box<cpu::Trainer>),
    Device { gpu: Gpu, trainer: Box<Trainer>, pool: Pool },
}

pub struct CaptureJob<'a> {
    desc: TrainerDesc,
    samples: &'a Samples,
    place: Place,
    state: TrainingLoop,
    /// The updates between two points of the history. With `None` it gets no points, which saves time.
    scoring_interval: Option<u32>,
    scoring_seconds: f64,
    pub warnings: Vec<Diagnostic>,
}

/// What `auto` takes, if it has chosen or can choose now.
fn autotune(
    kernels: &KernelContext,
    desc: &TrainerDesc,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Option<TrainingPlan>> {
    let device = kernels.gpu.info();
    let request = Request::training(device, &desc.model, &desc.training, false);
    let mut tuned = request.cached(device);
    if tuned.is_none() && device.tuning.autotunes {
        let autotuner = Autotuner::new(kernels.clone());
        let pending = autotuner.start(request, |_, tuned| Ok(tuned));
        if let Some((found, problems)) = pending.recv_timeout(Duration::MAX).transpose()? {
            tuned = Some(found);
            warnings.extend(problems);
        }
    }
    Ok(tuned.and_then(|tuned| tuned.training).map(|(plan, _)| plan))
}

impl<'a> CaptureJob<'a> {
    /// With no `kernels`, the CPU trains.
    pub fn new(
        kernels: Option<&KernelContext>,
        backend: Backend,
        desc: TrainerDesc,
        samples: &'a Samples,
        scoring_interval: Option<u32>,
    ) -> Result<Self> {
        let loss = Some(desc.training.loss);
        let is_picture = samples.scaling.outputs.is_empty();
        let range_warning = TeacherStatistics::of_samples(samples).range_warning(loss).filter(|_| is_picture);
        let mut warnings: Vec<Diagnostic> = range_warning.map(Diagnostic::warning).into_iter().collect();
        let place = match kernels {
            None => Place::Host(Box::new(cpu::Trainer::new(desc.model.clone(), desc.training))),
            Some(kernels) => {
                let tuned = if backend == Backend::Auto && is_picture {
                    autotune(kernels, &desc, &mut warnings)?
                } else {
                    None
                };
                let plan = tuned.map_or_else(|| TrainingPlan::guess(kernels.gpu.info(), backend, &desc), Ok)?;
                let trainer = Box::new(Trainer::on_device(kernels, &desc, plan)?);
                Place::Device { gpu: kernels.gpu.clone(), trainer, pool: Pool::from_samples(&kernels.gpu, samples)? }
            }
        };
        let state = TrainingLoop::new(desc.training, loss, None);
        Ok(Self { desc, samples, place, state, scoring_interval, scoring_seconds: 0.0, warnings })
    }

    pub fn backend(&self) -> Backend {
        match &self.place {
            Place::Host(_) => Backend::Cpu,
            Place::Device { trainer, .. } => trainer.backend(),
        }
    }

    /// The averaged weights, before rounding.
    pub fn weights(&self) -> Result<Vec<f32>> {
        match &self.place {
            Place::Host(trainer) => Ok(trainer.state.average.clone()),
            Place::Device { gpu, trainer, .. } => Ok(trainer.checkpoint(&mut gpu.commands()?)?.average),
        }
    }

    /// Measures the fit as it is after its last `updates` updates. `None` where no sample is usable.
    pub fn score(&mut self, updates: u32) -> Result<Option<Losses>> {
        let began = Instant::now();
        let losses = cpu::losses(&self.desc.model, &self.desc.model.rounded(&self.weights()?), self.samples);
        let is_known = self.state.history.last().map_or(0, |point| point.step) == self.state.step();
        if let Some(losses) = losses.filter(|_| !is_known) {
            let divergence = self.state.observe(self.state.stretch(updates), losses, true);
            self.warnings.extend(divergence.map(Diagnostic::warning));
        }
        self.scoring_seconds += began.elapsed().as_secs_f64();
        Ok(losses)
    }
}

impl Job for CaptureJob<'_> {
    fn state(&self) -> &TrainingLoop {
        &self.state
    }

    fn state_mut(&mut self) -> &mut TrainingLoop {
        &mut self.state
    }

    fn reset(&mut self) -> Result<()> {
        let seeded = Checkpoint::seeded(&self.desc.model, &self.desc.training);
        self.state.restart(Progress::default(), Vec::new());
        self.scoring_seconds = 0.0;
        match &mut self.place {
            Place::Host(trainer) => trainer.state = seeded,
            Place::Device { gpu, trainer, .. } => {
                let mut commands = gpu.commands()?;
                trainer.restore(&mut commands, &seeded)?;
                commands.finish()?;
            }
        }
        Ok(())
    }

    fn start_count(&mut self, count: u64) {
        self.state.set_count(Some(count));
    }

    fn round(&mut self) -> Result<()> {
        let most = self.scoring_interval.unwrap_or(u32::MAX).min(MOST_UPDATES);
        let Some(run) = self.state.next_run(self.desc.training.batch, self.samples.shape.slices, most) else {
            return Ok(());
        };
        match &mut self.place {
            Place::Host(trainer) => trainer.run(self.samples, &run),
            Place::Device { gpu, trainer, pool } => {
                let mut commands = gpu.commands()?;
                trainer.update(&mut commands, pool, &run)?;
                commands.finish()?;
            }
        }
        if self.scoring_interval.is_some() {
            self.score(run.count)?;
        }
        Ok(())
    }

    fn drain(&mut self) -> Result<()> {
        Ok(())
    }

    fn scoring_seconds(&self) -> f64 {
        self.scoring_seconds
    }
}
