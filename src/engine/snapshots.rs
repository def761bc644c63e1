//! Carries fits to the host and back: for checkpoints, for `undo`, and from one sketch to the next.

use std::time::Duration;

use super::frames::Engine;
use super::learner::{Learner, Snapshot, SnapshotRead};
use super::request::Notice;
use crate::diagnostic::Result;
use crate::fit::Form;
use crate::gpu::Submission;
use crate::plan::{FrameInputs, Params, ResetOnReload};
use crate::sketch::teacher_fingerprint;

/// Copies of an engine's fits, on their way to the host.
pub struct SnapshotsRead {
    submission: Submission,
    /// One for each learner.
    reads: Vec<SnapshotRead>,
    /// The frames that had been submitted before it.
    frames_before: u64,
}

impl SnapshotsRead {
    /// It does not wait. `None` where there is no learner.
    pub fn start(engine: &Engine) -> Result<Option<Self>> {
        if engine.learners.is_empty() {
            return Ok(None);
        }
        let mut commands = engine.context.gpu().commands()?;
        let reads =
            engine.learners.iter().map(|learner| learner.read_snapshot(&mut commands)).collect::<Result<_>>()?;
        Ok(Some(Self { submission: commands.submit()?, reads, frames_before: engine.submitted() }))
    }

    pub fn is_done(&self) -> Result<bool> {
        self.submission.wait_for(Duration::ZERO)
    }

    /// Waits for the device. A damaged fit is not worth keeping, and is left out.
    pub fn take(self, engine: &mut Engine) -> Result<Vec<Snapshot>> {
        self.submission.wait()?;
        // The losses of those frames tell whether the fits were sound.
        engine.retire_until(self.frames_before)?;
        Ok(engine.learners.iter().zip(self.reads).filter_map(|(learner, read)| learner.take_snapshot(read)).collect())
    }
}

fn snapshot_for<'a>(learner: &Learner, snapshots: &'a [Snapshot]) -> Option<&'a Snapshot> {
    snapshots.iter().find(|old| {
        old.name == learner.name && old.fit.model == learner.desc.model && is_of_one_kind(&old.fit.form, &learner.form)
    })
}

/// The same weights mean nothing under another signature, or with another domain, whose scaling they have.
fn is_of_one_kind(one: &Form, other: &Form) -> bool {
    match (one, other) {
        (Form::Function(one), Form::Function(other)) => one.difference_from(other).is_none(),
        (one, other) => matches!((one, other), (Form::Picture(_), Form::Picture(_))),
    }
}

/// Gives each snapshot to the learner with its name and network, and says whether there was any such learner.
pub fn restore(engine: &mut Engine, snapshots: &[Snapshot]) -> Result<bool> {
    let mut any = false;
    for index in 0..engine.learners.len() {
        if let Some(snapshot) = snapshot_for(&engine.learners[index], snapshots) {
            resume(engine, index, snapshot)?;
            any = true;
        }
    }
    Ok(any)
}

fn resume(engine: &mut Engine, index: usize, snapshot: &Snapshot) -> Result<()> {
    engine.with_learner(index, |learner, commands, renderer| learner.resume(commands, renderer, snapshot))?;
    let learner = &engine.learners[index];
    if let Some(difference) = snapshot.fit.difference_from(&learner.form, &learner.learn.domain) {
        let why = format!("{difference}, so it is wrong until it has been trained again");
        engine.notices.push(Notice::Problem(engine.sketch().plan.passes[learner.pass].site.warning(why)));
    }
    Ok(())
}

/// What the session knows when a new sketch takes the place of `earlier`.
pub struct Succession<'a> {
    pub earlier: &'a Engine,
    /// The fits of `earlier`.
    pub snapshots: &'a [Snapshot],
    pub inputs: &'a FrameInputs,
    /// The values that take the place of either sketch's defaults.
    pub values: &'a Params,
}

/// Takes over each fit that `reset_on_reload` keeps. A save of nothing but textures keeps them all.
pub fn inherit(engine: &mut Engine, succession: &Succession) -> Result<()> {
    let earlier = succession.earlier;
    let only_textures = engine.sketch().differs_only_in_textures(earlier.sketch());
    for index in 0..engine.learners.len() {
        let new = &engine.learners[index];
        let old = earlier.learners.iter().find(|old| old.name == new.name && old.starting_fit == new.starting_fit);
        let Some((old, snapshot)) = old.zip(snapshot_for(new, succession.snapshots)) else { continue };
        let policy = new.learn.reset_on_reload;
        let is_same_teacher = policy == ResetOnReload::Teacher && has_same_teacher(engine, new, old, succession);
        // An image that is the teacher is no mere texture.
        let is_mere_texture = only_textures && !new.learns_images();
        if !(is_same_teacher || is_mere_texture || policy == ResetOnReload::Never) {
            continue;
        }
        let code = |engine: &Engine, learner: &Learner| {
            engine.sketch().passes[learner.pass].code().map(|code| code.fingerprint)
        };
        let is_same_task =
            is_same_teacher && new.desc.training == old.desc.training && code(engine, new) == code(earlier, old);
        resume(engine, index, snapshot)?;
        if !is_same_task {
            engine.learners[index].state.progress.wake();
        }
    }
    Ok(())
}

/// Compares the two at each of the new learner's slices. A callback that fails counts as a change.
fn has_same_teacher(engine: &Engine, new: &Learner, old: &Learner, succession: &Succession) -> bool {
    let fingerprint = |owner: &Engine, learner: &Learner| {
        let sketch = owner.sketch();
        let inputs = FrameInputs { params: sketch.plan.param_values(succession.values), ..succession.inputs.clone() };
        teacher_fingerprint(sketch, learner.pass, new.sampler.teacher_inputs(&inputs), engine.window()).ok()
    };
    let is_same_domain = old.learn.domain.difference_from(&new.learn.domain).is_none();
    is_same_domain && fingerprint(engine, new).is_some_and(|now| fingerprint(succession.earlier, old) == Some(now))
}
