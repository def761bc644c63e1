//! Times on the device's own clock.

/// What a pair of timestamps measures. The numbers are the indices of passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    Pass(usize),
    /// The replay of a learner's teacher, for a slice of samples.
    Teacher(usize),
    /// The picking of a learner's samples.
    Sampling(usize),
    /// A learner's updates.
    Training(usize),
    /// A search for NaN.
    Scan,
    /// Work that is submitted by itself, only to be timed.
    Benchmark,
}

/// The seconds that each span of one submission took, in order. It is empty on a device with no timestamps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timings(pub Vec<(Span, f64)>);

impl Timings {
    /// The seconds of all spans that `counts` accepts.
    pub fn total(&self, counts: impl Fn(Span) -> bool) -> f64 {
        self.0.iter().filter(|(span, _)| counts(*span)).map(|(_, seconds)| seconds).sum()
    }

    /// `None` where that span was not timed, or the clock stood still for it.
    pub fn of(&self, wanted: Span) -> Option<f64> {
        Some(self.total(|span| span == wanted)).filter(|&seconds| seconds > 0.0)
    }

    /// Whether both timestamps of that span are the same. Before macOS 15, MoltenVK can give that for any amount of work.
    pub fn stood_still(&self, wanted: Span) -> bool {
        self.0.contains(&(wanted, 0.0))
    }
}
