//! Materials, as glTF's metallic-roughness model has them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use glam::{Affine2, Vec2};

use super::{Picture, Sampling, Texels, Value, fingerprint};

/// What a material's alpha means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Alpha {
    Unused,
    /// What lies below this cutoff is a hole.
    Mask(f32),
    Blend,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MapKind {
    BaseColor,
    Normal,
    MetallicRoughness,
    Occlusion,
    Emissive,
}

impl MapKind {
    /// All but the base colour.
    pub const FURTHER: [Self; 4] = [Self::Normal, Self::MetallicRoughness, Self::Occlusion, Self::Emissive];

    fn stem(self) -> &'static str {
        match self {
            Self::BaseColor => "base_color",
            Self::Normal => "normal",
            Self::MetallicRoughness => "metallic_roughness",
            Self::Occlusion => "occlusion",
            Self::Emissive => "emissive",
        }
    }

    /// Its name in a shader.
    pub fn sampler(self) -> String {
        format!("{}_texture", self.stem())
    }

    pub fn of_sampler(name: &str) -> Option<Self> {
        Self::FURTHER.into_iter().chain([Self::BaseColor]).find(|kind| kind.sampler() == name)
    }

    /// The name of the attribute that says where it is read.
    pub fn coordinates(self) -> String {
        format!("{}_uv", self.stem())
    }

    /// Whether it holds colours, which may be sRGB, and not plain numbers.
    pub fn is_colour(self) -> bool {
        matches!(self, Self::BaseColor | Self::Emissive)
    }

    /// What stands in where a material has no such map: it leaves the normal, or the factor, as it is.
    pub fn neutral(self) -> Picture {
        match self {
            Self::Normal => Picture::new([1, 1], Texels::Floats(vec![0.5, 0.5, 1.0, 1.0])),
            _ => Picture::new([1, 1], Texels::Bytes(vec![255; 4])),
        }
    }
}

/// Where a map is read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct UvSource {
    pub set: u32,
    pub transform: Affine2,
}

impl UvSource {
    /// The name of the extra attribute that it starts from.
    pub fn extra(self) -> String {
        format!("uv{}", self.set)
    }

    pub fn apply(self, [u, v, ..]: [f32; 4]) -> [f32; 2] {
        self.transform.transform_point2(Vec2::new(u, v)).into()
    }
}

/// A map's image. It is decoded only for a shader that samples it, so a model loads as fast as if it had none.
#[derive(Debug)]
pub enum MapImage {
    /// A `name` that is written in the file `from`.
    File {
        from: PathBuf,
        name: String,
    },
    Embedded {
        label: String,
        bytes: Vec<u8>,
        fingerprint: u64,
        decoded: OnceLock<Arc<Picture>>,
    },
    /// Why it cannot be had.
    Faulty(String),
}

#[derive(Clone, Debug)]
pub struct Map {
    pub image: Arc<MapImage>,
    pub sampling: Sampling,
    /// `None` where it is read at `uv`, as the base colour is.
    pub coordinates: Option<UvSource>,
}

/// A map that is ready for the device.
#[derive(Clone, Debug)]
pub struct Texture {
    pub picture: Arc<Picture>,
    pub srgb: bool,
    pub sampling: Sampling,
}

#[derive(Clone, Debug)]
pub struct Material {
    pub base_color: [f32; 4],
    /// The base colour's.
    pub texture: Option<Arc<Picture>>,
    pub sampling: Sampling,
    pub alpha: Alpha,
    pub metallic: f32,
    pub roughness: f32,
    pub normal_scale: f32,
    pub occlusion_strength: f32,
    pub emissive: [f32; 3],
    /// The further ones.
    pub maps: BTreeMap<MapKind, Map>,
}

impl Default for Material {
    fn default() -> Self {
        Self {
            base_color: [1.0; 4],
            texture: None,
            sampling: Sampling::IMAGE,
            alpha: Alpha::Unused,
            metallic: 0.0,
            roughness: 1.0,
            normal_scale: 1.0,
            occlusion_strength: 1.0,
            emissive: [0.0; 3],
            maps: BTreeMap::new(),
        }
    }
}

impl Material {
    /// With `FACTORS`, the members of a shader's blocks that a material fills.
    pub const BASE_MEMBERS: [&str; 2] = ["base_color", "alpha_cutoff"];
    pub const FACTORS: [&str; 5] =
        ["metallic_factor", "roughness_factor", "normal_scale", "occlusion_strength", "emissive_factor"];

    pub fn has_member(name: &str) -> bool {
        Self::BASE_MEMBERS.contains(&name) || Self::FACTORS.contains(&name)
    }

    pub fn member(&self, name: &str) -> Option<Value> {
        let number = match name {
            "base_color" => return Some(Value::vector(self.base_color)),
            "emissive_factor" => return Some(Value::vector(self.emissive)),
            "alpha_cutoff" => self.alpha_cutoff(),
            "metallic_factor" => self.metallic,
            "roughness_factor" => self.roughness,
            "normal_scale" => self.normal_scale,
            "occlusion_strength" => self.occlusion_strength,
            _ => return None,
        };
        Some(Value::Number(number.into()))
    }

    fn alpha_cutoff(&self) -> f32 {
        if let Alpha::Mask(cutoff) = self.alpha { cutoff } else { 0.0 }
    }

    pub fn fingerprint(&self) -> u64 {
        let texture = self.texture.as_ref().map(|image| (image.fingerprint, image.is_linear));
        let factors = [self.alpha_cutoff(), self.metallic, self.roughness, self.normal_scale, self.occlusion_strength];
        let numbers: Vec<u32> =
            [&factors[..], &self.base_color, &self.emissive].concat().into_iter().map(f32::to_bits).collect();
        let of_map = |(kind, map): (&MapKind, &Map)| {
            let image = match &*map.image {
                MapImage::File { from, name } => fingerprint((from, name)),
                MapImage::Embedded { fingerprint, .. } => *fingerprint,
                MapImage::Faulty(why) => fingerprint(why),
            };
            let coordinates = map.coordinates.map(|uv| (uv.set, uv.transform.to_cols_array().map(f32::to_bits)));
            fingerprint((kind, image, map.sampling, coordinates))
        };
        fingerprint((texture, numbers, self.sampling, self.maps.iter().map(of_map).collect::<Vec<_>>()))
    }
}
