//! A load is build, trial frame, commit. Failure at any point drops the new sketch and touches nothing else.

use super::guard::guarded;
use super::loader::Built;
use super::{Event, Session};
use crate::control::KeptValues;
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::engine::{Engine, Order};
use crate::files::Record;

impl Session {
    pub(super) fn has_tried_a_load(&self) -> bool {
        self.loads.answered > 0
    }

    pub(super) fn request_load(&mut self) {
        self.loads.request(self.settings.request.clone(), self.settings.size, self.values());
    }

    pub(super) fn commit(&mut self, Built { ticket, engine, record }: Built) -> Result<()> {
        // A later save is already on its way, and the last save wins.
        if !self.loads.is_last(&ticket) {
            return Ok(());
        }
        self.refresh_kept();
        let ready = engine.and_then(|engine| self.drain_soon().and_then(|()| self.take_checkpoint()).map(|()| engine));
        // That was not the new sketch's doing, so its load stays unanswered and is asked for again.
        if let Err(lost @ Diagnostic { kind: Kind::DeviceLost, .. }) = ready {
            return Err(lost);
        }
        let tried = ready.and_then(|engine| guarded(|| self.trial(engine)));
        self.loads.note_answer(&ticket);
        match tried {
            Ok(engine) => {
                (self.emit)(Event::Files(record));
                self.swap_in(engine)?;
                let seconds = ticket.issued.elapsed().as_secs_f64();
                (self.emit)(Event::Loaded { generation: self.generation, seconds });
                self.settle_load(None);
                Ok(())
            }
            Err(error) => {
                (self.emit)(Event::Files(self.with_running_files(record)));
                self.refuse(error)
            }
        }
    }

    /// A load that fails stops reading early, but saving any file of the running sketch should still try again.
    fn with_running_files(&self, record: Record) -> Record {
        self.engine.iter().flat_map(|running| running.sketch().record.clone()).chain(record).collect()
    }

    fn swap_in(&mut self, mut engine: Engine) -> Result<()> {
        // While the old engine is still there, so that a search for the same network goes on.
        engine.start_autotuning();
        self.kept.retire_running();
        self.end_count("a reload ended it");
        (self.engine, self.generation, self.error, self.halted) = (Some(engine), self.generation + 1, None, None);
        self.pacing.start_afresh();
        self.pass_on_notices();
        self.warn_of_unused_params();
        self.listen_if_needed();
        self.present()
    }

    fn refuse(&mut self, error: Diagnostic) -> Result<()> {
        let (lost_the_device, error) = (error.kind == Kind::DeviceLost, Diagnostic { kind: Kind::Error, ..error });
        (self.emit)(Event::Problem(error.clone()));
        self.settle_load(Some(&error));
        self.error = Some(error);
        // The learner that a typed `learn` asked for may be the cause, and must not fail every later save.
        self.settings.request.learn &= self.engine.as_ref().is_none_or(|engine| !engine.learners.is_empty());
        // Trying the new sketch again would only lose the next device.
        if lost_the_device { self.reopen().and_then(|sketch| self.resume(sketch)) } else { Ok(()) }
    }

    pub(super) fn trial(&mut self, mut engine: Engine) -> Result<Engine> {
        let (sketch, earlier) = (engine.sketch().clone(), self.engine.as_ref());
        let held = earlier.filter(|_| self.recording.is_some()).map(Engine::window);
        engine.resize(held.unwrap_or(self.settings.size))?;
        if let Some(earlier) = earlier {
            engine.inherit_fits(earlier, sketch.differs_only_in_textures(earlier.sketch()))?;
        }
        let (moment, (wanted, preview)) = (self.moment_for(&engine), self.wanted_of(&engine));
        let mut unwatched = Some(self.with_running_files(sketch.record.clone()));
        let mut impatience = || {
            if let Some(files) = unwatched.take() {
                (self.emit)(Event::Files(files));
                (self.emit)(Event::Note("the first frame is slow; the next save gives it up".into()));
            }
            self.inbox.ends_a_load(self.settings.in_order)
        };
        let started = engine.start_live(earlier, Order { preview, ..Order::still(&moment, &wanted) }, &mut impatience);
        let started = started.map_err(|mut error| {
            if error.kind == Kind::DeviceLost {
                error.message = "the device was lost in this sketch's first frame; is a shader far too slow?".into();
            }
            match engine.new_passes(earlier).next().filter(|_| error.place.is_none()) {
                Some(pass) => sketch.blame(pass, error),
                None => error,
            }
        });
        started.map(|()| engine)
    }

    /// Values that were set stay, in case the param comes back. Those from the command line are probably typos.
    fn warn_of_unused_params(&self) {
        let Some(engine) = self.engine.as_ref().filter(|_| self.generation == 1) else { return };
        let misfits = self.controls.kept.misfits(engine.sketch(), &KeptValues::path(&self.settings.request));
        misfits.into_iter().for_each(|warning| (self.emit)(Event::Problem(warning)));
        for (name, value) in &self.settings.params {
            if let Err(why) = engine.sketch().accept(name, value) {
                (self.emit)(Event::Problem(Diagnostic::warning(format!("--set: {why}"))));
            }
        }
    }
}
