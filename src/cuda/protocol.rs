//! What the session and the CUDA process say to each other. Each message is one line of JSON, and each request
//! gets one answer.

use serde::{Deserialize, Serialize};

use crate::plan::launch::Triple;
use crate::plan::limits::CudaLimits;
use crate::plan::{Format, Sampling, Shape};

/// Answers share their pipe with all that kernels print, so each starts with this.
pub const ANSWER_MARK: &str = "\u{1}";

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// The first request. It comes with the semaphores `ready` and `done`.
    Open {
        uuid: [u8; 16],
    },
    /// `image` is in base64.
    Load {
        kernel: u64,
        image: String,
        symbol: String,
    },
    /// It comes with the memory.
    Import {
        memory: u64,
        bytes: u64,
        layout: Layout,
    },
    Release {
        kernels: Vec<u64>,
        memories: Vec<u64>,
    },
    /// It is answered when the kernel is done.
    Launch {
        turn: u64,
        launch: Launch,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Layout {
    Buffer { bytes: u64 },
    Image(ImageLayout),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ImageLayout {
    /// The width, the height, and the faces or slices.
    pub size: Triple,
    pub shape: Shape,
    pub format: Format,
    pub is_srgb: bool,
    pub is_attachment: bool,
    pub levels: u32,
}

/// How a parameter takes imported memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum View {
    Pointer,
    Surface,
    Texture(Sampling),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Reference {
    /// Where it goes in the parameters.
    pub offset: usize,
    pub memory: u64,
    pub view: View,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: u64,
    pub grid: Triple,
    pub block: Triple,
    pub shared_bytes: u32,
    pub parameters: Vec<u8>,
    pub references: Vec<Reference>,
}

/// What only the driver knows of a kernel.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Attributes {
    /// In a block, given its registers and launch bounds.
    pub most_threads: u32,
    pub registers: u32,
    pub static_shared_bytes: u32,
    pub most_dynamic_shared_bytes: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    Opened(CudaLimits),
    /// A refused kernel leaves the process as it was.
    Loaded(Result<Attributes, String>),
    Done,
    /// The process can do no more.
    Failed(String),
}
