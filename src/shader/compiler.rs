//! The parent's side of the shader compiler: one warm worker, a deadline, and a cache of its results.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use super::worker::{self, Answer, IncludeRequest, Included, Job, WORKER_ARGUMENT};
use crate::child::{self, ProcessLimits};
use crate::diagnostic::{Diagnostic, Result};
use crate::files::lock;
use crate::plan::fingerprint;

const DEADLINE: Duration = Duration::from_secs(10);
/// A macro bomb can fill the memory before the deadline.
const MAX_BYTES: u64 = 1 << 30;
const CACHE_ENTRIES: usize = 512;

/// For NVRTC and slangc, whose languages have templates and whose libraries are large.
pub(super) fn large_compiler_limits() -> ProcessLimits {
    ProcessLimits::new(6 * DEADLINE, 4 * MAX_BYTES)
}

struct Worker {
    process: Child,
    answers: Receiver<Answer>,
}

/// A cached answer is valid for as long as its includes are unchanged.
struct CacheEntry {
    job: u64,
    includes: Vec<(IncludeRequest, u64)>,
    answer: Answer,
}

pub struct Compiler {
    worker: Mutex<Option<Worker>>,
    cache: Mutex<VecDeque<Arc<CacheEntry>>>,
}

impl Compiler {
    /// Starts the worker now, so that it is warm by the first job.
    pub fn start() -> Arc<Self> {
        let worker = if cfg!(test) { None } else { Worker::start().ok() };
        Arc::new(Self { worker: Mutex::new(worker), cache: Mutex::default() })
    }

    pub fn validate(&self, words: &[u32]) -> Result<()> {
        match self.run(&Job::Validate(words.to_vec()), &mut |_| Err(String::new()))? {
            Answer::Failed(why) => Err(Diagnostic::error(format!("the SPIR-V is not valid: {why}"))),
            _ => Ok(()),
        }
    }

    pub(super) fn run(&self, job: &Job, include: &mut dyn FnMut(&IncludeRequest) -> Included) -> Result<Answer> {
        let key = fingerprint(job);
        let known = lock(&self.cache).iter().rev().find(|entry| entry.job == key).cloned();
        if let Some(known) = known
            && known.includes.iter().all(|(request, text)| fingerprint(include(request)) == *text)
        {
            return Ok(known.answer.clone());
        }
        let mut includes = Vec::new();
        let answer = self.ask(job, &mut |request| {
            let included = include(&request);
            includes.push((request, fingerprint(&included)));
            included
        })?;
        if matches!(answer, Answer::Unavailable(_)) {
            return Ok(answer);
        }
        let mut cache = lock(&self.cache);
        cache.push_back(Arc::new(CacheEntry { job: key, includes, answer: answer.clone() }));
        if cache.len() > CACHE_ENTRIES {
            cache.pop_front();
        }
        Ok(answer)
    }

    fn ask(&self, job: &Job, include: &mut dyn FnMut(IncludeRequest) -> Included) -> Result<Answer> {
        // The unit tests' executable cannot be started as a worker.
        if cfg!(test) {
            static WARM: LazyLock<shaderc::Result<shaderc::Compiler>> = LazyLock::new(shaderc::Compiler::new);
            let compiler = WARM.as_ref().map_err(|error| Diagnostic::error(error.to_string()))?;
            return Ok(worker::run(compiler, job, include));
        }
        let mut slot = lock(&self.worker);
        let mut worker = match slot.take().and_then(Worker::if_alive) {
            Some(worker) => worker,
            None => {
                Worker::start().map_err(|why| Diagnostic::error(format!("cannot start the shader compiler: {why}")))?
            }
        };
        let answer = worker.ask(job, include);
        *slot = if answer.is_ok() { Some(worker) } else { Worker::start().ok() };
        answer
    }
}

impl Worker {
    fn start() -> std::io::Result<Self> {
        let mut command = child::own_program(WORKER_ARGUMENT)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn()?;
        let output = BufReader::new(process.stdout.take().ok_or(std::io::ErrorKind::BrokenPipe)?);
        let (sender, answers) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let mut answers = output.lines().map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok());
            answers.try_for_each(|answer| sender.send(answer))
        });
        Ok(Self { process, answers })
    }

    fn if_alive(mut self) -> Option<Self> {
        matches!(self.process.try_wait(), Ok(None)).then_some(self)
    }

    fn send(&mut self, message: &impl serde::Serialize) {
        let line = serde_json::to_string(message).unwrap_or_default() + "\n";
        // A write error is ignored, because `ask` notices a dead worker when it waits for the answer.
        let _ = self.process.stdin.as_mut().map(|input| input.write_all(line.as_bytes()));
    }

    fn ask(&mut self, job: &Job, include: &mut dyn FnMut(IncludeRequest) -> Included) -> Result<Answer> {
        let limits =
            if matches!(job, Job::Cuda(_)) { large_compiler_limits() } else { ProcessLimits::new(DEADLINE, MAX_BYTES) };
        let failed = |why: String| {
            Diagnostic::error(format!("the shader compiler {why}; look for runaway macros or deep nesting"))
        };
        self.send(job);
        loop {
            match self.answers.recv_timeout(child::GRACE) {
                Ok(Answer::Include(request)) => self.send(&include(request)),
                Ok(answer) => return Ok(answer),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(failed("crashed".into())),
            }
            limits.check(&self.process).map_err(failed)?;
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        child::end(&mut self.process);
    }
}
