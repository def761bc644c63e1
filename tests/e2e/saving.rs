//! Saves as editors make them, and what survives a reload.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use crate::support::*;

const SCRIPT: &str = r#"draw(target("out", #{ size: [4, 4], format: "rgba32f" }), #{ fragment: "a.frag" });"#;

fn red(level: u32) -> String {
    fragment("", &format!("vec4({level}, 0, 0, 1)"))
}

fn running() -> (Folder, Session) {
    let folder = Folder::sketch(SCRIPT, &[("a.frag", &red(1))]);
    let session = folder.live("");
    (folder, session)
}

/// Waits until the picture has `level`, and then until nothing more happens.
fn wait_for_level(session: &mut Session, level: u32) {
    eventually("the last save", || (session.probe("0 0")[0] == f64::from(level)).then_some(()));
    session.settle();
    assert_eq!((session.probe("0 0")[0], &session.ask("status")["error"]), (level.into(), &Value::Null));
}

#[test]
fn each_of_vims_saves_loads_once() {
    need!("vulkan");
    let (folder, mut session) = running();
    for level in 2..=4 {
        fs::rename(folder.path("s/a.frag"), folder.path("s/a.frag~")).unwrap();
        folder.write("s/a.frag", red(level));
        fs::remove_file(folder.path("s/a.frag~")).unwrap();
        assert_eq!(session.loaded(), u64::from(level));
    }
    wait_for_level(&mut session, 4);
    assert_eq!((session.count("loaded"), session.count("error")), (4, 0));
}

#[test]
fn litter_reads_and_output_load_nothing() {
    need!("vulkan");
    let folder = Folder::sketch(&format!("{SCRIPT}\n"), &[("a.frag", &red(1))]);
    #[cfg(unix)]
    folder.link("s/.#sketch.rhai", "someone@host.1234");
    let mut session = folder.live("--learn");
    session.ask_all(&["learn off", "reset", "learn 3"]);
    ["s/.a.frag.swp", "s/4913", "s/a.frag~", "s/README.md"].iter().for_each(|name| folder.write(name, "junk"));
    fs::remove_file(folder.path("s/4913")).unwrap();
    assert!(!folder.read("s/a.frag").is_empty() && !folder.read("s/sketch.rhai").is_empty());
    session.ask_all(&["save", "snap s/shot.png"]);
    session.settle();
    assert_eq!((session.count("loaded"), session.count("error"), session.status("step")), (1, 0, 3.0));
}

#[test]
fn a_save_through_a_temporary_name_loads_once() {
    need!("vulkan");
    let (folder, mut session) = running();
    folder.write("s/a.frag.tmp", red(2));
    fs::rename(folder.path("s/a.frag"), folder.path("s/a.frag.old")).unwrap();
    fs::rename(folder.path("s/a.frag.tmp"), folder.path("s/a.frag")).unwrap();
    wait_for_level(&mut session, 2);
    assert_eq!((session.count("loaded"), session.count("error")), (2, 0));
}

#[test]
fn after_a_half_written_file_the_final_text_wins() {
    need!("vulkan");
    let (folder, mut session) = running();
    for (start, level) in [("", 2), ("#version 460\nvoid ma", 3)] {
        folder.write("s/a.frag", start);
        sleep(Duration::from_millis(20));
        folder.write("s/a.frag", red(level));
        wait_for_level(&mut session, level);
    }
}

#[test]
fn the_last_of_two_saves_wins_even_during_a_slow_load() {
    need!("vulkan");
    let (folder, mut session) = running();
    folder.write("s/a.frag", red(2));
    sleep(Duration::from_millis(50));
    folder.write("s/a.frag", red(3));
    wait_for_level(&mut session, 3);

    folder.write("s/b.frag", red(4));
    folder.write("s/sketch.rhai", format!("let n = 0; while n < 700000 {{ n += 1; }}\n{SCRIPT}"));
    sleep(Duration::from_millis(60));
    folder.write("s/sketch.rhai", SCRIPT.replace("a.frag", "b.frag"));
    wait_for_level(&mut session, 4);
}

#[test]
fn the_old_sketch_runs_while_a_file_or_the_folder_is_gone() {
    need!("vulkan");
    let (folder, mut session) = running();
    fs::remove_file(folder.path("s/a.frag")).unwrap();
    assert!(session.failed()["message"].as_str().unwrap().contains("not found"));
    assert_eq!(session.probe("0 0")[0], 1.0);
    folder.write("s/a.frag", red(2));
    wait_for_level(&mut session, 2);

    fs::remove_dir_all(folder.path("s")).unwrap();
    session.failed();
    assert_eq!(session.probe("0 0")[0], 2.0);
    folder.write("s/a.frag", red(3));
    folder.write("s/sketch.rhai", SCRIPT);
    wait_for_level(&mut session, 3);
    folder.write("s/a.frag", red(4));
    wait_for_level(&mut session, 4);
}

#[cfg(unix)]
#[test]
fn everything_that_the_sketch_read_is_watched() {
    need!("vulkan");
    let script = r#"import "lib/outer" as lib;
        draw(target("out", #{ size: [4, 4] }), #{ fragment: "a.frag", mesh: mesh("m.obj"), push: |f| #{ d: lib::value() } });"#;
    let declarations = "#include \"inc/one.glsl\"\n#include <far.glsl>\n#include \"link.glsl\"\nlayout(push_constant) uniform P { float d; };";
    let folder = Folder::sketch(
        script,
        &[
            ("a.frag", &fragment(declarations, "vec4(A + B + C + d, 0, 0, 1)")),
            ("inc/one.glsl", "#include \"two.glsl\""),
            ("inc/two.glsl", "#define A 1"),
            ("real/linked.glsl", "#define C 1"),
            ("lib/outer.rhai", "import \"inner\" as inner; fn value() { inner::value() }"),
            ("lib/inner.rhai", "fn value() { 1 }"),
            ("m.obj", "v -1 -1 0\nv 9 -1 0\nv -1 9 0\nf 1 2 3"),
        ],
    );
    folder.write("library/far.glsl", "#define B 1");
    folder.link("s/link.glsl", "real/linked.glsl");
    let mut session = folder.live("-I library");
    for (name, sum) in
        ["s/inc/two.glsl", "library/far.glsl", "s/real/linked.glsl", "s/lib/inner.rhai"].into_iter().zip(5..)
    {
        folder.edit(name, "1", "2");
        session.loaded();
        assert_eq!(session.probe("0 0")[0], f64::from(sum), "{name}");
    }
    folder.edit("s/m.obj", "9", "0");
    session.loaded();
    assert_eq!(session.probe("0 0")[0], 0.0);
}

#[test]
fn a_missing_file_is_noticed_when_it_appears() {
    need!("vulkan");
    let (folder, mut session) = running();
    folder.write("s/sketch.rhai", SCRIPT.replace("a.frag", "new/deep/b.frag"));
    session.failed();
    folder.write("s/new/deep/b.frag", red(2));
    wait_for_level(&mut session, 2);
}

#[test]
fn bad_saves_keep_the_picture_and_the_fit_and_a_good_one_resets_it() {
    need!("vulkan");
    let folder = Folder::sketch(SCRIPT, &[("a.frag", &red(1))]);
    let mut session = folder.live("--learn");
    session.ask_all(&["learn off", "reset", "learn 20", "parameter 0"]);
    let learned = session.probe("1 1 learned");
    folder.write("s/a.frag", fragment("", "oops"));
    assert_eq!(session.failed()["line"], 5);
    // This one fails only in its trial frame.
    folder.write("s/a.frag", fragment("layout(push_constant) uniform P { int n; };", "vec4(n)"));
    session.failed();
    assert_eq!((session.probe("0 0 out")[0], session.probe("1 1 learned")), (1.0, learned.clone()));
    assert_eq!((session.status("generation"), session.status("step")), (1.0, 20.0));

    folder.write("s/a.frag", red(1));
    assert_eq!(session.loaded(), 2);
    let status = session.ask("status");
    assert_eq!((&status["step"], &status["error"], &status["learning"]), (&json!(0), &Value::Null, &json!(false)));
    assert_ne!(session.probe("1 1 learned"), learned);
}

#[test]
fn a_session_that_starts_broken_waits_to_be_mended() {
    need!("vulkan");
    let folder = Folder::sketch("draw(", &[("a.frag", &red(1))]);
    let mut session = Session::start(folder.command("s --headless --json"));
    session.failed();
    session.refuses("probe 0 0", "no sketch is running");
    folder.write("s/sketch.rhai", SCRIPT);
    assert_eq!(session.loaded(), 1);
}

#[test]
fn the_clock_the_view_and_set_values_survive_a_reload() {
    need!("vulkan");
    let script =
        format!("param(\"gain\", 1);\n{SCRIPT}\nlet other = target(\"other\", #{{ size: [2, 2] }}); show(other);");
    let folder = Folder::sketch(
        &script,
        &[("a.frag", &fragment("layout(push_constant) uniform P { float gain, time; };", "vec4(gain, time, 0, 1)"))],
    );
    let mut session = folder.live("");
    session.ask_all(&["pause", "time 7", "set gain 3", "view out"]);
    folder.edit("s/a.frag", "0, 1)", "5, 1)");
    session.loaded();
    assert_eq!(session.probe("0 0"), [3.0, 7.0, 5.0, 1.0]);
    assert_eq!(session.ask("status")["paused"], true);
}

#[test]
fn contents_survive_a_reload_while_name_and_description_do() {
    need!("vulkan");
    let script = r#"let total = target("total", #{ size: [2, 2], format: "rgba32f" });
        draw(total, #{ fragment: "a.frag", bind: #{ before: total.previous } });
        dispatch(#{ shader: "count.comp", grid: 1, bind: #{ counts: buffer("counts", #{ len: 1, dtype: "u32" }) } });"#;
    let folder = Folder::sketch(
        script,
        &[
            ("a.frag", &fragment("uniform sampler2D before;", "texture(before, uv) + 1.0")),
            ("count.comp", "layout(local_size_x = 1) in; buffer B { uint counts[]; }; void main() { counts[0]++; }"),
        ],
    );
    let mut session = folder.live("");
    let both = |session: &mut Session| [session.probe("0 0 total")[0], session.probe("0 0 counts")[0]];
    session.ask_all(&["pause", "reset all", "step 4"]);
    assert_eq!((both(&mut session), session.status("frame")), ([5.0, 5.0], 4.0));
    session.ask_all(&["reload", "reset", "step"]);
    assert_eq!(both(&mut session), [6.0, 6.0]);
    folder.edit("s/sketch.rhai", "len: 1", "len: 2");
    session.loaded();
    assert_eq!(both(&mut session), [6.0, 1.0]);
    session.ask("reset all");
    assert_eq!((both(&mut session), session.status("time")), ([1.0, 1.0], 0.0));
}
