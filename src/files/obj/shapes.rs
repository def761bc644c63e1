//! Turns an OBJ file's elements into lists of triangles, lines and points, and gives the triangles normals.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use glam::Vec3;
use rayon::prelude::*;

use super::parse::{Corner, NONE, Obj, Part, Smoothing};
use super::polygon;
use super::statements::Faults;
use crate::diagnostic::Result;
use crate::plan::{Attributes, Primitive, Topology, Vertex, creased_normals, gather, smooth_normals};

/// What one part has of one topology.
pub struct Shape {
    pub part: usize,
    pub topology: Topology,
    pub corners: Vec<Corner>,
}

/// The corners of triangles that are smoothed together, each by its shape and its place in that.
type Group = Vec<(u32, u32)>;

/// The shapes of every part. Normals that smoothing groups call for are added to the file's.
pub fn of(obj: &mut Obj, faults: &mut Faults) -> Vec<Shape> {
    let mut shapes = Vec::new();
    let mut groups = BTreeMap::<u32, Group>::new();
    let parts = std::mem::take(&mut obj.parts);
    for (index, part) in parts.iter().enumerate() {
        let triangles = triangles(obj, part, shapes.len() as u32, &mut groups, faults);
        let of_kind = |topology: Topology| {
            let elements = part.elements.iter().filter(move |element| element.topology == topology);
            elements.map(|element| &obj.corners[element.corners.start as usize..element.corners.end as usize])
        };
        let lines = of_kind(Topology::Lines).flat_map(|chain| chain.windows(2)).flatten().copied().collect();
        let points = of_kind(Topology::Points).flatten().copied().collect();
        let all = [(Topology::Triangles, triangles), (Topology::Lines, lines), (Topology::Points, points)];
        let present = all.into_iter().filter(|(_, corners)| !corners.is_empty());
        shapes.extend(present.map(|(topology, corners)| Shape { part: index, topology, corners }));
    }
    obj.parts = parts;
    groups.values().for_each(|group| smooth(obj, &mut shapes, group));
    shapes
}

/// The corners of a part's triangles, which will be the shape with the index `shape`.
fn triangles(
    obj: &mut Obj,
    part: &Part,
    shape: u32,
    groups: &mut BTreeMap<u32, Group>,
    faults: &mut Faults,
) -> Vec<Corner> {
    let faces = || part.elements.iter().filter(|element| element.topology == Topology::Triangles);
    let mut all = Vec::with_capacity(3 * faces().count());
    let mut positions = Vec::new();
    for face in faces() {
        let corners = &obj.corners[face.corners.start as usize..face.corners.end as usize];
        let lacks_normals = corners.iter().any(|corner| corner.normal == NONE);
        let first = all.len();
        if corners.len() == 3 && !(lacks_normals && face.smoothing == Smoothing::Flat) {
            all.extend_from_slice(corners);
        } else {
            positions.clear();
            positions.extend(corners.iter().map(|corner| Vec3::from(obj.vertices.positions[corner.position as usize])));
            if let Err(why) = polygon::triangulate(&positions, |places| all.extend(places.map(|at| corners[at]))) {
                faults.add(face.line, &why);
            }
        }
        match face.smoothing {
            Smoothing::Flat if lacks_normals => {
                let lacking = all[first..].iter_mut().filter(|corner| corner.normal == NONE);
                lacking.for_each(|corner| corner.normal = obj.vertices.normals.len() as u32);
                obj.vertices.normals.push(polygon::normal(&positions).normalize_or(Vec3::Z).into());
            }
            Smoothing::Group(group) if lacks_normals => {
                groups.entry(group).or_default().extend((first..all.len()).map(|at| (shape, at as u32)));
            }
            _ => {}
        }
    }
    all
}

/// Numbers the distinct values among `keys` in the order in which they first appear. Gives them, and each key's number.
fn renumber(keys: impl Iterator<Item = u32>) -> (Vec<u32>, Vec<u32>) {
    let mut numbers = HashMap::new();
    let mut distinct = Vec::new();
    let number = |key: u32| {
        *numbers.entry(key).or_insert_with(|| {
            distinct.push(key);
            distinct.len() as u32 - 1
        })
    };
    let indices = keys.map(number).collect();
    (distinct, indices)
}

/// A group goes on across parts, so a change of material leaves no seam.
fn smooth(obj: &mut Obj, shapes: &mut [Shape], group: &Group) {
    let (used, indices) =
        renumber(group.iter().map(|&(shape, at)| shapes[shape as usize].corners[at as usize].position));
    let positions = gather(&obj.vertices.positions, &used);
    let first = obj.vertices.normals.len() as u32;
    obj.vertices.normals.extend(smooth_normals(&positions, &indices));
    for (&(shape, at), index) in group.iter().zip(indices) {
        let corner = &mut shapes[shape as usize].corners[at as usize];
        if corner.normal == NONE {
            corner.normal = first + index;
        }
    }
}

impl Shape {
    /// OBJ indexes each attribute apart, so every corner becomes a vertex unless its position tells all.
    /// `uv` turns the file's coordinates into a picture's.
    pub fn primitive(&self, obj: &Obj, uv: impl Fn([f32; 2]) -> [f32; 2] + Sync) -> Result<Primitive> {
        let mut guessed = Vec::new();
        // By the specification a file with no `s` is flat, but scans and sculptures come without it.
        if self.topology == Topology::Triangles && self.corners.iter().any(|corner| corner.normal == NONE) {
            let (used, indices) = renumber(self.corners.iter().map(|corner| corner.position));
            let positions = gather(&obj.vertices.positions, &used);
            let normals = smooth_normals(&positions, &indices);
            let creased = creased_normals(&positions, &indices, &normals);
            if creased.is_none() && self.corners.iter().all(|corner| corner.normal == NONE && corner.uv == NONE) {
                let stated = &obj.vertices.colors;
                let colors = if stated.is_empty() { Vec::new() } else { gather(stated, &used) };
                let shared = Attributes { positions, normals, colors, indices: Some(indices), ..Attributes::default() };
                return Primitive::new(self.topology, shared);
            }
            guessed = creased.unwrap_or_else(|| gather(&normals, &indices));
        }
        let vertex = |(at, corner): (usize, &Corner)| {
            let position = corner.position as usize;
            let normal = obj.vertices.normals.get(corner.normal as usize).or(guessed.get(at));
            let coordinates = obj.vertices.uvs.get(corner.uv as usize).copied().map(&uv);
            Vertex::new(obj.vertices.positions[position], normal, obj.vertices.colors.get(position), coordinates)
        };
        Ok(Primitive::of_corners(
            self.topology,
            self.corners.par_iter().with_min_len(1 << 16).enumerate().map(vertex).collect(),
        ))
    }
}
