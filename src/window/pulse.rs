//! Wayland tells no program that its window is hidden. The compositor only stops asking for frames.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use winit::raw_window_handle::{HasWindowHandle, RawWindowHandle};
use winit::window::Window;

use crate::files::lock;

const LONGEST_BEAT: Duration = Duration::from_millis(500);

pub struct Pulse {
    is_wayland: bool,
    /// When the frame was shown that the compositor has not answered yet.
    unanswered: Mutex<Option<Instant>>,
}

impl Pulse {
    pub fn of(window: &Window) -> Self {
        let is_wayland =
            window.window_handle().is_ok_and(|handle| matches!(handle.as_raw(), RawWindowHandle::Wayland(_)));
        Self { is_wayland, unanswered: Mutex::default() }
    }

    /// To be called just before a frame is shown. The compositor's answer comes as a request to redraw.
    pub fn ask(&self, window: &Window) {
        let mut unanswered = lock(&self.unanswered);
        if self.is_wayland && unanswered.is_none() {
            *unanswered = Some(Instant::now());
            window.pre_present_notify();
            window.request_redraw();
        }
    }

    /// For a request to redraw: whether it is only that answer.
    pub fn take_answer(&self) -> bool {
        lock(&self.unanswered).take().is_some()
    }

    pub fn has_stopped(&self) -> bool {
        lock(&self.unanswered).is_some_and(|asked| asked.elapsed() > LONGEST_BEAT)
    }
}
