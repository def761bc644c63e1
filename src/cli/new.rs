//! `pupil new`.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, PossibleValuesParser};
use include_dir::{Dir, include_dir};

use crate::console::lines::say;
use crate::diagnostic::{Result, bail, printable, shown};
use crate::files::output;
use crate::plan::CudaFile;
use crate::sketch::SCRIPT_NAME;

pub const DEFINITIONS_NAME: &str = "pupil.d.rhai";

static STARTERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/sketches");

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to make; it may exist if it is empty
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The starter to copy
    #[arg(long, value_name = "STARTER", default_value = "striped", value_parser = starters())]
    from: String,
}

/// Each starter's help is the first line of its script.
fn starters() -> PossibleValuesParser {
    PossibleValuesParser::new(STARTERS.dirs().filter_map(|starter| {
        let script = STARTERS.get_file(starter.path().join(SCRIPT_NAME))?.contents_utf8()?;
        Some(PossibleValue::new(starter.path().to_str()?).help(script.lines().next()?.trim_start_matches("// ")))
    }))
}

fn gather<'a>(folder: &Dir<'a>, root: &Path, files: &mut Vec<(&'a Path, &'a [u8])>) {
    files.extend(folder.files().filter_map(|file| Some((file.path().strip_prefix(root).ok()?, file.contents()))));
    // Fits that were saved while a starter ran in the checkout are not part of it.
    folder.dirs().filter(|inner| !inner.path().ends_with("fits")).for_each(|inner| gather(inner, root, files));
}

pub fn new(arguments: &Arguments) -> Result<()> {
    let Some(starter) = STARTERS.get_dir(&arguments.from) else { bail!("there is no starter `{}`", arguments.from) };
    let mut files = vec![(Path::new(DEFINITIONS_NAME), &include_bytes!("pupil.d.rhai")[..])];
    gather(starter, starter.path(), &mut files);
    output::write_folder(&arguments.folder, &files)?;
    let flag = if files.iter().any(|(path, _)| CudaFile::of(path).is_some()) { " --cuda" } else { "" };
    say(&printable(&format!("made {0}; run it with `pupil {0}{flag}`", shown(&arguments.folder))));
    Ok(())
}
