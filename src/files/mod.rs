//! Every read of a user's file: confined, limited, decoded and recorded.

mod allowance;
mod assets;
mod gltf_file;
pub mod lettering;
pub mod npy;
mod obj_file;
pub mod output;
mod paths;
mod picture;
mod pixels;
mod record;
mod redirects;
mod sound_file;
pub mod stored;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::diagnostic::{Diagnostic, Result, SourceFile, shown};
use crate::plan::limits;

pub use allowance::Allowance;
pub use assets::Decoded;
pub use paths::{absolute, cache_folder, extension};
pub use pixels::Pixels;
pub use record::{Record, Role, Seen, Stamp, sha256};
pub use redirects::{Lookup, PACK_NAME, Redirects};
pub use sound_file::Sound;
pub use text::decode_text;

/// The files that one load of a sketch may see.
pub struct Files {
    root: PathBuf,
    include_folders: Vec<PathBuf>,
    redirects: Result<Redirects>,
    record: Mutex<Record>,
    sources: Mutex<Vec<Arc<SourceFile>>>,
    /// By what they found.
    lookups: Mutex<BTreeMap<PathBuf, BTreeSet<Lookup>>>,
    earlier: Decoded,
    decoded: Mutex<Decoded>,
    pub allowance: Arc<Allowance>,
}

/// A panic elsewhere leaves this plain data usable.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Files {
    pub fn new(root: &Path, include_folders: &[PathBuf], earlier: Decoded) -> Self {
        Self {
            root: absolute(root),
            include_folders: include_folders.iter().map(|folder| absolute(folder)).collect(),
            redirects: Redirects::read(root),
            record: Mutex::default(),
            sources: Mutex::default(),
            lookups: Mutex::default(),
            earlier,
            decoded: Mutex::default(),
            allowance: Arc::default(),
        }
    }

    pub fn record(&self) -> Record {
        let (mut record, lookups) = (lock(&self.record).clone(), lock(&self.lookups));
        for (path, seen) in &mut record {
            seen.lookups.extend(path.ancestors().take(2).filter_map(|found| lookups.get(found)).flatten().cloned());
        }
        record
    }

    pub fn take_decoded(&self) -> Decoded {
        std::mem::take(&mut lock(&self.decoded))
    }

    /// The file that `name` means in `from`: beside it, or else in an include folder.
    pub fn locate(&self, from: &Path, name: &str) -> PathBuf {
        // Sketches travel between systems, so both separators work everywhere.
        let (folder, name) = (from.parent().unwrap_or(&self.root), name.replace('\\', "/"));
        let packed = self.redirects.as_ref().ok().and_then(|redirects| redirects.follow(&self.root, folder, &name));
        let found = packed.unwrap_or_else(|| self.search(folder, &name));
        let lookup = Lookup { folder: folder.into(), name, found: found.clone() };
        lock(&self.lookups).entry(found.clone()).or_default().insert(lookup);
        found
    }

    fn search(&self, folder: &Path, name: &str) -> PathBuf {
        let beside = absolute(&folder.join(name));
        let others = self.include_folders.iter().map(|folder| absolute(&folder.join(name)));
        for candidate in std::iter::once(beside.clone()).chain(others) {
            if candidate.exists() {
                return candidate;
            }
            lock(&self.record).entry(candidate).or_insert(Seen::new(Role::Source, None));
        }
        beside
    }

    pub fn bytes(&self, path: &Path, role: Role, limit: u64) -> Result<Vec<u8>> {
        lock(&self.record).entry(path.to_owned()).or_insert(Seen::new(role, Stamp::of(path)));
        self.redirects.as_ref().map_err(Diagnostic::clone)?;
        self.confine(path)?;
        read_limited(path, limit).inspect(|bytes| self.note_content(path, bytes))
    }

    /// Refuses a path that does not exist, or whose links lead out of the allowed folders.
    pub fn confine(&self, path: &Path) -> Result<()> {
        let real = dunce::canonicalize(path).map_err(|error| unreadable(path, &error))?;
        let mut folders = std::iter::once(&self.root).chain(&self.include_folders);
        if !folders.any(|folder| dunce::canonicalize(folder).is_ok_and(|folder| real.starts_with(folder))) {
            let folder = shown(real.parent().filter(|_| !real.is_dir()).unwrap_or(&real));
            let message = format!("this is outside the sketch's folder; to allow it, add `-I {folder}`");
            return Err(Diagnostic::in_file(path, message));
        }
        Ok(())
    }

    fn note_content(&self, path: &Path, content: &[u8]) {
        lock(&self.record).entry(path.to_owned()).and_modify(|seen| seen.digest = Some(sha256(content)));
    }

    pub fn source(&self, path: &Path) -> Result<Arc<SourceFile>> {
        let text = decode_text(&self.bytes(path, Role::Source, limits::TEXT_BYTES)?);
        self.note_content(path, text.trim_end().as_bytes());
        let (source, mut sources) = (SourceFile::new(path.to_owned(), text), lock(&self.sources));
        sources.retain(|known| known.path != path);
        sources.push(source.clone());
        Ok(source)
    }

    /// Every text file read so far.
    pub fn read_sources(&self) -> Vec<Arc<SourceFile>> {
        lock(&self.sources).clone()
    }
}

/// Reads a file that the user named on the command line or in the console, which may be anywhere.
pub fn read_limited(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let metadata = std::fs::metadata(path).map_err(|error| unreadable(path, &error))?;
    // Opening a pipe or a device could wait for ever.
    if !metadata.is_file() {
        return Err(Diagnostic::in_file(path, "this is not an ordinary file"));
    }
    if metadata.len() > limit {
        return Err(Diagnostic::in_file(path, format!("the file has {} bytes; the limit is {limit}", metadata.len())));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    let read = std::fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    read.map_err(|error| unreadable(path, &error))?;
    Ok(bytes)
}

fn unreadable(path: &Path, error: &std::io::Error) -> Diagnostic {
    match error.kind() {
        std::io::ErrorKind::NotFound => Diagnostic::in_file(path, "file not found"),
        _ => Diagnostic::in_file(path, format!("cannot read the file: {error}")),
    }
}
