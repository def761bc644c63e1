//! A load is build, trial frame, commit. Failure at any point drops the new sketch and touches nothing else.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use super::guard::{Thread, guarded};
use super::{Event, Input, Session};
use crate::abandon;
use crate::control::KeptValues;
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::engine::{Context, Engine, Order};
use crate::files::Record;
use crate::plan::Size;
use crate::sketch::{Loader, Request};

struct Ticket {
    number: u64,
    request: Request,
    size: Size,
    issued: Instant,
}

/// What the loading thread made of a ticket.
pub struct Built {
    ticket: Ticket,
    engine: Result<Engine>,
    record: Record,
}

pub struct Loads {
    /// `None` ends the thread.
    tickets: Sender<Option<Ticket>>,
    thread: Option<Thread<()>>,
    /// The number of the last ticket, which the thread watches.
    requested: Arc<AtomicU64>,
    answered: u64,
    last_request: Instant,
}

impl Loads {
    /// The count of loads goes on from `earlier`, so that what that one still delivers is known to be old.
    pub fn start(context: Context, session: Sender<Input>, earlier: Option<&Loads>) -> Result<Self> {
        let count = earlier.map_or(0, |earlier| earlier.requested() + 1);
        let ((tickets, queue), requested) = (std::sync::mpsc::channel(), Arc::new(AtomicU64::new(count)));
        let latest = requested.clone();
        let thread = Thread::spawn("loader", move || {
            build_all(&context, &queue, &latest, &session);
            Ok(())
        })?;
        Ok(Self { tickets, thread: Some(thread), requested, answered: count, last_request: Instant::now() })
    }

    fn requested(&self) -> u64 {
        self.requested.load(Ordering::Relaxed)
    }

    /// Takes the next number, which abandons the load under way.
    fn supersede(&self) -> u64 {
        self.requested.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn is_busy(&self) -> bool {
        self.answered < self.requested()
    }

    /// Whether a load has begun so recently that it is worth waiting for.
    pub fn is_young(&self) -> bool {
        self.is_busy() && self.last_request.elapsed() < Duration::from_millis(100)
    }
}

/// Drivers crash if the process ends while a thread is still using the device.
impl Drop for Loads {
    fn drop(&mut self) {
        self.supersede();
        let _ = self.tickets.send(None);
        let _ = self.thread.take().map(Thread::join);
    }
}

fn build_all(context: &Context, queue: &Receiver<Option<Ticket>>, latest: &Arc<AtomicU64>, session: &Sender<Input>) {
    let mut loader = Loader::new(context.workshop.compiler.clone());
    while let Some(ticket) = queue.recv().ok().and_then(|first| queue.try_iter().last().unwrap_or(first)) {
        let (mut record, latest, own) = (Record::new(), latest.clone(), ticket.number);
        abandon::when(move || latest.load(Ordering::Relaxed) != own);
        let engine = guarded(|| {
            let sketch;
            (sketch, record) = loader.load(&ticket.request, context.gpu().info().limits);
            Engine::new(context, Arc::new(sketch?), ticket.size)
        });
        if session.send(Input::Built(Box::new(Built { ticket, engine, record }))).is_err() {
            return;
        }
    }
}

impl Session {
    pub(super) fn has_tried_a_load(&self) -> bool {
        self.loads.answered > 0
    }

    pub(super) fn request_load(&mut self) {
        self.loads.last_request = Instant::now();
        let ticket = Ticket {
            number: self.loads.supersede(),
            request: self.settings.request.clone(),
            size: self.settings.size,
            issued: Instant::now(),
        };
        // The thread runs for as long as `loads` lives.
        let _ = self.loads.tickets.send(Some(ticket));
    }

    pub(super) fn commit(&mut self, Built { ticket, engine, mut record }: Built) -> Result<()> {
        // A later save is already on its way, and the last save wins.
        if ticket.number < self.loads.requested() {
            return Ok(());
        }
        self.refresh_kept();
        // A lost device leaves the load unanswered, so that it is asked for again.
        let drained = self.drain();
        let tried = drained.and(engine).and_then(|engine| guarded(|| self.trial(engine)));
        let tried = tried.and_then(|engine| self.keep_for_undo().map(|()| engine));
        if let Err(lost @ Diagnostic { kind: Kind::DeviceLost, .. }) = tried {
            return Err(lost);
        }
        self.loads.answered = ticket.number;
        if let (Err(_), Some(running)) = (&tried, &self.engine) {
            // A failed load stops reading early, but saving any file of the running sketch should still try again.
            record = running.sketch().record.clone().into_iter().chain(record).collect();
        }
        (self.emit)(Event::Files(record));
        match tried {
            Ok(engine) => {
                self.end_count("a reload ended it");
                self.engine = Some(engine);
                (self.generation, self.error, self.halted, self.needs_frame) = (self.generation + 1, None, None, true);
                self.pass_on_notices();
                self.warn_of_unused_params();
                self.listen_if_needed();
                self.needs_present = true;
                self.present()?;
                (self.emit)(Event::Loaded {
                    generation: self.generation,
                    seconds: ticket.issued.elapsed().as_secs_f64(),
                });
            }
            Err(error) => {
                (self.emit)(Event::Problem(error.clone()));
                self.error = Some(error);
            }
        }
        self.settle_load(self.error.clone().as_ref());
        Ok(())
    }

    pub(super) fn trial(&mut self, mut engine: Engine) -> Result<Engine> {
        let held = self.engine.as_ref().filter(|_| self.recording.is_some()).map(Engine::window);
        engine.resize(held.unwrap_or(self.settings.size))?;
        if let Some(earlier) = &self.engine {
            let only_textures = engine.sketch().differs_only_in_textures(earlier.sketch());
            engine.inherit_fits(earlier, only_textures)?;
        }
        let (moment, (wanted, preview)) = (self.moment_for(&engine), self.wanted_of(&engine));
        engine.start(self.engine.as_ref(), Order { preview, ..Order::still(&moment, &wanted) })?;
        engine.try_idle_passes(self.engine.as_ref(), &moment)?;
        engine.tolerate_mishaps();
        Ok(engine)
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
