//! JSON files. The small ones that Pupil keeps in a sketch's folder each have a `version`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Result, SourceFile};

#[derive(Deserialize)]
struct Head {
    version: u32,
}

/// Reads any JSON file, with an error at its line.
pub fn from_json<T: DeserializeOwned>(source: &SourceFile) -> Result<T> {
    serde_json::from_str(&source.text).map_err(|error| {
        let message = error.to_string();
        let mut place = source.place(error.line().max(1) as u32, error.column().max(1) as u32);
        // The whole file is often one line, which is too long to quote.
        place.source_line.take_if(|line| line.len() > 200);
        Diagnostic::error(message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause)).at(place)
    })
}

/// Reads any version up to `newest`.
pub fn parse<T: DeserializeOwned>(source: &SourceFile, newest: u32) -> Result<T> {
    let Head { version } = from_json(source)?;
    if version > newest {
        let why = format!("this file has version {version}, and this Pupil reads up to {newest}; update Pupil");
        return Err(Diagnostic::in_file(&source.path, why));
    }
    from_json(source)
}

pub fn text(content: &impl Serialize) -> String {
    // Only a map with keys that are not text could fail.
    serde_json::to_string_pretty(content).unwrap_or_default() + "\n"
}
