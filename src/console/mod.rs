//! The console: a screen in a terminal, or plain lines where there is none.

mod dashboard;
pub mod lines;
mod prompt;
mod sliders;

use std::collections::VecDeque;
use std::io::stdout;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender};

use crossterm::event::{self, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;

use crate::diagnostic::{Diagnostic, Kind, Result, printable};
use crate::live::{Event, Input, Status};

use prompt::Prompt;
use sliders::Sliders;

const LOG_LINES: usize = 2000;
const LONG_REPLY: usize = 6;

static HAS_TERMINAL: AtomicBool = AtomicBool::new(false);

pub enum Message {
    Event(Event),
    Terminal(event::Event),
    /// The session is over.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tone {
    Typed,
    Plain,
    Good,
    Warning,
    Error,
}

/// What is on the screen.
#[derive(Default)]
struct Console {
    status: Status,
    log: VecDeque<(Tone, String)>,
    /// Rows that the log is scrolled back by.
    scroll: usize,
    /// The lines of a long reply, which takes the panels' room until the next key.
    long_reply: Option<usize>,
    prompt: Prompt,
    sliders: Sliders,
}

/// Puts the terminal back as it was, however the console ends.
struct Modes;

impl Modes {
    fn enter() -> std::io::Result<Self> {
        terminal::enable_raw_mode()?;
        HAS_TERMINAL.store(true, Ordering::SeqCst);
        let modes = Self;
        crossterm::execute!(stdout(), EnterAlternateScreen).map(|()| modes)
    }
}

impl Drop for Modes {
    fn drop(&mut self) {
        restore_terminal();
    }
}

/// Does nothing unless the console has the terminal.
pub fn restore_terminal() {
    if HAS_TERMINAL.swap(false, Ordering::SeqCst) {
        // A terminal that has gone needs nothing restored.
        let _ = crossterm::execute!(stdout(), LeaveAlternateScreen, crossterm::cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}

/// Runs until `Message::End`. `keys` is the sending end of `messages`.
pub fn run(messages: &Receiver<Message>, keys: Sender<Message>, session: &Sender<Input>) -> Result<()> {
    let failed = |why: std::io::Error| Diagnostic::error(format!("the terminal failed: {why}"));
    let _modes = Modes::enter().map_err(failed)?;
    // Dropping a terminal prints to one that may have gone, and `Modes` does its work.
    let mut screen = std::mem::ManuallyDrop::new(Terminal::new(CrosstermBackend::new(stdout())).map_err(failed)?);
    std::thread::spawn(move || while event::read().is_ok_and(|event| keys.send(Message::Terminal(event)).is_ok()) {});
    let mut console = Console::default();
    console.write(Tone::Plain, "Save a file to reload. `help` lists the commands.");
    loop {
        screen.draw(|frame| dashboard::draw(frame, &mut console)).map_err(failed)?;
        for message in std::iter::once(messages.recv().unwrap_or(Message::End)).chain(messages.try_iter()) {
            match message {
                Message::Event(event) => console.show(event),
                Message::Terminal(event::Event::Key(key)) if key.kind != KeyEventKind::Release => {
                    console.press(key).into_iter().for_each(|input| drop(session.send(input)));
                }
                Message::Terminal(_) => {}
                Message::End => return Ok(()),
            }
        }
    }
}

impl Console {
    fn write(&mut self, tone: Tone, text: &str) {
        self.log.extend(printable(text).lines().map(|line| (tone, line.replace('\t', "    "))));
        self.log.drain(..self.log.len().saturating_sub(LOG_LINES));
    }

    fn show(&mut self, event: Event) {
        match event {
            Event::Status(status) => self.status = *status,
            Event::Problem(problem) if problem.kind == Kind::Warning => self.write(Tone::Warning, &problem.to_string()),
            // The excerpt of a failed load is in its own box.
            Event::Problem(problem) => problem.all().for_each(|one| self.write(Tone::Error, &one.to_string())),
            Event::Reply { outcome: Err(_), .. } => self.write(Tone::Error, &event.text()),
            Event::Reply { .. } if event.text().lines().count() > LONG_REPLY => {
                self.write(Tone::Plain, &event.text());
                (self.long_reply, self.scroll) = (Some(event.text().lines().count()), usize::MAX / 2);
            }
            Event::Loaded { .. } => self.write(Tone::Good, &event.text()),
            _ => self.write(Tone::Plain, &event.text()),
        }
    }

    fn press(&mut self, key: KeyEvent) -> Option<Input> {
        if !matches!(key.code, KeyCode::PageUp | KeyCode::PageDown) && self.long_reply.take().is_some() {
            self.scroll = 0;
        }
        if let Some(input) = self.prompt.text().is_empty().then(|| self.sliders.press(key, &self.status)).flatten() {
            return input;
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
