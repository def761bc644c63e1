//! The mouse: its place in the picture, the orbit that it gives the cameras, and its clicks.

use super::lens::Lens;
use super::viewport::Viewport;
use crate::gpu::Rect;
use crate::plan::{Drag, Orbit};

/// Radians for a drag across the whole picture.
const TURN: f32 = 5.0;
/// How far a click may slip, in pixels at a display scale of 1.
const SLIP: f64 = 3.0;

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
pub struct Mouse {
    /// In fractions of the picture.
    place: [f64; 2],
    is_left_down: bool,
    is_right_down: bool,
    pub drag: Drag,
    pub orbit: Orbit,
    /// The panel that the mouse is in. A drag stays with the one where it began.
    panel: usize,
    /// Where it is, in the window's pixels.
    pixel: [f64; 2],
    /// The pixel where the left button went down, if the mouse has not strayed since.
    click: Option<[f64; 2]>,
    /// Whether the left button has gone down since the clock last advanced.
    was_pressed: bool,
    /// Whether this frame shows the left button as down, although it may be up again.
    is_tapped: bool,
}

impl Mouse {
    /// As `FrameInputs::mouse` has it.
    pub fn state(&self) -> [f64; 4] {
        let [x, y] = self.place;
        [x, y, (self.is_left_down || self.is_tapped).into(), self.is_right_down.into()]
    }

    /// Call this before each frame. A press counts in exactly one frame that advances, however short it was.
    pub fn latch(&mut self, advance: bool) {
        if advance {
            self.drag.began = std::mem::take(&mut self.was_pressed);
        }
        self.is_tapped = advance && self.drag.began;
    }

    /// Gives the place of a click that this ends, in fractions of the picture.
    pub fn update(&mut self, pointer: Pointer, panels: &[Rect], viewport: &Viewport) -> Option<[f64; 2]> {
        match pointer {
            Pointer::Moved(pixel) => {
                self.pixel = pixel;
                self.click.take_if(|from| (pixel[0] - from[0]).hypot(pixel[1] - from[1]) > SLIP * viewport.scale);
                self.follow(panels, &viewport.lens);
            }
            Pointer::Button { right: true, down } => self.is_right_down = down,
            Pointer::Button { down: true, .. } => {
                self.is_left_down = true;
                self.was_pressed = true;
                self.drag.span = Some([self.place; 2]);
                self.click = Some(self.pixel);
            }
            Pointer::Button { .. } => {
                self.is_left_down = false;
                return self.click.take().and(self.drag.span).map(|[start, _]| start);
            }
            Pointer::Wheel(notches) => self.orbit.zoom -= 0.1 * notches as f32,
        }
        self.orbit = self.orbit.clamped();
        None
    }

    /// Takes the new pixel into the picture, and turns the cameras during a drag.
    fn follow(&mut self, panels: &[Rect], lens: &Lens) {
        let pixel = self.pixel;
        let place_in = |panel: &Rect| {
            [0, 1].map(|axis| (pixel[axis] - f64::from(panel.corner[axis])) / f64::from(panel.size[axis]))
        };
        if !self.is_left_down && !self.is_right_down {
            let under =
                panels.iter().position(|panel| place_in(panel).iter().all(|fraction| (0.0..1.0).contains(fraction)));
            self.panel = under.unwrap_or(self.panel);
        }
        let Some([x, y]) = panels.get(self.panel).or(panels.first()).map(|panel| lens.place(place_in(panel))) else {
            return;
        };
        if self.is_left_down {
            self.drag.span = self.drag.span.map(|[start, _]| [start, [x, y]]);
            self.orbit.yaw -= TURN * (x - self.place[0]) as f32;
            self.orbit.pitch += 0.6 * TURN * (y - self.place[1]) as f32;
        }
        self.place = [x, y];
    }
}
