//! A learner's whole pool at once, for the commands that wait for it.

use super::{Learner, MANY_REJECTED};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::renderer::Renderer;
use crate::fit::Capture;
use crate::gpu::Commands;
use crate::nn::Losses;
use crate::plan::Moment;
use crate::samples::picture::Rejections;

impl Learner {
    /// Fills the whole pool, and fails if it holds nothing usable. Gives the seconds spent picking samples.
    pub fn gather(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        moment: &Moment,
        report: impl FnMut(),
    ) -> Result<(f64, Option<Diagnostic>)> {
        self.sampler.survey(renderer, moment, true)?;
        let seconds = self.sampler.refresh_all(commands, renderer, moment, report)?;
        let counts = self.sampler.source.read_rejections(commands)?;
        self.rejections = commands.flush().map(|_| Rejections::read(&counts, self.desc.training.per_slice))?;
        let rejected = self.rejections.not_finite + self.rejections.not_opaque;
        if rejected > 0.9999 {
            return Err(self.site.error(self.rejections.describe()));
        }
        Ok((seconds, (rejected > MANY_REJECTED).then(|| self.site.warning(self.rejections.describe()))))
    }

    /// The losses on every held-out sample of the pool. Waits for the device.
    pub fn score(&self, commands: &mut Commands) -> Result<Option<Losses>> {
        let sums = self.scorer.score(commands, &self.sampler.source.pool, u32::MAX)?;
        commands.flush().map(|_| Losses::read(&sums))
    }

    /// The pool, once it is full. Waits for the device.
    pub fn capture(&self, commands: &mut Commands, renderer: &Renderer) -> Result<Capture> {
        let size = renderer.sizes.of_target(&renderer.sketch.plan, self.learn.teacher);
        Ok(Capture::new(
            self.sampler.source.pool.read(commands)?,
            size,
            self.learn.choices.clone(),
            self.learn.domain.clone(),
            self.origin.clone(),
        ))
    }
}
