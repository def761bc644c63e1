//! Texel formats and image shapes.

use super::scalar::Scalar;
use super::{Extent, Size, named_enum};

named_enum!(Format {
    Rgba8 = "rgba8", Rgba16f = "rgba16f", Rgba32f = "rgba32f",
    R8 = "r8", R16f = "r16f", R32f = "r32f", Rg16f = "rg16f", Rg32f = "rg32f",
    R32u = "r32u", Rg32u = "rg32u", Rgba32u = "rgba32u", R32i = "r32i", Rgba32i = "rgba32i",
});

impl Format {
    pub fn channels(self) -> usize {
        match self {
            Self::R8 | Self::R16f | Self::R32f | Self::R32u | Self::R32i => 1,
            Self::Rg16f | Self::Rg32f | Self::Rg32u => 2,
            Self::Rgba8 | Self::Rgba16f | Self::Rgba32f | Self::Rgba32u | Self::Rgba32i => 4,
        }
    }

    pub fn scalar(self) -> Scalar {
        match self {
            Self::Rgba8 | Self::R8 => Scalar::Unorm8,
            Self::Rgba16f | Self::R16f | Self::Rg16f => Scalar::F16,
            Self::Rgba32f | Self::R32f | Self::Rg32f => Scalar::F32,
            Self::R32u | Self::Rg32u | Self::Rgba32u => Scalar::U32,
            Self::R32i | Self::Rgba32i => Scalar::I32,
        }
    }

    /// The type of one channel as a shader sees it.
    pub fn shader_scalar(self) -> Scalar {
        if self.scalar().is_integer() { self.scalar() } else { Scalar::F32 }
    }

    pub fn texel_bytes(self) -> usize {
        self.channels() * self.scalar().bytes()
    }
}

named_enum!(
    /// How a shader samples an image.
    Shape { Flat = "flat", Cube = "cube", Volume = "volume" }
);

impl Shape {
    /// Its type in GLSL.
    pub fn sampler(self) -> &'static str {
        match self {
            Self::Flat => "sampler2D",
            Self::Cube => "samplerCube",
            Self::Volume => "sampler3D",
        }
    }

    pub fn of_sampler(ty: &str) -> Option<Self> {
        [Self::Flat, Self::Cube, Self::Volume].into_iter().find(|shape| shape.sampler() == ty)
    }
}

/// How an image is cut into faces or slices, which lie one under another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stack {
    pub shape: Shape,
    pub slices: u32,
}

impl Stack {
    pub const FLAT: Self = Self { shape: Shape::Flat, slices: 1 };
    /// The side of a volume that every device allows.
    const LARGEST_VOLUME: u32 = 256;

    /// The image cut into squares, unless it is flat.
    pub fn of_squares(shape: Shape, extent: Extent) -> Result<Self, String> {
        match (shape, extent) {
            (Shape::Flat, _) => Ok(Self::FLAT),
            (_, Extent::Window(_)) => Err("a cube or a volume needs a fixed `size`".into()),
            (Shape::Volume, Extent::Fixed([width, height])) if height % width != 0 => {
                Err(format!("a volume is up to 256 squares, one under another, and {width}×{height} is not"))
            }
            (_, Extent::Fixed(size)) => {
                let stack = Self { shape, slices: (size[1] / size[0]).max(1) };
                stack.check(size).map(|()| stack)
            }
        }
    }

    pub fn check(self, size @ [width, height]: Size) -> Result<(), String> {
        let extent = self.extent(size);
        match self.shape {
            Shape::Cube if height != 6 * width => {
                Err(format!("a cube is six squares, one under another, and {width}×{height} is not"))
            }
            Shape::Volume if extent.iter().any(|&side| side > Self::LARGEST_VOLUME) => {
                let [width, height, depth] = extent;
                Err(format!("a volume may be at most {} a side, not {width}×{height}×{depth}", Self::LARGEST_VOLUME))
            }
            _ => Ok(()),
        }
    }

    /// The width, height and depth that a shader sees in an image of this size.
    pub fn extent(self, [width, height]: Size) -> [u32; 3] {
        [width, height / self.slices, if self.shape == Shape::Volume { self.slices } else { 1 }]
    }
}
