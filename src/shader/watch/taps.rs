//! Finds the places on a line of GLSL where a call can go without changing what the code does.
//!
//! The last call that runs gives the value, so a line may have several: after each statement, in front of a jump, in a
//! condition, and inside a block that opens there.

use std::ops::{Range, RangeInclusive};

/// Text to insert, each with its offset. `@` stands for the call.
#[derive(Clone, Debug)]
pub struct Tap(Vec<(usize, &'static str)>);

struct Token<'a> {
    text: &'a str,
    span: Range<usize>,
    line: u32,
}

/// It leaves out comments and directives. An operator comes one character at a time.
fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut at = 0;
    let mut line = 1;
    let mut is_in_directive = false;
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let through =
            |end: &str, from: usize| rest[from..].find(end).map_or(rest.len(), |found| from + found + end.len());
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let (len, is_code) = match first {
            _ if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
            _ if rest.starts_with("/*") => (through("*/", 2), false),
            _ if rest.starts_with("\\\n") => (2, false),
            '"' if !is_in_directive => (through("\"", 1), true),
            _ if is_word(first) => (rest.find(|c| !is_word(c)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        is_in_directive = first == '#' || is_in_directive && first != '\n';
        if is_code && !is_in_directive {
            tokens.push(Token { text: &rest[..len], span: at..at + len, line });
        }
        line += rest[..len].matches('\n').count() as u32;
        at += len;
    }
    tokens
}

/// One walk through the statements of a file.
struct Walk<'a> {
    tokens: Vec<Token<'a>>,
    /// The line that is watched.
    wanted: u32,
    taps: Vec<Tap>,
    /// The braces that are open.
    depth: usize,
    /// Whether the next statement is the whole body of an `if`, `else` or loop.
    is_body: bool,
    /// The line of a `for` whose body comes next. Its variable is in scope only there.
    header: Option<u32>,
}

impl Walk<'_> {
    fn text(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| token.text)
    }

    /// The first of `stops` from `at` on that is in no bracket. The braces of a list of values count as brackets.
    fn next_of(&self, at: usize, stops: &[&str]) -> Option<usize> {
        let mut open = 0_usize;
        (at..self.tokens.len()).find(|&at| {
            let opens_list = self.text(at) == "{" && (open > 0 || self.text(at.wrapping_sub(1)) == "=");
            match self.text(at) {
                text if open == 0 && !opens_list && stops.contains(&text) => return true,
                "(" | "[" | "{" => open += 1,
                ")" | "]" | "}" => open = open.saturating_sub(1),
                _ => {}
            }
            false
        })
    }

    fn offer(&mut self, lines: RangeInclusive<u32>, tap: &[(usize, &'static str)]) {
        if self.depth > 0 && lines.contains(&self.wanted) {
            self.taps.push(Tap(tap.into()));
        }
    }

    /// Takes in what starts at the token `at`, and gives the token after it.
    fn step(&mut self, at: usize) -> Option<usize> {
        let Token { text: first, span: Range { start, .. }, line } = *self.tokens.get(at)?;
        let is_body = std::mem::take(&mut self.is_body);
        let from = self.header.take().unwrap_or(line);
        let previous_line = at.checked_sub(1).map_or(0, |previous| self.tokens[previous].line);
        // An empty line shows the value between its neighbours, and a closing brace that at the end of its block.
        if !is_body && !["else", "case", "default"].contains(&first) {
            self.offer(previous_line + 1..=line - u32::from(first != "}"), &[(start, "@; ")]);
        }
        let last = match first {
            "}" => {
                self.depth = self.depth.saturating_sub(1);
                at
            }
            "else" | "do" => {
                self.is_body = true;
                self.header = Some(line).filter(|_| !["if", "while", "switch"].contains(&self.text(at + 1)));
                at
            }
            "case" | "default" => {
                let colon = self.next_of(at, &[":"])?;
                self.offer(line..=line, &[(self.tokens[colon].span.end, " @;")]);
                colon
            }
            "if" | "while" | "switch" | "for" if self.text(at + 1) == "(" => {
                let close = self.next_of(at + 2, &[")"])?;
                self.is_body = true;
                if first == "for" {
                    self.header = Some(line);
                } else {
                    self.offer(from..=self.tokens[close].line, &[(self.tokens[at + 1].span.end, "@, ")]);
                }
                close
            }
            _ => {
                let last = self.next_of(at, &[";", "{"])?;
                let end = self.tokens[last].span.end;
                let lines = from..=self.tokens[last].line;
                match first {
                    _ if self.text(last) == "{" => {
                        self.depth += 1;
                        self.offer(lines, &[(end, " @;")]);
                    }
                    ";" => {}
                    "return" | "break" | "continue" | "discard" => self.offer(lines, &[(start, "{ @; "), (end, " }")]),
                    _ if is_body => self.offer(lines, &[(start, "{ "), (end, " @; }")]),
                    _ => self.offer(lines, &[(end, " @;")]),
                }
                last
            }
        };
        Some(last + 1)
    }
}

/// In the order of the text. There are none outside a function. A variable may not be in scope at all of them.
pub fn taps_at(text: &str, line: u32) -> Vec<Tap> {
    let mut walk =
        Walk { tokens: tokens(text), wanted: line, taps: Vec::new(), depth: 0, is_body: false, header: None };
    let mut at = 0;
    while let Some(next) = walk.step(at) {
        at = next;
    }
    walk.taps
}

/// Every line keeps its number.
pub fn with_taps(text: &str, taps: &[Tap], expression: &str) -> String {
    let call = format!("pupil_watch(({expression}))");
    let mut insertions: Vec<_> = taps.iter().flat_map(|tap| &tap.0).collect();
    insertions.sort_by_key(|(at, _)| at);
    let mut edited = String::new();
    let mut copied = 0;
    for &(at, code) in insertions {
        edited += &text[copied..at];
        edited += &code.replace('@', &call);
        copied = at;
    }
    edited + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second line of a function with this body, watched, with `W` for each call.
    fn tapped(body: &str) -> String {
        let text = format!("void f() {{\n{body}\n}}");
        with_taps(&text, &taps_at(&text, 2), "x").replace("pupil_watch((x))", "W").lines().nth(1).unwrap().into()
    }

    #[test]
    fn a_call_never_changes_which_statement_a_branch_or_loop_governs() {
        for (line, wanted) in [
            ("float x = 1.; // a; b", "float x = 1.; W; // a; b"),
            ("if (a) x = 1.; else x = 2.;", "if (W, a) { x = 1.; W; } else { x = 2.; W; }"),
            ("for (int i = 0; i < 3; i++) x += 1.;", "for (int i = 0; i < 3; i++) { x += 1.; W; }"),
            ("if (x < 0.) break;", "if (W, x < 0.) { W; break; }"),
            ("do { x++; } while (x < 3);", "do { W; x++; W; } while (W, x < 3);"),
            ("float x[2] = { 1., 2. }; return x;", "float x[2] = { 1., 2. }; W; { W; return x; }"),
            ("debugPrintfEXT(\"a; {\");", "debugPrintfEXT(\"a; {\"); W;"),
        ] {
            assert_eq!(tapped(line), wanted);
        }
    }

    #[test]
    fn only_lines_of_functions_have_taps() {
        let text = "#define A { \\\n ;\nconst float a = 1.;\nvoid f()\n{\n\n  a = g(1,\n 2);\n}\n";
        let counts: Vec<usize> = (1..=10).map(|line| taps_at(text, line).len()).collect();
        assert_eq!(counts, [0, 0, 0, 1, 1, 1, 1, 1, 1, 0]);
    }

    proptest::proptest! {
        #[test]
        fn no_text_makes_it_panic_or_moves_a_line(text in "([{}();=\"#é\n\\\\ :]|if|for|else|case|return|/\\*|//){0,40}", line in 0_u32..6) {
            let edited = with_taps(&text, &taps_at(&text, line), "x");
            proptest::prop_assert_eq!(edited.matches('\n').count(), text.matches('\n').count());
        }
    }
}
