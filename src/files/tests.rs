//! Damaged assets give errors, never panics.

use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::diagnostic::Result;
use crate::plan::Mesh;
use crate::properties::{altered, damaged, mangled};

const OBJ: &str = "v 0 0 0 1 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvn 0 0 1\nusemtl a\nf 1/1/1 2/1/1 -1/1/1\nf 1 2 3 1\n";
const GLTF: &str = r#"{"asset":{"version":"2.0"},"scenes":[{"nodes":[0]}],"nodes":[{"mesh":0,"children":[1]},{"mesh":0}],
"meshes":[{"primitives":[{"attributes":{"POSITION":0},"indices":1,"mode":4}]}],
"accessors":[{"bufferView":0,"componentType":5126,"count":3,"type":"VEC3"},{"bufferView":0,"componentType":5121,"count":3,"type":"SCALAR"}],
"bufferViews":[{"buffer":0,"byteOffset":0,"byteLength":36}],
"buffers":[{"byteLength":36,"uri":"data:;base64,AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"}]}"#;

const PACK: &str = r#"{ "version": 1, "paths": { ".": { "a": "outside/../../secret", "b": "own" } } }"#;

fn load(name: &str, text: &str) -> Result<Arc<Mesh>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), text).unwrap();
    Files::new(folder.path(), &[], AssetCache::default()).mesh(&folder.path().join(name))
}

#[test]
fn the_undamaged_meshes_load() {
    assert_eq!(
        [("m.obj", OBJ), ("m.gltf", GLTF)].map(|(name, text)| load(name, text).unwrap().primitives.len()),
        [1, 2]
    );
}

proptest! {
    #![proptest_config(crate::properties::seeded())]

    #[test]
    fn a_pack_file_leads_to_no_file_outside(text in damaged(PACK.as_bytes())) {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("s");
        std::fs::create_dir(&root).unwrap();
        for (name, content) in [("../secret", "secret"), ("own", "own"), (PACK_NAME, &text)] {
            std::fs::write(root.join(name), content).unwrap();
        }
        let files = Files::new(&root, &[], AssetCache::default());
        for name in ["a", "b"] {
            match files.source(&files.locate(&root.join("script"), name)) {
                Ok(source) => prop_assert_eq!(&source.text, "own"),
                Err(error) => prop_assert!(error.place.is_some() && !error.render().contains('\x1b')),
            }
        }
    }

    #[test]
    fn any_bytes_give_text_with_plain_line_ends(bytes: Vec<u8>, text in "[a-z]\\PC{0,20}[a-z]") {
        prop_assert!(!decode_text(&bytes).contains('\r'));
        let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect();
        prop_assert_eq!(decode_text(&wide), decode_text(text.as_bytes()));
    }

    #[test]
    fn a_damaged_mesh_is_refused_by_name_or_has_sound_indices(
        (name, text) in prop_oneof![(Just("m.obj"), mangled(OBJ)), (Just("m.gltf"), altered(GLTF.as_bytes()))]
    ) {
        match load(name, &text) {
            Ok(mesh) => prop_assert!(mesh.primitives.iter().all(|part| part.indices.iter().all(|&index| (index as usize) < part.vertices.len()))),
            Err(error) => prop_assert!(error.place.is_some()),
        }
    }
}
