//! Records from the system's default input.

use std::sync::mpsc::{Sender, channel};

use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};
use cpal::{Device, ErrorKind, FromSample, SampleFormat, SizedSample, Stream, StreamConfig};

use super::microphone::HEARD;
use crate::files::lock;

/// The microphone is open until this is dropped.
pub struct Listener(Sender<Option<String>>);

impl Listener {
    /// `tell` hears that the microphone is open, and of a failure then or later.
    pub fn start(tell: impl Fn(Result<(), String>) + Send + 'static) -> Self {
        let (end, ended) = channel();
        let on_failure = end.clone();
        // Opening can take long, and on some systems a stream must stay on its thread.
        std::thread::spawn(move || {
            super::hush_alsa();
            let failure = open(on_failure).map_or_else(Some, |_stream| {
                tell(Ok(()));
                ended.recv().ok().flatten()
            });
            lock(&HEARD).samples.clear();
            failure.into_iter().for_each(|why| tell(Err(why)));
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
    let (rate, channels, mut floats) = (config.sample_rate, usize::from(config.channels), Vec::new());
    let hear = move |samples: &[T], _: &_| {
        floats.clear();
        floats.extend(samples.iter().map(|sample| sample.to_sample::<f32>()));
        let mut heard = lock(&HEARD);
        heard.rate = rate;
        heard.append_interleaved(&floats, channels);
        if let Some(old) = heard.samples.len().checked_sub(2 * rate as usize) {
            heard.samples.drain(..old + rate as usize);
        }
    };
    let failed = move |why: cpal::Error| {
        if !matches!(why.kind(), ErrorKind::DeviceChanged | ErrorKind::Xrun | ErrorKind::RealtimeDenied) {
            let _ = on_failure.send(Some(why.to_string()));
        }
    };
    device.build_input_stream(config, hear, failed, None)
}
