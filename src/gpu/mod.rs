//! Safe Vulkan. Images stay in the general layout, and a global barrier follows every command that writes.
//! Objects clean up in `Drop`, and a submission keeps what it uses alive until its fence.
#![expect(unsafe_code, reason = "this module wraps Vulkan")]

mod buffer;
mod cache;
mod commands;
mod cooperative;
mod descriptors;
mod device;
mod draw;
pub mod faults;
mod format;
mod image;
mod instance;
mod memory;
mod nvidia;
mod pipeline;
mod rays;
mod submission;
mod swapchain;
mod transfer;
mod tuning;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use ash::vk;

use crate::diagnostic::{Diagnostic, Kind, Result};

pub use buffer::Buffer;
pub use cache::Cache;
pub use commands::{Barrier, Commands};
pub use cooperative::{Matrices, Vectors};
pub use descriptors::{Binding, Bindings, Descriptor};
pub use device::DeviceInfo;
pub use draw::{Attachment, Canvas, Rect, Vertices};
pub use format::ImageFormat;
pub use image::Image;
pub use instance::Instance;
pub use memory::Memory;
pub use nvidia::MatrixLayout;
pub use pipeline::{Graphics, Layout, Pipeline, VertexInput};
pub use rays::Scene;
pub use submission::Submission;
pub use swapchain::{Surface, Swapchain};
pub use tuning::Tuning;

use device::Device;

/// A device, with what its users share. Cheap to clone, and usable from any thread.
#[derive(Clone)]
pub struct Gpu(Arc<Shared>);

struct Shared {
    device: Arc<Device>,
    /// New resources whose first contents go in front of the next submission.
    arrivals: Mutex<Vec<transfer::Arrival>>,
    /// Live pipelines by their fingerprint, so that a reload builds only those that changed.
    pipelines: Mutex<HashMap<u64, Weak<Pipeline>>>,
    spare_recorders: Mutex<Vec<commands::Recorder>>,
    /// Upload and readback buffers, oldest first. One that nothing else holds is used again.
    host_buffers: Mutex<Vec<(Memory, Arc<Buffer>)>>,
}

impl Gpu {
    /// `choice` is an index or part of a name, as `--device` takes it.
    pub fn open(instance: &Arc<Instance>, choice: Option<&str>) -> Result<Self> {
        Ok(Self::on(instance.choose(choice)?.open(instance)?))
    }

    /// Opens one of `instance.devices()`.
    pub fn open_listed(instance: &Arc<Instance>, device: DeviceInfo) -> Result<Self> {
        device.open(instance).map(Self::on)
    }

    fn on(device: Device) -> Self {
        Self(Arc::new(Shared {
            device: Arc::new(device),
            arrivals: Mutex::default(),
            pipelines: Mutex::default(),
            spare_recorders: Mutex::default(),
            host_buffers: Mutex::default(),
        }))
    }

    /// A new device in place of this one, which is lost.
    pub fn reopen(&self) -> Result<Self> {
        self.info().clone().open(&self.device().instance).map(Self::on)
    }

    /// For an injected fault: from now on nothing is submitted, as after a real loss.
    pub fn lose(&self) {
        self.device().lost.store(true, std::sync::atomic::Ordering::Relaxed);
    }

    /// How many buffers, images, pipelines and recorders there are, and the bytes of device memory that they hold.
    pub fn usage(&self) -> (usize, u64) {
        (Arc::strong_count(self.device()), self.device().allocated.load(std::sync::atomic::Ordering::Relaxed))
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.device().info
    }

    /// How many buffers and images have been allocated so far.
    pub fn allocations(&self) -> u64 {
        self.device().allocations.load(std::sync::atomic::Ordering::Relaxed)
    }

    fn device(&self) -> &Arc<Device> {
        &self.0.device
    }
}

/// Turns Vulkan's result codes into diagnostics that say what was being done.
trait Doing<T> {
    fn doing(self, what: &str) -> Result<T>;
}

impl<T> Doing<T> for Result<T, vk::Result> {
    fn doing(self, what: &str) -> Result<T> {
        self.map_err(|code| Diagnostic {
            kind: if code == vk::Result::ERROR_DEVICE_LOST { Kind::DeviceLost } else { Kind::Error },
            ..Diagnostic::error(format!("Vulkan could not {what}: {code}"))
        })
    }
}

/// A device for unit tests, optionally held to the limits that Vulkan guarantees.
/// Without a driver the test fails in CI, and elsewhere says that it is skipped.
#[cfg(test)]
pub fn for_tests(minimum_limits: bool) -> Option<Gpu> {
    for_tests_with(|info| {
        if minimum_limits {
            info.limits = crate::plan::limits::DeviceLimits::GUARANTEED;
        }
    })
}

/// The same, with any change to what the device is believed to offer. It has no cache unless it is given one.
#[cfg(test)]
pub fn for_tests_with(change: impl FnOnce(&mut DeviceInfo)) -> Option<Gpu> {
    let opened = Instance::new(None).and_then(|instance| {
        let mut info = instance.choose(None)?;
        info.cache = Cache::default();
        change(&mut info);
        Gpu::open_listed(&instance, info)
    });
    let skip = |error: &Diagnostic| {
        assert!(std::env::var_os("CI").is_none(), "CI must have a Vulkan device: {error}");
        // Written directly, because the test runner hides what a passing test prints.
        let _ = std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("\nSKIPPED, no Vulkan device: {error}\n").as_bytes(),
        );
    };
    opened.inspect_err(skip).ok()
}
