//! What declarations return, and its properties.

use std::sync::Arc;

use rhai::{Array, Dynamic, Engine, EvalAltResult};

use super::hints::likely;
use super::state::State;
use crate::diagnostic::listed;
use crate::files::lock;
use crate::plan::{Bound, Extent, Plan, Resource, Sampling};

const PROPERTIES: [&str; 9] = ["width", "height", "size", "len", "previous", "depth", "vertices", "output", "rgb"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Handle {
    Bound(Bound),
    Mesh(usize),
    Camera(usize),
    Param(usize),
    /// A `learn` or `frozen` pass.
    Network(usize),
    Teacher(usize),
    /// The first three channels of a target, for `samples`.
    Rgb(Resource),
}

impl Handle {
    pub fn of(resource: Resource) -> Self {
        Self::Bound(Bound { resource, sampling: Sampling::TARGET })
    }

    pub fn kind(self) -> &'static str {
        match self {
            Self::Bound(Bound { resource, .. }) => match resource {
                Resource::Target(_) => "a target",
                Resource::Previous(_) => "a target's `.previous`",
                Resource::Depth(_) => "a target's `.depth`",
                Resource::Image(_) => "an image",
                Resource::Buffer(_) => "a buffer",
                Resource::Scene(_) => "a scene",
                _ => "a resource of Pupil's own",
            },
            Self::Mesh(_) => "a mesh",
            Self::Camera(_) => "a camera",
            Self::Param(_) => "a param (a callback reads its value from `f.params`)",
            Self::Network(_) => "a learner or fit",
            Self::Teacher(_) => "a teacher (give it to `learn`)",
            Self::Rgb(_) => "a target's `.rgb`, which is for `samples`",
        }
    }

    /// The resource that it stands for: a learner or fit stands for its output.
    pub fn bound(self, plan: &Plan) -> Option<Bound> {
        match self {
            Self::Bound(bound) => Some(bound),
            Self::Network(pass) => {
                let output = plan.targets.iter().position(|target| target.network == Some(pass))?;
                Some(Bound { resource: Resource::Target(output), sampling: Sampling::TARGET })
            }
            _ => None,
        }
    }

    pub fn extent(self, plan: &Plan) -> Option<Extent> {
        match self.bound(plan)?.resource {
            Resource::Target(id) | Resource::Previous(id) | Resource::Depth(id) => Some(plan.targets[id].extent),
            Resource::Image(id) => Some(Extent::Fixed(plan.images[id].picture.size)),
            _ => None,
        }
    }

    fn property(self, name: &str, plan: &Plan) -> Result<Dynamic, String> {
        let missing = || format!("{} has no `.{name}`", self.kind());
        let bound = self.bound(plan).ok_or_else(missing)?;
        match (name, bound.resource) {
            ("width" | "height" | "size", _) => match self.extent(plan).ok_or_else(missing)? {
                Extent::Fixed(size) if name == "size" => {
                    Ok(Array::from(size.map(|side| i64::from(side).into())).into())
                }
                Extent::Fixed([width, _]) if name == "width" => Ok(i64::from(width).into()),
                Extent::Fixed([_, height]) => Ok(i64::from(height).into()),
                Extent::Window(_) => Err(format!(
                    "`{}` follows the window, so it has no `.{name}`; use a callback's `f.width` and `f.height`",
                    plan.name_of(bound.resource)
                )),
            },
            ("len", Resource::Buffer(id)) => (plan.buffers[id].fixed_len().map(|len| i64::from(len).into()))
                .ok_or_else(|| "a callback decides this buffer's length; use `.length()` in the shader".into()),
            ("previous", Resource::Target(id)) => {
                Ok(Dynamic::from(Self::Bound(Bound { resource: Resource::Previous(id), ..bound })))
            }
            ("depth", Resource::Target(id)) if plan.targets[id].network.is_none() => {
                Ok(Dynamic::from(Self::Bound(Bound { resource: Resource::Depth(plan.depth_owner(id)), ..bound })))
            }
            ("vertices", Resource::Scene(id)) => {
                Ok(Dynamic::from(Self::of(Resource::Buffer(plan.scenes[id].vertices))))
            }
            ("rgb", resource) if plan.format_of(resource).is_some_and(|format| format.channels() == 4) => {
                Ok(Dynamic::from(Self::Rgb(resource)))
            }
            ("output", _) if matches!(self, Self::Network(_)) => Ok(Dynamic::from(Self::Bound(bound))),
            _ => Err(missing()),
        }
    }

    /// The error for a name that is no property of any declaration.
    fn unknown(self, name: &str, plan: &Plan) -> String {
        let own: Vec<&str> = PROPERTIES.into_iter().filter(|known| self.property(known, plan).is_ok()).collect();
        let hint = match likely(name, &own) {
            Some(near) => format!("; did you mean `.{near}`?"),
            None if own.is_empty() => String::new(),
            None => format!("; it has {}", listed(own.iter().map(|known| format!(".{known}")))),
        };
        format!("{} has no `.{name}`{hint}", self.kind())
    }

    /// The pass of a learner or fit, named by itself or by its output.
    pub fn network(self, plan: &Plan) -> Option<usize> {
        let Resource::Target(id) = self.bound(plan)?.resource else { return None };
        plan.targets[id].network
    }
}

pub fn install(engine: &mut Engine, state: &Arc<State>) {
    engine.register_type_with_name::<Handle>("declaration");
    // Rhai tries the indexer for a property that has no getter.
    let of_indexer = state.clone();
    engine.register_indexer_get(move |handle: &mut Handle, name: &str| -> Result<Dynamic, Box<EvalAltResult>> {
        Err(handle.unknown(name, &lock(&of_indexer.plan)).into())
    });
    for name in PROPERTIES {
        let state = state.clone();
        engine.register_get(name, move |handle: &mut Handle| -> Result<Dynamic, Box<EvalAltResult>> {
            handle.property(name, &lock(&state.plan)).map_err(Into::into)
        });
    }
}
