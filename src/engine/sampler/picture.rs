//! The sampler of a target, which is rendered once for each slice.

use super::stability::{News, Stability};
use super::{Change, FindingsRead, Remark, Sampler};
use crate::diagnostic::Result;
use crate::engine::renderer::Renderer;
use crate::gpu::{Commands, Span};
use crate::graph::FramePlan;
use crate::plan::{Domain, FrameInputs, Resource};
use crate::samples::Pool;
use crate::samples::picture::PictureSource;

/// How many slices are checked in each frame. A change in one of them has all checked.
const SPOT_CHECKS: usize = 3;

pub struct PictureSampler {
    source: PictureSource,
    pool: Pool,
    pass: usize,
    teacher: Resource,
    domain: Domain,
    /// For each slice, the content of the teacher that it was filled from. `None` is a slice that is stale.
    contents: Vec<Option<u64>>,
    next_check: usize,
    next_fill: usize,
    stability: Stability,
}

impl PictureSampler {
    pub fn new(source: PictureSource, pool: Pool, pass: usize, teacher: Resource, domain: Domain) -> Self {
        let contents = vec![None; source.slices.len()];
        let stability = Stability::default();
        Self { source, pool, pass, teacher, domain, contents, next_check: 0, next_fill: 0, stability }
    }

    fn plan(&self, renderer: &mut Renderer, inputs: &FrameInputs, slice: usize) -> Result<FramePlan> {
        renderer.plan_teacher(self.pass, &self.domain.inputs_at(self.source.slices[slice], inputs))
    }

    fn content(&self, renderer: &mut Renderer, inputs: &FrameInputs, slice: usize) -> Result<u64> {
        Ok(self.plan(renderer, inputs, slice)?.content(&renderer.store.states, self.teacher))
    }
}

impl Sampler for PictureSampler {
    fn pool(&self) -> &Pool {
        &self.pool
    }

    fn stale_slices(&self) -> usize {
        self.contents.iter().filter(|content| content.is_none()).count()
    }

    fn invalidate(&mut self) {
        self.contents.fill(None);
    }

    fn check(&mut self, renderer: &mut Renderer, inputs: &FrameInputs, checks_all: bool) -> Result<Change> {
        let first = self.content(renderer, inputs, 0)?;
        let News { mut has_changed, has_user_acted } = self.stability.check(inputs, first);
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
        Ok(if has_changed { Change::Changed } else { Change::None })
    }

    fn take_remarks(&mut self) -> Vec<Remark> {
        let warning = "the teacher changes in every frame, and a fit cannot follow feedback or unmapped time; \
                       to learn an animation, give `learn` a span such as `time: [0, 4]`";
        self.stability.take_instability().then_some(Remark::Warning(warning)).into_iter().collect()
    }

    fn teacher_inputs(&self, inputs: &FrameInputs) -> Vec<FrameInputs> {
        self.source.slices.iter().map(|&slice| self.domain.inputs_at(slice, inputs)).collect()
    }

    fn refresh_one(&mut self, commands: &mut Commands, renderer: &mut Renderer, inputs: &FrameInputs) -> Result<()> {
        let count = self.contents.len();
        let mut in_turn = (0..count).map(|ahead| (self.next_fill + ahead) % count);
        let Some(slice) = in_turn.find(|&slice| self.contents[slice].is_none()) else { return Ok(()) };
        let plan = self.plan(renderer, inputs, slice)?;
        let teacher =
            commands.timed(Span::Teacher(self.pass), |commands| renderer.replay(commands, &plan, self.teacher))?;
        let image = teacher.image()?;
        if self.pool.filled() == 0 {
            self.source.warm_up(commands, &self.pool, image)?;
        }
        commands
            .timed(Span::Sampling(self.pass), |commands| self.source.fill(commands, &mut self.pool, slice, image))?;
        self.contents[slice] = Some(plan.content(&renderer.store.states, self.teacher));
        self.next_fill = slice + 1;
        Ok(())
    }

    fn read_findings(&self, commands: &mut Commands) -> Result<FindingsRead> {
        self.source.read_statistics(commands, &self.pool).map(FindingsRead::Picture)
    }
}
