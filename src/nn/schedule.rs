//! What each update does: which samples, at what rate, and when a fit has converged.

use super::{Model, soap};
use crate::plan::{Optimizer, Training};
use crate::samples::{Draw, below, hash};

const WARM_UP: f32 = 10.0;
/// A quantized grid is rounded and fixed once the rate has cooled to this share: `NET_update` has the same.
const ROUNDING: f32 = 0.08;
/// A fit that follows a stream of samples gets no older than this.
const STREAMING_AGE: u64 = 8000;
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
    /// In units of `rate`.
    grid_rate: f32,
}

/// One update of a `Run`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Update {
    pub draw: Draw,
    /// How many updates have gone into the moments, with this one.
    pub count: u64,
    pub rate: f32,
    pub grid_rate: f32,
    /// Whether a quantized grid is rounded and fixed.
    pub rounds: bool,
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

    /// `Update::count` of the update with this index.
    pub fn count_at(&self, index: u32) -> u64 {
        self.history as u64 + u64::from(index) + 1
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
        let rate = self.rate * warming * cooling / (1.0 + (age + 1.0) * self.decay);
        Update {
            draw: Draw { key, first_slice, slice_step, slices: self.slices },
            count: self.count_at(index),
            rate,
            grid_rate: rate * self.grid_rate,
            rounds: cooling < ROUNDING,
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
    /// The steps of a planned count; or where `settling`, those between which the rate falls to zero.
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

    /// The teacher gives new samples all the time, so the rate must neither start again nor fade away.
    pub fn keep_up(&mut self) {
        if self.converged || self.settling {
            self.wake();
        }
        self.age = self.age.min(STREAMING_AGE);
        self.best = None;
    }

    /// Goes on after convergence, at the rate that the fit's age gives.
    pub fn resume(&mut self) {
        self.converged = false;
        self.best = None;
    }

    /// Exactly `count` more updates will follow, or with `None`, any number.
    pub fn plan(&mut self, count: Option<u64>) {
        self.wind_down = count.map(|count| (self.step, self.step + count));
        self.settling = false;
    }

    /// Moves the end of the planned count to `left` updates from now.
    pub fn replan(&mut self, left: u64) {
        self.wind_down = self.wind_down.map(|(start, _)| (start, self.step + left));
    }

    /// Records a held-out loss. Where no last step is planned, a plateau starts the wind-down.
    pub fn observe(&mut self, training: &Training, held_out: f32) {
        match self.best {
            _ if training.is_classic() || self.wind_down.is_some() || self.converged => {}
            Some((age, best)) if held_out >= IMPROVEMENT * best => {
                let patience = (f64::from(training.schedule.patience) * self.age as f64) as u64;
                if self.age - age >= PATIENCE.max(patience) {
                    self.wind_down = Some((self.step, self.step + patience.max(self.age / 4)));
                    self.settling = true;
                }
            }
            _ => self.best = Some((self.age, held_out)),
        }
    }

    /// Up to `most` updates, drawn from the first `slices` slices. A run stops where the rate reaches zero.
    pub fn advance(&mut self, training: &Training, slices: u32, most: u32) -> Run {
        let (left, span) = self.wind_down.map_or((u64::MAX, 1), |(start, end)| (end - self.step, (end - start).max(1)));
        let cooling = if self.settling { 1.0 } else { training.schedule.cooling };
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
            decay: 1.0 / training.schedule.half_rate_age,
            age: self.age as f32,
            history: self.history as f32,
            left: left as f32,
            span: (cooling * span as f32).ceil(),
            grid_rate: training.schedule.grid_rate,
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
        run.with_betas(training.schedule.betas)
    }
}

/// All that training needs to go on, in any back end.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub weights: Vec<f32>,
    pub moments: [Vec<f32>; 2],
    /// The running average of the weights, which is what is shown and saved.
    pub average: Vec<f32>,
    /// SOAP's state. Zeros are a fresh one, and so is none at all.
    pub preconditioner: Vec<f32>,
}

impl Checkpoint {
    pub fn from_weights(weights: Vec<f32>) -> Self {
        let moments = [vec![0.0; weights.len()], vec![0.0; weights.len()]];
        Self { moments, average: weights.clone(), weights, preconditioner: Vec::new() }
    }

    pub fn seeded(model: &Model, training: &Training) -> Self {
        let len = if training.optimizer == Optimizer::Soap { soap::state_len(model) } else { 0 };
        Self { preconditioner: vec![0.0; len], ..Self::from_weights(model.seeded_weights(training)) }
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
