//! The parts of a mesh: triangles, lines or points with one material.

use std::borrow::Cow;
use std::collections::BTreeMap;

use glam::{Mat3, Mat4, Vec3};

use super::tangents::{self, TANGENT};
use super::{MapKind, Material, Topology, face_normal, smooth_normals};
use crate::diagnostic::{Result, bail};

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

/// Attributes that a `Vertex` has no room for, by their `extra_name`. Each has a value for every vertex.
pub type Extras = BTreeMap<String, Vec<[f32; 4]>>;

/// glTF's `_HEAT` is the same attribute as a shader's `_HEAT` or `heat`.
pub fn extra_name(name: &str) -> String {
    name.trim_start_matches('_').to_lowercase()
}

/// What a file or script gives. All but the positions may be empty.
#[derive(Default)]
pub struct Attributes {
    pub positions: Vec<[f32; 3]>,
    pub normals: Vec<[f32; 3]>,
    pub uvs: Vec<[f32; 2]>,
    pub colors: Vec<[f32; 4]>,
    pub extras: Extras,
    pub indices: Option<Vec<u32>>,
}

#[derive(Clone, Debug)]
pub struct Primitive {
    pub topology: Topology,
    pub vertices: Vec<Vertex>,
    pub extras: Extras,
    pub indices: Vec<u32>,
    pub material: Material,
}

impl Primitive {
    /// The memory that a primitive of this size takes, plus the overhead of its two buffers on the device.
    pub fn bytes(vertices: usize, indices: usize) -> u64 {
        let of = |count: usize, each: usize| (count as u64).saturating_mul(each as u64);
        of(vertices, size_of::<Vertex>()).saturating_add(of(indices, size_of::<u32>())).saturating_add(512)
    }

    /// Triangles with no normals get smooth ones, and lines and points face +z.
    pub fn new(topology: Topology, given: Attributes) -> Result<Self> {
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
        let needs_normals = given.normals.is_empty() && topology == Topology::Triangles;
        let normals = if needs_normals { smooth_normals(&given.positions, &indices) } else { given.normals };
        let vertex = |(n, &position): (usize, _)| {
            Vertex::new(position, normals.get(n), given.colors.get(n), given.uvs.get(n).copied())
        };
        let vertices = given.positions.iter().enumerate().map(vertex).collect();
        Ok(Self { topology, vertices, extras: given.extras, indices, material: Material::default() })
    }

    /// One in which no vertex is shared.
    pub fn of_corners(topology: Topology, vertices: Vec<Vertex>) -> Self {
        let indices = (0..vertices.len() as u32).collect();
        Self { topology, vertices, extras: Extras::new(), indices, material: Material::default() }
    }

    /// The number of its triangles, lines or points.
    pub fn count(&self) -> usize {
        self.indices.len() / self.topology.corners()
    }

    /// Gives each corner a vertex of its own.
    fn unweld(&mut self) {
        self.vertices = gather(&self.vertices, &self.indices);
        for values in self.extras.values_mut() {
            *values = gather(values, &self.indices);
        }
        self.indices = (0..self.vertices.len() as u32).collect();
    }

    /// Gives each triangle vertices of its own, with its face's normal.
    pub fn shade_flat(&mut self) {
        self.unweld();
        for triangle in self.vertices.as_chunks_mut::<3>().0 {
            let normal = face_normal(triangle.map(|vertex| vertex.position)).normalize_or(Vec3::Z);
            triangle.iter_mut().for_each(|vertex| vertex.normal = normal.into());
        }
    }

    pub fn transform(&mut self, matrix: Mat4) {
        let normals = normal_matrix(matrix);
        self.vertices.iter_mut().for_each(|vertex| vertex.transform(matrix, normals));
        self.transform_tangents(|_| matrix);
        if matrix.determinant() < 0.0 {
            self.turn_over(|_| true);
        }
    }

    /// `matrix_of` gives the matrix of the vertex with an index.
    pub fn transform_tangents(&mut self, matrix_of: impl Fn(usize) -> Mat4) {
        for (vertex, tangent) in self.extras.get_mut(TANGENT).into_iter().flatten().enumerate() {
            *tangent = tangents::transformed(*tangent, matrix_of(vertex));
        }
    }

    /// The extras that any primitive can give, whether or not its file has them.
    pub fn derived_names() -> impl Iterator<Item = String> {
        MapKind::FURTHER.map(MapKind::coordinates).into_iter().chain([TANGENT.into()])
    }

    /// With those of the `derived_names` that are among `names`.
    pub fn with_derived(&self, names: &[String]) -> Cow<'_, Self> {
        let mut primitive = Cow::Borrowed(self);
        let is_missing = |name: &str| names.iter().any(|wanted| wanted == name) && !self.extras.contains_key(name);
        for kind in MapKind::FURTHER.into_iter().filter(|kind| is_missing(&kind.coordinates())) {
            let values = self.coordinates_of(kind).into_iter().map(|[u, v]| [u, v, 0.0, 1.0]).collect();
            primitive.to_mut().extras.insert(kind.coordinates(), values);
        }
        if is_missing(TANGENT) {
            let tangents = tangents::of_corners(self, &self.coordinates_of(MapKind::Normal));
            let primitive = primitive.to_mut();
            primitive.unweld();
            primitive.extras.insert(TANGENT.into(), tangents);
        }
        primitive
    }

    /// Where each vertex reads a map.
    fn coordinates_of(&self, kind: MapKind) -> Vec<[f32; 2]> {
        let coordinates = self.material.maps.get(&kind).and_then(|map| map.coordinates);
        match coordinates.and_then(|coordinates| Some((coordinates, self.extras.get(&coordinates.extra())?))) {
            Some((coordinates, set)) => set.iter().map(|&uv| coordinates.apply(uv)).collect(),
            None => self.vertices.iter().map(|vertex| vertex.uv).collect(),
        }
    }

    /// A mirror image turns front faces into back faces. This turns back those whose first vertex `is_mirrored`.
    pub fn turn_over(&mut self, is_mirrored: impl Fn(usize) -> bool) {
        if self.topology == Topology::Triangles {
            let mirrored = self.indices.chunks_exact_mut(3).filter(|triangle| is_mirrored(triangle[0] as usize));
            mirrored.for_each(|triangle| triangle.swap(1, 2));
        }
    }

    /// `other` has the same topology and extras.
    pub fn append(&mut self, other: Self) {
        let first = self.vertices.len() as u32;
        self.indices.extend(other.indices.iter().map(|index| first + index));
        self.vertices.extend(other.vertices);
        for (name, values) in other.extras {
            self.extras.entry(name).or_default().extend(values);
        }
    }

    /// Each `Vertex`, followed by the extras with these names. One that it lacks is zero.
    pub fn interleaved(&self, names: &[String]) -> Vec<u8> {
        let extras: Vec<_> = names.iter().map(|name| self.extras.get(name)).collect();
        let mut bytes = Vec::with_capacity(self.vertices.len() * Vertex::stride(names.len()));
        for (index, vertex) in self.vertices.iter().enumerate() {
            bytes.extend_from_slice(bytemuck::bytes_of(vertex));
            for values in &extras {
                bytes.extend_from_slice(bytemuck::bytes_of(&values.map_or([0.0; 4], |values| values[index])));
            }
        }
        bytes
    }
}

impl Vertex {
    /// With no normal it faces +z, and with no colour it is white.
    pub fn new(position: [f32; 3], normal: Option<&[f32; 3]>, color: Option<&[f32; 4]>, uv: Option<[f32; 2]>) -> Self {
        let normal = normal.copied().unwrap_or(Vec3::Z.into());
        let color = color.copied().unwrap_or([1.0; 4]);
        Self { position, normal, color, uv: uv.unwrap_or_default(), ..bytemuck::Zeroable::zeroed() }
    }

    /// The bytes of a vertex that is followed by this many extras.
    pub fn stride(extras: usize) -> usize {
        size_of::<Self>() + extras * size_of::<[f32; 4]>()
    }

    /// `normals` is the `normal_matrix` of `matrix`.
    pub fn transform(&mut self, matrix: Mat4, normals: Mat3) {
        self.position = (matrix * Vec3::from(self.position).extend(1.0)).truncate().into();
        self.normal = (normals * Vec3::from(self.normal)).normalize_or(Vec3::Z).into();
    }
}

pub fn gather<T: Copy>(values: &[T], indices: &[u32]) -> Vec<T> {
    indices.iter().map(|&index| values[index as usize]).collect()
}

pub fn normal_matrix(model: Mat4) -> Mat3 {
    let linear = Mat3::from_mat4(model);
    if linear.determinant() == 0.0 { linear } else { linear.inverse().transpose() }
}
