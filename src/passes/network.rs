//! The network of a learner or a frozen fit, as it was loaded.

use std::sync::Arc;

use crate::fit::{Fit, Form};
use crate::nn::glsl::Custom;
use crate::nn::{Arithmetic, Model};
use crate::plan::{Backend, Domain, Learn, Loss, Training};
use crate::samples::Scaling;
use crate::shader::LoopLine;

pub struct Network {
    pub form: Form,
    pub model: Model,
    pub domain: Domain,
    pub backend: Backend,
    /// How shaders compute it, where some pass calls it through `fits`.
    pub arithmetic: Option<Arithmetic>,
    /// The fit that is frozen, or that the learner starts from.
    pub saved: Option<Arc<Fit>>,
    pub learner: Option<LearnerSpec>,
}

impl Network {
    /// The weights that it has before any training, each exactly an f16.
    pub fn first_weights(&self) -> Vec<f32> {
        let saved = self.saved.as_ref().map(|fit| fit.weights.clone());
        let seeded =
            || self.learner.as_ref().map(|spec| self.model.rounded(&self.model.seeded_weights(&spec.training)));
        saved.or_else(seeded).unwrap_or_default()
    }

    pub fn first_scaling(&self) -> Scaling {
        self.saved.as_ref().map_or_else(|| self.form.first_scaling(), |fit| fit.scaling.clone())
    }

    pub fn is_picture(&self) -> bool {
        matches!(self.form, Form::Picture(_))
    }
}

/// How a learner is to be trained.
pub struct LearnerSpec {
    pub learn: Learn,
    pub training: Training,
    /// The updates of a job, where neither the script nor the command line says.
    pub usual_steps: u32,
    pub hooks: Option<Hooks>,
}

impl LearnerSpec {
    /// `None` where the user's own code takes its place.
    pub fn built_in_loss(&self) -> Option<Loss> {
        let is_replaced = self.hooks.as_ref().is_some_and(|hooks| hooks.custom.loss || hooks.custom.loss_gradient);
        (!is_replaced).then_some(self.training.loss)
    }
}

/// A learner's `custom` file: its own loss or optimizer.
pub struct Hooks {
    pub custom: Custom,
    /// The loops that are counted, in the order of their numbers.
    pub counted_loops: Vec<LoopLine>,
    pub loop_budget: u32,
    /// A kernel of one group that calls each function with likely values. It binds `TRIAL_BYTES`, then the loop flags.
    pub trial_kernel: Vec<u32>,
}

impl Hooks {
    pub const TRIAL_BYTES: u64 = 4 * 64;
}
