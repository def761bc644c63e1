//! `replace` and `swap`.

use super::*;

/// A small network cannot follow the last term, so the two ways differ by a known amount.
const TINT: &str = "vec3 tint(vec2 p) { return vec3(p.x, 0.5, 0.3 + 0.2 * sign(sin(12345.0 * p.x))); }";
const LEARNER: &str = r#"let fit = learn(function("FILE", "tint"), #{ domain: #{ p: [0, 1] }, hidden: [16], batch: 512 });
    let out = target("out", #{ size: [16, 16] });"#;

fn check_swap(folder: &Folder) {
    let mut session = folder.live("--size 64x36");
    session.ask("learn 300");
    let replaced = session.probe("4 8 out");
    assert_near(&replaced[..3], &[4.5 / 16.0, 0.5, 0.3], 0.04);
    assert_eq!(session.ask("swap off")["swap"], false);
    let original = session.probe("4 8 out");
    assert_near(&[original[0], (original[2] - 0.3).abs()], &[4.5 / 16.0, 0.2], 0.002);
    // The panels show both ways, whichever is chosen.
    assert_eq!([session.probe("4 8 source"), session.probe("4 8 learned")], [original, replaced.clone()]);
    assert_eq!(session.ask("swap")["swap"], true);
    assert_eq!(session.probe("4 8 out"), replaced);
    let measured = session.ask("measure");
    assert!(number(&measured, "teacher_ms") > 0.0 && number(&measured, "fit_ms") > 0.0, "{measured}");
    assert_near(&[number(&measured, "scene_psnr")], &[18.8], 1.0);
    assert_eq!((session.status("generation"), session.count("warning")), (1.0, 0), "{:?}", session.events);
}

#[test]
fn a_function_is_replaced_in_every_dialect_from_the_scenes_own_file() {
    need!("vulkan");
    let shaders = [
        fragment(
            &format!("vec3 tint(vec2);\nlayout(push_constant) uniform Push {{ float time; }};\n{TINT}"),
            "vec4(tint(uv), 1.0)",
        ),
        format!("{TINT}\nvoid mainImage(out vec4 c, vec2 at) {{ c = vec4(tint(at / iResolution.xy), iTime); }}"),
        format!(
            "precision mediump float; uniform vec2 u_resolution;\n{TINT}\nvoid main() {{ gl_FragColor = vec4(tint(gl_FragCoord.xy / u_resolution), 1.0); }}"
        ),
    ];
    for shader in shaders {
        let script =
            LEARNER.replace("FILE", "a.frag") + r#"draw(out, #{ fragment: "a.frag", replace: #{ tint: fit } });"#;
        check_swap(&Folder::sketch(&script, &[("a.frag", &shader)]));
    }
}

#[test]
fn a_function_is_replaced_in_a_compute_shader_through_an_include() {
    need!("vulkan");
    let script = LEARNER.replace("FILE", "tint.glsl")
        + r#"dispatch(#{ shader: "b.comp", bind: #{ values: buffer("values", #{ len: 1 }) }, replace: #{ tint: fit } });
             dispatch(#{ shader: "a.comp", bind: #{ picture: out }, replace: #{ tint: fit } });"#;
    // The first pass has no picture, so the panels show the second. Its overload stays as it is.
    let to_buffer = "#include \"tint.glsl\"\nbuffer B { float values[]; }; void main() { if (gl_GlobalInvocationID.x == 0u) values[0] = tint(vec2(0.5)).g; }";
    let to_picture = "#include \"tint.glsl\"\nlayout(rgba16f) uniform image2D picture; float tint(float x) { return x; }
        void main() { imageStore(picture, ivec2(gl_GlobalInvocationID), vec4(tint((vec2(gl_GlobalInvocationID) + 0.5) / 16.0), tint(1.0))); }";
    let folder = Folder::sketch(&script, &[("tint.glsl", TINT), ("a.comp", to_picture), ("b.comp", to_buffer)]);
    check_swap(&folder);
    folder.run("check s --coverage").ok().says(&["3 passes"]);
}

#[test]
fn a_frozen_fit_replaces_a_function_and_a_call_outside_its_domain_is_told_once() {
    need!("vulkan");
    let folder = mixed();
    folder.learn("s --steps 500");
    folder.copy_in(&folder.path("fit"), "s/fit");
    folder.write(
        "s/sketch.rhai",
        r#"param("y", 2.5);
        let fit = frozen("fit");
        draw(target("out", #{ size: [4, 4], format: "rgba32f" }), #{ fragment: "a.frag",
            replace: #{ mixed: fit } });"#,
    );
    let body = "layout(push_constant) uniform Push { float y; };
        vec4 all() { float height, carried = 2.0; vec2 both = mixed(0.5, height, vec2(0.5, y), carried); return vec4(both, height, carried); }";
    folder
        .write("s/a.frag", fragment(&format!("#include \"f.glsl\"\n{}", body.replace("all", "results")), "results()"));
    let wanted = folder.values("fit --backend cpu", &[[0.5, 0.5, 2.5, 2.0], [0.5, 0.5, 3.0, 2.0]]);
    let mut session = folder.live("--size 64x36");
    let check = |found: Vec<f64>, wanted: &[f64]| {
        assert_below(std::array::from_fn(|n| (found[n] - wanted[n]).abs()), MIXED_LIMITS)
    };
    check(session.probe("1 1 out"), &wanted[0]);
    assert_eq!(session.count("warning"), 0);
    session.ask("set y 9");
    check(session.probe("1 1 out"), &wanted[1]);
    session.ask_all(&["set y 8", "probe 1 1 out", "status"]);
    assert!(session.warning().contains("`p` outside its domain, [[-1.0, 2.0], [1.0, 3.0]]"), "{:?}", session.events);
    assert_eq!(session.count("warning"), 1);
    assert_eq!(session.events.iter().find(|event| event["event"] == "warning").unwrap()["line"], 4);
}

#[test]
fn a_save_of_the_scene_keeps_a_fit_whose_function_is_the_same() {
    need!("vulkan");
    let script = LEARNER.replace("FILE", "a.frag").replace("batch", "reset_on_reload: \"teacher\", batch")
        + r#"draw(out, #{ fragment: "a.frag", replace: #{ tint: fit } });"#;
    let folder = Folder::sketch(&script, &[("a.frag", &fragment(TINT, "vec4(tint(uv), 1.0)"))]);
    let mut session = folder.live("--size 64x36");
    session.ask_all(&["learn off", "reset", "learn 300"]);
    folder.edit("s/a.frag", "vec4(tint(uv)", "vec4(2.0 * tint(uv)");
    session.loaded();
    assert_eq!(session.status("step"), 300.0);
    assert_near(&session.probe("4 8 out")[1..2], &[1.0], 0.05);
    folder.edit("s/a.frag", "p.x, 0.5", "p.x, 0.75");
    session.loaded();
    assert_eq!(session.status("step"), 0.0);
}

#[test]
fn swap_needs_a_replace() {
    need!("vulkan");
    mixed().live("--size 64x36").refuses("swap off", "no pass has `replace`");
}

#[test]
fn the_tutorial_works_as_written() {
    need!("vulkan");
    let page = std::fs::read_to_string(project("docs/replacing.md")).unwrap();
    let blocks: Vec<&str> =
        page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1).collect();
    let [function, scene, script, learning, frozen] = blocks[..] else { panic!("{} blocks", blocks.len()) };
    let folder = Folder::sketch(script, &[("glow.glsl", function), ("scene.frag", scene)]);
    let original = folder.render("--size 32x18").values;
    let draw = script.lines().last().unwrap();
    folder.write("s/sketch.rhai", script.replace(draw, learning));
    let measured = folder.live("--size 32x18").ask_all(&["learn 800", "save glow", "measure"]);
    assert!(number(&measured, "scene_psnr") > 35.0, "{measured}");
    folder.write("s/sketch.rhai", script.replace(draw, frozen));
    let replaced = folder.render("--size 32x18").values;
    assert_ne!(replaced, original);
    assert_near(&replaced, &original, 0.08);
}
