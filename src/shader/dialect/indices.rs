//! A browser clamps an index into an array, vector or matrix. Vulkan leaves one that is out of range undefined.

use std::collections::HashMap;

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{GlslStd450Op, Op, StorageClass};

use crate::shader::Module;
use crate::shader::index::{Index, value_types};
use crate::shader::operands::{id_at, literal_at};

/// An operand that is an index which only the running shader knows.
struct Dynamic {
    operand: usize,
    /// The id of its type.
    ty: u32,
    is_signed: bool,
    last: u32,
}

/// The number of elements of the type that `line` defines, where that is fixed.
fn length(line: &Instruction, index: &Index) -> Option<u32> {
    match line.class.opcode {
        Op::TypeVector | Op::TypeMatrix => Some(literal_at(line, 1)),
        Op::TypeArray if index.definition(id_at(line, 1))?.class.opcode == Op::Constant => {
            Some(index.constant(id_at(line, 1)))
        }
        _ => None,
    }
}

fn dynamic_indices(line: &Instruction, index: &Index, types: &HashMap<u32, u32>) -> Option<Vec<Dynamic>> {
    let type_of = |operand: usize| index.definition(*types.get(&id_at(line, operand))?);
    let (mut ty, operands) = match line.class.opcode {
        Op::VectorExtractDynamic => (type_of(0)?, 1..2),
        Op::VectorInsertDynamic => (type_of(0)?, 2..3),
        // No browser has storage buffers, and the device guards those itself.
        Op::AccessChain if type_of(0)?.operands.first()? != &Operand::StorageClass(StorageClass::StorageBuffer) => {
            (index.definition(id_at(type_of(0)?, 1))?, 1..line.operands.len())
        }
        _ => return None,
    };
    let mut found = Vec::new();
    for operand in operands {
        let id = id_at(line, operand);
        let integer = type_of(operand)?;
        if let Some(length) =
            length(ty, index).filter(|_| index.definition(id).is_none() && literal_at(integer, 0) == 32)
        {
            found.push(Dynamic {
                operand,
                ty: integer.result_id?,
                is_signed: literal_at(integer, 1) == 1,
                last: length.max(1) - 1,
            });
        }
        let member = if ty.class.opcode == Op::TypeStruct { index.constant(id) as usize } else { 0 };
        ty = index.definition(id_at(ty, member))?;
    }
    Some(found)
}

pub fn clamp(module: &mut Module) {
    let Some(set) = module.standard_functions() else { return };
    let index = Index::new(&module.spirv);
    let types = value_types(&module.spirv);
    let of_line = |line: &Instruction| line.result_id.zip(dynamic_indices(line, &index, &types));
    let mut work: HashMap<u32, Vec<Dynamic>> = module.spirv.all_inst_iter().filter_map(of_line).collect();
    let mut constants = HashMap::new();
    let mut functions = std::mem::take(&mut module.spirv.functions);
    for block in functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for mut line in std::mem::take(&mut block.instructions) {
            for Dynamic { operand, ty, is_signed, last } in
                line.result_id.and_then(|id| work.remove(&id)).unwrap_or_default()
            {
                let [low, high] = [0, last]
                    .map(|value| *constants.entry((ty, value)).or_insert_with(|| module.add_constant(ty, value)));
                let function = if is_signed { GlslStd450Op::SClamp } else { GlslStd450Op::UClamp };
                let clamped = module.fresh_id();
                let given = std::mem::replace(&mut line.operands[operand], Operand::IdRef(clamped));
                let call = [Operand::IdRef(set), Operand::LiteralExtInstInteger(function as u32)];
                let operands = call.into_iter().chain([given, Operand::IdRef(low), Operand::IdRef(high)]).collect();
                block.instructions.push(Instruction::new(Op::ExtInst, Some(ty), Some(clamped), operands));
            }
            block.instructions.push(line);
        }
    }
    module.spirv.functions = functions;
}
