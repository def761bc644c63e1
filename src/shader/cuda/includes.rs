//! Gathers a kernel's includes. NVRTC would open any path by itself, so each directive is rewritten to name a text
//! that Pupil has read, a header of CUDA's own, or nothing that exists.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Component, Path};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, SourceFile};
use crate::files::Files;

/// The start of the name that stands for a file that may not be included. Its error counts only if NVRTC comes to it.
pub const REFUSED: &str = "pupil-refused-";
const STAND_IN: (&str, &str) = ("pupil/standard.h", include_str!("../../../shaders/cuda/standard.h"));
/// Kernels written for nvcc include these. NVRTC has most of their content built in, but lacks the files.
const STOOD_IN_FOR: &str = "assert.h cassert cfloat climits cmath cstddef cstdint cstdio cstdlib cstring cuda.h \
    cuda_runtime.h cuda_runtime_api.h device_functions.h device_launch_parameters.h float.h limits.h math.h \
    math_functions.h stddef.h stdint.h stdio.h stdlib.h string.h surface_functions.h surface_indirect_functions.h \
    texture_fetch_functions.h texture_indirect_functions.h texture_types.h vector_functions.h vector_types.h";

#[derive(Default)]
pub struct Gathered {
    /// Each name that NVRTC knows, with its text. The kernel's own file is first.
    pub texts: Vec<(String, String)>,
    /// The user's files, by those names.
    pub sources: Vec<(String, Arc<SourceFile>)>,
    pub refusals: Vec<Diagnostic>,
}

pub fn gather(files: &Files, main: Arc<SourceFile>, defines: &BTreeMap<String, String>) -> Gathered {
    let mut gathered = Gathered::default();
    gathered.add(main);
    while let Some((name, source)) = gathered.sources.get(gathered.texts.len()).cloned() {
        let mut text = String::new();
        let mut copied = 0;
        for Mention { span, header } in mentions(&source.text) {
            // Later lines must keep their numbers.
            let line_ends = "\\\n".repeat(source.text[span.clone()].matches('\n').count());
            text += &source.text[copied..span.start];
            text += &format!(" {line_ends}{}", gathered.resolve(files, &source, header));
            copied = span.end;
        }
        text += &source.text[copied..];
        // A zero would end the text for NVRTC.
        gathered.texts.push((name, text.replace('\0', " ")));
    }
    // As options they would also reach NVRTC's built-in header, which a name such as `T` breaks.
    let macros: String = defines.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect();
    if !macros.is_empty() {
        gathered.texts[0].1.insert_str(0, &format!("{macros}#line 1\n"));
    }
    gathered.texts.push((STAND_IN.0.into(), STAND_IN.1.into()));
    gathered
}

impl Gathered {
    /// Gives the name that NVRTC will know it by. A failed `assert` prints that, so it is like the file's own.
    fn add(&mut self, source: Arc<SourceFile>) -> String {
        let own = source.path.file_name().unwrap_or_default().to_string_lossy();
        let own = own.replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_");
        let mut name = format!("sketch/{own}");
        if self.sources.iter().any(|(known, _)| *known == name) {
            name = format!("sketch/{}/{own}", self.sources.len());
        }
        self.sources.push((name.clone(), source));
        name
    }

    /// What to write in the place of a header's name.
    fn resolve(&mut self, files: &Files, from: &SourceFile, header: Option<Header>) -> String {
        let Some(Header { name, is_quoted }) = header else {
            return self.refuse(Diagnostic::error("write the file's name in quotes; a macro cannot give it"));
        };
        let path = files.locate(&from.path, &name);
        if let Some((known, _)) = self.sources.iter().find(|(_, source)| source.path == path) {
            return format!("\"{known}\"");
        }
        let stays_inside = Path::new(&name).components().all(|part| matches!(part, Component::Normal(_)));
        let is_plain = stays_inside && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-/".contains(c));
        if !path.is_file() && STOOD_IN_FOR.split_whitespace().any(|standard| standard == name) {
            return format!("\"{}\"", STAND_IN.0);
        }
        if !path.is_file() && is_plain && (!is_quoted || name.starts_with("cuda_")) {
            return format!("<{name}>");
        }
        match files.source(&path) {
            Ok(source) => format!("\"{}\"", self.add(source)),
            Err(error) => self.refuse(error),
        }
    }

    fn refuse(&mut self, error: Diagnostic) -> String {
        self.refusals.push(error);
        format!("\"{REFUSED}{}\"", self.refusals.len() - 1)
    }
}

pub(super) struct Header {
    pub name: String,
    is_quoted: bool,
}

/// Where the text names a header. With no `header`, a macro stands there, and the span is empty.
pub(super) struct Mention {
    span: Range<usize>,
    pub header: Option<Header>,
}

/// It does not track comments and strings, so that no way of writing them can hide a directive.
pub(super) fn mentions(text: &str) -> Vec<Mention> {
    let (joined, offsets) = join_lines(text);
    let mut found: Vec<Mention> = Vec::new();
    for (at, _) in joined.match_indices(['#', '%', '_']) {
        let Some(rest) = after_keyword(&joined[..at], &joined[at..]).map(skip_blanks) else { continue };
        let start = joined.len() - rest.len();
        let closer = [('"', '"'), ('<', '>')].into_iter().find(|(opener, _)| rest.starts_with(*opener));
        let line = rest.lines().next().unwrap_or_default();
        let name = closer.and_then(|(_, closer)| Some(line[1..].split_once(closer)?.0));
        let end = name.map_or(offsets[start], |name| offsets[start + name.len() + 1] + 1);
        let header = name.map(|name| Header { name: name.into(), is_quoted: rest.starts_with('"') });
        found.push(Mention { span: offsets[start]..end, header });
    }
    // A directive may stand in a comment inside another.
    found.sort_by_key(|mention| mention.span.start);
    found.dedup_by(|later, earlier| later.span.start < earlier.span.end.max(earlier.span.start + 1));
    found
}

/// The text without its line continuations, and where each of its bytes came from.
fn join_lines(text: &str) -> (String, Vec<usize>) {
    let mut joined = String::new();
    let mut offsets = Vec::new();
    let mut start = 0;
    for piece in text.split("\\\n") {
        joined += piece;
        offsets.extend(start..start + piece.len());
        start += piece.len() + 2;
    }
    offsets.push(text.len());
    (joined, offsets)
}

/// What follows `#include` or `__has_include(`, if `here` starts with one.
fn after_keyword<'a>(before: &str, here: &'a str) -> Option<&'a str> {
    if let Some(rest) = here.strip_prefix("__has_include") {
        let rest = skip_blanks(skip_blanks(rest).strip_prefix('(')?);
        return rest.starts_with(['"', '<']).then_some(rest);
    }
    let rest = here.strip_prefix('#').or(here.strip_prefix("%:"))?;
    let before = before.trim_end_matches(is_blank);
    if !before.is_empty() && !before.ends_with('\n') && !before.ends_with("*/") {
        return None;
    }
    let rest = skip_blanks(rest);
    let after = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    ["include", "include_next", "import", "embed"].contains(&&rest[..rest.len() - after.len()]).then_some(after)
}

fn is_blank(c: char) -> bool {
    c != '\n' && (c.is_whitespace() || c.is_control())
}

fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(is_blank);
        let Some((_, after)) = text.strip_prefix("/*").and_then(|comment| comment.split_once("*/")) else {
            return text;
        };
        text = after;
    }
}
