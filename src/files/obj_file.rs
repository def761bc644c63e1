//! Wavefront OBJ, with the diffuse colour and texture of its materials.

use std::cell::RefCell;
use std::path::Path;

use super::text::replace_all;
use super::{Files, Role, decode_text};
use crate::diagnostic::{Diagnostic, Result, SourceFile};
use crate::plan::{Attributes, Primitive, limits};

const OPTIONS: tobj::LoadOptions =
    tobj::LoadOptions { single_index: false, triangulate: true, ignore_points: true, ignore_lines: true };

pub fn decode(files: &Files, path: &Path, bytes: &[u8]) -> Result<Vec<Primitive>> {
    // Exporters write `usemtl` with no name for a face with no material.
    let text =
        replace_all(decode_text(bytes), &[("\\\n", " "), ("usemtl\n", "usemtl -\n"), ("usemtl \n", "usemtl -\n")]);
    check_triangles(&text).map_err(Diagnostic::error)?;
    let text = with_colours_for_all(text);
    let library = RefCell::new(path.to_owned());
    let mut rest = text.as_bytes();
    let loaded = tobj::load_obj_buf(&mut rest, &OPTIONS, |name| {
        let found = files.locate(path, &name.to_string_lossy());
        let bytes =
            files.bytes(&found, Role::Source, limits::TEXT_BYTES).map_err(|_| tobj::LoadError::OpenFileFailed)?;
        library.replace(found);
        tobj::load_mtl_buf(&mut decode_text(&bytes).as_bytes())
    });
    let (models, materials) = loaded.map_err(|cause| {
        // The parser reports no line number, but it stops reading at the bad line. It checks indices later, so
        // those errors get no line.
        let read = &text[..text.len() - rest.len()];
        let error = Diagnostic::error(format!("cannot read the OBJ file: {cause}"));
        if cause.to_string().contains("out of bounds") {
            return error;
        }
        error.at(SourceFile::new(path.to_owned(), read.into()).place(read.lines().count().max(1) as u32, 1))
    })?;
    // OBJ files often travel without their material library; the geometry is still good.
    let materials = materials.unwrap_or_default();
    let mut primitives = Vec::new();
    for model in models.iter().filter(|model| !model.mesh.indices.is_empty()) {
        let mut primitive = Primitive::new(attributes(&model.mesh))?;
        let bytes = Primitive::bytes(primitive.vertices.len(), primitive.indices.len());
        files.memory_budget.take(bytes).map_err(Diagnostic::error)?;
        if let Some(material) = model.mesh.material_id.and_then(|id| materials.get(id)) {
            let [r, g, b] = material.diffuse.unwrap_or([1.0; 3]);
            primitive.base_color = [r, g, b, material.dissolve.unwrap_or(1.0)];
            let texture = material.diffuse_texture.as_ref().map(|name| files.locate(&library.borrow(), name));
            primitive.texture = texture.filter(|path| path.exists()).map(|path| files.picture(&path)).transpose()?;
        }
        primitives.push(primitive);
    }
    Ok(primitives)
}

fn check_triangles(text: &str) -> Result<(), String> {
    // Each triangle needs at least one space or tab, so counting those gives a quick upper bound.
    if text.bytes().filter(|&byte| byte <= b' ').count() <= limits::TRIANGLES {
        return Ok(());
    }
    let faces = text.lines().filter_map(|line| line.trim_start().strip_prefix('f'));
    limits::check_triangles(faces.map(|corners| corners.split_ascii_whitespace().count().saturating_sub(2)).sum())
}

/// Where only some vertices have a colour, the others get white.
fn with_colours_for_all(text: String) -> String {
    let words = |line: &str| {
        line.strip_prefix("v ").map(|rest| rest.split('#').next().unwrap_or_default().split_ascii_whitespace().count())
    };
    let mut counts = text.lines().filter_map(words);
    let first = counts.next();
    if counts.all(|count| Some(count) == first) || text.lines().all(|line| words(line) != Some(6)) {
        return text;
    }
    let whiten = |line| {
        if words(line) == Some(3) { [line.split('#').next().unwrap_or_default(), " 1 1 1\n"] } else { [line, "\n"] }
    };
    text.lines().flat_map(whiten).collect()
}

/// OBJ indexes each attribute apart, so every corner becomes a vertex unless only positions are given.
fn attributes(mesh: &tobj::Mesh) -> Attributes {
    fn corners<const N: usize>(values: &[f32], indices: &[u32], count: usize) -> Vec<[f32; N]> {
        let values = values.as_chunks::<N>().0;
        let picked: Option<Vec<_>> = indices.iter().map(|&index| values.get(index as usize).copied()).collect();
        picked.filter(|picked| picked.len() == count).unwrap_or_default()
    }
    let count = mesh.indices.len();
    let opaque = |[r, g, b]: [f32; 3]| [r, g, b, 1.0];
    if mesh.normal_indices.is_empty() && mesh.texcoord_indices.is_empty() {
        let colors = if mesh.vertex_color.len() == mesh.positions.len() { &mesh.vertex_color[..] } else { &[] };
        return Attributes {
            positions: mesh.positions.as_chunks().0.to_vec(),
            colors: colors.as_chunks().0.iter().copied().map(opaque).collect(),
            indices: Some(mesh.indices.clone()),
            ..Attributes::default()
        };
    }
    Attributes {
        positions: corners(&mesh.positions, &mesh.indices, count),
        normals: corners(&mesh.normals, &mesh.normal_indices, count),
        // OBJ's v runs upwards, and images here start at the top.
        uvs: corners(&mesh.texcoords, &mesh.texcoord_indices, count).into_iter().map(|[u, v]| [u, 1.0 - v]).collect(),
        colors: corners(&mesh.vertex_color, &mesh.indices, count).into_iter().map(opaque).collect(),
        indices: None,
    }
}
