//! All of an export's weights that are no code, as one RGBA image of 8 bits, so that there is one thing to bind.

use std::io::Cursor;

use crate::diagnostic::{Diagnostic, Result};
use crate::plan::Size;

/// The side that phones and browsers allow.
pub const PORTABLE_SIDE: u32 = 4096;

/// A dense level, for the texture unit to filter. A volume's slices lie side by side, in rows.
pub struct Tile {
    /// The entries along x and y, and the number of slices.
    pub extent: [u32; 3],
    pub texels: Vec<[u8; 4]>,
}

impl Tile {
    pub fn columns(extent: [u32; 3]) -> u32 {
        let [width, height, slices] = extent.map(f64::from);
        (slices * height / width).sqrt().ceil().clamp(1.0, slices) as u32
    }

    pub fn size(extent: [u32; 3]) -> Size {
        let columns = Self::columns(extent);
        [extent[0] * columns, extent[1] * extent[2].div_ceil(columns)]
    }
}

pub struct Atlas {
    pub size: Size,
    /// The top left texel of each tile.
    pub corners: Vec<[u32; 2]>,
    texels: Vec<[u8; 4]>,
}

impl Atlas {
    /// `list` is read by index. It fills the first rows, and the tiles lie below it.
    pub fn new(list: &[[u8; 4]], tiles: &[Tile]) -> Self {
        let sizes: Vec<Size> = tiles.iter().map(|tile| Tile::size(tile.extent)).collect();
        let (size, corners) = arrange(list.len() as u32, &sizes);
        let mut texels = list.to_vec();
        texels.resize(size[0] as usize * size[1] as usize, [0, 0, 0, u8::MAX]);
        for (tile, corner) in tiles.iter().zip(&corners) {
            let [width, height, _] = tile.extent;
            let columns = Tile::columns(tile.extent);
            for (row, entries) in (0..).zip(tile.texels.chunks(width as usize)) {
                let slice = row / height;
                let x = corner[0] + slice % columns * width;
                let y = corner[1] + slice / columns * height + row % height;
                texels[(y * size[0] + x) as usize..][..entries.len()].copy_from_slice(entries);
            }
        }
        Self { size, corners, texels }
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        use image::ImageEncoder;
        use image::codecs::png::{CompressionType, FilterType, PngEncoder};
        let mut file = Cursor::new(Vec::new());
        // Learned features are close to noise, which predicting from a neighbour only makes worse.
        let encoder = PngEncoder::new_with_quality(&mut file, CompressionType::Best, FilterType::NoFilter);
        let [width, height] = self.size;
        let written = encoder.write_image(self.texels.as_flattened(), width, height, image::ExtendedColorType::Rgba8);
        written.map_err(|why| Diagnostic::error(format!("cannot make the texture: {why}")))?;
        Ok(file.into_inner())
    }
}

/// Tries many widths, and gives the size and the corners of the best: small, and not far from square.
fn arrange(list_len: u32, sizes: &[Size]) -> (Size, Vec<[u32; 2]>) {
    let widest = sizes.iter().map(|size| size[0]).max().unwrap_or(1);
    let cost = |([width, height], _): &(Size, _)| {
        let longest = u64::from(*width.max(height));
        (longest > PORTABLE_SIDE.into(), u64::from(*width) * u64::from(*height) + longest * longest / 4)
    };
    (widest..=PORTABLE_SIDE).map(|width| shelves(width, list_len, sizes)).min_by_key(cost).unwrap_or_default()
}

/// Fills rows from left to right, with the tallest first.
fn shelves(width: u32, list_len: u32, sizes: &[Size]) -> (Size, Vec<[u32; 2]>) {
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    order.sort_by_key(|&tile| std::cmp::Reverse(sizes[tile][1]));
    let mut corners = vec![[0; 2]; sizes.len()];
    let mut height = list_len.div_ceil(width);
    let mut next = [0, height];
    for tile in order {
        if next[0] + sizes[tile][0] > width {
            next = [0, height];
        }
        corners[tile] = next;
        next[0] += sizes[tile][0];
        height = height.max(next[1] + sizes[tile][1]);
    }
    ([width, height], corners)
}
