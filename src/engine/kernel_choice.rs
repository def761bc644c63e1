//! Which kernels a sketch's networks start on.

use super::context::Context;
use crate::diagnostic::Result;
use crate::nn::Kernel;
use crate::nn::autotune::{Request, Tuned};
use crate::passes::Network;
use crate::plan::{Backend, Choices, Recipe};

/// What `auto` asks of autotuning. `None` where the script names a back end.
pub fn request(context: &Context, network: &Network) -> Option<Request> {
    if network.backend != Backend::Auto {
        return None;
    }
    let Some(learner) = &network.learner else {
        let training = Choices::of(Recipe::Standard).training(&network.saved.as_ref()?.architecture);
        return Some(Request::inference(&network.model, &training));
    };
    let may_raise_batch = context.is_live && learner.learn.leaves_batch_open();
    let request = Request::training(context.gpu().info(), &network.model, &learner.training, may_raise_batch);
    let counts_loops = learner.hooks.as_ref().is_some_and(|hooks| !hooks.counted_loops.is_empty());
    Some(Request { allows_resident: !counts_loops, ..request })
}

/// The cached result of autotuning, or else the back end's best guess.
pub fn first_choice(context: &Context, network: &Network) -> Result<Tuned> {
    if let Some(tuned) = request(context, network).and_then(|request| context.autotuner.cached(&request)) {
        return Ok(tuned);
    }
    let guesses = Kernel::for_inference(context.gpu().info(), network.backend, &network.model)?;
    Ok(Tuned { training: None, inference: guesses[0] })
}
