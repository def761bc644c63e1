//! Names a param or one of its components, and applies a controller's input to it.

use std::fmt;

use crate::diagnostic::choices;
use crate::plan::{Param, Value};

const COMPONENTS: [&str; 4] = ["x", "y", "z", "w"];

/// A param, or one component of it: `gain` or `tint.y`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Knob {
    pub param: String,
    pub component: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Motion {
    /// Sets these numbers, or as near as the param allows.
    To(Vec<f64>),
    /// Moves to this fraction of the range.
    Fraction(f64),
    /// Moves by this fraction of the range, and at least to the next value that the param can take.
    Nudge(f64),
    /// A key or pad with this velocity, or 0 on release. It toggles a bool, and sets anything else while held.
    Press(f64),
}

/// The ends of a param's slider. An end that the script leaves open is 0, 1 or twice the default.
pub fn travel(param: &Param) -> [f64; 2] {
    let doubled = param.default.flatten().unwrap_or_default().into_iter().map(|number| 2.0 * number);
    let (least, most) = doubled.fold((0.0_f64, 1.0_f64), |(least, most), end| (least.min(end), most.max(end)));
    match param.default {
        Value::Bool(_) => [0.0, 1.0],
        // A default of 1 is most often the top of a colour or a fraction.
        Value::List(_) if least == 0.0 && most <= 2.0 => [param.min.unwrap_or(0.0), param.max.unwrap_or(1.0)],
        _ => [param.min.unwrap_or(least), param.max.unwrap_or(most)],
    }
}

/// Keeps sums of decimal steps from growing tails such as 0.30000000000000004.
fn tidy(number: f64) -> f64 {
    format!("{number:.9e}").parse().unwrap_or(number)
}

impl Knob {
    /// One for each number that `param` holds.
    pub fn all_of(param: &Param) -> Vec<Self> {
        let knob = |component| Self { param: param.name.clone(), component };
        match &param.default {
            Value::List(items) => (0..items.len()).map(Some).map(knob).collect(),
            _ => vec![knob(None)],
        }
    }

    pub fn find<'a>(&self, params: &'a [Param]) -> Result<&'a Param, String> {
        let name = &self.param;
        let names = params.iter().map(|param| &param.name);
        let param = params.iter().find(|param| param.name == *name);
        let param = param.ok_or_else(|| format!("the sketch has no param `{name}`; {}", choices(name, names)))?;
        if self.component.is_some() && !Self::all_of(param).contains(self) {
            return Err(format!("`{name}` has no component `{self}`"));
        }
        Ok(param)
    }

    /// The value of `param` after `motion`.
    pub fn turn(&self, param: &Param, value: &Value, motion: &Motion) -> Result<Value, String> {
        let mut numbers = value.flatten()?;
        let [low, high] = travel(param);
        let switch = matches!(param.default, Value::Bool(_));
        let whole = switch || param.integer;
        let range = self.component.map_or(0..numbers.len(), |at| at..at + 1);
        let part = numbers.get_mut(range).ok_or_else(|| format!("there is no `{self}`"))?;
        match motion {
            Motion::To(given) if given.len() != part.len() => {
                return Err(format!("`{self}` takes {} numbers, not {}", part.len(), given.len()));
            }
            Motion::To(given) => part.copy_from_slice(given),
            Motion::Press(velocity) if switch => {
                let is_pressed = *velocity > 0.0;
                let was_on = *value == Value::Bool(true);
                part.fill(f64::from(is_pressed != was_on));
            }
            Motion::Fraction(fraction) | Motion::Press(fraction) => part.fill(low + fraction * (high - low)),
            Motion::Nudge(fraction) => {
                let smallest_step = param.step.unwrap_or(if whole { 1.0 } else { 0.0 });
                let step = (fraction * (high - low)).abs().max(smallest_step).copysign(*fraction);
                for number in part.iter_mut() {
                    *number = tidy(*number + step);
                    if number.abs() < 1e-6 * step.abs() {
                        *number = 0.0;
                    }
                }
            }
        }
        if let Some(step) = param.step.filter(|_| !matches!(motion, Motion::To(_))) {
            part.iter_mut().for_each(|number| *number = tidy((*number / step).round() * step));
        }
        let (min, max) = if switch { (Some(0.0), Some(1.0)) } else { (param.min, param.max) };
        let min = min.unwrap_or(f64::NEG_INFINITY);
        let max = max.unwrap_or(f64::INFINITY);
        for number in part.iter_mut().filter(|number| !number.is_nan()) {
            *number = if whole { number.round().max(min.ceil()).min(max.floor()) } else { number.max(min).min(max) };
        }
        param.accept(&Value::vector(numbers))
    }
}

impl TryFrom<String> for Knob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let Some((param, letter)) = text.split_once('.') else { return Ok(Self { param: text, component: None }) };
        let position = |letters: [&str; 4]| letters.iter().position(|known| *known == letter);
        let component = position(COMPONENTS).or(position(["r", "g", "b", "a"]));
        let component = component.ok_or_else(|| format!("`{letter}` is not a component; they are x, y, z and w"))?;
        Ok(Self { param: param.into(), component: Some(component) })
    }
}

impl From<Knob> for String {
    fn from(knob: Knob) -> Self {
        knob.to_string()
    }
}

impl fmt::Display for Knob {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.component.and_then(|at| COMPONENTS.get(at)) {
            Some(letter) => write!(out, "{}.{letter}", self.param),
            None => write!(out, "{}", self.param),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turned(default: Value, integer: bool, knob: &str, motions: &[Motion]) -> Result<Value, String> {
        let param = Param { min: Some(0.0), max: Some(4.5), integer, ..Param::new("p".into(), default.clone()) };
        let knob = Knob::try_from(knob.to_owned())?;
        motions.iter().try_fold(default, |value, motion| knob.turn(&param, &value, motion))
    }

    #[test]
    fn a_slider_stops_at_the_params_steps() {
        let param =
            Param { min: Some(0.0), max: Some(1.0), step: Some(0.2), ..Param::new("p".into(), Value::Number(0.4)) };
        let knob = Knob { param: "p".into(), component: None };
        for (motion, wanted) in
            [(Motion::Nudge(0.01), 0.6), (Motion::Fraction(0.75), 0.8), (Motion::To(vec![0.5]), 0.5)]
        {
            assert_eq!(knob.turn(&param, &param.default, &motion), Ok(Value::Number(wanted)));
        }
    }

    #[test]
    fn motions_end_on_values_that_the_param_can_take() {
        let one = || Value::Number(1.0);
        assert_eq!(turned(one(), false, "p", &[Motion::To(vec![9.0])]), Ok(Value::Number(4.5)));
        assert_eq!(turned(one(), true, "p", &[Motion::Fraction(1.0)]), Ok(Value::Number(4.0)));
        assert_eq!(turned(one(), true, "p", &[Motion::Nudge(-0.001)]), Ok(Value::Number(0.0)));
        assert_eq!(turned(one(), false, "p", &vec![Motion::Nudge(0.02); 3]), Ok(Value::Number(1.27)));
        assert_eq!(turned(Value::vector([1, 2]), false, "p.g", &[Motion::Fraction(0.0)]), Ok(Value::vector([1, 0])));
        assert!(turned(one(), false, "p", &[Motion::To(vec![f64::NAN])]).is_err());
    }

    #[test]
    fn a_pad_flips_a_switch_and_holds_a_number() {
        let tap = [Motion::Press(1.0), Motion::Press(0.0)];
        assert_eq!(turned(Value::Bool(false), false, "p", &tap), Ok(Value::Bool(true)));
        assert_eq!(turned(Value::Bool(true), false, "p", &tap), Ok(Value::Bool(false)));
        assert_eq!(turned(Value::Number(1.0), false, "p", &tap[..1]), Ok(Value::Number(4.5)));
        assert_eq!(turned(Value::Number(1.0), false, "p", &tap), Ok(Value::Number(0.0)));
    }
}
