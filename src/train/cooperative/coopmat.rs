//! Kernels for `VK_KHR_cooperative_matrix`, cut to the device's shape, subgroup size and shared memory.

use super::{Design, Job, Placement, encoder};
use crate::gpu::Matrices;
use crate::network::{Feature, Network};
use crate::plan::limits::DeviceLimits;
use crate::train::defines;

/// Samples in a training tile, where there is room. More would leave a small batch on too few of a GPU's cores.
const TRAINING_TILE: usize = 64;
const PICTURE_TILE: usize = 128;
/// Halves after each row of a tile, so that rows start in different banks of shared memory.
const SKEW: usize = 8;

/// Which columns of a tile hold what.
struct Columns {
    /// Each layer's inputs.
    inputs: Vec<usize>,
    /// The deltas of the features, then of each layer's outputs.
    deltas: Vec<usize>,
    count: usize,
}

impl Columns {
    /// `widths` are padded, and run from the features to the colour.
    fn new(widths: &[usize], job: Job, has_grid: bool) -> Self {
        let inputs = &widths[..widths.len() - 1];
        if job == Job::Picture {
            // Nothing is needed again, so the layers take turns at two stretches.
            let [even, odd] = [0, 1].map(|first| inputs.iter().skip(first).step_by(2).copied().max().unwrap_or(0));
            let inputs = (0..inputs.len()).map(|n| n % 2 * even).collect();
            return Self { inputs, deltas: vec![0; widths.len()], count: even + odd + SKEW };
        }
        let mut count = 0;
        let mut take = |width: usize| {
            count += width;
            count - width
        };
        let inputs = inputs.iter().map(|&width| take(width)).collect();
        let deltas = widths.iter().enumerate().map(|(n, &width)| take(if n > 0 || has_grid { width } else { 0 }));
        Self { inputs, deltas: deltas.collect(), count: count + SKEW }
    }
}

/// How a workgroup is made up.
#[derive(Clone, Copy)]
struct Group {
    subgroups: usize,
    /// Samples for each subgroup.
    rows: usize,
    spills: bool,
}

impl Group {
    /// The largest whose tile fits in shared memory, or else one that keeps its tile in a buffer.
    fn fit(job: Job, matrices: Matrices, columns: usize, limits: &DeviceLimits) -> Self {
        let ([m, n, k], lanes) = (matrices.shape.map(|side| side as usize), matrices.subgroup as usize);
        let (row_choices, most) =
            if job == Job::Training { ([m, m], TRAINING_TILE) } else { ([lanes, m], PICTURE_TILE) };
        let allowed = |&Self { subgroups, rows, spills }: &Self| {
            let tile = subgroups * rows;
            let shared = tile * (if spills { 0 } else { 2 * columns } + 16) + subgroups * 4 * m * n;
            // Weight gradients are products over the tile.
            (job == Job::Picture || tile % k == 0)
                && tile <= most
                && subgroups * lanes <= limits.block_threads.min(limits.block[0]) as usize
                && shared <= limits.shared_bytes as usize
        };
        let sizes = |spills| row_choices.map(|rows| [8, 4, 2, 1].map(|subgroups| Self { subgroups, rows, spills }));
        let smallest = Self { subgroups: k.div_ceil(m), rows: m, spills: job == Job::Training };
        [false, smallest.spills].into_iter().flat_map(sizes).flatten().find(allowed).unwrap_or(smallest)
    }
}

pub(super) fn design(network: &Network, job: Job, matrices: Matrices, limits: &DeviceLimits, software: bool) -> Design {
    // A width serves as each of the three sides in one product or another.
    let side = matrices.shape.into_iter().max().unwrap_or(1) as usize;
    let widths: Vec<usize> = network.shape().into_iter().map(|width| width.next_multiple_of(side)).collect();
    let columns = Columns::new(&widths, job, !network.levels.is_empty());
    let group = Group::fit(job, matrices, columns.count, limits);
    let (mut placement, mut layers) = (Placement::default(), Vec::new());
    for (n, layer) in network.layers.iter().enumerate() {
        let (inputs, outputs, matrix) = (widths[n], widths[n + 1], placement.len);
        let (from, to, deltas) = (columns.inputs[n], columns.inputs.get(n + 1).unwrap_or(&0), columns.deltas[n + 1]);
        placement.add(layer, inputs * outputs, |row, column| row * inputs + column);
        layers.push(format!("NET_Layer({inputs}u, {outputs}u, {matrix}u, {from}u, {to}u, {deltas}u)"));
    }
    let level = |(at, feature): (usize, &Feature)| {
        let Feature::Grid { level, component: 0 } = feature else { return None };
        let level = network.levels[*level];
        let shape = [level.cells, level.depth, level.entries, level.first].map(|value| format!("{value}u")).join(", ");
        Some(format!("NET_Level(uvec4({shape}), {}, {at}u)", level.hashed))
    };
    let levels: Vec<String> = network.features.iter().enumerate().filter_map(level).collect();
    let ([m, n, k], tile) = (matrices.shape.map(|side| side as usize), group.subgroups * group.rows);
    let sizes = [
        ("SHAPE_M", m),
        ("SHAPE_N", n),
        ("SHAPE_K", k),
        ("LANES", matrices.subgroup as usize),
        ("SUBGROUPS", group.subgroups),
        ("ROWS", group.rows),
        ("ROW_QUADS", columns.count / 4),
        ("FEATURE_QUADS", widths[0] / 4),
        ("FEATURE_DELTAS", columns.deltas[0]),
        ("DEPTH", layers.len()),
    ];
    let lists = [
        ("LAYERS", layers.join(", ")),
        ("LEVEL_COUNT", levels.len().to_string()),
        ("LEVELS", levels.join(", ")),
        ("SPILLS", u8::from(group.spills).to_string()),
        // A software driver spells each product out, and would compile for a long time.
        ("EACH_LAYER", if software { "[[dont_unroll]]" } else { "[[unroll]]" }.into()),
    ];
    let header = defines(&sizes.map(|(name, size)| (name, format!("{size}u")))) + defines(&lists).as_str();
    Design {
        placement,
        tile: tile as u32,
        layers: [&header, &encoder(network, widths[0] / 4), include_str!("../../../shaders/coopmat/layers.glsl")]
            .concat(),
        main: match job {
            Job::Training => include_str!("../../../shaders/coopmat/gradients.comp"),
            Job::Picture => include_str!("../../../shaders/coopmat/image.comp"),
        },
        spill_bytes: if group.spills { (2 * tile * columns.count) as u64 } else { 0 },
    }
}
