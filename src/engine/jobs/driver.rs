//! Drives a `TrainingLoop` through a count, wherever its samples and weights are.

use std::ops::ControlFlow;
use std::time::Instant;

use crate::diagnostic::Result;
use crate::engine::training::TrainingLoop;

/// Drivers compile a kernel when it first runs, which is not training. The second count tells how many updates fit a round.
const WARM_UP_COUNTS: [u64; 2] = [1, 4];

pub trait Job {
    fn state(&self) -> &TrainingLoop;

    fn state_mut(&mut self) -> &mut TrainingLoop;

    /// Goes back to the first weights.
    fn reset(&mut self) -> Result<()>;

    fn start_count(&mut self, count: u64);

    /// Starts some updates. It may return before they are done.
    fn round(&mut self) -> Result<()>;

    /// Waits for all updates, and takes in their losses.
    fn drain(&mut self) -> Result<()>;

    /// The seconds since the last reset that went to scoring on the host, which is not training.
    fn scoring_seconds(&self) -> f64 {
        0.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    WarmUp,
    Training,
}

/// How long a job trains: until either is reached.
#[derive(Clone, Copy, Debug)]
pub struct Length {
    pub steps: u64,
    pub seconds: Option<f64>,
}

/// Trains for `length`, or less if the fit diverges or `on_round` breaks off. Gives the seconds that it took.
pub fn train(
    job: &mut dyn Job,
    length: Length,
    mut on_round: impl FnMut(Phase, &TrainingLoop) -> ControlFlow<()>,
) -> Result<f64> {
    for count in WARM_UP_COUNTS {
        if run_count(job, Length { steps: count, seconds: None }, |state| on_round(Phase::WarmUp, state))?.is_break() {
            return job.reset().map(|()| 0.0);
        }
        if job.state().is_diverged() {
            return Ok(0.0);
        }
    }
    job.reset()?;
    let began = Instant::now();
    // The caller sees from the job's state how far it came.
    let _ = run_count(job, length, |state| on_round(Phase::Training, state))?;
    Ok(began.elapsed().as_secs_f64() - job.scoring_seconds())
}

fn run_count(
    job: &mut dyn Job,
    length: Length,
    mut on_round: impl FnMut(&TrainingLoop) -> ControlFlow<()>,
) -> Result<ControlFlow<()>> {
    let began = Instant::now();
    let first = job.state().step();
    job.start_count(length.steps);
    let mut flow = ControlFlow::Continue(());
    while flow.is_continue() && job.state().count_left() > 0 {
        job.round()?;
        let done = job.state().step() - first;
        // The rate falls to zero at the count's end, so that is moved to where the time will run out.
        if let Some(seconds) = length.seconds.filter(|_| done > 0 && job.state().count_left() > 0) {
            let spent = began.elapsed().as_secs_f64();
            let left = (done as f64 * (seconds - spent) / spent) as u64;
            job.state_mut().change_count(left.clamp(1, length.steps - done));
        }
        flow = on_round(job.state());
    }
    job.drain()?;
    Ok(flow)
}
