//! Where a packed sketch finds the files that used to lie outside it. No source is rewritten, so none can be broken.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{absolute, decode_text, read_limited, stored};
use crate::diagnostic::{Result, SourceFile};
use crate::plan::limits;

pub const PACK_NAME: &str = "pupil-pack.json";
const VERSION: u32 = 1;

/// A name written in a file in `folder`, and the path that it resolved to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lookup {
    pub folder: PathBuf,
    pub name: String,
    pub found: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Redirects {
    version: u32,
    /// By the folder that a name is written in, then by that name. Paths start at the sketch's folder.
    paths: BTreeMap<String, BTreeMap<String, String>>,
}

/// The path as text, with `/` as the separator on every system.
fn portable(relative: &Path) -> String {
    let parts: Vec<_> = relative.iter().map(|part| part.to_string_lossy()).collect();
    if parts.is_empty() { ".".into() } else { parts.join("/") }
}

impl Redirects {
    /// The lookups' paths must be relative to the sketch's folder.
    pub fn new(lookups: impl IntoIterator<Item = Lookup>) -> Self {
        let mut paths: BTreeMap<String, BTreeMap<_, _>> = BTreeMap::new();
        for Lookup { folder, name, found } in lookups {
            paths.entry(portable(&folder)).or_default().insert(name, portable(&found));
        }
        Self { version: VERSION, paths }
    }

    /// Empty for a sketch that was not packed.
    pub(super) fn read(root: &Path) -> Result<Self> {
        let path = root.join(PACK_NAME);
        if !path.is_file() || path.is_symlink() {
            return Ok(Self::new([]));
        }
        let text = decode_text(&read_limited(&path, limits::TEXT_BYTES)?);
        stored::parse(&SourceFile::new(path, text), VERSION)
    }

    /// The result is confined when it is read, like any other path.
    pub(super) fn follow(&self, root: &Path, folder: &Path, name: &str) -> Option<PathBuf> {
        let found = self.paths.get(&portable(folder.strip_prefix(root).ok()?))?.get(name)?;
        Some(absolute(&root.join(found)))
    }

    pub fn text(&self) -> Option<String> {
        (!self.paths.is_empty()).then(|| stored::text(self))
    }
}
