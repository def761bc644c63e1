//! Writes that happen whole or not at all.

use std::io::Write;
use std::path::Path;

use super::{absolute, read_limited};
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::limits;

const TEMPORARY_PREFIX: &str = ".pupil-";

fn unwritable(path: &Path, error: impl std::fmt::Display) -> Diagnostic {
    // tempfile appends its own file's name, which would only confuse.
    let message = error.to_string();
    let cause = message.split(" at path ").next().unwrap_or_default();
    Diagnostic::in_file(path, format!("cannot write here: {cause}"))
}

fn parent(path: &Path) -> std::path::PathBuf {
    absolute(&absolute(path).parent().map_or_else(|| ".".into(), Path::to_owned))
}

fn temporary_file(path: &Path) -> Result<tempfile::NamedTempFile> {
    if path.is_dir() {
        return Err(unwritable(path, "it is a folder"));
    }
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder.prefix(TEMPORARY_PREFIX).tempfile_in(parent(path)).map_err(|error| unwritable(path, error))
}

/// A slip in `--out` must not cost a fit or a shader. Only a file that `is_kind` accepts may be overwritten.
pub fn check_replaceable(path: &Path, kind: &str, is_kind: impl Fn(&[u8]) -> bool) -> Result<()> {
    // A pipe, a device or an empty file has nothing to lose.
    let has_content = path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0);
    if !has_content || read_limited(path, limits::ASSET_BYTES).is_ok_and(|bytes| is_kind(&bytes)) {
        return Ok(());
    }
    let why = format!("this file is not {kind}, so it is never overwritten; choose another name for --out");
    Err(Diagnostic::in_file(path, why))
}

/// Fails now if `write_file` would fail later, after long work.
pub fn check_writable(path: &Path) -> Result<()> {
    if is_special(path) { Ok(()) } else { temporary_file(path).map(drop) }
}

/// A pipe or a device, which must be written to and never replaced.
fn is_special(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Replaces the file at `path`.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    if is_special(path) {
        return std::fs::write(path, bytes).map_err(|error| unwritable(path, error));
    }
    let mut file = temporary_file(path)?;
    file.write_all(bytes).and_then(|()| file.as_file().sync_all()).map_err(|error| unwritable(path, error))?;
    file.persist(path).map(drop).map_err(|error| unwritable(path, error.error))
}

fn temporary_folder(path: &Path) -> Result<tempfile::TempDir> {
    let empty = std::fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
    if path.symlink_metadata().is_ok() && !empty {
        return Err(Diagnostic::in_file(path, "this exists already and is never overwritten; choose another name"));
    }
    std::fs::create_dir_all(parent(path)).map_err(|error| unwritable(path, error))?;
    scratch_beside(path)
}

/// A temporary folder from which a file can be renamed to `path`.
pub fn scratch_beside(path: &Path) -> Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(parent(path)).map_err(|error| unwritable(path, error))
}

/// Fails now if `write_folder` would fail later, after long work.
pub fn check_new_folder(path: &Path) -> Result<()> {
    temporary_folder(path).map(drop)
}

/// Makes a new folder, or fills an empty one. The files appear together or not at all.
pub fn write_folder(path: &Path, files: &[(&Path, &[u8])]) -> Result<()> {
    let staging = temporary_folder(path)?;
    let written = files.iter().try_for_each(|(name, bytes)| {
        let staged = staging.path().join(name);
        std::fs::create_dir_all(parent(&staged))?;
        let mut file = std::fs::File::create_new(staged)?;
        file.write_all(bytes).and_then(|()| file.sync_all())
    });
    let moved = written.and_then(|()| {
        // Replacing the working directory would leave the user's shell in a deleted folder.
        if absolute(path) == absolute(Path::new(".")) {
            return std::fs::read_dir(staging.path())?.try_for_each(|entry| {
                entry.and_then(|entry| std::fs::rename(entry.path(), path.join(entry.file_name())))
            });
        }
        // Neither call touches a folder with files in it, so a race cannot overwrite one.
        let _ = std::fs::remove_dir(path);
        std::fs::rename(staging.path(), path)
    });
    moved.map_err(|error| unwritable(path, error))?;
    // Not every system can open a folder, and the files themselves are already on the disk.
    let _ = std::fs::File::open(parent(path)).and_then(|folder| folder.sync_all());
    Ok(())
}
