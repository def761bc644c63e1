//! Text as pixels, for the window and for pictures that are saved.

use image::{Rgba, RgbaImage};
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

const BACKGROUND: [u8; 3] = [19, 20, 24];
pub const PAPER: Rgba<u8> = Rgba([BACKGROUND[0], BACKGROUND[1], BACKGROUND[2], 255]);
const BANNER_LINES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Style {
    /// One grey line, as wide as its text.
    Label,
    /// White on red, across the whole width.
    Banner,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TextImage {
    pub text: String,
    pub style: Style,
    /// Twice the size, for dense displays.
    pub large: bool,
    /// The available width, in pixels.
    pub width: u32,
}

impl TextImage {
    pub fn draw(&self) -> RgbaImage {
        let (height, margin) = if self.large { (RasterHeight::Size32, 6) } else { (RasterHeight::Size16, 3) };
        let advance = get_raster_width(FontWeight::Regular, height);
        let (foreground, background, max_lines) = match self.style {
            Style::Label => ([200, 205, 215], BACKGROUND, 1),
            Style::Banner => ([255; 3], [176, 32, 40], BANNER_LINES),
        };
        let letters: Vec<char> = self.text.replace('…', "...").replace('→', "->").replace('\n', " ").chars().collect();
        let columns = ((self.width as usize).saturating_sub(2 * margin) / advance).max(1);
        let lines: Vec<&[char]> = letters.chunks(columns).take(max_lines).collect();
        let width = if self.style == Style::Banner {
            self.width
        } else {
            (letters.len().min(columns) * advance + 2 * margin) as u32
        };
        let blend = |coverage: u8| {
            let [r, g, b] = [0, 1, 2].map(|channel| mix(background[channel], foreground[channel], coverage));
            Rgba([r, g, b, 255])
        };
        let mut image = RgbaImage::from_pixel(width.max(1), (lines.len() * height.val() + 2 * margin) as u32, blend(0));
        for (row, line) in lines.iter().enumerate() {
            for (column, &letter) in line.iter().enumerate() {
                let glyph =
                    get_raster(letter, FontWeight::Regular, height).or(get_raster('?', FontWeight::Regular, height));
                let left = margin + column * advance;
                let top = margin + row * height.val();
                for (y, glyph_row) in glyph.map_or(&[][..], |glyph| glyph.raster()).iter().enumerate() {
                    for (x, &coverage) in glyph_row.iter().enumerate() {
                        if let Some(pixel) = image.get_pixel_mut_checked((left + x) as u32, (top + y) as u32) {
                            *pixel = blend(coverage);
                        }
                    }
                }
            }
        }
        image
    }
}

/// Writes one line onto `PAPER`.
pub fn label(canvas: &mut RgbaImage, text: impl Into<String>, [x, y]: [u32; 2], large: bool) {
    let drawn = TextImage { text: text.into(), style: Style::Label, large, width: canvas.width() }.draw();
    image::imageops::replace(canvas, &drawn, x.into(), y.into());
}

fn mix(from: u8, to: u8, weight: u8) -> u8 {
    ((u32::from(from) * u32::from(255 - weight) + u32::from(to) * u32::from(weight)) / 255) as u8
}
