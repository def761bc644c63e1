//! Preprocessed GLSL as tokens that can be edited without moving any to another line.

use std::ops::Range;

#[derive(Clone)]
struct Token {
    /// The spaces, line ends and directives in front of it.
    lead: String,
    text: String,
}

#[derive(Clone)]
pub struct Tokens(Vec<Token>);

pub fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

/// A scalar, vector or matrix type.
pub fn is_plain_type(word: &str) -> bool {
    let is_size = |size: &str| ["2", "3", "4"].contains(&size);
    ["float", "int", "uint", "bool"].contains(&word)
        || ["vec", "ivec", "uvec", "bvec"].iter().any(|kind| word.strip_prefix(kind).is_some_and(is_size))
        || word.strip_prefix("mat").is_some_and(|sizes| sizes.split('x').all(is_size))
}

/// The length of the token that `text` starts with. An operator comes one character at a time.
fn token_len(text: &str) -> usize {
    let is_number = text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit());
    let goes_on = |&(at, c): &(usize, char)| {
        let in_exponent = "+-".contains(c) && text[..at].ends_with(['e', 'E']) && !text.starts_with("0x");
        c.is_ascii_alphanumeric() || c == '_' || is_number && (c == '.' || in_exponent)
    };
    let end = text.char_indices().find(|next| !goes_on(next)).map_or(text.len(), |(at, _)| at);
    end.max(text.chars().next().map_or(0, char::len_utf8))
}

impl Tokens {
    pub fn new(text: &str) -> Self {
        let mut tokens = Vec::new();
        let mut lead = String::new();
        for line in text.split_inclusive('\n') {
            let mut rest = line;
            while !line.trim_start().starts_with('#') && !rest.trim_start().is_empty() {
                let (space, code) = rest.split_at(rest.len() - rest.trim_start().len());
                let (text, after) = code.split_at(token_len(code));
                tokens.push(Token { lead: std::mem::take(&mut lead) + space, text: text.into() });
                rest = after;
            }
            lead += rest;
        }
        Self(tokens)
    }

    pub fn all(&self) -> Range<usize> {
        0..self.0.len()
    }

    /// The token's text, which is empty for an index beyond either end.
    pub fn at(&self, index: usize) -> &str {
        self.0.get(index).map_or("", |token| &token.text)
    }

    pub fn before(&self, index: usize) -> &str {
        self.at(index.wrapping_sub(1))
    }

    pub fn find<'a>(&'a self, word: &'a str) -> impl Iterator<Item = usize> + 'a {
        self.all().filter(move |&index| self.at(index) == word)
    }

    pub fn has(&self, word: &str) -> bool {
        self.find(word).next().is_some()
    }

    /// Whether the word at `index` follows a type, and so is being declared.
    pub fn is_declared_at(&self, index: usize) -> bool {
        is_word(self.before(index)) && !["return", "else", "do", "case"].contains(&self.before(index))
    }

    pub fn defines_function(&self, name: &str) -> bool {
        self.find(name).any(|index| self.is_declared_at(index) && self.at(index + 1) == "(")
    }

    /// The index after the token at `index`, or after its closing partner if it opens a bracket.
    pub fn skip(&self, index: usize) -> usize {
        let mut depth = 0;
        for at in index..self.0.len() {
            match self.at(at) {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                _ => {}
            }
            if depth <= 0 {
                return at + 1;
            }
        }
        self.0.len().max(index + 1)
    }

    /// The first of `stops` from `index` on that is in no bracket, or the end.
    pub fn next_of(&self, mut index: usize, stops: &[&str]) -> usize {
        while index < self.0.len() && !stops.contains(&self.at(index)) {
            index = self.skip(index);
        }
        index.min(self.0.len())
    }

    /// The index after any array sizes at `index`.
    pub fn skip_sizes(&self, mut index: usize) -> usize {
        while self.at(index) == "[" {
            index = self.skip(index);
        }
        index
    }

    /// The variables of a declaration whose first name is at `index`.
    pub fn declarators(&self, mut index: usize) -> Vec<Declarator> {
        let mut found = Vec::new();
        while is_word(self.at(index)) {
            let sizes = index + 1..self.skip_sizes(index + 1);
            let end = self.next_of(index, &[",", ";", ")", "}"]);
            let value = (self.at(sizes.end) == "=").then_some(sizes.end + 1..end);
            found.push(Declarator { name: index, sizes, value, end });
            if self.at(end) != "," {
                break;
            }
            index = end + 1;
        }
        found
    }

    /// The tokens in `range`, on one line.
    pub fn join(&self, range: Range<usize>) -> String {
        range.map(|at| format!("{}{}", if self.0[at].lead.is_empty() { "" } else { " " }, self.at(at))).collect()
    }

    pub fn set(&mut self, index: usize, text: impl Into<String>) {
        if let Some(token) = self.0.get_mut(index) {
            token.text = text.into();
        }
    }

    /// Puts `text` in place of all of `range`.
    pub fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        for index in range.clone() {
            self.set(index, "");
        }
        self.set(range.start, text);
    }

    /// Adds code in front of a token, where no later edit sees it.
    pub fn insert(&mut self, index: usize, code: &str) {
        if let Some(token) = self.0.get_mut(index) {
            token.lead += code;
        }
    }

    /// Takes out every token that `unwanted` picks.
    pub fn remove(&mut self, unwanted: impl Fn(&str) -> bool) {
        let mut lead = String::new();
        self.0.retain_mut(|token| {
            lead += &token.lead;
            if !unwanted(&token.text) {
                token.lead = std::mem::take(&mut lead);
            }
            !unwanted(&token.text)
        });
    }

    pub fn text(&self) -> String {
        self.0.iter().flat_map(|token| [&*token.lead, &token.text]).collect()
    }
}

/// One variable in a declaration, by the indices of its tokens.
pub struct Declarator {
    pub name: usize,
    pub sizes: Range<usize>,
    pub value: Option<Range<usize>>,
    /// The comma or semicolon after it.
    pub end: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_comes_back_as_it_was() {
        let text = "#line 3 \"a\"\n  x+=1.e-3*.5f-v.x;\n\n #pragma é\n0xe+é";
        let tokens = Tokens::new(text);
        assert_eq!(tokens.text(), text);
        let words: Vec<&str> = tokens.all().map(|index| tokens.at(index)).collect();
        assert_eq!(words.join(" "), "x + = 1.e-3 * .5f - v . x ; 0xe + é");
    }
}
