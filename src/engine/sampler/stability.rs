//! Tells a teacher that changes by itself from one that the user changes.

use crate::plan::FrameInputs;

/// Frames in a row in which the teacher may change by itself before the user is told.
const UNSTABLE_FRAMES: u32 = 8;

#[derive(Default)]
pub struct Stability {
    /// The inputs of the last check, and the teacher's content then.
    last_check: Option<(FrameInputs, u64)>,
    /// The frames in a row in which the teacher changed although the user did nothing.
    unstable_frames: u32,
    was_told: bool,
}

/// What has happened since the last check.
pub struct News {
    pub has_changed: bool,
    pub has_user_acted: bool,
}

impl Stability {
    pub fn check(&mut self, inputs: &FrameInputs, content: u64) -> News {
        let last_check = self.last_check.replace((inputs.clone(), content));
        let has_changed = last_check.as_ref().is_some_and(|(_, then)| *then != content);
        let has_user_acted = last_check.is_some_and(|(then, _)| {
            then.params != inputs.params || then.mouse != inputs.mouse || then.orbit != inputs.orbit
        });
        if has_changed && !has_user_acted || self.unstable_frames >= UNSTABLE_FRAMES {
            self.unstable_frames = self.unstable_frames.saturating_add(1);
        } else {
            self.unstable_frames = 0;
        }
        News { has_changed, has_user_acted }
    }

    /// Whether the teacher has proved to change by itself. That is true only once.
    pub fn take_instability(&mut self) -> bool {
        self.unstable_frames >= UNSTABLE_FRAMES && !std::mem::replace(&mut self.was_told, true)
    }
}
