//! Paths, in the forms that the rest of Pupil compares.

use std::path::{Component, Path, PathBuf};

/// Where Pupil keeps what is not part of any sketch.
pub fn cache_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("PUPIL_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(dirs::cache_dir()?.join("pupil")))
}

/// In lower case, without the dot.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// A leading `~` becomes the home folder, since no shell has seen what is typed in the console.
pub fn expand_home(path: &Path) -> PathBuf {
    let in_home = path.strip_prefix("~").ok().zip(dirs::home_dir());
    in_home.map_or_else(|| path.to_owned(), |(rest, home)| home.join(rest))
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
