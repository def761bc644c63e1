//! The directives of the Shadertoy extension for VS Code.

use super::*;
use crate::support::{Desktop, Run, eventually, project};

#[test]
fn shaders_are_channels_in_any_folder_and_a_cycle_reads_the_last_frame() {
    need!("vulkan");
    let fetch = |channel: usize| format!("texelFetch(iChannel{channel}, ivec2(U), 0)");
    let head = "#iChannel7 'file://passes/b.glsl'\n/*\n#iChannel0 \"gone.png\"\n*/";
    let folder = lone(&toy(head, &format!("O = {}; O.g = iChannelResolution[7].x;", fetch(7))));
    folder.write(
        "passes/b.glsl",
        toy("#include \"inputs.glsl\"", &format!("O = {} + {}; O.r += 1.;", fetch(0), fetch(1))),
    );
    folder.write("passes/inputs.glsl", "#iChannel0 \"file://../a.glsl\"\n#iChannel1 \"c.glsl\"");
    folder.write("passes/c.glsl", toy("#iChannel0 \"self\"", &format!("O.b = {}.b + 1.;", fetch(0))));
    assert_eq!(picture(&folder, "--frames 3").pixel(0, 0), [3.0, 4.0, 6.0, 1.0]);
    folder.run("pack a.glsl --out s").ok();
    assert_eq!(folder.render("--size 4x3 --frames 3").pixel(0, 0), [3.0, 4.0, 6.0, 1.0]);
}

#[test]
fn a_channel_has_its_filters_wrap_and_type() {
    need!("vulkan");
    let head = "#iChannel0 \"p.webp\"\n#iChannel0::WrapMode \"Mirror\"\n#iChannel0::MinFilter \"Nearest\"
        #iChannel1 \"file://sky_{}.png\"\n#iChannel1::Type \"CubeMap\"\n#iChannel1::WrapMode \"Loop\"";
    let body = "O.rgb = vec3(textureLod(iChannel0, vec2(1.5, 0), 0.).r, textureLod(iChannel0, vec2(1.55, 0), 1.).r, 255. * texture(iChannel1, vec3(0, -1, 0)).r);";
    let folder = lone(&toy(head, body));
    image::RgbaImage::from_raw(2, 1, [RED, BLUE].concat()).unwrap().save(folder.path("p.webp")).unwrap();
    folder.run("check a.glsl").fails(&["a.glsl:4:1", "six files", "posx negx"]);
    for (face, level) in ["px", "nx", "py", "ny", "pz", "nz"].into_iter().zip(1..) {
        folder.write(&format!("sky_{face}.png"), png(1, &[[level; 4]]));
    }
    assert_near(picture(&folder, "").pixel(0, 0), &[0.5, 1.0, 4.0, 1.0], 0.01);
    folder.run("check a.glsl").ok().says(&["a.glsl:6:1: warning: `#iChannel1` is left out: `Loop`", "`Mirror`"]);
    folder.edit("a.glsl", "p.webp", "https://example.invalid/p.png");
    folder.run("check a.glsl").fails(&["a.glsl:1:1", "downloads nothing"]);
}

#[test]
fn a_sound_in_any_format_can_be_named_in_a_shader() {
    need!("vulkan", "ffmpeg");
    let folder = lone(&toy("#iChannel0 \"file://a.flac\"\nuniform sampler2D song; // a.FLAC", ""));
    folder.edit(
        "a.glsl",
        "{\n\n",
        "{ O.r = texelFetch(iChannel0, ivec2(256, 1), 0).r; O.g = texelFetch(song, ivec2(256, 1), 0).r;",
    );
    folder.copy_in(&project("tests/cases/wav-short-riff-size/a.wav"), "a.wav");
    Run::of(folder.program("ffmpeg").args(["-i", "a.wav", "a.flac"])).ok();
    folder.write("a.FLAC", folder.read("a.flac"));
    assert_near(&picture(&folder, "--time 0.08").pixel(0, 0)[..2], &[0.753; 2], 0.01);
}

#[test]
fn custom_uniforms_are_params_with_ranges() {
    need!("vulkan");
    let head = "#iUniform float gain = 1 in { 0.0, 5.0 } step 0.2 // a slider\n#iUniform color3 tint = color3(0.5)
        #iUniform ivec2 cell in { ivec2(2, 3), ivec2(8, 9) }\n#ifndef SHADER_TOY\n#error\n#endif";
    let folder =
        lone(&toy(head, "O.rgb = gain * tint + vec3(cell, iViewMatrix[3][3] + iMouseButton.x + float(iGlobalFrame));"));
    assert_eq!(picture(&folder, "--set gain=2 --frames 2").pixel(0, 0), [3.0, 4.0, 3.0, 1.0]);
    assert_eq!(folder.run("check a.glsl").ok().stderr, "");
    folder.run("check a.glsl --set gain=6").fails(&["at most 5"]);
    folder.edit("a.glsl", "color3(0.5)", "color3(0.5, 1)");
    folder.run("check a.glsl").fails(&["a.glsl:2:1: error: `#iUniform`: a color3 takes 3 numbers, not 2"]);
}

#[test]
fn a_custom_uniform_holds_in_every_pass_whatever_its_name() {
    need!("vulkan");
    let head = "#iUniform float time = 0.25\n#iUniform ivec2 cell = ivec2(2, 3)\n#iChannel0 \"b.glsl\"";
    let folder = lone(&toy(head, "O = texelFetch(iChannel0, ivec2(U), 0); O.r += time;"));
    let textures = "uniform sampler2D picture; // p.png\nuniform sampler2D unused; // was clip.gif";
    folder.write("b.glsl", toy(textures, "O.rgb = vec3(time, cell.y, texture(picture, U).r);"));
    folder.write("p.png", png(1, &[RED]));
    assert_eq!(picture(&folder, "--time 9").pixel(0, 0), [0.5, 3.0, 1.0, 1.0]);
    folder.edit("b.glsl", "uniform sampler2D picture", "#iUniform float time = 2\nuniform sampler2D picture");
    folder.run("check a.glsl").ok().says(&["`time` has another value elsewhere", "b.glsl:3:1: warning", "clip.gif"]);
}

#[test]
fn a_vertex_shader_is_webgls_and_strict_compatibility_passes_over_main() {
    need!("vulkan");
    let head =
        "#iVertex \"file://v.glsl\"\n#StrictCompatibility\n#iFirstPersonControls\nin vec2 corner;\nvoid main() {}";
    let folder = lone(&toy(head, "O.rg = corner;"));
    let vertex = "#version 300 es\nprecision highp float;\nout vec2 corner;
        void main() { corner = vec2(gl_VertexID & 1, gl_VertexID >> 1); gl_Position = vec4(corner - 1. + iTime, -0.5, 1); }";
    folder.write("v.glsl", vertex);
    let found = folder.array("render a.glsl --size 4x4 --time 1");
    assert_eq!([found.pixel(3, 1), found.pixel(3, 2)], [[0.75, 0.25, 0.0, 1.0], [0.0, 0.0, 0.0, 1.0]]);
    folder.run("check a.glsl").ok().says(&["a.glsl:3:1: warning: `#iFirstPersonControls` is left out"]);
}

#[test]
fn the_keyboard_has_its_functions_and_names() {
    need!("vulkan", "Xvfb", "xdotool");
    let desktop = Desktop::start();
    let body = "O = vec4(isKeyDown(Key_LeftArrow), isKeyToggled(Key_A), texelFetch(iChannel0, ivec2(U), 0).ba);
        O.ba += vec2(isKeyPressed(Key_A), isKeyReleased(Key_LeftArrow));";
    let script = r#"let a = target("a"); draw(a, #{ fragment: "a.glsl", bind: #{ iChannel0: a.previous } });"#;
    let folder = Folder::sketch(script, &[("a.glsl", &toy("#iKeyboard", body))]).with_env("DISPLAY", &desktop.display);
    let mut session = crate::window::windowed(&folder, "--size 32x32");
    desktop.window();
    for (keys, wanted) in [("keydown Left key a", [1.0, 1.0, 1.0, 0.0]), ("keyup Left", [0.0, 1.0, 1.0, 1.0])] {
        desktop.act(keys);
        eventually(keys, || (session.probe("0 0") == wanted).then_some(()));
    }
}
