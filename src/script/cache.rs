//! The least-recently-used cache behind `cached`.

use std::collections::VecDeque;

use rhai::Dynamic;

use super::budget;

/// This is enough for a call whose arguments differ in each slice of a learner.
const MAX_ENTRIES: usize = 256;

/// The most recently used result is last.
#[derive(Default)]
pub struct Cache(VecDeque<Entry>);

struct Entry {
    key: u64,
    result: Dynamic,
    bytes: usize,
}

impl Cache {
    /// Removes and returns the result for `key`.
    pub fn take(&mut self, key: u64) -> Option<Dynamic> {
        let at = self.0.iter().rposition(|entry| entry.key == key)?;
        self.0.remove(at).map(|entry| entry.result)
    }

    pub fn add(&mut self, key: u64, result: &Dynamic) {
        let (result, bytes) = budget::measure_memory(|| result.clone());
        let mut total = bytes + self.0.iter().map(|entry| entry.bytes).sum::<usize>();
        while (self.0.len() >= MAX_ENTRIES || total > budget::MEMORY_BYTES)
            && let Some(oldest) = self.0.pop_front()
        {
            total -= oldest.bytes;
        }
        self.0.push_back(Entry { key, result, bytes });
    }
}
