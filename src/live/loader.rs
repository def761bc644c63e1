//! The thread that builds sketches, while the session goes on with the old one.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use super::event::{Callback, Event};
use crate::cancel;
use crate::diagnostic::Result;
use crate::engine::probe::Probe;
use crate::engine::{Context, Engine};
use crate::files::Record;
use crate::plan::{FrameInputs, Params, Size};
use crate::sketch::{Loader, Request, Sketch, risk};
use crate::threads::{Thread, guarded};

/// Very large shaders do take minutes on a software driver, and the next save ends the wait at once.
const PROBE_DEADLINE: Duration = Duration::from_secs(300);

/// One request for a load.
pub struct Ticket {
    pub number: u64,
    request: Request,
    size: Size,
    params: Params,
    issued: Instant,
}

impl Ticket {
    /// The time since the load was asked for.
    pub fn seconds(&self) -> f64 {
        self.issued.elapsed().as_secs_f64()
    }
}

/// What the thread made of a ticket.
pub struct Built {
    pub ticket: Ticket,
    pub engine: Result<Engine>,
    pub record: Record,
}

pub enum LoaderMessage {
    Built(Box<Built>),
    Event(Event),
}

pub struct LoaderThread {
    /// `None` ends the thread.
    tickets: Sender<Option<Ticket>>,
    thread: Option<Thread<()>>,
    /// The number of the last ticket. The thread cancels a load that has another.
    latest: Arc<AtomicU64>,
}

impl LoaderThread {
    pub fn start(context: Context, deliver: Callback<LoaderMessage>) -> Result<Self> {
        let (tickets, queue) = channel();
        let latest = Arc::new(AtomicU64::new(0));
        let loader = Loader::new(context.kernels.compiler.clone());
        let builder = Builder { context, loader, deliver, latest: latest.clone(), proven: HashSet::new() };
        let thread = Thread::spawn("loader", move || {
            builder.serve(&queue);
            Ok(())
        })?;
        Ok(Self { tickets, thread: Some(thread), latest })
    }

    /// Cancels the load under way, and gives the number of the new one.
    pub fn request(&self, request: Request, size: Size, params: Params) -> u64 {
        let number = self.latest.fetch_add(1, Ordering::Relaxed) + 1;
        // The thread runs for as long as this lives.
        let _ = self.tickets.send(Some(Ticket { number, request, size, params, issued: Instant::now() }));
        number
    }
}

/// Waits, because drivers crash if the process ends while a thread is still using the device.
impl Drop for LoaderThread {
    fn drop(&mut self) {
        self.latest.fetch_add(1, Ordering::Relaxed);
        let _ = self.tickets.send(None);
        let _ = self.thread.take().map(Thread::join);
    }
}

struct Builder {
    context: Context,
    loader: Loader,
    deliver: Callback<LoaderMessage>,
    latest: Arc<AtomicU64>,
    /// The fingerprints of the risks that have come through a probe.
    proven: HashSet<u64>,
}

impl Builder {
    fn serve(mut self, queue: &Receiver<Option<Ticket>>) {
        while let Ok(first) = queue.recv() {
            // Only the last of several waiting tickets matters.
            let Some(ticket) = queue.try_iter().last().unwrap_or(first) else { return };
            let latest = self.latest.clone();
            let number = ticket.number;
            cancel::when(move || latest.load(Ordering::Relaxed) != number);
            let mut record = Record::new();
            let engine = guarded(|| self.build(&ticket, &mut record));
            (self.deliver)(LoaderMessage::Built(Box::new(Built { ticket, engine, record })));
        }
    }

    fn build(&mut self, ticket: &Ticket, record: &mut Record) -> Result<Engine> {
        let (sketch, read) = self.loader.load(&ticket.request, self.context.shader_target());
        *record = read;
        let sketch = sketch?;
        self.probe(ticket, &sketch)?;
        Engine::new(&self.context, Arc::new(sketch), ticket.size)
    }

    fn probe(&mut self, ticket: &Ticket, sketch: &Sketch) -> Result<()> {
        let inputs = FrameInputs { params: sketch.plan.param_values(&ticket.params), ..FrameInputs::default() };
        let mut risks = risk::on_any_driver(sketch);
        // Such a driver would stall the session at the first draw. It caches what the probe compiles.
        if self.context.tuning().compiles_lazily {
            risks.extend(risk::of_stalling(sketch, &inputs, ticket.size));
        }
        risks.retain(|risk| !self.proven.contains(&risk.fingerprint));
        let mut passes: Vec<usize> = risks.iter().map(|risk| risk.pass).collect();
        passes.sort_unstable();
        passes.dedup();
        let probe = Probe {
            gpu: self.context.gpu(),
            request: &ticket.request,
            sketch,
            params: &inputs.params,
            window: ticket.size,
            passes,
            deadline: PROBE_DEADLINE,
        };
        let has_finished = probe.run(|message| {
            // The save that mends it may be of a file that the running sketch does not read.
            (self.deliver)(LoaderMessage::Event(Event::Files(sketch.record.clone())));
            (self.deliver)(LoaderMessage::Event(Event::Note(format!("{message}; the next save ends that"))));
        })?;
        if has_finished {
            self.proven.extend(risks.iter().map(|risk| risk.fingerprint));
        }
        Ok(())
    }
}
