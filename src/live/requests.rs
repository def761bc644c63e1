//! Typed lines and their replies, some of which come only when the work is done.

use std::collections::VecDeque;

use super::command::{self, Command, Learning};
use super::{Event, Reply, Session};
use crate::diagnostic::{Diagnostic, Kind, Result};

/// What a command gives at once.
pub enum Outcome {
    Done(Reply),
    Awaits(Awaited),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// The updates of `learn N`.
    Count,
    /// The frames of `step N`.
    Steps,
    /// A load, and then perhaps a count.
    Load(Option<u32>),
}

#[derive(Default)]
pub struct Requests {
    /// Those that are yet to be run.
    pub lines: VecDeque<String>,
    waiting: Vec<Waiting>,
    pub lines_ended: bool,
}

impl Requests {
    pub fn are_over(&self) -> bool {
        self.lines_ended && self.lines.is_empty() && self.waiting.is_empty()
    }
}

struct Waiting {
    line: String,
    awaited: Awaited,
}

fn ends_a_count(line: &str) -> bool {
    matches!(
        command::parse(line),
        Ok(Command::Learn(Learning::Off) | Command::Reset { .. } | Command::Quit | Command::Reload)
    )
}

impl Session {
    pub(super) fn serve_lines(&mut self) {
        while !self.quitting {
            let quits = self.requests.lines.front().is_some_and(|line| command::parse(line) == Ok(Command::Quit));
            if !self.has_tried_a_load() && (self.settings.in_order || !quits) {
                return;
            }
            if self.settings.in_order && self.is_counting() && self.requests.lines.iter().any(|line| ends_a_count(line))
            {
                self.end_count("a later command ended it");
            }
            if self.settings.in_order && !self.requests.waiting.is_empty() {
                return;
            }
            let Some(line) = self.requests.lines.pop_front() else { return };
            let outcome = command::parse(&line).map_err(Diagnostic::error).and_then(|command| self.execute(command));
            self.pass_on_notices();
            self.respond(line, outcome);
        }
    }

    fn respond(&mut self, line: String, outcome: Result<Outcome>) {
        match outcome {
            Ok(Outcome::Awaits(awaited)) => self.requests.waiting.push(Waiting { line, awaited }),
            Ok(Outcome::Done(reply)) => (self.emit)(Event::Reply { line, outcome: Ok(reply) }),
            Err(error) => {
                (self.emit)(Event::Reply { line, outcome: Err(error.clone()) });
                if error.kind == Kind::DeviceLost {
                    self.survive(Err(error));
                }
            }
        }
    }

    /// Takes out the commands that wait for something that `matches`.
    fn take_waits(&mut self, matches: impl Fn(Awaited) -> bool) -> Vec<Waiting> {
        self.requests.waiting.extract_if(.., |waiting| matches(waiting.awaited)).collect()
    }

    /// Replies to the commands whose work is done, and gives whether there were any.
    pub(super) fn settle_waits(&mut self) -> bool {
        let counted = self.engine.iter().flat_map(|engine| &engine.learners).all(|learner| learner.count_left() == 0);
        let stepped = self.clock.steps == 0;
        let done =
            self.take_waits(|awaited| awaited == Awaited::Count && counted || awaited == Awaited::Steps && stepped);
        let any = !done.is_empty();
        if any {
            let drained = self.drain();
            self.survive(drained);
            self.pass_on_notices();
        }
        for Waiting { line, awaited } in done {
            let reply = if awaited == Awaited::Count { self.finish_count("done") } else { self.clock_reply() };
            self.respond(line, Ok(Outcome::Done(reply)));
        }
        any
    }

    pub(super) fn is_counting(&self) -> bool {
        self.requests.waiting.iter().any(|waiting| waiting.awaited == Awaited::Count)
    }

    fn finish_count(&mut self, how: &str) -> Reply {
        let left = self
            .engine
            .iter()
            .flat_map(|engine| &engine.learners)
            .map(|learner| learner.count_left())
            .max()
            .unwrap_or(0);
        self.set_learning(false);
        let step = self.main_learner().map_or(0, |learner| learner.progress.step);
        Reply::text(format!("{how}: learning is off at step {step}"))
            .with(serde_json::json!({ "step": step, "completed": left == 0 }))
    }

    /// Ends a pending `learn N` early.
    pub(super) fn end_count(&mut self, why: &str) {
        for Waiting { line, .. } in self.take_waits(|awaited| awaited == Awaited::Count) {
            let reply = self.finish_count(why);
            self.respond(line, Ok(Outcome::Done(reply)));
        }
    }

    /// Answers every command that still waits.
    pub(super) fn end_waits(&mut self, why: &str) {
        self.end_count(why);
        self.clock.steps = 0;
        for Waiting { line, .. } in self.take_waits(|_| true) {
            self.respond(line, Err(Diagnostic::error(why)));
        }
    }

    /// Answers the commands that waited for a load.
    pub(super) fn settle_load(&mut self, failure: Option<&Diagnostic>) {
        for Waiting { line, awaited } in self.take_waits(|awaited| matches!(awaited, Awaited::Load(_))) {
            let outcome = match (failure, awaited) {
                (Some(error), _) => Err(Diagnostic::error(format!("the load failed: {}", error.message))),
                (None, Awaited::Load(Some(count))) => self.execute(Command::Learn(Learning::Count(count))),
                (None, _) => {
                    Ok(Outcome::Done(Reply::default().with(serde_json::json!({ "generation": self.generation }))))
                }
            };
            self.respond(line, outcome);
        }
    }
}
