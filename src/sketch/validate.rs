//! Checks a loaded sketch against a frame's inputs and a window, before anything runs on the device.

use super::frame::{buffer_data, iterations};
use super::loaded::Sketch;
use super::lone;
use super::memory::check_memory;
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::{FrameInputs, Size, Sizes};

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
    let mut warnings = Vec::new();
    for (index, pass) in sketch.passes.iter().enumerate() {
        iterations(sketch, index, inputs, &sizes)?;
        let call = sketch.call(index, inputs, &sizes);
        let arguments = pass.arguments(&call).map_err(lone::blame_shader)?;
        warnings.extend(pass.warning(&call, &arguments));
    }
    Ok(warnings)
}
