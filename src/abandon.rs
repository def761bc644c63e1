//! Lets a load stop early once nobody waits for it. The test is the thread's, since any step of a load can be the slow one.

use std::cell::RefCell;

thread_local! {
    static IS_DUE: RefCell<Box<dyn Fn() -> bool>> = RefCell::new(Box::new(|| false));
}

/// From now on, this thread's work may stop as soon as `is_due` holds.
pub fn when(is_due: impl Fn() -> bool + 'static) {
    IS_DUE.set(Box::new(is_due));
}

pub fn is_due() -> bool {
    IS_DUE.with_borrow(|is_due| is_due())
}
