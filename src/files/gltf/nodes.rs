//! Where glTF's nodes put things: the tree's transforms, a skin's joints, and instances.

use std::collections::{HashMap, HashSet};

use glam::{Mat4, Quat, Vec3, Vec4};

use super::data::{Data, Shape};
use super::geometry::ANY_VECTOR;
use super::schema::{Document, Node, item};
use crate::diagnostic::{Result, bail};
use crate::files::omissions::{Omissions, quote};
use crate::plan::{Extras, Primitive, extra_name};

pub struct Placed {
    pub node: usize,
    pub world: Mat4,
    pub is_visible: bool,
}

fn compose(translation: [f32; 3], rotation: Option<[f32; 4]>, scale: Option<[f32; 3]>) -> Mat4 {
    let rotation =
        rotation.and_then(|rotation| Vec4::from(rotation).try_normalize()).map_or(Quat::IDENTITY, Quat::from_vec4);
    Mat4::from_scale_rotation_translation(scale.map_or(Vec3::ONE, Vec3::from), rotation, translation.into())
}

/// All nodes under `roots`, each before its children.
pub fn walk(document: &Document, roots: &[usize]) -> Result<Vec<Placed>> {
    let mut placed = Vec::new();
    let mut waiting: Vec<_> = roots.iter().rev().map(|&root| (root, Mat4::IDENTITY, true)).collect();
    while let Some((index, parent, is_parent_visible)) = waiting.pop() {
        let node = item(&document.nodes, index, "node")?;
        if placed.len() == document.nodes.len() {
            bail!("the nodes do not form a tree");
        }
        let composed = || compose(node.translation, node.rotation, node.scale);
        let world = parent * node.matrix.as_ref().map_or_else(composed, Mat4::from_cols_array);
        let is_visible = is_parent_visible && node.extensions.visibility.visible != Some(false);
        placed.push(Placed { node: index, world, is_visible });
        waiting.extend(node.children.iter().rev().map(|&child| (child, world, is_visible)));
    }
    Ok(placed)
}

/// The nodes that are no other's child.
pub fn roots(document: &Document) -> Vec<usize> {
    let children: HashSet<_> = document.nodes.iter().flat_map(|node| &node.children).collect();
    (0..document.nodes.len()).filter(|node| !children.contains(node)).collect()
}

/// For each skin, and each of its joints, the matrix from the mesh's space to the world's. A skin that no node uses
/// is not read.
pub fn skins(data: &Data) -> Result<Vec<Vec<Mat4>>> {
    let document = data.document;
    if document.skins.is_empty() {
        return Ok(Vec::new());
    }
    // Joints need not be in the scene that is shown.
    let worlds: HashMap<usize, Mat4> =
        walk(document, &roots(document))?.into_iter().map(|placed| (placed.node, placed.world)).collect();
    let used: HashSet<usize> = document.nodes.iter().filter_map(|node| node.skin).collect();
    let mut skins = vec![Vec::new(); document.skins.len()];
    for (index, skin) in document.skins.iter().enumerate().filter(|(index, _)| used.contains(index)) {
        let binds = match skin.inverse_bind_matrices {
            Some(accessor) => data.floats(accessor, &Shape::<16>::EXACT)?,
            None => vec![Mat4::IDENTITY.to_cols_array(); skin.joints.len()],
        };
        let joint = |(at, node): (usize, &usize)| Some(*worlds.get(node)? * Mat4::from_cols_array(binds.get(at)?));
        let Some(joints) = skin.joints.iter().enumerate().map(joint).collect() else {
            bail!("skin {index} has a joint with no node or no inverse bind matrix");
        };
        skins[index] = joints;
    }
    Ok(skins)
}

/// How many copies of its mesh a node draws.
pub fn instance_count(data: &Data, node: &Node) -> Result<usize> {
    let mut accessors = node.extensions.instancing.attributes.values();
    let count = accessors.next().map_or(Ok(1), |&first| data.accessor(first).map(|accessor| accessor.count))?;
    for &other in accessors {
        if data.accessor(other)?.count != count {
            bail!("accessor {other} does not have an element for each of the {count} instances");
        }
    }
    Ok(count)
}

/// The copies of a node's mesh. A node with no instancing has one.
pub struct Instances {
    matrices: Vec<Mat4>,
    /// With a value for each instance.
    extras: Extras,
}

impl Instances {
    pub fn read(data: &Data, node: &Node, world: Mat4, omissions: &mut Omissions) -> Result<Self> {
        let count = instance_count(data, node)?;
        data.reserve(count, size_of::<Mat4>())?;
        let mut translations = Vec::new();
        let mut rotations = Vec::new();
        let mut scales = Vec::new();
        let mut extras = Extras::new();
        for (name, &accessor) in &node.extensions.instancing.attributes {
            match name.as_str() {
                "TRANSLATION" => translations = data.floats(accessor, &Shape::EXACT)?,
                "ROTATION" => rotations = data.floats(accessor, &Shape::EXACT)?,
                "SCALE" => scales = data.floats(accessor, &Shape::EXACT)?,
                _ if name.starts_with('_') && !data.accessor(accessor)?.kind.starts_with("MAT") => {
                    extras.insert(extra_name(name), data.floats(accessor, &ANY_VECTOR)?);
                }
                _ => omissions.add(format!("the instances' attribute {}", quote(name))),
            }
        }
        let matrix = |at: usize| {
            let translation = translations.get(at).copied().unwrap_or_default();
            world * compose(translation, rotations.get(at).copied(), scales.get(at).copied())
        };
        Ok(Self { matrices: (0..count).map(matrix).collect(), extras })
    }

    /// All copies as one primitive, which takes one draw.
    pub fn place(&self, data: &Data, primitive: Primitive) -> Result<Option<Primitive>> {
        let vertices = primitive.vertices.len();
        data.reserve(self.matrices.len(), vertices.saturating_mul(self.extras.len() * size_of::<[f32; 4]>()))?;
        let copies = std::iter::repeat_n(primitive, self.matrices.len()).enumerate().map(|(at, mut copy)| {
            copy.transform(self.matrices[at]);
            copy.extras.extend(self.extras.iter().map(|(name, values)| (name.clone(), vec![values[at]; vertices])));
            copy
        });
        Ok(copies.reduce(|mut all, copy| {
            all.append(copy);
            all
        }))
    }
}
