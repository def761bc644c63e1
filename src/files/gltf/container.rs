//! A glTF file's JSON, alone or inside a GLB file.

use std::path::Path;

use serde_json::Value;

use super::schema::Document;
use crate::diagnostic::{Diagnostic, Place, Result, bail};
use crate::files::decode_text;

const HEADER_BYTES: usize = 12;

/// The document, and a GLB file's binary chunk.
pub fn parse<'a>(path: &Path, bytes: &'a [u8]) -> Result<(Document, &'a [u8])> {
    let is_glb = bytes.starts_with(b"glTF");
    let (json, binary) = if is_glb { chunks(bytes)? } else { (bytes, &[][..]) };
    let mut json: Value = serde_json::from_str(&decode_text(json)).map_err(|error| {
        let position = (!is_glb).then_some((error.line().max(1) as u32, error.column().max(1) as u32));
        let place = Place { file: path.into(), position, source_line: None };
        Diagnostic::error(format!("cannot read the glTF file: {error}")).at(place)
    })?;
    let version = &json["asset"]["version"];
    if !version.to_string().trim_start_matches('"').starts_with('2') {
        bail!("`asset.version` is {version}, and Pupil reads glTF 2");
    }
    tidy(&mut json);
    let document = serde_path_to_error::deserialize(json)
        .map_err(|error| Diagnostic::error(format!("cannot read `{}`: {}", error.path(), error.inner())))?;
    Ok((document, binary))
}

/// The specification lets an integer be written as `1.0`, and some exporters write `null` for what is absent.
fn tidy(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(tidy),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(tidy);
        }
        _ => {
            let is_whole = |number: &f64| number.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(number);
            if let Some(number) = value.as_f64().filter(is_whole) {
                *value = (number as u32).into();
            }
        }
    }
}

/// A GLB file's JSON chunk and binary chunk.
fn chunks(bytes: &[u8]) -> Result<(&[u8], &[u8])> {
    if bytes.get(4) != Some(&2) {
        bail!("this GLB file is not of version 2, which Pupil reads");
    }
    let mut rest = bytes.get(HEADER_BYTES..).unwrap_or_default();
    let mut json = &[][..];
    while let Some((&[a, b, c, d, ref kind @ ..], after)) = rest.split_first_chunk::<8>() {
        let Some((body, after)) = after.split_at_checked(u32::from_le_bytes([a, b, c, d]) as usize) else {
            bail!("the GLB file is cut short");
        };
        match kind {
            b"JSON" => json = body,
            b"BIN\0" => return Ok((json, body)),
            _ => {}
        }
        rest = after;
    }
    Ok((json, &[]))
}
