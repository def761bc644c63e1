//! glTF's materials: their factors, their maps with samplers, and what alpha means.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock};

use glam::{Affine2, Vec2};

use super::data::{Data, file_name};
use super::schema::{self, MapInfo, Sampler, TextureInfo, TextureTransform, item};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::files::omissions::{Omissions, quote};
use crate::files::{Role, picture};
use crate::plan::{
    Alpha, Filter, Map, MapImage, MapKind, Material, Picture, Sampling, UvSource, Wrap, fingerprint_of_bytes,
};

/// A material, and the texture coordinates that its base colour is read at.
#[derive(Default)]
pub struct Surface {
    pub material: Material,
    pub uv: UvSource,
    /// Whether the file says that every alpha is to be ignored.
    pub is_opaque: bool,
}

#[derive(Default)]
pub struct Materials {
    /// The base colours so far, by their image and by whether their alpha is ignored.
    pictures: HashMap<(usize, bool), Arc<Picture>>,
    /// The other maps so far, by their image.
    images: HashMap<usize, Arc<MapImage>>,
}

impl Materials {
    pub fn read(&mut self, data: &Data, index: Option<usize>, omissions: &mut Omissions) -> Result<Surface> {
        let Some(index) = index else {
            let material = with_factors(&schema::Material::default());
            return Ok(Surface { material, is_opaque: true, ..Surface::default() });
        };
        let source = item(&data.document.materials, index, "material")?;
        let specular = source.extensions.specular_glossiness.as_ref();
        let has_specular_map = specular.is_some_and(|specular| specular.specular_glossiness_texture.is_some());
        omissions.add_present([(has_specular_map, "specular-glossiness textures")]);
        let metallic = &source.pbr_metallic_roughness;
        let (factor, texture) = match &source.extensions.specular_glossiness {
            Some(specular) => (specular.diffuse_factor, &specular.diffuse_texture),
            None => (metallic.base_color_factor, &metallic.base_color_texture),
        };
        let alpha = match source.alpha_mode.as_deref().unwrap_or("OPAQUE") {
            "OPAQUE" => Alpha::Unused,
            "MASK" => Alpha::Mask(source.alpha_cutoff.unwrap_or(0.5)),
            "BLEND" => Alpha::Blend,
            other => bail!("material {index}: there is no alpha mode {}", quote(other)),
        };
        let is_opaque = alpha == Alpha::Unused;
        let [red, green, blue, opacity] = factor.unwrap_or([1.0; 4]);
        let base_color = [red, green, blue, if is_opaque { 1.0 } else { opacity }];
        let material = Material { base_color, alpha, ..with_factors(source) };
        let mut surface = Surface { material, is_opaque, ..Surface::default() };
        if let Some(info) = texture {
            self.add_texture(data, info, &mut surface, omissions)?;
        }
        let maps = [
            &source.normal_texture,
            &metallic.metallic_roughness_texture,
            &source.occlusion_texture,
            &source.emissive_texture,
        ];
        for (kind, info) in MapKind::FURTHER.into_iter().zip(maps) {
            surface.material.maps.extend(info.as_ref().map(|info| (kind, self.map(data, info, surface.uv))));
        }
        Ok(surface)
    }

    /// A fault in a map matters only to a shader that samples it, so it is kept for then.
    fn map(&mut self, data: &Data, info: &MapInfo, base: UvSource) -> Map {
        let mut read = || -> Result<_> {
            let index = info.index.ok_or_else(|| Diagnostic::error("a texture has no `index`"))?;
            let (image, sampling) = texture(data, index)?;
            let image =
                image.ok_or_else(|| Diagnostic::error(format!("texture {index} has no image that Pupil reads")))?;
            let known = match self.images.entry(image) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(slot) => slot.insert(Arc::new(map_image(data, image)?)),
            };
            Ok((known.clone(), sampling))
        };
        let faulty = |error: Diagnostic| (Arc::new(MapImage::Faulty(error.message)), Sampling::IMAGE);
        let (image, sampling) = read().unwrap_or_else(faulty);
        let coordinates = Some(uv_source(info.tex_coord, &info.extensions.transform)).filter(|own| *own != base);
        Map { image, sampling, coordinates }
    }

    fn add_texture(
        &mut self,
        data: &Data,
        info: &TextureInfo,
        surface: &mut Surface,
        omissions: &mut Omissions,
    ) -> Result<()> {
        surface.uv = uv_source(info.tex_coord, &info.extensions.transform);
        let (image, sampling) = texture(data, info.index)?;
        surface.material.sampling = sampling;
        let Some(image) = image else {
            omissions.add(format!("texture {}, which has no image that Pupil reads", info.index));
            return Ok(());
        };
        let key = (image, surface.is_opaque);
        let picture = match self.pictures.get(&key) {
            Some(known) => known.clone(),
            None => {
                let picture = read_image(data, image, omissions)?;
                Arc::new(if surface.is_opaque && picture.channels == 4 { picture.opaque() } else { picture })
            }
        };
        self.pictures.insert(key, picture.clone());
        surface.material.texture = Some(picture);
        Ok(())
    }
}

fn with_factors(source: &schema::Material) -> Material {
    let own = &source.pbr_metallic_roughness;
    let (metallic, roughness) = match &source.extensions.specular_glossiness {
        Some(specular) => (0.0, 1.0 - specular.glossiness_factor.unwrap_or(1.0)),
        None => (own.metallic_factor.unwrap_or(1.0), own.roughness_factor.unwrap_or(1.0)),
    };
    let strength = source.extensions.emissive_strength.emissive_strength.unwrap_or(1.0);
    Material {
        metallic,
        roughness,
        normal_scale: source.normal_texture.as_ref().and_then(|map| map.scale).unwrap_or(1.0),
        occlusion_strength: source.occlusion_texture.as_ref().and_then(|map| map.strength).unwrap_or(1.0),
        emissive: source.emissive_factor.map(|channel| channel * strength),
        ..Material::default()
    }
}

fn uv_source(set: u32, transform: &TextureTransform) -> UvSource {
    let scale = transform.scale.map_or(Vec2::ONE, Vec2::from);
    UvSource {
        set: transform.tex_coord.unwrap_or(set),
        // The rotation is counter-clockwise as seen with v running down.
        transform: Affine2::from_scale_angle_translation(scale, -transform.rotation, transform.offset.into()),
    }
}

/// The index of its image, if it has one that Pupil reads, and its sampler.
fn texture(data: &Data, index: usize) -> Result<(Option<usize>, Sampling)> {
    let texture = item(&data.document.textures, index, "texture")?;
    let own = |index: usize| {
        let sampling = sampling(item(&data.document.samplers, index, "sampler")?);
        sampling.map_err(|why| Diagnostic::error(format!("sampler {index}: {why}")))
    };
    // Where there are two, both show the same, and the plain one is the surer.
    let image = texture.source.or(texture.extensions.webp.source).or(texture.extensions.dds.source);
    Ok((image, texture.sampler.map_or(Ok(Sampling::IMAGE), own)?))
}

fn map_image(data: &Data, index: usize) -> Result<MapImage> {
    let uri = item(&data.document.images, index, "image")?.uri.as_deref();
    if let Some(name) = uri.map(file_name).transpose()?.flatten() {
        return Ok(MapImage::File { from: data.path.into(), name });
    }
    let bytes = image_bytes(data, index)?;
    data.reserve(bytes.len(), 1)?;
    let fingerprint = fingerprint_of_bytes((), &bytes);
    Ok(MapImage::Embedded { label: format!("image {index}"), bytes, fingerprint, decoded: OnceLock::new() })
}

fn image_bytes(data: &Data, index: usize) -> Result<Vec<u8>> {
    let image = item(&data.document.images, index, "image")?;
    match (&image.uri, image.buffer_view) {
        (Some(uri), _) => data.fetch(uri, Role::Texture),
        (_, Some(view)) => Ok(data.view(view)?.into()),
        _ => bail!("image {index} has neither `uri` nor `bufferView`"),
    }
}

fn read_image(data: &Data, index: usize, omissions: &mut Omissions) -> Result<Picture> {
    let bytes = image_bytes(data, index)?;
    let mut own = Omissions::default();
    let decoded = picture::decode(&bytes, &data.files.memory_budget, &mut own);
    omissions.add_nested(own, &format!("image {index}"));
    decoded.map_err(|cause| Diagnostic::error(format!("image {index}: {cause}")))
}

/// The numbers are OpenGL's.
fn sampling(sampler: &Sampler) -> Result<Sampling, String> {
    use Filter::{Linear, Nearest};
    let wrap = |code: Option<u32>| match code {
        None | Some(10497) => Ok(Wrap::Repeat),
        Some(33071) => Ok(Wrap::Clamp),
        Some(33648) => Ok(Wrap::Mirror),
        Some(other) => Err(format!("there is no wrap mode {other}")),
    };
    let filter = match sampler.mag_filter {
        None | Some(9729) => Linear,
        Some(9728) => Nearest,
        Some(other) => return Err(format!("there is no `magFilter` {other}")),
    };
    let (min_filter, mip_filter) = match sampler.min_filter {
        None => (filter, Some(filter)),
        Some(9728) => (Nearest, None),
        Some(9729) => (Linear, None),
        Some(9984) => (Nearest, Some(Nearest)),
        Some(9985) => (Linear, Some(Nearest)),
        Some(9986) => (Nearest, Some(Linear)),
        Some(9987) => (Linear, Some(Linear)),
        Some(other) => return Err(format!("there is no `minFilter` {other}")),
    };
    Ok(Sampling {
        filter,
        min_filter,
        mip_filter: mip_filter.unwrap_or(Nearest),
        wraps: [wrap(sampler.wrap_s)?, wrap(sampler.wrap_t)?],
        mipmaps: mip_filter.is_some(),
        compares: false,
    })
}
