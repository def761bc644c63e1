//! The functions of a GLSL file, read from its tokens: their signatures, and what they reach.

use std::collections::BTreeSet;
use std::ops::Range;

use super::dialect::{self, Tokens, is_word};
use super::glsl::Expanded;
use super::renamed::as_written;
use super::{Compiler, Glsl};
use crate::diagnostic::{Diagnostic, Result, choices};
use crate::plan::{Dialect, Signature};

const QUALIFIERS: [&str; 8] = ["const", "in", "out", "inout", "precise", "lowp", "mediump", "highp"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    /// With any array sizes.
    pub ty: String,
    pub is_input: bool,
    pub is_output: bool,
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub returns: String,
    pub parameters: Vec<Parameter>,
    /// The tokens between its braces.
    body: Range<usize>,
}

impl Parameter {
    fn read(tokens: &Tokens, range: Range<usize>) -> Self {
        let has = |word: &str| range.clone().any(|at| tokens.at(at) == word);
        let mut words = range.clone().filter(|&at| !QUALIFIERS.contains(&tokens.at(at)));
        let ty = words.next().map_or("", |at| tokens.at(at));
        let name = words.next().map(|at| tokens.at(tokens.skip_sizes(at))).filter(|word| is_word(word));
        Self {
            name: name.unwrap_or_default().into(),
            ty: format!("{ty}{}", if has("[") { "[]" } else { "" }),
            is_input: !has("out"),
            is_output: has("out") || has("inout"),
        }
    }

    fn qualified_type(&self) -> String {
        let qualifier = match (self.is_input, self.is_output) {
            (_, false) => "",
            (false, true) => "out ",
            (true, true) => "inout ",
        };
        format!("{qualifier}{}", self.ty)
    }
}

impl Definition {
    pub fn has_types_of(&self, signature: &Signature) -> bool {
        let wanted = signature.parameters.iter().map(crate::plan::Parameter::qualified_type);
        self.returns == crate::plan::vector_type(signature.returns)
            && self.parameters.iter().map(Parameter::qualified_type).eq(wanted)
    }
}

impl std::fmt::Display for Definition {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let declare = |parameter: &Parameter| format!("{} {}", parameter.qualified_type(), as_written(&parameter.name));
        let parameters: Vec<String> = self.parameters.iter().map(declare).collect();
        write!(out, "{} {}({})", self.returns, as_written(&self.name), parameters.join(", "))
    }
}

/// A change to the user's code, made on its preprocessed tokens so that every line keeps its number.
#[derive(Clone, Debug)]
pub enum Edit {
    /// The function with this name and these types only calls `to`.
    Forward { function: Signature, to: String },
    /// The epilogue has the `main`, and calls the user's functions by the names that the user wrote.
    GiveUpMain,
}

pub struct Outline {
    tokens: Tokens,
    definitions: Vec<Definition>,
}

impl Outline {
    /// Without a `dialect`, the code decides.
    pub fn read(compiler: &Compiler, glsl: &Glsl, dialect: Option<Dialect>) -> Result<Self> {
        Ok(Self::of(&dialect::preprocess(compiler, glsl, dialect, dialect::Varyings::Other)?.expanded))
    }

    pub(super) fn of(expanded: &Expanded) -> Self {
        let tokens = Tokens::new(&expanded.text);
        let mut definitions = Vec::new();
        let mut at = 0;
        while at < tokens.all().end {
            let after = tokens.skip(at);
            if tokens.at(at) == "(" && tokens.at(after) == "{" && at >= 2 {
                definitions.push(definition(&tokens, at..after));
            }
            at = after;
        }
        Self { tokens, definitions }
    }

    /// Every overload.
    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Definition> {
        self.definitions.iter().filter(move |definition| as_written(&definition.name) == name)
    }

    /// The one function with this name.
    pub fn only<'a>(&'a self, name: &'a str) -> Result<&'a Definition, String> {
        match self.named(name).collect::<Vec<_>>()[..] {
            [one] => Ok(one),
            [] => Err(format!("there is no function `{name}`; {}", self.suggestions(name))),
            ref several => {
                let all: Vec<String> = several.iter().map(|one| format!("`{one}`")).collect();
                Err(format!(
                    "`{name}` is overloaded, as {}; learn a function of another name that calls one",
                    all.join(" and ")
                ))
            }
        }
    }

    pub fn suggestions(&self, name: &str) -> String {
        choices(name, self.definitions.iter().map(|definition| definition.name.as_str()).collect::<BTreeSet<_>>())
    }

    /// The compiler's error for `glsl`, the code that was read, if its brackets do not match.
    pub fn syntax_error(&self, compiler: &Compiler, glsl: &Glsl) -> Option<Diagnostic> {
        let count = |bracket: &str| self.tokens.find(bracket).count();
        let is_balanced = count("{") == count("}") && count("(") == count(")") && count("[") == count("]");
        if is_balanced { None } else { glsl.compile(compiler).err() }
    }

    /// The words in a function's body, but for its own variables, which hide any globals of their names.
    fn outside_words<'a>(&'a self, definition: &'a Definition) -> Vec<&'a str> {
        let tokens = &self.tokens;
        let body = definition.body.clone();
        let mut scopes: Vec<(&str, Range<usize>)> =
            definition.parameters.iter().map(|parameter| (parameter.name.as_str(), body.clone())).collect();
        let mut declared = BTreeSet::new();
        for local in body.clone().filter(|&at| tokens.is_declared_at(at)).flat_map(|at| tokens.declarators(at)) {
            // The variable of a `for` is taken to end with its parentheses, which errs on the safe side.
            scopes.push((tokens.at(local.name), local.end..tokens.next_of(local.end, &["}", ")"])));
            declared.insert(local.name);
        }
        let is_local = |at: usize| {
            let is_in_scope = scopes.iter().any(|(name, scope)| *name == tokens.at(at) && scope.contains(&at));
            declared.contains(&at) || is_in_scope && tokens.before(at) != "."
        };
        body.filter(|&at| !is_local(at)).map(|at| tokens.at(at)).collect()
    }

    /// Every such word of `roots` and of what they call, and every word in the values of the globals that those name.
    pub fn mentioned_by(&self, roots: &[&str]) -> BTreeSet<String> {
        let tokens = &self.tokens;
        let globals = dialect::plain_globals(tokens);
        let mut mentioned = BTreeSet::new();
        let mut waiting = roots.to_vec();
        while let Some(word) = waiting.pop() {
            if !is_word(word) || !mentioned.insert(word.to_owned()) {
                continue;
            }
            waiting.extend(self.named(word).flat_map(|definition| self.outside_words(definition)));
            let own = globals.iter().filter(|global| tokens.at(global.name) == word);
            waiting.extend(own.filter_map(|global| global.value.clone()).flatten().map(|at| tokens.at(at)));
        }
        mentioned
    }

    /// A global that `mentioned` has, and that only functions outside it assign. It will not have their value.
    pub fn global_set_elsewhere(&self, mentioned: &BTreeSet<String>) -> Option<(String, String)> {
        let tokens = &self.tokens;
        let assigns = |definition: &&Definition, name: &str| {
            let places = || definition.body.clone().filter(|&at| tokens.at(at) == name && tokens.before(at) != ".");
            let is_own = places().any(|at| tokens.is_declared_at(at))
                || definition.parameters.iter().any(|parameter| parameter.name == name);
            let is_assigned = |at: usize| {
                let after = if tokens.at(at + 1) == "." { at + 3 } else { tokens.skip_sizes(at + 1) };
                tokens.at(after) == "=" && tokens.at(after + 1) != "="
            };
            !is_own && places().any(is_assigned)
        };
        let globals = dialect::plain_globals(tokens).into_iter().map(|global| tokens.at(global.name).to_owned());
        globals.filter(|name| mentioned.contains(name)).find_map(|name| {
            let writers: Vec<&Definition> = self.definitions.iter().filter(|one| assigns(one, &name)).collect();
            let is_set_within = writers.iter().any(|writer| mentioned.contains(&writer.name));
            writers.first().filter(|_| !is_set_within).map(|writer| (name, writer.name.clone()))
        })
    }

    /// Gives the edited code, and what must go in front of the epilogue.
    pub(super) fn edit(expanded: &Expanded, edits: &[Edit]) -> Result<(Expanded, String)> {
        let outline = Self::of(expanded);
        let mut tokens = outline.tokens.clone();
        let mut aliases = String::new();
        for edit in edits {
            match edit {
                Edit::Forward { function, to } => {
                    for definition in outline.named(&function.name).filter(|one| one.has_types_of(function)) {
                        forward(&mut tokens, definition, to)?;
                    }
                }
                Edit::GiveUpMain => {
                    outline.tokens.find("main").for_each(|at| tokens.set(at, "pupil_other_main"));
                    let names: BTreeSet<&str> = outline.definitions.iter().map(|one| one.name.as_str()).collect();
                    let renamed = names.into_iter().filter(|name| ![*name, "main"].contains(&as_written(name)));
                    aliases.extend(renamed.map(|name| format!("#define {} {name}\n", as_written(name))));
                }
            }
        }
        // The next compile adds this directive again.
        let text = tokens.text().replace("#extension GL_GOOGLE_include_directive : enable", "");
        Ok((Expanded { text, sources: expanded.sources.clone() }, aliases))
    }
}

/// `parentheses` are the tokens of its parameter list.
fn definition(tokens: &Tokens, parentheses: Range<usize>) -> Definition {
    let close = parentheses.end - 1;
    let mut parameters = Vec::new();
    let mut start = parentheses.start + 1;
    while start < close && tokens.at(start) != "void" {
        let end = tokens.next_of(start, &[",", ")"]);
        parameters.push(Parameter::read(tokens, start..end));
        start = end + 1;
    }
    let returns = tokens.at(parentheses.start - 2);
    Definition {
        name: tokens.before(parentheses.start).into(),
        returns: if returns == "]" { "an array" } else { returns }.into(),
        parameters,
        body: parentheses.end + 1..tokens.skip(parentheses.end) - 1,
    }
}

fn forward(tokens: &mut Tokens, definition: &Definition, to: &str) -> Result<()> {
    let names: Vec<&str> = definition.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
    if names.contains(&"") {
        return Err(Diagnostic::error(format!("to be replaced, `{definition}` needs a name for each parameter")));
    }
    let keyword = if definition.returns == "void" { "" } else { "return " };
    definition.body.clone().for_each(|at| tokens.set(at, ""));
    tokens.insert(definition.body.start, &format!("{keyword}{to}({});", names.join(", ")));
    Ok(())
}
