//! The `v`, `vt` and `vn` statements of an OBJ file.

use super::colors::{self, UNSTATED};
use super::statements::{Faults, numbers, statements};

/// A position, coordinate or normal that could not be read is NaN, and keeps the later ones in their places.
#[derive(Default)]
pub struct Vertices {
    pub positions: Vec<[f32; 3]>,
    /// Empty, or one for each position.
    pub colors: Vec<[f32; 4]>,
    /// With v running up.
    pub uvs: Vec<[f32; 2]>,
    pub normals: Vec<[f32; 3]>,
}

impl Vertices {
    pub fn read(text: &str) -> (Self, Faults) {
        let mut all = Self::default();
        let mut faults = Faults::default();
        for statement in statements(text).filter(|statement| statement.text.starts_with(['v', 'V'])) {
            let (keyword, rest) = statement.parts();
            if let Err(fault) = all.add(keyword, rest) {
                faults.add(statement.line, fault);
            }
        }
        all.colors = colors::complete(all.colors, all.positions.len(), text);
        (all, faults)
    }

    fn add(&mut self, keyword: &str, rest: &str) -> Result<(), &'static str> {
        let vector = |fewest: usize| numbers(rest).filter(|&(_, count)| count >= fewest).map(|(vector, _)| vector);
        match keyword.as_bytes() {
            [_] => self.add_position(rest),
            [_, b't' | b'T'] => {
                let uv = vector(1).map(|[u, v, _]| [u, v]);
                self.uvs.push(uv.unwrap_or([f32::NAN; 2]));
                uv.map(drop).ok_or("`vt` needs 1 to 3 numbers, so this coordinate is left out")
            }
            [_, b'n' | b'N'] => {
                let normal = vector(3);
                self.normals.push(normal.unwrap_or([f32::NAN; 3]));
                normal.map(drop).ok_or("`vn` needs 3 numbers, so this normal is made up")
            }
            _ => Ok(()),
        }
    }

    /// A fourth number is a weight that only free-form surfaces use. Scanners add a colour, with or without alpha.
    fn add_position(&mut self, text: &str) -> Result<(), &'static str> {
        let (position, color) = match numbers::<7>(text) {
            Some(([x, y, z, ..], 2..=4)) => ([x, y, z], None),
            Some(([x, y, z, red, green, blue, _], 6)) => ([x, y, z], Some([red, green, blue, UNSTATED])),
            Some(([x, y, z, color @ ..], 7)) => ([x, y, z], Some(color)),
            _ => {
                self.positions.push([f32::NAN; 3]);
                return Err(
                    "`v` needs x, y and z, and perhaps a weight or a colour; what uses this vertex is left out",
                );
            }
        };
        if let Some(color) = color {
            self.colors.resize(self.positions.len(), [UNSTATED; 4]);
            self.colors.push(color);
        }
        self.positions.push(position);
        Ok(())
    }
}
