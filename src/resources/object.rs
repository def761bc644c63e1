//! One resource on the device.

use std::sync::Arc;

use crate::diagnostic::{Result, bail};
use crate::gpu::{Binding, Buffer, Commands, Gpu, Image, Scene};
use crate::plan::Sampling;

#[derive(Clone)]
pub enum Object {
    Image(Arc<Image>),
    Buffer(Arc<Buffer>),
    Scene(Arc<Scene>),
}

impl Object {
    pub fn image(&self) -> Result<&Arc<Image>> {
        if let Self::Image(image) = self { Ok(image) } else { bail!("this is a buffer, not an image") }
    }

    pub fn buffer(&self) -> Result<&Arc<Buffer>> {
        if let Self::Buffer(buffer) = self { Ok(buffer) } else { bail!("this is an image, not a buffer") }
    }

    pub fn binding(&self, sampling: Sampling) -> Binding<'_> {
        match self {
            Self::Image(image) => Binding::Image(image, sampling),
            Self::Buffer(buffer) => Binding::Buffer(buffer),
            Self::Scene(scene) => Binding::Scene(scene),
        }
    }

    /// A new object of the same shape, holding zeros.
    pub fn blank_like(&self, gpu: &Gpu) -> Result<Self> {
        Ok(match self {
            Self::Image(image) => {
                Self::Image(gpu.image_in(image.memory(), image.size, image.format, image.levels > 1, None)?)
            }
            Self::Buffer(buffer) => Self::Buffer(gpu.buffer_in(buffer.memory, buffer.bytes, None)?),
            Self::Scene(_) => self.clone(),
        })
    }

    /// For a buffer: a new one of zeros in its place, unless it has these `bytes` already.
    pub fn resize(&mut self, gpu: &Gpu, bytes: u64) -> Result<()> {
        let buffer = self.buffer()?;
        if buffer.bytes != bytes {
            *self = Self::Buffer(gpu.buffer_in(buffer.memory, bytes, None)?);
        }
        Ok(())
    }

    /// A new object with the same content.
    pub fn duplicate(&self, commands: &mut Commands) -> Result<Self> {
        let copy = self.blank_like(commands.gpu())?;
        copy.copy_from(commands, self);
        Ok(copy)
    }

    pub fn is_shaped_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Image(a), Self::Image(b)) => (a.size, a.format) == (b.size, b.format),
            (Self::Buffer(a), Self::Buffer(b)) => a.bytes == b.bytes,
            _ => false,
        }
    }

    pub fn copy_from(&self, commands: &mut Commands, source: &Self) {
        match (source, self) {
            (Self::Image(from), Self::Image(to)) => commands.copy_image(from, to),
            (Self::Buffer(from), Self::Buffer(to)) => commands.copy_buffer(from, to),
            _ => {}
        }
    }
}
