//! Positions in source text that later checks can point back to.

use std::path::PathBuf;
use std::sync::Arc;

/// A file, and where known a position in it. Lines and columns count from 1; columns count characters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: PathBuf,
    pub position: Option<(u32, u32)>,
    pub source_line: Option<String>,
}

/// Decoded text with `\n` line ends.
#[derive(Debug, PartialEq, Eq)]
pub struct SourceFile {
    pub path: PathBuf,
    pub text: String,
}

impl SourceFile {
    pub fn new(path: PathBuf, text: String) -> Arc<Self> {
        Arc::new(Self { path, text })
    }

    pub fn line(&self, line: u32) -> Option<&str> {
        self.text.split('\n').nth((line as usize).checked_sub(1)?)
    }

    /// Where `name` first stands on each line as a whole word, outside line comments.
    pub fn mentions(self: &Arc<Self>, name: &str) -> impl Iterator<Item = Site> {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        self.text.split('\n').zip(1..).filter_map(move |(text, line)| {
            let code = text.split("//").next()?;
            let is_whole =
                |&at: &usize| !code[..at].ends_with(is_word) && !code[at + name.len()..].starts_with(is_word);
            let at = code.match_indices(name).map(|(at, _)| at).find(is_whole)?;
            Some(Site { source: self.clone(), line, column: code[..at].chars().count() as u32 + 1 })
        })
    }

    pub fn place(&self, line: u32, column: u32) -> Place {
        Place { file: self.path.clone(), position: Some((line, column)), source_line: self.line(line).map(Into::into) }
    }
}

/// Where a script declared something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub source: Arc<SourceFile>,
    pub line: u32,
    pub column: u32,
}

impl Site {
    pub fn place(&self) -> Place {
        self.source.place(self.line, self.column)
    }

    /// Where `key:` is written in the call that starts here; the call itself if its options were built elsewhere.
    /// Rhai's maps keep no positions, so this reads the text.
    pub fn key(&self, key: &str) -> Site {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let mut depth = 0_i32;
        let mut best = self.clone();
        let mut best_depth = i32::MAX;
        let lines = self.source.text.split('\n').zip(1..).skip((self.line as usize).saturating_sub(1));
        'call: for (text, line) in lines {
            let code = text.split("//").next().unwrap_or_default();
            let skip = if line == self.line { (self.column as usize).saturating_sub(1) } else { 0 };
            for ((at, c), column) in code.char_indices().zip(1..).skip(skip) {
                match c {
                    '(' | '[' | '{' => depth += 1,
                    ')' | ']' | '}' => depth -= 1,
                    ';' if depth == 0 => break 'call,
                    _ => {}
                }
                if depth < 0 {
                    break 'call;
                }
                let named = code[at..].strip_prefix(key).is_some_and(|rest| rest.trim_start().starts_with(':'));
                if named && !code[..at].ends_with(is_word) && depth < best_depth {
                    best.line = line;
                    best.column = column;
                    best_depth = depth;
                }
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_key_is_found_in_its_own_call_only() {
        let text =
            "dispatch(#{ // grid: no\n  push: #{ grid: 1 }, subgrid: 2,\n  grid: [0],\n});\ndraw(#{ block: 1 });";
        let call = Site { source: SourceFile::new("s".into(), text.into()), line: 1, column: 1 };
        assert_eq!(call.key("grid").place().position, Some((3, 3)));
        assert_eq!(call.key("block"), call);
    }

    proptest::proptest! {
        #![proptest_config(crate::properties::seeded())]

        #[test]
        fn a_key_is_found_where_it_stands_or_not_at_all(
            text in crate::properties::mangled("draw(out, #{ é: [1], // size: 2\n  push: |f| #{ size: 1 },\n  size : (3) });"),
            line in 0..4_u32,
            column in 0..9_u32,
        ) {
            let call = Site { source: SourceFile::new("s".into(), text), line, column };
            let found = call.key("size");
            let there = || found.source.line(found.line).unwrap().chars().skip(found.column as usize - 1).collect::<String>();
            prop_assert!(found == call || there().starts_with("size"));
            prop_assert_eq!(found.error("why").render().find(['\u{1b}', '\r', '\0']), None);
        }
    }
}
