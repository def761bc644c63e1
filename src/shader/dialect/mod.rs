//! Fragment shaders written for Shadertoy, glslViewer or WebGL, as Vulkan's GLSL. The source is preprocessed, and its
//! tokens are then edited where they stand, so that every line keeps its number.

mod globals;
mod names;
#[cfg(test)]
mod tests;
mod tokens;
mod undefined;
mod zero;

use rspirv::dr::Operand;

use super::glsl::{Expanded, split_version};
use super::renamed::{RENAMED, as_written};
use super::{Compiler, Glsl, Module};
use crate::diagnostic::{Diagnostic, Result, SourceFile};
use crate::plan::{CHANNELS, Dialect, Param, SHADERTOY_UNIFORMS, Shape};

use globals::{Global, UniformBlock};
pub(super) use tokens::{Declarator, Tokens, is_word};

const BOTTOM_UP: &str = include_str!("../../../shaders/dialect/bottom_up.glsl");
const COLOUR: &str = "pupil_colour";
/// WebGL 1's extensions that have long been part of the language.
const CORE_EXTENSIONS: [&str; 4] =
    ["GL_OES_standard_derivatives", "GL_EXT_shader_texture_lod", "GL_EXT_frag_depth", "GL_EXT_draw_buffers"];
/// The macro that glslViewer defines to name the operating system.
const PLATFORM: &str = if cfg!(windows) {
    "PLATFORM_WIN"
} else if cfg!(target_os = "macos") {
    "PLATFORM_OSX"
} else {
    "PLATFORM_LINUX"
};

/// A preprocessed fragment shader that is not Vulkan's GLSL.
pub struct DialectShader {
    pub dialect: Dialect,
    version: Option<u32>,
    tokens: Tokens,
    expanded: Expanded,
}

/// The pass that a shader is translated for.
pub struct TranslateOptions<'a> {
    pub target: Shape,
    /// Whether no vertex shader or mesh gives the varyings.
    pub full_screen: bool,
    /// Whether to keep colours within 0…1.
    pub clamps: bool,
    /// Whether Pupil's own code has the `main` and the output, and only calls into the shader.
    pub is_library: bool,
    pub shape_of: &'a dyn Fn(&str) -> Shape,
    /// Whether the host gives the uniform of this name a value.
    pub is_filled: &'a dyn Fn(&str) -> bool,
}

pub struct Translation {
    pub dialect: Dialect,
    /// The loose uniforms that a param could fill.
    pub params: Vec<Param>,
    preamble: String,
    epilogue: String,
    expanded: Expanded,
}

/// A texture that the shader can sample.
pub struct Texture {
    pub name: String,
    pub shape: Shape,
    pub used: bool,
}

impl DialectShader {
    /// `None` for Vulkan's GLSL. Without a `dialect`, the code decides.
    pub fn read(compiler: &Compiler, glsl: &Glsl, dialect: Option<Dialect>) -> Result<Option<Self>> {
        if dialect == Some(Dialect::Vulkan) {
            return Ok(None);
        }
        let (version_line, body) = split_version(&glsl.source.text);
        let stated = body.len() != glsl.source.text.len();
        let version = version_line.split_whitespace().find_map(|word| word.parse().ok()).filter(|_| stated);
        let expanded = expand_alone(compiler, glsl)?;
        let mut tokens = Tokens::new(&expanded.text);
        let states_precision = tokens.has("precision");
        names::drop_precision(&mut tokens);
        let dialect = dialect.unwrap_or_else(|| detect(&tokens, version, states_precision));
        names::rename_conflicts(&mut tokens, version.unwrap_or(100));
        Ok((dialect != Dialect::Vulkan).then_some(Self { dialect, version, tokens, expanded }))
    }

    pub fn textures(&self) -> Vec<Texture> {
        let tokens = &self.tokens;
        let globals = globals::find(&self.tokens);
        let mut textures = Vec::new();
        for global in globals.iter().filter(|global| global.storage == "uniform") {
            let Some(shape) = Shape::of_sampler(&global.ty) else { continue };
            textures.extend(global.names(tokens).map(|name| Texture {
                name: as_written(name).into(),
                shape,
                used: tokens.find(name).count() > 1,
            }));
        }
        let channels = self.implied(&globals, CHANNELS.into_iter());
        textures.extend(channels.map(|name| Texture { name: name.into(), shape: Shape::Flat, used: tokens.has(name) }));
        textures
    }

    /// Of Shadertoy's `names`, those that the shader leaves for the host to declare.
    fn implied<'a>(&self, globals: &[Global], names: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
        let is_declared = |name: &str| globals.iter().any(|global| global.names(&self.tokens).any(|own| own == name));
        let expects_them = self.dialect == Dialect::Shadertoy || self.tokens.has("mainImage");
        names.filter(|name| expects_them && !is_declared(name)).collect::<Vec<_>>().into_iter()
    }

    pub fn translate(self, setting: &TranslateOptions) -> Result<Translation, String> {
        let call = if setting.is_library { String::new() } else { self.entry_call(setting)? };
        let mut tokens = self.tokens.clone();
        let mut globals = globals::find(&self.tokens);
        let members = vec!["vec2 pupil_size".into(), format!("float {}", undefined::HIDDEN_ZERO)];
        let mut uniforms = UniformBlock { members, ..UniformBlock::default() };
        // A uniform that changes makes the pass run again, so the block has only those that the shader names.
        let implied: Vec<&str> = self.implied(&globals, SHADERTOY_UNIFORMS.iter().map(|(name, _)| *name)).collect();
        let named = SHADERTOY_UNIFORMS.iter().filter(|(name, _)| implied.contains(name) && tokens.has(name));
        uniforms.members.extend(named.map(|(_, member)| (*member).into()));
        let channels = self.implied(&globals, CHANNELS.into_iter());
        let mut preamble: String =
            channels.map(|name| format!("uniform {} {name};\n", (setting.shape_of)(name).sampler())).collect();
        let output = globals.iter().position(|global| global.storage == "out").map(|at| globals.remove(at));
        let (colour, is_vec4) = match &output {
            Some(output) => (output.names(&tokens).next().unwrap_or(COLOUR).to_owned(), output.ty == "vec4"),
            None => (COLOUR.into(), true),
        };
        zero::on_each_iteration(&mut tokens);
        for global in &globals {
            if global.is_loose_uniform() {
                uniforms.take(&mut tokens, global, |_, name| {
                    (setting.is_filled)(name) && self.tokens.find(name).count() == 1
                });
            } else if setting.full_screen && ["varying", "in"].contains(&&*global.storage) {
                globals::fill_varyings(&mut tokens, global);
            }
        }
        undefined::sharpen_steps(&mut tokens);
        undefined::hide_zero_divisors(&mut tokens);
        replace_built_ins(&mut tokens, &colour, setting.target == Shape::Cube);
        preamble += &format!("uniform pupil_Uniforms {{ {}; }};\n", uniforms.members.join("; "));
        preamble += &BOTTOM_UP.replace("PUPIL_CUBE", &(setting.target == Shape::Cube).to_string());
        if output.is_none() {
            preamble += &format!("out vec4 {COLOUR};\n");
        }
        let only_if = |wanted: bool, code: String| if wanted && is_vec4 { code } else { String::new() };
        let epilogue = format!(
            "void main() {{ {} {}; {} }}\n",
            only_if(true, format!("{colour} = vec4(0.0);")),
            call.replace(COLOUR, &colour),
            only_if(setting.clamps, format!("{colour} = pupil_as_shown({colour});")),
        );
        let epilogue = if setting.is_library { String::new() } else { epilogue };
        // The next compile adds these directives again, so they are blanked here.
        let text = tokens.text();
        let is_repeated = |line: &str| line.starts_with("#version") || line.contains("GL_GOOGLE_include_directive");
        let lines = text.split('\n').map(|line| if is_repeated(line) || is_for_the_host(line) { "" } else { line });
        let expanded = Expanded { text: lines.collect::<Vec<_>>().join("\n"), ..self.expanded };
        Ok(Translation { dialect: self.dialect, params: uniforms.params, preamble, epilogue, expanded })
    }

    fn entry_call(&self, setting: &TranslateOptions) -> Result<String, String> {
        let pixel = format!("{COLOUR}, pupil_frag_coord().xy");
        let (name, call, signature) = match (self.dialect, setting.target) {
            (Dialect::Shadertoy, Shape::Cube) => (
                "mainCubemap",
                format!("mainCubemap({pixel}, vec3(0.0), pupil_direction())"),
                "out vec4 fragColor, in vec2 fragCoord, in vec3 rayOri, in vec3 rayDir",
            ),
            (Dialect::Shadertoy, _) => {
                ("mainImage", format!("mainImage({pixel})"), "out vec4 fragColor, in vec2 fragCoord")
            }
            _ => ("main", format!("{RENAMED}main()"), ""),
        };
        if self.tokens.defines_function(name) {
            Ok(call)
        } else if self.tokens.defines_function("mainCubemap") && self.version.is_none() {
            Err("`mainCubemap` draws a cube map, so its target needs `shape: \"cube\"`".into())
        } else {
            Err(format!("the shader must define `void {name}({signature})`"))
        }
    }
}

impl Translation {
    /// `glsl` is the shader that was read, with anything that the pass adds to it.
    pub fn compile(&self, compiler: &Compiler, glsl: &Glsl) -> Result<(Module, Vec<Diagnostic>)> {
        let whole = Glsl {
            defines: Vec::new(),
            preamble: [&*glsl.preamble, &self.preamble].concat(),
            epilogue: [&*self.epilogue, &glsl.epilogue].concat(),
            expanded: Some(self.expanded.clone()),
            ..glsl.clone()
        };
        let (mut module, warnings) = whole.compile(compiler)?;
        zero::at_start(&mut module);
        undefined::ignore_nans(&mut module);
        for operand in module.spirv.debug_names.iter_mut().flat_map(|line| &mut line.operands) {
            if let Operand::LiteralString(name) = operand {
                *name = as_written(name).into();
            }
        }
        Ok((module, warnings))
    }
}

impl Module {
    /// Starts every variable at zero, as browsers do. Much code that is passed around counts on it.
    pub fn zero_variables(&mut self) {
        zero::at_start(self);
    }
}

/// Preprocesses the user's code by itself, as any of the dialects' hosts would.
pub(super) fn expand_alone(compiler: &Compiler, glsl: &Glsl) -> Result<Expanded> {
    let (_, body) = split_version(&glsl.source.text);
    let lines: Vec<&str> = body.split('\n').map(|line| if is_for_the_host(line) { "" } else { line }).collect();
    let mut plain =
        Glsl::new(SourceFile::new(glsl.source.path.clone(), lines.join("\n") + "\n"), glsl.stage, glsl.files);
    plain.defines = glsl.defines.clone();
    for name in ["HW_PERFORMANCE", PLATFORM] {
        // A shader that defines the name itself may mean something else by it, so its definition stands.
        let defined = lines.iter().any(|line| line.split_whitespace().take(2).eq(["#define", name]));
        if !defined && glsl.defines.iter().all(|(known, _)| known != name) {
            plain.defines.push((name.into(), "1".into()));
        }
    }
    plain.expand(compiler)
}

/// The global variables that are no uniforms, inputs or outputs.
pub(super) fn plain_globals(tokens: &Tokens) -> Vec<Declarator> {
    let plain = globals::find(tokens).into_iter().filter(|global| global.storage.is_empty());
    plain.flat_map(|global| global.variables).collect()
}

/// A directive that the compiler would refuse, and that has no bearing on the code.
fn is_for_the_host(line: &str) -> bool {
    let Some(directive) = line.trim_start().strip_prefix('#').map(str::trim_start) else { return false };
    directive.starts_with("iChannel")
        || directive.starts_with("extension") && CORE_EXTENSIONS.iter().any(|name| directive.contains(name))
}

fn detect(tokens: &Tokens, version: Option<u32>, states_precision: bool) -> Dialect {
    let is_shadertoy = ["mainImage", "mainCubemap", "mainSound"].iter().any(|name| tokens.defines_function(name));
    let only_in_opengl = ["gl_FragColor", "gl_FragData", "varying"].iter().any(|word| tokens.has(word))
        || globals::find(tokens).iter().any(Global::is_loose_uniform);
    let only_in_vulkan = tokens.has("push_constant")
        || tokens.find("set").any(|at| ["(", ","].contains(&tokens.before(at)) && tokens.at(at + 1) == "=");
    let looks_old = version.map_or(states_precision, |version| version < 450)
        || tokens.find("texture2D").any(|at| tokens.at(at + 1) == "(");
    if is_shadertoy && !tokens.defines_function("main") {
        Dialect::Shadertoy
    } else if only_in_opengl || looks_old && !only_in_vulkan {
        Dialect::WebGl
    } else {
        Dialect::Vulkan
    }
}

fn replace_built_ins(tokens: &mut Tokens, colour: &str, rows_run_down: bool) {
    for index in tokens.all() {
        match tokens.at(index) {
            "main" => tokens.set(index, format!("{RENAMED}main")),
            "varying" => tokens.set(index, "in"),
            "gl_FragCoord" => tokens.set(index, "pupil_frag_coord()"),
            "gl_FragDepthEXT" => tokens.set(index, "gl_FragDepth"),
            "gl_FragColor" => tokens.set(index, colour),
            "gl_FragData" if tokens.join(index + 1..tokens.skip_sizes(index + 1)).replace(' ', "") == "[0]" => {
                tokens.replace(index..index + 4, colour);
            }
            "dFdy" | "dFdyFine" | "dFdyCoarse" if !rows_run_down && !tokens.is_declared_at(index) => {
                tokens.insert(index, " -");
            }
            _ => {}
        }
    }
}
