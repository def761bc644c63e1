//! The samples that the capture thread writes and the microphone's texture reads.

use std::sync::Mutex;

use crate::plan::Sound;

/// The last second or two of input.
pub static CAPTURED: Mutex<Sound> = Mutex::new(Sound::new(44_100));
