//! The line being typed, with history and completion.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use crate::live::{Status, command};

#[derive(Default)]
pub struct Prompt {
    pub input: Input,
    history: Vec<String>,
    /// While a line from the history is shown, this holds its index and the line that was being typed.
    recalled: Option<(usize, String)>,
}

impl Prompt {
    pub fn text(&self) -> &str {
        self.input.value()
    }

    pub fn clear(&mut self) {
        self.input = Input::default();
        self.recalled = None;
    }

    /// Gives the line once it is entered.
    pub fn press(&mut self, key: KeyEvent) -> Option<String> {
        match key.code {
            // Lines typed before the console started end in a line feed.
            KeyCode::Enter => return self.enter(),
            KeyCode::Char('j') if key.modifiers.contains(KeyModifiers::CONTROL) => return self.enter(),
            KeyCode::Up => self.recall(-1),
            KeyCode::Down => self.recall(1),
            KeyCode::Esc => self.clear(),
            _ => drop(self.input.handle_event(&Event::Key(key))),
        }
        None
    }

    fn enter(&mut self) -> Option<String> {
        let line = Some(self.text().trim().to_owned()).filter(|line| !line.is_empty());
        self.clear();
        self.history.extend(line.clone());
        self.history.dedup();
        line
    }

    fn recall(&mut self, direction: isize) {
        let (at, draft) = self.recalled.take().unwrap_or_else(|| (self.history.len(), self.text().into()));
        let at = at.saturating_add_signed(direction);
        self.input = Input::new(self.history.get(at).unwrap_or(&draft).clone());
        self.recalled = (at < self.history.len()).then_some((at, draft));
    }

    /// Completes the last word as far as it is certain. Gives the choices where there are several.
    pub fn complete(&mut self, status: &Status) -> Vec<String> {
        let choices = command::completions(self.text(), status);
        let Some(first) = choices.first() else { return choices };
        let ends = first.char_indices().map(|(at, letter)| at + letter.len_utf8());
        let shared =
            ends.take_while(|&end| choices.iter().all(|choice| choice.starts_with(&first[..end]))).last().unwrap_or(0);
        let before = &self.text()[..self.text().rfind(' ').map_or(0, |space| space + 1)];
        let separator = if choices.len() == 1 { " " } else { "" };
        self.input = Input::new(format!("{before}{}{separator}", &first[..shared]));
        if choices.len() == 1 { Vec::new() } else { choices }
    }
}
