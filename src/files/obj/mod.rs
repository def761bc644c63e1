//! Wavefront OBJ, with the diffuse colour and texture of its materials.

mod colors;
mod libraries;
mod mtl;
mod parse;
mod polygon;
mod shapes;
mod statements;
#[cfg(test)]
mod tests;
mod vertices;

use std::path::Path;

use super::Files;
use super::omissions::Omissions;
use super::text::{borrow_text, is_binary};
use crate::diagnostic::{Diagnostic, Result, Severity, bail};
use crate::plan::Primitive;

use libraries::Libraries;
use statements::Faults;

pub fn decode(files: &Files, path: &Path, bytes: &[u8], omissions: &mut Omissions) -> Result<Vec<Primitive>> {
    let text = borrow_text(bytes);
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
        let primitive = shape.primitive(&obj, |uv| surface.uv(uv))?;
        let bytes = Primitive::bytes(primitive.vertices.len(), primitive.indices.len());
        files.memory_budget.take(bytes).map_err(Diagnostic::error)?;
        primitives.push(Primitive { material: surface.material, ..primitive });
    }
    faults.warnings(path, &text).into_iter().chain(libraries.warnings()).for_each(|warning| files.warn(warning));
    Ok(primitives)
}
