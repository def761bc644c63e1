//! One export of code, all decided: its name, where its weights go, and its text.

use super::atlas::Atlas;
use super::code::{Language, Printer, Program, Slot, check_name, minify};
use super::function::Recipe;
use super::options::{Format, Options};
use super::quantized::Part;
use super::storage::Medium;
use super::view::View;
use super::{destination, heading, page, rounding};
use crate::diagnostic::{Result, bail, printable};
use crate::fit::{Fit, Form};
use crate::plan::Size;

/// The most constants in code, with a table's word counting twice. Lavapipe takes about 10 s over so many.
const MOST_CONSTANTS: usize = 16_000;
/// Scripts rely on a target's fit of up to this many weights being exported, however slowly it compiles.
const MOST_OVERSIZED_WEIGHTS: [(Format, usize); 2] = [(Format::Glsl, 100_000), (Format::Shadertoy, 16_384)];
const FALLBACK_NAME: &str = "learned";

/// GLSL ES has no default precision for floats.
const PRECISION: &str = "#ifdef GL_ES\nprecision highp float;\nprecision highp int;\n#endif\n\n";

pub struct Shipment<'a> {
    pub fit: &'a Fit,
    pub options: &'a Options,
    pub format: Format,
    pub language: Language,
    pub program: Program,
    pub png: Option<Vec<u8>>,
    pub texture_size: Option<Size>,
    /// Whether it would take too long to compile for a verdict.
    pub is_oversized: bool,
    /// What the user should know.
    pub remarks: Vec<String>,
}

impl<'a> Shipment<'a> {
    pub fn new(fit: &'a Fit, options: &'a Options, format: Format, language: Language) -> Result<Self> {
        let mut remarks = Vec::new();
        let name = choose_name(fit, options, language, &mut remarks)?;
        let model = &fit.model;
        let layer_weights: usize = model.layers.iter().map(|layer| (layer.inputs + 1) * layer.outputs).sum();
        let has_texture = options.textures || format == Format::Html;
        let has_wide_layers = layer_weights > MOST_CONSTANTS;
        let stores_layers = has_texture && has_wide_layers;
        if stores_layers && options.half {
            bail!("layers of {layer_weights} weights go into the texture, where --half gains nothing; leave it out");
        }
        let error = options.error.unwrap_or(Options::USUAL_ERROR);
        // Rounding layers that cannot be code anyway would take long.
        let rounded = options.compact.then(|| rounding::round(fit, error, has_wide_layers)).transpose()?;

        let parts = Part::all(model, &fit.weights, rounded.as_ref().map_or(model.desc.bits, |one| one.grid_bits));
        let entries: usize = parts.iter().map(|part| part.level.entries as usize).sum();
        let table_words = entries * parts.iter().map(Part::entry_bits).max().unwrap_or(0) as usize / 32;
        let is_oversized = !has_texture && layer_weights + 2 * table_words > MOST_CONSTANTS;
        if is_oversized {
            remarks.push(allow_oversized(fit, options, format)?);
        }
        let medium = match (has_texture, is_oversized) {
            (true, _) => Medium::Texture,
            (false, false) => Medium::Branches,
            (false, true) => Medium::Array,
        };
        let in_halves = options.half;
        let (program, atlas) =
            Recipe { fit, name: &name, medium, stores_layers, in_halves, rounded: rounded.as_ref() }.build(parts)?;
        if options.textures && atlas.is_none() {
            remarks.push("this fit has no grid and is small enough for code, so it needs no texture".into());
        }
        let png = atlas.as_ref().map(Atlas::png).transpose()?;
        let texture_size = atlas.map(|atlas| atlas.size);
        Ok(Self { fit, options, format, language, program, png, texture_size, is_oversized, remarks })
    }

    pub fn printer(&self, slot: Option<Slot>) -> Printer<'_> {
        Printer { program: &self.program, language: self.language, slot }
    }

    pub fn declaration(&self) -> String {
        let function = self.program.function(&self.program.name);
        function.map(|function| self.printer(None).declaration(function)).unwrap_or_default()
    }

    /// The function and all that it needs, with its texture bound at `slot`.
    pub fn code(&self, slot: Option<Slot>) -> String {
        let code = self.printer(slot).program();
        match self.language {
            _ if self.options.compact => minify(&code, &self.program.name),
            Language::Glsl => [PRECISION, &code].concat(),
            Language::Hlsl | Language::Wgsl => code,
        }
    }

    /// The whole file.
    pub fn text(&self) -> Result<String> {
        let mut code = self.code(self.options.binding);
        let view = (!self.format.is_library()).then(|| View::new(self.fit, &self.program)).transpose()?;
        if let Some(view) = &view {
            let main = if self.format == Format::Html { view.with_uniforms() } else { view.with_constants() };
            code += &if self.options.compact { minify(&main, &self.program.name) } else { format!("\n{main}") };
        }
        Ok(match view {
            Some(view) if self.format == Format::Html => destination::signed_page(&page::page(self, &view, &code)),
            // A texture needs its instructions, however short the code.
            _ if self.options.compact && self.png.is_none() => destination::signed_briefly(&code),
            _ => destination::signed(&format!("{}\n{}\n", heading::heading(self), code.trim_end())),
        })
    }
}

fn choose_name(fit: &Fit, options: &Options, language: Language, remarks: &mut Vec<String>) -> Result<String> {
    let name = options.name.clone().unwrap_or_else(|| fit.signature().name);
    match check_name(&name, language) {
        Ok(()) => Ok(name),
        Err(why) if options.name.is_some() => bail!("--name `{}`: {why}", printable(&name)),
        Err(why) => {
            remarks.push(format!(
                "the function is called `{FALLBACK_NAME}`, not `{name}`: {why}; --name gives it another"
            ));
            Ok(FALLBACK_NAME.into())
        }
    }
}

/// Gives the warning for a fit that is too large for code and exported all the same, or else the error.
fn allow_oversized(fit: &Fit, options: &Options, format: Format) -> Result<String> {
    let weights = fit.model.parameters();
    let size = format!("this network has {weights} weights ({} KiB)", fit.weights_bytes().div_ceil(1024));
    let is_plain = matches!(fit.form, Form::Picture(_)) && !options.compact && !options.half;
    if is_plain && MOST_OVERSIZED_WEIGHTS.iter().any(|&(one, most)| one == format && weights <= most) {
        return Ok(format!("{size}, so its code may take minutes to compile, and was not run; --textures avoids that"));
    }
    match format {
        Format::Shadertoy => bail!(
            "{size}, too many for shadertoy; learn it with a smaller `budget`, or export it as `html`, or with --textures"
        ),
        _ => bail!("{size}, too many for code alone; --textures puts them into an image beside it"),
    }
}
