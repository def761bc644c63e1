//! Shadertoy's JSON. The API and the export differ in their wrapping, in some keys, and in the types of values.

use std::path::Path;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::diagnostic::{Diagnostic, Result, SourceFile};
use crate::files::{decode_text, stored};

#[derive(Deserialize)]
pub struct Shader {
    #[serde(default)]
    pub info: Info,
    #[serde(rename = "renderpass")]
    pub passes: Vec<Pass>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Info {
    #[serde(deserialize_with = "text")]
    pub id: String,
    #[serde(deserialize_with = "text")]
    pub name: String,
    #[serde(deserialize_with = "text")]
    pub username: String,
    #[serde(deserialize_with = "text")]
    pub description: String,
    #[serde(deserialize_with = "text")]
    pub license: String,
}

#[derive(Deserialize)]
pub struct Pass {
    pub code: String,
    #[serde(default, deserialize_with = "text")]
    pub name: String,
    #[serde(default, rename = "type", deserialize_with = "text")]
    pub kind: String,
    #[serde(default)]
    pub inputs: Vec<Input>,
    #[serde(default)]
    pub outputs: Vec<Output>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Input {
    #[serde(deserialize_with = "text")]
    pub id: String,
    #[serde(deserialize_with = "text")]
    pub channel: String,
    pub sampler: Sampler,
    // Some tools write both spellings of these.
    ctype: Option<String>,
    r#type: Option<String>,
    src: Option<String>,
    filepath: Option<String>,
}

impl Input {
    pub fn kind(&self) -> &str {
        self.ctype.as_deref().or(self.r#type.as_deref()).unwrap_or_default()
    }

    pub fn path(&self) -> &str {
        self.src.as_deref().or(self.filepath.as_deref()).unwrap_or_default()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Output {
    #[serde(deserialize_with = "text")]
    pub id: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Sampler {
    #[serde(deserialize_with = "text")]
    pub filter: String,
    #[serde(deserialize_with = "text")]
    pub wrap: String,
    #[serde(deserialize_with = "text")]
    pub vflip: String,
    #[serde(deserialize_with = "text")]
    pub srgb: String,
}

/// Ids and flags come both in quotes and without.
fn text<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(from)? {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    })
}

pub fn read(path: &Path, bytes: &[u8]) -> Result<Vec<Shader>> {
    let source = SourceFile::new(path.to_owned(), decode_text(bytes));
    let json: Value = stored::from_json(&source)
        .map_err(|error| Diagnostic { message: format!("this is not JSON: {}", error.message), ..error })?;
    if let Some(error) = json.get("Error") {
        return Err(Diagnostic::in_file(path, format!("Shadertoy gave no shader, but the error {error}")));
    }
    let all = json.get("shaders").unwrap_or(&json);
    let all = all.as_array().map_or(std::slice::from_ref(all), Vec::as_slice);
    let shader = |(one, number): (&Value, usize)| {
        let which = if all.len() == 1 { "this".into() } else { format!("entry {number}") };
        Shader::deserialize(one.get("Shader").unwrap_or(one))
            .map_err(|why| Diagnostic::in_file(path, format!("{which} is not a shader from Shadertoy: {why}")))
    };
    if all.is_empty() {
        return Err(Diagnostic::in_file(path, "the file holds no shader"));
    }
    all.iter().zip(1..).map(shader).collect()
}
