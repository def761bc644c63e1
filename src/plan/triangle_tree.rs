//! A bounding volume hierarchy over a mesh, laid out for `shaders/teachers/mesh.glsl`.
//!
//! The tree is complete, so it needs no links: node `n` has the children `2n` and `2n + 1`, and the leaves share the
//! triangles evenly. Each node also has a dipole that stands in for its triangles in a winding number, as in Barill
//! and others, "Fast Winding Numbers for Soups and Clouds".

use std::f32::consts::PI;
use std::sync::Arc;

use glam::Vec3;

/// The most triangles in a leaf.
const LEAF: usize = 4;
/// A dipole serves for points that are more than this many of its radii away.
const FAR: f32 = 2.0;
/// How many places beside the surface are tried in the search for an inside.
const PROBES: usize = 256;
/// An open sheet gives a winding number of a half right beside it, so an inside must have clearly more.
const INSIDE: f32 = 0.6;

type Triangle = [Vec3; 3];

#[repr(C)]
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
struct Node {
    low: Vec3,
    first: u32,
    high: Vec3,
    end: u32,
    /// The mean of its triangles by area, and the distance from there to the farthest corner of its box.
    centre: Vec3,
    radius: f32,
    /// The sum of its triangles' normals, each as long as its area.
    normal: Vec3,
    area: f32,
}

#[derive(Debug)]
pub struct TriangleTree {
    pub nodes: Arc<[u8]>,
    /// Three `vec3`s each, with no padding.
    pub triangles: Arc<[u8]>,
    pub low: Vec3,
    pub high: Vec3,
}

impl TriangleTree {
    pub const NODE_BYTES: usize = size_of::<Node>();

    /// It takes O(n log n). The tree is of the mesh moved to the origin and scaled to a longest side of 2.
    pub fn new(mut triangles: Vec<Triangle>) -> Result<Self, String> {
        if !triangles.as_flattened().iter().all(|corner| corner.is_finite()) {
            return Err("some of the mesh's positions are not finite".into());
        }
        let (low, high) = bounds(triangles.as_flattened().iter().copied());
        let half_side = (high - low).max_element() / 2.0;
        for corner in triangles.as_flattened_mut() {
            *corner = (*corner - low.midpoint(high)) / half_side;
        }
        triangles.retain(|&triangle| area_normal(triangle).length_squared() > 0.0);
        let leaves = triangles.len().div_ceil(LEAF).next_power_of_two();
        sort(&mut triangles, leaves);
        let mut nodes = vec![Node::default(); 2 * leaves];
        summarize(&mut nodes, 1, &triangles, 0);
        if triangles.is_empty() || !has_inside(&nodes, &triangles) {
            return Err("the mesh has no inside: it is flat, or too open to tell one side from the other".into());
        }
        let nodes = bytemuck::cast_slice(&nodes).into();
        Ok(Self { nodes, triangles: bytemuck::cast_slice(&triangles).into(), low, high })
    }
}

fn bounds(points: impl Iterator<Item = Vec3>) -> (Vec3, Vec3) {
    points.fold((Vec3::MAX, Vec3::MIN), |(low, high), point| (low.min(point), high.max(point)))
}

fn area_normal([a, b, c]: Triangle) -> Vec3 {
    0.5 * (b - a).cross(c - a)
}

fn centroid([a, b, c]: Triangle) -> Vec3 {
    (a + b + c) / 3.0
}

/// Splits at the median of the longest axis, until there is a part for each leaf.
fn sort(triangles: &mut [Triangle], leaves: usize) {
    if leaves == 1 {
        return;
    }
    let (low, high) = bounds(triangles.iter().copied().map(centroid));
    let axis = (high - low).max_position();
    let place = |[a, b, c]: &Triangle| a[axis] + b[axis] + c[axis];
    let middle = triangles.len() / 2;
    triangles.select_nth_unstable_by(middle, |one, other| place(one).total_cmp(&place(other)));
    let (left, right) = triangles.split_at_mut(middle);
    rayon::join(|| sort(left, leaves / 2), || sort(right, leaves / 2));
}

/// Fills in the node `at` and all below it. Its `triangles` start at `first`.
fn summarize(nodes: &mut [Node], at: usize, triangles: &[Triangle], first: usize) -> Node {
    let of_triangle = |&triangle: &Triangle| {
        let (low, high) = bounds(triangle.into_iter());
        let normal = area_normal(triangle);
        Node { low, high, centre: centroid(triangle), normal, area: normal.length(), ..Node::default() }
    };
    let merge = |one: Node, other: Node| Node {
        low: one.low.min(other.low),
        high: one.high.max(other.high),
        centre: one.centre.lerp(other.centre, other.area / (one.area + other.area)),
        normal: one.normal + other.normal,
        area: one.area + other.area,
        ..one
    };
    let node = if 2 * at >= nodes.len() {
        triangles.iter().map(of_triangle).reduce(merge).unwrap_or_default()
    } else {
        let (left, right) = triangles.split_at(triangles.len() / 2);
        merge(summarize(nodes, 2 * at, left, first), summarize(nodes, 2 * at + 1, right, first + left.len()))
    };
    let radius = (node.high - node.centre).max(node.centre - node.low).length();
    nodes[at] = Node { first: first as u32, end: (first + triangles.len()) as u32, radius, ..node };
    nodes[at]
}

/// The solid angle of the triangles below the node `at`.
fn solid_angle(nodes: &[Node], triangles: &[Triangle], at: usize, point: Vec3) -> f32 {
    let node = &nodes[at];
    let towards = node.centre - point;
    if towards.length() > FAR * node.radius {
        return towards.dot(node.normal) / towards.length().powi(3);
    }
    if 2 * at < nodes.len() {
        return solid_angle(nodes, triangles, 2 * at, point) + solid_angle(nodes, triangles, 2 * at + 1, point);
    }
    let exact = |triangle: &Triangle| {
        let [a, b, c] = triangle.map(|corner| (corner - point).normalize_or_zero());
        2.0 * a.dot(b.cross(c)).atan2(1.0 + a.dot(b) + b.dot(c) + c.dot(a))
    };
    triangles[node.first as usize..node.end as usize].iter().map(exact).sum()
}

fn has_inside(nodes: &[Node], triangles: &[Triangle]) -> bool {
    triangles.iter().step_by(triangles.len().div_ceil(PROBES)).any(|&triangle| {
        let normal = area_normal(triangle).normalize_or_zero();
        let mut beside = [-0.02, -0.001, 0.001, 0.02].into_iter().map(|offset| centroid(triangle) + offset * normal);
        beside.any(|point| solid_angle(nodes, triangles, 1, point).abs() > 4.0 * PI * INSIDE)
    })
}
