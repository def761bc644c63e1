//! What a script declared, as plain data, and the rules that need no device.

mod camera;
mod cuda;
mod dialect;
mod format;
mod frame_inputs;
mod hash;
pub mod interface;
pub mod launch;
mod learner;
pub mod limits;
mod material;
mod mesh;
mod named;
mod normals;
mod pack;
mod pass;
mod picture;
mod primitive;
pub mod printout;
mod resource;
mod scalar;
mod scene;
mod signature;
mod size;
mod sizes;
mod sound;
mod tangents;
mod teacher;
mod triangle_tree;
mod value;
mod viewer;
mod watched;

pub use camera::*;
pub use cuda::*;
pub use dialect::*;
pub use format::*;
pub use frame_inputs::*;
pub use hash::{fingerprint, fingerprint_of_bytes};
pub use learner::*;
pub use material::*;
pub use mesh::*;
pub(crate) use named::named_enum;
pub use named::{Named, word_parser};
pub use normals::*;
pub use pack::{pack, unpack_scalar};
pub use pass::*;
pub use picture::*;
pub use primitive::*;
pub use resource::*;
pub use scene::*;
pub use signature::*;
pub use size::*;
pub use sizes::Sizes;
pub use sound::*;
pub use teacher::*;
pub use triangle_tree::TriangleTree;
pub use value::*;
pub use watched::Watched;

/// Declarations refer to each other by their index in these lists.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub targets: Vec<Target>,
    pub images: Vec<Image>,
    pub buffers: Vec<Buffer>,
    pub meshes: Vec<Model>,
    pub scenes: Vec<Scene>,
    pub cameras: Vec<CameraRig>,
    pub params: Vec<Param>,
    /// The loose uniforms that are used and that nothing in the sketch fills, with where each is declared.
    pub unfilled: std::collections::BTreeMap<String, crate::diagnostic::Site>,
    pub passes: Vec<Pass>,
    pub teachers: Vec<Teacher>,
    pub show: Option<Resource>,
    pub voices: Vec<Voice>,
    /// The target that `sound` draws its samples into, and its volume.
    pub sound_shader: Option<(usize, f32)>,
    /// Pupil's own targets and buffers, which users cannot name.
    pub internal: std::collections::BTreeSet<Resource>,
    /// For targets and images. One that is not listed is flat.
    pub stacks: std::collections::BTreeMap<Resource, Stack>,
    /// For each target that is drawn together with others.
    depth_owners: std::collections::BTreeMap<usize, usize>,
}

impl Plan {
    /// Whether a shader calls the network of `pass` through `fits` or `replace`.
    pub fn is_called(&self, pass: usize) -> bool {
        self.passes.iter().any(|caller| caller.inputs.called().any(|(_, &called)| called == pass))
    }

    pub fn name_of(&self, resource: Resource) -> String {
        match resource {
            Resource::Target(id) => self.targets[id].name.clone(),
            Resource::Previous(id) => format!("{}.previous", self.targets[id].name),
            Resource::Depth(id) => format!("{}.depth", self.targets[id].name),
            Resource::Image(id) => self.images[id].name.clone(),
            Resource::Buffer(id) => self.buffers[id].name.clone(),
            Resource::Scene(_) => "scene".into(),
            Resource::Flags => "flags".into(),
            Resource::Printout => "printout".into(),
            Resource::Watch | Resource::WatchDepth => "watch".into(),
            Resource::Weights(pass) | Resource::Scaling(pass) => self.passes[pass].name.clone(),
        }
    }

    /// The error for a pass that samples what it writes.
    pub fn describe_hazard(&self, resource: Resource) -> String {
        let name = self.name_of(resource);
        let cure = match resource {
            Resource::Depth(_) => "read it in a pass that draws to another target",
            _ => "bind its `.previous` to read the last frame",
        };
        format!("this pass writes `{name}`, so it cannot also sample it; {cure}")
    }

    /// The format that a shader sees when it reads `resource`. `None` for what is no image.
    pub fn format_of(&self, resource: Resource) -> Option<Format> {
        match resource {
            Resource::Target(id) | Resource::Previous(id) => Some(self.targets[id].format),
            Resource::Depth(_) => Some(Format::R32f),
            Resource::Watch => Some(Format::Rgba32u),
            Resource::Image(_) => Some(Format::Rgba32f),
            _ => None,
        }
    }

    pub fn is_srgb(&self, resource: Resource) -> bool {
        match resource {
            Resource::Target(id) | Resource::Previous(id) => self.targets[id].srgb,
            Resource::Image(id) => self.images[id].srgb,
            _ => false,
        }
    }

    /// Checks a value for the param `name`.
    pub fn accept(&self, name: &str, value: &Value) -> Result<Value, String> {
        let Some(param) = self.params.iter().find(|param| param.name == name) else {
            let known = crate::diagnostic::choices(name, self.params.iter().map(|param| &param.name));
            return Err(format!("the sketch has no param `{name}`; {known}"));
        };
        param.accept(value)
    }

    /// Every param's value: the one in `set`, where that suits it, or else its default, if that is stated.
    pub fn param_values(&self, set: &Params) -> Params {
        let value_of = |param: &Param| {
            let accepted = set.get(&param.name).and_then(|value| param.accept(value).ok());
            Some((param.name.clone(), accepted.or_else(|| param.is_stated.then(|| param.default.clone()))?))
        };
        self.params.iter().filter_map(value_of).collect()
    }

    pub fn shape_of(&self, resource: Resource) -> Shape {
        self.stack_of(resource).shape
    }

    pub fn stack_of(&self, resource: Resource) -> Stack {
        let declared = if let Resource::Previous(id) = resource { Resource::Target(id) } else { resource };
        self.stacks.get(&declared).copied().unwrap_or(Stack::FLAT)
    }

    /// Whether it has a camera that the mouse moves: its own, or that of a distance field's view.
    pub fn follows_the_orbit(&self) -> bool {
        let mut harnesses = self.passes.iter().filter_map(|pass| pass.inputs.harness.as_ref());
        self.cameras.iter().any(|camera| camera.fixed.orbits)
            || harnesses.any(|view| !view.writes_rows && view.may_read("pupil_orbit"))
    }

    pub fn has_sound(&self) -> bool {
        !self.voices.is_empty() || self.sound_shader.is_some()
    }

    pub fn is_sound_shader(&self, draw: &Draw) -> bool {
        self.sound_shader.is_some_and(|(target, _)| target == draw.target())
    }

    /// The last target that users can name.
    pub fn last_target(&self) -> Option<usize> {
        (0..self.targets.len()).rfind(|&id| !self.internal.contains(&Resource::Target(id)))
    }

    pub fn draws(&self) -> impl Iterator<Item = (&Pass, &Draw)> {
        self.passes
            .iter()
            .filter_map(|pass| if let PassKind::Draw(draw) = &pass.kind { Some((pass, draw)) } else { None })
    }

    /// The target whose depth buffer `target` uses. Targets that are drawn together share the first one's.
    pub fn depth_owner(&self, target: usize) -> usize {
        self.depth_owners.get(&target).copied().unwrap_or(target)
    }

    /// Call this for each draw. A target stays with the first group that it is drawn in.
    pub fn share_depth(&mut self, targets: &[usize]) {
        if let [first, _, ..] = *targets {
            let owner = self.depth_owner(first);
            targets.iter().for_each(|&target| _ = self.depth_owners.entry(target).or_insert(owner));
        }
    }

    /// A target has a depth buffer if it says so, or if it leaves that open and a mesh is drawn into it.
    pub fn depth_of(&self, target: usize) -> Option<Resource> {
        let owner = self.depth_owner(target);
        let draws_mesh =
            || self.draws().any(|(_, draw)| draw.mesh.is_some() && self.depth_owner(draw.target()) == owner);
        self.targets[owner].depth.unwrap_or_else(draws_mesh).then_some(Resource::Depth(owner))
    }

    /// Every target and buffer, which is what users can ask for by name.
    pub fn named(&self) -> impl Iterator<Item = (&str, Resource)> {
        let targets = self.targets.iter().enumerate().map(|(id, target)| (&*target.name, Resource::Target(id)));
        let buffers = self.buffers.iter().enumerate().map(|(id, buffer)| (&*buffer.name, Resource::Buffer(id)));
        targets.chain(buffers).filter(|(_, resource)| !self.internal.contains(resource))
    }

    /// A target or a buffer, or a depth buffer as `NAME.depth`.
    pub fn find(&self, name: &str) -> Result<Resource, String> {
        let plain = |name: &str| self.named().find(|(known, _)| *known == name).map(|(_, resource)| resource);
        let depth = || match plain(name.strip_suffix(".depth")?)? {
            Resource::Target(id) => self.depth_of(id),
            _ => None,
        };
        plain(name).or_else(depth).ok_or_else(|| {
            let choices = crate::diagnostic::choices(name, self.named().map(|(name, _)| name));
            format!("the sketch has no target or buffer `{name}`; {choices}")
        })
    }

    /// Each learner with the index of its pass.
    pub fn learners(&self) -> impl Iterator<Item = (usize, &Learn)> {
        self.passes.iter().enumerate().filter_map(|(index, pass)| match &pass.kind {
            PassKind::Learn(learn) => Some((index, learn)),
            _ => None,
        })
    }
}
