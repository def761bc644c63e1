//! Files as people have them, and damaged ones, which give errors and never panics.

use std::path::Path;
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

/// Writes `contents` into a new folder, and has `read` read the first. Gives the result and the warnings.
pub fn read_first<T>(contents: &[(&str, &[u8])], read: fn(&Files, &Path) -> Result<T>) -> (Result<T>, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in contents {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    let files = Files::new(folder.path(), &[], AssetCache::default());
    let result = read(&files, &folder.path().join(contents[0].0));
    let warnings: Vec<String> = files.warnings().iter().map(ToString::to_string).collect();
    (result, warnings.join("\n"))
}

/// A picture of one row, in the format of the extension `format`.
pub fn encoded(format: &str, pixels: &[[u8; 4]]) -> Vec<u8> {
    let picture = image::RgbaImage::from_raw(pixels.len() as u32, 1, pixels.concat()).unwrap();
    let mut bytes = std::io::Cursor::new(Vec::new());
    picture.write_to(&mut bytes, image::ImageFormat::from_extension(format).unwrap()).unwrap();
    bytes.into_inner()
}

#[track_caller]
pub fn assert_near(found: &[f32], wanted: &[f32]) {
    let is_near = found.len() == wanted.len() && found.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 2e-3);
    assert!(is_near, "{found:?} is not {wanted:?}");
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

fn load(name: &str, text: &str) -> Result<Arc<Mesh>> {
    read_first(&[(name, text.as_bytes())], Files::mesh).0
}

#[test]
fn a_wav_file_with_wrong_sizes_gives_the_same_sound() {
    let word = |size: u32| size.to_le_bytes();
    let wav = |riff: u32, extra: &[u8], frame_bytes: u8, data: u32| {
        let format = [1, 0, 1, 0, 0x40, 0x1f, 0, 0, 0x80, 0x3e, 0, 0, frame_bytes, 0, 16, 0];
        let samples = [0, 0x40, 0, 0xc0].repeat(4);
        [b"RIFF", &word(riff)[..], b"WAVEfmt ", &word(16), &format, extra, b"data", &word(data), &samples].concat()
    };
    let files = [
        wav(52, b"", 2, 16),
        wav(44, b"", 2, 16),
        wav(0, b"", 2, 0),
        wav(u32::MAX, b"", 2, u32::MAX),
        wav(60, b"", 2, 24),
        wav(52, b"", 0, 16),
        wav(52, b"", 2, 4),
        wav(52, b"note\x02\0\0\0abcd", 2, 16),
        wav(52, b"note\x06\0\0\0abcd", 2, 16),
        [wav(52, b"", 2, 14), b"LIST\x02\0\0\0ab".into()].concat(),
        [wav(52, b"", 2, 16), vec![0; 10]].concat(),
        wav(52, b"note\x03\0\0\0abc", 2, 16),
        wav(52, b"note\x03\0\0\0abc\0", 2, 16),
        [wav(52, b"", 2, 16), b"id3 \x02\0\0\0ab".into()].concat(),
    ];
    for (number, file) in files.iter().enumerate() {
        let sound = read_first(&[("a.wav", file)], Files::sound).0.unwrap();
        assert_eq!((sound.rate, &sound.samples), (8000, &[0.5, -0.5].repeat(4)), "file {number}");
    }
}

#[test]
fn a_binary_file_is_no_source_but_a_stray_control_character_is_harmless() {
    let error =
        |name: &str, bytes: &[u8]| read_first(&[(name, bytes)], Files::source).0.err().map(|error| error.message);
    let picture = encoded("png", &[[1, 2, 3, 4]]);
    assert_eq!(error("a.frag", &picture).unwrap(), "this is not a shader, but a binary file");
    assert_says(&error("a.rhai", &picture).unwrap(), &["not a script"]);
    assert_says(&error("a.frag", b"\x03\x02\x23\x07\0\0\x01\0\x01").unwrap(), &[".spv"]);
    assert_eq!(error("a.frag", b"// \x07\x1b[1m\x0c\nvoid main() {}\0"), None);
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
