use std::io::{Cursor, Read, Write};

use proptest::prelude::*;

use super::*;
use crate::nn::reference::tests::{architectures, case, test_weights};
use crate::plan::Input;
use crate::properties::{altered, mangled};

const FIXTURES: &str = "tests/fixtures";

#[test]
fn every_network_survives_saving() {
    for (architecture, loss) in architectures() {
        let (model, training) = case(&architecture, loss);
        let input = |n| Input { name: format!("input{n}"), min: -1.5, max: 0.1, default: 0.0 };
        let domain = Domain { inputs: (0..architecture.inputs).map(input).collect(), time: Some([0.5, 2.0]) };
        let weights = test_weights(&model, &training);
        let fit = Fit::trained(
            architecture,
            &weights,
            domain,
            &Origin { digest: "d".into(), note: "\"\n\\".into() },
            &training,
            5,
        );
        let (manifest, bytes) = fit.encode().unwrap();
        assert_eq!(Fit::decode(Path::new("fit"), manifest.as_bytes(), &bytes), Ok(fit));
    }
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{FIXTURES}/{name}")).unwrap()
}

const MEMBERS: [&str; 4] = ["capture.json", "slices.npy", "training.npy", "held_out.npy"];

fn member(name: &str) -> Vec<u8> {
    let mut archive = zip::ZipArchive::new(Cursor::new(fixture("capture1.npz"))).unwrap();
    let mut content = Vec::new();
    archive.by_name(name).unwrap().read_to_end(&mut content).unwrap();
    content
}

/// The fixture, with another content for one member and checksums that agree with that.
fn capture_with(changed: &str, content: &[u8]) -> Result<Capture> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in MEMBERS {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(&if name == changed { content.into() } else { member(name) }).unwrap();
    }
    Capture::decode(&archive.finish().unwrap().into_inner())
}

/// Whether what `pupil learn` builds from it is sound.
fn is_usable(Capture { samples, about }: &Capture) -> bool {
    let architecture = about.learner.architecture(about.domain.inputs.len());
    let is_sound = architecture.check().is_ok() && about.learner.training(&architecture).batch > 0;
    is_sound && samples.values.len() == samples.shape.len()
}

proptest! {
    #![proptest_config(crate::properties::seeded())]

    #[test]
    fn an_altered_manifest_is_refused_by_name_or_gives_a_usable_fit(
        manifest in prop_oneof![altered(&fixture("schema2/weights.json")), mangled(&decode_text(&fixture("schema2/weights.json")))]
    ) {
        match Fit::decode(Path::new("fit"), manifest.as_bytes(), &fixture("schema2/weights.f16")) {
            Ok(fit) => prop_assert!(fit.weights.len() == fit.model.len && export::export(&fit, export::Format::Glsl).is_ok()),
            Err(error) => prop_assert!(error.to_string().starts_with("fit/weights.")),
        }
    }

    #[test]
    fn a_capture_with_an_altered_manifest_is_refused_or_usable(manifest in altered(&member(MEMBERS[0]))) {
        prop_assert!(capture_with(MEMBERS[0], manifest.as_bytes()).as_ref().map_or(true, is_usable));
    }

    #[test]
    fn a_capture_with_an_altered_array_is_refused_or_usable(name in prop::sample::select(&MEMBERS[1..]), place in 0..200_usize, byte: u8, cut in 0..3_usize) {
        let mut array = member(name);
        let place = place % array.len();
        let len = array.len() - cut / 2;
        array[place] = byte;
        prop_assert!(capture_with(name, &array[..len]).as_ref().map_or(true, is_usable));
    }

    #[test]
    fn an_altered_capture_is_refused_or_reads_the_same(place in 0..2000_usize, from_end: bool, byte: u8, cut: bool) {
        let mut bytes = fixture("capture1.npz");
        let whole = Capture::decode(&bytes).unwrap();
        let place = if from_end { bytes.len() - 1 - place / 4 } else { place };
        bytes[place] = byte;
        bytes.truncate(if cut { place } else { bytes.len() });
        prop_assert!(Capture::decode(&bytes).map_or(true, |read| read == whole));
    }
}
