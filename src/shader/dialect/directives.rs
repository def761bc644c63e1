//! The lines with which the Shadertoy extension of VS Code is told of channels, uniforms and the like.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Result, Site, SourceFile, choices};
use crate::plan::{CHANNELS, Filter, Param, Value, Wrap};

const NAMES: [&str; 6] =
    ["iChannel", "iUniform", "iKeyboard", "iVertex", "iFirstPersonControls", "StrictCompatibility"];

const FILTERS: [(&str, (Filter, Option<Filter>)); 6] = [
    ("Nearest", (Filter::Nearest, None)),
    ("Linear", (Filter::Linear, None)),
    ("NearestMipMapNearest", (Filter::Nearest, Some(Filter::Nearest))),
    ("NearestMipMapLinear", (Filter::Nearest, Some(Filter::Linear))),
    ("LinearMipMapNearest", (Filter::Linear, Some(Filter::Nearest))),
    ("LinearMipMapLinear", (Filter::Linear, Some(Filter::Linear))),
];

/// A file's name, with no `file://`, and where it is written.
pub type Named = (String, Site);

#[derive(Clone, Default)]
pub struct Channel {
    pub source: Option<Named>,
    pub mag_filter: Option<Filter>,
    /// With the filter between mipmap levels, if it uses them.
    pub min_filter: Option<(Filter, Option<Filter>)>,
    pub wrap: Option<Wrap>,
    pub is_cube: bool,
}

#[derive(Clone, Default)]
pub struct Directives {
    pub channels: BTreeMap<String, Channel>,
    /// One for each `#iUniform`.
    pub params: Vec<Param>,
    pub keyboard: Option<Site>,
    pub vertex: Option<Named>,
    /// From `#StrictCompatibility`: the shader is drawn through `mainImage`.
    pub is_strict: bool,
    pub is_any: bool,
    pub warnings: Vec<Diagnostic>,
}

/// Each line, with what follows its `#` if it is a preprocessor directive outside a comment.
pub fn lines(text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let mut is_in_comment = false;
    text.split('\n').map(move |line| {
        let directive = line.trim_start().strip_prefix('#').map(str::trim_start).filter(|_| !is_in_comment);
        let mut rest = line;
        while let Some((before, after)) = rest.split_once(if is_in_comment { "*/" } else { "/*" }) {
            if !is_in_comment && (before.contains("//") || before.ends_with('/')) {
                break;
            }
            is_in_comment = !is_in_comment;
            rest = after;
        }
        (line, directive)
    })
}

/// Whether it is one of the extension's.
pub fn is_own(directive: &str) -> bool {
    NAMES.iter().any(|name| directive.starts_with(name))
}

/// The GLSL that takes a directive's place. `None` for a directive that is not the extension's.
pub fn replacement(directive: &str) -> Option<String> {
    let uniform = directive.strip_prefix("iUniform").and_then(|rest| uniform(rest).ok());
    let declaration = uniform.map(|(ty, param)| format!("uniform {ty} {};", param.name));
    is_own(directive).then(|| declaration.unwrap_or_default())
}

fn quoted(text: &str) -> Result<&str, String> {
    let text = text.trim_start();
    let quote = text.chars().next().filter(|c| "\"'".contains(*c));
    let inside = quote.and_then(|quote| Some(text[1..].split_once(quote)?.0));
    inside.ok_or_else(|| "a name in quotes must follow".into())
}

fn file_name(text: &str) -> Result<String, String> {
    quoted(text).map(|name| name.strip_prefix("file://").unwrap_or(name).into())
}

fn choice<T: Copy>(text: &str, known: &[(&str, T)]) -> Result<T, String> {
    let word = quoted(text)?;
    let found = known.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, value)| *value);
    found.ok_or_else(|| format!("`{word}` is not a choice here; {}", choices(word, known.iter().map(|(name, _)| name))))
}

fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len()))
}

impl Directives {
    /// Like the extension, it pays no heed to `#if`. Later lines win.
    pub fn read<'a>(sources: impl Iterator<Item = &'a Arc<SourceFile>>) -> Result<Self> {
        let mut all = Self::default();
        for source in sources {
            for ((_, directive), line) in lines(&source.text).zip(1..) {
                let Some(directive) = directive.filter(|directive| is_own(directive)) else { continue };
                let site = Site { source: source.clone(), line, column: 1 };
                let (name, rest) = split_word(directive);
                all.is_any = true;
                match all.add(name, rest, &site) {
                    Ok(()) => {}
                    Err(why) if name == "iUniform" => return Err(site.error(format!("`#iUniform`: {why}"))),
                    Err(why) => all.warnings.push(site.warning(format!("`#{name}` is left out: {why}"))),
                }
            }
        }
        Ok(all)
    }

    fn add_param(&mut self, param: Param, site: &Site) {
        if self.params.iter().any(|known| known.name == param.name && known.default != param.default) {
            let message = format!("`{}` has another value elsewhere, but all passes share one", param.name);
            self.warnings.push(site.warning(message));
        }
        self.params.push(param);
    }

    fn add(&mut self, name: &str, rest: &str, site: &Site) -> Result<(), String> {
        match name {
            "iUniform" => self.add_param(uniform(rest)?.1, site),
            "iKeyboard" => self.keyboard = Some(site.clone()),
            "iVertex" => self.vertex = Some((file_name(rest)?, site.clone())).filter(|(name, _)| name != "default"),
            "StrictCompatibility" => self.is_strict = true,
            "iFirstPersonControls" => {
                return Err("Pupil has no flying camera, so `iViewMatrix` stays the identity".into());
            }
            _ if CHANNELS.contains(&name) => self.channels.entry(name.into()).or_default().add(rest, site)?,
            _ => {
                return Err(format!(
                    "there is no such directive; {}",
                    choices(name, CHANNELS.iter().chain(&NAMES[1..]))
                ));
            }
        }
        Ok(())
    }
}

impl Channel {
    fn add(&mut self, text: &str, site: &Site) -> Result<(), String> {
        let Some((setting, value)) = text.trim_start().strip_prefix("::").map(split_word) else {
            self.source = Some((file_name(text)?, site.clone()));
            return Ok(());
        };
        match setting {
            "MagFilter" => self.mag_filter = Some(choice(value, &FILTERS[..2])?.0),
            "MinFilter" => self.min_filter = Some(choice(value, &FILTERS)?),
            "WrapMode" => {
                self.wrap =
                    Some(choice(value, &[("Clamp", Wrap::Clamp), ("Repeat", Wrap::Repeat), ("Mirror", Wrap::Mirror)])?);
            }
            "Type" => self.is_cube = choice(value, &[("Texture2D", false), ("CubeMap", true)])?,
            _ => {
                return Err(format!(
                    "there is no setting `{setting}`; {}",
                    choices(setting, ["MagFilter", "MinFilter", "WrapMode", "Type"])
                ));
            }
        }
        Ok(())
    }
}

/// Every number in text such as `vec2(0.5, -1)` or `{ 0, 1 }`.
fn numbers(text: &str) -> Result<Vec<f64>, String> {
    let words = text.split(|c: char| c.is_whitespace() || ",;(){}[]".contains(c));
    let is_type = |word: &str| word.is_empty() || components(word).is_some();
    let number = |word: &str| {
        let parsed = word.trim_end_matches('f').parse().ok().filter(|number: &f64| (*number as f32).is_finite());
        parsed.ok_or_else(|| format!("`{word}` is not a number"))
    };
    words.filter(|word| !is_type(word)).map(number).collect()
}

fn components(ty: &str) -> Option<usize> {
    match ty {
        "float" | "int" => Some(1),
        "vec2" | "ivec2" => Some(2),
        "vec3" | "ivec3" | "color3" => Some(3),
        "vec4" | "ivec4" => Some(4),
        _ => None,
    }
}

/// The member of a uniform block that holds the param of an `#iUniform`.
pub fn member(param: &Param) -> String {
    let name = &param.name;
    match (&param.default, param.integer) {
        (Value::List(items), true) => format!("ivec{} {name}", items.len()),
        (Value::List(items), false) => format!("vec{} {name}", items.len()),
        (_, true) => format!("int {name}"),
        (_, false) => format!("float {name}"),
    }
}

/// `TYPE NAME [= VALUE] [in { LOW, HIGH }] [step VALUE]`, as its type in GLSL and its param.
fn uniform(text: &str) -> Result<(&str, Param), String> {
    let (ty, rest) = split_word(text.split("//").flat_map(|code| code.split("/*")).next().unwrap_or_default());
    let (name, rest) = split_word(rest);
    let Some(count) = components(ty).filter(|_| super::is_word(name)) else {
        return Err("write a type and a name, as in `float gain = 0.5 in { 0.0, 1.0 }`".into());
    };
    let (rest, step) = rest.split_once("step").unwrap_or((rest, ""));
    let (value, range) = rest.split_once("in ").or(rest.split_once("in{")).unwrap_or((rest, ""));
    let range = numbers(range)?;
    let (low, high) = range.split_at(range.len() / 2);
    if low.len() != high.len() {
        return Err("a range needs two ends".into());
    }
    let value = numbers(value.trim_start().trim_start_matches('='))?;
    let value = match if value.is_empty() { low } else { &value } {
        [] => return Err(format!("`{name}` needs a value or a range")),
        &[one] => vec![one; count],
        all if all.len() == count => all.to_vec(),
        all => return Err(format!("a {ty} takes {count} numbers, not {}", all.len())),
    };
    // A param has one range for all of its components, and its default lies in it.
    let end =
        |pick: fn(f64, f64) -> f64| range.iter().chain(&value).copied().reduce(pick).filter(|_| !range.is_empty());
    let default = if count == 1 { Value::Number(value[0]) } else { Value::vector(value.clone()) };
    let param = Param {
        min: end(f64::min),
        max: end(f64::max),
        integer: ty.starts_with('i'),
        step: numbers(step)?.into_iter().find(|&step| step > 0.0),
        ..Param::new(name.into(), default)
    };
    param.accept(&param.default)?;
    Ok((if ty == "color3" { "vec3" } else { ty }, param))
}
