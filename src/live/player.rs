//! The running sketch, and all state that its frames depend on.

use std::sync::Arc;

use super::clock::Clock;
use super::controls::{Controller, Controls, no_sketch};
use super::event::Reply;
use super::keys::Keyboard;
use super::lens::LensChange;
use super::pointer::{Mouse, Pointer};
use super::viewport::Viewport;
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::engine::{Engine, FrameRequest, Learner, Pace, inspection};
use crate::plan::{FrameInputs, Resource, RowRequest, Size};
use crate::sketch::Sketch;

/// Radians a second.
const SWEEP_SPEED: f64 = 0.7;

pub struct Player {
    /// `None` before the first good load, and while the device is lost.
    pub engine: Option<Engine>,
    /// The name of the main learner of the engine that was last released.
    last_main: Option<String>,
    pub clock: Clock,
    pub controls: Controls,
    pub viewport: Viewport,
    pub keyboard: Keyboard,
    mouse: Mouse,
    is_learning: bool,
    /// From `parameter P`.
    pub pinned_parameter: Option<f64>,
    /// The clock's time when learning went off.
    sweep_start: f64,
    /// The frame in which the targets last changed their size.
    resized_frame: u64,
    /// Whether `replace` calls the fits.
    pub is_swapped: bool,
}

impl Player {
    pub fn new(size: Size, controls: Controls) -> Self {
        Self {
            engine: None,
            last_main: None,
            clock: Clock::default(),
            controls,
            viewport: Viewport::new(size),
            keyboard: Keyboard::default(),
            mouse: Mouse::default(),
            is_learning: true,
            pinned_parameter: None,
            sweep_start: 0.0,
            resized_frame: 0,
            is_swapped: true,
        }
    }

    pub fn running(&mut self) -> Result<&mut Engine> {
        self.engine.as_mut().ok_or_else(no_sketch)
    }

    /// The learner that views and commands mean.
    pub fn main_learner(&self) -> Option<&Learner> {
        self.viewport.learner_in(self.engine.as_ref()?)
    }

    /// It is still known after the engine is released.
    pub fn main_learner_name(&self) -> Option<&String> {
        if self.engine.is_some() { self.main_learner().map(|learner| &learner.name) } else { self.last_main.as_ref() }
    }

    /// Drops the engine, and gives its sketch.
    pub fn release_engine(&mut self) -> Option<Arc<Sketch>> {
        self.last_main = self.main_learner_name().cloned();
        self.engine.take().map(|engine| engine.sketch().clone())
    }

    /// Its index among the engine's learners.
    pub fn main_learner_index(&mut self) -> Result<usize> {
        let pass = self.main_learner().map(|learner| learner.pass);
        self.running()?.learner_at(pass)
    }

    /// Whether the running sketch has the live texture `name`.
    pub fn has_live_image(&self, name: &str) -> bool {
        let mut images = self.engine.iter().flat_map(|engine| &engine.sketch().plan.images);
        images.any(|image| (image.signal.is_some() || image.frames.is_some()) && image.name == name)
    }

    pub fn has_sound(&self) -> bool {
        self.engine.as_ref().is_some_and(|engine| engine.sketch().plan.has_sound())
    }

    /// Whether learning is switched on.
    pub fn is_learning(&self) -> bool {
        self.is_learning
    }

    /// Whether it is on, and some learner has updates to make.
    pub fn is_training(&self) -> bool {
        self.is_learning
            && self.engine.iter().flat_map(|engine| &engine.learners).any(|learner| learner.state.has_work())
    }

    pub fn count_left(&self) -> u64 {
        self.engine.as_ref().map_or(0, Engine::count_left)
    }

    /// It also ends any explicit count.
    pub fn set_learning(&mut self, is_on: bool) {
        if self.is_learning && !is_on {
            self.sweep_start = self.clock.time;
        }
        self.is_learning = is_on;
        for learner in self.engine.iter_mut().flat_map(|engine| &mut engine.learners) {
            if learner.state.count_left() > 0 {
                learner.state.set_count(None);
            }
        }
    }

    pub fn pin_parameter(&mut self, value: Option<f64>) -> Reply {
        self.pinned_parameter = value;
        Reply::text(
            value.map_or("the parameter is automatic".into(), |value| format!("the parameter is held at {value}")),
        )
    }

    /// With `None`, it switches.
    pub fn swap(&mut self, wanted: Option<bool>) -> Result<Reply> {
        if self.running()?.sketch().plan.passes.iter().all(|pass| pass.inputs.replace.is_empty()) {
            bail!("no pass has `replace`, so there is nothing to swap");
        }
        self.is_swapped = wanted.unwrap_or(!self.is_swapped);
        let text = if self.is_swapped {
            "the swap is on: passes call the fits"
        } else {
            "the swap is off: passes call their own functions"
        };
        Ok(Reply::text(text).with(serde_json::json!({ "swap": self.is_swapped })))
    }

    pub fn choose_view(&mut self, name: String) -> Result<Reply> {
        self.viewport.choose_view(self.engine.as_ref().ok_or_else(no_sketch)?, name)
    }

    /// Gives the place of a click that this ends, in fractions of the picture.
    pub fn point(&mut self, pointer: Pointer) -> Option<[f64; 2]> {
        let panels = self.engine.as_ref().map(|engine| self.viewport.panels(engine)).unwrap_or_default();
        self.mouse.update(pointer, &panels, &self.viewport)
    }

    /// Does something to the controls. Where that changes the kept orbit, the cameras go there.
    pub fn with_controls<T>(&mut self, work: impl FnOnce(&mut Controls, Option<&Engine>) -> T) -> T {
        let before = self.controls.kept_orbit();
        let result = work(&mut self.controls, self.engine.as_ref());
        if self.controls.kept_orbit() != before {
            self.mouse.orbit = self.controls.kept_orbit();
        }
        result
    }

    pub fn change_lens(&mut self, change: LensChange) -> Result<Reply> {
        let engine = self.engine.as_mut().ok_or_else(no_sketch)?;
        let picture = self.viewport.viewed(engine).map_or(self.viewport.size, |viewed| engine.size_of(viewed));
        let [x, y, ..] = self.mouse.state();
        let reply = self.viewport.lens.change(change, picture, [x, y]);
        inspection::set_nan_scan(engine, self.viewport.lens.marks_nan);
        reply
    }

    pub fn keep(&mut self) -> Result<Reply> {
        self.controls.keep(self.engine.as_ref(), self.mouse.orbit)
    }

    /// Gives whether a param has changed.
    pub fn obey(&mut self, controller: Controller) -> bool {
        self.controls.obey(self.engine.as_ref(), controller)
    }

    /// A target or buffer by its name, or else the picture in view. `source` and `learned` also mean the main learner's.
    pub fn resource(&self, name: Option<&str>) -> Result<Resource> {
        let engine = self.engine.as_ref().ok_or_else(no_sketch)?;
        let Some(name) = name else {
            return self.viewport.viewed(engine).ok_or_else(|| Diagnostic::error("nothing is in view; name a buffer"));
        };
        let alias = self.main_learner().and_then(|learner| match name {
            "source" => Some(learner.teacher()),
            "learned" => Some(learner.output()),
            _ => None,
        });
        engine.sketch().plan.find(name).or_else(|why| alias.ok_or(why)).map_err(Diagnostic::error)
    }

    /// `engine` need not be the running one.
    pub fn inputs_for(&self, engine: &Engine) -> FrameInputs {
        FrameInputs {
            time: self.clock.time,
            dt: self.clock.dt,
            frame: self.clock.frame,
            is_paused: self.clock.paused,
            resized_frame: self.resized_frame,
            parameter: self.pinned_parameter.unwrap_or_else(|| self.automatic_parameter(engine)),
            mouse: self.mouse.state(),
            drag: self.mouse.drag,
            keys: self.keyboard.latched.clone(),
            orbit: self.mouse.orbit,
            params: engine.sketch().plan.param_values(&self.controls.values()),
            calls_originals: !self.is_swapped,
            rows: RowRequest::default(),
        }
    }

    /// It is steady while a learner trains. Otherwise it plays a mapped span of time, or sweeps from end to end.
    fn automatic_parameter(&self, engine: &Engine) -> f64 {
        let time = self.clock.time;
        let sweep = |from: f64| (from.asin() + SWEEP_SPEED * (time - self.sweep_start)).sin();
        let (domain, resting) = match (self.viewport.learner_in(engine), engine.sketch().networks().next()) {
            (Some(learner), _) if self.is_learning => return learner.learn.parameter,
            (Some(learner), _) => (&learner.learn.domain, learner.learn.parameter),
            (None, Some((_, frozen))) => (&frozen.domain, 0.0),
            (None, None) => return 0.0,
        };
        domain.parameter_at(time).unwrap_or_else(|| sweep(resting))
    }

    /// The size that targets follow. A recording, which fixes the clock's step, also holds the size.
    pub fn target_size(&self) -> Size {
        let held = self.engine.as_ref().filter(|_| self.clock.fixed_step.is_some());
        held.map_or(self.viewport.size, Engine::window)
    }

    /// Resizes the targets that follow the window, once for any number of resize events.
    fn follow_window(&mut self) -> Result<()> {
        let size = self.target_size();
        let engine = self.running()?;
        if engine.window() != size {
            engine.resize(size)?;
            self.resized_frame = self.clock.frame;
        }
        Ok(())
    }

    /// The inputs of the current frame.
    pub fn inputs(&self) -> Result<FrameInputs> {
        Ok(self.inputs_for(self.engine.as_ref().ok_or_else(no_sketch)?))
    }

    /// The same, once the targets have the window's size and no frame is in flight.
    pub fn settled_inputs(&mut self) -> Result<FrameInputs> {
        self.drain()?;
        self.follow_window()?;
        self.inputs()
    }

    pub fn drain(&mut self) -> Result<()> {
        self.engine.as_mut().map_or(Ok(()), Engine::drain)
    }

    /// Submits a frame in which learners may fill `interval` seconds. Gives false if it had nothing to do.
    pub fn frame(&mut self, advance: bool, pace: Pace, interval: f64) -> Result<bool> {
        self.mouse.latch(advance);
        self.keyboard.latch(advance);
        self.follow_window()?;
        let inputs = self.inputs()?;
        let engine = self.engine.as_mut().ok_or_else(no_sketch)?;
        let (wanted, preview) = self.viewport.wanted(engine);
        engine.submit(FrameRequest { advance, preview, pace, interval, ..FrameRequest::still(&inputs, &wanted) })
    }

    /// Puts targets, buffers, the clock and the cameras back, and runs frame 0.
    pub fn start_over(&mut self) -> Result<()> {
        self.running()?.clear(None)?;
        self.clock.rewind();
        self.sweep_start = 0.0;
        self.resized_frame = 0;
        self.mouse.orbit = self.controls.kept_orbit();
        let inputs = self.settled_inputs()?;
        self.running()?.run(FrameRequest::still(&inputs, &[]))
    }
}
