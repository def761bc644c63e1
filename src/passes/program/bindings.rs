//! Matches the resources that shaders declare with those that the script binds, by name.

use crate::diagnostic::{Result, choices, listed};
use crate::gpu::Descriptor;
use crate::passes::context::LoadContext;
use crate::passes::fits;
use crate::plan::interface::{Interface, Member, Scalar, Slot, SlotKind, Type, block_bytes};
use crate::plan::{Bound, Camera, MapKind, Named, Pass, PassKind, Plan, Resource, Sampling, Shape, Stack};
use crate::shader::{Module, keep_depth_test_early};

/// Where a binding's content comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Bound(Bound),
    /// A uniform block, filled by name like the push block.
    Members(Vec<Member>),
    Sampler(Sampling),
    /// A map of the primitive being drawn.
    Material(MapKind),
}

/// One binding of a program, and what fills it.
#[derive(Clone, Debug)]
pub struct BindingSource {
    pub names: Vec<String>,
    pub descriptor: Descriptor,
    pub source: Source,
    /// The shape of the copy that it samples in place of the resource. A flat copy has its bottom row first.
    pub arranged: Option<Stack>,
    pub reads: bool,
    pub writes: bool,
    /// The module and variable of each stage that uses it.
    pub variables: Vec<(usize, u32)>,
}

impl BindingSource {
    pub fn new(names: Vec<String>, descriptor: Descriptor, source: Source) -> Self {
        Self { names, descriptor, source, arranged: None, reads: false, writes: false, variables: Vec::new() }
    }

    pub fn resource(&self) -> Option<Resource> {
        if let Source::Bound(bound) = self.source { Some(bound.resource) } else { None }
    }

    pub fn members(&self) -> &[Member] {
        if let Source::Members(members) = &self.source { members } else { &[] }
    }

    pub fn sampling(&self) -> Option<Sampling> {
        match self.source {
            Source::Bound(Bound { sampling, .. }) | Source::Sampler(sampling) => Some(sampling),
            Source::Members(_) | Source::Material(_) => None,
        }
    }
}

/// Gives the program's bindings, and renumbers those of the modules to match.
pub fn bind(context: &LoadContext, modules: &mut [Module], interfaces: &[Interface]) -> Result<Vec<BindingSource>> {
    let pass = context.pass;
    check_names(pass, interfaces)?;
    let mut bindings: Vec<BindingSource> = Vec::new();
    for (stage, interface) in interfaces.iter().enumerate() {
        for slot in &interface.slots {
            if !slot.used {
                modules[stage].detach(slot.id);
                // An unused uniform block still names members that the script may fill.
                // A fit may also have taken the place of all code that reads a dialect's uniforms.
                let is_ours = slot.name().starts_with("pupil_")
                    && !(slot.name().starts_with("pupil_Uniform") && pass.inputs.push.is_some());
                if !matches!(slot.kind, SlotKind::Uniform(_)) || is_ours {
                    continue;
                }
            }
            let (descriptor, source) = source_of(context, slot).map_err(|why| {
                let key = slot.names.iter().find(|name| pass.inputs.bound_names().any(|bound| bound == *name));
                pass.site.key(key.map_or("bind", String::as_str)).error(why)
            })?;
            let is_same = |known: &BindingSource| {
                known.names == slot.names && known.descriptor == descriptor && known.source == source
            };
            let index = bindings.iter().position(is_same).unwrap_or(bindings.len());
            if index == bindings.len() {
                let arranged = arranged(context.plan, pass, slot, &source);
                bindings.push(BindingSource { arranged, ..BindingSource::new(slot.names.clone(), descriptor, source) });
            }
            bindings[index].reads |= slot.reads;
            // A flag is no result of the pass.
            if bindings[index].resource() == Some(Resource::Flags) {
                keep_depth_test_early(&mut modules[stage], Some(slot.id));
            } else {
                bindings[index].writes |= slot.writes;
            }
            bindings[index].variables.push((stage, slot.id));
            modules[stage].set_binding(slot.id, index as u32);
        }
    }
    check_hazards(context.plan, pass, &bindings)?;
    Ok(bindings)
}

/// Every name in `bind` must be one that a shader declares.
fn check_names(pass: &Pass, interfaces: &[Interface]) -> Result<()> {
    let slots = || interfaces.iter().flat_map(|interface| &interface.slots);
    let unknown = pass.inputs.bound_names().find(|name| !slots().any(|slot| slot.names.contains(name)));
    let Some(name) = unknown else { return Ok(()) };
    let mut known: Vec<&str> = slots().map(Slot::name).filter(|name| !name.starts_with("pupil_")).collect();
    known.dedup();
    Err(pass.site.key(name).error(format!("the shader has no resource `{name}`; {}", choices(name, known))))
}

fn arranged(plan: &Plan, pass: &Pass, slot: &Slot, source: &Source) -> Option<Stack> {
    let (SlotKind::Sampled(_), Source::Bound(bound)) = (&slot.kind, source) else { return None };
    // Live textures are in Shadertoy's layout already.
    let is_live = matches!(bound.resource, Resource::Image(id) if plan.images[id].signal.is_some());
    (slot.shape != Shape::Flat || pass.is_bottom_up() && !is_live).then_some(plan.stack_of(bound.resource))
}

fn source_of(context: &LoadContext, slot: &Slot) -> Result<(Descriptor, Source), String> {
    let LoadContext { plan, pass, .. } = context;
    let most = context.target.limits.uniform_bytes;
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
    let of_fit = context.called_fits().into_iter().find_map(|(fit, network)| fits::resource_of(name, &fit, network));
    let of_view = pass.inputs.harness.as_ref().filter(|_| name == "pupil_Scaling");
    if let Some(resource) = of_fit.or(of_view.map(|harness| Resource::Scaling(harness.network))) {
        return Ok((descriptor, Source::Bound(Bound { resource, sampling: Sampling::EXACT })));
    }
    if slot.names.iter().any(|name| pass.inputs.bound_cameras.contains_key(name)) {
        check_camera_block(slot)?;
    }
    let has_mesh = matches!(&pass.kind, PassKind::Draw(draw) if draw.mesh.is_some());
    let is_floats = matches!(slot.kind, SlotKind::Sampled(Scalar::F32) | SlotKind::Texture(Scalar::F32));
    let is_open = has_mesh && !pass.inputs.bind.contains_key(name) && slot.shape == Shape::Flat && !slot.is_shadow;
    if let Some(kind) = MapKind::of_sampler(name).filter(|_| is_floats && is_open) {
        return Ok((descriptor, Source::Material(kind)));
    }
    let source = match (slot.names.iter().find_map(|name| pass.inputs.bind.get(name)), &slot.kind) {
        (_, SlotKind::Uniform(members)) if block_bytes(members) > most as usize => {
            let bytes = block_bytes(members);
            return Err(format!(
                "the uniform block `{name}` takes {bytes} bytes, and the device's limit is {most}; use a buffer"
            ));
        }
        (Some(bound), SlotKind::Sampler) => Source::Sampler(bound.sampling),
        (Some(&bound), _) => {
            check_kind(plan, slot, bound.resource)?;
            Source::Bound(Bound { sampling: Sampling { compares: slot.is_shadow, ..bound.sampling }, ..bound })
        }
        (None, SlotKind::Uniform(members)) => Source::Members(members.clone()),
        (None, SlotKind::Sampler) => Source::Sampler(Sampling::TARGET),
        (None, _) if name.is_empty() => {
            return Err("a resource in the shader has no name; compile it without stripping names".into());
        }
        (None, _) => {
            return Err(format!("the shader uses `{name}`, which is not bound; add `bind: #{{ {name}: … }}`"));
        }
    };
    Ok((descriptor, source))
}

fn check_camera_block(slot: &Slot) -> Result<(), String> {
    match &slot.kind {
        SlotKind::Uniform(members) if members.iter().all(|member| Camera::MEMBERS.contains(&member.name.as_str())) => {
            Ok(())
        }
        _ => Err(format!(
            "a camera fills a uniform block with any of {}, and the shader's `{}` is not one",
            listed(Camera::MEMBERS),
            slot.name()
        )),
    }
}

fn check_kind(plan: &Plan, slot: &Slot, resource: Resource) -> Result<(), String> {
    let name = slot.name();
    let given = plan.name_of(resource);
    let format = plan.format_of(resource);
    let needs = |what: &str| Err(format!("the shader's `{name}` needs {what}, and `{given}` is not one"));
    match (&slot.kind, resource, format) {
        (SlotKind::Scene, Resource::Scene(_), _) => Ok(()),
        (SlotKind::Scene, ..) => needs("a scene"),
        (SlotKind::Uniform(members) | SlotKind::Storage(members), Resource::Buffer(id), _) => {
            check_buffer(plan, slot, members, id)
        }
        (SlotKind::Uniform(_) | SlotKind::Storage(_), ..) => needs("a buffer"),
        (_, _, None) => needs("a target or an image"),
        _ if slot.is_shadow && !matches!(resource, Resource::Depth(_)) => needs("a target's `.depth`"),
        (SlotKind::Image(..), Resource::Depth(_), _) => {
            Err(format!("`{given}` can only be sampled; declare `{name}` as a sampler2D"))
        }
        (SlotKind::Sampled(_), ..) if slot.shape != plan.shape_of(resource) => Err(format!(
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
        (SlotKind::Image(..), Resource::Target(id), _) if slot.writes && plan.targets[id].network.is_some() => {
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

fn check_buffer(plan: &Plan, slot: &Slot, members: &[Member], id: usize) -> Result<(), String> {
    let buffer = &plan.buffers[id];
    let name = slot.name();
    let given = &buffer.name;
    let element = buffer.element;
    if slot.writes && plan.scenes.iter().any(|scene| scene.vertices == id) {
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
    if !element.can_be_grouped_as(*stride) {
        return Err(format!(
            "the shader's `{name}` has elements of {stride} bytes, but those of `{given}` have {}; give `stride: {stride}`",
            element.stride
        ));
    }
    match ty.scalar() {
        Some(scalar) if !element.can_be_read_as(scalar) => Err(format!(
            "the shader's `{name}` holds {}, but `{given}` holds {}; set its `dtype`",
            scalar.glsl().0,
            element.scalar.glsl().0
        )),
        _ => Ok(()),
    }
}

/// A pass cannot sample what it is writing.
fn check_hazards(plan: &Plan, pass: &Pass, bindings: &[BindingSource]) -> Result<()> {
    let mut drawn = Vec::new();
    if let PassKind::Draw(draw) = &pass.kind {
        drawn.extend(draw.targets.iter().copied().map(Resource::Target).chain(plan.depth_of(draw.target())));
    }
    for binding in bindings {
        let Some(resource) = binding.resource() else { continue };
        let sampled = matches!(binding.descriptor, Descriptor::Sampled | Descriptor::Texture) && binding.reads;
        if drawn.contains(&resource)
            || sampled && bindings.iter().any(|other| other.writes && other.resource() == Some(resource))
        {
            return Err(pass.site.key(&binding.names[0]).error(plan.describe_hazard(resource)));
        }
    }
    Ok(())
}
