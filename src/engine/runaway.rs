//! Finds the passes whose loops have run out of budget.

use std::sync::Arc;

use super::schedule::Mode;
use super::{Engine, Notice};
use crate::diagnostic::Result;
use crate::gpu::{Buffer, Commands};
use crate::plan::{Moment, Resource};

impl Engine {
    /// Records a read of the flags, and lowers them. `None` where no pass has a loop.
    pub(super) fn collect_flags(&self, commands: &mut Commands) -> Result<Option<Arc<Buffer>>> {
        let Ok(held) = self.renderer.store.get(Resource::LoopFlags) else { return Ok(None) };
        let flags = held.object.buffer()?;
        let copy = commands.read_buffer(flags, 0..flags.bytes)?;
        commands.fill_buffer(flags, 0..flags.bytes, 0);
        Ok(Some(copy))
    }

    /// A raised flag is an error; or in a running session, a report, once for each pass.
    pub(super) fn judge_flags(&mut self, flags: Option<Arc<Buffer>>) -> Result<()> {
        for (pass, error) in flags.map(|flags| self.sketch().runaway_loops(&flags.read())).unwrap_or_default() {
            if self.renderer.mishaps.is_none() {
                return Err(error);
            }
            self.notices.extend(self.runaways.insert(pass).then_some(Notice::Problem(error)));
        }
        Ok(())
    }

    /// Runs, on copies, the new passes with loops that the first frame had no need of, so that an endless loop
    /// fails the load even in a simulation that is paused or a picture that is not in view.
    pub fn try_idle_passes(&mut self, earlier: Option<&Engine>, moment: &Moment) -> Result<()> {
        let sketch = self.sketch().clone();
        let is_new = |index: usize| {
            earlier.is_none_or(|earlier| {
                !earlier.sketch().passes.iter().any(|old| old.fingerprint() == sketch.passes[index].fingerprint())
            })
        };
        let idle = (0..sketch.passes.len())
            .filter(|&index| sketch.is_guarded(index) && self.renderer.runs[index] == 0 && is_new(index));
        let wanted: Vec<Resource> = idle.flat_map(|index| sketch.flow.passes[index].writes.clone()).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let (kept, extents) = (self.renderer.store.clone(), self.renderer.extents.clone());
        let tried = self.with_commands(|engine, commands| {
            for (resource, held) in &mut engine.renderer.store.0 {
                if !matches!(resource, Resource::Scene(_) | Resource::Weights(_) | Resource::LoopFlags) {
                    held.object = held.object.duplicate(commands)?;
                }
            }
            engine.renderer.render(commands, moment, Mode::Advance, &wanted, None)
        });
        (self.renderer.store, self.renderer.extents) = (kept, extents);
        tried
    }
}
