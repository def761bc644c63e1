//! Turns a stream of MIDI 1.0 bytes into the motions of controls.

use std::fmt;

use super::Motion;
use crate::plan::{Named, named_enum};

named_enum!(Kind { Controller = "cc", Note = "note", Bend = "bend" });

/// A knob, fader, key or wheel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Control {
    /// From 1, as devices show it.
    pub channel: u8,
    pub kind: Kind,
    #[serde(default)]
    pub number: u8,
}

impl fmt::Display for Control {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Bend => write!(out, "bend on channel {}", self.channel),
            kind => write!(out, "{} {} on channel {}", kind.name(), self.number, self.channel),
        }
    }
}

#[derive(Default)]
pub struct Decoder {
    /// The running status: later messages may leave out their status byte.
    status: u8,
    first_data_byte: Option<u8>,
}

impl Decoder {
    pub fn decode(&mut self, byte: u8) -> Option<(Control, Motion)> {
        match byte {
            // Clock ticks and the like may come in the middle of any message.
            0xf8.. => return None,
            0x80.. => {
                self.status = byte;
                self.first_data_byte = None;
                return None;
            }
            _ => {}
        }
        let Some(number) = self.first_data_byte.take() else {
            self.first_data_byte = Some(byte);
            return None;
        };
        let fraction = f64::from(byte) / 127.0;
        let (kind, number, motion) = match self.status >> 4 {
            0x8 => (Kind::Note, number, Motion::Press(0.0)),
            0x9 => (Kind::Note, number, Motion::Press(fraction)),
            // Higher numbers are channel mode messages, such as "all notes off".
            0xb if number < 120 => (Kind::Controller, number, Motion::Fraction(fraction)),
            0xe => {
                // The wheel rests at 8192, which must be the exact middle.
                let offset = f64::from(byte) * 128.0 + f64::from(number) - 8192.0;
                let max_offset = if offset > 0.0 { 8191.0 } else { 8192.0 };
                (Kind::Bend, 0, Motion::Fraction(0.5 + 0.5 * offset / max_offset))
            }
            _ => return None,
        };
        Some((Control { channel: (self.status & 0xf) + 1, kind, number }, motion))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn decoded(bytes: &[u8]) -> Vec<String> {
        let mut decoder = Decoder::default();
        let moves = bytes.iter().filter_map(|&byte| decoder.decode(byte));
        moves.map(|(control, motion)| format!("{control}: {motion:?}")).collect()
    }

    #[test]
    fn running_status_survives_a_clock_tick() {
        assert_eq!(
            decoded(&[0xb2, 74, 0xf8, 127, 75, 0]),
            ["cc 74 on channel 3: Fraction(1.0)", "cc 75 on channel 3: Fraction(0.0)"]
        );
    }

    #[test]
    fn notes_and_the_wheel_are_controls() {
        assert_eq!(
            decoded(&[0x90, 60, 127, 60, 0, 0x80, 60, 64, 0xef, 0, 64, 127, 127]),
            [
                "note 60 on channel 1: Press(1.0)",
                "note 60 on channel 1: Press(0.0)",
                "note 60 on channel 1: Press(0.0)",
                "bend on channel 16: Fraction(0.5)",
                "bend on channel 16: Fraction(1.0)"
            ]
        );
    }

    #[test]
    fn other_messages_move_nothing() {
        let stray = [1, 2];
        let exclusive = [0xb0, 7, 0xf0, 1, 2, 3, 0xf7, 4, 5];
        let program = [0xc0, 5, 6];
        let panic = [0xb0, 123, 0];
        assert_eq!(decoded(&[&stray[..], &exclusive, &program, &panic, &[0xb0, 7, 0]].concat()).len(), 1);
    }

    proptest::proptest! {
        #![proptest_config(crate::properties::seeded())]

        #[test]
        fn any_bytes_give_motions_in_range_whatever_ticks_come_between(bytes: Vec<u8>, tick in 0xf8..=0xff_u8) {
            let mut decoder = Decoder::default();
            for (control, motion) in bytes.iter().filter_map(|&byte| decoder.decode(byte)) {
                let in_range = matches!(motion, Motion::Press(fraction) | Motion::Fraction(fraction) if (0.0..=1.0).contains(&fraction));
                prop_assert!(in_range && (1..=16).contains(&control.channel) && control.number < 128);
            }
            let ticking: Vec<u8> = bytes.iter().flat_map(|&byte| [tick, byte]).collect();
            prop_assert_eq!(decoded(&ticking), decoded(&bytes));
        }
    }
}
