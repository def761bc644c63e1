//! The lines of OBJ and MTL files, and the faults found in them.

use std::borrow::Cow;
use std::path::Path;

use memchr::{memchr, memchr_iter};

use crate::diagnostic::{Diagnostic, Place};

/// A damaged file has faults of any number of kinds.
const MOST_KINDS: usize = 8;

/// A line that is neither blank nor a comment, joined with those that continue it.
pub struct Statement<'a> {
    pub line: u32,
    pub text: Cow<'a, str>,
}

pub fn statements(text: &str) -> impl Iterator<Item = Statement<'_>> {
    let mut lines = lines(text).map(str::trim_ascii).zip(1..);
    std::iter::from_fn(move || {
        let (first, line) = lines.find(|(text, _)| !text.is_empty() && !text.starts_with('#'))?;
        let mut text = Cow::Borrowed(first);
        while is_continued(&text) {
            let joined = text.to_mut();
            joined.pop();
            joined.extend([" ", lines.next().map_or("", |(next, _)| next)]);
        }
        Some(Statement { line, text })
    })
}

/// A folder's name may end in a backslash too, as in `map_Ka C:\maps\` or `map_Kd .\`.
fn is_continued(line: &str) -> bool {
    let last_word = line.strip_suffix('\\').and_then(|rest| rest.rsplit([' ', '\t']).next());
    last_word.is_some_and(|word| word != "." && !word.contains(['\\', ':']))
}

/// As `split('\n')`, which is slower.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let ends = memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end + 1)..end]))
}

impl Statement<'_> {
    /// The first word, and all after it. A name there may hold a `#`, as in `Material #25`.
    pub fn parts(&self) -> (&str, &str) {
        let end = self.text.bytes().position(|byte| byte.is_ascii_whitespace() || byte == b'#');
        let (keyword, rest) = self.text.split_at(end.unwrap_or(self.text.len()));
        (keyword, rest.trim_ascii())
    }
}

/// The words before any comment.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let code = match memchr(b'#', text.as_bytes()).map(|at| text.split_at(at)) {
        // Old Windows programs print NaN and infinity as `1.#IND` and `1.#INF`.
        Some((before, after)) if !(before.ends_with("1.") && after[1..].starts_with(['I', 'Q', 'S'])) => before,
        _ => text,
    };
    code.split_ascii_whitespace()
}

/// A name with no comment after it, and no quotes.
pub fn bare(name: &str) -> &str {
    let comment = name.match_indices('#').find(|(at, _)| name[..*at].ends_with([' ', '\t']) || *at == 0);
    name[..comment.map_or(name.len(), |(at, _)| at)].trim_ascii().trim_matches('"')
}

/// A finite number, also as a program writes it in another locale, or Fortran does.
pub fn number(word: &str) -> Option<f32> {
    let respelled = || word.trim_end_matches([',', 'f']).replace(',', ".").replace(['d', 'D'], "e").parse();
    word.parse::<f32>().or_else(|_| respelled()).ok().filter(|number| number.is_finite())
}

/// The numbers of a statement, and how many there are. `None` if one is no number, or there are more than `N`.
pub fn numbers<const N: usize>(text: &str) -> Option<([f32; N], usize)> {
    let mut all = [0.0; N];
    let mut count = 0;
    for word in words(text) {
        *all.get_mut(count)? = number(word)?;
        count += 1;
    }
    Some((all, count))
}

struct Fault {
    message: String,
    line: u32,
    count: usize,
}

/// What is wrong in one file. Each kind is told once, at its first line.
#[derive(Default)]
pub struct Faults {
    kinds: Vec<Fault>,
    /// The first of those past `MOST_KINDS`, and their number.
    others: Option<Fault>,
}

impl Faults {
    pub fn add(&mut self, line: u32, message: &str) {
        let new = |message: &str| Fault { message: message.into(), line, count: 0 };
        if self.kinds.len() < MOST_KINDS && self.kinds.iter().all(|fault| fault.message != message) {
            self.kinds.push(new(message));
        }
        let known = self.kinds.iter_mut().find(|fault| fault.message == message);
        known.unwrap_or_else(|| self.others.get_or_insert_with(|| new("there are other faults from here on"))).count +=
            1;
    }

    /// `other` has only a few kinds, and none of these.
    pub fn append(&mut self, other: Self) {
        self.kinds.extend(other.kinds);
    }

    /// `text` is that of the file at `path`.
    pub fn warnings(mut self, path: &Path, text: &str) -> Vec<Diagnostic> {
        self.kinds.sort_by_key(|fault| fault.line);
        let warning = |Fault { message, line, count }: Fault| {
            let source_line = text.split('\n').nth(line as usize - 1).map(|text| text.chars().take(160).collect());
            let times = if count > 1 { format!(" ({count} times in all)") } else { String::new() };
            Diagnostic::warning(message + times.as_str()).at(Place {
                file: path.into(),
                position: Some((line, 1)),
                source_line,
            })
        };
        self.kinds.into_iter().chain(self.others).map(warning).collect()
    }
}
