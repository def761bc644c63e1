//! The script that a lone shader stands for, with the textures and buffers that its text asks for; or that of a lone
//! mesh, image or video, which learns it.

mod inputs;
mod passes;
mod viewer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Place, Result, SourceFile};
use crate::files::{Files, extension, is_image, is_mesh, is_video};
use crate::plan::identifier_for;
use crate::shader::Compiler;

use inputs::Inputs;

/// The made-up script's name is the shader's between these.
const SCRIPT_NAME: (&str, &str) = ("<script for ", ">");

/// The script refers to nothing but files, so that a pack can hold it.
pub fn script_for(compiler: &Compiler, files: &Files, shader: &Arc<SourceFile>) -> Result<Arc<SourceFile>> {
    Ok(made_up(&shader.path, passes::script(compiler, files, shader)?))
}

/// A compiled shader has no text.
pub fn read_shader(files: &Files, path: &Path) -> Result<Arc<SourceFile>> {
    if extension(path) == "spv" { Ok(SourceFile::new(path.into(), String::new())) } else { files.source(path) }
}

fn made_up(file: &Path, script: String) -> Arc<SourceFile> {
    let name = [SCRIPT_NAME.0, &file.file_name().unwrap_or_default().to_string_lossy(), SCRIPT_NAME.1].concat();
    SourceFile::new(file.with_file_name(name), script)
}

/// `None` unless `entry` is a mesh, an image or a video. With `more` images, they are learned as one set.
pub fn script_for_assets(files: &Files, entry: &Path, more: &[PathBuf]) -> Result<Option<Arc<SourceFile>>> {
    let all = || std::iter::once(entry).chain(more.iter().map(PathBuf::as_path));
    if let Some(other) = all().find(|path| !is_image(path)).filter(|_| !more.is_empty()) {
        return Err(Diagnostic::in_file(other, "only images can be learned together, and this is none"));
    }
    let inputs = Inputs { files, main: entry };
    let teacher = if is_mesh(entry) {
        format!("sdf(mesh({}))", inputs.written(entry))
    } else if is_video(entry) {
        format!("video({})", inputs.written(entry))
    } else if !is_image(entry) {
        return Ok(None);
    } else if more.is_empty() {
        // A photograph does not tile.
        format!("image({}, #{{ wrap: \"clamp\" }})", inputs.written(entry))
    } else {
        let mut images = BTreeMap::new();
        for path in all() {
            files.picture(path)?;
            let key = identifier_for(&path.file_stem().unwrap_or_default().to_string_lossy());
            if images.insert(key.clone(), format!("\"{key}\": image({}), ", inputs.written(path))).is_some() {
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
        let position = (!is_mesh(&file) && !is_image(&file) && !is_video(&file)).then_some((1, 1));
        problem = problem.at(Place { file, position, source_line: None });
    }
    problem
}
