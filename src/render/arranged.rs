//! Every image is kept flat, top row first. A shader that wants it another way samples a copy.

use std::sync::{Arc, Mutex};

use super::{FRESH, Held};
use crate::diagnostic::Result;
use crate::files::lock;
use crate::gpu::{Commands, Image};
use crate::plan::Shape;

/// The copy of one resource, with the content that it was made from.
#[derive(Clone, Default)]
pub struct Arranged(Arc<Mutex<Option<Made>>>);

type Made = (u64, Arc<Image>);

impl Held {
    /// The image as a cube map or a volume, or if it is flat, with its bottom row first.
    pub fn arranged_as(&self, commands: &mut Commands, shape: Shape) -> Result<Arc<Image>> {
        let (source, mut slot) = (self.object.image()?, lock(&self.arranged.0));
        let copy = match slot.take() {
            Some((content, copy)) if content == self.content && content != FRESH => copy,
            earlier => {
                let copy =
                    earlier.map_or_else(|| commands.gpu().image_to_arrange(source, shape), |(_, old)| Ok(old))?;
                commands.arrange_image(source, &copy);
                copy
            }
        };
        Ok(slot.insert((self.content, copy)).1.clone())
    }
}
