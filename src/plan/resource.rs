//! Targets, images and buffers.

use std::sync::Arc;

use super::interface::Scalar;
use super::{Size, Supplied, fingerprint, named_enum};
use crate::diagnostic::Site;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Resource {
    Target(usize),
    /// A target's content one frame ago.
    Previous(usize),
    Image(usize),
    Buffer(usize),
    Scene(usize),
    /// The published weights of the `learn` or `frozen` pass with this index.
    Weights(usize),
    /// A word for each pass, raised when one of its loops runs out of budget.
    LoopFlags,
}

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
    /// How a shader samples an image. The faces of a cube and the slices of a volume are squares, one under another.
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

    /// The width, height and depth that a shader sees in an image of this size.
    pub fn extent(self, [width, height]: Size) -> [u32; 3] {
        match self {
            Self::Flat => [width, height, 1],
            Self::Cube => [width, width, 1],
            Self::Volume => [width, width, height / width],
        }
    }

    pub fn check(self, extent: Extent) -> Result<(), String> {
        match (self, extent) {
            (Self::Flat, _) => Ok(()),
            (_, Extent::Window(_)) => Err("a cube or a volume needs a fixed `size`".into()),
            (Self::Cube, Extent::Fixed([width, height])) if height != 6 * width => {
                Err(format!("a cube is six squares, one under another, and {width}×{height} is not"))
            }
            (Self::Volume, Extent::Fixed([width, height])) if height % width != 0 || height / width > 256 => {
                Err(format!("a volume is up to 256 squares, one under another, and {width}×{height} is not"))
            }
            _ => Ok(()),
        }
    }
}

named_enum!(Filter { Linear = "linear", Nearest = "nearest" });
named_enum!(Wrap { Clamp = "clamp", Repeat = "repeat", Mirror = "mirror", Border = "border" });

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampling {
    pub filter: Filter,
    pub wrap: Wrap,
    pub mipmaps: bool,
}

impl Sampling {
    pub const TARGET: Self = Self { filter: Filter::Linear, wrap: Wrap::Clamp, mipmaps: false };
    pub const IMAGE: Self = Self { filter: Filter::Linear, wrap: Wrap::Repeat, mipmaps: true };
    pub const EXACT: Self = Self { filter: Filter::Nearest, wrap: Wrap::Clamp, mipmaps: false };
}

/// Sizes stay symbolic, so that a resize needs no new run of the script.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    Fixed(Size),
    /// The window's size times a scale.
    Window(f64),
}

impl Extent {
    pub fn scaled(self, scale: f64) -> Self {
        match self {
            Self::Fixed(size) => Self::Fixed(Self::Window(scale).resolve(size)),
            Self::Window(own) => Self::Window(own * scale),
        }
    }

    pub fn resolve(self, window: Size) -> Size {
        match self {
            Self::Fixed(size) => size,
            Self::Window(scale) => window.map(|side| ((f64::from(side) * scale).round() as u32).max(1)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Target {
    pub name: String,
    pub extent: Extent,
    pub format: Format,
    /// Left open, a target has depth when a mesh is drawn into it.
    pub depth: Option<bool>,
    pub srgb: bool,
    /// The `learn` or `frozen` pass whose output this is.
    pub network: Option<usize>,
    pub site: Site,
}

#[derive(Debug)]
pub enum Texels {
    Bytes(Vec<u8>),
    Floats(Vec<f32>),
}

/// RGBA pixels, top row first.
#[derive(Debug)]
pub struct Picture {
    pub size: Size,
    pub texels: Texels,
    pub fingerprint: u64,
}

impl Picture {
    pub fn new(size: Size, texels: Texels) -> Self {
        let mut picture = Self { size, texels, fingerprint: 0 };
        picture.fingerprint = fingerprint((size, picture.bytes()));
        picture
    }

    /// The pictures one under another, each upside down with `flip`. `None` unless all have one size and type.
    pub fn stacked(pictures: &[Arc<Self>], flip: bool) -> Option<Self> {
        let (first, mut bytes) = (pictures.first()?, Vec::new());
        for picture in pictures {
            if (picture.size, picture.bytes().len()) != (first.size, first.bytes().len()) {
                return None;
            }
            let mut rows: Vec<&[u8]> = picture.bytes().chunks(first.bytes().len() / first.size[1] as usize).collect();
            if flip {
                rows.reverse();
            }
            bytes.extend_from_slice(&rows.concat());
        }
        let texels = match first.texels {
            Texels::Bytes(_) => Texels::Bytes(bytes),
            Texels::Floats(_) => Texels::Floats(bytemuck::pod_collect_to_vec(&bytes)),
        };
        Some(Self::new([first.size[0], first.size[1] * pictures.len() as u32], texels))
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.texels {
            Texels::Bytes(bytes) => bytes,
            Texels::Floats(floats) => bytemuck::cast_slice(floats),
        }
    }
}

/// What fills a live texture, such as the keyboard or a sound.
pub trait Signal: std::fmt::Debug + Send + Sync {
    /// Texels like those of the image's picture.
    fn bytes_at(&self, moment: &super::Moment) -> Vec<u8>;
}

#[derive(Clone, Debug)]
pub struct Image {
    pub name: String,
    /// Of a live texture, only its size and format.
    pub picture: Arc<Picture>,
    pub signal: Option<Arc<dyn Signal>>,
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
                let scalar = [("u", Scalar::U32), ("i", Scalar::I32)].into_iter().find(|(s, _)| name.starts_with(s));
                (scalar.map_or(Scalar::F32, |(_, scalar)| scalar), name[name.len() - 1..].parse::<usize>().ok()?)
            }
        };
        // In std430 an array of three-component vectors is spaced like one of four.
        Some(Self { scalar, components, stride: components.next_power_of_two() * scalar.bytes(), typed: true })
    }

    pub fn raw(stride: usize) -> Self {
        Self { scalar: Scalar::F32, components: stride / 4, stride, typed: false }
    }

    /// Lays out `data` as whole elements.
    pub fn encode(self, data: &super::Value) -> Result<Vec<u8>, String> {
        let numbers = data.flatten()?;
        if numbers.is_empty() || numbers.len() % self.components != 0 {
            let (count, each) = (numbers.len(), self.components);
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
