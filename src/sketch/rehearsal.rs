//! Checks a loaded sketch against a moment and a window, before anything runs on the device.

use super::{Sizes, Sketch, lone};
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::{Moment, Size};

impl Sketch {
    /// Runs every callback once, and gives the warnings that their results call for.
    pub fn rehearse(&self, moment: &Moment, window: Size) -> Result<Vec<Diagnostic>> {
        let (mut sizes, mut warnings) = (Sizes::new(&self.plan, window), Vec::new());
        for (id, target) in self.plan.targets.iter().enumerate() {
            let ([width, height], most) = (sizes.of_target(&self.plan, id), self.limits.image_side);
            if width.max(height) > most {
                return Err(target
                    .site
                    .key("size")
                    .error(format!("`size`: {width}×{height} is past the device's limit of {most} a side")));
            }
        }
        self.check_memory(window)?;
        for id in 0..self.plan.buffers.len() {
            self.buffer_data(id, moment, &mut sizes)?;
            let (buffer, most) = (&self.plan.buffers[id], self.limits.storage_bytes);
            if u64::from(sizes.lens[id]) * buffer.element.stride as u64 > most.into() {
                return Err(buffer.site.error(format!("the buffer is past the device's limit of {most} bytes")));
            }
        }
        for index in 0..self.passes.len() {
            self.iterations(index, moment, &sizes)?;
            let inputs = self.pass_inputs(index, moment, &sizes).map_err(lone::blame_shader)?;
            warnings.extend(self.grid_warning(index, &inputs, &sizes));
        }
        Ok(warnings)
    }
}
