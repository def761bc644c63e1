//! Faults on demand, so that tests can see how they are survived.

use std::path::PathBuf;
use std::sync::LazyLock;

static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::var_os("PUPIL_FAULTS").map(Into::into));

/// Whether `PUPIL_FAULTS` names a folder with a file `name` in it. The file is removed, so a fault strikes once.
pub fn strikes(name: &str) -> bool {
    FOLDER.as_ref().is_some_and(|folder| std::fs::remove_file(folder.join(name)).is_ok())
}
