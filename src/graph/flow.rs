//! Which pass reads and writes what, and what follows from that for every frame.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::node::{LoadOp, Usage};
use crate::plan::Resource;

#[derive(Debug, Default)]
pub struct Flow {
    pub passes: Vec<Arc<Usage>>,
    /// Feedback state: a frame reads these before it writes them.
    pub carried: BTreeSet<Resource>,
    /// Those whose history matters, so that they are brought up to date whether or not anyone looks.
    pub persistent: BTreeSet<Resource>,
}

impl Flow {
    /// `shown` is what the script shows, which counts as read.
    pub fn new(usages: impl IntoIterator<Item = Usage>, shown: Option<Resource>) -> Self {
        let mut flow = Self::default();
        let mut written = BTreeSet::new();
        let mut read_before_written = BTreeSet::new();
        for mut usage in usages {
            let is_blended =
                |&&(target, load_op): &&(Resource, LoadOp)| load_op == LoadOp::Blend && !written.contains(&target);
            usage.reads.extend(usage.attachments.iter().filter(is_blended).map(|(target, _)| target));
            if !usage.once {
                read_before_written.extend(usage.reads.iter().filter(|read| !written.contains(*read)));
                written.extend(&usage.writes);
                if usage.partial {
                    flow.persistent.extend(&usage.writes);
                }
            }
            flow.passes.push(Arc::new(usage));
        }
        flow.carried = read_before_written.intersection(&written).copied().collect();
        flow.carry_shared_outputs();
        flow.persistent.extend(&flow.carried);
        // A pass that reads state before its step cannot be run later, when that content is gone.
        for (index, usage) in flow.passes.iter().enumerate() {
            let is_written_later =
                |read: &Resource| flow.passes[index..].iter().any(|later| later.writes.contains(read));
            if usage.reads.iter().any(|read| flow.carried.contains(read) && is_written_later(read)) {
                flow.persistent.extend(&usage.writes);
            }
        }
        for read in flow.passes.iter().flat_map(|usage| &usage.reads).chain(&shown) {
            if let Resource::Previous(id) = read {
                flow.persistent.insert(Resource::Target(*id));
            }
        }
        flow
    }

    /// A pass that steps feedback cannot run again within its frame. So neither can another pass that writes the
    /// same resource: it would build on its own earlier result.
    fn carry_shared_outputs(&mut self) {
        let repeating = || self.passes.iter().filter(|usage| !usage.once);
        let is_shared = |output: &Resource| repeating().filter(|usage| usage.writes.contains(output)).count() > 1;
        loop {
            let steps_feedback = |usage: &&Arc<Usage>| usage.writes.iter().any(|output| self.carried.contains(output));
            let mut outputs = repeating().filter(steps_feedback).flat_map(|usage| usage.writes.iter().copied());
            let Some(shared) = outputs.find(|output| !self.carried.contains(output) && is_shared(output)) else {
                return;
            };
            self.carried.insert(shared);
        }
    }

    /// The passes before `end` that `resource` depends on within one frame.
    pub fn upstream(&self, resource: Resource, end: usize) -> BTreeSet<usize> {
        let mut needed = BTreeSet::from([resource]);
        let mut passes = BTreeSet::new();
        for (index, usage) in self.passes[..end].iter().enumerate().rev() {
            if usage.writes.iter().any(|written| needed.contains(written)) {
                passes.insert(index);
                needed.extend(&usage.reads);
            }
        }
        passes
    }

    pub fn writers(&self, resource: Resource) -> impl Iterator<Item = usize> {
        (0..self.passes.len()).filter(move |&pass| self.passes[pass].writes.contains(&resource))
    }

    pub fn last_writer(&self, resource: Resource, end: usize) -> Option<usize> {
        self.writers(resource).take_while(|&pass| pass < end).last()
    }

    pub fn is_read(&self, resource: Resource) -> bool {
        self.passes.iter().any(|usage| usage.reads.contains(&resource))
    }

    pub fn is_shared_with_cuda(&self, resource: Resource) -> bool {
        let is_used = |usage: &Usage| usage.reads.contains(&resource) || usage.writes.contains(&resource);
        self.passes.iter().any(|usage| usage.is_cuda && is_used(usage))
    }

    pub fn is_mipmapped(&self, resource: Resource) -> bool {
        self.passes.iter().any(|usage| usage.mipmapped.contains(&resource))
    }

    /// Whether one launch writes `resource`, means to write all of it, and does not read it.
    pub fn has_one_whole_writer(&self, resource: Resource) -> bool {
        let [writer] = self.writers(resource).collect::<Vec<_>>()[..] else { return false };
        let usage = &self.passes[writer];
        !usage.is_draw() && !usage.partial && !usage.reads.contains(&resource)
    }
}
