//! `pupil render`.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use super::opening::{self, RiskyPasses, closed_inputs, shown_parameter};
use super::options::{self, SketchOptions};
use super::{progress, signals};
use crate::console::lines::Printer;
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::engine::{FrameRequest, Pace, inspection, readback, soundtrack, trial};
use crate::files::extension;
use crate::footage::{self, Footage};
use crate::live::{Event, command};
use crate::plan::{Extent, FrameInputs, Resource, Size};
use crate::sketch::Sketch;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sketch: SketchOptions,
    /// A .mp4, .webm or .gif video; or a .png, .exr or .npy file of the last frame, or with %04d of every frame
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
    /// Frames a second; by default 60, or 50 for a GIF
    #[arg(long, value_name = "F", value_parser = options::positive)]
    fps: Option<f64>,
    /// The time of the first frame, in seconds
    #[arg(long, value_name = "T", default_value_t = 0.0, value_parser = options::finite, allow_negative_numbers = true)]
    time: f64,
    /// The parameter, in -1…1
    #[arg(long, value_name = "P", value_parser = command::parameter, allow_negative_numbers = true)]
    parameter: Option<f64>,
    /// Leave the sketch's sound out of a video
    #[arg(long)]
    mute: bool,
}

/// A warning where a size was asked for and no target follows it.
fn unheeded_size(sketch: &Sketch, resource: Resource, asked: Size) -> Option<Diagnostic> {
    let Resource::Target(id) = resource else { return None };
    let target = &sketch.plan.targets[id];
    let all_fixed = sketch.plan.targets.iter().all(|target| matches!(target.extent, Extent::Fixed(_)));
    let own @ [width, height] = target.extent.resolve(asked);
    (all_fixed && own != asked && options::size(options::DEFAULT_SIZE) != Ok(asked)).then(|| {
        let why = format!("--size changes nothing: the script gives `{}` the size {width}×{height}", target.name);
        Diagnostic::warning(why).or_at(&target.site)
    })
}

pub fn render(arguments: &Arguments) -> Result<()> {
    let Arguments { sketch: options, out, frames, first_frame, time, .. } = arguments;
    if first_frame >= frames {
        bail!("--first-frame {first_frame} leaves nothing to write: the {frames} frames count from 0");
    }
    footage::check_path(out)?;
    let request = options.request();
    let printer = Printer { json: false };
    let (mut engine, first) = opening::open(options, &request, RiskyPasses::InAProbe)?;
    let sketch = engine.sketch().clone();
    let fps = arguments.fps.unwrap_or_else(|| footage::default_fps(out));
    let resource = match &arguments.target {
        Some(name) => sketch.plan.find(name).map_err(Diagnostic::error)?,
        None => {
            sketch.shown().ok_or_else(|| Diagnostic::error("the sketch has no target; name a buffer with --target"))?
        }
    };
    if matches!(resource, Resource::Buffer(_)) && extension(out) != "npy" {
        return Err(Diagnostic::in_file(out, "a buffer can only be saved as .npy"));
    }
    let compatibility = footage::compatibility_warning(out, engine.size_of(resource), fps);
    let closed = closed_inputs(&sketch, "in `pupil render`");
    for warning in closed.chain(unheeded_size(&sketch, resource, options.size)).chain(compatibility) {
        printer.print(&Event::Problem(warning));
    }

    let written = if footage::takes_every_frame(out) { *first_frame..*frames } else { frames - 1..*frames };
    let has_sound = sketch.plan.has_sound() && footage::carries_sound(out) && !arguments.mute;
    let interrupted = footage::is_video(out).then(signals::flag_on_signal);
    let mut footage = Footage::start(out, fps, written.start, has_sound)?;
    let pace = if sketch.depends_on_a_learner(resource) { Pace::Fixed } else { Pace::Rest };
    let bar = progress::bar("rendering", (*frames).into());
    for frame in 0..*frames {
        if interrupted.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            return Err(Diagnostic::in_file(out, format!("interrupted at frame {frame}; the video was not written")));
        }
        let time = time + f64::from(frame) / fps;
        let parameter = arguments.parameter.unwrap_or_else(|| shown_parameter(&sketch, Some(time)));
        let inputs = FrameInputs { time, dt: 1.0 / fps, frame: frame.into(), parameter, ..first.clone() };
        if frame == 0 {
            trial::start(&mut engine, FrameRequest::still(&inputs, &[]))?;
        }
        engine.run(FrameRequest { advance: frame > 0, pace, ..FrameRequest::still(&inputs, &[]) })?;
        if written.contains(&frame) {
            let pixels = readback::read(&mut engine, resource, &inputs, None)?;
            if pixels.has_non_finite() {
                inspection::scan_for_nan(&mut engine)?;
            }
            let offsets = has_sound.then(|| footage::sample_offsets(frame - written.start, fps));
            let times: Vec<f64> = offsets.into_iter().flatten().map(|offset| time + offset).collect();
            footage.add(pixels, soundtrack::samples(&mut engine, &inputs.params, &times)?)?;
        }
        for notice in engine.take_notices() {
            bar.suspend(|| printer.print(&notice.into()));
        }
        bar.inc(1);
    }
    bar.set_prefix("finishing");
    footage.finish()
}
