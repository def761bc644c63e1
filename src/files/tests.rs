//! Damaged assets give errors, never panics.

use proptest::prelude::*;

use super::*;

const OBJ: &str = "v 0 0 0 1 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvn 0 0 1\nusemtl a\nf 1/1/1 2/1/1 -1/1/1\nf 1 2 3 1\n";
const GLTF: &str = r#"{"asset":{"version":"2.0"},"scenes":[{"nodes":[0]}],"nodes":[{"mesh":0,"children":[1]},{"mesh":0}],
"meshes":[{"primitives":[{"attributes":{"POSITION":0},"indices":1,"mode":4}]}],
"accessors":[{"bufferView":0,"componentType":5126,"count":3,"type":"VEC3"},{"bufferView":0,"componentType":5121,"count":3,"type":"SCALAR"}],
"bufferViews":[{"buffer":0,"byteOffset":0,"byteLength":36}],
"buffers":[{"byteLength":36,"uri":"data:;base64,AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"}]}"#;

fn load(name: &str, text: &str) -> Result<Arc<Mesh>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), text).unwrap();
    Files::new(folder.path(), &[], Decoded::default()).mesh(&folder.path().join(name))
}

#[test]
fn the_undamaged_meshes_load() {
    assert_eq!(
        [("m.obj", OBJ), ("m.gltf", GLTF)].map(|(name, text)| load(name, text).unwrap().primitives.len()),
        [1, 2]
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_damaged_mesh_is_refused_by_name_or_has_sound_indices(is_obj: bool, place: prop::sample::Index, new in "[-0-9/ .e]{0,4}|99999999999") {
        let (name, text) = if is_obj { ("m.obj", OBJ) } else { ("m.gltf", GLTF) };
        let at = *place.get(&text.match_indices(|c: char| c.is_ascii_digit()).map(|(at, _)| at).collect::<Vec<_>>());
        match load(name, &[&text[..at], &new, &text[at + 1..]].concat()) {
            Ok(mesh) => prop_assert!(mesh.primitives.iter().all(|part| part.indices.iter().all(|&index| (index as usize) < part.vertices.len()))),
            Err(error) => prop_assert!(error.place.is_some()),
        }
    }
}
