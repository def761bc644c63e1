//! Passes: what a frame does, in order.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{CudaDispatch, Dialect, Frozen, Harness, Learn, Resource, Sampling, Supplied, Value, named_enum};
use crate::diagnostic::Site;

#[derive(Clone, Debug)]
pub struct Pass {
    pub name: String,
    pub site: Site,
    pub kind: PassKind,
    pub inputs: Inputs,
}

#[derive(Clone, Debug)]
pub enum PassKind {
    Draw(Draw),
    Dispatch(Dispatch),
    Cuda(CudaDispatch),
    Trace(Trace),
    Learn(Learn),
    Frozen(Frozen),
}

/// What every pass with a user's shader takes.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub bind: BTreeMap<String, Bound>,
    pub push: Option<Supplied>,
    /// Function names, each with the `learn` or `frozen` pass that defines it.
    pub fits: BTreeMap<String, usize>,
    /// The shader's own functions whose calls go to such a pass instead.
    pub replace: BTreeMap<String, usize>,
    pub harness: Option<std::sync::Arc<Harness>>,
    pub defines: BTreeMap<String, String>,
    pub constants: BTreeMap<String, Value>,
    pub camera: Option<usize>,
    /// Further cameras, by the names of the uniform blocks that they fill.
    pub bound_cameras: BTreeMap<String, usize>,
    pub transform: Option<Supplied>,
    pub once: bool,
    /// 0 turns the loop guard off. With `None`, the device decides.
    pub loop_budget: Option<u32>,
}

impl Inputs {
    /// Every name in the script's `bind`.
    pub fn bound_names(&self) -> impl Iterator<Item = &String> {
        self.bind.keys().chain(self.bound_cameras.keys())
    }

    /// Both `fits` and `replace`.
    pub fn called(&self) -> impl Iterator<Item = (&String, &usize)> {
        self.fits.iter().chain(&self.replace)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bound {
    pub resource: Resource,
    pub sampling: Sampling,
}

named_enum!(Topology { Triangles = "triangles", Lines = "lines", Points = "points" });
named_enum!(Blend { None = "none", Alpha = "alpha", Add = "add" });
named_enum!(Cull { None = "none", Back = "back", Front = "front" });

impl Topology {
    /// The vertices of one triangle, line or point.
    pub fn corners(self) -> usize {
        match self {
            Self::Triangles => 3,
            Self::Lines => 2,
            Self::Points => 1,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Draw {
    /// One or more, all of one size.
    pub targets: Vec<usize>,
    pub fragment: PathBuf,
    pub vertex: Option<PathBuf>,
    /// Whether `vertex` comes from an `#iVertex` line, and so is written for WebGL.
    pub has_webgl_vertex: bool,
    pub mesh: Option<usize>,
    pub vertices: Option<Supplied>,
    pub instances: Option<Supplied>,
    pub topology: Topology,
    pub blend: Blend,
    pub cull: Cull,
    /// A colour for each target. `None` keeps the last frame.
    pub clear: Option<Vec<[f32; 4]>>,
    /// With `None`, only Shadertoy's image pass is opaque.
    pub opaque: Option<bool>,
    /// `None` until the shader has been read.
    pub dialect: Option<Dialect>,
}

impl Draw {
    pub const MOST_TARGETS: usize = 8;
    pub const BLACK: [f32; 4] = [0.0, 0.0, 0.0, 1.0];

    /// The first.
    pub fn target(&self) -> usize {
        self.targets[0]
    }

    /// Over the whole target, with every default.
    pub fn full_screen(target: usize, fragment: PathBuf) -> Self {
        Self {
            targets: vec![target],
            fragment,
            vertex: None,
            has_webgl_vertex: false,
            mesh: None,
            vertices: None,
            instances: None,
            topology: Topology::Triangles,
            blend: Blend::None,
            cull: Cull::None,
            clear: Some(vec![Self::BLACK]),
            opaque: None,
            dialect: None,
        }
    }
}

/// How many threads a pass launches.
#[derive(Clone, Debug)]
pub enum Geometry {
    /// One for each element of the first output.
    Derived,
    Grid(Supplied),
    Over(Supplied),
    OverResource(Resource),
}

#[derive(Clone, Debug)]
pub struct Dispatch {
    pub shader: PathBuf,
    pub entry: Option<String>,
    pub block: Option<[u32; 3]>,
    pub geometry: Geometry,
    pub partial: bool,
}

#[derive(Clone, Debug)]
pub struct Trace {
    pub raygen: PathBuf,
    pub miss: Vec<PathBuf>,
    pub closest_hit: Option<PathBuf>,
    pub geometry: Geometry,
    pub partial: bool,
}

impl Pass {
    pub fn geometry(&self) -> Option<&Geometry> {
        match &self.kind {
            PassKind::Dispatch(Dispatch { geometry, .. }) | PassKind::Trace(Trace { geometry, .. }) => Some(geometry),
            PassKind::Cuda(cuda) => Some(&cuda.dispatch.geometry),
            _ => None,
        }
    }

    pub fn shaders(&self) -> impl Iterator<Item = &PathBuf> {
        let shaders: Vec<&PathBuf> = match &self.kind {
            PassKind::Draw(draw) => draw.vertex.iter().chain([&draw.fragment]).collect(),
            PassKind::Dispatch(dispatch) | PassKind::Cuda(CudaDispatch { dispatch, .. }) => vec![&dispatch.shader],
            PassKind::Trace(trace) => {
                [&trace.raygen].into_iter().chain(&trace.miss).chain(&trace.closest_hit).collect()
            }
            PassKind::Learn(_) | PassKind::Frozen(_) => Vec::new(),
        };
        shaders.into_iter()
    }

    /// Whether its shader counts rows from the bottom, as OpenGL does.
    pub fn is_bottom_up(&self) -> bool {
        matches!(self.kind, PassKind::Draw(Draw { dialect: Some(Dialect::Shadertoy | Dialect::WebGl), .. }))
    }
}
