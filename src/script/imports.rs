//! `import`, through `files`. Nothing outlives a load, so an edited module is always read again.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rhai::{AST, Engine, EvalAltResult, Module, ModuleResolver, Position, Scope};

use super::errors::raise;
use super::state::State;
use crate::diagnostic::{Diagnostic, SourceFile, shown};
use crate::files::{extension, lock};
use crate::plan::limits;

pub fn compile(engine: &Engine, state: &State, source: &Arc<SourceFile>) -> Result<AST, Box<EvalAltResult>> {
    let name = source.path.to_string_lossy();
    lock(&state.sources).insert(name.as_ref().into(), source.clone());
    let mut ast = engine.compile(&source.text)?;
    ast.set_source(name.as_ref());
    Ok(ast)
}

pub struct Resolver {
    state: Arc<State>,
    /// A module runs once, or its declarations would be made twice.
    loaded: Mutex<HashMap<PathBuf, Arc<Module>>>,
    loading: Mutex<Vec<PathBuf>>,
}

impl Resolver {
    pub fn new(state: Arc<State>) -> Self {
        Self { loading: Mutex::new(vec![state.main.path.clone()]), loaded: Mutex::default(), state }
    }

    fn enter(&self, path: &Path) -> Result<(), Diagnostic> {
        let mut loading = lock(&self.loading);
        if loading.iter().any(|open| open == path) || loading.len() > limits::INCLUDE_DEPTH {
            let chain: Vec<String> = loading.iter().map(|open| shown(open)).chain([shown(path)]).collect();
            return Err(Diagnostic::error(format!("imports form a cycle or nest too deeply: {}", chain.join(" → "))));
        }
        loading.push(path.to_owned());
        Ok(())
    }
}

impl ModuleResolver for Resolver {
    fn resolve(
        &self,
        engine: &Engine,
        from: Option<&str>,
        name: &str,
        position: Position,
    ) -> Result<Arc<Module>, Box<EvalAltResult>> {
        let here = |error: Diagnostic| {
            let mut error = raise(error);
            error.set_position(position);
            error
        };
        let name = if extension(Path::new(name)) == "rhai" { name.into() } else { format!("{name}.rhai") };
        let from = from.and_then(|from| lock(&self.state.sources).get(Path::new(from)).cloned());
        let path = self.state.files.locate(&from.as_ref().unwrap_or(&self.state.main).path, &name);
        if let Some(module) = lock(&self.loaded).get(&path) {
            return Ok(module.clone());
        }
        let source = self.state.files.source(&path).map_err(here)?;
        self.enter(&path).map_err(here)?;
        let module =
            compile(engine, &self.state, &source).and_then(|ast| Module::eval_ast_as_new(Scope::new(), &ast, engine));
        lock(&self.loading).pop();
        let in_module = |error| EvalAltResult::ErrorInModule(path.to_string_lossy().into(), error, position);
        let module = Arc::new(module.map_err(in_module)?);
        lock(&self.loaded).insert(path, module.clone());
        Ok(module)
    }
}
