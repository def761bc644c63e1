//! NVRTC, as the compiler's child process calls it. It is loaded here, since cudarc cannot be told which file to take.
#![expect(unsafe_code, reason = "this module wraps NVRTC")]

use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::OnceLock;

use libloading::{Library, Symbol};
use serde::{Deserialize, Serialize};

use super::installation::Installation;
use crate::shader::worker::Answer;

/// Functions with no annotation are the device's. Unused variables are everyday things in a sketch.
const OPTIONS: [&str; 4] = ["--std=c++17", "--no-source-include", "-default-device", "--diag-suppress=177,550"];
const STACK_BYTES: usize = 64 << 20;

type RawProgram = *mut c_void;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unit {
    /// Names and texts: the kernel's file, then all that it may include.
    pub files: Vec<(String, String)>,
    pub architecture: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    pub log: String,
    pub ptx: String,
    /// It is empty for a card that is newer than NVRTC, whose driver then compiles the PTX.
    pub cubin: Vec<u8>,
    pub debug_ptx: String,
}

/// Why there is no output. Only `Failed` would be the same another time.
enum Failure {
    Failed(String),
    Unavailable(String),
}

impl From<libloading::Error> for Failure {
    fn from(error: libloading::Error) -> Self {
        Self::Unavailable(format!("NVRTC cannot be used; it must be of CUDA 12 or later: {error}"))
    }
}

pub fn compile(unit: &Unit) -> Answer {
    match Nvrtc::get().and_then(|nvrtc| nvrtc.compile(unit)) {
        Ok(output) => Answer::Cuda(output),
        Err(Failure::Failed(log)) => Answer::Failed(log),
        Err(Failure::Unavailable(why)) => Answer::Unavailable(why),
    }
}

struct Nvrtc {
    library: Library,
    _built_ins: Option<Library>,
    installation: Installation,
}

impl Nvrtc {
    /// It is looked for until it is found, so that a save after installing it works.
    fn get() -> Result<&'static Self, Failure> {
        static LOADED: OnceLock<Nvrtc> = OnceLock::new();
        if let Some(loaded) = LOADED.get() {
            return Ok(loaded);
        }
        let installation = Installation::find().map_err(Failure::Unavailable)?;
        // SAFETY: the user's installation of CUDA is trusted to initialise safely.
        let load = |path: &std::path::PathBuf| unsafe { Library::new(path) };
        let _built_ins = installation.built_ins.as_ref().map(load).transpose()?;
        let library = load(&installation.library)?;
        Ok(LOADED.get_or_init(|| Self { library, _built_ins, installation }))
    }

    fn compile(&self, unit: &Unit) -> Result<Output, Failure> {
        let wanted = unit.architecture;
        let Some(known) = self.architectures()?.into_iter().filter(|&known| known <= wanted).max() else {
            let why =
                format!("this NVRTC is too new for a GPU of sm_{wanted}; `pip install nvidia-cuda-nvrtc-cu12` has one");
            return Err(Failure::Unavailable(why));
        };
        let kind = if known == wanted { "sm" } else { "compute" };
        let debug_build = || self.build(unit, &[&format!("-arch=compute_{known}"), "--device-debug"])?.text("PTX");
        std::thread::scope(|scope| {
            let beside = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, debug_build);
            let program = self.build(unit, &[&format!("-arch={kind}_{known}")])?;
            let debug_ptx = beside.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(debug_build)?;
            Ok(Output {
                log: program.text("ProgramLog")?,
                ptx: program.text("PTX")?,
                cubin: program.bytes("CUBIN")?,
                debug_ptx,
            })
        })
    }

    fn architectures(&self) -> Result<Vec<u32>, Failure> {
        type Query = unsafe extern "C" fn(*mut u32) -> c_int;
        let mut count = 0;
        // SAFETY: both functions have this type, and the list has the room that the first asks for.
        unsafe {
            self.library.get::<Query>(b"nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0; count as usize];
            self.library.get::<Query>(b"nvrtcGetSupportedArchs")?(architectures.as_mut_ptr());
            Ok(architectures)
        }
    }

    fn build(&self, unit: &Unit, own_options: &[&str]) -> Result<Program<'_>, Failure> {
        type Texts = *const *const c_char;
        type Create = unsafe extern "C" fn(*mut RawProgram, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int;
        type Compile = unsafe extern "C" fn(RawProgram, c_int, Texts) -> c_int;
        let mut options: Vec<String> = OPTIONS.iter().chain(own_options).map(ToString::to_string).collect();
        options.extend(self.installation.headers.iter().map(|folder| format!("-I{}", folder.display())));
        let options = CTexts::of(options.iter());
        let names = CTexts::of(unit.files.iter().map(|(name, _)| name));
        let texts = CTexts::of(unit.files.iter().map(|(_, text)| text));
        let mut program = Program { library: &self.library, raw: std::ptr::null_mut() };
        // SAFETY: the functions have these types, and all texts end in a zero and outlive the calls.
        // The kernel's own file is a header too, in case it includes itself.
        let status = unsafe {
            let create: Symbol<Create> = self.library.get(b"nvrtcCreateProgram")?;
            let compile: Symbol<Compile> = self.library.get(b"nvrtcCompileProgram")?;
            let (text, name) = (texts.pointers[0], names.pointers[0]);
            if create(&mut program.raw, text, name, names.count(), texts.pointers.as_ptr(), names.pointers.as_ptr())
                != 0
            {
                return Err(Failure::Unavailable("NVRTC cannot make a program".into()));
            }
            compile(program.raw, options.count(), options.pointers.as_ptr())
        };
        if status == 0 { Ok(program) } else { Err(Failure::Failed(program.text("ProgramLog")?)) }
    }
}

/// An array of C's strings.
struct CTexts {
    _owned: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl CTexts {
    fn of<'a>(texts: impl Iterator<Item = &'a String>) -> Self {
        let owned: Vec<CString> = texts.map(|text| CString::new(text.as_str()).unwrap_or_default()).collect();
        Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned }
    }

    fn count(&self) -> c_int {
        self.pointers.len() as c_int
    }
}

struct Program<'a> {
    library: &'a Library,
    raw: RawProgram,
}

impl Program<'_> {
    /// `what` completes the names `nvrtcGet…Size` and `nvrtcGet…`.
    fn bytes(&self, what: &str) -> Result<Vec<u8>, Failure> {
        type Measure = unsafe extern "C" fn(RawProgram, *mut usize) -> c_int;
        type Fetch = unsafe extern "C" fn(RawProgram, *mut u8) -> c_int;
        let mut size = 0;
        // SAFETY: each such pair has these types, and the second writes as many bytes as the first says.
        unsafe {
            self.library.get::<Measure>(format!("nvrtcGet{what}Size").as_bytes())?(self.raw, &mut size);
            let mut bytes = vec![0; size];
            if size > 0 {
                self.library.get::<Fetch>(format!("nvrtcGet{what}").as_bytes())?(self.raw, bytes.as_mut_ptr());
            }
            Ok(bytes)
        }
    }

    fn text(&self, what: &str) -> Result<String, Failure> {
        Ok(String::from_utf8_lossy(&self.bytes(what)?).trim_end_matches('\0').into())
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        type Destroy = unsafe extern "C" fn(*mut RawProgram) -> c_int;
        // SAFETY: the function has this type, and refuses a program that is null.
        let _ = unsafe { self.library.get::<Destroy>(b"nvrtcDestroyProgram").map(|destroy| destroy(&mut self.raw)) };
    }
}
