//! Gives the loops of a pass's shaders a budget, and explains one that ran out.

use std::collections::HashMap;

use super::bind::Feeder;
use super::{Feed, Loading, Program, Sketch};
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::gpu::Descriptor;
use crate::plan::{Bound, Pass, Resource, Sampling};
use crate::shader::{Flag, LoopLine, compiler_name};

impl Loading<'_> {
    /// The flag of the pass with index `n` is word `n` of `Resource::LoopFlags`.
    pub(super) fn guard_loops(&mut self, pass: &Pass, program: &mut Program) -> Result<()> {
        let budget = self.loop_budget(pass);
        let flag = Flag { binding: program.feeders.len() as u32, word: self.passes.len() as u32 };
        for module in &mut program.modules {
            let (lines, first) = (module.counted_loops(), program.loops.len());
            if lines.is_empty() || budget == 0 {
                program.is_unusual |= !lines.is_empty();
                continue;
            }
            let mut guarded = module.clone();
            guarded.guard_loops(budget, flag, |at, _| first + at);
            // An optimiser can leave loops in shapes that have no room for the count.
            if self.compiler.validate(&guarded.words()).is_ok() {
                program.loops.extend(self.places_of(&lines));
                *module = guarded;
                continue;
            }
            program.is_unusual = true;
            let warning = "this shader's loops cannot be given a budget, so an endless one would hang the device";
            self.warnings.push(pass.site.warning(warning));
        }
        if !program.loops.is_empty() {
            let feed = Feed::Bound(Bound { resource: Resource::LoopFlags, sampling: Sampling::EXACT });
            program.feeders.push(Feeder {
                names: Vec::new(),
                descriptor: Descriptor::Storage,
                arranged: None,
                feed,
                reads: false,
                writes: false,
                variables: Vec::new(),
            });
        }
        Ok(())
    }

    pub(super) fn loop_budget(&self, pass: &Pass) -> u32 {
        pass.inputs.loop_budget.unwrap_or(self.limits.loop_budget)
    }

    pub(super) fn places_of(&self, lines: &[LoopLine]) -> Vec<Option<Place>> {
        let mut known = HashMap::new();
        lines.iter().map(|line| known.entry(line).or_insert_with(|| self.place_of(line)).clone()).collect()
    }

    fn place_of(&self, line: &LoopLine) -> Option<Place> {
        let (name, line) = line.as_ref()?;
        let source = self.files.read_sources().into_iter().find(|source| compiler_name(source) == *name)?;
        let text = source.line(*line)?;
        let column = ["for", "while", "do"]
            .iter()
            .find_map(|word| text.find(word))
            .unwrap_or(text.len() - text.trim_start().len());
        Some(source.place(*line, text[..column].chars().count() as u32 + 1))
    }
}

impl Sketch {
    /// Whether the pass with this index has loops that are counted.
    pub fn is_guarded(&self, index: usize) -> bool {
        !self.passes[index].loops().is_empty()
    }

    /// An error for each raised flag, with the index of its pass.
    pub fn runaway_loops(&self, flags: &[u32]) -> Vec<(usize, Diagnostic)> {
        let explain = |(index, &flag): (usize, &u32)| {
            let (pass, loops) = (&self.plan.passes[index], self.passes[index].loops());
            let place = loops.get((u32::MAX - flag) as usize)?.clone();
            let (what, budget) = (
                if place.is_some() { "this loop".into() } else { format!("a loop in `{}`", pass.name) },
                pass.inputs.loop_budget,
            );
            let message = format!(
                "{what} was stopped after {} iterations; is it endless? If not, give the pass a larger `loop_budget`",
                budget.unwrap_or(self.limits.loop_budget)
            );
            Some((index, Diagnostic::error(message).at(place.unwrap_or_else(|| pass.site.place()))))
        };
        flags.iter().enumerate().filter_map(explain).collect()
    }
}
