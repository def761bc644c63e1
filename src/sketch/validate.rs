//! Checks a loaded sketch against a frame's inputs and a window, before anything runs on the device.

use super::frame::{buffer_data, iterations};
use super::loaded::Sketch;
use super::lone;
use super::memory::check_memory;
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::{Column, FrameInputs, Learn, Plan, Size, Sizes, Teacher};

/// Runs every callback once, and gives the warnings that their results call for.
pub fn validate(sketch: &Sketch, inputs: &FrameInputs, window: Size) -> Result<Vec<Diagnostic>> {
    let limits = &sketch.target.limits;
    for target in &sketch.plan.targets {
        let [width, height] = target.extent.resolve(window);
        if width.max(height) > limits.image_side {
            let why = format!("`size`: {width}×{height} is past the device's limit of {} a side", limits.image_side);
            return Err(target.site.key("size").error(why));
        }
    }
    check_memory(sketch, window)?;
    let mut sizes = Sizes::new(&sketch.plan, window);
    for (id, buffer) in sketch.plan.buffers.iter().enumerate() {
        buffer_data(sketch, id, inputs, &mut sizes)?;
        if u64::from(sizes.lens[id]) * buffer.element.stride as u64 > limits.storage_bytes.into() {
            return Err(buffer
                .site
                .error(format!("the buffer is past the device's limit of {} bytes", limits.storage_bytes)));
        }
    }
    for (pass, learn) in sketch.plan.learners() {
        check_columns(&sketch.plan, learn, &sizes).map_err(|why| sketch.plan.passes[pass].site.error(why))?;
    }
    let mut warnings: Vec<Diagnostic> = unfilled_warnings(&sketch.plan, inputs).collect();
    for (index, pass) in sketch.passes.iter().enumerate() {
        iterations(sketch, index, inputs, &sizes)?;
        let call = sketch.call(index, inputs, &sizes);
        let arguments = pass.arguments(&call).map_err(lone::blame_shader)?;
        warnings.extend(pass.warning(&call, &arguments));
    }
    Ok(warnings)
}

fn unfilled_warnings(plan: &Plan, inputs: &FrameInputs) -> impl Iterator<Item = Diagnostic> {
    plan.unfilled.iter().filter(|(name, _)| !inputs.params.contains_key(*name)).map(|(name, site)| {
        let is_param = plan.params.iter().any(|param| param.name == *name);
        let cure = if is_param { format!("`set {name} …`") } else { "`push` in a sketch".into() };
        site.warning(format!(
            "nothing sets the uniform `{name}`, so it is zero; give it an initial value, or use {cure}"
        ))
    })
}

/// Every target and buffer of `samples` needs an element for each sample.
fn check_columns(plan: &Plan, learn: &Learn, sizes: &Sizes) -> Result<(), String> {
    let Some(Teacher::Samples { inputs, outputs, mask }) = learn.rows.as_ref().map(|rows| &rows.teacher) else {
        return Ok(());
    };
    let count = |column: &Column| sizes.of(plan, column.resource).into_iter().map(u64::from).product::<u64>();
    let mut columns = inputs.iter().chain(outputs).chain(mask);
    let Some(first) = columns.next() else { return Ok(()) };
    let Some(other) = columns.find(|column| count(column) != count(first)) else { return Ok(()) };
    let [first, other] =
        [first, other].map(|column| format!("`{}` has {}", plan.name_of(column.resource), count(column)));
    Err(format!("`samples` needs an element for each sample in every target and buffer, but {first} and {other}"))
}
