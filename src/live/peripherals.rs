//! The microphone, the camera and the speaker. Each is open only while the running sketch asks for it, and the user is told.

use std::sync::{Arc, Mutex};

use super::event::Events;
use super::player::Player;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::soundtrack;
use crate::files::lock;
use crate::footage::webcam::{self, Capture};
use crate::sound::{self, Cue, OpenStream, microphone};

/// A sound shader is drawn this many seconds ahead, which outlasts the slowest frame that the clock follows.
const AHEAD: f64 = 1.3;
const LOOKS: u32 = 16;

/// From the command line.
#[derive(Clone, Default)]
pub struct PeripheralChoices {
    pub is_muted: bool,
    pub webcam: Option<String>,
}

pub struct Peripherals {
    choices: PeripheralChoices,
    events: Events,
    microphone: Option<OpenStream>,
    /// One that did not start is not tried again while the sketch keeps it.
    camera: Option<Option<Capture>>,
    speaker: Option<(OpenStream, Arc<Mutex<Cue>>)>,
}

impl Peripherals {
    pub fn new(choices: PeripheralChoices, events: Events) -> Self {
        Self { choices, events, microphone: None, camera: None, speaker: None }
    }

    /// Tells of a device that has opened, with `note` if there is one, or of why it has the `failure`.
    fn reporter(
        &self,
        note: Option<&'static str>,
        failure: &'static str,
    ) -> impl Fn(Result<(), String>) + Clone + Send + 'static {
        let events = self.events.clone();
        move |outcome| match outcome {
            Ok(()) => note.into_iter().for_each(|note| events.note(note)),
            Err(why) => events.problem(Diagnostic::warning(format!("{failure}: {why}"))),
        }
    }

    /// Call this after each load.
    pub fn open_what_is_needed(&mut self, player: &Player) {
        self.microphone = player.has_live_image(microphone::NAME).then(|| {
            let report = self.reporter(Some("the sketch is listening to the microphone"), "`microphone()` is silent");
            self.microphone.take().unwrap_or_else(|| microphone::listen(report))
        });
        self.camera = player.has_live_image(webcam::NAME).then(|| {
            let report = self.reporter(Some("the sketch is looking through the camera"), "`webcam()` is black");
            let start =
                || Capture::start(self.choices.webcam.as_deref(), report.clone()).map_err(|why| report(Err(why))).ok();
            self.camera.take().unwrap_or_else(start)
        });
        self.speaker = (player.has_sound() && !self.choices.is_muted).then(|| {
            let report =
                self.reporter(None, "the sketch goes on with no sound, since there is no output device that works");
            self.speaker.take().unwrap_or_else(|| {
                let cue = Arc::new(Mutex::new(Cue::silence()));
                (sound::play(cue.clone(), report), cue)
            })
        });
    }

    pub fn is_playing_sound(&self) -> bool {
        self.speaker.is_some()
    }

    /// Tells the speaker where the clock is. `can_run` is whether frames are coming.
    pub fn follow_clock(&self, player: &mut Player, can_run: bool) -> Result<()> {
        let Some((_, shared)) = &self.speaker else { return Ok(()) };
        let clock = &player.clock;
        let speed = if can_run && !clock.paused { clock.speed } else { 0.0 };
        let mut cue = Cue { time: clock.time, at: clock.moment(), speed, span: clock.span, ..Cue::silence() };
        cue.mix = if speed == 0.0 {
            lock(shared).mix.clone()
        } else {
            let times: Vec<f64> =
                (0..=LOOKS).map(|look| cue.time_after(AHEAD * f64::from(look) / f64::from(LOOKS))).collect();
            let params = player.inputs()?.params;
            soundtrack::mix_around(player.running()?, &params, &times)?
        };
        *lock(shared) = cue;
        Ok(())
    }
}
