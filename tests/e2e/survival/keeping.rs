//! Fits through saves, kills and full disks.

use crate::learning::wave;
use crate::support::*;

#[test]
fn undo_brings_back_a_fit_with_its_own_teachers_digest() {
    need!("vulkan");
    let folder = wave("slices: 2");
    let mut session = folder.live("");
    session.refuses("undo", "no fit has been replaced");
    session.ask_all(&["learn 30", "parameter 0", "save first"]);
    let picture = session.probe("9 9");
    let saved = |name: &str| ["json", "f16"].map(|ending| folder.read(&format!("s/fits/{name}/weights.{ending}")));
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
    let names = || folder.names_in("s/fits").into_iter();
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
    let before = names().count();
    let script =
        format!("trap '' XFSZ; ulimit -f 1; exec {} learn c.npz --backend cpu --steps 1 --out s/fits/full", pupil());
    Run::of(folder.program("sh").args(["-c", &script])).fails(&["s/fits/full", "cannot write"]);
    assert_eq!(names().count(), before);
}

#[test]
fn the_fits_of_a_killed_session_are_in_the_next_ones_folder() {
    need!("vulkan");
    let folder = wave("slices: 1, steps: 0").with_env("PUPIL_FAULTS", ".");
    let steps = |fit: &str| {
        let manifest = std::fs::read(folder.path(&format!("{fit}/weights.json"))).ok()?;
        serde_json::from_slice::<Value>(&manifest).unwrap()["steps"].as_u64()
    };
    let mut killed = folder.live("");
    killed.ask_all(&["pause", "learn 30", "save long", "reload", "learn 7"]);
    eventually("both fits in the cache", || {
        let rescue_folder = format!(".cache/rescue/{}", folder.names_in(".cache/rescue").pop()?);
        let found: Vec<_> =
            folder.names_in(&rescue_folder).iter().filter_map(|fit| steps(&format!("{rescue_folder}/{fit}"))).collect();
        (found.contains(&30) && found.contains(&7)).then_some(())
    });
    // A second session takes nothing from one that is still running, and a clean exit leaves no rescue files.
    folder.live("").ask("learn 2");
    assert_eq!((folder.names_in("s/fits"), folder.names_in(".cache/rescue").len()), (vec!["long".into()], 1));
    killed.process.kill().unwrap();
    assert_eq!(killed.end(), None);

    let mut panicking = folder.live("");
    assert!(panicking.events[0]["message"].as_str().unwrap().contains("step 7 is in s/fits/rescued-001"));
    panicking.ask_all(&["pause", "load rescued-001", "learn 4", "step 2"]);
    folder.write("panic", "");
    panicking.send("probe 0 0");
    assert_eq!(panicking.end(), Some(1));
    drop(folder.live(""));
    assert_eq!(folder.names_in("s/fits"), ["long", "rescued-001", "rescued-002"]);
    assert_eq!((steps("s/fits/rescued-002"), folder.names_in(".cache/rescue").len()), (Some(11), 0));
}

#[test]
fn sessions_that_save_at_once_each_get_a_number() {
    need!("vulkan");
    let folder = wave("slices: 1, steps: 0");
    let mut sessions = [folder.live(""), folder.live("")];
    (0..20).for_each(|_| sessions.iter_mut().for_each(|session| session.send("save")));
    sessions.iter_mut().for_each(|session| (0..20).for_each(|_| assert_eq!(session.wait(&["reply"])["ok"], true)));
    assert_eq!(folder.names_in("s/fits").len(), 40);
}

#[test]
fn undo_holds_each_fit_once_and_save_takes_no_other_learners() {
    need!("vulkan");
    let folder = wave("slices: 1, steps: 0, reset_on_reload: false");
    let mut session = folder.live("");
    session.ask_all(&["learn 3", "reset", "learn 4", "reload", "reload"]);
    session.refuses("load nothing", "there is no fit `nothing`");
    assert_eq!([(); 3].map(|()| session.ask("undo")["step"].as_u64().unwrap()), [4, 3, 4]);

    let other = "learn(source, #{ name: \"other\", hidden: [16], slices: 1, steps: 0 });";
    folder.write("s/sketch.rhai", folder.text("s/sketch.rhai") + other);
    session.loaded();
    session.ask_all(&["learn 2", "undo", "view other"]);
    assert!(session.ask("save")["text"].as_str().unwrap().contains("step 2 "));
}

#[test]
fn undo_has_the_last_checkpoint_of_a_fit_that_diverged() {
    need!("vulkan");
    let folder = wave("slices: 1, steps: 0, custom: \"own.glsl\"");
    let optimize = "float optimize(float weight, float gradient, inout vec2 moments, float rate, float step)";
    folder.write(
        "s/own.glsl",
        format!("{optimize} {{ return step > 12. ? 1e30 * (weight + 1.) : weight - rate * gradient; }}"),
    );
    let mut session = folder.live("");
    session.ask_all(&["learn 10", "save sound", "learn 20"]);
    session.refuses("save", "not finite");
    session.ask_all(&["undo", "save again"]);
    assert_eq!(folder.read("s/fits/sound/weights.f16"), folder.read("s/fits/again/weights.f16"));
}

#[test]
fn a_signal_costs_no_fit() {
    need!("vulkan", "kill");
    let folder = wave("slices: 1, steps: 0");
    let mut session = folder.live("");
    session.ask("learn 6");
    Run::of(folder.program("kill").args(["-s", "HUP", &session.process.id().to_string()])).ok();
    eventually("the session to end", || session.process.try_wait().unwrap());
    assert_eq!(session.end(), Some(0));
    assert!(folder.live("").events[0]["message"].as_str().unwrap().contains("step 6 is in s/fits/rescued-001"));
}
