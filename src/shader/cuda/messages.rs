//! The logs of NVRTC and of the driver's compiler as diagnostics.

use super::includes::{Gathered, REFUSED};
use crate::diagnostic::{Diagnostic, Place, Severity, SourceFile, shown};
use crate::shader::messages::first_errors;

const NO_HEADER: &str = "NVRTC has no host headers, and CUDA's own come with the toolkit, \
    or with `pip install nvidia-cuda-runtime nvidia-cuda-cccl nvidia-cuda-crt`";

pub fn failure(log: &str, gathered: &Gathered) -> Diagnostic {
    let main = &gathered.sources[0].1;
    // The assembler's errors have no line of the source.
    let unplaced = || {
        let line = log.lines().find(|line| line.contains("error") || line.contains("fatal")).unwrap_or(log);
        Diagnostic::in_file(&main.path, line.split_once(" : ").map_or(line, |(_, cause)| cause).trim())
    };
    first_errors(parse(log, gathered)).unwrap_or_else(unplaced)
}

pub fn warnings(log: &str, gathered: &Gathered) -> Vec<Diagnostic> {
    parse(log, gathered)
}

/// Reads `name(line): error: text`, which the source's line and a caret follow.
fn parse(log: &str, gathered: &Gathered) -> Vec<Diagnostic> {
    let lines: Vec<&str> = log.lines().collect();
    let mut found: Vec<Diagnostic> = Vec::new();
    for (index, heading) in lines.iter().enumerate().filter_map(|(index, line)| Some((index, Heading::read(line)?))) {
        let details = lines[index + 1..].iter().copied().take_while(|line| line.starts_with(' '));
        let details: Vec<&str> = details.collect();
        let Some(diagnostic) = heading.explain(&details, gathered) else { continue };
        let line_of =
            |one: &Diagnostic| one.place.as_ref().map(|place| (place.file.clone(), place.position.map(|at| at.0)));
        if !found.iter().any(|known| known.severity == diagnostic.severity && line_of(known) == line_of(&diagnostic)) {
            found.push(diagnostic);
        }
    }
    found
}

struct Heading<'a> {
    /// Empty at the end of the source.
    file: &'a str,
    line: u32,
    severity: Severity,
    text: &'a str,
}

impl<'a> Heading<'a> {
    fn read(entry: &'a str) -> Option<Self> {
        let (file, line, rest) = match entry.strip_prefix("At end of source: ") {
            Some(rest) => ("", u32::MAX, rest),
            None => {
                let (origin, rest) = entry.split_once("): ").filter(|_| !entry.starts_with(' '))?;
                let (file, line) = origin.rsplit_once('(')?;
                (file, line.parse().ok()?, rest)
            }
        };
        let (kind, text) = rest.split_once(": ")?;
        let severity = if kind.contains("error") { Severity::Error } else { Severity::Warning };
        Some(Self { file, line, severity, text })
    }

    /// `None` for a warning that is not about the user's files.
    fn explain(&self, details: &[&str], gathered: &Gathered) -> Option<Diagnostic> {
        let named = |name: &str| gathered.sources.iter().find(|(known, _)| known == name).map(|(_, source)| &**source);
        let main = &*gathered.sources[0].1;
        let mut message = self.message(gathered);
        let caret = details.iter().position(|line| line.trim() == "^");
        // A long message goes on in lines that are indented further than the source's.
        for more in details.iter().take(caret.map_or(0, |caret| caret.saturating_sub(1))) {
            message += &more.strip_prefix("          ").map(|more| format!("; {}", more.trim())).unwrap_or_default();
        }
        let place = match named(self.file).or(self.file.is_empty().then_some(main)) {
            Some(source) => place(source, self.line, caret.map(|caret| details[caret].len().saturating_sub(3))),
            None if self.severity == Severity::Warning => return None,
            None => {
                message = format!("in {}: {message}", self.file.rsplit(['/', '\\']).next().unwrap_or_default());
                // Such an error in a template lists the lines that led to it.
                let caller = details.iter().find_map(|line| {
                    let (line, file) = line.rsplit_once(" at line ")?.1.split_once(" of ")?;
                    Some(place(named(file.trim_matches(['"', ' ']))?, line.parse().ok()?, None))
                });
                caller.unwrap_or(Place { file: main.path.clone(), position: None, source_line: None })
            }
        };
        Some(Diagnostic { severity: self.severity, ..Diagnostic::error(message).at(place) })
    }

    fn message(&self, gathered: &Gathered) -> String {
        let missing = ["cannot", "could not"].iter().find_map(|start| self.text.strip_prefix(start));
        let missing = missing.and_then(|rest| rest.strip_prefix(" open source file \"")?.split('"').next());
        let Some(name) = missing else { return self.text.into() };
        let refusal = name.strip_prefix(REFUSED).and_then(|index| gathered.refusals.get(index.parse::<usize>().ok()?));
        match refusal {
            Some(Diagnostic { place: Some(place), message, .. }) => format!("{}: {message}", shown(&place.file)),
            Some(refusal) => refusal.message.clone(),
            None => format!("there is no header `{name}`; {NO_HEADER}"),
        }
    }
}

/// `byte` is where in the line the caret stands. Without it, the line's first word serves.
fn place(source: &SourceFile, line: u32, byte: Option<usize>) -> Place {
    let line = line.clamp(1, source.text.trim_end().split('\n').count() as u32);
    let text = source.line(line).unwrap_or_default();
    let indent = text.len() - text.trim_start().len();
    // Pupil has rewritten the rest of such a line.
    let byte = byte.filter(|_| !text[indent..].starts_with("#include")).unwrap_or(indent);
    source.place(line, text.char_indices().take_while(|&(at, _)| at < byte).count() as u32 + 1)
}

/// Reads `ptxas application ptx input, line 9; error   : text`.
pub fn in_ptx(log: &str, source: &SourceFile) -> Option<Diagnostic> {
    log.lines().find_map(|entry| {
        let (line, rest) = entry.split_once(", line ")?.1.split_once(';')?;
        Some(Diagnostic::error(rest.split_once(": ")?.1).at(place(source, line.parse().ok()?, None)))
    })
}
