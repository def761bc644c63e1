//! The two shaders of a draw, matched to its mesh, to each other and to its target.

use std::mem::offset_of;
use std::path::Path;

use crate::diagnostic::{Result, choices};
use crate::gpu::VertexInput;
use crate::kernel::shader;
use crate::passes::context::LoadContext;
use crate::passes::program::stages;
use crate::plan::interface::{Scalar, Type, Varying};
use crate::plan::{Blend, Draw, Named, Pass, Topology, Vertex};
use crate::shader::{Glsl, Module, Stage};

/// Gives the vertex and the fragment shader, and what the first reads from the mesh.
pub fn load(context: &mut LoadContext, draw: &Draw) -> Result<(Vec<Module>, Vec<VertexInput>)> {
    let fragment = stages::load(context, "fragment", &draw.fragment, Stage::Fragment)?;
    let vertex = match (&draw.vertex, draw.mesh) {
        (Some(path), _) => own_vertex_shader(context, draw, path)?,
        (None, Some(_)) => stages::compile(context, &standard_vertex_shader(&fragment))?,
        (None, None) => stages::compile(
            context,
            &Glsl::built_in("full_screen.vert", shader!("draw/full_screen.vert"), Stage::Vertex),
        )?,
    };
    let mut modules = vec![vertex, fragment];
    stages::specialize(context.pass, &mut modules)?;
    link_varyings(context.pass, draw, &mut modules)?;
    bind_output(context, draw, &mut modules[1])?;
    let vertex_inputs = bind_vertex_inputs(context.pass, draw, &mut modules[0])?;
    Ok((modules, vertex_inputs))
}

fn standard_vertex_shader(fragment: &Module) -> Glsl<'static> {
    let mut text = shader!("draw/standard.vert").to_owned();
    // A shader that has no use for alpha may take the colour as a vec3.
    let is_rgb_color = |input: &Varying| input.name == "color" && input.ty == Type::Vector(Scalar::F32, 3);
    if fragment.interface().inputs.iter().any(is_rgb_color) {
        text = text.replace("out vec4 color", "out vec3 color").replace("= mesh_color", "= mesh_color.rgb");
    }
    Glsl::built_in("standard.vert", text, Stage::Vertex)
}

fn own_vertex_shader(context: &mut LoadContext, draw: &Draw, path: &Path) -> Result<Module> {
    let module = stages::load(context, "vertex", path, Stage::Vertex)?;
    if draw.topology != Topology::Points || module.interface().writes_point_size {
        return Ok(module);
    }
    // Vulkan leaves points of no stated size undefined.
    let Some(mut glsl) = stages::glsl(context, "vertex", path, Stage::Vertex)? else {
        return Err(context
            .pass
            .site
            .key("vertex")
            .error("to draw points, the vertex shader must write the point size"));
    };
    glsl.defines.push(("main".into(), "pupil_main".into()));
    glsl.epilogue = "#undef main\nvoid main() { pupil_main(); gl_PointSize = 1.0; }\n".into();
    stages::compile(context, &glsl)
}

/// Checks the fragment shader's one output against the target, and sends it there.
fn bind_output(context: &LoadContext, draw: &Draw, fragment: &mut Module) -> Result<()> {
    let target = &context.plan.targets[draw.target];
    let format = target.format.name();
    let wanted = target.format.shader_scalar();
    let refuse = |key: &str, why: String| Err(context.pass.site.key(key).error(why));
    let mut outputs = fragment.interface().outputs;
    if context.pass.inputs.harness.is_some() {
        outputs.extract_if(.., |output| output.name != "pupil_result").for_each(|unused| fragment.detach(unused.id));
    }
    let [output] = &outputs[..] else {
        let why = format!("the fragment shader must have one output, as in `out vec4 colour;`, not {}", outputs.len());
        return refuse("fragment", why);
    };
    let components = match output.ty {
        Type::Scalar(scalar) if scalar == wanted => 1,
        Type::Vector(scalar, count) if scalar == wanted => count,
        _ => 0,
    };
    let needed = if draw.blend == Blend::None { target.format.channels() } else { 4 };
    if components < needed {
        let needed = if needed == 1 { Type::Scalar(wanted) } else { Type::Vector(wanted, needed) };
        let why = format!(
            "the output `{}` is a {}, but drawing to the {format} target `{}` needs a {needed}",
            output.name, output.ty, target.name
        );
        return refuse("fragment", why);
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

/// Without the name of the block or struct that it is in.
fn bare_name(varying: &Varying) -> &str {
    varying.name.rsplit('.').next().unwrap_or_default()
}

/// Gives each fragment input the location of the vertex output with its name.
fn link_varyings(pass: &Pass, draw: &Draw, modules: &mut [Module]) -> Result<()> {
    let outputs = modules[0].interface().outputs;
    let inputs = modules[1].interface().inputs;
    let refuse = |why: String| Err(pass.site.key("fragment").error(why));
    let is_unclaimed = |output: &Varying| inputs.iter().all(|input| bare_name(input) != bare_name(output));
    for input in &inputs {
        if !input.used {
            modules[1].detach(input.id);
            continue;
        }
        if pass.inputs.harness.as_ref().is_some_and(|harness| harness.callee.is_some()) {
            return refuse(format!(
                "the function reads the input `{}`, but a teacher can depend only on its arguments",
                input.name
            ));
        }
        let by_name = outputs.iter().find(|output| bare_name(output) == bare_name(input));
        // Two shaders of the user's own may also agree by location, as Vulkan has it.
        let by_location = outputs.iter().find(|output| output.location == input.location && is_unclaimed(output));
        let name = &input.name;
        let Some(output) = by_name.or(by_location.filter(|_| draw.vertex.is_some())) else {
            let given = choices(name, outputs.iter().map(|output| &output.name));
            return refuse(format!("the vertex shader gives no `{name}`; {given}"));
        };
        if output.ty != input.ty {
            return refuse(format!(
                "the fragment shader takes `{name}` as {}, but the vertex shader gives {}",
                input.ty, output.ty
            ));
        }
        modules[1].set_location(input.id, output.location);
    }
    Ok(())
}

/// Gives each vertex input the attribute of a mesh with its name.
fn bind_vertex_inputs(pass: &Pass, draw: &Draw, vertex: &mut Module) -> Result<Vec<VertexInput>> {
    let attributes = [
        ("position", offset_of!(Vertex, position), 3),
        ("normal", offset_of!(Vertex, normal), 3),
        ("uv", offset_of!(Vertex, uv), 2),
        ("color", offset_of!(Vertex, color), 4),
    ];
    let mut bound = Vec::new();
    for input in vertex.interface().inputs {
        if !input.used {
            vertex.detach(input.id);
            continue;
        }
        let refuse =
            |why: String| Err(pass.site.key("vertex").error(format!("the vertex input `{}`: {why}", input.name)));
        if draw.mesh.is_none() {
            return refuse("the pass has no `mesh` to fill it".into());
        }
        // The standard shader has outputs with the plain names.
        let name = bare_name(&input);
        let name = name.strip_prefix("mesh_").filter(|_| draw.vertex.is_none()).unwrap_or(name);
        let Some(&(_, offset, floats)) = attributes.iter().find(|(known, ..)| *known == name) else {
            let known = choices(name, attributes.map(|(name, ..)| name));
            return refuse(format!("a mesh has nothing of that name; {known}"));
        };
        if !matches!(input.ty, Type::Vector(Scalar::F32, _)) {
            return refuse(format!("it must be a vec2, vec3 or vec4, not {}", input.ty));
        }
        let location = bound.len() as u32;
        vertex.set_location(input.id, location);
        bound.push(VertexInput { location, offset: offset as u32, floats });
    }
    Ok(bound)
}
