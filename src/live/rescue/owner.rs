//! Tells which sketch a folder of rescued fits belongs to, even through a link or after a rename.

use std::path::{Path, PathBuf};

use crate::files::{read_limited, sha256};

/// A living session holds this file of its folder locked.
pub const LOCK: &str = "lock";
/// This file holds the owner's identity.
const IDENTITY: &str = "sketch";

pub struct Owner {
    /// The sketch's script or shader, as it was named.
    entry: PathBuf,
    /// The same with its links resolved.
    real_entry: PathBuf,
    /// It stays the same when a folder is renamed or moved within its file system.
    identity: Option<String>,
}

fn prefix_of(entry: &Path) -> String {
    format!("{:.16}-", sha256(entry.as_os_str().as_encoded_bytes()))
}

/// The time of creation tells a folder from a deleted one whose inode it has been given.
fn identity_of(entry: &Path) -> Option<String> {
    let folder = entry.parent()?.metadata().ok()?;
    let created = folder.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    #[cfg(unix)]
    let (device, inode) = {
        use std::os::unix::fs::MetadataExt;
        (folder.dev(), folder.ino())
    };
    // With no inode, there is only the time to go by.
    #[cfg(not(unix))]
    let (device, inode) = created.map(|_| (0, 0))?;
    let name = sha256(entry.file_name()?.as_encoded_bytes());
    Some(format!("{device} {inode} {} {name}\n", created.unwrap_or_default().as_nanos()))
}

impl Owner {
    pub fn of(entry: &Path) -> Self {
        // Sketches that link to one script are still different sketches, so only the folder is resolved for a script.
        let is_script = crate::files::extension(entry) == "rhai";
        let in_real_folder = || Some(dunce::canonicalize(entry.parent()?).ok()?.join(entry.file_name()?));
        let real_entry = if is_script { in_real_folder() } else { dunce::canonicalize(entry).ok() };
        let real_entry = real_entry.unwrap_or_else(|| entry.to_owned());
        Self { entry: entry.to_owned(), identity: identity_of(&real_entry), real_entry }
    }

    /// The start of the names of its folders.
    pub fn prefix(&self) -> String {
        prefix_of(&self.real_entry)
    }

    /// Marks a new folder as this owner's.
    pub fn mark(&self, folder: &Path) -> std::io::Result<()> {
        self.identity.iter().try_for_each(|identity| std::fs::write(folder.join(IDENTITY), identity))
    }

    pub fn claim_on(&self, folder: &Path) -> Claim {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        // A folder may be named after a path with links in it, and may have no identity.
        let has_path = [&self.entry, &self.real_entry].iter().any(|entry| name.starts_with(&prefix_of(entry)));
        let marked = read_limited(&folder.join(IDENTITY), 1024).ok();
        match marked.zip(self.identity.as_ref()).map(|(marked, own)| marked == own.as_bytes()) {
            Some(true) => Claim::Sole,
            Some(false) if has_path => Claim::Shared,
            None if has_path => Claim::Sole,
            _ => Claim::None,
        }
    }
}

pub enum Claim {
    None,
    /// Another folder had this path. It may have been made anew, or moved away, and then it has a claim too.
    Shared,
    Sole,
}
