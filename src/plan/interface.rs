//! What a compiled shader needs and gives, as plain data.

use std::fmt;

use super::{Format, Shape};

pub use super::scalar::Scalar;

/// A type with its layout in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Scalar(Scalar),
    Vector(Scalar, usize),
    Matrix {
        scalar: Scalar,
        columns: usize,
        rows: usize,
        stride: usize,
        row_major: bool,
    },
    /// A length of 0 is an array that runs to the end of its buffer.
    Array {
        element: Box<Type>,
        len: usize,
        stride: usize,
    },
    Struct(Vec<Member>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub name: String,
    pub offset: usize,
    pub ty: Type,
}

impl Type {
    /// Up to the end of the last value. Saturates, since array lengths come from the user.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.bytes(),
            Self::Vector(scalar, count) => scalar.bytes() * count,
            Self::Matrix { columns, rows, stride, row_major, .. } => stride * if *row_major { rows } else { columns },
            Self::Array { len, stride, .. } => len.saturating_mul(*stride),
            Self::Struct(members) => block_bytes(members),
        }
    }

    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) | Self::Vector(scalar, _) | Self::Matrix { scalar, .. } => Some(*scalar),
            Self::Array { element, .. } => element.scalar(),
            Self::Struct(_) => None,
        }
    }
}

pub fn block_bytes(members: &[Member]) -> usize {
    members.iter().map(|member| member.offset.saturating_add(member.ty.bytes())).max().unwrap_or(0)
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => write!(out, "{}", scalar.glsl().0),
            Self::Vector(scalar, count) => write!(out, "{}vec{count}", scalar.glsl().1),
            Self::Matrix { scalar, columns, rows, .. } if columns == rows => {
                write!(out, "{}mat{rows}", scalar.glsl().1)
            }
            Self::Matrix { scalar, columns, rows, .. } => write!(out, "{}mat{columns}x{rows}", scalar.glsl().1),
            Self::Array { element, len, .. } => write!(out, "{element}[{len}]"),
            Self::Struct(_) => write!(out, "struct"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SlotKind {
    Uniform(Vec<Member>),
    Storage(Vec<Member>),
    /// An image with its sampler, as in `sampler2D`.
    Sampled(Scalar),
    Texture(Scalar),
    Sampler,
    /// An `image2D`, with the format written in the shader if there is one.
    Image(Scalar, Option<Format>),
    Scene,
    /// Something that a sketch cannot supply, by its description.
    Unsupported(String),
}

/// A resource that a shader declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    /// Every name that binds it; the first is the one to show.
    pub names: Vec<String>,
    pub kind: SlotKind,
    pub shape: Shape,
    /// Whether it compares depths, as a `sampler2DShadow` does.
    pub is_shadow: bool,
    /// The set and binding in the source, which order the outputs.
    pub declared: (u32, u32),
    /// Whether the code really loads from it, stores to it, or touches it at all.
    pub reads: bool,
    pub writes: bool,
    pub used: bool,
    /// The variable's id in its module.
    pub id: u32,
}

impl Slot {
    pub fn name(&self) -> &str {
        self.names.first().map_or("", String::as_str)
    }
}

/// An input or output of a stage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Varying {
    pub name: String,
    pub location: u32,
    pub ty: Type,
    pub used: bool,
    pub id: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    pub slots: Vec<Slot>,
    pub push: Vec<Member>,
    /// The names of the push block, by which a script may fill it as a whole.
    pub push_names: Vec<String>,
    pub inputs: Vec<Varying>,
    pub outputs: Vec<Varying>,
    pub block: [u32; 3],
    pub shared_bytes: usize,
    pub writes_point_size: bool,
}

impl Varying {
    /// Without the name of the block or struct that it is in.
    pub fn bare_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }
}
