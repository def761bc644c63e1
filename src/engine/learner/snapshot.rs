//! A learner's state on the host.

use std::sync::Arc;

use crate::engine::training::Point;
use crate::fit::Fit;
use crate::nn::{Checkpoint, CheckpointRead, Progress};

#[derive(Clone)]
pub struct Snapshot {
    pub name: String,
    pub fit: Arc<Fit>,
    /// The last step before the teacher's values went out of range. The fit may be ruined from there on.
    pub at_risk_after: Option<u64>,
    pub(super) checkpoint: Checkpoint,
    pub(super) progress: Progress,
    pub(super) history: Vec<Point>,
}

/// A snapshot on its way to the host.
pub struct SnapshotRead {
    pub(super) name: String,
    /// Its weights are yet to come.
    pub(super) fit: Fit,
    pub(super) checkpoint: CheckpointRead,
    pub(super) progress: Progress,
    pub(super) history: Vec<Point>,
}

impl SnapshotRead {
    /// The commands that read it must be done.
    pub(super) fn take(self, at_risk_after: Option<u64>) -> Snapshot {
        let checkpoint = self.checkpoint.take();
        let fit = Arc::new(Fit { weights: self.fit.model.rounded(&checkpoint.average), ..self.fit });
        Snapshot { name: self.name, fit, at_risk_after, checkpoint, progress: self.progress, history: self.history }
    }
}
