//! The kinds of pass, a file each, behind one trait.
//!
//! A new kind needs its declaration in `plan`, its function in `script`, a file here, and a line in `load_kind`.

mod call;
mod context;
mod cuda;
mod dispatch;
mod draw;
pub mod fits;
mod hooks;
mod inference;
mod interface;
mod network;
mod program;
mod replace;
mod swappable;
mod trace;

use crate::diagnostic::Result;
use crate::nn::Arithmetic;
use crate::plan::PassKind;

pub use call::PassCall;
pub use context::LoadContext;
pub use interface::{BuildContext, Evidence, Invocation, LoadedPass, Output, Recorder, Variant};
pub use network::{Hooks, LearnerSpec, Network};
pub use program::{UNBOUND, with_host};

/// Compiles and checks the pass that `context` is for.
pub fn load(context: &mut LoadContext) -> Result<Box<dyn LoadedPass>> {
    let original = load_in_any_arithmetic(context)?;
    if context.pass.inputs.replace.is_empty() {
        return Ok(original);
    }
    replace::check(context)?;
    context.is_replacing = true;
    context.earlier_loops = original.code().map_or(0, |code| code.loops.len());
    let replaced = load_in_any_arithmetic(context)?;
    Ok(Box::new(swappable::SwappablePass::new(original, replaced)))
}

fn load_in_any_arithmetic(context: &mut LoadContext) -> Result<Box<dyn LoadedPass>> {
    let mut called = context.called_fits().into_iter().filter_map(|(_, fit)| context.earlier[fit].network());
    let has_fast_fit = called.any(|network| network.arithmetic != Some(Arithmetic::F32));
    let error = match load_kind(context) {
        Err(error) if has_fast_fit => error,
        loaded => return loaded,
    };
    // Faster fits need extensions, which an old `#version` rules out.
    context.fits_in_f32 = true;
    let loaded = load_kind(context)?;
    let why = format!("this shader calls its fits in f32, since the faster code did not compile: {}", error.message);
    context.warn(context.pass.site.key("fits").warning(why));
    Ok(loaded)
}

fn load_kind(context: &mut LoadContext) -> Result<Box<dyn LoadedPass>> {
    Ok(match &context.pass.kind {
        PassKind::Draw(draw) => Box::new(draw::DrawPass::load(context, draw)?),
        PassKind::Dispatch(dispatch) => Box::new(dispatch::DispatchPass::load(context, dispatch)?),
        PassKind::Cuda(cuda) => Box::new(cuda::CudaPass::load(context, cuda)?),
        PassKind::Trace(trace) => Box::new(trace::TracePass::load(context, trace)?),
        PassKind::Learn(learn) => Box::new(inference::InferencePass::of_learner(context, learn)?),
        PassKind::Frozen(frozen) => Box::new(inference::InferencePass::of_frozen_fit(context, frozen)?),
    })
}
