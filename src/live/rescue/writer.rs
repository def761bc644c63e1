//! Writes this session's fits to its folder in the cache. That is only insurance, so every failure here is ignored.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::owner::{LOCK, Owner};
use crate::fit::Fit;

/// Writes come this long after a change, to stay out of a load's way; and again as long for each MiB, to spare the disk.
const DELAY: Duration = Duration::from_secs(1);

pub struct Writer {
    root: PathBuf,
    owner: Owner,
    /// It is made for the first fit, and locked.
    folder: Option<(PathBuf, File)>,
    written: Vec<(Arc<Fit>, PathBuf)>,
}

impl Writer {
    pub fn new(root: PathBuf, owner: Owner) -> Self {
        Self { root, owner, folder: None, written: Vec::new() }
    }

    /// Keeps the latest set of fits on the disk until the sender is dropped. Gives what is there then.
    pub fn serve(mut self, sets: &Receiver<Vec<Arc<Fit>>>) -> Vec<(Arc<Fit>, PathBuf)> {
        while let Ok(mut fits) = sets.recv() {
            let mebibytes = fits.iter().map(|fit| 2 * fit.weights.len()).sum::<usize>() >> 20;
            let due = Instant::now() + DELAY * (1 + mebibytes as u32);
            while let Ok(later) = sets.recv_timeout(due.saturating_duration_since(Instant::now())) {
                fits = later;
            }
            self.replace(&fits);
        }
        if let Some((folder, lock)) = self.folder.filter(|_| self.written.is_empty()) {
            drop(lock);
            let _ = std::fs::remove_dir_all(folder);
        }
        self.written
    }

    /// The old fits go only once the new ones are there.
    fn replace(&mut self, fits: &[Arc<Fit>]) -> Option<()> {
        for fit in fits {
            if self.written.iter().all(|(written, _)| written != fit) {
                let path = fit.save_numbered(self.folder()?, "").ok()?;
                self.written.push((fit.clone(), path));
            }
        }
        for (_, path) in self.written.extract_if(.., |(written, _)| !fits.contains(written)) {
            let _ = std::fs::remove_dir_all(path);
        }
        Some(())
    }

    fn folder(&mut self) -> Option<&Path> {
        if self.folder.is_none() {
            std::fs::create_dir_all(&self.root).ok()?;
            let folder = tempfile::Builder::new().prefix(&self.owner.prefix()).tempdir_in(&self.root).ok()?;
            self.owner.mark(folder.path()).ok()?;
            // The lock gets its name only once it is held, or a session that starts now could take the folder for an orphan.
            let lock = tempfile::NamedTempFile::new_in(&folder).ok()?;
            lock.as_file().lock().ok()?;
            let lock = lock.persist(folder.path().join(LOCK)).ok()?;
            self.folder = Some((folder.keep(), lock));
        }
        self.folder.as_ref().map(|(folder, _)| folder.as_path())
    }
}
