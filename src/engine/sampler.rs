//! Keeps a learner's pool in step with its teacher.

use super::renderer::Renderer;
use crate::diagnostic::Result;
use crate::gpu::{Commands, Span};
use crate::graph::FramePlan;
use crate::plan::{Domain, FrameInputs, Resource};
use crate::samples::picture::PictureSource;

/// How many slices are checked in each frame. A change in one of them has all checked.
const SPOT_CHECKS: usize = 3;
/// Frames in a row in which the teacher may change by itself before the user is told.
const UNSTABLE_FRAMES: u32 = 8;

pub struct Sampler {
    pub source: PictureSource,
    pass: usize,
    teacher: Resource,
    domain: Domain,
    /// For each slice, the content of the teacher that it was filled from. `None` is a slice that is stale.
    contents: Vec<Option<u64>>,
    next_check: usize,
    next_fill: usize,
    /// The inputs of the last check, and the content of the first slice's teacher then.
    last_check: Option<(FrameInputs, u64)>,
    /// The frames in a row in which the teacher changed although the user did nothing.
    unstable_frames: u32,
}

impl Sampler {
    pub fn new(source: PictureSource, pass: usize, teacher: Resource, domain: Domain) -> Self {
        let contents = vec![None; source.slices.len()];
        Self {
            source,
            pass,
            teacher,
            domain,
            contents,
            next_check: 0,
            next_fill: 0,
            last_check: None,
            unstable_frames: 0,
        }
    }

    pub fn stale_slices(&self) -> usize {
        self.contents.iter().filter(|content| content.is_none()).count()
    }

    /// Has every slice filled again.
    pub fn invalidate(&mut self) {
        self.contents.fill(None);
    }

    /// Whether the last check proved that the teacher changes by itself. That is true only once.
    pub fn became_unstable(&self) -> bool {
        self.unstable_frames == UNSTABLE_FRAMES
    }

    fn plan(&self, renderer: &mut Renderer, inputs: &FrameInputs, slice: usize) -> Result<FramePlan> {
        renderer.plan_teacher(self.pass, &self.domain.inputs_at(self.source.slices[slice], inputs))
    }

    fn content(&self, renderer: &mut Renderer, inputs: &FrameInputs, slice: usize) -> Result<u64> {
        Ok(self.plan(renderer, inputs, slice)?.content(&renderer.store.states, self.teacher))
    }

    /// Marks the slices whose teacher has changed, and gives whether there were any.
    pub fn check(&mut self, renderer: &mut Renderer, inputs: &FrameInputs, checks_all: bool) -> Result<bool> {
        let first = self.content(renderer, inputs, 0)?;
        let last_check = self.last_check.replace((inputs.clone(), first));
        let mut has_changed = last_check.as_ref().is_some_and(|(_, content)| *content != first);
        let has_user_acted = last_check.is_some_and(|(then, _)| {
            then.params != inputs.params || then.mouse != inputs.mouse || then.orbit != inputs.orbit
        });
        if has_changed && !has_user_acted || self.unstable_frames >= UNSTABLE_FRAMES {
            self.unstable_frames = self.unstable_frames.saturating_add(1);
        } else {
            self.unstable_frames = 0;
        }
        let count = self.contents.len();
        for checked in 0..count {
            if checked >= SPOT_CHECKS && !(checks_all || has_user_acted || has_changed) {
                break;
            }
            let slice = self.next_check;
            self.next_check = (slice + 1) % count;
            if let Some(content) = self.contents[slice]
                && content != self.content(renderer, inputs, slice)?
            {
                self.contents[slice] = None;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    /// Fills the next stale slice, if there is one.
    pub fn refresh_one(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        inputs: &FrameInputs,
    ) -> Result<()> {
        let count = self.contents.len();
        let mut in_turn = (0..count).map(|ahead| (self.next_fill + ahead) % count);
        let Some(slice) = in_turn.find(|&slice| self.contents[slice].is_none()) else { return Ok(()) };
        let plan = self.plan(renderer, inputs, slice)?;
        let image =
            commands.timed(Span::Teacher(self.pass), |commands| renderer.replay(commands, &plan, self.teacher))?;
        if self.source.pool.filled() == 0 {
            self.source.warm_up(commands, &image)?;
        }
        commands.timed(Span::Sampling(self.pass), |commands| self.source.fill(commands, slice, &image))?;
        self.contents[slice] = Some(plan.content(&renderer.store.states, self.teacher));
        self.next_fill = slice + 1;
        Ok(())
    }

    /// Fills every stale slice, one submission each, since a driver gives up on a long one.
    /// Gives the seconds that the device spent picking samples.
    pub fn refresh_all(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        inputs: &FrameInputs,
        mut on_slice: impl FnMut(),
    ) -> Result<f64> {
        let mut seconds = 0.0;
        while self.stale_slices() > 0 {
            self.refresh_one(commands, renderer, inputs)?;
            seconds += commands.flush()?.timings().of(Span::Sampling(self.pass)).unwrap_or(0.0);
            on_slice();
        }
        Ok(seconds)
    }
}
