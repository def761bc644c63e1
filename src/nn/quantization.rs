//! Grid entries of 4 or 8 bits.
//!
//! Training keeps an exact value for each, in the place of its average. The network sees that value with uniform noise
//! of one step, and in the last updates rounded and fixed, so that the layers can adapt to the rounding.

use crate::samples::hash;

/// The middles of equal parts of −1…1. Each is exactly an f16.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lattice {
    pub bits: u32,
    pub step: f32,
}

impl Lattice {
    /// `None` for 16 bits, which are floats.
    pub fn of(bits: u32) -> Option<Self> {
        (bits < 16).then(|| Self { bits, step: 2.0 / (1 << bits) as f32 })
    }

    #[inline(always)]
    pub fn clamp(self, value: f32) -> f32 {
        let largest = 1.0 - 0.5 * self.step;
        value.max(-largest).min(largest)
    }

    #[inline(always)]
    pub fn round(self, value: f32) -> f32 {
        ((self.clamp(value) / self.step).floor() + 0.5) * self.step
    }

    /// For the weight with this flat index, in the update with this key.
    #[inline(always)]
    pub fn noise(self, key: u32, index: u32) -> f32 {
        ((hash(key.wrapping_add(index)) >> 8) as i32 as f32 / 16_777_216.0 - 0.5) * self.step
    }

    /// The integer that a file stores.
    pub fn code(self, value: f32) -> u8 {
        ((self.round(value) + 1.0) / self.step) as u8
    }

    pub fn value(self, code: u8) -> f32 {
        (f32::from(code) + 0.5) * self.step - 1.0
    }
}
