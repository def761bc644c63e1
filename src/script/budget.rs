//! Stops a script that runs too long, nests too deep or takes too much memory.

use std::cell::Cell;
use std::time::{Duration, Instant};

use rhai::{Dynamic, Engine};

use super::allocator::HELD_BYTES;
use crate::cancel;

/// The stack that a thread needs to run scripts, and to drop the deepest list that one can build. Only what is used costs memory.
pub const STACK_BYTES: usize = 1 << 30;
/// Printing or comparing a list goes down the stack as far as the list nests, with no count of calls.
const CALL_STACK_BYTES: usize = 64 << 20;
pub const MEMORY_BYTES: usize = 512 << 20;
/// The most time that decoding assets may add to a load's time limit.
const MAX_DECODING_TIME: Duration = Duration::from_secs(300);
/// Operations between two checks of the clock. It is small, because one operation may copy hundreds of megabytes.
const CLOCK_INTERVAL: u64 = 16;

#[derive(Clone, Copy)]
pub struct Budget {
    operations: u64,
    seconds: u64,
}

pub const LOAD: Budget = Budget { operations: 20_000_000, seconds: 20 };
pub const CALLBACK: Budget = Budget { operations: 5_000_000, seconds: 2 };

#[derive(Clone, Copy)]
struct Run {
    budget: Budget,
    began: Instant,
    /// Time spent decoding assets, which does not count against the budget.
    excluded: Duration,
    stack: usize,
}

thread_local! {
    static OPERATIONS: Cell<u64> = const { Cell::new(0) };
    static RUNNING: Cell<Option<Run>> = const { Cell::new(None) };
}

fn stack_position() -> usize {
    let mark = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&mark)).addr()
}

/// Gives the script that this thread runs next a fresh budget.
pub fn start(budget: Budget) {
    HELD_BYTES.set(0);
    OPERATIONS.set(0);
    RUNNING.set(Some(Run { budget, began: Instant::now(), excluded: Duration::ZERO, stack: stack_position() }));
}

/// The bytes that the script has allocated and not freed since it started.
pub fn held_bytes() -> isize {
    HELD_BYTES.get()
}

/// Runs `work`, and also gives the bytes that it left allocated.
pub fn measure_memory<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let before = HELD_BYTES.get();
    let result = work();
    (result, (HELD_BYTES.get() - before).max(0) as usize)
}

/// Like `measure_memory`, but does not charge the bytes to the script.
pub fn uncharged<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let before = HELD_BYTES.get();
    let measured = measure_memory(work);
    HELD_BYTES.set(before);
    measured
}

/// Keeps `time` from counting against the script's budget.
pub fn exclude_time(time: Duration) {
    RUNNING.set(RUNNING.get().map(|run| Run { excluded: (run.excluded + time).min(MAX_DECODING_TIME), ..run }));
}

/// Refuses `count` things of `each` bytes before they are made.
pub fn check_allocation(count: usize, each: usize) -> Result<(), String> {
    if count.saturating_mul(each) > MEMORY_BYTES {
        return Err(format!("the script took more than {} MiB of memory", MEMORY_BYTES >> 20));
    }
    Ok(())
}

pub fn check_memory() -> Result<(), String> {
    check_allocation(held_bytes().max(0) as usize, 1)
}

pub fn check_time() -> Result<(), String> {
    match RUNNING.get() {
        Some(Run { budget, began, excluded, .. })
            if began.elapsed() > Duration::from_secs(budget.seconds) + excluded =>
        {
            Err(format!("the script ran for more than {} s; is this loop endless?", budget.seconds))
        }
        _ if cancel::is_requested() => Err("the script was stopped for a later load".into()),
        _ => Ok(()),
    }
}

fn count_operation() -> Result<(), String> {
    let Some(Run { budget, stack, .. }) = RUNNING.get() else { return Ok(()) };
    let operations = OPERATIONS.get() + 1;
    OPERATIONS.set(operations);
    check_memory()?;
    if operations > budget.operations {
        return Err(format!("the script ran for more than {} operations; is this loop endless?", budget.operations));
    }
    if stack.abs_diff(stack_position()) > CALL_STACK_BYTES {
        return Err("lists and maps nest too deeply".into());
    }
    if operations.is_multiple_of(CLOCK_INTERVAL) { check_time() } else { Ok(()) }
}

pub fn install(engine: &mut Engine) {
    // Set outright, because Rhai's defaults differ between debug and release builds.
    engine.set_max_call_levels(128).set_max_expr_depths(256, 256).set_max_modules(1024);
    engine.on_progress(|_| count_operation().err().map(Dynamic::from));
    engine.disable_symbol("eval");
}
