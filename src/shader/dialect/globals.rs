//! Declarations outside functions: loose uniforms, varyings and the output.

use std::ops::Range;

use super::tokens::{Declarator, Tokens, is_plain_type};
use crate::plan::{Param, Value};
use crate::shader::renamed::as_written;

const STORAGE: [&str; 4] = ["uniform", "varying", "in", "out"];
const OTHER_QUALIFIERS: [&str; 6] = ["const", "flat", "smooth", "noperspective", "centroid", "invariant"];

/// One statement that declares variables.
pub struct Global {
    whole: Range<usize>,
    pub storage: String,
    pub ty: String,
    /// Array sizes that are written after the type.
    sizes: Range<usize>,
    pub variables: Vec<Declarator>,
}

impl Global {
    pub fn is_loose_uniform(&self) -> bool {
        let opaque = ["sampler", "image", "texture", "subpassInput", "accelerationStructure"];
        let is_opaque = |ty: &str| opaque.iter().any(|kind| ty.starts_with(kind));
        self.storage == "uniform" && !is_opaque(&self.ty) && !self.ty.strip_prefix(['i', 'u']).is_some_and(is_opaque)
    }

    pub fn names<'a>(&'a self, tokens: &'a Tokens) -> impl Iterator<Item = &'a str> {
        self.variables.iter().map(|variable| tokens.at(variable.name))
    }
}

pub fn find(tokens: &Tokens) -> Vec<Global> {
    let mut globals = Vec::new();
    let mut start = 0;
    while start < tokens.all().end {
        let mut at = start;
        let mut storage = "";
        loop {
            match tokens.at(at) {
                "layout" => at = tokens.skip(at + 1),
                word if STORAGE.contains(&word) => {
                    storage = word;
                    at += 1;
                }
                word if OTHER_QUALIFIERS.contains(&word) => at += 1,
                _ => break,
            }
        }
        let name = tokens.skip_sizes(at + 1);
        let mut end = tokens.next_of(at, &[";", "{"]);
        if tokens.at(end) == "{" {
            // A function ends with its brace; a struct, a block or a list of values goes on to a semicolon.
            end = if tokens.before(end) == ")" { tokens.skip(end) - 1 } else { tokens.next_of(end, &[";"]) };
        }
        let variables = tokens.declarators(name);
        let is_whole = |variable: &Declarator| variable.value.is_some() || variable.sizes.end == variable.end;
        if variables.last().is_some_and(|last| last.end == end && tokens.at(end) == ";")
            && variables.iter().all(is_whole)
        {
            let storage = storage.into();
            let ty = tokens.at(at).into();
            globals.push(Global { whole: start..end + 1, storage, ty, sizes: at + 1..name, variables });
        }
        start = end + 1;
    }
    globals
}

/// The loose uniforms, gathered into one block because a device allows few blocks.
#[derive(Default)]
pub struct UniformBlock {
    /// The declaration of each member.
    pub members: Vec<String>,
    /// The members that a param could fill.
    pub params: Vec<Param>,
}

impl UniformBlock {
    /// Takes the uniforms of `global` out of the source. Those that `is_unused` picks are dropped.
    pub fn take(&mut self, tokens: &mut Tokens, global: &Global, is_unused: impl Fn(&Tokens, &str) -> bool) {
        let mut left = String::new();
        for variable in global.variables.iter().filter(|variable| !is_unused(tokens, tokens.at(variable.name))) {
            let name = tokens.at(variable.name);
            let ty = &global.ty;
            let sizes = [&global.sizes, &variable.sizes].map(|sizes| tokens.join(sizes.clone())).concat();
            let member = format!("{ty} {name}{sizes}");
            let param = param(tokens, ty, variable).filter(|_| sizes.is_empty());
            match (&variable.value, &param) {
                // No param can hold this initial value, so the uniform becomes a plain global.
                (Some(value), None) => left += &format!("{member} = {}; ", tokens.join(value.clone())),
                // The type uses a struct or constant of the user's, so the declaration must stay after it.
                _ if !is_plain_type(ty) || sizes.contains(char::is_alphabetic) => {
                    left += &format!("uniform pupil_Uniform{} {{ {member}; }}; ", variable.name);
                }
                _ if self.members.contains(&member) => {}
                _ => {
                    self.members.push(member);
                    self.params.extend(param);
                }
            }
        }
        tokens.replace(global.whole.clone(), left);
    }
}

/// `None` for a type that no param has, or an initial value that is more than plain numbers.
fn param(tokens: &Tokens, ty: &str, variable: &Declarator) -> Option<Param> {
    let count = match ty {
        _ if !is_plain_type(ty) || ty.starts_with("mat") => return None,
        _ => ty[ty.len() - 1..].parse().unwrap_or(1),
    };
    let written = variable.value.clone().map_or("0".into(), |value| tokens.join(value).replace(' ', ""));
    let list = written.strip_prefix(ty).and_then(|rest| rest.strip_prefix('(')?.strip_suffix(')')).unwrap_or(&written);
    let number = |word: &str| match word {
        "true" | "false" => Some(f64::from(word == "true")),
        _ => word.trim_end_matches(['f', 'F', 'u', 'U']).parse().ok().filter(|number: &f64| number.is_finite()),
    };
    let numbers = match list.split(',').map(number).collect::<Option<Vec<f64>>>()? {
        one if one.len() == 1 => one.repeat(count),
        all if all.len() == count => all,
        _ => return None,
    };
    let default = match numbers[..] {
        [flag] if ty == "bool" => Value::Bool(flag != 0.0),
        [number] => Value::Number(number),
        _ => Value::vector(numbers),
    };
    let name = as_written(tokens.at(variable.name)).into();
    let integer = ty != "bool" && !ty.starts_with(['f', 'v']);
    let is_stated = variable.value.is_some();
    Some(Param { min: ty.starts_with('u').then_some(0.0), integer, is_stated, ..Param::new(name, default) })
}

/// With no vertex shader to fill them, varyings get what their usual hosts give a full-screen quad.
pub fn fill_varyings(tokens: &mut Tokens, global: &Global) {
    let ty = &global.ty;
    let declare = |name: &str| {
        let about = |topic: &str| name.to_lowercase().contains(topic);
        let value = match name {
            _ if name.starts_with("gl_") => return String::new(),
            "surfacePosition" => "(pupil_uv() - 0.5) * pupil_size / pupil_size.y, 0.0, 1.0",
            _ if about("pos") => "2.0 * pupil_uv() - 1.0, 0.0, 1.0",
            _ if about("normal") => "0.0, 0.0, 1.0, 0.0",
            _ if about("col") => "1.0",
            _ => "pupil_uv(), 0.0, 1.0",
        };
        format!("{ty} {name} = {ty}(vec4({value})); ")
    };
    let code: String = global.names(tokens).map(declare).collect();
    tokens.replace(global.whole.clone(), code);
}
