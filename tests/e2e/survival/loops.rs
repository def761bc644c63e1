//! Shaders that never end, or not for a long time.

use super::DRAW;
use crate::learning::wave;
use crate::support::*;

fn looping(body: &str) -> String {
    format!(
        "#version 460\nout vec4 c;\nfloat inner(float x) {{ for (int n = 0; n < 3; n++) x = sin(x); return x; }}\nvoid main() {{ c = vec4(0);\n{body}\n}}"
    )
}

#[test]
fn an_endless_loop_fails_its_load_and_the_next_save_recovers() {
    need!("vulkan");
    let folder = Folder::sketch(DRAW, &[("a.frag", &looping("for (float i = 0.; i < 1.; i += .25) c.r += 1.;"))]);
    let mut session = folder.live("--learn");
    let step = session.ask("learn 5")["step"].clone();
    for endless in [
        "for (float i = 0.; i < 1.; i + .01) c.r += inner(c.r);",
        "while (true) { c.r += 1.; }",
        "do { c.g += 1.; } while (c.r < 1.); discard;",
    ] {
        folder.write("s/a.frag", looping(endless));
        let error = session.failed();
        assert!(
            error["file"] == "s/a.frag"
                && error["line"] == 5
                && error["message"].as_str().unwrap().contains("loop_budget"),
            "{error}"
        );
        assert_eq!((session.probe("0 0 out")[0], &session.ask("status")["step"]), (4.0, &step));
    }
    folder.write("s/a.frag", looping("for (int i = 0; i < 50000; i++) c.r += 1.;"));
    folder.edit("s/sketch.rhai", "[64, 64]", "[2, 2]");
    eventually("the good save", || (session.probe("0 0 out")[0] == 50000.0).then_some(()));
}

#[test]
fn the_budget_can_be_changed_and_a_later_overrun_is_reported_once() {
    need!("vulkan");
    let shader = looping("for (int i = 0; i < count; i++) c.r += 1.;")
        .replace("out vec4", "layout(push_constant) uniform P { int count; }; out vec4");
    let script = format!(
        "param(\"count\", 100, #{{ integer: true }});\n{}",
        DRAW.replace("fragment:", "loop_budget: 500, fragment:")
    );
    let folder = Folder::sketch(&script, &[("a.frag", &shader)]);
    let mut session = folder.live("");
    session.ask_all(&["set count 9000", "step 2", "set count 9001", "step 2", "set count 400"]);
    assert_eq!((session.probe("0 0")[0], session.count("error")), (400.0, 1));
    folder.run("render s --out a.png --set count=9000").fails(&["s/a.frag:5:1", "after 500 iterations"]);
    for budget in ["10000", "false"] {
        folder.write("s/sketch.rhai", script.replace("500", budget));
        assert_eq!(folder.render("--set count=9000").pixel(0, 0)[0], 9000.0);
    }
}

#[test]
fn an_endless_loop_is_found_in_a_paused_simulation_and_in_slang() {
    need!("vulkan", "slangc");
    let folder = Folder::sketch(
        "let b = buffer(\"b\", #{ len: 1 });\ndispatch(#{ shader: \"k.comp\", bind: #{ b: b } });",
        &[
            ("k.comp", "layout(local_size_x = 1) in; buffer B { float b[]; }; void main() { b[0] += 1.0; }"),
            (
                "k.slang",
                "RWStructuredBuffer<float> b; [numthreads(1, 1, 1)] void main() { float x = 0; while (x >= b[0] - 1e9) x = abs(sin(x) + 1); b[0] = x; }",
            ),
        ],
    );
    let mut session = folder.live("");
    session.ask_all(&["pause", "reset all"]);
    folder.edit("s/k.comp", "b[0] +=", "while (b[0] > 0.0) b[0] +=");
    assert_eq!(session.failed()["file"], "s/k.comp");
    folder.edit("s/sketch.rhai", "k.comp", "k.slang");
    assert!(session.failed()["message"].as_str().unwrap().contains("a loop in `k.slang`"));
    assert_eq!(session.probe("0 0 b")[0], 1.0);
}

#[test]
fn access_out_of_bounds_is_harmless() {
    need!("vulkan");
    let kernel = "buffer B { float b[]; }; layout(rgba16f) uniform image2D t;
        void main() { uint n = gl_GlobalInvocationID.x; b[n * 100000u] = 1.0 + imageLoad(t, ivec2(n * 5000u)).r; imageStore(t, ivec2(-1 - int(n)), vec4(1)); }";
    let script = r#"dispatch(#{ shader: "k.comp", over: 999, bind: #{ B: buffer("b", #{ len: 2 }), t: target("t", #{ size: [1, 1] }) } });"#;
    assert_eq!(Folder::sketch(script, &[("k.comp", kernel)]).render("--target b").values[0], 1.0);
}

#[test]
fn loops_in_a_learners_own_code_have_the_budget_too() {
    need!("vulkan");
    let code = |endless_from: &str| {
        format!(
            "#include \"spin.glsl\"
            float loss(vec3 p, vec3 w) {{ float sum = 0.; for (int n = 0; n < int(w.r) + 3; n++) sum += (p[n % 3] - w[n % 3]) * (p[n % 3] - w[n % 3]); return sum; }}
            float optimize(float weight, float gradient, inout vec2 moments, float rate, float step) {{ return weight - rate * spin(gradient, step >= {endless_from}); }}"
        )
    };
    let spin = "// Line 1.\n\nfloat spin(float x, bool stay) {\n  while (stay) x = sin(x);\n  return x;\n}";
    for backend in ["portable", "coopvec", "coopmat"] {
        if backend == "coopmat" {
            need!("new: coopmat");
        }
        let options = format!(
            "slices: 1, hidden: [16], encoding: \"classic\", batch: 64, steps: 0, loop_budget: 999, custom: \"own.glsl\", backend: \"{backend}\""
        );
        let folder = wave(&options).with_env("PUPIL_COOPVEC_STAND_IN", "1");
        folder.write("s/own.glsl", code("6.0"));
        folder.write("s/spin.glsl", spin);
        let mut session = folder.live("");
        session.ask_all(&["pause", "reset all", "learn 3"]);
        folder.write("s/own.glsl", code("0.0"));
        let at_load = session.failed();
        assert_eq!(
            (&at_load["file"], &at_load["line"], session.status("step")),
            (&json!("s/spin.glsl"), &json!(4), 3.0)
        );
        session.ask_all(&["learn 9", "learn 9"]);
        let errors: Vec<_> = session.events.iter().filter(|event| event["event"] == "error").collect();
        assert_eq!(errors, [&at_load; 2], "{backend}");
    }
}

#[test]
fn the_next_save_ends_a_first_frame_or_a_launch_that_would_take_hours() {
    need!("vulkan", "software");
    let folder = Folder::sketch(DRAW, &[("a.frag", &looping("c.r = 1.;"))]);
    folder.write("s/slow.frag", looping("for (int i = 0; i < 10000; i++) c.r = inner(c.r + gl_FragCoord.x);"));
    folder.write("s/k.comp", "buffer B { uint n; }; void main() { atomicAdd(n, 1u); }");
    let mut session = folder.live("");
    folder.write("s/sketch.rhai", DRAW.replace("[64, 64]", "[2048, 2048]").replace("a.frag", "slow.frag"));
    assert!(session.wait(&["note"])["message"].as_str().unwrap().contains("the first frame is slow"));
    folder.write("s/slow.frag", looping("c.r = 2.;"));
    assert!(session.failed()["message"].as_str().unwrap().contains("given up"));
    assert_eq!((session.loaded(), session.probe("0 0")[0]), (2, 2.0));

    let launch = "dispatch(#{ shader: \"k.comp\", grid: [65535, 65535], bind: #{ B: buffer(\"b\", #{ len: 1 }) } });";
    folder.write("s/sketch.rhai", [DRAW, launch].concat());
    assert!(session.wait(&["note"])["message"].as_str().unwrap().contains("still at work on `k.comp`"));
    assert_eq!(session.probe("0 0")[0], 2.0);
    folder.write("s/sketch.rhai", DRAW);
    assert_eq!((session.loaded(), session.probe("0 0")[0]), (3, 1.0));
}

#[test]
fn a_save_or_quit_ends_a_running_frame_that_would_take_hours() {
    need!("vulkan", "software");
    let slow = looping("for (int i = 0; i < count; i++) c.r = inner(c.r + gl_FragCoord.x);")
        .replace("out vec4", "layout(push_constant) uniform P { int count; }; out vec4");
    let script = format!("param(\"count\", 1, #{{ integer: true }});\n{}", DRAW.replace("[64, 64]", "[2048, 2048]"));
    let folder = Folder::sketch(&script, &[("a.frag", &slow)]);
    let mut session = folder.live("");
    let slow_down = |session: &mut Session| {
        session.ask_all(&["pause", "step 1", "set count 10000"]);
        session.settle();
    };
    slow_down(&mut session);
    folder.write("s/a.frag", looping("c.r = 2.;"));
    assert_eq!((session.loaded(), session.probe("0 0")[0]), (2, 2.0));
    session.ask("set count 1");
    folder.write("s/a.frag", slow);
    session.loaded();
    slow_down(&mut session);
    assert_eq!((session.end(), session.count("error")), (Some(0), 0));
}
