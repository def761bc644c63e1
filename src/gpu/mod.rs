//! Safe Vulkan. Images stay in the general layout, and a global barrier follows every command that writes.
//! Objects clean up in `Drop`, and a submission keeps what it uses alive until its fence.
//!
//! Misuse of this interface is an error or a panic, and never reaches the driver. One input that is trusted is
//! SPIR-V: it must have passed the compiler or the validator, and must match the layout that it is given with. A CUDA
//! kernel is trusted too.
#![expect(unsafe_code, reason = "this module wraps Vulkan")]

mod buffer;
mod cache;
mod choice;
mod commands;
mod cooperative;
mod cuda_function;
mod descriptors;
mod device;
mod draw;
mod external;
pub mod faults;
mod features;
mod format;
mod handover;
mod image;
mod instance;
mod loader;
mod memory;
mod nvidia;
mod pipeline;
mod presentation;
mod rays;
mod reopen;
mod submission;
mod swapchain;
#[cfg(test)]
mod tests;
mod timing;
mod transfer;
mod tuning;
mod watchdog;

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, Weak};

use ash::vk;

use crate::diagnostic::{Diagnostic, Result};

pub use buffer::Buffer;
pub use cache::Cache;
pub use choice::{choose_device, choose_device_for};
pub use commands::{Barrier, Commands};
pub use cooperative::{Matrices, Vectors};
pub use cuda_function::CudaFunction;
pub use descriptors::{Binding, Bindings, Descriptor};
pub use device::DeviceInfo;
pub use draw::{Attachment, DrawWork, Rect, RenderPass, Vertices};
pub use external::{CudaLaunch, Handle, Operand, SharedMemory};
pub use format::ImageFormat;
pub use handover::{Turns, hand_over};
pub use image::Image;
pub use instance::Instance;
pub use memory::Memory;
pub use nvidia::MatrixLayout;
pub use pipeline::{Graphics, Layout, Pipeline, VertexInput};
pub use rays::Scene;
pub use reopen::LostDevice;
pub use submission::Submission;
pub use swapchain::{Surface, Swapchain};
pub use timing::{Span, Timings};
pub use tuning::Tuning;

use device::Device;

/// A device, with what its users share. Cheap to clone, and usable from any thread.
#[derive(Clone)]
pub struct Gpu(Arc<Shared>);

struct Shared {
    device: Arc<Device>,
    /// New resources whose first contents go in front of the next submission.
    pending_uploads: Mutex<Vec<transfer::PendingUpload>>,
    /// Live pipelines by their fingerprint, so that a reload builds only those that changed.
    pipelines: Mutex<HashMap<u64, Weak<Pipeline>>>,
    spare_recorders: Mutex<Vec<commands::Recorder>>,
    /// Upload and readback buffers, oldest first. One that nothing else holds is used again.
    host_buffers: Mutex<Vec<(Memory, Arc<Buffer>)>>,
}

impl Gpu {
    /// Opens one of `Instance::devices`.
    pub fn open(info: DeviceInfo) -> Result<Self> {
        Ok(Self(Arc::new(Shared {
            device: Arc::new(info.open()?),
            pending_uploads: Mutex::default(),
            pipelines: Mutex::default(),
            spare_recorders: Mutex::default(),
            host_buffers: Mutex::default(),
        })))
    }

    pub fn instance(&self) -> &Arc<Instance> {
        &self.info().instance
    }

    /// Whether work has failed in a way that leaves the device unusable, whatever became of that error.
    pub fn is_lost(&self) -> bool {
        self.device().lost.load(Ordering::Relaxed)
    }

    /// From now on nothing is submitted.
    pub fn lose(&self) {
        self.device().lost.store(true, Ordering::Relaxed);
    }

    /// How many buffers, images, pipelines and recorders there are, and the bytes of device memory that they hold.
    pub fn usage(&self) -> (usize, u64) {
        (Arc::strong_count(self.device()), self.device().allocated.load(Ordering::Relaxed))
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.device().info
    }

    /// How many buffers and images have been allocated so far.
    pub fn allocations(&self) -> u64 {
        self.device().allocations.load(Ordering::Relaxed)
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
        self.map_err(|code| {
            let message = format!("Vulkan could not {what}: {code}");
            if code == vk::Result::ERROR_DEVICE_LOST {
                Diagnostic::device_lost(message)
            } else {
                Diagnostic::error(message)
            }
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
        let mut info = choose_device(&instance, None)?;
        info.cache = Cache::default();
        change(&mut info);
        Gpu::open(info)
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
