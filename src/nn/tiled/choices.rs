//! The tilings that are worth timing, best guess first. The lists are the winners of a timing of all tilings, over
//! several networks and batches. Which of them a network can have follows from the device's limits.

use super::Gradients::{self, Private, Shared, Spilled};
use super::{Geometry, Tiling};
use crate::gpu::DeviceInfo;
use crate::nn::Model;

/// Workers along the samples and along the units, and tiles of samples for each.
type Shape = [usize; 3];

/// One workgroup keeps up with a batch of this size.
const RESIDENT_BATCH: u32 = 512;
/// Up to this batch, an update takes as long as one tile's pass through the layers. So tiles should be small, and
/// shared by many workers.
const SMALL_BATCH: u32 = 8192;
/// How many of each list are timed.
const MAX_TIMED_PER_LIST: usize = 3;
/// The registers that most GPUs give a thread and a workgroup, and those that a kernel needs beside its tiles.
const THREAD_REGISTERS: usize = 255;
const WORKGROUP_REGISTERS: usize = 65_536;
const OTHER_REGISTERS: usize = 24;

/// A list for the gradients in registers, and one for where they do not fit there.
type Lists = (&'static [(Shape, Gradients)], &'static [Shape]);

const RESIDENT: &[Shape] = &[[8, 1, 2], [8, 1, 1]];
const MATRICES_SMALL: Lists = (
    &[([2, 4, 1], Shared), ([1, 4, 1], Shared), ([4, 1, 1], Shared), ([2, 2, 1], Shared), ([2, 1, 2], Shared)],
    &[[1, 8, 2], [1, 4, 2]],
);
const MATRICES_LARGE: Lists = (
    &[
        ([8, 1, 2], Private),
        ([4, 1, 2], Private),
        ([1, 4, 4], Shared),
        ([4, 1, 1], Shared),
        ([2, 2, 2], Shared),
        ([2, 4, 2], Shared),
    ],
    &[[1, 4, 4], [1, 8, 8], [1, 4, 2]],
);
const PLAIN_SMALL: Lists = (&[([8, 16, 1], Shared), ([16, 8, 1], Shared)], &[[4, 32, 1], [8, 16, 1]]);
const PLAIN_LARGE: Lists = (
    &[([16, 16, 1], Shared), ([8, 16, 1], Shared), ([32, 4, 1], Shared), ([16, 8, 1], Shared)],
    &[[8, 32, 1], [16, 16, 1], [8, 16, 1]],
);
const MATRICES_INFERENCE: &[Shape] = &[[4, 1, 2], [8, 1, 2], [2, 2, 4], [1, 4, 4], [4, 1, 1]];
const PLAIN_INFERENCE: &[Shape] = &[[16, 8, 1], [16, 4, 1], [16, 16, 1]];

/// Finds the tilings that a network can have.
struct Finder<'a> {
    device: &'a DeviceInfo,
    model: &'a Model,
    cooperative: bool,
}

impl Finder<'_> {
    fn geometry(&self, shape: Shape, gradients: Option<Gradients>, resident: bool) -> Option<Geometry<'_>> {
        let [row_workers, column_workers, row_tiles] = shape;
        let tiling =
            Tiling { cooperative: self.cooperative, row_workers, column_workers, row_tiles, gradients, resident };
        Geometry::new(self.device, self.model, tiling)
    }

    /// Those of `listed` that keep every worker busy and every tile in registers.
    fn suited(&self, listed: impl Iterator<Item = (Shape, Option<Gradients>)>, resident: bool) -> Vec<Geometry<'_>> {
        let suits = |geometry: &Geometry| {
            let widest = geometry.widths.iter().max().unwrap_or(&0) / geometry.tile.n;
            let registers = (WORKGROUP_REGISTERS / geometry.threads()).min(THREAD_REGISTERS);
            geometry.tiling.column_workers <= widest.next_power_of_two()
                && geometry.registers() + OTHER_REGISTERS <= registers
        };
        listed.filter_map(|(shape, gradients)| self.geometry(shape, gradients, resident)).filter(suits).collect()
    }

    /// The first of `shapes` that is possible at all, or else a fallback with a smaller workgroup.
    fn first_possible(&self, shapes: &[Shape], gradients: &[Option<Gradients>]) -> Vec<Tiling> {
        let fallbacks = [[1, 4, 2], [1, 4, 1], [1, 2, 1], [1, 1, 1]].map(|[rows, columns, tiles]: Shape| {
            // A plain worker is one thread.
            if self.cooperative { [rows, columns, tiles] } else { [rows * tiles, 8 * columns, 1] }
        });
        let all = shapes
            .iter()
            .chain(&fallbacks)
            .flat_map(|&shape| gradients.iter().map(move |&gradients| (shape, gradients)));
        all.filter_map(|(shape, gradients)| self.geometry(shape, gradients, false))
            .map(|it| it.tiling)
            .take(1)
            .collect()
    }

    /// A software driver has no registers to run out of, and compiles fastest with few tiles for each worker.
    fn for_software(&self) -> &'static [Shape] {
        match self.model.desc.hidden.iter().max() {
            Some(..=32) | None => &[[2, 4, 1]],
            Some(..=64) => &[[2, 8, 1]],
            Some(_) => &[[4, 16, 1], [1, 16, 1]],
        }
    }
}

fn tilings(geometries: Vec<Geometry>, most: usize) -> impl Iterator<Item = Tiling> {
    geometries.into_iter().take(most).map(|geometry| geometry.tiling)
}

pub fn training_tilings(device: &DeviceInfo, model: &Model, cooperative: bool, batch: u32) -> Vec<Tiling> {
    let finder = Finder { device, model, cooperative };
    if !device.tuning.gpu_kernels {
        return finder.first_possible(finder.for_software(), &[Some(Shared), Some(Spilled)]);
    }
    let (in_registers, spilled) = match (cooperative, batch <= SMALL_BATCH) {
        (true, true) => MATRICES_SMALL,
        (true, false) => MATRICES_LARGE,
        (false, true) => PLAIN_SMALL,
        (false, false) => PLAIN_LARGE,
    };
    let mut found = finder.suited(in_registers.iter().map(|&(shape, gradients)| (shape, Some(gradients))), false);
    if found.len() < 2 {
        found.extend(finder.suited(spilled.iter().map(|&shape| (shape, Some(Spilled))), false));
    }
    if found.is_empty() {
        return finder.first_possible(spilled, &[Some(Spilled)]);
    }
    let resident = RESIDENT.iter().filter(|_| batch <= RESIDENT_BATCH).map(|&shape| (shape, Some(Shared)));
    tilings(finder.suited(resident, true), 1).chain(tilings(found, MAX_TIMED_PER_LIST)).collect()
}

pub fn inference_tilings(device: &DeviceInfo, model: &Model, cooperative: bool) -> Vec<Tiling> {
    let finder = Finder { device, model, cooperative };
    if !device.tuning.gpu_kernels {
        return finder.first_possible(finder.for_software(), &[None]);
    }
    let listed = if cooperative { MATRICES_INFERENCE } else { PLAIN_INFERENCE };
    let mut found = finder.suited(listed.iter().map(|&shape| (shape, None)), false);
    // Weights that stay in device memory should be read once for many samples.
    found.sort_by_key(|geometry| !geometry.weights.staged && geometry.own_rows);
    if found.is_empty() { finder.first_possible(listed, &[None]) } else { tilings(found, MAX_TIMED_PER_LIST).collect() }
}
