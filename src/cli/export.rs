//! `pupil export`.

use std::path::{Path, PathBuf};

use super::options::named;
use crate::diagnostic::{Diagnostic, Result};
use crate::files::{output, read_limited};
use crate::fit::Fit;
use crate::fit::export::{self, Format};
use crate::plan::limits;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder of a saved fit
    fit: PathBuf,
    /// A GLSL function, a whole Shadertoy shader, or the weights alone
    #[arg(long, value_parser = named::<Format>())]
    format: Format,
    /// The file to write; only an earlier export is overwritten
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub fn export(arguments: &Arguments) -> Result<()> {
    let fit = Fit::open(&arguments.fit)?;
    check_replaceable(&arguments.out)?;
    let exported =
        export::export(&fit, arguments.format).map_err(|error| Diagnostic::in_file(&arguments.fit, error.message))?;
    output::write_file(&arguments.out, &exported)
}

/// A slip in `--out` must not cost the fit's own files, or the shader that the export is meant for.
fn check_replaceable(path: &Path) -> Result<()> {
    // A pipe, a device or an empty file has nothing to lose.
    if !path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) {
        return Ok(());
    }
    if read_limited(path, limits::ASSET_BYTES).is_ok_and(|bytes| export::is_export(&bytes)) {
        return Ok(());
    }
    Err(Diagnostic::in_file(
        path,
        "this file is not an earlier export, so it is never overwritten; choose another name for --out",
    ))
}
