//! How much a module asks of the driver's compiler, which inlines every call and lays out every variable.

use std::collections::HashMap;

use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{Op, StorageClass};

use super::call_graph::callees_first;
use super::index::Index;
use super::operands::{id_at, literal_at};
use crate::diagnostic::{Result, bail};

/// The most members that one type may have, counting those of the structs nested in it.
const MAX_MEMBERS: u64 = 1 << 16;
const MAX_TYPE_DEPTH: u64 = 255;
/// A variable with no more scalars than a `mat4` is taken to fit in registers.
const SMALL_VARIABLE: u64 = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Complexity {
    pub instructions: u64,
    /// The scalars in those of an invocation's variables that are too large for registers.
    pub values: u64,
    pub loops: u64,
    /// The deepest nesting of branches and loops.
    pub depth: u64,
}

impl Complexity {
    /// A shader past this is refused, because a driver would take many gigabytes before it gave up.
    const LIMIT: Self = Self { instructions: 20_000_000, values: 1 << 26, loops: u64::MAX, depth: u64::MAX };
    /// Drivers can be trusted with this much.
    const ORDINARY: Self = Self { instructions: 50_000, values: 1 << 14, loops: u64::MAX, depth: 32 };
    /// Past this a software driver can compile for minutes: lavapipe 22 does so on 16 loops in a row.
    const LIGHT: Self = Self { instructions: 4000, values: 1 << 10, loops: 8, depth: 32 };

    pub fn is_ordinary(self) -> bool {
        self.is_within(Self::ORDINARY)
    }

    pub fn is_light(self) -> bool {
        self.is_within(Self::LIGHT)
    }

    fn is_within(self, most: Self) -> bool {
        let measures = |of: Self| [of.instructions, of.values, of.loops, of.depth];
        measures(self).into_iter().zip(measures(most)).all(|(own, most)| own <= most)
    }

    pub fn check(self) -> Result<(), String> {
        let Self { instructions, values, .. } = Self::LIMIT;
        if self.instructions > instructions {
            return Err(format!("with its calls inlined, the shader is past the limit of {instructions} instructions"));
        }
        if self.values > values {
            return Err(format!("the shader's arrays are past the limit of {values} values; use a buffer"));
        }
        Ok(())
    }

    pub(super) fn of(spirv: &dr::Module) -> Self {
        let values = values_by_type(spirv);
        let values_in = |line: &Instruction| match (line.class.opcode, line.operands.first()) {
            (Op::Variable, Some(Operand::StorageClass(StorageClass::Function | StorageClass::Private))) => line
                .result_type
                .and_then(|ty| values.get(&ty))
                .copied()
                .filter(|&count| count > SMALL_VARIABLE)
                .unwrap_or(0),
            _ => 0,
        };
        let mut by_function = HashMap::<u32, Self>::new();
        let mut entry = Self::default();
        for function in callees_first(spirv).into_iter().map(|at| &spirv.functions[at]) {
            let mut total = Self::default();
            // The merge blocks of the branches and loops that enclose the current instruction.
            let mut open = Vec::new();
            for line in function.all_inst_iter().filter(|line| !line.class.opcode.is_debug()) {
                let mut callee = Self::default();
                match line.class.opcode {
                    Op::Label => open.retain(|&merge| Some(merge) != line.result_id),
                    Op::SelectionMerge | Op::LoopMerge => open.push(id_at(line, 0)),
                    Op::FunctionCall => callee = by_function.get(&id_at(line, 0)).copied().unwrap_or_default(),
                    _ => {}
                }
                let is_loop = line.class.opcode == Op::LoopMerge;
                total = Self {
                    instructions: total.instructions.saturating_add(callee.instructions).saturating_add(1),
                    values: total.values.saturating_add(callee.values).saturating_add(values_in(line)),
                    loops: total.loops.saturating_add(callee.loops).saturating_add(is_loop.into()),
                    depth: total.depth.max(callee.depth + open.len() as u64),
                };
            }
            by_function.extend(function.def_id().map(|id| (id, total)));
            entry = total;
        }
        let globals = spirv.types_global_values.iter().map(values_in);
        Self { values: globals.fold(entry.values, u64::saturating_add), ..entry }
    }
}

/// The scalars in each type; for a pointer, in what it points to. A type is declared after its parts.
fn values_by_type(spirv: &dr::Module) -> HashMap<u32, u64> {
    let index = Index::new(spirv);
    let mut values = HashMap::new();
    for line in &spirv.types_global_values {
        let part = |at: usize| values.get(&id_at(line, at)).copied().unwrap_or(1_u64);
        let count = match line.class.opcode {
            Op::TypeVector | Op::TypeMatrix => part(0).saturating_mul(literal_at(line, 1).into()),
            Op::TypeArray => part(0).saturating_mul(index.constant(id_at(line, 1)).into()),
            Op::TypeStruct => (0..line.operands.len()).map(part).fold(0, u64::saturating_add),
            Op::TypePointer => part(1),
            _ => continue,
        };
        values.extend(line.result_id.map(|id| (id, count)));
    }
    values
}

/// Refuses types too large to expand. Forty short structs that each hold two of the one before have 2⁴⁰ members.
pub(super) fn check_types(spirv: &dr::Module) -> Result<()> {
    let mut shapes = HashMap::<u32, (u64, u64)>::new();
    for line in &spirv.types_global_values {
        if !matches!(line.class.opcode, Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray) {
            continue;
        }
        let parts = (0..line.operands.len()).map(|at| shapes.get(&id_at(line, at)).copied().unwrap_or((1, 0)));
        let (members, depth) = parts.fold((0, 0), |(sum, most), (members, depth)| (sum + members, most.max(depth + 1)));
        if members > MAX_MEMBERS || depth > MAX_TYPE_DEPTH {
            bail!("a type is past the limit of {MAX_MEMBERS} members in all, nested {MAX_TYPE_DEPTH} deep");
        }
        shapes.extend(line.result_id.map(|id| (id, (members.max(1), depth))));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::shader::{Compiler, Glsl, Stage};

    #[test]
    fn calls_count_as_often_as_they_are_inlined() {
        let complexity = |calls: &str| {
            let text = format!(
                "buffer B {{ float x; }}; float far[17];
                void f() {{ vec4 near[10]; if (x > 0.) {{ if (x > 1.) x = near[1].x + far[2]; }} if (x > 2.) x = 0.; }}
                void g() {{ f(); f(); }} void main() {{ {calls} }}"
            );
            Glsl::built_in("k", text, Stage::Compute).compile(&Compiler::start()).unwrap().0.complexity()
        };
        let once = complexity("f();");
        let six_times = complexity("g(); g(); while (x > 0.) g();");
        assert_eq!([(once.values, once.depth), (six_times.values, six_times.depth)], [(57, 2), (257, 3)]);
        assert_eq!((once.loops, six_times.loops), (0, 1));
        assert!((5..7).contains(&(six_times.instructions / once.instructions)));
    }
}
