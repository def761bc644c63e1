//! Fits that nobody saved, and fits that a slip would overwrite or leave behind.

use crate::learning::wave;
use crate::support::*;

#[test]
fn quit_says_where_a_long_unsaved_fit_can_be_had() {
    need!("vulkan");
    let folder = wave("slices: 1, steps: 0, hidden: [16]");
    let quit = |commands: &str| folder.pipe(&format!("{commands}\nquit\n")).ok().events().pop().unwrap();
    let reply = quit("learn 1000\nmeasure");
    assert!(reply["text"].as_str().unwrap().contains("7 days"), "{reply}");
    assert_eq!(folder.live("").ask_all(&[&format!("load {}", reply["unsaved"][0]), "status"])["step"], 1000);
    for commands in ["learn 20\nmeasure", "learn 1000\nsave"] {
        assert_eq!(quit(commands)["unsaved"], json!([]));
    }
    assert!(quit("learn 1100\nsave\nreset\nlearn 1000\nmeasure\nreset")["text"].to_string().contains("step 1000 "));
    folder.pipe("learn 1000\n").ok().says(&["the fit of step 1000 was not saved", ".cache/unsaved/s-"]);
}

#[test]
fn ctrl_c_during_learn_saves_the_fit_so_far() {
    need!("vulkan", "tmux");
    let folder = wave("slices: 1");
    let terminal = Terminal::start(&folder);
    terminal.enter(&format!("{} learn s --out fit --steps 9000000 --json > events; echo status $?", pupil()));
    eventually("some updates", || {
        let screen = terminal.screen();
        (screen.contains("/9000000") && !screen.contains(" 0/9000000")).then_some(())
    });
    terminal.press(&["C-c"]);
    terminal.shows("status 1");
    let done: Value = serde_json::from_str(&folder.text("events")).unwrap();
    assert!(done["completed"] == false && (1..9_000_000).contains(&done["steps"].as_u64().unwrap()), "{done}");
    assert_eq!(folder.manifest("fit")["steps"], done["steps"]);
}

#[test]
fn a_signal_that_comes_twice_at_once_counts_as_one() {
    need!("vulkan", "sh");
    let folder = wave("slices: 1, steps: 0");
    let mut session = folder.live("");
    session.ask("learn 6");
    let twice = format!("kill -s HUP {0}; kill -s TERM {0}", session.process.id());
    Run::of(folder.program("sh").args(["-c", &twice]));
    eventually("the session to end", || session.process.try_wait().unwrap());
    assert_eq!(session.end(), Some(0));
}

#[cfg(unix)]
#[test]
fn a_killed_sketch_is_rescued_through_a_link_and_after_a_rename() {
    need!("vulkan");
    let folder = wave("slices: 1, steps: 0");
    let kill_after = |updates: u32| {
        let mut session = folder.live("");
        session.ask_all(&["pause", &format!("learn {updates}")]);
        eventually("the fit in the cache", || {
            let held = folder.names_in(".cache/rescue").pop()?;
            folder.path(&format!(".cache/rescue/{held}/001")).exists().then_some(())
        });
        session.process.kill().unwrap();
        assert_eq!(session.end(), None);
    };
    kill_after(5);
    folder.link("link", "s");
    folder.run("link --headless").ok();
    assert_eq!(folder.manifest("s/fits/rescued-001")["steps"], 5);

    kill_after(6);
    std::fs::rename(folder.path("s"), folder.path("renamed")).unwrap();
    // Another sketch takes its place, and is opened first.
    folder.write("s/sketch.rhai", "target(\"out\");");
    folder.run("s --headless").ok();
    folder.run("renamed --headless").ok();
    assert_eq!(folder.manifest("renamed/fits/rescued-002")["steps"], 6);
}

#[test]
fn export_and_capture_overwrite_nothing_but_their_own_kind() {
    let folder = wave("").without_driver();
    folder.copy_in(&project("tests/fixtures/schema1"), "fit");
    for precious in ["fit/weights.f16", "fit/weights.json", "s/t.frag"] {
        let before = folder.read(precious);
        folder.run(&format!("export fit --format glsl --out {precious}")).fails(&[precious, "never overwritten"]);
        folder.run(&format!("capture s --out {precious}")).fails(&[precious, "never overwritten"]);
        assert_eq!(folder.read(precious), before);
    }
    for format in ["glsl", "shadertoy", "safetensors", "glsl"] {
        folder.run(&format!("export fit --format {format} --out exported")).ok();
    }
    folder.write("exported", folder.text("exported").replace('\n', "\r\n"));
    folder.run("export fit --format glsl --out exported").ok();
    folder.write("exported", folder.text("exported") + "vec3 mine(vec2 xy) { return learned(xy, 0.0); }");
    folder.run("export fit --format glsl --out exported").fails(&["never overwritten"]);
}

#[test]
fn pack_names_the_fits_that_stay_behind_and_a_flag_takes_them() {
    let folder = wave("").without_driver();
    folder.copy_in(&project("tests/fixtures/schema1"), "s/fits/best");
    folder.run("pack s --out light").ok().says(&["stay behind: `best`", "--fits"]);
    assert!(!folder.path("light/fits").exists());
    assert!(!folder.run("pack s --out whole --fits").ok().stdout.contains("stay behind"));
    assert_eq!(folder.read("whole/fits/best/weights.f16"), folder.read("s/fits/best/weights.f16"));
}
