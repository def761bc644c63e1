//! Moves the fits that a dead session left into its sketch's `fits`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::owner::{Claim, LOCK, Owner};
use crate::diagnostic::{Diagnostic, Result, shown};
use crate::fit::{self, Fit};
use crate::live::event::Events;
use crate::sketch::Request;

/// What is left of a sketch that nobody opens again is removed after this long.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// `root` has a folder for each session.
pub fn collect(root: &Path, owner: &Owner, request: &Request, events: &Events) {
    for folder in entries(root) {
        let Some(_lock) = lock_if_orphaned(&folder) else { continue };
        let age = folder.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        let is_done_with = match owner.claim_on(&folder) {
            Claim::None => age > Some(LIFETIME),
            Claim::Sole => hand_over(&folder, request, events),
            Claim::Shared => {
                if hand_over(&folder, request, events) {
                    // Under a name that tells no path, only its identity finds it.
                    let name = folder.file_name().unwrap_or_default().to_string_lossy();
                    let _ = std::fs::rename(&folder, root.join(format!("moved-{name}")));
                }
                false
            }
        };
        if is_done_with {
            let _ = std::fs::remove_dir_all(&folder);
        }
    }
}

/// In the order of their names, without the hidden ones.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<PathBuf> =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    found.retain(|path| path.file_name().is_some_and(|name| !name.to_string_lossy().starts_with('.')));
    found.sort();
    found
}

/// `None` for the folder of a session that is still running.
fn lock_if_orphaned(folder: &Path) -> Option<File> {
    let lock = File::options().write(true).open(folder.join(LOCK)).ok()?;
    lock.try_lock().ok()?;
    Some(lock)
}

/// Gives whether every fit in `folder` is now among the sketch's.
fn hand_over(folder: &Path, request: &Request, events: &Events) -> bool {
    let mut all = true;
    for path in entries(folder) {
        let Ok(fit) = Fit::open(&path) else { continue };
        let news = format!("the last session ended abruptly or could not save; its fit of step {} is in", fit.steps());
        match save_unless_known(&fit, request) {
            Ok(None) => {}
            Ok(Some(saved)) => events.note(format!("{news} {}, and `load` goes on from it", shown(&saved))),
            Err(error) => {
                all = false;
                let message = format!("{}; {news} {}", error.message, shown(&path));
                events.problem(Diagnostic { message, ..error }.into_warning());
            }
        }
    }
    all
}

fn save_unless_known(fit: &Fit, request: &Request) -> Result<Option<PathBuf>> {
    let fits = request.fits_folder()?;
    let is_known = entries(&fits).iter().any(|other| Fit::open(other).is_ok_and(|other| other == *fit));
    (!is_known).then(|| fit.save_numbered(&fits, fit::RESCUED)).transpose()
}
