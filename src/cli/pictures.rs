//! The pictures that `pupil learn` can write: the three panels, and the loss curve.

use std::io::Cursor;
use std::path::Path;

use image::{ImageFormat, Rgba, RgbaImage, imageops};

use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Point;
use crate::files::text_image::{BACKGROUND, Style, TextImage};
use crate::files::{Pixels, absolute, extension, output};

const PAPER: Rgba<u8> = Rgba([BACKGROUND[0], BACKGROUND[1], BACKGROUND[2], 255]);
const GAP: u32 = 6;
const TRAINING: Rgba<u8> = Rgba([70, 200, 220, 255]);
const HELD_OUT: Rgba<u8> = Rgba([225, 100, 215, 255]);
const RULE: Rgba<u8> = Rgba([52, 55, 64, 255]);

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

fn label(canvas: &mut RgbaImage, text: impl Into<String>, [x, y]: [u32; 2], large: bool) {
    let drawn = TextImage { text: text.into(), style: Style::Label, large, width: canvas.width() }.draw();
    imageops::replace(canvas, &drawn, x.into(), y.into());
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
    save_png(path, &curve(history))
}

fn curve(history: &[Point]) -> RgbaImage {
    // The plot's place on the canvas, and its size.
    let [left, top] = [56, 34];
    let [width, height] = [720, 330];
    let mut canvas = RgbaImage::from_pixel(left + width + 24, top + height + 36, PAPER);
    let level = |loss: f64| loss.max(1e-12).log10();
    let levels = || history.iter().flat_map(|point| [point.losses.training, point.losses.held_out].map(level));
    let low = levels().reduce(f64::min).unwrap_or(-4.0).floor();
    let high = levels().reduce(f64::max).unwrap_or(0.0).ceil().max(low + 1.0);
    let last = history.last().map_or(1, |point| point.step);
    let place = |step: u64, level: f64| {
        [
            f64::from(left) + f64::from(width) * step as f64 / last as f64,
            f64::from(top) + f64::from(height) * (high - level) / (high - low),
        ]
    };
    for decade in low as i32..=high as i32 {
        let [start, end] = [0, last].map(|step| place(step, decade.into()));
        label(&mut canvas, format!("1e{decade}"), [6, start[1] as u32 - 11], false);
        line(&mut canvas, start, end, RULE, 1);
    }
    label(&mut canvas, "0", [left - 6, top + height + 8], false);
    label(&mut canvas, format!("{:>18}", format!("{last} updates")), [left + width - 130, top + height + 8], false);
    type Pick = fn(&Point) -> f64;
    let series: [(&str, Rgba<u8>, Pick); 2] = [
        ("training MSE", TRAINING, |point| point.losses.training),
        ("held-out MSE", HELD_OUT, |point| point.losses.held_out),
    ];
    for ((name, colour, loss), key) in series.into_iter().zip([left + 420, left + 580]) {
        line(&mut canvas, [key.into(), 14.0], [f64::from(key) + 24.0, 14.0], colour, 2);
        label(&mut canvas, name, [key + 30, 4], false);
        for pair in history.windows(2) {
            line(
                &mut canvas,
                place(pair[0].step, level(loss(&pair[0]))),
                place(pair[1].step, level(loss(&pair[1]))),
                colour,
                2,
            );
        }
    }
    canvas
}

fn line(canvas: &mut RgbaImage, from: [f64; 2], to: [f64; 2], colour: Rgba<u8>, thickness: u32) {
    let steps = (to[0] - from[0]).abs().max((to[1] - from[1]).abs()).ceil().max(1.0);
    for step in 0..=steps as u32 {
        let [x, y] = [0, 1].map(|axis| (from[axis] + (to[axis] - from[axis]) * f64::from(step) / steps) as i64);
        imageops::replace(canvas, &RgbaImage::from_pixel(thickness, thickness, colour), x, y);
    }
}
