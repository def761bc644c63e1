//! The parameters of a kernel that take resources: which of them it reads and writes, and whether each suits its resource.

use crate::diagnostic::Result;
use crate::passes::context::LoadContext;
use crate::plan::interface::Scalar;
use crate::plan::{ArgUse, Bound, Contents, Format, Named, Plan, Resource, Sampling, Shape, Stack};
use crate::shader::cuda::{Access, Pointee, Texel};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Pointer,
    Texture,
    Surface,
}

/// A parameter, with what its declaration or the script says of it.
pub struct Candidate {
    /// How errors name it, and the option that they point at.
    pub label: String,
    pub key: String,
    pub offset: usize,
    pub bound: Option<Bound>,
    /// From source.
    pub kind: Option<Kind>,
    pub pointee: Option<Pointee>,
    pub is_const: bool,
    /// From `arg`.
    pub stated: Option<ArgUse>,
}

pub struct Slot {
    pub offset: usize,
    pub kind: Kind,
    pub bound: Bound,
    /// For a texture that is a cube or a volume.
    pub arranged: Option<Stack>,
    pub reads: bool,
    pub writes: bool,
}

/// `accesses` has an item for each candidate, unless the kernel is machine code.
pub fn resolve(context: &LoadContext, candidates: Vec<Candidate>, accesses: Option<Vec<Access>>) -> Result<Vec<Slot>> {
    let LoadContext { plan, pass, .. } = context;
    let mut slots = Vec::new();
    let mut labelled = Vec::new();
    for (index, candidate) in candidates.iter().enumerate() {
        let access = accesses.as_ref().map(|accesses| &accesses[index]);
        let slot = candidate.slot(context, access).map_err(|why| pass.site.key(&candidate.key).error(why))?;
        labelled.extend(slot.is_some().then_some(candidate));
        slots.extend(slot);
    }
    // While a store is commented out or cannot be reached, the kernel still runs, and may be there to fault or to print.
    if slots.iter().all(|slot| !slot.writes) {
        let mut both = slots.iter_mut().zip(&labelled);
        let idle =
            both.find(|(slot, candidate)| !slot.reads && candidate.may_write(plan, slot.kind, slot.bound.resource));
        idle.into_iter().for_each(|(slot, _)| slot.writes = true);
    }
    for (slot, candidate) in slots.iter().zip(labelled).filter(|(slot, _)| slot.kind == Kind::Texture && slot.reads) {
        if slots.iter().any(|other| other.writes && other.bound.resource == slot.bound.resource) {
            return Err(pass.site.key(&candidate.key).error(plan.describe_hazard(slot.bound.resource)));
        }
    }
    Ok(slots)
}

impl Candidate {
    /// `None` for a parameter that is neither used nor bound, which gets zero.
    fn slot(&self, context: &LoadContext, access: Option<&Access>) -> Result<Option<Slot>, String> {
        let plan = context.plan;
        let label = &self.label;
        let Some(mut bound) = self.bound else {
            if access == Some(&Access::default()) {
                return Ok(None);
            }
            return Err(format!(
                "the kernel uses {label}, which is not bound; add `bind: #{{ {}: … }}`",
                label.trim_matches('`')
            ));
        };
        let resource = bound.resource;
        let kind = self.kind.unwrap_or_else(|| self.likely_kind(resource, access));
        self.check_resource(plan, kind, resource, access)?;
        let may_write = self.may_write(plan, kind, resource);
        let (reads, writes) = match (self.stated, access) {
            (Some(ArgUse::Texture | ArgUse::Read), _) => (true, false),
            (Some(ArgUse::Write), _) => (false, true),
            (Some(ArgUse::ReadWrite), _) => (true, true),
            (None, Some(access)) => (access.reads, access.surely_writes || access.writes && may_write),
            (None, None) if may_write && !is_filled(context, resource) => (false, true),
            (None, None) => (true, false),
        };
        if !writes && access.is_some_and(|access| access.surely_writes) {
            return Err(format!("the kernel stores to {label}, which is marked as only read"));
        }
        if let Some(why) = why_read_only(plan, resource).filter(|_| writes) {
            return Err(format!("the kernel stores to {label}, but {why}"));
        }
        if kind != Kind::Texture {
            bound.sampling = Sampling::EXACT;
        }
        let arranged =
            (kind == Kind::Texture && plan.shape_of(resource) != Shape::Flat).then(|| plan.stack_of(resource));
        Ok(Some(Slot { offset: self.offset, kind, bound, arranged, reads, writes }))
    }

    fn may_write(&self, plan: &Plan, kind: Kind, resource: Resource) -> bool {
        let is_input = self.is_const || kind == Kind::Texture || self.stated == Some(ArgUse::Read);
        !is_input && why_read_only(plan, resource).is_none()
    }

    /// For compiled code, which declares no types.
    fn likely_kind(&self, resource: Resource, access: Option<&Access>) -> Kind {
        match (access, resource, self.stated) {
            (Some(access), ..) if access.is_texture => Kind::Texture,
            (Some(access), ..) if access.is_surface => Kind::Surface,
            (Some(access), ..) if access.is_pointer => Kind::Pointer,
            (_, _, Some(ArgUse::Texture)) | (_, Resource::Image(_), None) => Kind::Texture,
            (_, Resource::Buffer(_), _) => Kind::Pointer,
            _ => Kind::Surface,
        }
    }

    fn check_resource(
        &self,
        plan: &Plan,
        kind: Kind,
        resource: Resource,
        access: Option<&Access>,
    ) -> Result<(), String> {
        let label = &self.label;
        let given = plan.name_of(resource);
        match (kind, resource, plan.format_of(resource)) {
            (Kind::Pointer, Resource::Buffer(id), _) => {
                self.pointee.map_or(Ok(()), |pointee| check_buffer(label, pointee, &plan.buffers[id]))
            }
            (Kind::Pointer, ..) => Err(format!(
                "{label} is a pointer, which takes a buffer, and `{given}` is not one; \
                 a `cudaSurfaceObject_t` or `cudaTextureObject_t` takes a target or an image"
            )),
            (_, _, None) => Err(format!("{label} takes a target or an image, and `{given}` is not one")),
            (Kind::Texture, ..) => Ok(()),
            (Kind::Surface, Resource::Image(id), _) if plan.images[id].srgb => {
                Err(format!("only a texture decodes `srgb`, and {label} is a surface"))
            }
            (Kind::Surface, _, Some(format)) => {
                let format = if let Resource::Image(id) = resource { plan.images[id].picture.format() } else { format };
                let mut texels = access.iter().flat_map(|access| &access.texels);
                texels.find(|texel| !suits(**texel, format)).map_or(Ok(()), |texel| {
                    let moved = texel.channels * texel.channel_bytes;
                    let (name, bytes, ty) = (format.name(), format.texel_bytes(), texel_type(format));
                    Err(format!(
                        "the kernel moves {moved} bytes at a time through {label}, but `{given}` is {name}, \
                         whose texels are a `{ty}` of {bytes}; change the type, or the `format`"
                    ))
                })
            }
        }
    }
}

/// Whether the script or an earlier pass gives it a content.
fn is_filled(context: &LoadContext, resource: Resource) -> bool {
    let has_data =
        matches!(resource, Resource::Buffer(id) if !matches!(context.plan.buffers[id].contents, Contents::Zeroed(_)));
    has_data || context.earlier.iter().any(|pass| pass.usage().writes.contains(&resource))
}

fn why_read_only(plan: &Plan, resource: Resource) -> Option<String> {
    let name = plan.name_of(resource);
    match resource {
        Resource::Target(id) => plan.targets[id].network.map(|_| format!("only its network writes `{name}`")),
        Resource::Buffer(id) if plan.scenes.iter().all(|scene| scene.vertices != id) => None,
        _ => Some(format!("`{name}` can only be read")),
    }
}

/// A surface converts nothing, so an access must be of a whole texel, or of some of its channels.
fn suits(Texel { channel_bytes, channels }: Texel, format: Format) -> bool {
    let is_of_channels = channel_bytes == format.scalar().bytes() && channels <= format.channels();
    is_of_channels || channel_bytes * channels == format.texel_bytes() && (channels == 1 || channel_bytes == 4)
}

fn texel_type(format: Format) -> String {
    let (lone, lane) = match format.scalar() {
        Scalar::Unorm8 => ("unsigned char", "uchar"),
        Scalar::F16 => ("unsigned short", "ushort"),
        Scalar::U32 => ("unsigned", "uint"),
        Scalar::I32 => ("int", "int"),
        _ => ("float", "float"),
    };
    if format.channels() == 1 { lone.into() } else { format!("{lane}{}", format.channels()) }
}

fn check_buffer(label: &str, pointee: Pointee, buffer: &crate::plan::Buffer) -> Result<(), String> {
    let Pointee { bytes, scalar } = pointee;
    let given = &buffer.name;
    let element = buffer.element;
    if !element.can_be_grouped_as(bytes) {
        let cure = if (bytes, element.stride) == (12, 16) { "use `float4`, or give" } else { "give" };
        return Err(format!(
            "{label} points to elements of {bytes} bytes, but those of `{given}` have {}; {cure} `stride: {}`",
            element.stride,
            bytes.next_multiple_of(4)
        ));
    }
    match scalar.filter(|&scalar| !element.can_be_read_as(scalar)) {
        // No `dtype` has small integers, so they are a way to read raw bytes.
        None | Some(Scalar::Int(1 | 2, _)) => Ok(()),
        Some(scalar) => {
            let cure = if scalar.bytes() == 8 { format!("give `stride: {bytes}`") } else { "set its `dtype`".into() };
            let wanted = if scalar.bytes() == 8 && scalar.is_integer() { "long long" } else { scalar.glsl().0 };
            Err(format!("{label} points to {wanted}, but `{given}` holds {}; {cure}", element.scalar.glsl().0))
        }
    }
}
