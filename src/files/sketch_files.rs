//! Finds and reads a sketch's files, keeps them inside the allowed folders, and records what was read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::read::{read_limited, unreadable};
use super::{
    AssetCache, FileRecord, Lookup, MemoryBudget, Record, Redirects, Role, Stamp, absolute, decode_text, lock, sha256,
};
use crate::diagnostic::{Diagnostic, Result, SourceFile, shown};
use crate::plan::limits;

/// The files that one load of a sketch may see.
pub struct Files {
    pub(super) root: PathBuf,
    pub(super) include_folders: Vec<PathBuf>,
    redirects: Result<Redirects>,
    pub(super) record: Mutex<Record>,
    sources: Mutex<Vec<Arc<SourceFile>>>,
    /// The key is the path that the lookups resolved to.
    lookups: Mutex<BTreeMap<PathBuf, BTreeSet<Lookup>>>,
    /// The assets of the previous load.
    pub(super) earlier: AssetCache,
    pub(super) decoded: Mutex<AssetCache>,
    pub memory_budget: Arc<MemoryBudget>,
}

impl Files {
    pub fn new(root: &Path, include_folders: &[PathBuf], earlier: AssetCache) -> Self {
        Self {
            root: absolute(root),
            include_folders: include_folders.iter().map(|folder| absolute(folder)).collect(),
            redirects: Redirects::read(root),
            record: Mutex::default(),
            sources: Mutex::default(),
            lookups: Mutex::default(),
            earlier,
            decoded: Mutex::default(),
            memory_budget: Arc::default(),
        }
    }

    pub fn record(&self) -> Record {
        let mut record = lock(&self.record).clone();
        let lookups = lock(&self.lookups);
        for (path, seen) in &mut record {
            let file_and_folder = path.ancestors().take(2);
            seen.lookups.extend(file_and_folder.filter_map(|found| lookups.get(found)).flatten().cloned());
        }
        record
    }

    pub fn take_asset_cache(&self) -> AssetCache {
        std::mem::take(&mut lock(&self.decoded))
    }

    /// Resolves a `name` written in the file `from`. It looks beside that file first, then in the include folders.
    pub fn locate(&self, from: &Path, name: &str) -> PathBuf {
        let folder = from.parent().unwrap_or(&self.root);
        // Sketches travel between systems, so both separators work everywhere.
        let name = name.replace('\\', "/");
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
            lock(&self.record).entry(candidate).or_insert(FileRecord::new(Role::Source, None));
        }
        beside
    }

    pub fn bytes(&self, path: &Path, role: Role, limit: u64) -> Result<Vec<u8>> {
        lock(&self.record).entry(path.to_owned()).or_insert(FileRecord::new(role, Stamp::of(path)));
        self.redirects.as_ref().map_err(Diagnostic::clone)?;
        self.confine(path)?;
        let bytes = read_limited(path, limit)?;
        self.record_digest(path, &bytes);
        Ok(bytes)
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

    fn record_digest(&self, path: &Path, content: &[u8]) {
        lock(&self.record).entry(path.to_owned()).and_modify(|seen| seen.digest = Some(sha256(content)));
    }

    pub fn source(&self, path: &Path) -> Result<Arc<SourceFile>> {
        let text = decode_text(&self.bytes(path, Role::Source, limits::TEXT_BYTES)?);
        self.record_digest(path, text.trim_end().as_bytes());
        let source = SourceFile::new(path.to_owned(), text);
        let mut sources = lock(&self.sources);
        sources.retain(|known| known.path != path);
        sources.push(source.clone());
        Ok(source)
    }

    /// Every text file read so far.
    pub fn read_sources(&self) -> Vec<Arc<SourceFile>> {
        lock(&self.sources).clone()
    }
}
