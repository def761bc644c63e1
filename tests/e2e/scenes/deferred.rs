//! Several targets in one draw, and depth as a texture.

use super::*;

const THREE: &str =
    "layout(location = 2) out uvec4 third; layout(location = 0) out vec4 first; layout(location = 1) out float second;
    void main() { first = vec4(1, 0, 0, 1); second = 7.5; third = uvec4(4000000000u); }";

/// A quad in the middle of `out`, `heat` and `ids`, half way between the planes. `more` follows it.
fn g_buffer(more: &str) -> Folder {
    let draws = format!(
        r#"let heat = target("heat", #{{ size: out, format: "r32f" }});
        let ids = target("ids", #{{ size: out, format: "rgba32u" }});
        let eye = camera(#{{ eye: [0, 0, 4], orthographic: 4, near: 2, far: 6 }});
        draw([out, heat, ids], #{{ mesh: quad(), camera: eye, fragment: "three.frag", clear: [[0, 0, 1], [2, 0, 0], [3, 0, 0]] }});
        {more}"#
    );
    scene(&draws, &[("three.frag", THREE)])
}

#[test]
fn outputs_go_to_the_targets_in_order_of_location() {
    need!("vulkan");
    let folder = g_buffer("");
    let mut session = folder.live("");
    assert_eq!([session.probe("8 8 out"), session.probe("0 0 out")], [RED, BLUE]);
    let reds = ["8 8 heat", "0 0 heat", "8 8 ids", "0 0 ids"].map(|place| session.probe(place)[0]);
    assert_eq!(reds, [7.5, 2.0, 4e9, 3.0]);
}

#[test]
fn webgls_draw_buffers_go_to_several_targets() {
    need!("vulkan");
    let shader = "#extension GL_EXT_draw_buffers : require\nprecision highp float;
        void main() { gl_FragData[0] = vec4(1, 0, 0, 1); gl_FragData[1] = vec4(0, 1, 0, 1); }";
    let folder = scene(r#"draw([out, target("b", #{ size: out })], #{ fragment: "a.frag" });"#, &[("a.frag", shader)]);
    assert_eq!([folder.render("--target out").pixel(1, 1), folder.render("--target b").pixel(1, 1)], [RED, GREEN]);
}

#[test]
fn targets_that_are_drawn_together_share_a_depth_which_can_be_sampled() {
    need!("vulkan");
    let more = r#"draw(heat, #{ mesh: quad(), camera: eye, transform: translate([0, 0, -1]) * scale(1.5), fragment: "flat.frag", push: #{ tint: [9, 0, 0, 1] } });
        draw(target("seen", #{ size: out }), #{ fragment: "seen.frag", bind: #{ plain: heat.depth, compared: out.depth } });"#;
    let folder = g_buffer(more);
    let colour = "vec4(texture(plain, uv).r, texture(compared, vec3(uv, 0.4)), texture(compared, vec3(uv, 0.6)), 1)";
    folder.write("s/seen.frag", fragment("uniform sampler2D plain; uniform sampler2DShadow compared;", colour));
    let mut session = folder.live("");
    assert_eq!(["8 8 heat", "3 3 heat"].map(|place| session.probe(place)[0]), [7.5, 9.0]);
    assert_near(&session.probe("8 8 seen"), &[0.5, 1.0, 0.0, 1.0], 1e-3);
    assert_near(&session.probe("3 3 seen"), &[0.75, 1.0, 1.0, 1.0], 1e-3);
    assert_near(&session.probe("0 0 out.depth")[..1], &[1.0], 0.0);
    assert_near(&folder.render("--target out.depth").pixel(8, 8)[..1], &[0.5], 1e-5);
}

#[test]
fn a_mesh_whose_shader_has_no_output_writes_only_its_depth() {
    need!("vulkan");
    let more = r#"draw(out, #{ mesh: quad(), camera: eye, transform: translate([0, 0, 1]), fragment: "none.frag" });"#;
    let folder = g_buffer(more);
    folder.write("s/none.frag", "void main() {}");
    assert_eq!(folder.render("--target out").pixel(8, 8), RED);
    assert_near(&folder.render("--target out.depth").pixel(8, 8)[..1], &[0.25], 1e-5);
}

#[test]
fn mistakes_with_several_targets_and_with_depth_are_named() {
    let mistakes = [
        ("draw([out, out], #{ fragment: \"three.frag\" });", "twice"),
        ("draw([], #{ fragment: \"three.frag\" });", "1 to 8 targets"),
        ("draw([out, target(\"small\", #{ size: [2, 2] })], #{ fragment: \"three.frag\" });", "one `size`"),
        ("draw([out, heat], #{ fragment: \"three.frag\", clear: [[0, 0, 0]] });", "each of the 2 targets"),
        ("draw([out, ids, heat], #{ fragment: \"three.frag\" });", "`ids`"),
        ("draw(out, #{ mesh: quad(), fragment: \"depth.frag\", bind: #{ d: out.depth } });", "depth"),
        (
            "let a = target(\"a\"); draw(target(\"b\"), #{ fragment: \"depth.frag\", bind: #{ d: a.depth } });",
            "has no depth",
        ),
    ];
    for (mistake, cause) in mistakes {
        let folder = g_buffer(mistake);
        folder.write("s/depth.frag", fragment("uniform sampler2D d;", "texture(d, uv)"));
        folder.run("check s").fails(&[cause]);
    }
}

#[test]
fn the_starters_sphere_casts_a_shadow_away_from_the_sun() {
    need!("vulkan");
    let folder = Folder::starter("deferred");
    folder.edit(
        "s/sketch.rhai",
        "eye: [0, 4, 8], at: [0, 0.3, 0], fov: 40",
        "eye: [0, 9, 0], up: [0, 0, -1], orthographic: 10",
    );
    let from_above = folder.render("--size 100x100 --set lamps=0");
    // At first the sun is towards +x. Both places are on the floor, between the sphere and the pillars.
    let [shaded, lit] = [(32, 45), (62, 38)].map(|(x, y)| from_above.pixel(x, y)[0]);
    assert!(lit > 8.0 * shaded, "{lit}, {shaded}");
}
