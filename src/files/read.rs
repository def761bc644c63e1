//! Reads one file, up to a size limit.

use std::io::Read;
use std::path::Path;

use crate::diagnostic::{Diagnostic, Result};

/// Reads a file that the user named on the command line or in the console, which may be anywhere.
pub fn read_limited(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let metadata = std::fs::metadata(path).map_err(|error| unreadable(path, &error))?;
    // Opening a pipe or a device could wait for ever.
    if !metadata.is_file() {
        return Err(Diagnostic::in_file(path, "this is not an ordinary file"));
    }
    if metadata.len() > limit {
        return Err(Diagnostic::in_file(path, format!("the file has {} bytes; the limit is {limit}", metadata.len())));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    let read = std::fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    read.map_err(|error| unreadable(path, &error))?;
    Ok(bytes)
}

pub fn unreadable(path: &Path, error: &std::io::Error) -> Diagnostic {
    match error.kind() {
        std::io::ErrorKind::NotFound => Diagnostic::in_file(path, "file not found"),
        _ => Diagnostic::in_file(path, format!("cannot read the file: {error}")),
    }
}
