//! Images and meshes on the device. They never change, so a reload shares those that are still the same.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use crate::diagnostic::Result;
use crate::files::lock;
use crate::gpu::{Buffer, Gpu, Image, ImageFormat, Memory};
use crate::plan::{Format, Mesh, Picture, Primitive, Texels, fingerprint};

/// One primitive of a mesh.
pub struct Geometry {
    pub vertices: Arc<Buffer>,
    pub indices: Arc<Buffer>,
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

    pub fn picture(&self, gpu: &Gpu, memory: Memory, picture: &Picture, srgb: bool) -> Result<Arc<Image>> {
        self.shared((picture.fingerprint, srgb, memory), || upload(gpu, memory, picture, srgb))
    }

    /// Each vertex is followed by the `extras` with these names.
    pub fn mesh(&self, gpu: &Gpu, mesh: &Mesh, extras: &[String]) -> Result<Arc<Vec<Geometry>>> {
        let upload = |primitive: &Primitive| {
            let primitive = primitive.with_derived(extras);
            let vertices = match extras {
                [] => gpu.buffer_with(bytemuck::cast_slice(&primitive.vertices))?,
                _ => gpu.buffer_with(&primitive.interleaved(extras))?,
            };
            Ok(Geometry { vertices, indices: gpu.buffer_with(bytemuck::cast_slice(&primitive.indices))? })
        };
        self.shared((mesh.fingerprint, extras), || {
            mesh.primitives.iter().map(upload).collect::<Result<Vec<_>>>().map(Arc::new)
        })
    }
}

pub fn upload(gpu: &Gpu, memory: Memory, picture: &Picture, srgb: bool) -> Result<Arc<Image>> {
    match &picture.texels {
        Texels::Bytes(bytes) => gpu.image_in(
            memory,
            picture.size,
            if srgb { ImageFormat::Srgb } else { ImageFormat::Color(Format::Rgba8) },
            true,
            Some(bytes),
        ),
        Texels::Floats(floats) => {
            let decode = |(at, &value): (usize, &f32)| if srgb && at % 4 != 3 { decode_srgb(value) } else { value };
            let linear: Vec<f32> = floats.iter().enumerate().map(decode).collect();
            gpu.image_in(
                memory,
                picture.size,
                ImageFormat::Color(Format::Rgba32f),
                true,
                Some(bytemuck::cast_slice(&linear)),
            )
        }
    }
}

fn decode_srgb(encoded: f32) -> f32 {
    if encoded > 0.04045 { ((encoded + 0.055) / 1.055).powf(2.4) } else { encoded / 12.92 }
}
