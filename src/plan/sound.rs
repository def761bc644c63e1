//! Decoded sound, and what a sketch plays.

use std::sync::Arc;

use super::Size;

/// A sound shader's samples a second, as on Shadertoy.
pub const SHADER_RATE: u32 = 44_100;
/// A sound shader is drawn in blocks of this many samples, row by row.
pub const SOUND_BLOCK: Size = [256, 64];

#[derive(Debug)]
pub struct Sound {
    /// Samples a second.
    pub rate: u32,
    /// The mean of its channels.
    pub samples: Vec<f32>,
    /// For stereo, how far the left channel lies above that. Otherwise it is empty.
    pub sides: Vec<f32>,
}

impl Sound {
    pub const fn new(rate: u32) -> Self {
        Self { rate, samples: Vec::new(), sides: Vec::new() }
    }

    pub fn append_mean(&mut self, interleaved: &[f32], channels: usize) {
        let mean = |frame: &[f32]| frame.iter().filter(|sample| sample.is_finite()).sum::<f32>() / frame.len() as f32;
        self.samples.extend(interleaved.chunks_exact(channels.max(1)).map(mean));
    }

    pub fn append(&mut self, interleaved: &[f32], channels: usize) {
        if channels == 2 {
            self.sides.resize(self.samples.len(), 0.0);
            let sides = interleaved.as_chunks().0.iter().map(|[left, right]| (left - right) / 2.0);
            self.sides.extend(sides.map(|side| if side.is_finite() { side } else { 0.0 }));
        }
        self.append_mean(interleaved, channels);
    }

    /// Left and right. It starts at 0, and repeats.
    pub fn stereo(&self, index: i64) -> [f32; 2] {
        let Ok(index) = u64::try_from(index) else { return [0.0; 2] };
        let at = (index % self.samples.len() as u64) as usize;
        let side = self.sides.get(at).copied().unwrap_or(0.0);
        [self.samples[at] + side, self.samples[at] - side]
    }
}

/// A file that is heard.
#[derive(Clone, Debug)]
pub struct Voice {
    pub sound: Arc<Sound>,
    pub volume: f32,
}
