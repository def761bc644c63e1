//! Values that scripts hand to shaders, and the params that users set.

use std::collections::BTreeMap;
use std::fmt;

use glam::Mat4;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    /// Holds every 32-bit integer exactly, so integers and floats need not be told apart.
    Number(f64),
    Matrix(Box<Mat4>),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
}

impl Value {
    pub fn vector(components: impl IntoIterator<Item = impl Into<f64>>) -> Self {
        Self::List(components.into_iter().map(|component| Self::Number(component.into())).collect())
    }

    pub fn matrix(matrix: Mat4) -> Self {
        Self::Matrix(Box::new(matrix))
    }

    pub fn number(&self) -> Result<f64, String> {
        match self {
            Self::Number(number) if number.is_finite() => Ok(*number),
            other => Err(format!("expected a number, not {}", other.describe())),
        }
    }

    pub fn integer(&self, least: u32, most: u32) -> Result<u32, String> {
        match self.number()? {
            number if number.fract() != 0.0 => Err(format!("expected a whole number, not {number}")),
            number if number < f64::from(least) => Err(format!("must be at least {least}, not {number}")),
            number if number > f64::from(most) => Err(format!("must be at most {most}, not {number}")),
            number => Ok(number as u32),
        }
    }

    /// Every number inside, in order. Matrices go column by column.
    pub fn flatten(&self) -> Result<Vec<f64>, String> {
        fn gather(value: &Value, into: &mut Vec<f64>) -> Result<(), String> {
            match value {
                Value::Bool(flag) => into.push(f64::from(*flag)),
                Value::Number(number) => into.push(*number),
                Value::Matrix(matrix) => into.extend(matrix.to_cols_array().map(f64::from)),
                Value::List(items) => items.iter().try_for_each(|item| gather(item, into))?,
                Value::Map(_) => return Err("expected numbers, not a map".into()),
            }
            Ok(())
        }
        let mut numbers = Vec::new();
        gather(self, &mut numbers).map(|()| numbers)
    }

    pub fn floats<const N: usize>(&self) -> Result<[f32; N], String> {
        let numbers = self.flatten().ok().filter(|numbers| numbers.iter().all(|&number| (number as f32).is_finite()));
        let numbers = numbers.and_then(|numbers| <[f64; N]>::try_from(numbers).ok());
        numbers.map(|all| all.map(|n| n as f32)).ok_or_else(|| format!("expected {N} numbers, not {}", self.describe()))
    }

    pub fn as_matrix(&self) -> Result<Mat4, String> {
        let columns = self.floats().map_err(|_| format!("expected a matrix, not {}", self.describe()))?;
        Ok(Mat4::from_cols_array(&columns))
    }

    pub fn describe(&self) -> String {
        match self {
            Self::List(items) if items.len() > 4 => format!("a list of {}", items.len()),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => write!(out, "{flag}"),
            Self::Number(number) if number.abs() >= 1e16 => write!(out, "{number:e}"),
            Self::Number(number) => write!(out, "{number}"),
            Self::Matrix(_) => write!(out, "a matrix"),
            Self::List(items) => write!(out, "[{}]", items.iter().map(Self::describe).collect::<Vec<_>>().join(", ")),
            Self::Map(_) => write!(out, "a map"),
        }
    }
}

/// An option that is a value, or a callback that gives one each frame.
#[derive(Clone, Debug)]
pub enum Supplied {
    Fixed(Value),
    Callback(usize),
}

pub type Params = BTreeMap<String, Value>;

/// A live value that `set` changes.
#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    pub default: Value,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub integer: bool,
    /// The distance between the values that a slider stops at.
    pub step: Option<f64>,
    /// False for a loose uniform with no initial value. Until that is set, it has no entry among a frame's params,
    /// and its shader gets what its host would give it.
    pub is_stated: bool,
}

impl Param {
    /// Of any value.
    pub fn new(name: String, default: Value) -> Self {
        Self { name, default, min: None, max: None, integer: false, step: None, is_stated: true }
    }

    /// Checks that `value` has the default's shape and lies in range.
    pub fn accept(&self, value: &Value) -> Result<Value, String> {
        let name = &self.name;
        let numbers = value.flatten()?;
        let wanted = self.default.flatten()?.len();
        if numbers.len() != wanted {
            return Err(format!(
                "`{name}` takes {wanted} value{}, not {}",
                if wanted == 1 { "" } else { "s" },
                numbers.len()
            ));
        }
        for &number in &numbers {
            if !(number as f32).is_finite() || (self.integer && number.fract() != 0.0) {
                return Err(format!(
                    "`{name}` takes {} numbers, not {number}",
                    if self.integer { "whole" } else { "finite" }
                ));
            }
            if let Some(min) = self.min.filter(|&min| number < min) {
                return Err(format!("`{name}` must be at least {min}, not {number}"));
            }
            if let Some(max) = self.max.filter(|&max| number > max) {
                return Err(format!("`{name}` must be at most {max}, not {number}"));
            }
        }
        match (&self.default, value) {
            (Value::Bool(_), _) if numbers[0] == 0.0 || numbers[0] == 1.0 => Ok(Value::Bool(numbers[0] == 1.0)),
            (Value::Bool(_), _) => Err(format!("`{name}` is true or false, not {}", numbers[0])),
            (_, Value::Bool(_)) => Err(format!("`{name}` takes a number, not {value}")),
            (Value::List(_), _) => Ok(Value::vector(numbers)),
            _ => Ok(Value::Number(numbers[0])),
        }
    }
}

/// Reads a parameter's value as typed after `set` or `--set`: words or numbers, parted by spaces or commas.
pub fn parse_value(text: &str) -> Result<Value, String> {
    let words = text.split(|c: char| c.is_whitespace() || ",[]".contains(c)).filter(|word| !word.is_empty());
    let parsed = words.map(|word| match word {
        "true" | "on" => Ok(Value::Bool(true)),
        "false" | "off" => Ok(Value::Bool(false)),
        _ => word.parse().map(Value::Number).map_err(|_| format!("`{word}` is not a number, `true` or `false`")),
    });
    let mut values = parsed.collect::<Result<Vec<_>, _>>()?;
    match values.len() {
        0 => Err("a value is missing".into()),
        1 => Ok(values.remove(0)),
        _ => Ok(Value::List(values)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::properties::seeded())]

        #[test]
        fn a_value_reads_back_as_it_is_shown(numbers in prop::collection::vec(-1e30..1e30, 1..=4), text in "\\PC{0,12}") {
            let value = if let [only] = numbers[..] { Value::Number(only) } else { Value::vector(numbers) };
            prop_assert_eq!(parse_value(&value.to_string()), Ok(value));
            prop_assert!(parse_value(&text).err().is_none_or(|why| why.contains("missing") || why.contains("not a number")));
        }
    }
}
