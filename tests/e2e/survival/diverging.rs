//! Teachers whose values can ruin a fit.

use crate::learning::teacher;
use crate::support::*;

/// A gradient, with the red of one pixel at `red`.
fn hot_pixel(red: &str, options: &str) -> Folder {
    let colour = format!("vec4(ivec2(gl_FragCoord.xy) == ivec2(7, 5) ? {red} : uv.x, uv.y, 0.5, 1)");
    teacher(&colour, &format!("slices: 1, {options}"))
}

/// A session whose fit diverged under `set`, after it was saved as `sound`.
fn wrecked() -> (Folder, Session) {
    let folder = teacher("vec4(exp(80.0 * (gain - 1.0)) * vec3(uv, 0.5), 1)", "slices: 1");
    let mut session = folder.live("");
    session.ask_all(&["learn 100", "pause", "save sound", "set gain 2", "learn on"]);
    eventually("the fit to diverge", || (session.ask("status")["diverged"] == true).then_some(()));
    (folder, session)
}

#[test]
fn save_refuses_a_wreck_and_undo_has_the_sound_fit() {
    need!("vulkan");
    let (folder, mut session) = wrecked();
    assert_eq!(session.ask_all(&["set gain 1", "status"])["loss"], Value::Null);
    session.refuses("save wreck", "`undo` has");
    session.ask_all(&["undo", "save again"]);
    assert_eq!(folder.read("s/fits/sound/weights.f16"), folder.read("s/fits/again/weights.f16"));
    assert_eq!(session.ask_all(&["learn 5", "status"])["diverged"], false);
}

#[test]
fn a_fit_that_a_vast_teacher_ruins_without_diverging_is_a_wreck_too() {
    need!("vulkan");
    for (format, loss) in [("rgba16f", "l2"), ("rgba32f", "l2"), ("rgba32f", "l1"), ("rgba32f", "relative_l2")] {
        // GPUs round what is too large for an `rgba16f` target to infinity, and lavapipe clamps it.
        let ceiling = if format == "rgba16f" { "65504.0" } else { "1e30" };
        let colour = format!("vec4(min(exp(30.0 * (gain - 1.0)), {ceiling}) * vec3(uv, 1), 1)");
        let folder = teacher(&colour, &format!("slices: 2, steps: 0, hidden: [16], loss: \"{loss}\""));
        folder.edit("s/sketch.rhai", "rgba32f", format);
        let mut session = folder.live("");
        session.ask_all(&["learn 300", "save sound", "set gain 1.5", "learn 20", "set gain 2", "learn 20"]);
        assert!(session.warning().contains("65,504") || session.warning().contains("ruined"), "{format} {loss}");
        session.refuses("save wreck", "ruined");
        session.ask_all(&["set gain 1", "undo", "save again"]);
        assert_eq!(folder.read("s/fits/sound/weights.f16"), folder.read("s/fits/again/weights.f16"));
    }
}

#[test]
fn a_teacher_that_only_gets_brighter_ruins_nothing() {
    need!("vulkan");
    let folder = teacher("vec4(exp(7.0 * (gain - 1.0)) * vec3(uv, 1), 1)", "steps: 0, hidden: [16]");
    let mut session = folder.live("");
    session.ask_all(&["learn 100", "set gain 2", "learn 20", "save"]);
    assert_eq!(session.count("warning"), 0);
}

#[test]
fn a_diverged_fit_rests() {
    need!("vulkan");
    let (_folder, mut session) = wrecked();
    assert!(session.ask("learn on")["text"].as_str().unwrap().contains("has diverged"));
    session.falls_asleep();
    let before = ["step", "checkpoints"].map(|field| session.status(field));
    session.ask("step 20");
    assert_eq!(session.ask("learn 50")["completed"], false);
    assert_eq!(["step", "checkpoints"].map(|field| session.status(field)), before);
}

#[test]
fn one_vast_pixel_does_not_stop_the_relative_loss() {
    need!("vulkan");
    let folder = hot_pixel("1e20", "loss: \"relative_l2\", holdout: 0");
    let mut session = folder.live("");
    let counted = session.ask_all(&["pause", "learn 400"])["step"].as_f64().unwrap();
    assert_near(&session.probe("36 24 learned"), &session.probe("36 24 source"), 0.05);
    session.ask_all(&["save", "learn on"]);
    eventually("more updates", || (session.status("step") > counted).then_some(()));
    assert_eq!(session.ask("status")["diverged"], false);
}

#[test]
fn values_that_no_fit_can_follow_get_a_warning_that_says_what_to_change() {
    need!("vulkan");
    let warning = hot_pixel("1e4", "").live("").warning();
    assert!(warning.contains("1.0e4") && warning.contains("loss: \"relative_l2\""), "{warning}");

    let vast = teacher("vec4(1e5 + 1e5 * vec3(uv, 0.5), 1)", "slices: 1, loss: \"relative_l2\"");
    vast.run("learn s --out fit --steps 5").ok().says(&["65,504", "scale the teacher down"]);
    vast.run("capture s --out c.npz").ok();
    vast.run("learn c.npz --out from-capture --steps 5").ok().says(&["65,504"]);

    let suited = hot_pixel("1e4", "loss: \"relative_l2\"").run("learn s --out fit --steps 5").ok();
    assert!(!suited.stderr.contains("warning"), "{}", suited.stderr);
}
