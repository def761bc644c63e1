//! A watch on the device. Each of its passes is a node just in front of the pass that it doubles, so it reads the same.

use std::sync::Arc;

use super::context::Context;
use super::renderer::build_loaded;
use crate::diagnostic::Result;
use crate::gpu::{Commands, Gpu, ImageFormat};
use crate::graph::{Node, PassArguments, UNWRITTEN, Usage, Work};
use crate::passes::{Invocation, PassCall, Recorder, Variant};
use crate::plan::{Format, FrameInputs, Resource, Size, Sizes, Watched, fingerprint};
use crate::resources::{Object, Store};
use crate::sketch::{Sketch, Watch};

pub const RESOURCES: [Resource; 2] = [Resource::Watch, Resource::WatchDepth];

pub struct DeviceWatch {
    pub watch: Watch,
    recorders: Vec<Recorder>,
}

impl DeviceWatch {
    pub fn new(context: &Context, watch: Watch) -> Result<Self> {
        let recorders = watch
            .passes
            .iter()
            .map(|pass| build_loaded(context, &pass.plan, pass.index, &*pass.loaded, Variant::Plain));
        Ok(Self { recorders: recorders.collect::<Result<_>>()?, watch })
    }

    /// Makes its images, unless `store` has them in this size.
    pub fn allocate(&self, gpu: &Gpu, store: &mut Store, size: Size) -> Result<()> {
        for (resource, format) in RESOURCES.into_iter().zip([ImageFormat::Color(Format::Rgba32u), ImageFormat::Depth]) {
            let is_written = self.watch.passes.iter().any(|pass| pass.loaded.usage().writes.contains(&resource));
            let is_there = store.object(resource).and_then(Object::image).is_ok_and(|image| image.size == size);
            if (is_written || resource == Resource::Watch) && !is_there {
                store.insert(resource, Object::Image(gpu.image(size, format, false, None)?), UNWRITTEN);
            }
        }
        Ok(())
    }

    pub fn add_nodes(&self, sketch: &Sketch, inputs: &FrameInputs, sizes: &Sizes, nodes: &mut Vec<Node>) {
        for (index, pass) in self.watch.passes.iter().enumerate() {
            let call = PassCall {
                plan: &pass.plan,
                pass: &pass.plan.passes[pass.index],
                ..sketch.call(pass.index, inputs, sizes)
            };
            // The pass itself reports a callback that fails.
            let Ok(arguments) = pass.loaded.arguments(&call) else { continue };
            let mut usage = Usage { once: false, ..pass.loaded.usage() };
            usage.writes.retain(|output| RESOURCES.contains(output));
            let signature = fingerprint((pass.loaded.signature(), &arguments));
            let is_doubled = |node: &Node| matches!(node.work, Work::Pass { index, .. } if index == pass.index);
            let at = nodes.iter().position(is_doubled).unwrap_or(nodes.len());
            nodes.insert(at, Node { usage: Arc::new(usage), signature, work: Work::Watch { index, arguments } });
        }
    }

    /// Whatever else the shader stores goes to copies.
    pub fn record(
        &self,
        commands: &mut Commands,
        store: &Store,
        index: usize,
        arguments: &PassArguments,
        first_drawn: &[Resource],
    ) -> Result<()> {
        let watched = &self.watch.passes[index];
        let usage = watched.loaded.usage();
        if !usage.is_draw() {
            commands.clear_image(store.object(Resource::Watch)?.image()?, f32::from_bits(Watched::UNREACHED));
        }
        let store =
            &store.with_copies(commands, usage.writes.into_iter().filter(|output| !RESOURCES.contains(output)))?;
        let pass = &watched.plan.passes[watched.index];
        self.recorders[index](commands, &Invocation { pass, arguments, store, fit: None, first_drawn, shadow: None })
    }
}
