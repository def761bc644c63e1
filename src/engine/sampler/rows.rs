//! The sampler of a teacher that writes its own rows. It measures their scaling, and keeps bringing fresh points.

use std::sync::Arc;

use super::stability::Stability;
use super::{Change, FindingsRead, Remark, Sampler};
use crate::diagnostic::Result;
use crate::engine::renderer::Renderer;
use crate::gpu::{Buffer, Commands, Span};
use crate::kernel::KernelContext;
use crate::passes::LearnerSpec;
use crate::plan::{FrameInputs, Kind, Loss, Placement, Resource, RowRequest, Rows, Signature};
use crate::samples::rows::{RowSource, is_distance_field, is_usable};
use crate::samples::{Pool, Scaling};

/// Where the pool's scaling has come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ScalingSource {
    /// The next fill measures it.
    Nowhere,
    /// The teacher told nothing, being constant or empty. It is measured again when that changes.
    Guess,
    /// The teacher as it is now.
    Teacher,
    /// A fit, or the teacher as it was. It stays until the fit starts again.
    Past,
}

pub struct RowSampler {
    source: RowSource,
    pool: Pool,
    pass: usize,
    buffer: Resource,
    signature: Signature,
    /// What the outputs are scaled for. `None` for the user's own.
    loss: Option<Loss>,
    scaling_source: ScalingSource,
    /// `None` until a plain `float f(vec3)` has been tried for being a distance field.
    placement: Option<Placement>,
    /// For each slice, the key of its points. `None` is a slice that is stale.
    keys: Vec<Option<u32>>,
    next_fill: usize,
    /// How many frames of new samples there have been.
    frames: u32,
    /// The updates from one renewal of a slice to the next.
    interval: u64,
    stability: Stability,
    remarks: Vec<Remark>,
}

/// Runs the teacher of the learner at `pass`. The buffer holds its rows until the next run.
fn run(
    commands: &mut Commands,
    renderer: &mut Renderer,
    (pass, buffer): (usize, Resource),
    inputs: &FrameInputs,
    rows: RowRequest,
) -> Result<Arc<Buffer>> {
    let plan = renderer.plan_teacher(pass, &FrameInputs { rows, ..inputs.clone() })?;
    renderer.replay(commands, &plan, buffer)?.buffer().cloned()
}

/// One slice of rows in the teacher's units, from the learner at `pass` with its `buffer`. Waits for the device.
pub fn read_rows(
    commands: &mut Commands,
    renderer: &mut Renderer,
    teacher: (usize, Resource),
    inputs: &FrameInputs,
    request: RowRequest,
) -> Result<Vec<f32>> {
    let rows = run(commands, renderer, teacher, inputs, request)?;
    let copy = commands.read_buffer(&rows, 0..rows.bytes)?;
    commands.flush()?;
    Ok(copy.read())
}

impl RowSampler {
    pub fn new(context: &KernelContext, pool: Pool, pass: usize, spec: &LearnerSpec, rows: &Rows) -> Result<Self> {
        let draws = u64::from(pool.shape.per_slice) * u64::from(context.gpu.info().tuning.draws_per_row);
        let may_be_field = rows.signature.kind == Kind::Function && rows.signature.distance_box().is_some();
        let is_left_open = rows.sample.is_none() && spec.learn.choices.loss.is_none() && spec.built_in_loss().is_some();
        let stated_loss = spec.learn.choices.loss.filter(|_| rows.signature.kind != Kind::Samples);
        Ok(Self {
            source: RowSource::new(context, pool.shape)?,
            pass,
            buffer: Resource::Buffer(rows.buffer),
            signature: rows.signature.clone(),
            loss: spec.built_in_loss().map(|loss| stated_loss.unwrap_or(loss)),
            scaling_source: ScalingSource::Nowhere,
            placement: (!may_be_field || !is_left_open).then_some(Placement::Training),
            keys: vec![None; pool.shape.slices as usize],
            next_fill: 0,
            frames: 0,
            interval: (draws / u64::from(spec.training.batch)).max(1),
            stability: Stability::default(),
            remarks: Vec::new(),
            pool,
        })
    }

    fn rescale(&mut self, commands: &mut Commands, renderer: &mut Renderer, scaling: Scaling) -> Result<()> {
        if scaling != *self.pool.scaling() {
            self.invalidate();
            self.next_fill = 0;
            renderer.set_scaling(commands, self.pass, &scaling)?;
            self.pool.rescale(commands, scaling)?;
        }
        Ok(())
    }

    /// Settles whatever must be known of the teacher before a fill. Waits for the device, if there is any such thing.
    fn study(&mut self, commands: &mut Commands, renderer: &mut Renderer, inputs: &FrameInputs) -> Result<()> {
        let teacher = (self.pass, self.buffer);
        let mut read = |placement| read_rows(commands, renderer, teacher, inputs, RowRequest { key: 0, placement });
        if self.placement.is_none() {
            let is_field = is_distance_field(&read(Placement::Slopes)?);
            self.placement = Some(if is_field { Placement::NearSurface } else { Placement::Training });
            let note = "the function is a distance field, so it is learned mostly near its surface; \
                        `sdf(function(…))` also gives it a gradient and a ray-marched view";
            self.remarks.extend(is_field.then_some(Remark::Note(note)));
        }
        if self.scaling_source != ScalingSource::Nowhere {
            return Ok(());
        }
        let declared = Scaling::declared(&self.signature);
        let measured = if self.signature.kind == Kind::Distance || self.placement == Some(Placement::NearSurface) {
            Some(declared.clone().of_distances())
        } else {
            let values = read(Placement::Training)?;
            let rows: Vec<&[f32]> = values.chunks(self.pool.shape.row_len()).filter(|row| is_usable(row)).collect();
            Scaling::measured(&self.signature, self.loss, &rows)
        };
        self.scaling_source = if measured.is_some() { ScalingSource::Teacher } else { ScalingSource::Guess };
        self.rescale(commands, renderer, measured.unwrap_or(declared))
    }

    fn fill(&mut self, commands: &mut Commands, renderer: &mut Renderer, inputs: &FrameInputs, key: u32) -> Result<()> {
        let slice = key as usize % self.keys.len();
        let request = RowRequest { key, placement: self.placement.unwrap_or_default() };
        let rows = run(commands, renderer, (self.pass, self.buffer), inputs, request)?;
        self.keys[slice] = Some(key);
        self.source.fill(commands, &mut self.pool, slice, &rows)
    }
}

impl Sampler for RowSampler {
    fn pool(&self) -> &Pool {
        &self.pool
    }

    fn stale_slices(&self) -> usize {
        self.keys.iter().filter(|key| key.is_none()).count()
    }

    fn invalidate(&mut self) {
        self.keys.fill(None);
    }

    fn check(&mut self, renderer: &mut Renderer, inputs: &FrameInputs, _: bool) -> Result<Change> {
        let content = renderer.plan_teacher(self.pass, inputs)?.content(&renderer.store.states, self.buffer);
        if !self.stability.check(inputs, content).has_changed {
            return Ok(Change::None);
        }
        self.invalidate();
        self.scaling_source = match self.scaling_source {
            ScalingSource::Nowhere | ScalingSource::Guess => ScalingSource::Nowhere,
            ScalingSource::Teacher | ScalingSource::Past => ScalingSource::Past,
        };
        if self.signature.kind == Kind::Samples {
            self.frames = self.frames.wrapping_add(1);
            return Ok(Change::Streamed);
        }
        let warning = "the teacher changes in every frame, and a fit cannot follow that; make the time, or whatever \
                       else moves, an argument of the function";
        self.remarks.extend(self.stability.take_instability().then_some(Remark::Warning(warning)));
        Ok(Change::Changed)
    }

    fn take_remarks(&mut self) -> Vec<Remark> {
        std::mem::take(&mut self.remarks)
    }

    fn teacher_inputs(&self, inputs: &FrameInputs) -> Vec<FrameInputs> {
        vec![inputs.clone()]
    }

    fn refresh_one(&mut self, commands: &mut Commands, renderer: &mut Renderer, inputs: &FrameInputs) -> Result<()> {
        if self.stale_slices() == 0 {
            return Ok(());
        }
        self.study(commands, renderer, inputs)?;
        let count = self.keys.len();
        let mut in_turn = (0..count).map(|ahead| (self.next_fill + ahead) % count);
        let Some(slice) = in_turn.find(|&slice| self.keys[slice].is_none()) else { return Ok(()) };
        self.next_fill = slice + 1;
        // A stream has other elements picked in each frame.
        let key = (self.frames % (1 << 16)) * count as u32 + slice as u32;
        commands.timed(Span::Sampling(self.pass), |commands| self.fill(commands, renderer, inputs, key))
    }

    fn read_findings(&self, commands: &mut Commands) -> Result<FindingsRead> {
        self.source.read_counts(commands).map(FindingsRead::Rows)
    }

    /// It goes by the step alone, so that a count gives the same fit however it is split into frames.
    fn renew(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        inputs: &FrameInputs,
        step: u64,
    ) -> Result<u32> {
        if step > 0 && step.is_multiple_of(self.interval) && self.stale_slices() == 0 {
            self.fill(commands, renderer, inputs, (step / self.interval - 1 + self.keys.len() as u64) as u32)?;
        }
        Ok((self.interval - step % self.interval) as u32)
    }

    fn restart(&mut self, commands: &mut Commands, renderer: &mut Renderer, scaling: Option<&Scaling>) -> Result<()> {
        // Going back to the first points makes a second fit the same as the first.
        for (slice, key) in self.keys.iter_mut().enumerate() {
            *key = key.filter(|&key| key as usize == slice);
        }
        let Some(scaling) = scaling else {
            if self.scaling_source == ScalingSource::Past {
                self.scaling_source = ScalingSource::Nowhere;
                self.invalidate();
            }
            return Ok(());
        };
        if scaling != self.pool.scaling() || self.scaling_source == ScalingSource::Nowhere {
            self.scaling_source = ScalingSource::Past;
            self.rescale(commands, renderer, scaling.clone())?;
        }
        let warning = "the fit keeps the scaling of the loss that it was learned with, so this `loss` does not work as \
                       it should; start afresh with `reset`, and with no `from`";
        self.remarks.extend((!scaling.suits(self.loss)).then_some(Remark::Warning(warning)));
        Ok(())
    }
}
