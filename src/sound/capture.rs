//! Records from the system's default input.

use std::sync::mpsc::{Sender, channel};

use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};
use cpal::{Device, ErrorKind, FromSample, SampleFormat, SizedSample, Stream, StreamConfig};

use super::captured::CAPTURED;
use crate::files::lock;

/// The microphone is open until this is dropped.
pub struct Listener(Sender<Option<String>>);

impl Listener {
    /// `report` gets `Ok` once the microphone is open, and `Err` if it fails to open or fails later.
    pub fn start(report: impl Fn(Result<(), String>) + Send + 'static) -> Self {
        let (end, ended) = channel();
        let on_failure = end.clone();
        // Opening can take long, and on some systems a stream must stay on its thread.
        std::thread::spawn(move || {
            super::silence_alsa();
            let failure = match open(on_failure) {
                Ok(_stream) => {
                    report(Ok(()));
                    ended.recv().ok().flatten()
                }
                Err(why) => Some(why),
            };
            lock(&CAPTURED).samples.clear();
            if let Some(why) = failure {
                report(Err(why));
            }
        });
        Self(end)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // The thread has gone if the device failed.
        let _ = self.0.send(None);
    }
}

fn open(on_failure: Sender<Option<String>>) -> Result<Stream, String> {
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

fn stream<T: SizedSample>(
    device: &Device,
    config: StreamConfig,
    on_failure: Sender<Option<String>>,
) -> Result<Stream, cpal::Error>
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
        captured.append_interleaved(&floats, channels);
        if let Some(old) = captured.samples.len().checked_sub(2 * rate as usize) {
            captured.samples.drain(..old + rate as usize);
        }
    };
    let failed = move |why: cpal::Error| {
        if !matches!(why.kind(), ErrorKind::DeviceChanged | ErrorKind::Xrun | ErrorKind::RealtimeDenied) {
            let _ = on_failure.send(Some(why.to_string()));
        }
    };
    device.build_input_stream(config, on_samples, failed, None)
}
