//! Trainers on the device. They consume samples and know no teacher.

mod auto;
mod check;
mod compare;
mod cooperative;
mod evaluator;
mod host;
mod kernel;
mod offline;
mod pool;
mod portable;
#[cfg(test)]
mod tests;
mod trial;

use std::sync::Arc;

use crate::diagnostic::Result;
use crate::gpu::{Buffer, Commands, Descriptor, Gpu, Layout, Pipeline};
use crate::network::{Checkpoint, Network, Update, glsl};
use crate::plan::{Activation, Backend, Loss, Training};
use crate::shader::{Compiler, Glsl, Stage};

pub use compare::{Comparer, Comparison};
pub use evaluator::{Evaluator, Losses, Scorer};
pub use kernel::LoopCount;
pub use offline::Offline;
pub use pool::{Pool, Rejections};
pub use trial::{Figures, Findings, offered};

const SAMPLES: &str = include_str!("../../shaders/learn/samples.glsl");

/// What building kernels needs.
#[derive(Clone)]
pub struct Workshop {
    pub gpu: Gpu,
    pub compiler: Arc<Compiler>,
}

/// What a trainer is built for.
#[derive(Clone, Copy)]
pub struct Course<'a> {
    pub network: &'a Network,
    pub training: &'a Training,
    pub custom: Option<&'a glsl::Custom>,
    pub loop_count: Option<&'a LoopCount>,
}

impl<'a> Course<'a> {
    /// With none of the user's own code.
    pub fn plain(network: &'a Network, training: &'a Training) -> Self {
        Self { network, training, custom: None, loop_count: None }
    }
}

/// A back end. It starts with the seeded weights.
pub trait Trainer: Send {
    fn backend(&self) -> Backend;

    fn update(&mut self, commands: &mut Commands, pool: &Pool, updates: &[Update]) -> Result<()>;

    /// Writes the averaged weights, rounded to f16, in the network's flat layout.
    fn publish(&self, commands: &mut Commands, published: &Arc<Buffer>) -> Result<()>;

    fn restore(&mut self, commands: &mut Commands, checkpoint: &Checkpoint) -> Result<()>;

    /// Waits for the device.
    fn checkpoint(&self, commands: &mut Commands) -> Result<Checkpoint>;

    fn device_bytes(&self) -> u64;
}

impl Workshop {
    pub fn trainer(&self, backend: Backend, course: Course) -> Result<Box<dyn Trainer>> {
        Ok(match backend {
            Backend::Cpu => Box::new(host::Host::new(course)),
            Backend::Auto => Box::new(auto::Auto::new(self, course)?),
            Backend::Coopmat | Backend::Coopvec => Box::new(cooperative::Cooperative::new(self, backend, course)?),
            Backend::Portable => Box::new(portable::Portable::new(self, course)?),
        })
    }

    fn kernel(
        &self,
        name: &str,
        parts: &[&str],
        descriptors: &[Descriptor],
        push_bytes: usize,
    ) -> Result<Arc<Pipeline>> {
        let words = words(&self.compiler, name, parts)?;
        self.gpu.compute_pipeline(&words, &Layout { descriptors: descriptors.to_vec(), push_bytes: push_bytes as u32 })
    }

    fn pipeline_for(&self, backend: Backend, words: &[u32], layout: &Layout) -> Result<Arc<Pipeline>> {
        match backend {
            Backend::Coopmat => self.gpu.compute_pipeline_on_full_subgroups(words, layout),
            _ => self.gpu.compute_pipeline(words, layout),
        }
    }

    /// Declares the weights at bindings 0 and 1, both of which take the same buffer.
    fn weight_bindings(&self, network: &Network) -> (String, [Descriptor; 2]) {
        let uniform = network.fits_uniform(&self.gpu.info().limits);
        (
            glsl::weight_buffers(network, uniform, 0),
            [if uniform { Descriptor::Uniform } else { Descriptor::Storage }, Descriptor::Storage],
        )
    }
}

/// Compiles `parts`, one after another, with the functions of `samples.glsl` in front.
fn words(compiler: &Compiler, name: &str, parts: &[&str]) -> Result<Vec<u32>> {
    Glsl::built_in(name, [SAMPLES, &parts.join("\n")].concat(), Stage::Compute).words(compiler)
}

/// The largest gradient that one sample may give a grid entry, and the factor that makes it an integer.
fn grid_fixed_point(network: &Network, training: &Training) -> (f64, f64) {
    // The relative loss and sines make steeper gradients.
    let of_loss = if training.loss == Loss::RelativeL2 { 1024.0 } else { 16.0 };
    let clamp = if network.architecture.activation == Activation::Sine { 4.0 * of_loss } else { of_loss };
    // An entry's sum overflows only if an eighth of the batch gives it the largest gradient, all of one sign.
    (clamp, 2_f64.powi(34) / clamp / f64::from(training.batch.max(256).next_power_of_two()))
}

/// `#define` lines.
fn defines(values: &[(&str, String)]) -> String {
    values.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect()
}

/// Groups of 64 threads for `threads`.
fn groups(threads: u32) -> [u32; 3] {
    [threads.div_ceil(64), 1, 1]
}
