//! Targets, images and buffers.

use std::sync::Arc;

use super::interface::Scalar;
use super::{Extent, Format, Picture, Supplied, named_enum};
use crate::diagnostic::Site;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Resource {
    Target(usize),
    /// A target's content one frame ago.
    Previous(usize),
    /// The depth buffer that a target owns.
    Depth(usize),
    Image(usize),
    Buffer(usize),
    Scene(usize),
    /// The published weights of the `learn` or `frozen` pass with this index.
    Weights(usize),
    /// The `Scaling` of the same.
    Scaling(usize),
    /// A word for each pass, raised when one of its loops runs out of budget. Then one more for each, raised when it
    /// calls a fit outside its domain.
    Flags,
    /// Where `debugPrintfEXT` writes.
    Printout,
    /// The bits of a watched value for each pixel, and the depth of the draws that give it.
    Watch,
    WatchDepth,
}

named_enum!(Filter { Linear = "linear", Nearest = "nearest" });
named_enum!(Wrap { Clamp = "clamp", Repeat = "repeat", Mirror = "mirror", Border = "border" });

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Sampling {
    /// Where a texel is larger than a pixel.
    pub filter: Filter,
    /// Where it is smaller.
    pub min_filter: Filter,
    /// Between two mipmap levels.
    pub mip_filter: Filter,
    /// For u and for v. A volume's w wraps as u does.
    pub wraps: [Wrap; 2],
    pub mipmaps: bool,
    /// For a `sampler2DShadow`: it gives the share of depths that lie at or behind the one that is asked about.
    pub compares: bool,
}

impl Sampling {
    pub const TARGET: Self = Self::new(Filter::Linear, Wrap::Clamp, false);
    pub const IMAGE: Self = Self::new(Filter::Linear, Wrap::Repeat, true);
    pub const EXACT: Self = Self::new(Filter::Nearest, Wrap::Clamp, false);

    const fn new(filter: Filter, wrap: Wrap, mipmaps: bool) -> Self {
        Self { filter, min_filter: filter, mip_filter: filter, wraps: [wrap; 2], mipmaps, compares: false }
    }

    /// With one filter for all three uses.
    pub fn filtered(self, filter: Filter) -> Self {
        Self { filter, min_filter: filter, mip_filter: filter, ..self }
    }
}

#[derive(Clone, Debug)]
pub struct Target {
    pub name: String,
    pub extent: Extent,
    pub format: Format,
    /// With `None`, a target has depth when a mesh is drawn into it.
    pub depth: Option<bool>,
    pub srgb: bool,
    /// The `learn` or `frozen` pass whose output this is.
    pub network: Option<usize>,
    pub site: Site,
}

/// What fills a live texture, such as the keyboard or a sound.
pub trait Signal: std::fmt::Debug + Send + Sync {
    /// Texels like those of the image's picture.
    fn bytes_at(&self, frame_inputs: &super::FrameInputs) -> Vec<u8>;
}

/// What fills a moving picture. A frame is large, so it is known by its number, and read only if a pass needs it.
pub trait Frames: std::fmt::Debug + Send + Sync {
    fn number_at(&self, frame_inputs: &super::FrameInputs) -> u64;

    /// Texels like those of the image's picture.
    fn read(&self, number: u64) -> Result<Arc<[u8]>, String>;

    /// The time at which a file's last frame begins.
    fn last_time(&self) -> Option<f64> {
        None
    }
}

#[derive(Clone, Debug)]
pub struct Image {
    pub name: String,
    /// For a live texture, this gives only the size and format.
    pub picture: Arc<Picture>,
    pub signal: Option<Arc<dyn Signal>>,
    pub frames: Option<Arc<dyn Frames>>,
    pub srgb: bool,
    pub site: Site,
}

/// The type of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    pub scalar: Scalar,
    pub components: usize,
    pub stride: usize,
    /// False for raw bytes, which are taken as floats on the host but may be anything in a shader.
    pub typed: bool,
}

impl Element {
    pub const NAMES: [&str; 14] = [
        "f32", "u32", "i32", "f16", "vec2", "vec3", "vec4", "uvec2", "uvec3", "uvec4", "ivec2", "ivec3", "ivec4",
        "mat4",
    ];

    pub fn named(name: &str) -> Option<Self> {
        let (scalar, components) = match name {
            _ if !Self::NAMES.contains(&name) => return None,
            "f32" => (Scalar::F32, 1),
            "u32" => (Scalar::U32, 1),
            "i32" => (Scalar::I32, 1),
            "f16" => (Scalar::F16, 1),
            "mat4" => (Scalar::F32, 16),
            _ => {
                let scalar = match &name[..1] {
                    "u" => Scalar::U32,
                    "i" => Scalar::I32,
                    _ => Scalar::F32,
                };
                (scalar, name[name.len() - 1..].parse::<usize>().ok()?)
            }
        };
        // In std430 an array of three-component vectors is spaced like one of four.
        Some(Self { scalar, components, stride: components.next_power_of_two() * scalar.bytes(), typed: true })
    }

    pub fn raw(stride: usize) -> Self {
        Self { scalar: Scalar::F32, components: stride / 4, stride, typed: false }
    }

    /// Numbers may be grouped into larger elements either way; anything else is a mistake that would show as garbage.
    pub fn can_be_grouped_as(self, stride: usize) -> bool {
        stride > 0 && (stride.is_multiple_of(self.stride) || self.stride.is_multiple_of(stride))
    }

    /// Pairs of halves are also read as words.
    pub fn can_be_read_as(self, scalar: Scalar) -> bool {
        !self.typed || scalar == self.scalar || (self.scalar, scalar) == (Scalar::F16, Scalar::U32)
    }

    /// Lays out `data` as whole elements.
    pub fn encode(self, data: &super::Value) -> Result<Vec<u8>, String> {
        let numbers = data.flatten()?;
        if numbers.is_empty() || numbers.len() % self.components != 0 {
            let count = numbers.len();
            let each = self.components;
            return Err(format!("{count} numbers do not make one or more whole elements of {each}"));
        }
        let mut bytes = vec![0; numbers.len() / self.components * self.stride];
        for (element, numbers) in bytes.chunks_mut(self.stride).zip(numbers.chunks(self.components)) {
            for (slot, &number) in element.chunks_mut(self.scalar.bytes()).zip(numbers) {
                super::pack::pack_scalar(self.scalar, number, slot)?;
            }
        }
        Ok(bytes)
    }
}

#[derive(Clone, Debug)]
pub enum Contents {
    Zeroed(u32),
    Bytes(Arc<[u8]>),
    Callback(Supplied),
}

#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: String,
    pub element: Element,
    pub contents: Contents,
    pub site: Site,
}

impl Buffer {
    /// `None` while a callback decides.
    pub fn fixed_len(&self) -> Option<u32> {
        match &self.contents {
            Contents::Zeroed(len) => Some(*len),
            Contents::Bytes(bytes) => Some((bytes.len() / self.element.stride) as u32),
            Contents::Callback(_) => None,
        }
    }
}
