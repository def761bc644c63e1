//! Teacher samples on the device. They outlive the teacher's image, so it need not be rendered again.

use std::sync::Arc;

use super::{Workshop, groups};
use crate::diagnostic::Result;
use crate::gpu::{Binding, Bindings, Buffer, Commands, Descriptor, Image, Pipeline};
use crate::network::{HELD_OUT_PER_SLICE, Sample, Samples, hash};
use crate::plan::{Coordinates, Sampling, Training};

/// Pixels among which a sample is picked by contrast.
const CANDIDATES: u32 = 16;

pub struct Pool {
    pub(super) samples: Arc<Buffer>,
    pub(super) slice_table: Arc<Buffer>,
    rejections: Arc<Buffer>,
    fill: Arc<Pipeline>,
    training: Training,
    pub slices: Vec<Coordinates>,
    /// Counts the changes to each slice; 0 while it is empty. Slices are filled in order.
    pub(super) versions: Vec<u64>,
}

/// The shares of the pixels tried that were refused.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rejections {
    pub not_finite: f64,
    pub not_opaque: f64,
}

impl Rejections {
    pub fn describe(&self) -> String {
        let reasons = [
            (self.not_opaque, "have an alpha other than 1 (write 1, or draw with `opaque: true`)"),
            (
                self.not_finite,
                "are NaN or infinite (look for a division by zero, or `sqrt` and `pow` of a negative number)",
            ),
        ];
        let found = reasons
            .iter()
            .filter(|(share, _)| *share >= 0.005)
            .map(|(share, why)| format!("{:.0}% {why}", 100.0 * share));
        format!("the teacher's pixels are rejected as samples: {}", found.collect::<Vec<_>>().join("; "))
    }

    /// Reads what `Pool::read_rejections` gave.
    pub fn read(counts: &Buffer, per_slice: u32) -> Self {
        let counts: Vec<[u32; 2]> = counts.read();
        let share = |why: usize| {
            counts.iter().map(|slice| f64::from(slice[why])).sum::<f64>() / (counts.len() as f64 * f64::from(per_slice))
        };
        Self { not_finite: share(0), not_opaque: share(1) }
    }
}

impl Pool {
    /// `storage` gives a buffer of the size that the samples need, which may be one that is already there.
    pub fn new(
        workshop: &Workshop,
        training: &Training,
        slices: Vec<Coordinates>,
        storage: impl FnOnce(u64) -> Result<Arc<Buffer>>,
    ) -> Result<Self> {
        let stride = u64::from(training.per_slice + HELD_OUT_PER_SLICE);
        let descriptors = [Descriptor::Sampled, Descriptor::Storage, Descriptor::Storage];
        Ok(Self {
            samples: storage(slices.len() as u64 * stride * size_of::<Sample>() as u64)?,
            slice_table: workshop.gpu.buffer_with(bytemuck::cast_slice(&slices))?,
            rejections: workshop.gpu.buffer(8 * slices.len() as u64)?,
            fill: workshop.kernel("fill.comp", &[include_str!("../../shaders/learn/fill.comp")], &descriptors, 20)?,
            training: *training,
            versions: vec![0; slices.len()],
            slices,
        })
    }

    pub fn holding(workshop: &Workshop, training: &Training, samples: &Samples) -> Result<Self> {
        let pool = Self::new(workshop, training, samples.slices.clone(), |_| {
            workshop.gpu.buffer_with(bytemuck::cast_slice(&samples.samples))
        })?;
        Ok(Self { versions: vec![1; samples.slices.len()], ..pool })
    }

    pub fn filled(&self) -> u32 {
        self.versions.iter().take_while(|&&version| version > 0).count() as u32
    }

    pub fn per_slice(&self) -> u32 {
        self.training.per_slice
    }

    fn bind(&self, commands: &mut Commands, teacher: &Arc<Image>) -> Result<Bindings> {
        let [samples, rejections] = [&self.samples, &self.rejections].map(Binding::Buffer);
        commands.bind(&self.fill, &[Binding::Image(teacher, Sampling::EXACT), samples, rejections])
    }

    /// Picks no sample. Drivers compile a kernel when it first runs, and that is not to be timed as sampling.
    pub fn warm_up(&self, commands: &mut Commands, teacher: &Arc<Image>) -> Result<()> {
        self.bind(commands, teacher).map(|bindings| commands.dispatch(&bindings, &[0; 20], [1; 3]))
    }

    pub fn fill(&mut self, commands: &mut Commands, slice: usize, teacher: &Arc<Image>) -> Result<()> {
        commands.fill_buffer(&self.rejections, 8 * slice as u64..8 * slice as u64 + 8, 0);
        let bindings = self.bind(commands, teacher)?;
        let (key, candidates) = (
            hash(self.training.seed).wrapping_add(slice as u32),
            if self.training.is_classic() { 1 } else { CANDIDATES },
        );
        let push = [key, slice as u32, self.per_slice(), HELD_OUT_PER_SLICE, candidates];
        commands.dispatch(&bindings, bytemuck::bytes_of(&push), groups(self.per_slice() + HELD_OUT_PER_SLICE));
        self.versions[slice] += 1;
        Ok(())
    }

    pub fn read_rejections(&self, commands: &mut Commands) -> Result<Arc<Buffer>> {
        commands.read_buffer(&self.rejections, 0..8 * u64::from(self.filled()))
    }

    /// Waits for the device.
    pub fn read_slice(&self, commands: &mut Commands, slice: usize) -> Result<Vec<Sample>> {
        let bytes = self.samples.bytes / self.slices.len() as u64;
        let copy = commands.read_buffer(&self.samples, slice as u64 * bytes..(slice as u64 + 1) * bytes)?;
        commands.flush().map(|_| copy.read())
    }

    /// Waits for the device.
    pub fn read(&self, commands: &mut Commands) -> Result<Samples> {
        let slices =
            (0..self.slices.len()).map(|slice| self.read_slice(commands, slice)).collect::<Result<Vec<_>>>()?;
        Ok(Samples { slices: self.slices.clone(), per_slice: self.per_slice(), samples: slices.concat() })
    }

    pub fn device_bytes(&self) -> u64 {
        [&self.samples, &self.slice_table, &self.rejections].iter().map(|buffer| buffer.allocated_bytes()).sum()
    }
}
