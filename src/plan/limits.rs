//! Limits on what a sketch may ask for, well above real use. `docs/limits.md` lists them.

use super::Size;

pub const TEXT_BYTES: u64 = 16 << 20;
pub const ASSET_BYTES: u64 = 1 << 30;
pub const IMAGE_SIDE: u32 = 16_384;
pub const IMAGE_PIXELS: u64 = 1 << 27;
pub const BUFFER_BYTES: u64 = 1 << 30;
pub const TRIANGLES: usize = 20_000_000;
pub const PASSES: usize = 1024;
pub const RESOURCES: usize = 4096;
pub const INCLUDE_DEPTH: usize = 64;
pub const LOOP_BUDGET: u32 = 1_000_000;
/// Older lavapipe ends loops silently at about 65,535 iterations, so the budget must run out first.
pub const SHORT_LOOP_BUDGET: u32 = 60_000;
pub const DEVICE_BYTES: u64 = 8 << 30;
/// Decoded data goes to the device, so it needs no more room than that.
pub const HOST_BYTES: u64 = DEVICE_BYTES;

pub fn check_image([width, height]: Size) -> Result<(), String> {
    if width.max(height) > IMAGE_SIDE || u64::from(width) * u64::from(height) > IMAGE_PIXELS {
        return Err(format!(
            "{width}×{height} is too large; the limit is {IMAGE_SIDE} a side and {IMAGE_PIXELS} pixels"
        ));
    }
    Ok(())
}

pub fn check_triangles(count: usize) -> Result<(), String> {
    if count > TRIANGLES {
        return Err(format!("the mesh has {count} triangles or more; the limit is {TRIANGLES}"));
    }
    Ok(())
}

/// What a device allows a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceLimits {
    pub block: [u32; 3],
    pub block_threads: u32,
    pub grid: [u32; 3],
    pub shared_bytes: u32,
    pub push_bytes: u32,
    pub uniform_bytes: u32,
    pub storage_bytes: u32,
    pub image_side: u32,
    /// Loop iterations for each invocation, where the script does not say.
    pub loop_budget: u32,
    /// For all of a sketch's resources and learners together.
    pub memory_bytes: u64,
}

impl DeviceLimits {
    /// What every Vulkan 1.3 device has.
    pub const GUARANTEED: Self = Self {
        block: [128, 128, 64],
        block_threads: 128,
        grid: [65_535; 3],
        shared_bytes: 16_384,
        push_bytes: 128,
        uniform_bytes: 16_384,
        storage_bytes: 1 << 27,
        image_side: 4096,
        loop_budget: SHORT_LOOP_BUDGET,
        memory_bytes: DEVICE_BYTES,
    };

    /// For a check with no device: what passes these limits may run somewhere.
    pub const GENEROUS: Self = Self {
        block: [1024; 3],
        block_threads: 1024,
        grid: [i32::MAX as u32, 65_535, 65_535],
        shared_bytes: 65_536,
        push_bytes: 256,
        uniform_bytes: 65_536,
        storage_bytes: BUFFER_BYTES as u32,
        image_side: IMAGE_SIDE,
        loop_budget: LOOP_BUDGET,
        memory_bytes: DEVICE_BYTES,
    };

    /// The limit on memory, as the end of a message.
    pub fn describe_memory(&self) -> String {
        let reason = if self.memory_bytes < DEVICE_BYTES {
            ", which is all that the device or this process can have"
        } else {
            ""
        };
        format!("the limit of {} MiB of device memory{reason}", self.memory_bytes >> 20)
    }
}

/// What differs between the cards that run CUDA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct CudaLimits {
    /// The compute capability without its point, as in `sm_90`.
    pub architecture: u32,
    /// Static and dynamic together, for a block.
    pub shared_bytes: u32,
}

impl CudaLimits {
    /// For a check with no device. These are an H100's.
    pub const GENEROUS: Self = Self { architecture: 90, shared_bytes: 227 << 10 };
    /// Every card has these limits on blocks and grids.
    pub const LAUNCH: DeviceLimits = DeviceLimits { block: [1024, 1024, 64], ..DeviceLimits::GENEROUS };
}
