//! The sketch's time.

use std::time::Instant;

/// The time that one `step` adds.
const STEP_SECONDS: f64 = 1.0 / 60.0;
/// A longer gap between frames is a stall, which a simulation should not have to jump.
const LONGEST_FRAME: f64 = 1.0;

pub struct Clock {
    pub time: f64,
    pub dt: f64,
    pub frame: u64,
    pub paused: bool,
    /// Frames that `step` has asked for.
    pub steps: u64,
    last_tick: Option<Instant>,
}

impl Default for Clock {
    fn default() -> Self {
        Self { time: 0.0, dt: STEP_SECONDS, frame: 0, paused: false, steps: 0, last_tick: None }
    }
}

impl Clock {
    /// Moves on to the next frame if the clock runs, and gives whether it did.
    pub fn tick(&mut self) -> bool {
        let now = Instant::now();
        if self.steps > 0 {
            (self.steps, self.dt) = (self.steps - 1, STEP_SECONDS);
        } else if self.paused {
            self.stall();
            return false;
        } else {
            self.dt =
                self.last_tick.replace(now).map_or(STEP_SECONDS, |last| (now - last).as_secs_f64().min(LONGEST_FRAME));
        }
        (self.time, self.frame) = (self.time + self.dt, self.frame + 1);
        true
    }

    /// The time until the next tick does not count.
    pub fn stall(&mut self) {
        self.last_tick = None;
    }

    pub fn rewind(&mut self) {
        *self = Self { paused: self.paused, ..Self::default() };
    }
}
