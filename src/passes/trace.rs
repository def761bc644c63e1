//! The pass of `trace`: ray tracing shaders.

use std::sync::Arc;

use super::call::PassCall;
use super::context::LoadContext;
use super::interface::{BuildContext, Code, Coverage, LoadedPass, Recorder};
use super::program::{self, Program, launch, stages};
use crate::diagnostic::Result;
use crate::gpu::Commands;
use crate::graph::{PassArguments, Usage};
use crate::plan::Trace;
use crate::shader::Stage;

pub struct TracePass {
    /// Its modules are the ray generation, then the misses, then the closest hit.
    program: Arc<Program>,
    trace: Trace,
}

impl TracePass {
    pub fn load(context: &mut LoadContext, trace: &Trace) -> Result<Self> {
        let mut modules = vec![stages::load(context, "raygen", &trace.raygen, Stage::RayGeneration)?];
        for miss in &trace.miss {
            modules.push(stages::load(context, "miss", miss, Stage::Miss)?);
        }
        if let Some(hit) = &trace.closest_hit {
            modules.push(stages::load(context, "closest_hit", hit, Stage::ClosestHit)?);
        }
        stages::specialize(context.pass, &mut modules)?;
        let program = program::link(context, modules)?;
        launch::check_derivable(context.pass, &trace.geometry, &program, "`over`")?;
        Ok(Self { program: program::finish(context, program, ())?, trace: trace.clone() })
    }
}

impl LoadedPass for TracePass {
    fn usage(&self) -> Usage {
        Usage { partial: self.trace.partial, ..self.program.usage() }
    }

    fn signature(&self) -> u64 {
        self.program.signature
    }

    fn arguments(&self, call: &PassCall) -> Result<PassArguments> {
        launch::arguments(call, &self.trace.geometry, &self.program)
    }

    fn build(&self, context: &BuildContext) -> Result<Recorder> {
        context.gpu.check_ray_tracing()?;
        let (stages, layout) = self.program.stages_and_layout(context)?;
        let stages: Vec<&[u32]> = stages.iter().map(Vec::as_slice).collect();
        let (misses, hit) = stages[1..].split_at(self.trace.miss.len());
        let pipeline = context.gpu.ray_pipeline(stages[0], misses, hit.first().copied(), &layout)?;
        Ok(launch::recorder(self.program.clone(), pipeline, Commands::trace))
    }

    fn launch_size(&self, call: &PassCall) -> Result<u64> {
        launch::threads(call, &self.trace.geometry, &self.program)
    }

    fn code(&self) -> Option<&Code> {
        Some(&self.program.code)
    }

    fn coverage(&self) -> Option<Coverage> {
        (!self.trace.partial).then(|| self.program.coverage())
    }
}
