use proptest::prelude::*;

use super::*;
use crate::nn::reference::tests::{architectures, case, test_weights};
use crate::plan::{Domain, Input};
use crate::properties::damaged;
use crate::samples::Scaling;
use crate::shader::Compiler;

const LIBRARIES: [Format; 3] = [Format::Glsl, Format::Hlsl, Format::Wgsl];

/// One for each encoding with each activation.
fn picture_fits() -> impl Iterator<Item = Fit> {
    architectures().into_iter().step_by(3).map(|(architecture, loss)| {
        let (model, training) = case(&architecture, loss);
        let input = |n| Input { name: format!("input{n}"), min: 100.0, max: 100.5, default: 100.0 };
        let domain = Domain { inputs: (0..architecture.inputs).map(input).collect(), time: None };
        let weights = model.rounded(&test_weights(&model, &training));
        let form = crate::fit::Form::Picture(architecture);
        Fit { form, weights, model, domain, scaling: Scaling::default(), notes: Map::new() }
    })
}

fn shipment<'a>(fit: &'a Fit, options: &'a Options, format: Format) -> Shipment<'a> {
    Shipment::new(fit, options, format, format.language().unwrap()).unwrap()
}

#[test]
fn every_encoding_and_activation_computes_the_fit() {
    let Some(gpu) = crate::gpu::for_tests_with(|_| {}) else { return };
    let kernels = KernelContext { gpu, compiler: Compiler::start() };
    for (n, fit) in picture_fits().enumerate() {
        // Languages and media take turns, since each program takes a while to compile.
        let options = Options { textures: n / 3 % 2 == 1, ..Options::default() };
        let verdict = Verdict::of(&shipment(&fit, &options, LIBRARIES[n % 3]), &kernels).unwrap();
        let limit = if options.textures { 0.01 } else { 0.001 };
        assert!(verdict.difference.share < limit, "{}: {:?}", fit.model.describe(), verdict.difference);
    }
}

#[test]
fn halves_are_close_in_every_language() {
    let Some(gpu) = crate::gpu::for_tests_with(|_| {}) else { return };
    let kernels = KernelContext { gpu, compiler: Compiler::start() };
    let options = Options { half: true, ..Options::default() };
    for (fit, format) in picture_fits().zip(LIBRARIES) {
        let verdict = Verdict::of(&shipment(&fit, &options, format), &kernels).unwrap();
        assert!(verdict.difference.share < 0.01, "{}: {:?}", format.name(), verdict.difference);
    }
}

#[test]
fn a_verdict_notices_code_that_is_wrong() {
    let Some(gpu) = crate::gpu::for_tests_with(|_| {}) else { return };
    let kernels = KernelContext { gpu, compiler: Compiler::start() };
    let fit = picture_fits().next().unwrap();
    let mut other = fit.clone();
    other.weights[fit.model.layers.last().unwrap().bias()] += 0.25;
    let options = Options::default();
    let wrong = Shipment { fit: &fit, ..shipment(&other, &options, Format::Glsl) };
    assert!((Verdict::of(&wrong, &kernels).unwrap().difference.largest - 0.25).abs() < 1e-3);
}

#[test]
fn a_level_is_filtered_only_while_8_bits_are_enough_for_it() {
    let is_filtered = |fit: &Fit| {
        let options = Options { textures: true, ..Options::default() };
        shipment(fit, &options, Format::Glsl).code(None).contains("textureLod")
    };
    let mut fit = Fit::open(Path::new("tests/fixtures/schema2")).unwrap();
    assert!(is_filtered(&fit));
    // Far entries in a corner of the one dense level make each step of its channels coarse.
    fit.weights[fit.model.dense_len] = 40.0;
    fit.weights[fit.model.dense_len + 1] = -40.0;
    assert!(!is_filtered(&fit));
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("tests/fixtures/{name}")).unwrap()
}

proptest! {
    #![proptest_config(crate::properties::seeded())]

    #[test]
    fn any_fit_that_opens_gives_code_that_parses(
        (name, manifest) in prop::sample::select(&["schema2", "schema3/function", "schema3/field", "schema3/images"][..])
            .prop_flat_map(|name| (Just(name), damaged(&fixture(&format!("{name}/weights.json"))))),
        textures: bool,
    ) {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("weights.json"), manifest).unwrap();
        std::fs::write(folder.path().join("weights.f16"), fixture(&format!("{name}/weights.f16"))).unwrap();
        let Ok(fit) = Fit::open(folder.path()) else { return Ok(()) };
        let options = Options { textures, ..Options::default() };
        prop_assert!(shipment(&fit, &options, Format::Glsl).text().is_ok());
        let text = shipment(&fit, &options, Format::Wgsl).text().unwrap();
        let parsed = naga::front::wgsl::parse_str(&text);
        prop_assert!(text.is_ascii() && parsed.is_ok(), "{parsed:?}");
    }
}
