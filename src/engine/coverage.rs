//! Finds the elements that a launch leaves unwritten, by running it on copies.

use super::{Engine, Order};
use crate::diagnostic::{Diagnostic, Result};
use crate::gpu::Commands;
use crate::plan::launch::{self, Triple};
use crate::plan::{Moment, Resource, Size};
use crate::render::{DevicePass, Object, Run};
use crate::sketch::{Loaded, PassInputs, Program};

/// The part of one output that one pass does not write.
#[derive(Clone, Debug)]
pub struct Gap {
    pub diagnostic: Diagnostic,
    pub fields: serde_json::Value,
}

/// Of the elements of an output: how many are unwritten, their bounds, and how far the written ones reach.
#[derive(Clone, Copy)]
struct Tally {
    unwritten: u64,
    least: [u32; 2],
    most: [u32; 2],
    reached: Triple,
}

/// One output of one pass, with the pipeline that marks it.
struct Probe<'a> {
    index: usize,
    program: &'a Program,
    output: Resource,
    size: Size,
    marking: DevicePass,
}

impl Engine {
    pub fn coverage(&mut self, moment: &Moment) -> Result<Vec<Gap>> {
        let (sketch, mut gaps) = (self.sketch().clone(), Vec::new());
        for (index, (pass, loaded)) in sketch.plan.passes.iter().zip(&sketch.passes).enumerate() {
            let (Loaded::Program(program), Some(_), false) = (loaded, pass.geometry(), pass.is_partial()) else {
                continue;
            };
            self.run(Order::still(moment, &sketch.flow.passes[index].reads))?;
            let inputs = sketch.pass_inputs(index, moment, &self.renderer.sizes)?;
            for (binding, output) in program.outputs() {
                let marking = DevicePass::with_shadow(self.context.gpu(), &sketch, pass, program, binding)?;
                let probe = Probe { index, program, output, size: self.size_of(output), marking };
                gaps.extend(self.with_commands(|engine, commands| engine.gap(commands, &probe, &inputs))?);
            }
        }
        Ok(gaps)
    }

    fn gap(&self, commands: &mut Commands, probe: &Probe, inputs: &PassInputs) -> Result<Option<Gap>> {
        let Tally { unwritten, least, most, reached } = self.tally(commands, probe, inputs)?;
        if unwritten == 0 {
            return Ok(None);
        }
        let (grid, domain) = (inputs.counts, [probe.size[0], probe.size[1], 1]);
        let total = u64::from(domain[0]) * u64::from(domain[1]);
        // Threads may map to elements in any way, so each likely grid is tried before it is suggested.
        let longer = |axis: usize| {
            let mut longer = grid;
            longer[axis] =
                u32::try_from((u64::from(grid[axis]) * total).div_ceil((total - unwritten).max(1))).unwrap_or(u32::MAX);
            longer
        };
        let likely = [
            launch::covering_grid(grid, domain, reached),
            longer(0),
            longer(1),
            launch::groups_over(domain, probe.program.block),
        ];
        let mut likely: Vec<Triple> =
            likely.into_iter().filter(|&other| other != grid && unwritten < total || other == likely[3]).collect();
        likely.retain(|&other| launch::check_grid("grid", other, &self.sketch().limits).is_ok());
        likely.sort_by_key(|other| other.iter().map(|&side| u128::from(side)).product::<u128>());
        let mut covering = None;
        for other in likely {
            let mut inputs = inputs.clone();
            inputs.counts = other;
            if covering.is_none() && self.tally(commands, probe, &inputs)?.unwritten == 0 {
                covering = Some(other);
            }
        }
        let (pass, output) = (&self.sketch().plan.passes[probe.index], self.sketch().plan.name_of(probe.output));
        let bounds = match probe.output {
            Resource::Buffer(_) => format!("from index {} to {}", least[0], most[0]),
            _ => format!("from ({}, {}) to ({}, {})", least[0], least[1], most[0], most[1]),
        };
        let advice = match covering {
            Some(covering) => {
                format!("its grid is {}, and {} would cover it", launch::show(grid), launch::show(covering))
            }
            None => "a larger grid does not help, so look at the shader's indexing, or say `partial: true`".into(),
        };
        let message = format!(
            "`{}` leaves {unwritten} of the {total} elements of `{output}` unwritten, {bounds}; {advice}",
            pass.name
        );
        let fields = serde_json::json!({ "pass": pass.name, "output": output, "count": unwritten, "bounds": [least, most], "grid": covering });
        Ok(Some(Gap { diagnostic: pass.site.key("grid").error(message), fields }))
    }

    fn tally(&self, commands: &mut Commands, probe: &Probe, inputs: &PassInputs) -> Result<Tally> {
        let mut store = self.renderer.store.clone();
        for (_, output) in probe.program.outputs() {
            let held = store.get_mut(output)?;
            held.object = held.object.duplicate(commands)?;
        }
        let shadow = store.get(probe.output)?.object.blank_like(commands.gpu())?;
        match &shadow {
            Object::Buffer(buffer) => commands.fill_buffer(buffer, 0..buffer.bytes, u32::MAX),
            image => commands.clear_image(image.image()?, 1.0),
        }
        let pass = &self.sketch().plan.passes[probe.index];
        probe.marking.record(
            commands,
            &Run { pass, program: probe.program, inputs, store: &store, first_draw: false, shadow: Some(&shadow) },
        )?;
        let marks = match &shadow {
            Object::Buffer(buffer) => commands.read_buffer(buffer, 0..buffer.bytes)?,
            image => commands.read_image(image.image()?, [0, 0], probe.size)?,
        };
        let marks: Vec<u8> = commands.flush().map(|_| marks.read())?;
        // A store to any part of a buffer's element counts, and a texel is stored whole.
        let is_written = |element: &[u8]| {
            if let Object::Buffer(_) = shadow { element.contains(&0) } else { element.iter().all(|&byte| byte == 0) }
        };
        let ([width, height], mut tally) =
            (probe.size, Tally { unwritten: 0, least: [u32::MAX; 2], most: [0; 2], reached: [0, 0, 1] });
        for (element, index) in marks.chunks(marks.len() / (width as usize * height as usize)).zip(0_u32..) {
            let (at, written) = ([index % width, index / width], is_written(element));
            tally.unwritten += u64::from(!written);
            for (axis, &at) in at.iter().enumerate() {
                if written {
                    tally.reached[axis] = tally.reached[axis].max(at + 1);
                } else {
                    (tally.least[axis], tally.most[axis]) = (tally.least[axis].min(at), tally.most[axis].max(at));
                }
            }
        }
        Ok(tally)
    }
}
