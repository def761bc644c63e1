//! `cached`: a function's result, kept by its arguments.

use std::hash::{DefaultHasher, Hash, Hasher};

use glam::Mat4;
use rhai::{Array, Dynamic, FnPtr, Map};

use super::budget;
use super::call::Call;
use super::errors::explain;
use super::handle::Handle;
use super::vectors::Vector;
use crate::diagnostic::{Diagnostic, Result};
use crate::files::lock;
use crate::plan::Arg;

pub fn cached(call: &Call) -> Result<Dynamic> {
    let first = call.argument(0, "the function");
    let function = first.raw.clone().try_cast::<FnPtr>().ok_or_else(|| first.expected("a function"))?;
    let mut hasher = DefaultHasher::new();
    call.site.source.path.hash(&mut hasher);
    call.arguments.iter().try_for_each(|argument| digest(argument, &mut hasher, 0)).map_err(Diagnostic::error)?;
    let key = hasher.finish();
    let known = lock(&call.state.cache).take(key);
    let result = match known {
        Some(result) => result,
        None => (function.call_raw(call.context, None, call.arguments[1..].to_vec()))
            .map_err(|error| explain(call.state, &error, &call.site))?,
    };
    lock(&call.state.cache).add(key, &result);
    Ok(result)
}

/// Rhai's own hash panics on custom types. A closure's captured values count as arguments.
fn digest(value: &Dynamic, hasher: &mut DefaultHasher, depth: usize) -> Result<(), String> {
    value.type_name().hash(hasher);
    // Texts and captured values are shared, so a small value can take long to go through.
    if !value.is_int() && !value.is_float() {
        budget::check_time()?;
    }
    if depth > 32 {
        // Hashing stops here, because captured values can refer to themselves.
    } else if let Some(items) = value.read_lock::<Array>() {
        items.len().hash(hasher);
        items.iter().try_for_each(|item| digest(item, hasher, depth + 1))?;
    } else if let Some(map) = value.read_lock::<Map>() {
        for (key, item) in map.iter() {
            key.as_str().hash(hasher);
            digest(item, hasher, depth + 1)?;
        }
    } else if let Some(function) = value.read_lock::<FnPtr>() {
        function.fn_name().hash(hasher);
        function.iter_curry().try_for_each(|item| digest(item, hasher, depth + 16))?;
    } else if let Some(vector) = value.read_lock::<Vector>() {
        vector.to_string().hash(hasher);
    } else if let Some(matrix) = value.read_lock::<Mat4>() {
        matrix.to_cols_array().map(f32::to_bits).hash(hasher);
    } else if let Some(handle) = value.read_lock::<Handle>() {
        handle.hash(hasher);
    } else if let Some(arg) = value.read_lock::<Arg>() {
        format!("{:?}", *arg).hash(hasher);
    } else {
        value.to_string().hash(hasher);
    }
    Ok(())
}
