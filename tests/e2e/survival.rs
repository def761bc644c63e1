//! Runaway shaders, failures underneath, and keeping fits through all of it.

use crate::learning::wave;
use crate::support::*;

const DRAW: &str = r#"draw(target("out", #{ size: [64, 64], format: "rgba32f" }), #{ fragment: "a.frag" });"#;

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
fn a_lost_device_is_rebuilt_with_its_fit() {
    need!("vulkan");
    let folder = wave("slices: 2").with_env("PUPIL_FAULTS", ".");
    let mut session = folder.live("");
    session.ask_all(&["set gain 0.5", "learn 30", "parameter 0.5", "step 2", "save before"]);
    let (step, pictures) = (session.status("step"), [session.probe("9 9 source"), session.probe("9 9 learned")]);
    folder.write("device-lost", "");
    session.refuses("probe 0 0", "lost");
    assert!(session.warning().contains("rebuilt"));
    assert_eq!((session.status("step"), [session.probe("9 9 source"), session.probe("9 9 learned")]), (step, pictures));
    session.ask_all(&["save after", "learn 5", "reload"]);
    assert_eq!(folder.read("s/fits/before/weights.f16"), folder.read("s/fits/after/weights.f16"));
}

#[test]
fn running_out_of_memory_in_a_load_keeps_the_old_sketch() {
    need!("vulkan");
    let folder = wave("slices: 1").with_env("PUPIL_FAULTS", ".");
    let mut session = folder.live("");
    let step = session.ask_all(&["pause", "learn 5"])["step"].as_f64().unwrap();
    folder.write("out-of-memory", "");
    folder.edit("s/t.frag", "0.4", "0.3");
    let error = session.failed();
    assert!(error["line"] == 2 && error["message"].as_str().unwrap().contains("no room"), "{error}");
    assert_eq!((session.status("generation"), session.status("step")), (1.0, step));
    session.ask("reload");
}

#[test]
fn a_compiler_that_crashes_or_hangs_leaves_the_session_running() {
    need!("vulkan", "pkill");
    let folder = Folder::sketch(DRAW, &[("a.frag", &fragment("", "vec4(1)"))]);
    let mut session = folder.live("");
    let bomb: String = (1..40).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1)).collect();
    folder.write("s/a.frag", fragment(&format!("#define M0\n{bomb}M39"), "vec4(2)"));
    assert_eq!(session.probe("0 0")[0], 1.0);
    assert!(session.failed()["message"].as_str().unwrap().contains("the shader compiler did not finish"));
    folder.write("s/a.frag", fragment("", &format!("vec4({}2{})", "(".repeat(200_000), ")".repeat(200_000))));
    session.failed();
    Run::of(folder.program("pkill").args(["-KILL", "-P", &session.process.id().to_string()])).ok();
    session.settle();
    folder.write("s/a.frag", fragment("", "vec4(3)"));
    assert_eq!((session.loaded(), session.probe("0 0")[0]), (2, 3.0));
}

#[test]
fn undo_brings_back_a_fit_with_its_own_teachers_digest() {
    need!("vulkan");
    let folder = wave("slices: 2");
    let mut session = folder.live("");
    session.refuses("undo", "no fit has been replaced");
    session.ask_all(&["learn 30", "parameter 0", "save first"]);
    let (picture, saved) = (session.probe("9 9"), |name: &str| {
        ["json", "f16"].map(|ending| folder.read(&format!("s/fits/{name}/weights.{ending}")))
    });
    folder.edit("s/t.frag", "0.4", "0.1");
    session.loaded();
    session.ask_all(&["learn 7", "save second", "undo", "save first-again"]);
    assert_eq!((session.probe("9 9"), saved("first-again")), (picture, saved("first")));
    assert_ne!(saved("first")[0], saved("second")[0]);
    session.ask_all(&["undo", "save second-again"]);
    assert_eq!(saved("second-again"), saved("second"));

    folder.edit("s/sketch.rhai", "slices: 2", "slices: 2, hidden: [16]");
    session.loaded();
    assert_eq!(session.ask("undo")["shown"], false);
    session.ask("save other-network");
    assert_eq!(saved("other-network"), saved("second"));
}

#[test]
fn a_fit_is_whole_or_absent_when_the_process_is_killed_or_the_disk_is_full() {
    need!("vulkan", "sh");
    let folder = wave("slices: 1, steps: 0");
    for round in 1..=3 {
        let mut session = folder.live("");
        (0..200).for_each(|_| session.send("save"));
        (0..round).for_each(|_| drop(session.wait(&["reply"])));
        session.process.kill().unwrap();
        assert_eq!(session.end(), None);
    }
    let names = || {
        std::fs::read_dir(folder.path("s/fits")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap())
    };
    let fits: Vec<String> = names().filter(|name| !name.starts_with('.')).collect();
    assert!(fits.len() >= 6);
    for name in &fits {
        assert_eq!(
            ["json", "f16"].map(|ending| folder.read(&format!("s/fits/{name}/weights.{ending}"))),
            ["json", "f16"].map(|ending| folder.read(&format!("s/fits/001/weights.{ending}")))
        );
    }

    // A limit on file size makes writes fail part of the way, as a full disk does.
    folder.write("c.npz", std::fs::read(project("tests/fixtures/capture1.npz")).unwrap());
    let (before, script) = (
        names().count(),
        format!("trap '' XFSZ; ulimit -f 1; exec {PUPIL} learn c.npz --backend cpu --steps 1 --out s/fits/full"),
    );
    Run::of(folder.program("sh").args(["-c", &script])).fails(&["s/fits/full", "cannot write"]);
    assert_eq!(names().count(), before);
}

#[test]
fn past_a_limit_the_refusal_comes_before_the_allocation() {
    let folder = Folder::sketch("", &[("a.frag", &fragment("", "vec4(1)"))]).without_driver();
    std::fs::File::create(folder.path("s/huge.frag")).unwrap().set_len(1 << 30).unwrap();
    folder.write("s/huge.hdr", "#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 60000 +X 60000\n");
    for (script, cause) in [
        ("target(\"t\", #{ size: [100000, 1] });", "16384 a side"),
        ("target(\"t\", #{ scale: 1000 });", "16384 a side"),
        ("image(\"huge.hdr\");", "16384 a side"),
        ("buffer(\"b\", #{ len: 4000000000 });", "at most 268435456"),
        ("draw(target(\"t\"), #{ fragment: \"huge.frag\" });", "the limit is 16777216"),
        ("let t = target(\"t\"); loop { draw(t, #{ fragment: \"a.frag\" }); }", "at most 1024 passes"),
        (
            "for n in 0..40 { target(`t${n}`, #{ size: [8192, 8192], format: \"rgba32f\" }); }",
            "8192 MiB of device memory",
        ),
        ("let a = []; loop { a = [take(a)]; }", "the script"),
    ] {
        folder.write("s/sketch.rhai", script);
        folder.run("check s").fails(&["sketch.rhai:1:", cause]);
    }
}
