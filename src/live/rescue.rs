//! Keeps a copy of the session's fits in the user's cache, for a process that is killed or crashes. The next session
//! on that sketch moves what it finds there into the sketch's `fits`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use super::Event;
use super::guard::Thread;
use crate::diagnostic::{Diagnostic, Kind, Result, shown};
use crate::files;
use crate::fit::{self, Fit};
use crate::sketch::Request;

/// A living session holds this file of its folder locked.
const LOCK: &str = "lock";
/// Writes come this long after a change, to stay out of a load's way; and again as long for each MiB, to spare the disk.
const DELAY: Duration = Duration::from_secs(1);
/// What is left of a sketch that nobody opens again goes after this long.
const SHELF_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

type Fits = Vec<Arc<Fit>>;

pub struct Rescue(Option<(Sender<Fits>, Thread<()>)>);

impl Rescue {
    /// First hands over what earlier sessions left.
    pub fn start(request: &Request, tell: &dyn Fn(Event)) -> Result<Self> {
        // Unit tests must not write to the user's cache.
        let Some(root) = files::cache_folder().filter(|_| !cfg!(test)).map(|cache| cache.join("rescue")) else {
            return Ok(Self(None));
        };
        let prefix = format!("{:.16}-", files::sha256(request.entry().as_os_str().as_encoded_bytes()));
        for (folder, _lock) in entries(&root).into_iter().filter_map(orphan) {
            let is_ours = folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix));
            let age = folder.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
            if is_ours && hand_over(&folder, request, tell) || !is_ours && age > Some(SHELF_LIFE) {
                let _ = std::fs::remove_dir_all(&folder);
            }
        }
        let (wishes, inbox) = channel();
        let thread = Thread::spawn("rescue", move || {
            Shelf { root, prefix, folder: None, written: Vec::new() }.serve(&inbox);
            Ok(())
        })?;
        Ok(Self(Some((wishes, thread))))
    }

    /// These take the place of the fits that were held before.
    pub fn hold(&self, fits: Fits) {
        let _ = self.0.as_ref().map(|(wishes, _)| wishes.send(fits));
    }

    /// Waits for the last write. What is held then stays for the next session.
    pub fn close(&mut self) {
        if let Some((wishes, thread)) = self.0.take() {
            drop(wishes);
            let _ = thread.join();
        }
    }
}

/// For a panic that ends the session.
impl Drop for Rescue {
    fn drop(&mut self) {
        self.close();
    }
}

/// In the order of their names.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<PathBuf> =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    found.retain(|path| path.file_name().is_some_and(|name| !name.to_string_lossy().starts_with('.')));
    found.sort();
    found
}

/// A folder whose session has ended, locked now.
fn orphan(folder: PathBuf) -> Option<(PathBuf, File)> {
    let lock = File::options().write(true).open(folder.join(LOCK)).ok()?;
    lock.try_lock().ok().map(|()| (folder, lock))
}

/// Gives whether every fit in `folder` is now among the sketch's.
fn hand_over(folder: &Path, request: &Request, tell: &dyn Fn(Event)) -> bool {
    let mut all = true;
    for (path, fit) in entries(folder).into_iter().filter_map(|path| Fit::open(&path).ok().map(|fit| (path, fit))) {
        let saved = request.fits_folder().and_then(|fits| {
            let is_saved = entries(&fits).iter().any(|other| Fit::open(other).is_ok_and(|other| other == fit));
            (!is_saved).then(|| fit.save_numbered(&fits, fit::RESCUED)).transpose()
        });
        let news = format!("the last session ended abruptly; its fit of step {} is in", fit.steps());
        all &= saved.is_ok();
        match saved {
            Ok(None) => {}
            Ok(Some(saved)) => tell(Event::Note(format!("{news} {}, and `load` goes on from it", shown(&saved)))),
            Err(error) => {
                let message = format!("{}; {news} {}", error.message, shown(&path));
                tell(Event::Problem(Diagnostic { kind: Kind::Warning, message, ..error }));
            }
        }
    }
    all
}

/// This session's folder. It only insures, so every failure here is ignored.
struct Shelf {
    root: PathBuf,
    prefix: String,
    /// Made with the first fit, and locked.
    folder: Option<(PathBuf, File)>,
    written: Vec<(Arc<Fit>, PathBuf)>,
}

impl Shelf {
    fn serve(mut self, wishes: &Receiver<Fits>) {
        while let Ok(mut fits) = wishes.recv() {
            let mebibytes = fits.iter().map(|fit| 2 * fit.weights.len()).sum::<usize>() >> 20;
            let due = Instant::now() + DELAY * (1 + mebibytes as u32);
            while let Ok(later) = wishes.recv_timeout(due.saturating_duration_since(Instant::now())) {
                fits = later;
            }
            self.hold(&fits);
        }
        if let Some((folder, lock)) = self.folder.filter(|_| self.written.is_empty()) {
            drop(lock);
            let _ = std::fs::remove_dir_all(folder);
        }
    }

    /// The old fits go only once the new ones are there.
    fn hold(&mut self, fits: &[Arc<Fit>]) -> Option<()> {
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
            let folder = tempfile::Builder::new().prefix(&self.prefix).tempdir_in(&self.root).ok()?;
            // It gets its name only once it is locked, or a session that starts now could take it for an orphan's.
            let lock = tempfile::NamedTempFile::new_in(&folder).ok()?;
            lock.as_file().lock().ok()?;
            let lock = lock.persist(folder.path().join(LOCK)).ok()?;
            self.folder = Some((folder.keep(), lock));
        }
        self.folder.as_ref().map(|(folder, _)| folder.as_path())
    }
}
