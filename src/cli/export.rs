//! `pupil export`.

use std::path::PathBuf;

use super::options::DeviceOptions;
use crate::console::lines::Printer;
use crate::diagnostic::{Diagnostic, Result};
use crate::export::{self, Options};
use crate::fit::Fit;
use crate::live::{Event, Reply};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder of a saved fit
    fit: PathBuf,
    /// The file to write, or with --textures the folder; only an earlier export is overwritten
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    #[command(flatten)]
    options: Options,
    /// Print events as JSON lines
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    device: DeviceOptions,
}

pub fn export(arguments: &Arguments) -> Result<()> {
    let fit = Fit::open(&arguments.fit)?;
    let exported = export::export(&fit, &arguments.options, &arguments.out, || arguments.device.kernel_context());
    let at_the_fit = |error: Diagnostic| match error.place {
        Some(_) => error,
        None => Diagnostic::in_file(&arguments.fit, error.message),
    };
    let report = exported.map_err(at_the_fit)?;
    let printer = Printer { json: arguments.json };
    report.warnings.into_iter().for_each(|warning| printer.print(&Event::Problem(warning)));
    printer.print(&Event::Done(Reply { text: report.lines.join("\n"), fields: report.fields }));
    Ok(())
}
