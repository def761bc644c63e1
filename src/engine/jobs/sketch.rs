//! Trains one learner of a sketch, through the same frames as a live session.

use super::driver::Job;
use crate::diagnostic::Result;
use crate::engine::frames::Engine;
use crate::engine::learner::Learner;
use crate::engine::request::{FrameRequest, Pace};
use crate::engine::training::TrainingLoop;
use crate::plan::FrameInputs;

/// A GPU idles while the first frame is recorded, so that one is short. Each frame is scored, so later ones grow,
/// slowly enough that one is recorded while the one before it runs.
const FIRST_FRAME_SECONDS: f64 = 0.004;
const FRAME_GROWTH: f64 = 1.25;
const LONGEST_FRAME_SECONDS: f64 = 0.032;
/// Picking a sample by contrast costs more than training on it, so a short run draws each this many times.
const DRAWS_PER_SAMPLE: u64 = 2;
const FEWEST_PER_SLICE: u64 = 256;
/// The clock runs for `samples`, and each frame gets at most this many updates.
const STREAM_UPDATES: u32 = 16;

pub struct SketchJob {
    /// Its only learner is the one that is trained.
    pub engine: Engine,
    pub inputs: FrameInputs,
    /// The most updates between two points of the history.
    most_updates: u32,
    frame_seconds: f64,
}

impl SketchJob {
    /// For `steps` updates of the learner with this index. The others are dropped.
    pub fn new(mut engine: Engine, inputs: FrameInputs, index: usize, steps: u64, most_updates: u32) -> Result<Self> {
        let mut learner = engine.learners.swap_remove(index);
        engine.learners.clear();
        let training = learner.desc.training;
        let samples = steps.saturating_mul(training.batch.into()) / DRAWS_PER_SAMPLE;
        let per_slice = (samples / u64::from(training.slices)).max(FEWEST_PER_SLICE);
        // A short run gets a smaller pool, but a picture that is learned whole keeps all its pixels.
        if per_slice < training.per_slice.into()
            && !training.is_classic()
            && training.holdout > 0.0
            && learner.learn.rows.is_none()
        {
            learner = Learner::new(&engine.context, &engine.renderer, learner.pass, Some(per_slice as u32))?;
        }
        let most_updates = if learner.learns_a_stream() { most_updates.min(STREAM_UPDATES) } else { most_updates };
        engine.learners.push(learner);
        Ok(Self { engine, inputs, most_updates, frame_seconds: FIRST_FRAME_SECONDS })
    }
}

impl Job for SketchJob {
    fn state(&self) -> &TrainingLoop {
        &self.engine.learners[0].state
    }

    fn state_mut(&mut self) -> &mut TrainingLoop {
        &mut self.engine.learners[0].state
    }

    fn reset(&mut self) -> Result<()> {
        self.engine.with_learner(0, Learner::reset)
    }

    fn start_count(&mut self, count: u64) {
        self.frame_seconds = FIRST_FRAME_SECONDS;
        self.engine.learners[0].start_count(count);
    }

    /// The next frame is recorded while the device works on this one, where two may be in flight.
    fn round(&mut self) -> Result<()> {
        let advance = self.engine.learners[0].learns_a_stream();
        if advance {
            self.inputs.frame += 1;
            self.inputs.time += self.inputs.dt;
        }
        let still = FrameRequest::still(&self.inputs, &[]);
        self.engine.submit(FrameRequest {
            advance,
            pace: Pace::Fixed,
            interval: self.frame_seconds,
            most_updates: self.most_updates,
            ..still
        })?;
        self.frame_seconds = LONGEST_FRAME_SECONDS.min(FRAME_GROWTH * self.frame_seconds);
        if self.engine.is_full() {
            self.engine.retire_oldest()?;
        }
        Ok(())
    }

    fn drain(&mut self) -> Result<()> {
        self.engine.drain()
    }
}
