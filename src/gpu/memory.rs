//! Device memory, counted against its limit.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use ash::vk;
use gpu_allocator::MemoryLocation;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};

use super::device::Device;
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::files::lock;
use crate::plan::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Device,
    Upload,
    Readback,
}

/// A piece of device memory that frees itself.
pub(super) struct Block {
    device: Arc<Device>,
    pub(super) allocation: Mutex<Allocation>,
}

impl Block {
    pub(super) fn new(
        device: &Arc<Device>,
        requirements: vk::MemoryRequirements,
        memory: Memory,
        linear: bool,
    ) -> Result<Self> {
        let mebibytes = requirements.size.div_ceil(1 << 20);
        if device.allocated.load(Ordering::Relaxed) + requirements.size > limits::DEVICE_BYTES {
            bail!("{mebibytes} MiB more would pass the limit of {} MiB of device memory", limits::DEVICE_BYTES >> 20);
        }
        let location = match memory {
            Memory::Device => MemoryLocation::GpuOnly,
            Memory::Upload => MemoryLocation::CpuToGpu,
            Memory::Readback => MemoryLocation::GpuToCpu,
        };
        let wanted = AllocationCreateDesc {
            name: "",
            requirements,
            location,
            linear,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        let allocation = match linear || !super::faults::strikes("out-of-memory") {
            true => lock(&device.allocator).allocate(&wanted),
            false => Err(gpu_allocator::AllocationError::OutOfMemory),
        };
        let allocation = allocation
            .map_err(|why| Diagnostic::error(format!("the device has no room for {mebibytes} MiB more: {why}")))?;
        device.allocated.fetch_add(allocation.size(), Ordering::Relaxed);
        device.allocations.fetch_add(1, Ordering::Relaxed);
        Ok(Self { device: device.clone(), allocation: Mutex::new(allocation) })
    }

    pub(super) fn bytes(&self) -> u64 {
        lock(&self.allocation).size()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let allocation = std::mem::take(&mut *lock(&self.allocation));
        self.device.allocated.fetch_sub(allocation.size(), Ordering::Relaxed);
        let _ = lock(&self.device.allocator).free(allocation);
    }
}
