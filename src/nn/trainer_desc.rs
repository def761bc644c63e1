//! What a trainer is built for: the network, the training settings and the user's own code.

use std::sync::Arc;

use super::{Kernel, Model, glsl};
use crate::gpu::Buffer;
use crate::plan::{Optimizer, Training};
use crate::shader::LoopLine;

/// How the loops of the user's `custom` code are counted.
#[derive(Clone)]
pub struct LoopBudget {
    /// Where each loop is, indexed by its number.
    pub lines: Vec<LoopLine>,
    pub budget: u32,
    pub flags: Arc<Buffer>,
    pub word: u32,
}

#[derive(Clone)]
pub struct TrainerDesc {
    pub model: Model,
    pub training: Training,
    pub custom: Option<glsl::Custom>,
    pub loop_budget: Option<LoopBudget>,
}

impl TrainerDesc {
    /// Describes a trainer that runs none of the user's own code.
    pub fn plain(model: &Model, training: &Training) -> Self {
        Self { model: model.clone(), training: *training, custom: None, loop_budget: None }
    }

    /// Counted loops rule out resident kernels, whose threads would spend one loop budget on thousands of updates.
    /// So does SOAP, which has kernels of its own.
    pub(super) fn allows(&self, kernel: Kernel) -> bool {
        self.loop_budget.is_none() && self.training.optimizer == Optimizer::Adam || !kernel.is_resident()
    }
}
