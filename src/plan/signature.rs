//! What a fit that is no picture computes: its arguments with their domains, and its results.

use serde::{Deserialize, Serialize};

use super::{Size, Wrap};

/// The training rows that one run of a teacher's pass gives. Its held-out ones follow.
pub const ROWS_PER_SLICE: u32 = 32_768;

/// The values that an argument takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Range {
    /// Both ends have a number for each component.
    Box { low: Vec<f32>, high: Vec<f32> },
    /// Unit vectors.
    Direction,
    /// Unit vectors with y up.
    Hemisphere,
    /// Whatever the first samples had.
    Measured,
}

impl Range {
    /// An entry of `domain`, for an argument with this many components. One number at an end stands for all.
    pub fn for_components(&self, components: usize) -> Result<Self, String> {
        let widened = |end: &[f32]| if let [one] = end { vec![*one; components] } else { end.into() };
        let range = match self {
            Self::Box { low, high } => Self::Box { low: widened(low), high: widened(high) },
            other => other.clone(),
        };
        range.check(components).map(|()| range)
    }

    fn check(&self, components: usize) -> Result<(), String> {
        let ty = vector_type(components);
        match self {
            Self::Direction | Self::Hemisphere if components != 3 => {
                Err(format!("a direction is a vec3, and this is a {ty}"))
            }
            Self::Box { low, high } if low.len() != components || high.len() != components => {
                Err(format!("this is a {ty}, so each end must be one number or {components}"))
            }
            Self::Box { low, high } => {
                let is_rising = |(low, high): &(&f32, &f32)| low < high && (*high - *low).is_normal();
                match low.iter().zip(high).find(|ends| !is_rising(ends)) {
                    Some((low, high)) => Err(format!("the range from {low} to {high} is empty or not finite")),
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    pub fn is_unit(&self) -> bool {
        matches!(self, Self::Direction | Self::Hemisphere)
    }
}

impl std::fmt::Display for Range {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let end = |end: &[f32]| match end {
            [first, rest @ ..] if rest.iter().all(|other| other == first) => first.to_string(),
            all => format!("{all:?}"),
        };
        match self {
            Self::Box { low, high } => write!(out, "[{}, {}]", end(low), end(high)),
            Self::Direction => write!(out, "\"direction\""),
            Self::Hemisphere => write!(out, "\"hemisphere\""),
            Self::Measured => write!(out, "measured"),
        }
    }
}

/// `float` or a vector of floats, or `void` for no components.
pub fn vector_type(components: usize) -> String {
    match components {
        0 => "void".into(),
        1 => "float".into(),
        _ => format!("vec{components}"),
    }
}

/// `text` with `_` for all that GLSL does not allow in a name.
pub fn identifier_for(text: &str) -> String {
    let name: String = text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    if name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') { name } else { format!("_{name}") }
}

/// An `inout` parameter has a range and is an output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub components: usize,
    #[serde(default, rename = "domain", skip_serializing_if = "Option::is_none")]
    pub range: Option<Range>,
    #[serde(default, rename = "out", skip_serializing_if = "std::ops::Not::not")]
    pub is_output: bool,
}

impl Parameter {
    pub fn input(name: &str, components: usize, range: Range) -> Self {
        Self { name: name.into(), components, range: Some(range), is_output: false }
    }

    pub fn output(name: &str, components: usize) -> Self {
        Self { name: name.into(), components, range: None, is_output: true }
    }

    /// Its qualifier and type in GLSL.
    pub fn qualified_type(&self) -> String {
        let qualifier = match (&self.range, self.is_output) {
            (_, false) => "",
            (None, true) => "out ",
            (Some(_), true) => "inout ",
        };
        format!("{qualifier}{}", vector_type(self.components))
    }
}

/// The kind of teacher. It decides the default network, the view, and what the fit does outside its domain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Function,
    /// `float f(vec3)` over a box.
    Distance,
    /// The arguments are `uv`, and with mip levels `lod`.
    Textures {
        size: Size,
        wrap: Wrap,
    },
    Samples,
}

/// The network's inputs are the arguments' components in order. Its outputs are the result's, then the `out`s'.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    #[serde(flatten)]
    pub kind: Kind,
    pub name: String,
    /// The components of the result; 0 for `void`.
    pub returns: usize,
    pub parameters: Vec<Parameter>,
}

/// A parameter that is an input.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub name: &'a str,
    pub range: &'a Range,
    /// Its position among the parameters.
    pub position: usize,
    /// The index of its first component among the inputs.
    pub first: usize,
    pub components: usize,
}

impl Argument<'_> {
    pub fn inputs(&self) -> std::ops::Range<usize> {
        self.first..self.first + self.components
    }
}

impl Signature {
    /// The most inputs, and the most outputs.
    pub const MOST_NUMBERS: usize = 16;

    pub fn arguments(&self) -> Vec<Argument<'_>> {
        let mut arguments = Vec::new();
        let mut first = 0;
        for (position, Parameter { name, components, range, .. }) in self.parameters.iter().enumerate() {
            if let Some(range) = range {
                arguments.push(Argument { name, range, position, first, components: *components });
                first += components;
            }
        }
        arguments
    }

    /// For the result and each `out`, its place among the outputs.
    pub fn results(&self) -> Vec<std::ops::Range<usize>> {
        let outs = self.parameters.iter().filter(|parameter| parameter.is_output).map(|out| out.components);
        let mut results: Vec<std::ops::Range<usize>> = Vec::new();
        for components in std::iter::once(self.returns).chain(outs).filter(|&components| components > 0) {
            let first = results.last().map_or(0, |last| last.end);
            results.push(first..first + components);
        }
        results
    }

    pub fn inputs(&self) -> usize {
        self.arguments().iter().map(|argument| argument.components).sum()
    }

    pub fn outputs(&self) -> usize {
        self.results().last().map_or(0, |last| last.end)
    }

    /// The corners of the box, for a `float f(vec3)` that has one.
    pub fn distance_box(&self) -> Option<(&[f32], &[f32])> {
        match &self.parameters[..] {
            [Parameter { components: 3, range: Some(Range::Box { low, high }), is_output: false, .. }] => {
                (self.returns == 1).then_some((&low[..], &high[..]))
            }
            _ => None,
        }
    }

    /// How many rows of a slice of images take their texels in order. The others lie between texels and levels.
    pub fn texels_in_order(&self) -> u32 {
        let has_mips = self.inputs() == 3;
        if has_mips { ROWS_PER_SLICE / 2 } else { ROWS_PER_SLICE / 16 * 15 }
    }

    /// For images, how many slices it takes to have every texel.
    pub fn texel_rounds(&self) -> Option<u32> {
        let Kind::Textures { size: [width, height], .. } = self.kind else { return None };
        Some((width * height).div_ceil(self.texels_in_order()))
    }

    /// As GLSL declares it.
    pub fn declaration(&self) -> String {
        let declare = |parameter: &Parameter| format!("{} {}", parameter.qualified_type(), parameter.name);
        let parameters: Vec<String> = self.parameters.iter().map(declare).collect();
        format!("{} {}({})", vector_type(self.returns), self.name, parameters.join(", "))
    }

    /// How this signature, a fit's, differs from a learner's in what the numbers mean. Names do not count.
    pub fn difference_from(&self, learners: &Self) -> Option<String> {
        let types = |of: &Self| (of.returns, of.parameters.iter().map(Parameter::qualified_type).collect::<Vec<_>>());
        if types(self) != types(learners) || self.kind != learners.kind {
            let [theirs, ours] = [self, learners].map(|of| format!("{} `{}`", of.describe_kind(), of.declaration()));
            return Some(format!("the fit is of {theirs}, but the learner has {ours}"));
        }
        let mut pairs = self.arguments().into_iter().zip(learners.arguments());
        let (theirs, ours) = pairs.find(|(theirs, ours)| theirs.range != ours.range)?;
        Some(format!(
            "the fit was learned with `{}` in {}, but the learner has {}",
            ours.name, theirs.range, ours.range
        ))
    }

    fn describe_kind(&self) -> String {
        match self.kind {
            Kind::Function => "the function".into(),
            Kind::Distance => "the distance field".into(),
            Kind::Textures { size: [width, height], .. } => format!("the {width}×{height} images"),
            Kind::Samples => "the samples".into(),
        }
    }

    pub fn check(&self) -> Result<(), String> {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let mut names = std::iter::once(&self.name).chain(self.parameters.iter().map(|parameter| &parameter.name));
        if let Some(name) = names.find(|name| !is_name(name)) {
            return Err(format!("names must be letters, digits and `_`, which {name:?} is not"));
        }
        let is_sound = |one: &Parameter| (1..=4).contains(&one.components) && (one.is_output || one.range.is_some());
        if self.returns > 4 || !self.parameters.iter().all(is_sound) {
            return Err("each parameter must be an input or an output, of 1 to 4 components".into());
        }
        for (what, count) in [("inputs", self.inputs()), ("outputs", self.outputs())] {
            if !(1..=Self::MOST_NUMBERS).contains(&count) {
                let declaration = self.declaration();
                let most = Self::MOST_NUMBERS;
                return Err(format!(
                    "`{declaration}` has {count} {what}, counted as scalars; a network takes 1 to {most}"
                ));
            }
        }
        for argument in self.arguments() {
            argument.range.check(argument.components).map_err(|why| format!("`{}`: {why}", argument.name))?;
        }
        let suits_kind = match self.kind {
            Kind::Distance => self.distance_box().is_some(),
            Kind::Textures { size, .. } => {
                let components: Vec<usize> = self.arguments().iter().map(|argument| argument.components).collect();
                let has_size = !size.contains(&0) && super::limits::check_image(size).is_ok();
                has_size && matches!(components[..], [2] | [2, 1])
            }
            Kind::Function | Kind::Samples => true,
        };
        if suits_kind {
            Ok(())
        } else {
            Err(format!("`{}` does not suit {}", self.declaration(), self.describe_kind()))
        }
    }
}
