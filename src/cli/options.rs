//! Options that several subcommands share.

use std::path::PathBuf;

use crate::diagnostic::Result;
use crate::gpu::{Gpu, Instance, choose_device};
use crate::kernel::KernelContext;
use crate::plan::{Backend, Params, Size, Value, limits, parse_value};
use crate::shader::Compiler;
use crate::sketch::{Overrides, Request};

pub const DEFAULT_SIZE: &str = "1280x720";

#[derive(clap::Args, Clone)]
pub struct DeviceOptions {
    /// The device to use: its index in `pupil devices`, or part of its name
    #[arg(long)]
    pub device: Option<String>,
}

#[derive(clap::Args, Clone)]
pub struct SketchOptions {
    /// A sketch folder, or a single shader, mesh or image
    pub sketch: PathBuf,
    /// Give a param a value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, Value)>,
    /// Let the sketch read from this folder too, and look for includes there
    #[arg(short = 'I', long = "include", value_name = "DIR")]
    pub include: Vec<PathBuf>,
    /// Add a learner if the sketch has none
    #[arg(long)]
    pub learn: bool,
    /// Map the parameter onto this span of the teacher's time
    #[arg(long = "loop", value_name = "SECONDS", value_parser = positive)]
    pub loop_seconds: Option<f64>,
    /// The size of the window, and of targets that follow it
    #[arg(long, value_name = "WxH", default_value = DEFAULT_SIZE, value_parser = size)]
    pub size: Size,
    /// Let the sketch run CUDA kernels, which cannot be confined as shaders are
    #[arg(long)]
    pub cuda: bool,
    #[command(flatten)]
    pub device: DeviceOptions,
}

pub fn assignment(text: &str) -> Result<(String, Value), String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.trim().into(), parse_value(value)?))
}

pub fn finite(text: &str) -> Result<f64, String> {
    text.parse().ok().filter(|number: &f64| (*number as f32).is_finite()).ok_or_else(|| "expected a number".into())
}

pub fn positive(text: &str) -> Result<f64, String> {
    finite(text).ok().filter(|&number| number >= 1e-6).ok_or_else(|| "expected a number above 0".into())
}

pub fn size(text: &str) -> Result<Size, String> {
    let sides =
        text.split_once(['x', 'X', '×']).and_then(|(width, height)| Some([width.parse().ok()?, height.parse().ok()?]));
    let size = sides.filter(|size: &Size| !size.contains(&0)).ok_or("write WIDTHxHEIGHT, such as 1280x720")?;
    limits::check_image(size).map(|()| size)
}

impl DeviceOptions {
    pub fn kernel_context(&self) -> Result<KernelContext> {
        self.open(false)
    }

    fn open(&self, serves_cuda: bool) -> Result<KernelContext> {
        // The compiler warms up while the device starts.
        let compiler = Compiler::start();
        let device = choose_device(&Instance::new(None)?, self.device.as_deref())?;
        Ok(KernelContext { gpu: Gpu::open(device.serving_cuda(serves_cuda))?, compiler })
    }

    /// `None` for the CPU: where it is asked for, or where `auto` finds no device.
    pub fn kernel_context_for(&self, backend: Backend) -> Result<Option<KernelContext>> {
        match backend {
            Backend::Cpu => Ok(None),
            Backend::Auto if self.device.is_none() => Ok(self.kernel_context().ok()),
            _ => self.kernel_context().map(Some),
        }
    }
}

impl SketchOptions {
    pub fn kernel_context(&self) -> Result<KernelContext> {
        self.device.open(self.cuda)
    }

    pub fn request(&self) -> Request {
        Request {
            path: crate::files::absolute(&self.sketch),
            more_images: Vec::new(),
            include_folders: self.include.iter().map(|folder| crate::files::absolute(folder)).collect(),
            allows_cuda: self.cuda,
            learn: self.learn,
            loop_seconds: self.loop_seconds,
            overrides: Overrides::default(),
        }
    }

    pub fn params(&self) -> Params {
        self.set.iter().cloned().collect()
    }
}
