//! Text as editors save it.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Decodes UTF-8, UTF-16 or Latin-1, drops a byte-order mark, and ends every line with `\n`.
pub fn decode_text(bytes: &[u8]) -> String {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or_else(|| match bytes {
        [1..=127, 0, ..] => (UTF_16LE, 0),
        [0, 1..=127, ..] => (UTF_16BE, 0),
        _ if std::str::from_utf8(bytes).is_ok() => (UTF_8, 0),
        _ => (WINDOWS_1252, 0),
    });
    let (text, _) = encoding.decode_without_bom_handling(&bytes[mark..]);
    // Code pasted from a web page has no-break spaces; old Windows tools end a file with Ctrl-Z.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\u{1a}', '\0']);
    replace_all(text.into(), &[("\r\r\n", "\n"), ("\r\n", "\n"), ("\r", "\n"), ("\u{a0}", " ")])
}

/// Whether decoded bytes were no text. A ninth of random bytes are control characters, and a stray one in a comment
/// must not count.
pub fn is_binary(text: &str) -> bool {
    let start = &text.as_bytes()[..text.len().min(1 << 20)];
    let controls = start.iter().filter(|byte| byte.is_ascii_control() && !b"\t\n\x0b\x0c\x1b".contains(byte)).count();
    controls > 1 && controls * 40 > start.len()
}

/// Searches before it replaces, because `replace` copies the text even with no match, which is slow for a large mesh.
fn replace_all(text: String, pairs: &[(&str, &str)]) -> String {
    pairs.iter().fold(text, |text, (from, to)| if text.contains(from) { text.replace(from, to) } else { text })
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
