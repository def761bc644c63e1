//! Tells whether a save has changed what feeds a learner's teacher.

use std::collections::BTreeSet;

use super::frame::FrameBuilder;
use super::loaded::Sketch;
use crate::diagnostic::Result;
use crate::graph::Mode;
use crate::plan::{Contents, FrameInputs, Resource, Size, fingerprint};

/// It is equal for two sketches whose teachers are computed in the same way in each of `frames`. Names, comments and
/// unrelated passes do not count. `learner` is the index of the learner's pass.
pub fn teacher_fingerprint(
    sketch: &Sketch,
    learner: usize,
    frames: impl IntoIterator<Item = FrameInputs>,
    window: Size,
) -> Result<u64> {
    let Sources { passes, resources } = Sources::of(sketch, learner);
    // Indices shift when a declaration is added above, so resources are numbered in the order of their discovery.
    let numbered = |list: &[Resource]| -> Vec<Option<usize>> {
        list.iter().map(|resource| resources.iter().position(|known| known == resource)).collect()
    };
    let mut parts: Vec<u64> = resources.iter().map(|&resource| describe(sketch, resource)).collect();
    let mut builder = FrameBuilder::new(sketch, window);
    for inputs in frames {
        for node in builder.nodes(sketch, &inputs, Mode::Replay, passes.iter().copied(), None)? {
            let writes = numbered(&node.usage.writes);
            if writes.iter().any(Option::is_some) {
                parts.push(fingerprint((node.signature, node.usage.once, numbered(&node.usage.reads), writes)));
            }
        }
    }
    Ok(fingerprint(parts))
}

/// All that a teacher depends on: in its own frame, through feedback, and through other learners.
#[derive(Default)]
struct Sources {
    passes: BTreeSet<usize>,
    resources: Vec<Resource>,
}

impl Sources {
    fn of(sketch: &Sketch, learner: usize) -> Self {
        let mut sources = Self::default();
        // Each is a resource, and the pass that reads it.
        let mut reads: Vec<(Resource, usize)> = teacher_of(sketch, learner).into_iter().collect();
        while let Some((resource, reader)) = reads.pop() {
            let is_known = sources.resources.contains(&resource);
            if !is_known {
                sources.resources.push(resource);
            }
            match resource {
                _ if is_known => {}
                Resource::Previous(id) => reads.push((Resource::Target(id), usize::MAX)),
                Resource::Scene(id) => reads.push((Resource::Buffer(sketch.plan.scenes[id].vertices), reader)),
                Resource::Weights(pass) => reads.extend(teacher_of(sketch, pass)),
                _ => {}
            }
            let is_feedback = sketch.flow.carried.contains(&resource);
            for writer in sketch.flow.writers(resource).filter(|&writer| writer < reader || is_feedback) {
                if sources.passes.insert(writer) {
                    reads.extend(sketch.flow.passes[writer].reads.iter().map(|&read| (read, writer)));
                }
            }
        }
        sources
    }
}

fn teacher_of(sketch: &Sketch, pass: usize) -> Option<(Resource, usize)> {
    let learner = sketch.passes[pass].network()?.learner.as_ref()?;
    Some((learner.learn.feed(), pass))
}

/// A fingerprint of what a resource is, and of what it holds before any pass has run.
fn describe(sketch: &Sketch, resource: Resource) -> u64 {
    let plan = &sketch.plan;
    match resource {
        Resource::Target(id) | Resource::Previous(id) => {
            let is_previous = resource == Resource::Previous(id);
            fingerprint((plan.targets[id].format, plan.depth_of(id).is_some(), plan.shape_of(resource), is_previous))
        }
        Resource::Image(id) => {
            fingerprint((plan.images[id].picture.fingerprint, plan.images[id].srgb, plan.shape_of(resource)))
        }
        Resource::Buffer(id) => match &plan.buffers[id].contents {
            Contents::Bytes(bytes) => fingerprint(bytes),
            Contents::Zeroed(len) => fingerprint((len, plan.buffers[id].element)),
            Contents::Callback(_) => 0,
        },
        Resource::Scene(id) => fingerprint(&plan.scenes[id].triangles),
        Resource::Weights(pass) => sketch.passes[pass].network().map_or(0, |network| {
            fingerprint((&network.model.desc, bytemuck::cast_slice::<f32, u8>(&network.first_weights())))
        }),
        _ => 0,
    }
}
