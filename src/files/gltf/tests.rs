use std::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_2};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use bytemuck::{Pod, cast_slice};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::files::Files;
use crate::files::tests::{assert_near, assert_says, encoded, read_first};
use crate::plan::{Alpha, Filter, Primitive, Sampling, Topology, Wrap, face_normal};
use crate::properties::altered;

const TRIANGLE: [f32; 9] = [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0];
const I8: u32 = 5120;
const U8: u32 = 5121;
const I16: u32 = 5122;
const U16: u32 = 5123;
const F32: u32 = 5126;

fn uri(bytes: &[u8]) -> String {
    format!("data:application/octet-stream;base64,{}", STANDARD_NO_PAD.encode(bytes))
}

/// A document that starts as one triangle on one node.
struct Model(Value);

impl Model {
    fn new() -> Self {
        let mut model = Self(json!({
            "asset": { "version": "2.0" }, "scenes": [{ "nodes": [0] }], "nodes": [{ "mesh": 0.0, "name": null }],
            "meshes": [{ "primitives": [{}] }], "accessors": [], "bufferViews": [], "buffers": [],
        }));
        model.attribute("POSITION", F32, "VEC3", &TRIANGLE);
        model
    }

    fn push(&mut self, list: &str, item: Value) -> usize {
        self.0[list].as_array_mut().unwrap().push(item);
        self.0[list].as_array().unwrap().len() - 1
    }

    fn view(&mut self, bytes: &[u8]) -> usize {
        let buffer = self.push("buffers", json!({ "uri": uri(bytes) }));
        self.push("bufferViews", json!({ "buffer": buffer, "byteLength": bytes.len() }))
    }

    fn accessor<T: Pod>(&mut self, component: u32, kind: &str, values: &[T]) -> usize {
        let each = if kind == "MAT4" { 16 } else { kind[3..].parse().unwrap_or(1) };
        let view = self.view(cast_slice(values));
        self.push(
            "accessors",
            json!({ "bufferView": view, "componentType": component, "type": kind, "count": values.len() / each }),
        )
    }

    fn primitive(&mut self) -> &mut Value {
        &mut self.0["meshes"][0]["primitives"][0]
    }

    /// Gives the accessor.
    fn attribute<T: Pod>(&mut self, name: &str, component: u32, kind: &str, values: &[T]) -> &mut Value {
        let accessor = self.accessor(component, kind, values);
        self.primitive()["attributes"][name] = accessor.into();
        &mut self.0["accessors"][accessor]
    }

    /// With a material whose texture is half transparent, and two sets of coordinates.
    fn textured() -> Self {
        let mut model = Self::new();
        model.attribute("TEXCOORD_0", F32, "VEC2", &[0.0_f32; 6]);
        model.attribute("TEXCOORD_1", U8, "VEC2", &[0_u8, 0, 255, 0, 255, 255]);
        model.primitive()["material"] = 0.into();
        let surface = json!({ "baseColorFactor": [1, 0.5, 1, 0.5], "baseColorTexture": { "index": 0 } });
        model.0["materials"] = json!([{ "pbrMetallicRoughness": surface }]);
        model.0["textures"] = json!([{ "extensions": { "EXT_texture_webp": { "source": 0 } } }]);
        model.0["images"] = json!([{ "uri": uri(&encoded("webp", &[[10, 20, 30, 128]])) }]);
        model
    }

    fn try_load(&self) -> (Result<Vec<Primitive>, String>, String) {
        let (mesh, warnings) = read_first(&[("m.gltf", self.0.to_string().as_bytes())], Files::mesh);
        (mesh.map(|mesh| mesh.primitives.clone()).map_err(|error| error.message), warnings)
    }

    #[track_caller]
    fn load(&self) -> Primitive {
        let (primitives, warnings) = self.try_load();
        assert_eq!(warnings, "");
        primitives.unwrap().remove(0)
    }
}

fn positions(part: &Primitive) -> Vec<f32> {
    part.indices.iter().flat_map(|&index| part.vertices[index as usize].position).collect()
}

fn uvs(part: &Primitive) -> Vec<f32> {
    part.vertices.iter().flat_map(|vertex| vertex.uv).collect()
}

#[test]
fn a_texture_takes_its_own_set_of_coordinates_through_its_transform() {
    let mut model = Model::textured();
    let info = "/materials/0/pbrMetallicRoughness/baseColorTexture";
    model.0.pointer_mut(info).unwrap()["texCoord"] = 1.into();
    assert_near(&uvs(&model.load()), &[0.0, 0.0, 1.0, 0.0, 1.0, 1.0]);
    // The specification's example, which is to use the lower left quarter of the picture.
    let transform = json!({ "offset": [0, 1], "rotation": FRAC_PI_2, "scale": [0.5, 0.5], "texCoord": 1 });
    *model.0.pointer_mut(info).unwrap() = json!({ "index": 0, "extensions": { "KHR_texture_transform": transform } });
    let part = model.load();
    assert_near(&uvs(&part), &[0.0, 1.0, 0.0, 0.5, 0.5, 0.5]);
    assert_eq!((part.extras["uv0"][2], part.extras["uv1"][2]), ([0.0, 0.0, 0.0, 1.0], [1.0, 1.0, 0.0, 1.0]));
}

#[test]
fn a_sampler_has_three_filters_and_two_wraps() {
    let mut model = Model::textured();
    assert_eq!(model.load().material.sampling, Sampling::IMAGE);
    model.0["textures"][0]["sampler"] = 0.into();
    model.0["samplers"] = json!([{ "minFilter": 9986, "wrapS": 33071, "wrapT": 33648 }]);
    let wanted = Sampling { min_filter: Filter::Nearest, wraps: [Wrap::Clamp, Wrap::Mirror], ..Sampling::IMAGE };
    assert_eq!(model.load().material.sampling, wanted);
    model.0["samplers"][0] = json!({ "magFilter": 9728, "minFilter": 9729 });
    let found = model.load().material.sampling;
    assert_eq!((found.filter, found.min_filter, found.mipmaps), (Filter::Nearest, Filter::Linear, false));
}

#[test]
fn only_a_material_that_says_so_has_alpha() {
    let mut model = Model::textured();
    model.attribute("COLOR_0", U8, "VEC4", &[51_u8; 12]);
    let alphas = |model: &Model| {
        let Primitive { material, vertices, .. } = model.load();
        (material.alpha, material.base_color[3], material.texture.unwrap().bytes()[3], vertices[0].color[3])
    };
    assert_eq!(alphas(&model), (Alpha::Unused, 1.0, 255, 1.0));
    model.0["materials"][0]["alphaMode"] = "MASK".into();
    assert_eq!(alphas(&model), (Alpha::Mask(0.5), 0.5, 128, 0.2));
    model.0["materials"][0]["extensions"]["KHR_materials_pbrSpecularGlossiness"] =
        json!({ "diffuseFactor": [0, 1, 0, 1] });
    assert_eq!(model.load().material.base_color, [0.0, 1.0, 0.0, 1.0]);
}

#[test]
fn default_weights_morph_and_a_nodes_own_win() {
    let mut model = Model::new();
    let up = model.accessor(F32, "VEC3", &[0.0_f32, 0.0, 2.0].repeat(3));
    let [indices, values] = [&[1_u8][..], cast_slice(&[4.0_f32, 0.0, 0.0])].map(|bytes| model.view(bytes));
    let sparse = json!({ "count": 1, "indices": { "bufferView": indices, "componentType": U8 }, "values": { "bufferView": values } });
    let out = model.push("accessors", json!({ "componentType": F32, "type": "VEC3", "count": 3, "sparse": sparse }));
    model.primitive()["targets"] = json!([{ "POSITION": up }, { "POSITION": out }]);
    assert_eq!(positions(&model.load()), TRIANGLE);
    model.0["meshes"][0]["weights"] = json!([0.5, 0.25]);
    assert_eq!(positions(&model.load()), [0.0, 0.0, 1.0, 2.0, 0.0, 1.0, 0.0, 1.0, 1.0]);
    model.0["nodes"][0]["weights"] = json!([0, 1]);
    assert_eq!(positions(&model.load())[3..6], [5.0, 0.0, 0.0]);
}

fn skinned() -> Model {
    let mut model = Model::new();
    model.attribute("NORMAL", F32, "VEC3", &[1.0_f32, 0.0, 0.0].repeat(3));
    model.attribute("JOINTS_0", U8, "VEC4", &[0_u8, 9, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0]);
    model.attribute("WEIGHTS_0", U8, "VEC4", &[255_u8, 0, 0, 0, 255, 0, 0, 0, 100, 0, 0, 0]);
    model.attribute("JOINTS_1", U8, "VEC4", &[1_u8; 12]);
    model.attribute("WEIGHTS_1", U8, "VEC4", &[0_u8, 0, 0, 0, 0, 0, 0, 0, 100, 0, 0, 0]);
    let binds = [glam::Mat4::IDENTITY, glam::Mat4::from_translation(glam::Vec3::NEG_X)];
    let binds = model.accessor(F32, "MAT4", cast_slice::<_, f32>(&binds));
    model.0["skins"] = json!([{ "joints": [1, 2], "inverseBindMatrices": binds }]);
    model.0["nodes"] = json!([
        { "mesh": 0, "skin": 0, "translation": [100, 0, 0] },
        { "translation": [0, 0, 5], "children": [2] },
        { "rotation": [0, 0, FRAC_1_SQRT_2, FRAC_1_SQRT_2] },
    ]);
    model
}

#[test]
fn a_skin_is_at_rest_where_its_joints_are_and_not_where_its_node_is() {
    let mut model = skinned();
    let unused = json!({ "joints": [99] });
    model.0["skins"].as_array_mut().unwrap().push(unused);
    let part = model.load();
    assert_near(&positions(&part), &[0.0, 0.0, 5.0, 0.0, 0.0, 5.0, -0.5, 0.0, 5.0]);
    assert_near(&[part.vertices[0].normal, part.vertices[1].normal].concat(), &[1.0, 0.0, 0.0, 0.0, 1.0, 0.0]);
}

#[test]
fn instances_lie_inside_their_node_and_a_mirrored_one_keeps_its_front() {
    let mut model = Model::new();
    let translations = model.accessor(F32, "VEC3", &[0.0_f32, 0.0, 0.0, 1.0, 0.0, 0.0]);
    let rotations = model.accessor(I16, "VEC4", &[0_i16, 0, 32767, 0, 0, 0, 0, 32767]);
    let scales = model.accessor(F32, "VEC3", &[1.0_f32, 1.0, 1.0, -1.0, 1.0, 1.0]);
    let ids = model.accessor(U8, "SCALAR", &[7_u8, 8]);
    let attributes = json!({ "TRANSLATION": translations, "ROTATION": rotations, "SCALE": scales, "_ID": ids });
    model.0["nodes"][0] = json!({ "mesh": 0, "scale": [2, 2, 2], "extensions": { "EXT_mesh_gpu_instancing": { "attributes": attributes } } });
    let part = model.load();
    assert_near(&positions(&part), &[0., 0., 0., -2., 0., 0., 0., -2., 0., 2., 0., 0., 2., 2., 0., 0., 0., 0.]);
    assert!(cast_slice::<_, [[f32; 3]; 3]>(&positions(&part)).iter().all(|&triangle| face_normal(triangle).z > 0.0));
    assert!(part.vertices.iter().all(|vertex| vertex.normal[2] > 0.99));
    assert_eq!([part.extras["id"][2][0], part.extras["id"][3][0]], [7.0, 8.0]);
}

#[test]
fn every_mode_becomes_a_list() {
    let mut model = Model::new();
    model.attribute("POSITION", F32, "VEC3", &[0.0_f32; 12]);
    model.attribute("NORMAL", F32, "VEC3", &[1.0_f32; 12]);
    let lists: [(u32, Topology, &[u32]); 6] = [
        (0, Topology::Points, &[0, 1, 2, 3]),
        (1, Topology::Lines, &[0, 1, 2, 3]),
        (2, Topology::Lines, &[0, 1, 1, 2, 2, 3, 3, 0]),
        (3, Topology::Lines, &[0, 1, 1, 2, 2, 3]),
        (5, Topology::Triangles, &[0, 1, 2, 1, 3, 2]),
        (6, Topology::Triangles, &[1, 2, 0, 2, 3, 0]),
    ];
    for (mode, topology, indices) in lists {
        model.primitive()["mode"] = mode.into();
        let part = model.load();
        assert_eq!((part.topology, &part.indices[..]), (topology, indices), "mode {mode}");
    }
    model.primitive()["mode"] = 4.into();
    assert_says(&model.try_load().1, &["indices that make no whole triangle"]);
}

#[test]
fn quantized_attributes_are_fractions_only_where_they_say_so() {
    let mut model = Model::new();
    model.0["extensionsUsed"] = json!(["KHR_mesh_quantization"]);
    model.attribute("POSITION", I16, "VEC3", &[-300_i16, 0, 0, 300, 0, 0, 0, 300, 0]);
    model.attribute("NORMAL", I8, "VEC3", &[0_i8, -128, 0].repeat(3))["normalized"] = true.into();
    model.attribute("TEXCOORD_0", U16, "VEC2", &[4096_u16; 6]);
    model.attribute("_HEAT", U16, "SCALAR", &[65535_u16; 3])["normalized"] = true.into();
    let part = model.load();
    let vertex = part.vertices[0];
    assert_eq!((vertex.position, vertex.normal, vertex.uv), ([-300.0, 0.0, 0.0], [0.0, -1.0, 0.0], [4096.0; 2]));
    assert_eq!(part.extras["heat"][0][0], 1.0);
}

fn compressed(extension: &str) -> Model {
    let mut model = Model::new();
    let positions = meshopt::encode_filter_exp::<3>(cast_slice(&TRIANGLE), 16, meshopt::EncodeExpMode::Separate);
    let normals = meshopt::encode_filter_oct::<i16>(&[[0.6, 0.0, -0.8, 0.0]; 3], 16);
    let fallback = model.push("buffers", json!({ "uri": "missing.bin" }));
    let mut add = |bytes: Vec<u8>, mode: &str, filter: &str, stride: usize, mut accessor: Value| {
        let buffer = model.push("buffers", json!({ "uri": uri(&bytes) }));
        let own = json!({ "buffer": buffer, "byteLength": bytes.len(), "byteStride": stride, "count": 3, "mode": mode, "filter": filter });
        let view = json!({ "buffer": fallback, "byteLength": 3 * stride, "byteStride": stride, "extensions": { extension: own } });
        accessor["bufferView"] = model.push("bufferViews", view).into();
        accessor["count"] = 3.into();
        model.push("accessors", accessor)
    };
    let vec3 = |component: u32| json!({ "componentType": component, "type": "VEC3", "normalized": component != F32 });
    let positions = add(meshopt::encode_vertex_buffer(&positions).unwrap(), "ATTRIBUTES", "EXPONENTIAL", 12, vec3(F32));
    let normals = add(meshopt::encode_vertex_buffer(&normals).unwrap(), "ATTRIBUTES", "OCTAHEDRAL", 8, vec3(I16));
    let scalar = json!({ "componentType": U16, "type": "SCALAR" });
    let indices = add(meshopt::encode_index_buffer(&[0, 1, 2], 3).unwrap(), "TRIANGLES", "NONE", 2, scalar);
    *model.primitive() = json!({ "attributes": { "POSITION": positions, "NORMAL": normals }, "indices": indices });
    model.0["extensionsRequired"] = json!([extension]);
    model
}

#[test]
fn compressed_views_are_read_without_their_fallback() {
    for extension in ["EXT_meshopt_compression", "KHR_meshopt_compression"] {
        let part = compressed(extension).load();
        assert_near(&positions(&part), &TRIANGLE);
        assert_near(&part.vertices[2].normal, &[0.6, 0.0, -0.8]);
    }
}

#[test]
fn hidden_nodes_and_other_scenes_are_not_shown() {
    let mut model = Model::new();
    let hidden = json!({ "children": [1], "extensions": { "KHR_node_visibility": { "visible": false } } });
    model.0["nodes"] = json!([hidden, { "mesh": 0 }, { "mesh": 0, "translation": [3, 0, 0] }, { "mesh": 0 }]);
    model.0["scenes"] = json!([{ "nodes": [3] }, { "nodes": [0, 2] }]);
    model.0["scene"] = 1.into();
    let (primitives, warnings) = model.try_load();
    assert_eq!(primitives.unwrap().iter().map(|part| positions(part)[0]).collect::<Vec<_>>(), [3.0]);
    assert_says(&warnings, &["all scenes but the default one"]);
}

#[test]
fn what_is_left_out_is_named_and_an_unknown_requirement_is_refused() {
    let mut model = Model::textured();
    model.0["animations"] = json!([{ "channels": [{ "target": { "path": "pointer" } }] }]);
    model.0["extensionsUsed"] = json!(["KHR_texture_transform", "KHR_lights_punctual", "KHR_materials_future"]);
    model.0["extensionsRequired"] = json!(["KHR_lights_punctual"]);
    let (primitives, warnings) = model.try_load();
    assert!(primitives.is_ok());
    let wanted = "the extension `KHR_lights_punctual`, the extension `KHR_materials_future`, animations";
    assert!(warnings.ends_with(&format!("m.gltf: warning: left out: {wanted}")), "{warnings}");
    model.0["extensionsRequired"][0] = "KHR_materials_future".into();
    assert_says(&model.try_load().0.unwrap_err(), &["needs the glTF extension `KHR_materials_future`"]);
}

#[test]
fn an_error_names_its_place_in_the_document() {
    for (pointer, value, message) in [
        ("/asset/version", json!("1.0"), "reads glTF 2"),
        ("/nodes/0/mesh", json!("first"), "cannot read `nodes[0].mesh`"),
        ("/nodes/0/mesh", json!(4), "there is no mesh 4; the file has 1"),
        ("/nodes/0", json!({ "children": [0] }), "do not form a tree"),
        ("/accessors/0/count", json!(4), "accessor 0: its 4 elements do not fit in buffer view 0"),
        ("/accessors/0/type", json!("VEC2"), "accessor 0: its type `VEC2`"),
        ("/buffers/0/uri", json!("https://example.invalid/a.bin"), "downloads nothing"),
    ] {
        let mut model = Model::new();
        *model.0.pointer_mut(pointer).unwrap() = value;
        assert_says(&model.try_load().0.unwrap_err(), &[message]);
    }
}

fn altered_model(model: Model) -> BoxedStrategy<String> {
    altered(model.0.to_string().as_bytes()).boxed()
}

proptest! {
    #![proptest_config(crate::properties::seeded())]

    #[test]
    fn an_altered_model_is_refused_by_name_or_is_whole(
        text in prop_oneof![altered_model(skinned()), altered_model(Model::textured()), altered_model(compressed("EXT_meshopt_compression"))]
    ) {
        match read_first(&[("m.gltf", text.as_bytes())], Files::mesh).0 {
            Ok(mesh) => prop_assert!(mesh.primitives.iter().all(|part| part.extras.values().all(|values| values.len() == part.vertices.len()))),
            Err(error) => prop_assert!(error.place.is_some()),
        }
    }
}
