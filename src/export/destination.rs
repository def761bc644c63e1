//! Where an export goes. It overwrites nothing but an earlier export that nobody has changed, which a checksum tells.

use std::path::{Path, PathBuf};

use super::shipment::Shipment;
use crate::diagnostic::{Diagnostic, Result};
use crate::files::{self, decode_text, output, sha256};
use crate::fit::tensors;
use crate::plan::{Named, limits};

/// What stands before and after the checksum, at the end of a file.
const FOOTER: [&str; 2] = ["// End of the export, whose checksum is ", ""];
const BRIEF_FOOTER: [&str; 2] = ["//Pupil ", ""];
const PAGE_FOOTER: [&str; 2] = ["<!-- End of the export, whose checksum is ", " -->"];
/// The first release began its exports with this, and wrote no footer.
const FIRST_HEADING: &str = "// A network learned with Pupil";

/// It leaves out white space, which editors change unasked.
fn checksum(text: &str) -> String {
    format!("{:.8}", sha256(text.split_whitespace().collect::<String>().as_bytes()))
}

fn with_footer(text: &str, [before, after]: [&str; 2]) -> String {
    format!("{text}{before}{}{after}\n", checksum(text))
}

pub fn signed(code: &str) -> String {
    with_footer(code, FOOTER)
}

pub fn signed_briefly(code: &str) -> String {
    with_footer(code, BRIEF_FOOTER)
}

pub fn signed_page(page: &str) -> String {
    with_footer(page, PAGE_FOOTER)
}

/// The words by which code vouches for its texture.
pub fn texture_mark(png: &[u8]) -> String {
    format!("SHA-256 starts with {:.8}", sha256(png))
}

fn is_unchanged_export(bytes: &[u8]) -> bool {
    let text = decode_text(bytes);
    let text = text.trim();
    let is_signed = |[before, after]: [&str; 2]| {
        text.rsplit_once(before).is_some_and(|(signed, rest)| rest.strip_suffix(after) == Some(&checksum(signed)))
    };
    let is_of_first_release =
        text.starts_with(FIRST_HEADING) && !text.contains(FOOTER[0]) && !text.contains("void main(");
    [FOOTER, BRIEF_FOOTER, PAGE_FOOTER].into_iter().any(is_signed) || is_of_first_release || tensors::is_encoded(bytes)
}

pub fn check_replaceable(path: &Path) -> Result<()> {
    output::check_replaceable(path, "an unchanged export", is_unchanged_export)
}

pub struct Destination {
    /// With `--textures`, the folder of the files.
    folder: Option<PathBuf>,
    pub code: PathBuf,
    pub texture: Option<PathBuf>,
}

impl Destination {
    pub fn new(path: &Path, shipment: &Shipment) -> Self {
        if !shipment.options.textures {
            return Self { folder: None, code: path.into(), texture: None };
        }
        let program = &shipment.program;
        let code = path.join(format!("{}.{}", program.name, shipment.format.name()));
        let texture = program.has_texture.then(|| path.join(format!("{}.png", program.texture())));
        Self { folder: Some(path.into()), code, texture }
    }

    pub fn write(&self, text: &str, png: Option<&[u8]>) -> Result<()> {
        if let Some(folder) = &self.folder {
            let why =
                |error: std::io::Error| format!("with --textures this is a folder, and it cannot be made: {error}");
            std::fs::create_dir_all(folder).map_err(|error| Diagnostic::in_file(folder, why(error)))?;
        }
        check_replaceable(&self.code)?;
        output::check_writable(&self.code)?;
        if let Some((path, png)) = self.texture.as_ref().zip(png) {
            let earlier_code = files::read_limited(&self.code, limits::ASSET_BYTES).unwrap_or_default();
            let is_ours = |old: &[u8]| old == png || decode_text(&earlier_code).contains(&texture_mark(old));
            output::check_replaceable(path, "the unchanged texture of the export beside it", is_ours)?;
            output::write_file(path, png)?;
        }
        output::write_file(&self.code, text.as_bytes())
    }
}
