//! WAV, MP3, FLAC and Ogg Vorbis files.

use std::io::Cursor;
use std::path::Path;

use symphonia::core::errors::Error;
use symphonia::core::formats::TrackType;
use symphonia::core::formats::probe::Hint;
use symphonia::core::io::MediaSourceStream;

use super::omissions::Omissions;
use super::{extension, wav};
use crate::plan::Sound;

/// Over an hour and a half at 48 kHz, in 1 GiB for each channel.
const MAX_SAMPLES: usize = 1 << 28;
const RATES: std::ops::RangeInclusive<u32> = 1000..=768_000;

pub fn is_sound(path: &Path) -> bool {
    ["wav", "wave", "mp3", "flac", "ogg", "oga"].contains(&extension(path).as_str())
}

/// Detects the format from the content. Like a player, it skips damaged packets and accepts a truncated file.
pub fn decode(bytes: Vec<u8>, omissions: &mut Omissions) -> Result<Sound, String> {
    let bytes = wav::mended(&bytes).unwrap_or(bytes);
    let unknown = |why: Error| format!("cannot read this as WAV, MP3, FLAC or Ogg Vorbis: {why}");
    let stream = MediaSourceStream::new(Box::new(Cursor::new(bytes)), Default::default());
    let probed = symphonia::default::get_probe().probe(&Hint::new(), stream, Default::default(), Default::default());
    let mut reader = probed.map_err(unknown)?;
    let track = reader.default_track(TrackType::Audio);
    let (id, codec) = track
        .and_then(|track| Some((track.id, track.codec_params.as_ref()?.audio()?)))
        .ok_or("the file has no sound")?;
    let mut decoder =
        symphonia::default::get_codecs().make_audio_decoder(codec, &Default::default()).map_err(unknown)?;
    let mut sound = Sound::new(0);
    let mut interleaved = Vec::<f32>::new();
    while let Ok(Some(packet)) = reader.next_packet() {
        if packet.track_id != id {
            continue;
        }
        let Ok(decoded) = decoder.decode(&packet) else {
            omissions.add("damaged parts of the sound");
            continue;
        };
        decoded.copy_to_vec_interleaved(&mut interleaved);
        sound.rate = decoded.spec().rate();
        sound.append(&interleaved, decoded.num_planes());
        if sound.samples.len() > MAX_SAMPLES {
            return Err(format!("the sound is too long; the limit is {MAX_SAMPLES} samples a channel"));
        }
    }
    match sound.rate {
        _ if sound.samples.is_empty() => Err("the file has no sound that can be decoded".into()),
        rate if RATES.contains(&rate) => Ok(sound),
        rate => Err(format!("the sample rate is {rate} Hz; it must lie in {}…{}", RATES.start(), RATES.end())),
    }
}
