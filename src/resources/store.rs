//! The device's object for each resource, and what each is known to hold.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::object::Object;
use crate::diagnostic::{Diagnostic, Result};
use crate::files::lock;
use crate::gpu::{Commands, Image};
use crate::graph::{ResourceState, States, UNWRITTEN};
use crate::plan::{Resource, Stack, fingerprint};

#[derive(Clone)]
struct Entry {
    object: Object,
    /// A fingerprint of its name and description. It keeps its content over a reload while this stays the same.
    identity: Option<u64>,
    arranged: Arc<Mutex<Option<ArrangedCopy>>>,
}

/// Every image is kept flat, top row first. A shader that wants it another way samples a copy.
struct ArrangedCopy {
    image: Arc<Image>,
    /// The content that it was made from.
    content: u64,
}

/// A clone shares the objects, so a change can be made on a clone and dropped if it fails.
#[derive(Clone, Default)]
pub struct Store {
    entries: BTreeMap<Resource, Entry>,
    pub states: States,
}

impl Store {
    pub fn insert(&mut self, resource: Resource, object: Object, content: u64) {
        self.entries.insert(resource, Entry { object, identity: None, arranged: Arc::default() });
        *self.states.get_mut(resource) = ResourceState::new(content);
    }

    /// The same for a resource that `inherit` may fill from an earlier sketch's.
    pub(super) fn insert_with_identity(&mut self, resource: Resource, object: Object, content: u64, identity: u64) {
        self.entries.insert(resource, Entry { object, identity: Some(identity), arranged: Arc::default() });
        *self.states.get_mut(resource) = ResourceState::new(content);
    }

    /// Takes over the object and the state that `other` has for `resource`.
    pub fn adopt(&mut self, resource: Resource, other: &Self) {
        self.entries.extend(other.entries.get(&resource).map(|entry| (resource, entry.clone())));
        *self.states.get_mut(resource) = other.states.get(resource).clone();
    }

    pub fn remove(&mut self, resource: Resource) {
        self.entries.remove(&resource);
    }

    pub fn remove_targets(&mut self) {
        self.entries.retain(|resource, _| {
            !matches!(resource, Resource::Target(_) | Resource::Previous(_) | Resource::Depth(_))
        });
    }

    pub fn resources(&self) -> impl Iterator<Item = Resource> {
        self.entries.keys().copied()
    }

    pub fn find(&self, resource: Resource) -> Option<&Object> {
        self.entries.get(&resource).map(|entry| &entry.object)
    }

    pub fn object(&self, resource: Resource) -> Result<&Object> {
        self.find(resource).ok_or_else(|| missing(resource))
    }

    pub fn object_mut(&mut self, resource: Resource) -> Result<&mut Object> {
        self.entries.get_mut(&resource).map(|entry| &mut entry.object).ok_or_else(|| missing(resource))
    }

    /// Puts a copy in the place of `resource`, so that writes leave the original alone.
    pub fn detach(&mut self, commands: &mut Commands, resource: Resource) -> Result<()> {
        let object = self.object_mut(resource)?;
        *object = object.duplicate(commands)?;
        Ok(())
    }

    /// The same resources, with a copy in the place of each of `written`.
    pub fn with_copies(&self, commands: &mut Commands, written: impl IntoIterator<Item = Resource>) -> Result<Self> {
        let mut store = self.clone();
        written.into_iter().try_for_each(|resource| store.detach(commands, resource))?;
        Ok(store)
    }

    /// Gives `resource` a content that it has not had before, so that all that reads or writes it runs again.
    pub fn invalidate(&mut self, resource: Resource) {
        let state = self.states.get_mut(resource);
        state.content = fingerprint((state.content, std::time::Instant::now()));
    }

    /// The image as a cube map or a volume, or if `stack` is flat, with its bottom row first.
    pub fn arranged(&self, commands: &mut Commands, resource: Resource, stack: Stack) -> Result<Arc<Image>> {
        let entry = self.entries.get(&resource).ok_or_else(|| missing(resource))?;
        let source = entry.object.image()?;
        let content = self.states.content(resource);
        let mut cached = lock(&entry.arranged);
        let image = match &*cached {
            Some(copy) if copy.content == content && content != UNWRITTEN => return Ok(copy.image.clone()),
            Some(outdated) => outdated.image.clone(),
            None => commands.gpu().image_to_arrange(source, stack)?,
        };
        commands.arrange_image(source, &image);
        *cached = Some(ArrangedCopy { image: image.clone(), content });
        Ok(image)
    }

    /// Call this when the clock advances: what each target holds becomes its `.previous`.
    pub fn start_frame(&mut self, commands: &mut Commands) -> Result<()> {
        for (&previous, entry) in &self.entries {
            let Resource::Previous(id) = previous else { continue };
            let content = self.states.content(Resource::Target(id));
            if self.states.content(previous) != content {
                entry.object.copy_from(commands, self.object(Resource::Target(id))?);
                self.states.get_mut(previous).content = content;
            }
        }
        self.states.start_frame();
        Ok(())
    }

    /// Copies what `earlier` holds under the same name and description. `earlier` is only read.
    pub fn inherit(&mut self, commands: &mut Commands, earlier: &Store) -> Result<()> {
        for (&resource, entry) in self.entries.iter_mut().filter(|(_, entry)| entry.identity.is_some()) {
            let found = earlier.entries.iter().find(|(_, old)| old.identity == entry.identity);
            let Some((&old_resource, old)) = found else { continue };
            // A callback's buffer has grown to its data since it was made.
            if let Object::Buffer(old) = &old.object {
                entry.object.resize(commands.gpu(), old.bytes)?;
            }
            entry.object.copy_from(commands, &old.object);
            entry.arranged = Arc::default();
            *self.states.get_mut(resource) = earlier.states.get(old_resource).clone();
        }
        Ok(())
    }
}

fn missing(resource: Resource) -> Diagnostic {
    Diagnostic::error(format!("{resource:?} is not on the device"))
}
