//! Cancels a load that nobody waits for any more.
//! Cancellation is thread-local, so that any step of a load can check it without passing a token.

use std::cell::RefCell;

thread_local! {
    static CONDITION: RefCell<Box<dyn Fn() -> bool>> = RefCell::new(Box::new(|| false));
}

/// From now on, this thread's work is cancelled as soon as `condition` holds.
pub fn when(condition: impl Fn() -> bool + 'static) {
    CONDITION.set(Box::new(condition));
}

pub fn is_requested() -> bool {
    CONDITION.with_borrow(|condition| condition())
}
