//! The spectrum and waveform that Shadertoy gets from a Web Audio `AnalyserNode` with its default settings.

use std::f32::consts::TAU;

use symphonia::core::dsp::complex::Complex;
use symphonia::core::dsp::fft::Fft;

use crate::plan::Size;

/// Row 0 is the spectrum, and row 1 the waveform.
pub const SIZE: Size = [512, 2];
/// Columns mean the same at any sample rate: those of a transform of `WINDOW` samples at `RATE`.
const RATE: f64 = 44_100.0;
const WINDOW: f64 = 2048.0;
/// The levels that give 0 and 255.
const DECIBELS: [f32; 2] = [-100.0, -30.0];
/// The share of the spectrum that is left after a sixtieth of a second.
const SMOOTHING: f32 = 0.8;
/// Smoothing sums this many earlier spectra and keeps no state, so a frame does not depend on those before it.
const HISTORY: i64 = 40;

/// RGBA bytes for the sound that ends just before the sample `now`.
pub fn texture(rate: u32, now: i64, sample: impl Fn(i64) -> f32) -> Vec<u8> {
    let stretch = f64::from(rate) / RATE;
    let len = 1_usize << (WINDOW * stretch).log2().round().clamp(5.0, 15.0) as u32;
    let magnitudes = smoothed_magnitudes(len, rate, now, &sample);
    let spectrum = (0..SIZE[0]).map(|column| {
        let bin = f64::from(column) * len as f64 / (WINDOW * stretch);
        let magnitude = between(bin, |bin| magnitudes.get(bin as usize).copied().unwrap_or(0.0));
        255.0 * (20.0 * magnitude.log10() - DECIBELS[0]) / (DECIBELS[1] - DECIBELS[0])
    });
    let wave = (0..SIZE[0])
        .map(|column| 128.0 * (1.0 + between((f64::from(column) - WINDOW) * stretch, |offset| sample(now + offset))));
    spectrum.chain(wave).flat_map(|level| [level as u8, 0, 0, 255]).collect()
}

fn between(place: f64, value: impl Fn(i64) -> f32) -> f32 {
    let (below, share) = (place.floor() as i64, (place - place.floor()) as f32);
    value(below) * (1.0 - share) + value(below + 1) * share
}

fn smoothed_magnitudes(len: usize, rate: u32, now: i64, sample: impl Fn(i64) -> f32) -> Vec<f32> {
    let blackman = |at: usize| {
        let angle = TAU * at as f32 / len as f32;
        (0.42 - 0.5 * angle.cos() + 0.08 * (2.0 * angle).cos()) / len as f32
    };
    let (window, hop): (Vec<f32>, _) = ((0..len).map(blackman).collect(), i64::from(rate / 60));
    let recent: Vec<f32> = (now - (HISTORY - 1) * hop - len as i64..now).map(sample).collect();
    let (mut fft, mut smoothed) = (Fft::new(len), vec![0.0; len / 2]);
    for block in recent.windows(len).step_by(hop.max(1) as usize) {
        let mut bins: Vec<_> =
            block.iter().zip(&window).map(|(level, share)| Complex::new(level * share, 0.0)).collect();
        fft.fft_inplace(&mut bins);
        for (level, bin) in smoothed.iter_mut().zip(bins) {
            *level = SMOOTHING * *level + (1.0 - SMOOTHING) * bin.norm_sqr().sqrt();
        }
    }
    smoothed
}
