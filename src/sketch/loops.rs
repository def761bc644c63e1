//! Gives the loops of a pass's shaders a budget, and explains one that ran out.

use super::bind::Feeder;
use super::{Feed, Loaded, Loading, Program, Sketch};
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::gpu::Descriptor;
use crate::plan::{Bound, Pass, Resource, Sampling};
use crate::shader::{Flag, LoopLine, compiler_name};

impl Loading<'_> {
    /// The flag of the pass with index `n` is word `n` of `Resource::LoopFlags`.
    pub(super) fn guard_loops(&mut self, pass: &Pass, program: &mut Program) -> Result<()> {
        let budget = self.loop_budget(pass);
        let flag = Flag { binding: program.feeders.len() as u32, word: self.passes.len() as u32 };
        for module in program.modules.iter_mut().filter(|_| budget > 0) {
            let mut guarded = module.clone();
            let lines = guarded.guard_loops(budget, flag, program.loops.len() as u32);
            // An optimiser can leave loops in shapes that have no room for the count.
            if !lines.is_empty() && self.compiler.validate(&guarded.words()).is_err() {
                self.warnings.push(
                    pass.site.warning(
                        "this shader's loops cannot be given a budget, so an endless one would hang the device",
                    ),
                );
                continue;
            }
            let mut places = Vec::new();
            for line in &lines {
                let known = lines.iter().position(|other| other == line).and_then(|first| places.get(first).cloned());
                places.push(known.unwrap_or_else(|| self.place_of(line)));
            }
            program.loops.extend(places);
            *module = guarded;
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

    fn loop_budget(&self, pass: &Pass) -> u32 {
        pass.inputs.loop_budget.unwrap_or(self.limits.loop_budget)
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
        matches!(&self.passes[index], Loaded::Program(program) if !program.loops.is_empty())
    }

    /// An error for each raised flag, with the index of its pass.
    pub fn runaway_loops(&self, flags: &[u32]) -> Vec<(usize, Diagnostic)> {
        let explain = |(index, &flag): (usize, &u32)| {
            let (pass, Loaded::Program(program)) = (&self.plan.passes[index], &self.passes[index]) else { return None };
            let place = program.loops.get((u32::MAX - flag) as usize)?.clone();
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
