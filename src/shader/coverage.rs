//! Rewrites a shader so that it shows which elements of an output it writes.
//!
//! The output gets a shadow of the same type. Every store to the output also stores zero at the same place in the
//! shadow, so a shadow that starts with no zero in it ends as a map of what was written, whatever the layout.

use std::collections::HashMap;

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, Op};

use super::Module;
use super::access::{analyse, is_chain, stores};
use super::operands::id_at;

/// Adds a shadow for `variable` at `binding`.
pub fn add_shadow(module: &mut Module, variable: u32, binding: u32) {
    let roots = analyse(&module.spirv).roots;
    let definitions = module.spirv.all_inst_iter().filter_map(|line| Some((line.result_id?, line.clone()))).collect();
    let shadow = module.fresh_id();
    let mut rewriter = Rewriter { module, definitions, variable, shadow, nulls: HashMap::new() };
    rewriter.declare(binding);
    let mut functions = std::mem::take(&mut rewriter.module.spirv.functions);
    for block in functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for line in std::mem::take(&mut block.instructions) {
            if stores(&line) && roots.get(&id_at(&line, 0)).is_some_and(|roots| roots.contains(&variable)) {
                rewriter.mirror(&line, &mut block.instructions);
            }
            block.instructions.push(line);
        }
    }
    module.spirv.functions = functions;
}

struct Rewriter<'a> {
    module: &'a mut Module,
    definitions: HashMap<u32, Instruction>,
    variable: u32,
    shadow: u32,
    /// The zero of each type, by the type's id.
    nulls: HashMap<u32, u32>,
}

impl Rewriter<'_> {
    fn declare(&mut self, binding: u32) {
        let spirv = &mut self.module.spirv;
        spirv
            .types_global_values
            .push(Instruction { result_id: Some(self.shadow), ..self.definitions[&self.variable].clone() });
        // From SPIR-V 1.4 on, the entry point lists its resources.
        if spirv.entry_points[0].operands.contains(&Operand::IdRef(self.variable)) {
            spirv.entry_points[0].operands.push(Operand::IdRef(self.shadow));
        }
        let write_only = [Operand::IdRef(self.variable), Operand::Decoration(Decoration::NonReadable)];
        if let Some(mut line) = spirv.annotations.iter().find(|line| line.operands == write_only).cloned() {
            line.operands[0] = Operand::IdRef(self.shadow);
            spirv.annotations.push(line);
        }
        self.module.set_binding(self.shadow, binding);
    }

    fn type_of(&self, id: u32) -> u32 {
        self.definitions.get(&id).and_then(|line| line.result_type).unwrap_or(0)
    }

    fn null(&mut self, ty: u32) -> Operand {
        let id = *self.nulls.entry(ty).or_insert_with(|| {
            let id = self.module.fresh_id();
            self.module.spirv.types_global_values.push(Instruction::new(
                Op::ConstantNull,
                Some(ty),
                Some(id),
                Vec::new(),
            ));
            id
        });
        Operand::IdRef(id)
    }

    /// Repeats the steps that lead from the variable to `id`, starting from the shadow.
    fn retrace(&mut self, id: u32, code: &mut Vec<Instruction>) -> Operand {
        let mut step = match self.definitions.get(&id) {
            Some(line) if is_chain(line.class.opcode) || line.class.opcode == Op::Load => line.clone(),
            // An image handed to a function by value.
            Some(line)
                if line.class.opcode == Op::FunctionParameter
                    && line.result_type != Some(self.type_of(self.variable)) =>
            {
                Instruction::new(Op::Load, line.result_type, None, vec![Operand::IdRef(self.variable)])
            }
            _ => return Operand::IdRef(self.shadow),
        };
        step.operands[0] = self.retrace(id_at(&step, 0), code);
        let copy = self.module.fresh_id();
        code.push(Instruction { result_id: Some(copy), ..step });
        Operand::IdRef(copy)
    }

    fn mirror(&mut self, line: &Instruction, code: &mut Vec<Instruction>) {
        let place = self.retrace(id_at(line, 0), code);
        let pointee = self.definitions.get(&self.type_of(id_at(line, 0))).map_or(0, |pointer| id_at(pointer, 1));
        let (op, operands) = match line.class.opcode {
            Op::ImageWrite => {
                let mut operands = line.operands.clone();
                operands[0] = place;
                operands[2] = self.null(self.type_of(id_at(line, 2)));
                (Op::ImageWrite, operands)
            }
            Op::CooperativeMatrixStoreKHR => {
                let mut operands = line.operands.clone();
                operands[0] = place;
                operands[1] = self.null(self.type_of(id_at(line, 1)));
                (Op::CooperativeMatrixStoreKHR, operands)
            }
            Op::Store | Op::CopyMemory => (Op::Store, vec![place, self.null(pointee)]),
            _ => {
                let relaxed =
                    Operand::IdMemorySemantics(self.null(self.type_of(id_at(line, 2))).id_ref_any().unwrap_or(0));
                (Op::AtomicStore, vec![place, line.operands[1].clone(), relaxed, self.null(pointee)])
            }
        };
        code.push(Instruction::new(op, None, None, operands));
    }
}
