//! Carries fits from one engine to another, by way of the host.

use std::time::Duration;

use super::learner::SnapshotRead;
use super::{Engine, Learner, Snapshot};
use crate::diagnostic::Result;
use crate::gpu::{Gpu, Submission};

/// Copies of fits on their way to the host.
pub struct SnapshotsRead {
    submission: Submission,
    reads: Vec<SnapshotRead>,
}

impl SnapshotsRead {
    fn start<'a>(gpu: &Gpu, learners: impl IntoIterator<Item = &'a Learner>) -> Result<Self> {
        let mut commands = gpu.commands()?;
        let reads = learners.into_iter().map(|learner| learner.read_snapshot(&mut commands)).collect::<Result<_>>()?;
        Ok(Self { submission: commands.submit()?, reads })
    }

    pub fn is_done(&self) -> Result<bool> {
        self.submission.is_done_within(Duration::ZERO)
    }

    /// Waits for the device. A fit that has diverged is not worth keeping, and is left out.
    pub fn take(self) -> Result<Vec<Snapshot>> {
        self.submission.wait()?;
        let snapshots = self.reads.into_iter().map(SnapshotRead::take);
        Ok(snapshots.filter(|snapshot| snapshot.fit.weights.iter().all(|weight| weight.is_finite())).collect())
    }
}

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
        let snapshots = SnapshotsRead::start(self.context.gpu(), kept)?.take()?;
        self.restore(&snapshots)?;
        self.learners.iter_mut().for_each(|learner| learner.progress.wake());
        Ok(())
    }

    /// `None` where there is no learner.
    pub fn read_snapshots(&self) -> Result<Option<SnapshotsRead>> {
        (!self.learners.is_empty()).then(|| SnapshotsRead::start(self.context.gpu(), &self.learners)).transpose()
    }

    /// Gives each snapshot to the learner with its name and network. Says whether any had one.
    pub fn restore(&mut self, snapshots: &[Snapshot]) -> Result<bool> {
        self.with_commands(|engine, commands| {
            let mut any = false;
            for learner in &mut engine.learners {
                if let Some(snapshot) =
                    snapshots.iter().find(|old| old.name == learner.name && old.fit.model == learner.desc.model)
                {
                    learner.resume(commands, &mut engine.renderer, snapshot)?;
                    any = true;
                }
            }
            Ok(any)
        })
    }
}
