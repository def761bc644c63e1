//! Tries a sketch's risky passes in a probe process, because the driver's compiler runs inside whoever calls it.

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::child::{self, ProcessLimits};
use crate::diagnostic::{Diagnostic, Result};
use crate::gpu::Gpu;
use crate::plan::{Params, Size};
use crate::sketch::{Request, Sketch, check_memory};

/// The first argument of a probe process. The passes follow, then a sketch's usual options.
pub const ARGUMENT: &str = "--probe-process";
/// The exit status of a probe that lost its device.
pub const DEVICE_LOST_STATUS: u8 = 3;
/// The exit status of a probe that an ordinary error cut short.
pub const UNFINISHED_STATUS: u8 = 4;

/// The memory that the driver's compiler may take, beyond the sketch's resources.
const COMPILER_BYTES: u64 = 4 << 30;
/// The user is told of a probe that takes longer than this.
const SLOW: Duration = Duration::from_secs(3);

pub struct Probe<'a> {
    pub gpu: &'a Gpu,
    pub request: &'a Request,
    pub sketch: &'a Sketch,
    pub params: &'a Params,
    pub window: Size,
    pub passes: Vec<usize>,
    pub deadline: Duration,
}

impl Probe<'_> {
    /// Fails only for what would have ended this process. Ordinary errors give false, and are left to the trial frame.
    /// `on_slow` is called once, with a message, if it takes long.
    pub fn run(&self, on_slow: impl FnOnce(String)) -> Result<bool> {
        let Some(&first) = self.passes.first() else { return Ok(true) };
        let others = if self.passes.len() > 1 { " or another heavy pass" } else { "" };
        let suspects = format!("`{}`{others}", self.sketch.plan.passes[first].name);
        // Resources exist as host data, as staging copies and on the device.
        let limits = ProcessLimits::new(self.deadline, COMPILER_BYTES + 3 * check_memory(self.sketch, self.window)?);
        let process = self.command().and_then(|mut command| command.spawn());
        let process =
            process.map_err(|why| Diagnostic::error(format!("cannot start a process to try a shader: {why}")))?;
        let mut on_slow = Some(on_slow);
        let status = limits.wait(process, |time| {
            if let Some(on_slow) = on_slow.take_if(|_| time > SLOW) {
                on_slow(format!("the driver is still at work on {suspects}"));
            }
        });
        let why = match status.map(|status| status.code()) {
            Ok(Some(0)) => return Ok(true),
            Ok(Some(code)) if code == i32::from(UNFINISHED_STATUS) => return Ok(false),
            Ok(Some(code)) if code == i32::from(DEVICE_LOST_STATUS) => "lost the device".into(),
            Ok(_) => "crashed".into(),
            Err(why) => why,
        };
        let message = format!(
            "trying {suspects}, the driver {why}; look for huge arrays, launches or networks, deep nesting and endless loops"
        );
        Err(self.sketch.blame(first, Diagnostic::error(message)))
    }

    fn command(&self) -> std::io::Result<Command> {
        let request = self.request;
        let [width, height] = self.window;
        let mut command = child::own_program(ARGUMENT)?;
        command.args(self.passes.iter().map(|pass| format!("--pass={pass}"))).arg(&request.path);
        command.args([format!("--size={width}x{height}"), format!("--device={}", self.gpu.info().name)]);
        command.args(self.params.iter().map(|(name, value)| format!("--set={name}={value}")));
        command.args(request.include_folders.iter().flat_map(|folder| ["-I".as_ref(), folder.as_os_str()]));
        command.args(request.allows_cuda.then_some("--cuda"));
        command.args(request.learn.then_some("--learn"));
        command.args(request.loop_seconds.map(|seconds| format!("--loop={seconds}")));
        // The child ends when this pipe closes, however its parent ends.
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(command)
    }
}
