//! Failures underneath: the device, its memory, and the compilers.

use super::DRAW;
use crate::learning::wave;
use crate::support::*;

#[test]
fn a_lost_device_is_rebuilt_with_its_fit() {
    need!("vulkan");
    let folder = wave("slices: 2").with_env("PUPIL_FAULTS", ".");
    let mut session = folder.live("");
    session.ask_all(&["set gain 0.5", "learn 30", "parameter 0.5", "step 2", "save before"]);
    let step = session.status("step");
    let pictures = [session.probe("9 9 source"), session.probe("9 9 learned")];
    folder.write("device-lost", "");
    session.refuses("probe 0 0", "lost");
    assert!(session.warning().contains("rebuilt"));
    assert_eq!((session.status("step"), [session.probe("9 9 source"), session.probe("9 9 learned")]), (step, pictures));
    session.ask_all(&["save after", "learn 5", "reload"]);
    assert_eq!(folder.read("s/fits/before/weights.f16"), folder.read("s/fits/after/weights.f16"));
}

#[test]
fn a_device_that_does_not_open_at_once_is_tried_again_and_the_fit_can_be_saved_meanwhile() {
    need!("vulkan");
    let folder = wave("slices: 1, steps: 0").with_env("PUPIL_FAULTS", ".");
    folder.edit("s/sketch.rhai", "show(", "learn(source, #{ name: \"other\", hidden: [16], steps: 0 });\nshow(");
    let mut session = folder.live("");
    session.ask_all(&["pause", "learn 30", "save before"]);
    folder.write("device-away", "");
    folder.write("device-lost", "");
    session.ask("save first");
    assert!(session.warning().contains("keeps trying"));
    session.refuses("measure", "does not open yet");
    session.ask_all(&["save meanwhile", "undo", "save undone"]);
    std::fs::remove_file(folder.path("device-away")).unwrap();
    assert!(session.wait(&["warning"])["message"].as_str().unwrap().contains("rebuilt, with the fit of step 30"));
    session.ask_all(&["save after", "learn 5", "reload"]);
    for fit in ["first", "meanwhile", "undone", "after"] {
        assert_eq!(folder.read("s/fits/before/weights.f16"), folder.read(&format!("s/fits/{fit}/weights.f16")));
    }
}

#[test]
fn a_count_goes_on_after_a_lost_device_and_ends_at_its_step() {
    need!("vulkan");
    let folder = wave("slices: 1, steps: 0").with_env("PUPIL_FAULTS", ".");
    let mut session = folder.live("");
    session.ask_all(&["pause", "learn 30"]);
    session.falls_asleep();
    folder.write("device-lost", "");
    let reply = session.ask("learn 200");
    assert!(reply["step"] == 230 && reply["completed"] == true, "{reply}");
    assert!(session.warning().contains("rebuilt"));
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
    need!("vulkan", "pgrep");
    let folder = Folder::sketch(DRAW, &[("a.frag", &fragment("", "vec4(1)"))]);
    let mut session = folder.live("");
    let bomb: String = (1..40).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1)).collect();
    folder.write("s/a.frag", fragment(&format!("#define M0\n{bomb}M39"), "vec4(2)"));
    assert_eq!(session.probe("0 0")[0], 1.0);
    assert!(session.failed()["message"].as_str().unwrap().contains("the shader compiler did not finish"));
    folder.write("s/a.frag", fragment("", &format!("vec4({}2{})", "(".repeat(200_000), ")".repeat(200_000))));
    session.failed();
    folder.write("s/a.frag", fragment("", "vec4(3)"));
    assert_eq!((session.loaded(), session.probe("0 0")[0]), (2, 3.0));
    session.kill_children("--shader-compiler");
    folder.write("s/a.frag", fragment("", "vec4(4)"));
    assert_eq!((session.loaded(), session.probe("0 0")[0]), (3, 4.0));
}

#[test]
fn a_sketch_that_loses_the_device_fails_its_load_however_often_it_is_saved() {
    need!("vulkan");
    let folder = wave("slices: 1").with_env("PUPIL_FAULTS", ".");
    let mut session = folder.live("");
    session.ask_all(&["pause", "learn 20", "save before"]);
    for save in 1..=4 {
        folder.write("device-lost-in-trial", "");
        folder.edit("s/t.frag", "0.4", "0.41");
        let error = session.failed();
        assert!(error["file"] == "s/sketch.rhai" && error["message"].as_str().unwrap().contains("lost"), "{error}");
        session.ask(&format!("save after{save}"));
        assert_eq!(folder.read("s/fits/before/weights.f16"), folder.read(&format!("s/fits/after{save}/weights.f16")));
    }
    assert_eq!((session.status("generation"), session.ask("reload")["generation"].as_u64()), (1.0, Some(2)));
}

#[test]
fn a_device_that_is_lost_again_and_again_stops_the_sketch_and_keeps_the_fit() {
    need!("vulkan");
    let folder = wave("slices: 1").with_env("PUPIL_FAULTS", ".");
    let mut session = folder.live("");
    session.ask_all(&["pause", "learn 20", "step 2", "save before"]);
    // Only losses in quick succession count, and a busy machine may need more of them.
    eventually("the sketch to stop", || {
        session.settle();
        folder.write("device-lost", "");
        session.refuses("probe 0 0", "lost");
        session.ask("help");
        (session.count("error") > 0).then_some(())
    });
    session.ask_all(&["undo", "save after", "reload"]);
    assert_eq!(folder.read("s/fits/before/weights.f16"), folder.read("s/fits/after/weights.f16"));
}

/// A function that calls the one before it twice, `depth` times over.
fn call_tree(depth: usize) -> String {
    let functions = (1..=depth).map(|n| format!("float f{n}(float x) {{ return f{0}(f{0}(x)); }}\n", n - 1));
    fragment(
        &format!("float f0(float x) {{ return sin(x); }}\n{}", functions.collect::<String>()),
        &format!("vec4(f{depth}(uv.x))"),
    )
}

#[test]
fn a_shader_that_would_end_the_driver_fails_its_load() {
    need!("vulkan");
    let folder = Folder::sketch(DRAW, &[("a.frag", &fragment("", "vec4(1)"))]).with_env("PUPIL_FAULTS", ".");
    let mut session = folder.live("");
    let with_array = |len: u32| {
        fragment(
            &format!("float f(int n) {{ float a[{len}]; a[n] = 3.; a[n + 7] = 2.; return a[n * n]; }}"),
            "vec4(f(int(uv.x)))",
        )
    };
    let structs: String = (1..40).map(|n| format!("struct S{n} {{ S{0} a; S{0} b; }};\n", n - 1)).collect();
    for (shader, cause) in [
        (call_tree(60), "instructions"),
        (with_array(1_000_000_000), "use a buffer"),
        (with_array(20_000), "the driver crashed"),
        (
            fragment(
                &format!("struct S0 {{ float x; }};\n{}S17 s;", structs.split("struct S18").next().unwrap()),
                "vec4(1)",
            ),
            "members",
        ),
    ] {
        folder.write("driver-crash", "");
        folder.write("s/a.frag", shader);
        let error = session.failed();
        assert!(error["message"].as_str().unwrap().contains(cause) && error["file"].is_string(), "{error}");
        assert_eq!(session.probe("0 0")[0], 1.0);
    }
    need!("software");
    // The injected fault is still pending. So this shows that on a software driver, even a modest array is compiled
    // in a probe process first.
    folder.write("s/a.frag", with_array(1100));
    assert!(session.failed()["message"].as_str().unwrap().contains("crashed"));
    assert_eq!((session.ask("reload")["generation"].as_u64(), session.probe("0 0")[0]), (Some(2), 3.0));
    folder.write("driver-crash", "");
    drop(session);
    folder.write("s/a.frag", with_array(20_000));
    folder.run("render s --out a.png").fails(&["s/sketch.rhai:1:", "`a.frag`, the driver crashed"]);
}

#[test]
fn a_learner_that_cannot_be_added_does_not_fail_later_saves() {
    need!("vulkan");
    let folder = Folder::sketch("target(\"out\", #{ format: \"rgba8\" });", &[]);
    let mut session = folder.live("");
    session.refuses("learn", "rgba16f");
    assert_eq!(session.ask("reload")["generation"], 2);
}

#[test]
fn a_risky_pass_is_probed_until_it_has_come_through() {
    need!("vulkan", "software");
    let shader = fragment("float a[1100];", "vec4(a[int(uv.x)] = 1.)");
    let folder = Folder::sketch(DRAW, &[("a.frag", &fragment("", "vec4(1)")), ("b.frag", &shader)])
        .with_env("PUPIL_FAULTS", ".");
    let mut session = folder.live("");
    let heavy = DRAW.replace("a.frag", "b.frag");
    folder.write("s/sketch.rhai", heavy.replace("fragment:", "push: |f| f.typo, fragment:"));
    session.failed();
    let wide = r#"let t = target("t"); draw(t, #{ fragment: "a.frag" }); learn(t, #{ hidden: [128, 128] });"#;
    for script in [heavy, wide.into()] {
        folder.write("driver-crash", "");
        folder.write("s/sketch.rhai", script);
        assert!(session.failed()["message"].as_str().unwrap().contains("the driver crashed"));
    }
}
