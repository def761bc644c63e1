//! Rows on the device. They outlive what they were taken from, so a teacher need not run again.

use std::sync::Arc;

use super::{PoolShape, Samples, Scaling};
use crate::diagnostic::Result;
use crate::gpu::{Buffer, Commands, Gpu};

pub struct Pool {
    pub shape: PoolShape,
    pub rows: Arc<Buffer>,
    /// For each slice, the count of all changes when it was last filled; 0 while it is empty. Slices are first filled in order.
    versions: Vec<u64>,
    changes: u64,
    scaling: Scaling,
    scaling_buffer: Arc<Buffer>,
}

impl Pool {
    /// `rows` has room for the shape, and may still be in another pool's use.
    pub fn new(gpu: &Gpu, shape: PoolShape, rows: Arc<Buffer>, scaling: Scaling) -> Result<Self> {
        let scaling_buffer = gpu.buffer_with(&scaling.bytes())?;
        Ok(Self { shape, rows, versions: vec![0; shape.slices as usize], changes: 1, scaling, scaling_buffer })
    }

    pub fn from_samples(gpu: &Gpu, samples: &Samples) -> Result<Self> {
        let rows = gpu.buffer_with(bytemuck::cast_slice(&samples.values))?;
        let mut pool = Self::new(gpu, samples.shape, rows, samples.scaling.clone())?;
        pool.versions.fill(1);
        Ok(pool)
    }

    /// What the numbers in the rows stand for.
    pub fn scaling(&self) -> &Scaling {
        &self.scaling
    }

    pub fn scaling_buffer(&self) -> &Arc<Buffer> {
        &self.scaling_buffer
    }

    /// Empties the pool, since its rows would now mean something else.
    pub fn rescale(&mut self, commands: &mut Commands, scaling: Scaling) -> Result<()> {
        self.scaling = scaling;
        self.versions.fill(0);
        commands.write_buffer(&self.scaling_buffer, 0, &self.scaling.bytes())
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
        self.changes += 1;
        self.versions[slice] = self.changes;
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
        Ok(Samples { shape: self.shape, values, scaling: self.scaling.clone() })
    }
}
