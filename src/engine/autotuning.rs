//! Which kernels a sketch's networks start on, and the faster ones that take their place while it runs.

use std::time::Duration;

use super::renderer::Renderer;
use super::{Context, Learner, Notice};
use crate::diagnostic::{Diagnostic, Kind, Result, bail};
use crate::gpu::Commands;
use crate::kernel::KernelContext;
use crate::nn::autotune::{Pending, Request, Tuned};
use crate::nn::{Kernel, Painter, Scorer, TrainingKernels, WeightSource};
use crate::plan::{Backend, Choices, PassKind, Recipe};
use crate::render::DeviceFit;
use crate::sketch::{Loaded, Sketch};

/// What `auto` asks for the network of `pass`. `None` where the script names a back end.
fn request(context: &Context, sketch: &Sketch, pass: usize) -> Option<Request> {
    let declared = Some(&sketch.plan.passes[pass]).filter(|declared| declared.backend() == Some(Backend::Auto))?;
    match (&sketch.passes[pass], &declared.kind) {
        (Loaded::Learn(teaching), PassKind::Learn(learn)) => {
            let may_raise_batch = context.is_live && learn.leaves_batch_open();
            let request = Request::training(context.gpu().info(), &teaching.model, &teaching.training, may_raise_batch);
            let counts_loops = teaching.hooks.as_ref().is_some_and(|hooks| !hooks.lines.is_empty());
            Some(Request { allows_resident: !counts_loops, ..request })
        }
        (Loaded::Frozen(fit), _) => {
            Some(Request::inference(&fit.model, &Choices::of(Recipe::Standard).training(&fit.architecture)))
        }
        _ => None,
    }
}

/// The kernels that the network of `pass` starts on: the remembered choice, or else its back end's best guess.
pub(super) fn first_choice(context: &Context, sketch: &Sketch, pass: usize) -> Result<Tuned> {
    if let Some(tuned) = request(context, sketch, pass).and_then(|request| context.autotuner.remembered(&request)) {
        return Ok(tuned);
    }
    let (Some((model, _)), Some(backend)) = (sketch.passes[pass].network(), sketch.plan.passes[pass].backend()) else {
        bail!("`{}` has no network", sketch.plan.passes[pass].name)
    };
    Ok(Tuned { training: None, inference: Kernel::for_inference(context.gpu().info(), backend, model)?[0] })
}

/// What was built from a choice.
struct Kernels {
    painter: Painter,
    /// For a learner, with the seconds of an update.
    training: Option<(TrainingKernels, Scorer, f64)>,
}

/// The networks whose kernels are being chosen, by their pass.
#[derive(Default)]
pub(super) struct Autotuning(Vec<(usize, Pending<Kernels>)>);

impl Autotuning {
    /// For each network on `auto` that has not started on its choice.
    pub fn start(context: &Context, renderer: &Renderer, learners: &[Learner]) -> Self {
        let start = |pass: usize| {
            let request = request(context, &renderer.sketch, pass)?;
            let fit = renderer.fit(pass).ok().filter(|_| context.gpu().info().tuning.autotunes)?;
            let learner = learners.iter().find(|learner| learner.pass == pass);
            // A learner that `pupil learn` has put aside needs no kernels.
            let is_idle = learner.is_none() && !request.batches.is_empty();
            let is_in_use = |tuned: Tuned| {
                tuned.inference == fit.painter.kernel
                    && tuned.training.map(|it| it.0) == learner.and_then(Learner::plan)
            };
            if is_idle || context.autotuner.remembered(&request).is_some_and(is_in_use) {
                return None;
            }
            let (model, flat) = (request.model.clone(), fit.flat.clone());
            let desc = learner.map(|learner| learner.desc.clone());
            let build = move |kernels: &KernelContext, tuned: Tuned| {
                // They take the real weights when they are adopted.
                let source = WeightSource { model: &model, flat: &flat, weights: &vec![0.0; model.len] };
                let training = desc.zip(tuned.training).map(|(desc, (plan, seconds))| {
                    Ok((
                        TrainingKernels::new(kernels, &desc, plan)?,
                        Scorer::new(kernels, tuned.inference, &source)?,
                        seconds,
                    ))
                });
                let painter = Painter::new(kernels, tuned.inference, &source, DeviceFit::FORMAT)?;
                Ok(Kernels { painter, training: training.transpose()? })
            };
            Some((pass, context.autotuner.start(request, build)))
        };
        Self((0..renderer.sketch.passes.len()).filter_map(start).collect())
    }

    pub fn is_pending(&self, pass: usize) -> bool {
        self.0.iter().any(|(pending, _)| *pending == pass)
    }

    pub fn is_over(&self) -> bool {
        self.0.is_empty()
    }

    /// Puts the kernels that are ready within `patience` in place. The fits go on from where they are.
    pub fn adopt(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        learners: &mut [Learner],
        patience: Duration,
    ) -> Result<Vec<Notice>> {
        let mut ready = Vec::new();
        self.0.retain(|(pass, pending)| {
            pending.take_within(patience).map(|result| ready.push((*pass, result))).is_none()
        });
        let mut problems = Vec::new();
        for (pass, result) in ready {
            let (Kernels { painter, training }, warnings) = match result {
                Ok(built) => built,
                Err(error) if error.kind == Kind::DeviceLost => return Err(error),
                Err(Diagnostic { message, .. }) => {
                    let why = format!("autotuning failed, so `auto` stays on `portable`: {message}");
                    problems.push(renderer.sketch.plan.passes[pass].site.warning(why));
                    continue;
                }
            };
            problems.extend(warnings);
            renderer.replace_painter(commands, pass, painter)?;
            if let Some((learner, (kernels, scorer, seconds))) =
                learners.iter_mut().find(|it| it.pass == pass).zip(training)
            {
                learner.adopt(kernels, scorer, seconds);
            }
        }
        Ok(problems.into_iter().map(Notice::Problem).collect())
    }
}
