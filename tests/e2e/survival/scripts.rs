//! Scripts that run, nest or grow without end.

use crate::compiling::check;
use crate::support::*;

#[test]
fn runaway_scripts_end_with_an_error_at_their_line() {
    for (code, cause) in [
        ("forever(0)", "nest too deeply"),
        ("let a = [1]; loop { a += a; }", "memory"),
        ("let a = []; a.pad(1 << 40, 0)", "memory"),
        ("sleep(100)", "cannot use"),
    ] {
        check(&format!("fn forever(n) {{ forever(n + 1) }}\n{code};"), &[]).fails(&["s/sketch.rhai:", cause]);
    }
    let callback = "draw(target(\"out\"), #{ fragment: \"a.frag\", push: |f| {\n loop {} } });";
    check(callback, &[("a.frag", &fragment("", "vec4(1)"))]).fails(&["s/sketch.rhai:", "endless"]);
    check("\nloop {}", &[]).fails(&["s/sketch.rhai:2:", "endless"]);
    check("import \"sketch\" as me;", &[]).fails(&["s/sketch.rhai:1:", "cycle"]);
}

#[test]
fn runaway_callbacks_end_with_an_error_at_their_line() {
    for (code, cause) in [
        ("forever(0)", "nest too deeply"),
        ("let a = [1]; loop { a += a; }", "memory"),
        ("import \"sketch\" as me;", "cycle"),
    ] {
        let draw = format!("draw(target(\"out\"), #{{ fragment: \"a.frag\", push: |f| {{ {code} }} }});");
        let script = format!("fn forever(n) {{ forever(n + 1) }}\n{draw}");
        check(&script, &[("a.frag", &fragment("", "vec4(1)"))]).fails(&["s/sketch.rhai:2:", cause]);
    }
}

/// Both depths are past Rhai's defaults, which differ between debug and release builds.
#[test]
fn calls_and_expressions_nest_as_deep_in_any_build() {
    let (open, close) = ("(".repeat(50), ")".repeat(50));
    check(&format!("fn down(n) {{ if n > 0 {{ down(n - 1) }} }} down({open}100{close}); target(\"t\");"), &[]).ok();
}

#[test]
fn a_callback_that_fails_later_keeps_its_values_and_reports_once() {
    need!("vulkan");
    let script = "param(\"n\", 1, #{ integer: true });\ndraw(target(\"out\", #{ size: [2, 2] }), #{ fragment: \"a.frag\", push: |f| #{ a: 6 / f.params.n } });";
    let folder =
        Folder::sketch(script, &[("a.frag", &fragment("layout(push_constant) uniform P { float a; };", "vec4(a)"))]);
    let mut session = folder.live("");
    session.ask_all(&["set n 0", "step 5"]);
    assert_eq!((session.probe("0 0")[0], session.count("error")), (6.0, 1));
    session.ask("set n 2");
    assert_eq!(session.probe("0 0")[0], 3.0);
}

#[test]
fn no_single_operation_gets_around_the_budget() {
    let constants: String = (1..60).map(|n| format!("const A{n} = [A{0}, A{0}]; ", n - 1)).collect();
    let text = "let s = \"\"; s.pad(1 << 26, 'a');";
    let copies = format!("{text} let a = []; a.pad(100000, s);");
    for (code, cause) in [
        (format!("const A0 = \"a\" + 1; {constants}"), "memory"),
        (format!("{text} s.split(\"\");"), "memory"),
        (format!("{text} parse_json(s);"), "memory"),
        ("let b = \"a\".to_blob(); b.pad(1 << 40, 0);".into(), "memory"),
        (format!("{copies} let all = a.to_string(); target(\"t\");"), "memory"),
        (format!("{copies} #{{ a: a }}.to_json();"), "memory"),
        (format!("{copies} throw a;"), "aaaa"),
        ("let a = []; for n in 0..2000 { a = [a]; } #{ a: a }.to_json();".into(), "nest too deeply"),
    ] {
        check(&code, &[]).fails(&["s/sketch.rhai:1:", cause]);
    }
}

#[test]
fn callbacks_cannot_pile_up_memory_or_stall_every_frame() {
    need!("vulkan");
    let script = r#"param("mode", 0); let pile = []; let out = target("out", #{ size: [2, 2] });
        draw(out, #{ fragment: "a.frag", push: |f| {
            if f.params.mode == 1 { print("spinning"); loop {} }
            if f.params.mode == 2 { let s = "ab"; for n in 0..26 { s += s; } pile.push(s); }
            #{ a: f.params.mode + 5 }
        } });"#;
    let folder =
        Folder::sketch(script, &[("a.frag", &fragment("layout(push_constant) uniform P { float a; };", "vec4(a)"))]);
    let mut session = folder.live("");
    session.ask_all(&["pause", "set mode 1", "step 100"]);
    assert!(session.probe("0 0")[0] == 5.0 && session.count("error") == 1 && session.count("note") < 10);
    session.ask_all(&["set mode 3", "step 1"]);
    assert_eq!(session.probe("0 0")[0], 8.0);
    session.ask_all(&["reload", "set mode 2", "step 100"]);
    let last = session.events.iter().rfind(|event| event["event"] == "error").unwrap();
    assert!(last["message"].as_str().unwrap().contains("piled up"), "{last}");
    assert_eq!(session.probe("0 0")[0], 7.0);
}
