//! What `auto` takes: the kernels that pass a self-test and run the user's own network and batch fastest.
//! The choice is remembered for each device and driver.

mod background;
mod search;
mod self_test;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use super::{Kernel, Model, TrainingPlan, offered};
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::gpu::DeviceInfo;
use crate::kernel::KernelContext;
use crate::plan::{Backend, Named, Training, fingerprint};
use search::Search;
use self_test::SelfTest;

pub use background::{Autotuner, Pending};
pub use search::Timings;

/// `portable` computes in f32, so it gives way only to a back end that takes less than this share of its time.
const MARGIN: f64 = 0.9;
/// A back end whose autotuning has ended the program this often in a row is left out. Once may have been the user.
const MOST_CRASHES: u8 = 2;
/// The batches that a live session may take in place of its recipe's.
const LARGER_BATCHES: [u32; 3] = [1024, 4096, 16_384];

/// A fit needs about 1 + this / batch times the updates that an endless batch would take.
/// A grid gains from a batch for much longer, since each sample reaches few of its entries.
fn critical_batch(model: &Model) -> f64 {
    if model.has_grid() { 8192.0 } else { 512.0 }
}

#[derive(Clone)]
pub struct Request {
    pub model: Model,
    pub training: Training,
    /// The batches to choose from. With none, only inference is tuned.
    pub batches: Vec<u32>,
    pub allows_resident: bool,
}

/// The choice for one request.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuned {
    /// With the seconds of an update.
    pub training: Option<(TrainingPlan, f64)>,
    pub inference: Kernel,
}

/// For each back end, its timings or why it failed.
pub struct Results(pub Vec<(Backend, Result<Timings, String>)>);

impl Request {
    /// With `may_raise_batch`, the choice includes the batch that learns soonest.
    pub fn training(device: &DeviceInfo, model: &Model, training: &Training, may_raise_batch: bool) -> Self {
        let raises = may_raise_batch && device.tuning.autotunes;
        let larger = LARGER_BATCHES.into_iter().filter(|&batch| raises && batch > training.batch);
        let batches = [training.batch].into_iter().chain(larger).collect();
        Self { model: model.clone(), training: *training, batches, allows_resident: true }
    }

    /// `training` serves only to make up weights.
    pub fn inference(model: &Model, training: &Training) -> Self {
        Self { model: model.clone(), training: *training, batches: Vec::new(), allows_resident: true }
    }

    fn training_kernels(&self, device: &DeviceInfo, backend: Backend, batch: u32) -> Result<Vec<Kernel>> {
        let mut kernels = Kernel::for_training(device, backend, &self.model, batch)?;
        kernels.retain(|kernel| self.allows_resident || !kernel.is_resident());
        Ok(kernels)
    }

    /// Other candidates, or another version's kernels, need timing anew.
    fn file(&self, device: &DeviceInfo) -> String {
        let candidates = (device.matrices, device.vectors, device.has_f16, device.limits.shared_bytes, device.tuning);
        let work = (&self.model.desc, self.training.loss, &self.batches, self.allows_resident);
        format!("backends-{:016x}", fingerprint((env!("CARGO_PKG_VERSION"), candidates, work)))
    }

    pub fn remembered(&self, device: &DeviceInfo) -> Option<Tuned> {
        let tuned: Tuned = serde_json::from_slice(&device.cache.read(&self.file(device))?).ok()?;
        let is_offered = |kernels: Result<Vec<Kernel>>, kernel| kernels.is_ok_and(|kernels| kernels.contains(&kernel));
        let infers = is_offered(Kernel::for_inference(device, tuned.inference.backend(), &self.model), tuned.inference);
        let trains = tuned.training.is_none_or(|(TrainingPlan { kernel, batch, .. }, _)| {
            is_offered(self.training_kernels(device, kernel.backend(), batch), kernel)
        });
        (infers && trains).then_some(tuned)
    }

    /// Times every back end on `batches`. `None` if it was `stopped` on the way.
    fn search(
        &self,
        context: &KernelContext,
        batches: impl Fn(Backend) -> Vec<u32>,
        stopped: &(dyn Fn() -> bool + Sync),
    ) -> Result<Option<Results>> {
        let device = context.gpu.info();
        let test = SelfTest::new(&context.gpu, &self.model, &self.training)?;
        let search = Search { context, request: self, test: &test, stopped };
        let mut found = Vec::new();
        for backend in offered(device).into_iter().take_while(|_| !stopped()) {
            let build = || search.candidates(backend, &batches(backend));
            found.push((backend, guarding_against_crashes(device, backend, build)?));
        }
        search.time(&mut found.iter_mut().filter_map(|(_, one)| one.as_mut().ok()).collect::<Vec<_>>())?;
        let results: Vec<_> = found.into_iter().map(|(backend, one)| (backend, one.map(|one| one.timings))).collect();
        Ok((!stopped()).then_some(Results(results)))
    }

    /// Autotunes now, and gives the choice with a warning for each back end that failed.
    fn tune(
        &self,
        context: &KernelContext,
        stopped: &(dyn Fn() -> bool + Sync),
    ) -> Result<Option<(Tuned, Vec<Diagnostic>)>> {
        // Where a device has both, matrices train several times as fast, and vectors compile slowly.
        let has_matrices = context.gpu.info().matrices.is_some();
        let batches = |backend| match backend {
            Backend::Coopvec if has_matrices => Vec::new(),
            _ => self.batches.clone(),
        };
        let Some(results) = self.search(context, batches, stopped)? else { return Ok(None) };
        let warning = |(backend, why): (Backend, &str)| {
            let name = backend.name();
            Diagnostic::warning(format!("`auto` drops the `{name}` back end, which failed its self-test: {why}"))
        };
        Ok(Some((self.conclude(context.gpu.info(), &results), results.failures().map(warning).collect())))
    }

    /// Forgets earlier crashes, and times every back end on `batches` as well as on the request's own.
    pub fn test(&self, context: &KernelContext, batches: &[u32]) -> Result<Results> {
        let device = context.gpu.info();
        offered(device).into_iter().for_each(|backend| device.cache.remove(&crash_file(backend)));
        let mut all = [&self.batches, batches].concat();
        all.sort_unstable();
        all.dedup();
        Ok(self.search(context, |_| all.clone(), &|| false)?.unwrap_or(Results(Vec::new())))
    }

    /// Chooses, and remembers the choice unless a back end failed: that may be mended by the next time.
    pub fn conclude(&self, device: &DeviceInfo, results: &Results) -> Tuned {
        let handicap = |kernel: Kernel| if kernel.backend() == Backend::Portable { MARGIN } else { 1.0 };
        let passed = || results.0.iter().filter_map(|(_, found)| found.as_ref().ok());
        let time_to_learn = |&(plan, seconds): &(TrainingPlan, f64)| {
            seconds * handicap(plan.kernel) * (1.0 + critical_batch(&self.model) / f64::from(plan.batch))
        };
        let updates =
            passed().flat_map(|timings| &timings.updates).filter(|(plan, _)| self.batches.contains(&plan.batch));
        let pictures = passed().flat_map(|timings| &timings.megapixels);
        let fastest = pictures.min_by(|a, b| (a.1 * handicap(a.0)).total_cmp(&(b.1 * handicap(b.0))));
        let tuned = Tuned {
            training: updates.min_by(|a, b| time_to_learn(a).total_cmp(&time_to_learn(b))).copied(),
            inference: fastest.map_or(Kernel::PerSample, |&(kernel, _)| kernel),
        };
        if results.failures().next().is_none() {
            device.cache.write(&self.file(device), &serde_json::to_vec(&tuned).unwrap_or_default());
        }
        tuned
    }
}

impl Results {
    pub fn failures(&self) -> impl Iterator<Item = (Backend, &str)> {
        self.0.iter().filter_map(|(backend, found)| Some((*backend, found.as_ref().err()?.as_str())))
    }
}

fn crash_file(backend: Backend) -> String {
    format!("checking-{}", backend.name())
}

/// A note on disk outlasts a driver that crashes, so that it cannot take every session down.
/// Only a lost device is an error; any other failure is the back end's.
fn guarding_against_crashes<T>(
    device: &DeviceInfo,
    backend: Backend,
    work: impl FnOnce() -> Result<T>,
) -> Result<Result<T, String>> {
    let note = crash_file(backend);
    let crashes = device.cache.read(&note).and_then(|count| count.first().copied()).unwrap_or(0);
    if crashes >= MOST_CRASHES {
        let cure = "`pupil devices --test` tries it again";
        return Ok(Err(format!("it was cut short {crashes} times, as if the driver had crashed; {cure}")));
    }
    device.cache.write(&note, &[crashes + 1]);
    match work() {
        Err(error) if error.kind == Kind::DeviceLost => Err(error),
        outcome => {
            device.cache.remove(&note);
            Ok(outcome.map_err(|error| error.message))
        }
    }
}
