//! A sketch's resources on the device, each with a fingerprint of what it holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Assets;
use super::arranged::Arranged;
use super::assets::upload;
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::gpu::{Binding, Buffer, Commands, Gpu, Image, ImageFormat, Scene};
use crate::plan::{Contents, Resource, Sampling, Size, fingerprint};
use crate::sketch::{Feed, Loaded, Sketch};

/// The content of a resource that no pass has written.
pub const FRESH: u64 = 0;

#[derive(Clone)]
pub enum Object {
    Image { color: Arc<Image>, depth: Option<Arc<Image>> },
    Buffer(Arc<Buffer>),
    Scene(Arc<Scene>),
}

impl Object {
    pub fn image(&self) -> Result<&Arc<Image>> {
        if let Self::Image { color, .. } = self { Ok(color) } else { bail!("this is a buffer, not an image") }
    }

    pub fn buffer(&self) -> Result<&Arc<Buffer>> {
        if let Self::Buffer(buffer) = self { Ok(buffer) } else { bail!("this is an image, not a buffer") }
    }

    pub fn binding(&self, sampling: Sampling) -> Binding<'_> {
        match self {
            Self::Image { color, .. } => Binding::Image(color, sampling),
            Self::Buffer(buffer) => Binding::Buffer(buffer),
            Self::Scene(scene) => Binding::Scene(scene),
        }
    }

    /// A new object of the same shape, holding zeros.
    pub fn blank_like(&self, gpu: &Gpu) -> Result<Self> {
        let like = |image: &Arc<Image>| gpu.image(image.size, image.format, image.levels > 1, None);
        Ok(match self {
            Self::Image { color, depth } => {
                Self::Image { color: like(color)?, depth: depth.as_ref().map(like).transpose()? }
            }
            Self::Buffer(buffer) => Self::Buffer(gpu.buffer(buffer.bytes)?),
            Self::Scene(_) => self.clone(),
        })
    }

    /// A new object with the same content.
    pub fn duplicate(&self, commands: &mut Commands) -> Result<Self> {
        self.blank_like(commands.gpu()).inspect(|copy| copy.copy_from(commands, self))
    }

    pub fn is_shaped_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Image { color: a, .. }, Self::Image { color: b, .. }) => (a.size, a.format) == (b.size, b.format),
            (Self::Buffer(a), Self::Buffer(b)) => a.bytes == b.bytes,
            _ => false,
        }
    }

    pub fn copy_from(&self, commands: &mut Commands, source: &Self) {
        match (source, self) {
            (Self::Image { color: from, .. }, Self::Image { color: to, .. }) => commands.copy_image(from, to),
            (Self::Buffer(from), Self::Buffer(to)) => commands.copy_buffer(from, to),
            _ => {}
        }
    }
}

#[derive(Clone)]
pub struct Held {
    pub object: Object,
    /// Equal fingerprints mean equal contents, so a pass that would give this one again need not run.
    pub content: u64,
    /// The content when the clock last advanced.
    pub before: u64,
    /// Whether a pass other than a `once` pass has written it.
    pub stepped: bool,
    /// For each `once` pass that writes it, in order, what that pass last ran with.
    pub seeds: Vec<u64>,
    /// The name and description: it keeps its content over a reload while this stays the same.
    identity: u64,
    pub(super) arranged: Arranged,
}

impl Held {
    pub fn new(object: Object, content: u64) -> Self {
        Self {
            object,
            content,
            before: content,
            stepped: false,
            seeds: Vec::new(),
            identity: 0,
            arranged: Arranged::default(),
        }
    }
}

#[derive(Clone, Default)]
pub struct Store(pub BTreeMap<Resource, Held>);

impl Store {
    pub fn get(&self, resource: Resource) -> Result<&Held> {
        self.0.get(&resource).ok_or_else(|| Diagnostic::error(format!("{resource:?} is not on the device")))
    }

    pub fn get_mut(&mut self, resource: Resource) -> Result<&mut Held> {
        self.0.get_mut(&resource).ok_or_else(|| Diagnostic::error(format!("{resource:?} is not on the device")))
    }

    /// Makes every target whose size is not the one that `window` gives it.
    pub fn fit_targets(&mut self, gpu: &Gpu, sketch: &Sketch, window: Size) -> Result<()> {
        let programs = sketch
            .passes
            .iter()
            .filter_map(|pass| if let Loaded::Program(program) = pass { Some(program) } else { None });
        let mipmapped: Vec<Resource> = (programs.flat_map(|program| &program.feeders))
            .filter_map(|feeder| {
                if let Feed::Bound(bound) = feeder.feed {
                    bound.sampling.mipmaps.then_some(bound.resource)
                } else {
                    None
                }
            })
            .collect();
        for (id, target) in sketch.plan.targets.iter().enumerate() {
            let (size, previous) = (target.extent.resolve(window), Resource::Previous(id));
            let remembered = sketch.flow.is_read(previous) || sketch.plan.show == Some(previous);
            for resource in std::iter::once(Resource::Target(id)).chain(remembered.then_some(previous)) {
                if self.get(resource).and_then(|held| held.object.image()).is_ok_and(|image| image.size == size) {
                    continue;
                }
                let image =
                    |format, mipmaps| gpu.image(size, format, mipmaps, None).map_err(|error| error.or_at(&target.site));
                let color = image(ImageFormat::Color(target.format), mipmapped.contains(&resource))?;
                let depth = (resource != previous && sketch.plan.has_depth(id))
                    .then(|| image(ImageFormat::Depth, false))
                    .transpose()?;
                let identity = fingerprint((&target.name, resource == previous, size, target.format, depth.is_some()));
                self.0.insert(resource, Held { identity, ..Held::new(Object::Image { color, depth }, FRESH) });
            }
        }
        Ok(())
    }

    /// Makes the buffers as the script declares them.
    pub fn add_buffers(&mut self, gpu: &Gpu, sketch: &Sketch) -> Result<()> {
        for (id, buffer) in sketch.plan.buffers.iter().enumerate() {
            let stride = buffer.element.stride as u64;
            let (made, first) = match &buffer.contents {
                Contents::Zeroed(len) => (gpu.buffer(u64::from(*len) * stride), fingerprint(len)),
                Contents::Bytes(bytes) => (gpu.buffer_with(bytes), fingerprint(bytes)),
                Contents::Callback(_) => (gpu.buffer(stride), FRESH),
            };
            let object = Object::Buffer(made.map_err(|error| error.or_at(&buffer.site))?);
            let identity = fingerprint((&buffer.name, buffer.element, first));
            self.0.insert(Resource::Buffer(id), Held { identity, ..Held::new(object, first) });
        }
        // Training kernels hold on to the flags, so they are made only once.
        if !self.0.contains_key(&Resource::LoopFlags) && (0..sketch.passes.len()).any(|pass| sketch.is_guarded(pass)) {
            self.0.insert(
                Resource::LoopFlags,
                Held::new(Object::Buffer(gpu.buffer(4 * sketch.passes.len() as u64)?), FRESH),
            );
        }
        Ok(())
    }

    pub fn add_images(&mut self, gpu: &Gpu, assets: &Assets, sketch: &Sketch) -> Result<()> {
        for (id, image) in sketch.plan.images.iter().enumerate() {
            let color = if image.signal.is_some() {
                upload(gpu, &image.picture, image.srgb)
            } else {
                assets.picture(gpu, &image.picture, image.srgb)
            };
            let color = color.map_err(|error| error.or_at(&image.site))?;
            let content = fingerprint((image.picture.fingerprint, image.srgb));
            self.0.insert(Resource::Image(id), Held::new(Object::Image { color, depth: None }, content));
        }
        Ok(())
    }

    /// Scenes are built from their vertex buffers, so those come first.
    pub fn add_scenes(&mut self, commands: &mut Commands, sketch: &Sketch) -> Result<()> {
        for (id, scene) in
            sketch.plan.scenes.iter().enumerate().filter(|(id, _)| sketch.flow.is_read(Resource::Scene(*id)))
        {
            let vertices = self.get(Resource::Buffer(scene.vertices))?;
            let built = commands
                .build_scene(vertices.object.buffer()?, &scene.triangles)
                .map_err(|error| error.or_at(&scene.site))?;
            let content = fingerprint((vertices.content, &scene.triangles));
            self.0.insert(Resource::Scene(id), Held::new(Object::Scene(built), content));
        }
        Ok(())
    }

    /// Copies what `earlier` holds under the same name and description. `earlier` is only read.
    pub fn inherit(&mut self, commands: &mut Commands, earlier: &Store) -> Result<()> {
        for held in self.0.values_mut().filter(|held| held.identity != 0) {
            let Some(kept) = earlier.0.values().find(|kept| kept.identity == held.identity) else { continue };
            if !held.object.is_shaped_like(&kept.object) {
                held.object = kept.object.blank_like(commands.gpu())?;
            }
            held.object.copy_from(commands, &kept.object);
            *held = Held { object: held.object.clone(), arranged: Arranged::default(), ..kept.clone() };
        }
        Ok(())
    }
}
