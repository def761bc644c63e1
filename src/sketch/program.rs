//! A pass's shaders, compiled and fitted to each other and to what the script declared.

use std::mem::offset_of;

use super::Loading;
use super::bind::Feeder;
use super::stages::specialize;
use crate::diagnostic::{Place, Result, choices};
use crate::gpu::VertexInput;
use crate::plan::interface::{Interface, Member, Scalar, Type, block_bytes};
use crate::plan::launch::{self, Dimensions, Triple};
use crate::plan::{
    Blend, Dispatch, Draw, Geometry, Named, Pass, PassKind, Resource, Supplied, Topology, Trace, Vertex, fingerprint,
};
use crate::shader::{Glsl, Module, Stage};

const FULL_SCREEN: &str = include_str!("../../shaders/draw/full_screen.vert");
const STANDARD: &str = include_str!("../../shaders/draw/standard.vert");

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
    pub(super) fn program(&mut self, pass: &Pass) -> Result<Program> {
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

    fn assemble(&self, pass: &Pass, mut modules: Vec<Module>) -> Result<Program> {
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

    fn draw(&mut self, pass: &Pass, draw: &Draw) -> Result<Program> {
        let fragment = self.stage(pass, "fragment", &draw.fragment, Stage::Fragment)?;
        let vertex = match (&draw.vertex, draw.mesh) {
            (Some(path), _) => self.vertex_stage(pass, draw, path)?,
            (None, Some(_)) => {
                // A shader that has no use for alpha may take the colour as a vec3.
                let rgb = fragment
                    .interface()
                    .inputs
                    .iter()
                    .any(|input| input.name == "color" && input.ty == Type::Vector(Scalar::F32, 3));
                let text = if rgb {
                    STANDARD.replace("out vec4 color", "out vec3 color").replace("= mesh_color", "= mesh_color.rgb")
                } else {
                    STANDARD.into()
                };
                self.compile(&Glsl::built_in("standard.vert", text, Stage::Vertex))?
            }
            (None, None) => self.compile(&Glsl::built_in("full_screen.vert", FULL_SCREEN, Stage::Vertex))?,
        };
        let mut modules = vec![vertex, fragment];
        specialize(pass, &mut modules)?;
        link(pass, draw, &mut modules)?;
        self.check_output(pass, draw, &mut modules[1])?;
        let vertex_inputs = vertex_inputs(pass, draw, &mut modules[0])?;
        Ok(Program { vertex_inputs, ..self.assemble(pass, modules)? })
    }

    fn vertex_stage(&mut self, pass: &Pass, draw: &Draw, path: &std::path::Path) -> Result<Module> {
        let module = self.stage(pass, "vertex", path, Stage::Vertex)?;
        if draw.topology != Topology::Points || module.interface().writes_point_size {
            return Ok(module);
        }
        // Vulkan leaves points of no stated size undefined.
        let Some(mut glsl) = self.glsl(pass, "vertex", path, Stage::Vertex)? else {
            return Err(pass.site.key("vertex").error("to draw points, the vertex shader must write the point size"));
        };
        glsl.defines.push(("main".into(), "pupil_main".into()));
        glsl.epilogue = "#undef main\nvoid main() { pupil_main(); gl_PointSize = 1.0; }\n".into();
        self.compile(&glsl)
    }

    fn check_output(&self, pass: &Pass, draw: &Draw, fragment: &mut Module) -> Result<()> {
        let (target, outputs) = (&self.plan.targets[draw.target], fragment.interface().outputs);
        let refuse = |key: &str, why: String| Err(pass.site.key(key).error(why));
        let (format, wanted) = (target.format.name(), target.format.shader_scalar());
        let [output] = &outputs[..] else {
            return refuse(
                "fragment",
                format!("the fragment shader must have one output, as in `out vec4 colour;`, not {}", outputs.len()),
            );
        };
        let components = match output.ty {
            Type::Scalar(scalar) if scalar == wanted => 1,
            Type::Vector(scalar, count) if scalar == wanted => count,
            _ => 0,
        };
        let needed = if draw.blend == Blend::None { target.format.channels() } else { 4 };
        if components < needed {
            let needed = if needed == 1 { Type::Scalar(wanted) } else { Type::Vector(wanted, needed) };
            return refuse(
                "fragment",
                format!(
                    "the output `{}` is a {}, but drawing to the {format} target `{}` needs a {needed}",
                    output.name, output.ty, target.name
                ),
            );
        }
        if draw.blend != Blend::None && wanted.is_integer() {
            return refuse("blend", format!("`blend` cannot be used on the integer format {format}"));
        }
        fragment.set_location(output.id, 0);
        if draw.opaque == Some(true) && components == 4 && output.used {
            fragment.force_opaque(output.id);
        }
        Ok(())
    }
}

/// Gives each fragment input the location of the vertex output with its name.
fn link(pass: &Pass, draw: &Draw, modules: &mut [Module]) -> Result<()> {
    let (outputs, inputs) = (modules[0].interface().outputs, modules[1].interface().inputs);
    let bare = |name: &str| name.rsplit('.').next().unwrap_or_default().to_owned();
    for input in &inputs {
        let by_name = outputs.iter().find(|output| bare(&output.name) == bare(&input.name));
        // Two shaders of the user's own may also agree by location, as Vulkan has it.
        let unclaimed = |output: &&crate::plan::interface::Varying| {
            inputs.iter().all(|other| bare(&other.name) != bare(&output.name))
        };
        let by_location = || {
            outputs.iter().filter(unclaimed).find(|output| output.location == input.location && draw.vertex.is_some())
        };
        let name = &input.name;
        match by_name.or_else(by_location) {
            _ if !input.used => modules[1].detach(input.id),
            Some(output) if output.ty == input.ty => modules[1].set_location(input.id, output.location),
            Some(output) => {
                let message = format!(
                    "the fragment shader takes `{name}` as {}, but the vertex shader gives {}",
                    input.ty, output.ty
                );
                return Err(pass.site.key("fragment").error(message));
            }
            None => {
                let given = choices(name, outputs.iter().map(|output| &output.name));
                return Err(pass.site.key("fragment").error(format!("the vertex shader gives no `{name}`; {given}")));
            }
        }
    }
    Ok(())
}

fn vertex_inputs(pass: &Pass, draw: &Draw, vertex: &mut Module) -> Result<Vec<VertexInput>> {
    let attributes = [
        ("position", offset_of!(Vertex, position), 3),
        ("normal", offset_of!(Vertex, normal), 3),
        ("uv", offset_of!(Vertex, uv), 2),
        ("color", offset_of!(Vertex, color), 4),
    ];
    let mut bound = Vec::new();
    for input in vertex.interface().inputs {
        let refuse =
            |why: String| Err(pass.site.key("vertex").error(format!("the vertex input `{}`: {why}", input.name)));
        let name = input.name.rsplit('.').next().unwrap_or_default();
        let name = name.strip_prefix("mesh_").filter(|_| draw.vertex.is_none()).unwrap_or(name);
        match attributes.iter().find(|(known, ..)| *known == name) {
            _ if !input.used => vertex.detach(input.id),
            _ if draw.mesh.is_none() => return refuse("the pass has no `mesh` to fill it".into()),
            None => {
                return refuse(format!(
                    "a mesh has nothing of that name; {}",
                    choices(name, attributes.map(|(name, ..)| name))
                ));
            }
            Some(_) if !matches!(input.ty, Type::Vector(Scalar::F32, _)) => {
                return refuse(format!("it must be a vec2, vec3 or vec4, not {}", input.ty));
            }
            Some(&(_, offset, floats)) => {
                vertex.set_location(input.id, bound.len() as u32);
                bound.push(VertexInput { location: bound.len() as u32, offset: offset as u32, floats });
            }
        }
    }
    Ok(bound)
}
