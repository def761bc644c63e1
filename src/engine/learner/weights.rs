//! Takes a learner's weights to the host, and puts others in their place.

use std::sync::Arc;

use super::{Learner, Point};
use crate::diagnostic::{Result, bail};
use crate::engine::renderer::Renderer;
use crate::fit::Fit;
use crate::gpu::Commands;
use crate::nn::{Checkpoint, CheckpointRead, Model, Progress, published};
use crate::plan::Training;

/// A learner's state on the host.
#[derive(Clone)]
pub struct Snapshot {
    pub name: String,
    pub fit: Arc<Fit>,
    checkpoint: Checkpoint,
    progress: Progress,
    history: Vec<Point>,
}

/// A snapshot on its way to the host.
pub struct SnapshotRead {
    name: String,
    /// With its weights yet to come.
    fit: Fit,
    checkpoint: CheckpointRead,
    progress: Progress,
    history: Vec<Point>,
}

impl SnapshotRead {
    /// Once the commands that read it are done.
    pub fn take(self) -> Snapshot {
        let checkpoint = self.checkpoint.take();
        let fit = Arc::new(Fit { weights: published(&checkpoint.average), ..self.fit });
        Snapshot { name: self.name, fit, checkpoint, progress: self.progress, history: self.history }
    }
}

impl Learner {
    pub(super) fn publish(&mut self, commands: &mut Commands, renderer: &mut Renderer) -> Result<()> {
        self.trainer.publish(commands, &renderer.fit(self.pass)?.flat)?;
        renderer.refresh_fit(commands, self.pass)
    }

    fn restore(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        checkpoint: &Checkpoint,
        progress: Progress,
    ) -> Result<()> {
        self.trainer.restore(commands, checkpoint)?;
        (self.progress, self.epoch, self.diverged) = (progress, self.epoch + 1, false);
        self.history.clear();
        self.set_count(None);
        self.publish(commands, renderer)
    }

    /// Back to the seeded weights, with no history. The samples stay.
    pub fn reset(&mut self, commands: &mut Commands, renderer: &mut Renderer) -> Result<()> {
        self.restore(
            commands,
            renderer,
            &Checkpoint::seeded(&self.desc.model, &self.desc.training),
            Progress::default(),
        )
    }

    pub fn read_snapshot(&self, commands: &mut Commands) -> Result<SnapshotRead> {
        Ok(SnapshotRead {
            name: self.name.clone(),
            fit: self.fit_with(&[]),
            checkpoint: self.trainer.read_checkpoint(commands)?,
            progress: self.progress,
            history: self.history.clone(),
        })
    }

    pub fn resume(&mut self, commands: &mut Commands, renderer: &mut Renderer, snapshot: &Snapshot) -> Result<()> {
        self.restore(commands, renderer, &snapshot.checkpoint, snapshot.progress)?;
        self.history.clone_from(&snapshot.history);
        Ok(())
    }

    pub fn load(&mut self, commands: &mut Commands, renderer: &mut Renderer, fit: &Fit) -> Result<()> {
        if fit.model != self.desc.model {
            let [theirs, ours] = [&fit.model, &self.desc.model].map(Model::describe);
            bail!("the fit's network ({theirs}) is not the learner's ({ours}); match them in `learn`, or use `frozen`");
        }
        self.restore(commands, renderer, &Checkpoint::from_weights(fit.weights.clone()), Progress::resumed(fit.steps()))
    }

    /// The fit as it is shown. Waits for the device.
    pub fn fit(&self, commands: &mut Commands) -> Result<Fit> {
        Ok(self.fit_with(&self.trainer.checkpoint(commands)?.average))
    }

    fn fit_with(&self, weights: &[f32]) -> Fit {
        let training = Training { batch: self.last_batch, ..self.desc.training };
        let (architecture, domain) = (self.learn.architecture(), self.learn.domain.clone());
        Fit::trained(architecture, weights, domain, &self.origin, &training, self.progress.step)
    }
}
