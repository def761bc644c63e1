//! Keeps a sound device in step with the sketch's clock, which leads.

use std::time::{Duration, Instant};

use super::mix::{Mix, Stereo};
use crate::plan::wrap_time;

/// Seconds of drift that are left alone, and that are jumped over. Between the two it plays a little faster or slower.
const SLACK: f64 = 0.01;
const JUMP: f64 = 0.06;
/// The change of speed for each second of drift. At most it is a tenth of a semitone.
const PULL: f64 = 0.1;
/// A start, a stop or a jump is faded over this many seconds, so that it does not click.
const FADE: f64 = 0.003;
/// A clock that has not been heard from for this long has stalled.
const STALL: Duration = Duration::from_millis(1200);

/// The clock's last word.
#[derive(Clone)]
pub struct Cue {
    pub mix: Mix,
    /// The sketch's time at the moment `at`.
    pub time: f64,
    pub at: Instant,
    /// Zero while it stands still.
    pub speed: f64,
    pub span: Option<[f64; 2]>,
}

impl Cue {
    pub fn silence() -> Self {
        Self { mix: Mix::default(), time: 0.0, at: Instant::now(), speed: 0.0, span: None }
    }

    /// The sketch's time, `seconds` after `at`.
    pub fn time_after(&self, seconds: f64) -> f64 {
        wrap_time(self.time + self.speed * seconds, self.span)
    }
}

#[derive(Default)]
pub struct Playback {
    time: f64,
    speed: f64,
    gain: f32,
}

impl Playback {
    /// Gives the next `count` samples, of which the first will be heard `latency` after `now`.
    pub fn samples(&mut self, cue: &Cue, now: Instant, latency: Duration, rate: u32, count: usize) -> Vec<Stereo> {
        let step = f64::from(rate).recip();
        let age = now.saturating_duration_since(cue.at);
        let due = |index: usize| cue.time_after((age + latency).as_secs_f64() + index as f64 * step);
        let is_running = cue.speed != 0.0 && age < STALL;
        let mut drift = due(0) - self.time;
        if let Some([start, end]) = cue.span {
            drift -= (drift / (end - start)).round() * (end - start);
        }
        let mut is_adrift = drift.abs() > JUMP * cue.speed.abs() || self.speed != cue.speed;
        let mut pull = PULL * (drift - drift.clamp(-SLACK, SLACK));
        let fade = (step / FADE) as f32;
        let next = |index: usize| {
            if self.gain == 0.0 {
                (self.time, self.speed) = (due(index), cue.speed);
                (is_adrift, pull) = (false, 0.0);
            }
            self.gain = (self.gain + if is_running && !is_adrift { fade } else { -fade }).clamp(0.0, 1.0);
            let sample = if self.gain > 0.0 { cue.mix.at(self.time).map(|level| level * self.gain) } else { [0.0; 2] };
            self.time = wrap_time(self.time + (self.speed + pull) * step, cue.span);
            sample
        };
        (0..count).map(next).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::plan::{Sound, Voice};

    const RATE: u32 = 8000;

    /// Its level is a hundredth of the time.
    fn ramp() -> Cue {
        let sound = Sound {
            samples: (0..90 * RATE).map(|index| index as f32 / (100 * RATE) as f32).collect(),
            ..Sound::new(RATE)
        };
        Cue {
            mix: Mix { voices: vec![Voice { sound: Arc::new(sound), volume: 1.0 }], ..Mix::default() },
            speed: 1.0,
            ..Cue::silence()
        }
    }

    fn heard(playback: &mut Playback, cue: &Cue, latency: f64) -> Vec<f64> {
        let samples = playback.samples(cue, cue.at, Duration::from_secs_f64(latency), RATE, 80);
        samples.into_iter().map(|[left, _]| 100.0 * f64::from(left)).collect()
    }

    #[test]
    fn it_follows_jumps_loops_and_pauses_and_allows_for_latency() {
        let mut playback = Playback::default();
        let mut last = |cue: Cue, latency: f64| heard(&mut playback, &cue, latency)[79];
        assert!((last(Cue { time: 1.0, ..ramp() }, 0.25) - 1.26).abs() < 0.005);
        assert!((last(Cue { time: 7.0, ..ramp() }, 0.0) - 7.01).abs() < 0.01);
        assert!((last(Cue { time: 2.9, span: Some([2.0, 3.0]), ..ramp() }, 0.3) - 2.21).abs() < 0.005);
        assert!((last(Cue { time: 5.0, speed: -2.0, ..ramp() }, 0.5) - 3.98).abs() < 0.005);
        assert_eq!(last(Cue { speed: 0.0, ..ramp() }, 0.0), 0.0);
    }

    #[test]
    fn a_device_whose_clock_runs_fast_is_held_back_without_a_gap() {
        let mut playback = Playback::default();
        let mut cue = Cue { time: 1.0, ..ramp() };
        heard(&mut playback, &cue, 0.0);
        for _ in 0..6000 {
            cue.time += 0.01 / 1.002;
            assert!(heard(&mut playback, &cue, 0.0).iter().all(|time| (time - cue.time).abs() < 0.1));
        }
    }
}
