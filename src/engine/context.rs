//! What outlives a load, for as long as the device does.

use std::sync::Arc;

use crate::cuda::Runtime;
use crate::gpu::{Gpu, Tuning};
use crate::kernel::KernelContext;
use crate::nn::ShaderTarget;
use crate::nn::autotune::Autotuner;
use crate::resources::Assets;

#[derive(Clone)]
pub struct Context {
    pub kernels: KernelContext,
    pub(super) assets: Arc<Assets>,
    pub(super) cuda: Arc<Runtime>,
    pub(super) autotuner: Arc<Autotuner>,
    /// Whether it serves a live session, where a learner may take another batch.
    pub(super) is_live: bool,
}

impl Context {
    pub fn new(kernels: KernelContext) -> Self {
        Self {
            cuda: Arc::new(Runtime::new(kernels.gpu.clone())),
            autotuner: Arc::new(Autotuner::new(kernels.clone())),
            kernels,
            assets: Arc::default(),
            is_live: false,
        }
    }

    pub fn live(kernels: KernelContext) -> Self {
        Self { is_live: true, ..Self::new(kernels) }
    }

    pub fn gpu(&self) -> &Gpu {
        &self.kernels.gpu
    }

    /// What sketches are compiled for. Where CUDA does not start, building a kernel's pass says why.
    pub fn shader_target(&self) -> ShaderTarget {
        let target = ShaderTarget::of(self.gpu().info());
        ShaderTarget { cuda: self.cuda.limits().unwrap_or(target.cuda), ..target }
    }

    pub fn tuning(&self) -> Tuning {
        self.gpu().info().tuning
    }
}
