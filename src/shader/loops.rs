//! Finds the loops that users wrote in a module.

use std::collections::HashSet;

use rspirv::dr::Instruction;
use rspirv::spirv::Op;

use super::Module;
use super::glsl::ADDED;
use super::index::Index;
use super::module::{id_at, literal_at, text_at};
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

impl Module {
    /// The loops that `guard_loops` would count, outermost first. There are none if all are short.
    pub fn counted_loops(&self) -> Vec<LoopLine> {
        self.loops_to_count().into_iter().map(|one| one.line).collect()
    }

    pub(super) fn loops_to_count(&self) -> Vec<Loop> {
        Some(self.users_loops()).filter(|loops| loops.iter().any(|one| !one.short)).unwrap_or_default()
    }

    /// Every loop comes before those that run inside it.
    fn users_loops(&self) -> Vec<Loop> {
        let (functions, callees_first) = (&self.spirv.functions, self.callees_first());
        let file = |id: u32| {
            self.spirv
                .debug_string_source
                .iter()
                .find(|line| line.result_id == Some(id))
                .map(|line| text_at(line, 0).to_owned())
        };
        let (globals, mut looping, mut loops) = (Index::new(&self.spirv), HashSet::new(), Vec::new());
        for function in callees_first.iter().map(|&at| &functions[at]) {
            let calls_a_loop =
                |line: &Instruction| line.class.opcode == Op::FunctionCall && looping.contains(&id_at(line, 0));
            if function.all_inst_iter().any(|line| line.class.opcode == Op::LoopMerge || calls_a_loop(line)) {
                looping.extend(function.def_id());
            }
        }
        for at in callees_first.into_iter().rev() {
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
        // The loops of a fit's network end, and drivers unroll them only as they are.
        loops.retain(|one| one.line.as_ref().is_none_or(|(file, _)| file != ADDED));
        loops
    }
}
