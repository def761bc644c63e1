//! What `fits` adds to a shader, and in which arithmetic.

use super::network::Network;
use crate::fit::function;
use crate::nn::{Arithmetic, Function, Model, ShaderTarget, glsl, survives_f16};
use crate::plan::{Activation, Backend, Domain, Loss};

/// Products that a matrix unit adds up before it rounds to f16.
const VECTOR_TERMS: usize = 16;

/// The start of the names that the product adds to a shader for the fit `name`.
pub fn prefix(name: &str) -> String {
    format!("pupil_{}", name.trim_matches('_'))
}

/// Defines the function `name`. Its weights are at `binding` and the next.
pub fn source(name: &str, function: &Function, domain: &Domain, binding: u32) -> String {
    glsl::named(&[function.source(binding), function::source(name, domain)].concat(), &prefix(name))
}

/// The fastest that the device has and that the network `survives`. `portable` and `cpu` ask for f32.
fn fastest(target: &ShaderTarget, backend: Backend, survives: impl Fn(usize) -> bool) -> Arithmetic {
    match target.vectors {
        _ if matches!(backend, Backend::Portable | Backend::Cpu) => Arithmetic::F32,
        Some(vectors) if backend == Backend::Coopvec || survives(VECTOR_TERMS) => Arithmetic::Vectors(vectors),
        _ if target.has_fast_f16 && survives(1) => Arithmetic::F16,
        _ => Arithmetic::F32,
    }
}

/// For weights that are known.
pub fn arithmetic_for(target: &ShaderTarget, backend: Backend, model: &Model, weights: &[f32]) -> Arithmetic {
    fastest(target, backend, |terms| survives_f16(model, weights, terms))
}

pub(super) fn arithmetic(target: &ShaderTarget, network: &Network) -> Arithmetic {
    let Network { model, backend, .. } = network;
    let Some(learner) = &network.learner else {
        return arithmetic_for(target, *backend, model, &network.first_weights());
    };
    // A learner's weights are yet to come. Rounding every sum would show in a fit of fine detail, high range or sines.
    let needs_precision =
        model.has_grid() || learner.training.loss == Loss::RelativeL2 || model.desc.activation == Activation::Sine;
    fastest(target, *backend, |terms| terms == VECTOR_TERMS || !needs_precision)
}
