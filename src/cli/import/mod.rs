//! `pupil import`.

mod draft;
mod json;
mod media;
mod script;
mod stand_ins;

use std::path::PathBuf;

use crate::console::lines::{Printer, say};
use crate::diagnostic::{Diagnostic, Result, printable, shown};
use crate::files::{self, AssetCache, Files, output};
use crate::live::Event;
use crate::plan::limits;

use draft::{Draft, safe_name};

#[derive(clap::Args)]
pub struct Arguments {
    /// JSON from Shadertoy's API or from its export; textures and sounds that lie beside it are copied
    #[arg(value_name = "FILE.json")]
    file: PathBuf,
    /// The folder to make; of several shaders, each gets a folder inside it
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn import(Arguments { file, out }: &Arguments) -> Result<()> {
    let shaders = json::read(file, &files::read_limited(file, limits::ASSET_BYTES)?)?;
    output::check_new_folder(out)?;
    let file = files::absolute(file);
    let beside = Files::new(file.parent().unwrap_or(&file), &[], AssetCache::default());
    let mut all = Draft::default();
    let mut folders = Vec::new();
    for shader in &shaders {
        let folder = if shaders.len() == 1 { PathBuf::new() } else { free_folder(&shader.info.name, &folders) };
        let draft = script::draft(shader, &media::Library { files: &beside, json: &file })
            .map_err(|why| Diagnostic::in_file(&file, format!("`{}`: {why}", shader.info.name)))?;
        all.files.extend(draft.files.into_iter().map(|(name, content)| (folder.join(name), content)));
        all.warnings.extend(draft.warnings.into_iter().map(|(name, message)| (folder.join(name), message)));
        folders.push(folder);
    }
    output::write_folder(out, &all.files.iter().map(|(name, content)| (&**name, &**content)).collect::<Vec<_>>())?;
    for (name, message) in all.warnings {
        let warning = Diagnostic::in_file(&out.join(name), message).into_warning();
        Printer { json: false }.print(&Event::Problem(warning));
    }
    for folder in folders {
        let folder: PathBuf = out.join(folder).components().collect();
        say(&printable(&format!("made {0}; run it with `pupil {0}`", shown(&folder))));
    }
    Ok(())
}

fn free_folder(title: &str, taken: &[PathBuf]) -> PathBuf {
    let name = safe_name(title).to_lowercase();
    let numbered = (2..).map(|number| format!("{name}-{number}"));
    let mut names = std::iter::once(name.clone()).chain(numbered).map(PathBuf::from);
    names.find(|name| !taken.contains(name)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;
    use crate::properties::{check_script, damaged};

    const EXPORT: &str = r#"{ "info": { "id": "a", "name": "n", "username": "u", "description": "d", "license": "l" }, "renderpass": [
        { "type": "image", "name": "Image", "code": "// License: x", "inputs": [
            { "id": 257, "channel": 0, "type": "buffer", "sampler": { "filter": "nearest", "wrap": "repeat" } },
            { "channel": 1, "ctype": "texture", "src": "/media/a/t.png", "sampler": { "vflip": "true" } }] },
        { "type": "buffer", "name": "Buf A", "code": "", "outputs": [{ "id": 257 }], "inputs": [{ "channel": 2, "type": "keyboard" }] },
        { "type": "sound", "name": "Sound", "code": "" }] }"#;

    #[test]
    fn the_unaltered_export_is_read() {
        assert_eq!(json::read(Path::new("a.json"), EXPORT.as_bytes()).unwrap()[0].passes.len(), 3);
    }

    proptest::proptest! {
        #![proptest_config(crate::properties::seeded())]

        #[test]
        fn an_altered_export_cannot_write_elsewhere_or_put_code_in_the_script(text in damaged(EXPORT.as_bytes())) {
            let folder = tempfile::tempdir().unwrap();
            let files = Files::new(folder.path(), &[], AssetCache::default());
            let json = folder.path().join("a.json");
            for shader in json::read(&json, text.as_bytes()).unwrap_or_default() {
                let Ok(draft) = script::draft(&shader, &media::Library { files: &files, json: &json }) else { continue };
                for (name, content) in &draft.files {
                    let path = free_folder(&shader.info.name, &[]).join(name);
                    prop_assert!(path.components().all(|part| matches!(part, std::path::Component::Normal(_))));
                    if name == Path::new(crate::sketch::SCRIPT_NAME) {
                        check_script(std::str::from_utf8(content).unwrap())?;
                    }
                }
            }
        }
    }
}
