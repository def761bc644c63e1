//! Samples of a teacher that writes its own rows: they only need scaling.

use std::sync::Arc;

use super::{Pool, PoolShape, row_glsl};
use crate::diagnostic::Result;
use crate::gpu::{Binding, Buffer, Commands, Descriptor, Pipeline};
use crate::kernel::{KernelContext, Template, shader};

/// The share of the rows above which a problem is told.
const MANY: f64 = 0.05;

/// `Counts` in `shaders/samples/scale.comp`.
#[repr(C)]
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
pub struct RowCounts {
    usable: u32,
    not_finite: u32,
    /// These two are among the usable ones.
    far_inputs: u32,
    far_outputs: u32,
}

impl RowCounts {
    pub fn rejects_all(&self) -> bool {
        self.usable == 0
    }

    pub fn warnings(&self) -> Vec<&'static str> {
        let all = f64::from(self.usable) + f64::from(self.not_finite);
        let problems = [
            (
                self.not_finite,
                "many of the teacher's samples are NaN or infinite, and are left out; look for a division by zero, \
                 or `sqrt` and `pow` of a negative number, or narrow the `domain`",
            ),
            (
                self.far_inputs,
                "many of the teacher's inputs lie outside the fit's range; give a `domain` that holds them",
            ),
            (
                self.far_outputs,
                "the teacher's values have grown far beyond those that the fit was scaled for; `reset` scales it anew",
            ),
        ];
        let found = problems.into_iter().filter(|&(count, _)| f64::from(count) > MANY * all).map(|(_, why)| why);
        let none = "the teacher gives no samples: its `mask` is nowhere above 0";
        found.chain((all == 0.0).then_some(none)).collect()
    }
}

pub struct RowSource {
    counts: Arc<Buffer>,
    kernel: Arc<Pipeline>,
}

impl RowSource {
    pub fn new(context: &KernelContext, PoolShape { inputs, outputs, .. }: PoolShape) -> Result<Self> {
        let template = Template::default().with("INPUTS", inputs).with("OUTPUTS", outputs);
        let main = template.fill(shader!("samples/scale.comp"));
        let source = [&row_glsl(inputs, outputs), shader!("samples/scaling.glsl"), &main].concat();
        Ok(Self {
            counts: context.gpu.buffer(size_of::<RowCounts>() as u64)?,
            kernel: context.pipeline("scale.comp", &source, &[Descriptor::Storage; 4], 8)?,
        })
    }

    /// `rows` is one slice in the teacher's units.
    pub fn fill(&self, commands: &mut Commands, pool: &mut Pool, slice: usize, rows: &Arc<Buffer>) -> Result<()> {
        let count = pool.shape.slice_rows();
        commands.fill_buffer(&self.counts, 0..self.counts.bytes, 0);
        let buffers = [rows, &pool.rows, &self.counts, pool.scaling_buffer()];
        let bindings = commands.bind(&self.kernel, &buffers.map(Binding::Buffer))?;
        commands.dispatch(&bindings, bytemuck::bytes_of(&[slice as u32 * count, count]), [count.div_ceil(64), 1, 1]);
        pool.note_filled(slice);
        Ok(())
    }

    /// Gives a buffer that will hold the `RowCounts` of the last slice.
    pub fn read_counts(&self, commands: &mut Commands) -> Result<Arc<Buffer>> {
        commands.read_buffer(&self.counts, 0..self.counts.bytes)
    }
}

/// For rows of a `float f(vec3)` whose weights are the lengths of its gradient: whether it is a distance field, or a
/// bound on one that is tight enough to march.
pub fn is_distance_field(rows: &[f32]) -> bool {
    let rows = rows.as_chunks::<5>().0;
    let mut slopes: Vec<f32> = rows.iter().map(|&[.., slope]| slope).collect();
    slopes.sort_by(f32::total_cmp);
    let [low, high] = [1, 3].map(|quarter| slopes[quarter * slopes.len() / 4]);
    let inside = rows.iter().filter(|&&[.., value, _]| value < 0.0).count();
    (0.4..1.2).contains(&low) && high < 1.3 * low && (1..rows.len() * 2 / 5).contains(&inside)
}

/// For a row as the teacher wrote it.
pub fn is_usable(row: &[f32]) -> bool {
    row.iter().all(|value| value.is_finite()) && row.last() > Some(&0.0)
}
