//! A learner's or a frozen fit's weights on the device, and the kernel that draws its picture.

use std::sync::Arc;

use crate::diagnostic::Result;
use crate::gpu::{Buffer, Commands};
use crate::kernel::KernelContext;
use crate::nn::{Function, Kernel, Model, PackedWeights, Painter, WeightSource};
use crate::plan::Format;

pub struct DeviceFit {
    /// In the model's flat layout, each exactly an f16.
    pub flat: Arc<Buffer>,
    pub painter: Painter,
    /// A copy in the layout that `fits` reads, where a shader calls it.
    for_shaders: Option<PackedWeights>,
}

impl DeviceFit {
    /// The format of a network's output.
    pub const FORMAT: Format = Format::Rgba16f;

    pub fn new(
        kernels: &KernelContext,
        kernel: Kernel,
        model: &Model,
        weights: &[f32],
        called_as: Option<Function>,
    ) -> Result<Self> {
        let flat = kernels.gpu.buffer_with(bytemuck::cast_slice(weights))?;
        let painter = Painter::new(kernels, kernel, &WeightSource { model, flat: &flat, weights }, Self::FORMAT)?;
        let for_shaders = called_as.map(|function| function.weights(kernels, &flat, weights)).transpose()?;
        Ok(Self { flat, painter, for_shaders })
    }

    /// What `fits` binds.
    pub fn shader_buffer(&self) -> &Arc<Buffer> {
        self.for_shaders.as_ref().map_or(&self.flat, |packed| &packed.buffer)
    }

    fn copies(&self) -> impl Iterator<Item = &PackedWeights> {
        std::iter::once(self.painter.weights()).chain(&self.for_shaders)
    }

    /// Call this after `flat` has been written.
    pub fn refresh(&self, commands: &mut Commands) -> Result<()> {
        self.copies().try_for_each(|copy| copy.refresh(commands))
    }

    pub fn device_bytes(&self) -> u64 {
        self.flat.allocated_bytes() + self.copies().map(PackedWeights::device_bytes).sum::<u64>()
    }
}
