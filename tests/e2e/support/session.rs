//! A live session, driven through JSON lines.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use super::{Folder, Run, TIMEOUT, Value, eventually};

pub struct Session {
    pub process: Child,
    lines: Receiver<String>,
    /// Every event so far.
    pub events: Vec<Value>,
}

impl Folder {
    /// A headless session on the sketch, once it has loaded.
    #[track_caller]
    pub fn live(&self, options: &str) -> Session {
        let mut session = Session::start(self.command(&format!("s --headless --json {options}")));
        session.loaded();
        session
    }
}

impl Session {
    pub fn start(mut command: Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let (sender, lines) = std::sync::mpsc::channel();
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { process, lines, events: Vec::new() }
    }

    fn next(&mut self, timeout: Duration) -> Option<Value> {
        let line = self.lines.recv_timeout(timeout).ok()?;
        self.events.push(serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}")));
        self.events.last().cloned()
    }

    /// The next event of one of `kinds`.
    #[track_caller]
    pub fn wait(&mut self, kinds: &[&str]) -> Value {
        loop {
            let Some(event) = self.next(TIMEOUT) else { panic!("no {kinds:?} came after {:#?}", self.events) };
            if kinds.iter().any(|kind| event["event"] == *kind) {
                return event;
            }
        }
    }

    /// Waits for a load, which must succeed, and gives its generation.
    #[track_caller]
    pub fn loaded(&mut self) -> u64 {
        let event = self.wait(&["loaded", "error"]);
        event["generation"].as_u64().unwrap_or_else(|| panic!("the load failed: {event}"))
    }

    /// Waits for a load, which must fail.
    #[track_caller]
    pub fn failed(&mut self) -> Value {
        let event = self.wait(&["loaded", "error"]);
        assert_eq!(event["event"], "error");
        event
    }

    /// Takes in events until none has come for longer than the watcher ever waits.
    pub fn settle(&mut self) {
        while self.next(Duration::from_millis(900)).is_some() {}
    }

    /// Waits until the working threads make no more context switches. This needs no timing: a polling loop never stops
    /// making them.
    #[track_caller]
    pub fn falls_asleep(&mut self) {
        let tasks = format!("/proc/{}/task", self.process.id());
        let activity = || -> Vec<String> {
            let threads = std::fs::read_dir(&tasks).unwrap();
            let statuses = threads.filter_map(|task| std::fs::read_to_string(task.unwrap().path().join("status")).ok());
            let ours =
                statuses.filter(|status| ["session", "llvmpipe"].iter().any(|name| status[6..].starts_with(name)));
            let is_telling = |line: &&str| line.contains("ctxt_switches") || line.starts_with("State");
            ours.map(|status| status.lines().filter(is_telling).collect()).collect()
        };
        eventually("a whole wait with no activity", || {
            let before = activity();
            self.settle();
            (!before.is_empty() && activity() == before && !before.concat().contains("running")).then_some(())
        });
    }

    /// The ids of its child processes that were started with `role`. There must be one.
    #[track_caller]
    pub fn children(&self, role: &str) -> Vec<u32> {
        let parent = self.process.id().to_string();
        let found = Run::of(Command::new("pgrep").args(["-P", &parent, "-f", "--", role])).ok();
        found.stdout.lines().map(|id| id.parse().unwrap()).collect()
    }

    #[track_caller]
    pub fn kill_children(&self, role: &str) {
        for child in self.children(role) {
            Run::of(Command::new("sh").args(["-c", &format!("kill -9 {child}")])).ok();
            wait_for_exit(child);
        }
    }

    pub fn count(&self, kind: &str) -> usize {
        self.events.iter().filter(|event| event["event"] == kind).count()
    }

    /// The message of the latest warning, waiting for one if there has been none.
    #[track_caller]
    pub fn warning(&mut self) -> String {
        let known = self.events.iter().rfind(|event| event["event"] == "warning").cloned();
        known.unwrap_or_else(|| self.wait(&["warning"]))["message"].as_str().unwrap().into()
    }

    /// The message of a note or warning that contains `part`. Waits for one if none has come yet.
    #[track_caller]
    pub fn wait_for_message(&mut self, part: &str) -> String {
        loop {
            let mut messages = self.events.iter().filter_map(|event| event["message"].as_str());
            if let Some(message) = messages.find(|message| message.contains(part)) {
                return message.into();
            }
            self.wait(&["note", "warning", "error"]);
        }
    }

    /// Types a line without waiting for its reply.
    pub fn send(&mut self, line: &str) {
        writeln!(self.process.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    /// The reply to a command that must succeed.
    #[track_caller]
    pub fn ask(&mut self, line: &str) -> Value {
        self.send(line);
        let reply = self.wait(&["reply"]);
        assert_eq!(reply["ok"], true, "{line}: {reply}");
        reply
    }

    /// Runs several commands, and gives the last reply.
    #[track_caller]
    pub fn ask_all(&mut self, lines: &[&str]) -> Value {
        lines.iter().map(|line| self.ask(line)).collect::<Vec<_>>().pop().unwrap()
    }

    /// Checks that a command fails, and says `part`.
    #[track_caller]
    pub fn refuses(&mut self, line: &str, part: &str) {
        self.send(line);
        let reply = self.wait(&["reply"]);
        assert!(reply["ok"] == false && reply["message"].as_str().unwrap().contains(part), "{line}: {reply}");
    }

    #[track_caller]
    pub fn status(&mut self, field: &str) -> f64 {
        self.ask("status")[field].as_f64().unwrap()
    }

    /// `arguments` are those of `probe`.
    #[track_caller]
    pub fn probe(&mut self, arguments: &str) -> Vec<f64> {
        self.ask(&format!("probe {arguments}"))["rgba"]
            .as_array()
            .unwrap()
            .iter()
            .map(|channel| channel.as_f64().unwrap())
            .collect()
    }

    /// Closes its input, and gives its exit status.
    pub fn end(&mut self) -> Option<i32> {
        self.process.stdin = None;
        while self.next(TIMEOUT).is_some() {}
        eventually("the session to end", || self.process.try_wait().unwrap()).code()
    }
}

/// A process stays a zombie until its parent asks about it, which an idle session does not do.
#[track_caller]
pub fn wait_for_exit(process: u32) {
    eventually("the process to end", || {
        let is_zombie = |status: String| status.contains("State:\tZ");
        let threads = std::fs::read_dir(format!("/proc/{process}/task")).map_or(0, Iterator::count);
        let status = std::fs::read_to_string(format!("/proc/{process}/status"));
        (threads <= 1 && status.ok().is_none_or(is_zombie)).then_some(())
    });
}

/// Every session must end cleanly, which is also how a validation message at exit fails its test.
impl Drop for Session {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.process.kill();
        } else if let Some(input) = &mut self.process.stdin {
            let _ = writeln!(input, "quit");
            assert_eq!(self.end(), Some(0));
        }
    }
}
