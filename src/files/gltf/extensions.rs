//! What Pupil does about each extension: it reads it, warns that it leaves it out, or refuses the file.

use super::schema::Document;
use crate::diagnostic::{Result, bail};
use crate::files::omissions::{Omissions, quote};

/// Those that Pupil reads, and those that ask nothing of a still picture.
const HONOURED: [&str; 17] = [
    "EXT_mesh_gpu_instancing",
    "EXT_meshopt_compression",
    "EXT_texture_webp",
    "GODOT_single_root",
    "KHR_animation_pointer",
    "KHR_materials_emissive_strength",
    "KHR_materials_pbrSpecularGlossiness",
    "KHR_materials_unlit",
    "KHR_mesh_quantization",
    "KHR_meshopt_compression",
    "KHR_node_hoverability",
    "KHR_node_selectability",
    "KHR_node_visibility",
    "KHR_texture_transform",
    "KHR_xmp",
    "KHR_xmp_json_ld",
    "MSFT_texture_dds",
];

/// These leave the shape and the base colour as they are. Lighting is up to the sketch's shader, so a file may
/// require them.
const OF_LIGHTING: [&str; 12] = [
    "KHR_lights_punctual",
    "KHR_materials_anisotropy",
    "KHR_materials_clearcoat",
    "KHR_materials_diffuse_transmission",
    "KHR_materials_dispersion",
    "KHR_materials_ior",
    "KHR_materials_iridescence",
    "KHR_materials_sheen",
    "KHR_materials_specular",
    "KHR_materials_transmission",
    "KHR_materials_variants",
    "KHR_materials_volume",
];

pub fn check(document: &Document, omissions: &mut Omissions) -> Result<()> {
    let named = document.extensions_required.iter().chain(&document.extensions_used);
    for name in named.filter(|name| !HONOURED.contains(&name.as_str())) {
        if document.extensions_required.contains(name) && !OF_LIGHTING.contains(&name.as_str()) {
            let name = quote(name);
            bail!("the file needs the glTF extension {name}, which Pupil does not read; export it again without that");
        }
        omissions.add(format!("the extension {}", quote(name)));
    }
    Ok(())
}
