//! Autotuning on a thread of its own, while the sketch runs on the kernels that it has.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use super::{Request, Tuned};
use crate::diagnostic::{Diagnostic, Result};
use crate::files::lock;
use crate::kernel::KernelContext;
use crate::shader::Compiler;

type Job = Box<dyn FnOnce(&KernelContext) + Send>;

/// What the thread shares with its owner. Requests are known by the name of their file.
#[derive(Default)]
struct Shared {
    /// This run's choices, which the cache on disk may not have taken.
    chosen: Mutex<HashMap<String, Tuned>>,
    /// A search goes on for as long as anybody waits for it, and so through reloads that keep the network.
    wanted: Mutex<HashMap<String, Weak<()>>>,
    closing: AtomicBool,
}

pub struct Autotuner {
    context: KernelContext,
    shared: Arc<Shared>,
    /// Started by the first request.
    worker: Mutex<Option<(Sender<Job>, JoinHandle<()>)>>,
}

/// What is being built from a choice, and the warnings that came up on the way. Dropping it gives that up.
pub struct Pending<T> {
    result: Receiver<Result<(T, Vec<Diagnostic>)>>,
    _interest: Arc<()>,
}

impl<T> Pending<T> {
    pub fn take_within(&self, patience: Duration) -> Option<Result<(T, Vec<Diagnostic>)>> {
        match self.result.recv_timeout(patience) {
            Ok(result) => Some(result),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Err(Diagnostic::error("its thread has ended"))),
        }
    }
}

impl Autotuner {
    pub fn new(context: KernelContext) -> Self {
        Self { context, shared: Arc::default(), worker: Mutex::default() }
    }

    pub fn remembered(&self, request: &Request) -> Option<Tuned> {
        let device = self.context.gpu.info();
        lock(&self.shared.chosen).get(&request.file(device)).copied().or_else(|| request.remembered(device))
    }

    /// Autotunes unless that has been done, and then calls `build` with the choice.
    pub fn start<T: Send + 'static>(
        &self,
        request: Request,
        build: impl FnOnce(&KernelContext, Tuned) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let name = request.file(self.context.gpu.info());
        let interest = self.interest_in(&name);
        let wanted = Arc::downgrade(&interest);
        let (sender, result) = channel();
        let (shared, context) = (self.shared.clone(), self.context.clone());
        self.send(Box::new(move |own_context| {
            let stopped = || wanted.strong_count() == 0 || shared.closing.load(Ordering::Relaxed);
            let known = lock(&shared.chosen).get(&name).map(|&tuned| Ok((tuned, Vec::new())));
            let Some(found) = known.or_else(|| request.tune(own_context, &stopped).transpose()) else { return };
            lock(&shared.chosen).extend(found.as_ref().ok().map(|(tuned, _)| (name, *tuned)));
            // With the session's compiler, so that the next load finds these kernels compiled.
            let _ = sender.send(found.and_then(|(tuned, warnings)| Ok((build(&context, tuned)?, warnings))));
        }));
        Pending { result, _interest: interest }
    }

    fn interest_in(&self, name: &str) -> Arc<()> {
        let mut wanted = lock(&self.shared.wanted);
        wanted.retain(|_, interest| interest.strong_count() > 0);
        let interest = wanted.get(name).and_then(Weak::upgrade).unwrap_or_default();
        wanted.insert(name.into(), Arc::downgrade(&interest));
        interest
    }

    /// A job that cannot be sent is dropped, which its `Pending` reports.
    fn send(&self, job: Job) {
        let mut worker = lock(&self.worker);
        if worker.is_none() {
            let (sender, jobs) = channel::<Job>();
            let gpu = self.context.gpu.clone();
            let thread = std::thread::Builder::new().name("autotuner".into()).spawn(move || {
                // A compiler of its own, so that no save waits behind a search.
                let context = KernelContext { gpu, compiler: Compiler::start() };
                jobs.into_iter().for_each(|job| job(&context));
            });
            *worker = thread.ok().map(|thread| (sender, thread));
        }
        let _ = worker.as_ref().map(|(sender, _)| sender.send(job));
    }
}

impl Drop for Autotuner {
    /// Waits, because a program that exits while a thread is inside the driver can crash.
    fn drop(&mut self) {
        self.shared.closing.store(true, Ordering::Relaxed);
        if let Some((sender, thread)) = lock(&self.worker).take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
