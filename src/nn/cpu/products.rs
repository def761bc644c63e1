//! The three matrix products of a layer. Lanes are samples, so the weights need no repacking, a network of any
//! width fills its vectors, and nothing is transposed. Each product keeps a block of sums in registers.

use pulp::Simd;

use crate::nn::Layer;

/// One unit's value for each sample of a block.
pub type Row<S, const V: usize> = [<S as Simd>::f32s; V];

#[inline(always)]
pub fn add_scaled<S: Simd, const V: usize>(simd: S, sum: &mut Row<S, V>, weight: f32, row: &Row<S, V>) {
    let weight = simd.splat_f32s(weight);
    for v in 0..V {
        sum[v] = simd.mul_add_e_f32s(weight, row[v], sum[v]);
    }
}

/// The layer's sums, before the activation.
#[inline(always)]
pub fn forward<S: Simd, const V: usize>(
    simd: S,
    layer: &Layer,
    weights: &[f32],
    inputs: &[Row<S, V>],
    outputs: &mut [Row<S, V>],
) {
    let stride = layer.stride();
    let inputs = &inputs[..layer.inputs];
    for (quad, outputs) in outputs[..layer.rows()].as_chunks_mut::<4>().0.iter_mut().enumerate() {
        let mut sums = [[simd.splat_f32s(0.0); V]; 4];
        let mut rows = [weights; 4];
        for n in 0..4 {
            sums[n] = [simd.splat_f32s(weights[layer.bias() + 4 * quad + n]); V];
            rows[n] = &weights[layer.matrix + (4 * quad + n) * stride..][..inputs.len()];
        }
        for (at, input) in inputs.iter().enumerate() {
            for n in 0..4 {
                add_scaled(simd, &mut sums[n], rows[n][at], input);
            }
        }
        *outputs = sums;
    }
}

/// Takes `deltas` back through the layer. `earlier` comes in holding the derivatives of the layer's inputs.
/// Unless it is empty, `skipped` holds what a skip connection adds, and is left with the sums before the derivatives.
#[inline(always)]
pub fn backward<S: Simd, const V: usize>(
    simd: S,
    layer: &Layer,
    weights: &[f32],
    deltas: &[Row<S, V>],
    earlier: &mut [Row<S, V>],
    skipped: &mut [Row<S, V>],
) {
    let quads = layer.stride() / 4;
    let matrix = weights[layer.matrix..layer.bias()].as_chunks::<4>().0;
    for (quad, earlier) in earlier[..layer.stride()].as_chunks_mut::<4>().0.iter_mut().enumerate() {
        let mut sums = [[simd.splat_f32s(0.0); V]; 4];
        if layer.skips {
            sums.copy_from_slice(&skipped[4 * quad..][..4]);
        }
        for (row, delta) in deltas[..layer.outputs].iter().enumerate() {
            let four = &matrix[row * quads + quad];
            for n in 0..4 {
                add_scaled(simd, &mut sums[n], four[n], delta);
            }
        }
        if !skipped.is_empty() {
            skipped[4 * quad..][..4].copy_from_slice(&sums);
        }
        for n in 0..4 {
            for v in 0..V {
                earlier[n][v] = simd.mul_f32s(earlier[n][v], sums[n][v]);
            }
        }
    }
}

/// Adds the layer's gradient over several blocks, whose rows are `units` apart in `inputs` and in `deltas`.
#[inline(always)]
pub fn add_gradient<S: Simd, const V: usize>(
    simd: S,
    layer: &Layer,
    inputs: &[Row<S, V>],
    deltas: &[Row<S, V>],
    units: usize,
    gradient: &mut [f32],
) {
    let stride = layer.stride();
    let blocks = deltas.len().div_ceil(units);
    for first_row in (0..layer.rows()).step_by(4) {
        for first_column in (0..stride).step_by(V) {
            let mut sums = [[simd.splat_f32s(0.0); V]; 4];
            for block in 0..blocks {
                let inputs = &inputs[block * units + first_column..][..V];
                let deltas = &deltas[block * units + first_row..][..4];
                for v in 0..V {
                    for n in 0..4 {
                        for column in 0..V {
                            sums[n][column] = simd.mul_add_e_f32s(deltas[n][v], inputs[column][v], sums[n][column]);
                        }
                    }
                }
            }
            for n in 0..4 {
                let totals = &mut gradient[layer.matrix + (first_row + n) * stride + first_column..][..V];
                for column in 0..V {
                    totals[column] += simd.reduce_sum_f32s(sums[n][column]);
                }
            }
        }
    }
    for row in 0..layer.outputs {
        let mut sum = simd.splat_f32s(0.0);
        for block in 0..blocks {
            for &delta in &deltas[block * units + row] {
                sum = simd.add_f32s(sum, delta);
            }
        }
        gradient[layer.bias() + row] += simd.reduce_sum_f32s(sum);
    }
}
