//! Brings what shaders print with `debugPrintfEXT` to the log.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::request::Notice;
use crate::diagnostic::Result;
use crate::gpu::{Buffer, Commands};
use crate::plan::{Resource, printout};
use crate::resources::Store;
use crate::sketch::Sketch;

/// While a sketch plays, a pass that prints in every frame is shown this often.
const INTERVAL: Duration = Duration::from_secs(1);

/// What one run of a pass has printed, on its way to the host.
pub struct Printout {
    pass: usize,
    copy: Arc<Buffer>,
    /// Whether the user has asked for it, so that it is shown even if nothing has changed.
    is_probed: bool,
    may_wait: bool,
}

#[derive(Default)]
pub struct Printouts {
    /// Those that have been recorded and not yet submitted.
    pub recorded: Vec<Printout>,
    /// Whether frames follow each other faster than anyone reads.
    pub is_playing: bool,
    /// For each pass that printed in its last run, what was shown last, and when.
    shown: BTreeMap<usize, (Vec<String>, Instant)>,
}

pub fn prints(sketch: &Sketch, pass: usize) -> bool {
    sketch.passes[pass].code().is_some_and(|code| !code.messages.is_empty())
}

impl Printouts {
    /// Opens the buffer for the pass that `record` runs. At any other time, such as for a learner's samples, nothing prints.
    pub fn capture(
        &mut self,
        commands: &mut Commands,
        store: &Store,
        pass: usize,
        pixel: Option<[u32; 2]>,
        record: impl FnOnce(&mut Commands) -> Result<()>,
    ) -> Result<()> {
        let buffer = store.object(Resource::Printout)?.buffer()?;
        let [x, y] = pixel.unwrap_or_default();
        commands.write_buffer(buffer, 0, bytemuck::bytes_of(&[0, 1, x, y]))?;
        let recorded = record(commands);
        let copy = commands.read_buffer(buffer, 0..buffer.bytes)?;
        commands.fill_buffer(buffer, 0..buffer.bytes, 0);
        self.recorded.push(Printout { pass, copy, is_probed: pixel.is_some(), may_wait: self.is_playing });
        recorded
    }

    /// Takes in a printout whose commands are done.
    pub fn read(&mut self, sketch: &Sketch, Printout { pass, copy, is_probed, may_wait }: Printout) -> Option<Notice> {
        let lines = printout::read(&copy.read::<u32>(), &sketch.passes[pass].code()?.messages);
        if lines.is_empty() {
            self.shown.remove(&pass);
            return None;
        }
        let is_old = |(last, when): &(Vec<String>, Instant)| *last == lines || may_wait && when.elapsed() < INTERVAL;
        if !is_probed && self.shown.get(&pass).is_some_and(is_old) {
            return None;
        }
        let name = &sketch.plan.passes[pass].name;
        let text = lines.iter().map(|line| format!("{name} {line}")).collect::<Vec<_>>().join("\n");
        self.shown.insert(pass, (lines, Instant::now()));
        Some(Notice::Note(text))
    }
}
