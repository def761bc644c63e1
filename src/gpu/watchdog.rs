//! Keeps submissions short, since Windows resets a GPU that spends 2 s on one, and other systems do so a little later.
//!
//! Each pipeline is charged the whole time of the last list that launched it. That can only be too much, so the bound
//! needs no timestamps, and a list that was short enough is not cut at all.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Work is counted in workgroups. Elsewhere, this many pixels, rays or samples count as one.
pub const ITEMS_PER_GROUP: u64 = 64;
/// What a submission takes of pipelines that have never run: a quarter of a full HD picture.
const UNMEASURED_GROUPS: u64 = 8192;

/// How many workgroups of one pipeline fit a submission. It is 0 until the pipeline has run.
#[derive(Default)]
pub struct Allowance(AtomicU64);

impl Allowance {
    fn measured(&self) -> Option<u64> {
        Some(self.0.load(Ordering::Relaxed)).filter(|&groups| groups > 0)
    }

    pub fn groups(&self) -> u64 {
        self.measured().unwrap_or(UNMEASURED_GROUPS)
    }
}

struct Entry {
    allowance: Arc<Allowance>,
    in_list: u64,
    in_submission: u64,
}

/// The workgroups that one list of commands launches.
#[derive(Default)]
pub struct Workload {
    entries: Vec<Entry>,
    /// Those of the present submission whose pipelines have never run. They share one allowance.
    unmeasured: u64,
}

impl Workload {
    /// Counts a launch. Gives whether it must begin a new submission.
    pub fn add(&mut self, allowance: &Arc<Allowance>, groups: u64) -> bool {
        let known = self.entries.iter().rposition(|entry| Arc::ptr_eq(&entry.allowance, allowance));
        let index = known.unwrap_or_else(|| {
            self.entries.push(Entry { allowance: allowance.clone(), in_list: 0, in_submission: 0 });
            self.entries.len() - 1
        });
        let measured = allowance.measured();
        let spent = if measured.is_some() { self.entries[index].in_submission } else { self.unmeasured };
        let is_over = spent + groups > measured.unwrap_or(UNMEASURED_GROUPS);
        let must_cut = is_over && self.entries.iter().any(|entry| entry.in_submission > 0);
        if must_cut {
            self.entries.iter_mut().for_each(|entry| entry.in_submission = 0);
            self.unmeasured = 0;
        }
        self.entries[index].in_list += groups;
        self.entries[index].in_submission += groups;
        if measured.is_none() {
            self.unmeasured += groups;
        }
        must_cut
    }

    /// Takes in that the whole list took `submissions` times as long as one submission may.
    pub fn settle(&self, submissions: f64) {
        for entry in self.entries.iter().filter(|entry| entry.in_list > 0) {
            let groups = (entry.in_list as f64 / submissions) as u64;
            entry.allowance.0.store(groups.max(1), Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Launches each of `pipelines` in turn, `rounds` times. Gives the list and its number of cuts.
    fn launch(pipelines: &[Arc<Allowance>], rounds: usize, groups: u64) -> (Workload, usize) {
        let mut workload = Workload::default();
        let launches = pipelines.iter().cycle().take(rounds * pipelines.len());
        let cuts = launches.filter(|pipeline| workload.add(pipeline, groups)).count();
        (workload, cuts)
    }

    #[test]
    fn a_list_is_cut_as_often_as_its_last_run_asks_for() {
        let pipelines = [Arc::default(), Arc::default()];
        let (first, cuts) = launch(&pipelines, 1000, 4096);
        assert_eq!(cuts, 999);
        first.settle(0.5);
        assert_eq!(launch(&pipelines, 2000, 4096).1, 0);
        assert_eq!(launch(&pipelines, 2001, 4096).1, 1);
        first.settle(10.0);
        assert_eq!(launch(&pipelines, 1000, 4096).1, 9);
    }

    #[test]
    fn a_launch_that_is_too_long_by_itself_gets_a_submission_of_its_own() {
        let pipelines = [Arc::default(), Arc::default(), Arc::default()];
        launch(&pipelines, 1, 1).0.settle(100.0);
        assert_eq!(launch(&pipelines, 1, 50).1, 2);
    }
}
