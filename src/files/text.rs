//! Text as editors save it.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use memchr::memmem;

/// Decodes UTF-8, UTF-16 or Latin-1, drops a byte-order mark, and ends every line with `\n`.
pub fn decode_text(bytes: &[u8]) -> String {
    borrow_text(bytes).into_owned()
}

/// The same with no copy of text that is clean, since a mesh's may be large.
pub fn borrow_text(bytes: &[u8]) -> Cow<'_, str> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or_else(|| match bytes {
        [1..=127, 0, ..] => (UTF_16LE, 0),
        [0, 1..=127, ..] => (UTF_16BE, 0),
        _ if std::str::from_utf8(bytes).is_ok() => (UTF_8, 0),
        _ => (WINDOWS_1252, 0),
    });
    let (text, _) = encoding.decode_without_bom_handling(&bytes[mark..]);
    let text = match text {
        Cow::Borrowed(text) => trimmed(text).into(),
        Cow::Owned(text) => trimmed(&text).to_owned().into(),
    };
    // Code pasted from a web page has no-break spaces.
    [("\r\r\n", "\n"), ("\r\n", "\n"), ("\r", "\n"), ("\u{a0}", " ")].into_iter().fold(text, replaced)
}

/// Old Windows tools end a file with Ctrl-Z.
fn trimmed(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim_end_matches(['\u{1a}', '\0'])
}

/// Whether decoded bytes were no text. A ninth of random bytes are control characters, and a stray one in a comment
/// must not count.
pub fn is_binary(text: &str) -> bool {
    let start = &text.as_bytes()[..text.len().min(1 << 20)];
    let controls = start.iter().filter(|byte| byte.is_ascii_control() && !b"\t\n\x0b\x0c\x1b".contains(byte)).count();
    controls > 1 && controls * 40 > start.len()
}

/// Searches first, because `replace` copies the text even with no match.
fn replaced<'a>(text: Cow<'a, str>, (from, to): (&str, &str)) -> Cow<'a, str> {
    if memmem::find(text.as_bytes(), from.as_bytes()).is_some() { text.replace(from, to).into() } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_common_encoding_gives_the_same_text() {
        let utf16 = |to_bytes: fn(u16) -> [u8; 2], text: &str| text.encode_utf16().flat_map(to_bytes).collect();
        let files: [Vec<u8>; 6] = [
            "a // é\nb".into(),
            "\u{feff}a // é\r\nb".into(),
            b"a // \xe9\rb".into(),
            utf16(u16::to_le_bytes, "\u{feff}a // é\r\nb"),
            utf16(u16::to_be_bytes, "\u{feff}a // é\nb"),
            utf16(u16::to_le_bytes, "a\u{a0}// é\nb"),
        ];
        for file in files {
            assert_eq!(decode_text(&file), "a // é\nb", "{file:?}");
        }
    }
}
