//! Maths that takes integers and floats alike, and matrices.

use glam::{Mat4, Vec3, Vec4};
use rhai::{Array, Dynamic, Engine, EvalAltResult};

use super::call::Call;
use super::values::{describe, from_dynamic, to_dynamic};
use crate::diagnostic::Result;
use crate::plan::Value;

pub type RhaiResult<T> = Result<T, Box<EvalAltResult>>;
type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// Rhai has most of these for floats only.
const UNARY: [(&str, Unary); 27] = [
    ("sqrt", f64::sqrt),
    ("exp", f64::exp),
    ("exp2", f64::exp2),
    ("ln", f64::ln),
    ("log", f64::log10),
    ("log2", f64::log2),
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("tan", f64::tan),
    ("asin", f64::asin),
    ("acos", f64::acos),
    ("atan", f64::atan),
    ("sinh", f64::sinh),
    ("cosh", f64::cosh),
    ("tanh", f64::tanh),
    ("asinh", f64::asinh),
    ("acosh", f64::acosh),
    ("atanh", f64::atanh),
    ("floor", f64::floor),
    ("ceil", f64::ceil),
    ("ceiling", f64::ceil),
    ("round", f64::round),
    ("fract", |x| x - x.floor()),
    ("radians", f64::to_radians),
    ("degrees", f64::to_degrees),
    ("to_radians", f64::to_radians),
    ("to_degrees", f64::to_degrees),
];
const BINARY: [(&str, Binary); 4] =
    [("pow", f64::powf), ("atan", f64::atan2), ("hypot", f64::hypot), ("log", f64::log)];

fn number(value: &Dynamic) -> RhaiResult<f64> {
    let number = value.as_float().or_else(|_| value.as_int().map(|int| int as f64));
    number.map_err(|_| format!("expected a number, not {}", describe(value)).into())
}

pub fn install(engine: &mut Engine) {
    for (name, function) in UNARY {
        engine.register_fn(name, move |x: Dynamic| number(&x).map(function));
    }
    for (name, function) in BINARY {
        engine.register_fn(name, move |x: Dynamic, y: Dynamic| -> RhaiResult<f64> {
            Ok(function(number(&x)?, number(&y)?))
        });
    }
    engine.register_fn("clamp", |x: i64, least: i64, most: i64| x.max(least).min(most));
    engine.register_fn("clamp", |x: Dynamic, least: Dynamic, most: Dynamic| -> RhaiResult<f64> {
        Ok(number(&x)?.max(number(&least)?).min(number(&most)?))
    });
    engine.register_fn("mix", |a: Dynamic, b: Dynamic, share: Dynamic| -> RhaiResult<f64> {
        Ok(number(&a)? + (number(&b)? - number(&a)?) * number(&share)?)
    });
    engine.register_type_with_name::<Mat4>("matrix");
    engine.register_fn("*", |left: Mat4, right: Mat4| left * right);
    engine.register_fn("*", |matrix: Mat4, vector: Array| -> RhaiResult<Dynamic> {
        Ok(to_dynamic(&transformed(matrix, &vector.into())?, false))
    });
}

/// Three numbers are a point.
pub fn transformed(matrix: Mat4, vector: &Dynamic) -> RhaiResult<Value> {
    let vector = from_dynamic(vector)?;
    Ok(match vector.floats::<3>() {
        Ok(point) => Value::vector(matrix.project_point3(point.into()).to_array()),
        Err(_) => Value::vector((matrix * Vec4::from(vector.floats::<4>()?)).to_array()),
    })
}

pub fn groups(call: &Call) -> Result<Dynamic> {
    let count = call.argument(0, "the count").integer(0, u32::MAX)?;
    let size = call.argument(1, "the group size").integer(1, u32::MAX)?;
    Ok(i64::from(count.div_ceil(size)).into())
}

pub fn translate(call: &Call) -> Result<Dynamic> {
    Ok(Dynamic::from(Mat4::from_translation(call.argument(0, "the offset").floats()?.into())))
}

pub fn rotate(call: &Call) -> Result<Dynamic> {
    let axis = call.argument(0, "the axis");
    let direction = Vec3::from(axis.floats()?).try_normalize().ok_or_else(|| axis.error("it has no direction"))?;
    let degrees = call.argument(1, "the angle").number()?;
    Ok(Dynamic::from(Mat4::from_axis_angle(direction, (degrees % 360.0).to_radians() as f32)))
}

pub fn scale(call: &Call) -> Result<Dynamic> {
    let factor = call.argument(0, "the factor");
    let factors = if factor.raw.is_array() { factor.floats()? } else { [factor.number()? as f32; 3] };
    Ok(Dynamic::from(Mat4::from_scale(factors.into())))
}

pub fn inverse(call: &Call) -> Result<Dynamic> {
    let matrix = call.argument(0, "the matrix");
    let inverse = matrix.convert(Value::as_matrix)?.inverse();
    if inverse.is_finite() { Ok(Dynamic::from(inverse)) } else { Err(matrix.error("it has no inverse")) }
}
