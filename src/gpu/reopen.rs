//! Opens a device again after it was lost.

use std::ffi::CString;
use std::sync::{Arc, Weak};

use ash::vk;

use super::device::Device;
use super::{Gpu, Instance, faults};
use crate::diagnostic::{Result, bail};

/// Names a device, and holds neither it nor its instance.
pub struct LostDevice {
    name: String,
    uuid: [u8; vk::UUID_SIZE],
    serves_cuda: bool,
    surface_extensions: Vec<CString>,
    old: Weak<Device>,
}

impl LostDevice {
    pub fn of(gpu: &Gpu) -> Self {
        Self {
            name: gpu.info().name.clone(),
            uuid: gpu.info().uuid,
            serves_cuda: gpu.info().serves_cuda,
            surface_extensions: gpu.instance().surface_extensions.clone(),
            old: Arc::downgrade(gpu.device()),
        }
    }

    /// A driver that has reset its GPU may need the old device to be gone, a fresh instance, and some seconds.
    /// So this fails while any object of the old device lives, and is worth trying again after any failure.
    pub fn reopen(&self) -> Result<Gpu> {
        if self.old.strong_count() > 0 {
            bail!("the lost device is still in use");
        }
        if faults::is_present("device-away") {
            bail!("an injected fault");
        }
        let instance = Instance::with_extensions(self.surface_extensions.clone())?;
        // Another device, such as a software one, must not quietly take its place.
        let same = instance.devices()?.into_iter().find(|device| device.uuid == self.uuid && device.name == self.name);
        let Some(device) = same else { bail!("Vulkan does not list {}", self.name) };
        Gpu::open(device.serving_cuda(self.serves_cuda))
    }
}
