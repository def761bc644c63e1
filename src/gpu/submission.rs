//! Work that the device has been given.

use std::sync::atomic::Ordering;
use std::time::Duration;

use ash::vk;

use super::{Commands, Doing, faults};
use crate::diagnostic::Result;
use crate::files::lock;

/// Holds everything that the commands use. Dropping it waits for them.
pub struct Submission(Commands);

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

    pub(super) fn submit_signalling(mut self, signal: &[vk::Semaphore]) -> Result<Submission> {
        let to_host = [vk::MemoryBarrier2::default()
            .src_stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
            .src_access_mask(vk::AccessFlags2::MEMORY_WRITE)
            .dst_stage_mask(vk::PipelineStageFlags2::HOST)
            .dst_access_mask(vk::AccessFlags2::HOST_READ)];
        let device = self.recorder.device.clone();
        assert!(!faults::strikes("panic"), "an injected fault");
        if device.lost.fetch_or(faults::strikes("device-lost"), Ordering::Relaxed)
            || device.lost.load(Ordering::Relaxed)
        {
            return Err(vk::Result::ERROR_DEVICE_LOST).doing("submit commands");
        }
        // SAFETY: the command buffer is recording, outside a render pass.
        unsafe { device.raw.cmd_pipeline_barrier2(self.raw, &vk::DependencyInfo::default().memory_barriers(&to_host)) };
        // Arrivals are taken under the queue's lock, so that no other submission can use one before it is ready.
        let queue = lock(&device.queue);
        self.raw = self.recorder.buffers[0];
        let arrivals = std::mem::take(&mut *lock(&self.gpu.0.arrivals));
        arrivals.into_iter().for_each(|arrival| self.receive(arrival));
        let info = vk::SubmitInfo::default().command_buffers(&self.recorder.buffers).signal_semaphores(signal);
        // SAFETY: the queue is locked, the fence is reset, and the submission keeps all that the commands use.
        unsafe {
            self.recorder
                .buffers
                .iter()
                .try_for_each(|&buffer| device.raw.end_command_buffer(buffer))
                .doing("record commands")?;
            device.raw.queue_submit(*queue, &[info], self.recorder.fence).doing("submit commands")?;
        }
        Ok(Submission(self))
    }
}

impl Submission {
    pub fn wait(&self) -> Result<()> {
        while !self.is_done_within(Duration::from_secs(1))? {}
        Ok(())
    }

    pub fn is_done_within(&self, patience: Duration) -> Result<bool> {
        let commands = &self.0;
        // SAFETY: the fence is live and was submitted.
        match unsafe { commands.device().wait_for_fences(&[commands.recorder.fence], true, patience.as_nanos() as u64) }
        {
            Err(vk::Result::TIMEOUT) => Ok(false),
            other => other.map(|()| true).doing("finish its work"),
        }
    }

    /// The seconds that each timed span took on the device, once the submission is done.
    pub fn timings(&self) -> Vec<(String, f64)> {
        let commands = &self.0;
        if commands.spans.is_empty() {
            return Vec::new();
        }
        let (mut ticks, info) = (vec![0_u64; 2 * commands.spans.len()], commands.gpu.info());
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
        read.map_or(Vec::new(), |()| {
            commands.spans.iter().cloned().zip(ticks.as_chunks().0.iter().map(seconds)).collect()
        })
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        // Only a lost device fails the wait, and that uses nothing any more.
        let _ = self.wait();
    }
}
