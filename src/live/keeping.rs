//! Keeps fits on the host: those that were replaced, for `undo`, and the running ones, for a lost device.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::loader::Loads;
use super::rescue::Rescue;
use super::{Event, Reply, Session};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::engine::{Engine, Snapshot, SnapshotsRead};
use crate::fit::Fit;
use crate::sketch::Sketch;

const UNDO_DEPTH: usize = 32;
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);
/// A device that is lost again this soon, this often, is probably being lost by the sketch.
const RELAPSE: (Duration, u32) = (Duration::from_secs(20), 3);

pub struct Kept {
    /// The learners of replaced fits, newest last.
    replaced: VecDeque<Vec<Snapshot>>,
    /// What `undo` brought back, for as long as `save` should write that.
    recalled: Vec<Snapshot>,
    checkpoint: Vec<Snapshot>,
    checkpointed: Option<Instant>,
    /// The next checkpoint, which frames do not wait for.
    coming: Option<SnapshotsRead>,
    /// When the device was last lost, and how many times in quick succession.
    lost: Option<(Instant, u32)>,
    pub rescue: Rescue,
}

fn steps(fits: &[Snapshot]) -> u64 {
    fits.iter().map(|snapshot| snapshot.fit.steps()).max().unwrap_or(0)
}

fn are_the_same(one: &[Snapshot], other: &[Snapshot]) -> bool {
    one.iter().map(|snapshot| &snapshot.fit.weights).eq(other.iter().map(|snapshot| &snapshot.fit.weights))
}

impl Kept {
    pub fn new(rescue: Rescue) -> Self {
        let (replaced, recalled, checkpoint, checkpointed, lost) = Default::default();
        Self { replaced, recalled, checkpoint, checkpointed, coming: None, lost, rescue }
    }

    fn retire(&mut self, fits: Vec<Snapshot>) {
        // Of two copies, the earlier has the digest of the teacher that it learned.
        let earlier = self.replaced.iter().position(|earlier| are_the_same(earlier, &fits));
        let fits = earlier.and_then(|earlier| self.replaced.remove(earlier)).unwrap_or(fits);
        if steps(&fits) > 0 {
            self.replaced.push_back(fits);
        }
        // When saves come quickly, each leaves a short fit, and those must not push out a long one.
        if self.replaced.len() > UNDO_DEPTH {
            let shortest = (0..UNDO_DEPTH).min_by_key(|&at| steps(&self.replaced[at]));
            shortest.and_then(|shortest| self.replaced.remove(shortest));
        }
    }

    /// Takes out the fits of the checkpoint. Those that were recalled and are not on the device come as a second set.
    fn take_running(&mut self) -> [Vec<Snapshot>; 2] {
        let (mut running, recalled) = (std::mem::take(&mut self.checkpoint), std::mem::take(&mut self.recalled));
        running.retain(|snapshot| recalled.iter().all(|other| other.fit.weights != snapshot.fit.weights));
        self.checkpointed = None;
        [running, recalled]
    }

    /// The fits of a fresh checkpoint are about to be replaced.
    pub fn retire_running(&mut self) {
        self.take_running().into_iter().for_each(|fits| self.retire(fits));
    }

    fn set_checkpoint(&mut self, fits: Vec<Snapshot>) {
        let mut earlier = std::mem::replace(&mut self.checkpoint, fits);
        // A fit that has diverged gives no snapshot, so its last sound one goes to `undo`.
        earlier.retain(|old| self.checkpoint.iter().all(|new| new.name != old.name));
        self.retire(earlier);
        self.checkpointed = Some(Instant::now());
        self.insure();
    }

    /// The running fits go to the disk, and so do the longest of the others if they are longer.
    fn insure(&self) {
        let longest = self.replaced.iter().chain([&self.recalled]).max_by_key(|fits| steps(fits));
        let longest = longest.filter(|fits| steps(fits) > steps(&self.checkpoint)).into_iter().flatten();
        let running = self.checkpoint.iter().map(|snapshot| {
            self.recalled.iter().find(|recalled| recalled.fit.weights == snapshot.fit.weights).unwrap_or(snapshot)
        });
        let fits = longest.chain(running).map(|snapshot| snapshot.fit.clone());
        self.rescue.hold(fits.filter(|fit| fit.steps() > 0).collect());
    }
}

impl Session {
    /// The fit that `undo` brought back, with the digest of its own teacher: the main learner's, or one whose learner is gone.
    pub(super) fn recalled_fit(&self) -> Option<Arc<Fit>> {
        let (main, recalled) = (self.main_learner().map(|learner| &learner.name), &self.kept.recalled);
        let is_orphan = |snapshot: &&Snapshot| {
            self.engine.iter().flat_map(|engine| &engine.learners).all(|learner| learner.name != snapshot.name)
        };
        let named = recalled.iter().find(|snapshot| Some(&snapshot.name) == main);
        named.or_else(|| recalled.iter().find(is_orphan)).map(|snapshot| snapshot.fit.clone())
    }

    /// Copies the fits to the host now.
    pub(super) fn take_checkpoint(&mut self) -> Result<()> {
        let Some(engine) = &self.engine else { return Ok(()) };
        // An earlier copy may be the last sound one.
        if let Some(coming) = self.kept.coming.take() {
            self.kept.set_checkpoint(coming.take()?);
        }
        let fits = engine.read_snapshots()?.map_or(Ok(Vec::new()), SnapshotsRead::take)?;
        self.kept.set_checkpoint(fits);
        Ok(())
    }

    /// Training is about to move the fit away from what `undo` brought back.
    pub(super) fn forget_recalled(&mut self) {
        let recalled = std::mem::take(&mut self.kept.recalled);
        self.kept.retire(recalled);
    }

    pub(super) fn undo(&mut self) -> Result<Reply> {
        if self.engine.is_none() && !self.kept.checkpoint.is_empty() {
            self.kept.retire_running();
        }
        self.take_checkpoint()?;
        if self.kept.replaced.is_empty() {
            bail!("no fit has been replaced yet");
        }
        self.end_count("`undo` ended it");
        self.set_learning(false);
        let (current, earlier) = (self.kept.take_running(), self.kept.replaced.pop_back().unwrap_or_default());
        // The fits that give way go to the far end, so that going on undoing comes round to them.
        for fits in current.into_iter().filter(|fits| steps(fits) > 0) {
            if !self.kept.replaced.iter().chain([&earlier]).any(|known| are_the_same(known, &fits)) {
                self.kept.replaced.push_front(fits);
            }
        }
        self.kept.recalled = earlier.clone();
        let shown = self.engine.as_mut().map_or(Ok(false), |engine| engine.restore(&earlier))?;
        self.take_checkpoint()?;
        let step = steps(&earlier);
        let caveat = if shown { "" } else { " No learner has its name and network now, so it cannot be shown." };
        let text = format!(
            "the fit of step {step} is back, and learning is off; `save` writes it under its own teacher's digest.{caveat}"
        );
        Ok(Reply::text(text).with(serde_json::json!({ "step": step, "shown": shown })))
    }

    /// Between frames, copies the fits to the host: now and then while they train, and as soon as they rest.
    pub(super) fn checkpoint(&mut self, resting: bool) -> Result<()> {
        let Some(engine) = &self.engine else { return Ok(()) };
        if let Some(coming) = self.kept.coming.take() {
            if !resting && !coming.is_done()? {
                self.kept.coming = Some(coming);
                return Ok(());
            }
            self.kept.set_checkpoint(coming.take()?);
        }
        let kept_steps = self.kept.checkpoint.iter().map(|snapshot| snapshot.fit.steps());
        let due = match self.kept.checkpointed {
            Some(_) if engine.learners.iter().map(|learner| learner.progress.step).eq(kept_steps) => false,
            Some(last) => resting || last.elapsed() > CHECKPOINT_INTERVAL,
            None => true,
        };
        if due && resting {
            return self.take_checkpoint();
        }
        if due {
            self.kept.coming = engine.read_snapshots()?;
        }
        Ok(())
    }

    /// Builds everything again on a new device, from what the host holds.
    pub(super) fn recover(&mut self, cause: &Diagnostic) -> Result<()> {
        let relapses = self.kept.lost.filter(|(last, _)| last.elapsed() < RELAPSE.0).map_or(1, |(_, count)| count + 1);
        self.kept.lost = Some((Instant::now(), relapses));
        let (was_loading, sketch) = (self.loads.is_busy(), self.reopen()?);
        if was_loading && relapses <= RELAPSE.1 {
            self.request_load();
        }
        if relapses >= RELAPSE.1 {
            self.kept.retire_running();
            bail!("{}; the sketch is stopped until its next save, and `undo` has the fit", cause.message)
        }
        self.resume(sketch)
    }

    /// Moves to a new device, and gives the sketch that ran on the lost one.
    pub(super) fn reopen(&mut self) -> Result<Option<Arc<Sketch>>> {
        self.end_count("the device was lost");
        self.pacing.in_flight.clear();
        self.kept.coming = None;
        let sketch = self.engine.take().map(|engine| engine.sketch().clone());
        self.context = self.context.reopen()?;
        self.loads = Loads::start(self.context.clone(), self.inbox.sender(), Some(&self.loads))?;
        self.display.screen.iter_mut().try_for_each(|screen| screen.attach(&self.context.kernels))?;
        (self.pacing.needs_frame, self.pacing.needs_present) = (true, true);
        Ok(sketch)
    }

    /// Runs a sketch again, from the checkpoint. If that fails, `undo` has the checkpoint.
    pub(super) fn resume(&mut self, sketch: Option<Arc<Sketch>>) -> Result<()> {
        if let Some(sketch) = sketch {
            let mut engine = Engine::new(&self.context, sketch, self.settings.size)?;
            engine.restore(&self.kept.checkpoint)?;
            let engine = self.trial(engine)?;
            self.engine.insert(engine).start_autotuning();
        }
        let step = self
            .main_learner()
            .map_or(String::new(), |learner| format!(", with the fit of step {}", learner.progress.step));
        (self.emit)(Event::Problem(Diagnostic::warning(format!(
            "the device was lost and has been rebuilt{step}; feedback starts again"
        ))));
        Ok(())
    }
}
