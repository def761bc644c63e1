//! What `fits` adds to a shader, and in which arithmetic.

use super::network::Network;
use crate::fit::{Form, function};
use crate::nn::{Arithmetic, Function, Model, ShaderTarget, glsl, survives_f16};
use crate::plan::{Activation, Backend, Domain, Kind, Resource, Signature};

/// Products that a matrix unit adds up before it rounds to f16.
const VECTOR_TERMS: usize = 16;

/// The start of the names that the product adds to a shader for the fit `name`.
fn prefix(name: &str) -> String {
    format!("pupil_{}", name.trim_matches('_'))
}

/// The name of the fit that takes the calls of the user's function `name`.
pub fn replacement(name: &str) -> String {
    format!("{}_fit", prefix(name))
}

/// Defines the function `name` for a picture. Its weights are at `binding` and the next.
pub fn of_picture(name: &str, function: &Function, domain: &Domain, binding: u32) -> String {
    glsl::named(&[function.source(binding), function::of_picture(name, domain)].concat(), &prefix(name))
}

/// A call outside a fit's domain, as it is written to a word of `Resource::Flags`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stray {
    /// The pass of the fit, and the position of the parameter.
    pub network: usize,
    pub position: usize,
}

impl Stray {
    fn flag(self) -> usize {
        (self.network << 8 | self.position) + 1
    }

    pub fn from_flag(flag: u32) -> Option<Self> {
        let bits = flag.checked_sub(1)? as usize;
        Some(Self { network: bits >> 8, position: bits & 0xff })
    }
}

/// Defines the function `name` for any other teacher. It takes four bindings from `binding` on.
/// `report` has the pass of the fit, and the word in which a call outside the domain is to be told.
pub fn of_signature(
    name: &str,
    function: &Function,
    signature: &Signature,
    binding: u32,
    report: Option<(usize, usize)>,
) -> String {
    let buffers = format!(
        "layout(binding = {}) uniform NET_Scaling {{ vec4 NET_input_axes[16], NET_output_axes[16]; }};\n\
         layout(binding = {}) writeonly buffer NET_Flags {{ uint NET_flags[]; }};\n",
        binding + 2,
        binding + 3
    );
    let raise = report
        .map(|(network, word)| move |position| format!("NET_flags[{word}] = {}u;", Stray { network, position }.flag()));
    let call = function::of_signature(name, signature, raise.as_ref().map(|raise| raise as &dyn Fn(usize) -> String));
    glsl::named(&[function.source(binding), buffers, call].concat(), &prefix(name))
}

/// What fills the block `block`, if that is one of the fit `name` at the pass `network`.
pub(super) fn resource_of(block: &str, name: &str, network: usize) -> Option<Resource> {
    match block.strip_prefix(&prefix(name))? {
        "_Layers" | "_Grid" => Some(Resource::Weights(network)),
        "_Scaling" => Some(Resource::Scaling(network)),
        "_Flags" => Some(Resource::Flags),
        _ => None,
    }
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
    // Half precision would show as steps in a surface, and as noise in its normals.
    if matches!(&network.form, Form::Function(signature) if signature.kind == Kind::Distance)
        && *backend != Backend::Coopvec
    {
        return Arithmetic::F32;
    }
    let Some(learner) = &network.learner else {
        return arithmetic_for(target, *backend, model, &network.first_weights());
    };
    // A learner's weights are yet to come. Rounding every sum would show in a fit of fine detail, high range or sines.
    let needs_precision =
        model.has_grid() || learner.training.loss.is_relative() || model.desc.activation == Activation::Sine;
    fastest(target, *backend, |terms| terms == VECTOR_TERMS || !needs_precision)
}
