//! PNG, JPEG, EXR and HDR files.

use std::io::Cursor;

use image::{ColorType, DynamicImage, ImageDecoder, ImageReader};

use super::MemoryBudget;
use crate::plan::{Picture, Texels, limits};

/// Detects the format from the content, because the file's extension is often wrong.
pub fn decode(bytes: &[u8], memory_budget: &MemoryBudget) -> Result<Picture, String> {
    let damaged = |error: image::ImageError| format!("cannot decode the image: {error}");
    let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format().map_err(|error| error.to_string())?;
    if !reader.format().is_some_and(|format| format.reading_enabled()) {
        return Err("this is not a PNG, JPEG, EXR or HDR image".into());
    }
    let mut allowed = image::Limits::default();
    allowed.max_alloc = Some(limits::IMAGE_PIXELS * 16);
    reader.limits(allowed);
    let mut decoder = reader.into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    limits::check_image([width, height])?;
    let is_bytes = matches!(decoder.color_type(), ColorType::L8 | ColorType::La8 | ColorType::Rgb8 | ColorType::Rgba8);
    let texel_bytes = if is_bytes { 4 } else { 16 };
    memory_budget.take(u64::from(width) * u64::from(height) * texel_bytes)?;
    let orientation = decoder.orientation().map_err(damaged)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    image.apply_orientation(orientation);
    let size = [image.width(), image.height()];
    let channels = if image.color().has_alpha() { 4 } else { image.color().channel_count().into() };
    let texels = if is_bytes {
        Texels::Bytes(image.into_rgba8().into_raw())
    } else {
        Texels::Floats(image.into_rgba32f().into_raw())
    };
    Ok(Picture { channels, ..Picture::new(size, texels) })
}
