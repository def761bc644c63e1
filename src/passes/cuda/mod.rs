//! The pass of `dispatch` with a CUDA kernel.

mod named;
mod ordered;
mod recording;
mod slots;

use std::sync::Arc;

use super::call::PassCall;
use super::context::LoadContext;
use super::interface::{BuildContext, Code, Coverage, Evidence, LoadedPass, Output, Recorder};
use super::program::launch;
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::{Packed, PassArguments, Usage};
use crate::plan::launch::{Dimensions, Triple, check_block};
use crate::plan::limits::CudaLimits;
use crate::plan::{CudaDispatch, CudaFile, Geometry, Resource, fingerprint};
use crate::shader::cuda::{CudaModule, Entry};

use named::NamedParameters;
use ordered::OrderedParameters;
use slots::{Kind, Slot};

/// How a kernel's parameters get their values.
enum Parameters {
    Named(NamedParameters),
    Ordered(OrderedParameters),
}

pub struct CudaPass {
    cuda: CudaDispatch,
    module: CudaModule,
    entry: Entry,
    parameters: Parameters,
    /// The parameters that take resources, in order.
    slots: Arc<[Slot]>,
    block: Triple,
    limits: CudaLimits,
    once: bool,
    code: Code,
}

impl CudaPass {
    pub fn load(context: &mut LoadContext, cuda: &CudaDispatch) -> Result<Self> {
        let site = &context.pass.site;
        let dispatch = &cuda.dispatch;
        let module = load_module(context, cuda).map_err(|error| error.or_at(&site.key("shader")))?;
        let key = if dispatch.entry.is_some() { "entry" } else { "shader" };
        let entry =
            Entry::choose(&module.entries, dispatch.entry.as_deref()).map_err(|why| site.key(key).error(why))?;
        let (parameters, candidates) = if cuda.file == CudaFile::Source {
            let (named, candidates) =
                NamedParameters::new(context, module.declarations(entry).map_err(|error| error.or_at(site))?)?;
            (Parameters::Named(named), candidates)
        } else {
            let (ordered, candidates) = OrderedParameters::new(context, &cuda.args, entry)?;
            (Parameters::Ordered(ordered), candidates)
        };
        let offsets: Vec<usize> = candidates.iter().map(|candidate| candidate.offset).collect();
        let slots = slots::resolve(context, candidates, module.accesses(entry, &offsets))?;

        let first_output = first_output(&slots);
        if first_output.is_none() {
            let hint = if module.ptx.is_none() { "; mark its output as `arg(…, \"write\")`" } else { "" };
            let why = format!("the kernel stores to no target or buffer, so it never runs{hint}");
            if matches!(dispatch.geometry, Geometry::Derived) {
                return Err(site.error(why));
            }
            context.warn(site.warning(why));
        }
        let block = match dispatch.block {
            Some(block) => block,
            None if launch::is_linear(context, &dispatch.geometry, first_output)? => {
                Dimensions::new(&[1]).default_block(&CudaLimits::LAUNCH)
            }
            None => Dimensions::new(&[1, 1]).default_block(&CudaLimits::LAUNCH),
        };
        let checked = check_block(block, &CudaLimits::LAUNCH).and_then(|()| entry.check_block(block));
        checked.map_err(|why| site.key("block").error(why))?;

        let samplers: Vec<_> = slots.iter().map(|slot| (slot.offset, slot.kind, slot.bound.sampling)).collect();
        let fingerprint = fingerprint((module.fingerprint, &entry.symbol, block, samplers));
        let pass = Self {
            cuda: cuda.clone(),
            entry: entry.clone(),
            module,
            parameters,
            slots: slots.into(),
            block,
            limits: context.target.cuda,
            once: context.pass.inputs.once,
            code: Code { fingerprint, ..Code::default() },
        };
        if !cuda.isolate && pass.samples() && pass.module.ptx.is_none() {
            return Err(site
                .key("isolate")
                .error("with `isolate: false`, a kernel that samples a texture needs source or PTX"));
        }
        Ok(pass)
    }

    /// Launched by Vulkan, such a kernel gets its sampler only if that driver compiles it from PTX.
    fn samples(&self) -> bool {
        self.slots.iter().any(|slot| slot.kind == Kind::Texture)
    }

    fn shared_bytes(&self, call: &PassCall) -> Result<u32> {
        let most = self.limits.shared_bytes;
        let bytes = call.option("shared_bytes", &self.cuda.shared_bytes, |value| match value.integer(0, u32::MAX)? {
            bytes if bytes > most => {
                Err(format!("{bytes} bytes of shared memory is past the device's limit of {most}"))
            }
            bytes => Ok(bytes),
        });
        Ok(bytes?.unwrap_or(0))
    }

    /// Machine code cannot be rewritten, and a kernel that reads its output must find its own data there.
    fn evidence(&self, output: Resource) -> Evidence {
        match (self.slots.iter().any(|slot| slot.reads && slot.bound.resource == output), &self.module.ptx) {
            (false, _) => Evidence::Fills,
            (true, Some(_)) => Evidence::Marks,
            (true, None) => Evidence::Changes,
        }
    }
}

fn load_module(context: &mut LoadContext, cuda: &CudaDispatch) -> Result<CudaModule> {
    let LoadContext { compiler, files, target, pass, .. } = *context;
    let path = &cuda.dispatch.shader;
    if cuda.file != CudaFile::Source {
        return CudaModule::read(files, path, cuda.file);
    }
    let defines = &pass.inputs.defines;
    let (module, warnings) =
        CudaModule::compile(compiler, files, files.source(path)?, defines, target.cuda.architecture)?;
    warnings.into_iter().for_each(|warning| context.warn(warning));
    Ok(module)
}

fn first_output(slots: &[Slot]) -> Option<Resource> {
    slots.iter().find(|slot| slot.writes).map(|slot| slot.bound.resource)
}

impl LoadedPass for CudaPass {
    fn usage(&self) -> Usage {
        let mut usage =
            Usage { once: self.once, partial: self.cuda.dispatch.partial, is_cuda: true, ..Usage::default() };
        self.slots.iter().for_each(|slot| usage.add(slot.bound, slot.reads, slot.writes));
        usage
    }

    fn signature(&self) -> u64 {
        self.code.fingerprint
    }

    fn arguments(&self, call: &PassCall) -> Result<PassArguments> {
        let mut push = match &self.parameters {
            Parameters::Named(named) => named.pack(call)?,
            Parameters::Ordered(ordered) => ordered.pack(call, &self.cuda.args, &self.entry)?,
        };
        push.resize(self.entry.parameter_bytes(), 0);
        Ok(PassArguments {
            packed: vec![Packed { push, ..Packed::default() }],
            counts: launch::grid(call, &self.cuda.dispatch.geometry, self.block, &CudaLimits::LAUNCH)?,
            shared_bytes: self.shared_bytes(call)?,
            ..PassArguments::default()
        })
    }

    fn build(&self, context: &BuildContext) -> Result<Recorder> {
        let marked = context
            .variant
            .shadowed_binding()
            .filter(|&slot| self.evidence(self.slots[slot].bound.resource) == Evidence::Marks);
        let launcher = recording::Launcher::new(self, context, marked)?;
        Ok(Box::new(move |commands, invocation| launcher.record(commands, invocation)))
    }

    fn warning(&self, call: &PassCall, arguments: &PassArguments) -> Option<Diagnostic> {
        launch::warning(call, &self.cuda.dispatch.geometry, first_output(&self.slots)?, self.block, arguments.counts)
    }

    fn code(&self) -> Option<&Code> {
        Some(&self.code)
    }

    fn coverage(&self) -> Option<Coverage> {
        let mut outputs: Vec<Output> = Vec::new();
        for (binding, slot) in self.slots.iter().enumerate().filter(|(_, slot)| slot.writes) {
            let resource = slot.bound.resource;
            if outputs.iter().all(|known| known.resource != resource) {
                outputs.push(Output { binding, resource, evidence: self.evidence(resource) });
            }
        }
        (!self.cuda.dispatch.partial).then_some(Coverage { block: self.block, outputs })
    }
}
