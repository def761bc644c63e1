//! Finds the passes whose loops have run out of budget.

use std::sync::Arc;
use std::time::Duration;

use super::{Engine, Frame, Notice};
use crate::diagnostic::Result;
use crate::gpu::{Buffer, Commands};
use crate::plan::Resource;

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

    /// Like `retire`, but a frame that is still running after `patience` is given up.
    pub fn retire_within(&mut self, frame: Frame, patience: Duration) -> Result<()> {
        if frame.is_done_within(patience)? || !self.context.gpu().info().software {
            return self.retire(frame);
        }
        while !frame.is_done_within(Duration::from_millis(50))? {
            self.raise_flags();
        }
        self.renderer.distrust_loops();
        self.learners.iter_mut().for_each(|learner| learner.sampler.distrust());
        // No loop is to blame, so the flags are lowered unread.
        let mut commands = self.context.gpu().commands()?;
        self.collect_flags(&mut commands)?;
        commands.finish().map(drop)
    }

    /// Makes every invocation that has counted loops give up, in work that is already running. A GPU has a time limit
    /// of its own, and the host cannot reach its memory so.
    pub(super) fn raise_flags(&self) {
        let flags = self.renderer.store.get(Resource::LoopFlags).and_then(|held| held.object.buffer());
        flags.iter().filter(|_| self.context.gpu().info().software).for_each(|flags| flags.overwrite_with_ones());
    }
}
