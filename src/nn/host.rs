//! The `cpu` back end beside a device: samples are read back once, and the weights are uploaded each frame.

use super::{Run, TrainerDesc, cpu};
use crate::diagnostic::Result;
use crate::gpu::Commands;
use crate::samples::{Pool, Samples};

pub(super) struct HostTrainer {
    pub cpu: Box<cpu::Trainer>,
    /// A copy of the pool, with the version of each slice.
    copy: Option<(Samples, Vec<u64>)>,
}

impl HostTrainer {
    pub fn new(desc: &TrainerDesc) -> Self {
        Self { cpu: Box::new(cpu::Trainer::new(desc.model.clone(), desc.training)), copy: None }
    }

    pub fn update(&mut self, commands: &mut Commands, pool: &Pool, run: &Run) -> Result<()> {
        let blank = || (Samples::from_fn(pool.shape, |_, _| {}), vec![0; pool.versions().len()]);
        let (samples, versions) = self.copy.get_or_insert_with(blank);
        for (slice, values) in
            samples.values.chunks_mut(pool.shape.slice_len()).enumerate().take(pool.filled() as usize)
        {
            if versions[slice] != pool.versions()[slice] {
                values.copy_from_slice(&pool.read_slice(commands, slice)?);
                versions[slice] = pool.versions()[slice];
            }
        }
        self.cpu.run(samples, run);
        Ok(())
    }
}
