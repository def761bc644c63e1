//! What `debugPrintfEXT` leaves in its buffer, and how that reads as text.
//!
//! The buffer starts with `Header`. A slot for each of the first `THREADS` threads that print follows: the thread's three
//! coordinates, and then each message's id with the words of its arguments.

use fish_printf::{Arg, printf_c_locale};

use super::interface::Scalar;
use super::{fingerprint, unpack_scalar};

pub const THREADS: u32 = 16;
pub const SLOT_WORDS: u32 = 512;
pub const HEADER_WORDS: u32 = 4;
pub const BYTES: u64 = 4 * (HEADER_WORDS + THREADS * SLOT_WORDS) as u64;

/// The words at the start.
#[derive(Clone, Copy)]
pub enum Header {
    /// How many threads have asked for a slot.
    Threads,
    /// Nothing is written while this is zero.
    IsOpen,
    /// In a draw, the only pixel that prints.
    X,
    Y,
}

/// One call of `debugPrintfEXT`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Message {
    pub format: String,
    /// Each is a scalar of 32 or 64 bits, and a number of components.
    pub arguments: Vec<(Scalar, usize)>,
    /// The compiler's name for its file, and its line.
    pub line: Option<(String, u32)>,
}

enum Piece<'a> {
    Text(&'a str),
    /// Its flags, width and precision, and its letter.
    Conversion(&'a str, char),
}

impl Message {
    /// It is never zero, which ends a slot.
    pub fn id(&self) -> u32 {
        fingerprint(self) as u32 | 1
    }

    fn words(&self) -> usize {
        self.arguments.iter().map(|(scalar, count)| count * scalar.bytes() / 4).sum()
    }

    /// As in C, but a vector is `%v3f`, and a 64-bit number `%lu` or `%ul`. The arguments' own types decide what is read.
    fn pieces(&self) -> Result<Vec<Piece<'_>>, String> {
        let mut pieces = Vec::new();
        let mut rest = self.format.as_str();
        while let Some((text, after)) = rest.split_once('%') {
            pieces.push(Piece::Text(text));
            let sized = after.trim_start_matches(|c: char| "-+ #.".contains(c) || c.is_ascii_digit());
            let flags = &after[..after.len() - sized.len()];
            let mut letters = sized.trim_start_matches(['v', '2', '3', '4', 'l', 'h']).chars();
            let is_modest = flags.split(|c: char| !c.is_ascii_digit()).all(|number| number.len() <= 3);
            match letters.next() {
                Some('%') => pieces.push(Piece::Text("%")),
                Some(letter) if "diuoxXaAeEfFgG".contains(letter) && is_modest => {
                    pieces.push(Piece::Conversion(flags, letter))
                }
                _ => {
                    return Err(format!(
                        "`%{}` is no conversion that it knows",
                        &after[..after.len() - letters.as_str().len()]
                    ));
                }
            }
            rest = letters.as_str();
            if sized.starts_with("ul") {
                rest = &rest[1..];
            }
        }
        pieces.push(Piece::Text(rest));
        Ok(pieces)
    }

    /// Whether its format suits its arguments.
    pub fn check(&self) -> Result<(), String> {
        let conversions = self.pieces()?.iter().filter(|piece| matches!(piece, Piece::Conversion(..))).count();
        if conversions != self.arguments.len() {
            return Err(format!("its format takes {conversions} values, and it is given {}", self.arguments.len()));
        }
        Ok(())
    }

    fn text(&self, words: &[u32]) -> String {
        let mut bytes: &[u8] = bytemuck::cast_slice(words);
        let mut arguments = self.arguments.iter();
        let mut text = String::new();
        for piece in self.pieces().unwrap_or_else(|_| vec![Piece::Text(&self.format)]) {
            match piece {
                Piece::Text(plain) => text += plain,
                Piece::Conversion(flags, letter) => {
                    let Some(&(scalar, count)) = arguments.next() else { continue };
                    let (own, later) = bytes.split_at(count * scalar.bytes());
                    bytes = later;
                    let components: Vec<String> =
                        own.chunks(scalar.bytes()).map(|one| number(flags, letter, scalar, one)).collect();
                    text += &components.join(", ");
                }
            }
        }
        text.trim_end().into()
    }
}

/// A letter of the wrong kind gives the value, and not its bits read as something else.
fn number(flags: &str, letter: char, scalar: Scalar, bytes: &[u8]) -> String {
    let wants_float = "aAeEfFgG".contains(letter);
    let mut wide = [0; 8];
    wide[..bytes.len()].copy_from_slice(bytes);
    let is_signed = matches!(scalar, Scalar::I32 | Scalar::Int(_, true)) && "di".contains(letter);
    let (argument, letter) = match scalar {
        _ if wants_float => (Arg::Float(unpack_scalar(scalar, bytes)), letter),
        Scalar::F32 | Scalar::F64 => (Arg::Float(unpack_scalar(scalar, bytes)), 'g'),
        Scalar::I32 if is_signed => (Arg::SInt(unpack_scalar(scalar, bytes) as i64, 64), letter),
        _ if is_signed => (Arg::SInt(i64::from_le_bytes(wide), 64), letter),
        _ => (Arg::UInt(u64::from_le_bytes(wide)), if "di".contains(letter) { 'u' } else { letter }),
    };
    let mut text = String::new();
    printf_c_locale(&mut text, format!("%{flags}{letter}").as_str(), &mut [argument]).map_or("?".into(), |_| text)
}

/// A line for each message, in the order of the threads.
pub fn read(words: &[u32], messages: &[Message]) -> Vec<String> {
    let (header, slots) = words.split_at(HEADER_WORDS as usize);
    let threads = header[Header::Threads as usize];
    let mut slots: Vec<&[u32]> = slots.chunks(SLOT_WORDS as usize).take(threads as usize).collect();
    slots.sort_by_key(|slot| [slot[2], slot[1], slot[0]]);
    let mut lines = Vec::new();
    for slot in slots {
        let (thread, mut rest) = slot.split_at(3);
        let [x, y, z] = [thread[0], thread[1], thread[2]];
        let thread = if z == 0 { format!("({x}, {y})") } else { format!("({x}, {y}, {z})") };
        while let Some((&id, after)) = rest.split_first()
            && let Some(message) = messages.iter().find(|message| message.id() == id)
            && let Some((own, later)) = after.split_at_checked(message.words())
        {
            lines.push(format!("{thread} {}", message.text(own)));
            rest = later;
        }
        if rest.first() != Some(&0) {
            lines.push(format!("{thread} … and no room for more"));
        }
    }
    if threads > THREADS {
        lines.push(format!("… and {} more threads", threads - THREADS));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(format: &str, arguments: &[(Scalar, usize)]) -> Message {
        Message { format: format.into(), arguments: arguments.into(), line: None }
    }

    #[test]
    fn conversions_read_as_in_c_and_take_vectors() {
        let types =
            [(Scalar::F32, 2), (Scalar::I32, 1), (Scalar::U32, 1), (Scalar::Int(8, false), 1), (Scalar::F32, 1)];
        let words = [1.5_f32.to_bits(), f32::NAN.to_bits(), -7_i32 as u32, 255, 0, 1, 0.25_f32.to_bits()];
        assert_eq!(message("%.2v2f|%4d|%#x|%ul|%d%%\n", &types).text(&words), "1.50, nan|  -7|0xff|4294967296|0.25%");
    }

    #[test]
    fn a_format_that_does_not_suit_is_named() {
        let one = [(Scalar::F32, 1)];
        assert_eq!(message("%f and 100%%", &one).check(), Ok(()));
        for (format, cause) in
            [("%s", "`%s`"), ("%f %f", "takes 2"), ("50%", "`%`"), ("%99999f", "`%99999f`"), ("%é", "`%é`")]
        {
            assert!(message(format, &one).check().unwrap_err().contains(cause), "{format}");
        }
    }
}
