//! Runs the schedule of a frame's graph on the device.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::context::Context;
use super::kernel_choice;
use super::nan_scan::NanScan;
use super::printouts::{Printouts, prints};
use super::scratch::Scratch;
use super::watch::DeviceWatch;
use crate::diagnostic::{Result, bail};
use crate::gpu::{Commands, Span};
use crate::graph::{FramePlan, Mode, Schedule, UNWRITTEN, Work};
use crate::nn::{Function, Kernel, Painter};
use crate::passes::{BuildContext, Invocation, LoadedPass, Network, Recorder, Variant};
use crate::plan::{FrameInputs, Plan, Resource, Size, fingerprint, printout};
use crate::resources::{DeviceFit, Object, Store, allocate};
use crate::samples::Scaling;
use crate::sketch::{FrameBuilder, Sketch};

pub struct Renderer {
    pub sketch: Arc<Sketch>,
    pub store: Store,
    pub builder: FrameBuilder,
    /// One for each pass.
    pub recorders: Vec<Recorder>,
    /// For each draw that has printed for a probe.
    pub printing_recorders: BTreeMap<usize, Recorder>,
    fits: BTreeMap<usize, DeviceFit>,
    scratch: Scratch,
    /// The part of a network's output that holds its picture.
    pub extents: BTreeMap<Resource, Size>,
    /// How often each pass has run.
    pub runs: Vec<u64>,
    /// How often a callback's data has been sent to a buffer.
    pub uploads: u64,
    pub printouts: Printouts,
    /// `None` where nobody has asked for one.
    pub nan_scan: Option<NanScan>,
    pub watch: Option<DeviceWatch>,
}

/// Why a schedule is run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// For the user to see. It is timed, and prints.
    Frame {
        scans: bool,
    },
    Timing,
    Replay,
}

/// Makes the pipelines of the pass with this index.
pub fn build_pass(context: &Context, sketch: &Sketch, index: usize, variant: Variant) -> Result<Recorder> {
    build_loaded(context, &sketch.plan, index, &*sketch.passes[index], variant)
}

pub fn build_loaded(
    context: &Context,
    plan: &Plan,
    index: usize,
    loaded: &dyn LoadedPass,
    variant: Variant,
) -> Result<Recorder> {
    let pass = &plan.passes[index];
    let context =
        BuildContext { gpu: context.gpu(), cuda: &context.cuda, assets: &context.assets, plan, pass, variant };
    loaded.build(&context).map_err(|error| error.or_at(&pass.site))
}

fn build_fit(context: &Context, sketch: &Sketch, network: &Network, weights: &[f32]) -> Result<DeviceFit> {
    let called_as = network.arithmetic.map(|arithmetic| Function::new(&network.model, sketch.target, arithmetic));
    let kernel = kernel_choice::first_choice(context, network)?.inference;
    DeviceFit::new(&context.kernels, kernel, &network.model, weights, network.is_picture(), called_as)
}

impl Renderer {
    /// Makes the resources. The `recorders` are left to the caller, who can build them meanwhile.
    pub fn new(context: &Context, sketch: Arc<Sketch>, window: Size) -> Result<Self> {
        let gpu = context.gpu();
        let mut store = Store::default();
        let mut fits = BTreeMap::new();
        for (index, network) in sketch.networks() {
            let weights = network.first_weights();
            let fit = build_fit(context, &sketch, network, &weights)
                .map_err(|error| error.or_at(&sketch.plan.passes[index].site))?;
            let content = fingerprint((&network.model.desc, bytemuck::cast_slice::<_, u8>(&weights)));
            store.insert(Resource::Weights(index), Object::Buffer(fit.shader_buffer().clone()), content);
            fits.insert(index, fit);
            if !network.is_picture() {
                let scaling = network.first_scaling().bytes();
                store.insert(
                    Resource::Scaling(index),
                    Object::Buffer(gpu.buffer_with(&scaling)?),
                    fingerprint(&scaling),
                );
            }
        }
        allocate::targets(&mut store, gpu, &sketch.plan, &sketch.flow, window)?;
        allocate::buffers(&mut store, gpu, &sketch.plan, &sketch.flow)?;
        allocate::images(&mut store, gpu, &context.assets, &sketch.plan, &sketch.flow)?;
        let pass_count = sketch.passes.len();
        if sketch.flow.is_read(Resource::Flags) || (0..pass_count).any(|pass| sketch.is_guarded(pass)) {
            store.insert(Resource::Flags, Object::Buffer(gpu.buffer(8 * pass_count as u64)?), UNWRITTEN);
        }
        if sketch.flow.is_read(Resource::Printout) {
            store.insert(Resource::Printout, Object::Buffer(gpu.buffer(printout::BYTES)?), UNWRITTEN);
        }
        Ok(Self {
            store,
            builder: FrameBuilder::new(&sketch, window),
            recorders: Vec::new(),
            printing_recorders: BTreeMap::new(),
            fits,
            scratch: Scratch::default(),
            extents: BTreeMap::new(),
            runs: vec![0; pass_count],
            uploads: 0,
            printouts: Printouts::default(),
            nan_scan: context.is_live.then(|| NanScan::new(context, &sketch)).transpose()?,
            watch: None,
            sketch,
        })
    }

    pub fn size_of(&self, resource: Resource) -> Size {
        match &self.watch {
            Some(on) if resource == Resource::Watch => on.watch.size(&self.sketch.plan, &self.builder.sizes),
            _ => self.builder.sizes.of(&self.sketch.plan, resource),
        }
    }

    pub fn fit(&self, pass: usize) -> Result<&DeviceFit> {
        let Some(fit) = self.fits.get(&pass) else { bail!("`{}` has no network", self.sketch.plan.passes[pass].name) };
        Ok(fit)
    }

    /// Call this after the flat weights of the network at `pass` have been written.
    pub fn weights_changed(&mut self, commands: &mut Commands, pass: usize) -> Result<()> {
        self.store.invalidate(Resource::Weights(pass));
        self.fit(pass)?.refresh(commands)
    }

    pub fn set_scaling(&mut self, commands: &mut Commands, pass: usize, scaling: &Scaling) -> Result<()> {
        self.store.invalidate(Resource::Scaling(pass));
        commands.write_buffer(self.store.object(Resource::Scaling(pass))?.buffer()?, 0, &scaling.bytes())
    }

    pub fn replace_painter(
        &mut self,
        commands: &mut Commands,
        pass: usize,
        kernel: Kernel,
        painter: Option<Painter>,
    ) -> Result<()> {
        painter.iter().try_for_each(|painter| painter.weights().refresh(commands))?;
        if let Some(fit) = self.fits.get_mut(&pass) {
            fit.kernel = kernel;
            fit.painter = painter;
        }
        Ok(())
    }

    /// Targets that follow the window start again from zero, but for Shadertoy's buffers. On failure nothing changes.
    pub fn resize(&mut self, context: &Context, window: Size) -> Result<()> {
        let mut store = self.store.clone();
        let Sketch { plan, flow, .. } = &*self.sketch;
        allocate::targets(&mut store, context.gpu(), plan, flow, window)?;
        allocate::keep_shadertoy_buffers(&mut store, &self.store, context.gpu(), plan, flow)?;
        self.store = store;
        self.builder.sizes.window = window;
        Ok(())
    }

    /// Puts `only`, or every target and buffer, back to how a first load makes it. On failure nothing changes.
    pub fn clear(&mut self, context: &Context, only: Option<Resource>) -> Result<()> {
        let Sketch { plan, flow, .. } = &*self.sketch;
        let mut cleared = self.store.clone();
        cleared.remove_targets();
        allocate::targets(&mut cleared, context.gpu(), plan, flow, self.builder.sizes.window)?;
        allocate::buffers(&mut cleared, context.gpu(), plan, flow)?;
        match only {
            None => self.store = cleared,
            Some(Resource::Target(id)) => [Resource::Target(id), Resource::Previous(id)]
                .into_iter()
                .for_each(|part| self.store.adopt(part, &cleared)),
            Some(other) => self.store.adopt(other, &cleared),
        }
        self.nan_scan.iter_mut().for_each(NanScan::start_over);
        Ok(())
    }

    /// Call this after a frame was interrupted: what passes with loops wrote is not what its fingerprint says.
    pub fn invalidate_interrupted(&mut self) {
        self.scratch = Scratch::default();
        for (pass, usage) in self.sketch.flow.passes.iter().enumerate() {
            if self.sketch.is_guarded(pass) && !usage.once {
                let targets = usage.writes.iter().filter(|output| matches!(output, Resource::Target(_)));
                targets.for_each(|&target| self.store.invalidate(target));
            }
        }
    }

    /// Brings `wanted` and all feedback up to date.
    pub fn render(
        &mut self,
        commands: &mut Commands,
        inputs: &FrameInputs,
        mode: Mode,
        wanted: &[Resource],
        preview: Option<Size>,
    ) -> Result<()> {
        let flow = &self.sketch.flow;
        let mut nodes = self.builder.nodes(&self.sketch, inputs, mode, 0..flow.passes.len(), preview)?;
        let watch_size = self.size_of(Resource::Watch);
        if let Some(watch) = &self.watch {
            watch.allocate(commands.gpu(), &mut self.store, watch_size)?;
            watch.add_nodes(&self.sketch, inputs, &self.builder.sizes, &mut nodes);
        }
        let plan = FramePlan::new(nodes, &self.store.states, &flow.carried, mode);
        let schedule = Schedule::for_frame(&plan, &self.store.states, wanted.iter().chain(&flow.persistent).copied());
        let scans = self.nan_scan.as_ref().is_some_and(NanScan::is_due);
        if scans {
            self.scan_unseen(commands, &schedule.stale)?;
        }
        let mut store = self.store.clone();
        if let Err(error) = self.execute(commands, &plan, &schedule, &mut store, Purpose::Frame { scans }) {
            // The passes before the failure have run, and a kernel that failed may have written anything.
            schedule.stale.iter().for_each(|&resource| self.store.invalidate(resource));
            return Err(error);
        }
        self.store = store;
        for node in schedule.steps.iter().map(|step| &plan.nodes[step.node]) {
            if let Work::Pass { arguments, .. } = &node.work {
                self.extents.extend(arguments.extent.map(|extent| (node.usage.writes[0], extent)));
            }
        }
        self.show_scenes(commands, inputs, wanted)
    }

    /// Looks for NaN in all that has changed since the last look, but for `skipped`.
    pub fn scan_unseen(&mut self, commands: &mut Commands, skipped: &BTreeSet<Resource>) -> Result<()> {
        let Some(scan) = &mut self.nan_scan else { return Ok(()) };
        let mut unseen =
            scan.unseen(&self.sketch, &self.store).into_iter().filter(|resource| !skipped.contains(resource));
        unseen.try_for_each(|resource| scan.scan(commands, &self.sketch, &self.store, resource, None))
    }

    /// Fills those of `wanted` that are panels of a scene: its target with the user's functions, or with the fits.
    pub fn show_scenes(&mut self, commands: &mut Commands, inputs: &FrameInputs, wanted: &[Resource]) -> Result<()> {
        let sketch = self.sketch.clone();
        for (_, learn) in sketch.plan.learners() {
            let Some(scene) = learn.rows.as_ref().and_then(|rows| rows.scene) else { continue };
            for (panel, calls_originals) in [(learn.teacher, true), (learn.output, false)] {
                let [panel, target] = [panel, scene.target].map(Resource::Target);
                if !wanted.contains(&panel) && !sketch.flow.is_read(panel) {
                    continue;
                }
                let plan = self.plan_replay(target, &FrameInputs { calls_originals, ..inputs.clone() })?;
                let content = plan.content(&self.store.states, target);
                if self.store.states.content(panel) != content {
                    let drawn =
                        commands.timed(Span::Pass(scene.pass), |commands| self.replay(commands, &plan, target))?;
                    self.store.object(panel)?.copy_from(commands, &drawn);
                    self.store.states.get_mut(panel).content = content;
                }
            }
        }
        Ok(())
    }

    /// All passes that `resource` depends on within a frame, as they would run with `inputs`.
    pub fn plan_replay(&mut self, resource: Resource, inputs: &FrameInputs) -> Result<FramePlan> {
        let passes = self.sketch.flow.upstream(resource, self.sketch.passes.len());
        let nodes = self.builder.nodes(&self.sketch, inputs, Mode::Replay, passes, None)?;
        Ok(FramePlan::new(nodes, &self.store.states, &self.sketch.flow.carried, Mode::Replay))
    }

    /// The passes that feed the teacher of the learner at `pass`, as they would run with `inputs`.
    pub fn plan_teacher(&mut self, pass: usize, inputs: &FrameInputs) -> Result<FramePlan> {
        let passes = self.sketch.teacher_passes[&pass].iter().copied();
        let nodes = self.builder.nodes(&self.sketch, inputs, Mode::Replay, passes, None)?;
        Ok(FramePlan::new(nodes, &self.store.states, &self.sketch.flow.carried, Mode::Replay))
    }

    /// What `teacher` holds in `plan`. Only scratch copies are written, and only where nothing is right already.
    pub fn replay(&mut self, commands: &mut Commands, plan: &FramePlan, teacher: Resource) -> Result<Object> {
        let mut view = self.scratch.view(&self.store, plan);
        let schedule = Schedule::for_resource(plan, &view.states, teacher);
        self.scratch.redirect(commands, &mut view, &self.store, &self.sketch.flow, plan, &schedule)?;
        self.execute(commands, plan, &schedule, &mut view, Purpose::Replay)?;
        self.scratch.keep(&view, &schedule);
        view.object(teacher).cloned()
    }

    /// Runs all of the teacher's passes in a `Span::Benchmark`, which leaves out the making of the scratch copies.
    pub fn time_teacher(&mut self, commands: &mut Commands, plan: &FramePlan, teacher: Resource) -> Result<()> {
        self.run_afresh(commands, plan, teacher, Purpose::Replay)
    }

    /// The same with each pass in its own `Span::Pass`.
    pub fn time_passes(&mut self, commands: &mut Commands, plan: &FramePlan, resource: Resource) -> Result<()> {
        self.run_afresh(commands, plan, resource, Purpose::Timing)
    }

    fn run_afresh(
        &mut self,
        commands: &mut Commands,
        plan: &FramePlan,
        teacher: Resource,
        purpose: Purpose,
    ) -> Result<()> {
        let mut view = self.store.clone();
        let schedule = Schedule::from_scratch(plan, teacher);
        self.scratch.redirect(commands, &mut view, &self.store, &self.sketch.flow, plan, &schedule)?;
        commands.timed(Span::Benchmark, |commands| self.execute(commands, plan, &schedule, &mut view, purpose))?;
        self.scratch.keep(&view, &schedule);
        Ok(())
    }

    fn execute(
        &mut self,
        commands: &mut Commands,
        plan: &FramePlan,
        schedule: &Schedule,
        store: &mut Store,
        purpose: Purpose,
    ) -> Result<()> {
        for step in &schedule.steps {
            let node = &plan.nodes[step.node];
            match &node.work {
                Work::Upload(bytes) => self.upload(commands, store.object_mut(node.usage.writes[0])?, bytes)?,
                &Work::Frame { image, number } => {
                    if let Some(texels) = self.builder.frame(&self.sketch, image, number)? {
                        self.upload(commands, store.object_mut(Resource::Image(image))?, &texels)?;
                    }
                }
                &Work::Pass { index, ref arguments } => {
                    self.runs[index] += 1;
                    let pass = &self.sketch.plan.passes[index];
                    let fit = self.fits.get(&index);
                    let invocation =
                        Invocation { pass, arguments, store, fit, first_drawn: &step.first_drawn, shadow: None };
                    let record = |commands: &mut Commands| self.recorders[index](commands, &invocation);
                    let timed = |commands: &mut Commands| commands.timed(Span::Pass(index), record);
                    let recorded = match purpose {
                        Purpose::Replay => record(commands),
                        // A draw prints only for a pixel that is probed.
                        Purpose::Frame { .. } if !node.usage.is_draw() && prints(&self.sketch, index) => {
                            self.printouts.capture(commands, store, index, None, timed)
                        }
                        _ => timed(commands),
                    };
                    recorded.map_err(|error| error.or_at(&pass.site))?;
                }
                Work::Watch { index, arguments } => {
                    self.watch
                        .iter()
                        .try_for_each(|watch| watch.record(commands, store, *index, arguments, &step.first_drawn))?;
                }
            }
            plan.apply(step.node, &mut store.states);
            if let (Purpose::Frame { scans: true }, &Work::Pass { index, .. }, Some(scan)) =
                (purpose, &node.work, &mut self.nan_scan)
            {
                node.usage
                    .writes
                    .iter()
                    .try_for_each(|&output| scan.scan(commands, &self.sketch, store, output, Some(index)))?;
            }
        }
        Ok(())
    }

    fn upload(&mut self, commands: &mut Commands, object: &mut Object, bytes: &[u8]) -> Result<()> {
        if let Object::Image(image) = object {
            return commands.write_image(image, image.size, bytes);
        }
        object.resize(commands.gpu(), bytes.len() as u64)?;
        self.uploads += 1;
        commands.write_buffer(object.buffer()?, 0, bytes)
    }
}
