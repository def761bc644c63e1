//! The parts of a glTF 2.0 document that decide how a still model looks, with the extensions that Pupil reads.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::diagnostic::{Diagnostic, Result};

/// From attributes' names to their accessors.
pub type Semantics = BTreeMap<String, usize>;

/// Defines structs whose fields have glTF's names, and may all be left out.
macro_rules! objects {
    ($(struct $name:ident { $($(#[$meta:meta])* $field:ident: $ty:ty,)* })+) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $($(#[$meta])* pub $field: $ty,)* }
    )+};
}

objects! {
    struct Document {
        extensions_used: Vec<String>,
        extensions_required: Vec<String>,
        scene: usize,
        scenes: Vec<Scene>,
        nodes: Vec<Node>,
        meshes: Vec<Mesh>,
        skins: Vec<Skin>,
        materials: Vec<Material>,
        textures: Vec<Texture>,
        samplers: Vec<Sampler>,
        images: Vec<Image>,
        accessors: Vec<Accessor>,
        buffer_views: Vec<BufferView>,
        buffers: Vec<Buffer>,
        animations: Vec<IgnoredAny>,
        cameras: Vec<IgnoredAny>,
    }
    struct Scene {
        nodes: Vec<usize>,
    }
    struct Node {
        children: Vec<usize>,
        matrix: Option<[f32; 16]>,
        translation: [f32; 3],
        rotation: Option<[f32; 4]>,
        scale: Option<[f32; 3]>,
        mesh: Option<usize>,
        skin: Option<usize>,
        weights: Option<Vec<f32>>,
        extensions: NodeExtensions,
    }
    struct NodeExtensions {
        #[serde(rename = "EXT_mesh_gpu_instancing")]
        instancing: Instancing,
        #[serde(rename = "KHR_node_visibility")]
        visibility: Visibility,
    }
    struct Instancing {
        attributes: Semantics,
    }
    struct Visibility {
        visible: Option<bool>,
    }
    struct Mesh {
        primitives: Vec<Primitive>,
        weights: Vec<f32>,
    }
    struct Primitive {
        attributes: Semantics,
        indices: Option<usize>,
        material: Option<usize>,
        mode: Option<u32>,
        targets: Vec<Semantics>,
    }
    struct Skin {
        joints: Vec<usize>,
        inverse_bind_matrices: Option<usize>,
    }
    struct Material {
        pbr_metallic_roughness: MetallicRoughness,
        alpha_mode: Option<String>,
        alpha_cutoff: Option<f32>,
        normal_texture: Option<MapInfo>,
        occlusion_texture: Option<MapInfo>,
        emissive_texture: Option<MapInfo>,
        emissive_factor: [f32; 3],
        extensions: MaterialExtensions,
    }
    struct MetallicRoughness {
        base_color_factor: Option<[f32; 4]>,
        base_color_texture: Option<TextureInfo>,
        metallic_factor: Option<f32>,
        roughness_factor: Option<f32>,
        metallic_roughness_texture: Option<MapInfo>,
    }
    struct MaterialExtensions {
        #[serde(rename = "KHR_materials_pbrSpecularGlossiness")]
        specular_glossiness: Option<SpecularGlossiness>,
        #[serde(rename = "KHR_materials_emissive_strength")]
        emissive_strength: EmissiveStrength,
    }
    struct EmissiveStrength {
        emissive_strength: Option<f32>,
    }
    struct MapInfo {
        index: Option<usize>,
        tex_coord: u32,
        scale: Option<f32>,
        strength: Option<f32>,
        extensions: TextureInfoExtensions,
    }
    struct SpecularGlossiness {
        diffuse_factor: Option<[f32; 4]>,
        diffuse_texture: Option<TextureInfo>,
        glossiness_factor: Option<f32>,
        specular_glossiness_texture: Option<IgnoredAny>,
    }
    struct TextureInfoExtensions {
        #[serde(rename = "KHR_texture_transform")]
        transform: TextureTransform,
    }
    struct TextureTransform {
        offset: [f32; 2],
        rotation: f32,
        scale: Option<[f32; 2]>,
        tex_coord: Option<u32>,
    }
    struct Texture {
        source: Option<usize>,
        sampler: Option<usize>,
        extensions: TextureExtensions,
    }
    struct TextureExtensions {
        #[serde(rename = "EXT_texture_webp")]
        webp: TextureSource,
        #[serde(rename = "MSFT_texture_dds")]
        dds: TextureSource,
    }
    struct TextureSource {
        source: Option<usize>,
    }
    struct Sampler {
        mag_filter: Option<u32>,
        min_filter: Option<u32>,
        wrap_s: Option<u32>,
        wrap_t: Option<u32>,
    }
    struct Image {
        uri: Option<String>,
        buffer_view: Option<usize>,
    }
    struct ViewExtensions {
        #[serde(rename = "EXT_meshopt_compression", alias = "KHR_meshopt_compression")]
        meshopt: Option<Compression>,
    }
    struct Buffer {
        uri: Option<String>,
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TextureInfo {
    pub index: usize,
    #[serde(default)]
    pub tex_coord: u32,
    #[serde(default)]
    pub extensions: TextureInfoExtensions,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Accessor {
    pub buffer_view: Option<usize>,
    #[serde(default)]
    pub byte_offset: usize,
    pub component_type: u32,
    #[serde(default)]
    pub normalized: bool,
    pub count: usize,
    #[serde(rename = "type")]
    pub kind: String,
    pub sparse: Option<Sparse>,
}

#[derive(Deserialize)]
pub struct Sparse {
    pub count: usize,
    pub indices: SparsePart,
    pub values: SparsePart,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SparsePart {
    pub buffer_view: usize,
    #[serde(default)]
    pub byte_offset: usize,
    /// Only indices have it.
    #[serde(default)]
    pub component_type: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Span {
    pub buffer: usize,
    #[serde(default)]
    pub byte_offset: usize,
    pub byte_length: usize,
    /// Zero where the elements are packed.
    #[serde(default)]
    pub byte_stride: usize,
}

#[derive(Deserialize)]
pub struct BufferView {
    #[serde(flatten)]
    pub span: Span,
    #[serde(default)]
    pub extensions: ViewExtensions,
}

#[derive(Deserialize)]
pub struct Compression {
    #[serde(flatten)]
    pub span: Span,
    pub count: usize,
    pub mode: String,
    pub filter: Option<String>,
}

/// The item at `index` of the document's list of `what`.
pub fn item<'a, T>(list: &'a [T], index: usize, what: &str) -> Result<&'a T> {
    list.get(index).ok_or_else(|| Diagnostic::error(format!("there is no {what} {index}; the file has {}", list.len())))
}
