//! Keeps a learner's pool in step with its teacher.

mod picture;
mod rows;
mod stability;

use std::sync::Arc;

use super::renderer::Renderer;
use crate::diagnostic::Result;
use crate::gpu::{Buffer, Commands, Span};
use crate::plan::FrameInputs;
use crate::samples::picture::StatisticsRead;
use crate::samples::{Pool, Scaling};
pub use picture::PictureSampler;
pub use rows::{RowSampler, read_rows};

/// What a check found of the teacher.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    None,
    /// It is another function now.
    Changed,
    /// It has given new samples, as `samples` may in every frame.
    Streamed,
}

/// What filling has found out, on its way to the host.
pub enum FindingsRead {
    Picture(StatisticsRead),
    /// It will hold `RowCounts`.
    Rows(Arc<Buffer>),
}

pub trait Sampler: Send {
    fn pool(&self) -> &Pool;

    fn stale_slices(&self) -> usize;

    /// Has every slice filled again.
    fn invalidate(&mut self);

    /// Marks the slices whose teacher has changed.
    fn check(&mut self, renderer: &mut Renderer, inputs: &FrameInputs, checks_all: bool) -> Result<Change>;

    /// What the user should know. Each is given once.
    fn take_remarks(&mut self) -> Vec<Remark>;

    /// The frames in which the teacher is seen, when the sketch's own has `inputs`.
    fn teacher_inputs(&self, inputs: &FrameInputs) -> Vec<FrameInputs>;

    /// Fills the next stale slice, if there is one.
    fn refresh_one(&mut self, commands: &mut Commands, renderer: &mut Renderer, inputs: &FrameInputs) -> Result<()>;

    fn read_findings(&self, commands: &mut Commands) -> Result<FindingsRead>;

    /// Puts fresh points into the pool, if that is due before the update `step`. Gives the updates until it next is.
    fn renew(&mut self, _: &mut Commands, _: &mut Renderer, _: &FrameInputs, _step: u64) -> Result<u32> {
        Ok(u32::MAX)
    }

    /// Call this when the weights are replaced, with their scaling, or with `None` for weights that have learned nothing.
    fn restart(&mut self, _: &mut Commands, _: &mut Renderer, _: Option<&Scaling>) -> Result<()> {
        Ok(())
    }
}

pub enum Remark {
    Warning(&'static str),
    Note(&'static str),
}

/// Fills every stale slice, one submission each, since a driver gives up on a long one.
/// Gives the seconds that the device spent picking samples for the learner at `pass`.
pub fn refresh_all(
    sampler: &mut dyn Sampler,
    commands: &mut Commands,
    renderer: &mut Renderer,
    pass: usize,
    inputs: &FrameInputs,
    mut on_slice: impl FnMut(),
) -> Result<f64> {
    let mut seconds = 0.0;
    while sampler.stale_slices() > 0 {
        sampler.refresh_one(commands, renderer, inputs)?;
        seconds += commands.flush()?.timings().of(Span::Sampling(pass)).unwrap_or(0.0);
        on_slice();
    }
    Ok(seconds)
}
