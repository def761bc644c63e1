//! Memory that another API on the same card can import.

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::{khr, nvx, vk};

use super::device::Device;
use super::memory::check_room;
use super::{Buffer, DeviceInfo, Doing, Image};
use crate::diagnostic::{Result, bail};

/// What the system passes from one process to another.
#[cfg(unix)]
pub type Handle = std::os::fd::OwnedFd;
#[cfg(windows)]
pub type Handle = std::os::windows::io::OwnedHandle;

#[cfg(unix)]
const EXTENSIONS: [&CStr; 2] = [khr::external_memory_fd::NAME, khr::external_semaphore_fd::NAME];
#[cfg(windows)]
const EXTENSIONS: [&CStr; 2] = [khr::external_memory_win32::NAME, khr::external_semaphore_win32::NAME];

#[cfg(unix)]
pub(super) const MEMORY_HANDLE: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
#[cfg(windows)]
pub(super) const MEMORY_HANDLE: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_WIN32;

#[cfg(unix)]
pub(super) const SEMAPHORE_HANDLE: vk::ExternalSemaphoreHandleTypeFlags =
    vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;
#[cfg(windows)]
pub(super) const SEMAPHORE_HANDLE: vk::ExternalSemaphoreHandleTypeFlags =
    vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_WIN32;

/// Those that launch a CUDA kernel from a command buffer.
const LAUNCH_EXTENSIONS: [&CStr; 2] = [nvx::binary_import::NAME, nvx::image_view_handle::NAME];
const NVIDIA: u32 = 0x10de;

impl DeviceInfo {
    pub fn serving_cuda(mut self, serves_cuda: bool) -> Self {
        self.serves_cuda = serves_cuda;
        self
    }

    pub fn is_nvidia(&self) -> bool {
        self.vendor == NVIDIA
    }

    /// Fails with the reason where CUDA cannot work on this device's memory.
    pub fn check_cuda(&self) -> Result<()> {
        if !self.is_nvidia() {
            bail!("CUDA kernels need an NVIDIA GPU, and the device is {}; `pupil devices` lists the others", self.name);
        }
        if let Some(missing) = EXTENSIONS.iter().find(|name| !self.offers(name)) {
            bail!("the driver lacks {}, so it cannot share memory with CUDA; update it", missing.to_string_lossy());
        }
        if !self.serves_cuda {
            bail!("the device was opened without `--cuda`");
        }
        Ok(())
    }

    /// Whether it has the extensions of a `CudaFunction`.
    pub(super) fn launches_cuda(&self) -> bool {
        self.check_cuda().is_ok() && LAUNCH_EXTENSIONS.iter().all(|name| self.offers(name))
    }

    /// They are enabled only on request, since a device with them does not open where CUDA's driver is broken.
    pub(super) fn cuda_extensions(&self) -> Vec<&'static CStr> {
        if self.check_cuda().is_ok() { [EXTENSIONS, LAUNCH_EXTENSIONS].concat() } else { Vec::new() }
    }
}

/// The memory of one buffer or image, which is all that CUDA can import.
pub struct SharedMemory {
    device: Arc<Device>,
    pub(super) raw: vk::DeviceMemory,
    /// No other memory of this process ever has it.
    pub id: u64,
    pub bytes: u64,
}

impl SharedMemory {
    /// `owner` names the buffer or image that `requirements` are of.
    pub(super) fn new(
        device: &Arc<Device>,
        requirements: vk::MemoryRequirements,
        mut owner: vk::MemoryDedicatedAllocateInfo,
    ) -> Result<Arc<Self>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        check_room(device, requirements.size)?;
        // SAFETY: a query on a device of this instance.
        let memory = unsafe { device.info.instance.raw.get_physical_device_memory_properties(device.info.physical) };
        let suits = |(index, kind): &(u32, &vk::MemoryType)| {
            requirements.memory_type_bits >> index & 1 == 1
                && kind.property_flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL)
        };
        let Some((index, _)) = (0..).zip(memory.memory_types_as_slice()).find(suits) else {
            bail!("the device has no memory that it can share with CUDA");
        };
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(MEMORY_HANDLE);
        let mut flags = vk::MemoryAllocateFlagsInfo::default();
        if owner.image == vk::Image::null() {
            flags.flags = vk::MemoryAllocateFlags::DEVICE_ADDRESS;
        }
        let info = vk::MemoryAllocateInfo::default().allocation_size(requirements.size).memory_type_index(index);
        let info = info.push_next(&mut export).push_next(&mut owner).push_next(&mut flags);
        // SAFETY: the owner was made for this type of handle, and the size and the type of memory are its own.
        let raw = unsafe { device.raw.allocate_memory(&info, None) }.doing("allocate memory to share with CUDA")?;
        device.allocated.fetch_add(requirements.size, Ordering::Relaxed);
        device.allocations.fetch_add(1, Ordering::Relaxed);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(Arc::new(Self { device: device.clone(), raw, id, bytes: requirements.size }))
    }

    pub fn export(&self) -> Result<Handle> {
        let instance = &self.device.info.instance.raw;
        #[cfg(unix)]
        // SAFETY: the memory was allocated for this type of handle, and each call gives a new one.
        let handle = unsafe {
            let info = vk::MemoryGetFdInfoKHR::default().memory(self.raw).handle_type(MEMORY_HANDLE);
            let raw = khr::external_memory_fd::Device::new(instance, &self.device.raw).get_memory_fd(&info);
            raw.map(|raw| std::os::fd::FromRawFd::from_raw_fd(raw))
        };
        #[cfg(windows)]
        // SAFETY: the memory was allocated for this type of handle, and each call gives a new one.
        let handle = unsafe {
            let info = vk::MemoryGetWin32HandleInfoKHR::default().memory(self.raw).handle_type(MEMORY_HANDLE);
            let raw =
                khr::external_memory_win32::Device::new(instance, &self.device.raw).get_memory_win32_handle(&info);
            raw.map(|raw| std::os::windows::io::FromRawHandle::from_raw_handle(raw as _))
        };
        handle.doing("export memory")
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        self.device.allocated.fetch_sub(self.bytes, Ordering::Relaxed);
        // SAFETY: its buffer or image holds it, and so is gone.
        unsafe { self.device.raw.free_memory(self.raw, None) };
    }
}

/// A resource as a CUDA kernel takes it.
#[derive(Clone)]
pub enum Operand {
    Pointer(Arc<Buffer>),
    Surface(Arc<Image>),
    Texture(Arc<Image>, crate::plan::Sampling),
}

impl Operand {
    pub fn memory(&self) -> Result<&Arc<SharedMemory>> {
        let memory = match self {
            Self::Pointer(buffer) => &buffer.shared,
            Self::Surface(image) | Self::Texture(image, _) => &image.shared,
        };
        let Some(memory) = memory else { bail!("this resource was not made to be shared with CUDA") };
        Ok(memory)
    }
}

/// One launch of a CUDA kernel.
#[derive(Clone)]
pub struct CudaLaunch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// All parameters, as the kernel lays them out.
    pub parameters: Vec<u8>,
    /// Each with the offset of its eight bytes in `parameters`.
    pub operands: Vec<(usize, Operand)>,
}
