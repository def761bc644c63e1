//! The uncompressed texel formats of graphics APIs, as KTX2 and DDS files hold them.

use half::f16;

use super::reserve;
use crate::files::MemoryBudget;
use crate::plan::{Picture, Shape, Size, Stack, Texels};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Encoding {
    Unorm,
    Snorm,
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, Debug)]
struct Field {
    /// `R`, `G`, `B` or `A`; `E` for a shared exponent, and `X` for padding.
    channel: char,
    /// From the least significant bit of the little-endian texel.
    shift: u32,
    bits: u32,
}

/// What a picture's red, green, blue and alpha are: a channel's letter, `0` or `1`.
pub type Swizzle = [char; 4];

#[derive(Debug)]
pub struct TexelLayout {
    fields: Vec<Field>,
    encoding: Encoding,
    bytes: usize,
    pub swizzle: Swizzle,
}

impl Field {
    fn raw(self, texel: u128) -> u32 {
        (texel >> self.shift) as u32 & u32::MAX >> (32 - self.bits)
    }
}

impl TexelLayout {
    fn new(fields: Vec<Field>, encoding: Encoding, bits: u32) -> Option<Self> {
        let fits = |field: &Field| (1..=32).contains(&field.bits) && field.shift + field.bits <= bits;
        if fields.is_empty() || !fields.iter().all(fits) || bits > 128 || !bits.is_multiple_of(8) {
            return None;
        }
        let or = |channel: char, missing: char| {
            if fields.iter().any(|field| field.channel == channel) { channel } else { missing }
        };
        let swizzle = match fields[..] {
            // One channel is grey, as in every other format.
            [Field { channel: 'R', .. }] => ['R', 'R', 'R', '1'],
            _ => [or('R', '0'), or('G', '0'), or('B', '0'), or('A', '1')],
        };
        Some(Self { fields, encoding, bytes: bits as usize / 8, swizzle })
    }

    /// From a name of Vulkan's or DXGI's, such as `R16G16_SFLOAT` or `B5G6R5_UNorm`. Both start at the least
    /// significant bit, but for Vulkan's packed formats.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_uppercase();
        let mut parts = name.split('_');
        let mut rest = parts.next()?;
        let encoding = match parts.next()? {
            "UNORM" | "SRGB" => Encoding::Unorm,
            "SNORM" => Encoding::Snorm,
            "UINT" | "USCALED" => Encoding::Unsigned,
            "SINT" | "SSCALED" => Encoding::Signed,
            "FLOAT" | "SFLOAT" | "UFLOAT" | "SHAREDEXP" => Encoding::Float,
            _ => return None,
        };
        let mut fields = Vec::new();
        while let Some(channel) = rest.chars().next() {
            let digits = rest.strip_prefix(['R', 'G', 'B', 'A', 'E', 'X'])?;
            let (bits, after) = digits.split_at(digits.find(|c: char| !c.is_ascii_digit()).unwrap_or(digits.len()));
            fields.push(Field { channel, shift: 0, bits: bits.parse().ok()? });
            rest = after;
        }
        match parts.next() {
            Some(part) if part.starts_with("PACK") => fields.reverse(),
            None | Some("SRGB") => {}
            Some(_) => return None,
        }
        let mut bits = 0;
        for field in &mut fields {
            field.shift = bits;
            bits += field.bits;
        }
        Self::new(fields, encoding, bits)
    }

    /// From the bit masks of red, green, blue and alpha, as older DDS files have them.
    pub fn masked(masks: [u32; 4], bits: u32) -> Option<Self> {
        let present = ['R', 'G', 'B', 'A'].into_iter().zip(masks).filter(|&(_, mask)| mask != 0);
        let fields =
            present.map(|(channel, mask)| Field { channel, shift: mask.trailing_zeros(), bits: mask.count_ones() });
        Self::new(fields.collect(), Encoding::Unorm, bits)
    }

    /// The bytes of that many texels.
    pub fn bytes_of(&self, [width, height]: Size) -> usize {
        (width as usize).saturating_mul(height as usize).saturating_mul(self.bytes)
    }

    fn field(&self, channel: char) -> Option<Field> {
        self.fields.iter().copied().find(|field| field.channel == channel)
    }

    fn value(&self, field: Field, texel: u128) -> f32 {
        let raw = field.raw(texel);
        let most = u32::MAX >> (32 - field.bits);
        let signed = (raw << (32 - field.bits)).cast_signed() >> (32 - field.bits);
        match (self.encoding, field.bits) {
            (Encoding::Unorm, _) => raw as f32 / most as f32,
            (Encoding::Snorm, _) => (signed as f32 / (most / 2) as f32).max(-1.0),
            (Encoding::Unsigned, _) => raw as f32,
            (Encoding::Signed, _) => signed as f32,
            (Encoding::Float, 32) => f32::from_bits(raw),
            (Encoding::Float, 16) => f16::from_bits(raw as u16).to_f32(),
            (Encoding::Float, bits) => match self.field('E') {
                // The exponent's bias is 15, and the mantissas are fractions of 9 bits.
                Some(exponent) => raw as f32 * (exponent.raw(texel) as f32 - 24.0).exp2(),
                // Floats of 10 and 11 bits are halves with no sign and a shorter mantissa.
                None => f16::from_bits((raw << 15_u32.saturating_sub(bits)) as u16).to_f32(),
            },
        }
    }

    /// Each of `slices` starts with the texels of one face or slice of `size`, top row first.
    pub fn picture(
        &self,
        slices: &[&[u8]],
        size: Size,
        shape: Shape,
        budget: &MemoryBudget,
    ) -> Result<Picture, String> {
        let stack = Stack { shape, slices: slices.len() as u32 };
        let whole = [size[0], size[1].saturating_mul(stack.slices)];
        let is_bytes = self.encoding == Encoding::Unorm && self.fields.iter().all(|field| field.bits <= 8);
        let filled: Option<Vec<&[u8]>> = slices.iter().map(|slice| slice.get(..self.bytes_of(size))).collect();
        let filled = filled.ok_or("the file ends before its pixels do")?;
        reserve(whole, if is_bytes { 4 } else { 16 }, budget)?;
        stack.check(whole)?;
        let sources = self.swizzle.map(|channel| (self.field(channel), f32::from("1A".contains(channel))));
        let values = filled.iter().flat_map(|slice| slice.chunks_exact(self.bytes)).flat_map(|bytes| {
            let mut texel = [0; 16];
            texel[..bytes.len()].copy_from_slice(bytes);
            sources.map(|(field, missing)| field.map_or(missing, |field| self.value(field, u128::from_le_bytes(texel))))
        });
        let texels = if is_bytes {
            Texels::Bytes(values.map(|value| (255.0 * value).round() as u8).collect())
        } else {
            Texels::Floats(values.collect())
        };
        let channels = match self.swizzle {
            [.., alpha] if alpha != '1' => 4,
            [red, green, blue, _] if red == green && red == blue => 1,
            _ => 3,
        };
        Ok(Picture { channels, is_linear: self.encoding != Encoding::Unorm, stack, ..Picture::new(whole, texels) })
    }
}

/// The error for a format that has no layout.
pub fn unreadable(format: &str) -> String {
    format!("its format is {format}, which Pupil does not read; save it with no compression")
}
