//! `samples`.

use super::*;

#[test]
fn buffers_are_learned_in_their_own_units_where_the_mask_allows() {
    need!("vulkan");
    let script = r#"
        let places = []; let kinds = []; let values = []; let mask = [];
        for n in 0..600 {
            let x = 100.0 + (n % 20) * 5.0; let y = (n / 20) * 0.001;
            places.push([x, y, 7]); kinds.push(n % 3); mask.push(n % 7);
            values.push(if n % 7 == 0 { [1e6, 1e6] } else { [x * y, n % 3] });
        }
        let inputs = [buffer("places", #{ data: places, dtype: "vec3" }), buffer("kinds", #{ data: kinds, dtype: "u32" })];
        let outputs = [buffer("values", #{ data: values, dtype: "vec2" })];
        learn(samples(#{ inputs: inputs, outputs: outputs, mask: buffer("mask", #{ data: mask }) }), #{ batch: 256, budget: 2000 });"#;
    let folder = Folder::sketch(script, &[]);
    assert_eq!(folder.learn("s --steps 600")["signature"], "void samples(vec3 places, float kinds, out vec2 values)");
    let inside = points(100, [100.0, 0.0, 7.0, 2.0], [195.0, 0.029, 7.0, 2.0]);
    assert_below(folder.errors("fit", &inside, |[x, y, _, kind]| [x * y, kind]), [0.05; 2]);
}

/// Each frame has other points. The values are noisy, and the first frame's are all zero.
const STREAM: &str = "
    layout(rg32f) uniform image2D place; layout(rgba16f) uniform image2D light;
    layout(push_constant) uniform Push { int frame; float gain; };
    float random(uint seed) { seed *= 2654435761u; seed = (seed ^ seed >> 15) * 2246822519u; return float((seed ^ seed >> 13) >> 8) / 16777216.0; }
    void main() {
        uint seed = 3u * (gl_GlobalInvocationID.x + 32u * (gl_GlobalInvocationID.y + 32u * frame));
        vec2 at = vec2(random(seed), random(seed + 1u));
        float noise = frame == 0 ? 0.0 : random(seed + 2u) < 0.25 ? 4.0 : 0.0;
        imageStore(place, ivec2(gl_GlobalInvocationID), vec4(at, 0, 0));
        imageStore(light, ivec2(gl_GlobalInvocationID), vec4(gain * noise * vec3(at + 1.0, 1.0), 9.0));
    }";
const STREAM_SCRIPT: &str = r#"
    param("gain", 1);
    let place = target("place", #{ size: [32, 32], format: "rg32f" });
    let light = target("light", #{ size: place });
    dispatch(#{ shader: "a.comp", bind: #{ place: place, light: light } });
    learn(samples(#{ inputs: [place], outputs: [light.rgb] }), #{ loss: "relative_l2", hidden: [16], batch: 1024 });"#;

#[test]
fn a_job_runs_the_clock_and_finds_the_mean_of_noisy_samples() {
    need!("vulkan");
    let folder = Folder::sketch(STREAM_SCRIPT, &[("a.comp", STREAM)]);
    folder.learn("s --steps 1000");
    assert_below(folder.errors("fit", &points(100, [0.0; 2], [1.0; 2]), |[x, y]| [x + 1.0, y + 1.0, 1.0]), [0.1; 3]);
}

#[test]
fn a_stream_is_followed_with_no_reset_and_no_warning() {
    need!("vulkan");
    let folder = Folder::sketch(STREAM_SCRIPT, &[("a.comp", STREAM)]);
    let mut session = folder.live("--size 64x36");
    let follows = |session: &mut Session, wanted: f64| {
        eventually("the fit to follow", || ((session.probe("5 5 learned")[2] - wanted).abs() < 0.03).then_some(()));
        session.status("step")
    };
    // The view shows v / √(1 + v²) of a value in units of the mean, which is 4/3.
    let before = follows(&mut session, 0.6);
    session.ask("set gain 3");
    assert!(follows(&mut session, 0.914) > before);
    assert_eq!(session.count("warning"), 0, "{:?}", session.events);
}
