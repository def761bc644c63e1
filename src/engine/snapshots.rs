//! Carries fits from one engine to another, by way of the host.

use super::{Engine, Learner, Snapshot};
use crate::diagnostic::Result;
use crate::gpu::Commands;

impl Engine {
    /// Takes over the fits of `earlier` where the networks are the same: all of them, or those that ask for it.
    pub fn inherit_fits(&mut self, earlier: &Engine, all: bool) -> Result<()> {
        let is_kept = |old: &&Learner| {
            self.learners.iter().any(|new| new.name == old.name && (all || !new.learn.reset_on_reload))
        };
        let kept: Vec<&Learner> = earlier.learners.iter().filter(is_kept).collect();
        if kept.is_empty() {
            return Ok(());
        }
        let snapshots = self.with_commands(|_, commands| take_snapshots(kept, commands))?;
        self.restore(&snapshots)?;
        self.learners.iter_mut().for_each(|learner| learner.progress.wake());
        Ok(())
    }

    /// Copies of the fits, on the host. Waits for the device.
    pub fn snapshots(&mut self) -> Result<Vec<Snapshot>> {
        take_snapshots(&self.learners, &mut self.context.gpu().commands()?)
    }

    /// Gives each snapshot to the learner with its name and network. Says whether any had one.
    pub fn restore(&mut self, snapshots: &[Snapshot]) -> Result<bool> {
        self.with_commands(|engine, commands| {
            let mut any = false;
            for learner in &mut engine.learners {
                if let Some(snapshot) =
                    snapshots.iter().find(|old| old.name == learner.name && old.fit.network == learner.network)
                {
                    learner.resume(commands, &mut engine.renderer, snapshot)?;
                    any = true;
                }
            }
            Ok(any)
        })
    }
}

/// A fit that has diverged is not worth keeping.
fn take_snapshots<'a>(
    learners: impl IntoIterator<Item = &'a Learner>,
    commands: &mut Commands,
) -> Result<Vec<Snapshot>> {
    let snapshots = learners.into_iter().map(|learner| learner.snapshot(commands)).collect::<Result<Vec<_>>>()?;
    Ok(snapshots.into_iter().filter(|snapshot| snapshot.fit.weights.iter().all(|weight| weight.is_finite())).collect())
}
