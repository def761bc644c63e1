//! Device memory, counted against its limit.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use ash::vk;
use gpu_allocator::MemoryLocation;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};

use super::device::Device;
use super::{Instance, Tuning, faults};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::files::lock;
use crate::host_memory;
use crate::plan::limits;

/// Smaller allocations come out of blocks that are there already, so the process's limits are not read for them.
const LARGE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    Device,
    /// On the device too, where CUDA can import it.
    Shared,
    Upload,
    Readback,
}

/// The most bytes that Pupil will take on a device: its own limit, or what the device and this process can have.
pub(super) fn capacity(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    kind: vk::PhysicalDeviceType,
    tuning: Tuning,
) -> u64 {
    // The heap that a software driver reports says nothing of what it can allocate.
    if tuning.uses_host_memory {
        let bounds = [host_memory::physical_bytes(), host_memory::address_space_left()];
        return bounds.into_iter().flatten().fold(limits::DEVICE_BYTES, u64::min);
    }
    // SAFETY: a query on a device of this instance.
    let memory = unsafe { instance.raw.get_physical_device_memory_properties(physical) };
    let is_usable = |heap: &&vk::MemoryHeap| {
        kind != vk::PhysicalDeviceType::DISCRETE_GPU || heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL)
    };
    let heaps: u64 = memory.memory_heaps_as_slice().iter().filter(is_usable).map(|heap| heap.size).sum();
    heaps.min(limits::DEVICE_BYTES)
}

/// A driver that runs out of the process's memory can crash, so the room is checked before it is asked.
pub(super) fn check_room(device: &Device, bytes: u64) -> Result<()> {
    let mebibytes = bytes.div_ceil(1 << 20);
    let limits = &device.info.limits;
    if device.allocated.load(Ordering::Relaxed) + bytes > limits.memory_bytes {
        bail!("{mebibytes} MiB more would pass {}", limits.describe_memory());
    }
    let is_checked = device.info.tuning.uses_host_memory && bytes >= LARGE_BYTES;
    if is_checked && host_memory::address_space_left().is_some_and(|left| bytes > left) {
        bail!("this process has no room for {mebibytes} MiB more of device memory; see `ulimit -v` and `ulimit -d`");
    }
    Ok(())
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
        check_room(device, requirements.size)?;
        let location = match memory {
            Memory::Device | Memory::Shared => MemoryLocation::GpuOnly,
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
        let allocation = if !linear && faults::take("out-of-memory") {
            Err(gpu_allocator::AllocationError::OutOfMemory)
        } else {
            lock(&device.allocator).allocate(&wanted)
        };
        let allocation = allocation
            .map_err(|why| Diagnostic::error(format!("the device has no room for {mebibytes} MiB more: {why}")))?;
        device.allocated.fetch_add(allocation.size(), Ordering::Relaxed);
        device.allocations.fetch_add(1, Ordering::Relaxed);
        Ok(Self { device: device.clone(), allocation: Mutex::new(allocation) })
    }

    /// The memory that it is a part of, and its offset there.
    pub(super) fn place(&self) -> (vk::DeviceMemory, u64) {
        let allocation = lock(&self.allocation);
        // SAFETY: callers only bind the memory, at this offset.
        (unsafe { allocation.memory() }, allocation.offset())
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
