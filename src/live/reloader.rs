//! Asks for loads, tries what they give, and puts it in the place of the running sketch.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::event::{Callback, Event, Events};
use super::history::LONG_FIT;
use super::loader::{Built, LoaderMessage, LoaderThread, Ticket};
use super::player::Player;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::snapshots::{self, Succession};
use crate::engine::{Context, Engine, FrameRequest, Snapshot, inspection, trial};
use crate::files::Record;
use crate::plan::ResetOnReload;
use crate::sketch::{Request, Sketch};
use crate::threads::guarded;

pub struct Reloader {
    request: Request,
    deliver: Callback<LoaderMessage>,
    events: Events,
    /// `None` while there is no device.
    thread: Option<LoaderThread>,
    /// The number of the load under way, and when it was asked for.
    pending: Option<(u64, Instant)>,
    /// Whether a load is to follow when there is a device again.
    is_deferred: bool,
    has_answered: bool,
    /// How many loads have succeeded.
    pub generation: u64,
    /// Why the last load failed, until one succeeds.
    pub error: Option<Diagnostic>,
    /// The steps of the longest fit whose loss the user has been told of.
    longest_mentioned: u64,
}

impl Reloader {
    pub fn new(request: Request, deliver: Callback<LoaderMessage>, events: Events) -> Self {
        Self {
            request,
            deliver,
            events,
            thread: None,
            pending: None,
            is_deferred: false,
            has_answered: false,
            generation: 0,
            error: None,
            longest_mentioned: 0,
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.request.folder()
    }

    pub fn start(&mut self, context: &Context) -> Result<()> {
        self.thread = Some(LoaderThread::start(context.clone(), self.deliver.clone())?);
        Ok(())
    }

    /// Waits for the thread to let go of the device. The load under way is forgotten.
    pub fn stop(&mut self) {
        self.thread = None;
        self.pending = None;
    }

    pub fn repeat_after_restart(&mut self) {
        self.is_deferred = true;
    }

    /// Starts on a new device, with the load that was wanted meanwhile.
    pub fn restart(&mut self, context: &Context, player: &Player) -> Result<()> {
        self.start(context)?;
        if self.is_deferred {
            self.request(player);
        }
        Ok(())
    }

    pub fn request(&mut self, player: &Player) {
        let ask = |thread: &LoaderThread| {
            thread.request(self.request.clone(), player.viewport.size, player.controls.values())
        };
        self.pending = self.thread.as_ref().map(|thread| (ask(thread), Instant::now()));
        self.is_deferred = self.pending.is_none();
    }

    /// Later loads add a learner to a sketch that has none.
    pub fn add_a_learner(&mut self) {
        self.request.learn = true;
    }

    pub fn is_busy(&self) -> bool {
        self.pending.is_some()
    }

    /// How long the load under way has taken.
    pub fn age(&self) -> Option<Duration> {
        self.pending.map(|(_, requested)| requested.elapsed())
    }

    /// Whether the first load has succeeded, failed, or been given up.
    pub fn is_past_first_load(&self) -> bool {
        self.has_answered || !self.is_busy()
    }

    pub fn is_latest(&self, built: &Built) -> bool {
        self.pending.is_some_and(|(number, _)| number == built.ticket.number)
    }

    /// Runs the trial frame of a new engine. `fits` are those of the running one, which is left as it was.
    pub fn try_out(
        &self,
        mut engine: Engine,
        player: &Player,
        fits: &[Snapshot],
        should_cancel: &mut dyn FnMut() -> bool,
    ) -> Result<Engine> {
        guarded(|| {
            engine.resize(player.target_size())?;
            if let Some(earlier) = &player.engine {
                let inputs = &player.inputs_for(&engine);
                snapshots::inherit(
                    &mut engine,
                    &Succession { earlier, snapshots: fits, inputs, values: &player.controls.values() },
                )?;
            }
            self.first_frame(&mut engine, player, should_cancel)?;
            Ok(engine)
        })
    }

    fn first_frame(&self, engine: &mut Engine, player: &Player, should_cancel: &mut dyn FnMut() -> bool) -> Result<()> {
        inspection::set_nan_scan(engine, player.viewport.lens.marks_nan);
        let sketch = engine.sketch().clone();
        let inputs = player.inputs_for(engine);
        let (wanted, preview) = player.viewport.wanted(engine);
        let mut unwatched = Some(with_running_files(sketch.record.clone(), player));
        let mut on_slow = || {
            if let Some(files) = unwatched.take() {
                self.events.send(Event::Files(files));
                self.events.note("the first frame is slow; the next save gives it up");
            }
            should_cancel()
        };
        let earlier = player.engine.as_ref();
        let request = FrameRequest { preview, ..FrameRequest::still(&inputs, &wanted) };
        trial::start_live(engine, earlier, request, &mut on_slow).map_err(|mut error| {
            if error.is_device_lost() {
                error.message = "the device was lost in this sketch's first frame; is a shader far too slow?".into();
            }
            let suspect = sketch.new_passes(earlier.map(|earlier| &**earlier.sketch())).next();
            match suspect.filter(|_| error.place.is_none()) {
                Some(pass) => sketch.blame(pass, error),
                None => error,
            }
        })
    }

    /// Runs the sketch of a lost device on a new one, with `fits`.
    pub fn resume(
        &self,
        context: &Context,
        sketch: Arc<Sketch>,
        player: &mut Player,
        fits: &[Snapshot],
        should_cancel: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        let mut engine = Engine::new(context, sketch, player.viewport.size)?;
        snapshots::restore(&mut engine, fits)?;
        self.first_frame(&mut engine, player, should_cancel)?;
        engine.start_autotuning();
        player.engine = Some(engine);
        Ok(())
    }

    fn note_answer(&mut self, ticket: &Ticket) {
        self.pending.take_if(|(number, _)| *number == ticket.number);
        self.has_answered = true;
    }

    pub fn swap_in(&mut self, ticket: &Ticket, record: Record, mut engine: Engine, player: &mut Player) {
        self.note_answer(ticket);
        self.events.send(Event::Files(record));
        // This comes while the old engine is still there, so that a search for the same network goes on.
        engine.start_autotuning();
        if let Some(earlier) = &player.engine {
            self.mention_long_fits(earlier, &engine);
        }
        self.generation += 1;
        self.error = None;
        if self.generation == 1 {
            player.controls.warn_of_unused_values(engine.sketch());
        }
        player.engine = Some(engine);
    }

    /// On a GPU nearly every save costs a long fit, so this is said again only for a much longer one.
    fn mention_long_fits(&mut self, earlier: &Engine, engine: &Engine) {
        for new in engine.learners.iter().filter(|new| new.learn.reset_on_reload == ResetOnReload::Always) {
            let old = earlier.learners.iter().find(|old| old.name == new.name && !old.state.is_diverged());
            let lost = old.map_or(0, |old| old.state.step().saturating_sub(new.state.step()));
            if lost >= LONG_FIT.max(2 * self.longest_mentioned) {
                self.longest_mentioned = lost;
                self.events.note(format!(
                    "`{}` starts again after {lost} updates, and `undo` brings that fit back. \
                    With `reset_on_reload: \"teacher\"` in `learn`, only a save that changes the teacher resets it",
                    new.name
                ));
            }
        }
    }

    pub fn refuse(&mut self, ticket: &Ticket, record: Record, error: Diagnostic, player: &Player) {
        self.note_answer(ticket);
        self.events.send(Event::Files(with_running_files(record, player)));
        self.events.problem(error.clone());
        self.error = Some(error);
        // The learner that a typed `learn` asked for may be the cause, and must not fail every later save.
        self.request.learn &= player.engine.as_ref().is_none_or(|engine| !engine.learners.is_empty());
    }
}

/// A load that fails stops reading early, but saving any file of the running sketch should still try again.
fn with_running_files(record: Record, player: &Player) -> Record {
    player.engine.iter().flat_map(|running| running.sketch().record.clone()).chain(record).collect()
}
