//! Keeps a learner's pool in step with its teacher.

use super::renderer::Renderer;
use super::{Engine, Learner};
use crate::diagnostic::Result;
use crate::gpu::Commands;
use crate::plan::{Domain, Moment, Resource};
use crate::samples::picture::PictureSource;

const TEACHER_SPAN: &str = "teacher for samples";
const SAMPLING_SPAN: &str = "sampling";
/// The timed spans of filling a slice.
pub const SLICE_SPANS: [&str; 2] = [TEACHER_SPAN, SAMPLING_SPAN];
/// Slices whose inputs are checked in each frame. One change there has them all checked.
const SPOT_CHECKS: usize = 3;
/// Frames in a row in which the teacher may change by itself before the user is told.
const RESTLESS_FRAMES: u32 = 8;
/// Picking a sample by contrast costs more than training on it, so a short run draws each this many times.
const DRAWS_PER_SAMPLE: u64 = 2;
const FEWEST_PER_SLICE: u64 = 256;

impl Engine {
    /// Starts a learner afresh with a smaller pool, if `steps` updates could not use all of its own.
    /// A picture that is learned whole keeps all its pixels.
    pub fn size_pool_for(&mut self, learner: usize, steps: u64) -> Result<()> {
        let (pass, training) = (self.learners[learner].pass, self.learners[learner].desc.training);
        let samples = steps * u64::from(training.batch) / DRAWS_PER_SAMPLE;
        let per_slice = (samples / u64::from(training.slices)).max(FEWEST_PER_SLICE);
        if per_slice < training.per_slice.into() && !training.is_classic() && training.holdout > 0.0 {
            self.learners[learner] = Learner::with_pool(&self.context, &self.renderer, pass, Some(per_slice as u32))?;
        }
        Ok(())
    }
}

pub struct Sampler {
    pub source: PictureSource,
    pass: usize,
    teacher: Resource,
    domain: Domain,
    /// For each slice, the content of the teacher that it was filled from, and whether that is out of date.
    slices: Vec<(Option<u64>, bool)>,
    next_check: usize,
    next_fill: usize,
    /// The moment of the last survey, and what the first slice's teacher was then.
    last_survey: Option<(Moment, u64)>,
    restless: u32,
}

impl Sampler {
    pub fn new(source: PictureSource, pass: usize, teacher: Resource, domain: Domain) -> Self {
        let slices = vec![(None, true); source.slices.len()];
        Self { source, pass, teacher, domain, slices, next_check: 0, next_fill: 0, last_survey: None, restless: 0 }
    }

    pub fn stale_slices(&self) -> usize {
        self.slices.iter().filter(|(_, stale)| *stale).count()
    }

    /// Has every slice filled again.
    pub fn distrust(&mut self) {
        self.slices.iter_mut().for_each(|(_, stale)| *stale = true);
    }

    /// Whether the teacher has just proved to change with nobody touching it.
    pub fn became_restless(&self) -> bool {
        self.restless == RESTLESS_FRAMES
    }

    fn content(&self, renderer: &mut Renderer, moment: &Moment, slice: usize) -> Result<u64> {
        let outlook = renderer.teacher_outlook(self.pass, &self.domain.moment_at(self.source.slices[slice], moment))?;
        Ok(renderer.content(&outlook, self.teacher))
    }

    /// Marks the slices whose teacher has changed, and gives whether there were any.
    pub fn survey(&mut self, renderer: &mut Renderer, moment: &Moment, thorough: bool) -> Result<bool> {
        let first = self.content(renderer, moment, 0)?;
        let earlier = self.last_survey.replace((moment.clone(), first));
        let moved = earlier.as_ref().is_some_and(|(_, content)| *content != first);
        let touched = earlier.is_some_and(|(then, _)| {
            (&then.params, then.mouse, then.orbit) != (&moment.params, moment.mouse, moment.orbit)
        });
        if moved && !touched || self.restless >= RESTLESS_FRAMES {
            self.restless = self.restless.saturating_add(1);
        } else {
            self.restless = 0;
        }
        let (count, mut changed, mut checked) = (self.slices.len(), moved, 0);
        while checked < if thorough || touched || changed { count } else { SPOT_CHECKS.min(count) } {
            let slice = self.next_check;
            (self.next_check, checked) = ((slice + 1) % count, checked + 1);
            if let (Some(content), false) = self.slices[slice]
                && content != self.content(renderer, moment, slice)?
            {
                (self.slices[slice].1, changed) = (true, true);
            }
        }
        Ok(changed)
    }

    /// Fills the next stale slice, if there is one.
    pub fn refresh_one(&mut self, commands: &mut Commands, renderer: &mut Renderer, moment: &Moment) -> Result<()> {
        let count = self.slices.len();
        let Some(slice) = (0..count).map(|ahead| (self.next_fill + ahead) % count).find(|&slice| self.slices[slice].1)
        else {
            return Ok(());
        };
        let outlook = renderer.teacher_outlook(self.pass, &self.domain.moment_at(self.source.slices[slice], moment))?;
        let image =
            commands.timed(TEACHER_SPAN, |commands| renderer.replay(commands, &outlook, self.teacher, false))?;
        if self.source.pool.filled() == 0 {
            self.source.warm_up(commands, &image)?;
        }
        commands.timed(SAMPLING_SPAN, |commands| self.source.fill(commands, slice, &image))?;
        (self.slices[slice], self.next_fill) = ((Some(renderer.content(&outlook, self.teacher)), false), slice + 1);
        Ok(())
    }

    /// Fills every stale slice, one submission each, since a driver gives up on a long one.
    /// Gives the seconds that the device spent picking samples.
    pub fn refresh_all(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        moment: &Moment,
        mut report: impl FnMut(),
    ) -> Result<f64> {
        let mut seconds = 0.0;
        while self.stale_slices() > 0 {
            self.refresh_one(commands, renderer, moment)?;
            let timings = commands.flush()?.timings();
            seconds +=
                timings.iter().filter(|(name, _)| name == SAMPLING_SPAN).map(|(_, seconds)| seconds).sum::<f64>();
            report();
        }
        Ok(seconds)
    }
}
