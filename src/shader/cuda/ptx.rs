//! Reads PTX as far as its functions, their parameters, and the operands of each statement.

use super::entry::{Entry, PARAMETER_BYTES, Parameter};

/// These directives end with their line, and not with a semicolon.
const LINE_DIRECTIVES: [&str; 5] = [".version", ".target", ".address_size", ".file", ".loc"];

/// Every token is a slice of `text`.
pub struct Module<'a> {
    pub text: &'a str,
    pub tokens: Vec<&'a str>,
    pub functions: Vec<Function<'a>>,
}

#[derive(Default)]
pub struct Function<'a> {
    pub name: &'a str,
    pub is_entry: bool,
    /// The tokens of each parameter's declaration.
    parameters: Vec<Vec<&'a str>>,
    /// The parenthesis that closes its parameters.
    pub list_end: Option<&'a str>,
    /// What stands between its parameters and its body.
    directives: Vec<&'a str>,
    /// The brace that opens its body. A declaration has none.
    pub body_start: Option<&'a str>,
    pub statements: Vec<Statement<'a>>,
}

pub struct Statement<'a> {
    /// Such as `@`, `!`, `%p1`.
    pub guard: Vec<&'a str>,
    /// With all its modifiers, as in `st.global.v4.f32`.
    pub opcode: &'a str,
    pub operands: Vec<Vec<&'a str>>,
}

impl<'a> Statement<'a> {
    pub fn operation(&self) -> &'a str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    /// A modifier such as `shared::cta` counts as `shared`.
    pub fn has(&self, modifier: &str) -> bool {
        self.opcode.split('.').skip(1).any(|part| part.split("::").next() == Some(modifier))
    }

    /// Whether its addresses may lie in a buffer.
    pub fn may_be_global(&self) -> bool {
        self.has("global") || !["shared", "local", "param", "const"].iter().any(|space| self.has(space))
    }

    /// Each operand in brackets, as its base and its offset.
    pub fn addresses(&self) -> impl Iterator<Item = (&'a str, i64)> {
        self.operands.iter().filter_map(|operand| match operand[..] {
            ["[", base, "+", "-", offset, ..] | ["[", base, "-", offset, ..] => Some((base, -number(offset)?)),
            ["[", base, "+", offset, ..] => Some((base, number(offset)?)),
            ["[", base, ..] => Some((base, 0)),
            _ => None,
        })
    }
}

pub fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_alphabetic() || "_%$".contains(c))
}

fn number(token: &str) -> Option<i64> {
    let digits = token.trim_end_matches('U');
    digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| i64::from_str_radix(hex, 16)).ok()
}

/// The size of a type such as `u64`.
pub fn type_bytes(name: &str) -> Option<usize> {
    let bits: u8 = name.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok()?;
    (bits >= 8).then_some(usize::from(bits / 8))
}

fn tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let through = |end: &str, from: usize| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
        let (length, is_kept) = match first {
            '/' if rest.starts_with("//") => (through("\n", 2), false),
            '/' if rest.starts_with("/*") => (through("*/", 2), false),
            '"' => (through("\"", 1), true),
            _ => (word_length(rest).max(first.len_utf8()), true),
        };
        tokens.extend(is_kept.then(|| &rest[..length]));
        rest = rest[length..].trim_start();
    }
    tokens
}

/// A modifier may have `::` in it, where one colon ends a label.
fn word_length(text: &str) -> usize {
    let mut length = 0;
    loop {
        match &text.as_bytes()[length..] {
            [b':', b':', ..] => length += 2,
            [byte, ..] if byte.is_ascii_alphanumeric() || b"_$%.".contains(byte) => length += 1,
            _ => return length,
        }
    }
}

/// Splits at the commas that are inside no brackets.
fn split_list<'a>(tokens: &[&'a str]) -> Vec<Vec<&'a str>> {
    let mut depth = 0;
    let items = tokens.split(|&token| {
        depth += i32::from(matches!(token, "(" | "[" | "{")) - i32::from(matches!(token, ")" | "]" | "}"));
        token == "," && depth == 0
    });
    items.filter(|item| !item.is_empty()).map(<[_]>::to_vec).collect()
}

impl<'a> Module<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let tokens = tokens(text);
        if tokens.first() != Some(&".version") {
            return Err("this is not PTX, which starts with `.version`".into());
        }
        let mut module = Self { text, tokens, functions: Vec::new() };
        let mut reader = Reader { module: &module, rest: &module.tokens };
        let mut functions = Vec::new();
        while let Some(token) = reader.next() {
            if token == ".entry" || token == ".func" {
                functions.push(reader.function(token == ".entry").ok_or("the PTX ends in the middle of a function")?);
            }
        }
        module.functions = functions;
        Ok(module)
    }

    /// Where a token stands in the text.
    pub fn offset_of(&self, token: &str) -> usize {
        token.as_ptr().addr() - self.text.as_ptr().addr()
    }

    pub fn entries(&self) -> Result<Vec<Entry>, String> {
        let kernels = self.functions.iter().filter(|function| function.is_entry && function.body_start.is_some());
        let entry = |kernel: &Function| {
            kernel.entry().ok_or_else(|| format!("`{}` has parameters that cannot be read", kernel.name))
        };
        kernels.map(entry).collect()
    }

    /// The bytes of a section of data. An address in it counts as zero.
    pub fn section(&self, name: &str) -> Vec<u8> {
        let start = self.tokens.windows(3).position(|three| three == [".section", name, "{"]);
        let tokens = start.map_or(&[][..], |at| &self.tokens[at + 3..]);
        let mut bytes = Vec::new();
        let mut width = 0;
        for pair in tokens.windows(2).take_while(|pair| pair[0] != "}") {
            let stated = pair[0].strip_prefix('.').and_then(type_bytes).filter(|&stated| stated <= 8);
            width = stated.unwrap_or(width);
            if stated.is_some() || pair[0] == "," {
                bytes.extend(&number(pair[1]).unwrap_or(0).to_le_bytes()[..width]);
            }
        }
        bytes
    }
}

struct Reader<'m, 'a> {
    module: &'m Module<'a>,
    rest: &'m [&'a str],
}

impl<'m, 'a> Reader<'m, 'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().copied()
    }

    /// The tokens in front of the first of `ends`, which stays.
    fn until(&mut self, ends: &[&str]) -> Option<&'m [&'a str]> {
        self.rest.split_off(..self.rest.iter().position(|token| ends.contains(token))?)
    }

    /// A list in parentheses with its last token, if one is next.
    fn list(&mut self) -> Option<(&'m [&'a str], &'a str)> {
        self.rest = self.rest.strip_prefix(&["("])?;
        Some((self.until(&[")"])?, self.next()?))
    }

    fn function(&mut self, is_entry: bool) -> Option<Function<'a>> {
        let _results = self.list();
        let mut function = Function { name: self.next()?, is_entry, ..Function::default() };
        if let Some((parameters, end)) = self.list() {
            function.parameters = split_list(parameters);
            function.list_end = Some(end);
        }
        function.directives = self.until(&["{", ";"])?.to_vec();
        function.body_start = Some(self.next()?).filter(|&token| token == "{");
        let mut depth = usize::from(function.body_start.is_some());
        while depth > 0 {
            match *self.rest {
                ["{", ..] => depth += 1,
                ["}", ..] => depth -= 1,
                [_, ":", ..] => self.rest = &self.rest[1..],
                [directive, ..] if LINE_DIRECTIVES.contains(&directive) => self.skip_to_last_of_line(directive),
                _ => function.statements.extend(statement(self.until(&[";"])?)),
            }
            self.next()?;
        }
        Some(function)
    }

    fn skip_to_last_of_line(&mut self, first: &str) {
        let start = self.module.offset_of(first);
        let end = self.module.text[start..].find('\n').map_or(usize::MAX, |at| start + at);
        let count = self.rest.iter().take_while(|token| self.module.offset_of(token) < end).count();
        self.rest = &self.rest[count - 1..];
    }
}

/// `None` for a declaration.
fn statement<'a>(tokens: &[&'a str]) -> Option<Statement<'a>> {
    let guard = match tokens {
        ["@", "!", ..] => 3,
        ["@", ..] => 2,
        _ => 0,
    };
    let (guard, rest) = tokens.split_at_checked(guard)?;
    let (opcode, operands) = rest.split_first().filter(|(opcode, _)| is_name(opcode))?;
    Some(Statement { guard: guard.to_vec(), opcode, operands: split_list(operands) })
}

impl<'a> Function<'a> {
    pub fn parameter_names(&self) -> impl Iterator<Item = &'a str> {
        self.parameters.iter().map(|tokens| tokens.iter().copied().find(|token| is_name(token)).unwrap_or_default())
    }

    fn entry(&self) -> Option<Entry> {
        let mut entry = Entry {
            symbol: self.name.into(),
            parameters: Vec::new(),
            most_threads: self
                .triple(".maxntid")
                .map(|sides| sides.into_iter().map(u64::from).fold(1, u64::saturating_mul)),
            required_block: self.triple(".reqntid"),
        };
        for declaration in &self.parameters {
            entry.parameters.push(parameter(declaration, entry.parameter_bytes())?);
        }
        Some(entry)
    }

    fn triple(&self, directive: &str) -> Option<[u32; 3]> {
        let start = self.directives.iter().position(|&token| token == directive)?;
        let after = self.directives[start + 1..].iter().filter(|&&token| token != ",");
        let sides: Vec<u32> = after.map_while(|token| token.parse().ok()).collect();
        Some(std::array::from_fn(|axis| sides.get(axis).copied().unwrap_or(1)))
    }
}

/// Places a declaration such as `.param .align 8 .b8 name[40]` at or after `start`.
fn parameter(declaration: &[&str], start: usize) -> Option<Parameter> {
    let number_after = |tokens: &[&str], mark: &str| {
        let pair = tokens.windows(2).find(|pair| pair[0] == mark)?;
        usize::try_from(number(pair[1])?).ok()
    };
    let mut words = declaration.iter().flat_map(|token| token.split('.').skip(1));
    let (ty, element) = words.find_map(|word| Some((word, type_bytes(word)?)))?;
    // An alignment after `.ptr` is that of what it points to.
    let own = declaration.split(|token| token.starts_with(".ptr")).next()?;
    let count = number_after(declaration, "[");
    let offset = start.checked_next_multiple_of(number_after(own, ".align").unwrap_or(element))?;
    let bytes = element.checked_mul(count.unwrap_or(1))?;
    let is_float = (count.is_none() && !ty.starts_with('b')).then_some(ty.starts_with('f'));
    (offset.checked_add(bytes)? <= PARAMETER_BYTES).then_some(Parameter { offset, bytes, is_float })
}
