//! Copies of the layers' weights in the form that one kernel reads fastest.
//!
//! The f32 master weights stay in the flat layout, so checkpoints and saving are the same for every back end.

use half::f16;

use super::Model;

/// Where one copy of a weight goes, as `shaders/nn/put.glsl` reads it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place(pub(super) i32);

impl Place {
    const NONE: Self = Self(-1);

    pub fn f16(index: usize) -> Self {
        Self(2 * index as i32 + 1)
    }

    pub fn f32(index: usize) -> Self {
        Self(4 * index as i32)
    }

    /// The index that `Place::f16` was given, or −1 for no place.
    pub fn f16_index(self) -> i32 {
        self.0 >> 1
    }

    fn is_f16(self) -> bool {
        self != Self::NONE && self.0 % 2 == 1
    }
}

#[derive(Clone)]
pub struct Packing {
    /// Up to two for each flat weight of the layers.
    pub places: Vec<[Place; 2]>,
    /// A multiple of 16.
    pub bytes: usize,
}

impl Packing {
    /// Makes a packing in which no weight has a place yet.
    pub fn new(model: &Model, bytes: usize) -> Self {
        Self { places: vec![[Place::NONE; 2]; model.dense_len], bytes }
    }

    pub fn has_f16(&self) -> bool {
        self.places.iter().flatten().any(|place| place.is_f16())
    }

    pub fn pack(&self, weights: &[f32]) -> Vec<u8> {
        let mut bytes = vec![0; self.bytes];
        for (places, &weight) in self.places.iter().zip(weights) {
            for &place in places.iter().filter(|&&place| place != Place::NONE) {
                let to = &mut bytes[place.0 as usize & !1..];
                if place.is_f16() {
                    to[..2].copy_from_slice(&f16::from_f32(weight).to_ne_bytes());
                } else {
                    to[..4].copy_from_slice(&weight.to_ne_bytes());
                }
            }
        }
        bytes
    }
}
