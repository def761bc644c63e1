//! Keeps a copy of the session's fits in the user's cache, for a process that is killed or crashes. The next session
//! on that sketch moves what it finds there into the sketch's `fits`.

mod hand_over;
mod owner;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use super::event::Events;
use crate::diagnostic::Result;
use crate::files;
use crate::fit::Fit;
use crate::sketch::Request;
use crate::threads::Thread;
use owner::Owner;
use writer::Writer;

type Fits = Vec<Arc<Fit>>;
/// Each fit that is on the disk, with its folder.
type Written = Vec<(Arc<Fit>, PathBuf)>;

/// It holds the writer's thread, unless it is closed or there is no cache.
pub struct Rescue(Option<(Sender<Fits>, Thread<Written>)>);

impl Rescue {
    /// First hands over what earlier sessions left.
    pub fn start(request: &Request, events: &Events) -> Result<Self> {
        // Unit tests must not write to the user's cache.
        let Some(root) = files::cache_folder().filter(|_| !cfg!(test)).map(|cache| cache.join("rescue")) else {
            return Ok(Self(None));
        };
        let owner = Owner::of(&request.entry());
        hand_over::collect(&root, &owner, request, events);
        let (sender, receiver) = channel();
        let thread = Thread::spawn("rescue", move || Ok(Writer::new(root, owner).serve(&receiver)))?;
        Ok(Self(Some((sender, thread))))
    }

    /// These take the place of the fits that were held before.
    pub fn hold(&self, fits: Fits) {
        if let Some((sender, _)) = &self.0 {
            // The thread runs until the sender is dropped.
            let _ = sender.send(fits);
        }
    }

    /// Waits for the last write. What is held then stays for the next session.
    pub fn close(&mut self) -> Written {
        let Some((sender, thread)) = self.0.take() else { return Vec::new() };
        drop(sender);
        thread.join().unwrap_or_default()
    }

    /// The same, with only `fits` left for the next session.
    pub fn close_with(&mut self, fits: Fits) -> Written {
        self.hold(fits);
        self.close()
    }
}

/// For a panic that ends the session.
impl Drop for Rescue {
    fn drop(&mut self) {
        self.close();
    }
}
