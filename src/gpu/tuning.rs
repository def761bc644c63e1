//! How training and inference are fitted to the kind of device.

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
    /// Whether learners take all of a frame that the passes leave. On a software driver the editor needs those cores.
    pub fills_frames: bool,
    /// A second frame keeps a GPU busy while the next is recorded. On the CPU it would only add delay.
    pub frames_in_flight: usize,
}

impl Tuning {
    pub const GPU: Self = Self {
        gpu_kernels: true,
        unrolls: true,
        uniform_weight_bytes: 4096,
        autotunes: true,
        fills_frames: true,
        frames_in_flight: 2,
    };
    pub const SOFTWARE: Self = Self {
        gpu_kernels: false,
        unrolls: false,
        uniform_weight_bytes: u32::MAX,
        autotunes: false,
        fills_frames: false,
        frames_in_flight: 1,
    };
    /// As much of a GPU's as a software driver can bear, so that tests reach those paths.
    pub const GPU_ON_SOFTWARE: Self = Self { unrolls: false, ..Self::GPU };

    pub(super) fn of(software: bool) -> Self {
        match (software, super::instance::is_set("PUPIL_TUNE_AS_GPU")) {
            (false, _) => Self::GPU,
            (true, true) => Self::GPU_ON_SOFTWARE,
            (true, false) => Self::SOFTWARE,
        }
    }
}
