//! The size of the tiles that a kernel multiplies.

use crate::gpu::DeviceInfo;

/// What one worker multiplies at a time: M×K times K×N.
#[derive(Clone, Copy)]
pub struct Tile {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// Threads in a worker, and operands in a chunk.
    pub lanes: usize,
    pub chunk: usize,
    pub cooperative: bool,
}

impl Tile {
    pub fn of(device: &DeviceInfo, cooperative: bool) -> Option<Self> {
        if !cooperative {
            return Some(Self { m: 4, n: 4, k: 4, lanes: 1, chunk: 4, cooperative });
        }
        let matrices = device.matrices?;
        let [m, n, k] = matrices.shape.map(|side| side as usize);
        Some(Self { m, n, k, lanes: matrices.subgroup as usize, chunk: 8, cooperative })
    }

    /// Widths are padded to this, since each serves as every side in one product or another.
    pub fn side(&self) -> usize {
        self.m.max(self.n).max(self.k)
    }

    pub fn sum_chunks(&self) -> usize {
        self.m * self.n / 4
    }

    pub fn identity_chunks(&self) -> usize {
        if self.cooperative { self.n * self.n / self.chunk } else { 0 }
    }
}
