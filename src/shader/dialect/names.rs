//! Names that are free in WebGL and taken in Vulkan's GLSL, and functions that have been renamed since.

use super::tokens::{Tokens, is_word};
use crate::shader::renamed::RENAMED;

const KEYWORDS: &str = "active atomic_uint buffer coherent common double dvec2 dvec3 dvec4 dmat2 dmat3 dmat4 filter \
    fixed half image1D image2D image3D imageCube input noperspective output partition patch precise readonly resource \
    restrict sample sampler samplerShadow shared smooth flat centroid subpassInput subroutine superp texture1D \
    texture2DArray textureBuffer volatile writeonly layout";

/// Built-in functions that WebGL 1 lacks, so that its shaders bring their own.
const SINCE_WEBGL_1: &str = "acosh asinh atanh cosh sinh tanh determinant inverse transpose outerProduct isinf isnan \
    modf round roundEven trunc texture textureLod textureGrad textureProj textureSize texelFetch";

/// Those that WebGL 2 lacks too.
const SINCE_WEBGL_2: &str = "fma frexp ldexp bitCount bitfieldExtract bitfieldInsert bitfieldReverse findLSB findMSB \
    packUnorm4x8 packSnorm4x8 unpackUnorm4x8 unpackSnorm4x8 uaddCarry usubBorrow umulExtended imulExtended \
    textureGather noise1 noise2 noise3 noise4";

/// Those of extensions, which the compiler knows even where they are off.
const OF_EXTENSIONS: &str = "min3 mid3 max3 average averageRounded addSaturate subtractSaturate absoluteDifference \
    countLeadingZeros countTrailingZeros pack16 pack32 pack64 unpack8 unpack16 unpack32";

const OLD_FUNCTIONS: [(&str, &str); 6] = [
    ("texture", "texture2D texture3D textureCube"),
    ("textureLod", "texture2DLod texture3DLod textureCubeLod texture2DLodEXT textureCubeLodEXT"),
    ("textureGrad", "texture2DGrad texture2DGradEXT textureCubeGradEXT"),
    ("textureProj", "texture2DProj"),
    ("textureProjLod", "texture2DProjLod texture2DProjLodEXT"),
    ("textureProjGrad", "texture2DProjGradEXT"),
];

/// Prefixes the user's names that Vulkan's GLSL reserves, and updates calls to old functions. `version` is the one
/// that the source states.
pub fn rename_conflicts(tokens: &mut Tokens, version: u32) {
    let old = || OLD_FUNCTIONS.iter().flat_map(|(new, old)| old.split(' ').map(move |old| (old, *new)));
    let keywords = KEYWORDS.split(' ').chain(old().map(|(old, _)| old));
    let functions = [(SINCE_WEBGL_1, 130), (SINCE_WEBGL_2, 400), (OF_EXTENSIONS, u32::MAX)]
        .into_iter()
        .filter(|(_, since)| version < *since);
    let functions = functions.flat_map(|(names, _)| names.split(' ')).filter(|name| tokens.defines_function(name));
    let taken: Vec<&str> = keywords.filter(|word| is_used_as_name(tokens, word)).chain(functions).collect();
    for index in tokens.all() {
        let word = tokens.at(index);
        let is_call = tokens.at(index + 1) == "(";
        // A variable called `texture` would hide the function that `texture2D` becomes.
        if taken.contains(&word) && !(word == "layout" && is_call) || word == "texture" && !is_call {
            tokens.set(index, format!("{RENAMED}{word}"));
        } else if let Some((_, new)) = old().find(|(old, _)| is_call && word.starts_with("texture") && *old == word) {
            tokens.set(index, new);
        }
    }
}

fn is_used_as_name(tokens: &Tokens, keyword: &str) -> bool {
    tokens.find(keyword).any(|index| match tokens.at(index + 1) {
        "[" if !keyword.starts_with('d') => true,
        "(" | "[" | "{" => tokens.is_declared_at(index),
        next => !is_word(next) && tokens.at(index.wrapping_sub(2)) != "layout",
    })
}

/// Desktop browsers compute everything at full precision, and shaders have come to rely on that.
pub fn drop_precision(tokens: &mut Tokens) {
    let is_qualifier = |word: &str| ["lowp", "mediump", "highp"].contains(&word);
    for index in tokens.all() {
        if tokens.at(index) == "precision" && is_qualifier(tokens.at(index + 1)) && tokens.at(index + 3) == ";" {
            tokens.replace(index..index + 4, "");
        }
    }
    tokens.remove(|word| word.is_empty() || is_qualifier(word));
}

/// Makes each `sampler1D` a `sampler2D`, which `one_dimensional.glsl` reads. Gives whether there is any.
pub fn widen_1d_samplers(tokens: &mut Tokens) -> bool {
    let types: Vec<usize> = tokens.find("sampler1D").collect();
    let declared = types.iter().flat_map(|&at| tokens.declarators(at + 1));
    let names: Vec<String> = declared.map(|variable| tokens.at(variable.name).into()).collect();
    for index in tokens.all() {
        let function = match tokens.at(index) {
            _ if tokens.at(index + 1) != "(" || !names.iter().any(|name| name == tokens.at(index + 2)) => continue,
            "texture1D" => "texture",
            "texture1DLod" => "textureLod",
            known @ ("texture" | "textureLod" | "texelFetch" | "textureSize") => known,
            _ => continue,
        };
        tokens.set(index, format!("pupil_1d_{function}"));
    }
    types.iter().for_each(|&at| tokens.set(at, "sampler2D"));
    !types.is_empty()
}
