//! Building Pupil's own compute kernels.

mod template;

use std::sync::Arc;

use crate::diagnostic::Result;
use crate::gpu::{Descriptor, Gpu, Layout, Pipeline};
use crate::shader::{Compiler, Glsl, Stage};

pub use template::{Template, expand_loops};

/// The text of a file under `shaders/`.
macro_rules! shader {
    ($path:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $path))
    };
}
pub(crate) use shader;

/// The device and the compiler that kernels are built with.
#[derive(Clone)]
pub struct KernelContext {
    pub gpu: Gpu,
    pub compiler: Arc<Compiler>,
}

impl KernelContext {
    pub fn compile(&self, name: &str, source: &str) -> Result<Vec<u32>> {
        Glsl::built_in(name, source, Stage::Compute).words(&self.compiler)
    }

    pub fn pipeline(
        &self,
        name: &str,
        source: &str,
        descriptors: &[Descriptor],
        push_bytes: usize,
    ) -> Result<Arc<Pipeline>> {
        let layout = Layout { descriptors: descriptors.to_vec(), push_bytes: push_bytes as u32 };
        self.gpu.compute_pipeline(&self.compile(name, source)?, &layout)
    }
}

/// Maps `work` over `items` on several threads. This pays because most of a kernel's build time is spent in the driver.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], threads: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    use rayon::prelude::*;
    // It has a pool of its own, because waiting for the driver must not hold up training on the CPU.
    match rayon::ThreadPoolBuilder::new().num_threads(threads.clamp(1, items.len().max(1))).build() {
        Ok(pool) => pool.install(|| items.par_iter().with_max_len(1).map(&work).collect()),
        Err(_) => items.iter().map(work).collect(),
    }
}
