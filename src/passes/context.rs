//! What the load of one pass works with.

use super::interface::LoadedPass;
use crate::diagnostic::Diagnostic;
use crate::files::Files;
use crate::nn::ShaderTarget;
use crate::plan::{FrameInputs, Pass, Plan, Size};
use crate::script::Script;
use crate::shader::{Compiler, Translation, watch};

pub struct LoadContext<'a> {
    pub compiler: &'a Compiler,
    pub files: &'a Files,
    pub script: &'a Script,
    pub plan: &'a Plan,
    pub target: ShaderTarget,
    pub pass: &'a Pass,
    /// The passes above it.
    pub earlier: &'a [Box<dyn LoadedPass>],
    /// For a fragment shader in another dialect.
    pub translation: Option<&'a Translation>,
    /// Whether it calls its fits in f32, whatever the device could do.
    pub fits_in_f32: bool,
    /// Whether it is compiled with its `replace`, and then how many loops it has without.
    pub is_replacing: bool,
    pub earlier_loops: usize,
    /// Where its files have calls of `pupil_watch`, whose value it is to write in the place of its colours.
    pub watch: Option<watch::Layout>,
    pub warnings: &'a mut Vec<Diagnostic>,
}

impl LoadContext<'_> {
    /// What callbacks are told of the window, where a load needs the shape of their results.
    pub const WINDOW: Size = [1280, 720];

    /// The inputs for the same.
    pub fn first_inputs(&self) -> FrameInputs {
        let params = self.plan.params.iter().map(|param| (param.name.clone(), param.default.clone())).collect();
        FrameInputs { params, ..FrameInputs::default() }
    }

    /// The position of the pass in the plan.
    pub fn index(&self) -> usize {
        self.earlier.len()
    }

    /// The functions that Pupil defines in the pass's shaders, each with the pass of its network.
    pub fn called_fits(&self) -> Vec<(String, usize)> {
        let inputs = &self.pass.inputs;
        let replaced = inputs.replace.iter().filter(|_| self.is_replacing);
        let replaced = replaced.map(|(name, &fit)| (super::fits::replacement(name), fit));
        inputs.fits.clone().into_iter().chain(replaced).collect()
    }

    /// A file that several passes compile is warned of once.
    pub fn warn(&mut self, warning: Diagnostic) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Iterations for each invocation; 0 where loops are not counted.
    pub fn loop_budget(&self) -> u32 {
        self.pass.inputs.loop_budget.unwrap_or(self.target.limits.loop_budget)
    }
}
