//! Turns the window's key events into shortcuts and JavaScript key codes.

use std::collections::HashMap;

use winit::event::KeyEvent;
use winit::keyboard::{Key, KeyCode, NamedKey, PhysicalKey};
use winit::platform::modifier_supplement::KeyEventExtModifierSupplement;

use crate::live::command::{Command, Learning, VIEWS};
use crate::live::{self, ClockChange, Input, LensChange};

/// Physical keys, in runs of consecutive codes. Each run has the code of its first key.
const RUNS: &[(u8, &[KeyCode])] = {
    use KeyCode::*;
    &[
        (48, &[Digit0, Digit1, Digit2, Digit3, Digit4, Digit5, Digit6, Digit7, Digit8, Digit9]),
        (65, &[KeyA, KeyB, KeyC, KeyD, KeyE, KeyF, KeyG, KeyH, KeyI, KeyJ, KeyK, KeyL, KeyM]),
        (78, &[KeyN, KeyO, KeyP, KeyQ, KeyR, KeyS, KeyT, KeyU, KeyV, KeyW, KeyX, KeyY, KeyZ]),
        (96, &[Numpad0, Numpad1, Numpad2, Numpad3, Numpad4, Numpad5, Numpad6, Numpad7, Numpad8, Numpad9]),
        (106, &[NumpadMultiply, NumpadAdd, NumpadComma, NumpadSubtract, NumpadDecimal, NumpadDivide]),
        (112, &[F1, F2, F3, F4, F5, F6, F7, F8, F9, F10, F11, F12]),
        (8, &[Backspace, Tab]),
        (13, &[Enter]),
        (13, &[NumpadEnter]),
        (16, &[ShiftLeft, ControlLeft, AltLeft, Pause, CapsLock]),
        (16, &[ShiftRight, ControlRight, AltRight]),
        (27, &[Escape]),
        (32, &[Space, PageUp, PageDown, End, Home, ArrowLeft, ArrowUp, ArrowRight, ArrowDown]),
        (45, &[Insert, Delete]),
        (91, &[SuperLeft, SuperRight, ContextMenu]),
        (144, &[NumLock, ScrollLock]),
        (186, &[Semicolon, Equal, Comma, Minus, Period, Slash, Backquote]),
        (219, &[BracketLeft, Backslash, BracketRight, Quote]),
    ]
};

/// As in browsers, a Latin letter follows the layout, and any other key follows its physical position.
fn code(key: &Key, place: PhysicalKey) -> Option<u8> {
    match key.to_text().map(str::as_bytes) {
        Some(&[letter]) if letter.is_ascii_alphabetic() => Some(letter.to_ascii_uppercase()),
        _ => RUNS.iter().find_map(|&(first, keys)| Some(first + keys.iter().position(|&key| place == key)? as u8)),
    }
}

fn shortcut(key: &Key) -> Option<Command> {
    Some(match key.as_ref() {
        Key::Named(NamedKey::Space) => Command::Clock(ClockChange::TogglePause),
        Key::Character(".") => Command::Step(1),
        Key::Character("f") => Command::Fullscreen(None),
        Key::Character("l") => Command::Learn(Learning::Toggle),
        Key::Character("r") => Command::Reset { all: false },
        Key::Named(NamedKey::Backspace) => Command::Clear(None),
        Key::Character("+" | "=") => Command::Inspect(LensChange::Brighten(1.0)),
        Key::Character("-") => Command::Inspect(LensChange::Brighten(-1.0)),
        Key::Character("c") => Command::Inspect(LensChange::Channel(None)),
        Key::Character("s") => Command::Inspect(LensChange::Signed(None)),
        Key::Character("z") => Command::Inspect(LensChange::NextZoom),
        Key::Character("n") => Command::Inspect(LensChange::Nan(None)),
        Key::Character("0") => Command::Inspect(LensChange::Off),
        Key::Character(digit) => {
            let index = digit.parse::<usize>().ok()?.checked_sub(1)?;
            Command::View((*VIEWS.get(index)?).into())
        }
        _ => return None,
    })
}

#[derive(Default)]
pub struct Keys {
    pub control: bool,
    /// The code that each key had when it went down, since the layout may change before it comes up.
    held: HashMap<PhysicalKey, u8>,
}

impl Keys {
    pub fn input(&mut self, event: &KeyEvent, fullscreen: bool) -> Option<Input> {
        if !event.state.is_pressed() {
            return self.held.remove(&event.physical_key).map(|code| Input::Key(live::Key::Up(code)));
        }
        let plain = event.key_without_modifiers();
        // On some layouts the digits and the full stop need Shift.
        let shortcut = shortcut(&event.logical_key).or_else(|| shortcut(&plain));
        match plain {
            _ if event.repeat && shortcut != Some(Command::Step(1)) => return None,
            Key::Named(NamedKey::F11) => return Some(Input::Command(Command::Fullscreen(None))),
            Key::Named(NamedKey::Escape) if fullscreen => {
                return Some(Input::Command(Command::Fullscreen(Some(false))));
            }
            _ => {}
        }
        let code = code(&plain, event.physical_key);
        if let Some(code) = code {
            self.held.insert(event.physical_key, code);
        }
        Some(Input::Key(live::Key::Down { code, shortcut, control: self.control }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_follow_the_layout_and_other_keys_their_place() {
        let typed = |text: &str, place| code(&Key::Character(text.into()), PhysicalKey::Code(place));
        assert_eq!(typed("z", KeyCode::KeyW), Some(90));
        assert_eq!(typed("ц", KeyCode::KeyW), Some(87));
        assert_eq!(typed("&", KeyCode::Digit1), Some(49));
        assert_eq!(typed("/", KeyCode::Slash), Some(191));
    }
}
