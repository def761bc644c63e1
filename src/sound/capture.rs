//! Records from the system's default input.

use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};
use cpal::{Device, FromSample, SampleFormat, SizedSample, Stream, StreamConfig};

use super::captured::CAPTURED;
use super::stream::{OnFailure, OpenStream};
use crate::files::lock;

/// The microphone is open until the result is dropped.
pub fn listen(report: impl Fn(Result<(), String>) + Send + 'static) -> OpenStream {
    OpenStream::start(open, || lock(&CAPTURED).samples.clear(), report)
}

fn open(on_failure: OnFailure) -> Result<Stream, String> {
    let device = cpal::default_host().default_input_device().ok_or("the system has no sound input")?;
    let config = device.default_input_config().map_err(|why| why.to_string())?;
    let stream = match config.sample_format() {
        SampleFormat::U8 => stream::<u8>(&device, config.into(), on_failure),
        SampleFormat::I16 => stream::<i16>(&device, config.into(), on_failure),
        SampleFormat::I24 => stream::<cpal::I24>(&device, config.into(), on_failure),
        SampleFormat::I32 => stream::<i32>(&device, config.into(), on_failure),
        _ => stream::<f32>(&device, config.into(), on_failure),
    };
    stream.and_then(|stream| stream.play().map(|()| stream)).map_err(|why| why.to_string())
}

fn stream<T: SizedSample>(device: &Device, config: StreamConfig, on_failure: OnFailure) -> Result<Stream, cpal::Error>
where
    f32: FromSample<T>,
{
    let rate = config.sample_rate;
    let channels = usize::from(config.channels);
    let mut floats = Vec::new();
    let on_samples = move |samples: &[T], _: &_| {
        floats.clear();
        floats.extend(samples.iter().map(|sample| sample.to_sample::<f32>()));
        let mut captured = lock(&CAPTURED);
        captured.rate = rate;
        captured.append_mean(&floats, channels);
        if let Some(old) = captured.samples.len().checked_sub(2 * rate as usize) {
            captured.samples.drain(..old + rate as usize);
        }
    };
    device.build_input_stream(config, on_samples, on_failure, None)
}
