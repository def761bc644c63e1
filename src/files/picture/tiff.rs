//! TIFF. The `image` crate reads most of it, but no grey floats, in which height maps come.

use std::io::Cursor;

use image::ImageFormat;
use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult, Limits};

use super::{damaged, decode_common, reserve};
use crate::files::MemoryBudget;
use crate::files::omissions::Omissions;
use crate::plan::{Picture, Size, Texels};

pub fn decode(bytes: &[u8], memory_budget: &MemoryBudget, omissions: &mut Omissions) -> Result<Picture, String> {
    let mut decoder = Decoder::new(Cursor::new(bytes)).map_err(damaged)?;
    omissions.add_present([(decoder.more_images(), "the pages after the first")]);
    if decoder.colortype().map_err(damaged)? != ColorType::Gray(32) {
        return decode_common(bytes, ImageFormat::Tiff, memory_budget);
    }
    let size: Size = decoder.dimensions().map_err(damaged)?.into();
    reserve(size, 16, memory_budget)?;
    let mut limits = Limits::default();
    limits.decoding_buffer_size = 4 * size[0] as usize * size[1] as usize;
    let DecodingResult::F32(levels) = decoder.with_limits(limits).read_image().map_err(damaged)? else {
        return Err(damaged("its samples are 32-bit integers; save them as floats, or with 16 bits"));
    };
    let texels = levels.into_iter().flat_map(|level| [level, level, level, 1.0]).collect();
    Ok(Picture { channels: 1, is_linear: true, ..Picture::new(size, Texels::Floats(texels)) })
}
