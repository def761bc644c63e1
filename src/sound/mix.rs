//! All that a sketch plays, as a function of its time. The speaker, `record` and `pupil render` all hear this.

use std::collections::BTreeMap;
use std::f64::consts::PI;
use std::sync::{Arc, LazyLock};

use crate::plan::{SHADER_RATE, SOUND_BLOCK, Voice};

/// Left and right.
pub type Stereo = [f32; 2];
/// The samples of one draw of a sound shader.
pub type Block = Arc<[Stereo]>;

const BLOCK_LEN: i64 = (SOUND_BLOCK[0] * SOUND_BLOCK[1]) as i64;
/// A value between samples comes from this many on either side, by a Lanczos filter.
const REACH: i64 = 8;
const PHASES: usize = 1024;

static WEIGHTS: LazyLock<Vec<[f32; 2 * REACH as usize]>> = LazyLock::new(|| {
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    let weight = |distance: f64| (sinc(distance) * sinc(distance / REACH as f64)) as f32;
    let of_phase = |phase: usize| {
        std::array::from_fn(|tap| weight((tap as i64 - REACH + 1) as f64 - phase as f64 / PHASES as f64))
    };
    (0..=PHASES).map(of_phase).collect()
});

fn resample(time: f64, rate: u32, sample: impl Fn(i64) -> Stereo) -> Stereo {
    let position = (time * f64::from(rate)).clamp(-1e15, 1e15);
    let first = position.floor() as i64 - REACH + 1;
    let weights = &WEIGHTS[((position - position.floor()) * PHASES as f64).round() as usize];
    weights.iter().zip(first..).fold([0.0; 2], |sum, (weight, index)| added(sum, *weight, sample(index)))
}

fn added([left, right]: Stereo, weight: f32, other: Stereo) -> Stereo {
    [left + weight * other[0], right + weight * other[1]]
}

/// The numbers of the blocks that the sound at `time` comes from. A shader counts its samples in an `int`, from 0.
pub fn block_at(time: f64) -> impl Iterator<Item = u32> {
    let index = (time * f64::from(SHADER_RATE)).clamp(-1e15, 1e15) as i64;
    let ends = [index - REACH - 1, index + REACH + 1].into_iter();
    ends.filter(|end| (0..=i32::MAX.into()).contains(end)).map(|end| (end / BLOCK_LEN) as u32)
}

#[derive(Clone, Default)]
pub struct Mix {
    pub voices: Vec<Voice>,
    /// Those of the sound shader that have been drawn. The others are silent.
    pub blocks: BTreeMap<u32, Block>,
}

impl Mix {
    pub fn at(&self, time: f64) -> Stereo {
        let of_shader = |index: i64| {
            let block = u32::try_from(index.div_euclid(BLOCK_LEN)).ok().and_then(|number| self.blocks.get(&number));
            block.map_or([0.0; 2], |block| block[index.rem_euclid(BLOCK_LEN) as usize])
        };
        let mut sum = if self.blocks.is_empty() { [0.0; 2] } else { resample(time, SHADER_RATE, of_shader) };
        for Voice { sound, volume } in &self.voices {
            sum = added(sum, *volume, resample(time, sound.rate, |index| sound.stereo(index)));
        }
        sum.map(|level| if level.is_nan() { 0.0 } else { level.clamp(-1.0, 1.0) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Sound;

    #[test]
    fn a_high_tone_keeps_its_shape_and_its_side_at_another_rate() {
        let tone = |time: f64| (0.5 * (2.0 * PI * 10_000.0 * time).sin()) as f32;
        let mut sound = Sound::new(44_100);
        sound.append(&(0..44_100).flat_map(|index| [tone(f64::from(index) / 44_100.0), 0.0]).collect::<Vec<_>>(), 2);
        let mix = Mix { voices: vec![Voice { sound: Arc::new(sound), volume: 0.5 }], ..Mix::default() };
        // It passes the end of the file, which repeats.
        for time in (47_000..49_000).map(|index| f64::from(index) / 48_000.0) {
            let [left, right] = mix.at(time);
            assert!((left - 0.5 * tone(time)).abs() < 1e-3 && right.abs() < 1e-6, "{time}");
        }
        assert_eq!(mix.at(-1.0), [0.0; 2]);
    }
}
