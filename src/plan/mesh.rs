//! Triangle meshes, and the built-in shapes.

use std::collections::HashMap;
use std::f32::consts::{PI, TAU};
use std::sync::{Arc, OnceLock};

use glam::{Mat3, Mat4, Vec3};

use super::{Picture, Sampling, TriangleTree, fingerprint, limits};
use crate::diagnostic::{Diagnostic, Result, bail};

/// Laid out so that a shader can also read it from a buffer, as `struct { vec3 position, normal; vec4 color; vec2 uv; }`.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Vertex {
    pub position: [f32; 3],
    after_position: f32,
    pub normal: [f32; 3],
    after_normal: f32,
    pub color: [f32; 4],
    pub uv: [f32; 2],
    after_uv: [f32; 2],
}

/// What a file or script gives. All but the positions may be empty.
#[derive(Default)]
pub struct Attributes {
    pub positions: Vec<[f32; 3]>,
    pub normals: Vec<[f32; 3]>,
    pub uvs: Vec<[f32; 2]>,
    pub colors: Vec<[f32; 4]>,
    pub indices: Option<Vec<u32>>,
}

/// Triangles with one material.
#[derive(Clone, Debug)]
pub struct Primitive {
    pub vertices: Vec<Vertex>,
    pub indices: Vec<u32>,
    pub base_color: [f32; 4],
    pub texture: Option<Arc<Picture>>,
    pub sampling: Sampling,
}

impl Primitive {
    /// The memory that a primitive of this size takes, plus the overhead of its two buffers on the device.
    pub fn bytes(vertices: usize, indices: usize) -> u64 {
        let of = |count: usize, each: usize| (count as u64).saturating_mul(each as u64);
        of(vertices, size_of::<Vertex>()).saturating_add(of(indices, size_of::<u32>())).saturating_add(512)
    }

    pub fn new(given: Attributes) -> Result<Self> {
        let count = given.positions.len();
        for (name, len) in [("normals", given.normals.len()), ("uvs", given.uvs.len()), ("colors", given.colors.len())]
        {
            if len != 0 && len != count {
                bail!("there are {count} positions but {len} {name}");
            }
        }
        let indices = given.indices.unwrap_or_else(|| (0..count as u32).collect());
        if let Some(index) = indices.iter().find(|&&index| index as usize >= count) {
            bail!("index {index} is past the last of the {count} positions");
        }
        let normals = if given.normals.is_empty() { smooth_normals(&given.positions, &indices) } else { given.normals };
        let vertices = given.positions.iter().zip(normals).enumerate().map(|(n, (&position, normal))| {
            let uv = given.uvs.get(n).copied().unwrap_or_default();
            let color = given.colors.get(n).copied().unwrap_or([1.0; 4]);
            Vertex { position, normal, color, uv, ..bytemuck::Zeroable::zeroed() }
        });
        Ok(Self {
            vertices: vertices.collect(),
            indices,
            base_color: [1.0; 4],
            texture: None,
            sampling: Sampling::IMAGE,
        })
    }

    pub fn transform(&mut self, matrix: Mat4) {
        let normals = normal_matrix(matrix);
        for vertex in &mut self.vertices {
            vertex.position = (matrix * Vec3::from(vertex.position).extend(1.0)).truncate().into();
            vertex.normal = (normals * Vec3::from(vertex.normal)).normalize_or(Vec3::Z).into();
        }
        // A mirror image turns front faces into back faces.
        if matrix.determinant() < 0.0 {
            self.indices.chunks_exact_mut(3).for_each(|triangle| triangle.swap(1, 2));
        }
    }
}

pub fn normal_matrix(model: Mat4) -> Mat3 {
    let linear = Mat3::from_mat4(model);
    if linear.determinant() == 0.0 { linear } else { linear.inverse().transpose() }
}

/// Area-weighted normals. Vertices at one position share theirs, so that a UV seam does not show in the shading.
fn smooth_normals(positions: &[[f32; 3]], indices: &[u32]) -> Vec<[f32; 3]> {
    let mut first_at = HashMap::with_capacity(positions.len());
    let shared: Vec<usize> =
        positions.iter().enumerate().map(|(n, at)| *first_at.entry(at.map(f32::to_bits)).or_insert(n)).collect();
    let mut sums = vec![Vec3::ZERO; positions.len()];
    let mut own = vec![Vec3::ZERO; positions.len()];
    for triangle in indices.as_chunks::<3>().0 {
        let [a, b, c] = triangle.map(|index| Vec3::from(positions[index as usize]));
        let face = (b - a).cross(c - a);
        for &index in triangle {
            sums[shared[index as usize]] += face;
            own[index as usize] += face;
        }
    }
    let normal = |(own, &at): (&Vec3, &usize)| {
        let own = own.normalize_or_zero();
        let around = sums[at].normalize_or_zero();
        // Vertices kept apart at a real crease, such as a cube's corner, stay sharp.
        let crease = own != Vec3::ZERO && own.dot(around) < 0.9;
        if crease { own } else { around.normalize_or(Vec3::Z) }.into()
    };
    own.iter().zip(&shared).map(normal).collect()
}

#[derive(Debug)]
pub struct Mesh {
    pub primitives: Vec<Primitive>,
    pub fingerprint: u64,
    tree: OnceLock<Result<TriangleTree, String>>,
}

impl Mesh {
    pub fn new(mut primitives: Vec<Primitive>) -> Result<Self> {
        primitives.retain(|primitive| !primitive.indices.is_empty());
        if primitives.is_empty() {
            bail!("the mesh has no triangles");
        }
        let triangles = primitives.iter().map(|primitive| primitive.indices.len() / 3).sum();
        limits::check_triangles(triangles).map_err(Diagnostic::error)?;
        let parts = primitives.iter().map(|part| {
            let material = (part.base_color.map(f32::to_bits), part.texture.as_ref().map(|image| image.fingerprint));
            (bytemuck::cast_slice::<_, u8>(&part.vertices), &part.indices, material, part.sampling)
        });
        Ok(Self { fingerprint: fingerprint(parts.collect::<Vec<_>>()), primitives, tree: OnceLock::new() })
    }

    /// It is built once, and so outlives a reload as the mesh does.
    pub fn tree(&self) -> Result<&TriangleTree, String> {
        let build = || {
            let mut triangles = Vec::new();
            for part in &self.primitives {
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
        Self::new(vec![Primitive::new(Attributes { indices: Some(indices), ..all })?])
    }
}

/// Position and normal at a texture coordinate.
type Patch = dyn Fn(f32, f32) -> (Vec3, Vec3);

#[cfg(test)]
mod tests {
    use super::*;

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
