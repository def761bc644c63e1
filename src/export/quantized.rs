//! Weights as whole numbers of a few bits, in groups that fill a texel.

use super::code::Expr;
use crate::nn::quantization::Lattice;
use crate::nn::{Level, Model};

/// The number `low + step * code`, for a code of `bits` bits: 4, 8 or 16.
#[derive(Clone, Copy, Debug)]
pub struct Coding {
    pub bits: u32,
    low: f32,
    step: f32,
}

impl Coding {
    pub fn spanning(values: impl Iterator<Item = f32>, bits: u32) -> Self {
        let (low, high) = values.fold((f32::MAX, f32::MIN), |(low, high), value| (low.min(value), high.max(value)));
        Self { bits, low, step: ((high - low) / largest_code(bits)).max(1e-20) }
    }

    fn of_lattice(lattice: Lattice) -> Self {
        Self { bits: lattice.bits, low: lattice.value(0), step: lattice.step }
    }

    /// How many numbers an RGBA texel of 8 bits holds.
    pub fn per_texel(bits: u32) -> usize {
        if bits == 16 { 2 } else { 4 }
    }

    fn code(self, value: f32) -> u16 {
        ((value - self.low) / self.step).round().min(largest_code(self.bits)) as u16
    }

    fn rounded(self, value: f32) -> f32 {
        self.low + self.step * f32::from(self.code(value))
    }

    /// Codes of 16 bits have their high bytes in red and green, and their low ones in blue and alpha. The number is
    /// linear in every channel, so filtering the texel filters the number.
    pub fn texel(self, values: &[f32]) -> [u8; 4] {
        let mut texel = [0, 0, 0, u8::MAX];
        for (channel, &value) in values.iter().enumerate() {
            let code = self.code(value);
            match self.bits {
                16 => [texel[channel], texel[channel + 2]] = code.to_be_bytes(),
                8 => texel[channel] = code as u8,
                _ => texel[channel] = 17 * code as u8,
            }
        }
        texel
    }

    /// The first `count` numbers of `texel`, a variable whose channels run from 0 to 1.
    pub fn decode(self, texel: &Expr, count: usize) -> Expr {
        if self.bits < 16 {
            return texel.first(count).scaled(&[self.step * largest_code(self.bits)], &[self.low]);
        }
        self.decode_joined(texel.first(count) * 256.0 + texel.swizzle(&"zw"[..count]))
    }

    /// Numbers of 16 bits, from 256 times their high channels plus their low ones.
    pub fn decode_joined(self, joined: Expr) -> Expr {
        joined.scaled(&[255.0 * self.step], &[self.low])
    }
}

fn largest_code(bits: u32) -> f32 {
    ((1 << bits) - 1) as f32
}

/// As many features of one grid level as share a texel.
#[derive(Clone, Debug)]
pub struct Part {
    pub level: Level,
    pub features: std::ops::Range<usize>,
    pub coding: Coding,
}

impl Part {
    /// In the order of the features. A grid with a lattice of `bits` keeps its values exactly.
    pub fn all(model: &Model, weights: &[f32], bits: u32) -> Vec<Self> {
        let lattice = model.lattice().filter(|lattice| lattice.bits == bits);
        let mut parts = Vec::new();
        for &level in &model.levels {
            for first in (0..level.features).step_by(Coding::per_texel(bits)) {
                let features = first..level.features.min(first + Coding::per_texel(bits));
                let values = entries(model, level, features.clone()).flatten().map(|at| weights[at]);
                let coding = lattice.map_or_else(|| Coding::spanning(values, bits), Coding::of_lattice);
                parts.push(Self { level, features, coding });
            }
        }
        parts
    }

    pub fn texels(&self, model: &Model, weights: &[f32]) -> Vec<[u8; 4]> {
        entries(model, self.level, self.features.clone()).map(|entry| self.coding.texel(&weights[entry])).collect()
    }

    /// Gives its weights the values that the export will have.
    pub fn round(&self, model: &Model, weights: &mut [f32]) {
        for at in entries(model, self.level, self.features.clone()).flatten() {
            weights[at] = self.coding.rounded(weights[at]);
        }
    }

    /// Moves each feature by a step of an 8-bit channel, up or down as the bits of `signs` say.
    pub fn shift(&self, model: &Model, weights: &mut [f32], signs: u32) {
        let step = self.coding.step * largest_code(self.coding.bits) / 255.0;
        for (feature, at) in entries(model, self.level, self.features.clone()).flat_map(Iterator::enumerate) {
            weights[at] += if signs >> feature & 1 == 1 { step } else { -step };
        }
    }

    /// The bits that an entry takes in a table, where nothing forces it to be a whole texel: 16 or 32.
    pub fn entry_bits(&self) -> u32 {
        if self.coding.bits < 16 && self.coding.bits * self.features.len() as u32 <= 16 { 16 } else { 32 }
    }
}

/// Where these features of each entry are in the flat weights.
fn entries(
    model: &Model,
    level: Level,
    features: std::ops::Range<usize>,
) -> impl Iterator<Item = std::ops::Range<usize>> {
    let starts = (model.dense_len + level.offset..).step_by(level.features).take(level.entries as usize);
    starts.map(move |start| start + features.start..start + features.end)
}
