//! Faults on demand, so that tests can see how they are survived.

use std::path::PathBuf;
use std::sync::LazyLock;

static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::var_os("PUPIL_FAULTS").map(Into::into));

/// Whether `PUPIL_FAULTS` names a folder with a file `name` in it. The fault lasts for as long as the file does.
pub fn is_present(name: &str) -> bool {
    FOLDER.as_ref().is_some_and(|folder| folder.join(name).exists())
}

/// The same, but the file is removed, so that the fault happens once.
pub fn take(name: &str) -> bool {
    FOLDER.as_ref().is_some_and(|folder| std::fs::remove_file(folder.join(name)).is_ok())
}
