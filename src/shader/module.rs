//! A SPIR-V module with one entry point, and the small edits that fit it to a pass.

use std::collections::HashSet;

use rspirv::binary::Assemble;
use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{Decoration, ExecutionMode, ExecutionModel, Op};

use super::complexity::{self, Complexity};
use super::index::Index;
use super::loops::{LoopLine, loops_to_count};
use super::needs::{Need, needs};
use super::operands::{id_at, text_at};
use super::reflect::{group_size_ids, reflect};
use super::{Compiler, Stage, access};
use crate::diagnostic::{Diagnostic, Result, bail, listed};
use crate::plan::interface::{Interface, Scalar, Type};
use crate::plan::{Value, pack};

#[derive(Clone, Debug)]
pub struct Module {
    pub(super) spirv: dr::Module,
}

impl Module {
    /// Validates and reads a `.spv` file.
    pub fn from_bytes(compiler: &Compiler, bytes: &[u8], stage: Stage, entry: Option<&str>) -> Result<Self> {
        let (words, rest) = bytes.as_chunks::<4>();
        let order = match words.first() {
            Some([0x03, 0x02, 0x23, 0x07]) if rest.is_empty() => u32::from_le_bytes,
            Some([0x07, 0x23, 0x02, 0x03]) if rest.is_empty() => u32::from_be_bytes,
            _ => bail!("this is not a whole SPIR-V module"),
        };
        let words: Vec<u32> = words.iter().copied().map(order).collect();
        compiler.validate(&words)?;
        Self::parse(&words, stage, entry)
    }

    pub(super) fn parse(words: &[u32], stage: Stage, entry: Option<&str>) -> Result<Self> {
        let mut spirv =
            dr::load_words(words).map_err(|why| Diagnostic::error(format!("cannot read the SPIR-V: {why}")))?;
        let model = Operand::ExecutionModel(match stage {
            Stage::Vertex => ExecutionModel::Vertex,
            Stage::Fragment => ExecutionModel::Fragment,
            Stage::Compute => ExecutionModel::GLCompute,
            Stage::RayGeneration => ExecutionModel::RayGenerationKHR,
            Stage::Miss => ExecutionModel::MissKHR,
            Stage::ClosestHit => ExecutionModel::ClosestHitKHR,
        });
        spirv.entry_points.retain(|point| point.operands.first() == Some(&model));
        let names: Vec<String> = spirv.entry_points.iter().map(|point| text_at(point, 2).into()).collect();
        let wanted = entry.or((names.len() == 1).then(|| names[0].as_str())).unwrap_or("main");
        let Some(chosen) = names.iter().position(|name| name == wanted) else {
            bail!("the module has no {stage:?} entry point `{wanted}`; it has {}", listed(&names))
        };
        let mut point = spirv.entry_points.swap_remove(chosen);
        point.operands[2] = "main".into();
        spirv.execution_modes.retain(|mode| id_at(mode, 0) == id_at(&point, 1));
        spirv.entry_points = vec![point];
        // The source text would make the code differ whenever a comment does.
        spirv.debug_string_source.retain(|line| line.class.opcode != Op::SourceContinued);
        spirv
            .debug_string_source
            .iter_mut()
            .filter(|line| line.class.opcode == Op::Source)
            .for_each(|line| line.operands.truncate(3));
        complexity::check_types(&spirv)?;
        Ok(Self { spirv })
    }

    pub fn words(&self) -> Vec<u32> {
        self.spirv.assemble()
    }

    /// The code alone, with no names, paths or line numbers.
    pub fn stripped_words(&self) -> Vec<u32> {
        let kept = self.spirv.all_inst_iter().filter(|line| !line.class.opcode.is_debug());
        kept.flat_map(Assemble::assemble).collect()
    }

    pub fn interface(&self) -> Interface {
        reflect(&self.spirv, &access::analyse(&self.spirv))
    }

    pub fn complexity(&self) -> Complexity {
        Complexity::of(&self.spirv)
    }

    /// The loops that `guard_loops` would count, outermost first. There are none if all are short.
    pub fn counted_loops(&self) -> Vec<LoopLine> {
        loops_to_count(&self.spirv).into_iter().map(|one| one.line).collect()
    }

    pub fn needs(&self) -> Vec<Need> {
        needs(&self.spirv)
    }

    /// The compiler's names of the files that its code comes from, where it keeps its lines.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        let strings = self.spirv.debug_string_source.iter().filter(|line| line.class.opcode == Op::String);
        strings.map(|line| text_at(line, 0))
    }

    pub fn stage_model(&self) -> Option<ExecutionModel> {
        if let Operand::ExecutionModel(model) = self.spirv.entry_points[0].operands.first()? {
            Some(*model)
        } else {
            None
        }
    }

    pub fn writes_depth(&self) -> bool {
        self.spirv
            .execution_modes
            .iter()
            .any(|mode| mode.operands.contains(&Operand::ExecutionMode(ExecutionMode::DepthReplacing)))
    }

    pub(super) fn fresh_id(&mut self) -> u32 {
        self.spirv.header.as_mut().map_or(0, |header| {
            header.bound += 1;
            header.bound - 1
        })
    }

    /// Gives the id of a new constant of the 32-bit type `ty`.
    pub(super) fn add_constant(&mut self, ty: u32, bits: u32) -> u32 {
        let id = self.fresh_id();
        let constant = Instruction::new(Op::Constant, Some(ty), Some(id), vec![Operand::LiteralBit32(bits)]);
        self.spirv.types_global_values.push(constant);
        id
    }

    /// The id under which it imports GLSL's built-in functions.
    pub(super) fn standard_functions(&self) -> Option<u32> {
        self.spirv.ext_inst_imports.iter().find(|line| text_at(line, 0) == "GLSL.std.450")?.result_id
    }

    pub(super) fn decorate(&mut self, id: u32, decoration: Decoration, value: u32) {
        let subject = [Operand::IdRef(id), Operand::Decoration(decoration)];
        self.spirv.annotations.retain(|line| line.class.opcode != Op::Decorate || !line.operands.starts_with(&subject));
        let operands = [&subject[..], &[Operand::LiteralBit32(value)]].concat();
        self.spirv.annotations.push(Instruction::new(Op::Decorate, None, None, operands));
    }

    /// Everything binds by name, so a pass numbers its resources itself, all in set 0.
    pub fn set_binding(&mut self, variable: u32, binding: u32) {
        self.decorate(variable, Decoration::DescriptorSet, 0);
        self.decorate(variable, Decoration::Binding, binding);
    }

    pub fn set_location(&mut self, variable: u32, location: u32) {
        self.decorate(variable, Decoration::Location, location);
    }

    /// Takes an unused variable out of the entry point's interface, so that nothing has to supply it.
    pub fn detach(&mut self, variable: u32) {
        self.spirv.entry_points[0].operands.retain(|operand| *operand != Operand::IdRef(variable));
    }

    /// Makes a fragment shader write 1 to the last component of its `vec4` output `variable` before it returns.
    pub fn force_opaque(&mut self, variable: u32) {
        let index = Index::new(&self.spirv);
        let pointer = index.definition(variable).and_then(|line| index.definition(line.result_type?));
        let vector = pointer.map_or(0, |pointer| id_at(pointer, 1));
        let scalar = index.definition(vector).map(|line| id_at(line, 0));
        let is_float =
            scalar.and_then(|id| index.definition(id)).is_some_and(|line| line.class.opcode == Op::TypeFloat);
        let bits = if is_float { 1_f32.to_bits() } else { 1 };
        let one = self.add_constant(scalar.unwrap_or_default(), bits);
        let entry = id_at(&self.spirv.entry_points[0], 1);
        let mut functions = std::mem::take(&mut self.spirv.functions);
        for block in
            functions.iter_mut().filter(|function| function.def_id() == Some(entry)).flat_map(|main| &mut main.blocks)
        {
            let Some(last) = block.instructions.pop_if(|last| last.class.opcode == Op::Return) else { continue };
            let loaded = self.fresh_id();
            let opaque = self.fresh_id();
            let [output, one, colour, result] = [variable, one, loaded, opaque].map(Operand::IdRef);
            block.instructions.extend([
                Instruction::new(Op::Load, Some(vector), Some(loaded), vec![output.clone()]),
                Instruction::new(
                    Op::CompositeInsert,
                    Some(vector),
                    Some(opaque),
                    vec![one, colour, Operand::LiteralBit32(3)],
                ),
                Instruction::new(Op::Store, None, None, vec![output, result]),
                last,
            ]);
        }
        self.spirv.functions = functions;
    }

    /// Moves the push block along, to make room for another stage's.
    pub fn shift_push(&mut self, bytes: u32) {
        let Some(block) = Index::new(&self.spirv).push_block() else { return };
        for line in &mut self.spirv.annotations {
            if let [Operand::IdRef(id), _, Operand::Decoration(Decoration::Offset), Operand::LiteralBit32(offset)] =
                &mut line.operands[..]
                && *id == block
            {
                *offset = offset.saturating_add(bytes);
            }
        }
    }

    /// The specialization constants that have names.
    pub fn constants(&self) -> Vec<(String, u32)> {
        let index = Index::new(&self.spirv);
        let ids = self.spirv.types_global_values.iter().filter_map(|line| line.result_id);
        let constants = ids.filter(|&id| index.decoration(id, Decoration::SpecId).is_some());
        constants.map(|id| (index.name(id).to_owned(), id)).filter(|(name, _)| !name.is_empty()).collect()
    }

    /// Writes the value into the module as the constant's default, so that reflection sees the sizes that follow from it.
    pub fn specialize(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let Some((_, id)) = self.constants().into_iter().find(|(known, _)| known == name) else { return Ok(()) };
        let scalar = Index::new(&self.spirv).type_of(id).scalar().unwrap_or(Scalar::U32);
        let mut bytes = [0; 8];
        pack(&Type::Scalar(scalar), value, &mut bytes).map_err(|why| format!("`{name}`: {why}"))?;
        self.set_constant(id, u64::from_le_bytes(bytes));
        Ok(())
    }

    fn set_constant(&mut self, id: u32, bits: u64) {
        for line in self.spirv.types_global_values.iter_mut().filter(|line| line.result_id == Some(id)) {
            match line.operands.first_mut() {
                Some(Operand::LiteralBit64(literal)) => *literal = bits,
                Some(literal) => *literal = Operand::LiteralBit32(bits as u32),
                None => {
                    let truth = if bits == 0 { Op::SpecConstantFalse } else { Op::SpecConstantTrue };
                    *line = Instruction::new(truth, line.result_type, line.result_id, Vec::new());
                }
            }
        }
    }

    /// For each axis of the group size, the specialization constant that gives it, if one does.
    pub fn block_spec_constants(&self) -> [Option<u32>; 3] {
        let index = Index::new(&self.spirv);
        let open = |id: &u32| index.decoration(*id, Decoration::SpecId).is_some();
        group_size_ids(&self.spirv).map_or([None; 3], |ids| ids.map(|id| Some(id).filter(open)))
    }

    /// Sets the axes of the group size that are specialization constants. Those in `given` keep their values.
    pub fn set_block(&mut self, block: [u32; 3], given: &HashSet<u32>) {
        let index = Index::new(&self.spirv);
        let spec_id = |id: u32| index.decoration(id, Decoration::SpecId);
        let mut edits = Vec::new();
        // A named constant can share its `SpecId` with an axis, and then the two must stay equal.
        for (axis, size) in
            self.block_spec_constants().into_iter().zip(block).filter_map(|(axis, size)| Some((axis?, size)))
        {
            let all = self.spirv.types_global_values.iter().filter_map(|line| line.result_id);
            let aliases: Vec<u32> = all.filter(|&id| spec_id(id) == spec_id(axis)).collect();
            let size = aliases.iter().find(|id| given.contains(id)).map_or(size, |&id| index.constant(id));
            edits.extend(aliases.into_iter().map(|id| (id, size)));
        }
        for (id, size) in edits {
            self.set_constant(id, size.into());
        }
    }
}
