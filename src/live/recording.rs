//! `record`: every frame that the clock advances goes to a file, and the clock takes equal steps meanwhile.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Event, Reply, Session};
use crate::diagnostic::{Kind, Result, bail, shown};
use crate::files::absolute;
use crate::footage::{self, Footage};
use crate::plan::{Moment, Resource};

pub struct Recording {
    footage: Footage,
    pub path: PathBuf,
    /// Left out, it follows the view.
    target: Option<String>,
    pub frames: u32,
}

/// A session that ends in any way still leaves a file that plays.
impl Drop for Recording {
    fn drop(&mut self) {
        let _ = self.footage.finish();
    }
}

impl Session {
    pub(super) fn start_recording(&mut self, path: &Path, target: Option<String>) -> Result<Reply> {
        if let Some(recording) = &self.recording {
            bail!("already recording to {}; `record stop` ends it", shown(&recording.path));
        }
        footage::check_path(path)?;
        if !footage::takes_every_frame(path) {
            bail!("`record` takes a video, or a name with %04d for the frame's number; `snap` writes one picture");
        }
        self.settled_moment()?;
        let (resource, fps) = (self.resource(target.as_deref())?, footage::default_fps(path));
        if matches!(resource, Resource::Buffer(_)) && crate::files::extension(path) != "npy" {
            bail!("a buffer can only be saved as .npy");
        }
        let (size @ [width, height], footage) = (self.engine()?.size_of(resource), Footage::start(path, fps, 0, None)?);
        footage::caution(path, size, fps).into_iter().for_each(|warning| (self.emit)(Event::Problem(warning)));
        self.recording = Some(Recording { footage, path: absolute(path), target, frames: 0 });
        self.clock.fixed_step = Some(1.0 / fps);
        Ok(Reply::text(format!("recording {width}×{height} at {fps} frames a second; `record stop` ends it")))
    }

    pub(super) fn stop_recording(&mut self) -> Result<Reply> {
        let Some(mut recording) = self.recording.take() else { bail!("nothing is being recorded") };
        self.clock.fixed_step = None;
        self.clock.stall();
        recording.footage.finish()?;
        let text = match recording.frames {
            0 => "no frame was run, so nothing was written".into(),
            frames => format!("wrote {frames} frames to {}", shown(&recording.path)),
        };
        Ok(Reply::text(text).with(json!({ "path": recording.path.to_string_lossy(), "frames": recording.frames })))
    }

    /// Ends a recording, if there is one, where no command waits for the reply.
    pub(super) fn wind_up_recording(&mut self) {
        if self.recording.is_some() {
            let event = self.stop_recording().map_or_else(Event::Problem, |reply| Event::Note(reply.text));
            (self.emit)(event);
        }
    }

    /// A failure ends the recording, and the sketch runs on.
    pub(super) fn record_frame(&mut self, moment: &Moment) -> Result<()> {
        let Some(target) = self.recording.as_ref().map(|recording| recording.target.clone()) else { return Ok(()) };
        self.drain()?;
        let pixels = self.resource(target.as_deref()).and_then(|resource| self.engine()?.read(resource, moment, None));
        let Some(recording) = &mut self.recording else { return Ok(()) };
        match pixels.map(|pixels| recording.footage.add(pixels)) {
            Ok(Ok(())) => recording.frames += 1,
            Ok(Err(unwritten)) => {
                (self.recording, self.clock.fixed_step) = (None, None);
                (self.emit)(Event::Problem(unwritten));
            }
            Err(error) if error.kind == Kind::DeviceLost => return Err(error),
            Err(error) => {
                (self.emit)(Event::Problem(error));
                self.wind_up_recording();
            }
        }
        Ok(())
    }
}
