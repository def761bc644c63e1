//! What a decoder leaves out of a file, gathered into one warning.

use std::path::Path;

use crate::diagnostic::Diagnostic;

/// A damaged file can name any number of things.
const MOST_NAMED: usize = 24;

#[derive(Default)]
pub struct Omissions {
    named: Vec<String>,
    has_more: bool,
}

impl Omissions {
    pub fn add(&mut self, what: impl Into<String>) {
        let what = what.into();
        if self.named.contains(&what) {
            return;
        }
        if self.named.len() < MOST_NAMED {
            self.named.push(what);
        } else {
            self.has_more = true;
        }
    }

    /// Adds those of `parts` that the file has.
    pub fn add_present<const N: usize>(&mut self, parts: [(bool, &str); N]) {
        for (_, what) in parts.into_iter().filter(|(is_present, _)| *is_present) {
            self.add(what);
        }
    }

    /// Adds what is left out of a file inside this one.
    pub fn add_nested(&mut self, inner: Self, name: &str) {
        for what in inner.named {
            self.add(format!("{what} of {name}"));
        }
    }

    pub fn warning(&self, path: &Path) -> Option<Diagnostic> {
        let more = if self.has_more { ", and more" } else { "" };
        let message = format!("left out: {}{more}", self.named.join(", "));
        (!self.named.is_empty()).then(|| Diagnostic::in_file(path, message).into_warning())
    }
}

/// The start of a name from a file, in backticks.
pub fn quote(name: &str) -> String {
    format!("`{}`", name.chars().take(80).collect::<String>())
}
