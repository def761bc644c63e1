//! The layers' step under SOAP, as `shaders/nn/train/soap.comp` makes it.

use pulp::Simd;

use super::instruction_set::SimdKernel;
use crate::nn::soap::{self, DECAY, EPSILON, SHIFT, Side};
use crate::nn::{Checkpoint, Layer, Model, Update};

/// Rows are padded to whole blocks, whose sums stay in registers.
const BLOCK: usize = 16;

/// Row-major. Everything is inlined, so that it is compiled with the kernel's vector instructions.
struct Matrix {
    rows: usize,
    columns: usize,
    stride: usize,
    values: Vec<f32>,
}

impl Matrix {
    #[inline(always)]
    fn from_fn(rows: usize, columns: usize, mut value: impl FnMut(usize, usize) -> f32) -> Self {
        let stride = columns.next_multiple_of(BLOCK);
        let mut values = vec![0.0; rows * stride];
        for (row, line) in values.chunks_mut(stride).enumerate() {
            line[..columns].iter_mut().enumerate().for_each(|(column, place)| *place = value(row, column));
        }
        Self { rows, columns, stride, values }
    }

    #[inline(always)]
    fn at(&self, row: usize, column: usize) -> f32 {
        self.values[row * self.stride + column]
    }

    #[inline(always)]
    fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |row, column| self.at(column, row))
    }

    #[inline(always)]
    fn times(&self, other: &Self) -> Self {
        let mut values = vec![0.0; self.rows * other.stride];
        for (factors, line) in self.values.chunks(self.stride).zip(values.chunks_mut(other.stride)) {
            for (block, place) in line.as_chunks_mut::<BLOCK>().0.iter_mut().enumerate() {
                let mut sums = [0.0; BLOCK];
                for (factor, terms) in factors.iter().zip(other.values.chunks_exact(other.stride)) {
                    for (sum, term) in sums.iter_mut().zip(&terms.as_chunks::<BLOCK>().0[block]) {
                        *sum += factor * term;
                    }
                }
                *place = sums;
            }
        }
        Self { rows: self.rows, values, ..*other }
    }
}

/// Means that decay for ever would become subnormal, which is slow.
#[inline(always)]
fn decayed(mean: f32, decay: f32, sample: f32) -> f32 {
    let next = decay * mean + (1.0 - decay) * sample;
    if next.abs() > 1e-36 { next } else { 0.0 }
}

#[inline(always)]
fn basis(state: &[f32], side: Side) -> Matrix {
    let stored = &state[side.basis_at()..];
    Matrix::from_fn(side.size, side.size, |row, column| stored[row * side.size + column] + f32::from(row == column))
}

#[inline(always)]
fn add_to_mean(state: &mut [f32], side: Side, sample: &Matrix) {
    for (means, line) in state[side.at..].chunks_mut(side.size).zip(sample.values.chunks(sample.stride)) {
        means.iter_mut().zip(line).for_each(|(mean, &sample)| *mean = decayed(*mean, DECAY, sample));
    }
}

/// One step of orthogonal iteration.
#[inline(always)]
fn refresh(state: &mut [f32], side: Side) {
    let size = side.size;
    let mean = &state[side.at..];
    let trace = (0..size).map(|at| mean[at * size + at]).sum::<f32>().max(1e-30);
    let shifted = |row: usize, column: usize| mean[row * size + column] / trace + SHIFT * f32::from(row == column);
    let mut vectors = Matrix::from_fn(size, size, shifted).times(&basis(state, side)).transposed();
    let dot = |one: &[f32], other: &[f32]| one.iter().zip(other).map(|(a, b)| a * b).sum::<f32>();
    // Gram–Schmidt runs twice, since the eigenvalues span more digits than one round keeps.
    for pivot in (0..size).chain(0..size) {
        let (own, later) = vectors.values[pivot * vectors.stride..].split_at_mut(vectors.stride);
        let length = dot(own, own).max(1e-36).sqrt();
        own.iter_mut().for_each(|value| *value /= length);
        for other in later.chunks_mut(vectors.stride) {
            let overlap = dot(own, other);
            other.iter_mut().zip(&*own).for_each(|(value, own)| *value -= overlap * own);
        }
    }
    for (at, stored) in state[side.basis_at()..side.end()].iter_mut().enumerate() {
        *stored = vectors.at(at % size, at / size) - f32::from(at % size == at / size);
    }
}

/// Moves the layers' weights, and clears their part of `gradient`.
pub struct Step<'a> {
    pub model: &'a Model,
    pub state: &'a mut Checkpoint,
    pub gradient: &'a mut [f32],
    /// Turns the gradient of the summed loss into that of the mean.
    pub scale: f32,
    pub update: &'a Update,
}

impl Step<'_> {
    #[inline(always)]
    fn step_layer(&mut self, layer: Layer, left: Side, right: Side) {
        let update = self.update;
        let Checkpoint { weights, moments: [first, second], average, preconditioner } = &mut *self.state;
        let gradient = Matrix::from_fn(left.size, right.size, |row, column| {
            let sum = self.gradient[layer.index(row, column)];
            if sum.is_finite() { (self.scale * sum).clamp(-10.0, 10.0) } else { 0.0 }
        });
        let momentum = Matrix::from_fn(left.size, right.size, |row, column| {
            let moment = &mut first[layer.index(row, column)];
            *moment = decayed(*moment, update.betas[0], gradient.at(row, column));
            *moment
        });
        let left_basis = basis(preconditioner, left);
        let right_basis = basis(preconditioner, right);
        let left_inverse = left_basis.transposed();
        let turned_gradient = left_inverse.times(&gradient).times(&right_basis);
        let turned_momentum = left_inverse.times(&momentum).times(&right_basis);
        let turned_step = Matrix::from_fn(left.size, right.size, |row, column| {
            let moment = &mut second[layer.index(row, column)];
            *moment = decayed(*moment, update.betas[1], turned_gradient.at(row, column).powi(2));
            update.corrections[0] * turned_momentum.at(row, column)
                / ((update.corrections[1] * *moment).sqrt() + EPSILON)
        });
        let step = left_basis.times(&turned_step.times(&right_basis.transposed()));
        for row in 0..left.size {
            for column in 0..right.size {
                let at = layer.index(row, column);
                weights[at] -= update.rate * step.at(row, column);
                average[at] += update.averaging * (weights[at] - average[at]);
            }
        }
        let transposed = gradient.transposed();
        add_to_mean(preconditioner, left, &gradient.times(&transposed));
        add_to_mean(preconditioner, right, &transposed.times(&gradient));
        if soap::refreshes_after(update.count) {
            refresh(preconditioner, left);
            refresh(preconditioner, right);
        }
    }
}

impl SimdKernel for Step<'_> {
    #[inline(always)]
    fn run<S: Simd, const V: usize>(mut self, _: S) {
        self.state.preconditioner.resize(soap::state_len(self.model), 0.0);
        for (layer, left, right) in soap::sides(self.model) {
            self.step_layer(layer, left, right);
        }
        self.gradient[..self.model.dense_len].fill(0.0);
    }
}
