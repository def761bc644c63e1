//! Finds the elements that a launch leaves unwritten, by running it on copies.

use super::frames::Engine;
use super::renderer::{Renderer, build_pass};
use super::request::FrameRequest;
use crate::diagnostic::{Diagnostic, Result};
use crate::gpu::Commands;
use crate::graph::PassArguments;
use crate::passes::{Evidence, Invocation, Output, Recorder, Variant};
use crate::plan::launch::{self, Triple};
use crate::plan::{FrameInputs, Resource, Size};
use crate::resources::{Object, Store};

/// The part of one output that one pass does not write.
#[derive(Clone, Debug)]
pub struct Gap {
    pub diagnostic: Diagnostic,
    pub fields: serde_json::Value,
}

/// What one run wrote of an output.
#[derive(Clone, Copy)]
struct Tally {
    unwritten: u64,
    /// The bounds of the unwritten elements.
    least: [u32; 2],
    most: [u32; 2],
    /// How far the written ones reach.
    reached: Triple,
}

/// One output of one pass, with a recorder that shows its stores.
struct Marker<'a> {
    pass: usize,
    arguments: &'a PassArguments,
    block: Triple,
    output: Resource,
    evidence: Evidence,
    size: Size,
    recorder: Recorder,
}

pub fn find_gaps(engine: &mut Engine, inputs: &FrameInputs) -> Result<Vec<Gap>> {
    let sketch = engine.sketch().clone();
    let inputs = &FrameInputs { calls_originals: true, ..inputs.clone() };
    let mut gaps = Vec::new();
    for (pass, loaded) in sketch.passes.iter().enumerate() {
        let Some(coverage) = loaded.coverage() else { continue };
        engine.run(FrameRequest::still(inputs, &sketch.flow.passes[pass].reads))?;
        let arguments = loaded.arguments(&sketch.call(pass, inputs, &engine.renderer.builder.sizes))?;
        for Output { binding, resource: output, evidence } in coverage.outputs {
            let recorder = build_pass(&engine.context, &sketch, pass, Variant::Shadowed(binding))?;
            let marker = Marker {
                pass,
                arguments: &arguments,
                block: coverage.block,
                output,
                evidence,
                size: engine.size_of(output),
                recorder,
            };
            gaps.extend(engine.with_commands(|engine, commands| marker.gap(commands, &engine.renderer))?);
        }
    }
    Ok(gaps)
}

impl Marker<'_> {
    fn elements(&self) -> u64 {
        u64::from(self.size[0]) * u64::from(self.size[1])
    }

    fn gap(&self, commands: &mut Commands, renderer: &Renderer) -> Result<Option<Gap>> {
        let grid = self.arguments.counts;
        let tally = self.tally(commands, renderer, grid)?;
        let Tally { unwritten, least, most, .. } = tally;
        if unwritten == 0 {
            return Ok(None);
        }
        let covering = self.covering_grid(commands, renderer, &tally)?;
        let pass = &renderer.sketch.plan.passes[self.pass];
        let output = renderer.sketch.plan.name_of(self.output);
        let bounds = match self.output {
            Resource::Buffer(_) => format!("from index {} to {}", least[0], most[0]),
            _ => format!("from ({}, {}) to ({}, {})", least[0], least[1], most[0], most[1]),
        };
        let advice = match covering {
            Some(covering) => {
                format!("its grid is {}, and {} would cover it", launch::show(grid), launch::show(covering))
            }
            None => "a larger grid does not help, so look at the shader's indexing, or say `partial: true`".into(),
        };
        let how = if self.evidence == Evidence::Changes { "unchanged" } else { "unwritten" };
        let total = self.elements();
        let message = format!(
            "`{}` leaves {unwritten} of the {total} elements of `{output}` {how}, {bounds}; {advice}",
            pass.name
        );
        let fields = serde_json::json!({
            "pass": pass.name,
            "output": output,
            "count": unwritten,
            "bounds": [least, most],
            "grid": covering,
        });
        Ok(Some(Gap { diagnostic: pass.site.key("grid").error(message), fields }))
    }

    /// Threads may map to elements in any way, so each likely grid is tried before it is suggested, the smallest first.
    fn covering_grid(&self, commands: &mut Commands, renderer: &Renderer, tally: &Tally) -> Result<Option<Triple>> {
        let grid = self.arguments.counts;
        let domain = [self.size[0], self.size[1], 1];
        let written = self.elements() - tally.unwritten;
        let longer = |axis: usize| {
            let mut longer = grid;
            longer[axis] =
                u32::try_from((u64::from(grid[axis]) * self.elements()).div_ceil(written)).unwrap_or(u32::MAX);
            longer
        };
        let mut likely = Vec::new();
        if written > 0 {
            likely.extend([launch::covering_grid(grid, domain, tally.reached), longer(0), longer(1)]);
        }
        likely.push(launch::groups_over(domain, self.block));
        likely.retain(|&other| {
            other != grid && launch::check_grid("grid", other, &renderer.sketch.target.limits).is_ok()
        });
        likely.sort_by_key(|other| other.iter().map(|&side| u128::from(side)).product::<u128>());
        for other in likely {
            if self.tally(commands, renderer, other)?.unwritten == 0 {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }

    fn tally(&self, commands: &mut Commands, renderer: &Renderer, grid: Triple) -> Result<Tally> {
        let written = match self.evidence {
            Evidence::Marks => self.marked(commands, renderer, grid)?,
            Evidence::Changes => self.changed(commands, renderer, grid, None)?,
            Evidence::Fills => {
                let zeros = self.changed(commands, renderer, grid, Some(false))?;
                let ones = self.changed(commands, renderer, grid, Some(true))?;
                zeros.into_iter().zip(ones).map(|(one, other)| one || other).collect()
            }
        };
        let mut tally = Tally { unwritten: 0, least: [u32::MAX; 2], most: [0; 2], reached: [0, 0, 1] };
        for (is_written, index) in written.into_iter().zip(0_u32..) {
            let place = [index % self.size[0], index / self.size[0]];
            if is_written {
                tally.reached = [tally.reached[0].max(place[0] + 1), tally.reached[1].max(place[1] + 1), 1];
            } else {
                tally.unwritten += 1;
                tally.least = [0, 1].map(|axis| tally.least[axis].min(place[axis]));
                tally.most = [0, 1].map(|axis| tally.most[axis].max(place[axis]));
            }
        }
        Ok(tally)
    }

    /// For each element, whether a run with `grid` marks it in the shadow.
    fn marked(&self, commands: &mut Commands, renderer: &Renderer, grid: Triple) -> Result<Vec<bool>> {
        let store = self.copies(commands, renderer)?;
        let shadow = store.object(self.output)?.blank_like(commands.gpu())?;
        fill(commands, &shadow, true)?;
        self.run(commands, renderer, &store, grid, Some(&shadow))?;
        let marks = self.read(commands, &shadow)?;
        // A store to any part of a buffer's element counts, and a texel is stored whole.
        let is_written = |element: &[u8]| match self.output {
            Resource::Buffer(_) => element.contains(&0),
            _ => element.iter().all(|&byte| byte == 0),
        };
        Ok(self.split(&marks).map(is_written).collect())
    }

    /// For each element, whether a run with `grid` changes it from ones, from zeros, or with `None` from what it holds.
    fn changed(
        &self,
        commands: &mut Commands,
        renderer: &Renderer,
        grid: Triple,
        ones: Option<bool>,
    ) -> Result<Vec<bool>> {
        let store = self.copies(commands, renderer)?;
        let output = store.object(self.output)?;
        ones.map_or(Ok(()), |ones| fill(commands, output, ones))?;
        let before = self.read(commands, output)?;
        self.run(commands, renderer, &store, grid, None)?;
        let after = self.read(commands, output)?;
        Ok(self.split(&before).zip(self.split(&after)).map(|(before, after)| before != after).collect())
    }

    /// The live resources, with a copy of each that the pass writes.
    fn copies(&self, commands: &mut Commands, renderer: &Renderer) -> Result<Store> {
        let mut store = renderer.store.clone();
        for &output in &renderer.sketch.flow.passes[self.pass].writes {
            store.detach(commands, output)?;
        }
        Ok(store)
    }

    fn run(
        &self,
        commands: &mut Commands,
        renderer: &Renderer,
        store: &Store,
        grid: Triple,
        shadow: Option<&Object>,
    ) -> Result<()> {
        let pass = &renderer.sketch.plan.passes[self.pass];
        let arguments = &PassArguments { counts: grid, ..self.arguments.clone() };
        let invocation = Invocation { pass, arguments, store, fit: None, first_drawn: &[], shadow };
        (self.recorder)(commands, &invocation).map_err(|error| error.or_at(&pass.site))
    }

    fn read(&self, commands: &mut Commands, object: &Object) -> Result<Vec<u8>> {
        let copy = match object {
            Object::Buffer(buffer) => commands.read_buffer(buffer, 0..buffer.bytes)?,
            image => commands.read_image(image.image()?, [0, 0], self.size)?,
        };
        commands.flush()?;
        Ok(copy.read())
    }

    fn split<'b>(&self, bytes: &'b [u8]) -> std::slice::Chunks<'b, u8> {
        bytes.chunks(bytes.len() / self.elements() as usize)
    }
}

fn fill(commands: &mut Commands, object: &Object, ones: bool) -> Result<()> {
    match object {
        Object::Buffer(buffer) => commands.fill_buffer(buffer, 0..buffer.bytes, if ones { u32::MAX } else { 0 }),
        image => commands.clear_image(image.image()?, ones.into()),
    }
    Ok(())
}
