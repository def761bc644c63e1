//! What the session tells its front ends.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::diagnostic::{Diagnostic, Severity, shown};
use crate::engine::{Notice, Point};
use crate::files::Record;
use crate::nn::Losses;
use crate::plan::{self, Param};

#[derive(Clone, Debug)]
pub enum Event {
    /// The first frame of a new load has finished.
    Loaded {
        generation: u64,
        seconds: f64,
    },
    Problem(Diagnostic),
    Note(String),
    Reply {
        line: String,
        outcome: Result<Reply, Diagnostic>,
    },
    /// The pixel under a click in the window.
    Probed(Reply),
    /// Ends `pupil learn` and `pupil export`.
    Done(Reply),
    Status(Box<Status>),
    /// The files to watch from now on.
    Files(Record),
}

/// A function that any thread may call.
pub type Callback<T> = Arc<dyn Fn(T) + Send + Sync>;

/// Where the session's events go.
#[derive(Clone)]
pub struct Events(Callback<Event>);

impl Events {
    pub fn new(send: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(send))
    }

    pub fn send(&self, event: Event) {
        (self.0)(event);
    }

    pub fn note(&self, text: impl Into<String>) {
        self.send(Event::Note(text.into()));
    }

    pub fn problem(&self, problem: Diagnostic) {
        self.send(Event::Problem(problem));
    }
}

/// What a command gives back: words for a person, and fields for a program.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub text: String,
    pub fields: Map<String, Value>,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), fields: Map::new() }
    }

    /// Adds the fields of a JSON object.
    pub fn with(mut self, fields: Value) -> Self {
        self.fields.extend(fields.as_object().cloned().unwrap_or_default());
        self
    }
}

#[derive(Clone, Debug, Default)]
pub struct Status {
    pub sketch: String,
    pub device: String,
    pub generation: u64,
    pub loading: bool,
    pub error: Option<Diagnostic>,
    pub frame: u64,
    pub time: f64,
    pub paused: bool,
    pub speed: f64,
    pub span: Option<[f64; 2]>,
    /// The frames so far, while recording.
    pub recorded: Option<u32>,
    pub frame_seconds: f64,
    /// Seconds on the device for each pass of the last frame.
    pub timings: Vec<(String, f64)>,
    pub view: String,
    pub parameter: f64,
    pub pinned: bool,
    pub params: Vec<(Param, plan::Value)>,
    /// The names of the targets and buffers.
    pub targets: Vec<String>,
    /// The files of the passes' shaders.
    pub shaders: Vec<String>,
    pub learner: Option<LearnerStatus>,
}

#[derive(Clone, Debug)]
pub struct LearnerStatus {
    pub name: String,
    pub network: String,
    pub recipe: &'static str,
    pub backend: &'static str,
    pub batch: u32,
    /// Whether `auto` is still timing kernels.
    pub autotuning: bool,
    pub learning: bool,
    pub converged: bool,
    pub diverged: bool,
    pub step: u64,
    /// How many are up to date, and how many there are.
    pub slices: (usize, usize),
    pub losses: Option<Losses>,
    pub history: Vec<Point>,
    pub teacher_renders: u64,
    pub bytes: u64,
}

impl From<Notice> for Event {
    fn from(notice: Notice) -> Self {
        match notice {
            Notice::Problem(problem) => Self::Problem(problem),
            Notice::Note(text) => Self::Note(text),
        }
    }
}

impl LearnerStatus {
    pub fn state(&self) -> &'static str {
        match (self.learning, self.converged) {
            _ if self.diverged => "diverged",
            (true, _) => "learning",
            (_, true) => "converged",
            _ => "resting",
        }
    }
}

impl Event {
    /// The lines that `--json` prints for it.
    pub fn json(&self) -> Vec<Value> {
        let object = |head: Value, reply: &Reply| {
            Value::Object(Reply::default().with(head).with(reply.fields.clone().into()).fields)
        };
        match self {
            Self::Loaded { generation, seconds } => {
                vec![json!({ "event": "loaded", "generation": generation, "seconds": seconds })]
            }
            Self::Problem(problem) => problem.all().map(problem_json).collect(),
            Self::Note(message) => vec![json!({ "event": "note", "message": message })],
            Self::Reply { line, outcome } => {
                let command = line.split_whitespace().next().unwrap_or_default();
                let head = json!({ "event": "reply", "command": command, "ok": outcome.is_ok() });
                let body = match outcome {
                    Ok(reply) => Reply::default().with(json!({ "text": reply.text })).with(reply.fields.clone().into()),
                    Err(error) => {
                        Reply::default().with(json!({ "message": error.to_string().replacen("error: ", "", 1) }))
                    }
                };
                vec![object(head, &body)]
            }
            Self::Probed(reply) => vec![object(json!({ "event": "probe" }), reply)],
            Self::Done(reply) => vec![object(json!({ "event": "done" }), reply)],
            Self::Status(_) | Self::Files(_) => Vec::new(),
        }
    }

    /// What a person reads; empty for events that are not for the log.
    pub fn text(&self) -> String {
        crate::diagnostic::printable(&match self {
            Self::Loaded { generation, seconds } => {
                format!("loaded, generation {generation}, in {:.0} ms", 1e3 * seconds)
            }
            Self::Problem(problem) | Self::Reply { outcome: Err(problem), .. } => problem.render(),
            Self::Note(text)
            | Self::Probed(Reply { text, .. })
            | Self::Reply { outcome: Ok(Reply { text, .. }), .. }
            | Self::Done(Reply { text, .. }) => text.clone(),
            Self::Status(_) | Self::Files(_) => String::new(),
        })
    }
}

pub fn problem_json(problem: &Diagnostic) -> Value {
    let mut object = json!({ "event": if problem.severity == Severity::Warning { "warning" } else { "error" }, "message": problem.message });
    if let Some(place) = &problem.place {
        object["file"] = shown(&place.file).into();
        if let Some((line, column)) = place.position {
            object["line"] = line.into();
            object["column"] = column.into();
        }
    }
    object
}
