//! TIFF. The `image` crate reads most of it, but neither grey floats, in which height maps come, nor grey with alpha.

use std::io::Cursor;

use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer, ImageFormat};
use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::Tag;

use super::{damaged, decode_common, reserve, upright};
use crate::files::MemoryBudget;
use crate::files::omissions::Omissions;
use crate::plan::{Picture, Size};

pub fn decode(bytes: &[u8], memory_budget: &MemoryBudget, omissions: &mut Omissions) -> Result<Picture, String> {
    let mut decoder = Decoder::new(Cursor::new(bytes)).map_err(damaged)?;
    omissions.add_present([(decoder.more_images(), "the pages after the first")]);
    let channels = match decoder.colortype().map_err(damaged)? {
        ColorType::Gray(32) => 1,
        ColorType::Multiband { bit_depth: 8 | 16, num_samples: 2 } => 4,
        ColorType::YCbCr(_) | ColorType::Lab(_) => return Err(damaged("its colours are YCbCr or Lab; save it as RGB")),
        _ => return decode_common(bytes, ImageFormat::Tiff, memory_budget),
    };
    let size: Size = decoder.dimensions().map_err(damaged)?.into();
    let [width, height] = size;
    reserve(size, 16, memory_budget)?;
    let orientation = decoder.find_tag_unsigned(Tag::Orientation).map_err(damaged)?.and_then(Orientation::from_exif);
    let mut limits = Limits::default();
    limits.decoding_buffer_size = 4 * width as usize * height as usize;
    let image = match decoder.with_limits(limits).read_image().map_err(damaged)? {
        DecodingResult::U8(pairs) => ImageBuffer::from_raw(width, height, pairs).map(DynamicImage::ImageLumaA8),
        DecodingResult::U16(pairs) => ImageBuffer::from_raw(width, height, pairs).map(DynamicImage::ImageLumaA16),
        DecodingResult::F32(levels) => {
            let texels = levels.into_iter().flat_map(|level| [level, level, level, 1.0]).collect();
            ImageBuffer::from_raw(width, height, texels).map(DynamicImage::ImageRgba32F)
        }
        _ => return Err(damaged("its samples are signed or 32-bit integers; save them as floats, or with 16 bits")),
    };
    let image = image.ok_or_else(|| damaged("its alpha is in a plane of its own; save it interleaved"))?;
    Ok(Picture { channels, ..upright(image, orientation.unwrap_or(Orientation::NoTransforms)) })
}
