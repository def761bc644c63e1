//! Autotuning for `auto`: finds the kernels that pass a self-test and run the user's own network and batch fastest.
//! The choice is remembered for each device and driver.

mod background;
mod request;
mod search;
mod self_test;
#[cfg(test)]
mod tests;

use super::{Kernel, Model, TrainingPlan, offered};
use crate::diagnostic::{Diagnostic, Result};
use crate::gpu::DeviceInfo;
use crate::kernel::KernelContext;
use crate::plan::{Backend, Named};
use search::Search;
use self_test::SelfTest;

pub use background::{Autotuner, Pending};
pub use request::{Request, Tuned};
pub use search::Timings;

/// `portable` computes in f32, so another back end is preferred only if it takes less than this fraction of the time.
const PORTABLE_MARGIN: f64 = 0.9;
/// A back end is left out once the program has died this many times in a row while autotuning it.
/// One time is not enough, because the user may have killed the program.
const MAX_CRASHES: u8 = 2;
/// The critical batch size: a fit needs about 1 + this / batch times as many updates as with an infinite batch.
/// It is much larger with a grid, because each sample reaches few of its entries.
fn critical_batch(model: &Model) -> f64 {
    if model.has_grid() { 8192.0 } else { 512.0 }
}

/// For each back end, its timings or why it failed.
pub struct Results(pub Vec<(Backend, Result<Timings, String>)>);

impl Request {
    /// Times every back end on `batches`. Gives `None` if it was `stopped` early.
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
        let mut passed: Vec<_> = found.iter_mut().filter_map(|(_, one)| one.as_mut().ok()).collect();
        search.time(&mut passed)?;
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
        let tuned = self.choose(context.gpu.info(), &results);
        let warnings = results.failures().map(warning).collect();
        Ok(Some((tuned, warnings)))
    }

    /// Forgets earlier crashes, and times every back end on `batches` as well as on the request's own.
    pub fn test(&self, context: &KernelContext, batches: &[u32]) -> Result<Results> {
        let device = context.gpu.info();
        for backend in offered(device) {
            device.cache.remove(&crash_file(backend));
        }
        let mut all = [&self.batches, batches].concat();
        all.sort_unstable();
        all.dedup();
        Ok(self.search(context, |_| all.clone(), &|| false)?.unwrap_or(Results(Vec::new())))
    }

    /// Chooses the best kernels. The choice is cached only if no back end failed, because a failure may be temporary.
    pub fn choose(&self, device: &DeviceInfo, results: &Results) -> Tuned {
        let time_factor = |kernel: Kernel| if kernel.backend() == Backend::Portable { PORTABLE_MARGIN } else { 1.0 };
        let passed = || results.0.iter().filter_map(|(_, found)| found.as_ref().ok());
        let time_to_learn = |&(plan, seconds): &(TrainingPlan, f64)| {
            seconds * time_factor(plan.kernel) * (1.0 + critical_batch(&self.model) / f64::from(plan.batch))
        };
        let updates =
            passed().flat_map(|timings| &timings.updates).filter(|(plan, _)| self.batches.contains(&plan.batch));
        let pictures = passed().flat_map(|timings| &timings.megapixels);
        let fastest = pictures.min_by(|a, b| (a.1 * time_factor(a.0)).total_cmp(&(b.1 * time_factor(b.0))));
        let tuned = Tuned {
            training: updates.min_by(|a, b| time_to_learn(a).total_cmp(&time_to_learn(b))).copied(),
            inference: fastest.map_or(Kernel::PerSample, |&(kernel, _)| kernel),
        };
        if results.failures().next().is_none() {
            device.cache.write(&self.cache_file(device), &serde_json::to_vec(&tuned).unwrap_or_default());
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

/// Counts the attempt in a file that survives a crash, so that a faulty driver cannot end every session.
/// A lost device is the outer error. Any other failure is the inner one, and rules out only this back end.
fn guarding_against_crashes<T>(
    device: &DeviceInfo,
    backend: Backend,
    work: impl FnOnce() -> Result<T>,
) -> Result<Result<T, String>> {
    let marker = crash_file(backend);
    let crashes = device.cache.read(&marker).and_then(|count| count.first().copied()).unwrap_or(0);
    if crashes >= MAX_CRASHES {
        let hint = "`pupil devices --test` tries it again";
        return Ok(Err(format!("it was cut short {crashes} times, as if the driver had crashed; {hint}")));
    }
    device.cache.write(&marker, &[crashes + 1]);
    match work() {
        Err(error) if error.is_device_lost() => Err(error),
        outcome => {
            device.cache.remove(&marker);
            Ok(outcome.map_err(|error| error.message))
        }
    }
}
