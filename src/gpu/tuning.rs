//! All that depends on the kind of device. Nothing else asks whether the driver runs on the CPU.

use std::time::Duration;

use super::instance::is_set;
use crate::plan::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tuning {
    /// Kernels that spread a sample over threads and share memory. A software driver is faster with a sample each.
    pub gpu_kernels: bool,
    /// Whether loops are written out. A software driver would compile such a kernel for minutes.
    pub unrolls: bool,
    /// The most bytes of weights to read as uniforms. More would thrash a GPU's small cache for those.
    pub uniform_weight_bytes: u32,
    /// Whether `auto` times kernels unasked. On a software driver that takes the cores from the sketch, to no gain.
    pub autotunes: bool,
    /// The size of the picture that autotuning times.
    pub timed_picture: [u32; 2],
    /// Divides the training work that autotuning times, so that a slow device takes no longer over it.
    pub timed_work_divisor: u32,
    /// Whether learners take all of a frame that the passes leave. On a software driver the editor needs those cores.
    pub fills_frames: bool,
    /// A second frame keeps a GPU busy while the next is recorded. On the CPU it would only add delay.
    pub frames_in_flight: usize,
    /// How long a submission should take at most. A software driver has no watchdog, so there it is `None`.
    pub submission_time: Option<Duration>,
    /// Whether frames pause during a load, because they would take the cores from the compiler.
    pub yields_to_loads: bool,
    /// Whether the host can end a running frame through its loop flags. A GPU has a time limit of its own instead.
    pub can_interrupt: bool,
    /// Whether the driver compiles a shader at its first use, where a heavy one would stall the session.
    pub compiles_lazily: bool,
    /// Whether device memory comes out of this process's own.
    pub uses_host_memory: bool,
    /// Lavapipe 22 writes a timestamp only after the next dispatch, unless a barrier comes between them.
    pub barrier_after_timestamp: bool,
    /// Loop iterations for each invocation, where the script does not say.
    pub loop_budget: u32,
    /// How often training draws a function's point, on average, before a fresh one takes its place.
    pub draws_per_row: u32,
    /// Whether the `cpu` back end trains faster than the device does.
    pub trains_faster_on_host: bool,
}

impl Tuning {
    pub const GPU: Self = Self {
        gpu_kernels: true,
        unrolls: true,
        uniform_weight_bytes: 4096,
        autotunes: true,
        timed_picture: [1920, 1080],
        timed_work_divisor: 1,
        fills_frames: true,
        frames_in_flight: 2,
        submission_time: Some(Duration::from_millis(250)),
        yields_to_loads: false,
        can_interrupt: false,
        compiles_lazily: false,
        uses_host_memory: false,
        barrier_after_timestamp: false,
        draws_per_row: 16,
        trains_faster_on_host: false,
        loop_budget: limits::LOOP_BUDGET,
    };
    pub const SOFTWARE: Self = Self {
        gpu_kernels: false,
        unrolls: false,
        uniform_weight_bytes: u32::MAX,
        autotunes: false,
        timed_picture: [256, 128],
        timed_work_divisor: 10_000,
        fills_frames: false,
        frames_in_flight: 1,
        submission_time: None,
        yields_to_loads: true,
        can_interrupt: true,
        compiles_lazily: true,
        uses_host_memory: true,
        barrier_after_timestamp: true,
        draws_per_row: 64,
        trains_faster_on_host: true,
        loop_budget: limits::LOOP_BUDGET,
    };

    /// `driver` is the driver's name and version. The environment can ask for a GPU's paths, so that tests reach them.
    pub(super) fn of(is_software: bool, driver: &str) -> Self {
        if !is_software {
            return Self::GPU;
        }
        let mut tuning = Self::SOFTWARE;
        if mesa_major_version(driver).is_some_and(|major| major < 26) {
            tuning.loop_budget = limits::SHORT_LOOP_BUDGET;
        }
        if is_set("PUPIL_TUNE_AS_GPU") {
            tuning = tuning.with_gpu_pacing().with_gpu_kernels();
        }
        if is_set("PUPIL_PACE_AS_GPU") {
            tuning = tuning.with_gpu_pacing();
        }
        tuning
    }

    /// Paces frames as a GPU does, with two in flight and short submissions.
    pub fn with_gpu_pacing(self) -> Self {
        let Self { fills_frames, frames_in_flight, submission_time, yields_to_loads, .. } = Self::GPU;
        Self { fills_frames, frames_in_flight, submission_time, yields_to_loads, ..self }
    }

    /// Takes a GPU's kernels and autotunes them. Unrolling stays as it is, since a software driver cannot afford it.
    pub fn with_gpu_kernels(self) -> Self {
        let Self { gpu_kernels, uniform_weight_bytes, autotunes, .. } = Self::GPU;
        Self { gpu_kernels, uniform_weight_bytes, autotunes, trains_faster_on_host: false, ..self }
    }
}

fn mesa_major_version(driver: &str) -> Option<u32> {
    let (_, version) = driver.split_once("Mesa ")?;
    version.split('.').next()?.parse().ok()
}
