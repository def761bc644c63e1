//! The commands about fits.

use std::path::{Component, Path};

use serde_json::json;

use super::command::Learning;
use super::requests::{Awaited, Outcome};
use super::{Reply, Session};
use crate::diagnostic::{Result, bail, shown};
use crate::fit::Fit;
use crate::plan::Moment;

impl Session {
    /// The index of the learner that commands mean.
    fn learner_index(&mut self) -> Result<usize> {
        let pass = self.main_learner().map(|learner| learner.pass);
        self.engine()?.learner_at(pass)
    }

    pub(super) fn set_learning(&mut self, on: bool) {
        if self.learning && !on {
            self.sweep_start = self.clock.time;
        }
        (self.learning, self.pacing.needs_frame) = (on, true);
        for learner in
            self.engine.iter_mut().flat_map(|engine| &mut engine.learners).filter(|learner| learner.count_left() > 0)
        {
            learner.set_count(None);
        }
    }

    pub(super) fn learn(&mut self, learning: Learning) -> Result<Outcome> {
        let off =
            learning == Learning::Off || learning == Learning::Toggle && self.learning && self.main_learner().is_some();
        self.end_count("a later command ended it");
        let count = if let Learning::Count(count) = learning { Some(count) } else { None };
        if off {
            self.set_learning(false);
            return Ok(Outcome::Done(Reply::text("learning is off")));
        }
        if self.engine()?.learners.is_empty() {
            (self.settings.request.learn, self.learning) = (true, true);
            self.request_load();
            return Ok(Outcome::Awaits(Awaited::Load(count)));
        }
        self.forget_recalled();
        self.set_learning(true);
        for learner in &mut self.engine()?.learners {
            match count {
                Some(count) => learner.set_count(Some(count.into())),
                None => learner.go_on(),
            }
        }
        Ok(if count.is_some() { Outcome::Awaits(Awaited::Count) } else { Outcome::Done(Reply::text("learning is on")) })
    }

    pub(super) fn reset(&mut self, all: bool) -> Result<Reply> {
        self.end_count("`reset` ended it");
        self.take_checkpoint()?;
        self.kept.retire_running();
        let engine = self.engine()?;
        for index in 0..engine.learners.len() {
            engine.with_learner(index, |learner, commands, renderer| learner.reset(commands, renderer))?;
        }
        match (all, engine.learners.is_empty()) {
            (true, _) => {
                self.start_over().map(|()| Reply::text("the fit, the targets, the buffers and the clock are reset"))
            }
            (false, true) => {
                Ok(Reply::text("there is no fit to reset; `reset all` clears targets, buffers and the clock"))
            }
            (false, false) => Ok(Reply::text("the fit is reset")),
        }
    }

    pub(super) fn save(&mut self, name: Option<&str>) -> Result<Reply> {
        let fits = self.settings.request.fits_folder()?;
        let is_plain = |name: &&str| {
            matches!(Path::new(name).components().collect::<Vec<_>>()[..], [Component::Normal(_)])
                && !name.contains('\\')
        };
        if let Some(name) = name.filter(|name| !is_plain(name)) {
            bail!("`{name}` is not a plain name; fits are saved under {}", shown(&fits));
        }
        let fit = match self.recalled_fit() {
            Some(recalled) => recalled,
            None => {
                let index = self.learner_index()?;
                self.engine()?.with_learner(index, |learner, commands, _| learner.fit(commands))?.into()
            }
        };
        let folder = match name.map(|name| fits.join(name)) {
            Some(folder) => fit.save(&folder).map(|()| folder)?,
            None => fit.save_numbered(&fits, "")?,
        };
        Ok(Reply::text(format!("saved step {} to {}", fit.steps(), shown(&folder)))
            .with(json!({ "path": folder.to_string_lossy() })))
    }

    /// A fit is looked for under the sketch's `fits`, then in the sketch, then from the working directory.
    pub(super) fn load_fit(&mut self, path: &Path) -> Result<Reply> {
        let folder = self.settings.request.folder();
        let places = [folder.join("fits").join(path), folder.join(path), path.into()];
        let Some(path) = places.iter().find(|place| place.exists()) else {
            bail!("there is no fit `{}`, under {} or as a path", shown(path), shown(&folder.join("fits")))
        };
        let (index, fit) = (self.learner_index()?, Fit::open(path)?);
        self.end_count("`load` ended it");
        self.take_checkpoint()?;
        self.engine()?.with_learner(index, |learner, commands, renderer| learner.load(commands, renderer, &fit))?;
        self.kept.retire_running();
        Ok(Reply::text(format!("loaded {}, at step {}", shown(path), fit.steps())))
    }

    pub(super) fn measure(&mut self, parameter: Option<f64>) -> Result<Reply> {
        let (index, moment) = (self.learner_index()?, self.settled_moment()?);
        let measurement =
            self.engine()?.measure(index, &Moment { parameter: parameter.unwrap_or(moment.parameter), ..moment })?;
        Ok(Reply::text(measurement.to_string()).with(measurement.fields()))
    }
}
