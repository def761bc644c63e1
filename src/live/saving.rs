//! `save`, and what becomes of the fits that are unsaved when the session ends.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde_json::json;

use super::event::Reply;
use super::history::{FitHistory, LONG_FIT, weights_of};
use super::player::Player;
use super::unsaved;
use crate::diagnostic::{Diagnostic, Result, bail, shown};
use crate::engine::Snapshot;
use crate::files::{absolute, expand_home};
use crate::fit::Fit;
use crate::sketch::Request;

struct FailedSave {
    /// `None` where there was no trained, sound fit to lose.
    fit: Option<Arc<Fit>>,
    at: Instant,
}

pub struct SaveLog {
    request: Request,
    /// Whether a program sends the commands, so that only the exit status can tell of a failure.
    is_scripted: bool,
    failures: Vec<FailedSave>,
}

/// How a session ended.
#[derive(Default)]
pub struct Ending {
    /// Why the exit status is to be 1.
    pub failure: Option<Diagnostic>,
    /// Where the unsaved fits can be had, a line for each.
    pub farewell: Vec<String>,
    /// Whether that was in the reply to `quit`.
    pub was_told: bool,
    unsaved: Vec<PathBuf>,
}

impl Ending {
    /// The reply to `quit`.
    pub(super) fn reply(&mut self) -> Reply {
        self.was_told = true;
        let paths: Vec<_> = self.unsaved.iter().map(|path| path.to_string_lossy()).collect();
        Reply::text(self.farewell.join("\n")).with(json!({ "unsaved": paths }))
    }
}

impl SaveLog {
    pub fn new(request: Request, is_scripted: bool) -> Self {
        Self { request, is_scripted, failures: Vec::new() }
    }

    /// For a `save` that failed before it had a fit in hand.
    pub fn note_failure(&mut self) {
        self.failures.push(FailedSave { fit: None, at: Instant::now() });
    }

    /// `arrived` is when the command came.
    pub fn save(
        &mut self,
        player: &mut Player,
        history: &mut FitHistory,
        destination: Option<&str>,
        arrived: Instant,
    ) -> Result<Reply> {
        let fit = fit_to_save(player, history).inspect_err(|_| {
            // A sketch with no learner never had a fit.
            if player.engine.is_none() || player.main_learner().is_some() {
                self.note_failure();
            }
        })?;
        let folder = self.write(&fit, destination).inspect_err(|_| {
            let trained = Some(fit.clone()).filter(|fit| fit.steps() > 0);
            self.failures.push(FailedSave { fit: trained, at: Instant::now() });
        })?;
        history.note_on_disk(&fit);
        // A `save` that was sent after a failure is its sender's answer to that failure.
        self.failures.retain(|failure| failure.at > arrived);
        Ok(Reply::text(format!("saved step {} to {}", fit.steps(), shown(&folder)))
            .with(json!({ "path": folder.to_string_lossy() })))
    }

    /// A plain name is a folder under `fits`. Anything else is a path, from the working directory.
    fn write(&self, fit: &Fit, destination: Option<&str>) -> Result<PathBuf> {
        let Some(destination) = destination else {
            return self.request.fits_folder().and_then(|fits| fit.save_numbered(&fits, "")).map_err(suggest_a_path);
        };
        let path = Path::new(destination);
        match path.components().collect::<Vec<_>>()[..] {
            _ if destination.contains('\\') && !cfg!(windows) => {
                bail!("`{destination}` is not a plain name, and a path takes `/`")
            }
            [Component::Normal(name)] => {
                let in_fits = self.request.fits_folder().map(|fits| fits.join(name));
                in_fits.and_then(|folder| fit.save(&folder).map(|()| folder)).map_err(suggest_a_path)
            }
            [] | [Component::ParentDir, ..] => bail!(
                "`{destination}` is not a plain name, and could start from `fits` or from the working directory; \
                write `./{destination}` for the second, or a whole path"
            ),
            _ => {
                let folder = absolute(&expand_home(path));
                fit.save(&folder).map(|()| folder)
            }
        }
    }

    /// Call this at an orderly end, with a current checkpoint. `quit` is when that command arrived, if it is the cause.
    pub fn conclude(&mut self, history: &mut FitHistory, has_loaded: bool, quit: Option<Instant>) -> Ending {
        // Whoever quits after seeing that there was nothing to save has lost nothing by it.
        self.failures.retain(|failure| failure.fit.is_some() || quit.is_none_or(|quit| quit < failure.at));
        let has_failed = self.is_scripted && !self.failures.is_empty();
        let fits = self.unsaved_fits(history, has_failed);
        let mut ending = Ending::default();
        let rescued = history.rescue.close_with(if has_failed { fits.clone() } else { Vec::new() });
        for fit in &fits {
            let step = fit.steps();
            let (path, when) = match rescued.iter().find(|(held, _)| held == fit) {
                Some((_, path)) => (Ok(path.clone()), "for the next session on this sketch to rescue"),
                None => (unsaved::set_aside(fit, &self.request.folder()), unsaved::HOW_LONG),
            };
            ending.farewell.push(match &path {
                Ok(path) => format!("the fit of step {step} was not saved; it is in {} {when}", shown(path)),
                Err(error) => format!("the fit of step {step} was not saved, and could not be kept: {error}"),
            });
            ending.unsaved.extend(path);
        }
        if has_failed {
            let lines = [vec!["a `save` failed".to_owned()], std::mem::take(&mut ending.farewell)].concat();
            ending.failure = Some(Diagnostic::error(lines.join("; ")));
        }
        if self.is_scripted && !has_loaded {
            ending.failure = Some(Diagnostic::in_file(&self.request.path, "the sketch never loaded"));
        }
        ending
    }

    /// Those whose `save` failed, and the long ones. After a failure with no fit, the last sound ones stand in.
    fn unsaved_fits(&self, history: &FitHistory, has_failed: bool) -> Vec<Arc<Fit>> {
        let keeps_short = has_failed && self.failures.iter().any(|failure| failure.fit.is_none());
        let others = history.worth_keeping().into_iter().filter(|fit| keeps_short || fit.steps() >= LONG_FIT);
        let mut fits: Vec<Arc<Fit>> =
            self.failures.iter().filter_map(|failure| failure.fit.clone()).chain(others).collect();
        let mut seen = HashSet::new();
        fits.retain(|fit| !history.is_on_disk(fit) && seen.insert(weights_of(fit)));
        fits
    }
}

fn suggest_a_path(mut error: Diagnostic) -> Diagnostic {
    error.message += "; `save` also takes a path, such as `~/my-fit`";
    error
}

/// The running fit, or the one that `undo` brought back. It must be sound.
pub(super) fn fit_to_save(player: &mut Player, history: &FitHistory) -> Result<Arc<Fit>> {
    if let Some(recalled) = recalled_fit(player, history.recalled()) {
        return Ok(recalled);
    }
    // With the device lost, the checkpoint is all there is.
    let is_main = |snapshot: &&Snapshot| Some(&snapshot.name) == player.main_learner_name();
    if let (None, Some(snapshot)) = (&player.engine, history.checkpoint().iter().find(is_main)) {
        return Ok(snapshot.fit.clone());
    }
    let index = player.main_learner_index()?;
    let engine = player.running()?;
    // The losses of the frames in flight tell whether the fit is sound.
    engine.drain()?;
    if let Some(damage) = engine.learners[index].damage() {
        bail!("{damage}, so it is not saved; `undo` has its last sound checkpoint");
    }
    engine.with_learner(index, |learner, commands, _| learner.fit(commands)).map(Arc::new)
}

/// The fit that `undo` brought back, with the digest of its own teacher: the main learner's, or one whose learner is gone.
fn recalled_fit(player: &Player, recalled: &[Snapshot]) -> Option<Arc<Fit>> {
    let main = player.main_learner_name();
    let is_orphan = |snapshot: &&Snapshot| {
        player.engine.iter().flat_map(|engine| &engine.learners).all(|learner| learner.name != snapshot.name)
    };
    let named = recalled.iter().find(|snapshot| Some(&snapshot.name) == main);
    named.or_else(|| recalled.iter().find(is_orphan)).map(|snapshot| snapshot.fit.clone())
}
