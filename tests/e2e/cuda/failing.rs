//! Kernels that fault or take too long. Every loop here ends by itself within seconds.

use super::{INDICES, painter, with_compiled, with_kernel};
use crate::support::*;

const SCRIPT: &str = r#"param("trouble", 0, #{ integer: true });
let source = target("source", #{ size: [64, 36], format: "rgba32f" });
dispatch(#{ shader: "k.cu", time_limit: 0.5, bind: #{ out: source } });
learn(source);"#;

const SLEEP: &str = "for (int step = 0; step < 2000; step++) __nanosleep(1000000);";
const STOPPED: &str = "was stopped after 0.5 s";

/// With `trouble` at 1, its kernel takes two seconds.
fn troubled() -> Folder {
    let statements = format!("if (trouble == 1 && x + y == 0) {{ {SLEEP} }}");
    with_kernel(SCRIPT, &painter(", int trouble", &statements, "{0.25f, float(x) / width, 0.75f, 1}"))
}

/// A paused session whose fit has 500 updates, and that fit's weights.
fn trained(folder: &Folder) -> (Session, Vec<u8>) {
    let mut session = folder.live("--cuda");
    session.ask_all(&["pause", "learn off", "reset", "learn 500", "save before"]);
    (session, folder.read("s/fits/before/weights.f16"))
}

#[track_caller]
fn assert_blames_the_kernel(error: &Value, cause: &str) {
    assert!(error["message"].as_str().unwrap().contains(cause) && error["line"] == 3, "{error}");
}

#[test]
fn a_save_that_does_not_compile_or_takes_too_long_keeps_the_old_sketch_and_its_fit() {
    need!("cuda");
    let folder = troubled();
    let good = folder.text("s/k.cu");
    let (mut session, weights) = trained(&folder);
    folder.edit("s/k.cu", "0.25f", "oops");
    assert_eq!(session.failed()["line"], 6);
    folder.write("s/k.cu", good.replace("trouble == 1", "trouble == 0"));
    assert_blames_the_kernel(&session.failed(), STOPPED);
    // The old kernel runs again, in a new process.
    session.ask("set trouble -1");
    assert_eq!(session.probe("32 0 source"), [0.25, 0.5, 0.75, 1.0]);
    session.ask("save after");
    assert!(folder.read("s/fits/after/weights.f16") == weights && session.status("generation") == 1.0);
    folder.write("s/k.cu", good.replace("0.25f", "0.125f"));
    assert_eq!(session.loaded(), 2);
    assert_eq!(session.probe("32 0 source")[0], 0.125);
}

#[test]
fn a_later_failure_is_told_once_and_teaches_the_fit_nothing() {
    need!("cuda");
    let folder = troubled();
    let (mut session, weights) = trained(&folder);
    for count in 1..=2 {
        session.ask("set trouble 1");
        assert_blames_the_kernel(&session.wait(&["error"]), STOPPED);
        session.refuses("probe 0 0 source", STOPPED);
        assert_eq!(session.ask("learn 100")["completed"], false);
        assert!(session.ask("status")["error"].as_str().unwrap().contains(STOPPED));
        assert_eq!(session.count("error"), count);
        session.ask("set trouble 0");
        assert_eq!(session.probe("0 0 source"), [0.25, 0.0, 0.75, 1.0]);
    }
    session.ask("save after");
    assert!(folder.read("s/fits/after/weights.f16") == weights);

    // Here only the samples fail, at a parameter that is not on the screen.
    folder.write("s/k.cu", painter(", float parameter", &format!("if (parameter > 0.5f && x + y == 0) {SLEEP}"), "{}"));
    assert_eq!(session.loaded(), 2);
    session.ask("learn on");
    assert_blames_the_kernel(&session.wait(&["error"]), STOPPED);
    folder.edit("s/k.cu", SLEEP, "x = 0;");
    assert_eq!(session.loaded(), 3);
    assert_eq!(session.ask("learn 100")["completed"], true);
}

#[test]
fn a_command_with_no_session_ends_with_the_error() {
    need!("cuda");
    let folder = troubled();
    folder.run("render s --cuda --set trouble=1 --out a.png").fails(&["sketch.rhai:3:1", STOPPED]);
    folder.run("learn s --cuda --set trouble=1 --out fit").fails(&["sketch.rhai:3:1", STOPPED]);
    // A first launch is isolated, whatever the script says.
    folder.edit("s/sketch.rhai", "time_limit", "isolate: false, time_limit");
    folder.run("check s --cuda --coverage --set trouble=1").fails(&[STOPPED]);
    assert!(!folder.path("a.png").exists() && folder.names_in("fit").is_empty());
    folder.edit("s/sketch.rhai", "0.5", "30");
    folder.run("render s --cuda --set trouble=1 --target source --out a.png").ok();
}

#[test]
fn a_kernel_that_nothing_shows_is_tried_at_the_load_too() {
    need!("cuda");
    let folder = Folder::starter("blur");
    let mut session = folder.live("--cuda");
    folder.write("s/k.cu", format!("__global__ void k(float* out) {{ {SLEEP} *out = 1; }}"));
    let unseen = r#"dispatch(#{ shader: "k.cu", time_limit: 0.5, bind: #{ out: buffer("unseen", #{ len: 1 }) } });"#;
    folder.write("s/sketch.rhai", folder.text("s/sketch.rhai") + unseen);
    assert!(session.failed()["message"].to_string().contains("`k.cu`: it was stopped"));
}

/// It uses no image, since some cards cannot draw after a fault.
#[test]
fn a_fault_is_reported_and_the_next_save_works() {
    need!("cuda", "cuda faults");
    let kernel = |statements: &str| format!("__global__ void k(float* out) {{\n{statements} }}");
    let script = "\n\ndispatch(#{ shader: \"k.cu\", block: 1, bind: #{ out: buffer(\"out\", #{ len: 1 }) } });";
    let folder = with_kernel(script, &kernel("*out = 0;"));
    let mut session = folder.live("--cuda");
    let faults = [
        ("*(volatile int*)8 = 1;", "illegal memory access"),
        ("assert(*out < 0);", "assert"),
        ("__trap();", "faulted"),
    ];
    for ((fault, cause), value) in faults.into_iter().zip(1..) {
        folder.write("s/k.cu", kernel(&format!("{fault} *out = -1;")));
        assert_blames_the_kernel(&session.failed(), cause);
        folder.write("s/k.cu", kernel(&format!("*out = {value};")));
        session.loaded();
        assert_eq!(session.probe("0 0 out")[0], f64::from(value));
    }
}

#[test]
fn the_cuda_process_is_replaced_when_killed_and_ends_with_the_session() {
    need!("cuda", "pgrep");
    let folder = troubled().with_env("PUPIL_FAULTS", ".");
    let (mut session, _) = trained(&folder);
    session.kill_children("--cuda-process");
    session.ask("set trouble -1");
    assert_eq!(session.probe("0 0 source")[0], 0.25);

    folder.write("device-lost", "");
    session.ask("set trouble -2");
    assert!(session.warning().contains("rebuilt, with the fit of step 500"));
    assert_eq!(session.probe("0 0 source")[0], 0.25);

    let last = session.children("--cuda-process");
    assert_eq!(session.count("error"), 0);
    session.process.kill().unwrap();
    session.end();
    last.into_iter().for_each(wait_for_exit);
}

#[test]
fn what_only_the_driver_knows_is_an_error_at_its_place() {
    need!("cuda", "python");
    let heavy = "__global__ void heavy(unsigned* out, int n) {
        __shared__ unsigned own[10000];
        unsigned a[120];
        for (int i = 0; i < 120; i++) a[i] = out[i];
        for (int r = 0; r < n; r++) for (int i = 0; i < 120; i++) a[i] = a[i] * a[(i + 37) % 120] + own[a[i] % 10000]++;
        for (int i = 0; i < 120; i++) out[i] = a[i];
    }";
    let folder = with_compiled(&format!("{INDICES}{}", heavy.replace("for (int i", "_Pragma(\"unroll\") for (int i")));
    let render = |options: &str| {
        let script = format!(
            "let out = buffer(\"out\", #{{ len: 120, dtype: \"u32\" }});\ndispatch(#{{ args: [out, 1],\n{options} }});"
        );
        folder.write("s/sketch.rhai", script);
        folder.run("render s --cuda --target out --out a.npy")
    };
    render(r#"block: 1024, shader: "k.cubin", entry: "heavy""#).fails(&["sketch.rhai:3:1:", "registers each"]);
    let most = devices().split_once(" sm_").unwrap().1.split(' ').nth(2).unwrap();
    render(&format!(r#"shared_bytes: {most}, shader: "k.cubin", entry: "heavy""#))
        .fails(&["sketch.rhai:3:1:", "own 40000 bytes"]);
    let ptx = folder.text("s/k.ptx");
    let line = ptx.lines().position(|line| line.contains("mad.lo")).unwrap() + 1;
    folder.write("s/k.ptx", ptx.replacen("mad.lo", "sad.oops", 1));
    render(r#"shader: "k.ptx", entry: "line""#).fails(&[&format!("k.ptx:{line}:2: error")]);

    let other = if cuda_architecture() == Some("75") { "90" } else { "75" };
    folder.python(&[project("tests/runners/cuda_files.py").to_str().unwrap(), "s/k.cu", other]);
    render(r#"shader: "k.cubin", entry: "line""#).fails(&["sketch.rhai:3:1:", "no code for this GPU", "-arch=sm_"]);
}
