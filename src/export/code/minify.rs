//! Shortens the code that Pupil itself writes. It relies on that code's habits: one variable to a declaration, no
//! global variables but a texture or a table, and no comments but whole lines or their ends.

use std::collections::{HashMap, HashSet};

/// The words that declare the name after them, without their digits.
const DECLARERS: [&str; 8] = ["float", "int", "uint", "vec", "uvec", "mat", "let", "var"];
/// The characters of operators.
const OPERATORS: &str = "+-*/%<>=&|^!";

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Words, numbers, operators, and whole directives with their line ends.
fn tokens(code: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    for line in code.lines() {
        let mut rest = line.split("//").next().unwrap_or_default().trim();
        if rest.starts_with('#') {
            tokens.push(format!("\n{rest}\n"));
            continue;
        }
        while let Some(first) = rest.chars().next() {
            let end_of = |is_in: &dyn Fn(usize, char) -> bool| {
                rest.char_indices().find(|&(at, c)| !is_in(at, c)).map_or(rest.len(), |(at, _)| at)
            };
            let len = match first {
                '0'..='9' => end_of(&|at, c| is_in_word(c) || c == '.' || c == '-' && rest[..at].ends_with('e')),
                _ if is_in_word(first) => end_of(&|_, c| is_in_word(c)),
                _ if OPERATORS.contains(first) => end_of(&|_, c| OPERATORS.contains(c)),
                _ => first.len_utf8(),
            };
            tokens.push(rest[..len].into());
            rest = rest[len..].trim_start();
        }
    }
    tokens
}

/// The shortest spelling of a float, such as `.5` or `2e3`. Other tokens stay as they are.
fn short_number(token: &str) -> String {
    let is_float = token.starts_with(|c: char| c.is_ascii_digit()) && token.contains(['.', 'e']);
    let Some(value) = token.parse::<f32>().ok().filter(|_| is_float) else { return token.into() };
    let decimal = match value.to_string() {
        whole if !whole.contains('.') => whole + ".",
        fraction => fraction.trim_start_matches('0').into(),
    };
    let scientific = format!("{value:e}");
    if scientific.len() < decimal.len() { scientific } else { decimal }
}

fn is_declarer(token: &str) -> bool {
    DECLARERS.contains(&token.trim_end_matches(|c: char| c.is_ascii_digit()))
}

/// Letters, and then letters with a number, which are no keywords.
fn short_names() -> impl Iterator<Item = String> {
    let letters = || ('a'..='z').chain('A'..='Z');
    let numbered = (0..).flat_map(move |number: u32| ('A'..='Z').map(move |letter| format!("{letter}{number}")));
    letters().map(String::from).chain(numbered)
}

/// Gives the variables and parameters of each function the shortest names, other than `kept`.
fn shorten_locals(tokens: &mut [String], kept: &str) {
    let mut locals: HashMap<String, String> = HashMap::new();
    let mut depth = 0;
    let mut in_parameters = false;
    for at in 1..tokens.len().saturating_sub(1) {
        let [before, token, after] = [&tokens[at - 1], &tokens[at], &tokens[at + 1]].map(String::as_str);
        let is_name = token.starts_with(|c: char| c.is_ascii_alphabetic()) && before != "." && after != "(";
        let is_declared = (depth > 0 || in_parameters) && is_declarer(before) || in_parameters && after == ":";
        match token {
            "(" | ")" if depth == 0 => in_parameters = token == "(",
            "{" => depth += 1,
            "}" => depth -= 1,
            _ => {}
        }
        if token == "}" && depth == 0 {
            locals.clear();
        }
        if is_name && is_declared && !locals.contains_key(token) {
            let short = short_names().filter(|short| short != kept).nth(locals.len());
            locals.insert(token.into(), short.unwrap_or_default());
        }
        if let Some(short) = locals.get(token).filter(|_| is_name) {
            tokens[at] = short.clone();
        }
    }
}

/// Gives short names to the functions that the program has for itself.
fn shorten_helpers(tokens: &mut [String], name: &str) {
    let prefix = format!("{name}_");
    let is_helper = |pair: &&[String]| pair[0].starts_with(&prefix) && pair[1] == "(";
    let mut seen = HashSet::new();
    let helpers =
        tokens.windows(2).filter(is_helper).map(|pair| pair[0].clone()).filter(|one| seen.insert(one.clone()));
    let names: HashMap<String, String> = helpers.zip(0..).map(|(helper, n)| (helper, format!("{prefix}{n}"))).collect();
    for token in tokens {
        if let Some(short) = names.get(token) {
            token.clone_from(short);
        }
    }
}

/// Turns `vec4 a = …; vec4 b = …;` into one declaration. WGSL has no such form.
fn merge_declarations(tokens: Vec<String>) -> Vec<String> {
    let mut merged: Vec<String> = Vec::new();
    // The type that the present statement declares.
    let mut declared: Option<String> = None;
    let mut depth = 0;
    for token in tokens {
        let starts_statement = depth > 0 && merged.last().is_some_and(|last| last.ends_with([';', '{', '}', '\n']));
        depth += i32::from(token == "{") - i32::from(token == "}");
        if starts_statement && declared.as_ref() == Some(&token) {
            merged.pop();
            merged.push(",".into());
            continue;
        }
        if starts_statement {
            declared = Some(token.clone()).filter(|token| is_declarer(token) && token != "let" && token != "var");
        }
        merged.push(token);
    }
    merged
}

/// `name` is the program's. It stays, and so do those of its texture and macros.
pub fn minify(code: &str, name: &str) -> String {
    let mut tokens = tokens(code);
    shorten_locals(&mut tokens, name);
    shorten_helpers(&mut tokens, name);
    let mut short = String::new();
    for token in merge_declarations(tokens) {
        let token = short_number(&token);
        let meets = |is_in: &dyn Fn(char) -> bool| short.ends_with(is_in) && token.starts_with(is_in);
        if meets(&is_in_word) || meets(&|c| c == '-') || meets(&|c| c == '+') {
            short.push(' ');
        }
        let is_at_line_start = short.is_empty() || short.ends_with('\n');
        short += if is_at_line_start { token.trim_start() } else { &token };
    }
    short
}

/// Replaces the word `from`, except where it selects components.
pub fn rename(code: &str, from: &str, to: &str) -> String {
    let mut renamed = String::new();
    for piece in code.split_inclusive(|c| !is_in_word(c)) {
        let word = piece.trim_end_matches(|c| !is_in_word(c));
        renamed += if word == from && !renamed.ends_with('.') { to } else { word };
        renamed += &piece[word.len()..];
    }
    renamed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_numbers_and_declarations_shrink_and_nothing_runs_together() {
        let code = "float a_twice(float value) { return value - -2000.0; } // a remark
            vec2 a(vec2 point) {
                float x = 0.5;
                float other = 1e-5 * point.x;
            #ifdef a_FLIPPED
                float third = 1.0;
            #endif
                for (int n = 0; n < 2; n++) { float inner = a_twice(x); }
                float last = 0.0;
                return vec2(other, last);
            }";
        let wanted = "float a_0(float b){return b- -2e3;}vec2 a(vec2 b){float c=.5,d=1e-5*b.x;\n#ifdef a_FLIPPED\n\
                      float e=1.;\n#endif\nfor(int f=0;f<2;f++){float g=a_0(c);}float h=0.;return vec2(d,h);}";
        assert_eq!(minify(code, "a"), wanted);
    }
}
