//! What a frame is asked to do, and what it has to tell the user.

use crate::diagnostic::Diagnostic;
use crate::plan::{FrameInputs, Resource, Size};

/// Seconds between frames, where no display says.
pub const FRAME_INTERVAL: f64 = 1.0 / 60.0;

/// How much the learners train in a frame. An explicit count goes on at any pace but `Rest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Rest,
    /// Nothing but explicit counts.
    Counts,
    /// As much as fits the frame's time, unless the script says.
    Live,
    /// The same each time, on a full pool.
    Fixed,
}

#[derive(Clone, Copy)]
pub struct FrameRequest<'a> {
    pub inputs: &'a FrameInputs,
    /// Whether the clock has moved on since the last frame.
    pub advance: bool,
    pub wanted: &'a [Resource],
    /// The size at which networks' pictures are shown, if they are only shown.
    pub preview: Option<Size>,
    pub pace: Pace,
    /// The seconds until the next frame, which learners may fill.
    pub interval: f64,
    /// The most updates of an explicit count in this frame.
    pub most_updates: u32,
}

impl<'a> FrameRequest<'a> {
    /// The current frame again, with no training.
    pub fn still(inputs: &'a FrameInputs, wanted: &'a [Resource]) -> Self {
        Self {
            inputs,
            advance: false,
            wanted,
            preview: None,
            pace: Pace::Rest,
            interval: FRAME_INTERVAL,
            most_updates: u32::MAX,
        }
    }
}

/// Something for the user that came up in a frame.
#[derive(Clone, Debug)]
pub enum Notice {
    Problem(Diagnostic),
    Note(String),
}
