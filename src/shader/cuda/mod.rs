//! CUDA kernels, from source through NVRTC or from compiled files, and what their code says about itself.

mod access;
mod cubin;
mod declarations;
mod entry;
mod fatbin;
mod includes;
mod installation;
mod marking;
mod messages;
pub(super) mod nvrtc;
mod ptx;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::Compiler;
use super::worker::{Answer, Job};
use crate::diagnostic::{Diagnostic, Result, SourceFile, bail};
use crate::files::{Files, Role, decode_text};
use crate::plan::{CudaFile, fingerprint, fingerprint_of_bytes, limits};

pub use access::{Access, Texel};
pub use declarations::{CType, Field, Pointee};
pub use entry::{Entry, Parameter};
pub use marking::with_marks;

/// A file's kernels, ready for the driver.
pub struct CudaModule {
    /// A cubin, a fatbin, or PTX.
    pub image: Arc<[u8]>,
    /// Machine code cannot be read, so all that is known of what a kernel does comes from this.
    pub ptx: Option<String>,
    pub entries: Vec<Entry>,
    /// Comments do not count.
    pub fingerprint: u64,
    /// For source, the PTX of a build with debug information.
    debug_ptx: Option<String>,
    /// For a `.ptx` file, which the driver's errors point into.
    text: Option<Arc<SourceFile>>,
}

impl CudaModule {
    /// Also gives the compiler's warnings.
    pub fn compile(
        compiler: &Compiler,
        files: &Files,
        source: Arc<SourceFile>,
        defines: &BTreeMap<String, String>,
        architecture: u32,
    ) -> Result<(Self, Vec<Diagnostic>)> {
        let gathered = includes::gather(files, source, defines);
        let job = Job::Cuda(nvrtc::Unit { files: gathered.texts.clone(), architecture });
        let output = match compiler.run(&job, &mut |_| Err(String::new()))? {
            Answer::Cuda(output) => output,
            Answer::Failed(log) => return Err(messages::failure(&log, &gathered)),
            Answer::Unavailable(why) => bail!("{why}"),
            _ => bail!("the compiler gave no kernel"),
        };
        let mut module = Self::of_ptx(output.ptx).map_err(Diagnostic::error)?;
        if !output.cubin.is_empty() {
            module.image = output.cubin.into();
        }
        module.debug_ptx = Some(output.debug_ptx);
        Ok((module, messages::warnings(&output.log, &gathered)))
    }

    /// Reads a file that is compiled already.
    pub fn read(files: &Files, path: &Path, kind: CudaFile) -> Result<Self> {
        let module = if kind == CudaFile::Ptx {
            let text = files.source(path)?;
            // The driver refuses anything but ASCII, even in a comment.
            let ascii = text.text.replace(|c: char| !c.is_ascii() || c == '\0', " ");
            Self::of_ptx(ascii).map(|module| Self { text: Some(text), ..module })
        } else {
            Self::of_binary(files.bytes(path, Role::Source, limits::ASSET_BYTES)?)
        };
        module.map_err(|why| Diagnostic::in_file(path, why))
    }

    fn of_ptx(text: String) -> Result<Self, String> {
        let parsed = ptx::Module::parse(&text)?;
        Ok(Self {
            image: [text.as_bytes(), &[0]].concat().into(),
            entries: parsed.entries()?,
            fingerprint: fingerprint(&parsed.tokens),
            ptx: Some(text),
            debug_ptx: None,
            text: None,
        })
    }

    /// The content decides, since the driver takes either kind under any name.
    fn of_binary(image: Vec<u8>) -> Result<Self, String> {
        let (entries, ptx) = match fatbin::is_fatbin(&image).then(|| fatbin::most_telling(&image)).transpose()? {
            Some(fatbin::Code::Ptx(bytes)) => {
                let module = Self::of_ptx(decode_text(&bytes))?;
                (module.entries, module.ptx)
            }
            Some(fatbin::Code::Cubin(bytes)) => (cubin::entries(&bytes)?, None),
            None => (cubin::entries(&image)?, None),
        };
        let fingerprint = fingerprint_of_bytes((), &image);
        Ok(Self { image: image.into(), ptx, entries, fingerprint, debug_ptx: None, text: None })
    }

    /// For source: each parameter of `entry` with its name, its type and its offset.
    pub fn declarations(&self, entry: &Entry) -> Result<Vec<Field>> {
        let debug_ptx = self.debug_ptx.as_deref().unwrap_or_default();
        declarations::of(debug_ptx, entry).map_err(|why| {
            Diagnostic::error(format!("the parameters of `{}` cannot be read from NVRTC's output: {why}", entry.name()))
        })
    }

    /// What `entry` does with the pointer or handle at each of `offsets` in its parameters. `None` for machine code.
    pub fn accesses(&self, entry: &Entry, offsets: &[usize]) -> Option<Vec<Access>> {
        Some(access::trace(&ptx::Module::parse(self.ptx.as_ref()?).ok()?, entry, offsets))
    }

    /// The driver's refusal of the image, at its line where the file is PTX.
    pub fn explain(&self, path: &Path, refusal: &str) -> Diagnostic {
        let at_line = self.text.as_ref().and_then(|text| messages::in_ptx(refusal, text));
        at_line.unwrap_or_else(|| Diagnostic::in_file(path, format!("the driver refuses it: {refusal}")))
    }
}
