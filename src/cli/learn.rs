//! `pupil learn`.

use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;

use super::options::{self, SketchOptions, named};
use super::{pictures, progress_bar};
use crate::console::lines::Printer;
use crate::diagnostic::{Diagnostic, Result, bail, shown};
use crate::engine::{Engine, Offline, Order, Pace, Point};
use crate::files::{absolute, output};
use crate::fit::{Capture, Fit};
use crate::live::{Event, Reply, command};
use crate::nn::{Model, Progress, TrainerDesc, cpu, published};
use crate::plan::{Backend, Moment, Named, Recipe, Resource, Training};
use crate::samples::PoolShape;
use crate::sketch::{Overrides, Request};

const DEFAULT_STEPS: u32 = 4001;
/// A GPU idles while the first frame is recorded, so frames are short.
const FRAME_SECONDS: f64 = 0.004;
/// Points on the loss curve.
const CURVE_POINTS: u32 = 100;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sketch: SketchOptions,
    /// The folder to save the fit in; it must be new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The number of updates [default: the learner's `steps`, or 4001]
    #[arg(long, value_name = "N")]
    steps: Option<u32>,
    /// The seed of the first weights and of the samples
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// The network and how it is trained
    #[arg(long, value_parser = named::<Recipe>())]
    recipe: Option<Recipe>,
    /// Samples in each update
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(Training::LARGEST_BATCH)))]
    batch: Option<u32>,
    /// The share of the pixels that is withheld from training, from 0 to 0.5 [default: 0.125]
    #[arg(long, value_name = "SHARE", value_parser = |text: &str| Training::check_holdout(options::finite(text)?))]
    holdout: Option<f32>,
    /// What does the training
    #[arg(long, value_parser = named::<Backend>())]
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

struct Outcome {
    fit: Fit,
    backend: Backend,
    held_out: f64,
    seconds: f64,
    /// The part of `seconds` spent picking samples.
    sampling_seconds: f64,
    history: Vec<Point>,
    /// What only a teacher can tell.
    measured: Reply,
    picture: Option<image::RgbaImage>,
}

pub fn learn(arguments: &Arguments) -> Result<()> {
    output::check_new_folder(&arguments.out)?;
    // These may go into the fit's own folder, which is not there yet.
    let check = |path: &PathBuf, endings| pictures::check_path(path, endings, &arguments.out);
    arguments.picture.iter().try_for_each(|path| check(path, &["png"][..]))?;
    arguments.curve.iter().try_for_each(|path| check(path, &["png", "csv"][..]))?;
    let overrides = Overrides {
        recipe: arguments.recipe,
        batch: arguments.batch,
        seed: arguments.seed,
        holdout: arguments.holdout,
        backend: arguments.backend,
    };
    let train = if Capture::is_at(&arguments.sketch.sketch) { from_capture } else { from_sketch };
    let Outcome { mut fit, backend, held_out, seconds, sampling_seconds, history, measured, picture } =
        train(arguments, overrides)?;
    fit.notes.extend(held_out.is_finite().then(|| ("holdoutMse".into(), held_out.into())));
    fit.save(&arguments.out)?;
    arguments.picture.iter().zip(picture).try_for_each(|(path, picture)| pictures::save_png(path, &picture))?;
    arguments.curve.iter().try_for_each(|path| pictures::save_curve(path, &history))?;
    let simd = (backend == Backend::Cpu).then(|| cpu::Vectors::chosen().name());
    let (steps, backend) = (fit.steps(), backend.name());
    let summary =
        format!("{steps} updates on {backend} in {seconds:.2} s; held-out MSE {held_out:.2e} over all slices");
    let lines = [summary, measured.text.clone(), format!("saved to {}", shown(&arguments.out))];
    let done =
        Reply { text: lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"), ..measured }
            .with(json!({
                "steps": steps,
                "backend": backend,
                "holdout_mse": held_out,
                "train_seconds": seconds,
                "sampling_seconds": sampling_seconds,
                "simd": simd,
                "path": absolute(&arguments.out).to_string_lossy(),
            }));
    Printer { json: arguments.json }.print(&Event::Done(done));
    Ok(())
}

/// Fills a learner's pool, and gives the seconds spent picking samples.
pub fn gather(engine: &mut Engine, index: usize, moment: &Moment, printer: Printer) -> Result<f64> {
    let bar = progress_bar("sampling", engine.learners[index].desc.training.slices.into());
    let (seconds, warning) = engine
        .with_learner(index, |learner, commands, renderer| learner.gather(commands, renderer, moment, || bar.inc(1)))?;
    drop(bar);
    warning.into_iter().for_each(|warning| printer.print(&Event::Problem(warning)));
    Ok(seconds)
}

fn from_sketch(arguments: &Arguments, overrides: Overrides) -> Result<Outcome> {
    let (options, printer) = (&arguments.sketch, Printer { json: arguments.json });
    let (mut engine, moment) = options.start(&Request { overrides, learn: true, ..options.request() }, printer)?;
    let pass = match &arguments.learner {
        Some(name) => engine.sketch().learner_of(engine.sketch().plan.find(name).map_err(Diagnostic::error)?),
        None => engine.sketch().main_learner(),
    };
    let index = engine.learner_at(pass)?;
    engine.learners.swap(0, index);
    engine.learners.truncate(1);
    let learn = engine.learners[0].learn.clone();
    let steps = u64::from(arguments.steps.or(learn.steps).unwrap_or(DEFAULT_STEPS));
    engine.size_pool_for(0, steps)?;
    let sampling_seconds = gather(&mut engine, 0, &moment, printer)?;
    let most_updates = if arguments.curve.is_some() { (steps as u32).div_ceil(CURVE_POINTS) } else { u32::MAX };
    let order = Order { pace: Pace::Fixed, interval: FRAME_SECONDS, most_updates, ..Order::still(&moment, &[]) };
    engine.start_autotuning();
    let waiting = engine.is_autotuning().then(|| progress_bar("autotuning", 1));
    // Drivers compile a kernel when it first runs, which is not training.
    // A second round tells how many updates fit a frame.
    for count in [1, 4] {
        engine.learners[0].set_count(Some(count));
        engine.run_counts(Order { most_updates: u32::MAX, ..order }, |_| {
            waiting.iter().for_each(|bar| bar.set_position(0))
        })?;
    }
    drop(waiting);
    engine.with_learner(0, |learner, commands, renderer| learner.reset(commands, renderer))?;
    engine.learners[0].set_count(Some(steps));
    let (bar, began) = (progress_bar("learning", steps), Instant::now());
    engine.run_counts(order, |engine| {
        let learner = &engine.learners[0];
        bar.set_position(learner.progress.step);
        learner.history.last().inspect(|point| bar.set_message(format!("held-out {:.2e}", point.losses.held_out)));
    })?;
    let seconds = sampling_seconds + began.elapsed().as_secs_f64();
    drop(bar);
    options::report(&mut engine, printer);
    let (fit, losses) =
        engine.with_learner(0, |learner, commands, _| Ok((learner.fit(commands)?, learner.score(commands)?)))?;
    let moment = Moment { parameter: arguments.parameter.unwrap_or(learn.parameter), ..moment };
    // A fit is worth saving even if its teacher is unusable at this one value.
    let measured = engine.measure(0, &moment).map(|measured| Reply::text(measured.to_string()).with(measured.fields()));
    let mut read = |target| engine.read(Resource::Target(target), &moment, None);
    let picture = arguments
        .picture
        .as_ref()
        .map(|_| Ok(pictures::panels(&read(learn.teacher)?, &read(learn.output)?)))
        .transpose()?;
    let (learner, held_out) = (&engine.learners[0], losses.map_or(f64::NAN, |losses| losses.held_out));
    let measured = measured.unwrap_or_else(|error| Reply::text(error.message));
    Ok(Outcome {
        fit,
        backend: learner.backend(),
        held_out,
        seconds,
        sampling_seconds,
        history: learner.history.clone(),
        measured,
        picture,
    })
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
    let Capture { samples, mut about } = Capture::open(&arguments.sketch.sketch)?;
    overrides.apply(&mut about.learner);
    let architecture = about.learner.architecture(about.domain.inputs.len());
    let model = Model::of_picture(&architecture);
    let PoolShape { slices, per_slice, .. } = samples.shape;
    let training = Training { slices, per_slice, ..about.learner.training(&architecture) };
    let backend = overrides.backend.unwrap_or(Backend::Auto);
    let kernels = arguments.sketch.device.kernel_context_for(backend)?;
    let (mut trainer, warnings) =
        Offline::new(kernels.as_ref(), backend, &TrainerDesc::plain(&model, &training), &samples)?;
    warnings.into_iter().for_each(|warning| Printer { json: arguments.json }.print(&Event::Problem(warning)));
    let (steps, mut progress) = (arguments.steps.unwrap_or(DEFAULT_STEPS), Progress::default());
    trainer.warm_up(&Progress::default().advance(&training, slices, 1))?;
    progress.plan(Some(steps.into()));
    let (bar, mut seconds, mut history) = (progress_bar("learning", steps.into()), 0.0, Vec::new());
    let losses = |weights: &[f32]| cpu::losses(&model, &published(weights), &samples);
    while progress.step < steps.into() {
        let run = progress.advance(&training, slices, steps.div_ceil(CURVE_POINTS).min(500));
        let began = Instant::now();
        trainer.update(&run)?;
        seconds += began.elapsed().as_secs_f64();
        bar.set_position(progress.step);
        if arguments.curve.is_some() {
            history.extend(losses(&trainer.weights()?).map(|losses| Point { step: progress.step, losses }));
        }
    }
    let weights = trainer.weights()?;
    let held_out = losses(&weights)
        .ok_or_else(|| Diagnostic::in_file(&arguments.sketch.sketch, "it has no usable samples"))?
        .held_out;
    let fit = Fit::trained(architecture, &weights, about.domain, &about.origin, &training, steps.into());
    Ok(Outcome {
        fit,
        backend: trainer.backend(),
        held_out,
        seconds,
        sampling_seconds: 0.0,
        history,
        measured: Reply::default(),
        picture: None,
    })
}
