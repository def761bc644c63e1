//! The dialects of GLSL, and the uniforms that their hosts fill.

use glam::Mat4;

use super::{Camera, FrameInputs, Size, Value, named_enum, viewer};

named_enum!(Dialect { Vulkan = "vulkan", Shadertoy = "shadertoy", WebGl = "webgl" });

/// The uniforms of Shadertoy and of its extension for VS Code, by name and declaration. Their shaders use them without
/// declaring them.
pub const SHADERTOY_UNIFORMS: [(&str, &str); 14] = [
    ("iResolution", "vec3 iResolution"),
    ("iTime", "float iTime"),
    ("iGlobalTime", "float iGlobalTime"),
    ("iTimeDelta", "float iTimeDelta"),
    ("iFrame", "int iFrame"),
    ("iFrameRate", "float iFrameRate"),
    ("iMouse", "vec4 iMouse"),
    ("iDate", "vec4 iDate"),
    ("iSampleRate", "float iSampleRate"),
    ("iChannelTime", "float iChannelTime[4]"),
    ("iChannelResolution", "vec3 iChannelResolution[4]"),
    ("iGlobalFrame", "int iGlobalFrame"),
    ("iMouseButton", "vec4 iMouseButton"),
    ("iViewMatrix", "mat4 iViewMatrix"),
];

pub const CHANNELS: [&str; 10] = [
    "iChannel0",
    "iChannel1",
    "iChannel2",
    "iChannel3",
    "iChannel4",
    "iChannel5",
    "iChannel6",
    "iChannel7",
    "iChannel8",
    "iChannel9",
];
/// The site has only the first of the `CHANNELS`.
pub const SITE_CHANNELS: usize = 4;

/// The frame rate that is assumed where no clock gives one.
pub const DEFAULT_FRAME_RATE: f64 = 60.0;

/// The state from which the uniforms of Shadertoy, glslViewer and GLSL Sandbox are filled.
pub struct Host<'a> {
    pub frame_inputs: &'a FrameInputs,
    pub size: Size,
    /// The pass's `camera` and `transform`.
    pub camera: Option<Camera>,
    pub transform: Option<Mat4>,
    /// The width, height and depth of the texture with a name: zeros if nothing is bound, `None` if there is no such.
    pub texture: &'a dyn Fn(&str) -> Option<[u32; 3]>,
}

impl Host<'_> {
    /// The value of a uniform that its host fills, but that is also a param, since its name is one that a shader may
    /// use for something of its own.
    pub fn adjustable(&self, name: &str) -> Option<Value> {
        let [width, height] = self.size.map(f64::from);
        let [.., left, right] = self.frame_inputs.mouse;
        Some(match name {
            "surfaceSize" => Value::vector([width / height, 1.0]),
            "iGlobalFrame" => Value::Number(self.frame_inputs.frame as f64),
            "iMouseButton" => Value::vector([left, right, 0.0, 0.0]),
            "iViewMatrix" => Value::matrix(Mat4::IDENTITY),
            _ => viewer::uniform(self, name)?,
        })
    }

    /// The value of a uniform that only its host fills.
    pub fn uniform(&self, name: &str) -> Option<Value> {
        let frame_inputs = self.frame_inputs;
        let [width, height] = self.size;
        Some(match name {
            "iResolution" | "u_resolution" | "pupil_size" => Value::vector([width, height, 1]),
            "iTime" | "iGlobalTime" | "u_time" => Value::Number(frame_inputs.time),
            "iTimeDelta" | "u_delta" => Value::Number(frame_inputs.dt),
            "iFrame" | "u_frame" | "pupil_block" => Value::Number(frame_inputs.frame as f64),
            "iFrameRate" => {
                Value::Number(if frame_inputs.dt > 0.0 { frame_inputs.dt.recip() } else { DEFAULT_FRAME_RATE })
            }
            "iSampleRate" => Value::Number(super::SHADER_RATE.into()),
            "u_pixelDensity" => Value::Number(1.0),
            "iDate" | "u_date" => Value::vector(date(frame_inputs.time)),
            "iMouse" => Value::vector(self.clicks()),
            "u_mouse" => Value::vector([self.pointer()[0] * f64::from(width), self.pointer()[1] * f64::from(height)]),
            // GLSL Sandbox's pointer starts in the middle.
            "mouse" if frame_inputs.mouse[..2] == [0.0; 2] => Value::vector([0.5; 2]),
            "mouse" => Value::vector(self.pointer()),
            "iChannelTime" => Value::vector([frame_inputs.time; SITE_CHANNELS]),
            "iChannelResolution" => {
                Value::List(CHANNELS.map(|channel| Value::vector((self.texture)(channel).unwrap_or_default())).into())
            }
            _ => match name.strip_suffix("Resolution").and_then(self.texture) {
                Some(size) => Value::vector(size),
                None => frame_inputs.built_in(name, self.size)?,
            },
        })
    }

    /// The pointer's position in fractions from the bottom left. It is at the bottom left until it first moves.
    fn pointer(&self) -> [f64; 2] {
        match self.frame_inputs.mouse {
            [0.0, 0.0, ..] => [0.0, 0.0],
            [x, y, ..] => [x, 1.0 - y],
        }
    }

    /// The value of `iMouse`: the last drag's current position, then its start. `z` is negative once the button is
    /// up, and `w` is negative after the frame of the click.
    fn clicks(&self) -> [f64; 4] {
        let drag = self.frame_inputs.drag;
        let [width, height] = self.size.map(f64::from);
        let Some(span) = drag.span else { return [0.0; 4] };
        let [[start_x, start_y], [x, y]] = span.map(|[x, y]| [(x * width).floor(), (height - y * height).floor()]);
        let signed = |value: f64, positive: bool| if positive { value } else { -value };
        [x, y, signed(start_x, drag.began || self.frame_inputs.mouse[2] > 0.0), signed(start_y, drag.began)]
    }
}

/// Year, month from 0, day and seconds. The calendar follows the sketch's clock, so that a render repeats exactly.
fn date(time: f64) -> [f64; 4] {
    const START: f64 = (10 * 3600 + 10 * 60) as f64;
    [2025.0, 0.0, 1.0, (START + time).rem_euclid(86_400.0)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Drag;

    #[test]
    fn the_mouse_follows_shadertoys_click_rules() {
        let seen = |span, began, button| {
            let frame_inputs =
                FrameInputs { drag: Drag { span, began }, mouse: [0.9, 0.9, button, 0.0], ..FrameInputs::default() };
            Host { frame_inputs: &frame_inputs, size: [100, 40], camera: None, transform: None, texture: &|_| None }
                .clicks()
        };
        let start = [0.125, 0.25];
        let end = [0.5, 0.75];
        assert_eq!(seen(None, false, 0.0), [0.0; 4]);
        assert_eq!(seen(Some([start, start]), true, 1.0), [12.0, 30.0, 12.0, 30.0]);
        assert_eq!(seen(Some([start, end]), false, 1.0), [50.0, 10.0, 12.0, -30.0]);
        assert_eq!(seen(Some([start, end]), false, 0.0), [50.0, 10.0, -12.0, -30.0]);
    }
}
