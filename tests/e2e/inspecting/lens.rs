//! `inspect`.

use super::*;

const LEFT: [u32; 2] = [60, 150];
const RIGHT: [u32; 2] = [340, 150];

#[test]
fn inspect_and_its_keys_change_only_what_the_window_shows() {
    need!("vulkan", "Xvfb", "xdotool");
    let desktop = Desktop::start();
    let shader = fragment("", "uv.x < 0.5 ? vec4(0.25, -0.5, 2, 0.75) : vec4(1, 0, 0, 1)");
    let (mut session, _folder) = in_window(drawn(&[("a.frag", &shader)]), &desktop);
    let views = [
        ("exposure -2", "minus minus", [16, 0, 128]),
        ("channel g", "c c", [0; 3]),
        ("channel a", "c c c c", [191; 3]),
        ("signed", "s", [159, 64, 255]),
    ];
    for (command, keys, colour) in views {
        session.ask(&format!("inspect {command}"));
        desktop.shows(&[(LEFT, colour)], 1);
        assert_eq!(session.probe("0 0"), [0.25, -0.5, 2.0, 0.75]);
        desktop.act("key 0");
        desktop.shows(&[(LEFT, [64, 0, 255])], 1);
        desktop.act(&format!("key {keys}"));
        desktop.shows(&[(LEFT, colour)], 1);
        session.settle();
        session.ask("inspect off");
    }

    session.ask("inspect zoom 4 0 3");
    desktop.shows(&[(RIGHT, [64, 0, 255])], 1);
    desktop.act("mousemove 330 150 mousemove 340 150 click 1");
    let click = session.wait(&["probe"]);
    assert_eq!([&click["x"], &click["y"]], [1, 3]);
    assert_eq!((session.ask("status")["inspect"]["zoom"].as_f64(), session.count("loaded")), (Some(4.0), 1));
    for (mistake, cause) in
        [("zoom 0", "1…1024"), ("zoom 2 8 0", "outside"), ("channel x", "channel"), ("exposure nan", "nan")]
    {
        session.refuses(&format!("inspect {mistake}"), cause);
    }
}

#[test]
fn passes_with_one_shader_have_their_own_names_in_the_timings() {
    need!("vulkan");
    let script = r#"let a = target("a"); let b = target("b");
        draw(a, #{ fragment: "t.frag", bind: #{ t: b.previous } }); draw(b, #{ fragment: "t.frag", bind: #{ t: a } });"#;
    let folder = Folder::sketch(script, &[("t.frag", &fragment("uniform sampler2D t;", "texture(t, uv)"))]);
    let mut session = folder.live("--size 8x8");
    let timings = session.ask_all(&["step 3", "status"])["timings"].clone();
    assert!(timings["t.frag → a"].is_number() && timings["t.frag → b"].is_number(), "{timings}");
}
