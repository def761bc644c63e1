//! Decides when the next frame starts, and how long the session may sleep until then.

use std::time::{Duration, Instant};

use crate::engine::FRAME_INTERVAL;
use crate::gpu::Tuning;

/// How long a command may go unnoticed while the device works.
pub const POLL: Duration = Duration::from_millis(2);
const STATUS_INTERVAL: Duration = Duration::from_millis(80);
/// A load that began this recently will probably end soon, so frames make room for it.
const YOUNG_LOAD: Duration = Duration::from_millis(100);
/// The share of a frame that learners get meanwhile, so that the new sketch finds the device free.
const SHARE_BESIDE_A_LOAD: f64 = 0.15;
/// A new fit changes fastest at first, so the frames after a load are this many halvings shorter, and then grow.
const SHORT_FRAMES: u32 = 2;

/// What the rest of the session wants of frames.
#[derive(Default)]
pub struct Demand {
    pub can_run: bool,
    /// Whether the clock plays or a learner trains.
    pub is_continuous: bool,
    /// Whether a command waits for frames, which then follow each other at once.
    pub is_hurried: bool,
    pub has_frames_in_flight: bool,
    pub can_present: bool,
    /// The seconds between the frames of a recording.
    pub fixed_step: Option<f64>,
    /// How long the load under way has taken.
    pub load_age: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    /// A frame, of which learners may fill `seconds`.
    Frame { seconds: f64 },
    /// `None` is until the next input.
    Sleep(Option<Duration>),
}

#[derive(Default)]
pub struct Pacer {
    /// Whether something has changed since the last frame.
    needs_frame: bool,
    /// Whether something has changed since the window was last drawn.
    needs_present: bool,
    /// Whether frames wait for the load under way, because they are too slow to share the device with it.
    waits_for_load: bool,
    /// The time between the display's refreshes, where that is known.
    pub display_interval: Option<Duration>,
    /// When the last frame was due.
    last_frame: Option<Instant>,
    halvings: u32,
    last_status: Option<Instant>,
}

impl Pacer {
    pub fn request_frame(&mut self) {
        self.needs_frame = true;
    }

    pub fn request_present(&mut self) {
        self.needs_present = true;
    }

    pub fn take_present_request(&mut self) -> bool {
        std::mem::take(&mut self.needs_present)
    }

    /// Call this for a new sketch, whose next frame need not wait its turn.
    pub fn start_afresh(&mut self) {
        self.needs_frame = true;
        self.needs_present = true;
        self.last_frame = None;
        self.halvings = SHORT_FRAMES + 1;
    }

    /// Lavapipe 26 makes no image while a frame runs, so a very slow frame would hold up the load that mends it.
    /// Once both have lasted for `timeout`, the frame must be interrupted, and no other starts until the load ends.
    pub fn must_interrupt_for_load(
        &mut self,
        tuning: Tuning,
        load_age: Option<Duration>,
        frame_age: Option<Duration>,
        timeout: Duration,
    ) -> bool {
        let must = tuning.can_interrupt && load_age.min(frame_age).is_some_and(|age| age > timeout);
        self.waits_for_load = load_age.is_some() && (self.waits_for_load || must);
        self.needs_frame |= must;
        must
    }

    fn interval(&self, fixed_step: Option<f64>) -> Duration {
        let full = self.display_interval.unwrap_or(Duration::from_secs_f64(FRAME_INTERVAL));
        fixed_step.map_or(full / (1 << self.halvings), Duration::from_secs_f64)
    }

    pub fn decide(&mut self, tuning: Tuning, demand: &Demand) -> Next {
        let has_young_load = demand.load_age.is_some_and(|age| age < YOUNG_LOAD);
        if self.waits_for_load || tuning.yields_to_loads && has_young_load {
            return Next::Sleep(Some(POLL));
        }
        let poll = demand.has_frames_in_flight.then_some(POLL);
        let wants_frame = demand.can_run && (demand.is_hurried || demand.is_continuous || self.needs_frame);
        if !wants_frame {
            let retry_present = (self.needs_present && demand.can_present).then(|| self.interval(None));
            return Next::Sleep(poll.or(retry_present));
        }
        let interval = self.interval(demand.fixed_step);
        let due = self.last_frame.filter(|_| !demand.is_hurried).map(|last| last + interval);
        let due_in = due.map_or(Duration::ZERO, |due| due.saturating_duration_since(Instant::now()));
        if !due_in.is_zero() {
            return Next::Sleep(Some(poll.unwrap_or(due_in).min(due_in)));
        }
        // Counting from when it was due keeps the display's rate, however late the thread wakes.
        self.last_frame = Some(due.filter(|due| due.elapsed() < interval / 2).unwrap_or_else(Instant::now));
        self.halvings = self.halvings.saturating_sub(1);
        self.needs_frame = false;
        let share = if has_young_load { SHARE_BESIDE_A_LOAD } else { 1.0 };
        Next::Frame { seconds: share * self.interval(demand.fixed_step).as_secs_f64() }
    }

    /// The console gets the state now and then, and always before a long sleep.
    pub fn is_status_due(&mut self, sleep: Option<Duration>) -> bool {
        let is_old = self.last_status.is_none_or(|last| last.elapsed() > STATUS_INTERVAL);
        let is_due = is_old || sleep.is_none_or(|sleep| sleep > STATUS_INTERVAL);
        if is_due {
            self.last_status = Some(Instant::now());
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The display refreshes so seldom that no test can reach the next frame by being slow.
    fn pacer() -> Pacer {
        Pacer { display_interval: Some(Duration::from_secs(1000)), ..Pacer::default() }
    }

    #[test]
    fn a_change_gets_one_frame_and_then_the_session_sleeps() {
        let mut pacer = pacer();
        let idle = Demand { can_run: true, ..Demand::default() };
        pacer.request_frame();
        assert_eq!(pacer.decide(Tuning::GPU, &idle), Next::Frame { seconds: 1000.0 });
        assert_eq!(pacer.decide(Tuning::GPU, &idle), Next::Sleep(None));
        assert_eq!(pacer.decide(Tuning::GPU, &Demand { has_frames_in_flight: true, ..idle }), Next::Sleep(Some(POLL)));
    }

    #[test]
    fn a_playing_sketch_waits_for_the_display_and_a_command_does_not() {
        let mut pacer = pacer();
        let playing = Demand { can_run: true, is_continuous: true, ..Demand::default() };
        pacer.decide(Tuning::GPU, &playing);
        assert!(matches!(pacer.decide(Tuning::GPU, &playing), Next::Sleep(Some(sleep)) if sleep > POLL));
        assert_eq!(pacer.decide(Tuning::GPU, &Demand { is_hurried: true, ..playing }), Next::Frame { seconds: 1000.0 });
    }

    #[test]
    fn a_load_stops_a_software_drivers_frames_and_shortens_a_gpus() {
        let demand = Demand { can_run: true, is_continuous: true, load_age: Some(Duration::ZERO), ..Demand::default() };
        assert_eq!(pacer().decide(Tuning::SOFTWARE, &demand), Next::Sleep(Some(POLL)));
        assert_eq!(pacer().decide(Tuning::GPU, &demand), Next::Frame { seconds: 150.0 });
    }
}
