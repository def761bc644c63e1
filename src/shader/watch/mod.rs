//! Makes a shader give the value that an expression has at one of its lines.
//!
//! Calls of `pupil_watch` go into the source before it is preprocessed, so the expression may use the file's macros and
//! means what it would in the file's dialect.

mod taps;

use rspirv::dr::Operand;
use rspirv::spirv::{Op, StorageClass};

use super::assembler::{Assembler, ids};
use super::index::Index;
use super::operands::{id_at, text_at};
use super::{Module, Stage};
use crate::plan::Watched;
use crate::plan::interface::Scalar;

pub use taps::{Tap, taps_at, with_taps};

/// The output of a draw, or the image of a launch, that takes the value.
pub const OUTPUT: &str = "pupil_watched";

const DRAW: &str = include_str!("../../../shaders/watch/draw.glsl");
const LAUNCH: &str = include_str!("../../../shaders/watch/launch.glsl");

/// What the pixels of a watch are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    FullScreen,
    /// Those of a draw with vertices of its own.
    Geometry,
    /// The threads of a launch.
    Threads,
    /// The same for a launch over a buffer, in rows.
    InRows,
}

fn all_types() -> impl Iterator<Item = Watched> {
    let scalars = [Scalar::F32, Scalar::I32, Scalar::U32, Scalar::Bool].into_iter();
    scalars.flat_map(|scalar| (1..=4).map(move |components| Watched { scalar, components }))
}

/// The name of an overload's parameter, by which the compiled code tells which overload is called.
fn parameter(ty: Watched) -> String {
    format!("pupil_as_{}", ty.name())
}

/// Defines `pupil_watch` for a stage.
pub fn preamble(stage: Stage, layout: Layout) -> String {
    let mut code = format!("#define pupil_{layout:?}\n");
    code += &match stage {
        // It may include the watched file too.
        Stage::Vertex => return "#define pupil_watch(value) 0\n".into(),
        Stage::Fragment => DRAW.into(),
        Stage::Compute => LAUNCH.replace("THREAD", "gl_GlobalInvocationID"),
        _ => format!("#extension GL_EXT_ray_tracing : require\n{}", LAUNCH.replace("THREAD", "gl_LaunchIDEXT")),
    };
    for ty in all_types() {
        let name = parameter(ty);
        let precision = if ty.scalar == Scalar::Bool { "" } else { "highp" };
        let bits = if ty.scalar == Scalar::F32 { format!("floatBitsToUint({name})") } else { name.clone() };
        let padding = ", 0u".repeat(4 - ty.components);
        code +=
            &format!("void pupil_watch({precision} {} {name}) {{ pupil_keep(uvec4({bits}{padding})); }}\n", ty.name());
    }
    code
}

/// The compiler leaves out the functions that `main` does not reach.
pub fn types_in(module: &Module) -> Vec<Watched> {
    let has = |name: String| module.spirv.debug_names.iter().any(|line| text_at(line, 1) == name);
    all_types().filter(|&ty| has(parameter(ty))).collect()
}

/// Gives a fragment shader one output, which starts as unreached and takes what is kept. Its own become plain variables.
pub fn replace_outputs(module: &mut Module) {
    let own = module.interface().outputs.iter().map(|output| output.id).collect();
    make_private(module, own);
    let mut asm = Assembler::new(module);
    let word = asm.constant(Watched::UNREACHED);
    let ty = asm.vector(asm.uint, 4);
    let unreached = asm.global(Op::ConstantComposite, Some(ty), ids([word; 4]));
    let output = asm.variable(StorageClass::Output, ty, None);
    asm.store(output, unreached);
    let start = asm.code;
    module.set_location(output, 0);
    let id_of = |name: &str| {
        let mut names = module.spirv.debug_names.iter();
        names.find(|line| text_at(line, 1).split('(').next() == Some(name)).map(|line| id_at(line, 0))
    };
    let [keep, stand_in] = ["pupil_keep", OUTPUT].map(id_of);
    let keeping = module.spirv.functions.iter_mut().filter(|function| function.def_id() == keep);
    for line in keeping.flat_map(|function| function.all_inst_iter_mut()) {
        if line.class.opcode == Op::Store && Some(id_at(line, 0)) == stand_in {
            line.operands[0] = Operand::IdRef(output);
        }
    }
    let entry = id_at(&module.spirv.entry_points[0], 1);
    let main = module.spirv.functions.iter_mut().find(|function| function.def_id() == Some(entry));
    if let Some(first) = main.and_then(|main| main.blocks.first_mut()) {
        let at =
            first.instructions.iter().rposition(|line| line.class.opcode == Op::Variable).map_or(0, |last| last + 1);
        first.instructions.splice(at..at, start);
    }
}

fn make_private(module: &mut Module, mut pointers: Vec<u32>) {
    module.spirv.annotations.retain(|line| !pointers.contains(&id_at(line, 0)));
    let is_moved = |line: &mut rspirv::dr::Instruction| line.result_id.is_some_and(|id| pointers.contains(&id));
    // They go to the end, behind the types that they need.
    let variables: Vec<_> = module.spirv.types_global_values.extract_if(.., is_moved).collect();
    let mut functions = std::mem::take(&mut module.spirv.functions);
    let mut asm = Assembler::new(module);
    let private = |asm: &mut Assembler, pointer: Option<u32>| {
        let pointee = id_at(Index::new(&asm.module.spirv).definition(pointer?)?, 1);
        Some(asm.pointer(StorageClass::Private, pointee))
    };
    for mut variable in variables {
        variable.result_type = private(&mut asm, variable.result_type);
        variable.operands[0] = Operand::StorageClass(StorageClass::Private);
        asm.module.spirv.types_global_values.push(variable);
    }
    for line in functions.iter_mut().flat_map(|function| function.all_inst_iter_mut()) {
        if line.class.opcode == Op::AccessChain && pointers.contains(&id_at(line, 0)) {
            line.result_type = private(&mut asm, line.result_type);
            pointers.extend(line.result_id);
        }
    }
    module.spirv.functions = functions;
}
