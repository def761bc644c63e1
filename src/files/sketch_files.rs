//! Finds and reads a sketch's files, keeps them inside the allowed folders, and records what was read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::read::{read_limited, unreadable};
use super::text::is_binary;
use super::{
    AssetCache, FileRecord, Lookup, MemoryBudget, Record, Redirects, Role, Stamp, absolute, decode_text, extension,
    lock, sha256,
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
    /// Texts that stand in for what is on the disk.
    frozen: Vec<Arc<SourceFile>>,
    /// The key is the path that the lookups resolved to.
    lookups: Mutex<BTreeMap<PathBuf, BTreeSet<Lookup>>>,
    /// The assets of the previous load.
    pub(super) earlier: AssetCache,
    pub(super) decoded: Mutex<AssetCache>,
    pub memory_budget: Arc<MemoryBudget>,
    warnings: Mutex<Vec<Diagnostic>>,
}

impl Files {
    pub fn new(root: &Path, include_folders: &[PathBuf], earlier: AssetCache) -> Self {
        Self {
            root: absolute(root),
            include_folders: include_folders.iter().map(|folder| absolute(folder)).collect(),
            redirects: Redirects::read(root),
            record: Mutex::default(),
            sources: Mutex::default(),
            frozen: Vec::new(),
            lookups: Mutex::default(),
            earlier,
            decoded: Mutex::default(),
            memory_budget: Arc::default(),
            warnings: Mutex::default(),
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

    pub fn asset_cache(&self) -> AssetCache {
        lock(&self.decoded).clone()
    }

    /// The texts as this load read them, whatever has been saved since, but with `edited` in the place of its file.
    pub fn with_edit(&self, edited: Arc<SourceFile>) -> Self {
        let frozen = std::iter::once(edited).chain(self.read_sources()).collect();
        Self { frozen, ..Self::new(&self.root, &self.include_folders, self.asset_cache()) }
    }

    /// For something in a file that is wrong or left out, and does not stop the load.
    pub fn warn(&self, warning: Diagnostic) {
        let mut warnings = lock(&self.warnings);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        lock(&self.warnings).clone()
    }

    /// Resolves a `name` written in the file `from`. It looks beside that file first, then in the include folders.
    pub fn locate(&self, from: &Path, name: &str) -> PathBuf {
        self.locate_with(from, name, |_, _| None)
    }

    /// The same for a name that an exporter wrote on another machine. It may be in another letter case, and may
    /// start with folders that are not here.
    pub(super) fn locate_exported(&self, from: &Path, name: &str) -> PathBuf {
        self.locate_with(from, name, |folder, name| {
            let parts: Vec<&str> = name.split('/').filter(|part| !["", "."].contains(part)).collect();
            let mut tails = (0..parts.len()).map(|start| &parts[start..]).filter(|tail| tail.len() <= 32);
            tails.find_map(|tail| self.find_in_any_case(folder, tail))
        })
    }

    fn find_in_any_case(&self, folder: &Path, parts: &[&str]) -> Option<PathBuf> {
        let step = |path: PathBuf, part: &&str| {
            let exact = absolute(&path.join(part));
            if exact.exists() {
                return Some(exact);
            }
            self.confine(&path).ok()?;
            let names = std::fs::read_dir(&path).ok()?.flatten().map(|entry| entry.file_name());
            let alike = names.filter(|name| name.to_string_lossy().to_lowercase() == part.to_lowercase());
            Some(path.join(alike.min()?))
        };
        parts.iter().try_fold(folder.to_owned(), step).filter(|path| path.is_file())
    }

    /// `fallback` is asked with the folder and the name, where no file has exactly that name.
    fn locate_with(&self, from: &Path, name: &str, fallback: impl Fn(&Path, &str) -> Option<PathBuf>) -> PathBuf {
        let folder = from.parent().unwrap_or(&self.root);
        // Sketches travel between systems, so both separators work everywhere.
        let name = name.replace('\\', "/");
        let packed = self.redirects.as_ref().ok().and_then(|redirects| redirects.follow(&self.root, folder, &name));
        let found = packed.unwrap_or_else(|| self.search(folder, &name));
        let found = if found.exists() { found } else { fallback(folder, &name).unwrap_or(found) };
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
        if let Some(frozen) = self.frozen.iter().find(|frozen| frozen.path == path) {
            return Ok(frozen.clone());
        }
        let text = decode_text(&self.bytes(path, Role::Source, limits::TEXT_BYTES)?);
        if is_binary(&text) {
            let kind = if extension(path) == "rhai" { "script" } else { "shader" };
            let hint = if text.starts_with("\u{3}\u{2}#\u{7}") {
                "SPIR-V, whose name must end in .spv"
            } else {
                "a binary file"
            };
            return Err(Diagnostic::in_file(path, format!("this is not a {kind}, but {hint}")));
        }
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
