//! Moves a fragment shader's depth test in front of it, where that does not change the picture.

use std::collections::HashSet;

use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{BuiltIn, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::Module;
use super::assembler::statement;
use super::operands::id_at;

/// Writing a flag is a side effect, so a driver would run every hidden fragment unless told to test early.
/// `flags` is the variable through which the module does that already, if it does.
pub fn keep_depth_test_early(module: &mut Module, flags: Option<u32>) {
    if is_unaffected(&module.spirv, flags) {
        let entry = Operand::IdRef(id_at(&module.spirv.entry_points[0], 1));
        let early = Operand::ExecutionMode(ExecutionMode::EarlyFragmentTests);
        module.spirv.execution_modes.push(statement(Op::ExecutionMode, vec![entry, early]));
    }
}

pub(super) fn discards(line: &Instruction) -> bool {
    matches!(line.class.opcode, Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation)
}

/// The ids of all pointers into buffers and images, which outlast an invocation.
fn outside_pointers(spirv: &dr::Module) -> HashSet<u32> {
    use StorageClass::{Image, PhysicalStorageBuffer, StorageBuffer, Uniform};
    let is_outside = |line: &&Instruction| {
        let class = line.operands.first().filter(|_| line.class.opcode == Op::TypePointer);
        matches!(class, Some(Operand::StorageClass(Image | PhysicalStorageBuffer | StorageBuffer | Uniform)))
    };
    let types: HashSet<u32> =
        spirv.types_global_values.iter().filter(is_outside).filter_map(|line| line.result_id).collect();
    let pointers = spirv.all_inst_iter().filter(|line| line.result_type.is_some_and(|ty| types.contains(&ty)));
    pointers.filter_map(|line| line.result_id).collect()
}

/// Whether an early depth test leaves the result the same.
/// A driver tests early by itself only while the shader has no store. Those to the variable `flags` do not count.
fn is_unaffected(spirv: &dr::Module, flags: Option<u32>) -> bool {
    let is_fragment =
        spirv.entry_points[0].operands.first() == Some(&Operand::ExecutionModel(ExecutionModel::Fragment));
    let mut outside = outside_pointers(spirv);
    for line in spirv.all_inst_iter().filter(|line| line.class.opcode == Op::AccessChain) {
        if let Some(pointer) = line.result_id.filter(|_| Some(id_at(line, 0)) == flags) {
            outside.remove(&pointer);
        }
    }
    let writes_outside = |line: &Instruction| match line.class.opcode {
        Op::Store | Op::CopyMemory => outside.contains(&id_at(line, 0)),
        Op::ImageWrite => true,
        _ => line.class.opname.starts_with("Atomic"),
    };
    let decides_tests = |operand: &Operand| {
        matches!(
            operand,
            Operand::BuiltIn(BuiltIn::FragDepth | BuiltIn::SampleMask | BuiltIn::FragStencilRefEXT)
                | Operand::ExecutionMode(ExecutionMode::EarlyFragmentTests)
        )
    };
    let matters =
        |line: &Instruction| discards(line) || writes_outside(line) || line.operands.iter().any(decides_tests);
    is_fragment && !spirv.all_inst_iter().any(matters)
}
