//! Images and meshes on the device. They never change, so a reload shares those that are still the same.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use crate::diagnostic::Result;
use crate::files::lock;
use crate::gpu::{Buffer, Gpu, Image, ImageFormat};
use crate::plan::{Format, Mesh, Picture, Sampling, Texels, fingerprint};

pub struct DeviceMesh {
    pub parts: Vec<Part>,
}

pub struct Part {
    pub vertices: Arc<Buffer>,
    pub indices: Arc<Buffer>,
    pub texture: Arc<Image>,
    pub sampling: Sampling,
}

#[derive(Default)]
pub struct Assets(Mutex<HashMap<u64, Weak<dyn Any + Send + Sync>>>);

impl Assets {
    /// The live object made from `recipe`, or a new one.
    pub fn shared<T: Any + Send + Sync>(
        &self,
        recipe: impl std::hash::Hash,
        make: impl FnOnce() -> Result<Arc<T>>,
    ) -> Result<Arc<T>> {
        let key = fingerprint((recipe, std::any::TypeId::of::<T>()));
        if let Some(live) = lock(&self.0).get(&key).and_then(|known| known.upgrade()?.downcast().ok()) {
            return Ok(live);
        }
        let made = make()?;
        let mut known = lock(&self.0);
        known.retain(|_, object| object.strong_count() > 0);
        known.insert(key, Arc::downgrade(&made) as Weak<T>);
        Ok(made)
    }

    pub fn picture(&self, gpu: &Gpu, picture: &Picture, srgb: bool) -> Result<Arc<Image>> {
        self.shared((picture.fingerprint, srgb), || upload(gpu, picture, srgb))
    }

    pub fn mesh(&self, gpu: &Gpu, mesh: &Mesh) -> Result<Arc<DeviceMesh>> {
        self.shared(mesh.fingerprint, || {
            let white = Picture::new([1, 1], Texels::Bytes(vec![255; 4]));
            let parts = mesh.primitives.iter().map(|primitive| {
                Ok(Part {
                    vertices: gpu.buffer_with(bytemuck::cast_slice(&primitive.vertices))?,
                    indices: gpu.buffer_with(bytemuck::cast_slice(&primitive.indices))?,
                    texture: self.picture(gpu, primitive.texture.as_deref().unwrap_or(&white), false)?,
                    sampling: primitive.sampling,
                })
            });
            Ok(Arc::new(DeviceMesh { parts: parts.collect::<Result<_>>()? }))
        })
    }
}

pub fn upload(gpu: &Gpu, picture: &Picture, srgb: bool) -> Result<Arc<Image>> {
    match &picture.texels {
        Texels::Bytes(bytes) => gpu.image(
            picture.size,
            if srgb { ImageFormat::Srgb } else { ImageFormat::Color(Format::Rgba8) },
            true,
            Some(bytes),
        ),
        Texels::Floats(floats) => {
            let decode = |(at, &value): (usize, &f32)| if srgb && at % 4 != 3 { decode_srgb(value) } else { value };
            let linear: Vec<f32> = floats.iter().enumerate().map(decode).collect();
            gpu.image(picture.size, ImageFormat::Color(Format::Rgba32f), true, Some(bytemuck::cast_slice(&linear)))
        }
    }
}

fn decode_srgb(encoded: f32) -> f32 {
    if encoded > 0.04045 { ((encoded + 0.055) / 1.055).powf(2.4) } else { encoded / 12.92 }
}
