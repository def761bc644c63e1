//! Takes a learner's weights to the host, and puts others in their place.

use std::sync::Arc;
use std::time::Instant;

use super::{Learner, Point};
use crate::diagnostic::{Result, bail};
use crate::engine::renderer::Renderer;
use crate::fit::Fit;
use crate::gpu::Commands;
use crate::network::{Checkpoint, Network, Progress};
use crate::plan::{Resource, fingerprint};

/// A learner's state on the host.
#[derive(Clone)]
pub struct Snapshot {
    pub name: String,
    pub fit: Arc<Fit>,
    checkpoint: Checkpoint,
    progress: Progress,
    history: Vec<Point>,
}

impl Learner {
    pub(super) fn publish(&mut self, commands: &mut Commands, renderer: &mut Renderer) -> Result<()> {
        let held = renderer.store.get_mut(Resource::Weights(self.pass))?;
        held.content = fingerprint((held.content, Instant::now()));
        self.trainer.publish(commands, &self.published)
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
        self.restore(commands, renderer, &Checkpoint::seeded(&self.network, &self.training), Progress::default())
    }

    /// Waits for the device.
    pub fn snapshot(&self, commands: &mut Commands) -> Result<Snapshot> {
        let (name, progress, history) = (self.name.clone(), self.progress, self.history.clone());
        Ok(Snapshot {
            name,
            fit: self.fit(commands)?.into(),
            checkpoint: self.trainer.checkpoint(commands)?,
            progress,
            history,
        })
    }

    pub fn resume(&mut self, commands: &mut Commands, renderer: &mut Renderer, snapshot: &Snapshot) -> Result<()> {
        self.restore(commands, renderer, &snapshot.checkpoint, snapshot.progress)?;
        self.history.clone_from(&snapshot.history);
        Ok(())
    }

    pub fn load(&mut self, commands: &mut Commands, renderer: &mut Renderer, fit: &Fit) -> Result<()> {
        if fit.network != self.network {
            let [theirs, ours] = [&fit.network, &self.network].map(Network::describe);
            bail!("the fit's network ({theirs}) is not the learner's ({ours}); match them in `learn`, or use `frozen`");
        }
        self.restore(commands, renderer, &Checkpoint::from_weights(fit.weights.clone()), Progress::resumed(fit.steps()))
    }

    /// The fit as it is shown. Waits for the device.
    pub fn fit(&self, commands: &mut Commands) -> Result<Fit> {
        let copy = commands.read_buffer(&self.published, 0..self.published.bytes)?;
        let weights: Vec<f32> = commands.flush().map(|_| copy.read())?;
        Ok(Fit::trained(
            self.network.clone(),
            &weights,
            self.learn.domain.clone(),
            &self.origin,
            &self.training,
            self.progress.step,
        ))
    }
}
