//! Sound as a texture in Shadertoy's layout, from a file or the microphone; and sound that is played.

mod analyser;
#[cfg(feature = "microphone")]
mod capture;
mod captured;
pub mod microphone;
mod mix;
#[cfg_attr(not(feature = "speaker"), expect(dead_code, reason = "only the speaker plays"))]
mod playback;
#[cfg(feature = "speaker")]
mod speaker;
mod stream;

use std::sync::{Arc, Mutex};

use crate::files::lock;
use crate::plan::{FrameInputs, Signal, Sound};

pub use analyser::SIZE;
pub use mix::{Block, Mix, Stereo, block_at};
pub use playback::Cue;
#[cfg(feature = "speaker")]
pub use speaker::play;
pub use stream::OpenStream;

#[cfg(not(feature = "speaker"))]
pub fn play(_: Arc<Mutex<Cue>>, report: impl Fn(Result<(), String>)) -> OpenStream {
    OpenStream::lacking("speaker", report)
}

/// A file that starts at time 0 and repeats. Its texture depends on the time alone.
#[derive(Debug)]
pub struct Track {
    sound: Arc<Sound>,
    texture: TextureCache<f64>,
}

impl Track {
    pub fn new(sound: Arc<Sound>) -> Self {
        Self { sound, texture: TextureCache::default() }
    }
}

impl Signal for Track {
    fn bytes_at(&self, frame_inputs: &FrameInputs) -> Vec<u8> {
        let Sound { rate, samples, .. } = &*self.sound;
        let sample = |index: i64| u64::try_from(index).map_or(0.0, |at| samples[(at % samples.len() as u64) as usize]);
        let now = (frame_inputs.time * f64::from(*rate)).round().clamp(-1e18, 1e18) as i64;
        self.texture.get(frame_inputs.time, || analyser::texture(*rate, now, sample))
    }
}

/// The last texture made, since a frame asks for it several times.
#[derive(Debug, Default)]
struct TextureCache<K>(Mutex<Option<(K, Vec<u8>)>>);

impl<K: PartialEq> TextureCache<K> {
    fn get(&self, key: K, make: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
        let mut latest = lock(&self.0);
        let bytes = match latest.take() {
            Some((known, bytes)) if known == key => bytes,
            _ => make(),
        };
        *latest = Some((key, bytes.clone()));
        bytes
    }
}

/// Call this on a thread before it uses the system's sound or MIDI. It fails where those cannot be used at all.
#[cfg(any(feature = "midi", feature = "microphone", feature = "speaker"))]
pub fn prepare_thread() -> Result<(), String> {
    #[cfg(target_os = "linux")]
    {
        #[expect(unsafe_code, reason = "only loading a library tells whether it can be loaded")]
        // SAFETY: the system's ALSA is trusted to initialise safely.
        let library = unsafe { libloading::Library::new("libasound.so.2") };
        library.map_err(|why| format!("ALSA is not installed ({why}); on Debian it is libasound2"))?;
        // ALSA would print over the console. Its failures are reported as warnings instead.
        let _ = alsa::Output::local_error_handler();
    }
    Ok(())
}
