//! Learners in a live session.

use crate::support::*;

const WAVE: &str = "vec4(0.5 + 0.4 * gain * sin(3.0 * uv.x + 2.0 * uv.y + parameter + vec3(0, 2, 4)), 1)";

/// A small teacher that paints `colour`, learned with `options`.
pub fn teacher(colour: &str, options: &str) -> Folder {
    let script = format!(
        "param(\"gain\", 1, #{{ min: 0, max: 2 }});\nlet source = target(\"source\", #{{ size: [48, 32], format: \"rgba32f\" }});\n\
         draw(source, #{{ fragment: \"t.frag\" }});\nshow(learn(source, #{{ {options} }}));"
    );
    let uses_time = if colour.contains("time") { ", time" } else { "" };
    Folder::sketch(
        &script,
        &[(
            "t.frag",
            &fragment(&format!("layout(push_constant) uniform P {{ float parameter, gain{uses_time}; }};"), colour),
        )],
    )
}

pub fn wave(options: &str) -> Folder {
    teacher(WAVE, options)
}

fn mse(session: &mut Session, parameter: f64) -> f64 {
    session.ask(&format!("measure {parameter}"))["mse"].as_f64().unwrap()
}

#[test]
fn a_count_runs_in_full_and_reset_repeats_it_exactly() {
    need!("vulkan");
    let folder = wave("");
    let mut session = folder.live("");
    // A count waits for autotuning, after which the kernels stay the same.
    session.ask_all(&["learn 1", "learn off", "pause", "reset"]);
    let seeded = mse(&mut session, 0.3);
    session.ask_all(&["learn 200", "save a"]);
    assert!(mse(&mut session, 0.3) < seeded / 200.0);
    let status = session.ask("status");
    assert_eq!((&status["step"], &status["learning"]), (&json!(200), &json!(false)));
    assert!(
        status["loss"].as_f64().unwrap() < seeded / 200.0 && status["learner_bytes"].as_u64().unwrap() > 48 * 32 * 8
    );

    session.ask("reset");
    assert_eq!(mse(&mut session, 0.3), seeded);
    session.ask_all(&["learn 200", "save b"]);
    assert_eq!(folder.read("s/fits/a/weights.f16"), folder.read("s/fits/b/weights.f16"));

    session.ask_all(&["reset", "load a"]);
    assert!(mse(&mut session, 0.3) < seeded / 200.0);
    session.refuses("save a", "never overwritten");
    session.refuses("save ../a", "plain name");
    assert!(session.ask_all(&["save", "save"])["path"].as_str().unwrap().ends_with("fits/002"));
}

#[test]
fn measure_agrees_with_the_pixels() {
    need!("vulkan");
    let folder = wave("");
    let mut session = folder.live("");
    let measured =
        session.ask_all(&["learn 30", "parameter 0.4", "snap a.npy source", "snap b.npy learned", "measure"]);
    let [wanted, found] = ["a.npy", "b.npy"].map(|name| Array::parse(&folder.read(name)).values);
    let errors: Vec<f64> = wanted.iter().zip(&found).map(|(a, b)| (a - b).abs()).collect();
    let mse = errors.iter().map(|error| error * error).sum::<f64>() / (48.0 * 32.0 * 3.0);
    let (at, largest) = errors.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)).unwrap();
    assert_near(
        &["mse", "psnr", "max_error"].map(|field| measured[field].as_f64().unwrap()),
        &[mse, -10.0 * mse.log10(), *largest],
        1e-5,
    );
    assert_eq!(measured["max_error_at"], json!([at / 4 % 48, at / 4 / 48]));
    assert!(
        ["holdout_mse", "unseen_mse", "teacher_ms", "network_ms"]
            .iter()
            .all(|field| measured[field].as_f64().unwrap() > 0.0)
    );
}

#[test]
fn the_teacher_runs_only_when_it_has_to() {
    need!("vulkan");
    let folder = wave("recipe: \"classic\"");
    let mut session = folder.live("");
    session.ask_all(&["view learned", "learn 20"]);
    let renders = session.status("teacher_renders");
    assert!(renders <= 14.0);
    let swept: Vec<f64> =
        (0..3).map(|_| session.ask_all(&["step 3", "probe 1 1", "status"])["parameter"].as_f64().unwrap()).collect();
    assert!(swept[0] != swept[1] && swept.iter().any(|value| (6.0 * value).fract().abs() > 0.01), "{swept:?}");
    session.ask("learn 100");
    assert_eq!(session.status("teacher_renders"), renders);

    // `set` refreshes the samples and keeps the fit.
    session.ask_all(&["set gain 0.5", "learn 1"]);
    assert!(session.status("teacher_renders") >= renders + 12.0);
    assert!(session.status("step") >= 121.0 && session.status("generation") == 1.0);
}

#[test]
fn the_picture_stays_on_the_shown_parameter_while_training_visits_the_slices() {
    need!("vulkan");
    let folder = teacher("vec4(parameter, 0, 0, 1)", "recipe: \"classic\", parameter: 0.25, iterations_per_frame: 8");
    let mut session = folder.live("");
    eventually("training", || {
        assert_eq!(session.probe("0 0 source")[0], 0.25);
        (session.status("step") > 120.0).then_some(())
    });
    assert_eq!(session.status("step") % 8.0, 0.0);
}

#[test]
fn sampling_never_advances_a_simulation() {
    need!("vulkan");
    let script = r#"let total = target("total", #{ size: [8, 8], format: "rgba32f" }); let b = buffer("b", #{ len: 1 });
        dispatch(#{ shader: "k.comp", bind: #{ B: b } });
        draw(total, #{ fragment: "a.frag", bind: #{ before: total.previous, B: b } });
        learn(total, #{ slices: 5 });"#;
    let folder = Folder::sketch(
        script,
        &[
            (
                "k.comp",
                "layout(local_size_x = 1) in; buffer B { float b[]; }; layout(push_constant) uniform P { float parameter; }; void main() { b[0] += 1.0 + parameter; }",
            ),
            (
                "a.frag",
                &fragment(
                    "uniform sampler2D before; buffer B { float b[]; }; layout(push_constant) uniform P { float parameter; };",
                    "vec4(texture(before, uv).r + 1.0, b[0], parameter, 1)",
                ),
            ),
        ],
    );
    let mut session = folder.live("");
    session.ask_all(&["pause", "parameter 0", "reset all", "step 12", "learn 5", "measure 0.5"]);
    assert_eq!(session.probe("0 0 total"), [13.0, 13.0, 0.0, 1.0]);
    assert!(session.warning().contains("cannot follow feedback"));
}

#[test]
fn a_saved_texture_keeps_the_fit_and_a_compute_pass_can_teach() {
    need!("vulkan");
    let script = r#"let source = target("source", #{ size: [16, 16] });
        dispatch(#{ shader: "k.comp", bind: #{ result: source, t: image("t.png") } }); learn(source, #{ slices: 2 });"#;
    let kernel = "layout(rgba16f) uniform image2D result; uniform sampler2D t; void main() { imageStore(result, ivec2(gl_GlobalInvocationID.xy), texelFetch(t, ivec2(0), 0)); }";
    let folder = Folder::sketch(script, &[("k.comp", kernel)]);
    let paint = |colour| image::RgbImage::from_pixel(1, 1, image::Rgb(colour)).save(folder.path("s/t.png")).unwrap();
    paint([255, 0, 0]);
    let mut session = folder.live("");
    session.ask_all(&["reset", "learn 100", "parameter 1"]);
    let step = session.status("step");
    paint([0, 0, 255]);
    session.loaded();
    assert_eq!((session.probe("3 3 source"), session.status("step")), (vec![0.0, 0.0, 1.0, 1.0], step));
    assert_near(&session.probe("3 3 learned"), &[1.0, 0.0, 0.0, 1.0], 0.05);
    session.ask("learn 150");
    assert_near(&session.probe("3 3 learned"), &[0.0, 0.0, 1.0, 1.0], 0.05);
}

#[test]
fn weights_can_outlive_a_reload_while_the_network_is_the_same() {
    need!("vulkan");
    let folder = wave("reset_on_reload: false, slices: 3");
    let mut session = folder.live("");
    session.ask("learn 30");
    let step = session.status("step");
    let error = mse(&mut session, 0.0);
    session.ask("reload");
    assert_eq!((session.status("step"), mse(&mut session, 0.0)), (step, error));
    folder.edit("s/sketch.rhai", "slices: 3", "slices: 3, hidden: [16]");
    session.loaded();
    assert_eq!(session.status("step"), 0.0);
}

#[test]
fn inputs_and_time_are_learned_so_that_no_teacher_is_needed() {
    need!("vulkan");
    let folder = teacher("vec4(0.4 * gain, time / 10.0, uv.x, 1)", "inputs: [\"gain\"], time: [2, 6], slices: 20");
    let mut session = folder.live("");
    session.ask_all(&["view learned", "learn 300", "pause", "save a"]);
    let renders = session.status("teacher_renders");
    for (gain, time) in [(0.3, 3.1), (1.7, 5.5)] {
        session.ask_all(&[&format!("set gain {gain}"), &format!("time {time}")]);
        let wanted = [0.4 * gain, time / 10.0, 0.51, 1.0];
        assert_near(&session.probe("24 16"), &wanted, 0.04);
        assert_near(
            folder.array(&format!("eval s/fits/a --size 48x32 --set gain={gain} --time {time}")).pixel(24, 16),
            &wanted,
            0.04,
        );
    }
    assert_eq!((session.status("teacher_renders"), session.count("warning")), (renders, 0));
}

#[test]
fn a_live_fit_converges_rests_and_wakes() {
    need!("vulkan");
    // Noise cannot be learned, so the loss soon stops falling.
    let folder = teacher(
        "vec4(gain * fract(sin(dot(uv, vec2(912.3, 471.9))) * 437.5), 0, 0, 1)",
        "hidden: [16], batch: 64, slices: 1, iterations_per_frame: 500",
    );
    let mut session = folder.live("");
    assert!(session.wait(&["note"])["message"].as_str().unwrap().contains("converged"));
    let step = session.status("step");
    let status = session.ask_all(&["step 5", "status"]);
    assert_eq!((status["step"].as_f64(), &status["converged"]), (Some(step), &json!(true)));
    session.ask_all(&["set gain 2", "step 2"]);
    assert!(session.status("step") > step);
}

#[test]
fn a_custom_loss_and_optimizer_are_live() {
    need!("vulkan");
    let folder = teacher("vec4(0.2, 0.2, 0.2, 1)", "custom: \"c.glsl\", slices: 1, hidden: [16]");
    folder.write(
        "s/c.glsl",
        "float loss(vec3 predicted, vec3 wanted) { vec3 e = predicted - 3.0 * wanted; return dot(e, e); }",
    );
    let mut session = folder.live("");
    session.ask_all(&["learn 150", "parameter 0"]);
    assert_near(&session.probe("9 9"), &[0.6, 0.6, 0.6, 1.0], 0.03);
    folder.write("s/c.glsl", "float optimize(float w, float g, inout vec2 m, float rate, float step) { m.x += 1.0; return m.x == step ? 0.0 : w; }");
    session.loaded();
    session.ask("learn 2");
    assert_eq!(session.probe("9 9"), [0.0, 0.0, 0.0, 1.0]);
    folder.write("s/c.glsl", "\nfloat loss(vec3 a, vec3 b) { return c; }");
    let error = session.failed();
    assert_eq!((&error["file"], &error["line"]), (&json!("s/c.glsl"), &json!(2)));
    folder.write("s/c.glsl", "float loss(float a) { return a; }");
    assert!(session.failed()["message"].as_str().unwrap().contains("float loss(vec3 predicted, vec3 wanted)"));
}

#[test]
fn several_learners_train_side_by_side() {
    need!("vulkan");
    let folder = wave("slices: 2");
    folder.write(
        "s/sketch.rhai",
        folder.text("s/sketch.rhai") + "\nlearn(source, #{ name: \"slow\", slices: 2, rate: 1e-6, backend: \"cpu\" });",
    );
    let mut session = folder.live("");
    session.ask("learn 60");
    let quick = mse(&mut session, 1.0);
    assert_eq!(session.ask_all(&["view slow", "status"])["backend"], "cpu");
    assert!(mse(&mut session, 1.0) > 20.0 * quick);
}

#[test]
fn unusable_teachers_are_explained() {
    need!("vulkan");
    let folder = wave("");
    folder.edit("s/sketch.rhai", "rgba32f", "rgba8");
    folder.run("check s").fails(&["sketch.rhai:4:", "rgba16f or rgba32f", "`source` is rgba8"]);
    teacher("vec4(0.5)", "slices: 1").run("learn s --out fit").fails(&["100% have an alpha other than 1"]);
    let folder = teacher("vec4(uv.x < 0.5 ? uintBitsToFloat(0x7fc00000u) : 0.7, 0, 0, 1)", "slices: 1");
    let mut session = folder.live("");
    assert!(session.warning().contains("NaN"));
    session.ask_all(&["learn 100", "parameter 0"]);
    assert_near(&session.probe("40 9"), &[0.7, 0.0, 0.0, 1.0], 0.03);
    for (options, cause) in [
        ("hidden: [8]", "at least 16"),
        ("hidden: [16, 16, 16, 16, 16, 16, 16]", "1 to 6"),
        ("activation: \"tanh\"", "`silu`"),
        ("inputs: [\"gian\"]", "did you mean `gain`"),
    ] {
        wave(options).run("check s").fails(&["sketch.rhai:4:", cause]);
    }
}

#[test]
fn a_diverged_fit_is_reported_and_never_saved() {
    need!("vulkan");
    let folder = wave("rate: 1e30, slices: 1");
    let mut session = folder.live("");
    assert!(session.warning().contains("diverged"));
    session.refuses("save", "not finite");
    assert!(!folder.path("s/fits/001").exists());
}

#[test]
fn a_pending_count_is_ended_by_later_commands_and_awaited_by_the_end_of_input() {
    need!("vulkan");
    let folder = wave("slices: 1, iterations_per_frame: 0");
    let mut session = folder.live("");
    for ender in ["learn off", "reset", "reload"] {
        ["learn 100000000", "status", ender].iter().for_each(|line| session.send(line));
        let replies = [(); 3].map(|()| session.wait(&["reply"]));
        assert_eq!(
            replies.each_ref().map(|reply| reply["command"].as_str().unwrap()),
            ["learn", "status", ender.split(' ').next().unwrap()]
        );
        assert_eq!(replies[0]["completed"], false);
    }
    ["learn 40", "status"].iter().for_each(|line| session.send(line));
    assert_eq!((session.end(), &session.events.last().unwrap()["step"]), (Some(0), &json!(40)));
}
