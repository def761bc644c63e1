//! The window's mouse and keys.

use super::*;

/// A session whose window has the keyboard.
fn windowed(folder: &Folder, desktop: &Desktop, options: &str) -> Session {
    let mut command = folder.command(&format!("s --json {options}"));
    command.env("DISPLAY", &desktop.display);
    let mut session = Session::start(command);
    session.loaded();
    desktop.window();
    session
}

#[test]
fn a_sketch_that_reads_the_keyboard_gets_the_shortcut_keys() {
    need!("vulkan", "Xvfb", "xdotool");
    let script = r#"
        let out = target("out", #{ size: [1, 1], format: "rgba32f" });
        draw(out, #{ fragment: "a.frag", bind: #{ keys: keyboard(), before: out.previous } });
    "#;
    let declarations = "layout(binding = 0) uniform sampler2D keys; layout(binding = 1) uniform sampler2D before;
        float key(int code, int row) { return texelFetch(keys, ivec2(code, row), 0).r; }";
    let colour = "vec4(key(37, 0), texture(before, uv).g + key(32, 1), key(32, 2), key(82, 2))";
    let folder = Folder::sketch(script, &[("a.frag", &fragment(declarations, colour))]);
    let desktop = Desktop::start();
    let mut session = windowed(&folder, &desktop, "--size 32x32");
    desktop.act("keydown Left key space");
    session.wait_for_pixel([1.0, 1.0, 1.0, 0.0]);
    desktop.act("keyup Left key space r");
    session.wait_for_pixel([0.0, 2.0, 0.0, 1.0]);
    assert_eq!(session.ask("status")["paused"], false);

    desktop.act("key ctrl+space");
    eventually("the pause", || (session.ask("status")["paused"] == true).then_some(()));
    // A tap while paused shows as a press in the next frame, and in that one only.
    desktop.act("key space");
    session.wait_for_pixel([0.0, 2.0, 1.0, 1.0]);
    session.ask("step 3");
    assert_eq!(session.probe("0 0"), [0.0, 3.0, 1.0, 1.0]);
}

#[test]
fn imouse_follows_drags_and_counts_each_click_once() {
    need!("vulkan", "Xvfb", "xdotool");
    let script = r#"
        let out = target("out", #{ size: [100, 100], format: "rgba32f" });
        draw(out, #{ fragment: "a.glsl", bind: #{ iChannel0: out.previous }, opaque: false });
    "#;
    let shader = "void mainImage(out vec4 colour, vec2 at) {
        colour = vec4(round(iMouse.xyz / 10.), texelFetch(iChannel0, ivec2(at), 0).a + float(iMouse.w > 0.));
    }";
    let folder = Folder::sketch(script, &[("a.glsl", shader)]);
    let desktop = Desktop::start();
    let mut session = windowed(&folder, &desktop, "--size 100x100");
    desktop.act("mousemove 20 10 mousedown 1 mousemove 50 70");
    session.wait_for_pixel([5.0, 3.0, 2.0, 1.0]);
    desktop.act("mouseup 1 mousemove 90 10");
    session.wait_for_pixel([5.0, 3.0, -2.0, 1.0]);
    desktop.act("click 1");
    session.wait_for_pixel([9.0, 9.0, -9.0, 2.0]);
}

#[test]
fn a_click_probes_source_and_learned_and_a_drag_does_not() {
    need!("vulkan", "Xvfb", "xdotool");
    let script = r#"
        let out = target("out", #{ size: [10, 10], format: "rgba32f" });
        draw(out, #{ fragment: "a.frag" });
        learn(out, #{ recipe: "classic", backend: "portable", iterations_per_frame: 0 });
    "#;
    let shader = fragment("", "vec4(floor(gl_FragCoord.xy), 0, 1)");
    let folder = Folder::sketch(script, &[("a.frag", &shader)]);
    let desktop = Desktop::start();
    let mut session = windowed(&folder, &desktop, "--size 100x100");
    session.ask_all(&["view source", "parameter 0"]);
    desktop.act("mousemove 15 15 mousedown 1 mousemove 55 55 mouseup 1 mousemove 35 75 click 1");
    let probed = session.wait(&["probe"]);
    assert_eq!((&probed["x"], &probed["y"], &probed["source"]), (&json!(3), &json!(7), &json!([3.0, 7.0, 0.0, 1.0])));
    assert_eq!(probed["learned"], session.ask("probe 3 7 learned")["rgba"]);
}
