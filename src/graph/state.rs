//! What each resource is known to hold.

use std::collections::BTreeMap;

use crate::plan::Resource;

/// The content of a resource that nothing has written.
pub const UNWRITTEN: u64 = 0;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceState {
    /// A fingerprint. Equal ones mean equal contents, so a pass that would give this one again need not run.
    pub content: u64,
    /// The content when the clock last advanced.
    pub(super) content_at_frame_start: u64,
    /// Whether a pass other than a `once` pass has written it.
    pub(super) has_stepped: bool,
    /// For each `once` pass that writes it, in order, a fingerprint of the inputs that it last ran with.
    pub(super) once_inputs: Vec<u64>,
}

impl ResourceState {
    pub const fn new(content: u64) -> Self {
        Self { content, content_at_frame_start: content, has_stepped: false, once_inputs: Vec::new() }
    }
}

/// A resource that has no entry is unwritten.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct States(BTreeMap<Resource, ResourceState>);

impl States {
    pub fn get(&self, resource: Resource) -> &ResourceState {
        static BLANK: ResourceState = ResourceState::new(UNWRITTEN);
        self.0.get(&resource).unwrap_or(&BLANK)
    }

    pub fn get_mut(&mut self, resource: Resource) -> &mut ResourceState {
        self.0.entry(resource).or_insert(ResourceState::new(UNWRITTEN))
    }

    pub fn content(&self, resource: Resource) -> u64 {
        self.get(resource).content
    }

    /// Call this when the clock advances, before the new frame is planned.
    pub fn start_frame(&mut self) {
        for state in self.0.values_mut() {
            state.content_at_frame_start = state.content;
        }
    }
}
