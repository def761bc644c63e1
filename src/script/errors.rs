//! Rhai's errors as diagnostics.

use std::path::Path;
use std::sync::Arc;

use rhai::{EvalAltResult, Position};

use super::hints;
use super::state::State;
use super::values::abridged;
use crate::diagnostic::{Diagnostic, Site, SourceFile, closest};
use crate::files::lock;

/// Carries a finished diagnostic out through Rhai.
pub fn raise(diagnostic: Diagnostic) -> Box<EvalAltResult> {
    EvalAltResult::ErrorRuntime(rhai::Dynamic::from(diagnostic), Position::NONE).into()
}

pub fn is_missing(error: &EvalAltResult, function: &str) -> bool {
    matches!(error, EvalAltResult::ErrorFunctionNotFound(name, _) if name.split(' ').next() == Some(function))
}

pub fn site_at(source: Arc<SourceFile>, position: Position) -> Option<Site> {
    Some(Site { source, line: position.line()? as u32, column: position.position().unwrap_or(1).max(1) as u32 })
}

/// Finds the innermost cause and the innermost position. `outer` is in the file where the failed code began.
pub fn explain(state: &State, error: &EvalAltResult, outer: &Site) -> Diagnostic {
    let mut error = error;
    let mut source = outer.source.clone();
    let mut site = outer.clone();
    loop {
        site = site_at(source.clone(), error.position()).unwrap_or(site);
        let (EvalAltResult::ErrorInFunctionCall(_, file, inner, _) | EvalAltResult::ErrorInModule(file, inner, _)) =
            error
        else {
            break;
        };
        source = lock(&state.sources).get(Path::new(file)).cloned().unwrap_or(source);
        error = inner;
    }
    let message = match error {
        EvalAltResult::ErrorRuntime(value, _) | EvalAltResult::ErrorTerminated(value, _) => {
            match value.read_lock::<Diagnostic>() {
                Some(diagnostic) => return diagnostic.clone().or_at(&site),
                None => abridged(value),
            }
        }
        EvalAltResult::ErrorParsing(cause, _) => {
            format!("syntax error: {}", hints::of_syntax(&site).unwrap_or_else(|| cause.to_string()))
        }
        EvalAltResult::ErrorStackOverflow(_) => "calls nest too deeply; is this recursion endless?".into(),
        EvalAltResult::ErrorVariableNotFound(name, _) => format!("there is no variable `{name}` here"),
        EvalAltResult::ErrorPropertyNotFound(name, _) => {
            let hint = hints::of_property(name, &site, &lock(&state.plan).params);
            format!("there is no property `{name}` here{}", hint.map_or(String::new(), |hint| format!("; {hint}")))
        }
        EvalAltResult::ErrorFunctionNotFound(call, _) => missing_function(call, &state.signatures),
        other => abridged(other).split(" (line ").next().unwrap_or_default().to_owned(),
    };
    site.error(message)
}

/// The name in a signature such as `show(thing)`.
pub fn function_name(signature: &str) -> &str {
    signature.split('(').next().unwrap_or_default()
}

fn missing_function(call: &str, signatures: &[&str]) -> String {
    let name = call.split(' ').next().unwrap_or(call);
    let near = closest(name, signatures.iter().copied().map(function_name));
    match signatures.iter().find(|signature| Some(function_name(signature)) == near) {
        Some(signature) if near == Some(name) => format!("wrong number of arguments; write `{signature}`"),
        Some(signature) => format!("there is no function `{name}`; did you mean `{}`?", function_name(signature)),
        None => format!("there is no function `{call}`"),
    }
}
