//! Runs a teacher's passes again, into scratch copies, for its learner.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Outlook, Renderer, Work, note_effect};
use crate::diagnostic::Result;
use crate::engine::schedule::Mode;
use crate::gpu::{Commands, Image};
use crate::plan::{Moment, PassKind, Resource};
use crate::render::{FRESH, Held};

impl Renderer {
    /// The passes that feed the teacher of the learner at `pass`, as they would run at `moment`.
    pub fn teacher_outlook(&mut self, pass: usize, moment: &Moment) -> Result<Outlook> {
        self.outlook(moment, Mode::Replay, &self.sketch.clone().flow.feeds[&pass], None)
    }

    pub fn content(&self, outlook: &Outlook, resource: Resource) -> u64 {
        outlook.forecast.content(&self.store, resource)
    }

    /// The image of `teacher` in `outlook`. Only scratch copies are written, and only where no image is right already.
    /// With `afresh` every pass runs, in a timed span that leaves out the making of those copies.
    pub fn replay(
        &mut self,
        commands: &mut Commands,
        outlook: &Outlook,
        teacher: Resource,
        afresh: bool,
    ) -> Result<Arc<Image>> {
        let Outlook { nodes, work, forecast } = outlook;
        let mut view = self.store.clone();
        for (resource, held) in &mut view.0 {
            let last = forecast.content(&self.store, *resource);
            if let Some(scratch) =
                self.scratch.get(resource).filter(|scratch| scratch.content == last && held.content != last)
            {
                *held = scratch.clone();
            }
        }
        let stale = forecast.stale(nodes, &view, [teacher], afresh);
        for &resource in &stale {
            let live = self.store.get(resource)?;
            let spare = self
                .scratch
                .remove(&resource)
                .map(|scratch| scratch.object)
                .filter(|spare| spare.is_shaped_like(&live.object));
            // What the only writer leaves alone is in the spare already, from the copy that made it.
            let is_renewed = spare.is_some() && self.sketch.has_one_whole_writer(resource);
            let object = spare.map_or_else(|| live.object.blank_like(commands.gpu()), Ok)?;
            let first = nodes
                .iter()
                .zip(work)
                .zip(&forecast.effects)
                .find(|((node, _), effect)| effect.active && node.writes.contains(&resource));
            let cleared = matches!(first, Some(((_, Work::Pass(index, ..)), _))
                if matches!(&self.sketch.plan.passes[*index].kind, PassKind::Draw(draw) if draw.clear.is_some() && Resource::Target(draw.target) == resource));
            if !cleared && !is_renewed {
                object.copy_from(commands, &live.object);
            }
            view.0.insert(resource, Held::new(object, FRESH));
        }
        let mut drawn = BTreeSet::new();
        let mut passes =
            nodes.iter().zip(work).zip(&forecast.effects).filter(|((node, _), effect)| effect.runs(node, &stale));
        let mut run = |commands: &mut Commands| {
            passes.try_for_each(|((node, work), effect)| {
                self.perform(commands, work, &mut view, &mut drawn)?;
                note_effect(&mut view, node, effect)
            })
        };
        if afresh { commands.timed("teacher", run) } else { run(commands) }?;
        self.scratch.extend(
            view.0
                .iter()
                .filter(|(resource, _)| stale.contains(resource))
                .map(|(resource, held)| (*resource, held.clone())),
        );
        view.get(teacher)?.object.image().cloned()
    }
}
