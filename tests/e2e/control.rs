//! Live control, export and sharing.

mod export;
mod input;
mod params;
mod playing;
mod sharing;
mod sound;
mod video;

use crate::support::*;

const PARAMS: &str = r#"
    param("gain", 0.25, #{ min: 0, max: 2 });
    param("tint", [0.5, 0.5]);
    param("lit", false);
    let out = target("out", #{ size: [4, 4], format: "rgba32f" });
    draw(out, #{ fragment: "a.frag" });
"#;

/// Each pixel is `gain`, `tint` and `lit`.
fn with_params() -> Folder {
    let shader =
        fragment("layout(push_constant) uniform P { vec2 tint; float gain; bool lit; };", "vec4(gain, tint, lit)");
    Folder::sketch(PARAMS, &[("a.frag", &shader)])
}

/// Red counts the frames by feedback, in sixteenths. Green is the time.
fn counting() -> Folder {
    let script = r#"
        let out = target("out", #{ format: "rgba32f" });
        draw(out, #{ fragment: "a.frag", bind: #{ before: out.previous } });
    "#;
    let declarations = "layout(binding = 0) uniform sampler2D before; layout(push_constant) uniform P { float time; };";
    let shader = fragment(declarations, "vec4(texture(before, uv).r + 1.0 / 16.0, time, 0.5, 0)");
    Folder::sketch(script, &[("a.frag", &shader)])
}

/// A 16-bit stereo WAV file: silence, and from `start` to one second a quiet tone.
fn wav(rate: u32, hertz: f64, start: f64) -> Vec<u8> {
    let level = |time: f64| if time < start { 0.0 } else { 0.0625 * (std::f64::consts::TAU * hertz * time).sin() };
    wav_of(rate, 1, |time| [level(time); 2])
}

/// `levels` gives left and right at a time.
fn wav_of(rate: u32, seconds: u32, levels: impl Fn(f64) -> [f64; 2]) -> Vec<u8> {
    let samples = (0..rate * seconds).flat_map(|at| levels(f64::from(at) / f64::from(rate)));
    let data: Vec<u8> = samples.flat_map(|level| ((32768.0 * level).round() as i16).to_le_bytes()).collect();
    let format = [16, 1 | 2 << 16, rate, 4 * rate, 4 | 16 << 16].map(u32::to_le_bytes).concat();
    let len = |more: usize| ((data.len() + more) as u32).to_le_bytes();
    [b"RIFF", &len(36)[..], b"WAVEfmt ", &format, b"data", &len(0), &data].concat()
}

impl Session {
    /// Waits until the top left pixel is `wanted`.
    #[track_caller]
    fn wait_for_pixel(&mut self, wanted: [f64; 4]) {
        let near = |found: Vec<f64>| found.iter().zip(wanted).all(|(found, wanted)| (found - wanted).abs() < 1e-6);
        eventually(&format!("the pixel {wanted:?}"), || near(self.probe("0 0")).then_some(()));
    }
}
