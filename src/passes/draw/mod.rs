//! The pass of `draw`: a vertex and a fragment shader, with or without a mesh.

mod shaders;
mod vertex;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use super::call::PassCall;
use super::context::LoadContext;
use super::interface::{BuildContext, Code, Invocation, LoadedPass, Recorder};
use super::program::{self, Program, Resolved, packing};
use crate::diagnostic::{Diagnostic, Result};
use crate::gpu::{Binding, Commands, Graphics, ImageFormat, Pipeline, Rect, Vertices};
use crate::graph::{LoadOp, PassArguments, Usage};
use crate::plan::launch::Triple;
use crate::plan::{Alpha, Blend, Draw, Mesh, Named, Resource, Topology, Vertex};
use crate::resources::{DeviceMesh, Object};

use vertex::VertexLayout;

pub struct DrawPass {
    /// Its modules are the vertex shader, then the fragment shader.
    program: Arc<Program>,
    draw: Draw,
    mesh: Option<Arc<Mesh>>,
    /// Whether the mesh's colour textures are decoded.
    srgb: bool,
    vertex_layout: VertexLayout,
}

impl DrawPass {
    pub fn load(context: &mut LoadContext, draw: &Draw) -> Result<Self> {
        let model = draw.mesh.map(|id| &context.plan.meshes[id]);
        let mesh = model.map(|model| model.mesh.clone());
        let srgb = model.is_some_and(|model| model.srgb.unwrap_or(context.plan.targets[draw.target].srgb));
        let (modules, vertex_layout) = shaders::load(context, draw, mesh.as_deref())?;
        let program = program::link(context, modules)?;
        if let Some(mesh) = mesh.as_ref().filter(|_| program.reads_material()) {
            alpha_warnings(draw, mesh, &program)
                .for_each(|why| context.warn(context.pass.site.key("mesh").warning(why)));
        }
        let clear = draw.clear.map(|color| color.map(f32::to_bits));
        let mesh_fingerprint = mesh.as_ref().map(|mesh| (mesh.fingerprint, srgb));
        let fixed_state = (mesh_fingerprint, draw.topology, draw.blend, draw.cull, clear, &vertex_layout);
        let program = program::finish(context, program, fixed_state)?;
        Ok(Self { program, draw: draw.clone(), mesh, srgb, vertex_layout })
    }

    fn counts(&self, call: &PassCall) -> Result<Triple> {
        let count = |key, supplied| call.option(key, supplied, |value| value.integer(0, 1 << 28));
        let vertices = count("vertices", &self.draw.vertices)?.unwrap_or(3);
        let instances = count("instances", &self.draw.instances)?.unwrap_or(1);
        Ok([vertices, instances, 1])
    }
}

/// How each primitive is drawn, or with no mesh, the vertices. `topology` can only make a primitive simpler.
fn topologies(draw: &Draw, mesh: Option<&Mesh>) -> Vec<Topology> {
    let simpler = |own: Topology| std::cmp::min_by_key(own, draw.topology, |topology| topology.corners());
    mesh.map_or(vec![draw.topology], |mesh| mesh.primitives.iter().map(|part| simpler(part.topology)).collect())
}

/// The file says what its materials' alpha means, but only the pass and its shader can act on it.
fn alpha_warnings(draw: &Draw, mesh: &Mesh, program: &Program) -> impl Iterator<Item = &'static str> {
    let alphas = || mesh.primitives.iter().map(|part| part.material.alpha);
    let has_holes = alphas().any(|alpha| matches!(alpha, Alpha::Mask(_)));
    let cuts_holes = program.members().any(|member| member.name == "alpha_cutoff");
    let is_translucent = alphas().any(|alpha| alpha == Alpha::Blend);
    let holes = "the mesh has masked materials, and the shader cuts no holes; discard below its member `alpha_cutoff`";
    let blending = "the mesh has translucent materials, which are drawn solid; add `blend: \"alpha\"`";
    let warnings = [(has_holes && !cuts_holes, holes), (is_translucent && draw.blend == Blend::None, blending)];
    warnings.into_iter().filter_map(|(applies, why)| applies.then_some(why))
}

impl LoadedPass for DrawPass {
    fn usage(&self) -> Usage {
        let mut usage = self.program.usage();
        usage.writes.insert(0, Resource::Target(self.draw.target));
        usage.partial = self.draw.clear.is_none();
        usage.load_op = Some(match (self.draw.clear, self.draw.blend) {
            (Some(_), _) => LoadOp::Clear,
            (None, Blend::None) => LoadOp::Keep,
            (None, _) => LoadOp::Blend,
        });
        usage
    }

    fn signature(&self) -> u64 {
        self.program.signature
    }

    fn arguments(&self, call: &PassCall) -> Result<PassArguments> {
        let packed = packing::pack_blocks(call, &self.program, self.mesh.as_deref())?;
        Ok(PassArguments { packed, counts: self.counts(call)?, ..PassArguments::default() })
    }

    fn build(&self, context: &BuildContext) -> Result<Recorder> {
        let draw = &self.draw;
        let (stages, layout) = self.program.stages_and_layout(context)?;
        let format = context.plan.targets[draw.target].format;
        if draw.blend != Blend::None && !context.gpu.can_blend(format) {
            let why = format!("this device cannot blend {}; use rgba16f", format.name());
            return Err(context.pass.site.key("blend").error(why));
        }
        let has_depth = context.plan.has_depth(draw.target);
        // A full-screen pass is a backdrop or an overlay, unless it computes a depth of its own.
        let has_own_depth = draw.mesh.is_some() || draw.vertex.is_some() || self.program.modules[1].writes_depth();
        let extras = &self.vertex_layout.extras;
        let graphics = Graphics {
            vertex: &stages[0],
            fragment: &stages[1],
            inputs: &self.vertex_layout.inputs,
            vertex_stride: Vertex::stride(extras.len()) as u32,
            format: ImageFormat::Color(format),
            has_depth,
            tests_depth: has_depth && has_own_depth,
            topology: draw.topology,
            blend: draw.blend,
            cull: draw.cull,
        };
        let mut made = HashMap::new();
        let mut pipelines = Vec::new();
        for topology in topologies(draw, self.mesh.as_deref()) {
            if let Entry::Vacant(slot) = made.entry(topology) {
                slot.insert(context.gpu.graphics_pipeline(&Graphics { topology, ..graphics }, &layout)?);
            }
            pipelines.push(made[&topology].clone());
        }
        let built = DeviceDraw {
            pipelines,
            mesh: self
                .mesh
                .as_ref()
                .map(|mesh| context.assets.mesh(context.gpu, mesh, extras, self.srgb))
                .transpose()?,
            follows_transform: self.vertex_layout.follows_transform,
            program: self.program.clone(),
            target: Resource::Target(draw.target),
            clear: draw.clear,
        };
        Ok(Box::new(move |commands, invocation| built.record(commands, invocation)))
    }

    fn warning(&self, call: &PassCall, _: &PassArguments) -> Option<Diagnostic> {
        let name = packing::unlearned_member(call, &self.program)?;
        Some(call.pass.site.warning(format!(
            "the function reads `{name}`, which a fit does not follow; make it an argument, or hold it with `push`"
        )))
    }

    fn launch_size(&self, call: &PassCall) -> Result<u64> {
        let [vertices, instances, _] = self.counts(call)?.map(u64::from);
        let indices = |mesh: &Arc<Mesh>| mesh.primitives.iter().map(|part| part.indices.len() as u64).sum();
        Ok(self.mesh.as_ref().map_or(vertices, indices).saturating_mul(instances))
    }

    fn code(&self) -> Option<&Code> {
        Some(&self.program.code)
    }

    fn mesh(&self) -> Option<&Arc<Mesh>> {
        self.mesh.as_ref()
    }
}

struct DeviceDraw {
    program: Arc<Program>,
    /// One for each primitive, or with no mesh, one.
    pipelines: Vec<Arc<Pipeline>>,
    mesh: Option<DeviceMesh>,
    follows_transform: bool,
    target: Resource,
    clear: Option<[f32; 4]>,
}

impl DeviceDraw {
    fn record(&self, commands: &mut Commands, invocation: &Invocation) -> Result<()> {
        let resolved = Resolved::new(commands, &self.program, invocation)?;
        let target = invocation.store.object(self.target)?;
        let depth = match target {
            Object::Image { depth: Some(depth), .. } => Some((depth, invocation.is_first_draw)),
            _ => None,
        };
        let clear = self.clear.filter(|_| invocation.is_first_draw);
        let packed = &invocation.arguments.packed;
        let [count, instances, _] = invocation.arguments.counts;
        commands.render(&target.image()?.into(), depth, clear, |render_pass| {
            if let Some(size) = invocation.arguments.extent {
                render_pass.restrict(Rect { corner: [0, 0], size });
            }
            render_pass.mirror(self.follows_transform && packed[0].is_mirrored);
            let Some(mesh) = &self.mesh else {
                let bindings = render_pass.bind(&self.pipelines[0], &resolved.bindings(&packed[0], None)?)?;
                render_pass.draw(&bindings, &packed[0].push, Vertices::Count(count), instances);
                return Ok(());
            };
            for (index, (part, packed)) in mesh.geometry.iter().zip(packed.iter().cycle()).enumerate() {
                let (texture, sampling) = &mesh.textures[index];
                let material = Binding::Image(texture, *sampling);
                let bindings = render_pass.bind(&self.pipelines[index], &resolved.bindings(packed, Some(material))?)?;
                let vertices = Vertices::Indexed { vertices: &part.vertices, indices: &part.indices };
                render_pass.draw(&bindings, &packed.push, vertices, instances);
            }
            Ok(())
        })?;
        resolved.update_mipmaps(commands)
    }
}
