//! Runs a sketch's Rhai script into a plan, and its callbacks into plain values.

mod allocator;
mod budget;
mod built_ins;
mod cache;
mod cached;
mod call;
mod callbacks;
mod cuda;
mod errors;
mod functions;
mod geometry;
mod handle;
mod hints;
mod imports;
mod learners;
mod maths;
mod passes;
mod resources;
mod signals;
mod state;
mod teachers;
#[cfg(test)]
mod tests;
mod values;
mod vectors;
mod videos;

use std::sync::atomic::AtomicIsize;
use std::sync::{Arc, Mutex};

use rhai::{Engine, OptimizationLevel};

use crate::diagnostic::{Result, Site, SourceFile};
use crate::files::{Files, lock};
use crate::plan::Plan;

pub use budget::STACK_BYTES;
pub use learners::default_learner;
pub use signals::add_keyboard;

use state::{Callback, State};

pub struct Script {
    engine: Engine,
    state: Arc<State>,
    callbacks: Vec<Callback>,
    /// The memory that the callbacks have taken and not given back.
    kept_bytes: AtomicIsize,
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
            signatures: functions::FUNCTIONS.iter().map(|function| function.signature).collect(),
        });
        let engine = new_engine(&state);
        budget::start(budget::LOAD);
        let ran = imports::compile(&engine, &state, &main).and_then(|ast| engine.run_ast(&ast));
        // A callback's context can refer back to the state. Taking the callbacks out even on failure breaks that cycle.
        let callbacks = lock(&state.callbacks).take().unwrap_or_default();
        ran.map_err(|error| errors::explain(&state, &error, &Site { source: main, line: 1, column: 1 }))?;
        let plan = lock(&state.plan).clone();
        Ok((Self { engine, state, callbacks, kept_bytes: AtomicIsize::new(0) }, plan))
    }

    /// What the script printed since the last call.
    pub fn take_printed(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.state.printed))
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
    // The optimiser expands constants outside any budget, and each can be twice the size of the one before.
    engine.set_optimization_level(OptimizationLevel::None).set_fail_on_invalid_map_property(true);
    engine.set_module_resolver(imports::Resolver::new(state.clone()));
    let print = |state: Arc<State>| {
        move |text: &str| {
            let mut printed = lock(&state.printed);
            // A print in a loop must not fill the memory or the log.
            if printed.len() < 64 {
                budget::uncharged(|| printed.push(values::abridged(text)));
            }
        }
    };
    let debug = print(state.clone());
    engine.on_print(print(state.clone())).on_debug(move |text, _, _| debug(text));
    budget::install(&mut engine);
    built_ins::install(&mut engine);
    maths::install(&mut engine);
    vectors::install(&mut engine);
    handle::install(&mut engine, state);
    functions::install(&mut engine, state);
    engine
}
