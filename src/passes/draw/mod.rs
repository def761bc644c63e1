//! The pass of `draw`: a vertex and a fragment shader, with or without a mesh.

mod shaders;

use std::sync::Arc;

use super::call::PassCall;
use super::context::LoadContext;
use super::interface::{BuildContext, Code, Invocation, LoadedPass, Recorder};
use super::program::{self, Program, Resolved, packing};
use crate::diagnostic::{Diagnostic, Result};
use crate::gpu::{Binding, Commands, Graphics, ImageFormat, Pipeline, Rect, VertexInput, Vertices};
use crate::graph::{LoadOp, PassArguments, Usage};
use crate::plan::launch::Triple;
use crate::plan::{Blend, Draw, Mesh, Named, Resource};
use crate::resources::{DeviceMesh, Object};

pub struct DrawPass {
    /// Its modules are the vertex shader, then the fragment shader.
    program: Arc<Program>,
    draw: Draw,
    mesh: Option<Arc<Mesh>>,
    vertex_inputs: Vec<VertexInput>,
}

impl DrawPass {
    pub fn load(context: &mut LoadContext, draw: &Draw) -> Result<Self> {
        let (modules, vertex_inputs) = shaders::load(context, draw)?;
        let program = program::link(context, modules)?;
        let mesh = draw.mesh.map(|id| context.plan.meshes[id].clone());
        let clear = draw.clear.map(|color| color.map(f32::to_bits));
        let mesh_fingerprint = mesh.as_ref().map(|mesh| mesh.fingerprint);
        let fixed_state = (mesh_fingerprint, draw.topology, draw.blend, draw.cull, clear, &vertex_inputs);
        let program = program::finish(context, program, fixed_state)?;
        Ok(Self { program, draw: draw.clone(), mesh, vertex_inputs })
    }

    fn counts(&self, call: &PassCall) -> Result<Triple> {
        let count = |key, supplied| call.option(key, supplied, |value| value.integer(0, 1 << 28));
        let vertices = count("vertices", &self.draw.vertices)?.unwrap_or(3);
        let instances = count("instances", &self.draw.instances)?.unwrap_or(1);
        Ok([vertices, instances, 1])
    }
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
        let graphics = Graphics {
            vertex: &stages[0],
            fragment: &stages[1],
            inputs: &self.vertex_inputs,
            format: ImageFormat::Color(format),
            has_depth,
            tests_depth: has_depth && has_own_depth,
            topology: draw.topology,
            blend: draw.blend,
            cull: draw.cull,
        };
        let built = DeviceDraw {
            pipeline: context.gpu.graphics_pipeline(&graphics, &layout)?,
            mesh: self.mesh.as_ref().map(|mesh| context.assets.mesh(context.gpu, mesh)).transpose()?,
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
    pipeline: Arc<Pipeline>,
    mesh: Option<Arc<DeviceMesh>>,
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
            let Some(mesh) = &self.mesh else {
                let bindings = render_pass.bind(&self.pipeline, &resolved.bindings(&packed[0], None)?)?;
                render_pass.draw(&bindings, &packed[0].push, Vertices::Count(count), instances);
                return Ok(());
            };
            for (part, packed) in mesh.parts.iter().zip(packed.iter().cycle()) {
                let material = Binding::Image(&part.texture, part.sampling);
                let bindings = render_pass.bind(&self.pipeline, &resolved.bindings(packed, Some(material))?)?;
                let vertices = Vertices::Indexed { vertices: &part.vertices, indices: &part.indices };
                render_pass.draw(&bindings, &packed.push, vertices, instances);
            }
            Ok(())
        })?;
        resolved.update_mipmaps(commands)
    }
}
