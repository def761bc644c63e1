//! Rows on the device. They outlive what they were taken from, so a teacher need not run again.

use std::sync::Arc;

use super::{PoolShape, Samples};
use crate::diagnostic::Result;
use crate::gpu::{Buffer, Commands, Gpu};

pub struct Pool {
    pub shape: PoolShape,
    pub rows: Arc<Buffer>,
    /// Counts the changes to each slice; 0 while it is empty. Slices are first filled in order.
    versions: Vec<u64>,
}

impl Pool {
    /// `storage` gives a buffer of that many bytes, which may be one that is already there.
    pub fn new(shape: PoolShape, storage: impl FnOnce(u64) -> Result<Arc<Buffer>>) -> Result<Self> {
        Ok(Self { shape, rows: storage(4 * shape.len() as u64)?, versions: vec![0; shape.slices as usize] })
    }

    pub fn from_samples(gpu: &Gpu, samples: &Samples) -> Result<Self> {
        let rows = gpu.buffer_with(bytemuck::cast_slice(&samples.values))?;
        Ok(Self { shape: samples.shape, rows, versions: vec![1; samples.shape.slices as usize] })
    }

    /// How many slices have rows.
    pub fn filled(&self) -> u32 {
        self.versions.iter().take_while(|&&version| version > 0).count() as u32
    }

    pub fn versions(&self) -> &[u64] {
        &self.versions
    }

    /// A source calls this once it has recorded the commands that write a slice.
    pub fn note_filled(&mut self, slice: usize) {
        self.versions[slice] += 1;
    }

    /// Waits for the device.
    pub fn read_slice(&self, commands: &mut Commands, slice: usize) -> Result<Vec<f32>> {
        let bytes = 4 * self.shape.slice_len() as u64;
        let start = slice as u64 * bytes;
        let copy = commands.read_buffer(&self.rows, start..start + bytes)?;
        commands.flush()?;
        Ok(copy.read())
    }

    /// Waits for the device.
    pub fn read(&self, commands: &mut Commands) -> Result<Samples> {
        let mut values = Vec::with_capacity(self.shape.len());
        for slice in 0..self.versions.len() {
            values.extend(self.read_slice(commands, slice)?);
        }
        Ok(Samples { shape: self.shape, values })
    }
}
