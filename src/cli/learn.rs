//! `pupil learn`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use serde_json::json;

use super::options::{self, SketchOptions};
use super::{opening, pictures, progress, signals};
use crate::console::lines::Printer;
use crate::diagnostic::{Diagnostic, Result, bail, shown};
use crate::engine::jobs::{self, CaptureJob, Job, Length, Phase, SketchJob};
use crate::engine::{measure, readback};
use crate::files::{absolute, output};
use crate::fit::{Capture, Design, Fit};
use crate::live::{Event, Reply, command, unsaved};
use crate::nn::{TrainerDesc, cpu};
use crate::plan::{Backend, FrameInputs, Named, Optimizer, Recipe, Training, parse_budget, word_parser};
use crate::samples::PoolShape;
use crate::sketch::{Overrides, Request};

/// Points on the loss curve.
const CURVE_POINTS: u32 = 100;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sketch: SketchOptions,
    /// More images of the same size, to learn as one set
    #[arg(value_name = "IMAGE")]
    more_images: Vec<PathBuf>,
    /// The folder to save the fit in; it must be new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The number of updates [default: the learner's `steps`, or what suits the teacher]
    #[arg(long, value_name = "N")]
    steps: Option<u32>,
    /// Train for this long; with --steps, until either is reached
    #[arg(long, value_name = "S", value_parser = options::positive)]
    seconds: Option<f64>,
    /// The most bytes that the weights may take on disk, such as 4KiB; Pupil chooses the network
    #[arg(long, value_name = "BYTES", value_parser = parse_budget)]
    budget: Option<u64>,
    /// What moves the weights [default: adam for a target, and soap for other teachers]
    #[arg(long, value_parser = word_parser::<Optimizer>())]
    optimizer: Option<Optimizer>,
    /// The seed of the first weights and of the samples
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// The network and how it is trained
    #[arg(long, value_parser = word_parser::<Recipe>())]
    recipe: Option<Recipe>,
    /// Samples in each update
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(Training::LARGEST_BATCH)))]
    batch: Option<u32>,
    /// The share of the pixels that is withheld from training, from 0 to 0.5 [default: 0.125]
    #[arg(long, value_name = "SHARE", value_parser = |text: &str| Training::check_holdout(options::finite(text)?))]
    holdout: Option<f32>,
    /// What does the training
    #[arg(long, value_parser = word_parser::<Backend>())]
    backend: Option<Backend>,
    /// The learner to train, where the sketch has several
    #[arg(long, value_name = "NAME")]
    learner: Option<String>,
    /// The parameter to measure and picture the fit at [default: the learner's]
    #[arg(long, value_name = "P", value_parser = command::parameter, allow_negative_numbers = true)]
    parameter: Option<f64>,
    /// Also write source, learned and error side by side, as a PNG
    #[arg(long, value_name = "FILE")]
    picture: Option<PathBuf>,
    /// Also write the loss curve, as a PNG or a CSV
    #[arg(long, value_name = "FILE")]
    curve: Option<PathBuf>,
    /// Print events as JSON lines
    #[arg(long)]
    pub json: bool,
}

impl Arguments {
    fn printer(&self) -> Printer {
        Printer { json: self.json }
    }

    /// `usual` is the number of updates where the command line says nothing.
    fn length(&self, usual: u32) -> Length {
        let steps = self.steps.unwrap_or(if self.seconds.is_some() { u32::MAX } else { usual });
        Length { steps: steps.into(), seconds: self.seconds }
    }

    /// The updates between two points of the loss curve, where one is wanted.
    fn curve_interval(&self, usual: u32) -> Option<u32> {
        self.curve.is_some().then(|| self.steps.unwrap_or(usual).div_ceil(CURVE_POINTS).max(1))
    }
}

/// A fit that has been trained and saved.
struct Outcome {
    steps: u64,
    /// False where a signal cut it short.
    is_complete: bool,
    backend: Backend,
    network: String,
    held_out: f64,
    seconds: f64,
    /// The part of `seconds` spent picking samples.
    sampling_seconds: f64,
    /// What only a teacher can tell.
    measured: Reply,
}

pub fn learn(arguments: &Arguments) -> Result<ExitCode> {
    output::check_new_folder(&arguments.out)?;
    // These may go into the fit's own folder, which is not there yet.
    let check = |path: &PathBuf, endings| pictures::check_path(path, endings, &arguments.out);
    arguments.picture.iter().try_for_each(|path| check(path, &["png"][..]))?;
    arguments.curve.iter().try_for_each(|path| check(path, &["png", "csv"][..]))?;
    let Arguments { recipe, batch, seed, holdout, backend, budget, optimizer, .. } = *arguments;
    let overrides = Overrides { recipe, batch, seed, holdout, backend, budget, optimizer };
    let outcome = if Capture::is_at(&arguments.sketch.sketch) {
        from_capture(arguments, overrides)?
    } else {
        from_sketch(arguments, overrides)?
    };
    arguments.printer().print(&Event::Done(summary(arguments, &outcome)));
    Ok(if outcome.is_complete { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn summary(arguments: &Arguments, outcome: &Outcome) -> Reply {
    let Outcome { steps, is_complete, held_out, seconds, sampling_seconds, .. } = *outcome;
    let backend = outcome.backend.name();
    let interrupted = if is_complete { "" } else { "interrupted after " };
    let mut lines = vec![
        format!(
            "{interrupted}{steps} updates on {backend} in {seconds:.2} s; held-out MSE {held_out:.2e} over all slices"
        ),
        outcome.measured.text.clone(),
        format!("saved to {}", shown(&arguments.out)),
    ];
    lines.retain(|line| !line.is_empty());
    Reply { text: lines.join("\n"), ..outcome.measured.clone() }.with(json!({
        "steps": steps,
        "completed": is_complete,
        "backend": backend,
        "network": outcome.network,
        "holdout_mse": held_out,
        "train_seconds": seconds,
        "sampling_seconds": sampling_seconds,
        "simd": (outcome.backend == Backend::Cpu).then(|| cpu::InstructionSet::chosen().name()),
        "path": absolute(&arguments.out).to_string_lossy(),
    }))
}

/// Trains under a progress bar, and gives the seconds. A signal ends it early, with the fit so far.
fn train(job: &mut dyn Job, length: Length, is_autotuning: bool) -> Result<f64> {
    let first_step = job.state().step();
    let interrupted = signals::flag_on_signal();
    let bar = progress::bar(if is_autotuning { "autotuning" } else { "learning" }, length.steps);
    let mut has_trained = length.steps == 0;
    let seconds = jobs::train(job, length, |phase, state| {
        if phase == Phase::Training {
            has_trained = true;
            bar.set_prefix("learning");
            bar.set_length(state.step() - first_step + state.count_left());
            bar.set_position(state.step() - first_step);
            bar.set_message(
                state.losses().map(|losses| format!("held-out {:.2e}", losses.held_out)).unwrap_or_default(),
            );
        } else {
            bar.set_position(0);
        }
        if interrupted.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    if !has_trained && !job.state().is_diverged() {
        bail!("interrupted before the first update, so there is no fit to save");
    }
    Ok(seconds)
}

/// Writes the fit and its loss curve. A fit that cannot go to `--out` is kept elsewhere.
fn save(arguments: &Arguments, job: &dyn Job, mut fit: Fit, held_out: f64) -> Result<()> {
    if job.state().is_diverged() {
        bail!("the fit has diverged: its loss is not finite, so it is not saved");
    }
    if held_out.is_finite() {
        fit.notes.insert("holdoutMse".into(), held_out.into());
    }
    fit.save(&arguments.out).map_err(|mut error| {
        if let Ok(kept) = unsaved::set_aside(&fit, &absolute(&arguments.out)) {
            error.message += &format!("; the fit is in {} {}", shown(&kept), unsaved::HOW_LONG);
        }
        error
    })?;
    arguments.curve.iter().try_for_each(|path| pictures::save_curve(path, &job.state().history))
}

fn from_sketch(arguments: &Arguments, overrides: Overrides) -> Result<Outcome> {
    let printer = arguments.printer();
    let mut request = Request { overrides, learn: true, ..arguments.sketch.request() };
    request.more_images = arguments.more_images.iter().map(|path| absolute(path)).collect();
    request.include_folders.extend(request.more_images.iter().filter_map(|path| path.parent().map(PathBuf::from)));
    let (engine, inputs) = opening::start(&arguments.sketch, &request, printer)?;
    let pass = match &arguments.learner {
        Some(name) => engine.sketch().learner_of(engine.sketch().plan.find(name).map_err(Diagnostic::error)?),
        None => engine.sketch().main_learner(),
    };
    let index = engine.learner_at(pass)?;
    let learner = &engine.learners[index];
    let first_step = learner.state.step();
    let usual = learner.learn.steps.unwrap_or(learner.usual_steps);
    let length = arguments.length(usual);
    let mut job =
        SketchJob::new(engine, inputs, index, length.steps, arguments.curve_interval(usual).unwrap_or(u32::MAX))?;
    let sampling_seconds = opening::fill_pool(&mut job.engine, 0, &job.inputs, printer)?;
    job.engine.start_autotuning();
    let is_autotuning = job.engine.is_autotuning();
    let seconds = train(&mut job, length, is_autotuning)?;
    opening::print_notices(&mut job.engine, printer);

    let fit = job.engine.with_learner(0, |learner, commands, _| learner.fit(commands))?;
    let losses = job.engine.with_learner(0, |learner, commands, _| learner.score(commands))?;
    let held_out = losses.map_or(f64::NAN, |losses| losses.held_out);
    save(arguments, &job, fit, held_out)?;
    let is_complete = job.state().count_left() == 0;
    Ok(Outcome {
        steps: job.state().step() - first_step,
        network: job.engine.learners[0].desc.model.describe(),
        is_complete,
        backend: job.engine.learners[0].backend(),
        held_out,
        seconds: sampling_seconds + seconds,
        sampling_seconds,
        measured: if is_complete { measure_and_picture(arguments, job)? } else { Reply::default() },
    })
}

fn measure_and_picture(arguments: &Arguments, SketchJob { mut engine, inputs, .. }: SketchJob) -> Result<Reply> {
    let learner = &engine.learners[0];
    let [teacher, output] = [learner.teacher(), learner.output()];
    let inputs = FrameInputs { parameter: arguments.parameter.unwrap_or(learner.learn.parameter), ..inputs };
    // The job has succeeded even if the teacher is unusable at this one value.
    let measured = match measure::measure(&mut engine, 0, &inputs) {
        Ok(report) => Reply::text(report.text).with(report.fields),
        Err(error) => Reply::text(error.message),
    };
    if let Some(path) = &arguments.picture {
        let teacher = readback::read(&mut engine, teacher, &inputs, None)?;
        let output = readback::read(&mut engine, output, &inputs, None)?;
        pictures::save_png(path, &pictures::panels(&teacher, &output))?;
    }
    Ok(measured)
}

fn from_capture(arguments: &Arguments, overrides: Overrides) -> Result<Outcome> {
    if arguments.picture.is_some() {
        bail!("--picture needs the teacher, and a capture holds only samples; `pupil eval` pictures the fit");
    }
    if arguments.holdout.is_some() {
        bail!(
            "--holdout needs the teacher, and a capture's samples are already split; set `holdout` and capture again"
        );
    }
    let path = &arguments.sketch.sketch;
    if let Some(image) = arguments.more_images.first() {
        return Err(Diagnostic::in_file(image, "only images can be learned together, and a capture is none"));
    }
    let Capture { samples, mut about } = Capture::open(path)?;
    overrides.apply(&mut about.learner);
    let design = match &about.function {
        Some(signature) => Design::of_function(&about.learner, signature, None),
        None => Design::of_picture(&about.learner, about.domain.inputs.len(), None),
    };
    let Design { form, model, training, steps, warning } =
        design.map_err(|(key, why)| Diagnostic::in_file(path, format!("`{key}`: {why}")))?;
    let PoolShape { slices, per_slice, .. } = samples.shape;
    let training = Training { slices, per_slice, ..training };
    let desc = TrainerDesc::plain(&model, &training);
    let backend = overrides.backend.unwrap_or(Backend::Auto);
    let kernels = arguments.sketch.device.kernel_context_for(backend)?;
    let mut job = CaptureJob::new(kernels.as_ref(), backend, desc, &samples, arguments.curve_interval(steps))?;
    let print_warnings = |job: &mut CaptureJob| {
        job.warnings.drain(..).for_each(|warning| arguments.printer().print(&Event::Problem(warning)));
    };
    job.warnings.extend(warning.map(Diagnostic::warning));
    print_warnings(&mut job);
    let seconds = train(&mut job, arguments.length(steps), false)?;
    let losses = job.score(0)?.ok_or_else(|| Diagnostic::in_file(path, "it has no usable samples"))?;
    print_warnings(&mut job);

    let network = model.describe();
    let notes = Fit::notes_of(&form, &about.origin, &training, job.state().step());
    let weights = model.rounded(&job.weights()?);
    let fit = Fit { form, model, weights, domain: about.domain, scaling: samples.scaling.clone(), notes };
    save(arguments, &job, fit, losses.held_out)?;
    Ok(Outcome {
        steps: job.state().step(),
        is_complete: job.state().count_left() == 0,
        backend: job.backend(),
        network,
        held_out: losses.held_out,
        seconds,
        sampling_seconds: 0.0,
        measured: Reply::default(),
    })
}
