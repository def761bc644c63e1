//! Tries a sketch's doubtful passes in a process of their own, since the driver's compiler runs inside this one.

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::child::{self, Leash};
use crate::diagnostic::{Diagnostic, Result};
use crate::gpu::Gpu;
use crate::plan::{Params, Size};
use crate::sketch::{Request, Sketch};

/// The first argument of a process that is to hold an audition. The passes follow, then a sketch's usual options.
pub const AUDITION_ARGUMENT: &str = "--audition";
/// The exit status of an audition that lost its device.
pub const DEVICE_LOST_STATUS: u8 = 3;
/// That of one that an ordinary error cut short.
pub const UNFINISHED_STATUS: u8 = 4;

/// For the driver's compiler, beyond what the sketch's resources take.
const COMPILER_BYTES: u64 = 4 << 30;
const WORTH_TELLING: Duration = Duration::from_secs(3);

pub struct Audition<'a> {
    pub gpu: &'a Gpu,
    pub request: &'a Request,
    pub sketch: &'a Sketch,
    pub params: &'a Params,
    pub window: Size,
    pub passes: Vec<usize>,
    pub deadline: Duration,
}

impl Audition<'_> {
    /// Fails only for what would have ended this process. Ordinary errors give false, and are left to the trial frame.
    /// `tell` is called once if it takes long.
    pub fn hold(&self, tell: impl FnOnce(String)) -> Result<bool> {
        let Some(pass) = self.passes.first().map(|&first| &self.sketch.plan.passes[first]) else { return Ok(true) };
        let others = if self.passes.len() > 1 { " or another heavy pass" } else { "" };
        // Resources exist as host data, as staging copies and on the device.
        let leash = Leash::new(self.deadline, COMPILER_BYTES + 3 * self.sketch.check_memory(self.window)?);
        let process = self.command().and_then(|mut command| command.spawn());
        let process =
            process.map_err(|why| Diagnostic::error(format!("cannot start a process to try a shader: {why}")))?;
        let mut tell = Some(tell);
        let status = leash.wait(process, |time| {
            if let Some(tell) = tell.take_if(|_| time > WORTH_TELLING) {
                tell(format!("the driver is still at work on `{}`{others}", pass.name));
            }
        });
        let why = match status.map(|status| status.code()) {
            Ok(Some(0)) => return Ok(true),
            Ok(Some(code)) if code == i32::from(UNFINISHED_STATUS) => return Ok(false),
            Ok(Some(code)) if code == i32::from(DEVICE_LOST_STATUS) => "lost the device".into(),
            Ok(_) => "crashed".into(),
            Err(why) => why,
        };
        Err(self.sketch.blame(self.passes[0], Diagnostic::error(format!(
            "trying `{}`{others}, the driver {why}; look for huge arrays, launches or networks, deep nesting and endless loops",
            pass.name
        ))))
    }

    fn command(&self) -> std::io::Result<Command> {
        let (mut command, request, [width, height]) =
            (child::own_program(AUDITION_ARGUMENT)?, self.request, self.window);
        command.args(self.passes.iter().map(|pass| format!("--pass={pass}"))).arg(&request.path);
        command.args([format!("--size={width}x{height}"), format!("--device={}", self.gpu.info().name)]);
        command.args(self.params.iter().map(|(name, value)| format!("--set={name}={value}")));
        command.args(request.include_folders.iter().flat_map(|folder| ["-I".as_ref(), folder.as_os_str()]));
        command.args(request.learn.then_some("--learn"));
        command.args(request.loop_seconds.map(|seconds| format!("--loop={seconds}")));
        // The child ends when this pipe closes, however its parent ends.
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(command)
    }
}
