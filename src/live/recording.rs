//! `record`: every frame that the clock advances goes to a file, and the clock takes equal steps meanwhile.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::clock::Clock;
use super::event::{Event, Events, Reply};
use super::player::Player;
use crate::diagnostic::{Diagnostic, Result, bail, shown};
use crate::engine::readback::PixelsRead;
use crate::engine::soundtrack;
use crate::files::{absolute, extension};
use crate::footage::{self, Footage};
use crate::plan::{Resource, wrap_time};
use crate::sound::Stereo;

struct Recording {
    footage: Footage,
    path: PathBuf,
    /// With `None` it follows the view.
    target: Option<String>,
    frames: u32,
    fps: f64,
    /// Frames that are still on the device, oldest first, each with its sound.
    pending: VecDeque<(PixelsRead, Vec<Stereo>)>,
}

/// A session that ends in any way still leaves a file that plays.
impl Drop for Recording {
    fn drop(&mut self) {
        let _ = self.footage.finish();
    }
}

pub struct Recorder {
    recording: Option<Recording>,
    events: Events,
}

impl Recorder {
    pub fn new(events: Events) -> Self {
        Self { recording: None, events }
    }

    pub fn is_recording(&self) -> bool {
        self.recording.is_some()
    }

    pub fn path(&self) -> Option<&Path> {
        self.recording.as_ref().map(|recording| recording.path.as_path())
    }

    /// How many have been written so far.
    pub fn frames(&self) -> Option<u32> {
        self.recording.as_ref().map(|recording| recording.frames)
    }

    pub fn start(&mut self, player: &mut Player, path: &Path, target: Option<String>) -> Result<Reply> {
        if let Some(running) = self.path() {
            bail!("already recording to {}; `record stop` ends it", shown(running));
        }
        footage::check_path(path)?;
        if !footage::takes_every_frame(path) {
            bail!("`record` takes a video, or a name with %04d for the frame's number; `snap` writes one picture");
        }
        player.settled_inputs()?;
        let resource = player.resource(target.as_deref())?;
        if matches!(resource, Resource::Buffer(_)) && extension(path) != "npy" {
            bail!("a buffer can only be saved as .npy");
        }
        let fps = footage::default_fps(path);
        let [width, height] = player.running()?.size_of(resource);
        let footage = Footage::start(path, fps, 0, player.has_sound())?;
        if let Some(warning) = footage::compatibility_warning(path, [width, height], fps) {
            self.events.problem(warning);
        }
        self.recording =
            Some(Recording { footage, path: absolute(path), target, frames: 0, fps, pending: VecDeque::new() });
        player.clock.fixed_step = Some(1.0 / fps);
        Ok(Reply::text(format!("recording {width}×{height} at {fps} frames a second; `record stop` ends it")))
    }

    pub fn stop(&mut self, player: &mut Player) -> Result<Reply> {
        self.write_pending(player, 0)?;
        let Some(mut recording) = self.take(player) else { bail!("nothing is being recorded") };
        recording.footage.finish()?;
        let text = match recording.frames {
            0 => "no frame was run, so nothing was written".into(),
            frames => format!("wrote {frames} frames to {}", shown(&recording.path)),
        };
        Ok(Reply::text(text).with(json!({ "path": recording.path.to_string_lossy(), "frames": recording.frames })))
    }

    fn take(&mut self, player: &mut Player) -> Option<Recording> {
        let recording = self.recording.take()?;
        player.clock.fixed_step = None;
        player.clock.stall();
        Some(recording)
    }

    /// Ends a recording, if there is one, where no command waits for the reply.
    pub fn wind_up(&mut self, player: &mut Player) {
        if self.is_recording() {
            let event = self.stop(player).map_or_else(Event::Problem, |reply| Event::Note(reply.text));
            self.events.send(event);
        }
    }

    /// Starts to read the frame that was just submitted, and writes all but the last `unwritten` frames.
    pub fn add_frame(&mut self, player: &mut Player, unwritten: usize) -> Result<()> {
        let Some(recording) = &mut self.recording else { return Ok(()) };
        let inputs = player.inputs()?;
        let resource = player.resource(recording.target.as_deref());
        let has_sound = player.has_sound() && footage::carries_sound(&recording.path);
        let offsets = has_sound
            .then(|| footage::sample_offsets(recording.frames + recording.pending.len() as u32, recording.fps));
        let Clock { time, speed, span, .. } = player.clock;
        let times: Vec<f64> = offsets
            .into_iter()
            .flatten()
            .filter(|_| speed != 0.0)
            .map(|offset| wrap_time(time + speed * offset, span))
            .collect();
        let frame = resource.and_then(|resource| {
            let engine = player.running()?;
            let sound = soundtrack::samples(engine, &inputs.params, &times)?;
            Ok((PixelsRead::start(engine, resource, &inputs, None)?, sound))
        });
        match frame {
            Ok(frame) => recording.pending.push_back(frame),
            Err(error) => return self.give_up(player, error),
        }
        self.write_pending(player, unwritten)
    }

    /// Waits for and writes all but the last `unwritten` frames.
    pub fn write_pending(&mut self, player: &mut Player, unwritten: usize) -> Result<()> {
        while let Some(recording) = self.recording.as_mut().filter(|recording| recording.pending.len() > unwritten)
            && let Some((read, sound)) = recording.pending.pop_front()
        {
            let pixels = match read.take(player.running()?) {
                Ok(pixels) => pixels,
                Err(error) => return self.give_up(player, error),
            };
            if let Err(error) = recording.footage.add(pixels, sound) {
                self.take(player);
                self.events.problem(error);
                break;
            }
            recording.frames += 1;
        }
        Ok(())
    }

    /// A failure ends the recording, and the sketch runs on. After a lost device, the recording goes on too.
    fn give_up(&mut self, player: &mut Player, error: Diagnostic) -> Result<()> {
        if error.is_device_lost() {
            return Err(error);
        }
        self.events.problem(error);
        self.wind_up(player);
        Ok(())
    }

    /// Call this when the device is lost.
    pub fn drop_pending(&mut self) {
        if let Some(recording) = &mut self.recording {
            recording.pending.clear();
        }
    }
}
