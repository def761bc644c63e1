//! The microphone's texture. It is silent unless a `Listener` exists, which only a live session makes.

use std::sync::Mutex;

use super::{Latest, analyser};
use crate::files::{Sound, lock};
use crate::plan::{Moment, Signal};

#[cfg(feature = "microphone")]
pub use super::capture::Listener;

/// The name of its image in a plan.
pub const NAME: &str = "microphone()";

/// The last second or two.
pub(super) static HEARD: Mutex<Sound> = Mutex::new(Sound { rate: 44_100, samples: Vec::new() });

/// It holds still within a frame, and so while the clock is paused.
#[derive(Debug, Default)]
pub struct Microphone(Latest<u64>);

impl Signal for Microphone {
    fn bytes_at(&self, moment: &Moment) -> Vec<u8> {
        self.0.get(moment.frame, || {
            // A copy, so that the device's thread never waits for the transforms.
            let (rate, samples) = {
                let heard = lock(&HEARD);
                (heard.rate, heard.samples.clone())
            };
            let sample = |index: i64| usize::try_from(index).ok().and_then(|at| samples.get(at)).copied();
            analyser::texture(rate, samples.len() as i64, |index| sample(index).unwrap_or(0.0))
        })
    }
}

#[cfg(not(feature = "microphone"))]
pub struct Listener;

#[cfg(not(feature = "microphone"))]
impl Listener {
    pub fn start(tell: impl Fn(Result<(), String>) + Send + 'static) -> Self {
        tell(Err("this build of Pupil lacks the `microphone` feature".into()));
        Self
    }
}
