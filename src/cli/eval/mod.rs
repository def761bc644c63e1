//! `pupil eval`.

mod points;

use std::path::PathBuf;

use super::options::{self, DeviceOptions};
use crate::diagnostic::{Diagnostic, Result, bail, choices};
use crate::files::Pixels;
use crate::fit::{Fit, Form};
use crate::gpu::ImageFormat;
use crate::kernel::KernelContext;
use crate::live::command;
use crate::nn::{Kernel, Painter, WeightSource, cpu};
use crate::plan::{Backend, Coordinates, Format, FrameInputs, Kind, Signature, Size, Value, limits, word_parser};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder of a saved fit
    fit: PathBuf,
    /// A .png, .exr or .npy file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Evaluate at these points, a .npy of shape (n, inputs) in the teacher's units, and write (n, outputs)
    #[arg(long, value_name = "FILE", conflicts_with_all = ["size", "parameter", "time", "set"])]
    points: Option<PathBuf>,
    /// The size of the picture [default: 1280x720, or that of the image that was learned]
    #[arg(long, value_name = "WxH", value_parser = options::size)]
    size: Option<Size>,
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
    #[arg(long, default_value = "auto", value_parser = word_parser::<Backend>())]
    backend: Backend,
    #[command(flatten)]
    device: DeviceOptions,
}

pub fn eval(arguments: &Arguments) -> Result<()> {
    Pixels::check_path(&arguments.out)?;
    let fit = Fit::open(&arguments.fit)?;
    if let Some(points) = &arguments.points {
        let kernels = arguments.device.kernel_context_for(arguments.backend)?;
        return points::evaluate(&fit, points, &arguments.out, kernels, arguments.backend);
    }
    let coordinates = coordinates(arguments, &fit)?;
    if let Form::Function(signature) = &fit.form {
        return image_of(arguments, &fit, signature);
    }
    let size = arguments.size.unwrap_or([1280, 720]);
    let bytes = match arguments.device.kernel_context_for(arguments.backend)? {
        Some(kernels) => on_device(&kernels, arguments.backend, &fit, size, coordinates)?,
        None => bytemuck::cast_slice(&cpu::image(&fit.model, &fit.weights, size, &coordinates)).to_vec(),
    };
    Pixels::image(size, Format::Rgba32f, bytes, false).save(&arguments.out)
}

/// The image that was learned. Those of a set stand side by side.
fn image_of(arguments: &Arguments, fit: &Fit, signature: &Signature) -> Result<()> {
    let Kind::Textures { size, .. } = signature.kind else {
        bail!("`{}` is no picture; give --points, or show it in a sketch with `frozen`", signature.declaration())
    };
    let [width, height] = arguments.size.unwrap_or(size);
    let results = signature.results();
    let whole = [width * results.len() as u32, height];
    limits::check_image(whole).map_err(Diagnostic::error)?;
    let centre = |at: u32, side: u32| (at as f32 + 0.5) / side as f32;
    let point =
        |at: u32| [centre(at % width, width), centre(at / width, height), 0.0].into_iter().take(signature.inputs());
    let points: Vec<f32> = (0..width * height).flat_map(point).collect();
    let kernels = arguments.device.kernel_context_for(arguments.backend)?;
    let values = points::values(fit, &points, kernels, arguments.backend)?;
    let mut texels: Vec<[f32; 4]> = Vec::new();
    for row in values.chunks(width as usize * signature.outputs()) {
        for result in &results {
            texels.extend(row.chunks(signature.outputs()).map(|texel| match texel[result.clone()] {
                [grey] => [grey, grey, grey, 1.0],
                ref channels => std::array::from_fn(|n| channels.get(n).copied().unwrap_or(f32::from(n == 3))),
            }));
        }
    }
    Pixels::image(whole, Format::Rgba32f, bytemuck::cast_slice(&texels).to_vec(), false).save(&arguments.out)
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
