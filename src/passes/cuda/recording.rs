//! Launches a loaded kernel: in the CUDA process, or from Vulkan's own commands.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use super::CudaPass;
use super::slots::{Kind, Slot};
use crate::cuda::{Attributes, Kernel, Runtime};
use crate::diagnostic::{Diagnostic, Result};
use crate::gpu::{Commands, CudaFunction, CudaLaunch, Operand};
use crate::passes::interface::{BuildContext, Invocation};
use crate::plan::launch::{Triple, show};
use crate::resources::Object;
use crate::shader::cuda::with_marks;

pub struct Launcher {
    runtime: Arc<Runtime>,
    kernel: Arc<Kernel>,
    attributes: Attributes,
    time_limit: Duration,
    slots: Arc<[Slot]>,
    block: Triple,
    /// The slot whose stores are marked in the invocation's shadow.
    marked: Option<usize>,
    /// With `isolate: false`, what runs the kernel once it has come through a launch in the CUDA process.
    in_vulkan: Option<Arc<CudaFunction>>,
    has_run: Cell<bool>,
}

impl Launcher {
    pub fn new(pass: &CudaPass, context: &BuildContext, marked: Option<usize>) -> Result<Self> {
        let CudaPass { cuda, module, entry, block, .. } = pass;
        let site = &context.pass.site;
        let image: Arc<[u8]> = match marked.and(module.ptx.as_ref()) {
            Some(ptx) => with_marks(ptx, entry)
                .ok_or_else(|| site.error("the kernel's stores cannot be followed"))?
                .into_bytes()
                .into(),
            None => module.image.clone(),
        };
        let kernel = Kernel::new(image.clone(), entry.symbol.clone());
        let attributes = context.cuda.load(&kernel)?.map_err(|refusal| match marked {
            Some(_) => site.error(format!("the kernel's stores cannot be followed: {}", refusal.message)),
            None => module.explain(&cuda.dispatch.shader, &refusal.message).or_at(&site.key("shader")),
        })?;
        let threads: u32 = block.iter().product();
        if threads > attributes.most_threads {
            let Attributes { most_threads, registers, .. } = attributes;
            return Err(site.key("block").error(format!(
                "`block` {} has {threads} threads; with {registers} registers each, the device's limit is {most_threads}",
                show(*block)
            )));
        }
        let leaves_isolation = !cuda.isolate && context.variant.shadowed_binding().is_none();
        let ptx = module.ptx.as_ref().filter(|_| pass.samples()).map(|ptx| [ptx.as_bytes(), &[0]].concat());
        let in_vulkan =
            leaves_isolation.then(|| CudaFunction::new(context.gpu, ptx.as_deref().unwrap_or(&image), &entry.symbol));
        Ok(Self {
            runtime: context.cuda.clone(),
            kernel,
            attributes,
            time_limit: cuda.time_limit,
            slots: pass.slots.clone(),
            block: *block,
            marked,
            in_vulkan: in_vulkan.transpose().map_err(|error| error.or_at(&site.key("isolate")))?,
            has_run: Cell::new(false),
        })
    }

    pub fn record(&self, commands: &mut Commands, invocation: &Invocation) -> Result<()> {
        let Invocation { pass, arguments, store, shadow, .. } = invocation;
        let Attributes { static_shared_bytes, most_dynamic_shared_bytes, .. } = self.attributes;
        if arguments.shared_bytes > most_dynamic_shared_bytes {
            return Err(pass.site.key("shared_bytes").error(format!(
                "`shared_bytes`: beside the kernel's own {static_shared_bytes} bytes, the device's limit is {most_dynamic_shared_bytes}"
            )));
        }
        let mut launch = CudaLaunch {
            grid: arguments.counts,
            block: self.block,
            shared_bytes: arguments.shared_bytes,
            parameters: arguments.packed[0].push.clone(),
            operands: Vec::new(),
        };
        for slot in self.slots.iter() {
            let operand = match slot.arranged {
                Some(stack) => {
                    Operand::Texture(store.arranged(commands, slot.bound.resource, stack)?, slot.bound.sampling)
                }
                None => operand(slot, store.object(slot.bound.resource)?)?,
            };
            launch.operands.push((slot.offset, operand));
        }
        if let Some((slot, shadow)) = self.marked.map(|slot| &self.slots[slot]).zip(*shadow) {
            add_marking_parameters(&mut launch, slot, store.object(slot.bound.resource)?, shadow)?;
        }
        let launched = match self.in_vulkan.as_ref().filter(|_| self.has_run.get()) {
            Some(function) => function.launch(commands, &launch),
            None => self.runtime.launch(commands, &self.kernel, &launch, self.time_limit),
        };
        launched.map_err(|error| Diagnostic { message: format!("`{}`: {}", pass.name, error.message), ..error })?;
        self.has_run.set(true);
        for slot in self.slots.iter().filter(|slot| slot.writes) {
            if let Object::Image(image) = store.object(slot.bound.resource)? {
                commands.update_mipmaps(image);
            }
        }
        Ok(())
    }
}

fn operand(slot: &Slot, object: &Object) -> Result<Operand> {
    Ok(match slot.kind {
        Kind::Pointer => Operand::Pointer(object.buffer()?.clone()),
        Kind::Surface => Operand::Surface(object.image()?.clone()),
        Kind::Texture => Operand::Texture(object.image()?.clone(), slot.bound.sampling),
    })
}

/// Those that `with_marks` has given the kernel.
fn add_marking_parameters(launch: &mut CudaLaunch, slot: &Slot, output: &Object, shadow: &Object) -> Result<()> {
    let start = launch.parameters.len().next_multiple_of(8);
    let bytes = output.buffer().map_or(0, |buffer| buffer.bytes);
    launch.parameters.resize(start, 0);
    launch.parameters.extend([0, bytes, 0].into_iter().flat_map(u64::to_le_bytes));
    launch.operands.push((start, operand(slot, output)?));
    launch.operands.push((start + 16, operand(slot, shadow)?));
    Ok(())
}
