//! `values.json`: params, MIDI bindings and the orbit that stay with a sketch. Writing it does not reload the sketch.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::Knob;
use super::midi::Control;
use crate::diagnostic::{Diagnostic, Result};
use crate::files::{output, stored};
use crate::plan::{Orbit, Params, Value};
use crate::sketch::{Request, SCRIPT_NAME, Sketch};

pub const VALUES_NAME: &str = "values.json";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    #[serde(flatten)]
    pub control: Control,
    #[serde(rename = "param")]
    pub knob: Knob,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct KeptValues {
    pub params: Params,
    pub midi: Vec<Binding>,
    pub orbit: Orbit,
    /// Keys that this version does not know are written back as they were.
    others: Map<String, Json>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(default)]
    params: Map<String, Json>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    midi: Vec<Binding>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    orbit: Option<Orbit>,
    #[serde(flatten)]
    others: Map<String, Json>,
}

fn from_json(json: &Json) -> Option<Value> {
    match json {
        Json::Bool(flag) => Some(Value::Bool(*flag)),
        Json::Array(items) => items.iter().map(Json::as_f64).collect::<Option<Vec<_>>>().map(Value::vector),
        other => other.as_f64().map(Value::Number),
    }
}

impl KeptValues {
    /// Several lone shaders may share a folder, so each has a file of its own.
    pub fn path(request: &Request) -> PathBuf {
        let folder = request.folder();
        match request.path.file_name() {
            Some(name) if request.path != folder && name != SCRIPT_NAME => {
                folder.join(format!("{}.{VALUES_NAME}", name.to_string_lossy()))
            }
            _ => folder.join(VALUES_NAME),
        }
    }

    /// Empty where there is no file.
    pub fn read(request: &Request) -> Result<Self> {
        let path = Self::path(request);
        if !path.exists() {
            return Ok(Self::default());
        }
        let source = request.files().source(&path)?;
        let Stored { params, midi, orbit, others, .. } = stored::parse(&source, VERSION)?;
        let param = |(name, json): (String, Json)| match from_json(&json) {
            Some(value) => Ok((name, value)),
            None => {
                Err(Diagnostic::in_file(&path, format!("`{name}` must be a number, true, false or a list of numbers")))
            }
        };
        let orbit = orbit.unwrap_or_default().clamped();
        if !orbit.yaw.is_finite() {
            return Err(Diagnostic::in_file(&path, "the orbit's `yaw` is too large"));
        }
        Ok(Self { params: params.into_iter().map(param).collect::<Result<_>>()?, midi, orbit, others })
    }

    pub fn json_of(value: &Value) -> Json {
        match value {
            Value::Bool(flag) => (*flag).into(),
            Value::Number(number) => (*number).into(),
            other => other.flatten().unwrap_or_default().into(),
        }
    }

    pub fn text(&self) -> String {
        let params = self.params.iter().map(|(name, value)| (name.clone(), Self::json_of(value))).collect();
        let orbit = Some(self.orbit).filter(|orbit| *orbit != Orbit::default());
        stored::text(&Stored { version: VERSION, params, midi: self.midi.clone(), orbit, others: self.others.clone() })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        output::write_file(path, self.text().as_bytes())
    }

    /// The kept values, with `set` on top.
    pub fn with_overrides(&self, set: &Params) -> Params {
        self.params.clone().into_iter().chain(set.clone()).collect()
    }

    /// Warns of each value that does not suit the sketch. The value stays in the file, in case the param comes back.
    pub fn mismatch_warnings(&self, sketch: &Sketch, path: &Path) -> Vec<Diagnostic> {
        let reasons = self.params.iter().filter_map(|(name, value)| sketch.plan.accept(name, value).err());
        reasons.map(|why| Diagnostic::in_file(path, why).into_warning()).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::properties::damaged;

    const FILE: &str = r#"{ "version": 1, "params": { "tint": [1, 0.5], "lit": true, "gain": 7 }, "note": "mine",
        "midi": [{ "channel": 2, "kind": "cc", "number": 74, "param": "tint.y" }] }"#;

    proptest::proptest! {
        #![proptest_config(crate::properties::seeded())]

        #[test]
        fn a_damaged_file_is_refused_by_name_or_is_written_back_whole(text in damaged(FILE.as_bytes())) {
            let folder = tempfile::tempdir().unwrap();
            let request = Request { path: folder.path().into(), ..Request::default() };
            let path = folder.path().join(VALUES_NAME);
            std::fs::write(&path, text).unwrap();
            match KeptValues::read(&request) {
                Ok(kept) => {
                    std::fs::write(&path, kept.text()).unwrap();
                    prop_assert_eq!(KeptValues::read(&request), Ok(kept));
                }
                Err(error) => prop_assert!(error.render().contains(VALUES_NAME)),
            }
        }
    }
}
