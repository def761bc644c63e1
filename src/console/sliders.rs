//! A slider for each number in the params. The arrow keys pick and move them while the prompt is empty.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;

use crate::control::{Knob, Motion, travel};
use crate::live::{Controller, Input, Status};
use crate::plan::{Param, Value};

const NAME_WIDTH: usize = 9;
const TRACK_WIDTH: usize = 13;
/// Fractions of a slider's travel.
const STEP: f64 = 0.02;
const FINE_STEP: f64 = 0.002;

#[derive(Default)]
pub struct Sliders {
    picked: usize,
}

/// What a key did to the sliders.
pub enum KeyOutcome {
    Ignored,
    Selected,
    /// The session must be sent this input.
    Moved(Input),
}

fn all(status: &Status) -> Vec<(Knob, &Param, &Value)> {
    let knobs = status.params.iter().map(|(param, value)| (Knob::all_of(param), param, value));
    knobs.flat_map(|(knobs, param, value)| knobs.into_iter().map(move |knob| (knob, param, value))).collect()
}

impl Sliders {
    pub fn press(&mut self, key: KeyEvent, status: &Status) -> KeyOutcome {
        let sliders = all(status);
        let shift = key.modifiers.contains(KeyModifiers::SHIFT);
        let Some(last) = sliders.len().checked_sub(1) else { return KeyOutcome::Ignored };
        let picked = self.picked.min(last);
        let step = if shift { FINE_STEP } else { STEP };
        let nudge = |step| Input::Controller(Controller::Slider(sliders[picked].0.clone(), Motion::Nudge(step)));
        self.picked = match key.code {
            KeyCode::Left => return KeyOutcome::Moved(nudge(-step)),
            KeyCode::Right => return KeyOutcome::Moved(nudge(step)),
            KeyCode::Up if shift => picked.saturating_sub(1),
            KeyCode::Down if shift => last.min(picked + 1),
            KeyCode::BackTab => (picked + 1) % sliders.len(),
            _ => return KeyOutcome::Ignored,
        };
        KeyOutcome::Selected
    }

    pub fn count(status: &Status) -> usize {
        all(status).len()
    }

    /// At most `room` rows, among them the picked one, and a caption.
    pub fn rows(&self, status: &Status, room: usize) -> (Vec<Line<'static>>, String) {
        let sliders = all(status);
        let Some(last) = sliders.len().checked_sub(1) else { return Default::default() };
        let picked = self.picked.min(last);
        let first = picked.saturating_sub(room / 2).min(sliders.len().saturating_sub(room));
        let shown = sliders.iter().enumerate().skip(first).take(room);
        let rows = shown.map(|(index, (knob, param, value))| row(knob, param, value, index == picked)).collect();
        let place = if sliders.len() > room { format!("{}/{} · ", picked + 1, sliders.len()) } else { String::new() };
        (rows, format!(" {place}←→{} ", if last > 0 { " · Shift-↑↓ picks" } else { "" }))
    }
}

fn row(knob: &Knob, param: &Param, value: &Value, picked: bool) -> Line<'static> {
    let numbers = value.flatten().unwrap_or_default();
    let [low, high] = travel(param);
    let number = numbers.get(knob.component.unwrap_or(0)).copied().unwrap_or(0.0);
    let fraction = (number - low) / (high - low);
    let at = ((fraction * (TRACK_WIDTH - 1) as f64).round() as usize).min(TRACK_WIDTH - 1);
    let track = format!("{}●{} ", "━".repeat(at), "─".repeat(TRACK_WIDTH - 1 - at));
    let text = match value {
        Value::Bool(flag) => flag.to_string(),
        _ if number != 0.0 && !(0.001..1e6).contains(&number.abs()) => format!("{number:.1e}"),
        _ => {
            let decimals = if number.abs() < 100.0 { 4 } else { 1 };
            format!("{number:.decimals$}").trim_end_matches('0').trim_end_matches('.').into()
        }
    };
    // A long name is cut in the middle, so that its component stays visible. Names are ASCII, so any index is safe.
    let mut name = knob.to_string();
    if name.len() > NAME_WIDTH {
        name.replace_range(NAME_WIDTH - 3..name.len() - 2, "…");
    }
    let name = format!("{name:<NAME_WIDTH$} ");
    let (name, track) =
        if picked { (name.cyan().bold(), track.cyan()) } else { (name.fg(Color::Gray).dim(), track.into()) };
    Line::from(vec![name, track, text.into()])
}
