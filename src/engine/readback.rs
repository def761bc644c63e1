//! Brings what the passes have made to the host.

use std::sync::Arc;

use super::frames::Engine;
use super::inspection;
use super::request::FrameRequest;
use crate::diagnostic::Result;
use crate::files::Pixels;
use crate::gpu::{Buffer, ImageFormat, Submission};
use crate::plan::interface::Scalar;
use crate::plan::{Element, FrameInputs, Resource, Watched};

/// Pixels on their way to the host.
pub struct PixelsRead {
    submission: Submission,
    copy: Arc<Buffer>,
    /// Its bytes are yet to come.
    pixels: Pixels,
    /// For the picture of a watch.
    watched: Option<Watched>,
    /// The frames that had been submitted before it.
    frames_before: u64,
}

impl PixelsRead {
    /// Starts a read of the whole of a resource as it is with `inputs`, or of one pixel of it. It does not wait.
    pub fn start(
        engine: &mut Engine,
        resource: Resource,
        inputs: &FrameInputs,
        pixel: Option<[u32; 2]>,
    ) -> Result<Self> {
        engine.submit(FrameRequest::still(inputs, &[resource]))?;
        let plan = &engine.sketch().plan;
        let object = engine.renderer.store.object(resource)?;
        let mut commands = engine.context.gpu().commands()?;
        let (copy, pixels) = if let Resource::Buffer(id) = resource {
            let buffer = object.buffer()?;
            let element = plan.buffers[id].element;
            let stride = element.stride as u64;
            let range = pixel.map_or(0..buffer.bytes, |[x, _]| u64::from(x) * stride..u64::from(x + 1) * stride);
            (commands.read_buffer(buffer, range)?, Pixels { size: None, element, bytes: Vec::new(), srgb: false })
        } else {
            let image = object.image()?;
            let size = if pixel.is_some() { [1, 1] } else { image.size };
            // An image in the sRGB format still holds its encoded bytes.
            let srgb = plan.is_srgb(resource) && image.format != ImageFormat::Srgb;
            let pixels = Pixels::image(size, image.format.layout(), Vec::new(), srgb);
            (commands.read_image(image, pixel.unwrap_or_default(), size)?, pixels)
        };
        let watched = inspection::watched(engine).filter(|_| resource == Resource::Watch).map(|watch| watch.ty);
        Ok(Self { submission: commands.submit()?, copy, pixels, watched, frames_before: engine.submitted() })
    }

    /// Waits for the device. A failure of the frame that made the pixels is a failure of the read.
    /// A watch gives floats, with NaN where a pixel never came to its line.
    pub fn take(self, engine: &mut Engine) -> Result<Pixels> {
        let watched = self.watched;
        let raw = self.take_raw(engine)?;
        let Some(watched) = watched else { return Ok(raw) };
        let texels: Vec<[u32; 4]> = bytemuck::pod_collect_to_vec(&raw.bytes);
        let values = texels
            .into_iter()
            .flat_map(|texel| watched.read(texel).unwrap_or_else(|| vec![f64::NAN; watched.components]));
        let bytes = values.flat_map(|value| (value as f32).to_le_bytes()).collect();
        let element = Element {
            scalar: Scalar::F32,
            components: watched.components,
            stride: 4 * watched.components,
            typed: true,
        };
        Ok(Pixels { bytes, element, ..raw })
    }

    /// The same, with the bytes as the device has them.
    pub fn take_raw(self, engine: &mut Engine) -> Result<Pixels> {
        engine.retire_until(self.frames_before)?;
        self.submission.wait()?;
        Ok(Pixels { bytes: self.copy.read(), ..self.pixels })
    }
}

/// Starts a read, and waits for it.
pub fn read(engine: &mut Engine, resource: Resource, inputs: &FrameInputs, pixel: Option<[u32; 2]>) -> Result<Pixels> {
    PixelsRead::start(engine, resource, inputs, pixel)?.take(engine)
}
