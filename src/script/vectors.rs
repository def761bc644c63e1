//! `vec2`, `vec3` and `vec4`, which work as in GLSL. Wherever Pupil takes a list of numbers, it takes one of these.

use std::any::TypeId;
use std::fmt;

use glam::Mat4;
use rhai::{Array, Dynamic, Engine, NativeCallContext};

use super::maths::{RhaiResult, transformed};
use super::values::from_dynamic;

type Operator = fn(f64, f64) -> f64;

const OPERATORS: [(&str, Operator); 4] =
    [("+", |a, b| a + b), ("-", |a, b| a - b), ("*", |a, b| a * b), ("/", |a, b| a / b)];
const COMPONENTS: [[&str; 2]; 4] = [["x", "r"], ["y", "g"], ["z", "b"], ["w", "a"]];

/// It is no list, because `+` joins lists.
#[derive(Clone, PartialEq)]
pub struct Vector(pub Vec<f64>);

impl fmt::Display for Vector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers: Vec<String> = self.0.iter().map(|number| format!("{number:?}")).collect();
        write!(out, "vec{}({})", numbers.len(), numbers.join(", "))
    }
}

/// A copy of `value`, which is a list if that is a vector.
pub fn as_list(value: &Dynamic) -> Dynamic {
    match value.read_lock::<Vector>() {
        Some(vector) => vector.0.iter().copied().map(Dynamic::from).collect::<Array>().into(),
        None => value.flatten_clone(),
    }
}

fn numbers(value: &Dynamic) -> RhaiResult<Vec<f64>> {
    if value.read_lock::<Array>().is_some_and(|items| items.len() > 4) {
        return Err("a vector has at most 4 numbers, and this list has more".into());
    }
    Ok(from_dynamic(value)?.flatten()?)
}

/// One number fills it, and one longer vector is cut short.
fn construct(len: usize, arguments: &[&mut Dynamic]) -> RhaiResult<Vector> {
    let mut all = arguments.iter().map(|argument| numbers(argument)).collect::<RhaiResult<Vec<_>>>()?.concat();
    match all[..] {
        [one] => all = vec![one; len],
        _ if arguments.len() == 1 => all.truncate(len),
        _ => {}
    }
    if all.len() != len {
        return Err(format!("`vec{len}` takes 1 or {len} numbers, not {}", all.len()).into());
    }
    Ok(Vector(all))
}

/// Either side may also be a number or a list.
fn combine(left: &[f64], right: &[f64], operator: Operator) -> RhaiResult<Vector> {
    let len = left.len().max(right.len());
    if ![left, right].iter().all(|side| [1, len].contains(&side.len())) {
        return Err(format!("one side has {} numbers and the other {}", left.len(), right.len()).into());
    }
    let pairs = left.iter().cycle().zip(right.iter().cycle()).take(len);
    Ok(Vector(pairs.map(|(&a, &b)| operator(a, b)).collect()))
}

impl Vector {
    fn component(&mut self, index: i64) -> RhaiResult<&mut f64> {
        let len = self.0.len();
        let found = usize::try_from(index).ok().and_then(|index| self.0.get_mut(index));
        found.ok_or_else(|| format!("a vec{len} has only {len} components").into())
    }

    fn set(&mut self, index: i64, value: &Dynamic) -> RhaiResult<()> {
        *self.component(index)? = from_dynamic(value)?.number()?;
        Ok(())
    }
}

pub fn install(engine: &mut Engine) {
    engine.register_type_with_name::<Vector>("vector");
    for (len, count) in (2..=4).flat_map(|len| (1..=5).map(move |count| (len, count))) {
        let run = move |_: NativeCallContext, arguments: &mut [&mut Dynamic]| construct(len, arguments);
        engine.register_raw_fn(format!("vec{len}"), vec![TypeId::of::<Dynamic>(); count], run);
    }
    for (name, operator) in OPERATORS {
        engine.register_fn(name, move |a: Vector, b: Vector| combine(&a.0, &b.0, operator));
        for other in [TypeId::of::<i64>(), TypeId::of::<f64>(), TypeId::of::<Array>()] {
            let run = move |_: NativeCallContext, sides: &mut [&mut Dynamic]| {
                combine(&numbers(sides[0])?, &numbers(sides[1])?, operator)
            };
            engine.register_raw_fn(name, [TypeId::of::<Vector>(), other], run);
            engine.register_raw_fn(name, [other, TypeId::of::<Vector>()], run);
        }
    }
    engine.register_fn("-", |vector: Vector| combine(&[-1.0], &vector.0, |a, b| a * b));
    engine.register_fn("mix", |a: Vector, b: Vector, share: Dynamic| -> RhaiResult<Vector> {
        let span = combine(&b.0, &a.0, |b, a| b - a)?;
        let step = combine(&span.0, &numbers(&share)?, |span, share| span * share)?;
        combine(&a.0, &step.0, |a, step| a + step)
    });
    engine.register_fn("==", |a: Vector, b: Vector| a == b).register_fn("!=", |a: Vector, b: Vector| a != b);
    engine.register_fn("*", |matrix: Mat4, vector: Vector| -> RhaiResult<Vector> {
        let product = transformed(matrix, &Dynamic::from(vector))?;
        Ok(Vector(product.flatten()?))
    });
    for name in ["to_string", "to_debug", "print", "debug"] {
        engine.register_fn(name, |vector: &mut Vector| vector.to_string());
    }
    engine.register_get("len", |vector: &mut Vector| vector.0.len() as i64);
    engine.register_indexer_get(|vector: &mut Vector, index: i64| vector.component(index).map(|number| *number));
    engine.register_indexer_set(|vector: &mut Vector, index: i64, value: Dynamic| vector.set(index, &value));
    for (names, index) in COMPONENTS.into_iter().zip(0..) {
        for name in names {
            engine.register_get(name, move |vector: &mut Vector| vector.component(index).map(|number| *number));
            engine.register_set(name, move |vector: &mut Vector, value: Dynamic| vector.set(index, &value));
            // The mouse and params are lists.
            engine.register_get(name, move |list: &mut Array| -> RhaiResult<Dynamic> {
                let missing = || format!("a list of {} has no `.{name}`", list.len()).into();
                list.get(index as usize).cloned().ok_or_else(missing)
            });
        }
    }
}
