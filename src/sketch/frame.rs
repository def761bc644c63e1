//! Runs a sketch's callbacks, and turns their results into the nodes of a frame.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::loaded::Sketch;
use super::lone;
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::{Mode, Node, PassArguments, Work};
use crate::plan::{Contents, FrameInputs, Learn, Resource, Size, Sizes, fingerprint};

/// The declaration that a callback belongs to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CallbackId {
    Buffer(usize),
    /// A moving picture, which has no callback but can fail like one.
    Image(usize),
    Pass(usize),
}

#[derive(Default)]
struct CallbackErrors {
    /// Whether a callback that fails keeps its last good result, so that the frame goes on.
    are_tolerated: bool,
    unread: Vec<Diagnostic>,
    /// Each callback's error is reported once.
    reported: BTreeSet<CallbackId>,
}

impl CallbackErrors {
    fn recover<T>(&mut self, id: CallbackId, error: Diagnostic, last_good: Option<T>) -> Result<T> {
        let Some(good) = last_good.filter(|_| self.are_tolerated) else { return Err(error) };
        if self.reported.insert(id) {
            self.unread.push(error);
        }
        Ok(good)
    }
}

pub struct FrameBuilder {
    /// As of the last frame that was no replay.
    pub sizes: Sizes,
    errors: CallbackErrors,
    last_data: BTreeMap<usize, Arc<[u8]>>,
    last_arguments: BTreeMap<usize, PassArguments>,
    last_iterations: BTreeMap<usize, Option<u32>>,
}

impl FrameBuilder {
    pub fn new(sketch: &Sketch, window: Size) -> Self {
        Self {
            sizes: Sizes::new(&sketch.plan, window),
            errors: CallbackErrors::default(),
            last_data: BTreeMap::new(),
            last_arguments: BTreeMap::new(),
            last_iterations: BTreeMap::new(),
        }
    }

    /// From now on a callback that fails keeps its last good result, and `take_errors` has its error, once.
    pub fn tolerate_errors(&mut self) {
        self.errors.are_tolerated = true;
    }

    pub fn take_errors(&mut self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.errors.unread)
    }

    /// A frame of a moving picture. `None` where it cannot be read, and the last one is to stay.
    pub fn frame(&mut self, sketch: &Sketch, id: usize, number: u64) -> Result<Option<Arc<[u8]>>> {
        let image = &sketch.plan.images[id];
        image.frames.as_ref().map(|frames| frames.read(number)).transpose().or_else(|why| {
            let error = lone::blame_shader(image.site.error(format!("{}: {why}", image.name)));
            self.errors.recover(CallbackId::Image(id), error, Some(None))
        })
    }

    /// What the pass with this index was given in the last frame that was no replay.
    pub fn last_arguments(&self, pass: usize) -> Option<&PassArguments> {
        self.last_arguments.get(&pass)
    }

    /// A learner's `iterations_per_frame`, if it has one.
    pub fn iterations(&mut self, sketch: &Sketch, pass: usize, inputs: &FrameInputs) -> Result<Option<u32>> {
        let last_good = self.last_iterations.entry(pass).or_default();
        match iterations(sketch, pass, inputs, &self.sizes) {
            Ok(count) => {
                *last_good = count;
                Ok(count)
            }
            Err(error) => self.errors.recover(CallbackId::Pass(pass), error, Some(*last_good)),
        }
    }

    /// All uploads, then `passes`. `preview` is the size at which a network's picture is shown, if it is only shown.
    pub fn nodes(
        &mut self,
        sketch: &Sketch,
        inputs: &FrameInputs,
        mode: Mode,
        passes: impl IntoIterator<Item = usize>,
        preview: Option<Size>,
    ) -> Result<Vec<Node>> {
        // A replay is at other inputs than those on the screen, so nothing of it is remembered.
        let remembers = mode != Mode::Replay;
        let mut sizes = self.sizes.clone();
        let mut nodes = Vec::new();
        for id in 0..sketch.plan.buffers.len() {
            let bytes = match buffer_data(sketch, id, inputs, &mut sizes) {
                Ok(None) => continue,
                Ok(Some(bytes)) => bytes.into(),
                Err(error) => self.errors.recover(CallbackId::Buffer(id), error, self.last_data.get(&id).cloned())?,
            };
            if remembers {
                self.last_data.insert(id, Arc::clone(&bytes));
            }
            nodes.push(Node::upload(Resource::Buffer(id), bytes));
        }
        for (id, image) in sketch.plan.images.iter().enumerate() {
            let texels = image.signal.as_ref().map(|signal| signal.bytes_at(inputs));
            nodes.extend(texels.map(|texels| Node::upload(Resource::Image(id), texels.into())));
            if let Some(frames) = &image.frames {
                let number = frames.number_at(&sketch.inputs_of_reader(Resource::Image(id), inputs));
                nodes.push(Node::frame(id, fingerprint((image.picture.fingerprint, image.srgb)), number));
            }
        }
        for index in passes {
            let arguments = match sketch.passes[index].arguments(&sketch.call(index, inputs, &sizes)) {
                Ok(arguments) => arguments,
                Err(error) => {
                    self.errors.recover(CallbackId::Pass(index), error, self.last_arguments.get(&index).cloned())?
                }
            };
            if remembers {
                self.last_arguments.insert(index, arguments.clone());
            }
            nodes.push(pass_node(sketch, index, arguments, &sizes, preview));
        }
        if remembers {
            self.sizes = sizes;
        }
        Ok(nodes)
    }
}

fn pass_node(
    sketch: &Sketch,
    index: usize,
    mut arguments: PassArguments,
    sizes: &Sizes,
    preview: Option<Size>,
) -> Node {
    let pass = &sketch.passes[index];
    let mut usage = sketch.flow.passes[index].clone();
    if let Some(own) = pass.usage_with_originals().filter(|_| arguments.calls_originals) {
        let is_of_fit = |read: &Resource| matches!(read, Resource::Weights(_) | Resource::Scaling(_));
        Arc::make_mut(&mut usage).reads.retain(|read| !is_of_fit(read) || own.reads.contains(read));
    }
    let shapes: Vec<Size> =
        usage.writes.iter().chain(&usage.reads).map(|&resource| sizes.of(&sketch.plan, resource)).collect();
    // A network can be evaluated at any size, so a picture that is only shown takes no more pixels than its panel.
    let is_of_network =
        |output: &&Resource| matches!(output, Resource::Target(id) if sketch.plan.targets[*id].network.is_some());
    if let Some(&output) = usage.writes.first().filter(is_of_network) {
        let is_only_shown = !sketch.flow.is_read(output) && !sketch.flow.persistent.contains(&output);
        let wanted = preview.filter(|_| is_only_shown).unwrap_or(shapes[0]);
        arguments.extent = Some([0, 1].map(|axis| wanted[axis].clamp(1, shapes[0][axis])));
    }
    let signature = fingerprint((pass.signature(), &arguments, shapes));
    Node { usage, signature, work: Work::Pass { index, arguments } }
}

/// The bytes of a buffer whose callback supplies them. Its length goes into `sizes`.
pub(super) fn buffer_data(
    sketch: &Sketch,
    id: usize,
    inputs: &FrameInputs,
    sizes: &mut Sizes,
) -> Result<Option<Vec<u8>>> {
    let buffer = &sketch.plan.buffers[id];
    let Contents::Callback(data) = &buffer.contents else { return Ok(None) };
    let value = sketch.script.supply(data, &sketch.inputs_of_reader(Resource::Buffer(id), inputs), sizes.window)?;
    let bytes = buffer.element.encode(&value).map_err(|why| buffer.site.key("data").error(format!("`data`: {why}")))?;
    sizes.lens[id] = (bytes.len() / buffer.element.stride) as u32;
    Ok(Some(bytes))
}

pub(super) fn iterations(sketch: &Sketch, pass: usize, inputs: &FrameInputs, sizes: &Sizes) -> Result<Option<u32>> {
    let Some(learner) = sketch.passes[pass].network().and_then(|network| network.learner.as_ref()) else {
        return Ok(None);
    };
    sketch.call(pass, inputs, sizes).option("iterations_per_frame", &learner.learn.iterations, Learn::iterations)
}
