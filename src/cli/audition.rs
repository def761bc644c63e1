//! The child's side of `engine::Audition`.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use super::options::SketchOptions;
use crate::diagnostic::{Kind, Result};
use crate::engine::{DEVICE_LOST_STATUS, Learner, Order, Pace, UNFINISHED_STATUS};
use crate::gpu::faults;
use crate::live::guard::Thread;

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
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        std::process::exit(1)
    });
    match Thread::spawn("audition", move || perform(&arguments)).and_then(Thread::join) {
        Err(error) if error.kind == Kind::DeviceLost => DEVICE_LOST_STATUS.into(),
        Err(_) => UNFINISHED_STATUS.into(),
        Ok(()) => ExitCode::SUCCESS,
    }
}

fn perform(Arguments { pass, sketch: options }: &Arguments) -> Result<()> {
    if faults::strikes("driver-crash") {
        std::process::abort();
    }
    let (mut engine, moment) = options.open_unheard(&options.request())?;
    let usages = pass.iter().filter_map(|&pass| engine.sketch().flow.passes.get(pass));
    let wanted: Vec<_> = usages.flat_map(|usage| usage.writes.clone()).collect();
    engine.start(Order::still(&moment, &wanted))?;
    // A first frame does not train.
    if engine.learners.iter().any(|learner| pass.contains(&learner.pass)) {
        engine.learners.iter_mut().for_each(Learner::go_on);
        engine.run(Order { pace: Pace::Live, ..Order::still(&moment, &[]) })?;
    }
    Ok(())
}
