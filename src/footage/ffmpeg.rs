//! Runs ffmpeg in a scratch folder, on files with fixed names, so that a user's name is never read as an option or URL.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::files::absolute;

const LOG: &str = "log.txt";

fn command() -> Command {
    let named = std::env::var_os("PUPIL_FFMPEG").filter(|name| !name.is_empty()).map_or("ffmpeg".into(), PathBuf::from);
    let mut command = Command::new(if named.components().count() > 1 { absolute(&named) } else { named });
    command.args(["-hide_banner", "-loglevel", "error"]);
    // A separate process group keeps Ctrl-C from reaching ffmpeg. Pupil then finishes or removes the file.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command
}

fn missing(why: std::io::Error) -> String {
    format!("video needs ffmpeg, which cannot be started: {why}; install it, or set PUPIL_FFMPEG to its path")
}

/// The names of the encoders that this ffmpeg was built with.
pub fn encoders() -> Result<Vec<String>, String> {
    let listing = command().arg("-encoders").stdin(Stdio::null()).output().map_err(missing)?;
    let listing = String::from_utf8_lossy(&listing.stdout);
    Ok(listing.lines().filter_map(|line| line.split_whitespace().nth(1)).map(Into::into).collect())
}

/// Dropping it ends the process.
pub struct Ffmpeg {
    process: Child,
    log: PathBuf,
}

impl Ffmpeg {
    pub fn start(folder: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Self, String> {
        let log = folder.join(LOG);
        let errors = std::fs::File::create(&log).map_err(|why| format!("cannot write here: {why}"))?;
        let mut command = command();
        command.current_dir(folder).arg("-nostdin").args(arguments);
        let process = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(errors).spawn().map_err(missing)?;
        Ok(Self { process, log })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), String> {
        match self.process.stdin.as_mut().map(|input| input.write_all(bytes)) {
            Some(Ok(())) => Ok(()),
            _ => self.finish().and(Err("ffmpeg stopped reading frames".into())),
        }
    }

    pub fn finish(&mut self) -> Result<(), String> {
        let status = self.process.wait().map_err(|why| why.to_string())?;
        if status.success() {
            return Ok(());
        }
        let log = std::fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        Err(format!("ffmpeg failed ({status}): {}", log.lines().take(4).collect::<Vec<_>>().join("; ")))
    }
}

impl Drop for Ffmpeg {
    fn drop(&mut self) {
        // Both fail only for a process that has ended.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
