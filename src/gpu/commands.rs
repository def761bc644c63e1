//! Recording commands.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;

use super::device::Device;
use super::watchdog::{ITEMS_PER_GROUP, Workload};
use super::{Bindings, Buffer, Doing, Gpu, Image, Memory, Pipeline, Span};
use crate::diagnostic::Result;
use crate::files::lock;

const STAGING_BYTES: u64 = 256 << 10;
pub(super) const TIMESTAMPS: u32 = 512;

/// The pools behind one submission. They are used again once it is done.
pub(super) struct Recorder {
    pub device: Arc<Device>,
    pool: vk::CommandPool,
    buffers: Vec<vk::CommandBuffer>,
    buffers_used: usize,
    pub fence: vk::Fence,
    pub timestamps: vk::QueryPool,
    pub descriptor_pools: Vec<vk::DescriptorPool>,
    pub sets_used: u32,
    staging: Arc<Buffer>,
    staging_used: u64,
}

impl Recorder {
    fn new(device: &Arc<Device>) -> Result<Self> {
        let mut new = Self {
            device: device.clone(),
            pool: vk::CommandPool::null(),
            buffers: Vec::new(),
            buffers_used: 0,
            fence: vk::Fence::null(),
            timestamps: vk::QueryPool::null(),
            descriptor_pools: Vec::new(),
            sets_used: 0,
            staging: Buffer::new(device, STAGING_BYTES, Memory::Upload)?,
            staging_used: 0,
        };
        let raw = &new.device.raw;
        // SAFETY: plain values, and `new` owns what the calls create.
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(new.device.info.family);
            new.pool = raw.create_command_pool(&info, None).doing("create a command pool")?;
            new.fence = raw.create_fence(&vk::FenceCreateInfo::default(), None).doing("create a fence")?;
            let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(TIMESTAMPS);
            new.timestamps = raw.create_query_pool(&info, None).doing("create timestamps")?;
        }
        Ok(new)
    }

    fn reset(&mut self) -> Result<()> {
        self.buffers_used = 0;
        self.sets_used = 0;
        self.staging_used = 0;
        let raw = &self.device.raw;
        // SAFETY: a recorder comes here new, or after the fence of its last submission.
        unsafe {
            raw.reset_fences(&[self.fence]).doing("reset a fence")?;
            raw.reset_command_pool(self.pool, vk::CommandPoolResetFlags::empty()).doing("reset a command pool")?;
            for &pool in &self.descriptor_pools {
                raw.reset_descriptor_pool(pool, vk::DescriptorPoolResetFlags::empty())
                    .doing("reset a descriptor pool")?;
            }
        }
        Ok(())
    }

    /// A command buffer that has begun recording.
    pub fn next_buffer(&mut self) -> Result<vk::CommandBuffer> {
        let raw = &self.device.raw;
        if self.buffers_used == self.buffers.len() {
            let info = vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1);
            // SAFETY: the pool is this recorder's own.
            self.buffers.extend(unsafe { raw.allocate_command_buffers(&info) }.doing("allocate command buffers")?);
        }
        let buffer = self.buffers[self.buffers_used];
        self.buffers_used += 1;
        let info = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the buffer is new, or has not been used since its pool was reset.
        unsafe { raw.begin_command_buffer(buffer, &info) }.doing("begin recording")?;
        Ok(buffer)
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let raw = &self.device.raw;
        // SAFETY: a submission waits for its fence before it lets go of its recorder. Null handles are allowed.
        unsafe {
            raw.destroy_command_pool(self.pool, None);
            self.descriptor_pools.iter().for_each(|&pool| raw.destroy_descriptor_pool(pool, None));
            raw.destroy_query_pool(self.timestamps, None);
            raw.destroy_fence(self.fence, None);
        }
    }
}

/// Commands that run in order, each seeing all that the ones before it wrote. Dropping them runs no more of them.
pub struct Commands {
    pub(super) gpu: Gpu,
    pub(super) recorder: Lease,
    pub(super) raw: vk::CommandBuffer,
    /// The command buffers in front of `raw`. Each is submitted by itself.
    pub(super) earlier: Vec<vk::CommandBuffer>,
    pub(super) workload: Workload,
    /// What the commands are to wait for. All of these have been signalled.
    pub(super) waits: Vec<vk::SemaphoreSubmitInfo<'static>>,
    pub(super) kept: Vec<Arc<dyn Any + Send + Sync>>,
    /// The readback buffers among `kept`.
    pub(super) readbacks: Vec<Arc<Buffer>>,
    /// Each has two timestamps.
    pub(super) spans: Vec<Span>,
    /// No other list has it, so a descriptor set or an attachment of another list is recognised.
    pub(super) id: u64,
    bound_set: vk::DescriptorSet,
}

/// What commands can use.
pub(super) trait DeviceObject: Any + Send + Sync {
    fn device(&self) -> &Arc<Device>;
}

impl DeviceObject for Buffer {
    fn device(&self) -> &Arc<Device> {
        &self.device
    }
}

impl DeviceObject for Image {
    fn device(&self) -> &Arc<Device> {
        &self.device
    }
}

impl DeviceObject for Pipeline {
    fn device(&self) -> &Arc<Device> {
        &self.device
    }
}

/// What must wait for a dispatch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Barrier {
    /// Only the storage accesses of later dispatches, which is cheaper. One with `All` must follow.
    Storage,
    All,
}

/// A recorder that goes back among the spare ones when it is dropped.
pub(super) struct Lease(ManuallyDrop<Recorder>, Gpu);

impl std::ops::Deref for Lease {
    type Target = Recorder;

    fn deref(&self) -> &Recorder {
        &self.0
    }
}

impl std::ops::DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Recorder {
        &mut self.0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // SAFETY: the recorder is not touched again.
        lock(&self.1.0.spare_recorders).push(unsafe { ManuallyDrop::take(&mut self.0) });
    }
}

impl Gpu {
    pub fn commands(&self) -> Result<Commands> {
        let spare = lock(&self.0.spare_recorders).pop();
        let mut recorder = spare.map_or_else(|| Recorder::new(self.device()), Ok)?;
        recorder.reset()?;
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Ok(Commands {
            gpu: self.clone(),
            raw: recorder.next_buffer()?,
            earlier: Vec::new(),
            workload: Workload::default(),
            waits: Vec::new(),
            recorder: Lease(ManuallyDrop::new(recorder), self.clone()),
            kept: Vec::new(),
            readbacks: Vec::new(),
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            spans: Vec::new(),
            bound_set: vk::DescriptorSet::null(),
        })
    }

    /// Frees the recorders and buffers that a busy spell has left spare.
    pub fn free_spares(&self) {
        lock(&self.0.spare_recorders).clear();
        lock(&self.0.host_buffers).clear();
    }
}

impl Commands {
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Whether nothing has been recorded; every command keeps something.
    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    pub(super) fn forget_bindings(&mut self) {
        self.bound_set = vk::DescriptorSet::null();
    }

    /// Call this outside a render pass, before `groups` workgroups of `pipeline` are launched.
    pub(super) fn make_room(&mut self, pipeline: &Pipeline, groups: u64) {
        if self.gpu.info().tuning.submission_time.is_none() || !self.workload.add(&pipeline.allowance, groups) {
            return;
        }
        // With no memory for another command buffer, the present one goes on.
        if let Ok(next) = self.recorder.next_buffer() {
            self.earlier.push(std::mem::replace(&mut self.raw, next));
            self.forget_bindings();
        }
    }

    /// Divides `rows` rows of workgroups, with `across` in each, into bands that each fit a submission.
    pub fn bands(&self, pipeline: &Pipeline, across: u32, rows: u32) -> impl Iterator<Item = Range<u32>> + use<> {
        let most_groups = self.gpu.info().tuning.submission_time.map_or(u64::MAX, |_| pipeline.allowance.groups());
        let height = (most_groups / u64::from(across.max(1))).clamp(1, rows.max(1).into()) as u32;
        (0..rows).step_by(height as usize).map(move |top| top..rows.min(top + height))
    }

    pub(super) fn device(&self) -> &ash::Device {
        &self.recorder.device.raw
    }

    /// Keeps `object` alive until the commands are done.
    pub(super) fn keep<'a, T: DeviceObject>(&mut self, object: &'a Arc<T>) -> &'a Arc<T> {
        assert!(Arc::ptr_eq(object.device(), &self.recorder.device), "an object must stay on its own device");
        let kept: Arc<dyn Any + Send + Sync> = object.clone();
        if let Ok(buffer) = kept.clone().downcast::<Buffer>()
            && buffer.memory == Memory::Readback
        {
            self.readbacks.push(buffer);
        }
        self.kept.push(kept);
        object
    }

    /// Puts `bytes` where the device can read them, and gives the buffer and offset.
    pub(super) fn stage(&mut self, bytes: &[u8]) -> Result<(vk::Buffer, u64)> {
        let offset = self.recorder.staging_used;
        if offset + bytes.len() as u64 > STAGING_BYTES {
            let own = self.gpu.host_buffer(bytes.len() as u64, Memory::Upload)?;
            own.write(0, bytes);
            return Ok((self.keep(&own).raw, 0));
        }
        self.recorder.staging.write(offset, bytes);
        // No device asks for more alignment than this.
        self.recorder.staging_used = (offset + bytes.len() as u64).next_multiple_of(256);
        Ok((self.recorder.staging.raw, offset))
    }

    pub(super) fn barrier(&self) {
        self.barrier_of(Barrier::All);
    }

    fn barrier_of(&self, kind: Barrier) {
        use vk::{AccessFlags2 as Access, PipelineStageFlags2 as Stage};
        let (stage, write, read) = match kind {
            Barrier::Storage => (Stage::COMPUTE_SHADER, Access::SHADER_STORAGE_WRITE, Access::SHADER_STORAGE_READ),
            Barrier::All => (Stage::ALL_COMMANDS, Access::MEMORY_WRITE, Access::MEMORY_READ),
        };
        let barriers = [vk::MemoryBarrier2::default()
            .src_stage_mask(stage)
            .src_access_mask(write)
            .dst_stage_mask(stage)
            .dst_access_mask(read | write)];
        // SAFETY: the command buffer is recording, outside a render pass.
        unsafe {
            self.device().cmd_pipeline_barrier2(self.raw, &vk::DependencyInfo::default().memory_barriers(&barriers))
        };
    }

    pub(super) fn use_pipeline(&mut self, bindings: &Bindings, point: vk::PipelineBindPoint, push: &[u8]) {
        // The set's pool is reset, and its resources are let go, with the commands that made it.
        assert_eq!(bindings.commands, self.id, "bindings must be used with the commands that made them");
        assert_eq!(bindings.pipeline.point, point, "a pipeline must be launched as what it is");
        // Thousands of updates in a frame share one set, and the driver's time for each call limits their rate.
        let is_bound = std::mem::replace(&mut self.bound_set, bindings.set) == bindings.set;
        let device = self.device();
        let pipeline = &bindings.pipeline;
        // SAFETY: `bind` keeps the pipeline and made the set from its layout; the push bytes are cut to its range.
        unsafe {
            device.cmd_bind_pipeline(self.raw, pipeline.point, pipeline.raw);
            if !is_bound {
                device.cmd_bind_descriptor_sets(self.raw, pipeline.point, pipeline.raw_layout, 0, &[bindings.set], &[]);
            }
            if pipeline.layout.push_bytes > 0 {
                let push = &push[..pipeline.layout.push_bytes as usize];
                device.cmd_push_constants(self.raw, pipeline.raw_layout, vk::ShaderStageFlags::ALL, 0, push);
            }
        }
    }

    pub fn dispatch(&mut self, bindings: &Bindings, push: &[u8], groups: [u32; 3]) {
        self.dispatch_then(bindings, push, groups, Barrier::All);
    }

    /// One workgroup that loops over `items`, which tell how long it takes.
    pub fn dispatch_one_group(&mut self, bindings: &Bindings, push: &[u8], items: u64) {
        self.make_room(&bindings.pipeline, items / ITEMS_PER_GROUP);
        self.dispatch(bindings, push, [1; 3]);
    }

    pub fn dispatch_then(&mut self, bindings: &Bindings, push: &[u8], [x, y, z]: [u32; 3], barrier: Barrier) {
        let [most_x, most_y, most_z] = self.gpu.info().raw_limits.max_compute_work_group_count;
        assert!(x <= most_x && y <= most_y && z <= most_z, "a grid must be within the device's limits");
        self.make_room(&bindings.pipeline, u64::from(x) * u64::from(y) * u64::from(z));
        self.use_pipeline(bindings, vk::PipelineBindPoint::COMPUTE, push);
        // SAFETY: a compute pipeline is bound with all its resources.
        unsafe { self.device().cmd_dispatch(self.raw, x, y, z) };
        self.barrier_of(barrier);
    }

    /// Times what `record` records, where the device can. A span with a `flush` in it is not timed.
    pub fn timed<T>(&mut self, span: Span, record: impl FnOnce(&mut Self) -> T) -> T {
        let pool = self.recorder.timestamps;
        let first = 2 * self.spans.len() as u32;
        let id = self.id;
        if self.gpu.info().timestamp_mask == 0 || first == TIMESTAMPS {
            return record(self);
        }
        self.spans.push(span);
        // SAFETY: both queries lie in the pool and are reset before they are written, outside a render pass.
        unsafe {
            self.device().cmd_reset_query_pool(self.raw, pool, first, 2);
            self.device().cmd_write_timestamp2(self.raw, vk::PipelineStageFlags2::ALL_COMMANDS, pool, first);
        }
        if self.gpu.info().tuning.barrier_after_timestamp {
            self.barrier();
        }
        let result = record(self);
        if self.id != id {
            return result;
        }
        // SAFETY: as above, and these are still the commands that own the pool.
        unsafe { self.device().cmd_write_timestamp2(self.raw, vk::PipelineStageFlags2::ALL_COMMANDS, pool, first + 1) };
        result
    }
}
