//! `pupil check`.

use std::process::ExitCode;

use super::opening;
use super::options::SketchOptions;
use crate::console::lines::{Printer, say, say_json};
use crate::diagnostic::Result;
use crate::engine::coverage;
use crate::live::{Event, Reply, problem_json};
use crate::shader::Compiler;
use crate::sketch::validate;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sketch: SketchOptions,
    /// Also run each launch on a device, and report the elements that it leaves unwritten
    #[arg(long)]
    coverage: bool,
    /// Print errors and warnings as JSON lines
    #[arg(long)]
    pub json: bool,
}

pub fn check(arguments: &Arguments) -> Result<ExitCode> {
    let options = &arguments.sketch;
    let printer = Printer { json: arguments.json };
    let mut gaps = Vec::new();
    let sketch = if arguments.coverage {
        let (mut engine, inputs) = opening::start(options, &options.request(), printer)?;
        gaps = coverage::find_gaps(&mut engine, &inputs)?;
        engine.sketch().clone()
    } else {
        let (sketch, inputs) = opening::load(options, &options.request(), Compiler::start(), opening::any_device())?;
        let warnings = validate(&sketch, &inputs, options.size)?;
        sketch.take_printed().into_iter().for_each(|text| printer.print(&Event::Note(text)));
        sketch.warnings.iter().cloned().chain(warnings).for_each(|warning| printer.print(&Event::Problem(warning)));
        sketch
    };
    for gap in &gaps {
        if printer.json {
            say_json(&Reply::default().with(problem_json(&gap.diagnostic)).with(gap.fields.clone()).fields.into());
        } else {
            printer.print(&Event::Problem(gap.diagnostic.clone()));
        }
    }
    if gaps.is_empty() && !printer.json {
        let count = sketch.plan.passes.iter().filter(|pass| pass.inputs.harness.is_none()).count();
        say(&format!(
            "ok: {count} pass{}{}",
            if count == 1 { "" } else { "es" },
            if arguments.coverage { ", with full coverage" } else { "" }
        ));
    }
    Ok(if gaps.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
