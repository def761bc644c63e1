//! A sketch that has loaded. It never changes, so threads share it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::lone;
use crate::diagnostic::{Diagnostic, SourceFile};
use crate::files::{Files, Record, Role};
use crate::graph::Flow;
use crate::nn::ShaderTarget;
use crate::passes::{LoadedPass, Network, PassCall};
use crate::plan::{DEFAULT_FRAME_RATE, FrameInputs, Geometry, Learn, Plan, Resource, Sizes};
use crate::script::Script;

pub struct Sketch {
    pub plan: Plan,
    /// One for each of the plan's passes.
    pub passes: Vec<Box<dyn LoadedPass>>,
    pub flow: Flow,
    /// For each learner's pass, the passes that its teacher depends on within a frame.
    pub teacher_passes: BTreeMap<usize, BTreeSet<usize>>,
    pub warnings: Vec<Diagnostic>,
    pub record: Record,
    /// It covers the content of every file that the load read. Names and line ends do not count.
    pub digest: String,
    /// The device that its shaders were compiled for.
    pub target: ShaderTarget,
    pub(super) script: Script,
    pub(super) files: Arc<Files>,
}

impl Sketch {
    /// The pass with this index, as its callbacks see it in the frame of `inputs`.
    pub fn call<'a>(&'a self, index: usize, inputs: &'a FrameInputs, sizes: &'a Sizes) -> PassCall<'a> {
        let pass = &self.plan.passes[index];
        PassCall {
            script: &self.script,
            plan: &self.plan,
            limits: &self.target.limits,
            pass,
            inputs: self.inputs_of(index, inputs),
            sizes,
            resolution: self.domain_of(index).map_or(sizes.window, |output| sizes.of(&self.plan, output)),
        }
    }

    /// The first output of the pass with this index, or else what it runs over.
    pub(super) fn domain_of(&self, index: usize) -> Option<Resource> {
        let over = match self.plan.passes[index].geometry() {
            Some(Geometry::OverResource(resource)) => Some(resource),
            _ => None,
        };
        self.flow.passes[index].writes.first().or(over).copied()
    }

    /// A pass that feeds a learner with `time` gets its time from the parameter.
    pub(super) fn inputs_of<'a>(&self, index: usize, inputs: &'a FrameInputs) -> Cow<'a, FrameInputs> {
        let mut fed = self.plan.learners().filter(|(pass, _)| self.teacher_passes[pass].contains(&index));
        let Some(time) = fed.find_map(|(_, learn)| learn.domain.time_at(inputs.parameter)) else {
            return Cow::Borrowed(inputs);
        };
        let mut mapped = FrameInputs { time, ..inputs.clone() };
        // Shadertoy's shaders often name `iFrame` only to keep loops rolled. Feedback needs the true count to start.
        if self.plan.passes[index].is_bottom_up() && self.flow.persistent.is_empty() {
            mapped.frame = (time * DEFAULT_FRAME_RATE).min(i32::MAX.into()) as u64;
            mapped.dt = DEFAULT_FRAME_RATE.recip();
        }
        Cow::Owned(mapped)
    }

    /// What fills a resource from the host sees the time that its first reader sees.
    pub(super) fn inputs_of_reader<'a>(&self, resource: Resource, inputs: &'a FrameInputs) -> Cow<'a, FrameInputs> {
        let reader = self.flow.passes.iter().position(|usage| usage.reads.contains(&resource));
        reader.map_or(Cow::Borrowed(inputs), |reader| self.inputs_of(reader, inputs))
    }

    /// Each network with the index of its pass.
    pub fn networks(&self) -> impl Iterator<Item = (usize, &Network)> {
        self.passes.iter().enumerate().filter_map(|(index, pass)| Some((index, pass.network()?)))
    }

    /// Whether the pass with this index has loops that are counted.
    pub fn is_guarded(&self, index: usize) -> bool {
        self.passes[index].code().is_some_and(|code| !code.loops.is_empty())
    }

    /// The passes with code that `earlier` does not have.
    pub fn new_passes<'a>(&'a self, earlier: Option<&'a Sketch>) -> impl Iterator<Item = usize> {
        let known = earlier.iter().flat_map(|earlier| &earlier.passes).filter_map(|pass| pass.code());
        let known: BTreeSet<u64> = known.map(|code| code.fingerprint).collect();
        (0..self.passes.len())
            .filter(move |&pass| self.passes[pass].code().is_some_and(|code| !known.contains(&code.fingerprint)))
    }

    /// What the window shows unless told otherwise.
    pub fn shown(&self) -> Option<Resource> {
        let first_learner = self.plan.learners().next().map(|(_, learn)| Resource::Target(learn.output));
        let mut written = self.flow.passes.iter().rev().flat_map(|usage| &usage.writes);
        let last_written = written
            .find(|output| matches!(output, Resource::Target(_)) && !self.plan.internal.contains(output))
            .copied();
        let last_declared = self.plan.last_target().map(Resource::Target);
        self.plan.show.or(first_learner).or(last_written).or(last_declared)
    }

    /// The pass of the learner whose output is `resource`.
    pub fn learner_of(&self, resource: Resource) -> Option<usize> {
        self.plan.learners().find(|(_, learn)| Resource::Target(learn.output) == resource).map(|(pass, _)| pass)
    }

    /// The pass of the learner that commands mean: the one shown, or else the first.
    pub fn main_learner(&self) -> Option<usize> {
        self.shown().and_then(|shown| self.learner_of(shown)).or(self.plan.learners().next().map(|(pass, _)| pass))
    }

    /// False only where training cannot change `resource`.
    pub fn depends_on_a_learner(&self, resource: Resource) -> bool {
        let is_used = |(pass, learn): (usize, &Learn)| {
            let outputs = [Resource::Target(learn.output), Resource::Previous(learn.output)];
            self.plan.is_called(pass) || outputs.iter().any(|&output| output == resource || self.flow.is_read(output))
        };
        self.plan.learners().any(is_used)
    }

    /// Whether texture files, and nothing else, were saved since `earlier` was loaded.
    pub fn differs_only_in_textures(&self, earlier: &Sketch) -> bool {
        let changed = self.record.iter().filter(|(path, file)| earlier.record.get(*path) != Some(file));
        let roles: Vec<Role> = changed.map(|(_, file)| file.role).collect();
        !roles.is_empty() && roles.iter().all(|&role| role == Role::Texture)
    }

    /// Every script and shader, as it was read.
    pub fn sources(&self) -> Vec<Arc<SourceFile>> {
        self.files.read_sources()
    }

    /// Points an error at the declaration of a pass.
    pub fn blame(&self, pass: usize, error: Diagnostic) -> Diagnostic {
        lone::blame_shader(error.or_at(&self.plan.passes[pass].site))
    }

    /// What the script has printed since the last call.
    pub fn take_printed(&self) -> Vec<String> {
        self.script.take_printed()
    }
}
