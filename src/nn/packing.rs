//! Copies of the layers' weights in the form that one kernel reads fastest.
//!
//! The f32 master weights stay in the flat layout, so checkpoints and saving are the same for every back end.

use std::sync::Arc;

use half::f16;

use super::{Model, glsl};
use crate::diagnostic::Result;
use crate::gpu::{Binding, Buffer, Commands, Descriptor, Pipeline};
use crate::kernel::{KernelContext, Template, shader};

/// Where one copy of a weight goes, as `shaders/nn/put.glsl` reads it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place(i32);

impl Place {
    const NONE: Self = Self(-1);

    pub fn f16(index: usize) -> Self {
        Self(2 * index as i32 + 1)
    }

    pub fn f32(index: usize) -> Self {
        Self(4 * index as i32)
    }

    /// Gives back what `f16` was given, or −1 for no place.
    pub fn f16_index(self) -> i32 {
        self.0 >> 1
    }

    fn is_f16(self) -> bool {
        self != Self::NONE && self.0 % 2 == 1
    }
}

#[derive(Clone)]
pub struct Packing {
    /// Up to two for each flat weight of the layers.
    pub places: Vec<[Place; 2]>,
    /// A multiple of 16.
    pub bytes: usize,
}

impl Packing {
    /// With no weight placed yet.
    pub fn new(model: &Model, bytes: usize) -> Self {
        Self { places: vec![[Place::NONE; 2]; model.dense_len], bytes }
    }

    pub fn has_f16(&self) -> bool {
        self.places.iter().flatten().any(|place| place.is_f16())
    }

    fn pack(&self, weights: &[f32]) -> Vec<u8> {
        let mut bytes = vec![0; self.bytes];
        for (places, &weight) in self.places.iter().zip(weights) {
            for &place in places.iter().filter(|&&place| place != Place::NONE) {
                let to = &mut bytes[place.0 as usize & !1..];
                if place.is_f16() {
                    to[..2].copy_from_slice(&f16::from_f32(weight).to_ne_bytes());
                } else {
                    to[..4].copy_from_slice(&weight.to_ne_bytes());
                }
            }
        }
        bytes
    }
}

/// Packs weights on the device.
pub struct Packer {
    kernel: Option<Arc<Pipeline>>,
    /// For each flat weight of the layers: its two places, that of its gradient, and a spare word.
    pub places: Arc<Buffer>,
}

impl Packer {
    /// Only training has `gradient_places`.
    pub fn new(kernels: &KernelContext, packing: &Packing, gradient_places: &[i32]) -> Result<Self> {
        let gradient_places = gradient_places.iter().copied().chain(std::iter::repeat(-1));
        let places = packing.places.iter().zip(gradient_places).map(|([a, b], gradient)| [a.0, b.0, gradient, 0]);
        let places = kernels.gpu.buffer_with(bytemuck::cast_slice(&places.collect::<Vec<_>>()))?;
        let extension = if packing.has_f16() { glsl::F16 } else { "" };
        let source = [extension, shader!("nn/put.glsl"), shader!("nn/pack.comp")].concat();
        let source = Template::default().flag("HAS_F16", packing.has_f16()).fill(&source);
        let kernel = (packing.bytes > 0).then(|| kernels.pipeline("pack.comp", &source, &[Descriptor::Storage; 3], 0));
        Ok(Self { kernel: kernel.transpose()?, places })
    }

    pub fn pack(&self, commands: &mut Commands, flat: &Arc<Buffer>, packed: &Arc<Buffer>) -> Result<()> {
        let Some(kernel) = &self.kernel else { return Ok(()) };
        let bindings = commands.bind(kernel, &[flat, &self.places, packed].map(Binding::Buffer))?;
        commands.dispatch(&bindings, &[], [(self.places.bytes as u32 / 16).div_ceil(64), 1, 1]);
        Ok(())
    }
}

/// What inference reads: the packed layers, then all the flat weights. With no packing, it is the flat buffer itself.
pub struct PackedWeights {
    pub buffer: Arc<Buffer>,
    flat: Arc<Buffer>,
    packer: Option<Packer>,
}

impl PackedWeights {
    /// It starts with `weights`, and `refresh` takes later ones from `flat`.
    pub(super) fn new(
        kernels: &KernelContext,
        packing: Option<&Packing>,
        flat: &Arc<Buffer>,
        weights: &[f32],
    ) -> Result<Self> {
        let Some(packing) = packing else { return Ok(Self { buffer: flat.clone(), flat: flat.clone(), packer: None }) };
        let buffer = kernels.gpu.buffer_with(&[&packing.pack(weights), bytemuck::cast_slice(weights)].concat())?;
        Ok(Self { buffer, flat: flat.clone(), packer: Some(Packer::new(kernels, packing, &[])?) })
    }

    pub fn refresh(&self, commands: &mut Commands) -> Result<()> {
        let Some(packer) = &self.packer else { return Ok(()) };
        commands.copy_buffer_into(&self.flat, &self.buffer, self.buffer.bytes - self.flat.bytes);
        packer.pack(commands, &self.flat, &self.buffer)
    }

    /// Beyond the flat buffer.
    pub fn device_bytes(&self) -> u64 {
        self.packer.as_ref().map_or(0, |packer| packer.places.allocated_bytes() + self.buffer.allocated_bytes())
    }
}
