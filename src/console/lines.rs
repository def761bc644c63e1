//! Commands as lines on standard input, and events as text or JSON.

use std::io::{BufRead, Write};
use std::sync::mpsc::Sender;

use crate::live::{Event, Input};

/// Prints events for a program or for a person.
#[derive(Clone, Copy)]
pub struct Printer {
    pub json: bool,
}

impl Printer {
    pub fn print(self, event: &Event) {
        match event {
            _ if self.json => event.json().iter().for_each(say_json),
            Event::Problem(_) | Event::Reply { outcome: Err(_), .. } => say_to_stderr(&event.text()),
            _ => say(&event.text()),
        }
    }
}

pub fn say_to_stderr(line: &str) {
    // A closed pipe is no reason to stop.
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Writes a line to standard output at once, unless it is empty.
pub fn say(line: &str) {
    let mut out = std::io::stdout().lock();
    if !line.is_empty() {
        let _ = writeln!(out, "{line}").and_then(|()| out.flush());
    }
}

/// Also escapes DEL and the C1 control characters, which JSON allows unescaped and some terminals act on.
pub fn say_json(object: &serde_json::Value) {
    let escaped = |c: char| if c.is_control() { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    say(&object.to_string().chars().map(escaped).collect::<String>());
}

/// Sends each line of standard input to the session. With `then_end`, the end of the input ends the session.
pub fn read(session: Sender<Input>, then_end: bool) {
    std::thread::spawn(move || {
        for bytes in std::io::stdin().lock().split(b'\n').map_while(Result::ok) {
            let line = crate::files::decode_text(&bytes).trim().to_owned();
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if session.send(Input::Line(line)).is_err() {
                return;
            }
        }
        if then_end {
            let _ = session.send(Input::EndOfLines);
        }
    });
}
