//! Makes the resources that a plan declares.

use std::collections::BTreeSet;

use super::assets::{Assets, upload};
use super::object::Object;
use super::store::Store;
use crate::diagnostic::Result;
use crate::gpu::{Commands, Gpu, ImageFormat, Memory};
use crate::graph::{Flow, ResourceState, UNWRITTEN};
use crate::plan::{Contents, Dialect, Format, Plan, Resource, Size, fingerprint};

fn memory_for(flow: &Flow, resource: Resource) -> Memory {
    if flow.is_shared_with_cuda(resource) { Memory::Shared } else { Memory::Device }
}

/// Makes every target that is missing, or whose size is not the one that `window` gives it.
pub fn targets(store: &mut Store, gpu: &Gpu, plan: &Plan, flow: &Flow, window: Size) -> Result<()> {
    for (id, target) in plan.targets.iter().enumerate() {
        let size = target.extent.resolve(window);
        let previous = Resource::Previous(id);
        let needs_previous = flow.is_read(previous) || plan.show == Some(previous);
        let depth = plan.depth_of(id);
        let color = ImageFormat::Color(target.format);
        let parts = [
            (Resource::Target(id), color, true),
            (previous, color, needs_previous),
            (Resource::Depth(id), ImageFormat::Depth, depth == Some(Resource::Depth(id))),
        ];
        for (part, (resource, format, is_needed)) in parts.into_iter().enumerate() {
            if !is_needed || store.object(resource).and_then(Object::image).is_ok_and(|image| image.size == size) {
                continue;
            }
            let image = gpu.image_in(memory_for(flow, resource), size, format, flow.is_mipmapped(resource), None);
            let image = image.map_err(|error| error.or_at(&target.site))?;
            let identity = fingerprint((&target.name, part, size, target.format, depth.is_some()));
            store.insert_with_identity(resource, Object::Image(image), UNWRITTEN, identity);
        }
    }
    Ok(())
}

/// After a resize, gives Shadertoy's buffers what they held in `earlier`, unscaled and at the bottom left, as the site does.
pub fn keep_shadertoy_buffers(store: &mut Store, earlier: &Store, gpu: &Gpu, plan: &Plan, flow: &Flow) -> Result<()> {
    let draws = plan.draws().filter(|(_, draw)| draw.dialect == Some(Dialect::Shadertoy));
    let drawn = draws.map(|(_, draw)| draw.target());
    let with_history = drawn.filter(|&id| flow.persistent.contains(&Resource::Target(id)));
    let mut resized: BTreeSet<Resource> =
        with_history.flat_map(|id| [Resource::Target(id), Resource::Previous(id)]).collect();
    resized.retain(|&resource| {
        earlier.states.content(resource) != UNWRITTEN && store.states.content(resource) == UNWRITTEN
    });
    if resized.is_empty() {
        return Ok(());
    }
    let mut commands = gpu.commands()?;
    for resource in resized {
        let image = store.object(resource)?.image()?;
        commands.copy_bottom_left(earlier.object(resource)?.image()?, image);
        let content = fingerprint((earlier.states.content(resource), image.size));
        *store.states.get_mut(resource) = ResourceState::new(content);
    }
    commands.finish().map(drop)
}

/// Makes the buffers anew, with the contents that the script gives them.
pub fn buffers(store: &mut Store, gpu: &Gpu, plan: &Plan, flow: &Flow) -> Result<()> {
    for (id, buffer) in plan.buffers.iter().enumerate() {
        let stride = buffer.element.stride as u64;
        let memory = memory_for(flow, Resource::Buffer(id));
        let (made, content) = match &buffer.contents {
            Contents::Zeroed(len) => (gpu.buffer_in(memory, u64::from(*len) * stride, None), fingerprint(len)),
            Contents::Bytes(bytes) => (gpu.buffer_in(memory, bytes.len() as u64, Some(bytes)), fingerprint(bytes)),
            Contents::Callback(_) => (gpu.buffer_in(memory, stride, None), UNWRITTEN),
        };
        let object = Object::Buffer(made.map_err(|error| error.or_at(&buffer.site))?);
        let identity = fingerprint((&buffer.name, buffer.element, content));
        store.insert_with_identity(Resource::Buffer(id), object, content, identity);
    }
    Ok(())
}

pub fn images(store: &mut Store, gpu: &Gpu, assets: &Assets, plan: &Plan, flow: &Flow) -> Result<()> {
    for (id, image) in plan.images.iter().enumerate() {
        let memory = memory_for(flow, Resource::Image(id));
        // A live texture is written in every frame, so no two sketches can use the same one.
        let color = match image.signal {
            _ if image.frames.is_some() => {
                let format = if image.srgb { ImageFormat::Srgb } else { ImageFormat::Color(Format::Rgba8) };
                gpu.image_in(memory, image.picture.size, format, flow.is_mipmapped(Resource::Image(id)), None)
            }
            Some(_) => upload(gpu, memory, &image.picture, image.srgb),
            None => assets.picture(gpu, memory, &image.picture, image.srgb),
        };
        let color = color.map_err(|error| error.or_at(&image.site))?;
        let content = fingerprint((image.picture.fingerprint, image.srgb));
        store.insert(Resource::Image(id), Object::Image(color), content);
    }
    Ok(())
}

/// Builds the scenes that some pass reads, from their vertex buffers.
pub fn scenes(store: &mut Store, commands: &mut Commands, plan: &Plan, flow: &Flow) -> Result<()> {
    for (id, scene) in plan.scenes.iter().enumerate().filter(|(id, _)| flow.is_read(Resource::Scene(*id))) {
        let vertices = Resource::Buffer(scene.vertices);
        let built = commands.build_scene(store.object(vertices)?.buffer()?, &scene.triangles);
        let built = built.map_err(|error| error.or_at(&scene.site))?;
        let content = fingerprint((store.states.content(vertices), &scene.triangles));
        store.insert(Resource::Scene(id), Object::Scene(built), content);
    }
    Ok(())
}
