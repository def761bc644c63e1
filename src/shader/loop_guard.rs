//! Rewrites a module so that its loops share a budget of iterations for each invocation.
//!
//! Each loop's header adds one to the count. Past the budget, a loop returns from its function, and so does every
//! loop after it. The invocation then raises a flag in a buffer, and invocations that start later find it and give
//! up at once.

use rspirv::dr::{Block, Function, Instruction, Operand};
use rspirv::spirv::{
    Decoration, ExecutionMode, FunctionControl, MemoryAccess, MemoryModel, Op, Scope, SelectionControl, StorageClass,
};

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

impl Module {
    /// The loops that `guard_loops` would count, outermost first. There are none if all are short.
    pub fn counted_loops(&self) -> Vec<LoopLine> {
        loops_to_count(&self.spirv).into_iter().map(|one| one.line).collect()
    }

    /// Writing a flag is a side effect, so a driver would run every hidden fragment unless told to test early.
    /// `flags` is the variable through which the module does that already, if it does.
    pub fn keep_depth_test_early(&mut self, flags: Option<u32>) {
        if early_depth::is_unaffected(&self.spirv, flags) {
            let entry = Operand::IdRef(id_at(&self.spirv.entry_points[0], 1));
            let early = Operand::ExecutionMode(ExecutionMode::EarlyFragmentTests);
            self.spirv.execution_modes.push(statement(Op::ExecutionMode, vec![entry, early]));
        }
    }

    /// `number` is given each loop's position among the counted ones, and its line.
    pub fn guard_loops(&mut self, budget: u32, flag: Flag, number: impl Fn(usize, &LoopLine) -> usize) {
        let loops = loops_to_count(&self.spirv);
        if loops.is_empty() {
            return;
        }
        self.keep_depth_test_early(None);
        let mut functions = std::mem::take(&mut self.spirv.functions);
        let mut guard = Guard::new(self, budget.min(u32::MAX / 2), flag);
        for (at, one) in loops.iter().enumerate() {
            guard.count_in(&mut functions[one.function], one, number(at, &one.line) as u32);
        }
        let report = guard.report_function();
        // A discarded fragment never comes back to the entry point.
        for block in functions.iter_mut().flat_map(|function| &mut function.blocks) {
            if let Some(at) = block.instructions.iter().position(early_depth::discards) {
                block.instructions.insert(at, guard.call(report.def_id().unwrap_or(0)));
            }
        }
        let entry = guard.entry_function(report.def_id().unwrap_or(0));
        self.spirv.functions = functions.into_iter().chain([report, entry]).collect();
    }
}

fn ids<const N: usize>(ids: [u32; N]) -> Vec<Operand> {
    ids.map(Operand::IdRef).into()
}

fn statement(op: Op, operands: Vec<Operand>) -> Instruction {
    Instruction::new(op, None, None, operands)
}

fn block(label: u32, instructions: Vec<Instruction>) -> Block {
    Block { label: Some(Instruction::new(Op::Label, None, Some(label), Vec::new())), instructions }
}

fn branch_if(condition: u32, then: u32, merge: u32) -> [Instruction; 2] {
    let merging = vec![Operand::IdRef(merge), Operand::SelectionControl(SelectionControl::NONE)];
    [statement(Op::SelectionMerge, merging), statement(Op::BranchConditional, ids([condition, then, merge]))]
}

struct Guard<'a> {
    module: &'a mut Module,
    budget: u32,
    word: u32,
    uint: u32,
    boolean: u32,
    /// The variables: iterations so far, the blamed loop as the flag would hold it, and the buffer.
    spent: u32,
    blame: u32,
    flags: u32,
    /// The instructions of the block being written.
    code: Vec<Instruction>,
}

impl<'a> Guard<'a> {
    fn new(module: &'a mut Module, budget: u32, flag: Flag) -> Self {
        let mut guard = Self {
            module,
            budget,
            word: flag.word,
            uint: 0,
            boolean: 0,
            spent: 0,
            blame: 0,
            flags: 0,
            code: Vec::new(),
        };
        guard.uint = guard.global(Op::TypeInt, None, vec![Operand::LiteralBit32(32), Operand::LiteralBit32(0)]);
        guard.boolean = guard.global(Op::TypeBool, None, Vec::new());
        let array = guard.add_global(Op::TypeRuntimeArray, None, ids([guard.uint]));
        let buffer = guard.add_global(Op::TypeStruct, None, ids([array]));
        guard.module.decorate(array, Decoration::ArrayStride, 4);
        let offset = [
            Operand::IdRef(buffer),
            Operand::LiteralBit32(0),
            Operand::Decoration(Decoration::Offset),
            Operand::LiteralBit32(0),
        ];
        let is_block = [Operand::IdRef(buffer), Operand::Decoration(Decoration::Block)];
        guard
            .module
            .spirv
            .annotations
            .extend([statement(Op::MemberDecorate, offset.into()), statement(Op::Decorate, is_block.into())]);
        guard.spent = guard.variable(StorageClass::Private, guard.uint);
        guard.blame = guard.variable(StorageClass::Private, guard.uint);
        guard.flags = guard.variable(StorageClass::StorageBuffer, buffer);
        guard.module.set_binding(guard.flags, flag.binding);
        let spirv = &mut guard.module.spirv;
        match spirv.header.as_mut() {
            // From SPIR-V 1.4 on, the entry point lists every variable.
            Some(header) if header.version() >= (1, 4) => {
                spirv.entry_points[0].operands.extend(ids([guard.spent, guard.blame, guard.flags]))
            }
            // The `StorageBuffer` class needs SPIR-V 1.3, and any older module is valid as 1.3.
            Some(header) => header.set_version(1, 3),
            None => {}
        }
        guard
    }

    /// Adds a new global, even if an equal one exists.
    fn add_global(&mut self, op: Op, ty: Option<u32>, operands: Vec<Operand>) -> u32 {
        let id = self.module.fresh_id();
        self.module.spirv.types_global_values.push(Instruction::new(op, ty, Some(id), operands));
        id
    }

    /// Finds or adds a type or constant, because SPIR-V forbids declaring some of them twice.
    fn global(&mut self, op: Op, ty: Option<u32>, operands: Vec<Operand>) -> u32 {
        let mut known = self.module.spirv.types_global_values.iter();
        let same = known.find(|line| (line.class.opcode, line.result_type, &line.operands) == (op, ty, &operands));
        same.and_then(|line| line.result_id).unwrap_or_else(|| self.add_global(op, ty, operands))
    }

    fn pointer(&mut self, class: StorageClass, ty: u32) -> u32 {
        self.global(Op::TypePointer, None, vec![Operand::StorageClass(class), Operand::IdRef(ty)])
    }

    fn variable(&mut self, class: StorageClass, ty: u32) -> u32 {
        let pointer = self.pointer(class, ty);
        self.add_global(Op::Variable, Some(pointer), vec![Operand::StorageClass(class)])
    }

    fn constant(&mut self, value: u32) -> u32 {
        self.global(Op::Constant, Some(self.uint), vec![Operand::LiteralBit32(value)])
    }

    fn emit(&mut self, op: Op, ty: u32, operands: Vec<Operand>) -> u32 {
        let id = self.module.fresh_id();
        self.code.push(Instruction::new(op, Some(ty), Some(id), operands));
        id
    }

    fn load(&mut self, variable: u32) -> u32 {
        self.emit(Op::Load, self.uint, ids([variable]))
    }

    fn store(&mut self, variable: u32, value: u32) {
        self.code.push(statement(Op::Store, ids([variable, value])));
    }

    fn exceeds(&mut self, value: u32, bound: u32) -> u32 {
        let bound = self.constant(bound);
        self.emit(Op::UGreaterThan, self.boolean, ids([value, bound]))
    }

    fn end_block(&mut self, label: u32, ending: impl IntoIterator<Item = Instruction>) -> Block {
        block(label, std::mem::take(&mut self.code).into_iter().chain(ending).collect())
    }

    fn void(&mut self) -> u32 {
        self.global(Op::TypeVoid, None, Vec::new())
    }

    fn call(&mut self, function: u32) -> Instruction {
        Instruction::new(Op::FunctionCall, Some(self.void()), Some(self.module.fresh_id()), ids([function]))
    }

    /// Splits the loop's header, and puts the count between the two parts.
    fn count_in(&mut self, function: &mut Function, &Loop { header, short, .. }: &Loop, number: u32) {
        let Some(at) = function.blocks.iter().position(|block| block.label_id() == Some(header)) else { return };
        let before = self.load(self.spent);
        let one = self.constant(1);
        let spent = self.emit(Op::IAdd, self.uint, ids([before, one]));
        self.store(self.spent, spent);
        if short {
            function.blocks[at].instructions.splice(..0, std::mem::take(&mut self.code));
            return;
        }
        let [check, leave, go_on, rest] = [(); 4].map(|()| self.module.fresh_id());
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

        let exhausted = self.exceeds(spent, self.budget + GRACE);
        let checking = self.end_block(check, branch_if(exhausted, leave, go_on));
        let result = function.def.as_ref().and_then(|def| def.result_type).filter(|&ty| ty != self.void());
        let leaving = match result {
            Some(ty) => statement(Op::ReturnValue, ids([self.global(Op::ConstantNull, Some(ty), Vec::new())])),
            None => statement(Op::Return, Vec::new()),
        };
        // Short loops can carry the count past the whole grace at once, and then this loop takes the blame.
        let blamed = self.load(self.blame);
        let own = self.constant(u32::MAX - number);
        let known = self.exceeds(blamed, 0);
        let blamed = self.emit(Op::Select, self.uint, ids([known, blamed, own]));
        self.store(self.blame, blamed);
        let leaving = self.end_block(leave, [leaving]);
        let over_budget = self.exceeds(spent, self.budget);
        let blamed = self.load(self.blame);
        let own = self.constant(u32::MAX - number);
        let outer = self.emit(Op::UGreaterThan, self.boolean, ids([own, blamed]));
        let takes_blame = self.emit(Op::LogicalAnd, self.boolean, ids([over_budget, outer]));
        let blamed = self.emit(Op::Select, self.uint, ids([takes_blame, own, blamed]));
        self.store(self.blame, blamed);
        let going_on = self.end_block(go_on, [statement(Op::Branch, ids([rest]))]);
        function.blocks.splice(at + 1..at + 1, [checking, leaving, going_on, block(rest, moved)]);
    }

    fn flag(&mut self) -> Operand {
        let [zero, word] = [0, self.word].map(|value| self.constant(value));
        let pointer = self.pointer(StorageClass::StorageBuffer, self.uint);
        Operand::IdRef(self.emit(Op::AccessChain, pointer, ids([self.flags, zero, word])))
    }

    /// The flag, and the scope and semantics for an atomic access to it.
    fn atomic_flag(&mut self) -> Vec<Operand> {
        let is_vulkan = self
            .module
            .spirv
            .memory_model
            .iter()
            .any(|model| model.operands.contains(&Operand::MemoryModel(MemoryModel::Vulkan)));
        let scope = if is_vulkan { Scope::QueueFamily } else { Scope::Device };
        let [zero, scope] = [0, scope as u32].map(|value| self.constant(value));
        vec![self.flag(), Operand::IdScope(scope), Operand::IdMemorySemantics(zero)]
    }

    fn function(&mut self, blocks: Vec<Block>) -> Function {
        let void = self.void();
        let operands = vec![
            Operand::FunctionControl(FunctionControl::NONE),
            Operand::IdRef(self.global(Op::TypeFunction, None, ids([void]))),
        ];
        let def = Instruction::new(Op::Function, Some(void), Some(self.module.fresh_id()), operands);
        Function { def: Some(def), end: Some(statement(Op::FunctionEnd, Vec::new())), parameters: Vec::new(), blocks }
    }

    fn report_function(&mut self) -> Function {
        let [start, raise, end] = [(); 3].map(|()| self.module.fresh_id());
        let blamed = self.load(self.blame);
        let tripped = self.exceeds(blamed, 0);
        let starting = self.end_block(start, branch_if(tripped, raise, end));
        let operands = [self.atomic_flag(), ids([blamed])].concat();
        self.emit(Op::AtomicUMax, self.uint, operands);
        let raising = self.end_block(raise, [statement(Op::Branch, ids([end]))]);
        self.function(vec![starting, raising, block(end, vec![statement(Op::Return, Vec::new())])])
    }

    /// A new entry point around the old one.
    fn entry_function(&mut self, report: u32) -> Function {
        let old = id_at(&self.module.spirv.entry_points[0], 1);
        let label = self.module.fresh_id();
        // An atomic load is undefined in a helper invocation, which would then spoil its neighbours' derivatives.
        let operands = vec![self.flag(), Operand::MemoryAccess(MemoryAccess::VOLATILE)];
        let flag = self.emit(Op::Load, self.uint, operands);
        let raised = self.exceeds(flag, 0);
        let all = self.constant(self.budget + GRACE);
        let zero = self.constant(0);
        let spent = self.emit(Op::Select, self.uint, ids([raised, all, zero]));
        self.store(self.spent, spent);
        self.store(self.blame, flag);
        let calls = [self.call(old), self.call(report), statement(Op::Return, Vec::new())];
        let body = self.end_block(label, calls);
        let function = self.function(vec![body]);
        let spirv = &mut self.module.spirv;
        let new = Operand::IdRef(function.def_id().unwrap_or(0));
        spirv.entry_points[0].operands[1] = new.clone();
        for mode in &mut spirv.execution_modes {
            mode.operands[0] = new.clone();
        }
        function
    }
}
