//! What a model file brings to a draw, by its pixels. The readers' own tests are beside them.

use base64::Engine;

use crate::support::*;

const MATERIAL: &str = "uniform sampler2D base_color_texture; uniform M { vec4 base_color; };";

/// A square over the whole target, whose `_HEAT` is 3 and whose coordinates run from −1 to 2. Its second primitive
/// is a line along the top row of an 8×8 target, and its third a point at the bottom right.
fn model() -> Value {
    let vertices: [[f32; 6]; 7] = [
        [-1.0, 1.0, 0.0, -1.0, -1.0, 3.0],
        [-1.0, -1.0, 0.0, -1.0, 2.0, 3.0],
        [1.0, 1.0, 0.0, 2.0, -1.0, 3.0],
        [1.0, -1.0, 0.0, 2.0, 2.0, 3.0],
        [-1.0, 0.875, 1.0, 0.0, 0.0, 5.0],
        [1.0, 0.875, 1.0, 0.0, 0.0, 5.0],
        [0.875, -0.875, 1.0, 0.0, 0.0, 7.0],
    ];
    let data = base64::engine::general_purpose::STANDARD.encode(bytemuck::cast_slice(&vertices));
    let mut accessors = Vec::new();
    let primitives = [(0, 4, 5), (4, 2, 1), (6, 1, 0)].map(|(first, count, mode)| {
        let start = accessors.len();
        accessors.extend([("VEC3", 0), ("VEC2", 12), ("SCALAR", 20)].map(|(kind, offset)| {
            json!({ "bufferView": 0, "byteOffset": 24 * first + offset, "componentType": 5126, "count": count, "type": kind })
        }));
        json!({ "attributes": { "POSITION": start, "TEXCOORD_0": start + 1, "_HEAT": start + 2 }, "mode": mode, "material": 0 })
    });
    json!({
        "asset": { "version": "2.0" }, "meshes": [{ "primitives": primitives }], "accessors": accessors,
        "bufferViews": [{ "buffer": 0, "byteLength": 168, "byteStride": 24 }],
        "buffers": [{ "byteLength": 168, "uri": format!("data:;base64,{data}") }],
        "materials": [{ "pbrMetallicRoughness": { "baseColorTexture": { "index": 0 } } }],
        "textures": [{ "source": 0, "sampler": 0 }], "images": [{ "uri": "FOUR.png" }],
        "samplers": [{ "magFilter": 9728, "minFilter": 9728, "wrapS": 33071, "wrapT": 10497 }],
    })
}

/// `script` has `m`, the model, and `t(name)`, which makes an 8×8 target.
fn with_model(model: &Value, script: &str, shaders: &[(&str, &str)]) -> Folder {
    let head = "fn t(name) { target(name, #{ size: [8, 8] }) } let m = mesh(\"m.gltf\");";
    let folder = Folder::sketch(&format!("{head}\n{script}"), shaders);
    folder.write("s/m.gltf", model.to_string());
    folder.write("s/material.frag", fragment(MATERIAL, "base_color * texture(base_color_texture, uv)"));
    // Red and green above, blue and a transparent grey below.
    let corners = [[255, 0, 0, 255], [0, 255, 0, 255], [0, 0, 255, 255], [128, 128, 128, 0]];
    image::RgbaImage::from_raw(2, 2, corners.concat()).unwrap().save(folder.path("s/four.png")).unwrap();
    folder
}

#[test]
fn each_axis_wraps_its_own_way_and_srgb_follows_the_target_unless_stated() {
    need!("vulkan");
    let script = r#"let encoded = #{ size: [8, 8], srgb: true };
        draw(t("plain"), #{ mesh: m, fragment: "material.frag" });
        draw(target("followed", encoded), #{ mesh: m, fragment: "material.frag" });
        draw(target("refused", encoded), #{ mesh: mesh("m.gltf", #{ srgb: false }), fragment: "material.frag" });
        draw(t("stated"), #{ mesh: mesh("m.gltf", #{ srgb: true }), fragment: "material.frag" });"#;
    let folder = with_model(&model(), script, &[]);
    let mut session = folder.live("");
    // At this pixel u is 1.44, which is clamped to the right, and v is −0.44, which repeats to the bottom.
    for (target, grey) in [("plain", 0.502), ("followed", 0.216), ("refused", 0.502), ("stated", 0.216)] {
        assert_near(&session.probe(&format!("6 1 {target}")), &[grey, grey, grey, 1.0], 0.003);
    }
    assert_eq!(session.count("warning"), 0);
}

#[test]
fn lines_points_and_custom_attributes_reach_the_shaders() {
    need!("vulkan");
    let script = r#"draw(t("standard"), #{ mesh: m, fragment: "heat.frag" });
        draw(t("own"), #{ mesh: m, vertex: "own.vert", fragment: "heat.frag" });
        draw(t("viewer"), #{ mesh: m, fragment: "viewer.frag" });
        scene(m);"#;
    let own = "in vec3 position; in float _HEAT; in vec2 uv0; out float heat;
        void main() { heat = _HEAT + uv0.x; gl_Position = vec4(position.x, -position.y, 0.5 - 0.1 * position.z, 1); }";
    let viewer = "#ifdef MODEL_VERTEX_NORMAL\nvarying vec3 v_normal; varying vec2 v_texcoord;\n#endif
        void main() { gl_FragColor = vec4(v_texcoord, v_normal.z, 1); }";
    let heat = "in float heat; out vec4 colour; void main() { colour = vec4(heat); }";
    let folder = with_model(&model(), script, &[("heat.frag", heat), ("own.vert", own), ("viewer.frag", viewer)]);
    let mut session = folder.live("");
    for (target, square) in [("standard", 3.0), ("own", 3.6875)] {
        let found = ["4 4", "4 0", "7 7"].map(|pixel| session.probe(&format!("{pixel} {target}"))[0]);
        assert_near(&found, &[square, 5.0, 7.0], 0.01);
    }
    assert_near(&session.probe("4 4 viewer"), &[0.6875, 0.3125, 1.0, 1.0], 0.01);
    folder.run("check s").ok().says(&["sketch.rhai:5:", "`scene` leaves out the mesh's lines and points"]);
    folder.edit("s/own.vert", "in float _HEAT;", "in float _HAET;\n#define _HEAT _HAET\n");
    folder.run("check s").fails(&["sketch.rhai:3:", "did you mean `heat`?"]);
}

#[test]
fn a_draw_that_ignores_what_alpha_means_is_told_so() {
    need!("vulkan");
    let mut model = model();
    model["materials"][0]["alphaMode"] = "MASK".into();
    let folder = with_model(&model, r#"draw(t("out"), #{ mesh: m, fragment: "material.frag" });"#, &[]);
    folder.run("check s").ok().says(&["sketch.rhai:2:", "masked materials", "`alpha_cutoff`"]);
    folder.edit("s/material.frag", "vec4 base_color;", "vec4 base_color; float alpha_cutoff;");
    folder.edit("s/material.frag", "uv); }", "uv); if (result.a < alpha_cutoff) discard; }");
    assert_eq!(folder.run("check s").ok().stderr, "");
    let picture = folder.render("");
    assert_eq!([picture.pixel(6, 1), picture.pixel(1, 1)], [[0.0, 0.0, 0.0, 1.0], [0.0, 0.0, 1.0, 1.0]]);
    folder.edit("s/m.gltf", "MASK", "BLEND");
    folder.run("check s").ok().says(&["translucent materials", "`blend: \"alpha\"`"]);
}

#[test]
fn a_mirror_keeps_the_faces_of_a_shader_that_takes_the_transform() {
    need!("vulkan");
    let draw = |name: &str, vertex: &str| {
        format!(
            r#"draw(t("{name}"), #{{ mesh: quad(), {vertex} fragment: "a.frag", transform: |f| scale([1 - 2 * f.frame, 1, 1]) }});"#
        )
    };
    let script =
        [draw("standard", ""), draw("takes", "vertex: \"takes.vert\","), draw("ignores", "vertex: \"ignores.vert\",")];
    let vertex = |block: &str, matrix: &str| {
        format!(
            "in vec3 position; {block} void main() {{ gl_Position = {matrix} vec4(position.x, -position.y, 0.5, 1); }}"
        )
    };
    let shaders = [
        ("a.frag", "out vec4 colour; void main() { colour = vec4(gl_FrontFacing ? 1 : -1); }"),
        ("takes.vert", &vertex("uniform M { mat4 model; };", "model *")),
        ("ignores.vert", &vertex("", "")),
    ];
    let folder = with_model(&model(), &script.join("\n"), &shaders);
    let mut session = folder.live("");
    for command in ["reset all", "step"] {
        session.ask_all(&["pause", command]);
        assert_eq!(["standard", "takes", "ignores"].map(|name| session.probe(&format!("4 4 {name}"))[0]), [1.0; 3]);
    }
}

#[test]
fn a_warning_outlives_the_cache_and_a_pack_keeps_a_name_in_another_case() {
    need!("vulkan");
    let mut model = model();
    model["cameras"] = json!([{}]);
    let folder = with_model(&model, r#"draw(t("out"), #{ mesh: m, fragment: "material.frag" });"#, &[]);
    let mut session = folder.live("");
    session.ask_all(&["reload", "status"]);
    assert_eq!(session.events.iter().filter(|event| event["message"] == "left out: cameras").count(), 2);
    folder.run("pack s --out packed").ok();
    assert_eq!(folder.array("render packed"), folder.render(""));
}
