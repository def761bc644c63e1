//! Packing weights on the device, so that the packed copies follow the flat ones.

use std::sync::Arc;

use super::glsl;
use super::packing::Packing;
use crate::diagnostic::Result;
use crate::gpu::{Binding, Buffer, Commands, Descriptor, Pipeline};
use crate::kernel::{KernelContext, Template, shader};

pub struct Packer {
    kernel: Option<Arc<Pipeline>>,
    /// For each flat weight of the layers: its two places, that of its gradient, and a spare word.
    pub places: Arc<Buffer>,
}

impl Packer {
    /// Only training has `gradient_places`.
    pub fn new(context: &KernelContext, packing: &Packing, gradient_places: &[i32]) -> Result<Self> {
        let gradient_places = gradient_places.iter().copied().chain(std::iter::repeat(-1));
        let places = packing.places.iter().zip(gradient_places).map(|([a, b], gradient)| [a.0, b.0, gradient, 0]);
        let places = context.gpu.buffer_with(bytemuck::cast_slice(&places.collect::<Vec<_>>()))?;
        let extension = if packing.has_f16() { glsl::F16 } else { "" };
        let source = [extension, shader!("nn/put.glsl"), shader!("nn/pack.comp")].concat();
        let source = Template::default().flag("HAS_F16", packing.has_f16()).fill(&source);
        let kernel = (packing.bytes > 0).then(|| context.pipeline("pack.comp", &source, &[Descriptor::Storage; 3], 0));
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
        context: &KernelContext,
        packing: Option<&Packing>,
        flat: &Arc<Buffer>,
        weights: &[f32],
    ) -> Result<Self> {
        let Some(packing) = packing else { return Ok(Self { buffer: flat.clone(), flat: flat.clone(), packer: None }) };
        let buffer = context.gpu.buffer_with(&[&packing.pack(weights), bytemuck::cast_slice(weights)].concat())?;
        Ok(Self { buffer, flat: flat.clone(), packer: Some(Packer::new(context, packing, &[])?) })
    }

    pub fn refresh(&self, commands: &mut Commands) -> Result<()> {
        let Some(packer) = &self.packer else { return Ok(()) };
        commands.copy_buffer_into(&self.flat, &self.buffer, self.buffer.bytes - self.flat.bytes);
        packer.pack(commands, &self.flat, &self.buffer)
    }

    /// The memory that it takes in addition to the flat buffer.
    pub fn device_bytes(&self) -> u64 {
        self.packer.as_ref().map_or(0, |packer| packer.places.allocated_bytes() + self.buffer.allocated_bytes())
    }
}
