//! What a script says of a CUDA kernel.

use std::path::Path;
use std::time::Duration;

use super::interface::Scalar;
use super::{Bound, Dispatch, Supplied, named_enum};

named_enum!(
    /// By the extension of a file's name.
    CudaFile { Source = "cu", Ptx = "ptx", Cubin = "cubin", Fatbin = "fatbin" }
);

impl CudaFile {
    pub fn of(path: &Path) -> Option<Self> {
        super::Named::parse(&path.extension()?.to_string_lossy().to_lowercase()).ok()
    }
}

#[derive(Clone, Debug)]
pub struct CudaDispatch {
    pub dispatch: Dispatch,
    pub file: CudaFile,
    pub shared_bytes: Option<Supplied>,
    pub args: Args,
    pub time_limit: Duration,
    /// Whether every launch runs in the CUDA process, and not only the first.
    pub isolate: bool,
}

impl CudaDispatch {
    pub const TIME_LIMIT: Duration = Duration::from_secs(2);
}

/// The parameters of compiled code, in order.
#[derive(Clone, Debug)]
pub enum Args {
    Fixed(Vec<Arg>),
    Callback(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Arg {
    /// A number as it is written: an `int` or a `float`, unless the code says which its parameter is.
    Plain {
        number: f64,
        is_float: bool,
    },
    Typed(Scalar, f64),
    Resource(Bound, Option<ArgUse>),
    /// A vector, an array or a struct, laid out as in C.
    List(Vec<Arg>),
}

named_enum!(
    /// What machine code does with a resource, which cannot be read from it.
    ArgUse { Texture = "texture", Read = "read", Write = "write", ReadWrite = "read_write" }
);
