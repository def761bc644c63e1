//! The mouse: its place in the picture, the orbit that it gives the cameras, and the probe under a click.

use serde_json::json;

use super::{Event, Reply, Session};
use crate::diagnostic::Result;
use crate::gpu::Rect;
use crate::plan::{Drag, Keys, Orbit, Resource};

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
pub struct State {
    /// As in `Moment`.
    mouse: [f64; 4],
    pub drag: Drag,
    pub keys: Keys,
    pub orbit: Orbit,
    /// The panel that the mouse is in. A drag stays with the one where it began.
    panel: usize,
    /// In the window's pixels: where the mouse is, and where it went down if it has not strayed since.
    at: [f64; 2],
    click: Option<[f64; 2]>,
    /// Whether the left button has gone down since the clock last advanced.
    pressed: bool,
    /// Whether this frame shows the left button as down, although it may be up again.
    tapped: bool,
}

impl State {
    pub fn mouse(&self) -> [f64; 4] {
        let [x, y, left, right] = self.mouse;
        [x, y, left.max(self.tapped.into()), right]
    }

    /// A press counts in exactly one frame that advances, however short it was.
    pub fn latch(&mut self, advance: bool) {
        if advance {
            self.drag.began = std::mem::take(&mut self.pressed);
        }
        self.tapped = advance && self.drag.began;
    }
}

impl Session {
    pub(super) fn point(&mut self, pointer: Pointer) -> Result<()> {
        let rects = self.engine.as_ref().map(|engine| self.rects(engine)).unwrap_or_default();
        let (state, slip) = (&mut self.pointer, SLIP * self.display.scale);
        self.pacing.needs_frame = true;
        match pointer {
            Pointer::Moved(at) => {
                state.at = at;
                state.click.take_if(|from| (at[0] - from[0]).hypot(at[1] - from[1]) > slip);
                let within = |rect: &Rect| {
                    [0, 1].map(|axis| (at[axis] - f64::from(rect.corner[axis])) / f64::from(rect.size[axis]))
                };
                let under = rects.iter().position(|rect| within(rect).iter().all(|share| (0.0..1.0).contains(share)));
                let [old_x, old_y, left, right] = state.mouse;
                state.panel = under.filter(|_| left + right == 0.0).unwrap_or(state.panel);
                let Some([x, y]) = rects.get(state.panel).or(rects.first()).map(within) else { return Ok(()) };
                if left > 0.0 {
                    state.drag.span = state.drag.span.map(|[from, _]| [from, [x, y]]);
                    state.orbit.yaw -= TURN * (x - old_x) as f32;
                    state.orbit.pitch = (state.orbit.pitch + 0.6 * TURN * (y - old_y) as f32).clamp(-2.0, 2.0);
                }
                state.mouse = [x, y, left, right];
            }
            Pointer::Button { right: true, down } => state.mouse[3] = down.into(),
            Pointer::Button { down: true, .. } => {
                let [x, y, ..] = state.mouse;
                (state.mouse[2], state.drag.span, state.pressed, state.click) =
                    (1.0, Some([[x, y]; 2]), true, Some(state.at));
            }
            Pointer::Button { .. } => {
                state.mouse[2] = 0.0;
                if let (Some(_), Some([place, _])) = (state.click.take(), state.drag.span) {
                    return self.probe_click(place);
                }
            }
            Pointer::Wheel(notches) => state.orbit.zoom = (state.orbit.zoom - 0.1 * notches as f32).clamp(-6.0, 6.0),
        }
        Ok(())
    }

    /// Reads the teacher and the network where either is in view, or else the one picture. `place` is in fractions.
    fn probe_click(&mut self, place: [f64; 2]) -> Result<()> {
        let (Some(engine), true) = (&self.engine, place.iter().all(|share| (0.0..1.0).contains(share))) else {
            return Ok(());
        };
        let Some(viewed) = self.viewed(engine) else { return Ok(()) };
        let pair =
            self.main_learner().map(|learner| [learner.learn.teacher, learner.learn.output].map(Resource::Target));
        let pictures = match pair.filter(|pair| pair.contains(&viewed)) {
            Some([teacher, output]) => vec![("source", teacher), ("learned", output)],
            None => vec![("source", viewed)],
        };
        let moment = self.settled_moment()?;
        let size = self.engine()?.size_of(viewed);
        let [x, y] = [0, 1].map(|axis| (place[axis] * f64::from(size[axis])) as u32);
        let (mut reply, mut lines) = (Reply::default().with(json!({ "x": x, "y": y })), Vec::new());
        for (field, resource) in pictures {
            let probed = self.probe_at(&moment, resource, [x, y])?;
            reply = reply.with(json!({ field: probed.fields.get("rgba") }));
            lines.push(probed.text);
        }
        (self.emit)(Event::Probed(Reply { text: lines.join("\n"), ..reply }));
        Ok(())
    }
}
