//! A watched value, as `Resource::Watch` holds it: the bits of up to four components.

use super::interface::Scalar;
use super::unpack_scalar;

/// Its type. A `bool` is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watched {
    pub scalar: Scalar,
    pub components: usize,
}

impl Watched {
    /// In all four words of a pixel that never came to the line. It is a NaN that no arithmetic gives, and as an integer
    /// it survives a clear colour's way through a float.
    pub const UNREACHED: u32 = 0x7fc0_de00;

    /// `None` for a pixel that never came to the line.
    pub fn read(self, texel: [u32; 4]) -> Option<Vec<f64>> {
        let scalar = if self.scalar == Scalar::Bool { Scalar::U32 } else { self.scalar };
        let components = texel[..self.components].iter().map(|word| unpack_scalar(scalar, &word.to_le_bytes()));
        (texel != [Self::UNREACHED; 4]).then(|| components.collect())
    }

    /// As in GLSL.
    pub fn name(self) -> String {
        let (lone, prefix) = self.scalar.glsl();
        if self.components == 1 { lone.into() } else { format!("{prefix}vec{}", self.components) }
    }
}
