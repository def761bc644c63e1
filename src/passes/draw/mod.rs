//! The pass of `draw`: a vertex and a fragment shader, with or without a mesh.

mod materials;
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
use crate::gpu::{
    Attachment, Binding, Commands, DrawWork, Graphics, Image, ImageFormat, Memory, Pipeline, Rect, Vertices,
};
use crate::graph::{LoadOp, PassArguments, Usage};
use crate::plan::launch::Triple;
use crate::plan::{Blend, Draw, Mesh, Named, Plan, Resource, Sampling, Texture, Topology, Vertex, Watched};
use crate::resources::Geometry;

use vertex::VertexLayout;

/// What a draw goes to.
#[derive(Clone)]
struct Attachments {
    /// Each with the colour that a frame's first draw clears it to.
    colors: Vec<(Resource, Option<[f32; 4]>)>,
    depth: Option<Resource>,
    blend: Blend,
}

impl Attachments {
    fn of(plan: &Plan, draw: &Draw) -> Self {
        let color = |(at, &id): (usize, &usize)| (Resource::Target(id), draw.clear.as_ref().map(|clear| clear[at]));
        Self {
            colors: draw.targets.iter().enumerate().map(color).collect(),
            depth: plan.depth_of(draw.target()),
            blend: draw.blend,
        }
    }

    fn of_watch(plan: &Plan, draw: &Draw) -> Self {
        let colors = vec![(Resource::Watch, Some([Watched::UNREACHED as f32; 4]))];
        Self { colors, depth: plan.depth_of(draw.target()).and(Some(Resource::WatchDepth)), blend: Blend::None }
    }

    fn load_ops(&self) -> Vec<(Resource, LoadOp)> {
        let kept = if self.blend == Blend::None { LoadOp::Keep } else { LoadOp::Blend };
        let colors = self.colors.iter().map(|&(color, clear)| (color, clear.map_or(kept, |_| LoadOp::Clear)));
        colors.chain(self.depth.map(|depth| (depth, LoadOp::Clear))).collect()
    }
}

pub struct DrawPass {
    /// Its modules are the vertex shader, then the fragment shader.
    program: Arc<Program>,
    draw: Draw,
    mesh: Option<Arc<Mesh>>,
    /// For each primitive in turn, each of the program's `maps`.
    textures: Vec<Texture>,
    attachments: Attachments,
    vertex_layout: VertexLayout,
}

impl DrawPass {
    pub fn load(context: &mut LoadContext, draw: &Draw) -> Result<Self> {
        let model = draw.mesh.map(|id| &context.plan.meshes[id]);
        let mesh = model.map(|model| model.mesh.clone());
        let (modules, vertex_layout) = shaders::load(context, draw, mesh.as_deref())?;
        let program = program::link(context, modules)?;
        let textures = model.map(|model| materials::load(context, draw, model, &program, &vertex_layout.extras));
        let textures = textures.transpose()?.unwrap_or_default();
        let attachments = if context.watch.is_some() {
            Attachments::of_watch(context.plan, draw)
        } else {
            Attachments::of(context.plan, draw)
        };
        let clears: Vec<_> =
            attachments.colors.iter().map(|(_, clear)| clear.map(|color| color.map(f32::to_bits))).collect();
        let pictures: Vec<_> = textures.iter().map(|texture| (texture.picture.fingerprint, texture.srgb)).collect();
        let mesh_fingerprint = mesh.as_ref().map(|mesh| (mesh.fingerprint, pictures));
        let fixed_state = (mesh_fingerprint, draw.topology, draw.blend, draw.cull, clears, &vertex_layout);
        let program = program::finish(context, program, fixed_state)?;
        Ok(Self { program, draw: draw.clone(), mesh, textures, attachments, vertex_layout })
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

impl LoadedPass for DrawPass {
    fn usage(&self) -> Usage {
        let mut usage = self.program.usage();
        usage.attachments = self.attachments.load_ops();
        usage.writes.splice(..0, usage.attachments.iter().map(|&(attachment, _)| attachment));
        usage.partial = self.draw.clear.is_none();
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
        let Attachments { colors, depth, blend } = &self.attachments;
        let formats = colors.iter().filter_map(|&(color, _)| context.plan.format_of(color));
        if let Some(format) = formats.clone().find(|&format| *blend != Blend::None && !context.gpu.can_blend(format)) {
            let why = format!("this device cannot blend {}; use rgba16f", format.name());
            return Err(context.pass.site.key("blend").error(why));
        }
        let has_depth = depth.is_some();
        let is_full_screen = draw.mesh.is_none() && draw.vertex.is_none();
        // A full-screen pass is a backdrop or an overlay, unless it computes a depth of its own.
        let has_own_depth = !is_full_screen || self.program.modules[1].writes_depth();
        let extras = &self.vertex_layout.extras;
        let graphics = Graphics {
            vertex: &stages[0],
            fragment: &stages[1],
            inputs: &self.vertex_layout.inputs,
            vertex_stride: Vertex::stride(extras.len()) as u32,
            formats: &formats.map(ImageFormat::Color).collect::<Vec<_>>(),
            has_depth,
            tests_depth: has_depth && has_own_depth,
            writes_colour: !self.program.modules[1].interface().outputs.is_empty(),
            topology: draw.topology,
            blend: *blend,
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
        let upload = |Texture { picture, srgb, sampling }: &Texture| {
            Ok((context.assets.picture(context.gpu, Memory::Device, picture, *srgb)?, *sampling))
        };
        let built = DeviceDraw {
            pipelines,
            mesh: self.mesh.as_ref().map(|mesh| context.assets.mesh(context.gpu, mesh, extras)).transpose()?,
            textures: self.textures.iter().map(upload).collect::<Result<_>>()?,
            follows_transform: self.vertex_layout.follows_transform,
            is_full_screen,
            program: self.program.clone(),
            attachments: self.attachments.clone(),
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

    fn textures(&self) -> &[Texture] {
        &self.textures
    }

    fn mesh(&self) -> Option<&Arc<Mesh>> {
        self.mesh.as_ref()
    }
}

struct DeviceDraw {
    program: Arc<Program>,
    /// One for each primitive, or with no mesh, one.
    pipelines: Vec<Arc<Pipeline>>,
    mesh: Option<Arc<Vec<Geometry>>>,
    textures: Vec<(Arc<Image>, Sampling)>,
    follows_transform: bool,
    is_full_screen: bool,
    attachments: Attachments,
}

impl DeviceDraw {
    fn record(&self, commands: &mut Commands, invocation: &Invocation) -> Result<()> {
        let resolved = Resolved::new(commands, &self.program, invocation)?;
        let image = |attachment: Resource| invocation.store.object(attachment)?.image();
        let is_first = |attachment: Resource| invocation.first_drawn.contains(&attachment);
        let mut colors: Vec<(Attachment, _)> = Vec::new();
        for &(color, clear) in &self.attachments.colors {
            colors.push((image(color)?.into(), clear.filter(|_| is_first(color))));
        }
        let colors: Vec<_> = colors.iter().map(|(color, clear)| (color, *clear)).collect();
        let depth =
            self.attachments.depth.map(|depth| image(depth).map(|image| (image, is_first(depth)))).transpose()?;
        let maps: Vec<Binding> =
            self.textures.iter().map(|(image, sampling)| Binding::Image(image, *sampling)).collect();
        let packed = &invocation.arguments.packed;
        let [count, instances, _] = invocation.arguments.counts;
        let extent = invocation.arguments.extent.unwrap_or(colors[0].0.size());
        let work = DrawWork { pipeline: &self.pipelines[0], extent, is_divisible: self.is_full_screen };
        commands.render_in_bands(&colors, depth, work, |render_pass| {
            render_pass.restrict(Rect { corner: [0, 0], size: extent });
            render_pass.mirror(self.follows_transform && packed[0].is_mirrored);
            let Some(mesh) = &self.mesh else {
                let bindings = render_pass.bind(&self.pipelines[0], &resolved.bindings(&packed[0], &[])?)?;
                render_pass.draw(&bindings, &packed[0].push, Vertices::Count(count), instances);
                return Ok(());
            };
            for (index, (part, packed)) in mesh.iter().zip(packed.iter().cycle()).enumerate() {
                let maps = &maps[index * maps.len() / mesh.len()..];
                let bindings = render_pass.bind(&self.pipelines[index], &resolved.bindings(packed, maps)?)?;
                let vertices = Vertices::Indexed { vertices: &part.vertices, indices: &part.indices };
                render_pass.draw(&bindings, &packed.push, vertices, instances);
            }
            Ok(())
        })?;
        resolved.update_mipmaps(commands)
    }
}
