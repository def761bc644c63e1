//! The device memory that a sketch will take, worked out before any is taken.

use std::collections::HashSet;

use super::loaded::Sketch;
use crate::diagnostic::{Result, Site};
use crate::passes::Network;
use crate::plan::{Picture, Primitive, Resource, Size, Sizes};
use crate::samples::PoolShape;

/// The flat weights, and a copy for the network's picture.
const BYTES_PER_WEIGHT: u64 = 8;
/// Training adds its own weights and their average, Adam's two moments, the gradient's sums and a copy for scoring.
const TRAINING_BYTES_PER_WEIGHT: u64 = 28;

/// Gives the bytes, or refuses the declaration with which they pass the limit.
pub fn check_memory(sketch: &Sketch, window: Size) -> Result<u64> {
    let limits = &sketch.target.limits;
    let mut total = 0_u64;
    for (site, bytes) in needs(sketch, window) {
        total = total.saturating_add(bytes);
        if total > limits.memory_bytes {
            return Err(site.error(format!("with this, the sketch needs more than {}", limits.describe_memory())));
        }
    }
    Ok(total)
}

fn needs(sketch: &Sketch, window: Size) -> Vec<(&Site, u64)> {
    let plan = &sketch.plan;
    let mut needs = Vec::new();
    for (id, target) in plan.targets.iter().enumerate() {
        let [width, height] = target.extent.resolve(window).map(u64::from);
        let copies = 1 + u64::from(sketch.flow.is_read(Resource::Previous(id)));
        let texel =
            copies * target.format.texel_bytes() as u64 + 4 * u64::from(plan.depth_of(id) == Some(Resource::Depth(id)));
        needs.push((&target.site, (width * height).saturating_mul(texel)));
    }
    for (buffer, len) in plan.buffers.iter().zip(Sizes::new(plan, window).lens) {
        needs.push((&buffer.site, u64::from(len) * buffer.element.stride as u64));
    }
    // Equal pictures and meshes are uploaded once. Mipmaps add a third.
    let mut pictures = HashSet::new();
    let mut meshes = HashSet::new();
    let mut picture_bytes = |picture: &Picture, srgb: bool| {
        let is_new = pictures.insert((picture.fingerprint, srgb));
        if is_new { picture.bytes().len() as u64 * 4 / 3 } else { 0 }
    };
    for image in &plan.images {
        needs.push((&image.site, picture_bytes(&image.picture, image.srgb)));
    }
    for (pass, loaded) in plan.passes.iter().zip(&sketch.passes) {
        if let Some(mesh) = loaded.mesh()
            && meshes.insert(mesh.fingerprint)
        {
            let bytes = |part: &Primitive| Primitive::bytes(part.vertices.len(), part.indices.len());
            needs.push((&pass.site, mesh.primitives.iter().map(bytes).sum()));
        }
        needs.extend(
            loaded.textures().iter().map(|texture| (&pass.site, picture_bytes(&texture.picture, texture.srgb))),
        );
        needs.extend(loaded.network().map(|network| (&pass.site, network_bytes(network))));
    }
    needs
}

/// The scratch space of the training kernels is left out, since it depends on which are chosen.
fn network_bytes(network: &Network) -> u64 {
    let weights = network.model.len as u64;
    let training = network.learner.as_ref().map_or(0, |learner| {
        let pool = PoolShape::new(network.model.desc.inputs, network.model.desc.outputs, &learner.training);
        4 * pool.len() as u64 + TRAINING_BYTES_PER_WEIGHT * weights
    });
    BYTES_PER_WEIGHT * weights + training
}
