//! Uncompressed DDS: flat, a cube map or a volume.

use ddsfile::{Caps2, Dds, FourCC, MiscFlag, PixelFormatFlags};

use super::damaged;
use super::texel_layout::{TexelLayout, unreadable};
use crate::files::MemoryBudget;
use crate::files::omissions::Omissions;
use crate::plan::{Picture, Shape, limits};

/// Where the header has the bits of a texel, followed by the masks of red, green, blue and alpha. The library
/// drops these for grey and alpha formats.
const MASKS_OFFSET: usize = 88;

fn layout(dds: &Dds, bytes: &[u8]) -> Result<TexelLayout, String> {
    let flags = &dds.header.spf.flags;
    let name = match (&dds.header10, &dds.header.spf.fourcc) {
        (Some(header), _) => format!("{:?}", header.dxgi_format),
        (_, Some(FourCC(code))) => match code {
            36 => "R16G16B16A16_UNORM".into(),
            110 => "R16G16B16A16_SNORM".into(),
            111 => "R16_FLOAT".into(),
            112 => "R16G16_FLOAT".into(),
            113 => "R16G16B16A16_FLOAT".into(),
            114 => "R32_FLOAT".into(),
            115 => "R32G32_FLOAT".into(),
            116 => "R32G32B32A32_FLOAT".into(),
            _ => code.to_le_bytes().escape_ascii().to_string(),
        },
        _ if flags.intersects(PixelFormatFlags::RGB | PixelFormatFlags::LUMINANCE | PixelFormatFlags::ALPHA) => {
            let words = bytes[MASKS_OFFSET..].as_chunks().0;
            let [bits, red, green, blue, alpha] = std::array::from_fn(|at| u32::from_le_bytes(words[at]));
            let has_alpha = flags.intersects(PixelFormatFlags::ALPHA | PixelFormatFlags::ALPHA_PIXELS);
            let masks = if flags.contains(PixelFormatFlags::LUMINANCE) {
                // Writers disagree about a grey format's masks, but its grey always comes first.
                let grey = u32::MAX >> 32_u32.saturating_sub(bits >> u32::from(has_alpha)).min(31);
                [grey, 0, 0, if has_alpha { grey << (bits / 2).min(31) } else { 0 }]
            } else {
                [red, green, blue, if has_alpha { alpha } else { 0 }]
            };
            let mut layout = TexelLayout::masked(masks, bits).ok_or_else(|| damaged("its bit masks make no texel"))?;
            if flags.contains(PixelFormatFlags::LUMINANCE) {
                layout.swizzle[..3].fill('R');
            }
            return Ok(layout);
        }
        _ => "neither RGB nor grey".into(),
    };
    TexelLayout::named(&name).ok_or_else(|| unreadable(&name))
}

pub fn decode(bytes: &[u8], memory_budget: &MemoryBudget, omissions: &mut Omissions) -> Result<Picture, String> {
    let dds = Dds::read(bytes).map_err(damaged)?;
    let layout = layout(&dds, bytes)?;
    let size = [dds.get_width(), dds.get_height()];
    limits::check_image(size)?;
    let levels = dds.get_num_mipmap_levels().clamp(1, 32);
    let newer = dds.header10.as_ref();
    omissions.add_present([
        (levels > 1, "the stored mipmaps"),
        (newer.is_some_and(|header| header.array_size > 1), "the layers after the first"),
    ]);
    let is_cube = dds.header.caps2.contains(Caps2::CUBEMAP)
        || newer.is_some_and(|header| header.misc_flag.contains(MiscFlag::TEXTURECUBE));
    // Each face of a cube is followed by its mipmaps, and all slices of a volume by theirs.
    let (shape, count, stride) = match dds.get_depth() {
        _ if is_cube => {
            let level_bytes = |level: u32| layout.bytes_of(size.map(|side| (side >> level).max(1)));
            (Shape::Cube, 6, (0..levels).map(level_bytes).sum())
        }
        0 | 1 => (Shape::Flat, 1, layout.bytes_of(size)),
        depth => (Shape::Volume, depth.min(limits::IMAGE_SIDE) as usize, layout.bytes_of(size)),
    };
    let slices: Vec<&[u8]> = (0..count).map(|slice| dds.data.get(slice * stride..).unwrap_or_default()).collect();
    layout.picture(&slices, size, shape, memory_budget)
}
