//! The targets and draws that a lone shader stands for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::inputs::{Input, Inputs, sampled};
use super::viewer;
use crate::diagnostic::{Result, Site, SourceFile};
use crate::files::{Files, extension};
use crate::plan::{Wrap, limits};
use crate::shader::{Compiler, DialectShader, Glsl, Stage, Varyings};

/// The target of a shader that reads its own last frame. What is shown is opaque, so the state, which may use its
/// alpha, is drawn apart.
const STATE: &str = "state";
const SHOWN: &str = "source";

/// From a shader's names to expressions of the script.
type Bind = BTreeMap<String, String>;

/// One draw of the lone shader itself.
struct OwnDraw {
    target: String,
    define: Option<String>,
}

struct Writer<'a> {
    compiler: &'a Compiler,
    inputs: Inputs<'a>,
    targets: String,
    /// The declarations of pictures, sounds and the keyboard. Each is the variable `input_N`.
    resources: Vec<String>,
    draws: String,
    /// The target of each shader that is some channel's source.
    buffers: BTreeMap<PathBuf, String>,
    /// Those of them whose draws have been written.
    drawn: BTreeSet<PathBuf>,
}

pub fn script(compiler: &Compiler, files: &Files, shader: &Arc<SourceFile>) -> Result<String> {
    let mut writer = Writer {
        compiler,
        inputs: Inputs { files, main: &shader.path },
        targets: String::new(),
        resources: Vec::new(),
        draws: String::new(),
        buffers: BTreeMap::new(),
        drawn: BTreeSet::new(),
    };
    writer.add_main(shader)?;
    let resources = writer.resources.iter().enumerate().map(|(at, resource)| format!("let input_{at} = {resource};\n"));
    Ok([writer.targets, resources.collect(), writer.draws].concat())
}

impl Writer<'_> {
    /// `None` for a shader in no dialect.
    fn read(&self, shader: &Arc<SourceFile>, define: Option<&String>) -> Result<Option<DialectShader>> {
        if ["spv", "slang"].contains(&extension(&shader.path).as_str()) {
            return Ok(None);
        }
        let mut glsl = Glsl::new(shader.clone(), Stage::Fragment, Some(self.inputs.files));
        glsl.defines.extend(define.map(|define| (define.clone(), "1".into())));
        DialectShader::read(self.compiler, &glsl, None, Varyings::FullScreen)
    }

    fn declare(&mut self, target: &str, options: &str) {
        self.targets += &format!("let {target} = target(\"{target}\", #{{ {options} }});\n");
    }

    fn draw(&mut self, target: &str, shader: &Path, bind: &Bind, options: &str) {
        let bind = written(bind);
        let fragment = self.inputs.written(shader);
        self.draws += &format!("draw({target}, #{{ fragment: {fragment}, bind: {bind}, {options} }});\n");
    }

    fn add_sound(&mut self, path: &Path, shader: &DialectShader, mut bind: Bind) {
        keep_declared(&mut bind, Some(shader));
        self.draws += &format!("sound(#{{ fragment: {}, bind: {} }});\n", self.inputs.written(path), written(&bind));
    }

    /// The variable that holds `resource`.
    fn variable(&mut self, resource: String) -> String {
        let at = self.resources.iter().position(|known| *known == resource).unwrap_or(self.resources.len());
        if at == self.resources.len() {
            self.resources.push(resource);
        }
        format!("input_{at}")
    }

    /// What the `#iChannel` lines of the shader at `path` bind. The shaders that they name are drawn first.
    fn channels(&mut self, path: &Path, shader: Option<&DialectShader>, depth: usize) -> Result<Bind> {
        let mut bind = Bind::new();
        for (name, channel) in shader.iter().flat_map(|shader| &shader.directives.channels) {
            let Some((source, site)) = &channel.source else { continue };
            let resource = match self.inputs.of_channel(path, channel, source, site)? {
                Input::Resource(resource) => sampled(&self.variable(resource), channel, None),
                Input::Shader(other) => {
                    let wrap = (other != path).then_some(Wrap::Repeat);
                    sampled(&self.picture_of(&other, site, depth)?, channel, wrap)
                }
            };
            bind.insert(name.clone(), resource);
        }
        Ok(bind)
    }

    /// What the names of a shader's samplers, and the comments after them, bind.
    fn samplers(&mut self, shader: &Arc<SourceFile>, depth: usize) -> Result<Bind> {
        let buffers = viewer::buffers(&shader.text);
        let mut bind = Bind::new();
        for (text, line) in shader.text.split('\n').zip(1..) {
            let Some((name, comment)) = viewer::sampler_line(text) else { continue };
            let site = Site { source: shader.clone(), line, column: 1 };
            if buffers.iter().any(|(_, buffer)| buffer == name) {
                continue;
            }
            if comment == "self" || ["backbuffer", "u_backbuffer"].contains(&name) {
                bind.insert(name.into(), self.picture_of(&shader.path, &site, depth)?);
            } else if let Some(resource) = self.inputs.by_comment(comment, &site)? {
                bind.insert(name.into(), self.variable(resource));
            }
        }
        Ok(bind)
    }

    /// The picture of the shader at `path`: this frame's if it can be drawn first, and otherwise the last one's.
    fn picture_of(&mut self, path: &Path, site: &Site, depth: usize) -> Result<String> {
        if path == self.inputs.main {
            self.buffers.insert(path.into(), STATE.into());
        }
        if !self.buffers.contains_key(path) {
            if depth > limits::INCLUDE_DEPTH {
                return Err(site.error(format!("channels nest more than {} deep", limits::INCLUDE_DEPTH)));
            }
            let target = format!("buffer_{}", self.buffers.len());
            self.buffers.insert(path.into(), target.clone());
            self.declare(&target, "format: \"rgba32f\"");
            let source = self.inputs.files.source(path).map_err(|error| error.or_at(site))?;
            let shader = self.read(&source, None)?;
            let mut bind = self.channels(path, shader.as_ref(), depth + 1)?;
            bind.extend(self.samplers(&source, depth + 1)?);
            keep_declared(&mut bind, shader.as_ref());
            self.draw(&target, path, &bind, "opaque: false");
            self.drawn.insert(path.into());
        }
        Ok(format!("{}{}", self.buffers[path], if self.drawn.contains(path) { "" } else { ".previous" }))
    }

    fn add_main(&mut self, shader: &Arc<SourceFile>) -> Result<()> {
        let path = &shader.path;
        let buffers = viewer::buffers(&shader.text);
        let plain = self.read(shader, None)?;
        let mut bind = self.channels(path, plain.as_ref(), 0)?;
        bind.extend(self.samplers(shader, 0)?);
        if let Some(plain) = plain.as_ref().filter(|plain| plain.sound_call().is_some()) {
            self.add_sound(path, plain, bind.clone());
            if !plain.has_picture() {
                self.declare(SHOWN, "");
                return Ok(());
            }
        }
        let comments: BTreeMap<&str, &str> = shader.text.split('\n').filter_map(viewer::sampler_line).collect();
        let mut draws: Vec<OwnDraw> =
            buffers.into_iter().map(|(define, target)| OwnDraw { target, define: Some(define) }).collect();
        if self.buffers.contains_key(path) {
            draws.push(OwnDraw { target: STATE.into(), define: Some("PUPIL_STATE".into()) });
        }
        for OwnDraw { target, .. } in &draws {
            let size = comments.get(target.as_str()).and_then(|comment| viewer::size_option(comment));
            self.declare(target, &format!("format: \"rgba32f\", {}", size.unwrap_or_default()));
        }
        let is_postprocessed = viewer::has_postprocessing(&shader.text);
        if is_postprocessed {
            self.declare("u_scene", "format: \"rgba8\"");
            draws.push(OwnDraw { target: "u_scene".into(), define: None });
        }
        self.declare(SHOWN, "");
        draws.push(OwnDraw { target: SHOWN.into(), define: is_postprocessed.then(|| "POSTPROCESSING".into()) });
        (0..draws.len()).try_for_each(|index| self.add_own_draw(shader, plain.as_ref(), &draws, index, bind.clone()))
    }

    /// It reads the earlier ones of `draws` from this frame, and itself and later ones from the last. `plain` is the
    /// shader as read with no define.
    fn add_own_draw(
        &mut self,
        shader: &Arc<SourceFile>,
        plain: Option<&DialectShader>,
        draws: &[OwnDraw],
        index: usize,
        mut bind: Bind,
    ) -> Result<()> {
        let OwnDraw { target, define } = &draws[index];
        for (at, other) in
            draws.iter().enumerate().filter(|(_, other)| ![STATE, SHOWN].contains(&other.target.as_str()))
        {
            let name = &other.target;
            bind.insert(name.clone(), format!("{name}{}", if at < index { "" } else { ".previous" }));
        }
        let with_define = define.as_ref().map(|define| self.read(shader, Some(define))).transpose()?;
        let read = with_define.as_ref().map_or(plain, Option::as_ref);
        keep_declared(&mut bind, read);
        let mut options = match target.as_str() {
            SHOWN => format!("opaque: {}", read.is_some()),
            _ => format!("name: \"{target}\", opaque: false"),
        };
        options.extend(define.iter().map(|define| format!(", defines: #{{ {define}: 1 }}")));
        self.draw(target, &shader.path, &bind, &options);
        Ok(())
    }
}

fn written(bind: &Bind) -> String {
    let entries: String = bind.iter().map(|(name, resource)| format!("\"{name}\": {resource}, ")).collect();
    format!("#{{ {entries}}}")
}

/// A shader in a dialect may name a texture in one pass that it does not declare in another.
fn keep_declared(bind: &mut Bind, shader: Option<&DialectShader>) {
    if let Some(textures) = shader.map(DialectShader::textures) {
        bind.retain(|name, _| textures.iter().any(|texture| texture.name == *name));
    }
}
