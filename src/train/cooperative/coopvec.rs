//! Kernels for `VK_NV_cooperative_vector`, with the matrices in the driver's training-optimal layout.

use std::collections::BTreeSet;

use super::{Design, Job, Placement, encoder};
use crate::diagnostic::{Result, bail};
use crate::network::twin::LEAK;
use crate::network::{Layer, Network, glsl};
use crate::plan::Activation;
use crate::train::defines;

const TILE: u32 = 64;
/// The bits of the least normal f16. From here on there are more finite values than any matrix has weights.
const FIRST_TAG: u16 = 0x0400;

/// `convert` turns a row-major matrix of `[rows, columns]` halves into the training-optimal layout.
pub(super) fn design(
    network: &Network,
    job: Job,
    stand_in: bool,
    convert: impl Fn([usize; 2], &[u16]) -> Result<Vec<u16>>,
) -> Result<Design> {
    let mut placement = Placement::default();
    for layer in &network.layers {
        place(&mut placement, layer, &convert)?;
    }
    let (last, mut forward, mut backward) = (network.layers.len(), String::new(), String::new());
    for (below, (layer, starts)) in network.layers.iter().zip(&placement.starts).enumerate() {
        let (n, inputs, outputs, [matrix, bias]) = (below + 1, layer.stride(), layer.rows(), starts.map(|at| 2 * at));
        forward += &format!("LAYER(a{n}, {outputs}, a{below}, {inputs}, {matrix}u, {bias}u) ");
        if n < last {
            forward += &format!("ACTIVATE(a{n}, s{n}, {outputs}) ");
        }
        if below > 0 {
            backward.insert_str(0, &format!("PASS_BACK(d{below}, {inputs}, d{n}, {outputs}, s{below}, {matrix}u) "));
        }
        backward.insert_str(0, &format!("GATHER(d{n}, a{below}, {matrix}u, {bias}u) "));
    }
    let (features, hidden) = (network.layers[0].stride(), network.layers[1..].iter().map(Layer::stride));
    let types = hidden.collect::<BTreeSet<_>>().into_iter().map(|width| format!("DECLARE_VECTOR({width}) "));
    let mut names = vec![
        ("TILE", TILE.to_string()),
        ("FEATURES", features.to_string()),
        ("VECTOR_TYPES", types.collect()),
        ("FORWARD", forward),
        ("BACKWARD", backward),
        ("COLOUR", format!("a{last}")),
        ("COLOUR_DELTA", format!("d{last}")),
    ];
    names.extend(match network.architecture.activation {
        Activation::Relu => Some(("LEAK", glsl::float(0.0))),
        Activation::LeakyRelu => Some(("LEAK", glsl::float(LEAK))),
        Activation::Silu | Activation::Sine => None,
    });
    let built_ins = match stand_in {
        true => include_str!("../../../shaders/coopvec/stand_in.glsl"),
        false => include_str!("../../../shaders/coopvec/built_ins.glsl"),
    };
    let layers = include_str!("../../../shaders/coopvec/layers.glsl");
    Ok(Design {
        placement,
        tile: TILE,
        layers: [&encoder(network, features / 4), built_ins, &defines(&names), layers].concat(),
        main: match job {
            Job::Training => include_str!("../../../shaders/coopvec/gradients.comp"),
            Job::Picture => include_str!("../../../shaders/coopvec/image.comp"),
        },
        spill_bytes: 0,
    })
}

/// The layout is the driver's secret, so it is given a matrix of distinct values, to see where each one goes.
fn place(
    placement: &mut Placement,
    layer: &Layer,
    convert: impl Fn([usize; 2], &[u16]) -> Result<Vec<u16>>,
) -> Result<()> {
    let tags: Vec<u16> = (FIRST_TAG..).take(layer.rows() * layer.stride()).collect();
    let converted = convert([layer.rows(), layer.stride()], &tags)?;
    let mut found = vec![Vec::new(); tags.len()];
    for (at, value) in converted.iter().enumerate() {
        if let Some(places) = value.checked_sub(FIRST_TAG).and_then(|index| found.get_mut(usize::from(index))) {
            places.push(at);
        }
    }
    if found.iter().any(|places| places.len() != 1) {
        bail!("the `coopvec` back end cannot run: the driver's matrix layout does not hold each weight exactly once");
    }
    placement.add(layer, converted.len(), |row, column| found[row * layer.stride() + column][0]);
    Ok(())
}

/// The layout of `shaders/coopvec/stand_in.glsl`: a gap, then shuffled blocks of 8 rows by 16 columns.
pub(super) fn stand_in_layout([rows, columns]: [usize; 2], matrix: &[u16]) -> Vec<u16> {
    let across = columns.div_ceil(16);
    let mut converted = vec![0; 32 + 128 * rows.div_ceil(8) * across];
    for (at, &value) in matrix.iter().enumerate() {
        let (row, column) = (at / columns, at % columns);
        converted[32 + 128 * (row / 8 * across + column / 16) + (row % 8 * 16 + column % 16) * 37 % 128] = value;
    }
    converted
}
