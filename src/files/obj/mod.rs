//! Wavefront OBJ, with the diffuse colour and texture of its materials.

mod libraries;
mod mtl;
mod parse;
mod polygon;
mod shapes;
mod statements;
#[cfg(test)]
mod tests;

use std::path::Path;

use super::omissions::Omissions;
use super::text::is_binary;
use super::{Files, decode_text};
use crate::diagnostic::{Diagnostic, Result, Severity, bail};
use crate::plan::Primitive;

use libraries::Libraries;
use statements::Faults;

pub fn decode(files: &Files, path: &Path, bytes: &[u8], omissions: &mut Omissions) -> Result<Vec<Primitive>> {
    let text = decode_text(bytes);
    if is_binary(&text) {
        bail!("this is not an OBJ mesh, but a binary file");
    }
    let mut faults = Faults::default();
    let mut obj = parse::parse(&text, &mut faults).map_err(Diagnostic::error)?;
    let shapes = shapes::of(&mut obj, &mut faults);
    if shapes.is_empty() {
        let mut causes = faults.warnings(path, &text).into_iter();
        let Some(first) = causes.next() else { return Ok(Vec::new()) };
        let message = format!("nothing is left of the mesh: {}", first.message);
        return Err(Diagnostic { severity: Severity::Error, message, further: causes.collect(), ..first });
    }
    let mut libraries = Libraries::read(files, path, &obj.libraries, &mut faults);
    let mut primitives = Vec::new();
    for shape in shapes {
        let surface = libraries.surface(&obj.parts[shape.part].material, &mut faults, omissions);
        let attributes = shape.attributes(&obj, |uv| surface.uv(uv));
        let bytes = Primitive::bytes(attributes.positions.len(), shape.corners.len());
        files.memory_budget.take(bytes).map_err(Diagnostic::error)?;
        primitives.push(Primitive { material: surface.material, ..Primitive::new(shape.topology, attributes)? });
    }
    faults.warnings(path, &text).into_iter().chain(libraries.warnings()).for_each(|warning| files.warn(warning));
    Ok(primitives)
}
