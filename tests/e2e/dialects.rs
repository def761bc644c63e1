//! Shaders written for Shadertoy, glslViewer and WebGL, alone and in sketches.

#[path = "dialects/directives.rs"]
mod directives;
#[path = "dialects/hosts.rs"]
mod hosts;
#[path = "dialects/importing.rs"]
mod importing;

use crate::support::{Array, Folder, Session, assert_near};

/// A Shadertoy shader whose `mainImage(O, U)` has `body`.
fn toy(declarations: &str, body: &str) -> String {
    format!("{declarations}\nvoid mainImage(out vec4 O, in vec2 U) {{\n{body}\n}}\n")
}

fn lone(source: &str) -> Folder {
    let folder = Folder::new();
    folder.write("a.glsl", source);
    folder
}

#[track_caller]
fn picture(folder: &Folder, options: &str) -> Array {
    folder.array(&format!("render a.glsl --size 4x3 {options}"))
}

/// Rows of pixels, top first.
fn png(width: u32, pixels: &[[u8; 4]]) -> Vec<u8> {
    let picture = image::RgbaImage::from_raw(width, pixels.len() as u32 / width, pixels.concat()).unwrap();
    let mut bytes = std::io::Cursor::new(Vec::new());
    picture.write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

const RED: [u8; 4] = [255, 0, 0, 255];
const BLUE: [u8; 4] = [0, 0, 255, 255];

#[test]
fn shadertoy_is_upright_with_true_derivatives_and_no_alpha() {
    need!("vulkan");
    let folder = lone(&toy("", "O = vec4(U.y, gl_FragCoord.y - U.x, 1.0-dFdy(U.y) * 3.0, 0.25);"));
    let found = picture(&folder, "");
    assert_eq!(found.pixel(0, 0), [2.5, 2.0, -2.0, 1.0]);
    assert_eq!(found.pixel(3, 2), [0.5, -3.0, -2.0, 1.0]);

    folder.write("a.glsl", toy("", "O = vec4(0.5);"));
    folder.run("render a.glsl --size 4x3 --out a.png").ok();
    let grey = image::open(folder.path("a.png")).unwrap().into_rgba8()[(0, 0)].0;
    assert!([[127, 127, 127, 255], [128, 128, 128, 255]].contains(&grey), "{grey:?}");
}

#[test]
fn every_shadertoy_uniform_has_its_value() {
    need!("vulkan");
    let values = "iResolution, vec3(iTime, iTimeDelta, iFrame), vec3(iFrameRate, iSampleRate / 100., iChannelTime[3]), \
                  vec3(iMouse.x + iMouse.w, iDate.x, iDate.w - 36600.), iChannelResolution[1], iChannelResolution[2], \
                  vec3(iGlobalTime, HW_PERFORMANCE, 0)";
    let folder = lone(&toy("#iChannel1 \"file://p.png\"", &format!("O.rgb = vec3[]({values})[int(U.x)];")));
    folder.write("p.png", png(1, &[RED, BLUE]));
    let found = folder.array("render a.glsl --size 7x1 --time 2 --fps 4 --frames 3");
    let found: Vec<&[f64]> = (0..7).map(|x| &found.pixel(x, 0)[..3]).collect();
    let wanted =
        [[7., 1., 1.], [2.5, 0.25, 2.], [4., 441., 2.5], [0., 2025., 2.5], [1., 2., 1.], [0.; 3], [2.5, 1., 0.]];
    assert_eq!(found, wanted);
}

#[test]
fn variables_start_at_zero_each_time() {
    need!("vulkan");
    let declarations =
        "float total; struct S { float n[2]; };\nvoid add(out float x, out S s) { x += 1.; s.n[1] += x; }";
    let body = "float a; a += .5; O += a;
        for (int round; round < 3 + iFrame; round++) {
            float b, c = 1., list[2]; S own, given;
            for (float i; i++ < 2.;) b += c;
            own.n[0] += 1.; list[1] += 1.;
            add(a, given);
            total += b + own.n[0] + list[1];
            O.b += a + given.n[1];
        }
        O.g += total;";
    assert_eq!(picture(&lone(&toy(declarations, body)), "").pixel(1, 1), [0.5, 12.5, 6.5, 1.0]);
}

#[test]
fn divisions_by_zero_come_out_as_in_a_browser() {
    need!("vulkan");
    let folder = lone(&toy(
        "float edge(float x, float k) { return clamp(x / k, 0., 1.); }",
        "O.rg = smoothstep(2., 2., U); O.b = smoothstep(0., 1., U.x) + 2. * edge(U.x - 2., 0.0); vec2 none = vec2(0); O.r += clamp(dot(U, normalize(none)), 0., 1.);",
    ));
    let found = picture(&folder, "");
    assert_eq!([found.pixel(0, 0), found.pixel(3, 2)], [[0.0, 1.0, 0.5, 1.0], [1.0, 0.0, 3.0, 1.0]]);
}

#[test]
fn names_that_vulkan_has_taken_are_free() {
    need!("vulkan");
    let declarations = "precision mediump float;
        struct patch { float sample; };
        float fma(float a, float b, float c) { return a + b + c; }
        lowp float pick(sampler2D sampler, highp float input) { return input; }
        float textureCube(float x) { return -x; }";
    let body = "float sampler = 1., buffer = 2., shared[1], filter = 4.; shared[0] = 3.;
        O.rgb = vec3(fma(sampler, buffer, shared[0]), patch(filter).sample, textureCube(pick(iChannel0, 5.)));";
    assert_eq!(picture(&lone(&toy(declarations, body)), "").pixel(0, 0), [6.0, 4.0, -5.0, 1.0]);
}

#[test]
fn webgl_shaders_run_and_their_uniforms_are_params() {
    need!("vulkan");
    let folder = lone(
        "#extension GL_OES_standard_derivatives : require
        #ifdef GL_ES
        precision mediump float;
        #endif
        uniform vec2 u_resolution, u_mouse;
        uniform float u_time, filter;
        uniform vec2 shift = vec2(0.25, -1.0);
        uniform bool lit;
        uniform mat2 unset;
        const int COUNT = 2;
        uniform float list[COUNT];
        uniform sampler2D texture; // p.png
        uniform vec2 textureResolution;
        varying vec2 v_texcoord;
        float round(float x) { return x + 100.0; }
        void main() {
            gl_FragColor.r += texture2D(texture, v_texcoord).r + textureResolution.y + unset[0][0] + list[1];
            gl_FragColor.g = round(u_time) + u_resolution.x + u_mouse.y;
            gl_FragData[0].b = shift.x + shift.y + filter + float(lit);
        }",
    );
    folder.write("p.png", png(1, &[RED, BLUE, BLUE]));
    let found = picture(&folder, "--time 2");
    assert_near(found.pixel(0, 0), &[4.0, 106.0, -0.75, 1.0], 0.01);
    assert_near(found.pixel(0, 2), &[3.0, 106.0, -0.75, 1.0], 0.01);
    assert_eq!(picture(&folder, "--set filter=8 --set shift=1,2 --set lit=true").pixel(0, 0)[2], 12.0);
    folder.run("check a.glsl --set u_time=1").fails(&["no param `u_time`", "`filter`, `shift`, `lit`"]);
}

#[test]
fn the_dialect_is_told_from_the_code_unless_the_script_names_it() {
    need!("vulkan");
    let body = "out vec4 c;\nvoid main() { c = vec4(gl_FragCoord.y); }";
    let cases = [
        ("#version 460", "", 0.5),
        ("// gl_FragColor, mainImage", "", 0.5),
        ("#version 330\nlayout(push_constant) uniform P { float time; };", "", 0.5),
        ("#version 300 es\nprecision highp float;", "", 2.5),
        ("#version 450\nuniform float u_time;", "", 2.5),
        ("#version 330", "", 2.5),
        ("#version 330", "dialect: \"vulkan\"", 0.5),
        ("#version 460", "dialect: \"webgl\"", 2.5),
    ];
    let mut script = String::new();
    let folder = Folder::new();
    for (n, (head, option, _)) in cases.iter().enumerate() {
        folder.write(&format!("s/{n}.frag"), format!("{head}\n{body}"));
        script += &format!("draw(target(\"t{n}\", #{{ size: [1, 3] }}), #{{ fragment: \"{n}.frag\", {option} }});\n");
    }
    folder.write("s/sketch.rhai", &script);
    let mut session = folder.live("");
    for (n, (head, option, top)) in cases.iter().enumerate() {
        assert_eq!(session.probe(&format!("0 0 t{n}")), [*top; 4], "{head} {option}");
    }
    drop(session);
    folder.edit("s/sketch.rhai", "webgl", "shadertoy");
    folder.run("check s").fails(&["7.frag:1:1", "must define `void mainImage("]);
    folder.edit("s/sketch.rhai", "shadertoy", "webgpu");
    folder.run("check s").fails(&["sketch.rhai:8:", "`vulkan`, `shadertoy`, `webgl`"]);
}

#[test]
fn errors_keep_the_users_lines_and_names() {
    let folder = lone(&toy("#include \"lib/one.glsl\"", "O = vec4(one());")).without_driver();
    folder.write("far/lib/one.glsl", "/* a\n b */\n#include \"two.glsl\"\nfloat one() { return two(); }");
    folder.write("far/lib/two.glsl", "#define ADD(a, b) \\\n (a + b)\nfloat two() {\n  return ADD(1.,\n 1.);\n}\n");
    folder.run("check a.glsl").fails(&["a.glsl:1:", "one.glsl"]);
    folder.run("check a.glsl -I far").ok();
    let breakages = [
        ("a.glsl", "#include", "float x = oops;\n#include", "a.glsl:1:11: error: `oops`"),
        ("a.glsl", "vec4(one())", "vec4(filter)", "a.glsl:3:10: error: `filter`: undeclared"),
        ("far/lib/one.glsl", "two()", "oops", "one.glsl:4:22: error: `oops`"),
        ("far/lib/two.glsl", "\n}\n", "\n  oops = 1;\n}\n", "two.glsl:6:3: error: `oops`"),
        ("a.glsl", "#include", "\n#iChannel0 \"gone.png\"\n#include", "a.glsl:2:1: error: gone.png: file not found"),
    ];
    for (file, good, bad, message) in breakages {
        let before = folder.read(file);
        folder.edit(file, good, bad);
        folder.run("check a.glsl -I far").fails(&[message]);
        folder.write(file, before);
    }
}

#[test]
fn a_shader_cut_off_anywhere_gets_an_error_and_no_panic() {
    let source = "uniform float a[2], b = 1.; varying vec2 v; struct S { int n; } s;\n\
                  void f(out S o[2]) { for (int i;;) { float x, y[2]; } } void main() { gl_FragData[0] = vec4(b); }";
    let folder = Folder::new().without_driver();
    for end in (8..source.len()).step_by(13) {
        folder.write("a.glsl", format!("uniform float first; void main();\n{}", &source[..end]));
        folder.run("check a.glsl").fails(&["a.glsl:"]);
    }
}

#[test]
fn a_lone_shader_can_have_feedback_the_keyboard_and_empty_channels() {
    need!("vulkan");
    let body = "O = texelFetch(iChannel0, ivec2(U), 0);
        O.r += U.y; O.g = float(textureSize(iChannel1, 0).x); O.b = texture(iChannel2, U).a + texture(iChannel2, U).r;";
    let folder = lone(&toy("#iChannel0 \"self\"\n#iChannel1 \"keyboard\"", body));
    let found = picture(&folder, "--frames 3");
    assert_eq!([found.pixel(0, 0), found.pixel(0, 2)], [[7.5, 256.0, 1.0, 1.0], [1.5, 256.0, 1.0, 1.0]]);
    folder.run("check a.glsl").ok().says(&["a.glsl:5:", "warning: nothing is bound to `iChannel2`"]);
    folder
        .run("check a.glsl --learn")
        .ok()
        .says(&["\na.glsl:1:1: warning: this pass reads `state`", "cannot follow feedback"]);
}

#[test]
fn glslviewers_buffers_are_passes() {
    need!("vulkan");
    let folder = lone(
        "uniform sampler2D u_buffer0; // 2x6
        uniform sampler2D u_doubleBuffer0;
        uniform vec2 u_resolution;
        void main() {
            vec4 kept = texelFetch(u_doubleBuffer0, ivec2(gl_FragCoord.xy), 0);
        #if defined(BUFFER_0)
            gl_FragColor = vec4(u_resolution, gl_FragCoord.y, 0.5);
        #elif defined(DOUBLE_BUFFER_0)
            gl_FragColor = kept + texelFetch(u_buffer0, ivec2(0, gl_FragCoord.y), 0);
        #else
            gl_FragColor = kept.yzwx;
        #endif
        }",
    );
    assert_eq!(picture(&folder, "--frames 4").pixel(0, 0), [24.0, 10.0, 2.0, 1.0]);
    folder.run("pack a.glsl --out s").ok();
    assert_eq!(folder.render("--size 4x3 --frames 4").pixel(0, 0), [24.0, 10.0, 2.0, 1.0]);
}

#[test]
fn dialects_and_vulkan_passes_see_each_others_pictures_upright() {
    need!("vulkan");
    let script = r#"
        let a = target("a"); let b = target("b"); let c = target("c");
        draw(a, #{ fragment: "a.frag" });
        draw(b, #{ fragment: "b.glsl", bind: #{ iChannel0: a }, push: |f| #{ gain: 2 } });
        draw(c, #{ fragment: "c.frag", bind: #{ source: b } });"#;
    let first =
        crate::support::fragment("layout(push_constant) uniform P { float time; };", "vec4(gl_FragCoord.y + time)");
    let second = toy(
        "uniform float gain;",
        "O = vec4(texelFetch(iChannel0, ivec2(U), 0).r, texelFetch(iChannel0, ivec2(0), 0).r, U.y, gain);",
    );
    let third = crate::support::fragment("uniform sampler2D source;", "texelFetch(source, ivec2(gl_FragCoord.xy), 0)");
    let folder = Folder::sketch(script, &[("a.frag", &first), ("b.glsl", &second), ("c.frag", &third)]);
    assert_eq!(folder.render("--size 2x3 --frames 2 --fps 1").pixel(0, 0), [1.5, 3.5, 2.5, 2.0]);
    folder.run("check s --set gain=1").fails(&["no param `gain`"]);
}

#[test]
fn shapes_are_checked() {
    let shader = crate::support::fragment("uniform samplerCube sky;", "texture(sky, vec3(1))");
    let folder = Folder::sketch("", &[("a.frag", &shader)]).without_driver();
    folder.write("s/p.png", png(1, &[RED, BLUE]));
    folder.write("s/q.png", png(1, &[RED]));
    for (sky, message) in [
        (r#"image("p.png")"#, "is a samplerCube, so `p.png` needs `shape: \"cube\"`"),
        (r#"image("p.png", #{ shape: "cube" })"#, "six squares, one under another, and 1×2 is not"),
        (r#"image(["p.png", "q.png"])"#, "files of one size"),
        ("image([])", "files of one size"),
        (r#"target("sky", #{ shape: "cube" })"#, "needs a fixed `size`"),
    ] {
        folder.write(
            "s/sketch.rhai",
            format!(r#"draw(target("t"), #{{ fragment: "a.frag", bind: #{{ sky: {sky} }} }});"#),
        );
        folder.run("check s").fails(&["sketch.rhai:1:", message]);
    }
}

#[test]
fn a_loop_is_learned_and_its_export_runs_as_a_single_file() {
    need!("vulkan");
    // Blue is far out of range, alpha is 0, and `iFrame` is named: none of that may spoil the fit.
    let folder = lone(&toy("", "O = vec4(iTime / 4., U.y / iResolution.y, 500. + float(min(iFrame, 0)), 0.);"));
    let learned = folder.run("learn a.glsl --loop 4 --size 16x16 --steps 300 --backend cpu --out fit --json").ok();
    let done = learned.events().pop().unwrap();
    assert!(done["holdout_mse"].as_f64().unwrap() < 1e-3, "{done}");
    folder.run("export fit --format shadertoy --out toy.glsl").ok();
    let found = folder.array("render toy.glsl --size 16x16 --time 3");
    assert_near(found.pixel(8, 1), &[0.75, 14.5 / 16.0, 1.0, 1.0], 0.06);

    let mut session = Session::start(folder.command("a.glsl --headless --json --size 16x16 --loop 4"));
    session.loaded();
    session.ask_all(&["learn", "parameter 0.5", "learn 30"]);
    let renders = session.status("teacher_renders");
    session.ask_all(&["step 3", "learn 30"]);
    assert_eq!((session.status("teacher_renders"), session.count("warning")), (renders, 0));
}
