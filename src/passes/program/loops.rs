//! Gives the loops of a pass's shaders a budget.

use std::collections::HashMap;

use super::bindings::{BindingSource, Source};
use super::compiled::Program;
use crate::diagnostic::Place;
use crate::files::Files;
use crate::gpu::Descriptor;
use crate::passes::context::LoadContext;
use crate::plan::{Bound, Resource, Sampling};
use crate::shader::{Flag, LoopLine, compiler_name, guard_loops};

/// The flag of the pass with index `n` is word `n` of `Resource::Flags`.
pub(super) fn guard(context: &mut LoadContext, program: &mut Program) {
    let budget = context.loop_budget();
    let flag = Flag { binding: program.bindings.len() as u32, word: context.index() as u32 };
    for module in &mut program.modules {
        let lines = module.counted_loops();
        if lines.is_empty() {
            continue;
        }
        if budget == 0 {
            program.code.is_risky = true;
            continue;
        }
        let first_number = context.earlier_loops + program.code.loops.len();
        let mut guarded = module.clone();
        guard_loops(&mut guarded, budget, flag, |at, _| first_number + at);
        // An optimiser can leave loops in shapes that have no room for the count.
        if context.compiler.validate(&guarded.words()).is_err() {
            program.code.is_risky = true;
            let why = "this shader's loops cannot be given a budget, so an endless one would hang the device";
            context.warn(context.pass.site.warning(why));
            continue;
        }
        program.code.loops.extend(places_of(context.files, &lines));
        *module = guarded;
    }
    if !program.code.loops.is_empty() {
        let flags = Source::Bound(Bound { resource: Resource::Flags, sampling: Sampling::EXACT });
        program.bindings.push(BindingSource::new(Vec::new(), Descriptor::Storage, flags));
    }
}

pub fn places_of(files: &Files, lines: &[LoopLine]) -> Vec<Option<Place>> {
    // Macros and inlining repeat a line many times.
    let mut known = HashMap::new();
    lines
        .iter()
        .map(|line| known.entry(line).or_insert_with(|| place_of(files, line, &["for", "while", "do"])).clone())
        .collect()
}

/// At the first of `keywords` that the line has.
pub(super) fn place_of(files: &Files, line: &LoopLine, keywords: &[&str]) -> Option<Place> {
    let (name, line) = line.as_ref()?;
    let source = files.read_sources().into_iter().find(|source| compiler_name(source) == *name)?;
    let text = source.line(*line)?;
    let keyword = keywords.iter().find_map(|word| text.find(word));
    let start = keyword.unwrap_or(text.len() - text.trim_start().len());
    Some(source.place(*line, text[..start].chars().count() as u32 + 1))
}
