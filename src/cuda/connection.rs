//! The session's end of the pipes to a CUDA process. Dropping it ends that process, and with it any kernel.

use std::io::{self, BufRead, BufReader, Read};
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::channel::Sender;
use super::protocol::{ANSWER_MARK, Answer, Request};
use crate::child;
use crate::files::lock;
use crate::gpu::Handle;

/// How often a late answer is thought about.
const POLL: Duration = Duration::from_millis(10);
/// A `printf` in every thread must not fill the memory or the log.
const MOST_LINES: usize = 64;
const LONGEST_LINE: u64 = 1 << 14;

/// What kernels have printed, and the user has not yet been shown.
pub type Printed = Arc<Mutex<Vec<String>>>;

pub struct Connection {
    child: Child,
    sender: Sender,
    answers: Receiver<Answer>,
}

impl Connection {
    pub fn open(mut command: Command, printed: Printed) -> io::Result<Self> {
        let (output, writer) = io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let (child, sender) = Sender::spawn(command)?;
        let (to_answers, answers) = mpsc::channel();
        let connection = Self { child, sender, answers };
        std::thread::Builder::new().spawn(move || read_output(output, &to_answers, &printed))?;
        Ok(connection)
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// `patience` is called while the answer is late, and gives up by failing. After any failure the process is gone.
    pub fn ask(
        &mut self,
        request: Request,
        handles: &[Handle],
        mut patience: impl FnMut() -> Result<(), String>,
    ) -> Result<Answer, String> {
        // A write fails only where the process has ended, which shows when its output closes.
        let _ = self.sender.send(request, handles);
        let why = loop {
            let waited = match self.answers.recv_timeout(POLL) {
                Ok(Answer::Failed(why)) => break why,
                Ok(answer) => return Ok(answer),
                Err(RecvTimeoutError::Timeout) => patience(),
                Err(RecvTimeoutError::Disconnected) => break "the CUDA process crashed".into(),
            };
            if let Err(why) = waited {
                break why;
            }
        };
        child::end(&mut self.child);
        Err(why)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        child::end(&mut self.child);
    }
}

/// Passes on the process's answers until its output closes. Other lines are what kernels print.
fn read_output(output: impl Read, answers: &mpsc::Sender<Answer>, printed: &Mutex<Vec<String>>) {
    let mut output = BufReader::new(output);
    let mut bytes = Vec::new();
    while output.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes).is_ok_and(|count| count > 0) {
        let line = String::from_utf8_lossy(&bytes);
        let mut printed = lock(printed);
        match line.strip_prefix(ANSWER_MARK).and_then(|json| serde_json::from_str(json).ok()) {
            Some(answer) => drop(answers.send(answer)),
            None if line.trim().is_empty() || printed.len() > MOST_LINES => {}
            None if printed.len() == MOST_LINES => printed.push("… and more lines from `printf`".into()),
            None => printed.push(line.trim_end().into()),
        }
        bytes.clear();
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    /// Asks a shell script, which stands in for the process.
    fn outcome(script: &str, printed: &Printed, patience: fn() -> Result<(), String>) -> (String, bool) {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("read request; {script}")]);
        let mut connection = Connection::open(command, printed.clone()).unwrap();
        let answer = connection.ask(Request::Open { uuid: [0; 16] }, &[], patience);
        (format!("{answer:?}"), connection.is_alive())
    }

    #[test]
    fn a_process_that_fails_crashes_or_is_late_is_ended() {
        let printed = Printed::default();
        let failed = outcome(r#"printf '\001{"Failed":"fault"}\n'; read more"#, &printed, || Ok(()));
        assert_eq!(failed, (r#"Err("fault")"#.into(), false));
        assert_eq!(outcome("read more", &printed, || Err("late".into())), (r#"Err("late")"#.into(), false));
        assert!(outcome("exit 3", &printed, || Ok(())).0.contains("crashed"));
    }

    #[test]
    fn what_is_printed_arrives_before_the_answer_and_is_bounded() {
        let printed = Printed::default();
        let done = outcome(r#"echo first >&2; seq 1000; printf '\n\001"Done"\n'; read more"#, &printed, || Ok(()));
        assert_eq!(done, ("Ok(Done)".into(), true));
        let printed = lock(&printed);
        assert_eq!((printed[0].as_str(), printed.len()), ("first", MOST_LINES + 1));
    }
}
