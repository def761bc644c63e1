//! What each update does: which samples, at what rate, and when a fit has converged.

use super::{Network, hash};
use crate::plan::Training;

const WARM_UP: f32 = 10.0;
/// The age at which the rate has halved.
const HALF_RATE_AGE: f32 = 2000.0;
/// A fit winds down when this many updates have not brought the held-out loss below `IMPROVEMENT` times its best.
const PATIENCE: u64 = 2000;
const IMPROVEMENT: f32 = 0.95;
/// The age that weights from a file are given.
const RESUMED_AGE: u64 = 8000;

/// Everything that one update needs from the host. The kernels take it as push constants.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Update {
    pub key: u32,
    /// Entry `i` of the batch comes from slice `(first_slice + i * slice_step) % slices`.
    pub first_slice: u32,
    pub slice_step: u32,
    pub slices: u32,
    pub rate: f32,
    /// Counts from 1 since Adam's history was cleared.
    pub count: f32,
    pub betas: [f32; 2],
    /// What undoes the moments' bias towards zero.
    pub corrections: [f32; 2],
    /// How far the averaged weights move towards the new ones.
    pub averaging: f32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    /// Updates since the reset.
    pub step: u64,
    /// Updates since the teacher last changed.
    age: u64,
    /// Updates that Adam remembers.
    history: u64,
    /// The steps between which the rate falls to zero.
    wind_down: Option<(u64, u64)>,
    /// The age and held-out loss at the last improvement.
    best: Option<(u64, f32)>,
    settling: bool,
    pub converged: bool,
}

impl Progress {
    /// For weights from a file, which are already good and must be moved gently.
    pub fn resumed(step: u64) -> Self {
        Self { step, age: RESUMED_AGE, ..Self::default() }
    }

    /// The teacher has changed, so learn quickly again.
    pub fn wake(&mut self) {
        let wind_down = self.wind_down.filter(|_| !self.settling);
        *self = Self { step: self.step, age: self.age.min(200), history: self.history, wind_down, ..Self::default() };
    }

    /// Goes on after convergence, at the rate that the fit's age gives.
    pub fn resume(&mut self) {
        (self.converged, self.best) = (false, None);
    }

    /// Exactly `count` more updates will follow, or with `None`, any number.
    pub fn plan(&mut self, count: Option<u64>) {
        self.wind_down = count.map(|count| (self.step + count / 2, self.step + count));
        self.settling = false;
    }

    /// Takes note of a held-out loss, in a run with no last step.
    pub fn observe(&mut self, training: &Training, held_out: f32) {
        match self.best {
            _ if training.is_classic() || self.wind_down.is_some() || self.converged => {}
            Some((age, best)) if held_out >= IMPROVEMENT * best => {
                if self.age - age >= PATIENCE {
                    (self.wind_down, self.settling) = (Some((self.step, self.step + self.age / 4)), true);
                }
            }
            _ => self.best = Some((self.age, held_out)),
        }
    }

    /// The next update, drawn from the first `slices` slices.
    pub fn advance(&mut self, training: &Training, slices: u32) -> Update {
        let key = hash(hash(training.seed ^ 0x9e37_79b9).wrapping_add(self.step as u32));
        let left = self.wind_down.map_or(1.0, |(start, end)| (end - self.step) as f32 / (end - start).max(1) as f32);
        let (turn, age) = ((self.step / 8 % u64::from(slices)) as u32, self.age as f32 + 1.0);
        (self.step, self.age, self.history) = (self.step + 1, self.age + 1, self.history + 1);
        if self.wind_down.is_some_and(|(_, end)| self.step >= end) {
            (self.wind_down, self.converged, self.settling) = (None, self.converged || self.settling, false);
        }
        let count = self.history as f32;
        let update = |first_slice, slice_step, rate, betas: [f32; 2], averaging| {
            let corrections = betas.map(|beta| (1.0 / (1.0 - f64::from(beta).powf(count.into()))) as f32);
            Update { key, first_slice, slice_step, slices, rate, count, betas, corrections, averaging }
        };
        if training.is_classic() {
            return update(turn, 0, training.rate, [0.9, 0.999], 1.0);
        }
        let rate = training.rate * (count / WARM_UP).min(1.0) / (1.0 + age / HALF_RATE_AGE) * left.min(1.0);
        update(key % slices, 1, rate, [0.8, 0.95], 1.0 / (1.0 + 0.05 * (age - 1.0)))
    }
}

/// All that training needs to go on, in any back end.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub weights: Vec<f32>,
    pub moments: [Vec<f32>; 2],
    /// The running average of the weights, which is what is shown and saved.
    pub average: Vec<f32>,
}

impl Checkpoint {
    pub fn from_weights(weights: Vec<f32>) -> Self {
        Self { moments: [vec![0.0; weights.len()], vec![0.0; weights.len()]], average: weights.clone(), weights }
    }

    pub fn seeded(network: &Network, training: &Training) -> Self {
        Self::from_weights(network.seeded_weights(training))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Architecture, Choices, Recipe};

    fn training(recipe: Recipe) -> Training {
        Choices::of(recipe).training(&Architecture::classic())
    }

    #[test]
    fn classic_stays_on_a_slice_for_eight_updates_at_one_rate() {
        let mut progress = Progress::default();
        progress.plan(Some(120));
        for step in 0..120 {
            let update = progress.advance(&training(Recipe::Classic), 13);
            assert_eq!((update.first_slice, update.slice_step, update.rate), (step / 8 % 13, 0, 0.001));
        }
    }

    #[test]
    fn a_live_fit_settles_on_a_plateau_and_wakes_quickly() {
        let (training, mut progress) = (training(Recipe::Standard), Progress::default());
        let mut rate = 1.0;
        while !progress.converged {
            rate = progress.advance(&training, 25).rate;
            progress.observe(&training, 0.01);
            assert!(progress.step <= 10_000);
        }
        assert!(rate < training.rate / 500.0);
        progress.wake();
        assert!(!progress.converged && progress.advance(&training, 25).rate > 0.8 * training.rate);
    }

    #[test]
    fn a_fit_that_still_improves_goes_on() {
        let (training, mut progress) = (training(Recipe::Standard), Progress::default());
        for step in 1..30_000 {
            progress.advance(&training, 25);
            progress.observe(&training, 1.0 / step as f32);
        }
        assert!(!progress.converged);
    }
}
