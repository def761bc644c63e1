//! The vertex shader of a draw: the user's or Pupil's own, and the attributes that it reads from the mesh.

use std::mem::offset_of;
use std::path::Path;

use super::topologies;
use crate::diagnostic::{Result, choices};
use crate::gpu::VertexInput;
use crate::kernel::shader;
use crate::passes::context::LoadContext;
use crate::passes::program::stages;
use crate::plan::interface::{Scalar, SlotKind, Type, Varying};
use crate::plan::{Draw, Mesh, Pass, Topology, Vertex, extra_name};
use crate::shader::{Glsl, Module, Stage, adapt_webgl_vertex};

/// Each has its offset and its number of floats.
const ATTRIBUTES: [(&str, usize, u32); 4] = [
    ("position", offset_of!(Vertex, position), 3),
    ("normal", offset_of!(Vertex, normal), 3),
    ("uv", offset_of!(Vertex, uv), 2),
    ("color", offset_of!(Vertex, color), 4),
];
/// What every device allows.
const MOST_INPUTS: usize = 16;

/// The outputs of `standard.vert`.
const STANDARD_OUTPUTS: [&str; 4] = ["world_position", "normal", "uv", "color"];
/// glslViewer's names for them, with their values. Its v runs upwards.
const VIEWER_OUTPUTS: [(&str, &str); 4] = [
    ("v_position", "vec4(world_position, 1.0)"),
    ("v_normal", "vec4(normal, 0.0)"),
    ("v_texcoord", "vec4(uv.x, 1.0 - uv.y, 0.0, 1.0)"),
    ("v_color", "mesh_color"),
];

#[derive(Default, Hash)]
pub struct VertexLayout {
    pub inputs: Vec<VertexInput>,
    /// The mesh's extra attributes that follow each vertex.
    pub extras: Vec<String>,
    /// Whether the shader takes the pass's `transform`.
    pub follows_transform: bool,
}

pub fn load(context: &mut LoadContext, draw: &Draw, mesh: Option<&Mesh>, fragment: &Module) -> Result<Module> {
    match (&draw.vertex, mesh) {
        (Some(path), _) => own(context, draw, path, topologies(draw, mesh).contains(&Topology::Points)),
        (None, Some(mesh)) => stages::compile(context, &standard(mesh, fragment)),
        (None, None) => stages::compile(
            context,
            &Glsl::built_in("full_screen.vert", shader!("draw/full_screen.vert"), Stage::Vertex),
        ),
    }
}

fn is_floats(ty: &Type) -> bool {
    matches!(ty, Type::Scalar(Scalar::F32) | Type::Vector(Scalar::F32, _))
}

/// It also hands on those of the mesh's extra attributes that the fragment shader takes.
fn standard(mesh: &Mesh, fragment: &Module) -> Glsl<'static> {
    let inputs = fragment.interface().inputs;
    let mut text = shader!("draw/standard.vert").to_owned();
    // A shader that has no use for alpha may take the colour as a vec3.
    let is_rgb_color = |input: &Varying| input.name == "color" && input.ty == Type::Vector(Scalar::F32, 3);
    if inputs.iter().any(is_rgb_color) {
        text = text.replace("out vec4 color", "out vec3 color").replace("= mesh_color", "= mesh_color.rgb");
    }
    let mut declarations = String::new();
    let mut statements = String::new();
    let is_further =
        |input: &&Varying| input.used && is_floats(&input.ty) && !STANDARD_OUTPUTS.contains(&input.bare_name());
    for (input, location) in inputs.iter().filter(is_further).zip(ATTRIBUTES.len()..MOST_INPUTS) {
        let name = input.bare_name();
        let value = match VIEWER_OUTPUTS.iter().find(|(known, _)| *known == name) {
            Some((_, value)) => (*value).to_owned(),
            None if mesh.extra_names().contains(&extra_name(name)) => {
                declarations += &format!("layout(location = {location}) in vec4 extra_{};\n", extra_name(name));
                let value = format!("extra_{}", extra_name(name));
                if value == "extra_tangent" { format!("pupil_world_tangent({value})") } else { value }
            }
            None => continue,
        };
        declarations += &format!("layout(location = {location}) out {} {name};\n", input.ty);
        statements += &format!("{name} = {}({value}); ", input.ty);
    }
    let mut glsl = Glsl::built_in("standard.vert", text + declarations.as_str(), Stage::Vertex);
    if !statements.is_empty() {
        glsl.after_main(&statements);
    }
    glsl
}

fn own(context: &mut LoadContext, draw: &Draw, path: &Path, draws_points: bool) -> Result<Module> {
    let mut glsl = stages::glsl(context, "vertex", path, Stage::Vertex)?;
    if let Some(glsl) = glsl.as_mut().filter(|_| draw.has_webgl_vertex) {
        adapt_webgl_vertex(glsl);
        return stages::compile(context, glsl);
    }
    let module = stages::load(context, "vertex", path, Stage::Vertex)?;
    if !draws_points || module.interface().writes_point_size {
        return Ok(module);
    }
    // Vulkan leaves points of no stated size undefined.
    let Some(mut glsl) = glsl else {
        return Err(context
            .pass
            .site
            .key("vertex")
            .error("to draw points, the vertex shader must write the point size"));
    };
    glsl.after_main("gl_PointSize = 1.0;");
    stages::compile(context, &glsl)
}

/// Gives each vertex input the attribute of the mesh with its name.
pub fn bind_inputs(pass: &Pass, draw: &Draw, mesh: Option<&Mesh>, vertex: &mut Module) -> Result<VertexLayout> {
    let interface = vertex.interface();
    let blocks = interface
        .slots
        .iter()
        .filter_map(|slot| if let SlotKind::Uniform(members) = &slot.kind { Some(members) } else { None });
    let mut members = blocks.flatten().chain(&interface.push);
    let follows_transform = members.any(|member| ["model", "pupil_model"].contains(&member.name.as_str()));
    let mut layout = VertexLayout { follows_transform, ..VertexLayout::default() };
    for input in &interface.inputs {
        if !input.used {
            vertex.detach(input.id);
            continue;
        }
        let refuse =
            |why: String| Err(pass.site.key("vertex").error(format!("the vertex input `{}`: {why}", input.name)));
        let Some(mesh) = mesh else { return refuse("the pass has no `mesh` to fill it".into()) };
        // The standard shader has outputs with the plain names, so its inputs have prefixes.
        let name = input.bare_name();
        let unprefixed = |prefix: &str| name.strip_prefix(prefix).filter(|_| draw.vertex.is_none()).unwrap_or(name);
        let extra = extra_name(unprefixed("extra_"));
        let (offset, floats) = match ATTRIBUTES.iter().find(|(known, ..)| *known == unprefixed("mesh_")) {
            Some(&(_, offset, floats)) => (offset, floats),
            None if mesh.extra_names().contains(&extra) => {
                layout.extras.push(extra);
                (Vertex::stride(layout.extras.len() - 1), 4)
            }
            None => {
                let known = ATTRIBUTES.iter().map(|(name, ..)| (*name).to_owned()).chain(mesh.extra_names());
                return refuse(format!("the mesh has nothing of that name; {}", choices(&extra, known)));
            }
        };
        if !is_floats(&input.ty) {
            return refuse(format!("it must be a float, vec2, vec3 or vec4, not {}", input.ty));
        }
        if layout.inputs.len() == MOST_INPUTS {
            return refuse(format!("a vertex shader may have at most {MOST_INPUTS} inputs"));
        }
        let location = layout.inputs.len() as u32;
        vertex.set_location(input.id, location);
        layout.inputs.push(VertexInput { location, offset: offset as u32, floats });
    }
    Ok(layout)
}
