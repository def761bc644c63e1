//! One CUDA process, and what the session has given it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use base64::Engine;

use super::connection::{Connection, Printed};
use super::protocol::{Answer, Attributes, ImageLayout, Launch, Layout, Reference, Request, View};
use super::worker::WORKER_ARGUMENT;
use crate::child;
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::gpu::{Commands, CudaLaunch, Gpu, Handle, ImageFormat, Operand, SharedMemory, Turns, hand_over};
use crate::plan::limits::CudaLimits;

/// For whatever the driver does outside a kernel. Compiling PTX is the slowest of that.
const DRIVER_DEADLINE: Duration = Duration::from_secs(60);

/// One entry of a cubin, a fatbin or PTX. It holds all that a new process needs to load it again.
pub struct Kernel {
    id: u64,
    image: Arc<[u8]>,
    symbol: String,
}

impl Kernel {
    pub fn new(image: Arc<[u8]>, symbol: String) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), image, symbol })
    }
}

pub struct Process {
    pub limits: CudaLimits,
    connection: Connection,
    turns: Arc<Turns>,
    /// What the process holds, by id.
    kernels: HashMap<u64, Weak<Kernel>>,
    memories: HashMap<u64, Weak<SharedMemory>>,
}

impl Process {
    pub fn start(gpu: &Gpu, printed: Printed) -> Result<Self> {
        gpu.info().check_cuda()?;
        let turns = gpu.turns()?;
        let opened = child::own_program(WORKER_ARGUMENT).and_then(|mut command| {
            // Loading at the first launch would count against a kernel's time.
            command.env("CUDA_MODULE_LOADING", "EAGER");
            Connection::open(command, printed)
        });
        let mut connection =
            opened.map_err(|why| Diagnostic::error(format!("cannot start a process for CUDA: {why}")))?;
        let Answer::Opened(limits) = ask(&mut connection, Request::Open { uuid: gpu.info().uuid }, &turns.export()?)?
        else {
            bail!("the CUDA process does not answer");
        };
        Ok(Self { limits, connection, turns, kernels: HashMap::new(), memories: HashMap::new() })
    }

    pub fn is_alive(&mut self) -> bool {
        self.connection.is_alive()
    }

    pub fn load(&mut self, kernel: &Arc<Kernel>) -> Result<Attributes> {
        let image = base64::prelude::BASE64_STANDARD.encode(&kernel.image);
        let request = Request::Load { kernel: kernel.id, image, symbol: kernel.symbol.clone() };
        let Answer::Loaded(outcome) = ask(&mut self.connection, request, &[])? else {
            bail!("the CUDA process does not answer");
        };
        let attributes = outcome.map_err(Diagnostic::error)?;
        self.kernels.insert(kernel.id, Arc::downgrade(kernel));
        Ok(attributes)
    }

    pub fn launch(
        &mut self,
        commands: &mut Commands,
        kernel: &Arc<Kernel>,
        launch: &CudaLaunch,
        time_limit: Duration,
    ) -> Result<()> {
        if !self.kernels.contains_key(&kernel.id) {
            self.load(kernel)?;
        }
        let references = launch.operands.iter().map(|(offset, operand)| self.refer_to(*offset, operand));
        let message = Launch {
            kernel: kernel.id,
            grid: launch.grid,
            block: launch.block,
            shared_bytes: launch.shared_bytes,
            parameters: launch.parameters.clone(),
            references: references.collect::<Result<_>>()?,
        };
        let operands: Vec<&Operand> = launch.operands.iter().map(|(_, operand)| operand).collect();
        hand_over(commands, &self.turns, &operands, |turn| {
            let began = Instant::now();
            let patience = || {
                if began.elapsed() > time_limit {
                    let seconds = time_limit.as_secs_f64();
                    return Err(format!(
                        "it was stopped after {seconds} s; is a loop endless? If not, give the pass a larger `time_limit`"
                    ));
                }
                Ok(())
            };
            let answer = self.connection.ask(Request::Launch { turn, launch: message }, &[], patience);
            answer.map(drop).map_err(Diagnostic::kernel_failed)
        })
    }

    fn refer_to(&mut self, offset: usize, operand: &Operand) -> Result<Reference> {
        let memory = operand.memory()?;
        if !self.memories.contains_key(&memory.id) {
            let request = Request::Import { memory: memory.id, bytes: memory.bytes, layout: layout_of(operand) };
            ask(&mut self.connection, request, &[memory.export()?])?;
            self.memories.insert(memory.id, Arc::downgrade(memory));
        }
        let view = match operand {
            Operand::Pointer(_) => View::Pointer,
            Operand::Surface(_) => View::Surface,
            Operand::Texture(image, sampling) => View::Texture(image.possible_sampling(*sampling)),
        };
        Ok(Reference { offset, memory: memory.id, view })
    }

    /// Has the process let go of the kernels and the memory that the session no longer has.
    pub fn release_unused(&mut self) {
        let kernels = forget_dropped(&mut self.kernels);
        let memories = forget_dropped(&mut self.memories);
        if !kernels.is_empty() || !memories.is_empty() {
            // A process that has ended holds nothing.
            let _ = ask(&mut self.connection, Request::Release { kernels, memories }, &[]);
        }
    }
}

fn ask(connection: &mut Connection, request: Request, handles: &[Handle]) -> Result<Answer> {
    let began = Instant::now();
    let patience = || if began.elapsed() > DRIVER_DEADLINE { Err("the CUDA driver hangs".into()) } else { Ok(()) };
    connection.ask(request, handles, patience).map_err(Diagnostic::error)
}

fn forget_dropped<T>(held: &mut HashMap<u64, Weak<T>>) -> Vec<u64> {
    held.extract_if(|_, object| object.strong_count() == 0).map(|(id, _)| id).collect()
}

fn layout_of(operand: &Operand) -> Layout {
    match operand {
        Operand::Pointer(buffer) => Layout::Buffer { bytes: buffer.bytes },
        Operand::Surface(image) | Operand::Texture(image, _) => Layout::Image(ImageLayout {
            size: [image.size[0], image.size[1], image.slices],
            shape: image.shape,
            format: image.format.layout(),
            is_srgb: image.format == ImageFormat::Srgb,
            is_attachment: image.is_attachment(),
            levels: image.levels,
        }),
    }
}
