//! shaderc's log as diagnostics.

use std::collections::HashMap;
use std::sync::Arc;

use super::renamed::as_written;
use crate::diagnostic::{Diagnostic, Severity, SourceFile};

/// The files of one compile, by the names that the compiler knows them by.
pub type Sources = HashMap<String, Arc<SourceFile>>;

/// Later errors mostly follow from the first ones.
const MAX_SHOWN: usize = 5;

pub fn failure(log: &str, sources: &Sources, main: &SourceFile) -> Diagnostic {
    first_errors(parse(log, sources, main)).unwrap_or_else(|| Diagnostic::in_file(&main.path, log.trim()))
}

/// The first error among `found`, with the next few as its further ones.
pub fn first_errors(found: Vec<Diagnostic>) -> Option<Diagnostic> {
    let mut errors = found.into_iter().filter(|found| found.severity == Severity::Error).take(MAX_SHOWN);
    let first = errors.next()?;
    Some(Diagnostic { further: errors.collect(), ..first })
}

/// Reads lines of the form `name:line: error: 'token' : text`.
pub fn parse(log: &str, sources: &Sources, main: &SourceFile) -> Vec<Diagnostic> {
    let mut found: Vec<Diagnostic> = Vec::new();
    for entry in log.lines() {
        let severities = [(": error: ", Severity::Error), (": warning: ", Severity::Warning)].into_iter();
        let split = severities.filter_map(|(mark, severity)| Some((entry.split_once(mark)?, severity)));
        let Some(((origin, text), severity)) = split.min_by_key(|((origin, _), _)| origin.len()) else { continue };
        let (token, cause) = text.strip_prefix('\'').and_then(|rest| rest.split_once("' : ")).unwrap_or(("", text));
        let cause =
            cause.split(" for header name").next().unwrap_or(cause).split_whitespace().collect::<Vec<_>>().join(" ");
        if cause.starts_with("compilation terminated") || cause.starts_with("missing #endif") && !found.is_empty() {
            continue;
        }
        let token = as_written(token);
        let message = if token.is_empty() || token == "#include" { cause } else { format!("`{token}`: {cause}") };
        let (name, line) = origin.split_once(':').unwrap_or((origin, "1"));
        // An error in added code, or at link time, has no line of its own.
        let (source, line) = sources.get(name).map_or((main, 1), |source| (source, line.parse().unwrap_or(1)));
        let line = line.clamp(1, source.text.trim_end().split('\n').count() as u32);
        let place = source.place(line, column(source.line(line).unwrap_or_default(), token));
        let repeats_last = found.last().is_some_and(|last| {
            last.severity == severity && last.place.as_ref().is_some_and(|last| last.source_line == place.source_line)
        });
        if !repeats_last {
            found.push(Diagnostic { severity, ..Diagnostic::error(message).at(place) });
        }
    }
    found
}

/// glslang gives no column, but it names the token. Without that, the line's first word serves.
fn column(line: &str, token: &str) -> u32 {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let whole = |&at: &usize| {
        !token.starts_with(is_word) || !line[..at].ends_with(is_word) && !line[at + token.len()..].starts_with(is_word)
    };
    let at = line.match_indices(token).map(|(at, _)| at).find(whole).filter(|_| !token.is_empty());
    line[..at.unwrap_or(line.len() - line.trim_start().len())].chars().count() as u32 + 1
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::properties::mangled;

    proptest::proptest! {
        #![proptest_config(crate::properties::seeded())]

        #[test]
        fn any_log_gives_a_place_inside_the_file(
            log in mangled("f:2: error: 'é' : undeclared\nf:1: warning: '' : old\npupil:9: error: '#include' : gone for header name: x"),
            text in mangled("void main() {\n  é = 1;\n}"),
        ) {
            let source = SourceFile::new("a.frag".into(), text);
            let failure = failure(&log, &[("f".into(), source.clone())].into(), &source);
            for (line, column) in failure.all().filter_map(|one| one.place.as_ref()?.position) {
                prop_assert!(source.line(line).is_some_and(|text| column as usize <= text.chars().count() + 1));
            }
            prop_assert!(failure.render().starts_with("a.frag:"));
        }
    }
}
