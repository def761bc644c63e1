//! A sketch's own passes on the device.

mod arranged;
mod assets;
mod fit;
mod store;

use std::sync::Arc;

use crate::diagnostic::Result;
use crate::gpu::{Binding, Commands, Gpu, Graphics, Image, ImageFormat, Layout, Pipeline, Vertices};
use crate::plan::{Blend, Draw, Named, Pass, PassKind, Plan, Resource, Sampling};
use crate::shader::{Module, Stage};
use crate::sketch::{Feed, Packed, PassInputs, Program, Sketch};

pub use assets::Assets;
pub use fit::DeviceFit;
pub use store::{FRESH, Held, Object, Store};

use assets::DeviceMesh;

/// A `draw`, `dispatch` or `trace`, ready to be recorded.
pub struct DevicePass {
    pipeline: Arc<Pipeline>,
    mesh: Option<Arc<DeviceMesh>>,
}

/// One recording of a pass.
pub struct Run<'a> {
    pub pass: &'a Pass,
    pub program: &'a Program,
    pub inputs: &'a PassInputs,
    pub store: &'a Store,
    /// Whether no earlier draw of this frame went to the same target.
    pub first_draw: bool,
    /// Bound after the pass's own resources, for a pipeline that `with_shadow` made.
    pub shadow: Option<&'a Object>,
}

impl DevicePass {
    pub fn new(gpu: &Gpu, assets: &Assets, sketch: &Sketch, pass: &Pass, program: &Program) -> Result<Self> {
        let mesh = if let PassKind::Draw(draw) = &pass.kind { draw.mesh } else { None };
        let built =
            pipeline(gpu, &sketch.plan, pass, program, &program.modules, layout(program)).and_then(|pipeline| {
                Ok(Self { pipeline, mesh: mesh.map(|mesh| assets.mesh(gpu, &sketch.plan.meshes[mesh])).transpose()? })
            });
        built.map_err(|error| error.or_at(&pass.site))
    }

    /// The same pass, which also marks in a shadow what it writes to the output at `binding`.
    pub fn with_shadow(gpu: &Gpu, sketch: &Sketch, pass: &Pass, program: &Program, binding: usize) -> Result<Self> {
        let (mut modules, mut layout, output) = (program.modules.clone(), layout(program), &program.feeders[binding]);
        output.variables.iter().for_each(|&(stage, id)| modules[stage].shadow(id, layout.descriptors.len() as u32));
        layout.descriptors.push(output.descriptor);
        Ok(Self { pipeline: pipeline(gpu, &sketch.plan, pass, program, &modules, layout)?, mesh: None })
    }

    pub fn record(&self, commands: &mut Commands, run: &Run) -> Result<()> {
        let (packed, counts) = (&run.inputs.packed[0], run.inputs.counts);
        let copies = arranged_copies(commands, run)?;
        match &run.pass.kind {
            PassKind::Draw(draw) => self.draw(commands, run, &copies, draw)?,
            kind => {
                let bindings = commands.bind(&self.pipeline, &bindings(run, &copies, packed, None)?)?;
                match kind {
                    PassKind::Trace(_) => {
                        commands.trace(&bindings, &packed.push, counts).map_err(|error| error.or_at(&run.pass.site))?
                    }
                    _ => commands.dispatch(&bindings, &packed.push, counts),
                }
            }
        }
        for (_, output) in run.program.outputs() {
            if let Object::Image { color, .. } = &run.store.get(output)?.object {
                commands.update_mipmaps(color);
            }
        }
        Ok(())
    }

    fn draw(&self, commands: &mut Commands, run: &Run, copies: &Copies, draw: &Draw) -> Result<()> {
        let target = &run.store.get(Resource::Target(draw.target))?.object;
        let depth =
            if let Object::Image { depth: Some(depth), .. } = target { Some((depth, run.first_draw)) } else { None };
        let [count, instances, _] = run.inputs.counts;
        commands.render(&target.image()?.into(), depth, draw.clear.filter(|_| run.first_draw), |canvas| {
            let Some(mesh) = &self.mesh else {
                let bound = canvas.bind(&self.pipeline, &bindings(run, copies, &run.inputs.packed[0], None)?)?;
                canvas.draw(&bound, &run.inputs.packed[0].push, Vertices::Count(count), instances);
                return Ok(());
            };
            for (part, packed) in mesh.parts.iter().zip(run.inputs.packed.iter().cycle()) {
                let bound = canvas.bind(
                    &self.pipeline,
                    &bindings(run, copies, packed, Some(Binding::Image(&part.texture, part.sampling)))?,
                )?;
                canvas.draw(
                    &bound,
                    &packed.push,
                    Vertices::Indexed { vertices: &part.vertices, indices: &part.indices },
                    instances,
                );
            }
            Ok(())
        })
    }
}

fn layout(program: &Program) -> Layout {
    Layout {
        descriptors: program.feeders.iter().map(|feeder| feeder.descriptor).collect(),
        push_bytes: program.push_bytes() as u32,
    }
}

/// For each binding, the copy that it samples, if it does not sample the resource itself.
type Copies = [Option<Arc<Image>>];

fn arranged_copies(commands: &mut Commands, run: &Run) -> Result<Box<Copies>> {
    let wanted = run.program.feeders.iter().map(|feeder| feeder.resource().zip(feeder.arranged));
    wanted
        .map(|wanted| wanted.map(|(resource, shape)| run.store.get(resource)?.arranged_as(commands, shape)).transpose())
        .collect()
}

fn bindings<'a>(
    run: &Run<'a>,
    copies: &'a Copies,
    packed: &'a Packed,
    material: Option<Binding<'a>>,
) -> Result<Vec<Binding<'a>>> {
    let own = run.program.feeders.iter().zip(&packed.uniforms).zip(copies);
    let own = own.map(|((feeder, bytes), copy)| match &feeder.feed {
        Feed::Bound(bound) => match copy {
            Some(copy) => Ok(Binding::Image(copy, bound.sampling)),
            None => Ok(run.store.get(bound.resource)?.object.binding(bound.sampling)),
        },
        Feed::Members(_) => Ok(Binding::Bytes(bytes)),
        Feed::Sampler(sampling) => Ok(Binding::Sampler(*sampling)),
        Feed::Material => material.ok_or_else(|| run.pass.site.error("`base_color_texture` needs a mesh")),
    });
    own.chain(run.shadow.map(|shadow| Ok(shadow.binding(Sampling::EXACT)))).collect()
}

fn pipeline(
    gpu: &Gpu,
    plan: &Plan,
    pass: &Pass,
    program: &Program,
    modules: &[Module],
    layout: Layout,
) -> Result<Arc<Pipeline>> {
    if matches!(pass.kind, PassKind::Trace(_)) {
        gpu.check_ray_tracing()?;
    }
    let mut capabilities = modules.iter().flat_map(Module::capabilities);
    if let Some(missing) =
        capabilities.find(|capability| gpu.info().missing_capabilities.contains(&capability.as_str()))
    {
        return Err(pass.site.error(format!("the shader needs {missing}, which {} does not have", gpu.info().name)));
    }
    let words: Vec<Vec<u32>> = modules.iter().map(Module::words).collect();
    match &pass.kind {
        PassKind::Draw(draw) => {
            let (format, has_depth) = (plan.targets[draw.target].format, plan.has_depth(draw.target));
            if draw.blend != Blend::None && !gpu.can_blend(format) {
                return Err(pass
                    .site
                    .key("blend")
                    .error(format!("this device cannot blend {}; use rgba16f", format.name())));
            }
            let graphics = Graphics {
                vertex: &words[0],
                fragment: &words[1],
                inputs: &program.vertex_inputs,
                format: ImageFormat::Color(format),
                has_depth,
                // A full-screen pass is a backdrop or an overlay, unless it computes a depth of its own.
                tests_depth: has_depth && (draw.mesh.is_some() || draw.vertex.is_some() || modules[1].writes_depth()),
                topology: draw.topology,
                blend: draw.blend,
                cull: draw.cull,
            };
            gpu.graphics_pipeline(&graphics, &layout)
        }
        PassKind::Trace(_) => {
            let of_stage = |stage: Stage| {
                modules.iter().zip(&words).filter(move |(module, _)| module.stage == stage).map(|(_, words)| &words[..])
            };
            gpu.ray_pipeline(
                &words[0],
                &of_stage(Stage::Miss).collect::<Vec<_>>(),
                of_stage(Stage::ClosestHit).next(),
                &layout,
            )
        }
        _ => gpu.compute_pipeline(&words[0], &layout),
    }
}
