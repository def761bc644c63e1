//! What the user asks of an export, on the command line and in the console alike.

use std::path::Path;

use super::code::{Language, Slot};
use crate::diagnostic::{Result, bail, shown};
use crate::files::extension;
use crate::plan::{Named, named_enum, word_parser};

named_enum!(Format {
    Glsl = "glsl",
    Hlsl = "hlsl",
    Wgsl = "wgsl",
    Shadertoy = "shadertoy",
    Html = "html",
    Safetensors = "safetensors",
});

impl Format {
    pub(super) fn language(self) -> Option<Language> {
        match self {
            Self::Glsl | Self::Shadertoy | Self::Html => Some(Language::Glsl),
            Self::Hlsl => Some(Language::Hlsl),
            Self::Wgsl => Some(Language::Wgsl),
            Self::Safetensors => None,
        }
    }

    /// Whether it is a function for a shader of the user's.
    pub(super) fn is_library(self) -> bool {
        matches!(self, Self::Glsl | Self::Hlsl | Self::Wgsl)
    }
}

#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// A function in one of three languages, a whole Shadertoy shader, a web page, or the weights alone [default: by the file's extension]
    #[arg(long, value_parser = word_parser::<Format>())]
    pub format: Option<Format>,
    /// The function's name [default: the teacher's, or `learned` for a target]
    #[arg(long)]
    pub name: Option<String>,
    /// Write a folder, with the grids as an image beside the code
    #[arg(long)]
    pub textures: bool,
    /// The texture's set (or group, or space) and binding; its sampler takes the next
    #[arg(long, value_name = "SET,BINDING", value_parser = slot, requires = "textures")]
    pub binding: Option<Slot>,
    /// Write the fewest characters, with weights rounded as far as --error allows
    #[arg(long)]
    pub compact: bool,
    /// The largest difference that --compact may cause, as a share of the outputs' range [default: 0.005]
    #[arg(long, value_name = "SHARE", value_parser = share, requires = "compact")]
    pub error: Option<f32>,
    /// Compute the layers in 16-bit floats, which is faster on some GPUs
    #[arg(long, conflicts_with = "compact")]
    pub half: bool,
}

fn slot(text: &str) -> Result<Slot, String> {
    let number = |text: &str| text.trim().parse::<u16>().ok().map(u32::from);
    let slot =
        text.split_once(',').and_then(|(set, binding)| Some(Slot { set: number(set)?, binding: number(binding)? }));
    slot.ok_or_else(|| "write two whole numbers, such as 1,0".into())
}

fn share(text: &str) -> Result<f32, String> {
    let share = match text.strip_suffix('%') {
        Some(percent) => percent.parse::<f32>().map(|percent| percent / 100.0),
        None => text.parse(),
    };
    let share = share.ok().filter(|share| (1e-4..=0.5).contains(share));
    share.ok_or_else(|| "expected a share from 0.0001 to 0.5, such as 0.01 or 1%".into())
}

impl Options {
    /// About a step of 8-bit colour.
    pub(super) const USUAL_ERROR: f32 = 0.005;

    /// The format of an export to `path`, once all flags are known to suit it.
    pub(super) fn checked_format(&self, path: &Path) -> Result<Format> {
        let by_extension = Format::parse(&extension(path)).ok().filter(|_| !self.textures);
        let Some(format) = self.format.or(by_extension) else {
            let formats: Vec<&str> = Format::ALL.iter().map(|(word, _)| *word).collect();
            bail!("`{}` does not tell the format; give --format with one of {}", shown(path), formats.join(", "))
        };
        let refusal = match format {
            Format::Safetensors if *self != (Self { format: self.format, ..Self::default() }) => {
                "`safetensors` has the weights as they are, and takes none of the flags for code"
            }
            Format::Shadertoy if self.textures => {
                "Shadertoy takes no textures of your own; `html` holds a fit of any size"
            }
            Format::Html if self.textures => "a page has its texture inside it, so leave out --textures",
            Format::Shadertoy | Format::Html if self.half => "--half is for `glsl`, `hlsl` and `wgsl`",
            _ => return Ok(format),
        };
        bail!("{refusal}")
    }
}
