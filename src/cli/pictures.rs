//! The pictures that `pupil learn` can write: the three panels, and the loss curve.

use std::io::Cursor;
use std::path::Path;

use image::{ImageFormat, Rgba, RgbaImage};

use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Point;
use crate::files::text_image::{PAPER, label};
use crate::files::{Pixels, absolute, extension, output};
use crate::live::curve;
use crate::plan::Size;

const GAP: u32 = 6;
const CURVE_SIZE: Size = [800, 400];

/// Fails now if the picture could not be written later, when `fit_folder` has been made.
pub fn check_path(path: &Path, endings: &[&str], fit_folder: &Path) -> Result<()> {
    if !endings.contains(&extension(path).as_str()) {
        return Err(Diagnostic::in_file(path, format!("the name must end in .{}", endings.join(" or ."))));
    }
    if absolute(path).parent() == Some(&absolute(fit_folder)) { Ok(()) } else { output::check_writable(path) }
}

pub fn save_png(path: &Path, image: &RgbaImage) -> Result<()> {
    let mut file = Cursor::new(Vec::new());
    image.write_to(&mut file, ImageFormat::Png).map_err(|why| Diagnostic::in_file(path, why))?;
    output::write_file(path, file.get_ref())
}

/// Source, learned and absolute error × 8, side by side under their labels.
pub fn panels(teacher: &Pixels, learned: &Pixels) -> RgbaImage {
    let [width, height] = teacher.size.unwrap_or_default();
    let error = teacher.rgba().zip(learned.rgba()).flat_map(|(wanted, found)| {
        [0, 1, 2, 3].map(|at| (8.0 * 255.0 * (wanted[at] - found[at]).abs()).round() as u8)
    });
    let large = width >= 1000;
    let parts = [("source", teacher.rgba8()), ("learned", learned.rgba8()), ("absolute error × 8", error.collect())];
    let top = if large { 44 } else { 22 };
    let mut canvas = RgbaImage::from_pixel(3 * width + 4 * GAP, height + top + GAP, PAPER);
    for ((name, bytes), left) in parts.into_iter().zip((GAP..).step_by((width + GAP) as usize)) {
        label(&mut canvas, name, [left, 0], large);
        for (&[r, g, b, _], index) in bytes.as_chunks().0.iter().zip(0..) {
            canvas.put_pixel(left + index % width, top + index / width, Rgba([r, g, b, 255]));
        }
    }
    canvas
}

pub fn save_curve(path: &Path, history: &[Point]) -> Result<()> {
    if extension(path) == "csv" {
        let rows = history
            .iter()
            .map(|Point { step, losses }| format!("{step},{:e},{:e}\n", losses.training, losses.held_out));
        return output::write_file(
            path,
            format!("step,training_mse,holdout_mse\n{}", rows.collect::<String>()).as_bytes(),
        );
    }
    save_png(path, &curve::draw(history, CURVE_SIZE))
}
