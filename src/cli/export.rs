//! `pupil export`.

use std::path::PathBuf;

use super::options::named;
use crate::diagnostic::{Diagnostic, Result};
use crate::files::output;
use crate::fit::Fit;
use crate::fit::export::{self, Format};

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
    output::check_replaceable(&arguments.out, "an unchanged export", export::is_export)?;
    let exported =
        export::export(&fit, arguments.format).map_err(|error| Diagnostic::in_file(&arguments.fit, error.message))?;
    output::write_file(&arguments.out, &exported)
}
