//! Ways to look inside a running sketch: a watched value, what a pixel prints, and the search for NaN.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;

use super::frames::Engine;
use super::nan_scan::NanScan;
use super::printouts::prints;
use super::renderer::build_pass;
use super::request::FrameRequest;
use super::watch::{self, DeviceWatch};
use crate::diagnostic::Result;
use crate::passes::{Invocation, Variant};
use crate::plan::{FrameInputs, Resource, Size};
use crate::sketch::{Watch, WatchPoint};

/// Starts to watch `point`, and runs a frame of it. If it does not compile, an earlier watch stays.
pub fn watch(engine: &mut Engine, point: WatchPoint, viewed: &[Resource], inputs: &FrameInputs) -> Result<()> {
    let compiled = Watch::compile(engine.sketch(), &engine.context.kernels.compiler, point, viewed)?;
    let built = DeviceWatch::new(&engine.context, compiled)?;
    unwatch(engine);
    engine.renderer.watch = Some(built);
    engine.run(FrameRequest::still(inputs, &[Resource::Watch])).inspect_err(|_| unwatch(engine))
}

pub fn unwatch(engine: &mut Engine) {
    engine.renderer.watch = None;
    watch::RESOURCES.into_iter().for_each(|resource| engine.renderer.store.remove(resource));
}

pub fn watched(engine: &Engine) -> Option<&Watch> {
    engine.renderer.watch.as_ref().map(|on| &on.watch)
}

/// Runs each draw that prints once more, on copies, for the place that `pixel` has in a picture of `size`.
pub fn print_pixel(engine: &mut Engine, inputs: &FrameInputs, pixel: [u32; 2], size: Size) -> Result<()> {
    let sketch = engine.sketch().clone();
    let is_printing = |&pass: &usize| {
        let is_shown =
            sketch.flow.passes[pass].attachments.iter().any(|(target, _)| !sketch.plan.internal.contains(target));
        is_shown && prints(&sketch, pass)
    };
    let printing: Vec<usize> = (0..sketch.passes.len()).filter(is_printing).collect();
    if printing.is_empty() {
        return Ok(());
    }
    for &index in &printing {
        if let Entry::Vacant(slot) = engine.renderer.printing_recorders.entry(index) {
            slot.insert(build_pass(&engine.context, &sketch, index, Variant::Printing)?);
        }
    }
    let wanted: Vec<Resource> = printing.iter().map(|&pass| sketch.flow.passes[pass].writes[0]).collect();
    engine.run(FrameRequest::still(inputs, &wanted))?;
    engine.with_commands(|engine, commands| {
        let renderer = &mut engine.renderer;
        for (&index, &target) in printing.iter().zip(&wanted) {
            let own = renderer.size_of(target);
            let scaled = [0, 1]
                .map(|axis| ((f64::from(pixel[axis]) + 0.5) * f64::from(own[axis]) / f64::from(size[axis])) as u32);
            let Some(arguments) = renderer.builder.last_arguments(index) else { continue };
            // The copy keeps the finished depth, so what is hidden there stays hidden.
            let store = &renderer.store.with_copies(commands, sketch.flow.passes[index].writes.iter().copied())?;
            let invocation = Invocation {
                pass: &sketch.plan.passes[index],
                arguments,
                store,
                fit: None,
                first_drawn: &[],
                shadow: None,
            };
            let record = |commands: &mut _| renderer.printing_recorders[&index](commands, &invocation);
            renderer.printouts.capture(commands, store, index, Some(scaled), record)?;
        }
        Ok(())
    })
}

pub fn set_nan_scan(engine: &mut Engine, is_on: bool) {
    engine.renderer.nan_scan.iter_mut().for_each(|scan| scan.is_on = is_on);
}

/// Looks for NaN in all that has not been scanned yet, and waits for the answer.
pub fn scan_for_nan(engine: &mut Engine) -> Result<()> {
    if engine.renderer.nan_scan.is_none() {
        engine.renderer.nan_scan = Some(NanScan::new(&engine.context, engine.sketch())?);
    }
    let renderer = &engine.renderer;
    let is_behind = |scan: &NanScan| scan.is_looking() && !scan.unseen(&renderer.sketch, &renderer.store).is_empty();
    if !renderer.nan_scan.as_ref().is_some_and(is_behind) {
        return Ok(());
    }
    engine.drain()?;
    engine.with_commands(|engine, commands| engine.renderer.scan_unseen(commands, &BTreeSet::new()))
}
