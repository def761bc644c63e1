//! Runs a sketch's passes.

mod outlook;
mod replay;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use half::f16;

use super::schedule::{Effect, Forecast, Mode, Node};
use super::{Context, autotuning};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::gpu::Commands;
use crate::nn::{Painter, cpu, published};
use crate::plan::{Backend, Moment, PassKind, Resource, Size, fingerprint};
use crate::render::{DeviceFit, DevicePass, FRESH, Held, Object, Run, Store};
use crate::sketch::{Loaded, PassInputs, Sizes, Sketch};

/// What goes with a `Node`.
#[derive(Clone)]
enum Work {
    Upload(Resource, Arc<[u8]>),
    /// A network's pass also has the extent to fill.
    Pass(usize, PassInputs, Size),
}

/// Whose callbacks gave some `Work`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Asker {
    Buffer(usize),
    Pass(usize),
}

/// The nodes of one moment, and what they would give.
pub struct Outlook {
    nodes: Vec<Node>,
    work: Vec<Work>,
    forecast: Forecast,
}

pub struct Renderer {
    pub sketch: Arc<Sketch>,
    pub store: Store,
    pub sizes: Sizes,
    /// How often each pass has run.
    pub runs: Vec<u64>,
    /// How often a callback's data has been sent to a buffer.
    pub uploads: u64,
    /// The part of a network's output that holds its picture.
    pub extents: BTreeMap<Resource, Size>,
    /// With `Some`, a callback that fails keeps its last good values, and its error is put here once.
    pub mishaps: Option<Vec<Diagnostic>>,
    pub shaders: BTreeMap<usize, DevicePass>,
    fits: BTreeMap<usize, DeviceFit>,
    scratch: BTreeMap<Resource, Held>,
    last_good: BTreeMap<Asker, Work>,
    last_iterations: BTreeMap<usize, Option<u32>>,
    reported: BTreeSet<Asker>,
}

/// The pipelines of the passes with shaders, by their index.
pub fn build_shaders(context: &Context, sketch: &Sketch) -> Result<BTreeMap<usize, DevicePass>> {
    let mut shaders = BTreeMap::new();
    for (index, (pass, loaded)) in sketch.plan.passes.iter().zip(&sketch.passes).enumerate() {
        if let Loaded::Program(program) = loaded {
            shaders.insert(index, DevicePass::new(context.gpu(), &context.assets, sketch, pass, program)?);
        }
    }
    Ok(shaders)
}

impl Renderer {
    /// With no `shaders` yet.
    pub fn new(context: &Context, sketch: Arc<Sketch>, window: Size) -> Result<Self> {
        let mut store = Store::default();
        let mut fits = BTreeMap::new();
        for (index, (pass, loaded)) in sketch.plan.passes.iter().zip(&sketch.passes).enumerate() {
            let (model, weights) = match loaded {
                Loaded::Program(_) => continue,
                Loaded::Learn(teaching) => {
                    (&teaching.model, published(&teaching.model.seeded_weights(&teaching.training)))
                }
                Loaded::Frozen(fit) => (&fit.model, fit.weights.clone()),
            };
            let called_as = sketch.function(index);
            let fit = autotuning::first_choice(context, &sketch, index)
                .and_then(|choice| DeviceFit::new(&context.kernels, choice.inference, model, &weights, called_as))
                .map_err(|error| error.or_at(&pass.site))?;
            let content = fingerprint((&model.desc, bytemuck::cast_slice::<_, u8>(&weights)));
            store.0.insert(Resource::Weights(index), Held::new(Object::Buffer(fit.shader_buffer().clone()), content));
            fits.insert(index, fit);
        }
        store.fit_targets(context.gpu(), &sketch, window)?;
        store.add_buffers(context.gpu(), &sketch)?;
        store.add_images(context.gpu(), &context.assets, &sketch)?;
        Ok(Self {
            store,
            sizes: Sizes::new(&sketch.plan, window),
            runs: vec![0; sketch.passes.len()],
            uploads: 0,
            extents: BTreeMap::new(),
            mishaps: None,
            shaders: BTreeMap::new(),
            fits,
            scratch: BTreeMap::new(),
            last_good: BTreeMap::new(),
            last_iterations: BTreeMap::new(),
            reported: BTreeSet::new(),
            sketch,
        })
    }

    pub fn fit(&self, pass: usize) -> Result<&DeviceFit> {
        let Some(fit) = self.fits.get(&pass) else { bail!("`{}` has no network", self.sketch.plan.passes[pass].name) };
        Ok(fit)
    }

    /// After the flat weights of the network at `pass` have been written: what shows or calls it is out of date.
    pub fn refresh_fit(&mut self, commands: &mut Commands, pass: usize) -> Result<()> {
        let held = self.store.get_mut(Resource::Weights(pass))?;
        held.content = fingerprint((held.content, Instant::now()));
        self.fit(pass)?.refresh(commands)
    }

    pub fn replace_painter(&mut self, commands: &mut Commands, pass: usize, painter: Painter) -> Result<()> {
        painter.weights().refresh(commands)?;
        if let Some(fit) = self.fits.get_mut(&pass) {
            fit.painter = painter;
        }
        Ok(())
    }

    /// Puts every target and buffer back to how a first load makes it.
    pub fn clear(&mut self, context: &Context) -> Result<()> {
        let mut store = self.store.clone();
        store.0.retain(|resource, _| !matches!(resource, Resource::Target(_) | Resource::Previous(_)));
        store.fit_targets(context.gpu(), &self.sketch, self.sizes.window)?;
        store.add_buffers(context.gpu(), &self.sketch)?;
        self.store = store;
        Ok(())
    }

    /// After a frame was cut short: what passes with loops wrote is not what its fingerprint says.
    pub fn distrust_loops(&mut self) {
        self.scratch.clear();
        let repeats = |&pass: &usize| self.sketch.is_guarded(pass) && !self.sketch.plan.passes[pass].inputs.once;
        for resource in (0..self.runs.len()).filter(repeats).flat_map(|pass| &self.sketch.flow.passes[pass].writes) {
            if let (Resource::Target(_), Some(held)) = (resource, self.store.0.get_mut(resource)) {
                held.content = fingerprint(held.content);
            }
        }
    }

    /// Starts a new frame: what each target holds becomes its `.previous`.
    pub fn remember(&mut self, commands: &mut Commands) -> Result<()> {
        for id in 0..self.sketch.plan.targets.len() {
            let current = self.store.get(Resource::Target(id))?.clone();
            if let Some(previous) =
                self.store.0.get_mut(&Resource::Previous(id)).filter(|previous| previous.content != current.content)
            {
                previous.object.copy_from(commands, &current.object);
                previous.content = current.content;
            }
        }
        self.store.0.values_mut().for_each(|held| held.before = held.content);
        Ok(())
    }

    /// Brings `wanted` and all feedback up to date.
    pub fn render(
        &mut self,
        commands: &mut Commands,
        moment: &Moment,
        mode: Mode,
        wanted: &[Resource],
        preview: Option<Size>,
    ) -> Result<()> {
        let sketch = self.sketch.clone();
        let Outlook { nodes, work, forecast } = self.outlook(moment, mode, &(0..self.runs.len()).collect(), preview)?;
        let due = nodes
            .iter()
            .zip(&forecast.effects)
            .filter(|(node, effect)| node.once && effect.active)
            .flat_map(|(node, _)| &node.writes);
        let mut store = self.store.clone();
        // A `once` pass must run even where its result would have the fingerprint that is there.
        let due: Vec<Resource> = due.copied().collect();
        for &resource in &due {
            store.get_mut(resource)?.content = FRESH;
        }
        let stale =
            forecast.stale(&nodes, &store, wanted.iter().chain(&sketch.flow.persistent).chain(&due).copied(), false);
        let mut drawn = BTreeSet::new();
        for ((node, work), effect) in
            nodes.iter().zip(&work).zip(&forecast.effects).filter(|((node, _), effect)| effect.runs(node, &stale))
        {
            match work {
                Work::Upload(..) => self.perform(commands, work, &mut store, &mut drawn)?,
                Work::Pass(index, _, extent) => {
                    commands.timed(&sketch.plan.passes[*index].name, |commands| {
                        self.perform(commands, work, &mut store, &mut drawn)
                    })?;
                    self.extents.extend((extent[0] > 0).then_some((node.writes[0], *extent)));
                }
            }
            note_effect(&mut store, node, effect)?;
        }
        self.store = store;
        Ok(())
    }

    fn perform(
        &mut self,
        commands: &mut Commands,
        work: &Work,
        store: &mut Store,
        drawn: &mut BTreeSet<usize>,
    ) -> Result<()> {
        let (index, inputs, extent) = match work {
            Work::Pass(index, inputs, extent) => (*index, inputs, *extent),
            Work::Upload(resource, bytes) => {
                let object = &mut store.get_mut(*resource)?.object;
                if let Object::Image { color, .. } = object {
                    return commands.write_image(color, color.size, bytes);
                }
                if object.buffer()?.bytes != bytes.len() as u64 {
                    *object = Object::Buffer(commands.gpu().buffer(bytes.len() as u64)?);
                }
                self.uploads += 1;
                return commands.write_buffer(object.buffer()?, 0, bytes);
            }
        };
        self.runs[index] += 1;
        let pass = &self.sketch.plan.passes[index];
        let output = || store.get(self.sketch.flow.passes[index].writes[0])?.object.image();
        match (self.shaders.get(&index), &self.sketch.passes[index], &pass.kind) {
            (Some(shaders), Loaded::Program(program), kind) => {
                let first_draw = matches!(kind, PassKind::Draw(draw) if drawn.insert(draw.target));
                shaders.record(commands, &Run { pass, program, inputs, store, first_draw, shadow: None })
            }
            (_, Loaded::Frozen(fit), PassKind::Frozen(frozen)) if frozen.backend == Backend::Cpu => {
                let pixels = cpu::image(&fit.model, &fit.weights, extent, &inputs.coordinates());
                let halves: Vec<f16> = pixels.into_iter().flatten().map(f16::from_f32).collect();
                commands.write_image(output()?, extent, bytemuck::cast_slice(&halves))
            }
            _ => self.fit(index)?.painter.draw(commands, output()?, extent, &inputs.coordinates()),
        }
    }
}

fn note_effect(store: &mut Store, node: &Node, effect: &Effect) -> Result<()> {
    for (output, (&resource, &content)) in node.writes.iter().zip(&effect.gives).enumerate() {
        let held = store.get_mut(resource)?;
        held.content = content;
        held.stepped |= !node.once;
        if let Some(&place) = effect.seeds.0.get(output) {
            held.seeds.resize(held.seeds.len().max(place + 1), 0);
            held.seeds[place] = effect.seeds.1;
        }
    }
    Ok(())
}
