//! The scalar types of shaders, targets and buffers.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    Unorm8,
    F16,
    F32,
    F64,
    I32,
    U32,
    /// Any other integer: its bytes, and whether it is signed.
    Int(u8, bool),
}

impl Scalar {
    pub fn bytes(self) -> usize {
        match self {
            Self::Unorm8 => 1,
            Self::F16 => 2,
            Self::Bool | Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 => 8,
            Self::Int(bytes, _) => bytes.into(),
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::I32 | Self::U32 | Self::Int(..))
    }

    /// GLSL's name for the scalar, and its prefix for vectors and samplers.
    pub fn glsl(self) -> (&'static str, &'static str) {
        match self {
            Self::Bool => ("bool", "b"),
            Self::Unorm8 | Self::F32 => ("float", ""),
            Self::F16 => ("float16_t", "f16"),
            Self::F64 => ("double", "d"),
            Self::I32 | Self::Int(_, true) => ("int", "i"),
            Self::U32 | Self::Int(_, false) => ("uint", "u"),
        }
    }
}
