//! The microphone's texture. It is silent unless a live session has called `listen`.

use super::captured::CAPTURED;
use super::{TextureCache, analyser};
use crate::files::lock;
use crate::plan::{FrameInputs, Signal};

#[cfg(feature = "microphone")]
pub use super::capture::listen;

/// The name of its image in a plan.
pub const NAME: &str = "microphone()";

/// The texture changes only with the frame number, so it stays the same while the clock is paused.
#[derive(Debug, Default)]
pub struct Microphone(TextureCache<u64>);

impl Signal for Microphone {
    fn bytes_at(&self, frame_inputs: &FrameInputs) -> Vec<u8> {
        self.0.get(frame_inputs.frame, || {
            // The samples are copied, so that the device's thread never waits for the transforms.
            let (rate, samples) = {
                let captured = lock(&CAPTURED);
                (captured.rate, captured.samples.clone())
            };
            let sample = |index: i64| usize::try_from(index).ok().and_then(|at| samples.get(at)).copied();
            analyser::texture(rate, samples.len() as i64, |index| sample(index).unwrap_or(0.0))
        })
    }
}

#[cfg(not(feature = "microphone"))]
pub fn listen(report: impl Fn(Result<(), String>)) -> super::OpenStream {
    super::OpenStream::lacking("microphone", report)
}
