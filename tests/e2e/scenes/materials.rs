//! A glTF material's other maps, and tangents.

use super::*;

const DECLARATIONS: &str = "layout(location = 8) in vec4 tangent; layout(location = 9) in vec3 normal; layout(location = 10) in vec2 emissive_uv;
    uniform sampler2D normal_texture, metallic_roughness_texture, occlusion_texture, emissive_texture;
    uniform M { float metallic_factor, roughness_factor, normal_scale, occlusion_strength; vec3 emissive_factor; };";

/// A square that fills the picture, with `material`. Its textures are `four.png` and one flat colour.
fn square(material: Value, has_tangents: bool) -> Folder {
    let corners = [[-1, 1, 0, 0, 0], [-1, -1, 0, 0, 1], [1, 1, 0, 1, 0], [1, -1, 0, 1, 1]];
    let vertices = corners.iter().flat_map(|corner| [&corner[..], &[0, 0, 1], &[0, 1, 0, -1]].concat());
    let data: Vec<u8> = vertices.flat_map(|value| (value as f32).to_le_bytes()).collect();
    let mut attributes = json!({ "POSITION": 0, "TEXCOORD_0": 1, "NORMAL": 2 });
    if has_tangents {
        attributes["TANGENT"] = json!(3);
    }
    let accessors = [(0, "VEC3"), (12, "VEC2"), (20, "VEC3"), (32, "VEC4")].map(
        |(at, kind)| json!({ "bufferView": 0, "byteOffset": at, "componentType": 5126, "count": 4, "type": kind }),
    );
    let document = json!({
        "asset": { "version": "2.0" },
        "scenes": [{ "nodes": [0] }], "nodes": [{ "mesh": 0 }],
        "meshes": [{ "primitives": [{ "attributes": attributes, "mode": 5, "material": 0 }] }],
        "materials": [material],
        "textures": [{ "source": 0 }, { "source": 1 }], "images": [{ "uri": "four.png" }, { "uri": "flat.png" }],
        "accessors": accessors,
        "bufferViews": [{ "buffer": 0, "byteLength": 192, "byteStride": 48 }],
        "buffers": [{ "byteLength": 192, "uri": "data.bin" }],
    });
    let draw = r#"draw(out, #{ mesh: mesh("m.gltf", #{ srgb: true }), fragment: "a.frag" });"#;
    let folder = scene(draw, &[("m.gltf", &document.to_string())]);
    folder.write("s/data.bin", data);
    image::RgbImage::from_pixel(2, 2, image::Rgb([51, 102, 204])).save(folder.path("s/flat.png")).unwrap();
    folder
}

/// In the middle of the bottom right quarter, where `four.png` is grey.
#[track_caller]
fn assert_shades(folder: &Folder, colour: &str, wanted: [f64; 4]) {
    folder.write("s/a.frag", fragment(DECLARATIONS, colour));
    assert_near(folder.render("").pixel(12, 12), &wanted, 0.005);
}

#[test]
fn each_map_and_factor_reaches_the_shader_and_only_colours_are_decoded() {
    need!("vulkan");
    let material = json!({
        "pbrMetallicRoughness": { "metallicFactor": 0.25, "roughnessFactor": 0.75, "metallicRoughnessTexture": { "index": 1 } },
        "normalTexture": { "index": 1, "scale": 2 },
        "occlusionTexture": { "index": 0, "strength": 0.5 },
        "emissiveTexture": { "index": 0, "extensions": { "KHR_texture_transform": { "offset": [-0.5, 0] } } },
        "emissiveFactor": [1, 0.5, 0],
        "extensions": { "KHR_materials_emissive_strength": { "emissiveStrength": 4 } },
    });
    let folder = square(material, false);
    assert_shades(
        &folder,
        "vec4(metallic_factor, roughness_factor, normal_scale, occlusion_strength)",
        [0.25, 0.75, 2.0, 0.5],
    );
    assert_shades(&folder, "vec4(emissive_factor, texture(emissive_texture, emissive_uv).b)", [4.0, 2.0, 0.0, 1.0]);
    let reds = "vec4(texture(normal_texture, uv).r, texture(metallic_roughness_texture, uv).g, texture(occlusion_texture, uv).r, texture(emissive_texture, uv).r)";
    assert_shades(&folder, reds, [0.2, 0.4, 0.502, 0.216]);
}

#[test]
fn a_material_with_no_maps_gives_those_that_change_nothing() {
    need!("vulkan");
    let folder = square(json!({}), false);
    assert_shades(
        &folder,
        "vec4(2 * texture(normal_texture, uv).rgb - 1, texture(occlusion_texture, uv).r)",
        [0.0, 0.0, 1.0, 1.0],
    );
    assert_shades(
        &folder,
        "vec4(emissive_factor, metallic_factor * texture(metallic_roughness_texture, uv).b)",
        [0.0, 0.0, 0.0, 1.0],
    );
}

#[test]
fn tangents_are_the_files_or_else_follow_its_uvs_and_turn_with_the_mesh() {
    need!("vulkan");
    let material = json!({ "normalTexture": { "index": 1 } });
    assert_shades(&square(material.clone(), true), "tangent", [0.0, 1.0, 0.0, -1.0]);
    // By glTF's rule, the bitangent points up in the picture, where v falls.
    let folder = square(material, false);
    let bitangent = "vec4(cross(normal, tangent.xyz) * tangent.w, 1)";
    assert_shades(&folder, "tangent", [1.0, 0.0, 0.0, 1.0]);
    assert_shades(&folder, bitangent, [0.0, 1.0, 0.0, 1.0]);
    folder.edit("s/sketch.rhai", "fragment:", "transform: scale([-1, 1, 1]), fragment:");
    assert_shades(&folder, "tangent", [-1.0, 0.0, 0.0, -1.0]);
    assert_shades(&folder, bitangent, [0.0, 1.0, 0.0, 1.0]);
}
