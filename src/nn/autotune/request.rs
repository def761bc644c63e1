//! What is to be autotuned, the choice that results, and where that choice is cached.

use serde::{Deserialize, Serialize};

use crate::diagnostic::Result;
use crate::gpu::DeviceInfo;
use crate::nn::{Kernel, Model, TrainingPlan};
use crate::plan::{Backend, Optimizer, Training, fingerprint};

/// The batches that a live session may take in place of its recipe's.
const LARGER_BATCHES: [u32; 3] = [1024, 4096, 16_384];

#[derive(Clone)]
pub struct Request {
    pub model: Model,
    pub training: Training,
    /// The batches to choose from. With none, only inference is tuned.
    pub batches: Vec<u32>,
    pub allows_resident: bool,
}

/// The choice for one request.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuned {
    /// The plan, and the seconds that one update takes.
    pub training: Option<(TrainingPlan, f64)>,
    pub inference: Kernel,
}

impl Request {
    /// With `may_raise_batch`, the choice includes the batch that learns fastest.
    pub fn training(device: &DeviceInfo, model: &Model, training: &Training, may_raise_batch: bool) -> Self {
        let raises = may_raise_batch && device.tuning.autotunes;
        let larger = LARGER_BATCHES.into_iter().filter(|&batch| raises && batch > training.batch);
        let batches = [training.batch].into_iter().chain(larger).collect();
        // Only the gradient kernels are compared, and the self-test reads their result from Adam's moments.
        let allows_resident = training.optimizer == Optimizer::Adam;
        let training = Training { optimizer: Optimizer::Adam, ..*training };
        Self { model: model.clone(), training, batches, allows_resident }
    }

    /// `training` is used only to seed the self-test's weights.
    pub fn inference(model: &Model, training: &Training) -> Self {
        Self { model: model.clone(), training: *training, batches: Vec::new(), allows_resident: true }
    }

    pub(super) fn training_kernels(&self, device: &DeviceInfo, backend: Backend, batch: u32) -> Result<Vec<Kernel>> {
        let mut kernels = Kernel::for_training(device, backend, &self.model, batch)?;
        kernels.retain(|kernel| self.allows_resident || !kernel.is_resident());
        Ok(kernels)
    }

    /// The name depends on the candidates and on Pupil's version, because a change in either needs new timings.
    pub(super) fn cache_file(&self, device: &DeviceInfo) -> String {
        let candidates = (device.matrices, device.vectors, device.has_f16, device.limits.shared_bytes, device.tuning);
        let work = (&self.model.desc, self.training.loss, &self.batches, self.allows_resident);
        format!("backends-{:016x}", fingerprint((env!("CARGO_PKG_VERSION"), candidates, work)))
    }

    pub fn cached(&self, device: &DeviceInfo) -> Option<Tuned> {
        let tuned: Tuned = serde_json::from_slice(&device.cache.read(&self.cache_file(device))?).ok()?;
        let is_offered = |kernels: Result<Vec<Kernel>>, kernel| kernels.is_ok_and(|kernels| kernels.contains(&kernel));
        let infers = is_offered(Kernel::for_inference(device, tuned.inference.backend(), &self.model), tuned.inference);
        let trains = tuned.training.is_none_or(|(TrainingPlan { kernel, batch, .. }, _)| {
            is_offered(self.training_kernels(device, kernel.backend(), batch), kernel)
        });
        (infers && trains).then_some(tuned)
    }
}
