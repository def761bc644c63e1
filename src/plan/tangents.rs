//! Tangents, as glTF has them: the bitangent is `cross(normal, tangent.xyz) * tangent.w`, and points up a normal map.

use glam::{Mat4, Vec3};
use meshopt::TangentOptions;

use super::{Primitive, Topology};

/// The name of the extra attribute.
pub const TANGENT: &str = "tangent";

/// One for each index, by MikkTSpace's rules, which normal maps are baked for.
pub fn of_corners(primitive: &Primitive, uvs: &[[f32; 2]]) -> Vec<[f32; 4]> {
    let Primitive { vertices, indices, topology, .. } = primitive;
    let mut tangents = Vec::new();
    if *topology == Topology::Triangles && indices.len() >= 3 {
        let positions: Vec<[f32; 3]> = vertices.iter().map(|vertex| vertex.position).collect();
        let normals: Vec<[f32; 3]> = vertices.iter().map(|vertex| unit_normal(vertex.normal).into()).collect();
        // MikkTSpace's v runs up.
        let uvs: Vec<[f32; 2]> = uvs.iter().map(|&[u, v]| [u, -v]).collect();
        let whole = &indices[..indices.len() / 3 * 3];
        let options = TangentOptions::Compatible | TangentOptions::ZeroFallback;
        tangents = meshopt::generate_tangents(Some(whole), &positions, &normals, &uvs, options);
    }
    tangents.resize(indices.len(), [0.0; 4]);
    // Where the coordinates give no direction, any that lies in the surface keeps a shader's frame whole.
    for (tangent, &index) in tangents.iter_mut().zip(indices) {
        if Vec3::from_slice(tangent).try_normalize().is_none() {
            *tangent = unit_normal(vertices[index as usize].normal).any_orthonormal_vector().extend(1.0).into();
        }
    }
    tangents
}

fn unit_normal(normal: [f32; 3]) -> Vec3 {
    Vec3::from(normal).normalize_or(Vec3::Z)
}

pub fn transformed([x, y, z, sign]: [f32; 4], matrix: Mat4) -> [f32; 4] {
    let direction = (matrix * Vec3::new(x, y, z).extend(0.0)).truncate().normalize_or(Vec3::X);
    direction.extend(if matrix.determinant() < 0.0 { -sign } else { sign }).into()
}
