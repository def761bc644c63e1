//! What the first layer sees. One list of features drives both the GLSL and the CPU code.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Each encoding takes a range of the inputs, which lie in −1…1.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Encoding {
    Identity(Range<usize>),
    One,
    /// For each octave and each input, a sine and a cosine.
    Frequency {
        inputs: Range<usize>,
        octaves: u32,
    },
    /// Field's twelve waves, of the three inputs from `first` on.
    Classic {
        first: usize,
    },
    Chord(Chord),
    Grid(GridDesc),
}

/// The distance between two unit vectors, less 1. Near a highlight it is the angle, which their components hardly show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Chord {
    /// The first input of each.
    pub from: usize,
    pub to: usize,
    /// Whether the second is reflected about the y axis first.
    pub mirrored: bool,
}

impl Chord {
    /// For each axis, the two inputs and the sign of the second.
    pub fn terms(self) -> [(usize, usize, f32); 3] {
        [0, 1, 2].map(|axis| (self.from + axis, self.to + axis, if self.mirrored && axis != 1 { 1.0 } else { -1.0 }))
    }
}

impl Encoding {
    /// For an encoding from a file, of a network with `count` inputs.
    pub(super) fn is_sound(&self, count: usize) -> bool {
        let is_inside = |inputs: &Range<usize>| !inputs.is_empty() && inputs.end <= count;
        let has_three = |first: usize| first < count.saturating_sub(2);
        match self {
            Self::One => true,
            Self::Identity(inputs) => is_inside(inputs),
            Self::Frequency { inputs, octaves } => is_inside(inputs) && (1..=12).contains(octaves),
            Self::Classic { first } => has_three(*first),
            Self::Chord(chord) => has_three(chord.from) && has_three(chord.to),
            Self::Grid(grid) => {
                let mut cells = [grid.coarsest, grid.finest].into_iter().chain(grid.height).chain(grid.depth);
                is_inside(&grid.inputs)
                    && (2..=3).contains(&grid.inputs.len())
                    && (1..=16).contains(&grid.levels)
                    && (1..=8).contains(&grid.features)
                    && (1..=1 << 24).contains(&grid.table)
                    && cells.all(|cells| (1..=16_384).contains(&cells))
            }
        }
    }
}

/// Levels of learned features over two or three inputs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GridDesc {
    pub inputs: Range<usize>,
    pub levels: u32,
    /// Cells across the first and the last level.
    pub coarsest: u32,
    pub finest: u32,
    /// Cells along the second and the third input in every level. With `None` it has as many as the first.
    pub height: Option<u32>,
    pub depth: Option<u32>,
    /// The most entries in a level. A level with more corners than this is hashed.
    pub table: u32,
    /// Features in each entry, from 1 to 8.
    pub features: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Feature {
    One,
    Input(usize),
    /// The sine or cosine of π times a sum of multiples of inputs.
    Wave {
        cosine: bool,
        terms: Vec<(usize, i32)>,
    },
    Chord(Chord),
    Grid {
        level: usize,
        component: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    pub first_input: usize,
    /// Cells along its first, second and third input (0 if it has none).
    pub cells: u32,
    pub height: u32,
    pub depth: u32,
    pub entries: u32,
    pub hashed: bool,
    pub features: usize,
    /// Where its entries start among the grid's weights, and where its features start among the first layer's inputs.
    pub offset: usize,
    pub first_feature: usize,
}

impl Level {
    /// Its number of weights.
    pub fn len(&self) -> usize {
        self.entries as usize * self.features
    }

    /// Where the next level starts. It is aligned to 32 bytes, which a GPU moves at once.
    pub fn end(&self) -> usize {
        (self.offset + self.len()).next_multiple_of(8)
    }

    pub fn corner_count(&self) -> usize {
        if self.depth == 0 { 4 } else { 8 }
    }

    /// The entries around a point, as in `shaders/nn/grid.glsl`. Gives each one's index among the grid's weights, and
    /// its interpolation weight.
    #[inline(always)]
    pub fn corners(&self, input: impl Fn(usize) -> f32) -> impl Iterator<Item = (usize, f32)> {
        let level = *self;
        let place = |axis: usize, cells: u32| {
            let scaled = (input(level.first_input + axis) * 0.5 + 0.5).clamp(0.0, 1.0) * cells as f32;
            let cell = (scaled as u32).min(cells - 1);
            [(cell, 1.0 - (scaled - cell as f32)), (cell + 1, scaled - cell as f32)]
        };
        let third = if level.depth == 0 { [(0, 1.0); 2] } else { place(2, level.depth) };
        let sides = [place(0, level.cells), place(1, level.height), third];
        (0..level.corner_count()).map(move |corner| {
            let [(x, across), (y, down), (z, along)] = [0, 1, 2].map(|axis| sides[axis][corner >> axis & 1]);
            let entry = if level.hashed {
                (x ^ y.wrapping_mul(2_654_435_761) ^ z.wrapping_mul(805_459_861)) % level.entries
            } else {
                x + (level.cells + 1) * (y + (level.height + 1) * z)
            };
            (level.offset + entry as usize * level.features, across * down * along)
        })
    }
}

pub(super) fn lay_out(encodings: &[Encoding]) -> (Vec<Feature>, Vec<Level>) {
    let sine = |terms: &[(usize, i32)]| Feature::Wave { cosine: false, terms: terms.to_vec() };
    let cosine = |terms: &[(usize, i32)]| Feature::Wave { cosine: true, terms: terms.to_vec() };
    let pair = |input: usize, multiple: i32| [sine(&[(input, multiple)]), cosine(&[(input, multiple)])];
    let mut features = Vec::new();
    let mut levels: Vec<Level> = Vec::new();
    for encoding in encodings {
        match encoding {
            Encoding::Identity(inputs) => features.extend(inputs.clone().map(Feature::Input)),
            Encoding::One => features.push(Feature::One),
            Encoding::Frequency { inputs, octaves } => {
                for octave in 0..*octaves {
                    features.extend(inputs.clone().flat_map(|input| pair(input, 1 << octave)));
                }
            }
            &Encoding::Classic { first } => {
                let [x, y, t] = [first, first + 1, first + 2];
                features.extend([x, y, t].into_iter().flat_map(|input| pair(input, 1)));
                features.extend([sine(&[(x, 1), (y, 1)]), cosine(&[(x, 1), (y, -1)])]);
                features.extend([sine(&[(x, 2)]), sine(&[(y, 2)]), cosine(&[(x, 2)]), cosine(&[(y, 2)])]);
            }
            Encoding::Chord(chord) => features.push(Feature::Chord(*chord)),
            Encoding::Grid(grid) => {
                for n in 0..grid.levels {
                    let level = levels.len();
                    let offset = levels.last().map_or(0, Level::end);
                    levels.push(grid.level(n, offset, features.len()));
                    features.extend((0..grid.features).map(|component| Feature::Grid { level, component }));
                }
            }
        }
    }
    (features, levels)
}

impl GridDesc {
    fn level(&self, n: u32, offset: usize, first_feature: usize) -> Level {
        let range = f64::from(self.finest) / f64::from(self.coarsest);
        let growth = range.powf(f64::from(n) / f64::from(self.levels.max(2) - 1));
        let cells = (f64::from(self.coarsest) * growth).round() as u32;
        let depth = if self.inputs.len() == 3 { self.depth.unwrap_or(cells) } else { 0 };
        let height = self.height.unwrap_or(cells);
        let corners: u64 = [cells, height, depth].iter().map(|&cells| u64::from(cells + 1)).product();
        let hashed = corners > self.table.into();
        let entries = if hashed { self.table } else { corners as u32 };
        let first_input = self.inputs.start;
        Level { first_input, cells, height, depth, entries, hashed, features: self.features, offset, first_feature }
    }
}
