//! The two shaders of a draw, matched to its mesh, to each other and to its targets.

use super::vertex::{self, VertexLayout};
use crate::diagnostic::{Result, choices};
use crate::passes::context::LoadContext;
use crate::passes::program::stages;
use crate::plan::interface::{Type, Varying};
use crate::plan::{Blend, Draw, Mesh, Named, Pass, Target};
use crate::shader::{Module, Stage, watch};

/// Gives the vertex and the fragment shader, and what the first reads from the mesh.
pub fn load(context: &mut LoadContext, draw: &Draw, mesh: Option<&Mesh>) -> Result<(Vec<Module>, VertexLayout)> {
    let fragment = stages::load(context, "fragment", &draw.fragment, Stage::Fragment)?;
    let mut modules = vec![vertex::load(context, draw, mesh, &fragment)?, fragment];
    stages::specialize(context.pass, &mut modules)?;
    link_varyings(context.pass, draw, &mut modules)?;
    if context.watch.is_some() {
        watch::replace_outputs(&mut modules[1]);
    } else {
        bind_outputs(context, draw, &mut modules[1])?;
    }
    let layout = vertex::bind_inputs(context.pass, draw, mesh, &mut modules[0])?;
    Ok((modules, layout))
}

/// Checks the fragment shader's outputs against the targets, and sends them there in the order of their locations.
fn bind_outputs(context: &LoadContext, draw: &Draw, fragment: &mut Module) -> Result<()> {
    let site = &context.pass.site;
    let mut outputs = fragment.interface().outputs;
    if context.pass.inputs.harness.is_some() {
        outputs.extract_if(.., |output| output.name != "pupil_result").for_each(|unused| fragment.detach(unused.id));
    }
    outputs.sort_by_key(|output| output.location);
    let count: usize = outputs.iter().map(|output| element_of(output).1).sum();
    let has_geometry = draw.mesh.is_some() || draw.vertex.is_some();
    let is_depth_only = count == 0 && has_geometry && context.plan.depth_of(draw.target()).is_some();
    if count != draw.targets.len() && !is_depth_only {
        let why = match draw.targets.len() {
            1 if count > 1 => format!(
                "the fragment shader must have one output, as in `out vec4 colour;`, not {count}; or draw to a list of targets"
            ),
            1 => format!("the fragment shader must have one output, as in `out vec4 colour;`, not {count}"),
            targets => {
                format!("the fragment shader needs an output for each of the {targets} targets, and has {count}")
            }
        };
        return Err(site.key("fragment").error(why));
    }
    let mut location = 0;
    for output in &outputs {
        let (ty, len) = element_of(output);
        for &target in &draw.targets[location..location + len] {
            check_output(context, draw, &output.name, ty, &context.plan.targets[target])?;
        }
        fragment.set_location(output.id, location as u32);
        location += len;
        if draw.opaque == Some(true) && matches!(output.ty, Type::Vector(_, 4)) && output.used {
            fragment.force_opaque(output.id);
        }
    }
    Ok(())
}

/// An array is an output for each of its elements.
fn element_of(output: &Varying) -> (&Type, usize) {
    if let Type::Array { element, len, .. } = &output.ty { (element, *len) } else { (&output.ty, 1) }
}

fn check_output(context: &LoadContext, draw: &Draw, name: &str, ty: &Type, target: &Target) -> Result<()> {
    let format = target.format.name();
    let wanted = target.format.shader_scalar();
    let refuse = |key: &str, why: String| Err(context.pass.site.key(key).error(why));
    let components = match *ty {
        Type::Scalar(scalar) if scalar == wanted => 1,
        Type::Vector(scalar, count) if scalar == wanted => count,
        _ => 0,
    };
    let needed = if draw.blend == Blend::None { target.format.channels() } else { 4 };
    if components < needed {
        let needed = if needed == 1 { Type::Scalar(wanted) } else { Type::Vector(wanted, needed) };
        let why = format!(
            "the output `{name}` is a {ty}, but drawing to the {format} target `{}` needs a {needed}",
            target.name
        );
        return refuse("fragment", why);
    }
    if draw.blend != Blend::None && wanted.is_integer() {
        return refuse("blend", format!("`blend` cannot be used on the integer format {format}"));
    }
    Ok(())
}

/// Gives each fragment input the location of the vertex output with its name.
fn link_varyings(pass: &Pass, draw: &Draw, modules: &mut [Module]) -> Result<()> {
    let outputs = modules[0].interface().outputs;
    let inputs = modules[1].interface().inputs;
    let refuse = |why: String| Err(pass.site.key("fragment").error(why));
    let is_unclaimed = |output: &Varying| inputs.iter().all(|input| input.bare_name() != output.bare_name());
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
        let by_name = outputs.iter().find(|output| output.bare_name() == input.bare_name());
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
