//! Every read of a user's file: confined, limited, decoded and recorded.

mod allowance;
mod gltf_file;
pub mod lettering;
pub mod npy;
mod obj_file;
pub mod output;
mod picture;
mod pixels;
mod redirects;
mod sound_file;
pub mod stored;
#[cfg(test)]
mod tests;
mod text;

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use crate::diagnostic::{Diagnostic, Result, SourceFile, shown};
use crate::plan::{Mesh, Picture, limits};

pub use allowance::Allowance;
pub use pixels::Pixels;
pub use redirects::{Lookup, PACK_NAME, Redirects};
pub use sound_file::Sound;
pub use text::decode_text;

/// Tells one save of a file from the next without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub len: u64,
    modified: Option<SystemTime>,
    /// A copy that keeps the old time and length still has a new inode or change time.
    identity: (u64, i64, i64),
}

impl Stamp {
    /// `None` for a missing file.
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = std::fs::metadata(path).ok()?;
        #[cfg(unix)]
        let identity = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
        };
        #[cfg(not(unix))]
        let identity = (0, 0, 0);
        Some(Self { len: metadata.len(), modified: metadata.modified().ok(), identity })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Saving it starts a new fit.
    Source,
    /// Saving it changes the picture and keeps the fit.
    Texture,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seen {
    pub role: Role,
    /// `None` if the file was looked for in vain.
    pub stamp: Option<Stamp>,
    /// The SHA-256 of what was read; of a text file, after decoding.
    pub digest: Option<String>,
    /// The names that led to it, or to its folder.
    pub lookups: BTreeSet<Lookup>,
}

impl Seen {
    fn new(role: Role, stamp: Option<Stamp>) -> Self {
        Self { role, stamp, digest: None, lookups: BTreeSet::new() }
    }
}

/// What a load read, and what it failed to find.
pub type Record = BTreeMap<PathBuf, Seen>;

/// In lower-case hex.
pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Decoded images and meshes of the last load, so that saving a shader does not decode them again.
#[derive(Default)]
pub struct Decoded(HashMap<(PathBuf, TypeId), Asset>);

#[derive(Clone)]
struct Asset {
    value: Arc<dyn Any + Send + Sync>,
    /// The files that it came from.
    record: Record,
    /// What it took from the allowance.
    bytes: u64,
}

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

    pub fn picture(&self, path: &Path) -> Result<Arc<Picture>> {
        self.decode_once(path, |files| {
            let bytes = files.bytes(path, Role::Texture, limits::ASSET_BYTES)?;
            picture::decode(&bytes, &files.allowance).map_err(|cause| Diagnostic::in_file(path, cause))
        })
    }

    pub fn sound(&self, path: &Path) -> Result<Arc<Sound>> {
        self.decode_once(path, |files| {
            let bytes = files.bytes(path, Role::Texture, limits::ASSET_BYTES)?;
            // The decoders assert on some damaged files.
            let decoded = std::panic::catch_unwind(|| sound_file::decode(bytes));
            decoded
                .unwrap_or_else(|_| Err("the file is damaged".into()))
                .and_then(|sound| files.allowance.take(size_of_val(&sound.samples[..]) as u64).map(|()| sound))
                .map_err(|cause| Diagnostic::in_file(path, cause))
        })
    }

    pub fn mesh(&self, path: &Path) -> Result<Arc<Mesh>> {
        self.decode_once(path, |files| {
            let bytes = files.bytes(path, Role::Source, limits::ASSET_BYTES)?;
            let primitives = match extension(path).as_str() {
                "obj" => obj_file::decode(files, path, &bytes),
                "gltf" | "glb" => gltf_file::decode(files, path, &bytes),
                _ => Err(Diagnostic::error("a mesh file must end in .obj, .gltf or .glb")),
            };
            let named = |error: Diagnostic| match error.place {
                Some(_) => error,
                None => Diagnostic::in_file(path, error.message),
            };
            primitives.and_then(Mesh::new).map_err(named)
        })
    }

    fn decode_once<T: Any + Send + Sync>(&self, path: &Path, decode: impl Fn(&Files) -> Result<T>) -> Result<Arc<T>> {
        let key = (path.to_owned(), TypeId::of::<T>());
        let is_current = |asset: &&Asset| asset.record.iter().all(|(path, seen)| Stamp::of(path) == seen.stamp);
        let of_this_load = lock(&self.decoded).0.get(&key).cloned();
        let asset = match (of_this_load, self.earlier.0.get(&key).filter(is_current)) {
            (Some(asset), _) => asset,
            (_, Some(asset)) if self.allowance.take(asset.bytes).is_ok() => asset.clone(),
            _ => {
                // A reader of its own tells which files this one value came from.
                let reader = Files::new(&self.root, &self.include_folders, Decoded::default());
                let (reader, before) = (Files { allowance: self.allowance.clone(), ..reader }, self.allowance.taken());
                let value = decode(&reader).inspect_err(|_| lock(&self.record).extend(reader.record()))?;
                Asset { value: Arc::new(value), record: reader.record(), bytes: self.allowance.taken() - before }
            }
        };
        lock(&self.record).extend(asset.record.clone());
        lock(&self.decoded).0.insert(key, asset.clone());
        asset.value.downcast().map_err(|_| Diagnostic::in_file(path, "this was decoded as something else"))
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

/// Where Pupil keeps what is not part of any sketch.
pub fn cache_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("PUPIL_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(dirs::cache_dir()?.join("pupil")))
}

/// In lower case, without the dot.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// An absolute path with no `.` or `..`. Links stay, so that errors and the watcher see the name that was written.
pub fn absolute(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => {
                // The parent of a link is the parent of what it leads to.
                if clean.is_symlink() {
                    clean = dunce::canonicalize(&clean).unwrap_or(clean);
                }
                clean.pop();
            }
            _ => clean.push(part),
        }
    }
    clean
}
