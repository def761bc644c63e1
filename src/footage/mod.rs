//! Moving pictures, through ffmpeg. `Footage` writes frames as a video or as numbered pictures, on a thread of its own, while
//! the next ones are rendered. `Clip` and `webcam` read them.

mod clip;
mod decoder;
mod ffmpeg;
mod timeline;
mod video;
pub mod webcam;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use crate::diagnostic::{Diagnostic, Result};
use crate::files::{Pixels, extension};
use crate::plan::{Named, Size};

pub use clip::Clip;
pub use video::sample_offsets;

use video::{Container, Video};

/// GIF counts in hundredths of a second, and browsers slow down anything faster than this.
const GIF_FPS: f64 = 50.0;

/// A picture, and the sound at each of its `sample_offsets`, if there is any.
type Frame = (Pixels, Vec<[f32; 2]>);

pub struct Footage {
    /// Sending `None` marks the end. If the channel closes without it, a video is discarded.
    frames: Option<SyncSender<Option<Frame>>>,
    writer: Option<JoinHandle<Result<()>>>,
}

fn container(path: &Path) -> Option<Container> {
    Container::parse(&extension(path)).ok()
}

pub fn is_video(path: &Path) -> bool {
    container(path).is_some()
}

/// Whether the name asks for every frame, and not just for one.
pub fn takes_every_frame(path: &Path) -> bool {
    is_video(path) || numbered(path, 0).is_some()
}

pub fn carries_sound(path: &Path) -> bool {
    container(path).is_some_and(|container| container != Container::Gif)
}

pub fn default_fps(path: &Path) -> f64 {
    if container(path) == Some(Container::Gif) { GIF_FPS } else { 60.0 }
}

/// A warning where some players will have trouble with the file.
pub fn compatibility_warning(path: &Path, [width, height]: Size, fps: f64) -> Option<Diagnostic> {
    let why = match container(path)? {
        Container::Mp4 if width % 2 + height % 2 > 0 => {
            format!(
                "{width}×{height} has an odd side, which needs 4:4:4 colour; many browsers and phones cannot play it"
            )
        }
        Container::Gif if fps > GIF_FPS => {
            format!("browsers play a GIF slowly if it has over {GIF_FPS} frames a second")
        }
        _ => return None,
    };
    Some(Diagnostic::in_file(path, why).into_warning())
}

/// The name for frame `frame`, if the name has a place for a number, such as `%04d` or `%d`.
fn numbered(out: &Path, frame: u32) -> Option<PathBuf> {
    let name = out.file_name()?.to_str()?;
    name.match_indices('%').find_map(|(at, _)| {
        let (digits, after) = name[at + 1..].split_once('d')?;
        let width = if digits.is_empty() { 0 } else { usize::from(digits.parse::<u8>().ok()?) };
        Some(out.with_file_name(format!("{}{frame:0width$}{after}", &name[..at])))
    })
}

/// Fails now for whatever can be known before the first frame.
pub fn check_path(path: &Path) -> Result<()> {
    if is_video(path) {
        video::check_path(path)
    } else if ["png", "exr", "npy"].contains(&extension(path).as_str()) {
        Pixels::check_path(&numbered(path, 0).unwrap_or_else(|| path.into()))
    } else {
        Err(Diagnostic::in_file(path, "the name must end in .png, .exr, .npy, .mp4, .webm or .gif"))
    }
}

impl Footage {
    /// Pictures are numbered from `first_number`. A name with no place for a number gets each frame in turn.
    pub fn start(path: &Path, fps: f64, first_number: u32, has_sound: bool) -> Result<Self> {
        check_path(path)?;
        let mut video = container(path).map(|container| Video::new(path, container, fps, has_sound)).transpose()?;
        let path = path.to_owned();
        let (frames, queue) = sync_channel::<Option<Frame>>(1);
        let writer = std::thread::spawn(move || {
            for (frame, number) in queue.iter().zip(first_number..=u32::MAX) {
                match (frame, &mut video) {
                    (Some((pixels, sound)), Some(video)) => video.add(&pixels, &sound)?,
                    (Some((pixels, _)), None) => pixels.save(numbered(&path, number).as_ref().unwrap_or(&path))?,
                    (None, _) => return video.map_or(Ok(()), Video::finish),
                }
            }
            Ok(())
        });
        Ok(Self { frames: Some(frames), writer: Some(writer) })
    }

    /// Waits if the writer is behind, so no frame is ever dropped.
    pub fn add(&mut self, pixels: Pixels, sound: Vec<[f32; 2]>) -> Result<()> {
        if self.send(Some((pixels, sound))) { Ok(()) } else { self.join() }
    }

    pub fn finish(&mut self) -> Result<()> {
        self.send(None);
        self.join()
    }

    fn send(&self, frame: Option<Frame>) -> bool {
        self.frames.as_ref().is_some_and(|frames| frames.send(frame).is_ok())
    }

    fn join(&mut self) -> Result<()> {
        self.frames = None;
        let ended = self.writer.take().map_or(Ok(Ok(())), JoinHandle::join);
        ended.unwrap_or_else(|_| Err(Diagnostic::error("a bug in Pupil: the thread that writes frames has ended")))
    }
}

impl Drop for Footage {
    fn drop(&mut self) {
        // Waiting lets the writer remove its temporary files. Its error is ignored, as the caller has one already.
        let _ = self.join();
    }
}
