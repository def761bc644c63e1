//! Image files. The content tells the format, because a file's extension is often wrong.

mod dds;
mod exr;
mod ktx2;
#[cfg(test)]
mod tests;
mod texel_layout;
mod tiff;

use std::io::Cursor;
use std::path::Path;

use image::codecs::{gif::GifDecoder, png::PngDecoder, webp::WebPDecoder};
use image::metadata::Orientation;
use image::{AnimationDecoder, ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader};

use super::omissions::Omissions;
use super::{MemoryBudget, extension};
use crate::plan::{Picture, Size, Texels, limits};

const EXTENSIONS: [&str; 13] =
    ["bmp", "dds", "exr", "gif", "hdr", "jpeg", "jpg", "ktx2", "png", "tga", "tif", "tiff", "webp"];

pub fn is_image(path: &Path) -> bool {
    EXTENSIONS.contains(&extension(path).as_str())
}

pub fn decode(bytes: &[u8], memory_budget: &MemoryBudget, omissions: &mut Omissions) -> Result<Picture, String> {
    // The decoders assert on some damaged files.
    let decoded =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| decode_any(bytes, memory_budget, omissions)));
    decoded.unwrap_or_else(|_| Err("the image is damaged".into()))
}

fn decode_any(bytes: &[u8], memory_budget: &MemoryBudget, omissions: &mut Omissions) -> Result<Picture, String> {
    if bytes.starts_with(&::ktx2::MAGIC) {
        return ktx2::decode(bytes, memory_budget, omissions);
    }
    // Radiance files name the program that wrote them, and the decoder knows only one.
    if let Some(line_end) = bytes.iter().take(80).position(|&byte| byte == b'\n').filter(|_| bytes.starts_with(b"#?")) {
        return decode_common(&[b"#?RADIANCE", &bytes[line_end..]].concat(), ImageFormat::Hdr, memory_budget);
    }
    let format = match image::guess_format(bytes) {
        Ok(ImageFormat::Dds) => return dds::decode(bytes, memory_budget, omissions),
        Ok(ImageFormat::OpenExr) => return exr::decode(bytes, memory_budget, omissions),
        Ok(ImageFormat::Tiff) => return tiff::decode(bytes, memory_budget, omissions),
        Ok(format) if format.reading_enabled() => format,
        // TGA has no signature. These are its flag for a palette, and its kinds of image.
        _ if matches!(bytes, [_, 0 | 1, 1..=3 | 9..=11, ..]) => ImageFormat::Tga,
        _ => return Err("this is not a PNG, JPEG, WebP, TGA, BMP, GIF, TIFF, EXR, HDR, KTX2 or DDS image".into()),
    };
    let picture = decode_common(bytes, format, memory_budget)?;
    omissions.add_present([(is_animated(bytes, format), "the frames after the first")]);
    Ok(picture)
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("cannot decode the image: {cause}")
}

/// Checks a picture's size, and counts its memory, before it is decoded.
fn reserve(size: Size, texel_bytes: u64, memory_budget: &MemoryBudget) -> Result<(), String> {
    if size.contains(&0) {
        return Err("the image has no pixels".into());
    }
    limits::check_image(size)?;
    memory_budget.take(u64::from(size[0]) * u64::from(size[1]) * texel_bytes)
}

/// The formats that the `image` crate reads.
fn decode_common(bytes: &[u8], format: ImageFormat, memory_budget: &MemoryBudget) -> Result<Picture, String> {
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut allowed = image::Limits::default();
    allowed.max_alloc = Some(limits::IMAGE_PIXELS * 16);
    reader.limits(allowed);
    let mut decoder = reader.into_decoder().map_err(damaged)?;
    reserve(decoder.dimensions().into(), if holds_bytes(decoder.color_type()) { 4 } else { 16 }, memory_budget)?;
    let orientation = decoder.orientation().map_err(damaged)?;
    Ok(upright(DynamicImage::from_decoder(decoder).map_err(damaged)?, orientation))
}

fn holds_bytes(color: ColorType) -> bool {
    matches!(color, ColorType::L8 | ColorType::La8 | ColorType::Rgb8 | ColorType::Rgba8)
}

fn upright(mut image: DynamicImage, orientation: Orientation) -> Picture {
    image.apply_orientation(orientation);
    let color = image.color();
    let size = [image.width(), image.height()];
    let channels = if color.has_alpha() { 4 } else { color.channel_count().into() };
    let is_linear = matches!(color, ColorType::Rgb32F | ColorType::Rgba32F);
    let texels = if holds_bytes(color) {
        Texels::Bytes(image.into_rgba8().into_raw())
    } else {
        Texels::Floats(image.into_rgba32f().into_raw())
    };
    Picture { channels, is_linear, ..Picture::new(size, texels) }
}

fn is_animated(bytes: &[u8], format: ImageFormat) -> bool {
    let file = Cursor::new(bytes);
    match format {
        ImageFormat::Gif => GifDecoder::new(file).is_ok_and(|gif| gif.into_frames().nth(1).is_some()),
        ImageFormat::Png => PngDecoder::new(file).and_then(|png| png.is_apng()).unwrap_or(false),
        ImageFormat::WebP => WebPDecoder::new(file).is_ok_and(|webp| webp.has_animation()),
        _ => false,
    }
}
