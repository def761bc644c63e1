//! What outlives a load, for as long as the device does.

use std::sync::Arc;

use crate::gpu::{Gpu, Tuning};
use crate::kernel::KernelContext;
use crate::nn::autotune::Autotuner;
use crate::resources::Assets;

#[derive(Clone)]
pub struct Context {
    pub kernels: KernelContext,
    pub(super) assets: Arc<Assets>,
    pub(super) autotuner: Arc<Autotuner>,
    /// Whether it serves a live session, where a learner may take another batch.
    pub(super) is_live: bool,
}

impl Context {
    pub fn new(kernels: KernelContext) -> Self {
        Self { autotuner: Arc::new(Autotuner::new(kernels.clone())), kernels, assets: Arc::default(), is_live: false }
    }

    pub fn live(kernels: KernelContext) -> Self {
        Self { is_live: true, ..Self::new(kernels) }
    }

    pub fn gpu(&self) -> &Gpu {
        &self.kernels.gpu
    }

    pub fn tuning(&self) -> Tuning {
        self.gpu().info().tuning
    }
}
