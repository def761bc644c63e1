//! The loss curve as a picture, for the window and for `pupil learn`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use image::{Rgba, RgbaImage};

use crate::engine::Point;
use crate::files::text_image::{PAPER, label};
use crate::plan::Size;

const TRAINING: Rgba<u8> = Rgba([70, 200, 220, 255]);
const HELD_OUT: Rgba<u8> = Rgba([225, 100, 215, 255]);
const RULE: Rgba<u8> = Rgba([52, 55, 64, 255]);
const LINE_HEIGHT: u32 = 22;
/// It is drawn on the processor, so not for every frame.
const INTERVAL: Duration = Duration::from_millis(500);

/// The window's last curve.
#[derive(Default)]
pub struct CurveCache(Option<Drawn>);

struct Drawn {
    image: Arc<RgbaImage>,
    last_step: u64,
    when: Instant,
}

impl CurveCache {
    /// It may be a moment old, unless it `is_last`.
    pub fn get(&mut self, history: &[Point], size: Size, is_last: bool) -> Arc<RgbaImage> {
        let last_step = history.last().map_or(0, |point| point.step);
        let is_outdated = |drawn: &Drawn| drawn.last_step != last_step && (is_last || drawn.when.elapsed() > INTERVAL);
        self.0.take_if(|drawn| Size::from(drawn.image.dimensions()) != size || is_outdated(drawn));
        let drawn = self.0.get_or_insert_with(|| Drawn {
            image: Arc::new(draw(history, size)),
            last_step,
            when: Instant::now(),
        });
        drawn.image.clone()
    }
}

/// `size` is at least 240×110.
pub fn draw(history: &[Point], size: Size) -> RgbaImage {
    // The plot's place on the canvas, and its size.
    let [left, top] = [56, 34];
    let [width, height] = [size[0] - left - 24, size[1] - top - 36];
    let mut canvas = RgbaImage::from_pixel(size[0], size[1], PAPER);
    let level = |loss: f64| if loss.is_nan() { 12.0 } else { loss.clamp(1e-12, 1e12).log10() };
    let levels = || history.iter().flat_map(|point| [point.losses.training, point.losses.held_out].map(level));
    let low = levels().reduce(f64::min).unwrap_or(-4.0).floor();
    let high = levels().reduce(f64::max).unwrap_or(0.0).ceil().max(low + 1.0);
    let last = history.last().map_or(0, |point| point.step);
    let place = |step: u64, level: f64| {
        let x = f64::from(left) + f64::from(width) * step as f64 / last.max(1) as f64;
        [x, f64::from(top) + f64::from(height) * (high - level) / (high - low)]
    };
    let decades_apart = (f64::from(LINE_HEIGHT) * (high - low) / f64::from(height)).ceil() as usize;
    for decade in (low as i32..=high as i32).step_by(decades_apart) {
        let [start, end] = [0, last.max(1)].map(|step| place(step, decade.into()));
        label(&mut canvas, format!("1e{decade}"), [6, start[1] as u32 - LINE_HEIGHT / 2], false);
        line(&mut canvas, start, end, RULE, 1);
    }
    label(&mut canvas, "0", [left - 6, top + height + 8], false);
    label(&mut canvas, format!("{:>18}", format!("{last} updates")), [left + width - 130, top + height + 8], false);
    type Pick = fn(&Point) -> f64;
    let series: [(&str, Rgba<u8>, Pick); 2] =
        [("training", TRAINING, |point| point.losses.training), ("held out", HELD_OUT, |point| point.losses.held_out)];
    label(&mut canvas, "MSE", [6, 0], false);
    for ((name, colour, loss), key) in series.into_iter().zip([size[0] - 192, size[0] - 96]) {
        line(&mut canvas, [key.into(), 10.0], [f64::from(key) + 16.0, 10.0], colour, 2);
        label(&mut canvas, name, [key + 20, 0], false);
        for pair in history.windows(2) {
            let [from, to] = [&pair[0], &pair[1]].map(|point| place(point.step, level(loss(point))));
            line(&mut canvas, from, to, colour, 2);
        }
    }
    canvas
}

fn line(canvas: &mut RgbaImage, from: [f64; 2], to: [f64; 2], colour: Rgba<u8>, thickness: u32) {
    let steps = (to[0] - from[0]).abs().max((to[1] - from[1]).abs()).ceil().max(1.0);
    for step in 0..=steps as u32 {
        let [x, y] = [0, 1].map(|axis| (from[axis] + (to[axis] - from[axis]) * f64::from(step) / steps) as u32);
        for dot in 0..thickness * thickness {
            if let Some(pixel) = canvas.get_pixel_mut_checked(x + dot % thickness, y + dot / thickness) {
                *pixel = colour;
            }
        }
    }
}
