//! One of glTF's primitives at rest: morphed by its default weights, and bent by its skin.

use glam::Mat4;

use super::data::{Data, Shape};
use super::materials::Surface;
use super::schema;
use crate::diagnostic::{Result, bail};
use crate::files::omissions::{Omissions, quote};
use crate::plan::{Attributes, Extras, Primitive, Topology, extra_name, normal_matrix};

/// Any scalar or vector, filled up as a vertex input is.
pub const ANY_VECTOR: Shape<4> = Shape { components: 1..=4, missing: [0.0, 0.0, 0.0, 1.0], is_normalized: false };
/// A morph target gives only three.
const TANGENT: Shape<4> = Shape { components: 3..=4, ..ANY_VECTOR };
const COLOUR: Shape<4> = Shape { components: 3..=4, is_normalized: true, ..ANY_VECTOR };

/// How a primitive's indices are joined.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    List(Topology),
    LineLoop,
    LineStrip,
    TriangleStrip,
    TriangleFan,
}

impl Mode {
    fn of(source: &schema::Primitive) -> Result<Self> {
        Ok(match source.mode.unwrap_or(4) {
            0 => Self::List(Topology::Points),
            1 => Self::List(Topology::Lines),
            2 => Self::LineLoop,
            3 => Self::LineStrip,
            4 => Self::List(Topology::Triangles),
            5 => Self::TriangleStrip,
            6 => Self::TriangleFan,
            other => bail!("there is no primitive mode {other}"),
        })
    }

    fn topology(self) -> Topology {
        match self {
            Self::List(topology) => topology,
            Self::LineLoop | Self::LineStrip => Topology::Lines,
            Self::TriangleStrip | Self::TriangleFan => Topology::Triangles,
        }
    }

    fn to_list(self, mut order: Vec<u32>) -> Vec<u32> {
        match self {
            Self::List(topology) => order.truncate(order.len() - order.len() % topology.corners()),
            Self::LineLoop => order.extend(order.first().copied()),
            _ => {}
        }
        let triples = order.windows(3);
        match self {
            Self::List(_) => order,
            Self::LineLoop | Self::LineStrip => order.windows(2).flatten().copied().collect(),
            Self::TriangleStrip => {
                triples.enumerate().flat_map(|(n, at)| [at[0], at[1 + n % 2], at[2 - n % 2]]).collect()
            }
            Self::TriangleFan => triples.flat_map(|at| [at[1], at[2], order[0]]).collect(),
        }
    }
}

/// About how many triangles, lines or points a primitive has, and the bytes that it will take. Nothing is read.
pub fn size(data: &Data, source: &schema::Primitive) -> Result<(usize, u64)> {
    let Some(&positions) = source.attributes.get("POSITION") else { return Ok((0, 0)) };
    let vertices = data.accessor(positions)?.count;
    let order = source.indices.map_or(Ok(vertices), |indices| data.accessor(indices).map(|accessor| accessor.count))?;
    let mode = Mode::of(source)?;
    let count = if let Mode::List(topology) = mode { order / topology.corners() } else { order };
    let corners = count.saturating_mul(mode.topology().corners());
    let vertices = if source.attributes.contains_key("NORMAL") { vertices } else { vertices.max(corners) };
    let extras = vertices.saturating_mul(source.attributes.keys().filter_map(|name| extra(name)).count());
    Ok((count, Primitive::bytes(vertices, corners.saturating_add(extras.saturating_mul(4)))))
}

/// The name under which a shader can ask for an attribute that is no part of `Vertex`.
fn extra(semantic: &str) -> Option<String> {
    if semantic == "TANGENT" {
        return Some(extra_name(semantic));
    }
    match semantic.split_once('_')? {
        ("", _) => Some(extra_name(semantic)),
        ("TEXCOORD", set) => Some(format!("uv{set}")),
        ("COLOR", set) if set != "0" => Some(format!("color{set}")),
        _ => None,
    }
}

pub struct Geometry<'a> {
    pub data: &'a Data<'a>,
    pub source: &'a schema::Primitive,
    /// One for each morph target.
    pub weights: &'a [f32],
    /// For each joint of the skin, the matrix from the mesh's space to the world's.
    pub joints: Option<&'a [Mat4]>,
}

impl Geometry<'_> {
    /// An accessor that must have an element for each vertex.
    fn per_vertex<const N: usize>(&self, name: &str, accessor: usize, shape: &Shape<N>) -> Result<Vec<[f32; N]>> {
        let wanted = self.data.accessor(self.source.attributes["POSITION"])?.count;
        let count = self.data.accessor(accessor)?.count;
        if count != wanted {
            bail!("a primitive has {wanted} positions, but accessor {accessor} has {count} of {}", quote(name));
        }
        self.data.floats(accessor, shape)
    }

    /// With the morph targets added. It is empty if the primitive has no such attribute.
    fn attribute<const N: usize>(&self, name: &str, shape: Shape<N>) -> Result<Vec<[f32; N]>> {
        let Some(&accessor) = self.source.attributes.get(name) else { return Ok(Vec::new()) };
        let mut values = self.per_vertex(name, accessor, &shape)?;
        let displacement = Shape { missing: [0.0; N], ..shape };
        for (target, &weight) in self.source.targets.iter().zip(self.weights).filter(|(_, weight)| **weight != 0.0) {
            let Some(&accessor) = target.get(name) else { continue };
            let offsets = self.per_vertex(name, accessor, &displacement)?;
            for (value, offset) in values.as_flattened_mut().iter_mut().zip(offsets.as_flattened()) {
                *value += weight * offset;
            }
        }
        Ok(values)
    }

    fn extras(&self, omissions: &mut Omissions) -> Result<Extras> {
        // Without that extension, texture coordinates that are integers can only be fractions.
        let is_quantized = self.data.document.extensions_used.iter().any(|name| name == "KHR_mesh_quantization");
        let mut extras = Extras::new();
        for (semantic, &accessor) in &self.source.attributes {
            let is_matrix = self.data.accessor(accessor)?.kind.starts_with("MAT");
            let kind = semantic.split('_').next().unwrap_or_default();
            match extra(semantic).filter(|_| !is_matrix) {
                // Tangents can be made anew, so faulty ones do not cost the model. Without normals, glTF has them ignored.
                Some(name) if kind == "TANGENT" => match self.attribute(semantic, TANGENT) {
                    Ok(_) if !self.source.attributes.contains_key("NORMAL") => {}
                    Ok(tangents) => _ = extras.insert(name, tangents),
                    Err(_) => omissions.add("faulty tangents"),
                },
                Some(name) => {
                    let is_normalized = kind == "COLOR" || kind == "TEXCOORD" && !is_quantized;
                    extras.insert(name, self.attribute(semantic, Shape { is_normalized, ..ANY_VECTOR })?);
                }
                None if ["POSITION", "NORMAL", "COLOR", "JOINTS", "WEIGHTS"].contains(&kind) => {}
                None => omissions.add(format!("the attribute {}", quote(semantic))),
            }
        }
        Ok(extras)
    }

    /// `None` for a primitive with no positions.
    pub fn read(&self, surface: Surface, omissions: &mut Omissions) -> Result<Option<Primitive>> {
        if !self.source.attributes.contains_key("POSITION") {
            omissions.add("primitives with no positions");
            return Ok(None);
        }
        let mode = Mode::of(self.source)?;
        let topology = mode.topology();
        let positions = self.attribute("POSITION", Shape::<3>::EXACT)?;
        let order =
            self.source.indices.map_or(Ok((0..positions.len() as u32).collect()), |at| self.data.indices(at))?;
        let extras = self.extras(omissions)?;
        let coordinates = extras.get(&surface.uv.extra());
        omissions.add_present([
            (
                mode == Mode::List(topology) && order.len() % topology.corners() != 0,
                "indices that make no whole triangle or line",
            ),
            (!positions.as_flattened().iter().all(|number| number.is_finite()), "vertices at infinity or NaN"),
            (
                coordinates.is_none() && surface.material.texture.is_some(),
                "all but one texel of a texture whose coordinates are missing",
            ),
        ]);
        let uvs = coordinates.into_iter().flatten().map(|&uv| surface.uv.apply(uv)).collect();
        let mut colors = self.attribute("COLOR_0", COLOUR)?;
        for color in &mut colors {
            *color = color.map(|channel| channel.clamp(0.0, 1.0));
            color[3] = if surface.is_opaque { 1.0 } else { color[3] };
        }
        let mut normals = self.attribute("NORMAL", Shape::<3>::EXACT)?;
        let is_flat = normals.is_empty() && topology == Topology::Triangles;
        if is_flat {
            // Stand-ins, so that no smooth ones are made first.
            normals = vec![[0.0; 3]; positions.len()];
        }
        let indices = Some(mode.to_list(order));
        let mut primitive = Primitive::new(topology, Attributes { positions, normals, uvs, colors, extras, indices })?;
        primitive.material = surface.material;
        if let Some(joints) = self.joints {
            self.bend(&mut primitive, joints)?;
        }
        if is_flat {
            primitive.shade_flat();
        }
        Ok(Some(primitive))
    }

    fn bend(&self, primitive: &mut Primitive, joints: &[Mat4]) -> Result<()> {
        self.data.reserve(primitive.vertices.len(), size_of::<Mat4>())?;
        let mut sums = vec![Mat4::ZERO; primitive.vertices.len()];
        for set in (0..).take_while(|set| self.source.attributes.contains_key(&format!("JOINTS_{set}"))) {
            let indices = self.attribute(&format!("JOINTS_{set}"), Shape::<4>::EXACT)?;
            let weights = self.attribute(&format!("WEIGHTS_{set}"), Shape::<4>::EXACT)?;
            for (sum, (indices, weights)) in sums.iter_mut().zip(indices.iter().zip(weights)) {
                for (&index, weight) in indices.iter().zip(weights).filter(|(_, weight)| *weight > 0.0) {
                    *sum += *schema::item(joints, index as usize, "joint")? * weight;
                }
            }
        }
        // The last entry is the sum of the weights, which should be 1 and often is not quite.
        let normalized = |sum: Mat4| if sum.w_axis.w > 0.0 { sum / sum.w_axis.w } else { Mat4::IDENTITY };
        for (vertex, matrix) in primitive.vertices.iter_mut().zip(sums.iter().copied().map(normalized)) {
            vertex.transform(matrix, normal_matrix(matrix));
        }
        primitive.transform_tangents(|vertex| normalized(sums[vertex]));
        primitive.turn_over(|vertex| sums[vertex].determinant() < 0.0);
        Ok(())
    }
}
