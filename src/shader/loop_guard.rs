//! Rewrites a module so that its loops share a budget of iterations for each invocation.
//!
//! Each loop's header adds one to the count. Past the budget, a loop returns from its function, and so does every
//! loop after it. The invocation then raises a flag in a buffer, and invocations that start later find it and give
//! up at once.

use rspirv::dr::{Function, Operand};
use rspirv::spirv::{MemoryAccess, Op, StorageClass};

use super::assembler::{Assembler, block, branch_if, ids, statement};
use super::loops::{Loop, LoopLine, loops_to_count};
use super::operands::id_at;
use super::{Module, early_depth};

/// Iterations allowed past the budget. An endless loop never ends, so only it and the loops inside it are seen in
/// this stretch, and the outermost of those is to blame.
const GRACE: u32 = 2048;

/// Which word of which storage buffer is the flag. A raised flag holds `u32::MAX` minus the loop's number.
#[derive(Clone, Copy, Debug)]
pub struct Flag {
    pub binding: u32,
    pub word: u32,
}

/// `number` is given each loop's position among the counted ones, and its line.
pub fn guard_loops(module: &mut Module, budget: u32, flag: Flag, number: impl Fn(usize, &LoopLine) -> usize) {
    let loops = loops_to_count(&module.spirv);
    if loops.is_empty() {
        return;
    }
    early_depth::keep_depth_test_early(module, None);
    let old = id_at(&module.spirv.entry_points[0], 1);
    let mut functions = std::mem::take(&mut module.spirv.functions);
    let mut guard = Guard::new(module, budget.min(u32::MAX / 2), flag);
    for (at, one) in loops.iter().enumerate() {
        guard.count_in(&mut functions[one.function], one, number(at, &one.line) as u32);
    }
    let report = guard.report_function();
    // A discarded fragment never comes back to the entry point.
    for block in functions.iter_mut().flat_map(|function| &mut function.blocks) {
        if let Some(at) = block.instructions.iter().position(early_depth::discards) {
            block.instructions.insert(at, guard.asm.call(&report, &[]));
        }
    }
    let old = functions.iter().find(|function| function.def_id() == Some(old));
    let entry = old.map(|old| guard.entry_function(old, &report));
    module.spirv.functions = functions.into_iter().chain([report]).chain(entry).collect();
}

struct Guard<'a> {
    asm: Assembler<'a>,
    budget: u32,
    word: u32,
    /// The variables: iterations so far, the blamed loop as the flag would hold it, and the buffer.
    spent: u32,
    blame: u32,
    flags: u32,
}

impl<'a> Guard<'a> {
    fn new(module: &'a mut Module, budget: u32, flag: Flag) -> Self {
        let mut asm = Assembler::new(module);
        let [spent, blame] = [(); 2].map(|()| asm.variable(StorageClass::Private, asm.uint, None));
        let flags = asm.word_buffer(flag.binding);
        Self { asm, budget, word: flag.word, spent, blame, flags }
    }

    /// Splits the loop's header, and puts the count between the two parts.
    fn count_in(&mut self, function: &mut Function, &Loop { header, short, .. }: &Loop, number: u32) {
        let Some(at) = function.blocks.iter().position(|block| block.label_id() == Some(header)) else { return };
        let before = self.asm.load(self.spent);
        let one = self.asm.constant(1);
        let spent = self.asm.emit(Op::IAdd, self.asm.uint, ids([before, one]));
        self.asm.store(self.spent, spent);
        if short {
            function.blocks[at].instructions.splice(..0, std::mem::take(&mut self.asm.code));
            return;
        }
        let [check, leave, go_on, rest] = [(); 4].map(|()| self.asm.module.fresh_id());
        for phi in function.all_inst_iter_mut().filter(|line| line.class.opcode == Op::Phi) {
            for parent in phi.operands.iter_mut().filter(|operand| **operand == Operand::IdRef(header)) {
                *parent = Operand::IdRef(rest);
            }
        }
        let (mut kept, moved): (Vec<_>, Vec<_>) = std::mem::take(&mut function.blocks[at].instructions)
            .into_iter()
            .partition(|line| matches!(line.class.opcode, Op::Phi | Op::LoopMerge));
        // A loop of one block continues at itself.
        if let Some(merge) = kept.last_mut().filter(|merge| id_at(merge, 1) == header) {
            merge.operands[1] = Operand::IdRef(rest);
        }
        kept.push(statement(Op::Branch, ids([check])));
        function.blocks[at].instructions = kept;

        let exhausted = self.asm.exceeds(spent, self.budget + GRACE);
        let checking = self.asm.end_block(check, branch_if(exhausted, leave, go_on));
        let result = function.def.as_ref().and_then(|def| def.result_type).filter(|&ty| ty != self.asm.void());
        let leaving = match result {
            Some(ty) => statement(Op::ReturnValue, ids([self.asm.global(Op::ConstantNull, Some(ty), Vec::new())])),
            None => statement(Op::Return, Vec::new()),
        };
        // Short loops can carry the count past the whole grace at once, and then this loop takes the blame.
        let blamed = self.asm.load(self.blame);
        let own = self.asm.constant(u32::MAX - number);
        let known = self.asm.exceeds(blamed, 0);
        let blamed = self.asm.emit(Op::Select, self.asm.uint, ids([known, blamed, own]));
        self.asm.store(self.blame, blamed);
        let leaving = self.asm.end_block(leave, [leaving]);
        let over_budget = self.asm.exceeds(spent, self.budget);
        let blamed = self.asm.load(self.blame);
        let own = self.asm.constant(u32::MAX - number);
        let outer = self.asm.emit(Op::UGreaterThan, self.asm.boolean, ids([own, blamed]));
        let takes_blame = self.asm.emit(Op::LogicalAnd, self.asm.boolean, ids([over_budget, outer]));
        let blamed = self.asm.emit(Op::Select, self.asm.uint, ids([takes_blame, own, blamed]));
        self.asm.store(self.blame, blamed);
        let going_on = self.asm.end_block(go_on, [statement(Op::Branch, ids([rest]))]);
        function.blocks.splice(at + 1..at + 1, [checking, leaving, going_on, block(rest, moved)]);
    }

    fn report_function(&mut self) -> Function {
        let blamed = self.asm.load(self.blame);
        let tripped = self.asm.exceeds(blamed, 0);
        let word = self.asm.constant(self.word);
        self.asm.conditional_function(&[], tripped, |asm| {
            let flag = asm.word(self.flags, word);
            asm.atomic(Op::AtomicUMax, flag, blamed);
        })
    }

    /// A new entry point around the old one.
    fn entry_function(&mut self, old: &Function, report: &Function) -> Function {
        let label = self.asm.module.fresh_id();
        // An atomic load is undefined in a helper invocation, which would then spoil its neighbours' derivatives.
        let word = self.asm.constant(self.word);
        let operands =
            vec![Operand::IdRef(self.asm.word(self.flags, word)), Operand::MemoryAccess(MemoryAccess::VOLATILE)];
        let flag = self.asm.emit(Op::Load, self.asm.uint, operands);
        let raised = self.asm.exceeds(flag, 0);
        let all = self.asm.constant(self.budget + GRACE);
        let zero = self.asm.constant(0);
        let spent = self.asm.emit(Op::Select, self.asm.uint, ids([raised, all, zero]));
        self.asm.store(self.spent, spent);
        self.asm.store(self.blame, flag);
        let calls = [self.asm.call(old, &[]), self.asm.call(report, &[]), statement(Op::Return, Vec::new())];
        let body = self.asm.end_block(label, calls);
        let function = self.asm.function(&[], vec![body]);
        let spirv = &mut self.asm.module.spirv;
        let new = Operand::IdRef(function.def_id().unwrap_or(0));
        spirv.entry_points[0].operands[1] = new.clone();
        for mode in &mut spirv.execution_modes {
            mode.operands[0] = new.clone();
        }
        function
    }
}
