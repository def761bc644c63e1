//! The thread that builds sketches, while the session goes on with the old one.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use super::guard::{Thread, guarded};
use super::{Event, Input};
use crate::abandon;
use crate::diagnostic::Result;
use crate::engine::{Audition, Context, Engine};
use crate::files::Record;
use crate::nn::ShaderTarget;
use crate::plan::{Moment, Params, Size};
use crate::sketch::{Loader, Request, Sketch};

/// Very large shaders do take minutes on a software driver, and the next save ends the wait at once.
const AUDITION_DEADLINE: Duration = Duration::from_secs(300);

pub struct Ticket {
    number: u64,
    request: Request,
    size: Size,
    params: Params,
    pub issued: Instant,
}

/// What the thread made of a ticket.
pub struct Built {
    pub(super) ticket: Ticket,
    pub(super) engine: Result<Engine>,
    pub(super) record: Record,
}

pub struct Loads {
    /// `None` ends the thread.
    tickets: Sender<Option<Ticket>>,
    thread: Option<Thread<()>>,
    /// The number of the last ticket, which the thread watches.
    requested: Arc<AtomicU64>,
    pub answered: u64,
    last_request: Instant,
}

impl Loads {
    /// The count of loads goes on from `earlier`, so that what that one still delivers is known to be old.
    pub fn start(context: Context, session: Sender<Input>, earlier: Option<&Loads>) -> Result<Self> {
        let count = earlier.map_or(0, |earlier| earlier.requested() + 1);
        let ((tickets, queue), requested) = (std::sync::mpsc::channel(), Arc::new(AtomicU64::new(count)));
        let (loader, latest) = (Loader::new(context.kernels.compiler.clone()), requested.clone());
        let thread = Thread::spawn("loader", move || {
            Builder { context, loader, session, heard: HashSet::new() }.serve(&queue, &latest);
            Ok(())
        })?;
        Ok(Self { tickets, thread: Some(thread), requested, answered: count, last_request: Instant::now() })
    }

    pub fn request(&mut self, request: Request, size: Size, params: Params) {
        self.last_request = Instant::now();
        // The thread runs for as long as this lives.
        let _ =
            self.tickets.send(Some(Ticket { number: self.supersede(), request, size, params, issued: Instant::now() }));
    }

    fn requested(&self) -> u64 {
        self.requested.load(Ordering::Relaxed)
    }

    /// Takes the next number, which abandons the load under way.
    fn supersede(&self) -> u64 {
        self.requested.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn is_last(&self, ticket: &Ticket) -> bool {
        ticket.number == self.requested()
    }

    pub fn note_answer(&mut self, ticket: &Ticket) {
        self.answered = ticket.number;
    }

    pub fn is_busy(&self) -> bool {
        self.answered < self.requested()
    }

    /// Of the load under way.
    pub fn age(&self) -> Option<Duration> {
        self.is_busy().then(|| self.last_request.elapsed())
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

struct Builder {
    context: Context,
    loader: Loader,
    session: Sender<Input>,
    /// The fingerprints of the passes that have come through an audition.
    heard: HashSet<u64>,
}

impl Builder {
    fn serve(mut self, queue: &Receiver<Option<Ticket>>, latest: &Arc<AtomicU64>) {
        while let Some(ticket) = queue.recv().ok().and_then(|first| queue.try_iter().last().unwrap_or(first)) {
            let (mut record, latest, own) = (Record::new(), latest.clone(), ticket.number);
            abandon::when(move || latest.load(Ordering::Relaxed) != own);
            let engine = guarded(|| {
                let sketch;
                (sketch, record) = self.loader.load(&ticket.request, ShaderTarget::of(self.context.gpu().info()));
                let sketch = sketch.and_then(|sketch| self.audition(&ticket, &sketch).map(|()| sketch))?;
                Engine::new(&self.context, Arc::new(sketch), ticket.size)
            });
            if self.session.send(Input::Built(Box::new(Built { ticket, engine, record }))).is_err() {
                return;
            }
        }
    }

    fn audition(&mut self, Ticket { request, size, params, .. }: &Ticket, sketch: &Sketch) -> Result<()> {
        let (gpu, moment) = (self.context.gpu(), Moment { params: sketch.params(params), ..Moment::default() });
        // A software driver compiles at the first draw, which would stall the session. It caches what the child compiles.
        let slow = gpu.info().software.then(|| sketch.heavy_code().chain(sketch.huge_launches(&moment, *size)));
        let doubts = sketch
            .unusual_code()
            .chain(slow.into_iter().flatten())
            .filter(|(_, fingerprint)| !self.heard.contains(fingerprint));
        let (mut passes, fingerprints): (Vec<usize>, Vec<u64>) = doubts.unzip();
        passes.sort_unstable();
        passes.dedup();
        let (params, deadline) = (&moment.params, AUDITION_DEADLINE);
        let finished = Audition { gpu, request, sketch, params, window: *size, passes, deadline }.hold(|news| {
            // The save that mends it may be of a file that the running sketch does not read.
            for event in [Event::Files(sketch.record.clone()), Event::Note(format!("{news}; the next save ends that"))]
            {
                let _ = self.session.send(Input::Tell(event));
            }
        })?;
        self.heard.extend(fingerprints.into_iter().filter(|_| finished));
        Ok(())
    }
}
