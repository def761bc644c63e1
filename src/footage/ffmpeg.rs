//! Runs ffmpeg so that a user's name is never read as an option or an address. It writes in a scratch folder, to fixed names.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::files::absolute;

const LOG: &str = "log.txt";

pub fn command() -> Command {
    let named = std::env::var_os("PUPIL_FFMPEG").filter(|name| !name.is_empty()).map_or("ffmpeg".into(), PathBuf::from);
    let mut command = Command::new(if named.components().count() > 1 { absolute(&named) } else { named });
    command.args(["-hide_banner", "-loglevel", "error"]);
    // A separate process group keeps Ctrl-C from reaching ffmpeg. Pupil then finishes or removes the file.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(
        &mut command,
        windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP,
    );
    command
}

pub fn missing(why: std::io::Error) -> String {
    format!("video needs ffmpeg, which cannot be started: {why}; install it, or set PUPIL_FFMPEG to its path")
}

/// The options that make the file at `path` an input. It is read as one of the plain containers, whatever it is named, so a
/// playlist or a pattern in it leads nowhere.
pub fn input(path: &Path) -> Vec<OsString> {
    let mut name = OsString::from("file:");
    name.push(absolute(path));
    let formats = "mov,matroska,avi,ogg,gif,apng,mpegts,mpeg,mpegvideo,flv,asf,nut,yuv4mpegpipe";
    [words(&format!("-protocol_whitelist file -format_whitelist {formats} -i")), vec![name]].concat()
}

pub fn words(text: &str) -> Vec<OsString> {
    text.split_whitespace().map(Into::into).collect()
}

/// The start of what ffmpeg has complained of, without the addresses that it puts in front.
pub fn complaint(log: &[u8]) -> String {
    let log = String::from_utf8_lossy(log);
    let lines =
        log.lines().map(|line| line.rsplit_once("] ").filter(|_| line.starts_with('[')).map_or(line, |(_, text)| text));
    lines.take(4).collect::<Vec<_>>().join("; ")
}

/// A temporary file that takes a process's output, which then never waits for a reader.
pub struct Captured(File);

impl Captured {
    pub fn new() -> Result<(Self, Stdio), String> {
        let both = tempfile::tempfile().and_then(|file| Ok((Self(file.try_clone()?), file.into())));
        both.map_err(|why| format!("cannot make a temporary file: {why}"))
    }

    /// What cannot be read counts as not written.
    pub fn read(mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.0.rewind().and_then(|()| self.0.read_to_end(&mut bytes)).map_or(Vec::new(), |_| bytes)
    }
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
        let errors = File::create(&log).map_err(|why| format!("cannot write here: {why}"))?;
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
        Err(format!("ffmpeg failed ({status}): {}", complaint(&std::fs::read(&self.log).unwrap_or_default())))
    }
}

impl Drop for Ffmpeg {
    fn drop(&mut self) {
        // Both fail only for a process that has ended.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
