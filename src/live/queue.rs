//! Typed lines: those that are yet to run, and those whose reply waits for work.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::clock::ClockChange;
use super::command::{self, Command, Learning};

/// Lines that arrive closer together than this were written as one script.
const ONE_SCRIPT: Duration = Duration::from_millis(500);
/// No script means to wait for more frames than this, nearly half an hour of them, only to pause or quit.
const ENDLESS_STEPS: u64 = 100_000;

pub struct Line {
    pub text: String,
    pub command: Result<Command, String>,
    pub arrived: Instant,
}

impl Line {
    /// Whether it was meant as a `save`, even if it cannot be parsed.
    pub fn is_save(&self) -> bool {
        self.text.split_whitespace().next() == Some("save")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// The updates of `learn N`.
    Count,
    /// A new device, on which a count has this many updates left.
    Device(u32),
    /// The frames of `step N`.
    Steps,
    /// A load, and then perhaps a count.
    Load(Option<u32>),
}

pub struct CommandQueue {
    /// Whether each line waits for those before it.
    pub is_scripted: bool,
    lines: VecDeque<Line>,
    waiting: Vec<(Line, Awaited)>,
    is_closed: bool,
}

impl CommandQueue {
    pub fn new(is_scripted: bool) -> Self {
        Self { is_scripted, lines: VecDeque::new(), waiting: Vec::new(), is_closed: false }
    }

    pub fn push(&mut self, text: String) {
        self.lines.push_back(Line { command: command::parse(&text), text, arrived: Instant::now() });
    }

    /// No more lines will come.
    pub fn close(&mut self) {
        self.is_closed = true;
    }

    pub fn is_over(&self) -> bool {
        self.is_closed && self.lines.is_empty() && self.waiting.is_empty()
    }

    /// The next line, if it may run now. All wait for the first load, but for a person's `quit`.
    pub fn next(&mut self, is_past_first_load: bool) -> Option<Line> {
        let may_run = if self.is_scripted {
            is_past_first_load && self.waiting.is_empty()
        } else {
            is_past_first_load || self.lines.front()?.command == Ok(Command::Quit)
        };
        if may_run { self.lines.pop_front() } else { None }
    }

    pub fn wait(&mut self, line: Line, awaited: Awaited) {
        self.waiting.push((line, awaited));
    }

    fn waiting_for(&self, wanted: Awaited) -> Option<&Line> {
        self.waiting.iter().find(|(_, awaited)| *awaited == wanted).map(|(line, _)| line)
    }

    pub fn awaits(&self, wanted: Awaited) -> bool {
        self.waiting_for(wanted).is_some()
    }

    pub fn take_waiting(&mut self, matches: impl Fn(Awaited) -> bool) -> Vec<(Line, Awaited)> {
        self.waiting.extract_if(.., |(_, awaited)| matches(*awaited)).collect()
    }

    /// The first queued line that `ends` accepts, unless one that `needs_result` accepts stands before it.
    fn ender(&self, ends: impl Fn(&Command) -> bool, needs_result: impl Fn(&Command) -> bool) -> Option<&Line> {
        let decisive = |line: &&Line| line.command.as_ref().is_ok_and(|command| ends(command) || needs_result(command));
        let line = self.lines.iter().find(decisive).filter(|_| self.is_scripted)?;
        line.command.as_ref().is_ok_and(ends).then_some(line)
    }

    /// Whether a queued command cuts a pending `learn N` short.
    pub fn should_end_count(&self) -> bool {
        let ends = |command: &Command| {
            matches!(command, Command::Learn(Learning::Off) | Command::Reset { .. } | Command::Quit | Command::Reload)
        };
        let Some((count, ender)) = self.waiting_for(Awaited::Count).zip(self.ender(ends, needs_the_fit)) else {
            return false;
        };
        // The fit outlives `learn off` and `reload`, so a script may go on to save it.
        let discards = |command: &Command| matches!(command, Command::Reset { .. } | Command::Quit);
        let mut commands = self.lines.iter().filter_map(|line| line.command.as_ref().ok());
        let is_wanted = commands.find(|command| discards(command) || needs_the_fit(command)).is_some_and(needs_the_fit);
        !is_wanted || ender.arrived > count.arrived + ONE_SCRIPT
    }

    /// The same for a pending `step N`. A script such as `step 60`, `quit` still gets its frames.
    pub fn should_end_steps(&self, steps_left: u64) -> bool {
        let Some(step) = self.waiting_for(Awaited::Steps) else { return false };
        let ends = |command: &Command| matches!(command, Command::Clock(ClockChange::Pause) | Command::Quit);
        let needs_the_frames = |command: &Command| {
            needs_the_fit(command) || matches!(command, Command::Probe(..) | Command::Coverage | Command::StopRecording)
        };
        let ender = self.ender(ends, needs_the_frames);
        ender.is_some_and(|ender| steps_left > ENDLESS_STEPS || ender.arrived > step.arrived + ONE_SCRIPT)
    }
}

fn needs_the_fit(command: &Command) -> bool {
    matches!(command, Command::Save(_) | Command::Export(..) | Command::Measure(_) | Command::Snap(..))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first of `lines` is waiting.
    fn queue(awaited: Awaited, lines: &[&str]) -> CommandQueue {
        let mut queue = CommandQueue::new(true);
        lines.iter().for_each(|&line| queue.push(line.into()));
        let first = queue.next(true).unwrap();
        queue.lines.iter_mut().for_each(|line| line.arrived = first.arrived);
        queue.wait(first, awaited);
        queue
    }

    #[test]
    fn a_count_is_cut_short_only_where_nothing_waits_for_it() {
        let ends = |later: &[&str]| queue(Awaited::Count, &[&["learn 300"], later].concat()).should_end_count();
        assert!(ends(&["status", "quit"]) && ends(&["reset", "learn 5", "save"]) && ends(&["learn off", "quit"]));
        assert!(
            !ends(&["save a", "quit"]) && !ends(&["learn 5", "measure", "reset"]) && !ends(&["snap a.png", "reload"])
        );
        assert!(!ends(&["status"]) && !ends(&["learn off", "save"]));

        let mut stopped_later = queue(Awaited::Count, &["learn 9000000", "learn off", "save"]);
        stopped_later.lines[0].arrived += Duration::from_secs(1);
        assert!(stopped_later.should_end_count());
    }

    #[test]
    fn steps_are_cut_short_where_they_are_endless_or_the_command_came_later() {
        let mut script = queue(Awaited::Steps, &["step 60", "status", "pause"]);
        assert!(!script.should_end_steps(60) && script.should_end_steps(100_000_000));
        script.lines[1].arrived += Duration::from_secs(1);
        assert!(script.should_end_steps(60));
        assert!(!queue(Awaited::Steps, &["step 1000000", "probe 0 0", "quit"]).should_end_steps(1_000_000));
    }
}
