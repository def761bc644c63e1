//! Recognises `for (int i = a; i < b; i += c)` with small constants, as glslang writes it. Such a loop surely ends,
//! so it needs no way out, and drivers can still unroll it.

use rspirv::dr::{Function, Instruction, Operand};
use rspirv::spirv::Op;

use super::index::Index;
use super::operands::{id_at, literal_at};

const MAX_TRIPS: i32 = 1024;

/// Whether the loop at block `header` is short, and has no loop inside it and no call for which `has_loops` holds.
pub fn is_short(index: &Index, function: &Function, header: usize, has_loops: impl Fn(u32) -> bool) -> bool {
    let code = |at: usize| -> Vec<&Instruction> {
        function
            .blocks
            .get(at)
            .into_iter()
            .flat_map(|block| &block.instructions)
            .filter(|line| line.class.opcode != Op::Line)
            .collect()
    };
    let position = |label: u32| function.blocks.iter().position(|block| block.label_id() == Some(label));
    let constant = |id: u32| {
        let line =
            index.definition(id).filter(|line| line.class.opcode == Op::Constant && index.type_of(id).bytes() == 4)?;
        Some(literal_at(line, 0) as i32).filter(|value| value.unsigned_abs() < 1 << 20)
    };
    let matched = || {
        let [merging, enter] = code(header)[..] else { return None };
        let merge = position(id_at(merging, 0))?;
        let continue_block = position(id_at(merging, 1))?;
        let [.., start, fall_in] = code(header.checked_sub(1)?)[..] else { return None };
        let [load, compare, branch] = code(position(id_at(enter, 0))?)[..] else { return None };
        let [reload, add, store, _] = code(continue_block)[..] else { return None };
        let ops = [start, fall_in, enter, load, branch, reload, add, store].map(|line| line.class.opcode);
        let wanted =
            [Op::Store, Op::Branch, Op::Branch, Op::Load, Op::BranchConditional, Op::Load, Op::IAdd, Op::Store];
        let first = constant(id_at(start, 1))?;
        let bound = constant(id_at(compare, 1))?;
        let step = constant(id_at(add, 1))?;
        let ascends = matches!(compare.class.opcode, Op::SLessThan | Op::SLessThanEqual)
            || matches!(compare.class.opcode, Op::ULessThan | Op::ULessThanEqual) && first.min(bound) >= 0;
        let counter = id_at(start, 0);
        let wired = [load, reload, store].iter().all(|line| id_at(line, 0) == counter)
            && [
                (load, id_at(compare, 0)),
                (compare, id_at(branch, 0)),
                (reload, id_at(add, 0)),
                (add, id_at(store, 1)),
            ]
            .iter()
            .all(|(line, user)| line.result_id == Some(*user))
            && position(id_at(fall_in, 0)) == Some(header)
            && id_at(branch, 2) == id_at(merging, 0);
        let is_local = code(0).iter().any(|line| line.result_id == Some(counter) && line.class.opcode == Op::Variable);
        let counter_writes = function
            .all_inst_iter()
            .filter(|line| line.class.opcode != Op::Load && line.operands.contains(&Operand::IdRef(counter)));
        let mut body = (header + 1..merge).flat_map(code);
        let nests = body.any(|line| {
            line.class.opcode == Op::LoopMerge || line.class.opcode == Op::FunctionCall && has_loops(id_at(line, 0))
        });
        let ends_soon = ascends && step >= 1 && (bound - first) / step <= MAX_TRIPS;
        Some(
            ops == wanted
                && wired
                && ends_soon
                && is_local
                && counter_writes.count() == 2
                && (header..merge).contains(&continue_block)
                && !nests,
        )
    };
    matched() == Some(true)
}
