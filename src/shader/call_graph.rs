//! The order in which a module's functions call each other.

use std::collections::{HashMap, HashSet};

use rspirv::dr;
use rspirv::spirv::Op;

use super::operands::id_at;

/// The indices of the functions that the entry point reaches, each after those that it calls.
pub fn callees_first(spirv: &dr::Module) -> Vec<usize> {
    let functions = &spirv.functions;
    let index: HashMap<u32, usize> =
        functions.iter().enumerate().filter_map(|(at, function)| Some((function.def_id()?, at))).collect();
    let mut order = Vec::new();
    let mut seen = HashSet::new();
    let mut waiting = vec![(id_at(&spirv.entry_points[0], 1), false)];
    while let Some((id, returning)) = waiting.pop() {
        let Some(&at) = index.get(&id) else { continue };
        if returning {
            order.push(at);
        } else if seen.insert(id) {
            waiting.push((id, true));
            let calls = functions[at].all_inst_iter().filter(|line| line.class.opcode == Op::FunctionCall);
            waiting.extend(calls.map(|call| (id_at(call, 0), false)));
        }
    }
    order
}
