//! Errors and warnings with a place.

mod site;

use std::fmt;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

pub use site::{Place, Site, SourceFile};

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Warning,
    Error,
}

/// What a caller must do about an error, beyond telling the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    General,
    /// Nothing on the device can be used again.
    DeviceLost,
    /// A CUDA kernel faulted or was stopped. It will do so again with the same inputs.
    KernelFailed,
}

/// The one error type: everything that can go wrong is told to the user in the same way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub kind: ErrorKind,
    pub message: String,
    pub place: Option<Box<Place>>,
    /// Other errors from the same compile.
    pub further: Vec<Diagnostic>,
}

/// Returns early with an error that has no place yet.
macro_rules! bail {
    ($($format:tt)*) => { return Err($crate::diagnostic::Diagnostic::error(format!($($format)*))) };
}
pub(crate) use bail;

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            kind: ErrorKind::General,
            message: message.into(),
            place: None,
            further: Vec::new(),
        }
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self::error(message).into_warning()
    }

    pub fn device_lost(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::DeviceLost, ..Self::error(message) }
    }

    pub fn kernel_failed(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::KernelFailed, ..Self::error(message) }
    }

    pub fn is_device_lost(&self) -> bool {
        self.kind == ErrorKind::DeviceLost
    }

    pub fn is_kernel_failure(&self) -> bool {
        self.kind == ErrorKind::KernelFailed
    }

    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    /// An error about a whole file.
    pub fn in_file(file: &Path, message: impl fmt::Display) -> Self {
        Self::error(message.to_string()).at(Place { file: file.to_owned(), position: None, source_line: None })
    }

    pub fn at(mut self, place: Place) -> Self {
        self.place = Some(Box::new(place));
        self
    }

    /// Points at `site` unless a line is already known. A file without a line moves into the message.
    pub fn or_at(mut self, site: &Site) -> Self {
        match &self.place {
            Some(place) if place.position.is_some() => return self,
            Some(place) => self.message = format!("{}: {}", shown(&place.file), self.message),
            None => {}
        }
        self.at(site.place())
    }

    /// This diagnostic and the further ones.
    pub fn all(&self) -> impl Iterator<Item = &Diagnostic> {
        std::iter::once(self).chain(&self.further)
    }

    /// The one-line form, then the source line with a caret. Safe to print to a terminal.
    pub fn render(&self) -> String {
        let parts: Vec<String> = self.all().map(|one| format!("{one}{}", one.excerpt())).collect();
        printable(&parts.join("\n"))
    }

    fn excerpt(&self) -> String {
        let Some(Place { position: Some((line, column)), source_line: Some(text), .. }) = self.place.as_deref() else {
            return String::new();
        };
        let text = printable(text);
        let start = text.char_indices().nth((*column as usize).saturating_sub(1)).map_or(text.len(), |(at, _)| at);
        let word = text[start..].find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len() - start);
        let caret = AnnotationKind::Primary.span(start..start + word);
        let snippet = Snippet::source(&text).line_start(*line as usize).annotation(caret);
        let drawn = Renderer::plain().render(&[annotate_snippets::Group::with_level(Level::ERROR).element(snippet)]);
        drawn.lines().filter(|row| row.trim() != "|").flat_map(|row| ["\n", row]).collect()
    }
}

impl Site {
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.place())
    }

    pub fn warning(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::warning(message).at(self.place())
    }
}

/// `file:line:column: error: message`, the form that editors' problem lists read.
impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(out, "{}:", shown(&place.file))?;
            if let Some((line, column)) = place.position {
                write!(out, "{line}:{column}:")?;
            }
            write!(out, " ")?;
        }
        write!(out, "{}: {}", if self.severity == Severity::Warning { "warning" } else { "error" }, self.message)
    }
}

impl std::error::Error for Diagnostic {}

/// A path as the user would type it: relative to the working directory where it lies below it.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    match path.strip_prefix(&here) {
        Ok(below) if below.as_os_str().is_empty() => ".".into(),
        Ok(below) if here.parent().is_some() => below.display().to_string(),
        _ => path.display().to_string(),
    }
}

/// Replaces control characters, so that text from a sketch cannot drive the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\n' && c != '\t' { '\u{fffd}' } else { c }).collect()
}

/// The candidate that `word` is most likely a typo of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lower = word.to_lowercase();
    let scored = candidates.into_iter().map(|name| (strsim::damerau_levenshtein(&lower, &name.to_lowercase()), name));
    scored.filter(|&(distance, name)| distance <= (name.len() / 3).max(1)).min().map(|(_, name)| name)
}

/// "`a`, `b`, `c`", or "none".
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let quoted: Vec<String> = names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect();
    if quoted.is_empty() { "none".into() } else { quoted.join(", ") }
}

/// The end of a message about an unknown `word`: a suggestion if one is near, then every choice.
pub fn choices<S: AsRef<str>>(word: &str, names: impl IntoIterator<Item = S>) -> String {
    let names: Vec<S> = names.into_iter().collect();
    match closest(word, names.iter().map(AsRef::as_ref)) {
        Some(near) => format!("did you mean `{near}`? Known: {}", listed(&names)),
        None => format!("known: {}", listed(&names)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caret_stands_under_the_column() {
        let source = SourceFile::new("/s/a.frag".into(), "void main() {\n  /* é */ oops = 1;\n}".into());
        let text = Diagnostic::error("undeclared").at(source.place(2, 11)).render();
        let rows: Vec<&str> = text.lines().collect();
        assert_eq!(rows[0], "/s/a.frag:2:11: error: undeclared");
        assert_eq!(rows[1], "2 |   /* é */ oops = 1;");
        assert_eq!(rows[2], "  |           ^^^^");
    }

    #[test]
    fn escape_sequences_do_not_survive() {
        let source = SourceFile::new("a".into(), "\u{1b}[2J \u{9b}".into());
        let text = Diagnostic::error("\u{1b}]0;title\u{7}").at(source.place(1, 900)).render();
        assert!(!text.contains(['\u{1b}', '\u{7}', '\u{9b}']), "{text:?}");
    }

    #[test]
    fn only_near_words_are_suggested() {
        assert_eq!(closest("rest", ["reset", "save"]), Some("reset"));
        assert_eq!(closest("banana", ["reset", "save"]), None);
    }
}
