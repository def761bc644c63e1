//! Matches the resources that shaders declare with those that the script binds, by name.

use super::fits;
use super::{Loading, format_of};
use crate::diagnostic::{Result, choices};
use crate::gpu::Descriptor;
use crate::plan::interface::{Interface, Member, Scalar, Slot, SlotKind, Type, block_bytes};
use crate::plan::{Bound, Named, Pass, PassKind, Resource, Sampling, Shape};
use crate::shader::Module;

/// Where a binding's content comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Feed {
    Bound(Bound),
    /// A uniform block, filled by name like the push block.
    Members(Vec<Member>),
    Sampler(Sampling),
    /// The base colour texture of the primitive being drawn.
    Material,
}

#[derive(Clone, Debug)]
pub struct Feeder {
    pub names: Vec<String>,
    pub descriptor: Descriptor,
    pub feed: Feed,
    /// The shape of the copy that it samples in place of the resource. A flat copy has its bottom row first.
    pub arranged: Option<Shape>,
    pub reads: bool,
    pub writes: bool,
    /// The module and variable of each stage that uses it.
    pub variables: Vec<(usize, u32)>,
}

impl Feeder {
    pub fn resource(&self) -> Option<Resource> {
        if let Feed::Bound(bound) = self.feed { Some(bound.resource) } else { None }
    }

    pub fn sampling(&self) -> Option<Sampling> {
        match self.feed {
            Feed::Bound(Bound { sampling, .. }) | Feed::Sampler(sampling) => Some(sampling),
            Feed::Members(_) | Feed::Material => None,
        }
    }
}

impl Loading<'_> {
    /// Also renumbers the modules' bindings to match the result.
    pub(super) fn feeders(&self, pass: &Pass, modules: &mut [Module], interfaces: &[Interface]) -> Result<Vec<Feeder>> {
        let slots = || {
            interfaces
                .iter()
                .enumerate()
                .flat_map(|(stage, interface)| interface.slots.iter().map(move |slot| (stage, slot)))
        };
        for name in pass.inputs.bind.keys() {
            if !slots().any(|(_, slot)| slot.names.contains(name)) {
                let mut known: Vec<&str> =
                    slots().map(|(_, slot)| slot.name()).filter(|name| !name.starts_with("pupil_")).collect();
                known.dedup();
                return Err(pass
                    .site
                    .key(name)
                    .error(format!("the shader has no resource `{name}`; {}", choices(name, known))));
            }
        }
        let mut feeders: Vec<Feeder> = Vec::new();
        for (stage, slot) in slots() {
            if !slot.used {
                modules[stage].detach(slot.id);
            }
            // An unused block still names members that the script may fill.
            if !slot.used && (!matches!(slot.kind, SlotKind::Uniform(_)) || slot.name().starts_with("pupil_")) {
                continue;
            }
            let (descriptor, feed) = self.feed(pass, slot).map_err(|why| {
                let key =
                    slot.names.iter().find(|name| pass.inputs.bind.contains_key(*name)).map_or("bind", String::as_str);
                pass.site.key(key).error(why)
            })?;
            let same = feeders
                .iter()
                .position(|known| known.names == slot.names && known.descriptor == descriptor && known.feed == feed);
            let binding = same.unwrap_or_else(|| {
                feeders.push(Feeder {
                    names: slot.names.clone(),
                    descriptor,
                    arranged: self.arranged(pass, slot, &feed),
                    feed,
                    reads: false,
                    writes: false,
                    variables: Vec::new(),
                });
                feeders.len() - 1
            });
            let feeder = &mut feeders[binding];
            (feeder.reads, feeder.writes) = (feeder.reads || slot.reads, feeder.writes || slot.writes);
            feeder.variables.push((stage, slot.id));
            modules[stage].set_binding(slot.id, binding as u32);
        }
        self.check_hazards(pass, &feeders)?;
        Ok(feeders)
    }

    fn arranged(&self, pass: &Pass, slot: &Slot, feed: &Feed) -> Option<Shape> {
        let (SlotKind::Sampled(_), Feed::Bound(bound)) = (&slot.kind, feed) else { return None };
        // Live textures are in Shadertoy's layout already.
        let is_live = matches!(bound.resource, Resource::Image(id) if self.plan.images[id].signal.is_some());
        (slot.shape != Shape::Flat || pass.is_bottom_up() && !is_live).then_some(slot.shape)
    }

    fn feed(&self, pass: &Pass, slot: &Slot) -> Result<(Descriptor, Feed), String> {
        let name = slot.name();
        let descriptor = match &slot.kind {
            SlotKind::Uniform(_) => Descriptor::Uniform,
            SlotKind::Storage(_) => Descriptor::Storage,
            SlotKind::Sampled(_) => Descriptor::Sampled,
            SlotKind::Texture(_) => Descriptor::Texture,
            SlotKind::Sampler => Descriptor::Sampler,
            SlotKind::Image(..) => Descriptor::Image,
            SlotKind::Scene => Descriptor::Scene,
            SlotKind::Unsupported(what) => {
                return Err(format!("the shader's `{name}` is {what}, which a sketch cannot supply"));
            }
        };
        let fit = pass
            .inputs
            .fits
            .iter()
            .find(|(fit, _)| ["Layers", "Grid"].iter().any(|part| name == format!("{}_{part}", fits::prefix(fit))));
        if let Some((_, &network)) = fit {
            return Ok((
                descriptor,
                Feed::Bound(Bound { resource: Resource::Weights(network), sampling: Sampling::EXACT }),
            ));
        }
        let has_mesh = matches!(&pass.kind, PassKind::Draw(draw) if draw.mesh.is_some());
        let feed = match (slot.names.iter().find_map(|name| pass.inputs.bind.get(name)), &slot.kind) {
            (_, SlotKind::Uniform(members)) if block_bytes(members) > self.limits.uniform_bytes as usize => {
                let (bytes, most) = (block_bytes(members), self.limits.uniform_bytes);
                return Err(format!(
                    "the uniform block `{name}` takes {bytes} bytes, and the device's limit is {most}; use a buffer"
                ));
            }
            (Some(bound), SlotKind::Sampler) => Feed::Sampler(bound.sampling),
            (Some(&bound), _) => self.check_kind(slot, bound.resource).map(|()| Feed::Bound(bound))?,
            (None, SlotKind::Uniform(members)) => Feed::Members(members.clone()),
            (None, SlotKind::Sampler) => Feed::Sampler(Sampling::TARGET),
            (None, SlotKind::Sampled(Scalar::F32) | SlotKind::Texture(Scalar::F32))
                if name == "base_color_texture" && has_mesh && slot.shape == Shape::Flat =>
            {
                Feed::Material
            }
            (None, _) if name.is_empty() => {
                return Err("a resource in the shader has no name; compile it without stripping names".into());
            }
            (None, _) => {
                return Err(format!("the shader uses `{name}`, which is not bound; add `bind: #{{ {name}: … }}`"));
            }
        };
        Ok((descriptor, feed))
    }

    fn check_kind(&self, slot: &Slot, resource: Resource) -> Result<(), String> {
        let (name, given, format) = (slot.name(), self.plan.name_of(resource), format_of(self.plan, resource));
        let needs = |what: &str| Err(format!("the shader's `{name}` needs {what}, and `{given}` is not one"));
        match (&slot.kind, resource, format) {
            (SlotKind::Scene, Resource::Scene(_), _) => Ok(()),
            (SlotKind::Scene, ..) => needs("a scene"),
            (SlotKind::Uniform(members) | SlotKind::Storage(members), Resource::Buffer(id), _) => {
                self.check_buffer(slot, members, id)
            }
            (SlotKind::Uniform(_) | SlotKind::Storage(_), ..) => needs("a buffer"),
            (_, _, None) => needs("a target or an image"),
            (SlotKind::Sampled(_), ..) if slot.shape != self.plan.shape_of(resource) => Err(format!(
                "the shader's `{name}` is a {}, so `{given}` needs `shape: \"{}\"`",
                slot.shape.sampler(),
                slot.shape.name()
            )),
            (SlotKind::Image(..), Resource::Image(_), _) => {
                Err(format!("the image file `{given}` can only be sampled; declare `{name}` as a sampler2D"))
            }
            (SlotKind::Image(..), Resource::Previous(_), _) if slot.writes => {
                Err(format!("`{given}` can only be read, and the shader stores to `{name}`"))
            }
            (SlotKind::Image(..), Resource::Target(id), _)
                if slot.writes && self.plan.targets[id].network.is_some() =>
            {
                Err(format!("only its network writes `{given}`, and the shader stores to `{name}`"))
            }
            (SlotKind::Image(_, Some(declared)), _, Some(format)) if *declared != format => {
                Err(format!("the shader declares `{name}` as {}, but `{given}` is {}", declared.name(), format.name()))
            }
            (SlotKind::Image(scalar, _) | SlotKind::Sampled(scalar) | SlotKind::Texture(scalar), _, Some(format))
                if *scalar != format.shader_scalar() =>
            {
                Err(format!(
                    "the shader's `{name}` holds {}, but `{given}` holds {}",
                    scalar.glsl().0,
                    format.shader_scalar().glsl().0
                ))
            }
            _ => Ok(()),
        }
    }

    fn check_buffer(&self, slot: &Slot, members: &[Member], id: usize) -> Result<(), String> {
        let buffer = &self.plan.buffers[id];
        let (name, given, element) = (slot.name(), &buffer.name, buffer.element);
        if slot.writes && self.plan.scenes.iter().any(|scene| scene.vertices == id) {
            return Err(format!("a scene's vertices can only be read, and the shader stores to `{name}`"));
        }
        if let Some(bytes) =
            buffer.fixed_len().map(|len| len as usize * element.stride).filter(|&bytes| bytes < block_bytes(members))
        {
            return Err(format!(
                "the shader's `{name}` takes {} bytes, but `{given}` has only {bytes}",
                block_bytes(members)
            ));
        }
        let [Member { ty: Type::Array { element: ty, stride, .. }, .. }] = members else { return Ok(()) };
        // Floats may be grouped into larger elements either way; anything else is a mistake that would show as garbage.
        if *stride == 0 || stride % element.stride != 0 && element.stride % stride != 0 {
            return Err(format!(
                "the shader's `{name}` has elements of {stride} bytes, but those of `{given}` have {}; give `stride: {stride}`",
                element.stride
            ));
        }
        match ty.scalar() {
            Some(scalar)
                if element.typed
                    && scalar != element.scalar
                    && (element.scalar, scalar) != (Scalar::F16, Scalar::U32) =>
            {
                Err(format!(
                    "the shader's `{name}` holds {}, but `{given}` holds {}; set its `dtype`",
                    scalar.glsl().0,
                    element.scalar.glsl().0
                ))
            }
            _ => Ok(()),
        }
    }

    /// A pass cannot sample what it is writing.
    fn check_hazards(&self, pass: &Pass, feeders: &[Feeder]) -> Result<()> {
        let drawn = if let PassKind::Draw(draw) = &pass.kind { Some(Resource::Target(draw.target)) } else { None };
        for feeder in feeders {
            let Some(resource) = feeder.resource() else { continue };
            let sampled = matches!(feeder.descriptor, Descriptor::Sampled | Descriptor::Texture) && feeder.reads;
            if drawn == Some(resource)
                || sampled && feeders.iter().any(|other| other.writes && other.resource() == Some(resource))
            {
                let name = self.plan.name_of(resource);
                let message = format!(
                    "this pass writes `{name}`, so it cannot also sample it; bind its `.previous` to read the last frame"
                );
                return Err(pass.site.key(&feeder.names[0]).error(message));
            }
        }
        Ok(())
    }
}
