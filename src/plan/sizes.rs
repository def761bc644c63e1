//! The sizes that a plan leaves open until it runs.

use super::{Plan, Resource, Size};

#[derive(Clone, Debug)]
pub struct Sizes {
    pub window: Size,
    /// The length of each buffer, in elements.
    pub lens: Vec<u32>,
}

impl Sizes {
    /// A buffer that a callback fills has one element until the callback has run.
    pub fn new(plan: &Plan, window: Size) -> Self {
        Self { window, lens: plan.buffers.iter().map(|buffer| buffer.fixed_len().unwrap_or(1)).collect() }
    }

    /// A buffer is one row.
    pub fn of(&self, plan: &Plan, resource: Resource) -> Size {
        match resource {
            Resource::Target(id) | Resource::Previous(id) | Resource::Depth(id) => {
                plan.targets[id].extent.resolve(self.window)
            }
            Resource::Image(id) => plan.images[id].picture.size,
            Resource::Buffer(id) => [self.lens[id], 1],
            _ => [1, 1],
        }
    }
}
