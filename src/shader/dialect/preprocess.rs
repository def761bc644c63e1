//! Preprocesses a user's code by itself, with the macros of the host that it was written for.

use super::detect::{Detection, detect, has_entry};
use super::directives::{self, Directives};
use super::tokens::Tokens;
use super::{globals, names};
use crate::diagnostic::{Result, SourceFile};
use crate::plan::Dialect;
use crate::shader::glsl::{Expanded, split_version};
use crate::shader::renamed::RENAMED;
use crate::shader::{Compiler, Glsl};

/// WebGL 1's extensions that have long been part of the language.
const CORE_EXTENSIONS: [&str; 4] =
    ["GL_OES_standard_derivatives", "GL_EXT_shader_texture_lod", "GL_EXT_frag_depth", "GL_EXT_draw_buffers"];
/// Macros that the compiler owns, and that a browser has otherwise. The code is given stand-ins for them.
const RESERVED: [&str; 6] =
    ["__VERSION__", "GL_ES", "GL_FRAGMENT_PRECISION_HIGH", "GL_core_profile", "GL_SPIRV", "VULKAN"];
/// How the macros of the compiler's extensions start. A browser has none of them.
const VENDORS: [&str; 6] = ["GL_AMD_", "GL_ARB_", "GL_EXT_", "GL_KHR_", "GL_NV_", "GL_OES_"];
/// The macro that glslViewer defines to name the operating system.
const PLATFORM: &str = if cfg!(windows) {
    "PLATFORM_WIN"
} else if cfg!(target_os = "macos") {
    "PLATFORM_OSX"
} else {
    "PLATFORM_LINUX"
};
/// What every file gets, before its dialect is known.
const COMMON_MACROS: [Macro; 2] = [("HW_PERFORMANCE", "1"), (PLATFORM, "1")];
/// glslViewer's macros for what a vertex has. A flat canvas has only the first.
const VERTEX_MACROS: [Macro; 4] = [
    ("MODEL_VERTEX_TEXCOORD", "v_texcoord"),
    ("MODEL_VERTEX_POSITION", "v_position"),
    ("MODEL_VERTEX_NORMAL", "v_normal"),
    ("MODEL_VERTEX_COLOR", "v_color"),
];
const VIEWER_MACRO: Macro = ("GLSLVIEWER", "352");
const EXTENSION_MACRO: Macro = ("SHADER_TOY", "1");

/// Makes a function of `#define mainImage(O, U)`, with which the shortest shaders save a few characters.
const CALL_OF_MACRO: &str =
    "void pupil_main_image(out vec4 pupil_out, in vec2 pupil_at) { mainImage(pupil_out, pupil_at); }
#undef mainImage
void mainImage(out vec4 pupil_out, in vec2 pupil_at) { pupil_main_image(pupil_out, pupil_at); }
";

type Macro<'a> = (&'a str, &'a str);

/// What gives a fragment shader its varyings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Varyings {
    FullScreen,
    /// The standard vertex shader.
    Mesh,
    /// A vertex shader of the user's, or nothing at all.
    Other,
}

pub struct Preprocessed {
    pub expanded: Expanded,
    /// With no precision qualifiers.
    pub tokens: Tokens,
    pub version: Option<u32>,
    pub directives: Directives,
    pub detection: Detection,
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Takes out the directives that the compiler would refuse, or puts GLSL in their place.
pub fn without_directives(text: &str) -> String {
    let is_core = |directive: &str| {
        directive.starts_with("extension") && CORE_EXTENSIONS.iter().any(|name| directive.contains(name))
    };
    let lines = directives::lines(text).map(|(line, directive)| match directive {
        Some(directive) if is_core(directive) => String::new(),
        _ => directive.and_then(directives::replacement).unwrap_or_else(|| line.into()),
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn stand_in(name: &str) -> String {
    let is_reserved = RESERVED.contains(&name) || CORE_EXTENSIONS.contains(&name);
    if is_reserved { format!("{RENAMED}{name}") } else { name.into() }
}

fn replace_words(text: &str, replacement: impl Fn(&str) -> String) -> String {
    let replace = |piece: &str| {
        let word = piece.trim_end_matches(|c| !is_word_character(c));
        replacement(word) + &piece[word.len()..]
    };
    text.split_inclusive(|c| !is_word_character(c)).map(replace).collect()
}

fn with_stand_ins(text: &str) -> String {
    replace_words(&without_directives(text), stand_in)
}

/// Also hides the macros of extensions from `#if`. An `#extension` line still works.
fn as_in_browser(text: &str) -> String {
    let hidden = |word: &str| {
        if VENDORS.iter().any(|vendor| word.starts_with(vendor)) { format!("{RENAMED}{word}") } else { word.into() }
    };
    let text = with_stand_ins(text);
    let lines = directives::lines(&text).map(|(line, directive)| match directive {
        Some(test) if test.starts_with("if") || test.starts_with("elif") => replace_words(line, hidden),
        _ => line.into(),
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// Whether the text has a macro that differs from host to host.
fn asks_about_host(text: &str) -> bool {
    let of_hosts = VERTEX_MACROS.into_iter().chain([VIEWER_MACRO, EXTENSION_MACRO]).map(|(name, _)| name);
    RESERVED.into_iter().chain(VENDORS).chain(of_hosts).any(|name| text.contains(name))
}

struct Preprocessor<'a> {
    compiler: &'a Compiler,
    glsl: &'a Glsl<'a>,
    /// The source with its `#version` line left blank.
    body: String,
    version: Option<u32>,
    is_es: bool,
    stated: Option<Dialect>,
    varyings: Varyings,
}

/// The dialect decides the macros, and only preprocessed code tells the dialect. So the code is expanded once with
/// the compiler's own macros, and again if it turns out to be in a dialect and to ask about its host.
pub fn preprocess(
    compiler: &Compiler,
    glsl: &Glsl,
    stated: Option<Dialect>,
    varyings: Varyings,
) -> Result<Preprocessed> {
    let (version_line, body) = split_version(&glsl.source.text);
    let has_version = body.len() != glsl.source.text.len();
    let version = version_line.split_whitespace().find_map(|word| word.parse().ok()).filter(|_| has_version);
    let is_es =
        version.is_none_or(|version| version == 100) || version_line.split_whitespace().any(|word| word == "es");
    let preprocessor = Preprocessor { compiler, glsl, body, version, is_es, stated, varyings };
    let first = preprocessor.run(&COMMON_MACROS, without_directives, &[&glsl.source.text]);
    let texts: Vec<&str> = match &first {
        Ok(first) => first.expanded.sources.values().map(|source| source.text.as_str()).collect(),
        Err(_) => {
            // A faulty directive may be the cause, and its own error says more.
            Directives::read([&glsl.source].into_iter())?;
            vec![&glsl.source.text]
        }
    };
    if stated == Some(Dialect::Vulkan) || !texts.iter().any(|text| asks_about_host(text)) {
        return first;
    }
    match first.as_ref().ok() {
        Some(known) if known.detection.dialect != Dialect::Vulkan => {
            let mut second = preprocessor.as_host(known.detection.dialect, Some(known), &texts)?;
            if second.detection.dialect == Dialect::Vulkan {
                second.detection.dialect = known.detection.dialect;
            }
            Ok(second)
        }
        Some(known) if has_entry(&known.tokens) => first,
        // All of the code may stand in a branch that only a browser takes.
        _ => {
            let is_shadertoy = texts.iter().any(|text| text.contains("mainImage"));
            let guess = stated.unwrap_or(if is_shadertoy { Dialect::Shadertoy } else { Dialect::WebGl });
            match preprocessor.as_host(guess, None, &texts) {
                Ok(second) if second.detection.dialect != Dialect::Vulkan && has_entry(&second.tokens) => Ok(second),
                _ => first,
            }
        }
    }
}

impl Preprocessor<'_> {
    /// `first` is the code as the compiler's own macros left it.
    fn as_host(&self, dialect: Dialect, first: Option<&Preprocessed>, texts: &[&str]) -> Result<Preprocessed> {
        let declares_output = first.is_some_and(|first| {
            !first.tokens.has("gl_FragColor")
                && globals::find(&first.tokens).iter().any(|global| global.storage == "out")
        });
        let version = self.version.unwrap_or(if dialect == Dialect::Shadertoy || declares_output { 300 } else { 100 });
        let number = version.to_string();
        let mut macros: Vec<Macro> = [&COMMON_MACROS[..], &[("__VERSION__", &number)]].concat();
        let flags = [
            ("GL_ES", self.is_es),
            ("GL_FRAGMENT_PRECISION_HIGH", self.is_es || version >= 130),
            ("GL_core_profile", !self.is_es && version >= 150),
        ];
        let extensions = CORE_EXTENSIONS.map(|name| (name, version == 100));
        macros.extend(flags.into_iter().chain(extensions).filter(|(_, is_set)| *is_set).map(|(name, _)| (name, "1")));
        let mut own_lines =
            texts.iter().flat_map(|text| directives::lines(text)).filter_map(|(_, directive)| directive);
        if own_lines.any(directives::is_own) {
            macros.push(EXTENSION_MACRO);
        } else if dialect == Dialect::WebGl {
            macros.push(VIEWER_MACRO);
            macros.extend(match self.varyings {
                Varyings::FullScreen => &VERTEX_MACROS[..1],
                Varyings::Mesh => &VERTEX_MACROS,
                Varyings::Other => &[],
            });
        }
        self.run(&macros, if self.is_es { as_in_browser } else { with_stand_ins }, texts)
    }

    /// A macro that one of `texts` defines is left to it, since it may mean something else there.
    fn run(&self, macros: &[Macro], filter: fn(&str) -> String, texts: &[&str]) -> Result<Preprocessed> {
        let glsl = self.glsl;
        let source = SourceFile::new(glsl.source.path.clone(), format!("{}\n", self.body));
        let mut plain =
            Glsl { filter: Some(filter), defines: glsl.defines.clone(), ..Glsl::new(source, glsl.stage, glsl.files) };
        for &(name, value) in macros {
            let mut lines = texts.iter().filter(|text| text.contains(name)).flat_map(|text| text.lines());
            let is_own = lines.any(|line| line.split_whitespace().take(2).eq(["#define", name]));
            if (!is_own || stand_in(name) != name) && glsl.defines.iter().all(|(known, _)| known != name) {
                plain.defines.push((stand_in(name), value.into()));
            }
        }
        let mut expanded = plain.expand(self.compiler)?;
        let defines_entry = |line: &str| line.split_whitespace().collect::<String>().starts_with("#definemainImage(");
        if self.body.lines().any(defines_entry) && !has_entry(&Tokens::new(&expanded.text)) {
            plain.epilogue = CALL_OF_MACRO.into();
            expanded = plain.expand(self.compiler)?;
        }
        let mut sources: Vec<_> = expanded.sources.values().collect();
        sources.sort_by_key(|source| (source.path == glsl.source.path, &source.path));
        let directives = Directives::read(sources.into_iter())?;
        let mut tokens = Tokens::new(&expanded.text);
        let states_precision = tokens.has("precision");
        names::drop_precision(&mut tokens);
        let detection = match self.stated {
            Some(dialect) => Detection { dialect, deciding_uniform: None },
            None => detect(&tokens, self.version, states_precision, &directives),
        };
        Ok(Preprocessed { expanded, tokens, version: self.version, directives, detection })
    }
}
