//! The mouse: its place in the picture, and the orbit that it gives the cameras.

use super::Session;
use crate::gpu::Rect;
use crate::plan::{Drag, Keys, Orbit};

/// Radians for a drag across the whole picture.
const TURN: f32 = 5.0;

#[derive(Clone, Copy, Debug)]
pub enum Pointer {
    /// In the window's pixels.
    Moved([f64; 2]),
    Button {
        right: bool,
        down: bool,
    },
    /// In notches, positive away from the user.
    Wheel(f64),
}

#[derive(Default)]
pub struct State {
    /// As in `Moment`.
    pub mouse: [f64; 4],
    pub drag: Drag,
    pub keys: Keys,
    pub orbit: Orbit,
    /// The panel that the mouse is in. A drag stays with the one where it began.
    panel: usize,
}

impl Session {
    pub(super) fn point(&mut self, pointer: Pointer) {
        let rects = self.engine.as_ref().map(|engine| self.rects(engine)).unwrap_or_default();
        let state = &mut self.pointer;
        match pointer {
            Pointer::Moved(at) => {
                let within = |rect: &Rect| {
                    [0, 1].map(|axis| (at[axis] - f64::from(rect.corner[axis])) / f64::from(rect.size[axis]))
                };
                let under = rects.iter().position(|rect| within(rect).iter().all(|share| (0.0..1.0).contains(share)));
                let [old_x, old_y, left, right] = state.mouse;
                state.panel = under.filter(|_| left + right == 0.0).unwrap_or(state.panel);
                let Some([x, y]) = rects.get(state.panel).or(rects.first()).map(within) else { return };
                if left > 0.0 {
                    state.orbit.yaw -= TURN * (x - old_x) as f32;
                    state.orbit.pitch = (state.orbit.pitch + 0.6 * TURN * (y - old_y) as f32).clamp(-2.0, 2.0);
                }
                state.mouse = [x, y, left, right];
            }
            Pointer::Button { right, down } => state.mouse[2 + usize::from(right)] = down.into(),
            Pointer::Wheel(notches) => state.orbit.zoom = (state.orbit.zoom - 0.1 * notches as f32).clamp(-6.0, 6.0),
        }
        self.needs_frame = true;
    }
}
