//! Script values into the bytes that a shader's layout expects.

use half::f16;

use super::Value;
use super::interface::{Scalar, Type};
use crate::diagnostic::choices;

/// Writes `value` at the start of `out`, which must hold `ty`.
pub fn pack(ty: &Type, value: &Value, out: &mut [u8]) -> Result<(), String> {
    let mismatch = || format!("the shader has a {ty}, but the value is {}", value.describe());
    let numbers = |count: usize| value.flatten().ok().filter(|all| all.len() == count).ok_or_else(mismatch);
    match (ty, value) {
        (Type::Scalar(scalar), Value::Number(_) | Value::Bool(_)) => pack_scalar(*scalar, numbers(1)?[0], out),
        (Type::Vector(scalar, count), _) => {
            let mut slots = out.chunks_mut(scalar.bytes()).zip(numbers(*count)?);
            slots.try_for_each(|(slot, number)| pack_scalar(*scalar, number, slot))
        }
        (&Type::Matrix { scalar, columns, rows, stride, row_major }, _) => {
            // A script's matrices are all 4×4; a smaller one takes the upper left.
            let (numbers, height) = match value {
                Value::Matrix(_) => (numbers(16)?, 4),
                _ => (numbers(columns * rows)?, rows),
            };
            for (column, row) in (0..columns).flat_map(|column| (0..rows).map(move |row| (column, row))) {
                let (major, minor) = if row_major { (row, column) } else { (column, row) };
                pack_scalar(
                    scalar,
                    numbers[column * height + row],
                    &mut out[major * stride + minor * scalar.bytes()..],
                )?;
            }
            Ok(())
        }
        (Type::Array { element, len, stride }, Value::List(items)) if items.len() == *len => {
            let mut items = items.iter().enumerate();
            items.try_for_each(|(n, item)| {
                pack(element, item, &mut out[n * stride..]).map_err(|why| format!("[{n}]: {why}"))
            })
        }
        (Type::Struct(members), Value::Map(fields)) => {
            if let Some(name) = fields.keys().find(|name| members.iter().all(|member| member.name != **name)) {
                return Err(format!("there is no field `{name}`; {}", choices(name, members.iter().map(|m| &m.name))));
            }
            members.iter().try_for_each(|member| {
                let field =
                    fields.get(&member.name).ok_or_else(|| format!("the field `{}` is missing", member.name))?;
                pack(&member.ty, field, &mut out[member.offset..]).map_err(|why| format!("`{}`: {why}", member.name))
            })
        }
        _ => Err(mismatch()),
    }
}

pub(super) fn pack_scalar(scalar: Scalar, number: f64, out: &mut [u8]) -> Result<(), String> {
    let mut put = |bytes: &[u8]| out[..bytes.len()].copy_from_slice(bytes);
    match scalar {
        Scalar::Bool => put(&u32::from(number != 0.0).to_le_bytes()),
        Scalar::Unorm8 => put(&[(number * 255.0).round() as u8]),
        Scalar::F16 => put(&f16::from_f64(number).to_le_bytes()),
        Scalar::F32 => put(&(number as f32).to_le_bytes()),
        Scalar::F64 => put(&number.to_le_bytes()),
        Scalar::I32 | Scalar::U32 | Scalar::Int(..) => {
            let span = 2_f64.powi(8 * scalar.bytes() as i32);
            let least = if matches!(scalar, Scalar::I32 | Scalar::Int(_, true)) { -span / 2.0 } else { 0.0 };
            let name = scalar.glsl().0;
            if number.fract() != 0.0 {
                return Err(format!("{name} needs a whole number, not {number}"));
            }
            if !(least..least + span).contains(&number) {
                return Err(format!("{number} does not fit {name}"));
            }
            put(&(number as i128).to_le_bytes()[..scalar.bytes()]);
        }
    }
    Ok(())
}

/// Reads one of the scalars that targets and buffers hold.
pub fn unpack_scalar(scalar: Scalar, bytes: &[u8]) -> f64 {
    let word = || [bytes[0], bytes[1], bytes[2], bytes[3]];
    match scalar {
        Scalar::Unorm8 => f64::from(bytes[0]) / 255.0,
        Scalar::F16 => f16::from_le_bytes([bytes[0], bytes[1]]).into(),
        Scalar::I32 => i32::from_le_bytes(word()).into(),
        Scalar::U32 => u32::from_le_bytes(word()).into(),
        _ => f32::from_le_bytes(word()).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mat3_takes_the_upper_left_with_padded_columns() {
        let matrix = glam::Mat4::from_cols_array(&std::array::from_fn(|n| n as f32));
        let layout = |row_major| Type::Matrix { scalar: Scalar::F32, columns: 3, rows: 3, stride: 16, row_major };
        let mut out = [0_f32; 12];
        pack(&layout(false), &Value::matrix(matrix), bytemuck::cast_slice_mut(&mut out)).unwrap();
        assert_eq!(out, [0., 1., 2., 0., 4., 5., 6., 0., 8., 9., 10., 0.]);
        pack(&layout(true), &Value::matrix(matrix), bytemuck::cast_slice_mut(&mut out)).unwrap();
        assert_eq!(out[..4], [0., 4., 8., 0.]);
    }

    #[test]
    fn integers_refuse_fractions_and_overflow() {
        let put = |scalar, number| pack(&Type::Scalar(scalar), &Value::Number(number), &mut [0; 4]);
        assert!(put(Scalar::I32, -3.0).is_ok() && put(Scalar::U32, 4294967295.0).is_ok());
        for (scalar, number) in [(Scalar::I32, 0.5), (Scalar::U32, -1.0), (Scalar::I32, 3e9), (Scalar::U32, f64::NAN)] {
            assert!(put(scalar, number).is_err(), "{number}");
        }
    }
}
