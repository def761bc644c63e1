//! What the commands do. Those about fits are in `fits.rs`.

use std::path::Path;

use serde_json::{Map, json};

use super::command::{self, Command, VIEWS};
use super::requests::{Awaited, Outcome};
use super::{Reply, Session, View};
use crate::control::KeptValues;
use crate::diagnostic::{Diagnostic, Result, bail, choices, shown};
use crate::engine::Order;
use crate::files::Pixels;
use crate::plan::{Moment, Resource, Value};

impl Session {
    pub(super) fn execute(&mut self, command: Command) -> Result<Outcome> {
        (self.pacing.needs_frame, self.pacing.needs_present, self.halted) = (true, true, None);
        let reply = match command {
            Command::Reset { all } => self.reset(all)?,
            Command::Undo => self.undo()?,
            Command::Save(name) => self.save(name.as_deref())?,
            Command::Learn(learning) => return self.learn(learning),
            Command::Load(path) => self.load_fit(&path)?,
            Command::Measure(parameter) => self.measure(parameter)?,
            Command::View(name) => self.choose_view(name)?,
            Command::Parameter(value) => {
                self.pinned = value;
                Reply::text(
                    value.map_or("the parameter is automatic".into(), |value| {
                        format!("the parameter is held at {value}")
                    }),
                )
            }
            Command::Set(name, value) => self.set(name, &value)?,
            Command::Unset(name) => self.unset(name)?,
            Command::Keep => self.keep()?,
            Command::Midi(request) => self.midi(request)?,
            Command::Pause | Command::Play | Command::TogglePause => {
                self.clock.paused = command == Command::Pause || command == Command::TogglePause && !self.clock.paused;
                self.clock.steps = 0;
                self.clock_reply()
            }
            Command::Step(count) => {
                self.engine()?;
                (self.clock.paused, self.clock.steps) = (true, self.clock.steps + u64::from(count));
                return Ok(Outcome::Awaits(Awaited::Steps));
            }
            Command::Time(time) => {
                self.clock.go_to(time);
                self.clock_reply()
            }
            Command::Speed(speed) => {
                self.clock.speed = speed;
                self.clock_reply()
            }
            Command::Loop(span) => {
                self.clock.span = span;
                self.clock.go_to(self.clock.time);
                self.clock_reply()
            }
            Command::Record(path, target) => self.start_recording(&path, target)?,
            Command::StopRecording => self.stop_recording()?,
            Command::Fullscreen(wanted) => {
                let Some(screen) = &self.display.screen else { bail!("there is no window") };
                Reply::text(format!("fullscreen is {}", if screen.fill_display(wanted) { "on" } else { "off" }))
            }
            Command::Probe(pixel, target) => self.probe(pixel, target.as_deref())?,
            Command::Snap(path, target) => self.snap(&path, target.as_deref())?,
            Command::Coverage => self.coverage()?,
            Command::Reload => {
                self.request_load();
                return Ok(Outcome::Awaits(Awaited::Load(None)));
            }
            Command::Status => self.status_reply(),
            Command::Help(name) => Reply::text(command::help(name.as_deref()).map_err(Diagnostic::error)?),
            Command::Quit => {
                self.end_waits("the session ended");
                self.quitting = true;
                Reply::default()
            }
        };
        Ok(Outcome::Done(reply))
    }

    /// The current moment, with the targets at the window's size and no frame in flight.
    pub(super) fn settled_moment(&mut self) -> Result<Moment> {
        self.drain()?;
        self.fit_window()?;
        self.engine()?;
        Ok(self.engine.as_ref().map(|engine| self.moment_for(engine)).unwrap_or_default())
    }

    /// Puts targets, buffers, the clock and the cameras back, and runs frame 0.
    pub(super) fn start_over(&mut self) -> Result<()> {
        self.engine()?.clear()?;
        self.clock.rewind();
        (self.sweep_start, self.pointer.orbit) = Default::default();
        let moment = self.settled_moment()?;
        self.engine()?.run(Order::still(&moment, &[]))
    }

    pub(super) fn clock_reply(&self) -> Reply {
        let (state, time, frame) =
            (if self.clock.paused { "paused" } else { "playing" }, self.clock.time, self.clock.frame);
        let speed = Some(self.clock.speed).filter(|&speed| speed != 1.0).map(|speed| format!(", speed {speed}"));
        let span = self.clock.span.map(|[start, end]| format!(", looping {start}…{end} s"));
        let manner: String = speed.into_iter().chain(span).collect();
        Reply::text(format!("{state} at {time:.2} s, frame {frame}{manner}"))
            .with(json!({ "time": time, "frame": frame }))
    }

    fn choose_view(&mut self, name: String) -> Result<Reply> {
        let picked = self.main_learner().map(|learner| learner.name.clone());
        let sketch = self.engine()?.sketch().clone();
        let (target, of_learner) = (sketch.plan.find(&name), VIEWS.contains(&name.as_str()));
        let named_learner = target.clone().ok().and_then(|target| sketch.learner_of(target)).map(|_| name.clone());
        match target {
            _ if of_learner && picked.is_some() => {}
            Ok(Resource::Target(_)) => {}
            Ok(_) => bail!("`{name}` is a buffer, which has no picture; `probe` and `snap` can read it"),
            Err(_) if name == "source" => {}
            Err(_) if of_learner => bail!("the sketch has no learner; type `learn` to add one"),
            Err(_) => bail!(
                "there is no view `{name}`; {}",
                choices(&name, VIEWS.into_iter().chain(sketch.plan.targets.iter().map(|target| &*target.name)))
            ),
        }
        let reply = Reply::text(format!("showing {name}"));
        self.view = View::Named { name, learner: named_learner.or(picked) };
        Ok(reply)
    }

    fn set(&mut self, name: String, value: &Value) -> Result<Reply> {
        let value = self.engine()?.sketch().accept(&name, value).map_err(Diagnostic::error)?;
        let reply = Reply::text(format!("{name} = {value}"));
        self.settings.params.insert(name, value);
        Ok(reply)
    }

    /// A target or buffer by its name; `source` also means the teacher.
    pub(super) fn resource(&self, name: Option<&str>) -> Result<Resource> {
        let Some(engine) = &self.engine else { bail!("no sketch is running") };
        let Some(name) = name else {
            return self.viewed(engine).ok_or_else(|| Diagnostic::error("nothing is in view; name a buffer"));
        };
        let alias = self.main_learner().and_then(|learner| match name {
            "source" => Some(Resource::Target(learner.learn.teacher)),
            "learned" => Some(Resource::Target(learner.learn.output)),
            _ => None,
        });
        engine.sketch().plan.find(name).or_else(|why| alias.ok_or(why)).map_err(Diagnostic::error)
    }

    fn probe(&mut self, pixel: [u32; 2], target: Option<&str>) -> Result<Reply> {
        let (moment, resource) = (self.settled_moment()?, self.resource(target)?);
        self.probe_at(&moment, resource, pixel)
    }

    pub(super) fn probe_at(&mut self, moment: &Moment, resource: Resource, [x, y]: [u32; 2]) -> Result<Reply> {
        let engine = self.engine()?;
        engine.run(Order::still(moment, &[resource]))?;
        let (name, [width, height]) = (engine.sketch().plan.name_of(resource), engine.size_of(resource));
        if x >= width || y >= height {
            bail!("({x}, {y}) is outside `{name}`, which is {width}×{height}");
        }
        let rgba = engine.read(resource, moment, Some([x, y]))?.rgba().next().unwrap_or_default();
        let text =
            rgba.map(|channel| if channel.fract() == 0.0 { channel.to_string() } else { format!("{channel:.5}") });
        Ok(Reply::text(format!("{name} ({x}, {y}) = {}", text.join(", ")))
            .with(json!({ "target": name, "rgba": rgba })))
    }

    fn snap(&mut self, path: &Path, target: Option<&str>) -> Result<Reply> {
        Pixels::check_path(path)?;
        let (moment, resource) = (self.settled_moment()?, self.resource(target)?);
        self.engine()?.read(resource, &moment, None)?.save(path)?;
        Ok(Reply::text(format!("wrote {}", shown(path)))
            .with(json!({ "path": crate::files::absolute(path).to_string_lossy() })))
    }

    fn coverage(&mut self) -> Result<Reply> {
        let moment = self.settled_moment()?;
        let gaps = self.engine()?.coverage(&moment)?;
        let lines: Vec<String> = gaps.iter().map(|gap| gap.diagnostic.to_string()).collect();
        let text = if gaps.is_empty() { "every launch writes all of its outputs".into() } else { lines.join("\n") };
        Ok(Reply::text(text).with(json!({ "gaps": gaps.iter().map(|gap| &gap.fields).collect::<Vec<_>>() })))
    }

    fn status_reply(&self) -> Reply {
        let status = self.status();
        let learner = status.learner.as_ref();
        let losses = learner.and_then(|learner| learner.history.last()).map(|point| point.losses);
        let mut text =
            format!("generation {}, {}, parameter {:.3}", status.generation, self.clock_reply().text, status.parameter);
        if let Some(learner) = learner {
            let (state, mebibytes) = (learner.state(), learner.bytes as f64 / f64::from(1 << 20));
            let tuning = if learner.autotuning { " (autotuning)" } else { "" };
            text += &format!(
                "\n`{}`: {state}, step {}, {} on {}{tuning}, batch {}, {mebibytes:.1} MiB",
                learner.name, learner.step, learner.recipe, learner.backend, learner.batch
            );
        }
        if let Some(losses) = losses {
            text += &format!("\nloss {:.2e}, held-out {:.2e}", losses.training, losses.held_out);
        }
        Reply::text(text).with(json!({
            "generation": status.generation,
            "frame": status.frame,
            "time": status.time,
            "paused": status.paused,
            "speed": status.speed,
            "loop": status.span,
            "recording": self.recording.as_ref().map(|recording| recording.path.to_string_lossy()),
            "params": Map::from_iter(status.params.iter().map(|(param, value)| (param.name.clone(), KeptValues::json_of(value)))),
            "parameter": status.parameter,
            "view": status.view,
            "size": self.settings.size,
            "error": status.error.as_ref().map(ToString::to_string),
            "step": learner.map_or(0, |learner| learner.step),
            "loss": losses.map(|losses| losses.training),
            "holdout_loss": losses.map(|losses| losses.held_out),
            "learning": learner.is_some_and(|learner| learner.learning),
            "converged": learner.is_some_and(|learner| learner.converged),
            "backend": learner.map(|learner| learner.backend),
            "batch": learner.map(|learner| learner.batch),
            "autotuning": learner.is_some_and(|learner| learner.autotuning),
            "teacher_renders": learner.map_or(0, |learner| learner.teacher_renders),
            "learner_bytes": learner.map_or(0, |learner| learner.bytes),
            "device_objects": self.context.gpu().usage().0,
            "device_bytes": self.context.gpu().usage().1,
            "device_allocations": self.context.gpu().allocations(),
            "uploads": self.engine.as_ref().map_or(0, |engine| engine.uploads()),
        }))
    }
}
