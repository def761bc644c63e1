//! The sketch's time.

use std::time::Instant;

use serde_json::json;

use super::event::Reply;
use crate::plan::wrap_time;

/// The time that one `step` adds.
const STEP_SECONDS: f64 = 1.0 / 60.0;
/// A longer gap between frames is a stall, which a simulation should not have to jump.
const LONGEST_FRAME: f64 = 1.0;

/// What a command does to the clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClockChange {
    Pause,
    Play,
    /// From a key: pauses or plays.
    TogglePause,
    Time(f64),
    Speed(f64),
    /// `None` is `off`.
    Loop(Option<[f64; 2]>),
}

impl ClockChange {
    pub fn stops_steps(self) -> bool {
        matches!(self, Self::Pause | Self::Play | Self::TogglePause)
    }
}

pub struct Clock {
    pub time: f64,
    pub dt: f64,
    pub frame: u64,
    pub paused: bool,
    /// Frames that `step` has asked for.
    pub steps: u64,
    /// Seconds of the sketch for each real one.
    pub speed: f64,
    /// The start and end of the time that repeats.
    pub span: Option<[f64; 2]>,
    /// While recording, what each frame adds in place of the real time.
    pub fixed_step: Option<f64>,
    last_tick: Option<Instant>,
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            time: 0.0,
            dt: STEP_SECONDS,
            frame: 0,
            paused: false,
            steps: 0,
            speed: 1.0,
            span: None,
            fixed_step: None,
            last_tick: None,
        }
    }
}

impl Clock {
    /// Moves on to the next frame if the clock runs, and gives whether it did.
    pub fn tick(&mut self) -> bool {
        let now = Instant::now();
        if self.steps > 0 {
            self.steps -= 1;
            self.dt = STEP_SECONDS;
        } else if self.paused {
            self.stall();
            return false;
        } else {
            self.dt = self.last_tick.map_or(STEP_SECONDS, |last| (now - last).as_secs_f64().min(LONGEST_FRAME));
            self.last_tick = Some(now);
        }
        self.dt = self.speed * self.fixed_step.unwrap_or(self.dt);
        self.frame += 1;
        self.go_to(self.time + self.dt);
        true
    }

    /// Pauses, and asks for `count` more frames.
    pub fn step(&mut self, count: u32) {
        self.paused = true;
        self.steps += u64::from(count);
    }

    pub fn change(&mut self, change: ClockChange) -> Reply {
        match change {
            ClockChange::Pause => self.paused = true,
            ClockChange::Play => self.paused = false,
            ClockChange::TogglePause => self.paused = !self.paused,
            ClockChange::Time(time) => self.go_to(time),
            ClockChange::Speed(speed) => self.speed = speed,
            ClockChange::Loop(span) => {
                self.span = span;
                self.go_to(self.time);
            }
        }
        self.reply()
    }

    pub fn reply(&self) -> Reply {
        let Self { time, frame, speed, .. } = *self;
        let mut text = format!("{} at {time:.2} s, frame {frame}", if self.paused { "paused" } else { "playing" });
        if speed != 1.0 {
            text += &format!(", speed {speed}");
        }
        if let Some([start, end]) = self.span {
            text += &format!(", looping {start}…{end} s");
        }
        Reply::text(text).with(json!({ "time": time, "frame": frame }))
    }

    fn go_to(&mut self, time: f64) {
        self.time = wrap_time(time, self.span);
    }

    /// The moment that `time` stands for.
    pub fn moment(&self) -> Instant {
        self.last_tick.unwrap_or_else(Instant::now)
    }

    /// The time until the next tick does not count.
    pub fn stall(&mut self) {
        self.last_tick = None;
    }

    pub fn rewind(&mut self) {
        let Self { paused, speed, span, fixed_step, .. } = *self;
        *self = Self { paused, speed, span, fixed_step, time: span.map_or(0.0, |[start, _]| start), ..Self::default() };
    }
}
