//! What the first layer sees: one list drives both the GLSL and the CPU code.

use crate::plan::{Architecture, Coordinates, Encoding, Grid};

/// x, y, the parameter, and up to four further inputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point(pub [f32; 7]);

impl Point {
    pub fn new([x, y]: [f32; 2], [t, a, b, c, d]: Coordinates) -> Self {
        Self([x, y, t, a, b, c, d])
    }

    /// The centre of a pixel.
    pub fn of_pixel(pixel: [u32; 2], size: [u32; 2], coordinates: Coordinates) -> Self {
        let centre = |axis: usize| (2 * pixel[axis] + 1) as f32 / size[axis] as f32 - 1.0;
        Self::new([centre(0), centre(1)], coordinates)
    }
}

/// Axes index a `Point`.
#[derive(Clone, Debug, PartialEq)]
pub enum Feature {
    One,
    Axis(usize),
    /// The sine or cosine of π times a sum of multiples of axes.
    Wave {
        cosine: bool,
        terms: Vec<(usize, i32)>,
    },
    Grid {
        level: usize,
        component: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    /// Cells across x and y, and along the parameter (0 if it has none).
    pub cells: u32,
    pub depth: u32,
    pub entries: u32,
    /// The index of its first entry among those of all levels.
    pub first: u32,
    pub hashed: bool,
}

impl Level {
    pub fn corner_count(&self) -> usize {
        if self.depth == 0 { 4 } else { 8 }
    }

    /// The entries around `point`, each with its share. `shaders/learn/grid.glsl` has its twin.
    #[inline(always)]
    pub fn corners(&self, point: &Point) -> impl Iterator<Item = (usize, f32)> + use<> {
        let level = *self;
        let place = |axis: usize, cells: u32| {
            let scaled = (point.0[axis] * 0.5 + 0.5).clamp(0.0, 1.0) * cells as f32;
            let cell = (scaled as u32).min(cells.max(1) - 1);
            [(cell, 1.0 - (scaled - cell as f32)), (cell + 1, scaled - cell as f32)]
        };
        let sides = [place(0, level.cells), place(1, level.cells), place(2, level.depth)];
        (0..level.corner_count()).map(move |corner| {
            let side = |axis: usize| sides[axis][corner >> axis & 1];
            let ((x, across), (y, down), (z, along)) = (side(0), side(1), side(2));
            let entry = if level.hashed {
                (x ^ y.wrapping_mul(2_654_435_761) ^ z.wrapping_mul(805_459_861)) % level.entries
            } else {
                x + (level.cells + 1) * (y + (level.cells + 1) * z)
            };
            ((level.first + entry) as usize, across * down * along)
        })
    }
}

pub fn lay_out(architecture: &Architecture) -> (Vec<Feature>, Vec<Level>) {
    const X: usize = 0;
    const Y: usize = 1;
    const T: usize = 2;
    let sine = |terms: &[(usize, i32)]| Feature::Wave { cosine: false, terms: terms.to_vec() };
    let cosine = |terms: &[(usize, i32)]| Feature::Wave { cosine: true, terms: terms.to_vec() };
    let pair = |axis: usize, multiple: i32| [sine(&[(axis, multiple)]), cosine(&[(axis, multiple)])];
    let mut features = vec![Feature::Axis(X), Feature::Axis(Y), Feature::Axis(T), Feature::One];
    let mut levels: Vec<Level> = Vec::new();
    for encoding in &architecture.encoding {
        match *encoding {
            Encoding::Classic => {
                features.extend([X, Y, T].into_iter().flat_map(|axis| pair(axis, 1)));
                features.extend([sine(&[(X, 1), (Y, 1)]), cosine(&[(X, 1), (Y, -1)])]);
                features.extend([sine(&[(X, 2)]), sine(&[(Y, 2)]), cosine(&[(X, 2)]), cosine(&[(Y, 2)])]);
            }
            Encoding::Frequency { octaves } => {
                features.extend((0..octaves).flat_map(|octave| [pair(X, 1 << octave), pair(Y, 1 << octave)]).flatten());
                // Training sees few values of the parameter, so higher octaves of it would alias.
                features.extend([pair(T, 1), pair(T, 2)].into_iter().flatten());
            }
            Encoding::Grid(grid) => {
                for n in 0..grid.levels {
                    features.extend([0, 1].map(|component| Feature::Grid { level: levels.len(), component }));
                    levels.push(level(&grid, n, levels.last().map_or(0, |last| last.first + last.entries)));
                }
            }
        }
    }
    for axis in (3..).take(architecture.inputs) {
        features.push(Feature::Axis(axis));
        features.extend(pair(axis, 1));
    }
    (features, levels)
}

fn level(grid: &Grid, n: u32, first: u32) -> Level {
    let growth =
        (f64::from(grid.finest) / f64::from(grid.coarsest)).powf(f64::from(n) / f64::from(grid.levels.max(2) - 1));
    let cells = (f64::from(grid.coarsest) * growth).round() as u32;
    let corners = u64::from(cells + 1).pow(2) * u64::from(grid.depth + 1);
    let hashed = corners > grid.table.into();
    Level { cells, depth: grid.depth, entries: if hashed { grid.table } else { corners as u32 }, first, hashed }
}
