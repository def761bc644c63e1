//! The small JSON files that Pupil keeps in a sketch's folder. Each has a `version`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Place, Result, SourceFile};

#[derive(Deserialize)]
struct Head {
    version: u32,
}

/// Reads any version up to `newest`.
pub fn parse<T: DeserializeOwned>(source: &SourceFile, newest: u32) -> Result<T> {
    let malformed = |why: serde_json::Error| {
        let (line, message) = (why.line().max(1), why.to_string());
        Diagnostic::error(message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause)).at(Place {
            file: source.path.clone(),
            position: Some((line as u32, why.column().max(1) as u32)),
            source_line: source.text.lines().nth(line - 1).map(Into::into),
        })
    };
    let Head { version } = serde_json::from_str(&source.text).map_err(malformed)?;
    if version > newest {
        let why = format!("this file has version {version}, and this Pupil reads up to {newest}; update Pupil");
        return Err(Diagnostic::in_file(&source.path, why));
    }
    serde_json::from_str(&source.text).map_err(malformed)
}

pub fn text(content: &impl Serialize) -> String {
    // Only a map with keys that are not text could fail.
    serde_json::to_string_pretty(content).unwrap_or_default() + "\n"
}
