//! Finds faster kernels while a sketch runs, and puts them in place.

use std::collections::BTreeMap;
use std::time::Duration;

use super::context::Context;
use super::kernel_choice;
use super::learner::{Learner, TunedKernels};
use super::renderer::Renderer;
use super::request::Notice;
use crate::diagnostic::Result;
use crate::gpu::Commands;
use crate::kernel::KernelContext;
use crate::nn::autotune::{Pending, Tuned};
use crate::nn::{Kernel, Painter, Scorer, TrainingKernels, WeightSource};
use crate::passes::Network;
use crate::resources::DeviceFit;

/// What was built from a choice.
struct Kernels {
    inference: Kernel,
    painter: Option<Painter>,
    learner: Option<TunedKernels>,
}

/// The networks whose kernels are being chosen, by their pass.
#[derive(Default)]
pub struct Autotuning(BTreeMap<usize, Pending<Kernels>>);

impl Autotuning {
    /// Starts it for each network on `auto` that is not on its chosen kernels yet.
    pub fn start(context: &Context, renderer: &Renderer, learners: &[Learner]) -> Self {
        let mut pending = BTreeMap::new();
        for (pass, network) in renderer.sketch.networks().filter(|_| context.tuning().autotunes) {
            let learner = learners.iter().find(|learner| learner.pass == pass);
            // A learner that `pupil learn` has put aside needs no kernels.
            let is_unused = network.learner.is_some() && learner.is_none();
            if let Some(fit) = renderer.fit(pass).ok().filter(|_| !is_unused) {
                pending.extend(start_one(context, network, fit, learner).map(|started| (pass, started)));
            }
        }
        Self(pending)
    }

    pub fn is_pending(&self, pass: usize) -> bool {
        self.0.contains_key(&pass)
    }

    pub fn is_over(&self) -> bool {
        self.0.is_empty()
    }

    /// Puts the kernels that are ready within `timeout` in place. The fits go on from where they are.
    pub fn adopt(
        &mut self,
        commands: &mut Commands,
        renderer: &mut Renderer,
        learners: &mut [Learner],
        timeout: Duration,
    ) -> Result<Vec<Notice>> {
        let mut problems = Vec::new();
        for pass in self.0.keys().copied().collect::<Vec<_>>() {
            let Some(result) = self.0[&pass].recv_timeout(timeout) else { continue };
            self.0.remove(&pass);
            let (kernels, warnings) = match result {
                Ok(built) => built,
                Err(error) if error.is_device_lost() => return Err(error),
                Err(error) => {
                    let why = format!("autotuning failed, so `auto` stays on `portable`: {}", error.message);
                    problems.push(renderer.sketch.plan.passes[pass].site.warning(why));
                    continue;
                }
            };
            problems.extend(warnings);
            renderer.replace_painter(commands, pass, kernels.inference, kernels.painter)?;
            let learner = learners.iter_mut().find(|learner| learner.pass == pass);
            if let Some((learner, tuned)) = learner.zip(kernels.learner) {
                learner.adopt(tuned);
            }
        }
        Ok(problems.into_iter().map(Notice::Problem).collect())
    }
}

fn start_one(
    context: &Context,
    network: &Network,
    fit: &DeviceFit,
    learner: Option<&Learner>,
) -> Option<Pending<Kernels>> {
    let request = kernel_choice::request(context, network)?;
    let is_in_use = |tuned: Tuned| {
        tuned.inference == fit.kernel && tuned.training.map(|(plan, _)| plan) == learner.and_then(Learner::plan)
    };
    if context.autotuner.cached(&request).is_some_and(is_in_use) {
        return None;
    }
    let model = network.model.clone();
    let flat = fit.flat.clone();
    let is_picture = network.is_picture();
    let desc = learner.map(|learner| learner.desc.clone());
    let build = move |kernels: &KernelContext, tuned: Tuned| {
        // The kernels take the real weights when they are adopted.
        let source = WeightSource { model: &model, flat: &flat, weights: &vec![0.0; model.len] };
        let learner = match desc.zip(tuned.training) {
            Some((desc, (plan, update_seconds))) => Some(TunedKernels {
                training: TrainingKernels::new(kernels, &desc, plan)?,
                scorer: Scorer::new(kernels, tuned.inference, &source)?,
                update_seconds,
            }),
            None => None,
        };
        let painter = is_picture.then(|| Painter::new(kernels, tuned.inference, &source, DeviceFit::FORMAT));
        Ok(Kernels { inference: tuned.inference, painter: painter.transpose()?, learner })
    };
    Some(context.autotuner.start(request, build))
}
