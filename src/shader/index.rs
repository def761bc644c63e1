//! Look-ups into a module's names, decorations and global definitions.

use std::collections::HashMap;

use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{Decoration, Op, StorageClass};

use super::operands::{id_at, literal_at, text_at};

/// An id, or a member of the struct with that id.
pub type Subject = (u32, Option<u32>);

pub struct Index<'a> {
    spirv: &'a dr::Module,
    definitions: HashMap<u32, &'a Instruction>,
    names: HashMap<Subject, &'a str>,
    decorations: HashMap<(Subject, Decoration), u32>,
    constants: HashMap<u32, u32>,
}

impl<'a> Index<'a> {
    pub fn new(spirv: &'a dr::Module) -> Self {
        let subject = |line: &Instruction| match line.class.opcode {
            Op::MemberName | Op::MemberDecorate => ((id_at(line, 0), Some(literal_at(line, 1))), 2),
            _ => ((id_at(line, 0), None), 1),
        };
        let decorations = spirv.annotations.iter().filter_map(|line| {
            let (subject, at) = subject(line);
            let Operand::Decoration(decoration) = line.operands.get(at)? else { return None };
            Some(((subject, *decoration), literal_at(line, at + 1)))
        });
        let mut index = Self {
            spirv,
            definitions: spirv.types_global_values.iter().filter_map(|line| Some((line.result_id?, line))).collect(),
            names: spirv.debug_names.iter().map(|line| (subject(line).0, text_at(line, subject(line).1))).collect(),
            decorations: decorations.collect(),
            constants: HashMap::new(),
        };
        for line in &spirv.types_global_values {
            if let (Some(id), Some(value)) = (line.result_id, index.evaluate(line)) {
                index.constants.insert(id, value);
            }
        }
        index
    }

    pub fn name(&self, id: u32) -> &'a str {
        self.member_name((id, None))
    }

    pub fn decoration(&self, id: u32, decoration: Decoration) -> Option<u32> {
        self.member_decoration((id, None), decoration)
    }

    pub fn member_name(&self, member: Subject) -> &'a str {
        self.names.get(&member).copied().unwrap_or_default()
    }

    pub fn member_decoration(&self, member: Subject, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&(member, decoration)).copied()
    }

    pub fn definition(&self, id: u32) -> Option<&'a Instruction> {
        self.definitions.get(&id).copied()
    }

    /// An integer constant's value, with specialization constants at their defaults.
    pub fn constant(&self, id: u32) -> u32 {
        self.constants.get(&id).copied().unwrap_or(1)
    }

    fn evaluate(&self, line: &Instruction) -> Option<u32> {
        let operation = match (line.class.opcode, line.operands.first()) {
            (Op::Constant | Op::SpecConstant, _) => return Some(literal_at(line, 0)),
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => return Some(1),
            (Op::ConstantFalse | Op::SpecConstantFalse, _) => return Some(0),
            (Op::SpecConstantOp, Some(Operand::LiteralSpecConstantOpInteger(operation))) => *operation,
            _ => return None,
        };
        let [a, b, c] = [1, 2, 3].map(|at| self.constant(id_at(line, at)));
        Some(match operation {
            Op::IAdd => a.wrapping_add(b),
            Op::ISub => a.wrapping_sub(b),
            Op::IMul => a.wrapping_mul(b),
            Op::SNegate => a.wrapping_neg(),
            Op::UDiv | Op::SDiv => a.checked_div(b)?,
            Op::UMod | Op::SMod | Op::SRem => a.checked_rem(b)?,
            Op::ShiftLeftLogical => a.checked_shl(b)?,
            Op::ShiftRightLogical | Op::ShiftRightArithmetic => a.checked_shr(b)?,
            Op::BitwiseAnd | Op::LogicalAnd => a & b,
            Op::BitwiseOr | Op::LogicalOr => a | b,
            Op::BitwiseXor => a ^ b,
            Op::Not => !a,
            Op::IEqual => (a == b).into(),
            Op::INotEqual => (a != b).into(),
            Op::ULessThan | Op::SLessThan => (a < b).into(),
            Op::UGreaterThan | Op::SGreaterThan => (a > b).into(),
            Op::ULessThanEqual | Op::SLessThanEqual => (a <= b).into(),
            Op::UGreaterThanEqual | Op::SGreaterThanEqual => (a >= b).into(),
            Op::Select if a != 0 => b,
            Op::Select => c,
            Op::CompositeExtract => {
                self.constant(id_at(self.definition(id_at(line, 1))?, literal_at(line, 2) as usize))
            }
            Op::UConvert | Op::SConvert => a,
            _ => return None,
        })
    }

    /// Each global variable's id, storage class, and the id of the type that it holds.
    pub fn variables(&self) -> impl Iterator<Item = (u32, StorageClass, u32)> {
        self.spirv.types_global_values.iter().filter_map(|line| match (line.class.opcode, line.operands.first()) {
            (Op::Variable, Some(Operand::StorageClass(class))) => {
                Some((line.result_id?, *class, id_at(self.definition(line.result_type?)?, 1)))
            }
            _ => None,
        })
    }

    pub fn push_block(&self) -> Option<u32> {
        self.variables().find(|(_, class, _)| *class == StorageClass::PushConstant).map(|(.., ty)| ty)
    }
}

/// The id of the type of every value in a module.
pub fn value_types(spirv: &dr::Module) -> HashMap<u32, u32> {
    spirv.all_inst_iter().filter_map(|line| line.result_id.zip(line.result_type)).collect()
}
