//! glTF and GLB: the default scene's triangles, with node transforms applied.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use glam::Mat4;
use gltf::accessor::{DataType, Dimensions};
use gltf::mesh::{Mode, Semantic};
use gltf::texture::{MagFilter, WrappingMode};

use super::{Files, Role, decode_text, picture};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::plan::{Attributes, Filter, Picture, Primitive, Wrap, limits};

/// Required extensions that change only shading, which the sketch does itself.
const HARMLESS_EXTENSIONS: [&str; 3] = ["KHR_materials_", "KHR_lights_", "KHR_texture_transform"];

pub fn decode(files: &Files, path: &Path, bytes: &[u8]) -> Result<Vec<Primitive>> {
    // The gltf crate indexes and unwraps on values from the file.
    let decoded = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| Reader::open(files, path, bytes)?.scene()));
    decoded.unwrap_or_else(|_| Err(Diagnostic::error("the glTF file is damaged")))
}

struct Reader<'a> {
    files: &'a Files,
    path: &'a Path,
    document: gltf::Document,
    buffers: Vec<Vec<u8>>,
}

impl<'a> Reader<'a> {
    fn open(files: &'a Files, path: &'a Path, bytes: &[u8]) -> Result<Self> {
        let invalid = |error: gltf::Error| Diagnostic::error(format!("cannot read the glTF file: {error}"));
        let text = (!bytes.starts_with(b"glTF")).then(|| decode_text(bytes));
        let gltf::Gltf { document, mut blob } =
            gltf::Gltf::from_slice_without_validation(text.as_ref().map_or(bytes, String::as_bytes))
                .map_err(invalid)?;
        let mut json = document.into_json();
        for name in std::mem::take(&mut json.extensions_required) {
            if !HARMLESS_EXTENSIONS.iter().any(|harmless| name.starts_with(harmless)) {
                bail!(
                    "the file needs the glTF extension {name}, which Pupil does not read; export it again without that"
                );
            }
        }
        // Animations are not played, and extensions put things there that the validator refuses.
        json.animations.clear();
        // The specification demands bounds, some exporters leave them out, and nothing here uses them.
        for accessor in &mut json.accessors {
            accessor.min = Some(serde_json::json!([0, 0, 0]));
            accessor.max = Some(serde_json::json!([0, 0, 0]));
        }
        let document = gltf::Document::from_json(json).map_err(invalid)?;
        let mut reader = Self { files, path, document, buffers: Vec::new() };
        let buffers = reader.document.buffers().map(|buffer| match buffer.source() {
            gltf::buffer::Source::Bin => Ok(blob.take().unwrap_or_default()),
            gltf::buffer::Source::Uri(uri) => {
                let bytes = reader.fetch(uri, Role::Source)?;
                // Any number of buffers can name one large file.
                files.memory_budget.take(bytes.len() as u64).map_err(Diagnostic::error)?;
                Ok(bytes)
            }
        });
        reader.buffers = buffers.collect::<Result<_>>()?;
        Ok(reader)
    }

    fn fetch(&self, uri: &str, role: Role) -> Result<Vec<u8>> {
        if let Some((_, data)) = uri.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
            let decoded = base64::engine::general_purpose::STANDARD.decode(data);
            return decoded.map_err(|error| Diagnostic::error(format!("embedded data is damaged: {error}")));
        }
        let name = percent_encoding::percent_decode_str(uri).decode_utf8_lossy();
        self.files.bytes(&self.files.locate(self.path, &name), role, limits::ASSET_BYTES)
    }

    fn scene(&self) -> Result<Vec<Primitive>> {
        let mut placed = Vec::new();
        match self.document.default_scene().or_else(|| self.document.scenes().next()) {
            Some(scene) => {
                let mut stack: Vec<_> = scene.nodes().map(|node| (node, Mat4::IDENTITY)).collect();
                stack.reverse();
                let mut budget = self.document.nodes().len();
                while let Some((node, parent)) = stack.pop() {
                    let Some(left) = budget.checked_sub(1) else { bail!("the nodes do not form a tree") };
                    budget = left;
                    let transform = parent * Mat4::from_cols_array_2d(&node.transform().matrix());
                    placed.extend(node.mesh().map(|mesh| (mesh, transform)));
                    let children: Vec<_> = node.children().collect();
                    stack.extend(children.into_iter().rev().map(|child| (child, transform)));
                }
            }
            None => placed.extend(self.document.meshes().map(|mesh| (mesh, Mat4::IDENTITY))),
        }
        self.check_size(placed.iter().flat_map(|(mesh, _)| mesh.primitives())).map_err(Diagnostic::error)?;
        let mut primitives = Vec::new();
        let mut pictures = HashMap::new();
        for (mesh, transform) in placed {
            for source in mesh.primitives() {
                let Some(attributes) = self.attributes(&source)? else { continue };
                let mut primitive = Primitive::new(attributes)?;
                primitive.transform(transform);
                self.material(&source.material(), &mut primitive, &mut pictures)?;
                primitives.push(primitive);
            }
        }
        Ok(primitives)
    }

    /// Checks the counts that the file states, because sparse accessors and repeated nodes let a small file be a
    /// huge mesh.
    fn check_size<'b>(&self, primitives: impl Iterator<Item = gltf::Primitive<'b>>) -> Result<(), String> {
        let mut total = 0_usize;
        for source in primitives {
            let vertices = source.attributes().map(|(_, accessor)| accessor.count()).max().unwrap_or(0);
            let corners = source.indices().map_or(vertices, |indices| indices.count());
            let (vertices, triangles) = match source.mode() {
                Mode::Triangles => (vertices, corners / 3),
                Mode::TriangleStrip | Mode::TriangleFan => (vertices, corners.saturating_sub(2)),
                _ => (0, 0),
            };
            total = total.saturating_add(triangles);
            limits::check_triangles(total)?;
            self.files.memory_budget.take(Primitive::bytes(vertices, 3 * triangles))?;
        }
        Ok(())
    }

    /// `None` for points and lines.
    fn attributes(&self, source: &gltf::Primitive) -> Result<Option<Attributes>> {
        if !matches!(source.mode(), Mode::Triangles | Mode::TriangleStrip | Mode::TriangleFan) {
            return Ok(None);
        }
        for (semantic, accessor) in source.attributes() {
            let float3 = accessor.data_type() == DataType::F32 && accessor.dimensions() == Dimensions::Vec3;
            if matches!(semantic, Semantic::Positions | Semantic::Normals) && !float3 {
                bail!("accessor {} must hold three floats for each vertex", accessor.index());
            }
        }
        let reader = source.reader(|buffer| self.buffers.get(buffer.index()).map(Vec::as_slice));
        let Some(positions) = reader.read_positions() else { bail!("a primitive's positions lie outside its buffer") };
        let positions: Vec<[f32; 3]> = positions.collect();
        let order: Vec<u32> = match (source.indices(), reader.read_indices()) {
            (_, Some(indices)) => indices.into_u32().collect(),
            (Some(_), None) => bail!("a primitive's indices lie outside its buffer"),
            (None, None) => (0..positions.len() as u32).collect(),
        };
        let triples = order.windows(3);
        let indices = match source.mode() {
            Mode::TriangleStrip => {
                triples.enumerate().flat_map(|(n, at)| [at[0], at[1 + n % 2], at[2 - n % 2]]).collect()
            }
            Mode::TriangleFan => triples.flat_map(|at| [at[1], at[2], order[0]]).collect(),
            _ => order,
        };
        let uv_set = source.material().pbr_metallic_roughness().base_color_texture().map_or(0, |info| info.tex_coord());
        Ok(Some(Attributes {
            positions,
            normals: reader.read_normals().map(Iterator::collect).unwrap_or_default(),
            uvs: reader.read_tex_coords(uv_set).map(|uvs| uvs.into_f32().collect()).unwrap_or_default(),
            colors: reader.read_colors(0).map(|colors| colors.into_rgba_f32().collect()).unwrap_or_default(),
            indices: Some(indices),
        }))
    }

    fn material(
        &self,
        material: &gltf::Material,
        primitive: &mut Primitive,
        pictures: &mut HashMap<usize, Arc<Picture>>,
    ) -> Result<()> {
        let surface = material.pbr_metallic_roughness();
        primitive.base_color = surface.base_color_factor();
        let Some(texture) = surface.base_color_texture().map(|info| info.texture()) else { return Ok(()) };
        let image = texture.source();
        if let Entry::Vacant(slot) = pictures.entry(image.index()) {
            let bytes = match image.source() {
                gltf::image::Source::Uri { uri, .. } => self.fetch(uri, Role::Texture)?,
                gltf::image::Source::View { view, .. } => {
                    let range = view.offset()..view.offset().saturating_add(view.length());
                    self.buffers[view.buffer().index()].get(range).unwrap_or_default().to_vec()
                }
            };
            let named = |cause: String| Diagnostic::error(format!("image {}: {cause}", image.index()));
            slot.insert(Arc::new(picture::decode(&bytes, &self.files.memory_budget).map_err(named)?));
        }
        primitive.texture = pictures.get(&image.index()).cloned();
        primitive.sampling.wrap = match texture.sampler().wrap_s() {
            WrappingMode::ClampToEdge => Wrap::Clamp,
            WrappingMode::MirroredRepeat => Wrap::Mirror,
            WrappingMode::Repeat => Wrap::Repeat,
        };
        if texture.sampler().mag_filter() == Some(MagFilter::Nearest) {
            primitive.sampling.filter = Filter::Nearest;
        }
        Ok(())
    }
}
