//! A learner's or a frozen fit's weights on the device, and the kernel that draws its picture.

use std::sync::Arc;

use crate::diagnostic::{Result, bail};
use crate::gpu::{Buffer, Commands};
use crate::kernel::KernelContext;
use crate::nn::{Function, Kernel, Model, PackedWeights, Painter, WeightSource};
use crate::plan::Format;

pub struct DeviceFit {
    /// In the model's flat layout, each exactly an f16.
    pub flat: Arc<Buffer>,
    /// What its inference runs on.
    pub kernel: Kernel,
    /// Only a picture has one.
    pub painter: Option<Painter>,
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
        is_picture: bool,
        called_as: Option<Function>,
    ) -> Result<Self> {
        let flat = kernels.gpu.buffer_with(bytemuck::cast_slice(weights))?;
        let source = WeightSource { model, flat: &flat, weights };
        let painter = is_picture.then(|| Painter::new(kernels, kernel, &source, Self::FORMAT)).transpose()?;
        let for_shaders = called_as.map(|function| function.weights(kernels, &flat, weights)).transpose()?;
        Ok(Self { flat, kernel, painter, for_shaders })
    }

    pub fn painter(&self) -> Result<&Painter> {
        let Some(painter) = &self.painter else { bail!("this fit is no picture") };
        Ok(painter)
    }

    /// What `fits` binds.
    pub fn shader_buffer(&self) -> &Arc<Buffer> {
        self.for_shaders.as_ref().map_or(&self.flat, |packed| &packed.buffer)
    }

    fn copies(&self) -> impl Iterator<Item = &PackedWeights> {
        self.painter.iter().map(Painter::weights).chain(&self.for_shaders)
    }

    /// Call this after `flat` has been written.
    pub fn refresh(&self, commands: &mut Commands) -> Result<()> {
        self.copies().try_for_each(|copy| copy.refresh(commands))
    }

    pub fn device_bytes(&self) -> u64 {
        self.flat.allocated_bytes() + self.copies().map(PackedWeights::device_bytes).sum::<u64>()
    }
}
