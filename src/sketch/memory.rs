//! The device memory that a sketch will take, worked out before any is taken.

use std::collections::HashSet;

use super::{Sizes, Sketch};
use crate::diagnostic::{Result, Site};
use crate::plan::{PassKind, Picture, Primitive, Resource, Size, limits};

impl Sketch {
    /// Gives the bytes, or refuses the declaration with which they pass the limit.
    pub fn check_memory(&self, window: Size) -> Result<u64> {
        let mut total = 0_u64;
        for (site, bytes) in self.needs(window) {
            total = total.saturating_add(bytes);
            if total > limits::DEVICE_BYTES {
                return Err(site.error(format!(
                    "with this, the sketch needs more than the limit of {} MiB of device memory",
                    limits::DEVICE_BYTES >> 20
                )));
            }
        }
        Ok(total)
    }

    fn needs(&self, window: Size) -> Vec<(&Site, u64)> {
        let (plan, sizes, mut needs) = (&self.plan, Sizes::new(&self.plan, window), Vec::new());
        for (id, target) in plan.targets.iter().enumerate() {
            let [width, height] = sizes.of_target(plan, id).map(u64::from);
            let copies = 1 + u64::from(self.flow.is_read(Resource::Previous(id)));
            let texel = copies * target.format.texel_bytes() as u64 + 4 * u64::from(plan.has_depth(id));
            needs.push((&target.site, (width * height).saturating_mul(texel)));
        }
        for (buffer, &len) in plan.buffers.iter().zip(&sizes.lens) {
            needs.push((&buffer.site, u64::from(len) * buffer.element.stride as u64));
        }
        // Equal pictures and meshes are sent once. Mipmaps add a third.
        let (mut pictures, mut meshes) = (HashSet::new(), HashSet::new());
        let mut of_picture = |picture: &Picture, srgb: bool| {
            u64::from(pictures.insert((picture.fingerprint, srgb))) * picture.bytes().len() as u64 * 4 / 3
        };
        needs.extend(plan.images.iter().map(|image| (&image.site, of_picture(&image.picture, image.srgb))));
        for pass in &plan.passes {
            let PassKind::Draw(draw) = &pass.kind else { continue };
            for part in draw.mesh.filter(|&id| meshes.insert(id)).iter().flat_map(|&id| &plan.meshes[id].primitives) {
                let texture = part.texture.as_ref().map_or(0, |texture| of_picture(texture, false));
                needs.push((&pass.site, Primitive::bytes(part.vertices.len(), part.indices.len()) + texture));
            }
        }
        needs
    }
}
