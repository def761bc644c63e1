//! Loads a folder: the script and its shaders, checked against each other. Nothing here needs a device.

mod bind;
mod dialect;
mod doubts;
mod draw;
pub mod fits;
mod flow;
mod hooks;
mod inputs;
mod learner;
mod loader;
mod lone;
mod loops;
mod memory;
mod program;
mod rehearsal;
mod request;
mod stages;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Place, Result, choices};
use crate::files::{Files, Record, Role};
use crate::fit::Fit;
use crate::nn::{Arithmetic, Function, Model, ShaderTarget};
use crate::plan::limits::DeviceLimits;
use crate::plan::{Domain, Format, Params, PassKind, Plan, Resource, Value};
use crate::script::Script;
use crate::shader::{Compiler, Translation};

pub use bind::Feed;
pub use flow::Flow;
pub use hooks::Hooks;
pub use inputs::{Packed, PassInputs, Sizes};
pub use learner::Teaching;
pub use loader::Loader;
pub use program::Program;
pub use request::{Overrides, Request, SCRIPT_NAME};

/// What a pass needs beyond its declaration.
pub enum Loaded {
    Program(Box<Program>),
    Learn(Box<Teaching>),
    Frozen(Arc<Fit>),
}

impl Loaded {
    pub fn fingerprint(&self) -> Option<u64> {
        match self {
            Self::Program(program) => Some(program.fingerprint),
            _ => self.hooks().map(|hooks| hooks.fingerprint),
        }
    }

    pub fn hooks(&self) -> Option<&Hooks> {
        if let Self::Learn(teaching) = self { teaching.hooks.as_ref() } else { None }
    }

    /// Where each counted loop is, by its number.
    pub fn loops(&self) -> &[Option<Place>] {
        match self {
            Self::Program(program) => &program.loops,
            _ => self.hooks().map_or(&[], |hooks| &hooks.places),
        }
    }

    pub fn network(&self) -> Option<(&Model, &Domain)> {
        match self {
            Self::Program(_) => None,
            Self::Learn(teaching) => Some((&teaching.model, &teaching.domain)),
            Self::Frozen(fit) => Some((&fit.model, &fit.domain)),
        }
    }
}

pub struct Sketch {
    pub plan: Plan,
    /// One for each of the plan's passes.
    pub passes: Vec<Loaded>,
    pub flow: Flow,
    pub warnings: Vec<Diagnostic>,
    pub record: Record,
    pub limits: DeviceLimits,
    target: ShaderTarget,
    /// For each network that a shader calls.
    arithmetic: BTreeMap<usize, Arithmetic>,
    script: Script,
}

/// What the steps of one load share.
struct Loading<'a> {
    compiler: &'a Compiler,
    files: &'a Files,
    script: &'a Script,
    plan: &'a Plan,
    limits: &'a DeviceLimits,
    target: ShaderTarget,
    arithmetic: BTreeMap<usize, Arithmetic>,
    /// Set while a pass that failed with faster fits is tried again.
    fits_in_f32: bool,
    /// Of the passes in other dialects, by index.
    translations: BTreeMap<usize, Translation>,
    passes: Vec<Loaded>,
    warnings: Vec<Diagnostic>,
}

impl Sketch {
    /// The network of `pass` as `fits` defines it, where some pass calls it.
    pub fn function(&self, pass: usize) -> Option<Function<'_>> {
        Some(Function::new(self.passes[pass].network()?.0, self.target, *self.arithmetic.get(&pass)?))
    }

    /// Whether one launch writes `resource`, means to write all of it, and does not read it.
    pub fn has_one_whole_writer(&self, resource: Resource) -> bool {
        let passes = self.plan.passes.iter().zip(&self.flow.passes);
        let writers: Vec<_> = passes.filter(|(_, usage)| usage.writes.contains(&resource)).collect();
        let [(pass, usage)] = writers[..] else { return false };
        let is_launch = matches!(pass.kind, PassKind::Dispatch(_) | PassKind::Trace(_));
        is_launch && !pass.is_partial() && !usage.reads.contains(&resource)
    }

    /// What the window shows unless told otherwise.
    pub fn shown(&self) -> Option<Resource> {
        let learner = self.plan.learners().next().map(|(_, learn)| Resource::Target(learn.output));
        let written = self
            .flow
            .passes
            .iter()
            .rev()
            .flat_map(|usage| &usage.writes)
            .find(|out| matches!(out, Resource::Target(_)));
        self.plan.show.or(learner).or(written.copied()).or(self.plan.targets.len().checked_sub(1).map(Resource::Target))
    }

    /// The pass of the learner whose output is `resource`.
    pub fn learner_of(&self, resource: Resource) -> Option<usize> {
        self.plan.learners().find(|(_, learn)| Resource::Target(learn.output) == resource).map(|(pass, _)| pass)
    }

    /// The learner that commands mean: the one shown, or else the first.
    pub fn main_learner(&self) -> Option<usize> {
        self.shown().and_then(|shown| self.learner_of(shown)).or(self.plan.learners().next().map(|(pass, _)| pass))
    }

    /// False only where training cannot change `resource`.
    pub fn depends_on_a_learner(&self, resource: Resource) -> bool {
        let read = |(pass, learn): (usize, &crate::plan::Learn)| {
            let elsewhere = self
                .flow
                .passes
                .iter()
                .enumerate()
                .any(|(other, usage)| other != pass && usage.reads.contains(&Resource::Weights(pass)));
            elsewhere
                || [Resource::Target(learn.output), Resource::Previous(learn.output)]
                    .iter()
                    .any(|&output| output == resource || self.flow.is_read(output))
        };
        self.plan.learners().any(read)
    }

    pub fn is_srgb(&self, resource: Resource) -> bool {
        match resource {
            Resource::Target(id) | Resource::Previous(id) => self.plan.targets[id].srgb,
            Resource::Image(id) => self.plan.images[id].srgb,
            _ => false,
        }
    }

    /// Checks a value for the param `name`.
    pub fn accept(&self, name: &str, value: &Value) -> Result<Value, String> {
        let names = self.plan.params.iter().map(|param| &param.name);
        let param = self.plan.params.iter().find(|param| param.name == name);
        param.ok_or_else(|| format!("the sketch has no param `{name}`; {}", choices(name, names)))?.accept(value)
    }

    /// Every param's value: what was set, where that still suits it, or else its default.
    pub fn params(&self, set: &Params) -> Params {
        let value = |param: &crate::plan::Param| set.get(&param.name).and_then(|value| param.accept(value).ok());
        self.plan
            .params
            .iter()
            .map(|param| (param.name.clone(), value(param).unwrap_or_else(|| param.default.clone())))
            .collect()
    }

    /// Whether texture files, and nothing else, were saved since `earlier` was loaded.
    pub fn differs_only_in_textures(&self, earlier: &Sketch) -> bool {
        let mut changed =
            self.record.iter().filter(|(path, entry)| earlier.record.get(*path) != Some(entry)).peekable();
        changed.peek().is_some() && changed.all(|(_, seen)| seen.role == Role::Texture)
    }

    /// Points an error at the declaration of a pass.
    pub fn blame(&self, pass: usize, error: Diagnostic) -> Diagnostic {
        lone::blame_shader(error.or_at(&self.plan.passes[pass].site))
    }

    pub fn take_printed(&self) -> Vec<String> {
        self.script.take_printed()
    }
}

/// The format that a shader sees when it reads `resource`.
fn format_of(plan: &Plan, resource: Resource) -> Option<Format> {
    match resource {
        Resource::Target(id) | Resource::Previous(id) => Some(plan.targets[id].format),
        Resource::Image(_) => Some(Format::Rgba32f),
        _ => None,
    }
}
