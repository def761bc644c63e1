//! What the passes have made, as images on the device or pixels on the host.

use std::sync::Arc;

use super::{Engine, Order};
use crate::diagnostic::Result;
use crate::files::Pixels;
use crate::gpu::{Image, ImageFormat};
use crate::plan::{Moment, Resource, Size};
use crate::render::Object;

impl Engine {
    /// An image as the last frame left it, and the part of it that is filled.
    pub fn image(&self, resource: Resource) -> Result<(Arc<Image>, Size)> {
        let image = self.renderer.store.get(resource)?.object.image()?;
        let extent = self
            .renderer
            .extents
            .get(&resource)
            .map_or(image.size, |extent| [0, 1].map(|axis| extent[axis].min(image.size[axis])));
        Ok((image.clone(), extent))
    }

    pub fn size_of(&self, resource: Resource) -> Size {
        self.renderer.sizes.of(&self.sketch().plan, resource)
    }

    /// The whole of a resource at `moment`, or one pixel of it.
    pub fn read(&mut self, resource: Resource, moment: &Moment, pixel: Option<[u32; 2]>) -> Result<Pixels> {
        self.run(Order::still(moment, &[resource]))?;
        let (object, sketch) = (self.renderer.store.get(resource)?.object.clone(), self.sketch().clone());
        match (&object, resource) {
            (Object::Buffer(buffer), Resource::Buffer(id)) => {
                let element = sketch.plan.buffers[id].element;
                let first = pixel.map(|[x, _]| u64::from(x) * element.stride as u64);
                let range = first.map_or(0..buffer.bytes, |first| first..first + element.stride as u64);
                let copy = self.with_commands(|_, commands| commands.read_buffer(buffer, range))?;
                Ok(Pixels { size: None, element, bytes: copy.read(), srgb: false })
            }
            _ => {
                let image = object.image()?;
                let size = if pixel.is_some() { [1, 1] } else { image.size };
                let copy =
                    self.with_commands(|_, commands| commands.read_image(image, pixel.unwrap_or_default(), size))?;
                // Such an image still holds its encoded bytes.
                let srgb = sketch.is_srgb(resource) && image.format != ImageFormat::Srgb;
                Ok(Pixels::image(size, image.format.layout(), copy.read(), srgb))
            }
        }
    }
}
