//! Detects a hidden window on Wayland, which sends no event for that. The compositor only stops its frame callbacks.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use winit::raw_window_handle::{HasWindowHandle, RawWindowHandle};
use winit::window::Window;

use crate::files::lock;

const TIMEOUT: Duration = Duration::from_millis(500);

pub struct FrameCallback {
    is_wayland: bool,
    /// When the pending callback was requested, if there is one.
    pending: Mutex<Option<Instant>>,
}

impl FrameCallback {
    pub fn of(window: &Window) -> Self {
        let is_wayland =
            window.window_handle().is_ok_and(|handle| matches!(handle.as_raw(), RawWindowHandle::Wayland(_)));
        Self { is_wayland, pending: Mutex::default() }
    }

    /// Call this just before a frame is presented. The callback arrives as a request to redraw.
    pub fn request(&self, window: &Window) {
        let mut pending = lock(&self.pending);
        if self.is_wayland && pending.is_none() {
            *pending = Some(Instant::now());
            window.pre_present_notify();
            window.request_redraw();
        }
    }

    /// Call this on a request to redraw. It returns true if the request is only the pending callback.
    pub fn take_pending(&self) -> bool {
        lock(&self.pending).take().is_some()
    }

    pub fn has_stopped(&self) -> bool {
        lock(&self.pending).is_some_and(|requested| requested.elapsed() > TIMEOUT)
    }
}
