//! `pupil capture`.

use std::path::PathBuf;

use super::opening;
use super::options::SketchOptions;
use crate::console::lines::{Printer, say};
use crate::diagnostic::{Result, printable, shown};
use crate::files::output;
use crate::fit::Capture;
use crate::sketch::Request;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sketch: SketchOptions,
    /// The file to write, a numpy .npz archive
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub fn capture(arguments: &Arguments) -> Result<()> {
    let printer = Printer { json: false };
    output::check_writable(&arguments.out)?;
    output::check_replaceable(&arguments.out, "a capture", |_| Capture::is_at(&arguments.out))?;
    let (mut engine, inputs) =
        opening::start(&arguments.sketch, &Request { learn: true, ..arguments.sketch.request() }, printer)?;
    let index = engine.learner_at(engine.sketch().main_learner())?;
    opening::fill_pool(&mut engine, index, &inputs, printer)?;
    let capture = engine.with_learner(index, |learner, commands, renderer| learner.capture(commands, renderer))?;
    capture.save(&arguments.out)?;
    let slices = capture.samples.shape.slices;
    let samples = slices * capture.samples.shape.slice_rows();
    say(&printable(&format!("wrote {samples} samples in {slices} slices to {}", shown(&arguments.out))));
    Ok(())
}
