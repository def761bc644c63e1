//! Mends the sizes in a WAV file's header. Recorders that stream or crash leave them wrong, and players pass over that.

use memchr::memmem;

const HEADER_BYTES: usize = 12;
/// The format tags of integer and float samples, and of the form that can hold either.
const UNCOMPRESSED: [[u8; 2]; 3] = [[1, 0], [3, 0], [0xfe, 0xff]];
/// The chunks that editors put after the samples.
const TRAILERS: [&[u8]; 7] = [b"LIST", b"id3 ", b"ID3 ", b"cue ", b"smpl", b"bext", b"iXML"];

/// Whether a chunk could start here.
fn starts_chunk(bytes: &[u8]) -> bool {
    bytes.len() >= 8 && bytes[0] != b' ' && bytes[..4].iter().all(|byte| byte.is_ascii_graphic() || *byte == b' ')
}

/// The same for a chunk that also ends within the file, which samples seldom seem to do.
fn holds_chunk(bytes: &[u8]) -> bool {
    starts_chunk(bytes) && stated_size(bytes) <= bytes.len() - 8
}

fn stated_size(chunk: &[u8]) -> usize {
    u32::from_le_bytes([chunk[4], chunk[5], chunk[6], chunk[7]]) as usize
}

fn add_chunk(file: &mut Vec<u8>, name: &[u8], body: &[u8]) {
    for part in [name, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]] {
        file.extend_from_slice(part);
    }
}

fn is_tag_or_padding(after: &[u8]) -> bool {
    after.starts_with(b"ID3") || after.starts_with(b"TAG") || after.iter().all(|&byte| byte == 0)
}

/// The samples at the start of `bytes`, which are more than the `stated` size if that was last written too early.
fn all_samples(bytes: &[u8], stated: usize) -> &[u8] {
    let is_trailer =
        |&at: &usize| TRAILERS.iter().any(|name| bytes[at..].starts_with(name)) && starts_chunk(&bytes[at..]);
    &bytes[..(stated..bytes.len()).find(is_trailer).unwrap_or(bytes.len())]
}

/// The format chunk with its sizes worked out from its channels and bits.
fn mended_format(stated: &[u8]) -> Vec<u8> {
    let mut format = stated.to_vec();
    if format.len() >= 16 && UNCOMPRESSED.contains(&[format[0], format[1]]) {
        let number = |at: usize| u16::from_le_bytes([stated[at], stated[at + 1]]);
        let frame_bytes = number(2).wrapping_mul(number(14).div_ceil(8));
        if number(12) < frame_bytes {
            format[12..14].copy_from_slice(&frame_bytes.to_le_bytes());
        }
        format.truncate(if format[0] == 0xfe { 40 } else { 16 });
    }
    format
}

/// The file as its format and its samples alone, with true sizes. `None` if it is no WAV file that has both.
pub fn mended(bytes: &[u8]) -> Option<Vec<u8>> {
    if !matches!(bytes.get(..4)?, b"RIFF" | b"RF64") || bytes.get(8..HEADER_BYTES)? != b"WAVE" {
        return None;
    }
    let mut format = None;
    let mut samples = None;
    let mut rest = &bytes[HEADER_BYTES..];
    while starts_chunk(rest) && (format.is_none() || samples.is_none()) {
        let size = stated_size(rest).min(rest.len() - 8);
        let (body, after) = rest[8..].split_at(size);
        // A chunk of odd size should be followed by a byte of padding.
        let after = if size % 2 == 1 && !holds_chunk(after) { after.get(1..).unwrap_or_default() } else { after };
        match &rest[..4] {
            b"fmt " => format = Some(body),
            b"data" if holds_chunk(after) || size > 0 && is_tag_or_padding(after) => samples = Some(body),
            b"data" => samples = Some(all_samples(&rest[8..], size)),
            _ => {}
        }
        // After a chunk with a wrong size, only its name tells where the samples are.
        let by_name = || memmem::find(&rest[8..], b"data").map(|at| &rest[8 + at..]);
        let is_sound = holds_chunk(after) || after.starts_with(b"data");
        rest = if is_sound { after } else { by_name().unwrap_or(after) };
    }
    let mut file = b"RIFF\0\0\0\0WAVE".to_vec();
    add_chunk(&mut file, b"fmt ", &mended_format(format?));
    add_chunk(&mut file, b"data", samples?);
    let size = (file.len() - 8) as u32;
    file[4..8].copy_from_slice(&size.to_le_bytes());
    Some(file)
}
