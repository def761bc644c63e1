//! What the console shows, and how events and keys change it.

use std::collections::VecDeque;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::prompt::Prompt;
use super::sliders::{KeyOutcome, Sliders};
use crate::diagnostic::{Severity, printable};
use crate::live::{Event, Input, Status, command};

const LOG_LINES: usize = 2000;
const LONG_REPLY: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Typed,
    Plain,
    Good,
    Warning,
    Error,
}

/// What is on the screen.
#[derive(Default)]
pub struct Console {
    pub status: Status,
    pub log: VecDeque<(Tone, String)>,
    /// Rows that the log is scrolled back by.
    pub scroll: usize,
    /// The number of lines since the start of a long reply, which hides the panels until the next key.
    pub long_reply: Option<usize>,
    pub prompt: Prompt,
    pub sliders: Sliders,
}

impl Console {
    pub fn write(&mut self, tone: Tone, text: &str) {
        self.log.extend(printable(text).lines().map(|line| (tone, line.replace('\t', "    "))));
        self.log.drain(..self.log.len().saturating_sub(LOG_LINES));
        // What comes after a long reply must not push its start off the screen.
        self.long_reply = self.long_reply.map(|lines| lines + text.lines().count());
    }

    fn write_long(&mut self, text: &str) {
        self.long_reply = Some(0);
        self.write(Tone::Plain, text);
        // Drawing clamps this, so the reply is shown from its first line.
        self.scroll = usize::MAX / 2;
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Status(status) => self.status = *status,
            Event::Problem(problem) if problem.severity == Severity::Warning => {
                self.write(Tone::Warning, &problem.to_string())
            }
            // The excerpt of a failed load is in its own box.
            Event::Problem(problem) => problem.all().for_each(|one| self.write(Tone::Error, &one.to_string())),
            Event::Reply { outcome: Err(_), .. } => self.write(Tone::Error, &event.text()),
            Event::Reply { line, .. } if line.trim().eq_ignore_ascii_case("help") => {
                self.write_long(&command::overview())
            }
            Event::Reply { .. } if event.text().lines().count() > LONG_REPLY => self.write_long(&event.text()),
            Event::Loaded { .. } => self.write(Tone::Good, &event.text()),
            _ => self.write(Tone::Plain, &event.text()),
        }
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Input> {
        if !matches!(key.code, KeyCode::PageUp | KeyCode::PageDown) && self.long_reply.is_some() {
            self.long_reply = None;
            self.scroll = 0;
        }
        if self.prompt.text().is_empty() {
            match self.sliders.press(key, &self.status) {
                KeyOutcome::Ignored => {}
                KeyOutcome::Selected => return None,
                KeyOutcome::Moved(input) => return Some(input),
            }
        }
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        match key.code {
            KeyCode::Char('c') if control && !self.prompt.text().is_empty() => self.prompt.clear(),
            KeyCode::Char('c' | 'd') if control && self.prompt.text().is_empty() => return Some(Input::Quit),
            KeyCode::PageUp => self.scroll += 5,
            KeyCode::PageDown => self.scroll = self.scroll.saturating_sub(5),
            KeyCode::Tab => {
                let choices = self.prompt.complete(&self.status);
                self.write(Tone::Plain, &choices.join("  "));
            }
            _ => {
                let line = self.prompt.press(key)?;
                self.write(Tone::Typed, &format!("> {line}"));
                self.scroll = 0;
                return Some(Input::Line(line));
            }
        }
        None
    }
}
