//! The window's keys: shortcuts, and the state that `keyboard()` shows.

use std::collections::BTreeSet;

use super::command::Command;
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
    /// Those that have gone down since the clock last advanced.
    pressed: BTreeSet<u8>,
    toggled: BTreeSet<u8>,
    /// Those that were down in the last frame that advanced.
    were_down: BTreeSet<u8>,
    /// What the current frame sees.
    pub latched: Keys,
}

impl Keyboard {
    /// A press counts in exactly one frame that advances, in which its key is also down, however short the tap was.
    pub fn latch(&mut self, advance: bool) {
        self.latched.down = self.held.clone();
        self.latched.toggled = self.toggled.clone();
        if advance {
            self.latched.pressed = std::mem::take(&mut self.pressed);
            self.latched.down.extend(&self.latched.pressed);
            self.latched.released = &self.were_down - &self.latched.down;
            self.were_down = self.latched.down.clone();
        }
    }

    /// Gives the command of a shortcut. A sketch that reads the keyboard gets every plain key, and shortcuts then need Ctrl.
    pub fn press(&mut self, key: Key, sketch_reads_keys: bool) -> Option<Command> {
        match key {
            Key::Down { shortcut: Some(command), control, .. } if control || !sketch_reads_keys => {
                return Some(command);
            }
            // A key that is held repeats, and that is no new press.
            Key::Down { code: Some(code), .. } if sketch_reads_keys && !self.held.contains(&code) => {
                self.held.insert(code);
                self.pressed.insert(code);
                self.toggled = &self.toggled ^ &BTreeSet::from([code]);
            }
            Key::Down { .. } => {}
            Key::Up(code) => self.held.retain(|&held| held != code),
            Key::AllUp => self.held.clear(),
        }
        None
    }
}
