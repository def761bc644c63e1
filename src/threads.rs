//! Threads with room to run scripts. A panic becomes an error, so that it reaches the user after the terminal is restored.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::JoinHandle;

use crate::diagnostic::{Diagnostic, Result};
use crate::script::STACK_BYTES;

thread_local! {
    static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// From now on a panic prints nothing, and `guarded` has its message.
pub fn keep_panics_quiet() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        LAST_PANIC.set(format!("{} (at {place})", panic.payload_as_str().unwrap_or("a panic")));
    }));
}

pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Diagnostic::error(format!("a bug in Pupil: {}", LAST_PANIC.take()))))
}

pub struct Thread<T>(JoinHandle<Result<T>>);

impl<T: Send + 'static> Thread<T> {
    pub fn spawn(name: &str, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<Self> {
        let spawned = builder(name).spawn(|| guarded(work));
        spawned.map(Self).map_err(|why| Diagnostic::error(format!("cannot start a thread: {why}")))
    }

    pub fn join(self) -> Result<T> {
        self.0.join().unwrap_or_else(no_result)
    }
}

/// Runs `beside` on a thread of its own while `here` runs. Where both fail, the error is that of `beside`.
pub fn both<A: Send, B>(
    name: &str,
    beside: impl Fn() -> Result<A> + Sync,
    here: impl FnOnce() -> Result<B>,
) -> Result<(A, B)> {
    std::thread::scope(|scope| {
        let thread = builder(name).spawn_scoped(scope, || guarded(&beside));
        let own = here();
        let other = match thread {
            Ok(thread) => thread.join().unwrap_or_else(no_result),
            Err(_) => beside(),
        };
        Ok((other?, own?))
    })
}

fn builder(name: &str) -> std::thread::Builder {
    std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES)
}

fn no_result<T>(_: Box<dyn std::any::Any + Send>) -> Result<T> {
    Err(Diagnostic::error("a thread ended without a result"))
}
