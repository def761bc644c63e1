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
fn wait_for_size(session: &mut Session, size: [u32; 2]) {
    eventually(&format!("the size {size:?}"), || (session.ask("status")["size"] == json!(size)).then_some(()));
}

#[test]
fn the_size_follows_the_compositor_and_a_stalled_one_blocks_nothing() {
    need!("vulkan", "weston", "wayland");
    let (weston, folder) = Weston::start(quarters(), "desktop", 1);
    let mut session = windowed(&folder, "--size 100x100 --fullscreen");
    wait_for_size(&mut session, [320, 200]);
    session.ask_all(&["step 3", "play", "snap out.npy"]);
    assert_eq!((Array::parse(&folder.read("out.npy")).shape, session.count("warning")), (vec![200, 320, 4], 0));

    // To a client, a stopped compositor looks the same as a hidden window.
    weston.signal("STOP");
    session.falls_asleep();
    session.ask_all(&["step 20", "play"]);
    folder.edit("s/a.frag", "uv), 0,", "uv), 1,");
    session.loaded();
    assert_eq!(session.probe("0 0")[2], 1.0);
    let frame = session.status("frame");
    weston.signal("CONT");
    weston.shows(&folder, &[([0, 0], [0, 0, 255]), ([319, 199], [255; 3])]);
    eventually("the sketch to play", || (session.status("frame") > frame + 90.0).then_some(()));
}

#[test]
fn a_window_that_is_never_shown_sleeps_and_a_lost_compositor_costs_no_fit() {
    need!("vulkan", "weston", "wayland");
    // With no seat, this shell shows no window.
    let (weston, folder) = Weston::start(quarters(), "kiosk", 1);
    let mut session = windowed(&folder, "--learn --size 100x100");
    wait_for_size(&mut session, [320, 200]);
    let step = session.ask("learn 5")["step"].clone();
    session.falls_asleep();
    drop(weston);
    assert_eq!(session.end(), Some(1));
    let news = folder.live("").events[0]["message"].to_string();
    assert!(news.contains(&format!("step {step} is in s/fits/rescued-001")), "{news}");
}

#[test]
fn at_scale_2_each_pixel_is_the_displays_own_through_fast_resizes() {
    need!("vulkan", "weston", "wayland");
    let (weston, folder) = Weston::start(quarters(), "desktop", 2);
    let mut session = windowed(&folder, "--size 200x100 --fullscreen");
    let around_the_centre = [([319, 199], [0; 3]), ([320, 199], [255, 0, 0]), ([319, 200], [0, 255, 0])];
    // Weston 10 can crash if a window changes state before it is first shown.
    weston.shows(&folder, &around_the_centre);
    for n in 0..100 {
        session.ask_all(&[["fullscreen on", "fullscreen off"][n % 2], "step 1"]);
    }
    session.ask("fullscreen on");
    wait_for_size(&mut session, [640, 400]);
    weston.shows(&folder, &around_the_centre);
    session.ask("snap a.png");
    assert_eq!((image::image_dimensions(folder.path("a.png")).unwrap(), session.count("error")), ((640, 400), 0));
}
