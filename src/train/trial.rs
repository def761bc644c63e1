//! Checks and times the back ends of a device, and remembers the result for that device and driver.

use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::check::Exercise;
use super::{Evaluator, Pool, Workshop, cooperative};
use crate::diagnostic::{Kind, Result};
use crate::gpu::{Commands, DeviceInfo, Image, ImageFormat};
use crate::network::{Network, Progress};
use crate::plan::{Architecture, Backend, Format, Named, fingerprint};

/// The back ends take turns, and the best of each one's rounds counts, since other work shares the device.
const ROUNDS: usize = 4;
/// `portable` computes in f32, so it gives way only to a back end that takes less than this share of its time.
const MARGIN: f64 = 0.9;
/// A back end whose check has ended the program this often is not tried again. Once may have been the user.
const MOST_CRASHES: u8 = 2;

/// The back ends that run on the device, `portable` first.
pub fn offered(device: &DeviceInfo) -> Vec<Backend> {
    let others = [device.matrices.map(|_| Backend::Coopmat), device.vectors.map(|_| Backend::Coopvec)];
    [Backend::Portable].into_iter().chain(others.into_iter().flatten()).collect()
}

/// Of a back end that passed. Times are in seconds, for the classic network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// The largest relative error in the check.
    pub error: f64,
    /// One update, with each of `BATCHES`.
    pub updates: [f64; 2],
    pub megapixel: f64,
}

impl Figures {
    pub const BATCHES: [u32; 2] = [256, 4096];
}

/// For each back end, its figures or why it failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Findings(pub Vec<(Backend, Result<Figures, String>)>);

/// Records some work, and says how many updates or megapixels that is.
type Work<'a> = Box<dyn FnMut(&mut Commands) -> Result<f64> + 'a>;

impl Findings {
    /// Other kernels, or other candidates, need another trial.
    fn file(device: &DeviceInfo) -> String {
        let candidates = (device.matrices, device.vectors, device.limits.shared_bytes);
        format!("backends-{:016x}", fingerprint((env!("CARGO_PKG_VERSION"), candidates)))
    }

    pub fn remembered(device: &DeviceInfo) -> Option<Self> {
        serde_json::from_slice(&device.cache.read(&Self::file(device))?).ok()
    }

    pub(super) fn remember(&self, device: &DeviceInfo) {
        device.cache.write(&Self::file(device), &serde_json::to_vec(self).unwrap_or_default());
    }

    pub fn failures(&self) -> impl Iterator<Item = (Backend, &str)> {
        self.0.iter().filter_map(|(backend, found)| Some((*backend, found.as_ref().err()?.as_str())))
    }

    pub fn for_training(&self, device: &DeviceInfo, network: &Network) -> Backend {
        self.fastest(device, network, |figures| (figures.updates[0] * figures.updates[1]).sqrt())
    }

    pub fn for_pictures(&self, device: &DeviceInfo, network: &Network) -> Backend {
        self.fastest(device, network, |figures| figures.megapixel)
    }

    fn fastest(&self, device: &DeviceInfo, network: &Network, time: fn(&Figures) -> f64) -> Backend {
        let able = self.0.iter().filter(|(backend, _)| cooperative::obstacle(device, *backend, network).is_none());
        let timed = able.filter_map(|(backend, found)| {
            Some((*backend, time(found.as_ref().ok()?) * if *backend == Backend::Portable { MARGIN } else { 1.0 }))
        });
        timed.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(Backend::Portable, |(backend, _)| backend)
    }

    /// Forgets earlier crashes first.
    pub(super) fn anew(workshop: &Workshop) -> Result<Self> {
        let device = workshop.gpu.info();
        offered(device).into_iter().for_each(|backend| device.cache.remove(&crash_file(backend)));
        Ok(Self::find(workshop, &|| false)?.unwrap_or(Self(Vec::new())))
    }

    /// Gives `None`, and remembers nothing, if it was `stopped` on the way.
    pub(super) fn find(workshop: &Workshop, stopped: &dyn Fn() -> bool) -> Result<Option<Self>> {
        let (device, mut findings) = (workshop.gpu.info(), Vec::new());
        for backend in offered(device) {
            let figures = |error| Figures { error, updates: [f64::MAX; 2], megapixel: f64::MAX };
            findings.push((backend, check(workshop, backend, stopped)?.map(figures)));
        }
        let exercises = Figures::BATCHES.map(|batch| Exercise::new(Architecture::classic(), batch));
        let size = if device.software { [256, 128] } else { [1920, 1080] };
        let picture = workshop.gpu.image(size, ImageFormat::Color(Format::Rgba16f), false, None)?;
        let mut races: Vec<(&mut f64, Work)> = Vec::new();
        for (backend, figures) in findings.iter_mut().take_while(|_| !stopped()) {
            let Ok(Figures { updates, megapixel, .. }) = figures else { continue };
            for (best, exercise) in updates.iter_mut().zip(&exercises) {
                races.push((best, training(workshop, *backend, exercise)?));
            }
            races.push((megapixel, painting(workshop, *backend, &exercises[0], &picture)?));
        }
        for _ in 0..ROUNDS {
            for (best, work) in races.iter_mut().take_while(|_| !stopped()) {
                **best = best.min(seconds_each(workshop, work)?);
            }
        }
        drop(races);
        Ok((!stopped()).then_some(Self(findings)).inspect(|findings| findings.remember(device)))
    }
}

pub(super) fn crash_file(backend: Backend) -> String {
    format!("checking-{}", backend.name())
}

/// A note on disk outlasts a driver that crashes, so that it cannot take every session down.
fn check(workshop: &Workshop, backend: Backend, stopped: &dyn Fn() -> bool) -> Result<Result<f64, String>> {
    let (cache, note) = (&workshop.gpu.info().cache, crash_file(backend));
    let crashes = cache.read(&note).and_then(|count| count.first().copied()).unwrap_or(0);
    if crashes >= MOST_CRASHES {
        return Ok(Err(format!("its check was cut short {crashes} times, as if the driver had crashed")));
    }
    cache.write(&note, &[crashes + 1]);
    let mut exercises = Exercise::both(backend).into_iter().take_while(|_| !stopped());
    match exercises.try_fold(0.0, |largest, exercise| exercise.check(workshop, backend).map(|error| error.max(largest)))
    {
        Err(error) if error.kind == Kind::DeviceLost => Err(error),
        outcome => {
            cache.remove(&note);
            Ok(outcome.map_err(|error| error.message))
        }
    }
}

fn training<'a>(workshop: &Workshop, backend: Backend, exercise: &Exercise) -> Result<Work<'a>> {
    let Exercise { training, samples, .. } = exercise;
    let (mut trainer, pool) = (exercise.trainer(workshop, backend)?, Pool::holding(workshop, training, samples)?);
    let (count, mut progress) =
        (if workshop.gpu.info().software { 4096 / training.batch } else { 32 }, Progress::default());
    let updates: Vec<_> = (0..count).map(|_| progress.advance(training, training.slices)).collect();
    Ok(Box::new(move |commands| trainer.update(commands, &pool, &updates).map(|()| count.into())))
}

fn painting<'a>(
    workshop: &Workshop,
    backend: Backend,
    exercise: &Exercise,
    picture: &'a Arc<Image>,
) -> Result<Work<'a>> {
    let evaluator = Evaluator::new(workshop, backend, &exercise.network, &exercise.weights, Format::Rgba16f)?;
    let megapixels = f64::from(picture.size[0] * picture.size[1]) / 1e6;
    Ok(Box::new(move |commands| evaluator.draw(commands, picture, picture.size, [0.0; 5]).map(|()| megapixels)))
}

/// By the device's clock where it has one, which leaves out the wait behind a session's frames.
fn seconds_each(workshop: &Workshop, work: &mut Work) -> Result<f64> {
    let mut commands = workshop.gpu.commands()?;
    let (units, began) = (commands.timed("trial", work)?, Instant::now());
    let on_device = commands.finish()?.timings().first().map(|(_, seconds)| *seconds).filter(|&seconds| seconds > 0.0);
    Ok(on_device.unwrap_or_else(|| began.elapsed().as_secs_f64()) / units)
}
