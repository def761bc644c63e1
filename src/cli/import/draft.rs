//! The files of an imported sketch, held in memory until all of them can be written.

use std::path::{Path, PathBuf};

/// A sketch that is yet to be written.
#[derive(Default)]
pub struct Draft {
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// Each warning names the sketch's file that it is about.
    pub warnings: Vec<(PathBuf, String)>,
}

impl Draft {
    pub fn has(&self, name: &str) -> bool {
        self.files.iter().any(|(known, _)| known == Path::new(name))
    }

    pub fn add(&mut self, name: &str, content: impl Into<Vec<u8>>) {
        self.files.push((name.into(), content.into()));
    }

    pub fn warn(&mut self, name: &str, message: String) {
        let warning = (name.into(), message);
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

/// Makes a name that every file system accepts and that cannot lead out of its folder.
pub fn safe_name(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let name: String = words.collect::<Vec<_>>().join("-").chars().take(80).collect();
    if name.is_empty() { "untitled".into() } else { name }
}
