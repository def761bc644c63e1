//! The console: a screen in a terminal, or plain lines where there is none.

mod dashboard;
pub mod lines;
mod prompt;
mod sliders;
mod state;

use std::io::stdout;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender};

use crossterm::event::{self, KeyEventKind};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;

use crate::diagnostic::{Diagnostic, Result};
use crate::live::{Event, Input};

use state::{Console, Tone};

static HAS_TERMINAL: AtomicBool = AtomicBool::new(false);

pub enum Message {
    Event(Event),
    Terminal(event::Event),
    /// The session is over.
    End,
}

/// Puts the terminal back as it was, however the console ends.
struct TerminalGuard;

impl TerminalGuard {
    fn enter() -> std::io::Result<Self> {
        terminal::enable_raw_mode()?;
        HAS_TERMINAL.store(true, Ordering::SeqCst);
        // The guard comes first, so that a failure below still leaves raw mode.
        let guard = Self;
        crossterm::execute!(stdout(), EnterAlternateScreen)?;
        Ok(guard)
    }
}

impl Drop for TerminalGuard {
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
    let _guard = TerminalGuard::enter().map_err(failed)?;
    // ratatui's destructor prints to a terminal that may have closed, so it is skipped. The guard cleans up instead.
    let mut screen = std::mem::ManuallyDrop::new(Terminal::new(CrosstermBackend::new(stdout())).map_err(failed)?);
    std::thread::spawn(move || {
        while let Ok(event) = event::read() {
            if keys.send(Message::Terminal(event)).is_err() {
                break;
            }
        }
    });
    let mut console = Console::default();
    console.write(Tone::Plain, "Save a file to reload. `help` lists the commands.");
    loop {
        screen.draw(|frame| dashboard::draw(frame, &mut console)).map_err(failed)?;
        for message in std::iter::once(messages.recv().unwrap_or(Message::End)).chain(messages.try_iter()) {
            match message {
                Message::Event(event) => console.show(event),
                Message::Terminal(event::Event::Key(key)) if key.kind != KeyEventKind::Release => {
                    if let Some(input) = console.press(key) {
                        let _ = session.send(input);
                    }
                }
                Message::Terminal(_) => {}
                Message::End => return Ok(()),
            }
        }
    }
}
