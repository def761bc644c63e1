//! Uncompressed KTX2: flat, a cube map or a volume.

use super::damaged;
use super::texel_layout::{TexelLayout, unreadable};
use crate::files::MemoryBudget;
use crate::files::omissions::Omissions;
use crate::plan::{Picture, Shape};

pub fn decode(bytes: &[u8], memory_budget: &MemoryBudget, omissions: &mut Omissions) -> Result<Picture, String> {
    let file = ktx2::Reader::new(bytes).map_err(damaged)?;
    let header = file.header();
    let format = header.format.map_or("Basis Universal".into(), |format| format!("{format:?}"));
    let mut layout = TexelLayout::named(&format).ok_or_else(|| unreadable(&format))?;
    if let Some(scheme) = header.supercompression_scheme {
        return Err(unreadable(&format!("{format} compressed with {scheme:?}")));
    }
    omissions.add_present([
        (header.level_count > 1, "the stored mipmaps"),
        (header.layer_count > 1, "the layers after the first"),
    ]);
    let value_of = |key: &str| file.key_value_data().find(|(name, _)| *name == key).map(|(_, value)| value);
    if let Some(&[red, green, blue, alpha, ..]) = value_of("KTXswizzle") {
        layout.swizzle = [red, green, blue, alpha].map(|letter| letter.to_ascii_uppercase().into());
    }
    let (shape, count) = match (header.face_count, header.pixel_depth) {
        (6, _) => (Shape::Cube, 6),
        (_, 0) => (Shape::Flat, 1),
        (_, depth) => (Shape::Volume, depth as usize),
    };
    let size = [header.pixel_width, header.pixel_height.max(1)];
    let level = file.levels().next().map_or(&[][..], |level| level.data);
    let mut slices: Vec<&[u8]> = level.chunks(layout.bytes_of(size).max(1)).take(count).collect();
    if slices.len() < count {
        return Err("the file ends before its pixels do".into());
    }
    // The letters say which way x, y and z run: `r`ight or `l`eft, `d`own or `u`p, `i`n or `o`ut.
    let orientation = value_of("KTXorientation").unwrap_or_default();
    if orientation.get(2) == Some(&b'o') {
        slices.reverse();
    }
    let picture = layout.picture(&slices, size, shape, memory_budget)?;
    Ok(picture.mirrored([orientation.first() == Some(&b'l'), orientation.get(1) == Some(&b'u')]))
}
