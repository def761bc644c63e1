//! WebGL gives every variable an initial value of zero. Vulkan leaves it undefined.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, StorageClass};

use super::tokens::{Tokens, is_plain_type, is_word};
use crate::shader::Module;
use crate::shader::operands::id_at;

/// Zeroes each variable when the shader or its function starts.
pub fn at_start(module: &mut Module) {
    let own = [StorageClass::Function, StorageClass::Private].map(Operand::StorageClass);
    let mut zeros = std::collections::HashMap::new();
    let initialize = |line: &mut Instruction, zeros: &std::collections::HashMap<u32, u32>| {
        if line.class.opcode == Op::Variable && line.operands.len() == 1 {
            line.operands.extend(line.result_type.and_then(|pointer| zeros.get(&pointer)).copied().map(Operand::IdRef));
        }
    };
    for mut line in std::mem::take(&mut module.spirv.types_global_values) {
        initialize(&mut line, &zeros);
        if let (Op::TypePointer, Some(pointer)) = (line.class.opcode, line.result_id)
            && line.operands.first().is_some_and(|class| own.contains(class))
        {
            let zero = module.fresh_id();
            let constant = Instruction::new(Op::ConstantNull, Some(id_at(&line, 1)), Some(zero), Vec::new());
            module.spirv.types_global_values.push(constant);
            zeros.insert(pointer, zero);
        }
        module.spirv.types_global_values.push(line);
    }
    let blocks = module.spirv.functions.iter_mut().flat_map(|function| &mut function.blocks);
    for line in blocks.flat_map(|block| &mut block.instructions) {
        initialize(line, &zeros);
    }
}

/// Zeroes what a loop can reach twice: its variables, and `out` parameters. Each is copied from a second variable
/// that nothing writes, which works for any type.
pub fn on_each_iteration(tokens: &mut Tokens) {
    let structs: Vec<String> = tokens.find("struct").map(|index| tokens.at(index + 1).into()).collect();
    let mut index = 0;
    let mut depth = 0;
    let mut after_loop = false;
    let mut outputs = String::new();
    while index < tokens.all().end {
        let word = tokens.at(index);
        let name = tokens.skip_sizes(index + 1);
        let is_type = is_plain_type(word) || structs.iter().any(|known| known == word);
        match word {
            "struct" => index = tokens.skip(tokens.next_of(index, &["{", ";"])) - 1,
            "for" | "while" | "do" => after_loop = true,
            "{" => {
                depth += 1;
                tokens.insert(index + 1, &std::mem::take(&mut outputs));
            }
            "}" => depth -= 1,
            ";" => outputs.clear(),
            _ if !is_type || !is_word(tokens.at(name)) => {}
            _ if depth == 0 => {
                after_loop = false;
                if tokens.before(index) == "out" {
                    let ty = tokens.join(index..name);
                    let sizes = tokens.join(name + 1..tokens.skip_sizes(name + 1));
                    outputs += &format!("{ty} pupil_zero{name}{sizes}; {} = pupil_zero{name}; ", tokens.at(name));
                }
            }
            _ if after_loop && tokens.before(index) != "const" => {
                for bare in tokens.declarators(name).into_iter().filter(|variable| variable.sizes.end == variable.end) {
                    let zero = format!("pupil_zero{}", bare.name);
                    tokens.insert(bare.name, &format!(" {zero}{}, ", tokens.join(bare.sizes)));
                    tokens.insert(bare.end, &format!(" = {zero}"));
                }
            }
            _ => {}
        }
        index += 1;
    }
}
