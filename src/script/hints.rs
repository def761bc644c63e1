//! Better words for the mistakes that come from knowing GLSL or JavaScript, and not yet Rhai.

use crate::diagnostic::{Site, closest};
use crate::plan::Param;

/// The fields of a callback's argument.
pub const FRAME_FIELDS: [&str; 8] = ["time", "dt", "frame", "parameter", "width", "height", "mouse", "params"];

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The script's text before `site`, and from it on.
fn split(site: &Site) -> (&str, &str) {
    let text = &site.source.text;
    let line_start: usize = text.split_inclusive('\n').take(site.line as usize - 1).map(str::len).sum();
    let offset = text[line_start..].char_indices().nth(site.column as usize - 1).map(|(at, _)| line_start + at);
    text.split_at(offset.unwrap_or(text.len()))
}

/// Without the spaces and line comments at its end.
fn trim_end(mut code: &str) -> &str {
    loop {
        code = code.trim_end();
        let line_start = code.rfind('\n').map_or(0, |at| at + 1);
        let Some(comment) = code[line_start..].find("//") else { return code };
        code = &code[..line_start + comment];
    }
}

/// For a syntax error at `site`.
pub fn of_syntax(site: &Site) -> Option<String> {
    let (before, rest) = split(site);
    let digits = |text: &str| text.chars().take_while(char::is_ascii_digit).collect::<String>();
    if let Some(fraction) = rest.strip_prefix('.').map(digits).filter(|digits| !digits.is_empty()) {
        return Some(format!("a number cannot start with a point; write `0.{fraction}`"));
    }
    let before_key = trim_end(trim_end(before).trim_end_matches(|c| is_word(c) || c == '"'));
    if rest.starts_with(':') && before_key.strip_suffix('{').is_some_and(|before| !before.ends_with('#')) {
        return Some("a map starts with `#{`, as in `#{ size: [640, 360] }`".into());
    }
    None
}

/// The name among `known` that `word` is short for, or a typo of.
pub fn likely<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let is_short_for = |name: &&str| word.len() > 1 && name.starts_with(word);
    closest(word, known.iter().copied()).or_else(|| known.iter().copied().find(is_short_for))
}

/// For the property `name` at `site`, which a map lacks.
pub fn of_property(name: &str, site: &Site, params: &[Param]) -> Option<String> {
    let path = split(site).0.trim_end().strip_suffix('.')?;
    let owner = &path[path.trim_end_matches(is_word).len()..];
    let params: Vec<&str> = params.iter().map(|param| param.name.as_str()).collect();
    let meant = match owner {
        "params" => likely(name, &params)?.into(),
        _ if params.contains(&name) => format!("{owner}.params.{name}"),
        _ => likely(name, &FRAME_FIELDS)
            .map(|field| format!("{owner}.{field}"))
            .or_else(|| Some(format!("{owner}.params.{}", likely(name, &params)?)))?,
    };
    Some(format!("did you mean `{meant}`?"))
}
