//! The script that a lone shader stands for, with the textures and buffers that its text asks for; or that of a lone
//! mesh or image, which learns it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Place, Result, Site, SourceFile};
use crate::files::{Files, extension};
use crate::plan::{CHANNELS, identifier_for, limits};
use crate::script::quoted;
use crate::shader::{Compiler, DialectShader, Glsl, Stage};

/// glslViewer draws a shader once more for each such macro that it tests, into the texture with the same number.
const BUFFER_KINDS: [(&str, &str); 2] = [("BUFFER_", "u_buffer"), ("DOUBLE_BUFFER_", "u_doubleBuffer")];

/// The target of a shader that reads its own last frame.
const STATE: &str = "state";

/// The made-up script's name is the shader's between these.
const SCRIPT_NAME: (&str, &str) = ("<script for ", ">");

/// The script refers to nothing but files, so that a pack can hold it.
pub fn script_for(compiler: &Compiler, files: &Files, shader: &Arc<SourceFile>) -> Result<Arc<SourceFile>> {
    Ok(made_up(&shader.path, script(compiler, files, shader)?))
}

fn made_up(file: &Path, script: String) -> Arc<SourceFile> {
    let name = [SCRIPT_NAME.0, &file.file_name().unwrap_or_default().to_string_lossy(), SCRIPT_NAME.1].concat();
    SourceFile::new(file.with_file_name(name), script)
}

pub fn is_mesh(path: &Path) -> bool {
    ["obj", "gltf", "glb"].contains(&extension(path).as_str())
}

pub fn is_image(path: &Path) -> bool {
    is_picture(&extension(path), "")
}

/// `None` unless `entry` is a mesh or an image. With `more` images, they are learned as one set.
pub fn script_for_assets(files: &Files, entry: &Path, more: &[PathBuf]) -> Result<Option<Arc<SourceFile>>> {
    let all = || std::iter::once(entry).chain(more.iter().map(PathBuf::as_path));
    if let Some(other) = all().find(|path| !is_image(path)).filter(|_| !more.is_empty()) {
        return Err(Diagnostic::in_file(other, "only images can be learned together, and this is none"));
    }
    let named = |path: &Path| quoted(&path.strip_prefix(entry.with_file_name("")).unwrap_or(path).to_string_lossy());
    let teacher = if is_mesh(entry) {
        format!("sdf(mesh({}))", named(entry))
    } else if !is_image(entry) {
        return Ok(None);
    } else if more.is_empty() {
        // A photograph does not tile.
        format!("image({}, #{{ wrap: \"clamp\" }})", named(entry))
    } else {
        let mut images = BTreeMap::new();
        for path in all() {
            files.picture(path)?;
            let key = identifier_for(&path.file_stem().unwrap_or_default().to_string_lossy());
            if images.insert(key.clone(), format!("\"{key}\": image({}), ", named(path))).is_some() {
                return Err(Diagnostic::in_file(path, format!("two of the images would be named `{key}`; rename one")));
            }
        }
        format!("#{{ {} }}", images.into_values().collect::<String>())
    };
    Ok(Some(made_up(entry, format!("learn({teacher});\n"))))
}

/// The user has never seen a made-up script, so what points into one is moved to its shader.
pub fn blame_shader(mut problem: Diagnostic) -> Diagnostic {
    let shader = |script: &Path| {
        let name = script.file_name()?.to_str()?.strip_prefix(SCRIPT_NAME.0)?.strip_suffix(SCRIPT_NAME.1)?;
        Some(script.with_file_name(name))
    };
    if let Some(file) = problem.place.as_ref().and_then(|place| shader(&place.file)) {
        let position = (!is_mesh(&file) && !is_image(&file)).then_some((1, 1));
        problem = problem.at(Place { file, position, source_line: None });
    }
    problem
}

fn script(compiler: &Compiler, files: &Files, shader: &Arc<SourceFile>) -> Result<String> {
    let mut buffers = buffers(&shader.text);
    let mut textures = BTreeMap::new();
    let mut sizes = BTreeMap::new();
    for (text, line) in shader.text.split('\n').zip(1..) {
        let Some((name, named)) = channel_line(text).or_else(|| sampler_line(text)) else { continue };
        let site = Site { source: shader.clone(), line, column: 1 };
        let path = files.locate(&shader.path, named);
        let resource = match (named, extension(&path).as_str()) {
            _ if buffers.iter().any(|(_, buffer)| buffer == name) => {
                sizes.insert(name, size_option(named).unwrap_or_default());
                continue;
            }
            _ if named == "self" || ["backbuffer", "u_backbuffer"].contains(&name) => {
                // What is shown is opaque, so the state, which may use its alpha, is drawn apart.
                if buffers.iter().all(|(_, buffer)| buffer != STATE) {
                    buffers.push(("PUPIL_STATE".into(), STATE.into()));
                }
                format!("{STATE}.previous")
            }
            ("keyboard", _) => "keyboard()".into(),
            (_, "wav") => format!("audio({})", quoted(named)),
            // A comment that is no file's name is only a comment.
            (_, kind) if CHANNELS.contains(&name) && text.trim_start().starts_with('#') || is_picture(kind, named) => {
                files.picture(&path).map_err(|error| error.or_at(&site))?;
                format!("image({}, #{{ mipmaps: true }})", quoted(named))
            }
            _ => continue,
        };
        textures.insert(name, resource);
    }
    let mut script = String::new();
    for (_, name) in &buffers {
        let size = sizes.get(name.as_str()).map_or("", String::as_str);
        script += &format!("let {name} = target(\"{name}\", #{{ format: \"rgba32f\", {size} }});\n");
    }
    script += "let source = target(\"source\");\n";
    textures.iter().for_each(|(name, resource)| script += &format!("let for_{name} = {resource};\n"));
    let fragment = quoted(&shader.path.file_name().unwrap_or_default().to_string_lossy());
    for pass in 0..=buffers.len() {
        let mut glsl = Glsl::new(shader.clone(), Stage::Fragment, Some(files));
        glsl.defines.extend(buffers.get(pass).map(|(define, _)| (define.clone(), "1".into())));
        let is_compiled = ["spv", "slang"].contains(&extension(&shader.path).as_str());
        let declared =
            if is_compiled { None } else { DialectShader::read(compiler, &glsl, None)?.map(|read| read.textures()) };
        let of_buffer = |(at, (_, name)): (usize, &(String, String))| {
            (name.clone(), format!("{name}{}", if at < pass { "" } else { ".previous" }))
        };
        let of_textures = textures.keys().map(|name| ((*name).into(), format!("for_{name}")));
        let bind: String = (buffers.iter().enumerate().map(of_buffer).chain(of_textures))
            .filter(|(name, _)| declared.as_ref().map_or(name != STATE, |all| all.iter().any(|one| one.name == *name)))
            .map(|(name, resource)| format!("\"{name}\": {resource}, "))
            .collect();
        let (target, own) = match buffers.get(pass) {
            Some((define, name)) => (&**name, format!("name: \"{name}\", opaque: false, defines: #{{ {define}: 1 }}")),
            None => ("source", format!("opaque: {}", declared.is_some())),
        };
        script += &format!("draw({target}, #{{ fragment: {fragment}, bind: #{{ {bind}}}, {own} }});\n");
    }
    Ok(script)
}

fn is_picture(extension: &str, comment: &str) -> bool {
    ["png", "jpg", "jpeg", "exr", "hdr"].contains(&extension) && !comment.contains("://")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The macro and texture of each buffer, in the order in which they are drawn.
fn buffers(text: &str) -> Vec<(String, String)> {
    let tests = text.lines().filter(|line| line.trim_start().starts_with('#') && line.contains("if"));
    let mut found = std::collections::BTreeSet::new();
    for word in tests.flat_map(|line| words(line.split("//").next().unwrap_or_default())) {
        for (kind, (prefix, _)) in BUFFER_KINDS.iter().enumerate() {
            found.extend(word.strip_prefix(prefix).and_then(|number| Some((kind, number.parse::<u8>().ok()?))));
        }
    }
    let named = found.into_iter().map(|(kind, number)| (BUFFER_KINDS[kind], number));
    let named = named.map(|((define, texture), number)| (format!("{define}{number}"), format!("{texture}{number}")));
    named.filter(|(_, texture)| words(text).any(|word| word == texture)).collect()
}

/// `#iChannel0 "file://picture.png"`, as editors' Shadertoy extensions have it.
fn channel_line(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.trim_start().strip_prefix('#')?.trim_start().split_once(char::is_whitespace)?;
    let named = rest.split(['"', '\'']).nth(1)?;
    CHANNELS.contains(&name).then(|| (name, named.strip_prefix("file://").unwrap_or(named)))
}

/// `uniform sampler2D u_tex0; // picture.png`
fn sampler_line(line: &str) -> Option<(&str, &str)> {
    let (code, comment) = line.split_once("//").unwrap_or((line, ""));
    match words(code).collect::<Vec<_>>()[..] {
        ["uniform", .., "sampler2D", name] => Some((name, comment.trim())),
        _ => None,
    }
}

/// From a comment such as `512x512` or `0.25`.
fn size_option(comment: &str) -> Option<String> {
    match comment.split_once('x') {
        Some((width, height)) => {
            let size = [width.parse().ok()?, height.parse().ok()?];
            (!size.contains(&0) && limits::check_image(size).is_ok()).then(|| format!("size: {size:?}"))
        }
        None => {
            comment.parse().ok().filter(|scale| (0.001..=16.0).contains(scale)).map(|by: f64| format!("scale: {by:?}"))
        }
    }
}
