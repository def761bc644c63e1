//! NaN and infinity, and `clear`.

use super::*;

/// `first` writes `VALUE` into its pixel (2, 1) while `bad` is set, and `out` adds that up over the frames.
fn spoiling(value: &str) -> Folder {
    let script = r#"param("bad", false);
        let first = target("first", #{ size: [8, 4] });
        let out = target("out", #{ size: first });
        draw(first, #{ fragment: "first.frag" });
        draw(out, #{ fragment: "sum.frag", bind: #{ first: first, before: out.previous } });"#;
    let first = fragment(
        "uniform P { bool bad; };",
        &format!("vec4(bad && ivec2(gl_FragCoord) == ivec2(2, 1) ? {value} : 0.0)"),
    );
    let at = "ivec2(gl_FragCoord), 0";
    let sum =
        fragment("uniform sampler2D first, before;", &format!("texelFetch(first, {at}) + texelFetch(before, {at})"));
    Folder::sketch(script, &[("first.frag", &first), ("sum.frag", &sum)])
}

const NAN: &str = "uintBitsToFloat(0x7fc00000u)";

#[test]
fn the_first_pass_with_a_nan_is_named_once_and_clear_mends_the_feedback() {
    need!("vulkan");
    let folder = spoiling(NAN);
    let mut session = folder.live("");
    session.ask_all(&["pause", "set bad true", "step 2", "probe 2 1"]);
    let message = session.warning();
    assert!(message.contains("`first.frag` is the first pass to write NaN") && message.contains("(2, 1)"), "{message}");
    session.ask_all(&["set bad false", "step 30"]);
    assert_eq!(session.ask("probe 2 1")["rgba"][0], json!(null));

    let time = session.status("time");
    session.ask("clear first");
    assert_eq!(session.ask("probe 2 1")["rgba"][0], json!(null));
    session.ask_all(&["clear", "step"]);
    assert_eq!(session.probe("2 1"), [0.0; 4]);
    assert!(session.status("time") > time);
    session.refuses("clear nothing", "nothing");
}

#[test]
fn it_is_said_once_and_a_render_says_it_too() {
    need!("vulkan");
    let folder = spoiling("uintBitsToFloat(0x7f800000u)");
    let mut session = folder.live("--set bad=true");
    session.wait_for_message("infinity");
    session.ask_all(&["step 30", "probe 2 1", "status"]);
    assert_eq!(session.count("warning"), 1);
    let run = folder.run("render s --set bad=true --frames 3 --out a.png").ok().says(&["sketch.rhai:4:", "infinity"]);
    assert_eq!(run.stderr.matches("is the first pass").count(), 1);
    assert!(!folder.run("render s --out a.png").ok().stderr.contains("warning"));
}

#[test]
fn the_window_marks_nan_and_infinity_until_told_not_to() {
    need!("vulkan", "Xvfb", "xdotool");
    let desktop = Desktop::start();
    let shader =
        fragment("", &format!("vec4(0, uv.x < 0.3 ? {NAN} : uv.x > 0.7 ? -uintBitsToFloat(0x7f800000u) : 1.0, 0, 1)"));
    let (mut session, _folder) = in_window(drawn(&[("a.frag", &shader)]), &desktop);
    shows_stripes(&desktop, [40, 100], [[255, 0, 255], [128, 0, 128]]);
    shows_stripes(&desktop, [360, 100], [[255, 255, 0], [255, 153, 0]]);
    desktop.shows(&[([200, 100], [0, 255, 0])], 0);
    session.wait_for_message("NaN and infinity");
    desktop.act("key n");
    desktop.shows(&[([40, 100], [0; 3]), ([48, 100], [0; 3])], 0);
}
