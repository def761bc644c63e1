//! The teachers that are no picture. Each becomes a pass that writes rows of inputs and outputs into a buffer.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::{Bound, Dialect, Inputs, Range, Resource, Signature};
use crate::diagnostic::{Result, Site, choices};

#[derive(Clone, Debug)]
pub struct GlslFunction {
    pub file: PathBuf,
    pub name: String,
    /// Its `push`, `bind` and `defines`.
    pub inputs: Inputs,
    /// With `None`, the file's code decides.
    pub dialect: Option<Dialect>,
    pub site: Site,
}

/// A teacher as the script declares it.
#[derive(Clone, Debug)]
pub enum Teacher {
    Function(GlslFunction),
    DistanceFunction(GlslFunction),
    DistanceToMesh(usize),
    Image(Bound),
    /// In the order of their names.
    Images(BTreeMap<String, Bound>),
    Samples {
        inputs: Vec<Column>,
        outputs: Vec<Column>,
        mask: Option<Column>,
    },
}

/// A target or buffer of `samples`, of whose elements the first `components` numbers count.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub resource: Resource,
    pub components: usize,
}

/// The first pass that replaces a function by a fit, and its target, which the panels show both ways.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub pass: usize,
    pub target: usize,
}

/// What a learner of such a teacher has beyond one of a target.
#[derive(Clone, Debug)]
pub struct Rows {
    pub teacher: Teacher,
    /// The script's `domain`, which can be checked only against the signature.
    pub domain: BTreeMap<String, Range>,
    /// The GLSL function that draws the arguments.
    pub sample: Option<String>,
    pub mips: bool,
    /// These three are filled in when the teacher's passes are added to the plan.
    pub signature: Signature,
    pub buffer: usize,
    pub scene: Option<Comparison>,
}

impl Rows {
    pub fn new(teacher: Teacher) -> Self {
        let signature = Signature::default();
        Self { teacher, domain: BTreeMap::new(), sample: None, mips: false, signature, buffer: 0, scene: None }
    }

    /// The `domain` of the argument `name`, if it has one. `site` is that of `learn`.
    pub fn range_of(&self, name: &str, components: usize, site: &Site) -> Result<Option<Range>> {
        let range = self.domain.get(name).map(|range| range.for_components(components)).transpose();
        range.map_err(|why| site.key(name).error(format!("the `domain` of `{name}`: {why}")))
    }

    pub fn check_domain_keys<'a>(&self, names: impl Iterator<Item = &'a str> + Clone, site: &Site) -> Result<()> {
        let Some(key) = self.domain.keys().find(|key| !names.clone().any(|name| name == *key)) else { return Ok(()) };
        Err(site.key(key).error(format!("`domain`: there is no argument `{key}`; {}", choices(key, names))))
    }
}

/// Where a teacher's pass puts its points: `PUPIL_…` in `shaders/teachers/rows.glsl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Placement {
    /// Where the teacher's kind is best learned.
    #[default]
    Training,
    /// Where errors are measured: evenly over the domain, or on each texel once.
    Even,
    /// The points of a lattice with this many along each axis, in order. The key is the first one's index.
    Lattice(u32),
    /// The rest are for a `float f(vec3)`.
    NearSurface,
    OnSurface,
    /// Evenly, with the length of the gradient in place of the weight.
    Slopes,
}

impl Placement {
    /// Its number in the shader.
    pub fn code(self) -> u32 {
        match self {
            Self::Training => 0,
            Self::Even => 1,
            Self::NearSurface => 2,
            Self::OnSurface => 3,
            Self::Slopes => 4,
            Self::Lattice(side) => 5 + side,
        }
    }
}

/// Which rows a teacher's pass writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowRequest {
    /// Each key gives other points.
    pub key: u32,
    pub placement: Placement,
}

/// Pupil's own shader for a teacher or a view. Where it calls the user's code, it takes the place of the user's `main`.
#[derive(Clone, Debug)]
pub struct Harness {
    /// It defines `main`. In a draw, the output is `pupil_result`.
    pub code: String,
    /// False for a view.
    pub writes_rows: bool,
    /// The members of `shaders/teachers/common.glsl` that it leaves alone.
    pub unread: &'static [&'static str],
    /// `None` where it calls no code of the user's.
    pub callee: Option<Callee>,
    /// The learner or fit whose scaling it reads.
    pub network: usize,
}

#[derive(Clone, Debug)]
pub struct Callee {
    pub file: PathBuf,
    pub dialect: Option<Dialect>,
    /// Every word in the functions that it reaches. Only those uniforms need a value.
    pub mentioned: BTreeSet<String>,
}

impl Harness {
    /// Whether the code may read the uniform or texture `name`.
    pub fn may_read(&self, name: &str) -> bool {
        let written = name.strip_prefix("pupil_user_").unwrap_or(name);
        match &self.callee {
            _ if written.starts_with("pupil_") => !self.unread.contains(&name),
            Some(callee) => callee.mentioned.contains(written),
            None => true,
        }
    }
}
