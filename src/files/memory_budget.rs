//! The host memory that one load may fill with images, meshes and sounds. A small file can decode to gigabytes.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::plan::limits;

#[derive(Default)]
pub struct MemoryBudget(AtomicU64);

impl MemoryBudget {
    pub fn taken(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    /// Counts `bytes` against the limit. Call it before allocating, if the size is known in advance.
    pub fn take(&self, bytes: u64) -> Result<(), String> {
        let add = |taken: u64| taken.checked_add(bytes).filter(|&total| total <= limits::HOST_BYTES);
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).map(drop).map_err(|_| {
            format!("with this, the sketch's data needs more than the limit of {} MiB", limits::HOST_BYTES >> 20)
        })
    }
}
