//! The CUDA process.

use std::collections::HashMap;
use std::io::Write;

use base64::Engine;
use cudarc::driver::result::DriverError;
use cudarc::driver::sys::CUresult;

use super::channel::Receiver;
use super::driver::{self, Device, Function, Import, Semaphore, describe};
use super::protocol::{ANSWER_MARK, Answer, Launch, Request};
use crate::gpu::Handle;

/// The first argument of a process that is to run kernels.
pub const WORKER_ARGUMENT: &str = "--cuda-process";

/// Works until the parent ends it, or closes standard input.
pub fn serve() -> ! {
    let (sender, requests) = std::sync::mpsc::channel();
    // Reading on another thread lets the process end with its parent even while a kernel runs.
    std::thread::spawn(move || {
        let _ = Receiver::of_standard_input().try_for_each(|request| sender.send(request));
        driver::exit()
    });
    let mut worker: Option<Worker> = None;
    for (request, handles) in requests {
        let answer = match (&mut worker, request) {
            (_, Request::Open { uuid }) => {
                Worker::open(uuid, handles).map(|opened| Answer::Opened(worker.insert(opened).device.limits))
            }
            (Some(worker), request) => worker.obey(request, handles),
            (None, _) => Err("CUDA has not started".into()),
        };
        let json = serde_json::to_string(&answer.unwrap_or_else(Answer::Failed)).unwrap_or_default();
        // The first line end closes whatever a kernel has left open. A failed write means that the parent has gone.
        let _ = std::io::stdout().write_all(format!("\n{ANSWER_MARK}{json}\n").as_bytes());
    }
    driver::exit()
}

struct Worker {
    device: Device,
    ready: Semaphore,
    done: Semaphore,
    functions: HashMap<u64, Function>,
    imports: HashMap<u64, Import>,
}

impl Worker {
    fn open(uuid: [u8; 16], handles: Vec<Handle>) -> Result<Self, String> {
        let [ready, done] = <[Handle; 2]>::try_from(handles).map_err(|_| "CUDA was given no semaphores")?;
        let device = Device::open(uuid)?;
        let import = |handle: Handle| {
            Semaphore::import(handle).map_err(|error| format!("CUDA cannot import a semaphore: {}", describe(error)))
        };
        Ok(Self {
            device,
            ready: import(ready)?,
            done: import(done)?,
            functions: HashMap::new(),
            imports: HashMap::new(),
        })
    }

    fn obey(&mut self, request: Request, mut handles: Vec<Handle>) -> Result<Answer, String> {
        match request {
            Request::Open { .. } => {}
            Request::Load { kernel, image, symbol } => {
                let image = base64::prelude::BASE64_STANDARD.decode(image).unwrap_or_default();
                return Ok(Answer::Loaded(Function::load(&self.device, &image, &symbol).map(
                    |(function, attributes)| {
                        self.functions.insert(kernel, function);
                        attributes
                    },
                )));
            }
            Request::Import { memory, bytes, layout } => {
                let import = Import::new(handles.pop().ok_or("CUDA was given no memory")?, bytes, layout);
                let import = import.map_err(|error| format!("CUDA cannot import a resource: {}", describe(error)))?;
                self.imports.insert(memory, import);
            }
            Request::Release { kernels, memories } => {
                self.functions.retain(|id, _| !kernels.contains(id));
                self.imports.retain(|id, _| !memories.contains(id));
            }
            Request::Launch { turn, launch } => {
                let enqueued = self.enqueue(turn, launch);
                // A quick fault fails the calls after the launch too, and is then the true cause.
                self.device.synchronize().map_err(explain_fault)?;
                enqueued.map_err(|error| format!("CUDA cannot launch it: {}", describe(error)))?;
            }
        }
        Ok(Answer::Done)
    }

    fn enqueue(&mut self, turn: u64, mut launch: Launch) -> driver::Result<()> {
        let unknown = DriverError(CUresult::CUDA_ERROR_INVALID_HANDLE);
        for reference in &launch.references {
            let handle = self.imports.get_mut(&reference.memory).ok_or(unknown)?.handle(reference.view)?;
            launch.parameters[reference.offset..][..8].copy_from_slice(&handle.to_le_bytes());
        }
        self.device.wait(&self.ready, turn)?;
        self.device.launch(self.functions.get(&launch.kernel).ok_or(unknown)?, &mut launch)?;
        self.device.signal(&self.done, turn)
    }
}

fn explain_fault(error: DriverError) -> String {
    let hint = match error.0 {
        CUresult::CUDA_ERROR_ILLEGAL_ADDRESS => {
            "; look for an index past the end of a buffer, a surface or shared memory"
        }
        CUresult::CUDA_ERROR_MISALIGNED_ADDRESS => {
            "; a surface's x counts bytes, and a pointer must be aligned to its type"
        }
        CUresult::CUDA_ERROR_LAUNCH_FAILED => "; look for a `__trap()`, and for an index past the end of a surface",
        _ => "",
    };
    format!("it faulted: {}{hint}", describe(error))
}
