//! Training on samples that are already on the host, with or without a device.

use super::{Course, Pool, Trainer, Workshop};
use crate::diagnostic::Result;
use crate::gpu::Gpu;
use crate::network::{Samples, Update, cpu};
use crate::plan::Backend;

pub enum Offline<'a> {
    Host(Box<cpu::Trainer>, &'a Samples),
    Device(Gpu, Box<dyn Trainer>, Pool),
}

impl<'a> Offline<'a> {
    /// With no workshop, the CPU trains.
    pub fn new(workshop: Option<&Workshop>, backend: Backend, course: Course, samples: &'a Samples) -> Result<Self> {
        let Some(workshop) = workshop else {
            return Ok(Self::Host(Box::new(cpu::Trainer::new(course.network.clone(), *course.training)), samples));
        };
        Ok(Self::Device(
            workshop.gpu.clone(),
            workshop.trainer(backend, course)?,
            Pool::holding(workshop, course.training, samples)?,
        ))
    }

    pub fn backend(&self) -> Backend {
        if let Self::Device(_, trainer, _) = self { trainer.backend() } else { Backend::Cpu }
    }

    /// Tries an update and takes it back, since drivers compile a kernel when it first runs.
    pub fn warm_up(&mut self, update: &Update) -> Result<()> {
        let Self::Device(gpu, trainer, pool) = self else { return Ok(()) };
        let mut commands = gpu.commands()?;
        let before = trainer.checkpoint(&mut commands)?;
        trainer.update(&mut commands, pool, &[*update])?;
        trainer.restore(&mut commands, &before)?;
        commands.finish().map(drop)
    }

    /// Waits until they are done.
    pub fn update(&mut self, updates: &[Update]) -> Result<()> {
        match self {
            Self::Host(trainer, samples) => trainer.run(samples, updates),
            Self::Device(gpu, trainer, pool) => {
                let mut commands = gpu.commands()?;
                trainer.update(&mut commands, pool, updates)?;
                commands.finish()?;
            }
        }
        Ok(())
    }

    pub fn checkpoint(&self) -> Result<crate::network::Checkpoint> {
        match self {
            Self::Host(trainer, _) => Ok(trainer.state.clone()),
            Self::Device(gpu, trainer, _) => trainer.checkpoint(&mut gpu.commands()?),
        }
    }

    /// The averaged weights, before rounding.
    pub fn weights(&self) -> Result<Vec<f32>> {
        self.checkpoint().map(|checkpoint| checkpoint.average)
    }
}
