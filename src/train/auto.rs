//! `auto`: the fastest back end that is known to work on this device, and `portable` until one is known.
//!
//! The choice takes effect where a fit starts or is replaced, never in the middle of one. So the weights that a seed
//! gives do not depend on when the trial happened to end.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::{Course, Findings, Pool, Trainer, Workshop, offered};
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::files::lock;
use crate::gpu::{Buffer, Commands};
use crate::network::{Checkpoint, Network, Update, glsl};
use crate::plan::{Backend, Named, Training};

/// How long after the first update the trial begins, so that first frames and short jobs never meet it.
const DELAY: Duration = Duration::from_secs(1);
/// On a software driver the trial takes its cores from the sketch, and is unlikely to find anything faster.
const SOFTWARE_DELAY: Duration = Duration::from_secs(15);

/// What is known of one device.
#[derive(Default)]
struct Knowledge {
    /// Read from the cache when it is first wanted.
    findings: OnceLock<Mutex<Option<Findings>>>,
    trial: Mutex<Weak<Trial>>,
    warnings: Mutex<Vec<Diagnostic>>,
}

/// A trial in the background. The learners share it, so it goes on through reloads and ends with the last of them.
struct Trial {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Trial {
    fn start(workshop: Workshop, delay: Duration) -> Self {
        let (stop, due) = (Arc::new(AtomicBool::new(false)), Instant::now() + delay);
        let stopped = {
            let stop = stop.clone();
            move || stop.load(Ordering::Relaxed)
        };
        let thread = std::thread::Builder::new().name("trial".into()).spawn(move || {
            while let Some(left) = due.checked_duration_since(Instant::now()).filter(|_| !stopped()) {
                std::thread::park_timeout(left);
            }
            if !stopped() {
                workshop.hold_trial(&stopped);
            }
        });
        Self { stop, thread: thread.ok() }
    }
}

impl Drop for Trial {
    /// Waits, because a program that exits while a thread is inside the driver can crash.
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}

impl Workshop {
    /// What `auto` has had to say since the last call.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        std::mem::take(&mut lock(&self.gpu.attachment::<Knowledge>().warnings))
    }

    fn warn(&self, message: String) {
        lock(&self.gpu.attachment::<Knowledge>().warnings).push(Diagnostic::warning(message));
    }

    fn with_findings<T>(&self, with: impl FnOnce(&mut Option<Findings>) -> T) -> T {
        let knowledge = self.gpu.attachment::<Knowledge>();
        with(&mut lock(knowledge.findings.get_or_init(|| Findings::remembered(self.gpu.info()).into())))
    }

    pub(super) fn hold_trial(&self, stopped: &dyn Fn() -> bool) {
        let findings = match Findings::find(self, stopped) {
            Ok(None) => return,
            Ok(Some(findings)) => findings,
            Err(error) => {
                self.warn(format!(
                    "the back ends could not be timed, so `auto` stays on `portable`: {}",
                    error.message
                ));
                Findings(Vec::new())
            }
        };
        self.adopt(findings);
    }

    /// Holds a trial now, of every back end, even one that has crashed before.
    pub fn test_back_ends(&self) -> Result<Findings> {
        Findings::anew(self).inspect(|findings| self.adopt(findings.clone()))
    }

    fn adopt(&self, findings: Findings) {
        for (backend, why) in findings.failures() {
            let name = backend.name();
            self.warn(format!("`auto` drops the `{name}` back end, which failed its check on this device: {why}"));
        }
        self.with_findings(|known| *known = Some(findings));
    }

    /// The trial that is under way, or with `start`, a new one if one is needed.
    fn trial(&self, start: bool) -> Option<Arc<Trial>> {
        let (device, knowledge) = (self.gpu.info(), self.gpu.attachment::<Knowledge>());
        let needed = start && offered(device).len() > 1 && self.with_findings(|known| known.is_none());
        let mut shared = lock(&knowledge.trial);
        let delay = if device.software { SOFTWARE_DELAY } else { DELAY };
        let trial = shared.upgrade().or_else(|| needed.then(|| Arc::new(Trial::start(self.clone(), delay))))?;
        *shared = Arc::downgrade(&trial);
        Some(trial)
    }

    fn best_trainer(&self, network: &Network) -> Backend {
        self.with_findings(|known| Some(known.as_ref()?.for_training(self.gpu.info(), network)))
            .unwrap_or(Backend::Portable)
    }

    pub(super) fn best_painter(&self, network: &Network) -> Backend {
        self.with_findings(|known| Some(known.as_ref()?.for_pictures(self.gpu.info(), network)))
            .unwrap_or(Backend::Portable)
    }

    /// What `build` makes for `backend`, or else for `portable`: nobody asked for the other by name.
    pub(super) fn or_portable<T>(&self, backend: Backend, build: impl Fn(Backend) -> Result<T>) -> Result<T> {
        match build(backend) {
            Err(error) if backend != Backend::Portable && error.kind != Kind::DeviceLost => {
                let built = build(Backend::Portable)?;
                let (name, why) = (backend.name(), error.message);
                self.warn(format!("`auto` takes `portable` for this network, because `{name}` failed: {why}"));
                Ok(built)
            }
            built => built,
        }
    }
}

pub struct Auto {
    trainer: Box<dyn Trainer>,
    /// What was last chosen, whether or not it could be built.
    choice: Backend,
    trial: Option<Arc<Trial>>,
    workshop: Workshop,
    course: (Network, Training, Option<glsl::Custom>, Option<super::LoopCount>),
}

impl Auto {
    pub fn new(workshop: &Workshop, course: Course) -> Result<Self> {
        let choice = workshop.best_trainer(course.network);
        Ok(Self {
            trainer: workshop.or_portable(choice, |backend| workshop.trainer(backend, course))?,
            choice,
            trial: workshop.trial(false),
            workshop: workshop.clone(),
            course: (course.network.clone(), *course.training, course.custom.cloned(), course.loop_count.cloned()),
        })
    }
}

impl Trainer for Auto {
    fn backend(&self) -> Backend {
        self.trainer.backend()
    }

    fn update(&mut self, commands: &mut Commands, pool: &Pool, updates: &[Update]) -> Result<()> {
        self.trial = self.trial.take().or_else(|| self.workshop.trial(true));
        self.trainer.update(commands, pool, updates)
    }

    fn publish(&self, commands: &mut Commands, published: &Arc<Buffer>) -> Result<()> {
        self.trainer.publish(commands, published)
    }

    fn restore(&mut self, commands: &mut Commands, checkpoint: &Checkpoint) -> Result<()> {
        let (network, training, custom, loop_count) = &self.course;
        if self.workshop.best_trainer(network) != self.choice {
            let course = Course { network, training, custom: custom.as_ref(), loop_count: loop_count.as_ref() };
            *self = Self::new(&self.workshop, course)?;
        }
        self.trainer.restore(commands, checkpoint)
    }

    fn checkpoint(&self, commands: &mut Commands) -> Result<Checkpoint> {
        self.trainer.checkpoint(commands)
    }

    fn device_bytes(&self) -> u64 {
        self.trainer.device_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::{self, Cache, DeviceInfo, Matrices, Vectors};
    use crate::shader::Compiler;
    use crate::train::check::Exercise;
    use crate::train::{Figures, trial};

    /// A device with the stand-in for `coopvec` and no `coopmat`, then changed by `change`.
    fn workshop(cache: &tempfile::TempDir, change: impl FnOnce(&mut DeviceInfo)) -> Option<Workshop> {
        let gpu = gpu::for_tests_with(|device| {
            (device.cache, device.matrices, device.vectors) = (Cache::at(cache.path()), None, Some(Vectors::STAND_IN));
            change(device);
        });
        gpu.map(|gpu| Workshop { gpu, compiler: Compiler::start() })
    }

    fn taking(update: f64, megapixel: f64) -> Result<Figures, String> {
        Ok(Figures { error: 0.0, updates: [update; 2], megapixel })
    }

    #[test]
    fn the_fastest_that_passed_and_can_run_the_network_is_taken() {
        let (cache, matrices) = (tempfile::tempdir().unwrap(), Some(Matrices { shape: [16; 3], subgroup: 32 }));
        let Some(workshop) = workshop(&cache, |device| device.matrices = matrices) else { return };
        let (device, [plain, grid]) = (workshop.gpu.info(), Exercise::both(Backend::Portable).map(|one| one.network));
        let found = |coopmat, coopvec| {
            Findings(vec![
                (Backend::Portable, taking(1.0, 1.0)),
                (Backend::Coopmat, coopmat),
                (Backend::Coopvec, coopvec),
            ])
        };
        let findings = found(taking(0.5, 0.2), taking(0.3, 0.4));
        assert_eq!(findings.for_training(device, &plain), Backend::Coopvec);
        assert_eq!(findings.for_training(device, &grid), Backend::Coopmat);
        assert_eq!(findings.for_pictures(device, &plain), Backend::Coopmat);
        assert_eq!(found(taking(0.95, 1.0), Err("wrong".into())).for_training(device, &plain), Backend::Portable);
    }

    #[test]
    fn a_choice_waits_for_the_next_fit_and_outlasts_the_program() {
        let cache = tempfile::tempdir().unwrap();
        let (Some(first), Some(second)) = (workshop(&cache, |_| {}), workshop(&cache, |_| {})) else { return };
        let exercise = Exercise::new(crate::plan::Architecture::classic(), 16);
        let Exercise { training, samples, weights, .. } = &exercise;
        let (mut trainer, mut commands) =
            (exercise.trainer(&first, Backend::Auto).unwrap(), first.gpu.commands().unwrap());
        let findings = Findings(vec![(Backend::Portable, taking(2.0, 1.0)), (Backend::Coopvec, taking(1.0, 2.0))]);
        findings.remember(first.gpu.info());
        first.with_findings(|known| *known = Some(findings));

        let update = crate::network::Progress::default().advance(training, training.slices);
        trainer.update(&mut commands, &Pool::holding(&first, training, samples).unwrap(), &[update]).unwrap();
        assert_eq!(trainer.backend(), Backend::Portable);
        let checkpoint = Checkpoint::from_weights(weights.clone());
        trainer.restore(&mut commands, &checkpoint).unwrap();
        assert_eq!((trainer.backend(), trainer.checkpoint(&mut commands).unwrap()), (Backend::Coopvec, checkpoint));

        assert_eq!(exercise.trainer(&second, Backend::Auto).unwrap().backend(), Backend::Coopvec);
        assert!(second.trial(true).is_none() && second.best_painter(&exercise.network) == Backend::Portable);
    }

    #[test]
    fn a_trial_starts_only_with_a_choice_to_make_and_a_stopped_one_leaves_nothing() {
        let cache = tempfile::tempdir().unwrap();
        let Some(alone) = workshop(&cache, |device| device.vectors = None) else { return };
        assert!(alone.trial(true).is_none());
        let workshop = workshop(&cache, |_| {}).unwrap();
        assert!(workshop.trial(false).is_none());
        let trial = workshop.trial(true).unwrap();
        assert!(Arc::ptr_eq(&trial, &workshop.trial(false).unwrap()));
        drop(trial);
        workshop.hold_trial(&|| true);
        assert_eq!(std::fs::read_dir(cache.path()).unwrap().count(), 0);
    }

    #[test]
    fn back_ends_that_compute_wrongly_or_have_crashed_are_dropped_with_a_warning() {
        let cache = tempfile::tempdir().unwrap();
        // Told of smaller subgroups than it has, `coopmat` leaves half of its rows out.
        let real = gpu::for_tests(false).and_then(|gpu| gpu.info().matrices);
        let misreported = real.map(|real| Matrices { subgroup: real.subgroup / 2, ..real });
        let Some(workshop) = workshop(&cache, |device| device.matrices = misreported) else { return };
        workshop.gpu.info().cache.write(&trial::crash_file(Backend::Coopvec), &[2]);
        let mut trial = Trial::start(workshop.clone(), Duration::ZERO);
        trial.thread.take().unwrap().join().unwrap();

        let warnings: Vec<String> = workshop.take_warnings().into_iter().map(|warning| warning.message).collect();
        let said = |parts: [&str; 2]| warnings.iter().any(|warning| parts.iter().all(|part| warning.contains(part)));
        assert!(said(["`coopvec`", "crashed"]), "{warnings:?}");
        assert_eq!(said(["`coopmat`", "the picture is"]), real.is_some(), "{warnings:?}");
        assert!(workshop.take_warnings().is_empty());
        let remembered = Findings::remembered(workshop.gpu.info()).unwrap();
        assert_eq!((remembered.failures().count(), remembered.0[0].1.is_ok()), (warnings.len(), true));
    }
}
