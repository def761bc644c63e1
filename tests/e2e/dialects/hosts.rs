//! What browsers, glslViewer and GLSL Sandbox give a shader beyond its language.

use super::*;
use crate::support::{Desktop, eventually};

/// Draws each shader into a target of its own, and gives the bottom left pixel of each.
fn pixels(shaders: &[String]) -> Vec<Vec<f64>> {
    let draw = |n: usize| {
        format!("draw(target(\"t{n}\", #{{ size: [2, 1], format: \"rgba32f\" }}), #{{ fragment: \"{n}.frag\" }});")
    };
    let folder = Folder::sketch(&(0..shaders.len()).map(draw).collect::<String>(), &[]);
    shaders.iter().enumerate().for_each(|(n, shader)| folder.write(&format!("s/{n}.frag"), shader));
    folder.write("s/macros.glsl", MACROS);
    let mut session = folder.live("");
    (0..shaders.len()).map(|n| session.probe(&format!("0 0 t{n}"))).collect()
}

/// `macros()` gives the version, and whether the shader is told that it is in a browser and in glslViewer.
const MACROS: &str = "vec3 macros() {\n vec3 found = vec3(__VERSION__, 0, 0);
    #if defined(GL_ES) && defined(GL_FRAGMENT_PRECISION_HIGH) && !defined(VULKAN)\n found.y = 1.0;\n#endif
    #if defined(GLSLVIEWER) && defined(MODEL_VERTEX_TEXCOORD)\n found.z = 1.0;\n#endif\n return found; }";

#[test]
fn each_dialect_has_the_macros_of_its_host_in_includes_too() {
    need!("vulkan");
    let include = "#include \"macros.glsl\"";
    let old = "void main() { gl_FragColor = vec4(macros(), 1); }";
    let new = "out vec4 c; void main() { c = vec4(macros(), 1); }";
    let cases = [
        (toy(include, "O.rgb = macros();"), [300.0, 1.0, 0.0]),
        (format!("{include}\n{old}"), [100.0, 1.0, 1.0]),
        (format!("#version 300 es\n{include}\n{new}"), [300.0, 1.0, 1.0]),
        (format!("#version 330\n{include}\n{new}"), [330.0, 0.0, 1.0]),
        (format!("#version 450\n{include}\n{new}"), [450.0, 0.0, 0.0]),
        (
            format!("#ifndef GL_OES_standard_derivatives\n#error no browser\n#endif\n{include}\n{old}"),
            [100.0, 1.0, 1.0],
        ),
        (format!("#ifdef GL_ARB_gpu_shader5\n#error no browser\n#endif\n{include}\n{old}"), [100.0, 1.0, 1.0]),
        (format!("#ifdef GL_ES\n{include}\n{old}\n#endif"), [100.0, 1.0, 1.0]),
        (format!("#define GLSLVIEWER 2\n{include}\n{old}"), [100.0, 1.0, 1.0]),
    ];
    for (found, (shader, wanted)) in pixels(&cases.clone().map(|(shader, _)| shader)).iter().zip(cases) {
        assert_eq!(found[..3], wanted, "{shader}");
    }
}

#[test]
fn main_image_may_be_a_macro_and_an_extensions_name_is_free() {
    need!("vulkan");
    let shader =
        "float max3(float a, float b, float c) { return a + b + c; }\n#define mainImage(O, U) O.r += max3(U.x, 1., 2.)";
    assert_eq!(pixels(&[shader.into()]), [[3.5, 0.0, 0.0, 1.0]]);
}

#[test]
fn every_kind_of_index_is_clamped() {
    need!("vulkan");
    let declarations = "const float TABLE[3] = float[](1., 2., 3.); struct S { vec2 pair[2]; };";
    let body = "int low = int(U.x) - 5, high = 9 + int(U.x); S s; mat2 m = mat2(4, 5, 6, 7);
        s.pair[high][low] = 8.;
        O.rgb = vec3(TABLE[low] + 10. * TABLE[uint(low)], m[high][low] + 10. * (U * vec2(2, 4))[high], s.pair[1].x);";
    assert_eq!(pixels(&[toy(declarations, body)]), [[31.0, 26.0, 8.0, 1.0]]);
}

#[test]
fn the_uniforms_of_glslviewer_and_sandbox_have_their_values_until_they_are_set() {
    need!("vulkan");
    let folder = lone(
        "uniform vec3 u_camera, u_lightColor; uniform vec2 mouse, surfaceSize; uniform int u_play; uniform bool u_resolutionChange;
        uniform float u_cameraDistance, u_cameraExposure, u_iblLuminance, u_sceneFps, u_light, u_cameraFov = 7.0;
        uniform mat3 u_view2d; uniform mat4 u_inverseViewMatrix, u_modelViewProjectionMatrix;
        void main() { gl_FragColor.rgb = vec3[](
            u_camera + u_lightColor, vec3(u_play, u_resolutionChange, u_sceneFps), vec3(mouse.y, surfaceSize),
            vec3(u_cameraDistance, u_iblLuminance / u_cameraExposure / 1e4, u_cameraFov + u_light),
            vec3(u_view2d[1][1], u_inverseViewMatrix[3].z, u_modelViewProjectionMatrix[2][2]))[int(gl_FragCoord.x)]; }",
    );
    let rows = |options: &str| {
        let found = folder.array(&format!("render a.glsl --size 5x2 --fps 10 {options}"));
        (0..5).flat_map(|x| found.pixel(x, 0)[..3].to_vec()).collect::<Vec<_>>()
    };
    assert_near(&rows(""), &[1., 1., 3., 1., 1., 10., 0.5, 2.5, 1., 2., 3., 7., 1., 2., 1.], 0.01);
    assert_near(&rows("--frames 2 --set u_camera=4,5,6 --set u_play=0")[..5], &[5., 6., 7., 0., 0.], 0.01);
    // With another type, the name is the shader's own.
    assert_eq!(folder.run("check a.glsl").ok().says(&["`u_light`"]).stderr.matches("warning").count(), 1);

    let mut session = Session::start(folder.command("a.glsl --headless --json --size 5x2"));
    session.loaded();
    session.ask("pause");
    assert_eq!(session.probe("1 0")[0], 0.0);
}

#[test]
fn only_a_uniform_that_is_used_and_never_set_is_warned_of() {
    let shader = "uniform float unset, unused, uncalled, shadowed, pushed, declared, initial = 1.0;\nuniform mat2 turn;
        float never() { return uncalled; }
        void main() { float shadowed = 1.0; gl_FragColor = vec4(unset + shadowed, pushed, declared + initial, turn[0][0]); }";
    let script = r#"param("declared", 0); draw(target("t"), #{ fragment: "a.frag", push: |f| #{ pushed: 0 } });"#;
    let folder = Folder::sketch(script, &[("a.frag", shader)]).without_driver();
    let wanted = [
        "a.frag:1:15: warning: nothing sets the uniform `unset`",
        "`set unset …`",
        "a.frag:2:14: warning: nothing sets the uniform `turn`",
    ];
    assert_eq!(folder.run("check s").ok().says(&wanted).stderr.matches("warning").count(), 2);
    assert!(!folder.run("check s --set unset=0").ok().stderr.contains("`unset`"));
}

#[test]
fn postprocessing_reads_the_scene_and_a_sampler1d_reads_a_row() {
    need!("vulkan");
    let folder = lone(
        "uniform sampler2D u_scene;\nuniform sampler1D ramp; // ramp.tga
        void main() {
        #ifdef POSTPROCESSING
            gl_FragColor = 2.0 * texelFetch(u_scene, ivec2(0), 0).bgra;
        #else
            gl_FragColor = texture(ramp, 0.75) + 0.1 * float(textureSize(ramp, 0)) * texelFetch(ramp, 0, 0);
        #endif
        }",
    );
    image::RgbaImage::from_raw(2, 1, [RED, BLUE].concat()).unwrap().save(folder.path("ramp.tga")).unwrap();
    assert_near(picture(&folder, "").pixel(1, 1), &[2.0, 0.0, 0.4, 1.0], 0.01);
}

#[test]
fn a_shadertoy_buffer_keeps_its_bottom_left_through_a_resize() {
    need!("vulkan", "Xvfb", "xdotool");
    let desktop = Desktop::start();
    let body =
        "O = iFrame == 0 ? vec4(U, 0, 0) : texelFetch(iChannel0, ivec2(U), 0) + vec4(0, 0, 1, 0); O.a = iResolution.y;";
    let script = r#"let a = target("a"); draw(a, #{ fragment: "a.glsl", bind: #{ iChannel0: a.previous } });"#;
    let folder = Folder::sketch(script, &[("a.glsl", &toy("", body))]).with_env("DISPLAY", &desktop.display);
    let mut session = crate::window::windowed(&folder, "--size 64x64");
    session.ask_all(&["pause", "reset all", "step 2"]);
    let window = desktop.window();
    for (width, height, frames) in [(96, 80, 2.0), (48, 40, 3.0)] {
        desktop.act(&format!("windowsize {window} {width} {height}"));
        eventually("the new size", || (session.probe("0 0")[3] == f64::from(height)).then_some(()));
        let pixel = format!("5 {}", height - 8);
        assert_eq!(session.probe(&pixel)[..3], [5.5, 7.5, frames]);
        session.ask("step");
        assert_eq!(session.probe(&pixel)[..3], [5.5, 7.5, frames + 1.0]);
    }
}
