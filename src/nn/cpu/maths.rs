//! Functions of every lane of a vector, good to about 1e-6.
//!
//! Everything that takes a `Simd` is inlined into the function that enables its instructions. A call or a closure
//! left in between would be compiled without them.

use pulp::Simd;

use crate::nn::OutputActivation;
use crate::nn::reference::{LEAK, RELATIVE_FLOOR};
use crate::plan::{Activation, Loss};

/// Adding this (1.5 × 2²³) rounds a float to an integer, which is then in the lowest bits of the sum.
const ROUNDING_BIAS: f32 = 12_582_912.0;

/// The highest power comes first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: S::f32s, coefficients: [f32; N]) -> S::f32s {
    let mut sum = simd.splat_f32s(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = simd.mul_add_e_f32s(sum, x, simd.splat_f32s(coefficient));
    }
    sum
}

/// Range reduction: gives `x` minus the nearest integer, and that integer shifted left by `shift` bits.
#[inline(always)]
fn split<S: Simd>(simd: S, x: S::f32s, shift: u32) -> (S::f32s, S::u32s) {
    let rounded = simd.add_f32s(x, simd.splat_f32s(ROUNDING_BIAS));
    let rest = simd.sub_f32s(x, simd.sub_f32s(rounded, simd.splat_f32s(ROUNDING_BIAS)));
    (rest, simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(rounded), simd.splat_u32s(shift)))
}

/// The sine or cosine of π times `x`.
#[inline(always)]
pub fn wave<S: Simd>(simd: S, x: S::f32s, cosine: bool) -> S::f32s {
    let (rest, sign) = split(simd, x, 31);
    let rest = if cosine { simd.sub_f32s(simd.splat_f32s(0.5), simd.abs_f32s(rest)) } else { rest };
    let taylor = [-0.007_370_431, 0.082_145_89, -0.599_264_5, 2.550_164, -5.167_712_7, std::f32::consts::PI];
    let sine = simd.mul_f32s(rest, polynomial(simd, simd.mul_f32s(rest, rest), taylor));
    simd.xor_f32s(sine, simd.transmute_f32s_u32s(sign))
}

#[inline(always)]
fn exp<S: Simd>(simd: S, z: S::f32s) -> S::f32s {
    let power = simd.mul_f32s(z, simd.splat_f32s(std::f32::consts::LOG2_E));
    let power = simd.max_f32s(simd.min_f32s(power, simd.splat_f32s(60.0)), simd.splat_f32s(-60.0));
    let (rest, exponent) = split(simd, power, 23);
    let taylor = [1.540_353e-4, 1.333_355_8e-3, 9.618_129e-3, 0.055_504_11, 0.240_226_5, std::f32::consts::LN_2, 1.0];
    simd.transmute_f32s_u32s(simd.add_u32s(simd.transmute_u32s_f32s(polynomial(simd, rest, taylor)), exponent))
}

#[inline(always)]
fn sigmoid<S: Simd>(simd: S, z: S::f32s) -> S::f32s {
    let one = simd.splat_f32s(1.0);
    simd.div_f32s(one, simd.add_f32s(one, exp(simd, simd.neg_f32s(z))))
}

/// An output's value and derivative.
#[inline(always)]
pub fn activate_output<S: Simd>(simd: S, activation: OutputActivation, z: S::f32s) -> (S::f32s, S::f32s) {
    let one = simd.splat_f32s(1.0);
    match activation {
        OutputActivation::Linear => (z, one),
        OutputActivation::Exponential => (exp(simd, z), exp(simd, z)),
        OutputActivation::Sigmoid => {
            let y = sigmoid(simd, z);
            (y, simd.mul_f32s(y, simd.sub_f32s(one, y)))
        }
    }
}

/// `yes` where `x` is above zero, and `no` elsewhere.
#[inline(always)]
pub fn if_positive<S: Simd>(simd: S, x: S::f32s, yes: S::f32s, no: S::f32s) -> S::f32s {
    simd.select_f32s(simd.greater_than_f32s(x, simd.splat_f32s(0.0)), yes, no)
}

/// The activation's value and derivative. A NaN is passed on, so that a diverged fit shows.
#[inline(always)]
pub fn activate<S: Simd>(simd: S, activation: Activation, z: S::f32s) -> (S::f32s, S::f32s) {
    let one = simd.splat_f32s(1.0);
    match activation {
        Activation::Relu | Activation::LeakyRelu => {
            let leak = if activation == Activation::Relu { 0.0 } else { LEAK as f32 };
            let derivative = if_positive(simd, z, one, simd.splat_f32s(leak));
            (simd.mul_f32s(z, derivative), derivative)
        }
        Activation::Silu => {
            let gate = sigmoid(simd, z);
            let value = simd.mul_f32s(z, gate);
            (value, simd.mul_add_e_f32s(simd.sub_f32s(one, value), gate, value))
        }
        Activation::Sine => {
            let half_turns = simd.mul_f32s(z, simd.splat_f32s(std::f32::consts::FRAC_1_PI));
            (wave(simd, half_turns, false), wave(simd, half_turns, true))
        }
    }
}

#[inline(always)]
pub fn loss_gradient<S: Simd>(simd: S, loss: Loss, predicted: S::f32s, wanted: S::f32s) -> S::f32s {
    let error = simd.sub_f32s(predicted, wanted);
    match loss {
        Loss::L2 => simd.add_f32s(error, error),
        Loss::L1 => {
            let below = if_positive(simd, simd.neg_f32s(error), simd.splat_f32s(-1.0), simd.splat_f32s(0.0));
            if_positive(simd, error, simd.splat_f32s(1.0), below)
        }
        Loss::RelativeL2 | Loss::UnbiasedRelativeL2 => {
            let size = if loss == Loss::RelativeL2 { wanted } else { predicted };
            let scale = simd.mul_add_e_f32s(size, size, simd.splat_f32s(RELATIVE_FLOOR as f32));
            simd.div_f32s(simd.add_f32s(error, error), scale)
        }
    }
}
