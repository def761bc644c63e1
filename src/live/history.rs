//! Keeps fits on the host: those that were replaced, for `undo`, and the running ones, for a lost device or process.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::rescue::Rescue;
use crate::diagnostic::{Result, bail};
use crate::engine::snapshots::SnapshotsRead;
use crate::engine::{Engine, Snapshot};
use crate::fit::Fit;
use crate::plan::fingerprint;

/// From this many updates on, a fit is not lost without a word.
pub const LONG_FIT: u64 = 1000;
const UNDO_DEPTH: usize = 32;
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);
/// The same while a slider or controller moves.
const KNOB_INTERVAL: Duration = Duration::from_secs(1);

/// The fits of all learners of a sketch, at one time.
type FitSet = Vec<Snapshot>;

pub struct FitHistory {
    /// Newest last.
    replaced: VecDeque<FitSet>,
    /// What `undo` brought back, for as long as `save` should write that.
    recalled: FitSet,
    checkpoint: FitSet,
    /// The next checkpoint, which frames do not wait for.
    pending: Option<SnapshotsRead>,
    /// When the last checkpoint was started, and the version of each learner's weights then.
    last_read: Option<(Instant, Vec<(u64, u64)>)>,
    /// The time from the last checkpoint to the next.
    interval: Duration,
    /// The fingerprints of the weights that are known to be on the disk.
    on_disk: HashSet<u64>,
    /// How many have been taken.
    pub checkpoints: u64,
    pub rescue: Rescue,
}

pub fn steps(fits: &[Snapshot]) -> u64 {
    fits.iter().map(|snapshot| snapshot.fit.steps()).max().unwrap_or(0)
}

fn are_the_same(one: &[Snapshot], other: &[Snapshot]) -> bool {
    one.iter().map(|snapshot| &snapshot.fit.weights).eq(other.iter().map(|snapshot| &snapshot.fit.weights))
}

pub fn weights_of(fit: &Fit) -> u64 {
    fingerprint(bytemuck::cast_slice::<f32, u8>(&fit.weights))
}

fn versions(engine: &Engine) -> Vec<(u64, u64)> {
    engine.learners.iter().map(|learner| learner.state.version()).collect()
}

impl FitHistory {
    pub fn new(rescue: Rescue) -> Self {
        Self {
            replaced: VecDeque::new(),
            recalled: Vec::new(),
            checkpoint: Vec::new(),
            pending: None,
            last_read: None,
            interval: CHECKPOINT_INTERVAL,
            on_disk: HashSet::new(),
            checkpoints: 0,
            rescue,
        }
    }

    /// The running fits as they were last copied, but for those that are damaged.
    pub fn checkpoint(&self) -> &[Snapshot] {
        &self.checkpoint
    }

    pub fn recalled(&self) -> &[Snapshot] {
        &self.recalled
    }

    pub fn note_on_disk(&mut self, fit: &Fit) {
        if self.on_disk.insert(weights_of(fit)) {
            self.rescue.hold(self.worth_keeping());
        }
    }

    pub fn is_on_disk(&self, fit: &Fit) -> bool {
        !self.on_disk.is_empty() && self.on_disk.contains(&weights_of(fit))
    }

    /// The teacher is about to change, which could ruin the fits. So the next checkpoint comes before the next frame.
    pub fn expect_a_change(&mut self) {
        self.interval = Duration::ZERO;
    }

    pub fn expect_a_knob_to_move(&mut self) {
        self.interval = self.interval.min(KNOB_INTERVAL);
    }

    /// Call this between frames. It copies the fits now and then while they train, and as soon as they rest.
    pub fn checkpoint_if_due(&mut self, engine: &mut Engine, is_resting: bool) -> Result<()> {
        if is_resting {
            return self.checkpoint_now(Some(engine));
        }
        if let Some(pending) = &self.pending
            && !pending.is_done()?
        {
            return Ok(());
        }
        self.finish_read(engine)?;
        if self.last_read.as_ref().is_none_or(|(time, _)| time.elapsed() >= self.interval) {
            self.start_read(engine)?;
        }
        Ok(())
    }

    /// Waits until the checkpoint is current.
    pub fn checkpoint_now(&mut self, engine: Option<&mut Engine>) -> Result<()> {
        let Some(engine) = engine else { return Ok(()) };
        // An earlier copy may be the last sound one.
        self.finish_read(engine)?;
        self.start_read(engine)?;
        self.finish_read(engine)
    }

    /// It does nothing where no weights have changed since the last read.
    fn start_read(&mut self, engine: &Engine) -> Result<()> {
        let versions = versions(engine);
        if self.last_read.as_ref().is_none_or(|(_, known)| *known != versions) {
            self.pending = SnapshotsRead::start(engine)?;
            self.last_read = Some((Instant::now(), versions));
        }
        self.interval = CHECKPOINT_INTERVAL;
        Ok(())
    }

    fn finish_read(&mut self, engine: &mut Engine) -> Result<()> {
        let Some(pending) = self.pending.take() else { return Ok(()) };
        let fits = pending.take(engine).inspect_err(|_| self.last_read = None)?;
        let mut earlier = std::mem::replace(&mut self.checkpoint, fits);
        // The last good copy goes to `undo` where a fit has since diverged, or has met values that may have ruined it.
        earlier.retain(|old| {
            let new = self.checkpoint.iter().find(|new| new.name == old.name);
            new.is_none_or(|new| new.at_risk_after.is_some_and(|last_safe| old.fit.steps() <= last_safe))
        });
        self.retire(earlier);
        self.checkpoints += 1;
        self.rescue.hold(self.worth_keeping());
        Ok(())
    }

    /// Call this when the device is lost.
    pub fn drop_pending(&mut self) {
        self.pending = None;
        self.last_read = None;
    }

    /// The running fits. Before them come each learner's longest other fit, and its longest unsaved one.
    pub fn worth_keeping(&self) -> Vec<Arc<Fit>> {
        let mut kept = self.longer_than_running(|_| true);
        for unsaved in self.longer_than_running(|fit| !self.is_on_disk(fit)) {
            if kept.iter().all(|known| !Arc::ptr_eq(&known.fit, &unsaved.fit)) {
                kept.push(unsaved);
            }
        }
        // A recalled fit has the digest of its own teacher, which its copy on the device has not.
        kept.extend(self.checkpoint.iter().map(|snapshot| {
            self.recalled.iter().find(|recalled| recalled.fit.weights == snapshot.fit.weights).unwrap_or(snapshot)
        }));
        kept.into_iter().map(|snapshot| snapshot.fit.clone()).filter(|fit| fit.steps() > 0).collect()
    }

    /// Of the fits that `counts` accepts, each learner's longest, unless that is the running one.
    fn longer_than_running(&self, counts: impl Fn(&Fit) -> bool) -> Vec<&Snapshot> {
        let running = self.checkpoint.iter().map(|snapshot| (snapshot, true));
        let others = self.replaced.iter().flatten().chain(&self.recalled).map(|snapshot| (snapshot, false));
        let mut longest: BTreeMap<&str, (&Snapshot, bool)> = BTreeMap::new();
        for (snapshot, is_running) in running.chain(others) {
            let known = longest.get(snapshot.name.as_str());
            if known.is_none_or(|(known, _)| snapshot.fit.steps() > known.fit.steps()) && counts(&snapshot.fit) {
                longest.insert(&snapshot.name, (snapshot, is_running));
            }
        }
        longest.into_values().filter(|(_, is_running)| !is_running).map(|(snapshot, _)| snapshot).collect()
    }

    fn retire(&mut self, fits: FitSet) {
        // Of two copies, the earlier has the digest of the teacher that it learned.
        let earlier = self.replaced.iter().position(|earlier| are_the_same(earlier, &fits));
        let fits = earlier.and_then(|earlier| self.replaced.remove(earlier)).unwrap_or(fits);
        if steps(&fits) > 0 {
            self.replaced.push_back(fits);
        }
        // When saves come quickly, each leaves a short fit, and those must not push out a long one.
        if self.replaced.len() > UNDO_DEPTH
            && let Some(shortest) = (0..UNDO_DEPTH).min_by_key(|&at| steps(&self.replaced[at]))
        {
            self.replaced.remove(shortest);
        }
    }

    /// Takes out the fits of the checkpoint. Those that were recalled come as a second set.
    fn take_running(&mut self) -> [FitSet; 2] {
        let mut running = std::mem::take(&mut self.checkpoint);
        let recalled = std::mem::take(&mut self.recalled);
        running.retain(|snapshot| recalled.iter().all(|other| other.fit.weights != snapshot.fit.weights));
        self.last_read = None;
        [running, recalled]
    }

    /// Call this when the fits of a current checkpoint are replaced.
    pub fn retire_running(&mut self) {
        self.take_running().into_iter().for_each(|fits| self.retire(fits));
    }

    /// Call this when training is about to move the fit away from what `undo` brought back.
    pub fn retire_recalled(&mut self) {
        let recalled = std::mem::take(&mut self.recalled);
        self.retire(recalled);
    }

    /// Fails where `undo` would have nothing to bring back.
    pub fn check_undo(&mut self, engine: Option<&mut Engine>) -> Result<()> {
        if engine.is_none() && self.recalled.is_empty() {
            self.retire_running();
        }
        self.checkpoint_now(engine)?;
        if self.replaced.is_empty() {
            bail!("no fit has been replaced yet");
        }
        Ok(())
    }

    /// Call this after `undo` where no sketch is running, so that a new device starts on what was recalled.
    pub fn checkpoint_recalled(&mut self) {
        self.checkpoint.clone_from(&self.recalled);
    }

    /// Recalls the fits that were replaced last, and gives them.
    pub fn undo(&mut self) -> FitSet {
        let current = self.take_running();
        self.recalled = self.replaced.pop_back().unwrap_or_default();
        // The fits that give way go to the far end, so that going on undoing comes round to them.
        for fits in current.into_iter().filter(|fits| steps(fits) > 0) {
            if !self.replaced.iter().chain([&self.recalled]).any(|known| are_the_same(known, &fits)) {
                self.replaced.push_front(fits);
            }
        }
        self.recalled.clone()
    }
}
