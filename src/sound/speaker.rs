//! Plays to the system's default output.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};
use cpal::{Device, FromSample, OutputCallbackInfo, SampleFormat, SizedSample, Stream, StreamConfig};

use super::playback::{Cue, Playback};
use super::stream::{OnFailure, OpenStream};
use crate::files::lock;

/// No real device's clock is faster than the system's by more than this factor.
const FASTEST: f64 = 1.001;
const HEADROOM: Duration = Duration::from_millis(20);

/// The output is open until the result is dropped.
pub fn play(cue: Arc<Mutex<Cue>>, report: impl Fn(Result<(), String>) + Send + 'static) -> OpenStream {
    OpenStream::start(|on_failure| open(cue, on_failure), || {}, report)
}

fn open(cue: Arc<Mutex<Cue>>, on_failure: OnFailure) -> Result<Stream, String> {
    let device = cpal::default_host().default_output_device().ok_or("the system has no sound output")?;
    let config = device.default_output_config().map_err(|why| why.to_string())?;
    let stream = match config.sample_format() {
        SampleFormat::U8 => stream::<u8>(&device, config.into(), cue, on_failure),
        SampleFormat::I16 => stream::<i16>(&device, config.into(), cue, on_failure),
        SampleFormat::I24 => stream::<cpal::I24>(&device, config.into(), cue, on_failure),
        SampleFormat::I32 => stream::<i32>(&device, config.into(), cue, on_failure),
        _ => stream::<f32>(&device, config.into(), cue, on_failure),
    };
    stream.and_then(|stream| stream.play().map(|()| stream)).map_err(|why| why.to_string())
}

fn stream<T: SizedSample + FromSample<f32>>(
    device: &Device,
    config: StreamConfig,
    cue: Arc<Mutex<Cue>>,
    on_failure: OnFailure,
) -> Result<Stream, cpal::Error> {
    let rate = config.sample_rate;
    let channels = usize::from(config.channels).max(1);
    let mut playback = Playback::default();
    // When all that has been given so far will have been played, at the earliest.
    let mut played = Instant::now();
    let on_samples = move |out: &mut [T], info: &OutputCallbackInfo| {
        let stamp = info.timestamp();
        let latency = stamp.playback.saturating_duration_since(stamp.callback);
        // A file or a null device takes samples as fast as they come, and must be held to real time.
        std::thread::sleep(played.saturating_duration_since(Instant::now() + latency + HEADROOM));
        let now = Instant::now();
        let count = out.len() / channels;
        played = played.max(now - HEADROOM) + Duration::from_secs_f64(count as f64 / f64::from(rate) / FASTEST);
        let cue = lock(&cue).clone();
        for (frame, [left, right]) in out.chunks_mut(channels).zip(playback.samples(&cue, now, latency, rate, count)) {
            let levels = if channels == 1 { [(left + right) / 2.0; 2] } else { [left, right] };
            let levels = levels.into_iter().chain(std::iter::repeat(0.0));
            frame.iter_mut().zip(levels).for_each(|(sample, level)| *sample = T::from_sample(level));
        }
    };
    device.build_output_stream(config, on_samples, on_failure, None)
}
