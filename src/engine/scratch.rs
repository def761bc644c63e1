//! The copies that a replay of a teacher writes, so that what is on the screen stays as it is.

use crate::diagnostic::Result;
use crate::gpu::Commands;
use crate::graph::{Flow, FramePlan, LoadOp, Schedule, UNWRITTEN};
use crate::plan::Resource;
use crate::resources::Store;

#[derive(Default)]
pub struct Scratch(Store);

impl Scratch {
    /// The live resources, but with a copy from an earlier replay wherever only that holds what `plan` would give.
    pub fn view(&self, live: &Store, plan: &FramePlan) -> Store {
        let mut view = live.clone();
        for resource in self.0.resources() {
            let wanted = plan.content(&live.states, resource);
            if self.0.states.content(resource) == wanted && live.states.content(resource) != wanted {
                view.adopt(resource, &self.0);
            }
        }
        view
    }

    /// Puts a copy into `view` for each resource that `schedule` writes.
    pub fn redirect(
        &mut self,
        commands: &mut Commands,
        view: &mut Store,
        live: &Store,
        flow: &Flow,
        plan: &FramePlan,
        schedule: &Schedule,
    ) -> Result<()> {
        for &resource in &schedule.stale {
            let original = live.object(resource)?;
            let spare = self.0.find(resource).filter(|spare| spare.is_shaped_like(original)).cloned();
            // What the only writer leaves alone is in the spare already, from the copy that made it.
            let is_overwritten = spare.is_some() && flow.has_one_whole_writer(resource);
            let copy = spare.map_or_else(|| original.blank_like(commands.gpu()), Ok)?;
            if !is_overwritten && !is_cleared(plan, resource) {
                copy.copy_from(commands, original);
            }
            view.insert(resource, copy, UNWRITTEN);
            // If the replay fails, the spare no longer holds what it did.
            self.0.adopt(resource, view);
        }
        Ok(())
    }

    /// Remembers what a replay has written, for the next one.
    pub fn keep(&mut self, view: &Store, schedule: &Schedule) {
        schedule.stale.iter().for_each(|&resource| self.0.adopt(resource, view));
    }
}

fn is_cleared(plan: &FramePlan, resource: Resource) -> bool {
    let first_writer = plan.first_writer(resource).map(|node| &node.usage);
    first_writer.is_some_and(|usage| usage.attachments.contains(&(resource, LoadOp::Clear)))
}
