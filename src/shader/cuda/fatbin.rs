//! Unpacks a fatbin, which holds the same kernels as PTX and as cubins for several cards.

use std::io::Read;

const MAGIC: [u8; 4] = [0x50, 0xed, 0x55, 0xba];
const PTX: u64 = 1;
const CUBIN: u64 = 2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
/// Unpacked, a part is read whole.
const LARGEST_PART: u64 = 256 << 20;

pub enum Code {
    Ptx(Vec<u8>),
    Cubin(Vec<u8>),
}

struct Part<'a> {
    header: &'a [u8],
    payload: &'a [u8],
}

pub fn is_fatbin(image: &[u8]) -> bool {
    image.starts_with(&MAGIC)
}

/// Its PTX, or else its first cubin.
pub fn most_telling(image: &[u8]) -> Result<Code, String> {
    let damaged = || "the fatbin is damaged or cut short".to_owned();
    let parts = parts(image).ok_or_else(damaged)?;
    let of_kind = |kind: u64| parts.iter().find(|part| field(part.header, 0, 2) == Some(kind));
    match (of_kind(PTX), of_kind(CUBIN)) {
        (Some(part), _) => part.unpack().map(Code::Ptx).ok_or_else(damaged),
        (_, Some(part)) => part.unpack().map(Code::Cubin).ok_or_else(damaged),
        _ => Err("the fatbin has neither PTX nor a cubin; compile it without `-dlto`".into()),
    }
}

/// The little-endian number of `width` bytes at `offset`.
fn field(bytes: &[u8], offset: usize, width: usize) -> Option<u64> {
    Some(bytes.get(offset..offset + width)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

fn take<'a>(bytes: &mut &'a [u8], count: u64) -> Option<&'a [u8]> {
    bytes.split_off(..usize::try_from(count).ok()?)
}

fn parts(mut image: &[u8]) -> Option<Vec<Part<'_>>> {
    let header_bytes = field(image, 6, 2)?;
    let body_bytes = field(image, 8, 8)?;
    take(&mut image, header_bytes)?;
    let mut body = take(&mut image, body_bytes)?;
    let mut parts = Vec::new();
    while !body.is_empty() {
        let header_bytes = field(body, 4, 4)?;
        let header = take(&mut body, header_bytes)?;
        parts.push(Part { header, payload: take(&mut body, field(header, 8, 8)?)? });
    }
    Some(parts)
}

impl Part<'_> {
    fn unpack(&self) -> Option<Vec<u8>> {
        let flags = field(self.header, 40, 8)?;
        if flags & (LZ4 | ZSTD) == 0 {
            return Some(self.payload.into());
        }
        let packed = take(&mut { self.payload }, field(self.header, 16, 4)?)?;
        let size = field(self.header, 56, 8).filter(|&size| size <= LARGEST_PART)?;
        if flags & LZ4 != 0 {
            return lz4_flex::block::decompress(packed, size as usize).ok();
        }
        let mut unpacked = Vec::new();
        ruzstd::decoding::StreamingDecoder::new(packed).ok()?.take(size).read_to_end(&mut unpacked).ok()?;
        Some(unpacked)
    }
}
