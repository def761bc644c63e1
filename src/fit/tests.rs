use proptest::prelude::*;

use super::*;
use crate::network::twin::tests::{combinations, lively_weights};
use crate::plan::Input;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

#[test]
fn every_network_survives_saving() {
    for (network, training) in combinations() {
        let input = |n| Input { name: format!("input{n}"), min: -1.5, max: 0.1, default: 0.0 };
        let domain = Domain { inputs: (0..network.architecture.inputs).map(input).collect(), time: Some([0.5, 2.0]) };
        let weights = lively_weights(&network, &training);
        let fit = Fit::trained(
            network,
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

/// Every number, text and list in `value`.
fn leaves(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

fn absurd() -> impl Strategy<Value = Value> {
    prop_oneof![
        any::<i64>().prop_map(Value::from),
        (0..300_u32).prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        ".{0,8}".prop_map(Value::from),
        Just(Value::Null)
    ]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_altered_manifest_is_refused_by_name_or_gives_a_usable_fit(changes in prop::collection::vec((any::<prop::sample::Index>(), absurd()), 1..3)) {
        let read = |name: &str| std::fs::read(format!("{FIXTURES}/schema2/{name}")).unwrap();
        let mut manifest: Value = serde_json::from_slice(&read(MANIFEST)).unwrap();
        for (place, value) in changes {
            let mut leaves = leaves(&mut manifest);
            **place.get_mut(&mut leaves) = value;
        }
        match Fit::decode(Path::new("fit"), manifest.to_string().as_bytes(), &read(WEIGHTS)) {
            Ok(fit) => prop_assert!(fit.weights.len() == fit.network.len && export::export(&fit, export::Format::Glsl).is_ok()),
            Err(error) => prop_assert!(error.to_string().starts_with("fit/weights.")),
        }
    }

    #[test]
    fn an_altered_capture_is_refused_or_reads_the_same(place in 0..2000_usize, from_end: bool, byte: u8, cut: bool) {
        let mut bytes = std::fs::read(format!("{FIXTURES}/capture1.npz")).unwrap();
        let (whole, place) = (Capture::decode(&bytes).unwrap(), if from_end { bytes.len() - 1 - place / 4 } else { place });
        bytes[place] = byte;
        bytes.truncate(if cut { place } else { bytes.len() });
        prop_assert!(Capture::decode(&bytes).map_or(true, |read| read == whole));
    }
}
