//! glTF 2.0 and GLB: the default scene at rest, in world space.

mod compression;
mod container;
mod data;
mod extensions;
mod geometry;
mod materials;
mod nodes;
mod schema;
#[cfg(test)]
mod tests;

use std::path::Path;

use glam::Mat4;

use super::Files;
use super::omissions::Omissions;
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::{Primitive, limits};

use data::Data;
use geometry::Geometry;
use materials::Materials;
use nodes::Instances;
use schema::{Document, Mesh, Node, item};

/// A mesh where a node puts it.
struct Shown<'a> {
    mesh: &'a Mesh,
    node: &'a Node,
    world: Mat4,
}

pub fn decode(files: &Files, path: &Path, bytes: &[u8], omissions: &mut Omissions) -> Result<Vec<Primitive>> {
    let (document, binary_chunk) = container::parse(path, bytes)?;
    extensions::check(&document, omissions)?;
    omissions.add_present([
        (!document.animations.is_empty(), "animations"),
        (!document.cameras.is_empty(), "cameras"),
        (document.scenes.len() > 1, "all scenes but the default one"),
    ]);
    let data = Data::new(files, path, &document, binary_chunk);
    let plain_node = Node::default();
    let shown = shown(&document, &plain_node)?;
    check_size(&data, &shown)?;
    let skins = nodes::skins(&data)?;
    let mut materials = Materials::default();
    let mut primitives = Vec::new();
    for Shown { mesh, node, world } in shown {
        let skin = node.skin.map(|skin| item(&skins, skin, "skin")).transpose()?;
        let is_skinned = |source: &schema::Primitive| source.attributes.contains_key("JOINTS_0");
        let joints = skin.map(Vec::as_slice).filter(|_| mesh.primitives.iter().any(is_skinned));
        // Only its joints move a skinned mesh.
        let world = if joints.is_some() { Mat4::IDENTITY } else { world };
        let instances = Instances::read(&data, node, world, omissions)?;
        let weights = node.weights.as_ref().unwrap_or(&mesh.weights);
        for source in &mesh.primitives {
            let surface = materials.read(&data, source.material, omissions)?;
            if let Some(primitive) = (Geometry { data: &data, source, weights, joints }).read(surface, omissions)? {
                primitives.extend(instances.place(&data, primitive)?);
            }
        }
    }
    Ok(primitives)
}

/// A file with no scene shows all of its nodes, and one whose nodes have no mesh shows each mesh on `plain_node`.
fn shown<'a>(document: &'a Document, plain_node: &'a Node) -> Result<Vec<Shown<'a>>> {
    let roots = if !document.scenes.is_empty() {
        item(&document.scenes, document.scene, "scene")?.nodes.clone()
    } else if document.nodes.iter().any(|node| node.mesh.is_some()) {
        nodes::roots(document)
    } else {
        return Ok(document
            .meshes
            .iter()
            .map(|mesh| Shown { mesh, node: plain_node, world: Mat4::IDENTITY })
            .collect());
    };
    let mut shown = Vec::new();
    for placed in nodes::walk(document, &roots)?.into_iter().filter(|placed| placed.is_visible) {
        let node = &document.nodes[placed.node];
        if let Some(mesh) = node.mesh {
            shown.push(Shown { mesh: item(&document.meshes, mesh, "mesh")?, node, world: placed.world });
        }
    }
    Ok(shown)
}

/// Checks the counts that the file states, because sparse accessors, instances and repeated nodes let a small file be
/// a huge mesh.
fn check_size(data: &Data, shown: &[Shown]) -> Result<()> {
    let mut total = 0_usize;
    for Shown { mesh, node, .. } in shown {
        let copies = nodes::instance_count(data, node)?;
        for source in &mesh.primitives {
            let (count, bytes) = geometry::size(data, source)?;
            total = total.saturating_add(count.saturating_mul(copies));
            limits::check_triangles(total).map_err(Diagnostic::error)?;
            data.reserve(copies.max(1), (bytes as usize).max(size_of::<Primitive>()))?;
        }
    }
    Ok(())
}
