//! Training on samples that are already on the host, with or without a device.

use std::time::Duration;

use crate::diagnostic::{Diagnostic, Result};
use crate::gpu::Gpu;
use crate::kernel::KernelContext;
use crate::nn::autotune::{Autotuner, Request};
use crate::nn::{Run, Trainer, TrainerDesc, TrainingPlan, cpu};
use crate::plan::Backend;
use crate::samples::{Pool, Samples};

pub enum Offline<'a> {
    Host(Box<cpu::Trainer>, &'a Samples),
    Device(Gpu, Box<Trainer>, Pool),
}

/// What `auto` takes, if it has chosen or can choose now, and what it has to say.
fn autotune(kernels: &KernelContext, desc: &TrainerDesc) -> Result<(Option<TrainingPlan>, Vec<Diagnostic>)> {
    let device = kernels.gpu.info();
    let request = Request::training(device, &desc.model, &desc.training, false);
    let (tuned, warnings) = match request.remembered(device) {
        None if device.tuning.autotunes => {
            let autotuner = Autotuner::new(kernels.clone());
            let pending = autotuner.start(request, |_, tuned| Ok(Some(tuned)));
            pending.take_within(Duration::MAX).transpose()?.unwrap_or_default()
        }
        remembered => (remembered, Vec::new()),
    };
    Ok((tuned.and_then(|tuned| tuned.training).map(|(plan, _)| plan), warnings))
}

impl<'a> Offline<'a> {
    /// With no `kernels`, the CPU trains. Also gives warnings.
    pub fn new(
        kernels: Option<&KernelContext>,
        backend: Backend,
        desc: &TrainerDesc,
        samples: &'a Samples,
    ) -> Result<(Self, Vec<Diagnostic>)> {
        let Some(kernels) = kernels else {
            return Ok((
                Self::Host(Box::new(cpu::Trainer::new(desc.model.clone(), desc.training)), samples),
                Vec::new(),
            ));
        };
        let (tuned, warnings) = if backend == Backend::Auto { autotune(kernels, desc)? } else { (None, Vec::new()) };
        let plan = tuned.map_or_else(|| TrainingPlan::guess(kernels.gpu.info(), backend, desc), Ok)?;
        let trainer = Box::new(Trainer::on_device(kernels, desc, plan)?);
        Ok((Self::Device(kernels.gpu.clone(), trainer, Pool::holding(&kernels.gpu, samples)?), warnings))
    }

    pub fn backend(&self) -> Backend {
        if let Self::Device(_, trainer, _) = self { trainer.backend() } else { Backend::Cpu }
    }

    /// Tries a run and takes it back, since drivers compile a kernel when it first runs.
    pub fn warm_up(&mut self, run: &Run) -> Result<()> {
        let Self::Device(gpu, trainer, pool) = self else { return Ok(()) };
        let mut commands = gpu.commands()?;
        let before = trainer.checkpoint(&mut commands)?;
        trainer.update(&mut commands, pool, run)?;
        trainer.restore(&mut commands, &before)?;
        commands.finish().map(drop)
    }

    /// Waits until it is done.
    pub fn update(&mut self, run: &Run) -> Result<()> {
        match self {
            Self::Host(trainer, samples) => trainer.run(samples, run),
            Self::Device(gpu, trainer, pool) => {
                let mut commands = gpu.commands()?;
                trainer.update(&mut commands, pool, run)?;
                commands.finish()?;
            }
        }
        Ok(())
    }

    /// The averaged weights, before rounding.
    pub fn weights(&self) -> Result<Vec<f32>> {
        match self {
            Self::Host(trainer, _) => Ok(trainer.state.average.clone()),
            Self::Device(gpu, trainer, _) => Ok(trainer.checkpoint(&mut gpu.commands()?)?.average),
        }
    }
}
