//! Stops a script that runs too long, nests too deep or takes too much memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::{Duration, Instant};

use rhai::{Array, Dynamic, Engine, EvalAltResult, ImmutableString};

/// The stack that a thread needs to run scripts, and to drop the deepest list that one can build. Only what is used costs memory.
pub const STACK_BYTES: usize = 1 << 30;
const MEMORY_BYTES: isize = 512 << 20;

#[derive(Clone, Copy)]
pub struct Budget {
    operations: u64,
    seconds: u64,
}

pub const LOAD: Budget = Budget { operations: 20_000_000, seconds: 20 };
pub const CALLBACK: Budget = Budget { operations: 5_000_000, seconds: 2 };

thread_local! {
    static HELD_BYTES: Cell<isize> = const { Cell::new(0) };
    static OPERATIONS: Cell<u64> = const { Cell::new(0) };
    static RUNNING: Cell<Option<(Budget, Instant)>> = const { Cell::new(None) };
}

/// Counts each thread's memory. Rhai's own size limits walk a whole array on every `push`, which is quadratic.
struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn count(bytes: isize) {
    HELD_BYTES.set(HELD_BYTES.get().wrapping_add(bytes));
}

#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
// SAFETY: every call goes to the system's allocator unchanged, and counting neither allocates nor panics.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.realloc(pointer, layout, size) }
    }
}

/// Gives the script that this thread runs next a fresh budget.
pub fn start(budget: Budget) {
    HELD_BYTES.set(0);
    OPERATIONS.set(0);
    RUNNING.set(Some((budget, Instant::now())));
}

/// Runs `work` without charging the script for it: images and meshes have limits of their own.
pub fn uncharged<T>(work: impl FnOnce() -> T) -> T {
    let (held, began) = (HELD_BYTES.get(), Instant::now());
    let result = work();
    HELD_BYTES.set(held);
    RUNNING.set(RUNNING.get().map(|(budget, start)| (budget, start + began.elapsed())));
    result
}

fn too_much_memory() -> String {
    format!("the script took more than {} MiB of memory", MEMORY_BYTES >> 20)
}

fn overdrawn() -> Option<String> {
    let (budget, began) = RUNNING.get()?;
    let operations = OPERATIONS.get() + 1;
    OPERATIONS.set(operations);
    if HELD_BYTES.get() > MEMORY_BYTES {
        Some(too_much_memory())
    } else if operations > budget.operations {
        Some(format!("the script ran for more than {} operations; is this loop endless?", budget.operations))
    } else if operations.is_multiple_of(64) && began.elapsed() > Duration::from_secs(budget.seconds) {
        Some(format!("the script ran for more than {} s; is this loop endless?", budget.seconds))
    } else {
        (operations.is_multiple_of(64) && crate::abandon::is_due()).then(|| "a later load has begun".into())
    }
}

type Outcome<T> = Result<T, Box<EvalAltResult>>;

fn afford(count: i64, each: usize) -> Outcome<usize> {
    let bytes = (count.max(0) as usize).saturating_mul(each);
    if bytes > MEMORY_BYTES as usize { Err(too_much_memory().into()) } else { Ok(count.max(0) as usize) }
}

pub fn install(engine: &mut Engine) {
    // Set outright, because Rhai's defaults differ between debug and release builds.
    engine.set_max_call_levels(128).set_max_expr_depths(256, 256).set_max_modules(1024);
    engine.on_progress(|_| overdrawn().map(Dynamic::from));
    engine.disable_symbol("eval");
    // These built-ins could take any amount of time or memory within one operation.
    for name in ["sleep", "blob"] {
        let refuse = move || -> Outcome<()> { Err(format!("a sketch cannot use `{name}`").into()) };
        engine.register_fn(name, move |_: i64| refuse()).register_fn(name, move |_: f64| refuse());
        engine.register_fn(name, refuse).register_fn(name, move |_: i64, _: i64| refuse());
    }
    engine.register_fn("pad", |array: &mut Array, len: i64, item: Dynamic| -> Outcome<()> {
        let before = HELD_BYTES.get();
        let copy = item.clone();
        let each = size_of::<Dynamic>() + (HELD_BYTES.get() - before).max(0) as usize;
        array.resize(afford(len, each)?.max(array.len()), copy);
        Ok(())
    });
    let pad_text = |text: &mut ImmutableString, len: i64, filler: &str| -> Outcome<()> {
        let missing = afford(len, 4)?.saturating_sub(text.chars().count());
        *text += filler.chars().cycle().take(missing).collect::<String>();
        Ok(())
    };
    engine.register_fn("pad", pad_text);
    engine.register_fn("pad", move |text: &mut ImmutableString, len: i64, c: char| pad_text(text, len, &c.to_string()));
    let replace = |text: &mut ImmutableString, from: &str, to: &str| -> Outcome<()> {
        afford(text.matches(from).count() as i64, to.len())?;
        *text = text.replace(from, to).into();
        Ok(())
    };
    engine.register_fn("replace", replace);
    engine
        .register_fn("replace", move |text: &mut ImmutableString, c: char, to: &str| replace(text, &c.to_string(), to));
}
