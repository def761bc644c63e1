//! Shows `slangc` only copies of the sketch's files, and traces its errors back to them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Result, SourceFile, bail};
use crate::files::Files;
use crate::plan::limits;

const IMPORT_ADVICE: &str = "write each import and include plainly, on a line of its own";

/// Copies of the files that `slangc` may see, named `source0`, `source1` and so on, with their imports renamed to match.
pub(super) struct Staged<'a> {
    pub files: &'a Files,
    pub folder: &'a Path,
    pub sources: Vec<Arc<SourceFile>>,
}

impl Staged<'_> {
    pub(super) fn add(&mut self, path: &Path) -> Result<String> {
        let name = |index: usize| format!("source{index}");
        if let Some(known) = self.sources.iter().position(|source| source.path == path) {
            return Ok(name(known));
        }
        if self.sources.len() > limits::RESOURCES {
            bail!("a shader may import at most {} files", limits::RESOURCES);
        }
        let source = self.files.source(path)?;
        let own = name(self.sources.len());
        self.sources.push(source.clone());
        let mut text = String::new();
        for (line, number) in source.text.split('\n').zip(1..) {
            let at_line = |error: Diagnostic| {
                error.or_at(&crate::diagnostic::Site { source: source.clone(), line: number, column: 1 })
            };
            text += &self.rewrite(path, line).map_err(at_line)?;
            text.push('\n');
        }
        let written = std::fs::write(self.folder.join(format!("{own}.slang")), text);
        written.map(|()| own).map_err(|why| Diagnostic::error(format!("cannot copy the shader for slangc: {why}")))
    }

    fn rewrite(&mut self, from: &Path, line: &str) -> Result<String> {
        let code = line.trim_start();
        let directive = code.strip_prefix('#').and_then(|rest| rest.trim_start().strip_prefix("include"));
        if let Some(rest) = directive {
            let Some((name, _)) = rest.trim_start().get(1..).and_then(|rest| rest.split_once(['"', '>'])) else {
                bail!("write the included file's name in quotes")
            };
            return Ok(format!("#include \"{}.slang\"", self.add(&self.files.locate(from, name))?));
        }
        for keyword in ["import ", "__exported import ", "__include "] {
            if let Some((module, rest)) = code.strip_prefix(keyword).and_then(|rest| rest.split_once(';')) {
                let Some(path) = self.find_module(from, module.trim()) else { break };
                return Ok(format!("{keyword}{};{}", self.add(&path)?, self.rewrite(from, rest)?));
            }
        }
        Ok(line.into())
    }

    /// A macro can hide an import from `rewrite`, so this asks `slangc` what it opened.
    pub(super) fn check_nothing_else_was_read(&self) -> Result<()> {
        let list = std::fs::read_to_string(self.folder.join("read.d")).unwrap_or_default().replace("\\ ", "_");
        let inside = self.folder.file_name().unwrap_or_default().to_string_lossy();
        let is_staged = |path: &&str| {
            path.rsplit(['/', '\\']).filter(|part| !part.is_empty()).nth(1).is_none_or(|folder| folder == inside)
        };
        match list.split_whitespace().skip(1).find(|path| !is_staged(path) && !path.ends_with(".slang-module")) {
            Some(path) => {
                bail!("the shader reads {path}, outside the sketch's folder; {IMPORT_ADVICE}")
            }
            None => Ok(()),
        }
    }

    /// `None` for a bare name with no file, which may be one of Slang's own modules.
    fn find_module(&self, from: &Path, module: &str) -> Option<PathBuf> {
        if let Some(quoted) = module.strip_prefix('"') {
            let name = quoted.trim_end_matches('"').trim_end_matches(".slang");
            return Some(self.files.locate(from, &format!("{name}.slang")));
        }
        let name = module.replace('.', "/");
        let candidates =
            [name.clone(), name.replace('_', "-")].map(|name| self.files.locate(from, &format!("{name}.slang")));
        candidates.into_iter().find(|path| path.exists())
    }

    /// Reads `source0.slang(12): error 30015: text`, and the newer form whose place follows on a line of its own.
    pub(super) fn failure(&self, log: &str) -> Diagnostic {
        let names: BTreeMap<String, &SourceFile> = self
            .sources
            .iter()
            .enumerate()
            .map(|(index, source)| (format!("source{index}.slang"), &**source))
            .collect();
        let lines: Vec<&str> = log.lines().skip_while(|line| !line.contains("error")).collect();
        let first = lines.first().copied().unwrap_or("slangc failed and gave no reason");
        let mut message = first
            .split_once("error")
            .and_then(|(_, rest)| rest.split_once(": "))
            .map_or(first, |(_, text)| text)
            .to_owned();
        if let Some(detail) =
            lines.iter().take(8).find_map(|line| line.split_once("^ ")).map(|(_, detail)| detail.trim())
        {
            message = format!("{message}: {detail}");
        }
        let place = lines.iter().take(2).find_map(|line| {
            let (source, rest) =
                names.iter().find_map(|(name, source)| Some((source, line.split_once(name.as_str())?.1)))?;
            let mut numbers = rest[..rest.find(") ").or(rest.find("):")).unwrap_or(rest.len())]
                .split(['(', ':', ','])
                .filter_map(|n| n.trim().parse().ok());
            Some(source.place(numbers.next()?, numbers.next().unwrap_or(1)))
        });
        // `slangc` lists what it read only when it succeeds, so here only the error's place reveals a hidden import.
        let is_elsewhere = lines.iter().take(2).any(|line| line.contains("--> ") || line.contains("): "));
        match place {
            Some(place) => Diagnostic::error(message).at(place),
            None if is_elsewhere => {
                Diagnostic::in_file(&self.sources[0].path, format!("slangc failed in another file; {IMPORT_ADVICE}"))
            }
            None => Diagnostic::in_file(&self.sources[0].path, message),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::properties::mangled;

    proptest::proptest! {
            #![proptest_config(crate::properties::seeded())]

            #[test]
            fn only_the_sketchs_files_are_staged_and_any_log_names_one(
                text in mangled("import lib;\n#include \"lib.slang\"\n__include \"lib\"; import lib;\n// import \"../secret\";\nint é;"),
                log in mangled("source0.slang(2): error 30015: no é\nerror[E30015]: no\n --> source1.slang:1:5\n  | ^ there"),
            ) {
                let folder = tempfile::tempdir().unwrap();
    let stage = tempfile::tempdir().unwrap();
                let root = folder.path().join("s");
                std::fs::create_dir(&root).unwrap();
                for (name, content) in [("k.slang", &*text), ("lib.slang", "int x;"), ("../secret.slang", "hidden")] {
                    std::fs::write(root.join(name), content).unwrap();
                }
                let files = Files::new(&root, &[], Default::default());
                let mut staged = Staged { files: &files, folder: stage.path(), sources: Vec::new() };
                let error = staged.add(&root.join("k.slang")).err().unwrap_or_else(|| staged.failure(&log));
                prop_assert!(staged.sources.iter().all(|source| source.text != "hidden"));
                prop_assert!(error.render().contains(".slang") && error.place.unwrap().file.starts_with(&root));
            }
        }
}
