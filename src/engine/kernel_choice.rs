//! Which kernels a sketch's networks start on.

use super::context::Context;
use crate::diagnostic::Result;
use crate::fit::Form;
use crate::nn::Kernel;
use crate::nn::autotune::{Request, Tuned};
use crate::passes::Network;
use crate::plan::{Architecture, Backend, Choices, Kind, Recipe};

/// What `auto` asks of autotuning. `None` where the script names a back end, or there is nothing to choose.
pub fn request(context: &Context, network: &Network) -> Option<Request> {
    if network.backend != Backend::Auto || !network.is_picture() && !is_worth_tuning(context, network) {
        return None;
    }
    let Some(learner) = &network.learner else {
        let training = Choices::of(Recipe::Standard).training(&Architecture::classic());
        return Some(Request::inference(&network.model, &training));
    };
    let may_raise_batch = context.is_live && network.is_picture() && learner.learn.leaves_batch_open();
    let request = Request::training(context.gpu().info(), &network.model, &learner.training, may_raise_batch);
    let counts_loops = learner.hooks.as_ref().is_some_and(|hooks| !hooks.counted_loops.is_empty());
    Some(Request { allows_resident: request.allows_resident && !counts_loops, ..request })
}

/// Cooperative kernels work in f16, which would set a floor under the error of a function or a distance field. Images
/// need no more, and gain the most. A job is over before their autotuning would be, so only a session does it.
fn is_worth_tuning(context: &Context, network: &Network) -> bool {
    let is_images =
        matches!(&network.form, Form::Function(signature) if matches!(signature.kind, Kind::Textures { .. }));
    is_images && network.learner.is_some() && context.is_live && !trains_on_host(context, network)
}

/// `auto` takes the faster for a teacher that is no picture. A picture's fit stays on the device that draws it.
pub fn trains_on_host(context: &Context, network: &Network) -> bool {
    let has_own_code = network.learner.as_ref().is_some_and(|learner| learner.hooks.is_some());
    let is_faster = context.tuning().trains_faster_on_host && !network.is_picture() && !has_own_code;
    network.backend == Backend::Cpu || network.backend == Backend::Auto && is_faster
}

/// The cached result of autotuning, or else the back end's best guess.
pub fn first_choice(context: &Context, network: &Network) -> Result<Tuned> {
    if let Some(tuned) = request(context, network).and_then(|request| context.autotuner.cached(&request)) {
        return Ok(tuned);
    }
    let guesses = Kernel::for_inference(context.gpu().info(), network.backend, &network.model)?;
    Ok(Tuned { training: None, inference: guesses[0] })
}
