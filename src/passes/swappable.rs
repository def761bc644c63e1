//! A pass with `replace`. It is compiled both ways, so that `swap` needs no load and neither way pays for the other.

use std::sync::Arc;

use super::call::PassCall;
use super::interface::{BuildContext, Code, Coverage, LoadedPass, Recorder};
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::{PassArguments, Usage};
use crate::plan::{Mesh, Texture, fingerprint};

pub struct SwappablePass {
    original: Box<dyn LoadedPass>,
    replaced: Box<dyn LoadedPass>,
    code: Code,
}

impl SwappablePass {
    /// The loops of `replaced` are numbered after those of `original`.
    pub fn new(original: Box<dyn LoadedPass>, replaced: Box<dyn LoadedPass>) -> Self {
        let [one, other] = [&original, &replaced].map(|pass| pass.code().cloned().unwrap_or_default());
        let code = Code {
            fingerprint: fingerprint((one.fingerprint, other.fingerprint)),
            loops: [one.loops, other.loops].concat(),
            is_risky: one.is_risky || other.is_risky,
            is_heavy: one.is_heavy || other.is_heavy,
            messages: [one.messages, other.messages].concat(),
            ..one
        };
        Self { original, replaced, code }
    }
}

impl LoadedPass for SwappablePass {
    /// Whatever either way needs. The fit may have taken the place of the only code that reads a texture.
    fn usage(&self) -> Usage {
        let mut usage = self.original.usage();
        let added: Vec<_> =
            self.replaced.usage().reads.into_iter().filter(|read| !usage.reads.contains(read)).collect();
        usage.reads.extend(added);
        usage
    }

    fn signature(&self) -> u64 {
        fingerprint((self.original.signature(), self.replaced.signature()))
    }

    fn arguments(&self, call: &PassCall) -> Result<PassArguments> {
        if !call.inputs.calls_originals {
            return self.replaced.arguments(call);
        }
        Ok(PassArguments { calls_originals: true, ..self.original.arguments(call)? })
    }

    /// Training then does not make the pass run again.
    fn usage_with_originals(&self) -> Option<Usage> {
        Some(self.original.usage())
    }

    fn build(&self, context: &BuildContext) -> Result<Recorder> {
        let original = self.original.build(context)?;
        // A coverage check is of the user's own code.
        if context.variant.shadowed_binding().is_some() {
            return Ok(original);
        }
        let replaced = self.replaced.build(context)?;
        Ok(Box::new(move |commands, invocation| {
            let record = if invocation.arguments.calls_originals { &original } else { &replaced };
            record(commands, invocation)
        }))
    }

    fn warning(&self, call: &PassCall, arguments: &PassArguments) -> Option<Diagnostic> {
        self.original.warning(call, arguments)
    }

    fn launch_size(&self, call: &PassCall) -> Result<u64> {
        self.original.launch_size(call)
    }

    fn code(&self) -> Option<&Code> {
        Some(&self.code)
    }

    fn coverage(&self) -> Option<Coverage> {
        self.original.coverage()
    }

    fn textures(&self) -> &[Texture] {
        self.original.textures()
    }

    fn mesh(&self) -> Option<&Arc<Mesh>> {
        self.original.mesh()
    }
}
