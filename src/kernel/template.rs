//! GLSL with names to fill in, and with loops that can be unrolled.

use std::collections::HashMap;
use std::fmt::Display;

/// Values for the names in a kernel's text. Unlike macros they leave nothing behind, so a text can be filled in once
/// for each layer, and can share a shader with the user's code.
#[derive(Clone, Default)]
pub struct Template(HashMap<&'static str, String>);

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

impl Template {
    pub fn with(mut self, name: &'static str, value: impl Display) -> Self {
        self.0.insert(name, value.to_string());
        self
    }

    /// 1 or 0, for `#if`.
    pub fn flag(self, name: &'static str, value: bool) -> Self {
        self.with(name, u8::from(value))
    }

    /// Replaces whole names outside comments. The inserted text is not scanned again.
    pub fn fill(&self, text: &str) -> String {
        let mut filled = String::with_capacity(text.len());
        for line in text.lines() {
            let code = line.split_once("//").map_or(line, |(code, _)| code);
            for piece in code.split_inclusive(|c| !is_in_name(c)) {
                let name = piece.trim_end_matches(|c| !is_in_name(c));
                filled += self.0.get(name).map_or(name, String::as_str);
                filled += &piece[name.len()..];
            }
            filled.push('\n');
        }
        filled
    }
}

/// Turns each `EACH(i, 4) statement` into a loop, or with `unroll`, into a copy of the statement for each value of `i`.
/// NVIDIA's compiler keeps arrays of matrices in registers only that way, and a software driver needs the loops.
pub fn expand_loops(text: &str, unroll: bool) -> String {
    let mut expanded = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(Loop { before, index, count, after }) = next_loop(rest) {
        let (statement, after) = after.split_at(statement_len(after));
        let body = expand_loops(statement, unroll);
        expanded += before;
        if unroll {
            expanded += "{\n";
            for value in 0..count {
                expanded += &format!("{{ const int {index} = {value}; {body} }}\n");
            }
            expanded += "}";
        } else {
            expanded += &format!("for (int {index} = 0; {index} < {count}; {index}++) {body}");
        }
        rest = after;
    }
    expanded + rest
}

/// A text, split around the header `EACH(index, count)` of its first loop.
struct Loop<'a> {
    before: &'a str,
    index: &'a str,
    count: usize,
    after: &'a str,
}

fn next_loop(text: &str) -> Option<Loop<'_>> {
    let (before, rest) = text.split_once("EACH(")?;
    let (index, rest) = rest.split_once(", ")?;
    let (count, after) = rest.split_once(')')?;
    Some(Loop { before, index, count: count.parse().ok()?, after })
}

/// A statement ends at the first `;` or `}` that is outside all brackets.
fn statement_len(text: &str) -> usize {
    let mut depth = 0;
    for (at, c) in text.char_indices() {
        match c {
            '(' | '{' => depth += 1,
            ')' | '}' => depth -= 1,
            _ => {}
        }
        if depth == 0 && matches!(c, ';' | '}') {
            return at + 1;
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_are_filled_in_and_only_once() {
        let template = Template::default().with("ROW", "ROWS").with("ROWS", 4);
        assert_eq!(template.fill("ROW + ROWS * NET_ROW; // ROW…"), "ROWS + 4 * NET_ROW; \n");
    }

    #[test]
    fn nested_loops_are_written_out_or_kept() {
        let text = "if (a) EACH(i, 2) EACH(j, 1) if (b) { f(i; j); } end;";
        let squeezed = |unroll| expand_loops(text, unroll).split_whitespace().collect::<String>();
        let copy = |i| format!("{{constinti={i};{{{{constintj=0;if(b){{f(i;j);}}}}}}}}");
        assert_eq!(squeezed(true), format!("if(a){{{}{}}}end;", copy(0), copy(1)));
        assert_eq!(squeezed(false), "if(a)for(inti=0;i<2;i++)for(intj=0;j<1;j++)if(b){f(i;j);}end;");
    }
}
