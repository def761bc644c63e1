//! Child processes for what could crash or hang, since a thread that does cannot be ended.

use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use crate::cancel;
use crate::host_memory::number_after;

/// A child is not checked before this time, which keeps a warm compiler alive through quick saves.
pub const GRACE: Duration = Duration::from_millis(250);

/// This program again, with `role` as its first argument.
pub fn own_program(role: &str) -> std::io::Result<Command> {
    // This name still works after the executable has been replaced by an upgrade.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    command.arg(role);
    Ok(command)
}

/// The time and memory that a child may take for one job.
pub struct ProcessLimits {
    began: Instant,
    deadline: Duration,
    most_bytes: u64,
}

impl ProcessLimits {
    pub fn new(deadline: Duration, most_bytes: u64) -> Self {
        Self { began: Instant::now(), deadline, most_bytes }
    }

    /// Why the child must be ended, if it must. The text is to follow the child's name in a message.
    pub fn check(&self, child: &Child) -> Result<(), String> {
        match self.began.elapsed() {
            time if time < GRACE => Ok(()),
            time if time > self.deadline => Err(format!("did not finish in {} s", self.deadline.as_secs())),
            _ if resident_bytes(child).is_some_and(|bytes| bytes > self.most_bytes) => {
                Err(format!("took more than {} MiB of memory", self.most_bytes >> 20))
            }
            _ if cancel::is_requested() => Err("was stopped for a later load".into()),
            _ => Ok(()),
        }
    }

    /// Waits for the child to end, or ends it. `on_poll` is given the time so far, now and then.
    pub fn wait(&self, mut child: Child, mut on_poll: impl FnMut(Duration)) -> Result<ExitStatus, String> {
        loop {
            let checked = match child.try_wait() {
                Ok(Some(status)) => return Ok(status),
                Ok(None) => self.check(&child),
                Err(why) => Err(format!("was lost: {why}")),
            };
            checked.inspect_err(|_| end(&mut child))?;
            on_poll(self.began.elapsed());
            std::thread::sleep((self.began.elapsed() / 64).clamp(Duration::from_millis(2), GRACE / 5));
        }
    }
}

pub fn end(child: &mut Child) {
    // Both fail only for a child that has ended already.
    let _ = child.kill();
    let _ = child.wait();
}

/// Only Linux tells a process's size so simply.
fn resident_bytes(child: &Child) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
    Some(number_after(&status, "VmRSS:")? << 10)
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use super::*;

    fn outcome(seconds: &str, deadline: Duration, most_bytes: u64) -> Result<bool, String> {
        let child = Command::new("sleep").arg(seconds).spawn().unwrap();
        ProcessLimits::new(deadline, most_bytes).wait(child, |_| {}).map(|status| status.success())
    }

    #[test]
    fn a_child_is_ended_when_late_large_or_unwanted() {
        assert_eq!(outcome("0.4", Duration::MAX, u64::MAX), Ok(true));
        assert!(outcome("1000", Duration::ZERO, u64::MAX).unwrap_err().contains("did not finish"));
        assert!(outcome("1000", Duration::MAX, 0).unwrap_err().contains("memory"));
        cancel::when(|| true);
        assert!(outcome("1000", Duration::MAX, u64::MAX).unwrap_err().contains("later load"));
    }
}
