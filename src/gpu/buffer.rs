//! Buffers.

use std::sync::{Arc, Mutex};

use ash::vk;

use super::device::Device;
use super::external::{MEMORY_HANDLE, SharedMemory};
use super::memory::{Block, Memory};
use super::transfer::PendingUpload;
use super::{Doing, Gpu};
use crate::diagnostic::Result;
use crate::files::lock;

/// The most memory in upload and readback buffers that is kept for use again, and the most buffers.
const HOST_BYTES: u64 = 64 << 20;
const HOST_BUFFERS: usize = 32;

pub struct Buffer {
    pub(super) raw: vk::Buffer,
    pub(super) device: Arc<Device>,
    block: Option<Block>,
    pub(super) shared: Option<Arc<SharedMemory>>,
    pub memory: Memory,
    /// For a readback buffer, the submissions that use it and are not known to be done.
    pub(super) running_uses: Mutex<usize>,
    pub bytes: u64,
}

impl Buffer {
    pub(super) fn new(device: &Arc<Device>, bytes: u64, memory: Memory) -> Result<Arc<Self>> {
        use vk::BufferUsageFlags as Usage;
        let mut usage = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER;
        usage |= Usage::VERTEX_BUFFER | Usage::INDEX_BUFFER;
        if device.rays.is_some() {
            usage |= Usage::SHADER_DEVICE_ADDRESS | Usage::SHADER_BINDING_TABLE_KHR;
            usage |=
                Usage::ACCELERATION_STRUCTURE_STORAGE_KHR | Usage::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR;
        }
        // Fills work in whole words.
        let mut info = vk::BufferCreateInfo::default().size(bytes.max(1).next_multiple_of(4)).usage(usage);
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(MEMORY_HANDLE);
        if memory == Memory::Shared {
            device.info.check_cuda()?;
            info = info.usage(usage | Usage::SHADER_DEVICE_ADDRESS).push_next(&mut external);
        }
        // SAFETY: the size is not zero, and the memory that is bound meets the buffer's requirements.
        unsafe {
            let raw = device.raw.create_buffer(&info, None).doing("create a buffer")?;
            let running_uses = Mutex::new(0);
            let mut buffer =
                Self { raw, device: device.clone(), block: None, shared: None, memory, running_uses, bytes };
            let mut requirements = device.raw.get_buffer_memory_requirements(raw);
            // Enough for any use of its address.
            requirements.alignment = requirements.alignment.max(256);
            let (place, offset) = if memory == Memory::Shared {
                let owner = vk::MemoryDedicatedAllocateInfo::default().buffer(raw);
                (buffer.shared.insert(SharedMemory::new(device, requirements, owner)?).raw, 0)
            } else {
                buffer.block.insert(Block::new(device, requirements, memory, true)?).place()
            };
            device.raw.bind_buffer_memory(raw, place, offset).doing("bind a buffer's memory")?;
            Ok(Arc::new(buffer))
        }
    }

    /// What the allocator gave it.
    pub fn allocated_bytes(&self) -> u64 {
        self.block.as_ref().map(Block::bytes).or(self.shared.as_ref().map(|shared| shared.bytes)).unwrap_or(0)
    }

    /// Gives the bytes of an upload or readback buffer that no running submission uses.
    fn mapped<T>(&self, with: impl FnOnce(&mut [u8]) -> T) -> T {
        let mut allocation = self.block.as_ref().map(|block| lock(&block.allocation));
        with(allocation.as_mut().and_then(|allocation| allocation.mapped_slice_mut()).unwrap_or_default())
    }

    pub(super) fn write(&self, offset: u64, bytes: &[u8]) {
        self.mapped(|mapped| mapped[offset as usize..][..bytes.len()].copy_from_slice(bytes));
    }

    /// Sets every bit at once, if the host can reach the buffer. Running work may or may not see it.
    pub fn overwrite_with_ones(&self) {
        let Some(block) = &self.block else { return };
        let allocation = lock(&block.allocation);
        let Some(start) = allocation.mapped_ptr() else { return };
        for word in 0..self.bytes as usize / 4 {
            // SAFETY: the word is aligned and lies in the mapping. The device may be using it, so no reference is made.
            unsafe { start.cast::<u32>().add(word).write_volatile(u32::MAX) };
        }
    }

    /// The contents of a readback buffer. The submission that fills it must have been waited for.
    pub fn read<T: bytemuck::Pod>(&self) -> Vec<T> {
        // The lock is held while reading, so that no other thread can submit a write meanwhile.
        let running_uses = lock(&self.running_uses);
        assert!(self.memory == Memory::Readback && *running_uses == 0, "only an idle readback buffer can be read");
        self.mapped(|mapped| bytemuck::pod_collect_to_vec(&mapped[..self.bytes as usize]))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: submissions hold the buffers that they use, so this one is idle.
        unsafe { self.device.raw.destroy_buffer(self.raw, None) };
    }
}

impl Gpu {
    /// A buffer of zeros on the device.
    pub fn buffer(&self, bytes: u64) -> Result<Arc<Buffer>> {
        self.buffer_in(Memory::Device, bytes, None)
    }

    pub fn buffer_with(&self, contents: &[u8]) -> Result<Arc<Buffer>> {
        self.buffer_in(Memory::Device, contents.len() as u64, Some(contents))
    }

    /// A buffer of zeros, or of `contents`, on the device.
    pub fn buffer_in(&self, memory: Memory, bytes: u64, contents: Option<&[u8]>) -> Result<Arc<Buffer>> {
        assert!(matches!(memory, Memory::Device | Memory::Shared), "the host's buffers have no first contents");
        assert!(contents.is_none_or(|contents| contents.len() as u64 == bytes), "contents must fill their buffer");
        let contents = contents.map(|contents| self.staged(contents)).transpose()?;
        let buffer = Buffer::new(self.device(), bytes, memory)?;
        lock(&self.0.pending_uploads).push(PendingUpload::Buffer(Arc::downgrade(&buffer), contents));
        Ok(buffer)
    }

    /// A buffer that the device writes and the host reads. Its first contents are arbitrary.
    pub fn readback_buffer(&self, bytes: u64) -> Result<Arc<Buffer>> {
        self.host_buffer(bytes, Memory::Readback)
    }

    /// Frames ask for the same sizes again and again, so a steady one allocates nothing.
    pub(super) fn host_buffer(&self, bytes: u64, memory: Memory) -> Result<Arc<Buffer>> {
        let mut known = lock(&self.0.host_buffers);
        let suits = |(kind, buffer): &(Memory, Arc<Buffer>)| {
            *kind == memory && buffer.bytes == bytes && Arc::strong_count(buffer) == 1
        };
        let buffer = match known.iter().position(suits) {
            Some(at) => known.remove(at).1,
            None => Buffer::new(self.device(), bytes, memory)?,
        };
        known.push((memory, buffer.clone()));
        while known.len() > HOST_BUFFERS || known.iter().map(|(_, buffer)| buffer.bytes).sum::<u64>() > HOST_BYTES {
            known.remove(0);
        }
        Ok(buffer)
    }

    pub(super) fn staged(&self, contents: &[u8]) -> Result<Arc<Buffer>> {
        Buffer::new(self.device(), contents.len() as u64, Memory::Upload).inspect(|buffer| buffer.write(0, contents))
    }
}
