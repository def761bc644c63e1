//! Between Rhai's values and the plan's.

use std::fmt;

use glam::Mat4;
use rhai::{Array, Dynamic, Map};

use super::handle::Handle;
use super::vectors::Vector;
use crate::plan::{Arg, Value};

const MAX_DEPTH: usize = 32;
const MAX_TEXT_CHARS: usize = 2000;

pub fn from_dynamic(value: &Dynamic) -> Result<Value, String> {
    convert(value, 0)
}

fn convert(value: &Dynamic, depth: usize) -> Result<Value, String> {
    if depth > MAX_DEPTH {
        return Err(format!("lists and maps nest more than {MAX_DEPTH} deep"));
    }
    if let Ok(number) = value.as_float().or_else(|_| value.as_int().map(|int| int as f64)) {
        Ok(Value::Number(number))
    } else if let Ok(flag) = value.as_bool() {
        Ok(Value::Bool(flag))
    } else if let Some(items) = value.read_lock::<Array>() {
        items.iter().map(|item| convert(item, depth + 1)).collect::<Result<_, _>>().map(Value::List)
    } else if let Some(map) = value.read_lock::<Map>() {
        let field = |(key, item): (&rhai::Identifier, _)| {
            convert(item, depth + 1).map(|item| (key.to_string(), item)).map_err(|why| format!("`{key}`: {why}"))
        };
        map.iter().map(field).collect::<Result<_, _>>().map(Value::Map)
    } else if let Some(vector) = value.read_lock::<Vector>() {
        Ok(Value::vector(vector.0.clone()))
    } else if let Some(matrix) = value.read_lock::<Mat4>() {
        Ok(Value::matrix(*matrix))
    } else {
        Err(format!("expected a number, a list or a map, not {}", describe(value)))
    }
}

pub fn to_dynamic(value: &Value, integer: bool) -> Dynamic {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) if integer => (number.round() as i64).into(),
        Value::Number(number) => (*number).into(),
        Value::Matrix(matrix) => Dynamic::from(**matrix),
        Value::List(items) => items.iter().map(|item| to_dynamic(item, integer)).collect::<Array>().into(),
        Value::Map(map) => {
            map.iter().map(|(key, item)| (key.into(), to_dynamic(item, integer))).collect::<Map>().into()
        }
    }
}

/// What a value is, for an error that says "not …".
pub fn describe(value: &Dynamic) -> String {
    match value.read_lock::<Handle>() {
        Some(handle) => handle.kind().into(),
        None if value.is_unit() => "nothing, `()`".into(),
        None if value.is_string() => format!("the text \"{}\"", abridged(value).chars().take(60).collect::<String>()),
        None if value.is_fnptr() => "a function".into(),
        None if value.is_array() => "a list".into(),
        None if value.is_map() => "a map".into(),
        None if value.is::<Vector>() => "a vector".into(),
        None if value.is::<Mat4>() => "a matrix".into(),
        None if value.is::<Arg>() => "an `arg`, which is for the `args` of a CUDA kernel".into(),
        None => abridged(value),
    }
}

/// The start of a text or value, without writing out the rest.
pub fn abridged(value: impl fmt::Display) -> String {
    struct Prefix {
        text: String,
        room: usize,
    }
    impl fmt::Write for Prefix {
        fn write_str(&mut self, more: &str) -> fmt::Result {
            for letter in more.chars() {
                self.room = self.room.checked_sub(1).ok_or(fmt::Error)?;
                self.text.push(letter);
            }
            Ok(())
        }
    }
    let mut prefix = Prefix { text: String::new(), room: MAX_TEXT_CHARS };
    // The error only says that the text is full.
    let _ = fmt::write(&mut prefix, format_args!("{value}"));
    prefix.text
}
