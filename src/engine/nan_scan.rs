//! Looks for NaN and infinity in what passes write, now and then, until it has said once which pass has them first.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::gpu::{Binding, Buffer, Commands, Descriptor, Pipeline, Span, Timings};
use crate::kernel::shader;
use crate::plan::interface::Scalar;
use crate::plan::{Resource, Sampling};
use crate::resources::{Object, Store};
use crate::sketch::Sketch;

/// After a scan it rests this many times as long as that took, so a GPU scans nearly every frame and a processor seldom.
const REST: f64 = 200.0;
const LONGEST_REST: Duration = Duration::from_secs(3);
const MOST_ENTRIES: usize = 128;
const ENTRY_WORDS: usize = 3;
/// The largest buffer then has fewer rows than any device has groups.
const BUFFER_ROW: u32 = 8192;

/// One resource, at one point of a frame.
struct Entry {
    resource: Resource,
    /// The passes that may have written what it holds, in order.
    writers: Vec<usize>,
}

/// The results of some scans, on their way to the host.
pub struct Round {
    entries: Vec<Entry>,
    copy: Arc<Buffer>,
    host_time: Duration,
}

pub struct NanScan {
    of_image: Arc<Pipeline>,
    /// `None` where the sketch writes no buffer of floats.
    of_buffer: Option<Arc<Pipeline>>,
    results: Arc<Buffer>,
    /// Those that have been recorded and not yet submitted.
    entries: Vec<Entry>,
    host_time: Duration,
    /// The content that each resource had when it was last scanned.
    scanned: BTreeMap<Resource, u64>,
    /// `None` while a round is on the device.
    next: Option<Instant>,
    has_told: bool,
    pub is_on: bool,
}

/// Whether it holds floats that the user's own passes write.
fn is_worth_scanning(sketch: &Sketch, resource: Resource) -> bool {
    let plan = &sketch.plan;
    let has_floats = match resource {
        Resource::Target(id) => {
            matches!(plan.targets[id].format.scalar(), Scalar::F16 | Scalar::F32) && plan.targets[id].network.is_none()
        }
        Resource::Buffer(id) => plan.buffers[id].element.typed && plan.buffers[id].element.scalar == Scalar::F32,
        _ => false,
    };
    has_floats && !plan.internal.contains(&resource) && sketch.flow.writers(resource).next().is_some()
}

impl NanScan {
    pub fn new(context: &Context, sketch: &Sketch) -> Result<Self> {
        let pipeline = |start: &str, source: Descriptor| {
            context.kernels.pipeline(
                "scan.comp",
                &[start, shader!("scan.comp")].concat(),
                &[Descriptor::Storage, source],
                12,
            )
        };
        let has_buffers = (0..sketch.plan.buffers.len()).any(|id| is_worth_scanning(sketch, Resource::Buffer(id)));
        Ok(Self {
            of_image: pipeline("", Descriptor::Sampled)?,
            of_buffer: has_buffers.then(|| pipeline("#define OF_BUFFER\n", Descriptor::Storage)).transpose()?,
            results: context.gpu().buffer((4 * ENTRY_WORDS * MOST_ENTRIES) as u64)?,
            entries: Vec::new(),
            host_time: Duration::ZERO,
            scanned: BTreeMap::new(),
            // A load's first frame is waited for, so it is scanned only where feedback could hide the cause later.
            next: Some(Instant::now()).filter(|_| !sketch.flow.persistent.is_empty()),
            has_told: false,
            is_on: true,
        })
    }

    /// It scans the next frame.
    pub fn resume(&mut self) {
        self.next = Some(Instant::now());
    }

    /// It also speaks again.
    pub fn start_over(&mut self) {
        self.has_told = false;
        self.resume();
    }

    pub fn is_looking(&self) -> bool {
        self.is_on && !self.has_told
    }

    pub fn is_due(&self) -> bool {
        self.is_looking() && self.next.is_some_and(|next| next <= Instant::now())
    }

    /// The resources that have changed since they were last scanned.
    pub fn unseen(&self, sketch: &Sketch, store: &Store) -> Vec<Resource> {
        let is_new = |resource: Resource| {
            store.states.content(resource) != self.scanned.get(&resource).copied().unwrap_or_default()
        };
        store.resources().filter(|&resource| is_new(resource) && is_worth_scanning(sketch, resource)).collect()
    }

    /// `writer` is the pass that has just written it, if one has.
    pub fn scan(
        &mut self,
        commands: &mut Commands,
        sketch: &Sketch,
        store: &Store,
        resource: Resource,
        writer: Option<usize>,
    ) -> Result<()> {
        if !is_worth_scanning(sketch, resource) || self.entries.len() == MOST_ENTRIES {
            return Ok(());
        }
        let began = Instant::now();
        let (pipeline, source, width, len) = match (store.object(resource)?, &self.of_buffer) {
            (Object::Image(image), _) => {
                (&self.of_image, Binding::Image(image, Sampling::EXACT), image.size[0], image.size[0] * image.size[1])
            }
            (Object::Buffer(buffer), Some(pipeline)) => {
                (pipeline, Binding::Buffer(buffer), BUFFER_ROW, (buffer.bytes / 4) as u32)
            }
            _ => return Ok(()),
        };
        let bindings = commands.bind(pipeline, &[Binding::Buffer(&self.results), source])?;
        let push = [self.entries.len() as u32, width, len];
        commands.timed(Span::Scan, |commands| {
            commands.dispatch(&bindings, bytemuck::bytes_of(&push), [len.div_ceil(width), 1, 1])
        });
        let writers = writer.map_or_else(|| sketch.flow.writers(resource).collect(), |writer| vec![writer]);
        self.entries.push(Entry { resource, writers });
        self.scanned.insert(resource, store.states.content(resource));
        self.host_time += began.elapsed();
        Ok(())
    }

    /// Records a read of the results so far, and clears them.
    pub fn collect(&mut self, commands: &mut Commands) -> Result<Option<Round>> {
        if self.entries.is_empty() {
            return Ok(None);
        }
        let began = Instant::now();
        let copy = commands.read_buffer(&self.results, 0..self.results.bytes)?;
        commands.fill_buffer(&self.results, 0..self.results.bytes, 0);
        self.next = None;
        let host_time = std::mem::take(&mut self.host_time) + began.elapsed();
        Ok(Some(Round { entries: std::mem::take(&mut self.entries), copy, host_time }))
    }

    /// Takes in what `collect` gave, once its commands are done.
    pub fn check(&mut self, sketch: &Sketch, store: &Store, round: Round, timings: &Timings) -> Option<Diagnostic> {
        let taken = round.host_time + Duration::from_secs_f64(timings.total(|span| span == Span::Scan).clamp(0.0, 1.0));
        self.next = Some(Instant::now() + taken.mul_f64(REST).min(LONGEST_REST));
        let counts: Vec<[u32; ENTRY_WORDS]> = round.copy.read();
        let spoilt = round.entries.iter().zip(counts).filter(|(_, counts)| *counts != [0; ENTRY_WORDS]);
        let (entry, counts) = spoilt.min_by_key(|(entry, _)| entry.writers[0]).filter(|_| !self.has_told)?;
        self.has_told = true;
        Some(describe(sketch, store, entry, counts))
    }
}

fn describe(
    sketch: &Sketch,
    store: &Store,
    Entry { resource, writers }: &Entry,
    [nans, infinities, first_inverted]: [u32; 3],
) -> Diagnostic {
    let plan = &sketch.plan;
    let first = !first_inverted;
    let (unit, place) = match (*resource, store.object(*resource).and_then(Object::image)) {
        (Resource::Buffer(id), _) => {
            ("numbers", format!("element {}", first as usize * 4 / plan.buffers[id].element.stride))
        }
        (_, image) => {
            let width = image.map_or(1, |image| image.size[0]);
            ("pixels", format!("({}, {})", first % width, first / width))
        }
    };
    let what = match (nans, infinities) {
        (_, 0) => "NaN",
        (0, _) => "infinity",
        _ => "NaN and infinity",
    };
    let names: Vec<String> = writers.iter().map(|&writer| format!("`{}`", plan.passes[writer].name)).collect();
    let mut message = format!(
        "{} is the first pass to write {what}: {} {unit} of `{}`, from {place}",
        names.join(" or "),
        nans + infinities,
        plan.name_of(*resource)
    );
    let is_of_a_later_pass = |read: &Resource| {
        let written = if let Resource::Previous(id) = *read { Resource::Target(id) } else { *read };
        sketch.flow.persistent.contains(&written) && sketch.flow.writers(written).any(|writer| writer > writers[0])
    };
    if sketch.flow.passes[writers[0]].reads.iter().any(is_of_a_later_pass) {
        message += "; it also reads what a later pass wrote a frame ago";
    }
    if infinities > 0 && plan.format_of(*resource).is_some_and(|format| format.scalar() == Scalar::F16) {
        message += "; a 16-bit float ends at 65504";
    }
    sketch.blame(writers[0], Diagnostic::warning(message))
}
