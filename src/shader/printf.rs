//! Rewrites `debugPrintfEXT` into stores to a buffer, which `plan::printout` lays out and reads.

use std::collections::HashMap;

use rspirv::dr::{Function, Instruction, Operand};
use rspirv::spirv::{BuiltIn, Decoration, ExecutionModel, Op, StorageClass};

use super::Module;
use super::assembler::{Assembler, ids, statement};
use super::early_depth::keep_depth_test_early;
use super::index::value_types;
use super::operands::{id_at, literal_at, text_at};
use crate::plan::interface::Scalar;
use crate::plan::printout::{HEADER_WORDS, Header, Message, SLOT_WORDS, THREADS};

/// Marks the functions that print. No function of GLSL can have this name.
const PRINTER: &str = "debugPrintfEXT.printer";

fn instruction_set(module: &Module) -> Option<u32> {
    module.spirv.ext_inst_imports.iter().find(|line| text_at(line, 0) == "NonSemantic.DebugPrintf")?.result_id
}

pub fn has_printf(module: &Module) -> bool {
    instruction_set(module).is_some()
}

/// The buffer gets `binding`. `None` for a stage that may not store, which is left as it is.
pub fn lower_printf(module: &mut Module, binding: u32) -> Option<Vec<Message>> {
    let set = instruction_set(module)?;
    let thread = match module.stage_model()? {
        ExecutionModel::Vertex => return None,
        ExecutionModel::Fragment => BuiltIn::FragCoord,
        ExecutionModel::GLCompute => BuiltIn::GlobalInvocationId,
        _ => BuiltIn::LaunchIdKHR,
    };
    keep_depth_test_early(module, None);
    module.spirv.ext_inst_imports.retain(|line| line.result_id != Some(set));
    let strings = module.spirv.debug_string_source.iter();
    let strings: HashMap<u32, String> =
        strings.filter_map(|line| Some((line.result_id?, text_at(line, 0).into()))).collect();
    let types = value_types(&module.spirv);
    let mut functions = std::mem::take(&mut module.spirv.functions);
    let mut printer = Printer::new(Assembler::new(module), binding, thread);
    let mut messages = Vec::new();
    let mut place = None;
    for block in functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for line in std::mem::take(&mut block.instructions) {
            if line.class.opcode == Op::Line {
                place = strings.get(&id_at(&line, 0)).map(|file| (file.clone(), literal_at(&line, 1)));
            }
            if line.class.opcode != Op::ExtInst || id_at(&line, 0) != set {
                block.instructions.push(line);
                continue;
            }
            let values = (3..line.operands.len()).map(|at| id_at(&line, at));
            let values: Vec<(u32, u32)> = values.filter_map(|value| Some((value, *types.get(&value)?))).collect();
            let format = strings.get(&id_at(&line, 2)).cloned().unwrap_or_default();
            messages.push(printer.print(format, place.clone(), &values));
            block.instructions.append(&mut printer.asm.code);
        }
    }
    let added = [printer.push, printer.begin];
    for function in added.iter().filter_map(Function::def_id) {
        module.spirv.debug_names.push(statement(Op::Name, vec![Operand::IdRef(function), PRINTER.into()]));
    }
    functions.extend(added);
    module.spirv.functions = functions;
    Some(messages)
}

/// Takes the printing out of a lowered fragment shader. Only a probed pixel prints, so a frame need not pay for it.
pub fn silence_fragments(module: &mut Module) {
    if module.stage_model() != Some(ExecutionModel::Fragment) {
        return;
    }
    let named = module.spirv.debug_names.iter().filter(|line| text_at(line, 1) == PRINTER);
    let printers: Vec<u32> = named.map(|line| id_at(line, 0)).collect();
    let prints = |line: &Instruction| line.class.opcode == Op::FunctionCall && printers.contains(&id_at(line, 0));
    for block in module.spirv.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        block.instructions.retain(|line| !prints(line));
    }
}

struct Printer<'a> {
    asm: Assembler<'a>,
    /// Takes a slot, at an invocation's first message.
    begin: Function,
    /// Appends a word to the slot, if there is room.
    push: Function,
}

impl<'a> Printer<'a> {
    fn new(mut asm: Assembler<'a>, binding: u32, thread: BuiltIn) -> Self {
        let buffer = asm.word_buffer(binding);
        let [zero, one, threads, slot_words, header_words] =
            [0, 1, THREADS, SLOT_WORDS, HEADER_WORDS].map(|value| asm.constant(value));
        // Both stay zero until the invocation has asked for a slot, and `end` stays so if it gets none.
        let [cursor, end] = [(); 2].map(|()| asm.variable(StorageClass::Private, asm.uint, Some(zero)));

        let word = asm.module.fresh_id();
        let [at, limit] = [cursor, end].map(|variable| asm.load(variable));
        let has_room = asm.emit(Op::ULessThan, asm.boolean, ids([at, limit]));
        let push = asm.conditional_function(&[word], has_room, |asm| {
            let place = asm.word(buffer, at);
            asm.store(place, word);
            let next = asm.emit(Op::IAdd, asm.uint, ids([at, one]));
            asm.store(cursor, next);
        });

        let header = |asm: &mut Assembler, field: Header| {
            let index = asm.constant(field as u32);
            asm.word(buffer, index)
        };
        let coordinates = coordinates(&mut asm, thread);
        let at = asm.load(cursor);
        let mut is_wanted = asm.emit(Op::IEqual, asm.boolean, ids([at, zero]));
        let pixel = [(Header::X, coordinates[0]), (Header::Y, coordinates[1])];
        for (field, wanted) in pixel.into_iter().filter(|_| thread == BuiltIn::FragCoord).chain([(Header::IsOpen, one)])
        {
            let field = header(&mut asm, field);
            let found = asm.load(field);
            let matches = asm.emit(Op::IEqual, asm.boolean, ids([found, wanted]));
            is_wanted = asm.emit(Op::LogicalAnd, asm.boolean, ids([is_wanted, matches]));
        }
        let begin = asm.conditional_function(&[], is_wanted, |asm| {
            let counter = header(asm, Header::Threads);
            let number = asm.atomic(Op::AtomicIAdd, counter, one);
            let has_slot = asm.emit(Op::ULessThan, asm.boolean, ids([number, threads]));
            let slot = asm.emit(Op::Select, asm.uint, ids([has_slot, number, zero]));
            let offset = asm.emit(Op::IMul, asm.uint, ids([slot, slot_words]));
            let start = asm.emit(Op::IAdd, asm.uint, ids([offset, header_words]));
            let after = asm.emit(Op::IAdd, asm.uint, ids([start, slot_words]));
            let limit = asm.emit(Op::Select, asm.uint, ids([has_slot, after, zero]));
            asm.store(cursor, start);
            asm.store(end, limit);
            for coordinate in coordinates {
                let call = asm.call(&push, &[coordinate]);
                asm.code.push(call);
            }
        });
        Self { asm, begin, push }
    }

    /// Writes the code of one call. Each of `values` comes with its type.
    fn print(&mut self, format: String, line: Option<(String, u32)>, values: &[(u32, u32)]) -> Message {
        let mut message = Message { format, arguments: Vec::new(), line };
        let mut words = Vec::new();
        for &(value, ty) in values {
            let (element, components) = components(&mut self.asm, value, ty);
            let split: Vec<_> =
                components.into_iter().filter_map(|one| to_words(&mut self.asm, one, element)).collect();
            message.arguments.extend(split.first().map(|(scalar, _)| (*scalar, split.len())));
            words.extend(split.into_iter().flat_map(|(_, words)| words));
        }
        let mut calls = vec![self.asm.call(&self.begin, &[])];
        for word in [self.asm.constant(message.id())].into_iter().chain(words) {
            calls.push(self.asm.call(&self.push, &[word]));
        }
        self.asm.code.extend(calls);
        message
    }
}

fn definition(asm: &Assembler, id: u32) -> Option<Instruction> {
    asm.module.spirv.types_global_values.iter().find(|line| line.result_id == Some(id)).cloned()
}

/// The components of a vector or the columns' of a matrix, or any other value alone; with their type.
fn components(asm: &mut Assembler, value: u32, ty: u32) -> (u32, Vec<u32>) {
    let is_composite = |line: &Instruction| matches!(line.class.opcode, Op::TypeVector | Op::TypeMatrix);
    let Some(composite) = definition(asm, ty).filter(is_composite) else { return (ty, vec![value]) };
    let mut all = (ty, Vec::new());
    for at in 0..literal_at(&composite, 1) {
        let part = asm.emit(
            Op::CompositeExtract,
            id_at(&composite, 0),
            vec![Operand::IdRef(value), Operand::LiteralBit32(at)],
        );
        let (element, own) = components(asm, part, id_at(&composite, 0));
        all.0 = element;
        all.1.extend(own);
    }
    all
}

/// A scalar as one or two words, with the type that those hold. `None` for what is no number.
fn to_words(asm: &mut Assembler, value: u32, ty: u32) -> Option<(Scalar, Vec<u32>)> {
    let line = definition(asm, ty)?;
    let uint = asm.uint;
    let is_signed = literal_at(&line, 1) == 1;
    let (scalar, word) = match (line.class.opcode, literal_at(&line, 0)) {
        (Op::TypeBool, _) => {
            let [zero, one] = [0, 1].map(|value| asm.constant(value));
            (Scalar::U32, asm.emit(Op::Select, uint, ids([value, one, zero])))
        }
        (op @ (Op::TypeFloat | Op::TypeInt), 64) => {
            let pair = asm.vector(uint, 2);
            let both = asm.emit(Op::Bitcast, pair, ids([value]));
            let scalar = if op == Op::TypeFloat { Scalar::F64 } else { Scalar::Int(8, is_signed) };
            return Some((scalar, components(asm, both, pair).1));
        }
        (Op::TypeFloat, bits) => {
            let float = asm.float();
            let widened = if bits == 32 { value } else { asm.emit(Op::FConvert, float, ids([value])) };
            (Scalar::F32, asm.emit(Op::Bitcast, uint, ids([widened])))
        }
        (Op::TypeInt, 32) if is_signed => (Scalar::I32, asm.emit(Op::Bitcast, uint, ids([value]))),
        (Op::TypeInt, 32) => (Scalar::U32, value),
        (Op::TypeInt, _) if is_signed => (Scalar::I32, asm.emit(Op::SConvert, uint, ids([value]))),
        (Op::TypeInt, _) => (Scalar::U32, asm.emit(Op::UConvert, uint, ids([value]))),
        _ => return None,
    };
    Some((scalar, vec![word]))
}

/// The invocation's pixel or thread, as three words.
fn coordinates(asm: &mut Assembler, built_in: BuiltIn) -> [u32; 3] {
    let is_pixel = built_in == BuiltIn::FragCoord;
    let (variable, ty) = input(asm, built_in);
    let loaded = asm.emit(Op::Load, ty, ids([variable]));
    let (element, parts) = components(asm, loaded, ty);
    [0, 1, 2].map(|axis| match (is_pixel, axis) {
        (true, 2) => asm.constant(0),
        (true, _) => asm.emit(Op::ConvertFToU, asm.uint, ids([parts[axis]])),
        _ => to_words(asm, parts[axis], element).map_or(0, |(_, words)| words[0]),
    })
}

/// The variable of a built-in input, which is added if the module lacks it, and its type.
fn input(asm: &mut Assembler, built_in: BuiltIn) -> (u32, u32) {
    let marks = [Operand::Decoration(Decoration::BuiltIn), Operand::BuiltIn(built_in)];
    let known = asm.module.spirv.annotations.iter().find(|line| line.operands[1..] == marks).map(|line| id_at(line, 0));
    let pointer = known.and_then(|variable| definition(asm, definition(asm, variable)?.result_type?));
    if let Some((variable, pointer)) = known.zip(pointer) {
        asm.list_in_entry_point(variable, StorageClass::Input);
        return (variable, id_at(&pointer, 1));
    }
    let (scalar, count) = if built_in == BuiltIn::FragCoord { (asm.float(), 4) } else { (asm.uint, 3) };
    let ty = asm.vector(scalar, count);
    let variable = asm.variable(StorageClass::Input, ty, None);
    asm.module.spirv.annotations.push(statement(Op::Decorate, [&ids([variable])[..], &marks].concat()));
    (variable, ty)
}
