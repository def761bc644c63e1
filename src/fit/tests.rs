use std::io::{Cursor, Read, Write};

use proptest::prelude::*;

use super::*;
use crate::nn::reference::tests::{architectures, case, test_weights};
use crate::plan::{Choices, Input, Kind, Parameter, Range, Recipe, Wrap};
use crate::properties::{altered, damaged};

const FIXTURES: &str = "tests/fixtures";

#[test]
fn every_network_survives_saving() {
    for (architecture, loss) in architectures() {
        let (model, training) = case(&architecture, loss);
        let input = |n| Input { name: format!("input{n}"), min: -1.5, max: 0.1, default: 0.0 };
        let domain = Domain { inputs: (0..architecture.inputs).map(input).collect(), time: Some([0.5, 2.0]) };
        let weights = test_weights(&model, &training);
        let form = Form::Picture(architecture);
        let notes = Fit::notes_of(&form, &Origin { digest: "d".into(), note: "\"\n\\".into() }, &training, 5);
        let fit = Fit { form, weights: model.rounded(&weights), model, domain, scaling: Scaling::default(), notes };
        let (manifest, bytes) = fit.encode().unwrap();
        assert_eq!(Fit::decode(Path::new("fit"), manifest.as_bytes(), &bytes), Ok(fit));
    }
}

fn signatures() -> [Signature; 4] {
    let unit = |name: &str, components| {
        Parameter::input(name, components, Range::Box { low: vec![0.0; components], high: vec![1.0; components] })
    };
    let of = |kind, returns, parameters| Signature { kind, name: "f".into(), returns, parameters };
    let outs = (0..4).map(|n| Parameter::output(&format!("map{n}"), 4));
    [
        of(
            Kind::Function,
            3,
            vec![Parameter::input("l", 3, Range::Hemisphere), Parameter::input("v", 3, Range::Hemisphere)],
        ),
        of(Kind::Distance, 1, vec![unit("p", 3)]),
        of(
            Kind::Textures { size: [301, 77], wrap: Wrap::Mirror },
            0,
            [unit("uv", 2), unit("lod", 1)].into_iter().chain(outs).collect(),
        ),
        of(Kind::Samples, 0, vec![Parameter::input("a", 1, Range::Measured), Parameter::output("b", 2)]),
    ]
}

#[test]
fn a_budget_is_kept_and_mostly_used_and_every_such_fit_survives_saving() {
    for (signature, budget) in
        signatures().iter().flat_map(|one| [1000, 1536, 4096, 20_000, 33_000, 90_000].map(|budget| (one, budget)))
    {
        let choices = Choices { budget: Some(budget), ..Choices::of(Recipe::Standard) };
        let Design { form, model, training, .. } = Design::of_function(&choices, signature, None).unwrap();
        let weights = model.rounded(&test_weights(&model, &training));
        let fit =
            Fit { scaling: form.first_scaling(), form, model, weights, domain: Domain::default(), notes: Map::new() };
        let (manifest, bytes) = fit.encode().unwrap();
        let is_largest = fit.model.desc.hidden == [64; 5];
        let is_used = is_largest || bytes.len() as u64 > budget * 7 / 10;
        assert!(
            bytes.len() as u64 <= budget && is_used,
            "{} bytes of {budget} for {}",
            bytes.len(),
            fit.model.describe()
        );
        assert_eq!(Fit::decode(Path::new("fit"), manifest.as_bytes(), &bytes), Ok(fit));
    }
}

#[test]
fn a_budget_for_a_picture_is_kept() {
    for budget in [1000, 4096, 40_000, 500_000] {
        let design =
            Design::of_picture(&Choices { budget: Some(budget), ..Choices::of(Recipe::Standard) }, 0, None).unwrap();
        let bytes = design.form.layout(&design.model).len as u64;
        assert!((budget * 7 / 10..=budget).contains(&bytes), "{bytes} of {budget}");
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
        manifest in damaged(&fixture("schema2/weights.json"))
    ) {
        match Fit::decode(Path::new("fit"), manifest.as_bytes(), &fixture("schema2/weights.f16")) {
            Ok(fit) => prop_assert!(fit.weights.len() == fit.model.len),
            Err(error) => prop_assert!(error.to_string().starts_with("fit/weights.")),
        }
    }

    #[test]
    fn an_altered_manifest_of_schema_3_is_refused_by_name_or_gives_a_usable_fit(
        (name, manifest) in prop::sample::select(&["function", "field", "images"][..])
            .prop_flat_map(|name| (Just(name), altered(&fixture(&format!("schema3/{name}/weights.json")))))
    ) {
        match Fit::decode(Path::new("fit"), manifest.as_bytes(), &fixture(&format!("schema3/{name}/weights.f16"))) {
            Ok(fit) => {
                let infer = |scaled: &[f32]| Ok(crate::nn::cpu::evaluate(&fit.model, &fit.weights, scaled));
                prop_assert!(fit.evaluate(&vec![0.3; fit.model.desc.inputs], infer).is_ok());
            }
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
