//! Fits that go on after a save, or from the disk.

use crate::learning::{teacher, wave};
use crate::support::*;

/// A learner with `options`, and a pass that calls its fit.
fn with_a_caller(options: &str) -> Folder {
    let folder = wave(&format!("slices: 1, steps: 0, hidden: [16], {options}"));
    folder.edit("s/sketch.rhai", "show(learn(", "let fit = (learn(");
    let caller = r#"draw(target("out", #{ size: [8, 8] }), #{ fragment: "caller.frag", fits: #{ net: fit } });"#;
    folder.write("s/sketch.rhai", folder.text("s/sketch.rhai") + caller);
    folder.write("s/caller.frag", fragment("", "vec4(net(uv, 0.0), 1)"));
    folder
}

#[test]
fn with_teacher_only_a_change_to_what_feeds_the_teacher_resets_the_fit() {
    need!("vulkan");
    let folder = with_a_caller("reset_on_reload: \"teacher\"");
    folder.edit("s/sketch.rhai", "\"t.frag\"", "\"t.frag\", push: |f| #{ gain: 0.5 }");
    let mut session = folder.live("");
    for (file, from, to, is_kept) in [
        ("caller.frag", "net(uv", "net(2.0 * uv", true),
        ("sketch.rhai", "let source", "// A remark.\nlet unused = target(\"unused\");\nlet source", true),
        ("sketch.rhai", "gain: 0.5", "gain: 0.6", false),
        ("sketch.rhai", "[48, 32]", "[40, 32]", false),
        ("t.frag", "0.4", "0.3", false),
    ] {
        session.ask_all(&["reset", "learn 20"]);
        folder.edit(&format!("s/{file}"), from, to);
        session.loaded();
        assert_eq!(session.status("step"), if is_kept { 20.0 } else { 0.0 }, "{to}");
    }
}

#[test]
fn a_kept_fit_that_had_converged_wakes_when_the_values_file_changes_its_teacher() {
    need!("vulkan");
    let folder = wave("slices: 1, hidden: [16], reset_on_reload: \"teacher\"");
    let mut session = folder.live("");
    eventually("convergence", || (session.ask("status")["converged"] == true).then_some(()));
    let step = session.status("step");
    folder.write("s/values.json", r#"{ "version": 1, "params": { "gain": 0.2 } }"#);
    session.ask("reload");
    eventually("more updates", || (session.status("step") > step).then_some(()));
}

#[test]
fn the_default_names_undo_and_the_option_when_it_costs_a_long_fit() {
    need!("vulkan");
    let folder = with_a_caller("");
    let mut session = folder.live("");
    session.ask_all(&["learn 20", "reload"]);
    assert_eq!(session.count("note"), 0);
    session.ask("learn 1000");
    folder.edit("s/caller.frag", "net(uv", "net(2.0 * uv");
    let note = session.wait(&["note"])["message"].to_string();
    assert!(["1000 updates", "`undo`", "reset_on_reload"].iter().all(|part| note.contains(part)), "{note}");
    assert_eq!([session.status("step"), session.ask_all(&["undo", "status"])["step"].as_f64().unwrap()], [0.0, 1000.0]);
}

#[test]
fn from_starts_a_learner_on_a_saved_fit_and_reset_returns_to_it() {
    need!("vulkan");
    let folder = wave("slices: 1, steps: 0, hidden: [16]");
    folder.run("learn s --out s/fits/start --steps 50").ok();
    folder.edit("s/sketch.rhai", "hidden: [16]", "from: \"fits/start\"");
    folder.live("").ask_all(&["save first", "learn 5", "reset", "save second"]);
    for fit in ["first", "second"] {
        assert_eq!(folder.read(&format!("s/fits/{fit}/weights.f16")), folder.read("s/fits/start/weights.f16"));
    }
    assert_eq!(folder.run("learn s --out more --steps 10 --json").ok().events().pop().unwrap()["steps"], 10);
    assert_eq!(folder.manifest("more")["steps"], 60);

    folder.edit("s/sketch.rhai", "from:", "hidden: [32], from:");
    folder.run("check s").fails(&["s/sketch.rhai:4:", "the fit's network"]);
    folder.edit("s/sketch.rhai", "fits/start", "fits/none");
    folder.run("check s").fails(&["fits/none"]);
}

#[test]
fn load_refuses_a_fit_with_other_ranges_and_names_the_difference() {
    need!("vulkan");
    let options = "slices: 1, steps: 0, time: [0, 2], inputs: [\"gain\"]";
    let folder = teacher("vec4(uv, gain * time, 1)", options);
    let mut session = folder.live("");
    session.ask_all(&["learn 3", "save a"]);
    folder.edit("s/sketch.rhai", "[0, 2]", "[0, 5]");
    session.loaded();
    session.refuses("load a", "learned with `time: [0, 2]`, but the learner has `time: [0, 5]`");
    folder.write("s/sketch.rhai", folder.text("s/sketch.rhai").replace("[0, 5]", "[0, 2]").replace("max: 2", "max: 4"));
    session.loaded();
    session.refuses("load a", "`gain` from 0 to 2, but the learner has `gain` from 0 to 4");
}
