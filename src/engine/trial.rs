//! A new sketch's first frame, which tells whether it may take the place of the old one.

use std::time::{Duration, Instant};

use super::schedule::Mode;
use super::{Engine, Notice, Order};
use crate::diagnostic::{Result, bail};
use crate::gpu::{Binding, Commands, Descriptor, Layout, faults};
use crate::plan::{Moment, Resource};
use crate::sketch::Hooks;

/// Asked again and again while a trial is slow, whether to give it up.
type Impatience<'a> = &'a mut dyn FnMut() -> bool;

/// A trial that is done by then is never given up.
const PATIENCE: Duration = Duration::from_secs(1);

impl Engine {
    /// Runs the first frame to its end.
    pub fn start(&mut self, order: Order) -> Result<()> {
        self.first_frame(None, order, &mut || false)
    }

    /// The same for a session, from copies of what `earlier` holds, which is left as it was.
    /// From then on a callback that fails keeps its last good values, and is reported once.
    pub fn start_live(&mut self, earlier: Option<&Engine>, order: Order, impatience: Impatience) -> Result<()> {
        if faults::strikes("device-lost-in-trial") {
            self.context.gpu().lose();
        }
        self.first_frame(earlier, order, impatience)?;
        self.estimate_slices();
        self.try_idle_passes(earlier, order.moment, impatience)?;
        self.renderer.mishaps = Some(Vec::new());
        Ok(())
    }

    /// The passes with code that `earlier` does not have.
    pub fn new_passes<'a>(&'a self, earlier: Option<&'a Engine>) -> impl Iterator<Item = usize> {
        let (passes, known) = (&self.sketch().passes, earlier.map_or(&[][..], |earlier| &earlier.sketch().passes));
        (0..passes.len()).filter(move |&pass| {
            passes[pass].fingerprint().is_some_and(|code| known.iter().all(|old| old.fingerprint() != Some(code)))
        })
    }

    fn first_frame(&mut self, earlier: Option<&Engine>, order: Order, impatience: Impatience) -> Result<()> {
        let (mut commands, sketch) = (self.context.gpu().commands()?, self.sketch().clone());
        let warnings = sketch.rehearse(order.moment, self.renderer.sizes.window)?;
        self.notices.extend(sketch.warnings.iter().cloned().chain(warnings).map(Notice::Problem));
        self.renderer.store.add_scenes(&mut commands, &sketch)?;
        if let Some(earlier) = earlier {
            self.renderer.store.inherit(&mut commands, &earlier.renderer.store)?;
        }
        self.renderer.render(&mut commands, order.moment, Mode::Hold, order.wanted, order.preview)?;
        for hooks in self.new_passes(earlier).filter_map(|pass| sketch.passes[pass].hooks()) {
            self.try_hooks(&mut commands, hooks)?;
        }
        self.finish_trial(commands, impatience)
    }

    /// Nothing trains in a trial, so a learner's own code is called by itself.
    fn try_hooks(&self, commands: &mut Commands, hooks: &Hooks) -> Result<()> {
        if hooks.lines.is_empty() && !hooks.is_unusual {
            return Ok(());
        }
        let (gpu, flags) = (self.context.gpu(), self.renderer.store.get(Resource::LoopFlags));
        let sums = gpu.buffer(Hooks::TRIAL_BYTES)?;
        let flags = flags.and_then(|held| held.object.buffer()).unwrap_or(&sums);
        let layout = Layout { descriptors: vec![Descriptor::Storage; 2], push_bytes: 0 };
        let bindings =
            commands.bind(&gpu.compute_pipeline(&hooks.trial, &layout)?, &[&sums, flags].map(Binding::Buffer))?;
        commands.dispatch(&bindings, &[], [1; 3]);
        Ok(())
    }

    /// Runs, on copies, the new passes with loops that the first frame had no need of, so that an endless loop
    /// fails the load even in a simulation that is paused or a picture that is not in view.
    fn try_idle_passes(&mut self, earlier: Option<&Engine>, moment: &Moment, impatience: Impatience) -> Result<()> {
        let sketch = self.sketch().clone();
        let is_idle = |&pass: &usize| {
            sketch.is_guarded(pass) && sketch.passes[pass].hooks().is_none() && self.renderer.runs[pass] == 0
        };
        let idle = self.new_passes(earlier).filter(is_idle);
        let wanted: Vec<Resource> = idle.flat_map(|pass| sketch.flow.passes[pass].writes.clone()).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let (kept, extents) = (self.renderer.store.clone(), self.renderer.extents.clone());
        let mut commands = self.context.gpu().commands()?;
        for (resource, held) in &mut self.renderer.store.0 {
            if !matches!(resource, Resource::Scene(_) | Resource::Weights(_) | Resource::LoopFlags) {
                held.object = held.object.duplicate(&mut commands)?;
            }
        }
        self.renderer.render(&mut commands, moment, Mode::Advance, &wanted, None)?;
        (self.renderer.store, self.renderer.extents) = (kept, extents);
        self.finish_trial(commands, impatience)
    }

    fn finish_trial(&mut self, mut commands: Commands, impatience: Impatience) -> Result<()> {
        let (flags, submission) = (self.collect_flags(&mut commands)?, commands.submit()?);
        let (began, mut given_up) = (Instant::now(), false);
        while !submission.is_done_within(PATIENCE / 20)? {
            given_up = given_up || began.elapsed() > PATIENCE && impatience();
            if given_up {
                self.raise_flags();
            }
        }
        if given_up {
            bail!("the first frame was still running after {:.1} s, and was given up", began.elapsed().as_secs_f64());
        }
        self.timings = submission.timings();
        self.judge_flags(flags)
    }

    /// Where the first frame rendered a teacher, no slice of it takes much longer than that frame did.
    fn estimate_slices(&mut self) {
        let seconds: f64 = self.timings.iter().map(|(_, seconds)| seconds).sum();
        for index in 0..self.learners.len() {
            if seconds > 0.0 && self.teacher_renders(&self.learners[index]) > 0 {
                self.learners[index].expect_slices_to_take(seconds);
            }
        }
    }
}
