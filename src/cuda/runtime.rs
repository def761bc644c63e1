//! CUDA for one device. Its process starts when it is first needed, and again after a failure.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::connection::Printed;
use super::process::{Kernel, Process};
use super::protocol::Attributes;
use crate::diagnostic::Result;
use crate::files::lock;
use crate::gpu::{Commands, CudaLaunch, Gpu};
use crate::plan::limits::CudaLimits;

pub struct Runtime {
    gpu: Gpu,
    process: Mutex<Option<Process>>,
    printed: Printed,
}

impl Runtime {
    pub fn new(gpu: Gpu) -> Self {
        Self { gpu, process: Mutex::default(), printed: Printed::default() }
    }

    fn with_process<T>(&self, work: impl FnOnce(&mut Process) -> T) -> Result<T> {
        let mut slot = lock(&self.process);
        slot.take_if(|process| !process.is_alive());
        let process = match &mut *slot {
            Some(process) => process,
            empty => empty.insert(Process::start(&self.gpu, self.printed.clone())?),
        };
        Ok(work(process))
    }

    pub fn limits(&self) -> Result<CudaLimits> {
        self.with_process(|process| process.limits)
    }

    /// The outer error is CUDA's own, and the inner one is the kernel's.
    pub fn load(&self, kernel: &Arc<Kernel>) -> Result<Result<Attributes>> {
        self.with_process(|process| process.load(kernel))
    }

    /// Runs the kernel after the commands so far, and waits for it.
    pub fn launch(
        &self,
        commands: &mut Commands,
        kernel: &Arc<Kernel>,
        launch: &CudaLaunch,
        time_limit: Duration,
    ) -> Result<()> {
        self.with_process(|process| process.launch(commands, kernel, launch, time_limit))?
    }

    /// What kernels have printed since the last call.
    pub fn take_printed(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.printed))
    }

    /// The device frees shared memory only when CUDA has let go of it too. This does not wait for another thread's load.
    pub fn release_unused(&self) {
        if let Ok(mut slot) = self.process.try_lock() {
            slot.iter_mut().for_each(Process::release_unused);
        }
    }
}
