//! Keeps a sound device open on a thread of its own. Opening can take long, and on some systems a stream must stay on its thread.

use std::sync::mpsc::{Sender, channel};

#[cfg(any(feature = "microphone", feature = "speaker"))]
pub type OnFailure = Box<dyn FnMut(cpal::Error) + Send>;

/// The device is open until this is dropped.
pub struct OpenStream(Sender<Option<String>>);

impl OpenStream {
    /// `report` gets `Ok` once the device is open, and `Err` if it fails to open or fails later.
    #[cfg(any(feature = "microphone", feature = "speaker"))]
    pub fn start(
        open: impl FnOnce(OnFailure) -> Result<cpal::Stream, String> + Send + 'static,
        on_close: fn(),
        report: impl Fn(Result<(), String>) + Send + 'static,
    ) -> Self {
        use cpal::ErrorKind::{DeviceChanged, RealtimeDenied, Xrun};
        let (end, ended) = channel();
        let failed = end.clone();
        let on_failure = move |why: cpal::Error| {
            if !matches!(why.kind(), DeviceChanged | Xrun | RealtimeDenied) {
                let _ = failed.send(Some(why.to_string()));
            }
        };
        std::thread::spawn(move || {
            let failure = match super::prepare_thread().and_then(|()| open(Box::new(on_failure))) {
                Ok(_stream) => {
                    report(Ok(()));
                    ended.recv().ok().flatten()
                }
                Err(why) => Some(why),
            };
            on_close();
            failure.into_iter().for_each(|why| report(Err(why)));
        });
        Self(end)
    }

    /// For a build that has left `feature` out.
    #[cfg(not(all(feature = "microphone", feature = "speaker")))]
    pub fn lacking(feature: &str, report: impl Fn(Result<(), String>)) -> Self {
        report(Err(format!("this build of Pupil lacks the `{feature}` feature")));
        Self(channel().0)
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        // The thread has gone if the device failed.
        let _ = self.0.send(None);
    }
}
