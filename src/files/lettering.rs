//! Text as pixels, for the window and for pictures that are saved.

use image::{Rgba, RgbaImage};
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

pub const BACKGROUND: [u8; 3] = [19, 20, 24];
const BANNER_LINES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Style {
    /// One quiet line, as wide as its text.
    Label,
    /// White on red, across the whole width.
    Banner,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lettering {
    pub text: String,
    pub style: Style,
    /// Twice the size, for dense displays.
    pub large: bool,
    /// The room there is, in pixels.
    pub width: u32,
}

impl Lettering {
    pub fn draw(&self) -> RgbaImage {
        let (height, margin) = if self.large { (RasterHeight::Size32, 6) } else { (RasterHeight::Size16, 3) };
        let advance = get_raster_width(FontWeight::Regular, height);
        let (ink, paper, most_lines) = match self.style {
            Style::Label => ([200, 205, 215], BACKGROUND, 1),
            Style::Banner => ([255; 3], [176, 32, 40], BANNER_LINES),
        };
        let letters: Vec<char> = self.text.replace('…', "...").replace('→', "->").replace('\n', " ").chars().collect();
        let columns = ((self.width as usize).saturating_sub(2 * margin) / advance).max(1);
        let lines: Vec<&[char]> = letters.chunks(columns).take(most_lines).collect();
        let width = if self.style == Style::Banner {
            self.width
        } else {
            (letters.len().min(columns) * advance + 2 * margin) as u32
        };
        let blend = |share: u8| Rgba([0, 1, 2, 3].map(|at| if at == 3 { 255 } else { mix(paper[at], ink[at], share) }));
        let mut image = RgbaImage::from_pixel(width.max(1), (lines.len() * height.val() + 2 * margin) as u32, blend(0));
        for (row, line) in lines.iter().enumerate() {
            for (column, &letter) in line.iter().enumerate() {
                let glyph =
                    get_raster(letter, FontWeight::Regular, height).or(get_raster('?', FontWeight::Regular, height));
                for (y, shares) in glyph.map_or(&[][..], |glyph| glyph.raster()).iter().enumerate() {
                    for (x, &share) in shares.iter().enumerate() {
                        let (x, y) = (margin + column * advance + x, margin + row * height.val() + y);
                        image
                            .get_pixel_mut_checked(x as u32, y as u32)
                            .into_iter()
                            .for_each(|pixel| *pixel = blend(share));
                    }
                }
            }
        }
        image
    }
}

fn mix(from: u8, to: u8, share: u8) -> u8 {
    ((u32::from(from) * u32::from(255 - share) + u32::from(to) * u32::from(share)) / 255) as u8
}
