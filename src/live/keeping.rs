//! Keeps fits on the host: those that were replaced, for `undo`, and the running ones, for a lost device.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::loading::Loads;
use super::{Event, Reply, Session};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::engine::{Engine, Snapshot};
use crate::fit::Fit;

const UNDO_DEPTH: usize = 32;
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);
/// A device that is lost again this soon, this often, is probably being lost by the sketch.
const RELAPSE: (Duration, u32) = (Duration::from_secs(20), 3);

#[derive(Default)]
pub struct Kept {
    /// The learners of replaced fits, newest last.
    replaced: VecDeque<Vec<Snapshot>>,
    /// What `undo` brought back, for as long as `save` should write that.
    recalled: Vec<Snapshot>,
    checkpoint: Vec<Snapshot>,
    checkpointed: Option<Instant>,
    /// When the device was last lost, and how many times in quick succession.
    lost: Option<(Instant, u32)>,
}

impl Kept {
    fn retire(&mut self, fits: Vec<Snapshot>) {
        if fits.iter().any(|snapshot| snapshot.fit.steps() > 0) {
            self.replaced.push_back(fits);
        }
        // When saves come quickly, each leaves a short fit, and those must not push out a long one.
        if self.replaced.len() > UNDO_DEPTH {
            let steps = |at: &usize| self.replaced[*at].iter().map(|snapshot| snapshot.fit.steps()).max();
            (0..UNDO_DEPTH).min_by_key(steps).and_then(|shortest| self.replaced.remove(shortest));
        }
    }

    /// The fit that `undo` brought back, with the digest of its own teacher.
    pub fn recalled(&self, learner: Option<&str>) -> Option<Fit> {
        let named = self.recalled.iter().find(|snapshot| Some(snapshot.name.as_str()) == learner);
        named.or(self.recalled.first()).map(|snapshot| snapshot.fit.clone())
    }
}

impl Session {
    /// The fits as they stand. Those that were recalled and are not on the device come as a second set.
    fn current_fits(&mut self) -> Result<[Vec<Snapshot>; 2]> {
        let running = self.engine.as_mut().map_or(Ok(Vec::new()), Engine::snapshots)?;
        let recalled = std::mem::take(&mut self.kept.recalled);
        let is_recalled = |snapshot: &Snapshot| recalled.iter().any(|other| other.fit.weights == snapshot.fit.weights);
        Ok([running.into_iter().filter(|snapshot| !is_recalled(snapshot)).collect(), recalled])
    }

    /// To be called before the fits are replaced.
    pub(super) fn keep_for_undo(&mut self) -> Result<()> {
        self.current_fits()?.into_iter().for_each(|fits| self.kept.retire(fits));
        (self.kept.checkpoint, self.kept.checkpointed) = Default::default();
        Ok(())
    }

    /// Training is about to move the fit away from what `undo` brought back.
    pub(super) fn forget_recalled(&mut self) {
        let recalled = std::mem::take(&mut self.kept.recalled);
        self.kept.retire(recalled);
    }

    pub(super) fn undo(&mut self) -> Result<Reply> {
        if self.kept.replaced.is_empty() {
            bail!("no fit has been replaced yet");
        }
        self.end_count("`undo` ended it");
        self.set_learning(false);
        let current = self.current_fits()?;
        let earlier = self.kept.replaced.pop_back().unwrap_or_default();
        // The fits that give way go to the far end, so that going on undoing comes round to them.
        current
            .into_iter()
            .filter(|fits| fits.iter().any(|one| one.fit.steps() > 0))
            .for_each(|fits| self.kept.replaced.push_front(fits));
        (self.kept.recalled, self.kept.checkpointed) = (earlier.clone(), None);
        let shown = self.engine.as_mut().map_or(Ok(false), |engine| engine.restore(&earlier))?;
        let step = earlier.iter().map(|snapshot| snapshot.fit.steps()).max().unwrap_or(0);
        let caveat = if shown { "" } else { " No learner has its network now, so it cannot be shown." };
        let text = format!(
            "the fit of step {step} is back, and learning is off; `save` writes it under its own teacher's digest.{caveat}"
        );
        Ok(Reply::text(text).with(serde_json::json!({ "step": step, "shown": shown })))
    }

    /// Between frames, copies the fits to the host: now and then while they train, and as soon as they rest.
    pub(super) fn checkpoint(&mut self, resting: bool) -> Result<()> {
        let Some(engine) = &mut self.engine else { return Ok(()) };
        let kept_steps = self.kept.checkpoint.iter().map(|snapshot| snapshot.fit.steps());
        let due = match self.kept.checkpointed {
            Some(_) if engine.learners.iter().map(|learner| learner.progress.step).eq(kept_steps) => false,
            Some(last) => resting || last.elapsed() > CHECKPOINT_INTERVAL,
            None => true,
        };
        if due {
            (self.kept.checkpoint, self.kept.checkpointed) = (engine.snapshots()?, Some(Instant::now()));
        }
        Ok(())
    }

    /// Builds everything again on a new device, from what the host holds.
    pub(super) fn recover(&mut self, cause: &Diagnostic) -> Result<()> {
        let relapses = self.kept.lost.filter(|(last, _)| last.elapsed() < RELAPSE.0).map_or(1, |(_, count)| count + 1);
        self.kept.lost = Some((Instant::now(), relapses));
        self.end_count("the device was lost");
        self.in_flight.clear();
        let (sketch, was_loading) = (self.engine.take().map(|engine| engine.sketch().clone()), self.loads.is_busy());
        self.context = self.context.reopen()?;
        self.loads = Loads::start(self.context.clone(), self.inputs.clone(), Some(&self.loads))?;
        self.screen.iter_mut().try_for_each(|screen| screen.attach(&self.context.workshop))?;
        (self.needs_frame, self.needs_present) = (true, true);
        if was_loading {
            self.request_load();
        }
        let checkpoint = self.kept.checkpoint.clone();
        let Some(sketch) = sketch.filter(|_| relapses < RELAPSE.1) else {
            self.kept.retire(checkpoint);
            bail!("{}; the sketch is stopped until its next save, and `undo` has the fit", cause.message)
        };
        let mut engine = Engine::new(&self.context, sketch, self.settings.size)?;
        engine.restore(&checkpoint)?;
        self.engine = Some(self.trial(engine)?);
        let step = self
            .main_learner()
            .map_or(String::new(), |learner| format!(", with the fit of step {}", learner.progress.step));
        (self.emit)(Event::Problem(Diagnostic::warning(format!(
            "the device was lost and has been rebuilt{step}; feedback starts again"
        ))));
        Ok(())
    }
}
