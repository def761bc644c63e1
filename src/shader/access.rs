//! Which variables a shader really loads from and stores to. Qualifiers such as `writeonly` are optional, so they cannot say.

use std::collections::{BTreeSet, HashMap, HashSet};

use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::Op;

use super::operands::id_at;

#[derive(Default)]
pub struct Access {
    /// For each pointer or image value, the global variables that it may come from.
    pub roots: HashMap<u32, BTreeSet<u32>>,
    pub used: HashSet<u32>,
    pub read: HashSet<u32>,
    pub written: HashSet<u32>,
}

pub fn is_chain(op: Op) -> bool {
    matches!(
        op,
        Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::CopyObject | Op::ImageTexelPointer
    )
}

/// Whether the instruction stores through its first operand.
pub fn stores(line: &Instruction) -> bool {
    let op = line.class.opcode;
    matches!(op, Op::Store | Op::ImageWrite | Op::CopyMemory | Op::CooperativeMatrixStoreKHR)
        || line.class.opname.starts_with("Atomic") && op != Op::AtomicLoad
}

pub fn analyse(spirv: &dr::Module) -> Access {
    let functions: HashMap<u32, &dr::Function> =
        spirv.functions.iter().filter_map(|f| Some((f.def_id()?, f))).collect();
    let mut reached = HashSet::new();
    let mut waiting = vec![id_at(&spirv.entry_points[0], 1)];
    let mut code = Vec::new();
    while let Some(id) = waiting.pop() {
        let Some(function) = functions.get(&id) else { continue };
        if reached.insert(id) {
            let calls = function.all_inst_iter().filter(|line| line.class.opcode == Op::FunctionCall);
            waiting.extend(calls.map(|call| id_at(call, 0)));
            code.extend(function.all_inst_iter());
        }
    }
    let of_kind = |op: Op| {
        spirv.types_global_values.iter().filter(move |line| line.class.opcode == op).filter_map(|line| line.result_id)
    };
    let images: HashSet<u32> = of_kind(Op::TypeImage).collect();
    let loads_image =
        |line: &Instruction| line.class.opcode == Op::Load && line.result_type.is_some_and(|ty| images.contains(&ty));

    let mut flows: HashMap<u32, Vec<u32>> = HashMap::new();
    for line in &code {
        let mut flow = |from: u32, to: Option<u32>| flows.entry(from).or_default().extend(to);
        match line.class.opcode {
            op if is_chain(op) || loads_image(line) => flow(id_at(line, 0), line.result_id),
            Op::FunctionCall => {
                let parameters = functions.get(&id_at(line, 0)).map_or(&[][..], |callee| &callee.parameters);
                for (parameter, at) in parameters.iter().zip(1..) {
                    flow(id_at(line, at), parameter.result_id);
                }
            }
            _ => {}
        }
    }
    let mut access = Access::default();
    for variable in of_kind(Op::Variable) {
        let mut waiting = vec![variable];
        while let Some(id) = waiting.pop() {
            if access.roots.entry(id).or_default().insert(variable) {
                waiting.extend(flows.get(&id).into_iter().flatten());
            }
        }
    }
    for line in code {
        let op = line.class.opcode;
        let leaves_contents_alone =
            is_chain(op) || loads_image(line) || matches!(op, Op::ArrayLength | Op::ImageQuerySize | Op::FunctionCall);
        for (at, operand) in line.operands.iter().enumerate() {
            let Operand::IdRef(id) = operand else { continue };
            let Some(roots) = access.roots.get(id) else { continue };
            access.used.extend(roots);
            let stored_to = at == 0 && stores(line);
            if stored_to {
                access.written.extend(roots);
            }
            let only_stores = stored_to && (op == Op::AtomicStore || !line.class.opname.starts_with("Atomic"));
            if !leaves_contents_alone && !only_stores {
                access.read.extend(roots);
            }
        }
    }
    access
}
