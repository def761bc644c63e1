//! Cameras that a script moves, orthographic views, and a view that is kept.

use super::*;

fn red_width(picture: &Array) -> usize {
    (0..16).filter(|&x| picture.pixel(x, 8) == RED).count()
}

fn quad_through(camera: &str) -> Folder {
    let draw = format!(
        r#"draw(out, #{{ mesh: quad(), camera: camera(#{{ {camera} }}), fragment: "flat.frag", push: #{{ tint: {RED:?} }} }});"#
    );
    scene(&draw, &[])
}

#[test]
fn an_orthographic_view_has_its_height_at_any_distance() {
    need!("vulkan");
    let folder = quad_through("eye: |f| [0, 0, 2 + f.time], orthographic: 4");
    assert_eq!([0, 30].map(|time| red_width(&folder.render(&format!("--time {time}")))), [8, 8]);
    folder.edit("s/sketch.rhai", "orthographic: 4", "fov: 90");
    assert_eq!([0, 2].map(|time| red_width(&folder.render(&format!("--time {time}")))), [8, 4]);
    folder.edit("s/sketch.rhai", "fov: 90", "fov: 90, orthographic: 4");
    folder.run("check s").fails(&["sketch.rhai:2:", "`fov`", "`orthographic`"]);
}

#[test]
fn each_option_of_a_camera_may_be_a_callback() {
    need!("vulkan");
    let options = "eye: |f| [f.time, 0, 4], at: |f| [f.time, 0, 0], up: |f| [0, 1, 0], orthographic: |f| 4, near: |f| 1, far: |f| 5 - f.time / 2";
    let folder = quad_through(options);
    let moved = folder.render("--time 1");
    assert_eq!([0, 7, 8].map(|x| moved.pixel(x, 8)), [RED, RED, BLACK]);
    assert_eq!(red_width(&folder.render("--time 2.5")), 0, "the quad is beyond `far`");
    folder.run("render s --time 9 --out a.png").fails(&["sketch.rhai:2:", "`far` must be beyond `near`"]);
    quad_through("eye: |f| 3").run("check s").fails(&["sketch.rhai:2:", "eye"]);
}

#[test]
fn keep_saves_an_orbited_view_for_every_command() {
    need!("vulkan", "Xvfb", "xdotool");
    let desktop = Desktop::start();
    let script = r#"draw(target("out", #{ format: "rgba32f" }), #{ fragment: "a.frag", camera: camera(), bind: #{ lamp: camera(#{ orbit: false }) } });"#;
    let shader = fragment("uniform P { vec3 eye; }; uniform Lamp { vec3 eye; } lamp;", "vec4(eye, lamp.eye.x)");
    let folder = Folder::sketch(script, &[("a.frag", &shader)]).with_env("DISPLAY", &desktop.display);
    let mut session = crate::window::windowed(&folder, "--size 200x100");
    desktop.window();
    eventually("the orbit", || {
        desktop.act("mousemove 100 50 mousedown 1 mousemove 140 50 mouseup 1");
        (session.probe("0 0")[0].abs() > 0.5).then_some(())
    });
    session.settle();
    session.ask("keep");
    let orbited = session.probe("0 0");
    assert_eq!(orbited[3], 0.0);
    assert_near(folder.render("--size 4x4").pixel(0, 0), &orbited, 1e-5);
    session.ask("reset all");
    assert_near(&session.probe("0 0"), &orbited, 1e-5);
    session.ask_all(&["unset", "keep"]);
    assert_near(folder.render("--size 4x4").pixel(0, 0), &[0.0, 0.0, 4.0, 0.0], 1e-5);
}
