//! What a frame depends on besides the sketch: the clock, the mouse, the keys and the params.

use std::collections::BTreeSet;

use super::{Params, RowRequest, Size, Value};

/// How far the mouse has moved the cameras from where the script put them.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Orbit {
    /// Radians.
    pub yaw: f32,
    pub pitch: f32,
    /// The logarithm of the factor on the distance.
    pub zoom: f32,
}

impl Orbit {
    /// As far as the mouse can take it.
    pub fn clamped(self) -> Self {
        Self { pitch: self.pitch.clamp(-2.0, 2.0), zoom: self.zoom.clamp(-6.0, 6.0), ..self }
    }
}

/// The last drag with the left button, in fractions of the picture from its top left.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Drag {
    /// Where it began and where it has got to; `None` before the first.
    pub span: Option<[[f64; 2]; 2]>,
    /// Whether it began in this frame.
    pub began: bool,
}

/// The window's keys, by their JavaScript key codes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keys {
    pub down: BTreeSet<u8>,
    /// Those that went down in this frame.
    pub pressed: BTreeSet<u8>,
    /// Those that came up in this frame.
    pub released: BTreeSet<u8>,
    /// Those that have gone down an odd number of times.
    pub toggled: BTreeSet<u8>,
}

/// The state of the host that a frame depends on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FrameInputs {
    pub time: f64,
    pub dt: f64,
    pub frame: u64,
    pub is_paused: bool,
    /// The frame in which the window last changed its size.
    pub resized_frame: u64,
    pub parameter: f64,
    /// x and y as fractions of the picture, then the left and right buttons.
    pub mouse: [f64; 4],
    pub drag: Drag,
    pub keys: Keys,
    pub orbit: Orbit,
    pub params: Params,
    /// From `swap off`: passes with `replace` call their own functions.
    pub calls_originals: bool,
    pub rows: RowRequest,
}

impl FrameInputs {
    pub const BUILT_INS: [&str; 6] = ["time", "dt", "frame", "resolution", "mouse", "parameter"];

    pub fn mouse_in(&self, [width, height]: Size) -> [f64; 4] {
        let [x, y, left, right] = self.mouse;
        [x * f64::from(width), y * f64::from(height), left, right]
    }

    pub fn built_in(&self, name: &str, size: Size) -> Option<Value> {
        Some(match name {
            "time" => Value::Number(self.time),
            "dt" => Value::Number(self.dt),
            "frame" => Value::Number(self.frame as f64),
            "resolution" => Value::vector(size),
            "mouse" => Value::vector(self.mouse_in(size)),
            "parameter" => Value::Number(self.parameter),
            _ => return None,
        })
    }
}

/// A time outside the span that repeats is wrapped into it.
pub fn wrap_time(time: f64, span: Option<[f64; 2]>) -> f64 {
    // Rounding must not put a frame just before the end, when it is due at the start.
    const SLACK: f64 = 1e-9;
    span.map_or(time, |[start, end]| {
        let laps = ((time - start + SLACK) / (end - start)).floor();
        (time - laps * (end - start)).max(start)
    })
}
