//! Which pass reads and writes what, and what follows from that.

use std::collections::{BTreeMap, BTreeSet};

use super::Loaded;
use crate::diagnostic::Result;
use crate::plan::{Blend, PassKind, Plan, Resource};

#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub reads: Vec<Resource>,
    pub writes: Vec<Resource>,
}

#[derive(Debug, Default)]
pub struct Flow {
    pub passes: Vec<Usage>,
    /// Read in a frame before that frame has written them: state that a replay must leave alone.
    pub carried: BTreeSet<Resource>,
    /// Those whose history matters, so that they are brought up to date whether or not anyone looks.
    pub persistent: BTreeSet<Resource>,
    /// For each learner's pass, the passes that its teacher depends on.
    pub feeds: BTreeMap<usize, BTreeSet<usize>>,
}

impl Flow {
    pub(super) fn new(plan: &Plan, loaded: &[Loaded]) -> Result<Self> {
        let mut flow = Self::default();
        let (mut written, mut read_early) = (BTreeSet::new(), BTreeSet::new());
        for (index, (pass, loaded)) in plan.passes.iter().zip(loaded).enumerate() {
            let usage = usage(plan, index, loaded, &written);
            if !pass.inputs.once {
                read_early.extend(usage.reads.iter().filter(|resource| !written.contains(*resource)));
                written.extend(&usage.writes);
                flow.persistent.extend(usage.writes.iter().filter(|_| pass.is_partial()));
            }
            flow.passes.push(usage);
        }
        flow.carried = read_early.intersection(&written).copied().collect();
        flow.persistent.extend(&flow.carried);
        for (index, usage) in flow.passes.iter().enumerate() {
            let written_later = |read: &Resource| flow.passes[index..].iter().any(|later| later.writes.contains(read));
            if usage.reads.iter().any(|read| flow.carried.contains(read) && written_later(read)) {
                flow.persistent.extend(&usage.writes);
            }
        }
        let remembered = flow.passes.iter().flat_map(|usage| &usage.reads).chain(&plan.show);
        let remembered: Vec<_> = remembered
            .filter_map(|read| if let Resource::Previous(id) = read { Some(Resource::Target(*id)) } else { None })
            .collect();
        flow.persistent.extend(remembered);
        for (index, learn) in plan.learners() {
            let feeds = flow.upstream(Resource::Target(learn.teacher), index);
            if feeds.is_empty() {
                let name = &plan.targets[learn.teacher].name;
                return Err(plan.passes[index]
                    .site
                    .error(format!("no pass above this one writes the teacher `{name}`")));
            }
            flow.feeds.insert(index, feeds);
        }
        Ok(flow)
    }

    /// The passes before `end` that `resource` depends on within a frame.
    fn upstream(&self, resource: Resource, end: usize) -> BTreeSet<usize> {
        let (mut needed, mut passes) = (BTreeSet::from([resource]), BTreeSet::new());
        for (index, usage) in self.passes[..end].iter().enumerate().rev() {
            if usage.writes.iter().any(|written| needed.contains(written)) {
                passes.insert(index);
                needed.extend(&usage.reads);
            }
        }
        passes
    }

    pub fn is_read(&self, resource: Resource) -> bool {
        self.passes.iter().any(|usage| usage.reads.contains(&resource))
    }

    pub fn last_writer(&self, resource: Resource, end: usize) -> Option<usize> {
        self.passes[..end].iter().rposition(|usage| usage.writes.contains(&resource))
    }
}

fn usage(plan: &Plan, index: usize, loaded: &Loaded, written: &BTreeSet<Resource>) -> Usage {
    let pass = &plan.passes[index];
    let Loaded::Program(program) = loaded else {
        let output = plan.targets.iter().position(|target| target.network == Some(index));
        return Usage {
            reads: vec![Resource::Weights(index)],
            writes: output.map(Resource::Target).into_iter().collect(),
        };
    };
    let mut usage = Usage::default();
    if let PassKind::Draw(draw) = &pass.kind {
        let target = Resource::Target(draw.target);
        usage.writes.push(target);
        // Blending onto the last frame reads it.
        usage.reads.extend(
            (draw.clear.is_none() && draw.blend != Blend::None && !written.contains(&target)).then_some(target),
        );
    }
    // A resource that is only measured counts as read, since its size can change.
    let bound = program.feeders.iter().filter(|feeder| feeder.reads || !feeder.writes);
    usage.reads.extend(bound.filter_map(|feeder| feeder.resource()));
    for (_, output) in program.outputs() {
        if !usage.writes.contains(&output) {
            usage.writes.push(output);
        }
    }
    usage
}
