//! Runs the callbacks for a moment, and foresees what its passes would give.

use std::collections::BTreeSet;

use super::{Asker, Outlook, Renderer, Work};
use crate::diagnostic::Result;
use crate::engine::schedule::{Mode, Node, forecast};
use crate::plan::{Moment, Resource, Size, fingerprint};
use crate::sketch::Loaded;

impl Renderer {
    /// Falls back on the last good result where that is allowed.
    fn tolerate(&mut self, key: Asker, work: Result<Work>, mode: Mode) -> Result<Work> {
        match (work, &mut self.mishaps, self.last_good.get(&key)) {
            (Ok(work), ..) if mode == Mode::Replay => Ok(work),
            (Ok(work), ..) => {
                self.last_good.insert(key, work.clone());
                Ok(work)
            }
            (Err(error), Some(mishaps), Some(good)) => {
                mishaps.extend(self.reported.insert(key).then_some(error));
                Ok(good.clone())
            }
            (Err(error), ..) => Err(error),
        }
    }

    /// A learner's `iterations_per_frame`, if it has one.
    pub fn iterations(&mut self, pass: usize, moment: &Moment) -> Result<Option<u32>> {
        match (self.sketch.iterations(pass, moment, &self.sizes), &mut self.mishaps) {
            (Ok(count), _) => Ok(*self.last_iterations.entry(pass).insert_entry(count).get()),
            (Err(error), Some(mishaps)) => {
                mishaps.extend(self.reported.insert(Asker::Pass(pass)).then_some(error));
                Ok(self.last_iterations.get(&pass).copied().flatten())
            }
            (Err(error), None) => Err(error),
        }
    }

    /// `preview` is the size at which a network's picture is shown, where nothing else needs it.
    pub(super) fn outlook(
        &mut self,
        moment: &Moment,
        mode: Mode,
        passes: &BTreeSet<usize>,
        preview: Option<Size>,
    ) -> Result<Outlook> {
        let (sketch, mut sizes) = (self.sketch.clone(), self.sizes.clone());
        let (mut nodes, mut work) = (Vec::new(), Vec::new());
        for id in 0..sketch.plan.buffers.len() {
            let Some(data) = sketch.buffer_data(id, moment, &mut sizes).transpose() else { continue };
            work.push(self.tolerate(
                Asker::Buffer(id),
                data.map(|bytes| Work::Upload(Resource::Buffer(id), bytes.into())),
                mode,
            )?);
        }
        let signals =
            sketch.plan.images.iter().enumerate().filter_map(|(id, image)| Some((id, image.signal.as_ref()?)));
        work.extend(signals.map(|(id, signal)| Work::Upload(Resource::Image(id), signal.bytes_at(moment).into())));
        for upload in &work {
            if let Work::Upload(resource, bytes) = upload {
                nodes.push(Node {
                    reads: Vec::new(),
                    writes: vec![*resource],
                    signature: fingerprint(bytes),
                    once: true,
                });
            }
        }
        for &index in passes {
            let usage = &sketch.flow.passes[index];
            let inputs = sketch.pass_inputs(index, moment, &sizes).map(|inputs| Work::Pass(index, inputs, [0, 0]));
            let Work::Pass(_, inputs, _) = self.tolerate(Asker::Pass(index), inputs, mode)? else { continue };
            let shapes: Vec<Size> =
                usage.writes.iter().chain(&usage.reads).map(|&resource| sizes.of(&sketch.plan, resource)).collect();
            let (code, extent) = match (&sketch.passes[index], preview) {
                (Loaded::Program(program), _) => (program.fingerprint, [0, 0]),
                (_, Some(preview))
                    if !sketch.flow.is_read(usage.writes[0]) && !sketch.flow.persistent.contains(&usage.writes[0]) =>
                {
                    (0, [0, 1].map(|axis| preview[axis].clamp(1, shapes[0][axis])))
                }
                _ => (0, shapes[0]),
            };
            let (signature, once) =
                (fingerprint((code, &inputs, shapes, extent)), sketch.plan.passes[index].inputs.once);
            nodes.push(Node { reads: usage.reads.clone(), writes: usage.writes.clone(), signature, once });
            work.push(Work::Pass(index, inputs, extent));
        }
        if mode != Mode::Replay {
            self.sizes = sizes;
        }
        Ok(Outlook { forecast: forecast(&nodes, &self.store, &sketch.flow.carried, mode), nodes, work })
    }
}
