//! A pass's shaders, compiled and fitted to each other and to what the script declared.

use super::Loading;
use super::bind::Feeder;
use super::stages::specialize;
use crate::diagnostic::{Place, Result};
use crate::gpu::VertexInput;
use crate::nn::Arithmetic;
use crate::plan::interface::{Interface, Member, block_bytes};
use crate::plan::launch::{self, Dimensions, Triple};
use crate::plan::{Dispatch, Geometry, Pass, PassKind, Resource, Supplied, Trace, fingerprint};
use crate::shader::{Module, Stage};

#[derive(Default)]
pub struct Program {
    /// Vertex and fragment; or compute; or ray generation, then the misses, then the closest hit.
    pub modules: Vec<Module>,
    /// One for each binding, in order.
    pub feeders: Vec<Feeder>,
    /// The push members of every stage.
    pub push: Vec<Member>,
    pub push_names: Vec<String>,
    pub block: Triple,
    pub vertex_inputs: Vec<VertexInput>,
    /// Where each counted loop is, by its number.
    pub loops: Vec<Option<Place>>,
    /// Whether it is more than a driver can be trusted with: heavy, not compiled here, or with loops that have no budget.
    pub is_unusual: bool,
    /// Whether a software driver may take long to compile it.
    pub is_heavy: bool,
    /// Equal for programs that compute the same from the same inputs.
    pub fingerprint: u64,
}

impl Program {
    /// Of the resources that the shaders store to, the one with the lowest set and binding.
    pub fn first_output(&self) -> Option<Resource> {
        self.outputs().next().map(|(_, resource)| resource)
    }

    /// Each resource that the shaders store to, with its binding.
    pub fn outputs(&self) -> impl Iterator<Item = (usize, Resource)> {
        let written = self.feeders.iter().enumerate().filter(|(_, feeder)| feeder.writes);
        written.filter_map(|(binding, feeder)| Some((binding, feeder.resource()?)))
    }

    pub fn push_bytes(&self) -> usize {
        block_bytes(&self.push).next_multiple_of(4)
    }
}

impl Loading<'_> {
    /// Faster fits need extensions, which an old `#version` rules out.
    pub(super) fn program_with_fits(&mut self, pass: &Pass) -> Result<Program> {
        let has_fast_fit = pass.inputs.fits.values().any(|fit| self.arithmetic.get(fit) != Some(&Arithmetic::F32));
        let error = match self.program(pass) {
            Err(error) if has_fast_fit => error,
            loaded => return loaded,
        };
        self.fits_in_f32 = true;
        let program = self.program(pass);
        self.fits_in_f32 = false;
        let why =
            format!("this shader calls its fits in f32, since the faster code did not compile: {}", error.message);
        program.inspect(|_| self.warnings.push(pass.site.key("fits").warning(why)))
    }

    fn program(&mut self, pass: &Pass) -> Result<Program> {
        let mut program = match &pass.kind {
            PassKind::Draw(draw) => self.draw(pass, draw),
            PassKind::Dispatch(dispatch) => self.dispatch(pass, dispatch),
            PassKind::Trace(trace) => self.trace(pass, trace),
            PassKind::Learn(_) | PassKind::Frozen(_) => Ok(Program::default()),
        }?;
        if matches!(pass.geometry(), Some(Geometry::Derived)) && program.first_output().is_none() {
            let fix = if matches!(pass.kind, PassKind::Trace(_)) { "`over`" } else { "`over` or `grid`" };
            return Err(pass.site.error(format!(
                "the shader stores to nothing, so there is nothing to derive a grid from; give {fix}"
            )));
        }
        let (bytes, most) = (program.push_bytes(), self.limits.push_bytes);
        if bytes > most as usize {
            let message = format!(
                "`push`: the push block takes {bytes} bytes, and the device's limit is {most}; use a uniform block"
            );
            return Err(pass.site.key("push").error(message));
        }
        // Constants can make a valid module invalid, and a driver need not survive that.
        for module in program.modules.iter().filter(|_| !pass.inputs.constants.is_empty()) {
            self.compiler.validate(&module.words()).map_err(|error| error.or_at(&pass.site.key("constants")))?;
        }
        for weight in program.modules.iter().map(Module::weight) {
            weight.check().map_err(|why| pass.site.error(format!("`{}`: {why}", pass.name)))?;
            program.is_unusual |= !weight.is_ordinary();
            program.is_heavy |= !weight.is_light();
        }
        program.is_unusual |= pass.shaders().any(|path| crate::files::extension(path) == "spv");
        self.guard_loops(pass, &mut program)?;
        let state = match &pass.kind {
            PassKind::Draw(draw) => {
                let mesh = draw.mesh.map(|mesh| self.plan.meshes[mesh].fingerprint);
                Some((mesh, draw.topology, draw.blend, draw.cull, draw.clear.map(|clear| clear.map(f32::to_bits))))
            }
            _ => None,
        };
        let code: Vec<_> = program.modules.iter().map(Module::stripped_words).collect();
        let samplers: Vec<_> = program.feeders.iter().map(Feeder::sampling).collect();
        program.fingerprint = fingerprint((code, state, samplers, pass.is_bottom_up(), &program.vertex_inputs));
        Ok(program)
    }

    pub(super) fn assemble(&self, pass: &Pass, mut modules: Vec<Module>) -> Result<Program> {
        let interfaces: Vec<Interface> = modules.iter().map(Module::interface).collect();
        let mut program = Program {
            feeders: self.feeders(pass, &mut modules, &interfaces)?,
            block: interfaces[0].block,
            ..Program::default()
        };
        for (module, interface) in modules.iter_mut().zip(interfaces) {
            // Stages share one block. One that disagrees with the others about a place moves behind them.
            let overlaps = |new: &Member, old: &Member| {
                new.offset < old.offset + old.ty.bytes() && old.offset < new.offset + new.ty.bytes()
            };
            let clashes =
                interface.push.iter().any(|new| program.push.iter().any(|old| old != new && overlaps(new, old)));
            let shift = if clashes { program.push_bytes().next_multiple_of(16) } else { 0 };
            module.shift_push(shift as u32);
            for member in interface.push.into_iter().map(|member| Member { offset: member.offset + shift, ..member }) {
                if !program.push.contains(&member) {
                    program.push.push(member);
                }
            }
            program.push_names.extend(interface.push_names);
        }
        Ok(Program { modules, ..program })
    }

    fn dispatch(&mut self, pass: &Pass, dispatch: &Dispatch) -> Result<Program> {
        let at_block = |why: String| pass.site.key("block").error(why);
        let plane = Dimensions::new(&[1, 1]).default_block(self.limits);
        dispatch.block.map_or(Ok(()), |block| launch::check_block(block, self.limits)).map_err(at_block)?;
        let module = self.compute_stage(pass, dispatch, dispatch.block.unwrap_or(plane))?;
        let mut program = self.assemble(pass, vec![module])?;
        // The default block depends on the domain, which can depend on what the shader stores to.
        if dispatch.block.is_none() && self.is_linear(pass, dispatch, &program)? {
            let line = Dimensions::new(&[1]).default_block(self.limits);
            program = self.compute_stage(pass, dispatch, line).and_then(|module| self.assemble(pass, vec![module]))?;
        }
        launch::check_block(program.block, self.limits).map_err(at_block)?;
        self.warn_of_ignored_block(pass, dispatch.block, program.block);
        let (bytes, most) = (program.modules[0].interface().shared_bytes, self.limits.shared_bytes);
        if bytes > most as usize {
            let key = if pass.inputs.constants.is_empty() { "shader" } else { "constants" };
            return Err(pass
                .site
                .key(key)
                .error(format!("`{key}`: {bytes} bytes of shared memory is past the device's limit of {most}")));
        }
        Ok(program)
    }

    /// Whether the domain or grid has one component.
    fn is_linear(&self, pass: &Pass, dispatch: &Dispatch, program: &Program) -> Result<bool> {
        let rank = |key: &str, supplied: &Supplied| {
            let (sizes, params) = (super::Sizes::new(self.plan, [1280, 720]), self.plan.params.iter());
            let params = params.map(|param| (param.name.clone(), param.default.clone())).collect();
            let size = program.first_output().map_or(sizes.window, |output| sizes.of(self.plan, output));
            let value = self.script.supply(supplied, &crate::plan::Moment { params, ..Default::default() }, size)?;
            Dimensions::parse(key, &value).map(|parsed| parsed.rank == 1).map_err(|why| pass.site.key(key).error(why))
        };
        match &dispatch.geometry {
            Geometry::Derived => Ok(matches!(program.first_output(), Some(Resource::Buffer(_)))),
            Geometry::OverResource(resource) => Ok(matches!(resource, Resource::Buffer(_))),
            Geometry::Grid(grid) => rank("grid", grid),
            Geometry::Over(over) => rank("over", over),
        }
    }

    fn trace(&mut self, pass: &Pass, trace: &Trace) -> Result<Program> {
        let mut modules = vec![self.stage(pass, "raygen", &trace.raygen, Stage::RayGeneration)?];
        for miss in &trace.miss {
            modules.push(self.stage(pass, "miss", miss, Stage::Miss)?);
        }
        if let Some(hit) = &trace.closest_hit {
            modules.push(self.stage(pass, "closest_hit", hit, Stage::ClosestHit)?);
        }
        specialize(pass, &mut modules)?;
        self.assemble(pass, modules)
    }
}
