//! What the rest of Pupil asks of a pass, whatever its kind.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::call::PassCall;
use super::network::Network;
use crate::cuda::Runtime;
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::gpu::{Commands, Gpu};
use crate::graph::{PassArguments, Usage};
use crate::plan::launch::Triple;
use crate::plan::printout::Message;
use crate::plan::{Mesh, Pass, Plan, Resource, Texture, Watched};
use crate::resources::{Assets, DeviceFit, Object, Store};

/// A pass that has been compiled and checked. Only `build` needs a device.
pub trait LoadedPass: Send + Sync {
    fn usage(&self) -> Usage;

    /// For a pass with `replace`: its usage while it calls the user's own functions.
    fn usage_with_originals(&self) -> Option<Usage> {
        None
    }

    /// It is equal for passes that compute the same from the same arguments, wherever they stand in a sketch.
    fn signature(&self) -> u64;

    /// Runs the pass's callbacks, and packs what they give.
    fn arguments(&self, call: &PassCall) -> Result<PassArguments>;

    /// Makes its pipelines. It submits nothing, so any thread may call it.
    fn build(&self, context: &BuildContext) -> Result<Recorder>;

    /// A likely mistake in arguments that are valid.
    fn warning(&self, _call: &PassCall, _arguments: &PassArguments) -> Option<Diagnostic> {
        None
    }

    /// The threads, rays or vertices that it would launch.
    fn launch_size(&self, _call: &PassCall) -> Result<u64> {
        Ok(0)
    }

    /// The user's own code in it.
    fn code(&self) -> Option<&Code> {
        None
    }

    /// For a launch that promises to write all of its outputs.
    fn coverage(&self) -> Option<Coverage> {
        None
    }

    fn mesh(&self) -> Option<&Arc<Mesh>> {
        None
    }

    /// The maps of its mesh's materials that it samples.
    fn textures(&self) -> &[Texture] {
        &[]
    }

    fn network(&self) -> Option<&Network> {
        None
    }
}

/// Records one run of a pass. It owns the pass's pipelines.
pub type Recorder = Box<dyn Fn(&mut Commands, &Invocation) -> Result<()> + Send>;

/// What is known of a user's code before a driver sees it.
#[derive(Clone, Debug, Default)]
pub struct Code {
    /// It is equal only where the driver is given the same code.
    pub fingerprint: u64,
    /// Where each counted loop is, by its number.
    pub loops: Vec<Option<Place>>,
    /// Whether any driver might crash or hang on it: it is huge, was not compiled here, or has loops with no budget.
    pub is_risky: bool,
    /// Whether a driver that compiles lazily may take long over it.
    pub is_heavy: bool,
    /// The compiler's names of the files that it comes from.
    pub files: BTreeSet<String>,
    /// Its calls of `debugPrintfEXT`.
    pub messages: Vec<Message>,
    /// For a watch: each type that the expression has where the code can come to it.
    pub watched: Vec<Watched>,
}

/// What a coverage check needs to know of a launch.
pub struct Coverage {
    pub block: Triple,
    pub outputs: Vec<Output>,
}

/// A resource that a launch stores to.
#[derive(Clone, Copy)]
pub struct Output {
    pub binding: usize,
    pub resource: Resource,
    pub evidence: Evidence,
}

/// How a coverage check sees which elements are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    /// The code is rewritten to mark each store in `Invocation::shadow`.
    Marks,
    /// It runs on an output of zeros and on one of ones. No store can leave both as they were.
    Fills,
    /// It runs on what the output holds, so a store of the same value is missed.
    Changes,
}

/// Which of a pass's pipelines is built.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variant {
    /// The one that frames run.
    Plain,
    /// For a coverage check of the `Output` with this binding.
    Shadowed(usize),
    /// For a probe: a draw that keeps its `debugPrintfEXT`.
    Printing,
}

impl Variant {
    pub fn shadowed_binding(self) -> Option<usize> {
        if let Self::Shadowed(binding) = self { Some(binding) } else { None }
    }
}

pub struct BuildContext<'a> {
    pub gpu: &'a Gpu,
    pub cuda: &'a Arc<Runtime>,
    pub assets: &'a Assets,
    pub plan: &'a Plan,
    pub pass: &'a Pass,
    pub variant: Variant,
}

/// One run of a pass.
pub struct Invocation<'a> {
    pub pass: &'a Pass,
    pub arguments: &'a PassArguments,
    pub store: &'a Store,
    /// The weights of the pass's own network.
    pub fit: Option<&'a DeviceFit>,
    /// The attachments that no earlier draw of this frame went to.
    pub first_drawn: &'a [Resource],
    pub shadow: Option<&'a Object>,
}
