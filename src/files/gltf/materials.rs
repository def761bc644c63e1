//! glTF's materials: the base colour, its texture and sampler, and what alpha means.

use std::collections::HashMap;
use std::sync::Arc;

use glam::{Affine2, Vec2};

use super::data::Data;
use super::schema::{self, Sampler, TextureInfo, item};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::files::omissions::{Omissions, quote};
use crate::files::{Role, picture};
use crate::plan::{Alpha, Filter, Material, Picture, Sampling, Wrap};

/// A material, and the texture coordinates that its texture is read at.
#[derive(Default)]
pub struct Surface {
    pub material: Material,
    pub uv_set: u32,
    pub uv_transform: Affine2,
    /// Whether the file says that every alpha is to be ignored.
    pub is_opaque: bool,
}

/// The pictures so far, by their image and by whether their alpha is ignored.
#[derive(Default)]
pub struct Materials(HashMap<(usize, bool), Arc<Picture>>);

impl Materials {
    pub fn read(&mut self, data: &Data, index: Option<usize>, omissions: &mut Omissions) -> Result<Surface> {
        let Some(index) = index else { return Ok(Surface { is_opaque: true, ..Surface::default() }) };
        let source = item(&data.document.materials, index, "material")?;
        note_omissions(source, omissions);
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
        let material = Material { base_color, alpha, ..Material::default() };
        let mut surface = Surface { material, is_opaque, ..Surface::default() };
        if let Some(info) = texture {
            self.add_texture(data, info, &mut surface, omissions)?;
        }
        Ok(surface)
    }

    fn add_texture(
        &mut self,
        data: &Data,
        info: &TextureInfo,
        surface: &mut Surface,
        omissions: &mut Omissions,
    ) -> Result<()> {
        let transform = &info.extensions.transform;
        surface.uv_set = transform.tex_coord.unwrap_or(info.tex_coord);
        // The rotation is counter-clockwise as seen with v running down.
        let scale = transform.scale.map_or(Vec2::ONE, Vec2::from);
        surface.uv_transform =
            Affine2::from_scale_angle_translation(scale, -transform.rotation, transform.offset.into());

        let texture = item(&data.document.textures, info.index, "texture")?;
        if let Some(index) = texture.sampler {
            let sampling = sampling(item(&data.document.samplers, index, "sampler")?);
            surface.material.sampling = sampling.map_err(|why| Diagnostic::error(format!("sampler {index}: {why}")))?;
        }
        // Where there are two, both show the same, and the plain one is the surer.
        let Some(image) = texture.source.or(texture.extensions.webp.source).or(texture.extensions.dds.source) else {
            omissions.add(format!("texture {}, which has no image that Pupil reads", info.index));
            return Ok(());
        };
        let key = (image, surface.is_opaque);
        let picture = match self.0.get(&key) {
            Some(known) => known.clone(),
            None => {
                let picture = read_image(data, image, omissions)?;
                Arc::new(if surface.is_opaque && picture.channels == 4 { picture.opaque() } else { picture })
            }
        };
        self.0.insert(key, picture.clone());
        surface.material.texture = Some(picture);
        Ok(())
    }
}

fn note_omissions(material: &schema::Material, omissions: &mut Omissions) {
    let specular = material.extensions.specular_glossiness.as_ref();
    omissions.add_present([
        (material.normal_texture.is_some(), "normal textures"),
        (material.occlusion_texture.is_some(), "occlusion textures"),
        (material.pbr_metallic_roughness.metallic_roughness_texture.is_some(), "metallic-roughness textures"),
        (
            specular.is_some_and(|specular| specular.specular_glossiness_texture.is_some()),
            "specular-glossiness textures",
        ),
        (material.emissive_factor != [0.0; 3], "emissive colours and textures"),
    ]);
}

fn read_image(data: &Data, index: usize, omissions: &mut Omissions) -> Result<Picture> {
    let image = item(&data.document.images, index, "image")?;
    let bytes = match (&image.uri, image.buffer_view) {
        (Some(uri), _) => data.fetch(uri, Role::Texture)?,
        (_, Some(view)) => data.view(view)?.into(),
        _ => bail!("image {index} has neither `uri` nor `bufferView`"),
    };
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
    })
}
