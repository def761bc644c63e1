//! The commands that train, replace, measure or export the fits.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::event::{Events, Reply};
use super::history::{FitHistory, steps};
use super::player::Player;
use crate::diagnostic::{Diagnostic, Result, bail, listed, shown};
use crate::engine::{Context, Learner, measure, snapshots};
use crate::export::{self, Options};
use crate::files::expand_home;
use crate::fit::Fit;
use crate::plan::FrameInputs;

/// Turns learning on, for `count` updates or with no end.
pub fn learn(player: &mut Player, history: &mut FitHistory, count: Option<u32>) -> Result<Reply> {
    history.retire_recalled();
    player.set_learning(true);
    let learners = &mut player.running()?.learners;
    for learner in learners.iter_mut() {
        match count {
            Some(count) => learner.start_count(count.into()),
            None => learner.state.go_on(),
        }
    }
    let diverged: Vec<&String> =
        learners.iter().filter(|learner| learner.state.is_diverged()).map(|learner| &learner.name).collect();
    if diverged.is_empty() {
        return Ok(Reply::text("learning is on"));
    }
    Ok(Reply::text(format!(
        "learning is on, but {} has diverged, and rests until `undo`, `reset` or `load`",
        listed(diverged)
    )))
}

pub fn reset(player: &mut Player, history: &mut FitHistory, all: bool) -> Result<Reply> {
    let engine = player.running()?;
    history.checkpoint_now(Some(engine))?;
    history.retire_running();
    for index in 0..engine.learners.len() {
        engine.with_learner(index, Learner::reset)?;
    }
    if all {
        player.start_over()?;
        return Ok(Reply::text("the fit, the targets, the buffers and the clock are reset"));
    }
    if engine.learners.is_empty() {
        return Ok(Reply::text("there is no fit to reset; `reset all` clears targets, buffers and the clock"));
    }
    Ok(Reply::text("the fit is reset"))
}

pub fn undo(player: &mut Player, history: &mut FitHistory) -> Result<Reply> {
    player.set_learning(false);
    let recalled = history.undo();
    let is_shown = player.engine.as_mut().map_or(Ok(false), |engine| snapshots::restore(engine, &recalled))?;
    history.checkpoint_now(player.engine.as_mut())?;
    let caveat = if player.engine.is_none() {
        history.checkpoint_recalled();
        " No sketch is running, so it cannot be shown now."
    } else if is_shown {
        ""
    } else {
        " No learner has its name and network now, so it cannot be shown."
    };
    let step = steps(&recalled);
    let text = format!(
        "the fit of step {step} is back, and learning is off; `save` writes it under its own teacher's digest.{caveat}"
    );
    Ok(Reply::text(text).with(json!({ "step": step, "shown": is_shown })))
}

/// Opens a fit for the main learner. It is looked for under the sketch's `fits`, then in the sketch's `folder`, then
/// from the working directory.
pub fn open(player: &mut Player, folder: PathBuf, path: &Path) -> Result<(PathBuf, Fit)> {
    let fits = folder.join("fits");
    let Some(found) = [fits.join(path), folder.join(path), expand_home(path)].into_iter().find(|place| place.exists())
    else {
        bail!("there is no fit `{}`, under {} or as a path", shown(path), shown(&fits))
    };
    let index = player.main_learner_index()?;
    let fit = Fit::open(&found)?;
    player.running()?.learners[index].check_suits(&fit).map_err(|error| Diagnostic::in_file(&found, error.message))?;
    Ok((found, fit))
}

pub fn load(player: &mut Player, history: &mut FitHistory, path: &Path, fit: &Fit) -> Result<Reply> {
    let index = player.main_learner_index()?;
    let engine = player.running()?;
    history.checkpoint_now(Some(engine))?;
    engine.with_learner(index, |learner, commands, renderer| learner.load(commands, renderer, fit))?;
    history.retire_running();
    Ok(Reply::text(format!("loaded {}, at step {}", shown(path), fit.steps())))
}

pub fn measure(player: &mut Player, parameter: Option<f64>) -> Result<Reply> {
    let index = player.main_learner_index()?;
    let inputs = player.settled_inputs()?;
    let inputs = FrameInputs { parameter: parameter.unwrap_or(inputs.parameter), ..inputs };
    let engine = player.running()?;
    let mut report = measure::measure(engine, index, &inputs)?;
    measure::add_lookup(&mut report, engine, index, &inputs)?;
    Ok(Reply::text(report.text).with(report.fields))
}

/// With no `context`, the device is lost, and the export is only written.
pub fn export(fit: &Fit, options: &Options, path: &Path, context: Option<&Context>, events: &Events) -> Result<Reply> {
    let device =
        || context.map(|context| context.kernels.clone()).ok_or_else(|| Diagnostic::error("there is no device"));
    let report = export::export(fit, options, &expand_home(path), device)?;
    report.warnings.into_iter().for_each(|warning| events.problem(warning));
    Ok(Reply { text: report.lines.join("\n"), fields: report.fields }.with(json!({ "step": fit.steps() })))
}
