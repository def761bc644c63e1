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

/// What the thread shares with its owner. Both maps are keyed by a request's cache file.
#[derive(Default)]
struct Shared {
    /// The choices made in this process. They are kept here too, because the cache on disk may lack them.
    chosen: Mutex<HashMap<String, Tuned>>,
    /// A search continues while any `Pending` holds its token, so it survives a reload that keeps the network.
    tokens: Mutex<HashMap<String, Weak<()>>>,
    closing: AtomicBool,
}

pub struct Autotuner {
    context: KernelContext,
    shared: Arc<Shared>,
    /// Started by the first request.
    worker: Mutex<Option<(Sender<Job>, JoinHandle<()>)>>,
}

/// The future result of `Autotuner::start`, with its warnings. Dropping the last one for a request cancels the search.
pub struct Pending<T> {
    result: Receiver<Result<(T, Vec<Diagnostic>)>>,
    _token: Arc<()>,
}

impl<T> Pending<T> {
    pub fn recv_timeout(&self, timeout: Duration) -> Option<Result<(T, Vec<Diagnostic>)>> {
        match self.result.recv_timeout(timeout) {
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

    pub fn cached(&self, request: &Request) -> Option<Tuned> {
        let device = self.context.gpu.info();
        lock(&self.shared.chosen).get(&request.cache_file(device)).copied().or_else(|| request.cached(device))
    }

    /// Autotunes unless that has been done, and then calls `build` with the choice.
    pub fn start<T: Send + 'static>(
        &self,
        request: Request,
        build: impl FnOnce(&KernelContext, Tuned) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let name = request.cache_file(self.context.gpu.info());
        let token = self.token_for(&name);
        let weak_token = Arc::downgrade(&token);
        let (sender, result) = channel();
        let shared = self.shared.clone();
        let context = self.context.clone();
        self.send(Box::new(move |own_context| {
            let stopped = || weak_token.strong_count() == 0 || shared.closing.load(Ordering::Relaxed);
            let known = lock(&shared.chosen).get(&name).map(|&tuned| Ok((tuned, Vec::new())));
            let Some(found) = known.or_else(|| request.tune(own_context, &stopped).transpose()) else { return };
            if let Ok((tuned, _)) = &found {
                lock(&shared.chosen).insert(name, *tuned);
            }
            // This uses the session's compiler, so that the next load finds these kernels compiled.
            let built = found.and_then(|(tuned, warnings)| Ok((build(&context, tuned)?, warnings)));
            let _ = sender.send(built);
        }));
        Pending { result, _token: token }
    }

    fn token_for(&self, name: &str) -> Arc<()> {
        let mut tokens = lock(&self.shared.tokens);
        tokens.retain(|_, token| token.strong_count() > 0);
        let token = tokens.get(name).and_then(Weak::upgrade).unwrap_or_default();
        tokens.insert(name.into(), Arc::downgrade(&token));
        token
    }

    /// A job that cannot be sent is dropped, which its `Pending` reports.
    fn send(&self, job: Job) {
        let mut worker = lock(&self.worker);
        if worker.is_none() {
            let (sender, jobs) = channel::<Job>();
            let gpu = self.context.gpu.clone();
            let thread = std::thread::Builder::new().name("autotuner".into()).spawn(move || {
                // The thread has its own compiler, so that no save waits behind a search.
                let context = KernelContext { gpu, compiler: Compiler::start() };
                for job in jobs {
                    job(&context);
                }
            });
            *worker = thread.ok().map(|thread| (sender, thread));
        }
        if let Some((sender, _)) = worker.as_ref() {
            let _ = sender.send(job);
        }
    }
}

impl Drop for Autotuner {
    /// Joins the thread, because a program that exits while a thread is inside the driver can crash.
    fn drop(&mut self) {
        self.shared.closing.store(true, Ordering::Relaxed);
        if let Some((sender, thread)) = lock(&self.worker).take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
