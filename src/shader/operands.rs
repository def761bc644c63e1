//! Reads an instruction's operands. An operand that a malformed module lacks reads as 0 or as empty text.

use rspirv::dr::{Instruction, Operand};

pub(super) fn id_at(instruction: &Instruction, at: usize) -> u32 {
    instruction.operands.get(at).and_then(Operand::id_ref_any).unwrap_or(0)
}

pub(super) fn literal_at(instruction: &Instruction, at: usize) -> u32 {
    match instruction.operands.get(at) {
        Some(Operand::LiteralBit32(value)) => *value,
        _ => 0,
    }
}

pub(super) fn text_at(instruction: &Instruction, at: usize) -> &str {
    match instruction.operands.get(at) {
        Some(Operand::LiteralString(text)) => text,
        _ => "",
    }
}
