//! `function`.

use super::*;

#[test]
fn a_function_is_learned_in_its_own_units_on_every_back_end() {
    need!("vulkan");
    let mut backends = vec!["cpu", "portable", "coopvec"];
    backends.extend(devices().contains("coopmat").then_some("coopmat"));
    for backend in backends {
        let folder = mixed().with_env("PUPIL_COOPVEC_STAND_IN", if devices().contains("coopvec") { "0" } else { "1" });
        let done = folder.learn(&format!("s --steps 500 --batch 256 --budget 1.5KiB --backend {backend}"));
        assert_eq!(done["backend"], backend);
        assert_below(mixed_errors(&folder, "fit"), MIXED_LIMITS.map(|limit| 2.0 * limit));
        let inside = points(300, [0.0, -1.0, 2.0, -5.0], [1.0, 1.0, 3.0, 5.0]);
        let [found, wanted] =
            [backend, "cpu"].map(|backend| folder.values(&format!("fit --backend {backend}"), &inside));
        for (found, wanted) in found.iter().zip(wanted) {
            assert_below(std::array::from_fn(|n| (found[n] - wanted[n]).abs()), MIXED_LIMITS);
        }
    }
}

#[test]
fn the_report_is_of_fresh_points_and_names_the_worst_arguments() {
    need!("vulkan");
    // No small network follows the spike, which is 0.002 wide.
    let shader = "float f(float a, vec2 b) { return b.x + (abs(a - 7.0) < 0.01 ? 3.0 : 0.0); }";
    let script =
        r#"learn(function("f.glsl", "f"), #{ domain: #{ a: [0, 10], b: [1, 2] }, hidden: [16], batch: 256 });"#;
    let folder = Folder::sketch(script, &[("f.glsl", shader)]);
    let done = folder.learn("s --steps 300");
    assert_near(&[number(&done["max_error_at"], "a")], &[7.0], 0.011);
    assert_near(&[number(&done, "max_error")], &[3.0], 0.2);
    assert_near(&[number(&done, "mse"), number(&done, "holdout_mse")], &[0.018; 2], 0.008);
    assert!((0.001..0.03).contains(&number(&done, "relative_error")), "{done}");
    assert_eq!(done["signature"], "float f(float a, vec2 b)");
}

#[test]
fn the_relative_loss_follows_a_function_over_six_decades() {
    need!("vulkan");
    let script = r#"learn(function("f.glsl", "f"), #{ domain: #{ v: "direction", up: "hemisphere" }, loss: "relative_l2", batch: 512 });"#;
    let folder = Folder::sketch(
        script,
        &[("f.glsl", "float f(vec3 v, vec3 up) { return 1e4 * exp(7.0 * dot(v, up) * sign(up.y)); }")],
    );
    assert!(number(&folder.learn("s --steps 800"), "relative_error") < 0.03);
    let found = folder.values("fit --backend cpu", &[[0.0, 1.0, 0.0, 0.6, 0.8, 0.0], [0.0, 0.0, 5.0, 0.0, 1.0, 0.0]]);
    assert_near(&[found[0][0] / (1e4 * 5.6_f64.exp()), found[1][0] / 1e4], &[1.0; 2], 0.06);
}

#[test]
fn a_function_has_includes_params_defines_and_textures_and_reloads() {
    need!("vulkan");
    let script = r#"
        param("gain", 2);
        let teacher = function("f.glsl", "f", #{ bind: #{ ramp: image("ramp.png", #{ mipmaps: true, wrap: "clamp" }) },
            push: #{ lift: 1 }, defines: #{ SLOPE: 3 } });
        learn(teacher, #{ domain: #{ x: [0.25, 0.75] }, hidden: [16], batch: 256 });"#;
    // The block also has members that the function leaves alone: one has no value, and one changes all the time.
    let shader = r#"#include "part.glsl"
        layout(push_constant) uniform Push { mat4 x; float time, gain, lift; };
        uniform sampler2D ramp;
        float f(float x) { return gain * texture(ramp, vec2(x, 0.5)).r + lift + part(x); }"#;
    let folder =
        Folder::sketch(script, &[("f.glsl", shader), ("part.glsl", "float part(float x) { return SLOPE * x; }")]);
    image::GrayImage::from_fn(256, 4, |x, _| image::Luma([x as u8])).save(folder.path("s/ramp.png")).unwrap();
    let mut session = folder.live("--size 64x36");
    let check = |session: &mut Session, name: &str, slope: f64| {
        session.ask_all(&["learn 600", &format!("save {name}")]);
        assert_below(
            folder.errors(&format!("s/fits/{name}"), &points(50, [0.25], [0.75]), |[x]| [slope * x + 1.0]),
            [0.02],
        );
    };
    check(&mut session, "first", 5.0);
    session.ask("set gain 4");
    check(&mut session, "second", 7.0);
    folder.edit("s/part.glsl", "SLOPE", "-SLOPE");
    session.loaded();
    assert_eq!(session.status("step"), 0.0);
    check(&mut session, "third", 1.0);
    assert_eq!(session.count("warning"), 0, "{:?}", session.events);
}

#[test]
fn sample_draws_the_arguments() {
    need!("vulkan");
    // Off the diagonal the function is noise, which `sample` never visits.
    let shader = "
        float f(float a, vec2 b) { return abs(a - b.x) < 1e-5 ? a * b.y : 100.0 * fract(1e4 * a); }
        void diagonal(float random, out float a, inout vec2 b) { a = b.x = random; }";
    let script =
        r#"learn(function("f.glsl", "f"), #{ domain: #{ a: [0, 1], b: [0, 1] }, sample: "diagonal", batch: 256 });"#;
    let folder = Folder::sketch(script, &[("f.glsl", shader)]);
    assert!(number(&folder.learn("s --steps 400"), "mse") < 1e-4);
    assert_near(&folder.values("fit --backend cpu", &[[0.8, 0.8, 0.5]])[0], &[0.4], 0.02);
}

#[test]
fn training_keeps_taking_fresh_points_and_is_the_same_each_time() {
    need!("vulkan");
    let script =
        r#"learn(function("f.glsl", "f"), #{ domain: #{ x: [0, 1] }, hidden: [16], slices: 1, batch: 65536 });"#;
    let folder = Folder::sketch(script, &[("f.glsl", "float f(float x) { return x * x; }")]);
    let mut session = folder.live("--size 64x36");
    session.ask_all(&["learn off", "reset", "learn 70", "save one"]);
    let renders = session.status("teacher_renders");
    session.ask_all(&["reset", "learn 70", "save two"]);
    assert!(session.status("teacher_renders") >= renders + 3.0);
    assert_eq!(folder.read("s/fits/one/weights.f16"), folder.read("s/fits/two/weights.f16"));
}

#[test]
fn seconds_end_a_job_with_a_fit_that_has_cooled_down() {
    need!("vulkan");
    let folder = mixed();
    let done = folder.learn("s --seconds 0.5");
    assert!(done["completed"] == true && number(&done, "steps") > 0.0, "{done}");
    assert_eq!(folder.manifest("fit")["steps"], done["steps"]);
    std::fs::remove_dir_all(folder.path("fit")).unwrap();
    assert_eq!(folder.learn("s --seconds 1000 --steps 600")["steps"], 600);
    assert_below(mixed_errors(&folder, "fit"), MIXED_LIMITS);
}

#[test]
fn a_teacher_that_is_not_finite_or_moves_is_warned_of() {
    need!("vulkan");
    let script = r#"learn(function("f.glsl", "f"), #{ domain: #{ x: [-1, 1] }, hidden: [16], batch: 256 });"#;
    let folder = Folder::sketch(
        script,
        &[("f.glsl", "float f(float x) { return x < 0.0 ? uintBitsToFloat(0x7fc00000u) : x; }")],
    );
    folder.run("learn s --steps 300 --out fit").ok().says(&["sketch.rhai:1:1", "NaN"]);
    assert_below(folder.errors("fit", &points(50, [0.0], [1.0]), |[x]| [x]), [0.02]);
    folder
        .write("s/f.glsl", "layout(push_constant) uniform Push { float time; }; float f(float x) { return x + time; }");
    assert!(folder.live("--size 64x36").warning().contains("an argument"));
}

#[test]
fn a_target_of_one_or_two_channels_is_a_teacher() {
    need!("vulkan");
    for (format, green) in [("r32f", 0.0), ("rg16f", 0.25)] {
        let script = format!(
            r#"let t = target("t", #{{ format: "{format}", size: [32, 32] }}); draw(t, #{{ fragment: "a.frag" }}); learn(t);"#
        );
        let folder = Folder::sketch(&script, &[("a.frag", &fragment("", "vec4(uv.x, 0.25, 0.5, 0.0)"))]);
        assert!(number(&folder.learn("s --steps 300 --backend cpu --budget 2KiB"), "mse") < 1e-4);
        assert!(folder.read("fit/weights.f16").len() <= 2048 && folder.manifest("fit")["schema"] == 2);
        assert_near(&folder.values("fit --backend cpu", &[[0.5, 0.0, 0.0]])[0], &[0.75, green, 0.0], 0.03);
    }
}

#[test]
fn a_uniform_counts_through_an_array_and_beside_a_local_of_its_name() {
    need!("vulkan");
    let shader = "layout(push_constant) uniform Push { float gain, lift; };
        float lifts[2] = float[](0.0, lift);
        float PLANET(float x) { float y = x * gain; { float gain = 0.0; y += gain; } return y + lifts[1]; }";
    let script = r#"let fit = learn(function("f.glsl", "PLANET", #{ push: #{ gain: 2, lift: 5 } }), #{ domain: #{ x: [0, 1] } });
        draw(target("t"), #{ fragment: "a.frag", push: #{ gain: 2, lift: 5 }, replace: #{ PLANET: fit } });"#;
    let scene = fragment("#include \"f.glsl\"", "vec4(PLANET(uv.x))");
    let folder = Folder::sketch(script, &[("f.glsl", shader), ("a.frag", &scene)]);
    folder.learn("s --steps 300 --batch 256 --budget 500");
    assert_below(folder.errors("fit", &points(50, [0.0], [1.0]), |[x]| [2.0 * x + 5.0]), [0.02]);
}

#[test]
fn a_kept_fit_is_scaled_once_its_teacher_varies_and_warns_of_another_loss() {
    need!("vulkan");
    let script = r#"learn(function("f.glsl", "f"), #{ domain: #{ x: [0, 1] }, reset_on_reload: false, budget: 500, batch: 256 });"#;
    let folder = Folder::sketch(script, &[("f.glsl", "float f(float x) { return 0.0; }")]);
    let mut session = folder.live("--size 64x36");
    session.ask("learn 20");
    folder.edit("s/f.glsl", "0.0", "1e5 * x");
    session.loaded();
    session.ask_all(&["learn 400", "save"]);
    assert_below(folder.errors("s/fits/001", &points(50, [0.0], [1.0]), |[x]| [1e5 * x]), [1000.0]);
    assert_eq!(session.count("warning"), 0);
    folder.edit("s/sketch.rhai", "batch", "loss: \"relative_l2\", batch");
    session.loaded();
    session.ask("learn 1");
    assert!(session.warning().contains("`reset`"));
}
