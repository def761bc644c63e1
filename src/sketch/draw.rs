//! The two shaders of a draw, fitted to its mesh, to each other and to its target.

use std::mem::offset_of;

use super::stages::specialize;
use super::{Loading, Program};
use crate::diagnostic::{Result, choices};
use crate::gpu::VertexInput;
use crate::plan::interface::{Scalar, Type};
use crate::plan::{Blend, Draw, Named, Pass, Topology, Vertex};
use crate::shader::{Glsl, Module, Stage};

const FULL_SCREEN: &str = include_str!("../../shaders/draw/full_screen.vert");
const STANDARD: &str = include_str!("../../shaders/draw/standard.vert");

impl Loading<'_> {
    pub(super) fn draw(&mut self, pass: &Pass, draw: &Draw) -> Result<Program> {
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
