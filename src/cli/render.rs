//! `pupil render`.

use std::path::PathBuf;

use super::options::{self, SketchOptions, shown_parameter};
use super::progress_bar;
use crate::console::lines::Printer;
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::engine::{Order, Pace};
use crate::files::Pixels;
use crate::live::command;
use crate::plan::Moment;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sketch: SketchOptions,
    /// A .png, .exr or .npy file for the last frame; with %04d in its name, one for every frame
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The target or buffer to write, in place of what the sketch shows
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// How many frames to run
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    frames: u32,
    /// Run the frames before this one without writing them
    #[arg(long, value_name = "K", default_value_t = 0)]
    first_frame: u32,
    /// Frames a second
    #[arg(long, value_name = "F", default_value_t = 60.0, value_parser = options::positive)]
    fps: f64,
    /// The time of the first frame, in seconds
    #[arg(long, value_name = "T", default_value_t = 0.0, value_parser = options::finite, allow_negative_numbers = true)]
    time: f64,
    /// The parameter, in -1…1
    #[arg(long, value_name = "P", value_parser = command::parameter, allow_negative_numbers = true)]
    parameter: Option<f64>,
}

/// The name for frame `frame`, if the name has a place for a number, such as `%04d` or `%d`.
fn numbered(out: &std::path::Path, frame: u32) -> Option<PathBuf> {
    let name = out.file_name()?.to_str()?;
    name.match_indices('%').find_map(|(at, _)| {
        let (digits, after) = name[at + 1..].split_once('d')?;
        let width = if digits.is_empty() { 0 } else { usize::from(digits.parse::<u8>().ok()?) };
        Some(out.with_file_name(format!("{}{frame:0width$}{after}", &name[..at])))
    })
}

pub fn render(arguments: &Arguments) -> Result<()> {
    let Arguments { sketch: options, out, frames, first_frame, fps, time, .. } = arguments;
    if first_frame >= frames {
        bail!("--first-frame {first_frame} leaves nothing to write: the {frames} frames count from 0");
    }
    Pixels::check_path(&numbered(out, *first_frame).unwrap_or_else(|| out.clone()))?;
    let (mut engine, first) = options.open(&options.request())?;
    let sketch = engine.sketch().clone();
    let resource = match &arguments.target {
        Some(name) => sketch.plan.find(name).map_err(Diagnostic::error)?,
        None => {
            sketch.shown().ok_or_else(|| Diagnostic::error("the sketch has no target; name a buffer with --target"))?
        }
    };
    for frame in progress_bar("rendering", (*frames).into()).wrap_iter(0..*frames) {
        let time = time + f64::from(frame) / fps;
        let parameter = arguments.parameter.unwrap_or_else(|| shown_parameter(&sketch, Some(time)));
        let moment = Moment { time, dt: 1.0 / fps, frame: frame.into(), parameter, ..first.clone() };
        if frame == 0 {
            engine.start(None, Order::still(&moment, &[]))?;
        }
        engine.run(Order { advance: frame > 0, pace: Pace::Fixed, ..Order::still(&moment, &[]) })?;
        let path = numbered(out, frame).or((frame + 1 == *frames).then(|| out.clone()));
        if let Some(path) = path.filter(|_| frame >= *first_frame) {
            engine.read(resource, &moment, None)?.save(&path)?;
        }
        options::report(&mut engine, Printer { json: false });
    }
    Ok(())
}
