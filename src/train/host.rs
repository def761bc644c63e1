//! The `cpu` back end beside a device: samples come back once, and the weights go up each frame.

use std::sync::Arc;

use super::{Course, Pool, Trainer};
use crate::diagnostic::Result;
use crate::gpu::{Buffer, Commands};
use crate::network::{Checkpoint, Sample, Samples, Update, cpu, published};
use crate::plan::Backend;

pub struct Host {
    trainer: cpu::Trainer,
    samples: Samples,
    /// Of each slice, when it was copied.
    versions: Vec<u64>,
}

impl Host {
    pub fn new(course: Course) -> Self {
        Self {
            trainer: cpu::Trainer::new(course.network.clone(), *course.training),
            samples: Samples::default(),
            versions: Vec::new(),
        }
    }

    fn copy_changed_slices(&mut self, commands: &mut Commands, pool: &Pool) -> Result<()> {
        (self.samples.slices, self.samples.per_slice) = (pool.slices.clone(), pool.per_slice());
        let stride = self.samples.stride();
        self.samples.samples.resize(pool.slices.len() * stride, Sample::default());
        self.versions.resize(pool.slices.len(), 0);
        for (slice, (known, &version)) in self.versions.iter_mut().zip(&pool.versions).enumerate() {
            if *known != version {
                self.samples.samples[slice * stride..][..stride].copy_from_slice(&pool.read_slice(commands, slice)?);
                *known = version;
            }
        }
        Ok(())
    }
}

impl Trainer for Host {
    fn backend(&self) -> Backend {
        Backend::Cpu
    }

    fn update(&mut self, commands: &mut Commands, pool: &Pool, updates: &[Update]) -> Result<()> {
        self.copy_changed_slices(commands, pool)?;
        self.trainer.run(&self.samples, updates);
        Ok(())
    }

    fn publish(&self, commands: &mut Commands, buffer: &Arc<Buffer>) -> Result<()> {
        commands.write_buffer(buffer, 0, bytemuck::cast_slice(&published(&self.trainer.state.average)))
    }

    fn restore(&mut self, _: &mut Commands, checkpoint: &Checkpoint) -> Result<()> {
        self.trainer.state = checkpoint.clone();
        Ok(())
    }

    fn checkpoint(&self, _: &mut Commands) -> Result<Checkpoint> {
        Ok(self.trainer.state.clone())
    }

    fn device_bytes(&self) -> u64 {
        0
    }
}
