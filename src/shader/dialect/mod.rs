//! Fragment shaders written for Shadertoy, glslViewer or WebGL, as Vulkan's GLSL. The source is preprocessed, and its
//! tokens are then edited where they stand, so that every line keeps its number.

mod detect;
mod directives;
mod globals;
mod indices;
mod keyboard;
mod names;
mod preprocess;
#[cfg(test)]
mod tests;
mod tokens;
mod undefined;
mod vertex;
mod zero;

use std::collections::BTreeMap;

use rspirv::dr::Operand;

use super::glsl::Expanded;
use super::renamed::{RENAMED, as_written};
use super::{Compiler, Glsl, Module, Outline};
use crate::diagnostic::{Diagnostic, Result, Site};
use crate::plan::{CHANNELS, Dialect, Param, SHADER_RATE, SHADERTOY_UNIFORMS, SITE_CHANNELS, SOUND_BLOCK, Shape};

pub use directives::{Channel, Directives};
use globals::{Global, UniformBlock};
use preprocess::Preprocessed;
pub use preprocess::Varyings;
pub(super) use preprocess::preprocess;
pub(super) use tokens::{Declarator, Tokens, is_word};
pub use vertex::adapt_webgl_vertex;

const BOTTOM_UP: &str = include_str!("../../../shaders/dialect/bottom_up.glsl");
const ONE_DIMENSIONAL: &str = include_str!("../../../shaders/dialect/one_dimensional.glsl");
const COLOUR: &str = "pupil_colour";

/// A preprocessed fragment shader that is not Vulkan's GLSL.
pub struct DialectShader {
    pub dialect: Dialect,
    /// The loose uniform that alone decided the dialect, in a shader that otherwise looks like Vulkan's.
    pub deciding_uniform: Option<String>,
    pub directives: Directives,
    version: Option<u32>,
    has_1d_samplers: bool,
    tokens: Tokens,
    expanded: Expanded,
}

/// The pass that a shader is translated for.
pub struct TranslateOptions<'a> {
    pub target: Shape,
    pub varyings: Varyings,
    /// Whether to keep colours within 0…1.
    pub clamps: bool,
    /// Whether Pupil's own code has the `main` and the output, and only calls into the shader.
    pub is_library: bool,
    /// Whether it draws a block of samples with `mainSound`.
    pub is_sound: bool,
    pub shape_of: &'a dyn Fn(&str) -> Shape,
    /// Whether the host gives the uniform of this name a value.
    pub is_filled: &'a dyn Fn(&str) -> bool,
    /// The params of `#iUniform` lines in any pass, which the shader may use without declaring them.
    pub shared: &'a [Param],
}

pub struct Translation {
    pub dialect: Dialect,
    /// The loose uniforms that a param could fill.
    pub params: Vec<Param>,
    /// The loose uniforms that the picture depends on and that have no initial value, with their declarations.
    pub uninitialized: Vec<(String, Site)>,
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
    pub fn read(
        compiler: &Compiler,
        glsl: &Glsl,
        dialect: Option<Dialect>,
        varyings: Varyings,
    ) -> Result<Option<Self>> {
        if dialect == Some(Dialect::Vulkan) {
            return Ok(None);
        }
        let Preprocessed { expanded, mut tokens, version, directives, detection } =
            preprocess(compiler, glsl, dialect, varyings)?;
        let has_1d_samplers = names::widen_1d_samplers(&mut tokens);
        names::rename_conflicts(&mut tokens, version.unwrap_or(100));
        let detect::Detection { dialect, deciding_uniform } = detection;
        let shader = Self { dialect, deciding_uniform, directives, version, has_1d_samplers, tokens, expanded };
        Ok((dialect != Dialect::Vulkan).then_some(shader))
    }

    /// Where the uniform or texture `name` is declared, or failing that, first named.
    pub fn site_of(&self, name: &str) -> Option<Site> {
        let mut sources: Vec<_> = self.expanded.sources.values().collect();
        sources.sort_by_key(|source| &source.path);
        let mentions = sources.into_iter().flat_map(|source| source.mentions(name));
        let is_declaration = |site: &Site| site.source.line(site.line).is_some_and(|line| line.contains("uniform"));
        mentions.min_by_key(|site| !is_declaration(site))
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
        let channels = self.implied_channels(&globals).into_iter();
        textures.extend(channels.map(|name| Texture { name: name.into(), shape: Shape::Flat, used: tokens.has(name) }));
        textures
    }

    /// Whether the shader leaves it to the host to declare Shadertoy's `name`. One with a `main` of its own may do
    /// so too, as it can in VS Code.
    fn implies(&self, globals: &[Global], name: &str) -> bool {
        let tokens = &self.tokens;
        let is_global = globals.iter().any(|global| global.names(tokens).any(|own| own == name));
        let is_undeclared = || tokens.has(name) && tokens.find(name).all(|at| !tokens.is_declared_at(at));
        let expects_all = self.dialect == Dialect::Shadertoy || tokens.has("mainImage");
        !is_global && !tokens.defines_function(name) && (expects_all || is_undeclared())
    }

    /// The site's channels are always there, and the further ones only where they are named.
    fn implied_channels(&self, globals: &[Global]) -> Vec<&'static str> {
        let is_named = |name: &str| self.tokens.has(name) || self.directives.channels.contains_key(name);
        let present = CHANNELS.into_iter().enumerate().filter(|&(at, name)| at < SITE_CHANNELS || is_named(name));
        present.map(|(_, name)| name).filter(|name| self.implies(globals, name)).collect()
    }

    /// The members for Shadertoy's uniforms. One that changes makes the pass run again, so only those that the shader
    /// names are there.
    fn implied_members(&self, globals: &[Global]) -> Vec<String> {
        let has_more_channels =
            self.directives.is_any || CHANNELS[SITE_CHANNELS..].iter().any(|name| self.tokens.has(name));
        let named = SHADERTOY_UNIFORMS.iter().filter(|(name, _)| self.tokens.has(name) && self.implies(globals, name));
        let member = |&(name, member): &(&str, &str)| match name {
            "iChannelResolution" if has_more_channels => format!("vec3 {name}[{}]", CHANNELS.len()),
            _ => member.into(),
        };
        named.map(member).collect()
    }

    fn shared_members(&self, globals: &[Global], shared: &[Param]) -> Vec<String> {
        let used = shared.iter().filter(|param| self.tokens.has(&param.name) && self.implies(globals, &param.name));
        let by_name: BTreeMap<&String, &Param> = used.map(|param| (&param.name, param)).collect();
        by_name.into_values().map(directives::member).collect()
    }

    /// What must be declared in front of the user's code, but for the uniform block.
    fn declarations(&self, globals: &[Global], setting: &TranslateOptions) -> String {
        let channel = |name: &str| format!("uniform {} {name};\n", (setting.shape_of)(name).sampler());
        let mut code: String = self.implied_channels(globals).into_iter().map(channel).collect();
        if self.directives.keyboard.is_some() {
            code += &keyboard::glsl();
        }
        if self.has_1d_samplers {
            code += ONE_DIMENSIONAL;
        }
        code
    }

    fn uninitialized(&self, globals: &[Global]) -> Vec<(String, Site)> {
        let used = Outline::of(&self.expanded).mentioned_by(&["main", "mainImage", "mainCubemap", "mainSound"]);
        let loose = globals.iter().filter(|global| global.is_loose_uniform()).flat_map(|global| &global.variables);
        let names =
            loose.filter(|variable| variable.value.is_none()).map(|variable| as_written(self.tokens.at(variable.name)));
        let is_directed = |name: &str| self.directives.params.iter().any(|param| param.name == name);
        let unset = names.filter(|name| used.contains(*name) && !is_directed(name));
        unset.filter_map(|name| Some((name.to_owned(), self.site_of(name)?))).collect()
    }

    pub fn translate(self, setting: &TranslateOptions) -> Result<Translation, String> {
        let call = if setting.is_library { String::new() } else { self.entry_call(setting)? };
        let mut tokens = self.tokens.clone();
        let mut globals = globals::find(&self.tokens);
        let members = vec!["vec2 pupil_size".into(), format!("float {}", undefined::HIDDEN_ZERO)];
        let mut uniforms = UniformBlock { members, ..UniformBlock::default() };
        uniforms.members.extend(setting.is_sound.then(|| "int pupil_block".into()));
        uniforms.members.extend(self.implied_members(&globals));
        uniforms.members.extend(self.shared_members(&globals, setting.shared));
        let mut preamble = self.declarations(&globals, setting);
        let uninitialized = self.uninitialized(&globals);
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
            } else if setting.varyings == Varyings::FullScreen && ["varying", "in"].contains(&&*global.storage) {
                globals::fill_varyings(&mut tokens, global);
            }
        }
        undefined::sharpen_steps(&mut tokens);
        undefined::hide_zero_divisors(&mut tokens);
        preamble += &further_outputs(&mut tokens);
        replace_built_ins(&mut tokens, &colour, setting.target == Shape::Cube);
        preamble += &format!("uniform pupil_Uniforms {{ {}; }};\n", uniforms.members.join("; "));
        preamble += &BOTTOM_UP.replace("PUPIL_CUBE", &(setting.target == Shape::Cube).to_string());
        if output.is_none() {
            preamble += &format!("layout(location = 0) out vec4 {COLOUR};\n");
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
        let lines = text.split('\n').map(|line| if is_repeated(line) { "" } else { line });
        let expanded = Expanded { text: lines.collect::<Vec<_>>().join("\n"), ..self.expanded };
        let mut params = uniforms.params;
        for param in &mut params {
            *param = self.directives.params.iter().rfind(|own| own.name == param.name).unwrap_or(param).clone();
        }
        Ok(Translation { dialect: self.dialect, params, uninitialized, preamble, epilogue, expanded })
    }

    pub fn has_picture(&self) -> bool {
        ["main", "mainImage", "mainCubemap"].iter().any(|name| self.tokens.defines_function(name))
    }

    /// The call of `mainSound`, if it has one. The site's older shaders take only the time.
    pub fn sound_call(&self) -> Option<String> {
        let [width, height] = SOUND_BLOCK;
        let sample = format!("((pupil_block * {height} + int(gl_FragCoord.y)) * {width} + int(gl_FragCoord.x))");
        let time = format!("float{sample} / {SHADER_RATE}.0");
        let outline = Outline::of(&self.expanded);
        let calls = outline.named("mainSound").filter(|own| own.returns == "vec2").filter_map(|own| {
            match own.parameters.iter().map(|parameter| parameter.ty.as_str()).collect::<Vec<_>>()[..] {
                ["int", "float"] => Some(format!("mainSound({sample}, {time})")),
                ["float"] => Some(format!("mainSound({time})")),
                _ => None,
            }
        });
        calls.max_by_key(String::len)
    }

    fn entry_call(&self, setting: &TranslateOptions) -> Result<String, String> {
        if setting.is_sound {
            let call = self.sound_call().ok_or("the shader must define `vec2 mainSound(int samp, float time)`")?;
            return Ok(format!("{COLOUR} = vec4({call}, 0.0, 1.0)"));
        }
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
        indices::clamp(&mut module);
        for operand in module.spirv.debug_names.iter_mut().flat_map(|line| &mut line.operands) {
            if let Operand::LiteralString(name) = operand {
                *name = as_written(name).into();
            }
        }
        Ok((module, warnings))
    }
}

/// Starts every variable at zero, as browsers do. Much code that is passed around counts on it.
pub fn zero_variables(module: &mut Module) {
    zero::at_start(module);
}

/// The global variables that are no uniforms, inputs or outputs.
pub(super) fn plain_globals(tokens: &Tokens) -> Vec<Declarator> {
    let plain = globals::find(tokens).into_iter().filter(|global| global.storage.is_empty());
    plain.flat_map(|global| global.variables).collect()
}

/// Gives `gl_FragData[1]` and those after it variables of their own, and gives their declarations.
fn further_outputs(tokens: &mut Tokens) -> String {
    let mut declarations = BTreeMap::new();
    for at in tokens.find("gl_FragData").collect::<Vec<_>>() {
        if let ("[", Ok(location @ 1..), "]") = (tokens.at(at + 1), tokens.at(at + 2).parse::<u8>(), tokens.at(at + 3))
        {
            let name = format!("{COLOUR}{location}");
            declarations.insert(location, format!("layout(location = {location}) out vec4 {name};\n"));
            tokens.replace(at..at + 4, name);
        }
    }
    declarations.into_values().collect()
}

fn replace_built_ins(tokens: &mut Tokens, colour: &str, rows_run_down: bool) {
    for index in tokens.all() {
        match tokens.at(index) {
            "main" => tokens.set(index, format!("{RENAMED}main")),
            "varying" => tokens.set(index, "in"),
            "gl_FragCoord" => tokens.set(index, "pupil_frag_coord()"),
            "gl_FragDepthEXT" => tokens.set(index, "gl_FragDepth"),
            "gl_FragColor" | "GLSL_FRAGCOLOR" => tokens.set(index, colour),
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
