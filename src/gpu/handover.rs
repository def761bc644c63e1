//! Lets another API work on the device's memory between two commands.
//!
//! Neither side is given its work before the other's is over, so neither is left waiting on the GPU for one that has died.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use ash::{khr, vk};

use super::commands::DeviceObject;
use super::device::Device;
use super::external::{Handle, Operand, SEMAPHORE_HANDLE};
use super::image::level_range;
use super::submission::at_value;
use super::{Commands, Doing, Gpu};
use crate::diagnostic::Result;
use crate::files::lock;

/// Two timeline semaphores that count the other API's turns, from 1.
pub struct Turns {
    device: Arc<Device>,
    /// Vulkan signals it when a turn may begin.
    ready: vk::Semaphore,
    /// The other API signals it when a turn is over.
    done: vk::Semaphore,
    /// It is locked for a whole turn, so that the values of `ready` only rise.
    issued: Mutex<u64>,
}

impl DeviceObject for Turns {
    fn device(&self) -> &Arc<Device> {
        &self.device
    }
}

impl Gpu {
    /// They can be exported where the device serves CUDA.
    pub fn turns(&self) -> Result<Arc<Turns>> {
        let null = vk::Semaphore::null();
        let mut turns = Turns { device: self.device().clone(), ready: null, done: null, issued: Mutex::new(0) };
        for semaphore in [&mut turns.ready, &mut turns.done] {
            let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
            let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(SEMAPHORE_HANDLE);
            let mut info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
            if self.info().check_cuda().is_ok() {
                info = info.push_next(&mut export);
            }
            // SAFETY: timelines are enabled on every device, and exports on one that serves CUDA.
            *semaphore = unsafe { self.device().raw.create_semaphore(&info, None) }.doing("create a semaphore")?;
        }
        Ok(Arc::new(turns))
    }
}

impl Turns {
    fn value(&self, semaphore: vk::Semaphore) -> Option<u64> {
        // SAFETY: a live timeline semaphore.
        unsafe { self.device.raw.get_semaphore_counter_value(semaphore) }.ok()
    }

    /// Handles of `ready` and `done`.
    pub fn export(&self) -> Result<[Handle; 2]> {
        self.device.info.check_cuda()?;
        Ok([self.export_one(self.ready)?, self.export_one(self.done)?])
    }

    fn export_one(&self, semaphore: vk::Semaphore) -> Result<Handle> {
        let instance = &self.device.info.instance.raw;
        #[cfg(unix)]
        // SAFETY: the semaphore was made for this type of handle, and each call gives a new one.
        let handle = unsafe {
            let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(semaphore).handle_type(SEMAPHORE_HANDLE);
            let raw = khr::external_semaphore_fd::Device::new(instance, &self.device.raw).get_semaphore_fd(&info);
            raw.map(|raw| std::os::fd::FromRawFd::from_raw_fd(raw))
        };
        #[cfg(windows)]
        // SAFETY: the semaphore was made for this type of handle, and each call gives a new one.
        let handle = unsafe {
            let info = vk::SemaphoreGetWin32HandleInfoKHR::default().semaphore(semaphore).handle_type(SEMAPHORE_HANDLE);
            let functions = khr::external_semaphore_win32::Device::new(instance, &self.device.raw);
            let raw = functions.get_semaphore_win32_handle(&info);
            raw.map(|raw| std::os::windows::io::FromRawHandle::from_raw_handle(raw as _))
        };
        handle.doing("export a semaphore")
    }
}

impl Drop for Turns {
    fn drop(&mut self) {
        // SAFETY: the commands that use the semaphores hold this. Null handles are allowed.
        unsafe {
            self.device.raw.destroy_semaphore(self.ready, None);
            self.device.raw.destroy_semaphore(self.done, None);
        }
    }
}

/// Finishes the commands so far, and calls `work` with the number of its turn.
/// It must have the other API wait for that turn and end it, and must return only when that API is done with `operands`.
pub fn hand_over(
    commands: &mut Commands,
    turns: &Arc<Turns>,
    operands: &[&Operand],
    work: impl FnOnce(u64) -> Result<()>,
) -> Result<()> {
    // A resource is released once, however many parameters take it.
    let mut distinct = BTreeMap::new();
    for &operand in operands {
        distinct.insert(operand.memory()?.id, operand);
    }
    let family = commands.gpu.info().family;
    distinct.values().for_each(|operand| transfer(commands, operand, family, vk::QUEUE_FAMILY_EXTERNAL));
    let mut issued = lock(&commands.keep(turns).issued);
    *issued += 1;
    let turn = *issued;
    commands.finish_part(at_value(turns.ready, turn))?;
    let outcome = work(turn);
    if turns.value(turns.done).is_some_and(|done| done >= turn) {
        commands.waits.push(at_value(turns.done, turn));
    }
    distinct.values().for_each(|operand| transfer(commands, operand, vk::QUEUE_FAMILY_EXTERNAL, family));
    outcome
}

/// Passes the ownership of a resource from one queue family to another.
fn transfer(commands: &mut Commands, operand: &Operand, from: u32, to: u32) {
    let stage = vk::PipelineStageFlags2::ALL_COMMANDS;
    let access = vk::AccessFlags2::MEMORY_READ | vk::AccessFlags2::MEMORY_WRITE;
    let mut buffers = Vec::new();
    let mut images = Vec::new();
    match operand {
        Operand::Pointer(buffer) => buffers.push(vk::BufferMemoryBarrier2 {
            src_stage_mask: stage,
            src_access_mask: access,
            dst_stage_mask: stage,
            dst_access_mask: access,
            src_queue_family_index: from,
            dst_queue_family_index: to,
            buffer: commands.keep(buffer).raw,
            size: vk::WHOLE_SIZE,
            ..Default::default()
        }),
        Operand::Surface(image) | Operand::Texture(image, _) => images.push(vk::ImageMemoryBarrier2 {
            src_stage_mask: stage,
            src_access_mask: access,
            dst_stage_mask: stage,
            dst_access_mask: access,
            old_layout: vk::ImageLayout::GENERAL,
            new_layout: vk::ImageLayout::GENERAL,
            src_queue_family_index: from,
            dst_queue_family_index: to,
            image: commands.keep(image).raw,
            subresource_range: level_range(image.format, image.levels),
            ..Default::default()
        }),
    }
    let info = vk::DependencyInfo::default().buffer_memory_barriers(&buffers).image_memory_barriers(&images);
    // SAFETY: the command buffer is recording, outside a render pass, and the resource is kept.
    unsafe { commands.device().cmd_pipeline_barrier2(commands.raw, &info) };
}
