//! What the property tests share: their seed, and ways to damage a good input.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::files::decode_text;

/// Pieces that end strings, comments, lines, numbers and folders.
const NASTY: &[&str] = &[
    "\"",
    "'",
    "\\",
    "\n",
    "\r",
    "\0",
    "\u{1b}",
    "\u{2028}",
    "é",
    "😀",
    "/*",
    "*/",
    "//",
    "#",
    ";",
    ":",
    ",",
    " ",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    "<",
    ">",
    "`",
    "${",
    "../",
    "/",
    "-",
    ".",
    "0",
    "-1",
    "1e999",
    "4294967296",
    "99999999999999999999",
];

/// Property tests repeat exactly, unless `PROPTEST_RNG_SEED` and `PROPTEST_CASES` turn them into a fuzzer.
pub fn seeded() -> Config {
    let config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random { Config { rng_seed: RngSeed::Fixed(1), ..config } } else { config }
}

/// `text`, with a few parts cut out, repeated or replaced.
pub fn mangled(text: &str) -> impl Strategy<Value = String> + use<> {
    let whole: Vec<char> = text.chars().collect();
    let edit = (any::<(Index, Index)>(), 0..12_usize, select(NASTY), 0..16_u8);
    prop::collection::vec(edit, 1..4).prop_map(move |edits| {
        let mut text = whole.clone();
        for ((place, other), len, nasty, kind) in edits {
            let at = place.index(text.len() + 1);
            let to = other.index(text.len() + 1);
            let part = at..text.len().min(at + len);
            match kind {
                0 => text.truncate(at),
                1..=4 => drop(text.drain(part)),
                5..=7 => drop(text.splice(to..to, text[part].to_vec())),
                8..=10 => drop(text.splice(part, nasty.chars())),
                _ => drop(text.splice(at..at, nasty.chars())),
            }
        }
        text.into_iter().collect()
    })
}

/// The JSON text `whole`, with a few of its values, lists or objects replaced. Any new text has `intruder` in it.
pub fn altered(whole: &[u8]) -> impl Strategy<Value = String> + use<> {
    let whole: Value = serde_json::from_slice(whole).unwrap();
    let nasty = || prop::collection::vec(select(NASTY), 0..4).prop_map(|parts| parts.concat());
    let absurd = prop_oneof![
        any::<i64>().prop_map(Value::from),
        (0..300_u32).prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        (nasty(), nasty()).prop_map(|(before, after)| format!("{before}intruder{after}").into()),
        select(vec![Value::Null, true.into(), u32::MAX.into(), Value::Array(Vec::new())]),
    ];
    prop::collection::vec((any::<Index>(), absurd), 1..3).prop_map(move |changes| {
        let mut json = whole.clone();
        for (place, value) in changes {
            let pointer = place.get(&pointers(&json, String::new())).clone();
            if let Some(old) = json.pointer_mut(&pointer) {
                *old = value;
            }
        }
        json.to_string()
    })
}

/// The JSON text `whole`, either `altered` or `mangled`.
pub fn damaged(whole: &[u8]) -> BoxedStrategy<String> {
    prop_oneof![altered(whole), mangled(&decode_text(whole))].boxed()
}

fn pointers(value: &Value, own: String) -> Vec<String> {
    let inside: Vec<(String, &Value)> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, item)| (key.replace('/', "~1"), item)).collect(),
        _ => Vec::new(),
    };
    inside.into_iter().flat_map(|(key, item)| pointers(item, format!("{own}/{key}"))).chain([own.clone()]).collect()
}

/// Whether a script that Pupil wrote parses, and uses no variable that it does not declare.
pub fn check_script(script: &str) -> Result<(), TestCaseError> {
    let compiled = rhai::Engine::new_raw().set_strict_variables(true).set_max_expr_depths(0, 0).compile(script);
    compiled.map(drop).map_err(|why| TestCaseError::fail(format!("{why} in:\n{script}")))
}
