//! The pass of `dispatch`: a compute shader.

use std::collections::HashSet;
use std::sync::Arc;

use super::call::PassCall;
use super::context::LoadContext;
use super::interface::{BuildContext, Code, Coverage, LoadedPass, Recorder};
use super::program::{self, Program, launch, stages};
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::{PassArguments, Usage};
use crate::plan::Dispatch;
use crate::plan::launch::{Dimensions, Triple, check_block, show};
use crate::shader::{Module, Stage};

pub struct DispatchPass {
    program: Arc<Program>,
    dispatch: Dispatch,
}

impl DispatchPass {
    pub fn load(context: &mut LoadContext, dispatch: &Dispatch) -> Result<Self> {
        let site = &context.pass.site;
        let limits = context.target.limits;
        let check = |block: Triple| check_block(block, &limits).map_err(|why| site.key("block").error(why));
        dispatch.block.map(check).transpose()?;
        let plane = Dimensions::new(&[1, 1]).default_block(&limits);
        let mut program = compile(context, dispatch, dispatch.block.unwrap_or(plane))?;
        // The default block depends on the domain, which can depend on what the shader stores to.
        if dispatch.block.is_none() && launch::is_linear(context, &dispatch.geometry, program.first_output())? {
            program = compile(context, dispatch, Dimensions::new(&[1]).default_block(&limits))?;
        }
        check(program.block)?;
        if let Some(asked) = dispatch.block.filter(|&asked| asked != program.block) {
            let why =
                format!("`block` is {}, but the shader's own group size {} wins", show(asked), show(program.block));
            context.warn(site.key("block").warning(why));
        }
        check_shared_memory(context, &program)?;
        launch::check_derivable(context.pass, &dispatch.geometry, &program, "`over` or `grid`")?;
        Ok(Self { program: program::finish(context, program, ())?, dispatch: dispatch.clone() })
    }
}

/// Where the shader leaves its group size open, it gets `block`.
fn compile(context: &mut LoadContext, dispatch: &Dispatch, block: Triple) -> Result<Program> {
    let mut module = compile_module(context, dispatch, block)?;
    stages::specialize(context.pass, std::slice::from_mut(&mut module))?;
    let constants = module.constants().into_iter();
    let given: HashSet<u32> =
        constants.filter(|(name, _)| context.pass.inputs.constants.contains_key(name)).map(|(_, id)| id).collect();
    module.set_block(block, &given);
    program::link(context, vec![module])
}

fn compile_module(context: &mut LoadContext, dispatch: &Dispatch, [x, y, z]: Triple) -> Result<Module> {
    let Some(mut glsl) = stages::glsl(context, "shader", &dispatch.shader, Stage::Compute)? else {
        return stages::load_other_language(
            context,
            "shader",
            &dispatch.shader,
            Stage::Compute,
            dispatch.entry.as_deref(),
        );
    };
    if let Some(entry) = dispatch.entry.as_ref().filter(|entry| *entry != "main") {
        glsl.defines.push(("main".into(), "pupil_other_main".into()));
        glsl.epilogue = format!("#undef main\nvoid main() {{ {entry}(); }}\n");
    }
    // In SPIR-V a missing size looks like a size of 1, so the source is asked.
    if !glsl.preprocess(context.compiler)?.contains("local_size_") {
        glsl.preamble += &format!("layout(local_size_x = {x}, local_size_y = {y}, local_size_z = {z}) in;\n");
    }
    stages::compile(context, &glsl)
}

fn check_shared_memory(context: &LoadContext, program: &Program) -> Result<()> {
    let bytes = program.modules[0].interface().shared_bytes;
    let most = context.target.limits.shared_bytes;
    if bytes <= most as usize {
        return Ok(());
    }
    let key = if context.pass.inputs.constants.is_empty() { "shader" } else { "constants" };
    let why = format!("`{key}`: {bytes} bytes of shared memory is past the device's limit of {most}");
    Err(context.pass.site.key(key).error(why))
}

impl LoadedPass for DispatchPass {
    fn usage(&self) -> Usage {
        Usage { partial: self.dispatch.partial, ..self.program.usage() }
    }

    fn signature(&self) -> u64 {
        self.program.signature
    }

    fn arguments(&self, call: &PassCall) -> Result<PassArguments> {
        launch::arguments(call, &self.dispatch.geometry, &self.program)
    }

    fn build(&self, context: &BuildContext) -> Result<Recorder> {
        let (stages, layout) = self.program.stages_and_layout(context)?;
        let pipeline = context.gpu.compute_pipeline(&stages[0], &layout)?;
        Ok(launch::recorder(self.program.clone(), pipeline, |commands, bindings, push, groups| {
            commands.dispatch(bindings, push, groups);
            Ok(())
        }))
    }

    fn warning(&self, call: &PassCall, arguments: &PassArguments) -> Option<Diagnostic> {
        launch::warning(
            call,
            &self.dispatch.geometry,
            self.program.first_output()?,
            self.program.block,
            arguments.counts,
        )
    }

    fn launch_size(&self, call: &PassCall) -> Result<u64> {
        launch::threads(call, &self.dispatch.geometry, &self.program)
    }

    fn code(&self) -> Option<&Code> {
        Some(&self.program.code)
    }

    fn coverage(&self) -> Option<Coverage> {
        (!self.dispatch.partial).then(|| self.program.coverage())
    }
}
