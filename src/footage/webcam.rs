//! The camera's texture. It is black unless a `Capture` exists, which only a live session makes.

use std::ffi::OsString;
use std::io::Read;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::ffmpeg::{self, Captured, words};
use crate::child;
use crate::files::lock;
use crate::plan::{FrameInputs, Frames, Picture, Size, Texels};

/// The name of its image in a plan.
pub const NAME: &str = "webcam()";
/// A sketch is checked before any camera is opened, so every camera is scaled and cropped to this.
const SIZE: Size = [1280, 720];
const PIXELS: usize = (SIZE[0] * SIZE[1]) as usize;

/// A frame with its number, which counts from 1.
type Numbered = Option<(u64, Arc<[u8]>)>;

static LATEST: Mutex<Numbered> = Mutex::new(None);

pub fn picture() -> Picture {
    Picture::new(SIZE, Texels::Bytes([0, 0, 0, 255].repeat(PIXELS)))
}

/// The camera's frame that was the latest when the sketch's frame began, so it stays while the clock is paused.
#[derive(Debug, Default)]
pub struct Webcam(Mutex<(u64, Numbered)>);

impl Frames for Webcam {
    fn number_at(&self, frame_inputs: &FrameInputs) -> u64 {
        let (frame, held) = &mut *lock(&self.0);
        if *frame != frame_inputs.frame || held.is_none() {
            *frame = frame_inputs.frame;
            held.clone_from(&lock(&LATEST));
        }
        held.as_ref().map_or(0, |(number, _)| *number)
    }

    fn read(&self, _: u64) -> Result<Arc<[u8]>, String> {
        Ok(lock(&self.0).1.as_ref().map_or_else(|| picture().bytes().into(), |(_, texels)| texels.clone()))
    }
}

/// The camera is open until this is dropped.
pub struct Capture {
    process: Child,
    is_closed: Arc<AtomicBool>,
}

/// The options that make `device` an input. A video file stands in for a camera.
fn input(device: Option<&str>) -> Result<Vec<OsString>, String> {
    if let Some(file) = device.map(Path::new).filter(|path| path.is_file()) {
        return Ok([words("-re -stream_loop -1"), ffmpeg::input(file)].concat());
    }
    let (format, name) = if cfg!(target_os = "macos") {
        ("avfoundation -framerate 30", format!("{}:none", device.unwrap_or("default")))
    } else if cfg!(windows) {
        ("dshow", format!("video={}", device.map(Into::into).or_else(first_on_windows).ok_or("there is no camera")?))
    } else {
        let path = crate::files::absolute(Path::new(device.unwrap_or("/dev/video0")));
        if !path.exists() {
            return Err(format!("there is no {}; `--webcam` names another device", path.display()));
        }
        ("v4l2", path.to_string_lossy().into())
    };
    Ok([words(&format!("-f {format} -i")), vec![name.into()]].concat())
}

fn first_on_windows() -> Option<String> {
    let listing =
        ffmpeg::command().args(words("-nostdin -loglevel info -list_devices true -f dshow -i none")).output().ok()?;
    let listing = String::from_utf8_lossy(&listing.stderr);
    listing.lines().find(|line| line.ends_with("(video)"))?.split('"').nth(1).map(Into::into)
}

impl Capture {
    /// `report` gets `Ok` with the first frame, and `Err` if ffmpeg ends.
    pub fn start(device: Option<&str>, report: impl Fn(Result<(), String>) + Send + 'static) -> Result<Self, String> {
        static NUMBER: AtomicU64 = AtomicU64::new(1);
        let [width, height] = SIZE;
        let output = format!(
            "-an -vf scale={width}:{height}:force_original_aspect_ratio=increase,crop={width}:{height} -pix_fmt rgba -f rawvideo pipe:1"
        );
        let (log, to_log) = Captured::new()?;
        let mut command = ffmpeg::command();
        command.arg("-nostdin").args(input(device)?).args(words(&output));
        let mut process =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(to_log).spawn().map_err(ffmpeg::missing)?;
        let mut frames = process.stdout.take().ok_or("ffmpeg has no output")?;
        let is_closed = Arc::new(AtomicBool::new(false));
        let capture = Self { process, is_closed: is_closed.clone() };
        std::thread::spawn(move || {
            let mut texels = vec![0; 4 * PIXELS];
            let mut is_first = true;
            while frames.read_exact(&mut texels).is_ok() {
                let frame = (NUMBER.fetch_add(1, Ordering::Relaxed), texels[..].into());
                *lock(&LATEST) = Some(frame);
                if std::mem::take(&mut is_first) {
                    report(Ok(()));
                }
            }
            *lock(&LATEST) = None;
            if !is_closed.load(Ordering::Relaxed) {
                report(Err(format!("ffmpeg has stopped: {}", ffmpeg::complaint(&log.read()))));
            }
        });
        Ok(capture)
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::Relaxed);
        child::end(&mut self.process);
    }
}
