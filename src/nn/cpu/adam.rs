//! The step of `reference::optimize`, a vector of weights at a time.

use std::ops::Range;

use pulp::Simd;

use super::instruction_set::SimdKernel;
use super::maths::if_positive;
use crate::nn::reference::{GRID_EPSILON, LAYER_EPSILON};
use crate::nn::{Checkpoint, Update};

/// A moment below this counts as zero. A dead unit's moments decay for ever, and subnormal floats are slow.
const NEGLIGIBLE: f32 = 1e-30;

/// Moves the weights, and clears `gradient`.
pub struct Step<'a> {
    pub state: &'a mut Checkpoint,
    pub gradient: &'a mut [f32],
    /// Turns the gradient of the summed loss into that of the mean.
    pub scale: f32,
    /// The weights of the layers and of the grid that it is to move.
    pub layers: Range<usize>,
    pub grid: Range<usize>,
    pub update: &'a Update,
}

impl Step<'_> {
    /// Where `sparse`, a weight with no gradient keeps its value and history.
    #[inline(always)]
    fn step_range<S: Simd>(&mut self, simd: S, range: Range<usize>, sparse: bool) {
        let update = *self.update;
        let scale = self.scale;
        let Checkpoint { weights, moments: [first, second], average, .. } = &mut *self.state;
        let arrays = [&mut *self.gradient, weights, first, second, average];
        // Each array is split into its whole vectors (`.0`) and the floats that are left over (`.1`).
        let [mut gradient, mut weights, mut first, mut second, mut average] =
            arrays.map(|array| S::as_mut_simd_f32s(&mut array[range.clone()]));
        for at in 0..gradient.0.len() {
            let old = [gradient.0[at], weights.0[at], first.0[at], second.0[at], average.0[at]];
            [gradient.0[at], weights.0[at], first.0[at], second.0[at], average.0[at]] =
                step(simd, &update, scale, sparse, old);
        }
        let tails = [&mut gradient.1, &mut weights.1, &mut first.1, &mut second.1, &mut average.1];
        let mut old = [simd.splat_f32s(0.0); 5];
        for (old, tail) in old.iter_mut().zip(&tails) {
            *old = simd.partial_load_f32s(tail);
        }
        for (tail, new) in tails.into_iter().zip(step(simd, &update, scale, sparse, old)) {
            simd.partial_store_f32s(tail, new);
        }
    }
}

#[inline(always)]
fn step<S: Simd>(simd: S, update: &Update, scale: f32, sparse: bool, old: [S::f32s; 5]) -> [S::f32s; 5] {
    let [sum, weight, first, second, average] = old;
    let zero = simd.splat_f32s(0.0);
    let finite = simd.less_than_f32s(simd.abs_f32s(sum), simd.splat_f32s(f32::INFINITY));
    let gradient = simd.select_f32s(finite, simd.mul_f32s(sum, simd.splat_f32s(scale)), zero);
    let gradient = simd.max_f32s(simd.min_f32s(gradient, simd.splat_f32s(10.0)), simd.splat_f32s(-10.0));
    let moves = if sparse { simd.abs_f32s(gradient) } else { simd.splat_f32s(1.0) };
    let mut moments = [first, second];
    for (n, sample) in [gradient, simd.mul_f32s(gradient, gradient)].into_iter().enumerate() {
        let fresh = simd.mul_f32s(simd.splat_f32s(1.0 - update.betas[n]), sample);
        let moment = simd.mul_add_e_f32s(simd.splat_f32s(update.betas[n]), moments[n], fresh);
        let is_significant = simd.greater_than_f32s(simd.abs_f32s(moment), simd.splat_f32s(NEGLIGIBLE));
        moments[n] = if_positive(simd, moves, simd.select_f32s(is_significant, moment, zero), moments[n]);
    }
    let rms = simd.sqrt_f32s(simd.mul_f32s(moments[1], simd.splat_f32s(update.corrections[1])));
    let epsilon = simd.splat_f32s(if sparse { GRID_EPSILON } else { LAYER_EPSILON });
    let direction = simd.div_f32s(moments[0], simd.add_f32s(rms, epsilon));
    let rate = if sparse { update.grid_rate } else { update.rate };
    let moved = simd.mul_add_e_f32s(simd.splat_f32s(-rate * update.corrections[0]), direction, weight);
    let weight = if_positive(simd, moves, moved, weight);
    let average = simd.mul_add_e_f32s(simd.splat_f32s(update.averaging), simd.sub_f32s(weight, average), average);
    [zero, weight, moments[0], moments[1], average]
}

impl SimdKernel for Step<'_> {
    #[inline(always)]
    fn run<S: Simd, const V: usize>(mut self, simd: S) {
        self.step_range(simd, self.layers.clone(), false);
        self.step_range(simd, self.grid.clone(), true);
    }
}
