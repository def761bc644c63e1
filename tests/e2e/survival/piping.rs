//! Commands that a program writes all at once, and the exit status that it gets.

use crate::learning::wave;
use crate::support::*;

fn reply<'a>(events: &'a [Value], command: &str) -> &'a Value {
    events.iter().find(|event| event["command"] == command).unwrap()
}

#[test]
fn a_count_runs_in_full_for_a_queued_save_measure_or_snap() {
    need!("vulkan");
    let folder = wave("slices: 1");
    for waiting in ["save a\nquit", "measure\nreset", "snap a.png\nlearn off", "learn off\nsave b"] {
        let events = folder.pipe(&format!("reset\nlearn 300\n{waiting}\n")).ok().events();
        assert_eq!(reply(&events, "learn")["step"], 300, "{waiting}");
    }
    assert_eq!(folder.manifest("s/fits/a")["steps"], 300);
}

#[test]
fn a_failed_save_gives_status_1_and_the_fit_is_rescued() {
    need!("vulkan");
    let folder = wave("slices: 1, steps: 0");
    folder.write("s/fits/taken/notes.txt", "mine");
    folder.pipe("learn 30\nsave taken\nreset\nquit\n").fails(&["a `save` failed", "the fit of step 30"]);
    drop(folder.live(""));
    assert_eq!(folder.manifest("s/fits/rescued-001")["steps"], 30);
    folder.pipe("learn 20\nsave two words\n").fails(&["a `save` failed", "the fit of step 20"]);
}

#[test]
fn a_sketch_that_never_loads_gives_status_1() {
    need!("vulkan");
    let folder = wave("slices: 1");
    folder.edit("s/t.frag", "sin(", "sine(");
    folder.pipe("learn 30\nsave\n").fails(&["never loaded"]);
}

#[test]
fn save_takes_a_path_where_the_sketch_has_no_room_for_fits() {
    need!("vulkan");
    let folder = wave("slices: 1, steps: 0");
    let home = folder.path("home").display().to_string();
    let folder = folder.with_env("HOME", &home);
    // Permissions would not stop a test that runs as root.
    folder.write("s/fits", "not a folder");
    let mut session = folder.live("");
    session.ask("learn 8");
    session.refuses("save", "also takes a path");
    session.ask_all(&["save ~/mine", "load ~/mine"]);
    session.ask_all(&["save ./here", "save \"deep/down there\"", &format!("save {}", folder.path("whole").display())]);
    for fit in ["home/mine", "here", "deep/down there", "whole"] {
        assert_eq!(folder.manifest(fit)["steps"], 8);
    }
}

#[test]
fn pause_quit_or_a_save_ends_endless_steps() {
    need!("vulkan");
    let folder = wave("slices: 1, steps: 0");
    for ender in ["pause", "quit"] {
        let events = folder.pipe(&format!("step 100000000\n{ender}\n")).ok().events();
        assert_eq!(reply(&events, "step")["completed"], false);
    }
    assert_eq!(reply(&folder.pipe("step 40\nquit\n").ok().events(), "step")["completed"], true);

    let mut session = folder.live("");
    session.ask("pause");
    session.send("step 100000000");
    folder.edit("s/t.frag", "0.4", "0.3");
    assert_eq!(session.wait(&["reply"])["completed"], false);
}
