//! `pupil eval`.

use std::path::PathBuf;

use super::options::{self, DeviceOptions, named};
use crate::diagnostic::{Result, bail, choices};
use crate::files::Pixels;
use crate::fit::Fit;
use crate::gpu::ImageFormat;
use crate::kernel::KernelContext;
use crate::live::command;
use crate::nn::{Kernel, Painter, WeightSource, cpu};
use crate::plan::{Backend, Coordinates, Format, FrameInputs, Size, Value};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder of a saved fit
    fit: PathBuf,
    /// A .png, .exr or .npy file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The size of the picture
    #[arg(long, value_name = "WxH", default_value = "1280x720", value_parser = options::size)]
    size: Size,
    /// The parameter, in -1…1 [default: 0]
    #[arg(long, value_name = "P", value_parser = command::parameter, allow_negative_numbers = true)]
    parameter: Option<f64>,
    /// For a fit of an animation, the time in seconds, in place of the parameter
    #[arg(long, value_name = "T", value_parser = options::finite, allow_negative_numbers = true, conflicts_with = "parameter")]
    time: Option<f64>,
    /// Give one of the fit's inputs a value
    #[arg(long, value_name = "NAME=VALUE", value_parser = options::assignment)]
    set: Vec<(String, Value)>,
    /// What evaluates the network; `auto` takes the CPU where there is no device
    #[arg(long, default_value = "auto", value_parser = named::<Backend>())]
    backend: Backend,
    #[command(flatten)]
    device: DeviceOptions,
}

pub fn eval(arguments: &Arguments) -> Result<()> {
    Pixels::check_path(&arguments.out)?;
    let fit = Fit::open(&arguments.fit)?;
    let coordinates = coordinates(arguments, &fit)?;
    let bytes = match arguments.device.kernel_context_for(arguments.backend)? {
        Some(kernels) => on_device(&kernels, arguments.backend, &fit, arguments.size, coordinates)?,
        None => bytemuck::cast_slice(&cpu::image(&fit.model, &fit.weights, arguments.size, &coordinates)).to_vec(),
    };
    Pixels::image(arguments.size, Format::Rgba32f, bytes, false).save(&arguments.out)
}

fn coordinates(arguments: &Arguments, fit: &Fit) -> Result<Coordinates> {
    for (name, value) in &arguments.set {
        let Some(input) = fit.domain.inputs.iter().find(|input| input.name == *name) else {
            bail!(
                "--set: the fit has no input `{name}`; {}",
                choices(name, fit.domain.inputs.iter().map(|input| &input.name))
            )
        };
        if !value.number().is_ok_and(|number| (input.min..=input.max).contains(&number)) {
            bail!("--set: `{name}` was learned from {} to {}, not at {value}", input.min, input.max);
        }
    }
    let parameter = match arguments.time.map(|time| fit.domain.parameter_at(time)) {
        Some(None) => bail!("--time needs a fit that was learned with `time`; give --parameter"),
        timed => timed.flatten().or(arguments.parameter).unwrap_or(0.0),
    };
    Ok(fit.domain.coordinates(&FrameInputs {
        parameter,
        params: arguments.set.iter().cloned().collect(),
        ..FrameInputs::default()
    }))
}

fn on_device(
    kernels: &KernelContext,
    backend: Backend,
    fit: &Fit,
    size: Size,
    coordinates: Coordinates,
) -> Result<Vec<u8>> {
    // One picture does not pay for autotuning, so `auto` is `portable`.
    let kernel = Kernel::for_inference(kernels.gpu.info(), backend, &fit.model)?[0];
    let flat = kernels.gpu.buffer_with(bytemuck::cast_slice(&fit.weights))?;
    let source = WeightSource { model: &fit.model, flat: &flat, weights: &fit.weights };
    let painter = Painter::new(kernels, kernel, &source, Format::Rgba32f)?;
    let picture = kernels.gpu.image(size, ImageFormat::Color(Format::Rgba32f), false, None)?;
    let mut commands = kernels.gpu.commands()?;
    painter.draw(&mut commands, &picture, size, &coordinates)?;
    let copy = commands.read_image(&picture, [0, 0], size)?;
    commands.finish()?;
    Ok(copy.read())
}
