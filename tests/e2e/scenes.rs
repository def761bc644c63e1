//! Meshes, images, blocks and feedback, by their pixels.

mod cameras;
mod deferred;
mod materials;

use crate::support::*;

const RED: [f64; 4] = [1.0, 0.0, 0.0, 1.0];
const GREEN: [f64; 4] = [0.0, 1.0, 0.0, 1.0];
const BLUE: [f64; 4] = [0.0, 0.0, 1.0, 1.0];
const BLACK: [f64; 4] = [0.0, 0.0, 0.0, 1.0];

/// `draws` go to the 16×16 target `out`; `flat.frag` paints `tint`.
fn scene(draws: &str, files: &[(&str, &str)]) -> Folder {
    let folder = Folder::sketch(&format!("let out = target(\"out\", #{{ size: [16, 16] }});\n{draws}"), files);
    folder.write("s/flat.frag", fragment("layout(push_constant) uniform P { vec4 tint; };", "tint"));
    folder.write(
        "s/material.frag",
        fragment(
            "uniform sampler2D base_color_texture; uniform M { vec4 base_color; };",
            "base_color * texture(base_color_texture, uv)",
        ),
    );
    folder.write(
        "s/normal.frag",
        fragment("in vec3 normal;", "vec4(normal, 1)").replace("in vec3", "layout(location = 7) in vec3"),
    );
    // Red and green above, blue and grey below.
    let corners = [[255, 0, 0], [0, 255, 0], [0, 0, 255], [128, 128, 128]];
    image::RgbImage::from_fn(8, 8, |x, y| image::Rgb(corners[(y / 4 * 2 + x / 4) as usize]))
        .save(folder.path("s/four.png"))
        .unwrap();
    folder
}

#[test]
fn meshes_are_upright_and_face_counter_clockwise() {
    need!("vulkan");
    for camera in ["", "camera: camera(#{ eye: [0, 0, 1], fov: 90 }),"] {
        let draw = |cull: &str| {
            let mesh = "mesh(#{ positions: [[-1, -1, 0], [1, -1, 0], [1, 1, 0]] })";
            scene(
                &format!("draw(out, #{{ mesh: {mesh}, {camera} cull: \"{cull}\", fragment: \"normal.frag\" }});"),
                &[],
            )
            .render("")
        };
        let front = draw("back");
        assert_eq!([front.pixel(14, 4), front.pixel(4, 14), front.pixel(1, 4)], [BLUE, BLUE, BLACK]);
        assert_eq!(draw("front").pixel(14, 4), BLACK);
    }
}

#[test]
fn the_nearer_mesh_wins_in_either_order_unless_depth_is_off() {
    need!("vulkan");
    let quad = |z: i32, tint: [f64; 4]| {
        format!(
            "draw(out, #{{ mesh: quad(), camera: camera(), transform: translate([0, 0, {z}]), fragment: \"flat.frag\", push: #{{ tint: {tint:?} }} }});"
        )
    };
    assert_eq!(scene(&[quad(-1, GREEN), quad(1, RED)].concat(), &[]).render("").pixel(8, 8), RED);
    let folder = scene(&[quad(1, RED), quad(-1, GREEN)].concat(), &[]);
    assert_eq!(folder.render("").pixel(8, 8), RED);
    folder.edit("s/sketch.rhai", "[16, 16]", "[16, 16], depth: false");
    assert_eq!(folder.render("").pixel(8, 8), GREEN);
}

#[test]
fn draws_clear_once_and_blend() {
    need!("vulkan");
    let draws = r#"draw(out, #{ fragment: "flat.frag", clear: [0, 0, 1, 1], blend: "alpha", push: #{ tint: [1, 0, 0, 0.25] } });
        draw(out, #{ fragment: "flat.frag", blend: "add", instances: 2, push: #{ tint: [0, 0.25, 0, 0] } });
        draw(target("trail", #{ size: out }), #{ fragment: "flat.frag", clear: false, blend: "add", push: #{ tint: [1, 0, 0, 0] } });
        draw(target("solid", #{ size: out, scale: 0.5 }), #{ fragment: "flat.frag", opaque: true, push: #{ tint: [1, 0, 0, 0] } });"#;
    let folder = scene(draws, &[]);
    assert_eq!(folder.render("--target out --frames 3").pixel(3, 3), [0.25, 0.5, 0.75, 1.0]);
    assert_eq!(folder.render("--target trail --frames 3").pixel(3, 3)[0], 3.0);
    let solid = folder.render("");
    assert_eq!((solid.pixel(3, 3), &solid.shape[..]), (&RED[..], &[8, 8, 4][..]));
}

#[test]
fn points_and_instances_come_straight_from_a_buffer() {
    need!("vulkan");
    let vertex = "buffer B { vec2 at[]; }; layout(push_constant) uniform P { float row; };
        void main() { gl_Position = vec4((at[gl_VertexIndex] + vec2(0.5, 0.5 + row * gl_InstanceIndex)) / 8.0 - 1.0, 0, 1); }";
    let draws = r#"let b = buffer("b", #{ data: [[1, 2], [9, 3]], dtype: "vec2" });
        draw(out, #{ vertex: "p.vert", fragment: "p.frag", vertices: b.len, instances: 2, topology: "points", bind: #{ B: b }, push: #{ row: 4, tint: [1, 0, 0, 1] } });"#;
    let picture = scene(
        draws,
        &[
            ("p.vert", vertex),
            ("p.frag", "layout(push_constant) uniform Q { vec4 tint; }; out vec4 c; void main() { c = tint; }"),
        ],
    )
    .render("");
    let lit: Vec<_> = (0..256).map(|n| (n % 16, n / 16)).filter(|&(x, y)| picture.pixel(x, y) == RED).collect();
    assert_eq!(lit, [(1, 2), (9, 3), (1, 6), (9, 7)]);
}

#[test]
fn an_obj_file_brings_its_material_and_texture() {
    need!("vulkan");
    let obj = "# exported\r\nmtllib my model.mtl\r\no Plane\r\nv -1 -1 0\r\nv 1 -1 0\r\nv 1 1 0\r\nv -1 1 0\r\nvt 0 0\r\nvt 1 0\r\nvt 1 1\r\nvt 0 1\r\ns off\r\nusemtl Paint\r\nf 1/1 2/2 -2/-2 -1/-1\r\n";
    let folder = scene(
        "draw(out, #{ mesh: mesh(\"m.OBJ\"), fragment: \"material.frag\" });",
        &[("m.OBJ", obj), ("my model.mtl", "newmtl Paint\nKd 0.5 1 1\nmap_Kd four.png\n")],
    );
    let picture = folder.render("");
    assert_eq!([picture.pixel(4, 4), picture.pixel(12, 4), picture.pixel(4, 12)], [[0.5, 0.0, 0.0, 1.0], GREEN, BLUE]);
    folder.edit("s/m.OBJ", "v 1 -1 0", "v 1 -1 0 1 0 0");
    folder.edit("s/m.OBJ", "s off", "usemtl");
    assert_eq!(folder.render(""), picture);
    folder.edit("s/m.OBJ", "v 1 1 0", "v 1 one 0");
    folder.run("check s").fails(&["s/m.OBJ:6:"]);
    folder.write("s/m.OBJ", "v 0 0 0\nf 1 2 3");
    folder.run("check s").fails(&["s/m.OBJ:2:1", "a vertex that the file does not have"]);
}

#[test]
fn gltf_and_glb_apply_node_transforms_to_every_primitive() {
    need!("vulkan");
    let corners = [[-1, 1, 0, 0, 0], [-1, -1, 0, 0, 1], [1, 1, 0, 1, 0], [1, -1, 0, 1, 1]];
    let data: Vec<u8> = corners.iter().flatten().flat_map(|&value| (value as f32).to_le_bytes()).collect();
    let mut document = json!({
        "asset": { "version": "2.0" },
        "scenes": [{ "nodes": [0] }],
        "nodes": [{ "scale": [0.5, 1, 1], "children": [1, 2] }, { "translation": [-1, 0, 0], "mesh": 0 }, { "translation": [1, 0, 0], "scale": [-1, 1, 1], "mesh": 1 }],
        "meshes": [
            { "primitives": [{ "attributes": { "POSITION": 0, "TEXCOORD_0": 1 }, "mode": 5, "material": 0 }] },
            { "primitives": [{ "attributes": { "POSITION": 0 }, "mode": 0 }, { "attributes": { "POSITION": 0 }, "mode": 5, "material": 1 }] },
        ],
        "materials": [{ "pbrMetallicRoughness": { "baseColorTexture": { "index": 0 } } }, { "pbrMetallicRoughness": { "baseColorFactor": [0, 1, 0, 1] } }],
        "textures": [{ "source": 0, "sampler": 0 }], "samplers": [{ "magFilter": 9728 }], "images": [{ "uri": "four.png" }],
        "accessors": [
            { "bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3" },
            { "bufferView": 0, "byteOffset": 12, "componentType": 5126, "count": 4, "type": "VEC2" },
        ],
        "bufferViews": [{ "buffer": 0, "byteLength": 80, "byteStride": 20 }],
        "buffers": [{ "byteLength": 80, "uri": "my%20data.bin" }],
    });
    let folder = scene(
        "draw(out, #{ mesh: mesh(\"m.gltf\"), cull: \"back\", fragment: \"material.frag\" });",
        &[("m.gltf", &document.to_string())],
    );
    folder.write("s/my data.bin", &data);
    let picture = folder.render("");
    assert_eq!([picture.pixel(1, 3), picture.pixel(1, 12), picture.pixel(12, 12)], [RED, BLUE, GREEN]);

    document["buffers"][0].as_object_mut().unwrap().remove("uri");
    let text = format!("{:1$}", document.to_string(), document.to_string().len().next_multiple_of(4));
    let word = |value: usize| (value as u32).to_le_bytes();
    let glb = [
        b"glTF",
        &word(2)[..],
        &word(28 + text.len() + 80),
        &word(text.len()),
        b"JSON",
        text.as_bytes(),
        &word(80),
        b"BIN\0",
        &data,
    ]
    .concat();
    folder.write("s/m.glb", &glb);
    folder.edit("s/sketch.rhai", "m.gltf", "m.glb");
    assert_eq!(folder.render(""), picture);
    folder.edit("s/sketch.rhai", "material.frag", "normal.frag");
    assert_eq!(folder.render("").pixel(12, 12), BLUE);
    folder.write("s/m.glb", &glb[..glb.len() - 30]);
    folder.run("check s").fails(&["sketch.rhai:2:", "m.glb"]);
}

#[test]
fn images_have_samplers_mipmaps_and_srgb() {
    need!("vulkan");
    let cases = [
        ("image(\"four.png\")", "vec2(0.75), 0", [128.0 / 255.0; 3]),
        ("image(\"four.png\", #{ srgb: true })", "vec2(0.75), 0", [0.216; 3]),
        ("image(\"four.png\")", "vec2(1.25, 0.25), 9", [1.0, 0.0, 0.0]),
        ("image(\"four.png\", #{ wrap: \"clamp\" })", "vec2(1.25, 0.25), 0", [0.0, 1.0, 0.0]),
        ("image(\"four.png\")", "vec2(0.5, 0.25), 0", [0.5, 0.5, 0.0]),
        ("sampled(image(\"four.png\"), #{ filter: \"nearest\" })", "vec2(0.49, 0.25), 0", [1.0, 0.0, 0.0]),
        ("image(\"four.png\", #{ mipmaps: true })", "vec2(0.25), 9", [0.375; 3]),
        ("sampled(out, #{ mipmaps: true })", "vec2(0.1), 9", [0.5, 0.5, 0.0]),
        ("image(\"bright.exr\")", "vec2(0.5), 0", [4.0, 0.5, 0.25]),
        ("image(\"bright.hdr\")", "vec2(0.5), 0", [4.0, 0.5, 0.25]),
        ("image(\"grey.jpg\")", "vec2(0.5), 0", [0.4; 3]),
    ];
    let draw = |(n, (source, arguments, _)): (usize, &(&str, &str, _))| {
        format!(
            "draw(target(\"t{n}\", #{{ size: [1, 1] }}), #{{ fragment: \"look.frag\", defines: #{{ AT: \"{arguments}\" }}, bind: #{{ t: {source} }} }});\n"
        )
    };
    let draws =
        format!("draw(out, #{{ fragment: \"uv.frag\" }});\n{}", cases.iter().enumerate().map(draw).collect::<String>());
    let folder = scene(
        &draws,
        &[
            ("look.frag", &fragment("uniform sampler2D t;", "textureLod(t, AT)")),
            ("uv.frag", &fragment("", "vec4(uv, 0, 1)")),
        ],
    );
    ["s/bright.exr", "s/bright.hdr"].iter().for_each(|name| {
        image::Rgb32FImage::from_pixel(2, 2, image::Rgb([4.0, 0.5, 0.25])).save(folder.path(name)).unwrap()
    });
    image::GrayImage::from_pixel(8, 8, image::Luma([102])).save(folder.path("s/grey.jpg")).unwrap();
    let mut session = folder.live("");
    for (n, (.., wanted)) in cases.iter().enumerate() {
        assert_near(&session.probe(&format!("0 0 t{n}"))[..3], wanted, 0.01);
    }
}

#[test]
fn blocks_of_any_plain_layout_are_filled_by_name() {
    need!("vulkan");
    let block = "struct Lamp { vec3 at; float power; };
        layout(std140) uniform Scene { float weights[3]; mat3 turn; layout(row_major) mat4 model; Lamp lamps[2]; bool on; ivec2 cell; vec3 tint; } scene;
        layout(push_constant) uniform P { layout(offset = 16) uint frame; vec2 resolution; };";
    let colour = "vec4(scene.weights[2] + scene.lamps[1].power + scene.cell.y + scene.tint.z, (scene.turn * vec3(1, 0, 0)).y, scene.model[3].x, float(scene.on) + frame + resolution.x)";
    let draws = r#"param("tint", [0, 0, 0.5]);
        draw(out, #{ fragment: "b.frag", transform: inverse(translate([-5, 0, 0])), push: #{
            weights: [1, 2, 3], turn: rotate([0, 0, 1], 90), on: true, cell: [0, -20],
            lamps: [#{ at: [0, 0, 0], power: 0 }, #{ at: [1, 1, 1], power: 100 }] } });"#;
    assert_near(
        scene(draws, &[("b.frag", &fragment(block, colour))]).render("--frames 3").pixel(0, 0),
        &[83.5, 1.0, 5.0, 19.0],
        1e-3,
    );
}

#[test]
fn colours_reach_a_png_unconverted_unless_the_target_says_srgb() {
    need!("vulkan");
    let folder = scene("draw(out, #{ fragment: \"flat.frag\", push: #{ tint: [0.5, 2, -1, 1] } });", &[]);
    for wanted in [128, 188] {
        folder.run("render s --out a.png").ok();
        assert_eq!(image::open(folder.path("a.png")).unwrap().into_rgba8()[(0, 0)].0, [wanted, 255, 0, 255]);
        folder.edit("s/sketch.rhai", "[16, 16]", if wanted == 128 { "[16, 16], srgb: true" } else { "[16, 16]" });
    }
}

#[test]
fn the_last_of_n_frames_is_frame_n_of_a_sequence() {
    need!("vulkan");
    let folder = Folder::starter("feedback");
    folder.run("render s --frames 4 --first-frame 2 --out f%04d.npy").ok();
    assert!(!folder.path("f0001.npy").exists() && folder.read("f0002.npy") != folder.read("f0003.npy"));
    assert_eq!(folder.render("--frames 4"), Array::parse(&folder.read("f0003.npy")));
}

#[test]
fn every_starter_renders_a_picture() {
    need!("vulkan");
    for entry in std::fs::read_dir(project("sketches")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name == "rays" && !have("new: ray tracing  yes") || name == "cuda" && !have("cuda") {
            continue;
        }
        let folder = Folder::starter(&name);
        let teacher = if folder.text("s/sketch.rhai").contains("learn(") { "--target source" } else { "" };
        let teacher = match name.as_str() {
            "sky" | "brdf" => &format!("--target {name}.source"),
            "tiles" => "--target material.source",
            "shape" => "--target learned.source",
            "light" => "--target picture",
            "cuda" => "--cuda",
            _ => teacher,
        };
        folder.run(&format!("render s --size 160x90 --frames 2 {teacher} --out a.png")).ok();
        let colours: std::collections::HashSet<_> =
            image::open(folder.path("a.png")).unwrap().into_rgb8().pixels().copied().collect();
        assert!(colours.len() > 100, "{name} has {} colours", colours.len());
    }
}
