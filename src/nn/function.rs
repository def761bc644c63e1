//! A network as a GLSL function of one point, which any shader can call.

use std::sync::Arc;

use super::glsl::plain::{self, Plain};
use super::packing::Packing;
use super::vectors::VectorLayers;
use super::{Model, PackedWeights, glsl};
use crate::diagnostic::Result;
use crate::gpu::{Buffer, Descriptor, DeviceInfo, MatrixLayout, Vectors};
use crate::kernel::KernelContext;
use crate::plan::limits::{CudaLimits, DeviceLimits};
use crate::shader::Stage;

/// A larger network keeps its outer loops, or it would compile slowly and outgrow the instruction cache.
const MAX_UNROLLED_WEIGHTS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    F32,
    F16,
    Vectors(Vectors),
}

impl Arithmetic {
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Vectors(_) => "coopvec",
        }
    }
}

/// The properties of a device that shape the code. It is plain data, so that a sketch can load without a device.
#[derive(Clone, Copy, Debug)]
pub struct ShaderTarget {
    pub limits: DeviceLimits,
    pub unrolls: bool,
    /// The most bytes of weights to read as uniforms.
    pub uniform_bytes: u32,
    /// Whether f16 arithmetic is there, and faster than f32.
    pub has_fast_f16: bool,
    pub vectors: Option<Vectors>,
    pub cuda: CudaLimits,
}

impl ShaderTarget {
    /// The target for checking a sketch without a device.
    pub const GENEROUS: Self = Self {
        limits: DeviceLimits::GENEROUS,
        unrolls: false,
        uniform_bytes: 0,
        has_fast_f16: false,
        vectors: None,
        cuda: CudaLimits::GENEROUS,
    };

    pub fn of(device: &DeviceInfo) -> Self {
        Self {
            limits: device.limits,
            unrolls: device.tuning.unrolls,
            uniform_bytes: device.limits.uniform_bytes.min(device.tuning.uniform_weight_bytes),
            has_fast_f16: device.has_f16 && device.tuning.gpu_kernels,
            vectors: device.vectors,
            // Only CUDA's own driver knows better.
            cuda: CudaLimits::GENEROUS,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub model: &'a Model,
    pub target: ShaderTarget,
    /// The arithmetic that the weights are packed for. The buffer always holds them in f32 as well.
    packed_for: Arithmetic,
    pub arithmetic: Arithmetic,
}

impl<'a> Function<'a> {
    pub fn new(model: &'a Model, target: ShaderTarget, arithmetic: Arithmetic) -> Self {
        Self { model, target, packed_for: arithmetic, arithmetic }
    }

    /// The same network from the same buffer, in the arithmetic that every shader has.
    pub fn in_f32(self) -> Self {
        Self { arithmetic: Arithmetic::F32, ..self }
    }

    pub fn for_stage(self, stage: Stage) -> Self {
        match self.arithmetic {
            Arithmetic::Vectors(_) if stage == Stage::Compute => self,
            Arithmetic::Vectors(vectors) if stage == Stage::Fragment && vectors.in_fragments => self,
            Arithmetic::Vectors(_) => self.in_f32(),
            Arithmetic::F32 | Arithmetic::F16 => self,
        }
    }

    fn vector_layers(&self, vectors: Vectors) -> VectorLayers<'a> {
        VectorLayers::new(self.model, vectors, MatrixLayout::Inference)
    }

    /// Where the flat weights start in the buffer.
    fn flat_at(&self) -> usize {
        match self.packed_for {
            Arithmetic::F32 => 0,
            Arithmetic::F16 => plain::f16_packing(self.model).bytes,
            Arithmetic::Vectors(vectors) => self.vector_layers(vectors).bytes(),
        }
    }

    /// Makes the buffer that the function reads. `weights` must be the present contents of `flat`.
    pub fn weights(&self, context: &KernelContext, flat: &Arc<Buffer>, weights: &[f32]) -> Result<PackedWeights> {
        let packing: Option<Packing> = match self.packed_for {
            Arithmetic::F32 => None,
            Arithmetic::F16 => Some(plain::f16_packing(self.model)),
            Arithmetic::Vectors(vectors) => Some(self.vector_layers(vectors).packing(&context.gpu)?),
        };
        PackedWeights::new(context, packing.as_ref(), flat, weights)
    }

    fn plain(&self, points: usize) -> Plain {
        let in_f16 = self.arithmetic == Arithmetic::F16;
        let bytes = self.flat_at() + if in_f16 { 0 } else { 4 * self.model.dense_len };
        let small = self.model.dense_len <= MAX_UNROLLED_WEIGHTS;
        Plain {
            in_f16,
            uniform: bytes <= self.target.uniform_bytes as usize,
            unrolls_inner: self.target.unrolls,
            unrolls_outer: self.target.unrolls && small,
            points,
        }
    }

    /// The descriptors of its two bindings. The same buffer is bound to both.
    pub fn descriptors(&self) -> [Descriptor; 2] {
        let uniform = !matches!(self.arithmetic, Arithmetic::Vectors(_)) && self.plain(1).uniform;
        [if uniform { Descriptor::Uniform } else { Descriptor::Storage }, Descriptor::Storage]
    }

    /// Defines `void NET_infer(float x[inputs], out float y[outputs])`, with `binding` and the next for the weights.
    pub fn source(&self, binding: u32) -> String {
        self.source_for_points(binding, 1)
    }

    /// In plain arithmetic, `NET_infer` can take the inputs and outputs of several points.
    pub(super) fn source_for_points(&self, binding: u32, points: usize) -> String {
        let grid = glsl::grid_buffer(self.model, binding + 1, self.flat_at());
        let (extensions, code) = match self.arithmetic {
            Arithmetic::Vectors(vectors) => {
                let layers = self.vector_layers(vectors);
                (layers.extensions(), layers.function(binding))
            }
            Arithmetic::F16 => (glsl::F16.into(), self.plain(points).source(self.model, binding, self.flat_at())),
            Arithmetic::F32 => (String::new(), self.plain(points).source(self.model, binding, self.flat_at())),
        };
        // The extensions reserve words, which the code that follows may use as names.
        [&*extensions, &grid, &code, &extensions.replace("require", "disable")].concat()
    }
}
