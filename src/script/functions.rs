//! The table of script functions.

use std::any::TypeId;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use rhai::{Dynamic, Engine, NativeCallContext};

use super::call::Call;
use super::state::State;
use super::{budget, cached, cuda, errors, geometry, learners, maths, passes, resources, signals, teachers, videos};
use crate::diagnostic::{Result, Site};
use crate::files::lock;
use crate::plan::{Mesh, limits};

pub struct Function {
    pub signature: &'static str,
    arguments: RangeInclusive<usize>,
    /// A declaration adds to the plan, so a callback may not call it.
    declares: bool,
    run: fn(&Call) -> Result<Dynamic>,
}

impl Function {
    pub fn name(&self) -> &'static str {
        errors::function_name(self.signature)
    }
}

type Run = fn(&Call) -> Result<Dynamic>;

const fn declaration(signature: &'static str, arguments: RangeInclusive<usize>, run: Run) -> Function {
    Function { signature, arguments, declares: true, run }
}

const fn helper(signature: &'static str, arguments: RangeInclusive<usize>, run: Run) -> Function {
    Function { signature, arguments, declares: false, run }
}

pub static FUNCTIONS: &[Function] = &[
    declaration("target(name, options)", 1..=2, resources::target),
    declaration("image(path, options)", 1..=2, resources::image),
    declaration("sampled(resource, options)", 1..=2, resources::sampled),
    declaration("video(path, options)", 1..=2, videos::video),
    declaration("webcam(options)", 0..=1, videos::webcam),
    declaration("audio(path, options)", 1..=2, signals::audio),
    declaration("microphone()", 0..=0, signals::microphone),
    declaration("keyboard()", 0..=0, signals::keyboard),
    declaration("buffer(name, options)", 2..=2, resources::buffer),
    declaration("param(name, value, options)", 2..=3, resources::param),
    declaration("show(thing)", 1..=1, resources::show),
    declaration("mesh(source, options)", 1..=2, geometry::mesh),
    declaration("quad()", 0..=0, |call| geometry::built_in(call, Mesh::quad)),
    declaration("cube()", 0..=0, |call| geometry::built_in(call, Mesh::cube)),
    declaration("sphere()", 0..=0, |call| geometry::built_in(call, Mesh::sphere)),
    declaration("camera(options)", 0..=1, geometry::camera),
    declaration("scene(meshes)", 1..=1, geometry::scene),
    declaration("draw(target, options)", 2..=2, passes::draw),
    declaration("dispatch(options)", 1..=1, passes::dispatch),
    declaration("trace(options)", 1..=1, passes::trace),
    declaration("sound(options)", 1..=1, passes::sound),
    declaration("function(file, name, options)", 2..=3, teachers::function),
    declaration("sdf(shape)", 1..=1, teachers::sdf),
    declaration("samples(options)", 1..=1, teachers::samples),
    declaration("learn(teacher, options)", 1..=2, learners::learn),
    declaration("frozen(folder, options)", 1..=2, learners::frozen),
    helper("cached(function, arguments)", 1..=9, cached::cached),
    helper("groups(n, size)", 2..=2, maths::groups),
    helper("arg(value, kind)", 2..=2, cuda::arg),
    helper("translate(v)", 1..=1, maths::translate),
    helper("rotate(axis, degrees)", 2..=2, maths::rotate),
    helper("scale(v)", 1..=1, maths::scale),
    helper("inverse(m)", 1..=1, maths::inverse),
];

pub fn install(engine: &mut Engine, state: &Arc<State>) {
    for function in FUNCTIONS {
        for count in function.arguments.clone() {
            let state = state.clone();
            let run = move |context: NativeCallContext, arguments: &mut [&mut Dynamic]| {
                let arguments = arguments.iter().map(|argument| argument.flatten_clone()).collect();
                let call = Call { site: call_site(&state, &context), state: &state, context: &context, arguments };
                invoke(function, &call).map_err(|error| errors::raise(error.or_at(&call.site)))
            };
            engine.register_raw_fn(function.name(), vec![TypeId::of::<Dynamic>(); count], run);
        }
    }
}

fn call_site(state: &State, context: &NativeCallContext) -> Site {
    let source = context.call_source().and_then(|name| lock(&state.sources).get(Path::new(name)).cloned());
    let source = source.unwrap_or_else(|| state.main.clone());
    errors::site_at(source.clone(), context.call_position()).unwrap_or(Site { source, line: 1, column: 1 })
}

fn invoke(function: &Function, call: &Call) -> Result<Dynamic> {
    if !function.declares {
        return (function.run)(call);
    }
    if lock(&call.state.callbacks).is_none() {
        return Err(call
            .site
            .error(format!("a callback cannot declare anything; move `{}` out of it", function.name())));
    }
    let result = declare(function, call)?;
    let plan = call.plan();
    if plan.passes.len() > limits::PASSES {
        return Err(call.site.error(format!("a sketch may have at most {} passes", limits::PASSES)));
    }
    let resources = plan.targets.len() + plan.images.len() + plan.buffers.len() + plan.meshes.len();
    if resources + plan.cameras.len() + plan.params.len() + plan.teachers.len() > limits::RESOURCES {
        return Err(call.site.error(format!("a sketch may declare at most {} resources", limits::RESOURCES)));
    }
    Ok(result)
}

/// Runs a declaration, and charges its memory to the load's allowance instead of the script's budget.
/// The time that it takes to decode an asset or build large data does not count against the script either.
fn declare(function: &Function, call: &Call) -> Result<Dynamic> {
    let memory_budget = &call.state.files.memory_budget;
    let began = Instant::now();
    let before = memory_budget.taken();
    let (result, kept) = budget::uncharged(|| (function.run)(call));
    let decoded = memory_budget.taken() - before;
    if decoded > 0 || kept > 1 << 20 {
        budget::exclude_time(began.elapsed());
    }
    memory_budget.take((kept as u64).saturating_sub(decoded)).map_err(|why| call.site.error(why))?;
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definitions_for_editors_have_every_function() {
        let definitions = include_str!("../cli/pupil.d.rhai");
        for function in FUNCTIONS {
            let forms = definitions.lines().filter(|line| line.starts_with(&format!("fn {}(", function.name())));
            let counts: Vec<usize> = forms.map(|form| form.matches(':').count()).collect();
            assert_eq!(counts, function.arguments.clone().take(4).collect::<Vec<_>>(), "{}", function.signature);
        }
    }
}
