//! Meshes, and the built-in shapes.

use std::collections::BTreeSet;
use std::f32::consts::{PI, TAU};
use std::sync::{Arc, OnceLock};

use glam::Vec3;

use super::{Alpha, Attributes, Primitive, Topology, TriangleTree, fingerprint, fingerprint_of_bytes, limits};
use crate::diagnostic::{Diagnostic, Result, bail};

/// A mesh with the options that the script gave it.
#[derive(Clone, Debug)]
pub struct Model {
    pub mesh: Arc<Mesh>,
    /// Whether its colour textures are decoded. With `None`, the target that it is drawn to decides.
    pub srgb: Option<bool>,
}

#[derive(Debug)]
pub struct Mesh {
    pub primitives: Vec<Primitive>,
    pub fingerprint: u64,
    tree: OnceLock<Result<TriangleTree, String>>,
}

fn fingerprint_of(part: &Primitive) -> u64 {
    let extras = part.extras.iter().map(|(name, values)| fingerprint_of_bytes(name, bytemuck::cast_slice(values)));
    let rest = (part.topology, part.material.fingerprint(), extras.collect::<Vec<_>>());
    let with_indices = fingerprint_of_bytes(rest, bytemuck::cast_slice(&part.indices));
    fingerprint_of_bytes(with_indices, bytemuck::cast_slice(&part.vertices))
}

impl Mesh {
    pub fn new(mut primitives: Vec<Primitive>) -> Result<Self> {
        primitives.retain(|primitive| !primitive.indices.is_empty());
        if primitives.is_empty() {
            bail!("the mesh has no triangles, lines or points");
        }
        limits::check_triangles(primitives.iter().map(Primitive::count).sum()).map_err(Diagnostic::error)?;
        // What is translucent must be drawn over what is solid.
        primitives.sort_by_key(|primitive| primitive.material.alpha == Alpha::Blend);
        let fingerprint = fingerprint(primitives.iter().map(fingerprint_of).collect::<Vec<_>>());
        Ok(Self { fingerprint, primitives, tree: OnceLock::new() })
    }

    /// Its primitives but for lines and points.
    pub fn surfaces(&self) -> impl Iterator<Item = &Primitive> {
        self.primitives.iter().filter(|part| part.topology == Topology::Triangles)
    }

    pub fn extra_names(&self) -> BTreeSet<String> {
        self.primitives.iter().flat_map(|part| part.extras.keys()).cloned().chain(Primitive::derived_names()).collect()
    }

    /// It is built once, and so outlives a reload as the mesh does.
    pub fn tree(&self) -> Result<&TriangleTree, String> {
        let build = || {
            let mut triangles = Vec::new();
            for part in self.surfaces() {
                let position = |index: u32| Vec3::from(part.vertices[index as usize].position);
                triangles.extend(part.indices.as_chunks().0.iter().map(|corners| corners.map(position)));
            }
            TriangleTree::new(triangles)
        };
        self.tree.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    /// From −1 to 1 in x and y, facing +z.
    pub fn quad() -> Result<Self> {
        Self::from_patches(&[&|u, v| (Vec3::new(2.0 * u - 1.0, 1.0 - 2.0 * v, 0.0), Vec3::Z)], [1, 1])
    }

    /// From −1 to 1 on each axis.
    pub fn cube() -> Result<Self> {
        let x = Vec3::X;
        let y = Vec3::Y;
        let z = Vec3::Z;
        let faces = [(z, y), (x, y), (-z, y), (-x, y), (y, -z), (-y, z)]
            .map(|(out, up)| move |u: f32, v: f32| (out + up.cross(out) * (2.0 * u - 1.0) + up * (1.0 - 2.0 * v), out));
        Self::from_patches(&faces.each_ref().map(|face| face as &Patch), [1, 1])
    }

    /// A sphere of radius 1.
    pub fn sphere() -> Result<Self> {
        let surface = |u: f32, v: f32| {
            let around = TAU * (u - 0.5);
            let down = PI * v;
            let point = Vec3::new(down.sin() * around.sin(), down.cos(), down.sin() * around.cos());
            (point, point)
        };
        Self::from_patches(&[&surface], [64, 32])
    }

    fn from_patches(patches: &[&Patch], [columns, rows]: [u32; 2]) -> Result<Self> {
        let mut all = Attributes::default();
        let mut indices = Vec::new();
        for patch in patches {
            for (row, column) in (0..=rows).flat_map(|row| (0..=columns).map(move |column| (row, column))) {
                let here = all.positions.len() as u32;
                let below = here + columns + 1;
                if row < rows && column < columns {
                    indices.extend([here, below, below + 1, here, below + 1, here + 1]);
                }
                let [u, v] = [column as f32 / columns as f32, row as f32 / rows as f32];
                let (position, normal) = patch(u, v);
                all.positions.push(position.into());
                all.normals.push(normal.into());
                all.uvs.push([u, v]);
            }
        }
        Self::new(vec![Primitive::new(Topology::Triangles, Attributes { indices: Some(indices), ..all })?])
    }
}

/// Position and normal at a texture coordinate.
type Patch = dyn Fn(f32, f32) -> (Vec3, Vec3);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::smooth_normals;

    #[test]
    fn built_in_shapes_wind_counter_clockwise_from_outside() {
        for mesh in [Mesh::quad(), Mesh::cube(), Mesh::sphere()] {
            let part = &mesh.unwrap().primitives[0];
            for triangle in part.indices.as_chunks::<3>().0 {
                let [a, b, c] = triangle.map(|index| Vec3::from(part.vertices[index as usize].position));
                assert!((b - a).cross(c - a).dot(part.vertices[triangle[0] as usize].normal.into()) > -1e-7);
            }
        }
    }

    #[test]
    fn made_up_normals_keep_creases_and_cross_seams() {
        for (mesh, agreement) in [(Mesh::cube(), 0.9999), (Mesh::sphere(), 0.99)] {
            let part = &mesh.unwrap().primitives[0];
            let positions: Vec<_> = part.vertices.iter().map(|vertex| vertex.position).collect();
            let made = smooth_normals(&positions, &part.indices);
            for (made, vertex) in
                made.iter().zip(&part.vertices).filter(|(_, v)| v.uv[1] > 0.01 && v.uv[1] < 0.99 || agreement > 0.999)
            {
                assert!(Vec3::from(*made).dot(vertex.normal.into()) > agreement, "{made:?} at {vertex:?}");
            }
        }
    }
}
