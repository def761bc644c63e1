//! The window's keys: shortcuts, and the state that `keyboard()` shows.

use std::collections::BTreeSet;

use super::command::Command;
use super::{Input, Session};
use crate::diagnostic::Result;
use crate::plan::Keys;

#[derive(Clone, Debug)]
pub enum Key {
    Down {
        /// JavaScript's key code.
        code: Option<u8>,
        shortcut: Option<Command>,
        /// Whether Ctrl, or Command on a Mac, is held.
        control: bool,
    },
    Up(u8),
    /// The window has lost the keyboard.
    AllUp,
}

#[derive(Default)]
pub struct Keyboard {
    held: BTreeSet<u8>,
    /// Since the clock last advanced.
    pressed: BTreeSet<u8>,
    toggled: BTreeSet<u8>,
}

impl Keyboard {
    /// A press counts in exactly one frame that advances, in which its key is also down, however short the tap was.
    pub fn latch(&mut self, keys: &mut Keys, advance: bool) {
        (keys.down, keys.toggled) = (self.held.clone(), self.toggled.clone());
        if advance {
            keys.pressed = std::mem::take(&mut self.pressed);
            keys.down.extend(&keys.pressed);
        }
    }
}

impl Session {
    pub(super) fn press(&mut self, key: Key) -> Result<()> {
        // A sketch that reads the keyboard gets every plain key, and the shortcuts then need Ctrl.
        let (reads_keys, keyboard) = (self.has_signal("keyboard"), &mut self.keyboard);
        match key {
            Key::Down { shortcut: Some(command), control, .. } if control || !reads_keys => {
                return self.take(Input::Command(command));
            }
            Key::Down { code: Some(code), .. } if reads_keys && keyboard.held.insert(code) => {
                keyboard.pressed.insert(code);
                if !keyboard.toggled.remove(&code) {
                    keyboard.toggled.insert(code);
                }
            }
            Key::Down { .. } => {}
            Key::Up(code) => drop(keyboard.held.remove(&code)),
            Key::AllUp => keyboard.held.clear(),
        }
        self.pacing.needs_frame |= reads_keys;
        Ok(())
    }
}
