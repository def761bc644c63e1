//! The names that a function cannot have. Each list has a language's keywords, and its types and built-in functions.

use super::Language;

const MOST_CHARACTERS: usize = 64;

/// With the entry points, and what Shadertoy declares.
const SHARED: &str = "abs acos all any asin atan bool break case ceil clamp const continue cos cosh cross default \
    degrees determinant discard distance do dot else enum exp exp2 extern false floor fma for fwidth goto if inline \
    interface ldexp length log log2 main max min modf namespace normalize pow precise public radians reflect refract \
    return round sampler shared sign sin sinh sizeof smoothstep sqrt static step struct switch tan tanh template this \
    transpose true trunc typedef union using volatile while class";

const GLSL: &str = "acosh active asinh asm atanh atomic_uint attribute buffer cast centroid coherent common dFdx dFdy \
    double equal external faceforward filter fixed flat float fract frexp greaterThan greaterThanEqual half highp in \
    inout input int invariant inverse inversesqrt isinf isnan layout lessThan lessThanEqual long lowp mediump mix mod \
    noinline noise1 noise2 noise3 noise4 noperspective not notEqual out outerProduct output partition patch precision \
    readonly resource restrict sample short smooth subroutine superp texelFetch texture textureGrad textureLod \
    textureProj textureSize uint uniform unsigned varying void writeonly mainImage iResolution iTime iMouse";

const HLSL: &str = "Buffer SamplerState asm atan2 auto catch cbuffer centroid char clip column_major compile ddx ddy \
    delete double dword explicit export float fmod frac friend groupshared half in inout int lerp line linear long mad \
    matrix min16float mul mutable new nointerpolation noperspective operator out packoffset pass point private \
    protected rcp register row_major rsqrt sample saturate short signed sincos snorm string tbuffer technique texture \
    throw triangle try typename uint uniform unorm unsigned vector virtual void";

const WGSL: &str = "NULL Self abstract active alias alignas alignof array as asm async atan2 atomic attribute auto \
    await become cast catch coherent column_major common compile concept const_assert continuing crate debugger \
    decltype delete diagnostic enable explicit export extends external f16 f32 fallthrough filter final finally fn \
    fract friend from function fxgroup get groupshared highp i32 impl implements import instanceof inverseSqrt layout \
    let loop lowp macro match mediump meta mix mod module move mut mutable new nil noexcept noinline nointerpolation \
    noperspective null nullptr of operator override package packoffset partition pass patch precision priv protected \
    ptr pub readonly ref register require requires resource restrict select self set smooth snorm std subroutine \
    super target textureLoad textureSampleLevel throw trait try type typeid typename typeof u32 unless unorm unsafe \
    unsized use var varying virtual wgsl where with writeonly yield";

/// The stems of the types that have a size in their name, such as `vec3f`, `mat2x3` or `sampler2D`.
fn sized_types(language: Language) -> &'static str {
    match language {
        Language::Glsl => {
            "vec ivec uvec bvec dvec hvec fvec mat dmat sampler isampler usampler image iimage uimage texture"
        }
        Language::Hlsl => "float half double int uint bool min16float Texture RWTexture sampler",
        Language::Wgsl => "vec mat texture_",
    }
}

fn is_reserved(name: &str, language: Language) -> bool {
    let own = match language {
        Language::Glsl => GLSL,
        Language::Hlsl => HLSL,
        Language::Wgsl => WGSL,
    };
    let is_sized = |stem: &str| name.strip_prefix(stem).is_some_and(|size| size.starts_with(['1', '2', '3', '4']));
    SHARED.split(' ').chain(own.split(' ')).any(|word| word == name)
        || sized_types(language).split(' ').any(is_sized)
        || ["gl", "GL", "webgl", "pupil"].contains(&name.split('_').next().unwrap_or_default())
}

/// Says why a program in `language` cannot have this name.
pub fn check_name(name: &str, language: Language) -> Result<(), String> {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_word || name.len() > MOST_CHARACTERS {
        return Err(format!("a name starts with a letter, and has up to {MOST_CHARACTERS} letters, digits and `_`"));
    }
    // The program's other names add `_` and a word.
    if name.contains("__") || name.ends_with('_') {
        return Err("a name cannot end in `_` or have two in a row, since shading languages reserve that".into());
    }
    if is_reserved(name, language) {
        return Err(format!("that name is taken in {}", language.name()));
    }
    Ok(())
}
