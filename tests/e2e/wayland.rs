//! The window under headless Weston.

use crate::support::*;
use crate::window::windowed;

/// Black, red, green and yellow quarters, from the top left.
fn quarters() -> Folder {
    Folder::sketch(
        "draw(target(\"out\"), #{ fragment: \"a.frag\" });",
        &[(
            "a.frag",
            &fragment("layout(push_constant) uniform P { float time; };", "vec4(step(0.5, uv), 0, 1 + time)"),
        )],
    )
}

#[track_caller]
fn reaches(session: &mut Session, size: [u32; 2]) {
    eventually(&format!("the size {size:?}"), || (session.ask("status")["size"] == json!(size)).then_some(()));
}

#[test]
fn the_size_follows_the_compositor_and_a_stalled_one_blocks_nothing() {
    need!("vulkan", "weston", "wayland");
    let (weston, folder) = Weston::start(quarters(), "kiosk", 1);
    let mut session = windowed(&folder, "--size 100x100");
    reaches(&mut session, [320, 200]);
    session.ask_all(&["step 3", "play", "snap out.npy"]);
    assert_eq!((Array::parse(&folder.read("out.npy")).shape, session.count("warning")), (vec![200, 320, 4], 0));

    weston.signal("STOP");
    session.ask("step 20");
    folder.edit("s/a.frag", "uv), 0,", "uv), 1,");
    session.loaded();
    assert_eq!(session.probe("0 0")[2], 1.0);
    weston.signal("CONT");
    weston.shows(&folder, &[([0, 0], [0, 0, 255]), ([319, 199], [255; 3])]);
}

#[test]
fn a_covered_window_sleeps_and_plays_again_when_it_is_seen() {
    need!("vulkan", "weston", "wayland");
    let (weston, folder) = Weston::start(quarters(), "kiosk", 1);
    folder.write("cover/sketch.rhai", "target(\"out\");");
    let mut session = windowed(&folder, "");
    weston.shows(&folder, &[([319, 199], [255, 255, 0])]);
    let mut cover = Session::start(folder.command("cover --json"));
    cover.loaded();
    weston.shows(&folder, &[([319, 199], [0; 3])]);
    session.falls_asleep();
    folder.edit("s/a.frag", "uv), 0,", "uv), 1,");
    session.loaded();
    let frame = session.status("frame");
    drop(cover);
    weston.shows(&folder, &[([319, 199], [255; 3])]);
    eventually("the sketch to play", || (session.status("frame") > frame + 90.0).then_some(()));
}

#[test]
fn at_scale_2_each_pixel_is_the_displays_own_through_fast_resizes() {
    need!("vulkan", "weston", "wayland");
    let (weston, folder) = Weston::start(quarters(), "desktop", 2);
    let mut session = windowed(&folder, "--size 200x100");
    for n in 0..100 {
        session.ask_all(&[["fullscreen on", "fullscreen off"][n % 2], "step 1"]);
    }
    session.ask("fullscreen on");
    reaches(&mut session, [640, 400]);
    let around_the_centre = [([319, 199], [0; 3]), ([320, 199], [255, 0, 0]), ([319, 200], [0, 255, 0])];
    weston.shows(&folder, &around_the_centre);
    session.ask("snap a.png");
    assert_eq!((image::image_dimensions(folder.path("a.png")).unwrap(), session.count("error")), ((640, 400), 0));
}
