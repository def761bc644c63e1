//! Finds the loops that users wrote in a module.

use std::collections::HashSet;

use rspirv::dr::{self, Instruction};
use rspirv::spirv::Op;

use super::call_graph::callees_first;
use super::glsl::ADDED;
use super::index::Index;
use super::operands::{id_at, literal_at, text_at};
use super::short_loops::is_short;

/// Where a guarded loop is: the compiler's name for its file, and its line.
pub type LoopLine = Option<(String, u32)>;

pub(super) struct Loop {
    pub function: usize,
    pub header: u32,
    pub line: LoopLine,
    /// A short loop counts its iterations, and leaves the checking to the loops around it.
    pub short: bool,
}

/// The loops that the guard counts, outermost first. There are none if all are short.
pub(super) fn loops_to_count(spirv: &dr::Module) -> Vec<Loop> {
    let loops = user_loops(spirv);
    if loops.iter().all(|one| one.short) { Vec::new() } else { loops }
}

/// Every loop comes before those that run inside it.
fn user_loops(spirv: &dr::Module) -> Vec<Loop> {
    let functions = &spirv.functions;
    let order = callees_first(spirv);
    let file = |id: u32| {
        let name = spirv.debug_string_source.iter().find(|line| line.result_id == Some(id))?;
        Some(text_at(name, 0).to_owned())
    };
    let mut looping = HashSet::new();
    for function in order.iter().map(|&at| &functions[at]) {
        let calls_a_loop =
            |line: &Instruction| line.class.opcode == Op::FunctionCall && looping.contains(&id_at(line, 0));
        if function.all_inst_iter().any(|line| line.class.opcode == Op::LoopMerge || calls_a_loop(line)) {
            looping.extend(function.def_id());
        }
    }
    let globals = Index::new(spirv);
    let mut loops = Vec::new();
    for at in order.into_iter().rev() {
        let mut place = None;
        for (position, block) in functions[at].blocks.iter().enumerate() {
            for line in &block.instructions {
                match line.class.opcode {
                    Op::Line => place = Some((id_at(line, 0), literal_at(line, 1))),
                    Op::LoopMerge => loops.push(Loop {
                        function: at,
                        header: block.label_id().unwrap_or(0),
                        line: place.and_then(|(id, line)| Some((file(id)?, line))),
                        short: is_short(&globals, &functions[at], position, |callee| looping.contains(&callee)),
                    }),
                    _ => {}
                }
            }
        }
    }
    // The loops that Pupil adds for a fit's network always end, and a guard would keep drivers from unrolling them.
    loops.retain(|one| one.line.as_ref().is_none_or(|(file, _)| file != ADDED));
    loops
}
