//! The spectrum and waveform that Shadertoy gets from a Web Audio `AnalyserNode` with its default settings.

use std::f32::consts::TAU;

use symphonia::core::dsp::complex::Complex;
use symphonia::core::dsp::fft::Fft;

use crate::plan::Size;

/// Row 0 is the spectrum, and row 1 the waveform.
pub const SIZE: Size = [512, 2];
/// At any sample rate, the columns match the bins of an FFT of `WINDOW` samples at `RATE`.
const RATE: f64 = 44_100.0;
const WINDOW: f64 = 2048.0;
/// The levels that give 0 and 255.
const DECIBELS: [f32; 2] = [-100.0, -30.0];
/// The fraction of the spectrum that is left after a sixtieth of a second.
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
        let magnitude = interpolate(bin, |bin| magnitudes.get(bin as usize).copied().unwrap_or(0.0));
        255.0 * (20.0 * magnitude.log10() - DECIBELS[0]) / (DECIBELS[1] - DECIBELS[0])
    });
    let wave = (0..SIZE[0]).map(|column| {
        let position = (f64::from(column) - WINDOW) * stretch;
        128.0 * (1.0 + interpolate(position, |offset| sample(now + offset)))
    });
    spectrum.chain(wave).flat_map(|level| [level as u8, 0, 0, 255]).collect()
}

fn interpolate(position: f64, value: impl Fn(i64) -> f32) -> f32 {
    let below = position.floor() as i64;
    let weight = (position - position.floor()) as f32;
    value(below) * (1.0 - weight) + value(below + 1) * weight
}

fn smoothed_magnitudes(len: usize, rate: u32, now: i64, sample: impl Fn(i64) -> f32) -> Vec<f32> {
    let blackman = |at: usize| {
        let angle = TAU * at as f32 / len as f32;
        (0.42 - 0.5 * angle.cos() + 0.08 * (2.0 * angle).cos()) / len as f32
    };
    let window: Vec<f32> = (0..len).map(blackman).collect();
    let hop = i64::from(rate / 60);
    let recent: Vec<f32> = (now - (HISTORY - 1) * hop - len as i64..now).map(sample).collect();
    let mut fft = Fft::new(len);
    let mut smoothed = vec![0.0; len / 2];
    for block in recent.windows(len).step_by(hop.max(1) as usize) {
        let mut bins: Vec<_> =
            block.iter().zip(&window).map(|(level, weight)| Complex::new(level * weight, 0.0)).collect();
        fft.fft_inplace(&mut bins);
        for (level, bin) in smoothed.iter_mut().zip(bins) {
            *level = SMOOTHING * *level + (1.0 - SMOOTHING) * bin.norm_sqr().sqrt();
        }
    }
    smoothed
}
