//! What each update does: which samples, at what rate, and when a fit has converged.

use super::Model;
use crate::plan::Training;
use crate::samples::{Draw, below, hash};

const WARM_UP: f32 = 10.0;
/// The age at which the rate has halved.
const HALF_RATE_AGE: f32 = 2000.0;
/// A fit winds down when this many updates have not brought the held-out loss below `IMPROVEMENT` times its best.
const PATIENCE: u64 = 2000;
const IMPROVEMENT: f32 = 0.95;
/// How many updates `classic` stays on a slice.
const CLASSIC_DWELL: u32 = 8;
/// The age that weights from a file are given.
const RESUMED_AGE: u64 = 8000;

/// Updates that follow one another. It is all that the device needs to work out each of them, and the kernels take it
/// as push constants.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Run {
    pub count: u32,
    pub batch: u32,
    key: u32,
    /// The step number of the first update.
    step: u32,
    slices: u32,
    /// How many updates stay on one slice, or 0 where each batch mixes all slices.
    dwell: u32,
    /// How far the first update is into the cycle through the slices.
    turn: u32,
    /// The peak learning rate. It is reached after `warm_up` updates, and divided by 1 + age × `decay`.
    pub rate: f32,
    warm_up: f32,
    decay: f32,
    /// `Progress::age` and `Progress::history` at the first update.
    age: f32,
    history: f32,
    /// The updates until the rate is zero, and over how many it falls.
    left: f32,
    span: f32,
    /// The average of the weights reaches back over about this share of the fit's age.
    memory: f32,
    betas: [f32; 2],
    /// These are computed on the host, because a GPU's logarithm is imprecise near 1.
    log2_betas: [f32; 2],
}

/// One update of a `Run`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Update {
    pub draw: Draw,
    pub rate: f32,
    pub betas: [f32; 2],
    /// Adam's bias corrections for the two moments.
    pub corrections: [f32; 2],
    /// How far the averaged weights move towards the new ones.
    pub averaging: f32,
}

impl Run {
    pub fn with_betas(self, betas: [f32; 2]) -> Self {
        Self { betas, log2_betas: betas.map(|beta| f64::from(beta).log2().max(-100.0) as f32), ..self }
    }

    /// The reference for `shaders/nn/train/schedule.glsl`.
    pub fn update(&self, index: u32) -> Update {
        let key = hash(self.key.wrapping_add(self.step).wrapping_add(index));
        let (first_slice, slice_step) = match self.dwell {
            0 => (below(key, self.slices), 1),
            dwell => ((self.turn + index) / dwell % self.slices, 0),
        };
        let age = self.age + index as f32;
        let count = self.history + index as f32 + 1.0;
        let warming = (count / self.warm_up).min(1.0);
        let cooling = ((self.left - index as f32) / self.span).min(1.0);
        Update {
            draw: Draw { key, first_slice, slice_step, slices: self.slices },
            rate: self.rate * warming * cooling / (1.0 + (age + 1.0) * self.decay),
            betas: self.betas,
            corrections: self.betas.map(|beta| (1.0 / (1.0 - f64::from(beta).powf(count.into()))) as f32),
            averaging: 1.0 / (1.0 + self.memory * age),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    /// Updates since the reset.
    pub step: u64,
    /// Updates since the teacher last changed.
    age: u64,
    /// Updates that have gone into Adam's moments.
    history: u64,
    /// The steps between which the rate falls to zero.
    wind_down: Option<(u64, u64)>,
    /// The age and held-out loss at the last improvement.
    best: Option<(u64, f32)>,
    /// Whether the wind-down began because the loss stopped improving, so that the fit converges at its end.
    settling: bool,
    pub converged: bool,
}

impl Progress {
    /// The progress for weights from a file. They are already good, so they get a low rate.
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
        self.converged = false;
        self.best = None;
    }

    /// Exactly `count` more updates will follow, or with `None`, any number.
    pub fn plan(&mut self, count: Option<u64>) {
        self.wind_down = count.map(|count| (self.step + count / 2, self.step + count));
        self.settling = false;
    }

    /// Records a held-out loss. Where no last step is planned, a plateau starts the wind-down.
    pub fn observe(&mut self, training: &Training, held_out: f32) {
        match self.best {
            _ if training.is_classic() || self.wind_down.is_some() || self.converged => {}
            Some((age, best)) if held_out >= IMPROVEMENT * best => {
                if self.age - age >= PATIENCE {
                    self.wind_down = Some((self.step, self.step + self.age / 4));
                    self.settling = true;
                }
            }
            _ => self.best = Some((self.age, held_out)),
        }
    }

    /// Up to `most` updates, drawn from the first `slices` slices. A run stops where the rate reaches zero.
    pub fn advance(&mut self, training: &Training, slices: u32, most: u32) -> Run {
        let (left, span) = self.wind_down.map_or((u64::MAX, 1), |(start, end)| (end - self.step, (end - start).max(1)));
        let count = u64::from(most).min(left);
        let run = Run {
            count: count as u32,
            batch: training.batch,
            key: hash(training.seed ^ 0x9e37_79b9),
            step: self.step as u32,
            slices,
            dwell: 0,
            turn: (self.step % u64::from(CLASSIC_DWELL * slices)) as u32,
            rate: training.rate,
            warm_up: WARM_UP,
            decay: 1.0 / HALF_RATE_AGE,
            age: self.age as f32,
            history: self.history as f32,
            left: left as f32,
            span: span as f32,
            memory: 0.05,
            ..bytemuck::Zeroable::zeroed()
        };
        self.step += count;
        self.age += count;
        self.history += count;
        if count == left {
            self.wind_down = None;
            self.converged |= self.settling;
            self.settling = false;
        }
        if training.is_classic() {
            let steady = Run { dwell: CLASSIC_DWELL, warm_up: 1.0, decay: 0.0, left: 1e30, memory: 0.0, ..run };
            return steady.with_betas([0.9, 0.999]);
        }
        run.with_betas([0.8, 0.95])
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

    pub fn seeded(model: &Model, training: &Training) -> Self {
        Self::from_weights(model.seeded_weights(training))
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
        let runs = [0; 2].map(|_| progress.advance(&training(Recipe::Classic), 13, 60));
        for step in 0..120 {
            let Update { draw, rate, .. } = runs[step as usize / 60].update(step % 60);
            assert_eq!((draw.first_slice, draw.slice_step, rate), (step / 8 % 13, 0, 0.001));
        }
    }

    #[test]
    fn updates_are_the_same_however_they_are_split_into_runs() {
        let updates = |most: u32| {
            let mut progress = Progress::default();
            progress.plan(Some(100));
            let runs = std::iter::from_fn(|| {
                (progress.step < 100).then(|| progress.advance(&training(Recipe::Standard), 25, most))
            });
            runs.flat_map(|run| (0..run.count).map(move |index| run.update(index))).collect::<Vec<_>>()
        };
        assert_eq!(updates(1).len(), 100);
        assert!(updates(1) == updates(7) && updates(1) == updates(1000));
    }

    #[test]
    fn a_live_fit_settles_on_a_plateau_and_wakes_quickly() {
        let training = training(Recipe::Standard);
        let mut progress = Progress::default();
        let mut rate = 1.0;
        while !progress.converged {
            let run = progress.advance(&training, 25, 300);
            rate = run.update(run.count - 1).rate;
            progress.observe(&training, 0.01);
            assert!(progress.step <= 10_000);
        }
        assert!(rate < training.rate / 500.0);
        progress.wake();
        assert!(!progress.converged && progress.advance(&training, 25, 1).update(0).rate > 0.8 * training.rate);
    }

    #[test]
    fn a_fit_that_still_improves_goes_on() {
        let training = training(Recipe::Standard);
        let mut progress = Progress::default();
        for step in 1..30_000 {
            progress.advance(&training, 25, 1);
            progress.observe(&training, 1.0 / step as f32);
        }
        assert!(!progress.converged);
    }
}
