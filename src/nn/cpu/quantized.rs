//! The step of a quantized grid, as `shaders/nn/train/step.comp` makes it.

use pulp::Simd;

use super::instruction_set::SimdKernel;
use crate::nn::quantization::Lattice;
use crate::nn::reference::GRID_EPSILON;
use crate::nn::{Checkpoint, Update};

/// Moves the grid's weights, and clears their part of `gradient`.
pub struct Step<'a> {
    pub lattice: Lattice,
    pub state: &'a mut Checkpoint,
    pub gradient: &'a mut [f32],
    /// Turns the gradient of the summed loss into that of the mean.
    pub scale: f32,
    pub dense_len: usize,
    pub update: &'a Update,
}

impl SimdKernel for Step<'_> {
    /// The loop has no branch, so that the compiler turns it into vector instructions.
    #[inline(always)]
    fn run<S: Simd, const V: usize>(self, _: S) {
        let Self { lattice, dense_len, scale, .. } = self;
        let update = *self.update;
        let Checkpoint { weights, moments: [first, second], average, .. } = self.state;
        let len = weights.len();
        let [sums, weights, first, second, exact] =
            [self.gradient, weights, first, second, average].map(|array| &mut array[dense_len..len]);
        for at in 0..len - dense_len {
            let gradient = (scale * sums[at]).clamp(-10.0, 10.0);
            let moves = (gradient.abs() > 0.0) & !update.rounds;
            let mean = update.betas[0] * first[at] + (1.0 - update.betas[0]) * gradient;
            let square = update.betas[1] * second[at] + (1.0 - update.betas[1]) * gradient * gradient;
            let step = mean * update.corrections[0] / ((square * update.corrections[1]).sqrt() + GRID_EPSILON);
            first[at] = if moves { mean } else { first[at] };
            second[at] = if moves { square } else { second[at] };
            exact[at] = lattice.clamp(if moves { exact[at] - update.grid_rate * step } else { exact[at] });
            let noisy = exact[at] + lattice.noise(update.draw.key, (dense_len + at) as u32);
            weights[at] = if update.rounds { lattice.round(exact[at]) } else { noisy };
            sums[at] = 0.0;
        }
    }
}
