//! The command line: a file for each subcommand.

mod capture;
mod check;
mod devices;
mod eval;
mod export;
mod import;
mod learn;
mod new;
mod opening;
mod options;
mod pack;
mod pictures;
mod probe;
mod progress;
mod render;
mod run;
mod signals;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::console::lines::{Printer, say};
use crate::cuda;
use crate::diagnostic::Result;
use crate::engine;
use crate::live::Event;
use crate::shader;
use crate::threads::{self, Thread};

/// Live-code a shader and watch a small neural network learn it.
#[derive(Parser)]
#[command(name = "pupil", version, override_usage = "pupil [run] <SKETCH> [OPTIONS]\n       pupil <COMMAND> …")]
enum Job {
    /// Run a sketch live, with a window and a console
    Run(run::Arguments),
    /// Make a new sketch from a starter
    New(new::Arguments),
    /// Load a sketch and report its errors
    Check(check::Arguments),
    /// Render a sketch to a file, with no window
    Render(render::Arguments),
    /// Train on a sketch or a capture and save the fit, with no window
    Learn(learn::Arguments),
    /// Write a teacher's samples to a file, for training elsewhere
    Capture(capture::Arguments),
    /// Render a saved fit to a file
    Eval(eval::Arguments),
    /// Convert a saved fit for use outside Pupil
    Export(export::Arguments),
    /// Turn a Shadertoy export into a sketch
    Import(import::Arguments),
    /// Copy a sketch with every file that it uses, so that it runs anywhere
    Pack(pack::Arguments),
    /// List the Vulkan devices and what each can do
    Devices(devices::Arguments),
    /// Print a script that makes a shell complete Pupil's arguments
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|first| first == shader::WORKER_ARGUMENT) {
        shader::serve();
        return ExitCode::SUCCESS;
    }
    if arguments.get(1).is_some_and(|first| first == cuda::WORKER_ARGUMENT) {
        cuda::serve();
    }
    if arguments.get(1).is_some_and(|first| first == engine::probe::ARGUMENT) {
        return probe::serve(&arguments[1..]);
    }
    if arguments.get(1).is_some_and(implies_run) {
        arguments.insert(1, "run".into());
    }
    let job = Job::parse_from(arguments);
    threads::keep_panics_quiet();
    let json = match &job {
        Job::Run(run::Arguments { json, .. })
        | Job::Check(check::Arguments { json, .. })
        | Job::Export(export::Arguments { json, .. })
        | Job::Learn(learn::Arguments { json, .. }) => *json,
        _ => false,
    };
    let outcome = threads::guarded(|| match job {
        // The window needs the main thread.
        Job::Run(_) => perform(job),
        _ => Thread::spawn("job", || perform(job))?.join(),
    });
    outcome.unwrap_or_else(|error| {
        Printer { json }.print(&Event::Problem(error));
        ExitCode::FAILURE
    })
}

/// A word that is neither a subcommand nor a near miss of one is a sketch.
fn implies_run(first: &OsString) -> bool {
    let word = first.to_string_lossy();
    let command = Job::command();
    let names: Vec<&str> = command.get_subcommands().map(clap::Command::get_name).chain(["help"]).collect();
    let typo =
        crate::diagnostic::closest(&word, names.iter().copied()).is_some() && !std::path::Path::new(first).exists();
    !names.contains(&&*word) && !typo && !["-h", "--help", "-V", "--version"].contains(&&*word)
}

fn perform(job: Job) -> Result<ExitCode> {
    match job {
        Job::Check(arguments) => return check::check(&arguments),
        Job::Run(arguments) => run::run(arguments),
        Job::New(arguments) => new::new(&arguments),
        Job::Render(arguments) => render::render(&arguments),
        Job::Learn(arguments) => return learn::learn(&arguments),
        Job::Capture(arguments) => capture::capture(&arguments),
        Job::Eval(arguments) => eval::eval(&arguments),
        Job::Export(arguments) => export::export(&arguments),
        Job::Import(arguments) => import::import(&arguments),
        Job::Pack(arguments) => pack::pack(&arguments),
        Job::Devices(arguments) => devices::devices(&arguments),
        Job::Completions { shell } => {
            // The generator panics on a closed pipe, so it writes to memory.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Job::command(), "pupil", &mut script);
            say(String::from_utf8_lossy(&script).trim_end());
            Ok(())
        }
    }
    .map(|()| ExitCode::SUCCESS)
}
