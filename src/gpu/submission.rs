//! Work that the device has been given.

use std::cell::Cell;
use std::sync::Once;
use std::time::{Duration, Instant};

use ash::vk;

use super::{Commands, Doing, Timings, faults};
use crate::diagnostic::{Diagnostic, Result};
use crate::files::lock;

/// Holds everything that the commands use. Dropping it waits for them.
pub struct Submission {
    commands: Commands,
    /// Lets the host read the readback buffers, once the commands are seen to be done.
    released: Once,
    sent: Instant,
    waited: Cell<Duration>,
}

/// A binary semaphore ignores the value.
pub(super) fn at_value(semaphore: vk::Semaphore, value: u64) -> vk::SemaphoreSubmitInfo<'static> {
    vk::SemaphoreSubmitInfo::default()
        .semaphore(semaphore)
        .value(value)
        .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
}

impl Commands {
    pub fn submit(self) -> Result<Submission> {
        self.submit_signalling(&[])
    }

    /// Submits, and waits until it is done.
    pub fn finish(self) -> Result<Submission> {
        let submission = self.submit()?;
        submission.wait()?;
        Ok(submission)
    }

    /// Finishes what has been recorded so far, and goes on with an empty list.
    pub fn flush(&mut self) -> Result<Submission> {
        let next = self.gpu.commands()?;
        std::mem::replace(self, next).finish()
    }

    /// As `flush`, but the same list goes on, so that its bindings and timed spans hold.
    pub(super) fn finish_part(&mut self, signal: vk::SemaphoreSubmitInfo) -> Result<()> {
        let next = self.recorder.next_buffer()?;
        let sent = Instant::now();
        self.send(&[signal])?;
        self.raw = next;
        self.forget_bindings();
        while !self.wait_for_fence(Duration::from_secs(1))? {}
        self.note_done(sent);
        self.workload = Default::default();
        // SAFETY: the fence has been waited for.
        let reset = unsafe { self.device().reset_fences(&[self.recorder.fence]) };
        reset.doing("reset a fence").map_err(|error| self.lose_device(error))
    }

    pub(super) fn submit_signalling(mut self, signal: &[vk::Semaphore]) -> Result<Submission> {
        let sent = Instant::now();
        self.send(&signal.iter().map(|&semaphore| at_value(semaphore, 0)).collect::<Vec<_>>())?;
        Ok(Submission { commands: self, released: Once::new(), sent, waited: Cell::default() })
    }

    /// Submits all that has been recorded, with the recorder's fence.
    fn send(&mut self, signals: &[vk::SemaphoreSubmitInfo]) -> Result<()> {
        let to_host = [vk::MemoryBarrier2::default()
            .src_stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
            .src_access_mask(vk::AccessFlags2::MEMORY_WRITE)
            .dst_stage_mask(vk::PipelineStageFlags2::HOST)
            .dst_access_mask(vk::AccessFlags2::HOST_READ)];
        let device = self.recorder.device.clone();
        assert!(!faults::take("panic"), "an injected fault");
        if faults::take("device-lost") {
            self.gpu.lose();
        }
        if self.gpu.is_lost() {
            return Err(vk::Result::ERROR_DEVICE_LOST).doing("submit commands");
        }
        let uploads = self.recorder.next_buffer()?;
        // SAFETY: the command buffer is recording, outside a render pass.
        unsafe { device.raw.cmd_pipeline_barrier2(self.raw, &vk::DependencyInfo::default().memory_barriers(&to_host)) };
        // Pending uploads are taken under the queue's lock, so that no other submission can use one before it is ready.
        let queue = lock(&device.queue);
        let last = std::mem::replace(&mut self.raw, uploads);
        let pending_uploads = std::mem::take(&mut *lock(&self.gpu.0.pending_uploads));
        pending_uploads.into_iter().for_each(|upload| self.initialize(upload));
        self.raw = last;
        self.readbacks.iter().for_each(|buffer| *lock(&buffer.running_uses) += 1);
        let buffers = [uploads].into_iter().chain(self.earlier.drain(..)).chain([last]);
        let buffers: Vec<_> = buffers.map(|raw| vk::CommandBufferSubmitInfo::default().command_buffer(raw)).collect();
        let waits = std::mem::take(&mut self.waits);
        // The uploads go with the first part. The queue keeps the parts in order, so the last one's fence covers all.
        let parts = [&buffers[..2]].into_iter().chain(buffers[2..].chunks(1));
        let submitted = parts.enumerate().try_for_each(|(index, part)| {
            let mut info = vk::SubmitInfo2::default().command_buffer_infos(part);
            let mut fence = vk::Fence::null();
            if index == 0 {
                info = info.wait_semaphore_infos(&waits);
            }
            if index == buffers.len() - 2 {
                info = info.signal_semaphore_infos(signals);
                fence = self.recorder.fence;
            }
            // SAFETY: the queue is locked, the fence is reset, and the commands keep all that they use.
            // After a failure the parts that did go are waited for, since the commands are about to be dropped.
            unsafe {
                let ended = part.iter().try_for_each(|buffer| device.raw.end_command_buffer(buffer.command_buffer));
                let submitted = ended.and_then(|()| device.raw.queue_submit2(*queue, &[info], fence));
                submitted.or_else(|error| device.raw.queue_wait_idle(*queue).and(Err(error)))
            }
        });
        // After a failure the new resources stay without their layouts and contents, so none may be used.
        submitted.doing("submit commands").map_err(|error| self.lose_device(error))
    }

    /// Gives whether what `send` submitted is done.
    fn wait_for_fence(&self, timeout: Duration) -> Result<bool> {
        // SAFETY: the fence is live and was submitted.
        match unsafe { self.device().wait_for_fences(&[self.recorder.fence], true, timeout.as_nanos() as u64) } {
            Err(vk::Result::TIMEOUT) => Ok(false),
            waited => waited.map(|()| true).doing("finish its work").map_err(|error| self.lose_device(error)),
        }
    }

    /// Call this once, when what was submitted at `sent` is seen to be done.
    fn note_done(&self, sent: Instant) {
        self.readbacks.iter().for_each(|buffer| *lock(&buffer.running_uses) -= 1);
        if let Some(most) = self.gpu.info().tuning.submission_time {
            self.workload.settle(sent.elapsed().div_duration_f64(most));
        }
    }

    fn lose_device(&self, error: Diagnostic) -> Diagnostic {
        self.gpu.lose();
        Diagnostic::device_lost(error.message)
    }
}

impl Submission {
    pub fn wait(&self) -> Result<()> {
        while !self.wait_for(Duration::from_secs(1))? {}
        Ok(())
    }

    /// Gives whether it is done.
    pub fn wait_for(&self, timeout: Duration) -> Result<bool> {
        let began = Instant::now();
        let is_done = self.commands.wait_for_fence(timeout)?;
        self.waited.set(self.waited.get() + began.elapsed());
        if is_done {
            self.released.call_once(|| self.commands.note_done(self.sent));
        }
        Ok(is_done)
    }

    /// How long the host has waited for it. The device was busy for at least that long, whatever its timestamps say.
    pub fn waited(&self) -> Duration {
        self.waited.get()
    }

    /// The seconds that each timed span took on the device, once the submission is done.
    pub fn timings(&self) -> Timings {
        let commands = &self.commands;
        if commands.spans.is_empty() {
            return Timings::default();
        }
        let mut ticks = vec![0_u64; 2 * commands.spans.len()];
        let info = commands.gpu.info();
        // SAFETY: these queries were written by this submission, and `ticks` has room for them.
        let read = unsafe {
            commands.device().get_query_pool_results(
                commands.recorder.timestamps,
                0,
                &mut ticks,
                vk::QueryResultFlags::TYPE_64,
            )
        };
        let seconds = |&[start, end]: &[u64; 2]| {
            (end.wrapping_sub(start) & info.timestamp_mask) as f64 * f64::from(info.raw_limits.timestamp_period) * 1e-9
        };
        let spans = commands.spans.iter().copied().zip(ticks.as_chunks().0.iter().map(seconds));
        read.map_or(Timings::default(), |()| Timings(spans.collect()))
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        // Only a lost device fails the wait, and that uses nothing any more.
        let _ = self.wait();
    }
}
