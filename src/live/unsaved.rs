//! Keeps a fit for a while that the user did not save, or that could not be written where it was meant to go.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::diagnostic::{Diagnostic, Result};
use crate::files;
use crate::fit::Fit;

pub const HOW_LONG: &str = "for up to 7 days";
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
const MOST_FITS: usize = 100;

/// Writes `fit` to the user's cache, or failing that to a temporary folder. It is named after `sketch`.
pub fn set_aside(fit: &Fit, sketch: &Path) -> Result<PathBuf> {
    let prefix = format!("{}-", sketch.file_name().unwrap_or_default().to_string_lossy());
    if let Some(root) = files::cache_folder().map(|cache| cache.join("unsaved")) {
        remove_old(&root);
        if let Ok(folder) = fit.save_numbered(&root, &prefix) {
            return Ok(folder);
        }
    }
    let temporary = tempfile::Builder::new().prefix("pupil-unsaved-").tempdir();
    let temporary = temporary.map_err(|why| Diagnostic::in_file(&std::env::temp_dir(), why))?;
    let folder = fit.save_numbered(temporary.path(), &prefix)?;
    let _ = temporary.keep();
    Ok(folder)
}

/// It makes room for one more.
fn remove_old(root: &Path) {
    let entries = std::fs::read_dir(root).into_iter().flatten().flatten();
    let mut fits: Vec<(SystemTime, PathBuf)> =
        entries.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))).collect();
    fits.sort();
    for (newer, (written, folder)) in fits.iter().rev().enumerate() {
        if newer + 1 >= MOST_FITS || written.elapsed().is_ok_and(|age| age > LIFETIME) {
            let _ = std::fs::remove_dir_all(folder);
        }
    }
}
