//! Tells the session when a file that the sketch read, or failed to find, has been saved.
//!
//! Editors replace files, so it watches folders. An event only triggers a check of the files' stamps, and only a
//! changed stamp counts as a save. That ignores editors' temporary files, reads and Pupil's own output.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{EventKind, RecursiveMode, Watcher};

use crate::files::{Record, Stamp};
use crate::live::Input;

/// A save is over when the files have stayed the same for this long.
const DEBOUNCE: Duration = Duration::from_millis(if cfg!(target_os = "linux") { 6 } else { 40 });
/// The time allowed for a save that is plainly half done: a file is gone, empty or still open.
const PARTIAL_SAVE_DEBOUNCE: Duration = Duration::from_millis(250);
/// Network drives and some containers send no events.
const POLL: Duration = Duration::from_millis(500);

enum Message {
    Files(Record),
    Event(notify::Event),
}

/// Gives a function that sets the files to watch.
pub fn start(session: Sender<Input>) -> impl Fn(Record) + Send + Sync {
    let (sender, messages) = std::sync::mpsc::channel();
    let events = sender.clone();
    let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let reads = |event: &notify::Event| {
            event.kind.is_access() && event.kind != EventKind::Access(AccessKind::Close(AccessMode::Write))
        };
        if let Some(event) = event.ok().filter(|event| !reads(event)) {
            let _ = events.send(Message::Event(event));
        }
    });
    std::thread::spawn(move || Watch { watcher: watcher.ok(), ..Watch::default() }.run(&messages, &session));
    move |record| drop(sender.send(Message::Files(record)))
}

type Stamps = BTreeMap<PathBuf, Option<Stamp>>;

#[derive(Default)]
struct Watch {
    watcher: Option<notify::RecommendedWatcher>,
    folders: BTreeSet<PathBuf>,
    /// The files' stamps at the last load.
    loaded: Stamps,
    /// Files that have been written to and not closed.
    open: BTreeSet<PathBuf>,
}

impl Watch {
    fn run(mut self, messages: &Receiver<Message>, session: &Sender<Input>) {
        let mut changed: Option<(Stamps, Instant)> = None;
        loop {
            match messages.recv_timeout(if changed.is_some() { DEBOUNCE / 3 } else { POLL }) {
                Ok(message) => {
                    std::iter::once(message).chain(messages.try_iter()).for_each(|message| self.handle(message))
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            let now: Stamps = self.loaded.keys().map(|path| (path.clone(), Stamp::of(path))).collect();
            let since = match changed.take() {
                Some((seen, since)) if seen == now => since,
                _ => Instant::now(),
            };
            if now == self.loaded {
                continue;
            }
            let delay = if self.is_partial_save(&now) { PARTIAL_SAVE_DEBOUNCE } else { DEBOUNCE };
            if since.elapsed() < delay {
                changed = Some((now, since));
                continue;
            }
            self.loaded = now;
            self.open.clear();
            if session.send(Input::Saved).is_err() {
                return;
            }
        }
    }

    fn is_partial_save(&self, now: &Stamps) -> bool {
        let mut changed = now.iter().filter(|(path, stamp)| self.loaded[*path] != **stamp);
        changed.any(|(path, stamp)| stamp.is_none_or(|stamp| stamp.len == 0) || self.open.contains(path))
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Files(record) => {
                // A known stamp is kept, because it may be newer than the load's and its save has been reported.
                self.loaded = record
                    .into_iter()
                    .map(|(path, seen)| (path.clone(), self.loaded.get(&path).copied().unwrap_or(seen.stamp)))
                    .collect();
                self.watch_folders();
            }
            Message::Event(event) => {
                let ours = event.paths.iter().filter(|path| self.loaded.contains_key(*path));
                match event.kind {
                    // Only Linux reports the closing.
                    EventKind::Modify(ModifyKind::Data(_)) if cfg!(target_os = "linux") => {
                        self.open.extend(ours.cloned())
                    }
                    EventKind::Access(_) => self.open.retain(|path| !event.paths.contains(path)),
                    // A watch ends when its folder is removed, even if a new folder already has the same name.
                    _ => self.folders.retain(|folder| !event.paths.contains(folder)),
                }
            }
        }
    }

    /// Watches the nearest existing folder of each file, and of what it links to.
    fn watch_folders(&mut self) {
        let Some(watcher) = &mut self.watcher else { return };
        let files = self.loaded.keys().flat_map(|path| [Some(path.clone()), dunce::canonicalize(path).ok()]).flatten();
        let folders: BTreeSet<PathBuf> = files
            .filter_map(|file| file.ancestors().skip(1).find(|folder| folder.is_dir()).map(Path::to_owned))
            .collect();
        for gone in self.folders.difference(&folders) {
            let _ = watcher.unwatch(gone);
        }
        let mut watched = BTreeSet::new();
        for folder in folders {
            if !self.folders.contains(&folder) && watcher.watch(&folder, RecursiveMode::NonRecursive).is_err() {
                // Polling still sees the saves in this folder.
                continue;
            }
            watched.insert(folder);
        }
        self.folders = watched;
    }
}
