//! The probe process's side of `engine::probe`.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use super::opening::{self, RiskyPasses};
use super::options::SketchOptions;
use crate::diagnostic::Result;
use crate::engine::probe::{DEVICE_LOST_STATUS, UNFINISHED_STATUS};
use crate::engine::{FrameRequest, Pace, trial};
use crate::gpu::faults;
use crate::threads::Thread;

#[derive(Parser)]
struct Arguments {
    #[arg(long)]
    pass: Vec<usize>,
    #[command(flatten)]
    sketch: SketchOptions,
}

/// `arguments` begin with the one that names this role.
pub fn serve(arguments: &[OsString]) -> ExitCode {
    let arguments = Arguments::parse_from(arguments);
    // The parent holds the other end of this pipe for as long as it lives.
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        std::process::exit(1)
    });
    match Thread::spawn("probe", move || perform(&arguments)).and_then(Thread::join) {
        Err(error) if error.is_device_lost() => DEVICE_LOST_STATUS.into(),
        Err(_) => UNFINISHED_STATUS.into(),
        Ok(()) => ExitCode::SUCCESS,
    }
}

fn perform(Arguments { pass, sketch: options }: &Arguments) -> Result<()> {
    if faults::take("driver-crash") {
        std::process::abort();
    }
    let (mut engine, inputs) = opening::open(options, &options.request(), RiskyPasses::Here)?;
    let usages = pass.iter().filter_map(|&pass| engine.sketch().flow.passes.get(pass));
    let wanted: Vec<_> = usages.flat_map(|usage| usage.writes.clone()).collect();
    trial::start(&mut engine, FrameRequest::still(&inputs, &wanted))?;
    // A first frame does not train.
    if engine.learners.iter().any(|learner| pass.contains(&learner.pass)) {
        engine.learners.iter_mut().for_each(|learner| learner.state.go_on());
        // A learner that starts from a saved fit trains only on a full pool, which a fixed pace fills at once.
        let starts_trained = engine.learners.iter().any(|learner| learner.starting_fit.is_some());
        let pace = if starts_trained { Pace::Fixed } else { Pace::Live };
        engine.run(FrameRequest { pace, ..FrameRequest::still(&inputs, &[]) })?;
    }
    Ok(())
}
