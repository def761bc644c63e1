//! Runs a sketch's Rhai script into a plan, and its callbacks into plain values.

mod budget;
mod cached;
mod call;
mod errors;
mod functions;
mod geometry;
mod handle;
mod imports;
mod learners;
mod maths;
mod passes;
mod resources;
mod signals;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rhai::{Dynamic, Engine, FnPtr, Map, OptimizationLevel};

use crate::diagnostic::{Result, Site, SourceFile};
use crate::files::{Files, lock};
use crate::plan::{Moment, Plan, Size, Supplied, Value};

pub use budget::STACK_BYTES;
pub use learners::default_learner;

/// What the script's functions share.
struct State {
    files: Arc<Files>,
    plan: Mutex<Plan>,
    /// `None` once the load is over and nothing more may be declared.
    callbacks: Mutex<Option<Vec<Callback>>>,
    sources: Mutex<HashMap<PathBuf, Arc<SourceFile>>>,
    cache: Mutex<cached::Cache>,
    printed: Mutex<Vec<String>>,
    main: Arc<SourceFile>,
}

struct Callback {
    function: FnPtr,
    /// Keeps the imports and constants that the script had when it handed the callback over.
    #[expect(deprecated, reason = "Rhai marks its advanced interfaces so")]
    context: rhai::NativeCallContextStore,
    site: Site,
}

pub struct Script {
    engine: Engine,
    state: Arc<State>,
    callbacks: Vec<Callback>,
}

impl Script {
    pub fn run(files: &Arc<Files>, main: Arc<SourceFile>) -> Result<(Self, Plan)> {
        let state = Arc::new(State {
            files: files.clone(),
            plan: Mutex::default(),
            callbacks: Mutex::new(Some(Vec::new())),
            sources: Mutex::default(),
            cache: Mutex::default(),
            printed: Mutex::default(),
            main: main.clone(),
        });
        let engine = new_engine(&state);
        budget::start(budget::LOAD);
        let ran = imports::compile(&engine, &state, &main).and_then(|ast| engine.run_ast(&ast));
        // A callback's context can hold modules that hold the state, so take them out on failure too.
        let callbacks = lock(&state.callbacks).take().unwrap_or_default();
        ran.map_err(|error| errors::explain(&state, &error, &Site { source: main, line: 1, column: 1 }))?;
        let plan = lock(&state.plan).clone();
        Ok((Self { engine, state, callbacks }, plan))
    }

    /// The value of an option at `moment`, for a pass whose output has `size`.
    pub fn supply(&self, supplied: &Supplied, moment: &Moment, size: Size) -> Result<Value> {
        let callback = match supplied {
            Supplied::Fixed(value) => return Ok(value.clone()),
            Supplied::Callback(id) => &self.callbacks[*id],
        };
        budget::start(budget::CALLBACK);
        #[expect(deprecated, reason = "Rhai marks its advanced interfaces so")]
        let context = callback.context.create_context(&self.engine);
        let mut result = callback.function.call_raw(&context, None, [self.frame_argument(moment, size)]);
        if result.as_ref().is_err_and(|error| errors::is_missing(error, callback.function.fn_name())) {
            // A callback that needs nothing from the frame may leave the argument out.
            result = callback.function.call_raw(&context, None, []);
        }
        let result = result.map_err(|error| errors::explain(&self.state, &error, &callback.site))?;
        values::from_dynamic(&result).map_err(|why| callback.site.error(format!("the callback's result: {why}")))
    }

    /// What the script printed since the last call.
    pub fn take_printed(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.state.printed))
    }

    fn frame_argument(&self, moment: &Moment, size: Size) -> Dynamic {
        let plan = lock(&self.state.plan);
        let params = plan.params.iter().map(|param| {
            let value = moment.params.get(&param.name).unwrap_or(&param.default);
            (param.name.as_str().into(), values::to_dynamic(value, param.integer))
        });
        let fields: [(&str, Dynamic); 8] = [
            ("time", moment.time.into()),
            ("dt", moment.dt.into()),
            ("frame", (moment.frame as i64).into()),
            ("parameter", moment.parameter.into()),
            ("width", f64::from(size[0]).into()),
            ("height", f64::from(size[1]).into()),
            ("mouse", values::to_dynamic(&Value::vector(moment.mouse_in(size)), false)),
            ("params", params.collect::<Map>().into()),
        ];
        fields.into_iter().map(|(name, value)| (name.into(), value)).collect::<Map>().into()
    }
}

/// `text` as a string in a script.
pub fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn new_engine(state: &Arc<State>) -> Engine {
    let mut engine = Engine::new();
    engine.set_optimization_level(OptimizationLevel::Simple).set_fail_on_invalid_map_property(true);
    engine.set_module_resolver(imports::Resolver::new(state.clone()));
    let print = |state: Arc<State>| {
        move |text: &str| {
            let mut printed = lock(&state.printed);
            // A print in a loop must not fill the memory or the log.
            if printed.len() < 64 {
                printed.push(text.chars().take(2000).collect());
            }
        }
    };
    let debug = print(state.clone());
    engine.on_print(print(state.clone())).on_debug(move |text, _, _| debug(text));
    budget::install(&mut engine);
    maths::install(&mut engine);
    handle::install(&mut engine, state);
    functions::install(&mut engine, state);
    engine
}
