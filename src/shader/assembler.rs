//! Adds types, variables and code to a module, for the rewrites that need more than a decoration.

use rspirv::dr::{Block, Function, Instruction, Operand};
use rspirv::spirv::{Decoration, FunctionControl, MemoryModel, Op, Scope, SelectionControl, StorageClass};

use super::Module;

pub fn ids<const N: usize>(ids: [u32; N]) -> Vec<Operand> {
    ids.map(Operand::IdRef).into()
}

pub fn statement(op: Op, operands: Vec<Operand>) -> Instruction {
    Instruction::new(op, None, None, operands)
}

pub fn block(label: u32, instructions: Vec<Instruction>) -> Block {
    Block { label: Some(Instruction::new(Op::Label, None, Some(label), Vec::new())), instructions }
}

pub fn branch_if(condition: u32, then: u32, merge: u32) -> [Instruction; 2] {
    let merging = vec![Operand::IdRef(merge), Operand::SelectionControl(SelectionControl::NONE)];
    [statement(Op::SelectionMerge, merging), statement(Op::BranchConditional, ids([condition, then, merge]))]
}

pub struct Assembler<'a> {
    pub module: &'a mut Module,
    pub uint: u32,
    pub boolean: u32,
    /// The instructions of the block being written.
    pub code: Vec<Instruction>,
}

impl<'a> Assembler<'a> {
    pub fn new(module: &'a mut Module) -> Self {
        let mut assembler = Self { module, uint: 0, boolean: 0, code: Vec::new() };
        assembler.uint = assembler.global(Op::TypeInt, None, vec![Operand::LiteralBit32(32), Operand::LiteralBit32(0)]);
        assembler.boolean = assembler.global(Op::TypeBool, None, Vec::new());
        assembler
    }

    /// Adds a new global, even if an equal one exists.
    fn add_global(&mut self, op: Op, ty: Option<u32>, operands: Vec<Operand>) -> u32 {
        let id = self.module.fresh_id();
        self.module.spirv.types_global_values.push(Instruction::new(op, ty, Some(id), operands));
        id
    }

    /// Finds or adds a type or constant, because SPIR-V forbids declaring some of them twice.
    pub fn global(&mut self, op: Op, ty: Option<u32>, operands: Vec<Operand>) -> u32 {
        let mut known = self.module.spirv.types_global_values.iter();
        let same = known.find(|line| (line.class.opcode, line.result_type, &line.operands) == (op, ty, &operands));
        same.and_then(|line| line.result_id).unwrap_or_else(|| self.add_global(op, ty, operands))
    }

    pub fn pointer(&mut self, class: StorageClass, ty: u32) -> u32 {
        self.global(Op::TypePointer, None, vec![Operand::StorageClass(class), Operand::IdRef(ty)])
    }

    pub fn vector(&mut self, scalar: u32, count: u32) -> u32 {
        self.global(Op::TypeVector, None, vec![Operand::IdRef(scalar), Operand::LiteralBit32(count)])
    }

    pub fn float(&mut self) -> u32 {
        self.global(Op::TypeFloat, None, vec![Operand::LiteralBit32(32)])
    }

    pub fn void(&mut self) -> u32 {
        self.global(Op::TypeVoid, None, Vec::new())
    }

    pub fn constant(&mut self, value: u32) -> u32 {
        self.global(Op::Constant, Some(self.uint), vec![Operand::LiteralBit32(value)])
    }

    /// A global variable, with the constant that it starts from, if any.
    pub fn variable(&mut self, class: StorageClass, ty: u32, initial: Option<u32>) -> u32 {
        let pointer = self.pointer(class, ty);
        let operands = std::iter::once(Operand::StorageClass(class)).chain(initial.map(Operand::IdRef)).collect();
        let variable = self.add_global(Op::Variable, Some(pointer), operands);
        self.list_in_entry_point(variable, class);
        variable
    }

    pub fn list_in_entry_point(&mut self, variable: u32, class: StorageClass) {
        let spirv = &mut self.module.spirv;
        // From SPIR-V 1.4 on, the entry point lists every variable.
        let lists_all = spirv.header.as_ref().is_some_and(|header| header.version() >= (1, 4));
        let listed = &mut spirv.entry_points[0].operands;
        if (lists_all || matches!(class, StorageClass::Input | StorageClass::Output))
            && !listed[3..].contains(&Operand::IdRef(variable))
        {
            listed.push(Operand::IdRef(variable));
        }
    }

    /// A storage buffer of words.
    pub fn word_buffer(&mut self, binding: u32) -> u32 {
        let array = self.add_global(Op::TypeRuntimeArray, None, ids([self.uint]));
        let buffer = self.add_global(Op::TypeStruct, None, ids([array]));
        self.module.decorate(array, Decoration::ArrayStride, 4);
        let zero = Operand::LiteralBit32(0);
        let offset = vec![Operand::IdRef(buffer), zero.clone(), Operand::Decoration(Decoration::Offset), zero];
        let is_block = vec![Operand::IdRef(buffer), Operand::Decoration(Decoration::Block)];
        self.module
            .spirv
            .annotations
            .extend([statement(Op::MemberDecorate, offset), statement(Op::Decorate, is_block)]);
        let variable = self.variable(StorageClass::StorageBuffer, buffer, None);
        self.module.set_binding(variable, binding);
        // The `StorageBuffer` class needs SPIR-V 1.3, and any older module is valid as 1.3.
        if let Some(header) = self.module.spirv.header.as_mut().filter(|header| header.version() < (1, 3)) {
            header.set_version(1, 3);
        }
        variable
    }

    /// A pointer to the word of a `word_buffer` whose index is the value `index`.
    pub fn word(&mut self, buffer: u32, index: u32) -> u32 {
        let zero = self.constant(0);
        let pointer = self.pointer(StorageClass::StorageBuffer, self.uint);
        self.emit(Op::AccessChain, pointer, ids([buffer, zero, index]))
    }

    /// A relaxed atomic operation on a word.
    pub fn atomic(&mut self, op: Op, word: u32, value: u32) -> u32 {
        let mut models = self.module.spirv.memory_model.iter();
        let is_vulkan = models.any(|model| model.operands.contains(&Operand::MemoryModel(MemoryModel::Vulkan)));
        let scope = if is_vulkan { Scope::QueueFamily } else { Scope::Device };
        let [zero, scope] = [0, scope as u32].map(|value| self.constant(value));
        let operands = vec![
            Operand::IdRef(word),
            Operand::IdScope(scope),
            Operand::IdMemorySemantics(zero),
            Operand::IdRef(value),
        ];
        self.emit(op, self.uint, operands)
    }

    pub fn emit(&mut self, op: Op, ty: u32, operands: Vec<Operand>) -> u32 {
        let id = self.module.fresh_id();
        self.code.push(Instruction::new(op, Some(ty), Some(id), operands));
        id
    }

    /// Of a word.
    pub fn load(&mut self, variable: u32) -> u32 {
        self.emit(Op::Load, self.uint, ids([variable]))
    }

    pub fn store(&mut self, variable: u32, value: u32) {
        self.code.push(statement(Op::Store, ids([variable, value])));
    }

    pub fn exceeds(&mut self, value: u32, bound: u32) -> u32 {
        let bound = self.constant(bound);
        self.emit(Op::UGreaterThan, self.boolean, ids([value, bound]))
    }

    pub fn end_block(&mut self, label: u32, ending: impl IntoIterator<Item = Instruction>) -> Block {
        block(label, std::mem::take(&mut self.code).into_iter().chain(ending).collect())
    }

    /// Of a function that returns nothing.
    pub fn call(&mut self, function: &Function, arguments: &[u32]) -> Instruction {
        let operands = function.def_id().iter().chain(arguments).copied().map(Operand::IdRef).collect();
        Instruction::new(Op::FunctionCall, Some(self.void()), Some(self.module.fresh_id()), operands)
    }

    /// It returns nothing, and its parameters are words with these ids.
    pub fn function(&mut self, parameters: &[u32], blocks: Vec<Block>) -> Function {
        let void = self.void();
        let types = std::iter::once(void).chain(parameters.iter().map(|_| self.uint)).map(Operand::IdRef).collect();
        let operands = vec![
            Operand::FunctionControl(FunctionControl::NONE),
            Operand::IdRef(self.global(Op::TypeFunction, None, types)),
        ];
        let parameter = |&id: &u32| Instruction::new(Op::FunctionParameter, Some(self.uint), Some(id), Vec::new());
        Function {
            parameters: parameters.iter().map(parameter).collect(),
            def: Some(Instruction::new(Op::Function, Some(void), Some(self.module.fresh_id()), operands)),
            end: Some(statement(Op::FunctionEnd, Vec::new())),
            blocks,
        }
    }

    /// A function that runs the code so far, and then that of `then` if `condition` holds.
    pub fn conditional_function(
        &mut self,
        parameters: &[u32],
        condition: u32,
        then: impl FnOnce(&mut Self),
    ) -> Function {
        let [start, taken, end] = [(); 3].map(|()| self.module.fresh_id());
        let starting = self.end_block(start, branch_if(condition, taken, end));
        then(self);
        let taking = self.end_block(taken, [statement(Op::Branch, ids([end]))]);
        self.function(parameters, vec![starting, taking, block(end, vec![statement(Op::Return, Vec::new())])])
    }
}
