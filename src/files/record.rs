//! What a load read, in enough detail to tell when it has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use super::Lookup;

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
pub struct FileRecord {
    pub role: Role,
    /// `None` if the file was not found.
    pub stamp: Option<Stamp>,
    /// The SHA-256 of the content. A text file is hashed after decoding.
    pub digest: Option<String>,
    /// The names that led to it, or to its folder.
    pub lookups: BTreeSet<Lookup>,
}

impl FileRecord {
    pub(super) fn new(role: Role, stamp: Option<Stamp>) -> Self {
        Self { role, stamp, digest: None, lookups: BTreeSet::new() }
    }
}

/// What a load read, and what it failed to find.
pub type Record = BTreeMap<PathBuf, FileRecord>;

/// In lower-case hex.
pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
