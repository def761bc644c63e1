//! The script that a lone shader stands for, with the textures and buffers that its text asks for.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Place, Result, Site, SourceFile};
use crate::files::{Files, extension};
use crate::plan::{CHANNELS, limits};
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
    let name = [SCRIPT_NAME.0, &shader.path.file_name().unwrap_or_default().to_string_lossy(), SCRIPT_NAME.1].concat();
    Ok(SourceFile::new(shader.path.with_file_name(name), script(compiler, files, shader)?))
}

/// The user has never seen a made-up script, so what points into one is moved to its shader.
pub fn blame_shader(mut problem: Diagnostic) -> Diagnostic {
    let shader = |script: &Path| {
        let name = script.file_name()?.to_str()?.strip_prefix(SCRIPT_NAME.0)?.strip_suffix(SCRIPT_NAME.1)?;
        Some(script.with_file_name(name))
    };
    if let Some(file) = problem.place.as_ref().and_then(|place| shader(&place.file)) {
        problem = problem.at(Place { file, position: Some((1, 1)), source_line: None });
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
