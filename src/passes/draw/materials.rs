//! What a draw's shaders take from its mesh's materials.

use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Result};
use crate::passes::context::LoadContext;
use crate::passes::program::Program;
use crate::plan::{Alpha, Blend, Draw, MapKind, Material, Model, Sampling, Texture};

/// For each primitive in turn, each of the program's `maps`. `extras` are the attributes that the vertex shader reads.
pub fn load(
    context: &mut LoadContext,
    draw: &Draw,
    model: &Model,
    program: &Program,
    extras: &[String],
) -> Result<Vec<Texture>> {
    let site = context.pass.site.key("mesh");
    let materials: Vec<&Material> = model.mesh.primitives.iter().map(|part| &part.material).collect();
    if program.reads_material() {
        alpha_warnings(draw, &materials, program).for_each(|why| context.warn(site.warning(why)));
    }
    for kind in program.maps().filter(|kind| !extras.contains(&kind.coordinates())) {
        if materials.iter().any(|material| material.maps.get(&kind).is_some_and(|map| map.coordinates.is_some())) {
            let (sampler, coordinates) = (kind.sampler(), kind.coordinates());
            context.warn(site.warning(format!(
                "the mesh's `{sampler}` is not laid out by `uv`; sample it at the input `{coordinates}`"
            )));
        }
    }
    let decodes = model.srgb.unwrap_or(context.plan.targets[draw.target()].srgb);
    let mut textures = Vec::new();
    for (material, kind) in materials.into_iter().flat_map(|material| program.maps().map(move |kind| (material, kind)))
    {
        let (picture, sampling) = match (kind, material.maps.get(&kind)) {
            (MapKind::BaseColor, _) => (material.texture.clone(), material.sampling),
            (_, Some(map)) => {
                let named = |error: Diagnostic| Diagnostic {
                    message: format!("{}; it is the mesh's `{}`", error.message, kind.sampler()),
                    ..error
                };
                (Some(context.files.map_picture(&map.image).map_err(|error| named(error).or_at(&site))?), map.sampling)
            }
            (_, None) => (None, Sampling::IMAGE),
        };
        let picture = picture.unwrap_or_else(|| Arc::new(kind.neutral()));
        textures.push(Texture { srgb: decodes && kind.is_colour() && !picture.is_linear, picture, sampling });
    }
    Ok(textures)
}

/// The file says what its materials' alpha means, but only the pass and its shader can act on it.
fn alpha_warnings(draw: &Draw, materials: &[&Material], program: &Program) -> impl Iterator<Item = &'static str> {
    let has_holes = materials.iter().any(|material| matches!(material.alpha, Alpha::Mask(_)));
    let cuts_holes = program.members().any(|member| member.name == "alpha_cutoff");
    let is_translucent = materials.iter().any(|material| material.alpha == Alpha::Blend);
    let holes = "the mesh has masked materials, and the shader cuts no holes; discard below its member `alpha_cutoff`";
    let blending = "the mesh has translucent materials, which are drawn solid; add `blend: \"alpha\"`";
    let warnings = [(has_holes && !cuts_holes, holes), (is_translucent && draw.blend == Blend::None, blending)];
    warnings.into_iter().filter_map(|(applies, why)| applies.then_some(why))
}
