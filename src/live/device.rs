//! The session's device, and the tries for a new one after it is lost.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::diagnostic::Diagnostic;
use crate::engine::Context;
use crate::gpu::LostDevice;
use crate::kernel::KernelContext;
use crate::shader::Compiler;
use crate::sketch::Sketch;

/// A loss within this time of the one before counts as a repeat.
const REPEAT_TIME: Duration = Duration::from_secs(20);
/// After this many in a row, the sketch is probably the cause.
const MOST_LOSSES: u32 = 3;
/// The wait after a try that failed. It doubles each time, up to the longest.
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(8);

enum State {
    Open(Context),
    Lost(Box<Outage>),
}

struct Outage {
    device: LostDevice,
    /// The sketch to run again on the new device.
    sketch: Option<Arc<Sketch>>,
    next_try: Instant,
    next_wait: Duration,
    error: Diagnostic,
}

/// What may follow a loss.
pub struct Verdict {
    /// Whether the sketch that ran may run again.
    pub may_resume: bool,
    /// Whether a load that was under way may be repeated.
    pub may_reload: bool,
}

pub struct Device {
    pub name: String,
    state: State,
    compiler: Arc<Compiler>,
    last_loss: Option<Instant>,
    losses_in_a_row: u32,
}

impl Device {
    pub fn new(context: Context) -> Self {
        Self {
            name: context.gpu().info().name.clone(),
            compiler: context.kernels.compiler.clone(),
            state: State::Open(context),
            last_loss: None,
            losses_in_a_row: 0,
        }
    }

    /// `None` while there is no device.
    pub fn context(&self) -> Option<&Context> {
        if let State::Open(context) = &self.state { Some(context) } else { None }
    }

    /// What to tell the user while there is no device.
    pub fn outage(&self) -> Option<&Diagnostic> {
        if let State::Lost(outage) = &self.state { Some(&outage.error) } else { None }
    }

    /// Whether the device is lost, and has not been released yet.
    pub fn has_just_been_lost(&self) -> bool {
        self.context().is_some_and(|context| context.gpu().is_lost())
    }

    pub fn free_spares(&self) {
        self.context().iter().for_each(|context| context.gpu().free_spares());
    }

    pub fn count_loss(&mut self) -> Verdict {
        let is_repeat = self.last_loss.is_some_and(|last| last.elapsed() < REPEAT_TIME);
        self.losses_in_a_row = if is_repeat { self.losses_in_a_row + 1 } else { 1 };
        self.last_loss = Some(Instant::now());
        Verdict { may_resume: self.losses_in_a_row < MOST_LOSSES, may_reload: self.losses_in_a_row <= MOST_LOSSES }
    }

    /// Drops the lost device. Everything else that held it must have been dropped before.
    pub fn release(&mut self, sketch: Option<Arc<Sketch>>) {
        let Some(device) = self.context().map(|context| LostDevice::of(context.gpu())) else { return };
        let error = Diagnostic::error("the device was lost");
        self.state =
            State::Lost(Box::new(Outage { device, sketch, next_try: Instant::now(), next_wait: FIRST_WAIT, error }));
    }

    pub fn retry_now(&mut self) {
        if let State::Lost(outage) = &mut self.state {
            outage.next_try = Instant::now();
        }
    }

    pub fn time_to_next_try(&self) -> Duration {
        let State::Lost(outage) = &self.state else { return Duration::ZERO };
        outage.next_try.saturating_duration_since(Instant::now())
    }

    /// Gives the new device and the sketch to run on it, if a try is due and succeeds.
    pub fn try_to_reopen(&mut self) -> Option<(Context, Option<Arc<Sketch>>)> {
        let State::Lost(outage) = &mut self.state else { return None };
        if Instant::now() < outage.next_try {
            return None;
        }
        match outage.device.reopen() {
            Ok(gpu) => {
                let sketch = outage.sketch.take();
                let context = Context::live(KernelContext { gpu, compiler: self.compiler.clone() });
                self.state = State::Open(context.clone());
                Some((context, sketch))
            }
            Err(error) => {
                outage.error = Diagnostic::error(format!(
                    "the device was lost and does not open yet ({}); Pupil keeps trying, and `save` still writes the fit",
                    error.message
                ));
                outage.next_try = Instant::now() + outage.next_wait;
                outage.next_wait = LONGEST_WAIT.min(2 * outage.next_wait);
                None
            }
        }
    }
}
